"""Turn scores into recommendations, and measure these for each stakeholder.

The chapter stakeholders explains precision and exposure; beyond_feedback explains the per-user rules.
Every measure is a weighted mean over test rows. If all of its weights are 0 it is NaN, never 0.
"""

import math
import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from musicrepro.arrays import Floats, Indices, Mask
from musicrepro.errors import InputError, require_at_least, require_one_of
from musicrepro.feedback.ratings import check_ratings

STAKEHOLDERS = ["consumers", "well_known", "lesser_known"]
MEASURES = [*STAKEHOLDERS, "well_known_exposure", "lesser_known_exposure", "auc", "like_rate"]
GAIN = "Gain (points)"  # column labels of a comparison
LIFT = "Lift (%)"
RANK_TOLERANCE = 1e-9


class WeightedRows(NamedTuple):
    """The value and the weight of each test row in one measure."""

    values: Floats
    weights: Floats

    def compute_mean(self) -> float:
        """Return the weighted mean, or NaN if all weights are 0."""
        return float(np.average(self.values, weights=self.weights)) if self.weights.any() else math.nan


@dataclass(frozen=True)
class Rule:
    """Which test rows count as recommended, and whose artists as well-known. The default is the paper's.

    Attributes:
        per_user: Threshold each user's scores separately.
        share_ties: Recommend exactly ``share`` of the rows, giving those that tie at the threshold equal
            fractions. Otherwise a row must score strictly above the quantile.
        share: The fraction to recommend; at 0.5 the threshold is the median.
        well_known: Popularity of at least the test rows' ``"median"``, or above their ``"mean"``.
        per_group: Threshold each group's scores separately, so that all groups get the same exposure.
        group_by: The column that defines the groups of ``per_group``. By default they are the
            well-known and the lesser-known artists.
    """

    per_user: bool = False
    share_ties: bool = False
    share: float = 0.5
    well_known: Literal["median", "mean"] = "median"
    _: KW_ONLY
    per_group: bool = False
    group_by: str | None = None

    def __post_init__(self) -> None:
        if not 0 < self.share <= 1:
            raise InputError(f"share must be above 0 and at most 1, not {self.share!r}.")
        require_one_of(("median", "mean"), well_known=self.well_known)

    def recommended(self, test: pd.DataFrame, scores: ArrayLike) -> Floats:
        """Return the fraction of each test row that is recommended, from 0 to 1."""
        values = check_scores(test, scores)
        lower_counts, tie_counts, sizes = _rank_within_groups(values, self.partition_rows(test))
        if self.share_ties:
            higher_counts = sizes - lower_counts - tie_counts
            return np.clip((self.share * sizes - higher_counts) / tie_counts, 0, 1)
        if np.asarray(scores).dtype == bool:
            return values
        return (lower_counts > (1 - self.share) * (sizes - 1) + RANK_TOLERANCE).astype(float)

    def is_well_known(self, test: pd.DataFrame) -> Mask:
        """Return a mask of the test rows that belong to well-known artists."""
        check_ratings(test, ("popularity",))
        popularity = test["popularity"].astype(float)
        if self.well_known == "median":
            return (popularity >= popularity.median()).to_numpy()
        return (popularity > popularity.mean()).to_numpy()

    def partition_rows(self, test: pd.DataFrame) -> Indices:
        """Return an integer code for each row. Rows with the same code share a threshold."""
        codes = pd.factorize(test["user"])[0] if self.per_user else np.zeros(len(test), np.intp)
        if not self.per_group:
            return codes
        if self.group_by is None:
            return 2 * codes + self.is_well_known(test)
        check_ratings(test, (self.group_by,))
        group_codes, groups = pd.factorize(test[self.group_by])
        return pd.factorize(len(groups) * codes + group_codes)[0]


@dataclass(frozen=True)
class ArtistBonus(Rule):
    """Recommend half of each user's rows, after adding ``bonus`` to lesser-known artists' scores.

    If scores are probabilities of a like, no other way to raise those artists' exposure loses fewer likes.
    """

    per_user: bool = True
    share_ties: bool = True
    bonus: float = 0.0

    def recommended(self, test: pd.DataFrame, scores: ArrayLike) -> Floats:
        """Return the fraction of each test row that is recommended, from 0 to 1."""
        require_at_least(-np.inf, bonus=self.bonus)
        bonuses = np.where(self.is_well_known(test), 0.0, self.bonus)
        return super().recommended(test, check_scores(test, scores) + bonuses)


PAPER_RULE = Rule()
GLOBAL_HALF = Rule(share_ties=True)
PER_USER_HALF = Rule(per_user=True, share_ties=True)
PER_GROUP_HALF = Rule(per_group=True, share_ties=True)


def stakeholder_precision(test: pd.DataFrame, scores: ArrayLike, rule: Rule = PAPER_RULE) -> pd.Series:
    """Return the liked fraction of the recommended test rows (chapter: stakeholders).

    Args:
        test: Held-out ratings with their ``popularity``, as from ``split_ratings``.
        scores: One for each row, in order. Under the paper's rule, booleans are the recommendations.
        rule: How scores become recommendations.

    Returns:
        Fractions from 0 to 1 for ``consumers`` (all rows), and for the rows of ``well_known`` and
        ``lesser_known`` artists; NaN for a group with no recommendation.
    """
    return measure(test, scores, rule)[STAKEHOLDERS]


