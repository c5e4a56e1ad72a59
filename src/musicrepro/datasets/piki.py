"""The Piki Music data set, in the release that its paper describes.

Citation: Stoikov and Wen. Evaluating music recommendations with binary feedback for multiple
stakeholders. MORS workshop at RecSys 2021.
Terms: MIT license.
"""

from pathlib import Path

import pandas as pd

from musicrepro.compute.cache import cached
from musicrepro.datasets.remote_files import make_github_url, make_remote_files
from musicrepro.feedback.reading import RATING_COLUMNS, RATING_LAYOUTS, parse_ratings
from musicrepro.io import read_table
from musicrepro.io.files import hash_file

FILES = make_remote_files(
    "piki",
    make_github_url("sstoikov/piki-music-dataset", "c2325c90604e7669f6a6b7b541668b9ef0e47653", "data"),
    {"piki_dataset.csv": "4465a961e21e6ca400f452020cd08a9da883384c"},  # a git blob id
)
_MISSING_VALUES = ("", "na", "nan", "null", "none")


def read(data_directory: Path) -> pd.DataFrame:
    """Read all ratings, unfiltered.

    A checksummed file cannot be corrected, so a missing popularity is imputed: it becomes the median
    of the song's other rows, or 0 if none has a value.

    Returns:
        The columns of `read_ratings`; a superlike is a like. If any popularity was imputed, the
        boolean column ``popularity_imputed`` marks those rows.
    """
    path = FILES[0].inside(data_directory)
    return _read_piki(path, hash_file(path))


@cached
def _read_piki(path: Path, checksum: str) -> pd.DataFrame:
    """Read the file. ``checksum`` only makes the cache key depend on its content."""
    table = read_table(path, RATING_LAYOUTS, "utf-8", aliases=RATING_COLUMNS)
    ratings = parse_ratings(table, popularity_words=dict.fromkeys(_MISSING_VALUES, "-1"))
    popularity = ratings["popularity"].where(ratings["popularity"] >= 0)
    song_medians = popularity.groupby(ratings["song"]).transform("median")
    ratings["popularity"] = popularity.fillna(song_medians).fillna(0)
    if popularity.isna().any():
        ratings["popularity_imputed"] = popularity.isna()
    return ratings
