"""Write results as CSV."""

import csv
import re
from pathlib import Path

import pandas as pd

from musicrepro.io.table import NUMBER

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")


def write_csv(frame: pd.DataFrame, path: str | Path) -> None:
    """Write CSV that is safe to open in a spreadsheet.

    Text that would run as a formula gets a leading apostrophe; numbers stay as they are. The index
    is written unless it is an unnamed one of integers.
    """
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(allow_duplicates=True)
    escaped = frame.rename(columns=_escape_formula)
    for index, (_, column) in enumerate(frame.items()):
        if not pd.api.types.is_numeric_dtype(column) and any(map(_is_formula, column.unique())):
            escaped.isetitem(index, column.astype(object).map(_escape_formula))
    # The byte-order mark makes Excel read accents correctly.
    escaped.to_csv(path, index=False, encoding="utf-8-sig", quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


def _is_formula(value: object) -> bool:
    return isinstance(value, str) and bool(_FORMULA.match(value)) and not NUMBER["."].fullmatch(value)


def _escape_formula(value: object) -> object:
    return f"'{value}" if _is_formula(value) else value
