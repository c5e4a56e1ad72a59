"""Draws from the sampling distribution of `Scores`, by a multiplier bootstrap over users and songs."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from musicrepro.arrays import Floats
from musicrepro.statistics import Scores, estimate_mean

RESAMPLE_COUNT = 1000
BLOCK_SIZE = 1024  # clusters whose multipliers are in memory at once
NORMAL_QUANTILE = float(ndtri(0.975))


def draw_resamples(scores: pd.Series) -> pd.DataFrame:
    """Return a column for each of ``scores``: its value, then `RESAMPLE_COUNT` draws.

    A draw multiplies the error of each user, song and split by a standard normal number. The multipliers
    depend only on the study's size, so the rows of separate calls are paired. Each column is scaled to
    the width of `estimate_mean`'s interval, and its draws are NaN where there is none.
    """
    cluster_errors = np.column_stack([_sum_cluster_errors(column) for column in scores])
    rng = np.random.default_rng(0)
    errors = np.zeros((RESAMPLE_COUNT, len(scores)))
    for start in range(0, len(cluster_errors), BLOCK_SIZE):
        block = cluster_errors[start : start + BLOCK_SIZE]
        errors += rng.standard_normal((RESAMPLE_COUNT, len(block))) @ block
    draws = [_scale_to_interval(*pair) for pair in zip(scores, errors.T, strict=True)]
    return pd.DataFrame(np.transpose(draws), columns=scores.index).rename_axis("resample")


def _sum_cluster_errors(scores: Scores) -> Floats:
    """Concatenate the errors of the users, the songs and the splits."""
    clusters = [scores.design.listener_clusters, *scores.design.item_clusters]
    totals = [cluster.compute_totals(scores.residuals) for cluster in clusters if cluster is not None]
    split_errors = (scores.by_fold - scores.value) / len(scores.by_fold)
    return np.nan_to_num(np.concatenate([*totals, split_errors]))


def _scale_to_interval(scores: Scores, errors: Floats) -> Floats:
    estimate = estimate_mean(scores)
    if estimate.low is None or estimate.high is None:
        return np.append(scores.value, np.full(RESAMPLE_COUNT, np.nan))
    half_width = max(estimate.high - scores.value, scores.value - estimate.low)  # one side may be clipped
    draws = scores.value + errors / errors.std() * half_width / NORMAL_QUANTILE
    return np.append(scores.value, np.clip(draws, *scores.bounds))
