"""Twenty-one published studies in which listeners rated the dissimilarity of pairs of single notes.

Citation: the collection ``tiianhk/timbremetrics``, which credits ``EtienneTho/musical-timbre-studies`` and
``ben-hayes/timbre-dissimilarity-metrics``. A study is named by its first author and year.
Terms: no license is stated, so the audio must not be published.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from musicrepro.audio.features import scale_audio_features
from musicrepro.audio.reading import EXTRA_GROUPS, analyze_audio_files
from musicrepro.datasets.download import RemoteFile
from musicrepro.datasets.remote_files import make_github_url, make_remote_files, read_checksums
from musicrepro.datasets.similarity_data import SimilarityData
from musicrepro.errors import require_at_least
from musicrepro.similarity.constraints import encode_questions
from musicrepro.similarity.pair_ratings import convert_matrix_to_pairs, convert_pairs_to_votes
from musicrepro.similarity.votes import Votes

FILES = make_remote_files(
    "timbre",
    make_github_url("tiianhk/timbremetrics", "c611b3a6a41872e5037a9e14099d15a70407c124", "timbremetrics"),
    read_checksums("timbre.sha256"),
)

#: The collection's threshold, as a fraction of a study's largest rating.
MIN_DIFFERENCE = 0.1
QUESTIONS_PER_LABORATORY = 200
#: A laboratory is named by its studies' first author, except where two authors share their sounds.
LABORATORY_ALIASES = {"Saitis": "Siedenburg"}
NOTES = (
    "The sounds are single notes, with no beat and mostly one pitch within a study, not pieces of music.",
    "The votes are implied: two mean ratings against one anchor count as a vote if they differ by more than "
    "a tenth of the study's largest rating. Individual listeners are not recorded.",
    "Studies from one laboratory share sounds, so a whole laboratory is held out at a time.",
)
_MATRIX_SUFFIX = "_dissimilarity_matrix.txt"


@dataclass(frozen=True)
class TimbreStudy:
    """One study's mean ratings.

    Attributes:
        name: Its name in the collection, such as ``Iverson1993_Onset``.
        laboratory: No sound occurs in two laboratories.
        dissimilarity: A symmetric matrix with a zero diagonal and a maximum of 1, with sound ids on both axes.
    """

    name: str
    laboratory: str
    dissimilarity: pd.DataFrame


def read(
    data_directory: Path, questions_per_laboratory: int = QUESTIONS_PER_LABORATORY, seed: int = 0
) -> SimilarityData:
    """Read the sounds, and the votes on a random sample of questions from each laboratory.

    The samples have equal sizes, so that a mean over constraints weights the laboratories equally.

    Returns:
        Anchored votes, the feature groups of `read_audio`, and each sound's laboratory as ``groups``.
    """
    require_at_least(1, integer=True, questions_per_laboratory=questions_per_laboratory)
    studies = read_studies(data_directory)
    all_votes = derive_votes(studies)
    raw = read_sound_features(data_directory)
    laboratories = pd.Series(
        {sound: study.laboratory for study in studies for sound in study.dissimilarity.index}
    ).sort_index()

    rows = pd.DataFrame(
        {
            "question": encode_questions(all_votes.triads, all_votes.kind),
            "laboratory": laboratories[all_votes.items].to_numpy()[all_votes.triads[:, 0]],
        }
    )
    questions = rows.drop_duplicates().sort_values("question")
    shuffled = questions.iloc[np.random.default_rng(seed).permutation(len(questions))]
    sample = shuffled.groupby("laboratory").head(questions_per_laboratory)
    return SimilarityData(
        all_votes[rows["question"].isin(sample["question"]).to_numpy()],
        features=scale_audio_features(raw),
        genres=raw[[]],
        names=raw.index.to_series(),
        groups=laboratories,
        counts={
            "studies": len(studies),
            "laboratories": laboratories.nunique(),
            "distinct sounds": len(raw),
            "implied votes": len(all_votes.triads),
            "distinct questions": len(questions),
            "questions drawn from them": len(sample),
        },
        notes=NOTES,
        raw=raw,
        extra_groups=EXTRA_GROUPS,
        all_votes=all_votes,
    )


def read_studies(data_directory: Path) -> list[TimbreStudy]:
    """Read every study's matrix. Files with identical content have one sound id in all studies."""
    sound_ids = {file.checksum: sound_id for sound_id, file in _list_distinct_sounds().items()}
    studies = []
    for matrix_file in FILES:
        if not matrix_file.path.endswith(_MATRIX_SUFFIX):
            continue
        name = PurePosixPath(matrix_file.path).name.removesuffix(_MATRIX_SUFFIX)
        ids = [sound_ids[file.checksum] for file in _list_sound_files(f"{name}/")]
        upper_triangle = np.triu(np.loadtxt(matrix_file.inside(data_directory)), k=1)
        dissimilarity = pd.DataFrame((upper_triangle + upper_triangle.T) / upper_triangle.max(), ids, ids)
        author = re.split(r"\d", name)[0]
        studies.append(TimbreStudy(name, LABORATORY_ALIASES.get(author, author), dissimilarity))
    return studies


def derive_votes(studies: Iterable[TimbreStudy]) -> Votes:
    """Return a vote for each study, anchor and two other sounds whose ratings differ by over `MIN_DIFFERENCE`."""
    # Ratings are compared within one "listener" only, which keeps the studies apart.
    pairs = pd.concat(
        convert_matrix_to_pairs(study.dissimilarity, list(study.dissimilarity.index)).assign(
            listener=study.name
        )
        for study in studies
    )
    return replace(convert_pairs_to_votes(pairs, "distance", MIN_DIFFERENCE), listeners=None)


def get_sound_paths(data_directory: Path) -> dict[str, Path]:
    """Return the path of each distinct sound, by id."""
    return {sound_id: file.inside(data_directory) for sound_id, file in _list_distinct_sounds().items()}


def read_sound_features(data_directory: Path) -> pd.DataFrame:
    """Return the features of `read_audio` for each distinct sound, by id."""
    paths = get_sound_paths(data_directory)
    return analyze_audio_files(list(paths.values())).set_axis(list(paths))


def _list_sound_files(prefix: str = "") -> list[RemoteFile]:
    """Return the files below ``sounds/<prefix>``, sorted by path as the rows of a matrix are."""
    files = [file for file in FILES if file.path.startswith(f"timbre/sounds/{prefix}")]
    return sorted(files, key=lambda file: file.path)


def _list_distinct_sounds() -> dict[str, RemoteFile]:
    """Return the first file with each checksum, by its sound id ``<study>/<file stem>``."""
    files_by_checksum: dict[str, RemoteFile] = {}
    for file in _list_sound_files():
        files_by_checksum.setdefault(file.checksum, file)
    return {
        file.path.removeprefix("timbre/sounds/").removesuffix(".aiff"): file
        for file in files_by_checksum.values()
    }
