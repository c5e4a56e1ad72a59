"""Compare a build's results with the accepted record (manual: checking)."""

import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from musicrepro.chapters import CHAPTERS, get_claims
from musicrepro.chapters.rules import Count
from musicrepro.datasets.editions import EDITIONS
from musicrepro.errors import InputError
from musicrepro.io.files import write_text_atomic
from musicrepro.report.record import Number, Record, Verdict
from musicrepro.report.sources import get_record_path

TEXT_TOLERANCE = 0.03  # relative, for a fractional number inside a plain output
CHECKSUM_DISPLAY_LENGTH = 12
_NUMBER_PATTERN = re.compile(r"(-?\d+(?:\.\d+)?(?:e[+-]?\d+)?)")


class Difference(NamedTuple):
    """A result that differs from the record. ``change`` is "new", "missing", "changed" or a signed amount."""

    name: str
    recorded: str
    built: str
    change: str


class _Scalar(NamedTuple):
    value: float
    tolerance: float


def check_build(
    edition_name: str | None, output_directory: Path | None, record_path: Path | None, accept: bool
) -> bool:
    """Print the differences, and return whether there are none. With ``accept``, record the build."""
    built = _read_built_record(edition_name, output_directory)
    if record_path is None and built.edition not in EDITIONS:
        raise InputError("Say with --recorded FILE where the numbers of your own study are kept.")
    record_path = record_path or get_record_path(built.edition)
    if accept:
        _require_acceptable(built)
    if record_path.exists():
        recorded = Record.read(record_path)
        if recorded.edition != built.edition:
            raise InputError(f"{record_path} records the {recorded.edition} edition, not {built.edition}.")
    elif accept:
        recorded = built
    elif built.edition in EDITIONS and EDITIONS[built.edition].role == "reproduction":
        print("No run of this edition is recorded, so only the published counts are checked.")
        recorded, built = select_published_counts(built)
    else:
        raise InputError(f"{record_path} does not exist. Record this build with --accept.")

    differences = find_differences(recorded, built)
    for difference in differences:
        print(f"{difference.name}: {difference.change}")
        print(f"  recorded: {difference.recorded}\n  now:      {difference.built}")
    print(
        f"{built.edition}: {len(_flatten_numbers(built)):,} numbers, {len(built.texts):,} texts and "
        f"{len(built.verdicts):,} verdicts checked, {len(differences):,} differ."
    )
    if accept:
        record_path.parent.mkdir(parents=True, exist_ok=True)
        write_text_atomic(record_path, built.dumps())
        print(f"Recorded in {record_path}. Give the reason in the commit.")
    return accept or not differences


def find_differences(recorded: Record, built: Record) -> list[Difference]:
    """List changed inputs, verdicts and texts, and numbers that moved beyond their recorded tolerance."""
    scalar_names = {*_flatten_numbers(recorded), *_flatten_numbers(built)}
    old_scalars, new_scalars = (_flatten_numbers(record, scalar_names) for record in (recorded, built))
    return [
        *_compare_inputs(recorded, built),
        *_compare_results(recorded.verdicts, built.verdicts, built.only, _compare_verdicts),
        *_compare_results(recorded.texts, built.texts, built.only, _compare_texts),
        *_compare_results(old_scalars, new_scalars, built.only, _compare_scalars),
    ]


def select_published_counts(built: Record) -> tuple[Record, Record]:
    """Return the papers' exact counts as a record, and the corresponding part of ``built``."""
    published_counts = {
        claim.key: Number.from_result(claim.rule.minimum, 0)
        for claim in get_claims(*CHAPTERS)
        if isinstance(claim.rule, Count)
    }
    built_counts = {name: number for name, number in built.numbers.items() if name in published_counts}
    numbers_only = replace(built, texts={}, verdicts={})
    return replace(numbers_only, numbers=published_counts), replace(numbers_only, numbers=built_counts)


def _read_built_record(edition_name: str | None, output_directory: Path | None) -> Record:
    path = (output_directory or Path("_build", edition_name or "demo")) / "numbers.json"
    if not path.is_file():
        raise InputError(f"{path} does not exist. Run `musicrepro build` first.")
    built = Record.read(path)
    if edition_name not in (None, built.edition):
        raise InputError(f"{path} comes from the {built.edition} edition, not from {edition_name}.")
    return built


