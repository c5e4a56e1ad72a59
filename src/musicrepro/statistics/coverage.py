"""Error rates of significance tests on studies whose true difference is 0 (chapter: intervals)."""

import math
from collections.abc import Iterator, Mapping
from typing import Protocol

import pandas as pd
from scipy import special, stats

from musicrepro.compute.cache import cached
from musicrepro.compute.parallel import parallel_map
from musicrepro.statistics.estimate import Estimate
from musicrepro.statistics.intervals import ALPHA, compute_wilcoxon_p_value, estimate_difference
from musicrepro.statistics.scores import Scores

TEST_NAMES = ["Wilcoxon", "corrected t-test", "this interval"]


class Scenario(Protocol):
    """A simulator of studies in which two methods are equally good."""

    def simulate_differences(self, study_count: int, seed: int) -> Iterator[Scores]:
        """Yield one method's scores minus the other's, for each of ``study_count`` independent studies."""


def estimate_false_positive_rates(
    scenarios: Mapping[str, Scenario], study_count: int, seed: int = 0
) -> pd.DataFrame:
    """Simulate each scenario, and tabulate how often each test rejects the true null hypothesis.

    Returns:
        A row for each scenario. `TEST_NAMES` have their false positive rates in percent of all studies.
        ``no interval`` is the percentage without one. ``width`` is the mean width of the others, over that
        of a normal interval with the true standard error.
    """
    tasks = [(scenario, study_count, seed + index) for index, scenario in enumerate(scenarios.values())]
    results = parallel_map(_run_tests, tasks, "Simulating studies")
    return pd.DataFrame([_summarize_tests(studies) for studies in results], index=list(scenarios))


def compute_corrected_t_p_value(scores: Scores) -> float:
    """Apply Nadeau and Bengio's corrected t-test, which considers the folds alone."""
    if not scores.fold_variance:
        return math.nan
    statistic = abs(scores.value) / math.sqrt(scores.fold_variance)
    return 2 * float(special.stdtr(scores.design.fold_count - 1, -statistic))


@cached
def _run_tests(scenario: Scenario, study_count: int, seed: int) -> pd.DataFrame:
    rows = []
    for scores in scenario.simulate_differences(study_count, seed):
        estimate = estimate_difference(scores)
        p_values = [
            compute_wilcoxon_p_value(scores.by_fold),
            compute_corrected_t_p_value(scores),
            estimate.p_value,
        ]
        rows.append([estimate.value, estimate.low, estimate.high, *p_values])
    return pd.DataFrame(rows, columns=["value", "low", "high", *TEST_NAMES], dtype=float)


def _summarize_tests(studies: pd.DataFrame) -> dict[str, Estimate | float]:
    rates = {name: _estimate_rate(studies[name] < ALPHA) for name in TEST_NAMES}
    ideal_width = 2 * special.ndtri(1 - ALPHA / 2) * math.sqrt((studies.value**2).mean())
    return {
        **rates,
        "no interval": 100 * studies.low.isna().mean(),
        "width": (studies.high - studies.low).mean() / ideal_width,
    }


def _estimate_rate(is_positive: pd.Series) -> Estimate:
    low, high = stats.binomtest(int(is_positive.sum()), len(is_positive)).proportion_ci(method="wilson")
    return Estimate(100 * is_positive.mean(), 100 * low, 100 * high)
