"""Read a table of item features."""

import re
import warnings
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from musicrepro.errors import InputError, format_names
from musicrepro.io import MISSING_VALUES, TRUTH_VALUES, Table, normalize_column_name, read_table

FEATURE_LAYOUTS = {"features": ("id",)}
FEATURE_COLUMNS = {
    "id": ["id", "item_id|track_id|song_id|clip_id", "file|filename|path"],
    "group": ["group"],
}

# Why a column is not a feature.
TEXT = "text"
TIMES = "dates or times"
EMPTY = "empty"
INDEX = "row numbers or ids"
SEQUENCE = "counts up like row numbers"

_MIN_ROWS_TO_DETECT_SEQUENCE = 10
# pandas and R append .1, .2 to the name of an index that is saved again.
_INDEX_NAME = re.compile(r"(unnamed: ?\d+|index|level_0)\.\d+", re.IGNORECASE)
_NORMALIZED_INDEX_NAME = re.compile(r"|unnamed\d+|index|idx|level0|row(id|no|num|number)?|no|nr")
_R_INDEX_NAME = re.compile(r"X(\.\d+)?|\.\.\.\d+")
_GROUPED_NAME = re.compile(r"[^.]+\..+")
_DATE_OR_TIME = re.compile(
    r"\d{4}-\d\d|\d+([/-])\d+\1\d+|\d\d?\.\d\d?\.\d+|\d+:\d\d|\d+ days?\b|\d\d?[ -][a-z]{3,9}[ -]\d\d"
)


def read_features(
    path: str | Path, encoding: str | None = None, columns: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """Read a table with an ``id`` column and numeric features.

    Args:
        path: A text table, an xlsx workbook, a Parquet file, or an npz file with the ids and one matrix.
            It may be zipped or gzipped.
        encoding: For text that is not UTF-8, UTF-16 or Windows-1252.
        columns: The file's headers for ``id`` and ``group``: ``{"id": "title"}``.

    Returns:
        The unscaled features as floats, indexed by text id, and the text column ``group`` if the file
        has one. Row numbers, empty columns and columns of text or dates are left out, and named in
        ``attrs["ignored_columns"]``. There is a warning if only its values mark a column as row numbers.

    Raises:
        InputError: If an id is repeated, a feature is empty or not a number, or the file is malformed.
    """
    features, ignored_columns = read_feature_file(path, encoding, columns)
    if sequences := [name for name, reason in ignored_columns.items() if reason == SEQUENCE]:
        warnings.warn(
            f"{path}: {format_names(sequences)} {SEQUENCE}, and is left out. "
            f"To keep it, give it a group, as in 'other.{sequences[0]}'.",
            stacklevel=2,
        )
    features.attrs["ignored_columns"] = list(ignored_columns)
    return features


def read_feature_file(
    path: str | Path, encoding: str | None = None, columns: Mapping[str, str] | None = None
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return the table of `read_features`, and the reason for each column that is left out."""
    table = read_table(path, FEATURE_LAYOUTS, encoding, columns, FEATURE_COLUMNS, mostly_numeric=True)
    ids = pd.Index(table.get_ids("id"), dtype=str, name="id")
    table.raise_on_invalid_cells(["id"], ids.duplicated(), "which an earlier row already has")
    label_indices = {table.get_column_index(name) for name in FEATURE_COLUMNS if table.has_column(name)}
    feature_indices = []
    ignored_columns = {}
    for index, name in enumerate(table.header):
        if index in label_indices:
            continue
        reason = _get_exclusion_reason(table, index)
        if reason is None:
            feature_indices.append(index)
        elif name:
            ignored_columns[name] = reason

    names = pd.Index([table.header[index] for index in feature_indices])
    if names.empty:
        raise InputError(f"{table.source} has no numeric column beside id.")
    if names.has_duplicates:
        raise InputError(f"{table.source}: more than one column is named {names[names.duplicated()][0]!r}.")
    features = table.get_number_frame(feature_indices).set_axis(ids).set_axis(names, axis=1)
    if table.has_column("group"):
        features = features.join(pd.Series(table.get_ids("group"), ids, dtype=str, name="group"))
    return features, ignored_columns


def _get_exclusion_reason(table: Table, index: int) -> str | None:
    """Return why a column is not a feature. A damaged feature is kept, so that parsing it raises."""
    name = table.header[index]
    normalized_name = normalize_column_name(name)
    if not name and any(table.header[:index]):
        is_filled = [bool(text) for text in table.get_texts(index)]
        table.raise_on_invalid_cells([index], is_filled, "but the column has no name")
    if not name or normalized_name in FEATURE_COLUMNS:
        return INDEX

    is_grouped = _GROUPED_NAME.fullmatch(name) and not _INDEX_NAME.fullmatch(name)
    has_index_name = _INDEX_NAME.fullmatch(name) or _NORMALIZED_INDEX_NAME.fullmatch(normalized_name)
    if has_index_name and not is_grouped and all(map(str.isdecimal, table.get_texts(index))):
        return INDEX
    if _counts_up(table, index):
        if _R_INDEX_NAME.fullmatch(name):
            return INDEX
        return None if is_grouped else SEQUENCE
    return None if table.is_numeric(index) else _classify_texts(table.get_texts(index))


def _counts_up(table: Table, index: int) -> bool:
    """Return whether a column holds the consecutive integers from 0 or 1."""
    row_count = len(table.cells)
    if row_count < _MIN_ROWS_TO_DETECT_SEQUENCE or table.get_dtype_kind(index) == "f":
        return False
    if str(table.cells[index].iat[-1]).strip() not in (str(row_count - 1), str(row_count)):
        return False  # a quick test, for files with thousands of columns
    texts = table.get_texts(index)
    return any(texts == np.arange(start, start + row_count).astype(str).tolist() for start in (0, 1))


def _classify_texts(texts: list[str]) -> str | None:
    """Return `EMPTY`, or `TEXT` or `TIMES` if most values are not numbers, or else None."""
    kinds: Counter[str | None] = Counter()
    for text in map(str.lower, texts):
        if text in MISSING_VALUES:
            continue
        if text in TRUTH_VALUES or text in ("inf", "infinity"):
            kinds[None] += 1
        elif text[0].isalpha() or text[0] in "/\\":
            kinds[TEXT] += 1
        else:
            kinds[TIMES if _DATE_OR_TIME.match(text) else None] += 1
    if not kinds:
        return EMPTY
    if kinds[None] >= kinds.total() / 2:
        return None
    return TEXT if kinds[TEXT] >= kinds[TIMES] else TIMES
