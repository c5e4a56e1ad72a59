import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from musicrepro.statistics import (
    SamplingDesign,
    Scores,
    estimate_difference,
    estimate_differences,
    estimate_mean,
    tabulate_tests,
)
from musicrepro.statistics.estimate import PValue
from musicrepro.statistics.intervals import compute_wilcoxon_p_value

UNBOUNDED = (-math.inf, math.inf)


def make_scores(values, items=None, fold_count=1, bounds=UNBOUNDED, **design_arguments):
    rows = np.arange(len(values))
    items = np.reshape(rows if items is None else items, (len(rows), -1))
    design = SamplingDesign(items, np.array_split(rows, fold_count), **design_arguments)
    return Scores.from_rows(design, values, bounds=bounds)


def assert_matches_t_test(estimate, sample):
    expected = stats.ttest_1samp(sample, 0)
    assert (estimate.p_value, estimate.low, estimate.high) == pytest.approx(
        (expected.pvalue, *expected.confidence_interval())
    )


@given(st.integers(0, 1000))
def test_independent_rows_give_students_t_test(seed):
    values = np.random.default_rng(seed).normal(size=12)
    assert_matches_t_test(estimate_difference(make_scores(values)), values)


def test_held_out_groups_are_the_sampling_units():
    means = np.random.default_rng(0).normal(size=9)
    scores = make_scores(means.repeat(10), np.arange(270), item_groups=np.arange(270) // 30)
    assert_matches_t_test(estimate_difference(scores), means)


def test_copies_by_one_listener_do_not_narrow_interval():
    means = np.random.default_rng(0).normal(size=20)
    estimate = estimate_difference(make_scores(means.repeat(50), listeners=np.arange(20).repeat(50)))
    assert (estimate.low, estimate.high) == pytest.approx(
        stats.ttest_1samp(means, 0).confidence_interval(), 0.01
    )


def test_fold_variance_is_the_floor():
    design = SamplingDesign(np.arange(50)[:, None], np.split(np.arange(50), 5), test_ratio=0.25)
    # The variance is 2.5, and the t quantile for 4 degrees of freedom is 2.776.
    expected = 3 + 2.776 * math.sqrt((1 / 5 + 0.25) * 2.5)
    assert estimate_mean(Scores.from_folds(design, [1, 2, 3, 4, 5])).high == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"listeners": np.arange(56) % 3}, "too few listeners"),
        ({"listeners": np.maximum(np.arange(56) - 46, 0)}, "too few listeners"),  # one of ten dominates
        ({"items": np.arange(56) % 4}, "too few items"),
        ({"items": list(combinations(range(8), 3))}, "too few items"),
        ({"item_groups": np.arange(56) % 2}, "too few groups"),
        ({"values": np.full(56, 87.5)}, "the scores do not vary"),
    ],
)
def test_insufficient_data_gives_reason_and_no_interval(arguments, reason):
    estimate = estimate_difference(make_scores(**{"values": np.arange(56.0)} | arguments))
    assert (estimate.low, estimate.high, estimate.reason) == (None, None, reason)
    assert math.isnan(estimate.p_value)


@given(st.lists(st.sampled_from([0, 50, 100]), min_size=2, max_size=12), st.integers(1, 2))
def test_interval_has_positive_width_inside_bounds(values, fold_count):
    scores = make_scores(values, fold_count=fold_count, bounds=(0, 100), test_ratio=1)
    for statistic, minimum in [(scores, 0), (scores - (100 - scores), -100)]:
        estimate = estimate_difference(statistic)
        assert estimate.reason or minimum <= estimate.low < estimate.high <= 100


@given(st.integers(0, 1000))
def test_interval_and_p_value_agree(seed):
    samples = np.random.default_rng(seed).normal(np.arange(6)[:, None] / 3, size=(6, 10))
    for gain in estimate_differences(pd.Series(map(make_scores, samples))):
        assert bool(gain.significant_sign) == (gain.p_value < 0.05)


def test_family_size_excludes_baseline_against_itself():
    first, second, baseline = (
        make_scores(values, fold_count=5)
        for values in np.random.default_rng(0).normal([[1], [2], [0]], size=(3, 20))
    )
    table = tabulate_tests(pd.Series({"first": first, "second": second, "baseline": baseline}) - baseline)
    assert table.gain["second"] == estimate_difference(second - baseline, family_size=2)
    assert table["p, Wilcoxon"].tolist()[1:] == [2 * 2 / 2**5, 1]
    assert format(table.loc["baseline", "p, corrected"]) == "none"


def test_single_split_has_no_wilcoxon_test():
    assert list(tabulate_tests(pd.Series([make_scores(np.arange(9))]))) == ["gain", "p, corrected"]


@settings(max_examples=15, deadline=None)
@given(st.lists(st.integers(-3, 5), min_size=2, max_size=6).filter(any))
def test_wilcoxon_matches_scipy_with_zeros_and_ties(values):
    for by_fold in (values, 8 * values):
        assert compute_wilcoxon_p_value(by_fold) == pytest.approx(stats.wilcoxon(by_fold).pvalue)


@pytest.mark.parametrize("fold_count", [5, 14, 40, 50, 51])
def test_wilcoxon_matches_scipy_without_ties(fold_count):
    by_fold = np.random.default_rng(fold_count).normal(0.3, size=fold_count)
    assert compute_wilcoxon_p_value(by_fold) == pytest.approx(stats.wilcoxon(by_fold).pvalue)


def test_p_value_formats():
    assert [f"{PValue(0.0341)}", f"{PValue(1e-5)}", f"{PValue(1e-5):.0e}"] == ["0.034", "< 0.001", "1e-05"]
