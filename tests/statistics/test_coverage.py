import numpy as np
import pytest

from musicrepro.feedback.null_study import RatingScenario
from musicrepro.similarity import DisjointItemFolds
from musicrepro.similarity.diagnostics.null_study import VoteScenario
from musicrepro.statistics.coverage import estimate_false_positive_rates

SCENARIOS = {
    "recurring items": VoteScenario(50, 20, 40),
    "few listeners": VoteScenario(200, 8, 100, 1.0),
    "shared trials": VoteScenario(100, 21, 60, 2.0, shared_trials=True),
    "unseen items": VoteScenario(60, 20, 40, 1.0, methods="learned", splitter=DisjointItemFolds),
    "few songs": RatingScenario(40, 100, 20, split_count=1),
    "few users": RatingScenario(500, 6, 200, 1.0, split_count=1),
}


@pytest.fixture(scope="module")
def results():
    return estimate_false_positive_rates(SCENARIOS, study_count=150, seed=100)


def test_interval_keeps_false_positive_rate_and_width(results):
    assert np.mean([rate.value for rate in results["this interval"]]) <= 7
    assert max(rate.low for rate in results["this interval"]) <= 7
    assert results["no interval"].max() == 0
    assert results.width.max() <= 1.5


def test_fold_tests_fail_where_listeners_differ(results):
    assert results.loc["few listeners", "corrected t-test"].low > 20
    assert results.loc["few listeners", "Wilcoxon"].low > 20
