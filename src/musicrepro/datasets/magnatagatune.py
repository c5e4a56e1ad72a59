"""MagnaTagATune: odd-one-out votes on music clips, with their tags and audio analyses.

Citation: Law, West, Mandel, Bay and Downie. Evaluation of algorithms using games: the case of music
tagging. ISMIR 2009.
Terms: CC BY-NC-SA 3.0.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from musicrepro.audio.features import compute_clip_features, scale_audio_features
from musicrepro.compute.cache import cached
from musicrepro.datasets import echonest
from musicrepro.datasets.remote_files import make_remote_files
from musicrepro.datasets.similarity_data import SimilarityData
from musicrepro.errors import InputError
from musicrepro.io import read_table
from musicrepro.io.files import hash_file
from musicrepro.similarity.feature_tables import join_groups
from musicrepro.similarity.votes import Votes

FILES = make_remote_files(
    "magnatagatune",
    "https://mirg.city.ac.uk/datasets/magnatagatune",
    {
        "comparisons_final.csv": "cf210e087ed5b3f3f8b164626e1d2857cf0ba9ae66bd9229bafe042889107a98",
        "clip_info_final.csv": "cb6108a10d3a91f0bfd7d2fbec2382559d15f20c8d28093f14e12162a47a3e78",
        "annotations_final.csv": "99b94e95825d4fa576386a5367b9c96e0ec636e9f9c240aceb492f4728f68c3c",
        "mp3_echonest_xml.zip": "80e973e0c433e733ed3dcab9ff2e73d1ae3842b84a3ef348d53a9e88aaaa64d4",
    },
)
COMPARISONS, CLIP_INFO, ANNOTATIONS, ANALYSES = FILES
TABLES = (COMPARISONS, CLIP_INFO, ANNOTATIONS)
#: Magnatune's catalog, the paper's source of genres. It has no fixed checksum, so it is read only if supplied.
CATALOG_PATH = "magnatagatune/song_info.csv"

#: The tags that name a genre, each with its synonyms.
GENRE_TAGS: dict[str, tuple[str, ...]] = {
    "ambient": (), "arabic": (), "baroque": (), "blues": (), "celtic": (), "chant": ("chanting",),
    "choral": ("choir",), "classical": ("clasical", "classic"), "country": (), "dance": (), "disco": (),
    "drone": (), "eastern": (), "electronic": ("electronica", "electro"), "folk": (), "funk": ("funky",),
    "hard rock": (), "hip hop": (), "house": (), "indian": ("india",), "industrial": (), "irish": (),
    "jazz": ("jazzy",), "jungle": (), "medieval": (), "metal": ("heavy metal",), "middle eastern": (),
    "new age": (), "opera": ("operatic", "female opera", "male opera"), "orchestral": ("orchestra",),
    "oriental": (), "pop": (), "punk": (), "rap": (), "reggae": (), "rock": (), "soft rock": (),
    "spanish": (), "techno": (), "trance": (), "tribal": (), "world": (),
}  # fmt: skip


def read(data_directory: Path) -> SimilarityData:
    """Read the votes and compute the paper's features.

    Returns:
        Odd-one-out votes, and features in the groups ``chroma``, ``timbre``, ``chroma4``,
        ``timbre4``, ``slaney`` and ``genre`` for each compared clip that has an analysis.
    """
    paths = [*(file.inside(data_directory) for file in TABLES), Path(data_directory, CATALOG_PATH)]
    checksums = [hash_file(path) for path in paths if path.exists()]
    checksums.append(echonest.hash_archive(ANALYSES.inside(data_directory)))
    return _read_magnatagatune(Path(data_directory), checksums)


@cached
def _read_magnatagatune(data_directory: Path, checksums: list[str]) -> SimilarityData:
    """Read the data set. ``checksums`` only makes the cache key depend on the files' content."""
    data = read_votes(data_directory)
    _, mp3_paths = _read_comparisons(COMPARISONS.inside(data_directory))
    analyses, default_counts = echonest.read_analyses(ANALYSES.inside(data_directory), mp3_paths)
    with threadpool_limits(1):  # threading overhead dominates thousands of small k-means fits
        audio = pd.DataFrame(map(compute_clip_features, analyses.values()), index=list(analyses))
    genres = join_groups({"genre": data.genres})
    counts = {**data.counts, "clips without an audio analysis": len(mp3_paths) - len(audio), **default_counts}
    return replace(
        data, features=scale_audio_features(audio).join(genres), raw=audio.join(genres), counts=counts
    )


