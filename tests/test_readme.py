"""The README and the conclusions put findings into fixed words. These tests hold those words to the records."""

import re
from pathlib import Path

import pytest

from musicrepro.chapters import get_claims
from musicrepro.report.findings import get_real_runs, pool_runs
from musicrepro.report.markup import use_unicode_minus
from musicrepro.report.sources import load_record

README = " ".join((Path(__file__).parents[1] / "README.md").read_text("utf-8").split())
NESTED = "learner_comparison.nested: gain"
SEEN_PAIRS = "sampling.gains_by_overlap: Seen pairs"
NOTHING_SEEN = "sampling.gains_by_overlap: Nothing seen"
EQUAL_EXPOSURE = "stakeholders.tuned: Equal exposure"
THINNING_EFFECTS = "beyond_feedback.thinning_effects: Listeners"
# Edition, column, row, and the significant sign that the text implies. The README quotes these in order.
HEADLINES = [
    ("songs", NESTED, "MLR, nested", 0),
    ("replication", NESTED, "MLR, nested", 0),
    ("listening", NESTED, "MLR, nested", 0),
    ("timbre", NESTED, "MLR, nested", 0),
    ("pooled", NESTED, "MLR, nested", 0),
    ("replication", EQUAL_EXPOSURE, "Listeners", 1),
    ("replication", EQUAL_EXPOSURE, "Well-known", 1),
    ("replication", EQUAL_EXPOSURE, "Lesser-known", 1),
]
CONCLUSIONS = [
    ("listening", NOTHING_SEEN, "MLR", 1),
    ("replication", NOTHING_SEEN, "MLR", -1),
    ("pooled", SEEN_PAIRS, "MLR", 1),
    ("pooled", NOTHING_SEEN, "MLR", 0),
    ("timbre", "timbre_studies.agreement_gains: gain", "Our features, untrained", 1),
    ("replication", "stakeholders.tuned: One median", "Lesser-known", -1),
    ("replication", THINNING_EFFECTS, "Very uneven minus even", 1),
    ("replication", THINNING_EFFECTS, "Two thirds personalized minus none", 0),
    ("replication", "beyond_feedback.thinning_effects: Within listeners", "Very uneven minus even", 0),
    ("replication", "beyond_feedback.thinning: Listeners", "Very uneven / 67", 1),
]


def get_estimate(edition, column, row):
    if edition == "pooled":
        return pool_runs(get_real_runs("votes"), column).record[column, row]
    return load_record(edition)[column, row]


def test_the_readme_quotes_the_recorded_estimates():
    expected = [use_unicode_minus(f"{get_estimate(*key):+.1f}") for *key, _ in HEADLINES]
    assert re.findall(r"[+−][\d.]+ \[.*?\]", README) == expected


@pytest.mark.parametrize(("edition", "column", "row", "expected_sign"), HEADLINES + CONCLUSIONS)
def test_a_finding_has_the_sign_that_the_text_implies(edition, column, row, expected_sign):
    assert get_estimate(edition, column, row).significant_sign == expected_sign


def test_no_tuned_learner_has_a_clear_gain_on_any_data_set():
    gains = [gain for run in get_real_runs("votes") for gain in run.record.numbers[NESTED].points.values()]
    assert "no clear gain" in README
    assert max(gain.significant_sign for gain in gains) == 0


def test_the_papers_gain_lies_just_inside_the_pooled_interval():
    (claim,) = (claim for claim in get_claims("learner_comparison") if claim.id == "mlr_gain")
    assert "just inside" in README
    assert 0 < get_estimate("pooled", NESTED, "MLR, nested").high - claim.rule.minimum < 1


def test_the_published_timbre_score_is_inside_our_interval():
    scores = load_record("timbre").numbers["timbre_studies.agreement: agreement"].points
    assert scores["learn_distance"].low < scores["MFCC (published)"].value < scores["learn_distance"].high


def test_the_lift_from_dislikes_is_about_a_third_of_the_papers():
    (claim,) = (claim for claim in get_claims("stakeholders") if claim.id == "dislikes_lift_consumers")
    assert "about a third" in README
    assert 0.28 < load_record("replication")[claim.key].value / claim.rule.minimum < 0.4


def test_the_readme_says_whether_the_paper_edition_has_been_run():
    assert ("has not been run" in README) == (load_record("paper") is None)
