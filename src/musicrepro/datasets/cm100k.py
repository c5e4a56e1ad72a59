"""CM100k: ratings of music clips that the listeners did not choose.

Citation: Cañamares and Castells. Should I follow the crowd? SIGIR 2018.
Terms: no license is stated; the authors ask for a citation.
"""

from pathlib import Path

import pandas as pd

from musicrepro.datasets.remote_files import make_github_url, make_remote_files

FILES = make_remote_files(
    "cm100k",
    make_github_url("ir-uam/SIGIR2018", "a45528ec5a4bd2a7c338000e078b282ad6a84424", "datasets/cm100k"),
    {"data.txt": "d8d5f446a9ec6df158bf172426088e609a5c3f63eb87df7b805dd19b7dfa4402"},
)
LIKE_THRESHOLD = 3  # on a scale from 1 to 4


def read(data_directory: Path) -> pd.DataFrame:
    """Read all ratings.

    Returns:
        Columns ``user``, ``song``, ``liked`` and ``known`` (1 if the listener knew the track).
        There is no ``popularity``: it is derived from ``known``, on training rows only.
    """
    dtypes = {"user": str, "song": str, "liked": int, "known": int}
    ratings = pd.read_csv(FILES[0].inside(data_directory), sep="\t", names=list(dtypes), dtype=dtypes)
    return ratings.assign(liked=(ratings["liked"] >= LIKE_THRESHOLD).astype(int))
