import json
import math
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

from musicrepro.cli import app
from musicrepro.publish.check import find_differences, select_published_counts
from musicrepro.report.record import Number, Record, Verdict
from musicrepro.statistics.estimate import Estimate

RECORD = Record(
    "demo",
    {"votes": "ab"},
    {
        "one.count": Number.from_result(860, 0),
        "one.score": Number.from_result(Estimate(66.0, 64.0, 68.0), 0.3),
        "two.series": Number.from_result({"a": 1.5, "empty": math.nan}, 0.3),
    },
)


def replace_number(name, result, tolerance=99):
    return replace(RECORD, numbers={**RECORD.numbers, name: Number.from_result(result, tolerance)})


@pytest.fixture
def run_check(tmp_path):
    def invoke_check(built, *options):
        (tmp_path / "numbers.json").write_text(built.dumps())
        arguments = ["check", "--out", str(tmp_path), "--recorded", str(tmp_path / "recorded.json"), *options]
        return CliRunner().invoke(app, arguments)

    return invoke_check


@pytest.mark.parametrize(
    ("built", "expected"),
    [
        (RECORD, []),
        (replace_number("one.score", Estimate(66.3, 64.0, 68.0)), []),
        (replace_number("one.score", Estimate(66.4, 64.0, 68.0)), [("one.score", "+0.4")]),
        (replace_number("one.score", Estimate(66.0, 63.0, 68.0)), [("one.score low", "-1")]),
        (replace_number("one.count", 861), [("one.count", "+1")]),
        (replace_number("one.count", math.nan), [("one.count", "+nan")]),
        (replace_number("one.other", 1), [("one.other", "new")]),
        (replace_number("two.series", {"a": 1.5}), [("two.series [empty]", "missing")]),
        (replace(RECORD, inputs={"votes": "cd"}), [("input votes", "changed")]),
        (Record("demo", {}, {"two.series": RECORD.numbers["two.series"]}, only=("two",)), []),
    ],
)
def test_differences_use_recorded_tolerance(built, expected):
    assert [(row.name, row.change) for row in find_differences(RECORD, built)] == expected


@pytest.mark.parametrize(("high", "expected"), [(0.01, []), (2.0, ["one.gain high"])])
def test_missing_interval_equals_only_a_narrow_one(high, expected):
    records = [replace_number("one.gain", gain, 0.3) for gain in (0.0, Estimate(0.0, -0.01, high))]
    for recorded, built in (records, records[::-1]):
        assert [row.name for row in find_differences(recorded, built)] == expected


@pytest.mark.parametrize(
    ("old", "new", "fails"),
    [
        (Verdict("inconclusive"), Verdict("replicates"), True),
        (Verdict("inconclusive"), Verdict("replicates", borderline=True), True),
        (Verdict("inconclusive", borderline=True), Verdict("replicates"), False),
        (Verdict("analogue only", "it agrees"), Verdict("analogue only", "it disagrees"), True),
    ],
)
def test_changed_verdict_fails_unless_borderline(run_check, old, new, fails):
    run_check(replace(RECORD, verdicts={"one.score": old}), "--accept")
    assert run_check(replace(RECORD, verdicts={"one.score": new})).exit_code == fails


@pytest.mark.parametrize(
    ("new", "fails"),
    [("n 860 at 0.745", False), ("n 860 at 0.63", True), ("n 861 at 0.738", True), ("m 860 at 0.738", True)],
)
def test_plain_output_may_differ_only_by_rounding(new, fails):
    recorded = Record(texts={"one.output": "n 860 at 0.738"})
    built = Record(texts={"one.output": new})
    assert bool(find_differences(recorded, built)) == fails


def test_accept_rejects_real_edition_with_other_inputs(run_check, tmp_path):
    assert "genuine" in run_check(replace(RECORD, edition="paper"), "--accept").output
    assert not (tmp_path / "recorded.json").exists()


def test_check_passes_after_accept_and_fails_after_change(run_check):
    assert "--accept" in run_check(RECORD).output
    assert run_check(RECORD, "--accept").exit_code == run_check(RECORD).exit_code == 0
    moved = run_check(replace_number("one.count", 859))
    assert moved.exit_code == 1
    assert all(text in moved.output for text in ("one.count", "860", "859", "-1"))


def test_accept_rejects_partial_build_and_other_edition(run_check, tmp_path):
    run_check(RECORD, "--accept")
    assert "whole build" in run_check(replace(RECORD, only=("one",)), "--accept").output
    assert "records the demo edition" in run_check(replace(RECORD, edition="own"), "--accept").output
    assert (tmp_path / "recorded.json").read_text() == RECORD.dumps()


def test_paper_edition_is_checked_against_published_counts(run_check):
    published, _ = select_published_counts(Record("paper"))
    assert published.numbers["dataset_analysis.constraints"].points[""].value == 860
    assert run_check(published).exit_code == 0
    wrong = {**published.numbers, "dataset_analysis.constraints": Number.from_result(861, 0)}
    assert run_check(replace(published, numbers=wrong)).exit_code == 1


def test_record_format_1_is_read_completely():
    old = Path(__file__).with_name("record-format-1.json")
    assert json.loads(Record.read(old).dumps()) == json.loads(old.read_text()) | {
        "format": 2,
        "texts": {},
        "verdicts": {},
    }
    assert not find_differences(Record.read(old), RECORD)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not a record"),
        (RECORD.dumps().replace("0.3", "null"), "tolerance must be"),
        (json.dumps({"format": 99}), "Upgrade"),
    ],
)
def test_unreadable_record_is_not_overwritten(run_check, tmp_path, text, message):
    (tmp_path / "recorded.json").write_text(text)
    assert message in run_check(RECORD, "--accept").output
    assert (tmp_path / "recorded.json").read_text() == text
