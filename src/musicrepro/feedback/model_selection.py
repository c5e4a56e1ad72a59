"""The validation split and the selection criterion that all tuning of recommenders shares."""

from typing import Any

import numpy as np
import pandas as pd

from musicrepro.feedback.ratings import (
    SPLIT_COLUMN,
    VALIDATION_SEED,
    compute_popularity,
    get_validation_strategy,
    split_ratings,
)

TIE_DECIMALS = 9  # scores that differ only by floating-point error tie


def split_for_validation(
    train: pd.DataFrame, random_state: int | None = VALIDATION_SEED
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Split ``train`` into inner training and validation rows, by time if it came from a split by time."""
    is_by_time = SPLIT_COLUMN in train and train[SPLIT_COLUMN].eq("time").any()
    by = get_validation_strategy("time" if is_by_time else "random")
    return split_ratings(_drop_derived_popularity(train), random_state, by)


def select_best_candidate(scores: pd.Series) -> Any:
    """Return the label of the highest validation score. NaN ranks last, and the first label wins a tie."""
    return scores.astype(float).round(TIE_DECIMALS).fillna(-np.inf).idxmax()


def _drop_derived_popularity(train: pd.DataFrame) -> pd.DataFrame:
    """Drop ``popularity`` if it was computed from ``train``, since it would leak validation rows."""
    without_popularity = train.drop(columns="popularity", errors="ignore")
    is_derived = np.array_equal(compute_popularity(without_popularity), compute_popularity(train))
    return without_popularity if is_derived else train