def measure(test: pd.DataFrame, scores: ArrayLike, rule: Rule = PAPER_RULE) -> pd.Series:
    """Return ``stakeholder_precision`` and four more fractions (chapter: beyond_feedback).

    ``well_known_exposure`` and ``lesser_known_exposure`` are the recommended fractions of each group's
    rows. ``auc`` is the probability that a like outscores a dislike of the same user, with half a point
    for a tie, averaged over the users who have both. ``like_rate`` is the liked fraction of all rows.
    """
    by_measure = measure_rows(test, scores, rule)
    return pd.Series({name: rows.compute_mean() for name, rows in by_measure.items()})


def measure_rows(test: pd.DataFrame, scores: ArrayLike, rule: Rule) -> dict[str, WeightedRows]:
    """Return the rows behind each of `MEASURES`."""
    check_ratings(test)
    recommended = rule.recommended(test, scores)
    liked = test["liked"].to_numpy(float)
    if "popularity" in test:
        is_well_known = rule.is_well_known(test)
        is_lesser_known = ~is_well_known
    else:
        message = "The test rows have no popularity, so both artist groups are empty; split_ratings adds it."
        warnings.warn(message, stacklevel=4)
        is_well_known = is_lesser_known = np.zeros(len(test), bool)
    rows = measure_recommended_rows(liked, recommended, is_well_known, is_lesser_known)
    rows["auc"] = measure_auc_rows(pd.factorize(test["user"])[0], liked, check_scores(test, scores))
    return {name: rows[name] for name in MEASURES}


def measure_recommended_rows(
    liked: Floats, recommended: Floats, is_well_known: Mask, is_lesser_known: Mask
) -> dict[str, WeightedRows]:
    """Return the rows behind each of `MEASURES` except ``auc``, which needs the scores."""
    well_known = measure_group_rows(liked, recommended, is_well_known)
    lesser_known = measure_group_rows(liked, recommended, is_lesser_known)
    return {
        "consumers": WeightedRows(liked, recommended),
        "well_known": well_known["precision"],
        "lesser_known": lesser_known["precision"],
        "well_known_exposure": well_known["exposure"],
        "lesser_known_exposure": lesser_known["exposure"],
        "like_rate": WeightedRows(liked, np.ones(len(liked))),
    }


def measure_group_rows(liked: Floats, recommended: Floats, is_member: Mask) -> dict[str, WeightedRows]:
    """Return the rows behind the ``precision`` and the ``exposure`` of one group."""
    return {
        "precision": WeightedRows(liked, np.where(is_member, recommended, 0.0)),
        "exposure": WeightedRows(recommended, is_member.astype(float)),
    }


def check_scores(test: pd.DataFrame, scores: ArrayLike) -> Floats:
    """Return ``scores`` as floats. Raise ``InputError`` unless each test row has one that is not NaN."""
    values = np.asarray(scores, dtype=float)
    if values.shape != (len(test),):
        raise InputError(
            f"Expected one score for each of {len(test)} rows, but got the shape {values.shape}."
        )
    if nan_count := np.isnan(values).sum():
        raise InputError(f"{nan_count} of the scores are NaN. Unseen users and songs need a score too.")
    return values


def measure_auc_rows(user_codes: Indices, liked: Floats, scores: Floats) -> WeightedRows:
    """Write the mean per-user AUC as a weighted mean over rows.

    A user's rows average to that user's AUC. Each deviates from it by the row's influence (DeLong's
    placement value), so that the variance can be attributed to songs as well as to users.
    """
    lower_counts, tie_counts, sizes = _rank_within_groups(scores, user_codes)
    class_lower_counts, class_tie_counts, class_sizes = _rank_within_groups(
        scores, 2 * user_codes + liked.astype(np.intp)
    )
    opposite_sizes = sizes - class_sizes
    outscored_counts = (lower_counts - class_lower_counts) + (tie_counts - class_tie_counts) / 2
    outscored_fractions = outscored_counts / np.maximum(opposite_sizes, 1)
    placements = np.where(liked == 1, outscored_fractions, 1 - outscored_fractions)
    user_aucs = np.bincount(user_codes, placements / sizes)[user_codes]
    values = user_aucs + (placements - user_aucs) * sizes / class_sizes
    return WeightedRows(values, np.where(opposite_sizes > 0, 1 / sizes, 0.0))


def _rank_within_groups(scores: Floats, groups: Indices) -> tuple[Indices, Indices, Indices]:
    """Return for each row how many rows of its group score lower, how many tie, and the group's size."""
    order = scores.argsort()
    sizes = np.bincount(groups)
    if len(sizes) > 1:
        # A stable sort by group. Sorting packed keys is several times faster than a stable argsort.
        packed_keys = groups[order] << 32 | np.arange(len(order))
        order = order[np.sort(packed_keys) & (2**32 - 1)]
    sorted_scores = scores[order]
    sorted_groups = groups[order]
    starts_run = np.ones(len(order), bool)  # a run is the rows of one group with one score
    starts_run[1:] = (sorted_scores[1:] != sorted_scores[:-1]) | (sorted_groups[1:] != sorted_groups[:-1])
    run_starts = np.flatnonzero(starts_run)
    runs = np.empty_like(order)
    runs[order] = starts_run.cumsum() - 1
    group_starts = sizes.cumsum() - sizes
    run_lengths = np.bincount(runs)
    return run_starts[runs] - group_starts[groups], run_lengths[runs], sizes[groups]
