import math
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from musicrepro.errors import InputError
from musicrepro.statistics import SamplingDesign, Scores

ITEMS = np.arange(6)[:, None]
DESIGN = SamplingDesign(ITEMS, [np.array([0, 1]), np.array([1, 2, 3])], test_ratio=0.25)


def test_value_is_mean_of_weighted_fold_means():
    scores = Scores.from_rows(DESIGN, [0, 100, 100, 0, 40], [3, 1, 1, 1, 2])
    assert scores.by_fold.tolist() == [25, 45]
    assert scores.value == 35
    assert scores.weights.tolist() == [3 / 8, 2 / 8, 1 / 8, 2 / 8, 0, 0]
    assert scores.residuals.sum() == pytest.approx(0)
    assert scores.fold_variance == 200 * (1 / 2 + 0.25)


def test_fold_without_weight_is_skipped():
    assert Scores.from_rows(DESIGN, [0, 100, 7, 7, 7], [1, 1, 0, 0, 0]).value == 50
    assert math.isnan(Scores.from_rows(DESIGN, np.ones(5), 0).value)


@pytest.mark.parametrize(
    "expression",
    [
        lambda a, b: a - b,
        lambda a, b: 100 * (a / b - 1),
        lambda a, b: 3 - a * b + 1 / a,
        lambda a, b: -(2 + a),
    ],
)
def test_residuals_are_derivatives_with_respect_to_row_weights(expression):
    design = SamplingDesign(ITEMS, [np.arange(6)])
    first, second = np.random.default_rng(0).uniform(20, 80, (2, 6))
    scores = expression(Scores.from_rows(design, first), Scores.from_rows(design, second))
    step = 1e-6
    perturbed = [
        expression(np.average(first, weights=weights), np.average(second, weights=weights))
        for weights in 1 + step * np.eye(6)
    ]
    assert scores.residuals == pytest.approx((np.array(perturbed) - scores.value) / step, rel=1e-3)


def test_arithmetic_tracks_bounds():
    scores = Scores.from_rows(DESIGN, [10, 20, 30, 40, 50])
    assert (scores - scores).bounds == (-100, 100)
    assert (100 * (scores / scores - 1)).bounds == (-100, math.inf)
    assert (scores / (scores - 5)).bounds == (-math.inf, math.inf)
    assert (scores / scores - scores / scores).bounds == (-math.inf, math.inf)


def test_series_subtract_elementwise():
    series = pd.Series({level: Scores.from_rows(DESIGN, np.full(5, level)) for level in (10, 30)})
    assert [scores.value for scores in series - series[10]] == [0, 20]
    assert [scores.value for scores in series[10] - series] == [0, -20]


def test_different_folds_pair_rows_and_add_fold_variances():
    first = Scores.from_rows(DESIGN, [10, 20, 30, 40, 50])
    second = Scores.from_rows(SamplingDesign(ITEMS, [np.array([0, 2]), np.array([4])]), [5, 15, 60])
    difference = 2 * (first - second)
    assert difference.residuals == pytest.approx(2 * (first.residuals - second.residuals))
    assert difference.fold_variance == pytest.approx(4 * (first.fold_variance + second.fold_variance))
    assert not len(difference.by_fold)


def test_different_rows_cannot_be_paired():
    other = SamplingDesign(ITEMS + 1, DESIGN.test_indices)
    with pytest.raises(InputError, match="different data"):
        Scores.from_rows(DESIGN, np.ones(5)) - Scores.from_rows(other, np.ones(5))


@settings(max_examples=25, deadline=None)
@given(st.integers(0, 1000), st.sampled_from([None, 2, 5]))
def test_clusters_count_each_overlapping_pair_once(seed, group_count):
    rng = np.random.default_rng(seed)
    triplets = rng.choice(list(permutations(range(9), 3)), 25)
    groups = None if group_count is None else rng.integers(group_count, size=9)
    units = [set(row) for row in (triplets if groups is None else groups[triplets])]
    values = rng.normal(size=25)
    expected = values @ np.array([[bool(first & second) for first in units] for second in units]) @ values
    design = SamplingDesign(triplets, [np.arange(25)], item_groups=groups)
    singles, pairs, triads = (clusters.sum_squared_totals(values) for clusters in design.item_clusters)
    assert singles - pairs + triads == pytest.approx(expected)