def _require_acceptable(built: Record) -> None:
    if built.only:
        raise InputError("Only a whole build can be accepted. Build again without --chapter.")
    sources = EDITIONS[built.edition].get_sources() if built.edition in EDITIONS else []
    for file in (file for source in sources for file in source.downloads):
        checksum = built.inputs.get(file.path, "")
        # A file that is pinned by its git blob id has a checksum of another length.
        if not checksum or (len(checksum) == len(file.checksum) and checksum != file.checksum):
            raise InputError(f"This build did not read the genuine {file.path}, so it cannot be recorded.")


def _flatten_numbers(record: Record, required_names: Collection[str] = ()) -> dict[str, _Scalar]:
    """Return each value and each interval bound under its own name.

    A missing bound in ``required_names`` equals its value. Two methods that agree on every row have no
    interval, and a narrow one if rounding changes a single prediction.
    """
    scalars = {}
    for name, number in record.numbers.items():
        for label, point in number.points.items():
            point_name = f"{name} [{label}]" if label else name
            parts = point.parts
            if len(parts) == 1 and f"{point_name} low" in required_names:
                parts = parts * 3
            for suffix, value in zip(("", " low", " high"), parts, strict=False):
                scalars[point_name + suffix] = _Scalar(value, number.tolerance)
    return scalars


def _compare_inputs(recorded: Record, built: Record) -> Iterator[Difference]:
    for name in sorted(built.inputs if built.only else {**recorded.inputs, **built.inputs}):
        old = recorded.inputs.get(name, "")
        new = built.inputs.get(name, "")
        if old != new:
            yield Difference(
                f"input {name}", old[:CHECKSUM_DISPLAY_LENGTH], new[:CHECKSUM_DISPLAY_LENGTH], "changed"
            )


def _compare_results(
    old: Mapping[str, Any],
    new: Mapping[str, Any],
    chapters: Collection[str],
    compare: Callable[[Any, Any], str | None],
) -> Iterator[Difference]:
    """Yield the differences within ``chapters``, or within all chapters if it is empty."""
    for name in {**old, **new}:
        if chapters and name.partition(".")[0] not in chapters:
            continue
        if name not in new:
            yield Difference(name, _format_result(old[name]), "", "missing")
        elif name not in old:
            yield Difference(name, "", _format_result(new[name]), "new")
        elif change := compare(old[name], new[name]):
            yield Difference(name, _format_result(old[name]), _format_result(new[name]), change)


def _format_result(result: Verdict | _Scalar | str) -> str:
    if isinstance(result, Verdict):
        return f"{result.word} {result.note}".strip()
    if isinstance(result, _Scalar):
        return f"{result.value:g} (tolerance {result.tolerance:g})"
    return result


def _compare_scalars(old: _Scalar, new: _Scalar) -> str | None:
    change = new.value - old.value
    is_equal = abs(change) <= old.tolerance + 1e-9 or (math.isnan(old.value) and math.isnan(new.value))
    return None if is_equal else f"{change:+g}"


def _compare_verdicts(old: Verdict, new: Verdict) -> str | None:
    return None if old.borderline or (old.word, old.note) == (new.word, new.note) else "changed"


def _compare_texts(old: str, new: str) -> str | None:
    # Words are at even indices, and numbers at odd ones.
    old_tokens = _NUMBER_PATTERN.split(old)
    new_tokens = _NUMBER_PATTERN.split(new)
    if old_tokens[::2] != new_tokens[::2]:
        return "changed"
    return None if all(map(_is_close, old_tokens[1::2], new_tokens[1::2], strict=True)) else "changed"


def _is_close(old: str, new: str) -> bool:
    """Integers must be equal. Other numbers may differ by `TEXT_TOLERANCE`, or in their last digit."""
    last_digit_unit = 10.0 ** int(Decimal(old).as_tuple().exponent)
    tolerance = max(TEXT_TOLERANCE * abs(float(old)), last_digit_unit) if last_digit_unit < 1 else 0
    return abs(float(new) - float(old)) <= tolerance * (1 + 1e-9)
