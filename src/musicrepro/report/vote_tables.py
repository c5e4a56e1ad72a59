"""The calibration of predicted vote shares (chapter: beyond_similarity)."""

import numpy as np
import pandas as pd

from musicrepro.arrays import Floats, Indices
from musicrepro.similarity.votes import Votes
from musicrepro.statistics import SamplingDesign, Scores, estimate_mean

BIN_WIDTH = 20  # percentage points


def tabulate_calibration(votes: Votes, shares: Floats, item_groups: Indices | None = None) -> pd.DataFrame:
    """Bin all possible answers by their predicted share, and return the mean predicted and observed percent."""
    listeners = None if votes.listeners is None else pd.factorize(votes.listeners)[0]
    design = SamplingDesign(
        votes.triads, [np.arange(len(shares))], listeners=listeners, item_groups=item_groups
    )
    answers = slice(int(votes.kind == "anchored"), 3)
    counts = votes.counts[:, answers]
    predicted = 100 * shares[:, answers]
    bin_starts = np.minimum(predicted // BIN_WIDTH * BIN_WIDTH, 100 - BIN_WIDTH).astype(int)
    rows = {}
    for start in np.unique(bin_starts):
        weights = np.where(bin_starts == start, counts.sum(axis=1, keepdims=True), 0)
        row_weights = weights.sum(axis=1)
        observed = 100 * counts.sum(axis=1, where=bin_starts == start) / np.maximum(row_weights, 1)
        rows[f"{start} to {start + BIN_WIDTH}"] = {
            "predicted": np.average(predicted, weights=weights),
            "observed": estimate_mean(Scores.from_rows(design, observed, row_weights)),
        }
    return pd.DataFrame.from_dict(rows, orient="index")
