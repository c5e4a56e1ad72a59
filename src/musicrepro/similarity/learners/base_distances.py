"""The untrained distances of which `VoteMetric` fits a weighted sum (chapter: beyond_similarity).

The ``weight`` of each term here is its prior weight.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.extmath import randomized_svd

from musicrepro.arrays import Floats, Indices
from musicrepro.similarity.learners.terms import DistanceTerm, count_tags

MAX_RANGE_RATIO = 15  # Columns whose ranges differ by more than this are assumed to differ in unit.
MAX_PRINCIPAL_AXES = 300
BLENDED_AXIS_COUNT = 64


def make_scaled_term(items: Floats, columns: Indices, tag_power: float = 0.0) -> DistanceTerm:
    """Return Euclidean distance on min-max scaled columns.

    Tags are scaled so that they stay 1 for an item with the geometric mean number of tags.
    """
    values = items[:, columns]
    tags = np.flatnonzero(((values == 0) | (values == 1)).all(axis=0))
    scale = np.ptp(values, axis=0)
    scale[tags] = np.exp(-tag_power * np.log(count_tags(values[:, tags])).mean())
    return DistanceTerm(columns, tags, tag_power, values.min(axis=0), scale)


def make_unscaled_term(scaled_term: DistanceTerm) -> DistanceTerm:
    """Return Euclidean distance on the raw columns, with a low prior weight if their units differ."""
    return DistanceTerm(scaled_term.columns, weight=1 if _has_common_unit(scaled_term) else 0.05)


def _has_common_unit(scaled_term: DistanceTerm) -> bool:
    lower_quartile = np.quantile(scaled_term.scale, 0.25, method="lower")
    return bool(scaled_term.scale.max() < MAX_RANGE_RATIO * lower_quartile)


def compute_principal_axes(points: Floats) -> tuple[Floats, Floats]:
    """Return the (d, k) principal axes of the points, and their singular values in descending order."""
    centered = points - points.mean(axis=0)
    if min(centered.shape) > 2 * MAX_PRINCIPAL_AXES:
        _, singular_values, axes = randomized_svd(centered, MAX_PRINCIPAL_AXES, n_iter=2, random_state=0)
    else:
        _, singular_values, axes = np.linalg.svd(centered, full_matrices=False)
    kept = np.flatnonzero(singular_values > 1e-9 * singular_values[0])[:MAX_PRINCIPAL_AXES]
    return axes[kept].T, singular_values[kept]


def make_cosine_terms(
    items: Floats, scaled_term: DistanceTerm, axes: Floats, singular_values: Floats
) -> dict[str, DistanceTerm]:
    """Return four cosine distances. The last weights the principal axes, which merges correlated columns."""
    cosine = replace(make_scaled_term(items, scaled_term.columns), angular=True)
    center = scaled_term.origin + scaled_term.scale * scaled_term.scale_features(items).mean(axis=0)
    weighted_axes = (axes * np.sqrt(singular_values))[:, :BLENDED_AXIS_COUNT]
    return {
        "cosine, as given": replace(make_unscaled_term(scaled_term), angular=True),
        "cosine": cosine,
        "centred cosine": replace(cosine, origin=items[:, scaled_term.columns].mean(axis=0)),
        "blended cosine": replace(scaled_term, origin=center, axes=weighted_axes, angular=True, weight=2),
    }


def make_group_terms(
    items: Floats, scaled_term: DistanceTerm, groups: NDArray[np.str_], prior_weights: Mapping[str, float]
) -> dict[str, DistanceTerm]:
    """Return the unsquared distance within each feature group. Columns with a common unit share one scale."""
    terms = {}
    column_groups = groups[scaled_term.columns]
    for group in np.unique(column_groups).tolist():
        term = make_scaled_term(items, scaled_term.columns[column_groups == group], scaled_term.tag_power)
        has_common_unit = _has_common_unit(term)
        terms[f"group {group}"] = replace(
            term,
            scale=term.scale.max(keepdims=True) if has_common_unit else term.scale,
            bounded=not has_common_unit,
            squared=False,
            weight=prior_weights.get(group, 1),
        )
    return terms
