"""The evidence for ``wrmf.NOISE_NORM_FRACTION``: per-user AUC on simulated ratings, for several values and sizes.

Run with ``python -m benchmarks.wrmf_regularization``. No real ratings are read.
"""

import tempfile
from pathlib import Path
from unittest.mock import patch

import pandas as pd

from musicrepro.datasets import piki, simulate_piki
from musicrepro.feedback import WRMF, split_ratings
from musicrepro.feedback.recommenders import wrmf

FRACTIONS = (0.1, 0.25, 0.35, 0.5, 0.7, 1.0)
SIZES = [(10_000, 200, 500), (100_000, 1_000, 1_000), (100_000, 1_000, 14_000), (500_000, 2_723, 66_532)]
SEEDS = (1, 2, 3)  # the book's simulated ratings use 0


def compute_auc_by_fraction(ratings: int, users: int, songs: int, seed: int) -> pd.Series:
    with tempfile.TemporaryDirectory() as directory:
        simulate_piki.write(Path(directory), seed, ratings=ratings, users=users, songs=songs)
        train, test = split_ratings(piki.read(Path(directory)))
    aucs = {}
    for fraction in FRACTIONS:
        with patch.object(wrmf, "NOISE_NORM_FRACTION", fraction):
            aucs[fraction] = 100 * WRMF().fit(train).score(test)
    return pd.Series(aucs)


if __name__ == "__main__":
    means = {size: sum(compute_auc_by_fraction(*size, seed) for seed in SEEDS) / len(SEEDS) for size in SIZES}
    print(pd.DataFrame(means).T.rename_axis(index=["ratings", "users", "songs"], columns="fraction").round(2))
