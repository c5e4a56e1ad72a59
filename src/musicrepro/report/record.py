"""Everything that a build reports, in a versioned file (manual: checking)."""

import json
import math
from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from musicrepro.errors import InputError, require_at_least
from musicrepro.report.numbers import as_estimate
from musicrepro.statistics.estimate import Estimate

FORMAT = 2  # format 1 is the same without texts and verdicts
JSON_PRECISION = 1e-4
SECTIONS = ("numbers", "texts", "verdicts")


@dataclass(frozen=True)
class Number:
    """One named result: a value (whose only label is empty) or a labelled series."""

    points: Mapping[str, Estimate]
    tolerance: float

    @classmethod
    def from_result(cls, result: Any, tolerance: float) -> Number:
        """From a number, an `Estimate`, or a mapping or pandas Series of either."""
        points: dict[str, Estimate] = {}
        for label, point in result.items() if hasattr(result, "items") else [("", result)]:
            points[make_unique_key(format_label(label), points)] = as_estimate(point)
        return cls(points, tolerance)

    def is_close_to(self, accepted: Number | None) -> bool:
        """Whether every value is within the tolerance of the accepted one."""
        if accepted is None or accepted.points.keys() != self.points.keys():
            return False
        return all(
            is_within_tolerance(
                point.value, accepted.points[label].value, accepted.tolerance + JSON_PRECISION
            )
            for label, point in self.points.items()
        )

    def to_json(self) -> dict[str, Any]:
        """Each point is ``[value]`` or ``[value, low, high]``."""
        points = {
            label: [_round_for_json(part) for part in point.parts] for label, point in self.points.items()
        }
        return {"tolerance": self.tolerance, "points": points}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Number:
        require_at_least(0, tolerance=stored["tolerance"])
        points = {
            label: Estimate(*(math.nan if part is None else float(part) for part in parts))
            for label, parts in stored["points"].items()
        }
        return cls(points, stored["tolerance"])


@dataclass(frozen=True)
class Verdict:
    """A word from the glossary. It is ``borderline`` if a movement within tolerance could change it."""

    word: str
    note: str = ""
    borderline: bool = False

    def to_json(self) -> dict[str, Any]:
        return {"word": self.word, "note": self.note, "borderline": self.borderline}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Verdict:
        return cls(stored["word"], stored.get("note", ""), stored.get("borderline", False))


@dataclass(frozen=True)
class Record:
    """What one build reported. Names start with their chapter and a dot.

    Attributes:
        edition: The edition's name.
        inputs: The SHA-256 of each input file.
        numbers: The numbers in sentences, tables and figures, and the evidence for each claim.
        only: The chapters asked for, if this was not a whole build.
        texts: Computed words, and the plain outputs of cells.
        verdicts: On each claim.
    """

    edition: str = ""
    inputs: Mapping[str, str] = field(default_factory=dict)
    numbers: Mapping[str, Number] = field(default_factory=dict)
    only: tuple[str, ...] = ()
    texts: Mapping[str, str] = field(default_factory=dict)
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)

    def __getitem__(self, name: str | tuple[str, str]) -> Estimate:
        """A single value by its name, or one of a series by name and label."""
        name, label = (name, "") if isinstance(name, str) else name
        return self.numbers[name].points[label]

    @property
    def chapters(self) -> set[str]:
        """The chapters that reported anything."""
        return {name.split(".")[0] for name in self.numbers}

    def __or__(self, other: Record) -> Record:
        """This record with the results of another added."""
        return replace(self, **{part: getattr(self, part) | getattr(other, part) for part in SECTIONS})

    def with_prefix(self, prefix: str) -> Record:
        """Return a copy in which every result's name starts with ``prefix``."""
        sections: dict[str, Any] = {
            section: {prefix + name: result for name, result in getattr(self, section).items()}
            for section in SECTIONS
        }
        return replace(self, **sections)

    def to_json(self) -> dict[str, Any]:
        head = {"format": FORMAT, "edition": self.edition, "only": self.only, "inputs": self.inputs}
        return head | {
            "numbers": {name: number.to_json() for name, number in self.numbers.items()},
            "texts": self.texts,
            "verdicts": {name: verdict.to_json() for name, verdict in self.verdicts.items()},
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Record:
        return cls(
            stored["edition"],
            dict(stored["inputs"]),
            {name: Number.from_json(number) for name, number in stored["numbers"].items()},
            tuple(stored["only"]),
            {name: str(text) for name, text in stored.get("texts", {}).items()},
            {name: Verdict.from_json(verdict) for name, verdict in stored.get("verdicts", {}).items()},
        )

    def dumps(self) -> str:
        """JSON with a line for each result, so that a diff shows what moved."""
        parts = []
        for key, value in self.to_json().items():
            if isinstance(value, Mapping):
                lines = (f"\n  {json.dumps(name)}: {json.dumps(value[name])}" for name in sorted(value))
                parts.append(f' "{key}": {{{",".join(lines)}\n }}')
            else:
                parts.append(f' "{key}": {json.dumps(value)}')
        return "{\n" + ",\n".join(parts) + "\n}\n"

    @classmethod
    def read(cls, path: Path) -> Record:
        """Open a stored record, or say why it cannot be opened."""
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] in (1, FORMAT):
                return cls.from_json(stored)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{path} is not a record of numbers: {cause}") from error
        raise InputError(f"{path} has format {stored['format']}; this musicrepro reads {FORMAT}. Upgrade it.")


def is_within_tolerance(value: float, expected: float, tolerance: float) -> bool:
    """Whether two numbers agree. Two NaNs do."""
    return abs(value - expected) <= tolerance + 1e-9 or (math.isnan(value) and math.isnan(expected))


def format_label(label: Any) -> str:
    """A row's or a column's label as text."""
    return " / ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def make_unique_key(name: str, existing: Container[str]) -> str:
    """Return ``name``, with a number appended if it is in ``existing``."""
    candidate = name
    count = 1
    while candidate in existing:
        count += 1
        candidate = f"{name} ({count})"
    return candidate


def _round_for_json(value: float) -> float | None:
    if not math.isfinite(value):
        return None
    return int(value) if value == int(value) else round(float(value), 4)
