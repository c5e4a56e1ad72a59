"""Compare the top-10 lists of `Selected(metric="ndcg")` with those of a tuned ALS from `implicit`.

Run with ``python -m benchmarks.ranking``. Both are tuned on the same validation rows, and omit the same songs.
"""

import argparse
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from implicit.cpu.als import AlternatingLeastSquares
from scipy import sparse, stats
from threadpoolctl import threadpool_limits

from benchmarks.inputs import simulate_ratings
from musicrepro.datasets.editions import EDITIONS
from musicrepro.feedback import Popularity, Selected, read_ratings, split_ratings
from musicrepro.feedback.ranking import compute_user_ranking_metrics


@dataclass
class ImplicitALS:
    """`implicit`'s ALS with ``fit`` and ``predict``. It stores all scores, so it suits small catalogs only."""

    factors: int
    confidence: float
    regularization: float
    use_dislikes: bool

    def fit(self, train: pd.DataFrame) -> None:
        user_indices, self.users = pd.factorize(train["user"])
        song_indices, self.songs = pd.factorize(train["song"])
        # implicit reads a negative value as the confidence in a dislike.
        values = np.where(train["liked"], self.confidence, -self.confidence if self.use_dislikes else 0)
        matrix = sparse.csr_matrix((values.astype(np.float32), (user_indices, song_indices)))
        matrix.eliminate_zeros()
        model = AlternatingLeastSquares(self.factors, self.regularization, num_threads=1, random_state=0)
        model.fit(matrix, show_progress=False)
        self.scores = model.user_factors @ model.item_factors.T

    def predict(self, pairs: pd.DataFrame) -> np.ndarray:
        return self.scores[self.users.get_indexer(pairs["user"]), self.songs.get_indexer(pairs["song"])]


def make_als_grid() -> dict[str, ImplicitALS]:
    grid = [
        ImplicitALS(factors, confidence, confidence * relative_penalty, use_dislikes)
        for factors, confidence, relative_penalty, use_dislikes in product(
            (16, 64), (1, 4, 16), (1, 3, 10), (False, True)
        )
        if confidence > 1 or not use_dislikes  # At a confidence of 1, a dislike equals a missing pair.
    ]
    return {repr(model): model for model in grid}


def compare_rankings(ratings: pd.DataFrame) -> pd.DataFrame:
    """Return each model's test nDCG@10, and its gain over ALS with a 95% interval over users."""
    train, test = split_ratings(ratings, by="time" if "timestamp" in ratings else "random")
    candidates = Selected(metric="ndcg").candidates
    without_recency = {name: model for name, model in candidates.items() if not name.endswith("recency")}
    models = {
        "ALS": Selected(candidates=make_als_grid(), metric="ndcg"),
        "Selected": Selected(metric="ndcg"),
        "Selected, without recency": Selected(candidates=without_recency, metric="ndcg"),
        "Popularity": Popularity(),
    }
    with threadpool_limits(1):
        ndcg = {
            name: compute_user_ranking_metrics(model.fit(train), train, test)["ndcg"]
            for name, model in models.items()
        }
    rows = {}
    for name, model in models.items():
        gains = ndcg[name] - ndcg["ALS"]
        rows[name] = {
            "nDCG@10": ndcg[name].mean(),
            "gain": gains.mean(),
            "±": stats.t.ppf(0.975, len(gains) - 1) * gains.sem(),
            "chosen": getattr(model, "chosen_", ""),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ratings", help="a file to use instead of CM100k and simulated ratings")
    parser.add_argument("--like-threshold", type=float)
    options = parser.parse_args()
    if options.ratings:
        datasets = {options.ratings: read_ratings(options.ratings, like_threshold=options.like_threshold)}
    else:
        datasets = {
            "CM100k": EDITIONS["replication"].ratings(),
            "simulated": simulate_ratings(50_000, 1_000, 2_000),
        }
    for name, ratings in datasets.items():
        print(name, compare_rankings(ratings).round(4).to_string(), "", sep="\n", flush=True)
