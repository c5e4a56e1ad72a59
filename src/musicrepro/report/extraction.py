"""What a page displays becomes its record: each output carries metadata, which the build collects."""

import math
import re
from collections.abc import Callable
from numbers import Integral
from string.templatelib import Template
from typing import Any

import pandas as pd

from musicrepro.report.numbers import is_number
from musicrepro.report.record import SECTIONS, Number, Record, format_label, make_unique_key
from musicrepro.report.sentence import flatten_template
from musicrepro.statistics.estimate import SMALLEST_P, PValue

METADATA_KEY = "musicrepro"
LOG_P_TOLERANCE = 0.3  # a p-value may double or halve

type ToleranceLookup = Callable[[str], float | None]


def record_sentence(template: Template | str, get_tolerance: ToleranceLookup) -> Record:
    """Record each field under its expression, and any digits in the literal text."""
    parts = list(flatten_template(template))
    numbers: dict[str, Number] = {}
    texts = extract_digits("said", " ".join(part for part in parts if isinstance(part, str)))
    for field in (part for part in parts if not isinstance(part, str)):
        name = f"said: {field.expression}"
        key = make_unique_key(name, numbers.keys() | texts.keys())
        if (tolerance := get_tolerance(name)) is None:
            continue
        if not is_number(field.value):
            texts[key] = str(field.value)
        elif field.format_spec.endswith("%"):
            numbers[key] = Number.from_result(100 * field.value, tolerance)
        else:
            numbers[key] = Number.from_result(
                field.value, 0 if isinstance(field.value, Integral) else tolerance
            )
    return Record(numbers=numbers, texts=texts)


def record_table(frame: pd.DataFrame, name: str, get_tolerance: ToleranceLookup) -> Record:
    """Record each column: integers exactly, p-values by their logarithm, and text as it is."""
    numbers: dict[str, Number] = {}
    texts = {}
    for label, column in frame.items():
        column_key = f"{name}: {format_label(label)}"
        if (tolerance := get_tolerance(column_key)) is None:
            continue
        key = make_unique_key(column_key, numbers)
        is_numeric = column.map(is_number).astype(bool)
        values = column[is_numeric]
        if not is_numeric.all():
            texts[key] = " | ".join(
                f"{format_label(row)}: {text}" for row, text in column[~is_numeric].items()
            )
        if any(isinstance(value, PValue) for value in values):
            logarithms = values.map(lambda p: math.log10(max(p, SMALLEST_P)))
            numbers[f"{key}, log10"] = Number.from_result(logarithms, LOG_P_TOLERANCE)
        elif len(values):
            is_exact = all(isinstance(value, Integral) for value in values)
            numbers[key] = Number.from_result(values, 0 if is_exact else tolerance)
    return Record(numbers=numbers, texts=texts)


def extract_digits(name: str, text: str) -> dict[str, str]:
    """Return the numbers in a caption or a sentence, so that its words can be edited but they cannot."""
    without_link_targets = re.sub(r"\]\([^)]*\)", "", text)
    matches = re.findall(r"[−-]?\d[\d,.]*\d|[−-]?\d", without_link_targets)
    return {f"{name}, digits": " ".join(matches)} if matches else {}


def extract_record(notebook: Any, chapter: str) -> Record:
    """Move the metadata out of an executed notebook, and point its outputs' links at the site's pages.

    An output without metadata, such as a ``print``, is recorded as text.
    """
    sections: dict[str, dict[str, Any]] = {section: {} for section in SECTIONS}
    for output in (output for cell in notebook.cells for output in cell.get("outputs", [])):
        data = output.get("data", {})
        metadata = output.get("metadata", {}).pop(METADATA_KEY, None)
        if metadata is None:
            text = output.get("text") if output.get("name") == "stdout" else data.get("text/plain")
            record = Record(texts={"output": " ".join(text.split())} if text else {})
        else:
            record = Record.from_json(metadata)
            data["text/html"] = re.sub(
                r'(href="[\w./-]+)\.(py|ipynb|md)(?=["#])', r"\1.html", data["text/html"]
            )
        for section, results in sections.items():
            for name, result in getattr(record, section).items():
                results[make_unique_key(f"{chapter}.{name}", results)] = result
    return Record(numbers=sections["numbers"], texts=sections["texts"], verdicts=sections["verdicts"])