def read_votes(data_directory: Path) -> SimilarityData:
    """Read the votes, genres and names, but no features. This needs only the `TABLES`."""
    votes, _ = _read_comparisons(COMPARISONS.inside(data_directory))
    clips = read_clip_info(data_directory).loc[votes.items]
    catalog_path = Path(data_directory, CATALOG_PATH)
    if catalog_path.exists():
        genres = _read_catalog_genres(catalog_path, clips)
        genre_source = "the copy of Magnatune's catalogue that was supplied, which may not be the paper's"
    else:
        genres = read_tag_genres(data_directory).reindex(clips.index, fill_value=0)
        genre_source = "the players' tags, where the paper took 44 from Magnatune's catalogue"
    return SimilarityData(
        votes,
        features=pd.DataFrame(index=clips.index),
        genres=genres,
        names=clips["artist"] + ": " + clips["title"],
        counts={
            "comparison rows": len(votes.triads),
            "clips": len(clips),
            "clips without a genre": int((genres.sum(axis=1) == 0).sum()),
            "genres kept": genres.shape[1],
        },
        notes=(f"The {genres.shape[1]} genres come from {genre_source}.",),
    )


def read_clip_info(data_directory: Path) -> pd.DataFrame:
    """Read every clip's title, artist, album, album ``url`` and ``mp3_path``, as text, by clip id."""
    return _read_tsv(CLIP_INFO.inside(data_directory), str).set_index("clip_id").rename_axis(None)


def read_tag_genres(data_directory: Path) -> pd.DataFrame:
    """Read a binary column for each of `GENRE_TAGS`, by clip id, for every annotated clip."""
    annotations = _read_tsv(ANNOTATIONS.inside(data_directory), {"clip_id": str})
    tags = annotations.set_index("clip_id").rename_axis(None)
    return pd.DataFrame(
        {genre: tags[[genre, *synonyms]].max(axis=1) for genre, synonyms in GENRE_TAGS.items()}
    )


def _read_catalog_genres(path: Path, clips: pd.DataFrame) -> pd.DataFrame:
    """Return the genres of each clip's album in Magnatune's catalog, as binary columns."""
    catalog = read_table(path, {"catalogue": ("albumsku", "magnatunegenres")})
    genre_lists = catalog.cells[catalog.get_column_index("magnatunegenres")]
    song_genres = genre_lists.str.strip().str.replace(r"\s*,\s*", ",", regex=True).str.get_dummies(",")
    album_genres = song_genres.groupby(catalog.get_ids("albumsku")).max()
    album_ids = clips["url"].str.rstrip("/").str.split("/").str[-1]
    genres = album_genres.reindex(album_ids, fill_value=0).set_axis(clips.index)
    if not genres.any(axis=None):
        raise InputError(f"{path} gives no genre for any clip's album. Remove it to use the players' tags.")
    return genres.loc[:, genres.any()]


def _read_comparisons(path: Path) -> tuple[Votes, dict[str, str]]:
    """Return the votes, and the MP3 path by clip id."""
    comparisons = _read_tsv(path, str)

    def select_field(field: str) -> NDArray[np.object_]:
        return comparisons[[f"clip{number}_{field}" for number in (1, 2, 3)]].to_numpy()

    ids = select_field("id")
    votes = Votes.from_ids("odd_one_out", ids, select_field("numvotes").astype(int))
    return votes, dict(sorted(zip(ids.flat, select_field("mp3_path").flat, strict=True)))


def _read_tsv(path: Path, dtype: type | dict[str, type]) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t", dtype=dtype, na_filter=False)
