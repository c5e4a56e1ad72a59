import math
from types import SimpleNamespace

import pytest

from musicrepro.chapters import CHAPTERS, get_claims
from musicrepro.chapters.rules import Above, Below, Claim, Count, Differs, Effect, Level, NotAbove, Same
from musicrepro.report.record import Number
from musicrepro.report.verdicts import judge_claim
from musicrepro.statistics.estimate import Estimate

UP = Estimate(4, 3, 5)
DOWN = Estimate(-4, -5, -3)
WIDE = Estimate(1, -3, 5)
NARROW = Estimate(0, -1, 1)
YES = "reproduced"
NO = "not reproduced"
OPEN = "inconclusive"


def get_verdict(rule, result, role="reproduction", tolerance=0, **fields):
    edition = SimpleNamespace(role=role, lacks={"audio": "no audio"}, analogous_groups=["chroma"])
    return judge_claim(
        Claim("x", "5", "text", "yes", rule, "table", None, **fields),
        Number.from_result(result, tolerance),
        edition,
    )


@pytest.mark.parametrize(
    ("rule", "result", "word"),
    [
        (Above(), UP, YES),
        (Above(), DOWN, NO),
        (Above(), WIDE, OPEN),
        (Above(), 4.0, OPEN),
        (Above(), math.nan, OPEN),
        (Above(), {"a": UP, "b": WIDE}, OPEN),
        (Above(), {"a": UP, "b": DOWN, "c": WIDE}, NO),
        (Below(), DOWN, YES),
        (Differs(), DOWN, YES),
        (Differs(), NARROW, NO),
        (Same(), NARROW, YES),
        (Same(), WIDE, OPEN),
        (Same(), Estimate(0, reason="the scores do not vary"), YES),
        (Same(), Estimate(0, reason="too few listeners"), OPEN),
        (Same(), UP, NO),
        (NotAbove(), NARROW, YES),
        (NotAbove(), WIDE, OPEN),
        (NotAbove(), Estimate(1, 0.5, 1.5), NO),
        (Count(860), 860, YES),
        (Count(860), 859, NO),
        (Level(66), 67.9, YES),
        (Level(66), 68.1, NO),
        (Level(66), Estimate(69, 67, 71), OPEN),
        (Level(771, 779, margin=17), 790, YES),
        (Effect(1.5), Estimate(-0.5, -0.7, -0.3), NO),
        (Effect(1.5), Estimate(1, -2, 4), YES),
        (Effect(2), Estimate(0, -0.5, 0.5), NO),
        (Effect(2), Estimate(0, -2, 2), OPEN),
        (Effect(-7), Estimate(-4.5, -4.9, -4), NO),
    ],
)
def test_rule_gives_expected_verdict(rule, result, word):
    assert get_verdict(rule, result).word == word


def test_other_inputs_are_a_note_and_no_excuse():
    verdict = get_verdict(Effect(2), Estimate(-20, -21, -19), note="our genres differ")
    assert (verdict.word, verdict.note) == (NO, "our genres differ")


@pytest.mark.parametrize(
    ("rule", "result", "fields", "word"),
    [
        (Above(), UP, {}, "replicates"),
        (Above(), DOWN, {}, "does not replicate"),
        (Level(4), UP, {}, "not testable"),
        (Above(), UP, {"needs": "audio"}, "not testable"),
        (Above(), UP, {"feature_groups": ("timbre", "chroma")}, "analogue only"),
        (Above(), UP, {"feature_groups": ("timbre",)}, "replicates"),
        (Above(), UP, {"training": True}, "description"),
    ],
)
def test_other_listeners_judge_directions_only(rule, result, fields, word):
    assert get_verdict(rule, result, "replication", **fields).word == word


@pytest.mark.parametrize(
    ("result", "borderline"),
    [
        (Estimate(2, -0.28, 4), True),
        (Estimate(2, 0.28, 4), True),
        (Estimate(2, 0.32, 4), False),
        ({"near": Estimate(2, 0.1, 4), "failed anyway": DOWN}, False),
    ],
)
def test_a_verdict_that_could_flip_within_tolerance_is_borderline(result, borderline):
    assert get_verdict(Above(), result, tolerance=0.3).borderline == borderline


def test_claim_keys_are_unique():
    keys = [claim.key for claim in get_claims(*CHAPTERS)]
    assert keys
    assert len(set(keys)) == len(keys)


def test_counted_as_names_a_counted_claim_of_the_same_chapter():
    for spec in CHAPTERS.values():
        counted = {claim.id for claim in spec.claims if not claim.counted_as}
        assert {claim.counted_as for claim in spec.claims} - {""} <= counted
