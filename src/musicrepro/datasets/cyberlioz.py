"""Cyberlioz: 78 instrument sounds that 31 listeners sorted into clusters, and the implied votes.

Citation: Lostanlen, El-Hajj, Rossignol, Lafay, Andén and Lagrange. Time-frequency scattering accurately
models auditory similarities between instrumental playing techniques. EURASIP Journal on Audio, Speech,
and Music Processing, 2021.
Terms: no license is stated, so the audio must not be published.
"""

import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat

from musicrepro.audio.features import scale_audio_features
from musicrepro.audio.reading import EXTRA_GROUPS, analyze_audio_files
from musicrepro.datasets.remote_files import make_github_url, make_remote_files, read_checksums
from musicrepro.datasets.similarity_data import SimilarityData
from musicrepro.errors import require_at_least
from musicrepro.similarity.feature_tables import join_groups
from musicrepro.similarity.votes import Votes

_BASE_URL = make_github_url("mathieulagrange/lostanlen2020jasmp", "06f6cff2753df16aac6d8a20245075a75db4d082")
(SOUND_NAMES,) = make_remote_files(
    "cyberlioz",
    f"{_BASE_URL}/code/xp2/figures",
    {"1.json": "ca1ebe5a401bdfd68a1a9e6f3afdd31f2a7c53adfe6a3f2c1d840ff5854bd1ca"},
)
(JUDGMENTS,) = make_remote_files(
    "cyberlioz",
    f"{_BASE_URL}/code/xp2",
    {"judgments.mat": "49af493edd44ce1b32790d4ca94022d90a41ef306ff5e932ae0513176df99def"},
)
SOUNDS = make_remote_files("cyberlioz", f"{_BASE_URL}/demo/sounds/mp3", read_checksums("cyberlioz.sha256"))
FILES = (SOUND_NAMES, *SOUNDS, JUDGMENTS)

SAMPLED_TRIAD_COUNT = 2000
NOTES = (
    "The sounds are single notes, mostly on one pitch and with no beat, not pieces of music.",
    "The votes are implied: listeners sorted the sounds into groups, and putting exactly two of "
    "three together counts as a vote for the third as the odd one.",
    "Instruments and playing techniques stand in for genres.",
)


def read(data_directory: Path, triad_count: int = SAMPLED_TRIAD_COUNT, seed: int = 0) -> SimilarityData:
    """Read the sounds, and the votes on a random sample of ``triad_count`` triads.

    Returns:
        The feature groups of `read_audio`, and ``genre``: each sound's instrument and playing technique.
    """
    require_at_least(1, integer=True, triad_count=triad_count)
    names = json.loads(SOUND_NAMES.inside(data_directory).read_bytes())["names"]
    cluster_labels = pd.DataFrame(loadmat(JUDGMENTS.inside(data_directory))["ci"], columns=names)
    all_votes = derive_votes(cluster_labels.sort_index(axis=1))
    votes = all_votes[np.random.default_rng(seed).permutation(len(all_votes.triads)) < triad_count]

    audio = _read_sound_features(data_directory, names)
    name_parts = audio.index.to_series().str.extract(r"(?P<instrument>[^+-]+)[^-]*-(?P<technique>[^-]+)")
    genres = pd.get_dummies(name_parts, prefix="", prefix_sep="", dtype=int)
    genre_features = join_groups({"genre": genres})
    return SimilarityData(
        votes,
        features=scale_audio_features(audio).join(genre_features),
        genres=genres,
        names=audio.index.to_series(),
        counts={
            "listeners": len(cluster_labels),
            "sounds": len(names),
            "triads with an implied vote": len(all_votes.triads),
            "triads drawn from them": len(votes.triads),
            "instruments and techniques": genres.shape[1],
        },
        notes=NOTES,
        raw=audio.join(genre_features),
        extra_groups=EXTRA_GROUPS,
        all_votes=all_votes,
    )


def derive_votes(cluster_labels: pd.DataFrame) -> Votes:
    """Return the votes on every triad, given a cluster label for each listener (row) and sound (column).

    A listener who gave exactly two of three sounds the same label votes for the third as the odd one.
    """
    triads = np.array(list(itertools.combinations(range(cluster_labels.shape[1]), 3)))
    labels = cluster_labels.to_numpy()[:, triads]
    previous_labels = np.roll(labels, 1, axis=2)
    next_labels = np.roll(labels, -1, axis=2)
    counts = ((previous_labels == next_labels) & (labels != next_labels)).sum(axis=0)
    return Votes("odd_one_out", cluster_labels.columns.to_numpy(str), triads, counts)[counts.any(axis=1)]


def _read_sound_features(data_directory: Path, names: list[str]) -> pd.DataFrame:
    """Return the audio features, indexed by sound name."""
    audio = analyze_audio_files([file.inside(data_directory) for file in SOUNDS])
    # A stem is a name followed by pitch and dynamics, and one name can be a prefix of another.
    sound_names = [
        max((name for name in names if stem.startswith(f"{name}-")), key=len) for stem in audio.index
    ]
    return audio.set_axis(sound_names).sort_index()
