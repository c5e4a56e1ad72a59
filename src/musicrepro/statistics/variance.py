"""The variance of a held-out statistic over new items, listeners and folds (chapter: intervals).

Two rows are dependent if they share an item or a listener, so the variance of their mean is estimated by
summing the products of residuals over such pairs: a multiway cluster-robust estimate.
"""

from dataclasses import dataclass, replace

import numpy as np

from musicrepro.arrays import Floats
from musicrepro.statistics.design import SamplingDesign
from musicrepro.statistics.scores import Scores

MIN_UNIT_COUNT = 4.5  # effective items, groups or listeners: five of about equal weight
MAX_OVERLAP = 0.75  # reached by all triads of ten items
MIN_VARIANCE = 1e-18


class InsufficientDataError(Exception):
    """The data cannot support a confidence interval. The message gives the reason."""


@dataclass(frozen=True)
class Variance:
    """A variance estimate, and the variance of that estimate."""

    value: float
    uncertainty: float = 0.0

    @property
    def degrees_of_freedom(self) -> float:
        """Satterthwaite's approximation."""
        return max(1.0, 2 * self.value**2 / self.uncertainty)

    def __add__(self, other: Variance) -> Variance:
        return Variance(self.value + other.value, self.uncertainty + other.uncertainty)


def estimate_variance(scores: Scores) -> Variance:
    """Add the item and listener components, and raise the sum to the fold variance if that is larger.

    Only the fold variance reflects the variation of the training sets.

    Raises:
        InsufficientDataError: If there are too few units, or the scores do not vary.
    """
    variance = _estimate_item_variance(scores) + _estimate_listener_variance(scores)
    if (excess := scores.fold_variance - variance.value) > 0:
        variance += Variance(excess, 2 * excess**2 / max(1, scores.design.fold_count - 1))
    if variance.value < MIN_VARIANCE:
        raise InsufficientDataError("the scores do not vary")
    return variance


def _estimate_item_variance(scores: Scores) -> Variance:
    design = scores.design
    items = design.item_clusters[0]
    item_count = _count_effective_units(items.compute_totals(scores.weights))
    overlap = _sum_overlapping_products(design, scores.weights)
    if item_count < MIN_UNIT_COUNT or overlap > MAX_OVERLAP:
        raise InsufficientDataError(f"too few {design.item_noun if design.item_groups is None else 'groups'}")

    # Centering the residuals shrinks each sum by the weight of the pairs of rows that it includes.
    products = _sum_overlapping_products(design, scores.residuals)
    cell_products = design.cell_clusters.sum_squared_totals(scores.residuals)
    cell_overlap = design.cell_clusters.sum_squared_totals(scores.weights)
    value = max(products / (1 - overlap), cell_products / (1 - cell_overlap))
    # The sampling error is that of the sum over single items, which counts a row once for each of its items.
    item_products = items.sum_squared_totals(scores.residuals)
    inflation = max(1.0, item_products / max(products, cell_products, MIN_VARIANCE))
    return Variance(value, 2 * (inflation * value) ** 2 / (item_count - 1))


def _estimate_listener_variance(scores: Scores) -> Variance:
    listeners = scores.design.listener_clusters
    cells = scores.design.listener_cell_clusters
    if listeners is None or cells is None:
        return Variance(0.0)
    participation = replace(listeners, fractions=np.abs(listeners.fractions))
    listener_count = _count_effective_units(participation.compute_totals(scores.weights))
    if listener_count < MIN_UNIT_COUNT:
        raise InsufficientDataError("too few listeners")

    products = listeners.sum_squared_totals(scores.residuals) * listener_count / (listener_count - 1)
    # The item component already includes the products within a cell.
    value = max(0.0, products - cells.sum_squared_totals(scores.residuals))
    return Variance(value, 2 * products**2 / (listener_count - 1))


def _sum_overlapping_products(design: SamplingDesign, values: Floats) -> float:
    """Sum the products of ``values`` over pairs of rows that share a unit, by inclusion-exclusion."""
    return sum(
        (-1) ** index * clusters.sum_squared_totals(values)
        for index, clusters in enumerate(design.item_clusters)
    )


def _count_effective_units(weights: Floats) -> float:
    """Return Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights @ weights))
