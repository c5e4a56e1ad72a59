"""A table's cells as ids, numbers and counts."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from musicrepro.arrays import Floats, Mask
from musicrepro.errors import InputError, format_names
from musicrepro.io.text import format_cell

MAX_ID_LENGTH = 300
MAX_COUNT = 10**9
MAX_SHOWN_CHARACTERS = 60
TRUTH_VALUES = {"true": "1", "false": "0", "yes": "1", "no": "0"}
#: What R, pandas, spreadsheets and survey tools write for no value, in lower case.
MISSING_VALUES = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "none", "null"})

#: The pattern of a number, by its decimal mark. The other mark, or a space, may group thousands.
NUMBER = {
    mark: re.compile(rf"[+-]?(?=[{mark}]?\d)([1-9]\d?\d?([{other} ]\d{{3}})+|\d*)([{mark}]\d*)?(e[+-]?\d+)?")
    for mark, other in (".,", ",.")
}
_ROUNDED_ID = re.compile(r"\d[.,]\d+E\+\d+")
_NON_FLOAT_CHARACTER = re.compile(r"[^0-9.eE+\- ]")

#: A reader's name for a column, or the column's index.
Column = str | int


@dataclass(frozen=True)
class Table:
    """The rows below a header.

    Attributes:
        source: The file, as messages name it.
        layout: The layout that the header satisfies.
        header: The column names as written.
        column_indices: The indices of the columns that match each of the reader's names.
        cells: Labeled by row number and column index. A column holds text or typed values.
        points_are_decimal: Whether the point in ``1.234`` is known not to group thousands.
    """

    source: str
    layout: str
    header: list[str]
    column_indices: Mapping[str, list[int]]
    cells: pd.DataFrame
    points_are_decimal: bool

    def get_column_index(self, column: Column) -> int:
        """Return the index of a column that the table has."""
        indices = [column] if isinstance(column, int) else self.column_indices[column]
        if len(indices) > 1:
            raise InputError(
                f"{self.source}: {len(indices)} columns could be {column!r}: "
                f"{format_names([self.header[index] for index in indices])}. "
                f"Keep one, or choose it with --column {column}=HEADER."
            )
        return indices[0]

    def has_column(self, name: str) -> bool:
        """Return whether a column matches the reader's ``name``."""
        return bool(self.column_indices[name])

    def get_dtype_kind(self, column: Column) -> str:
        """Return NumPy's code for the dtype of a column: ``f`` for floats, ``O`` for text."""
        return self._dtype_kinds[self.get_column_index(column)]

    def is_numeric(self, column: Column) -> bool:
        """Return whether a column has been parsed as numbers or booleans already."""
        return self.get_dtype_kind(column) in "biuf"

    def select_rows(self, mask: Mask) -> Table:
        """Return the rows in ``mask``, which keep their row numbers."""
        return replace(self, cells=self.cells[mask])

    def get_texts(self, column: Column) -> list[str]:
        """Return a column as text, without surrounding whitespace."""
        return [text.strip() for text in self._get_strings(column)]

    def get_missing_mask(self, column: Column) -> Mask:
        """Return which cells of a column are among `MISSING_VALUES`."""
        codes, texts = pd.factorize(self._get_strings(column))
        return np.array([text.strip().lower() in MISSING_VALUES for text in texts], dtype=bool)[codes]

    def get_ids(self, column: Column) -> NDArray[np.object_]:
        """Return a column as NFC text without surrounding whitespace. ``007`` and ``NA`` are ids."""
        codes, texts = pd.factorize(self._get_strings(column))
        ids = [unicodedata.normalize("NFC", text.strip()) for text in texts]
        checks: dict[str, Callable[[str], object]] = {
            "but an id is needed": lambda text: not text,
            "but an id cannot span lines; look for a stray quotation mark": lambda text: "\n" in text,
            f"but an id is limited to {MAX_ID_LENGTH} characters": lambda text: len(text) > MAX_ID_LENGTH,
            "an id that a spreadsheet has rounded; export the column as text": _ROUNDED_ID.fullmatch,
        }
        for cause, is_invalid in checks.items():
            self.raise_on_invalid_cells(
                [column], np.array([bool(is_invalid(text)) for text in ids])[codes], cause
            )
        return np.array(ids, dtype=object)[codes]

    def get_numbers(
        self, column: Column, words: Mapping[str, str] = TRUTH_VALUES, expected: str = "a number"
    ) -> Floats:
        """Return one column of `get_number_frame`."""
        return self.get_number_frame([column], words, expected).to_numpy(copy=True)[:, 0]

    def get_number_frame(
        self, columns: Sequence[Column], words: Mapping[str, str] = TRUTH_VALUES, expected: str = "a number"
    ) -> pd.DataFrame:
        """Return columns as finite floats, labeled like ``cells``. They must share one decimal mark.

        Args:
            columns: The columns of the result.
            words: The number that each lower-case word stands for.
            expected: Describes a valid cell in the error message.
        """
        indices = [self.get_column_index(column) for column in columns]
        numbers = self.cells[list(filter(self.is_numeric, indices))].astype(float)
        if text_indices := [index for index in indices if not self.is_numeric(index)]:
            has_floats = any(self.get_dtype_kind(index) == "f" for index in indices)
            parsed = self._parse_numbers(text_indices, "." if has_floats else ".,", words, expected)
            numbers = pd.concat([numbers, pd.DataFrame(parsed, self.cells.index, text_indices)], axis=1)[
                indices
            ]
        values = numbers.to_numpy(float, copy=True)  # DataFrame.copy would copy twice to merge the columns
        self.raise_on_invalid_cells(columns, np.isnan(values), f"but {expected} is needed")
        self.raise_on_invalid_cells(columns, np.isinf(values), "which is too large")
        return pd.DataFrame(values, numbers.index, numbers.columns, copy=False)

    def get_counts(self, columns: Sequence[Column]) -> NDArray[np.int64]:
        """Return columns as non-negative integers."""
        values = self.get_number_frame(columns).to_numpy()
        cause = f"but a whole number from 0 to {MAX_COUNT:,} is needed"
        self.raise_on_invalid_cells(columns, (values < 0) | (values > MAX_COUNT) | (values % 1 != 0), cause)
        return values.astype(np.int64)

    def raise_on_invalid_cells(self, columns: Sequence[Column], is_invalid: ArrayLike, cause: str) -> None:
        """Raise `InputError` for the first cell of ``columns``, if any, at which ``is_invalid`` is true."""
        mask = np.reshape(is_invalid, (len(self.cells), len(columns)))
        if not mask.any():
            return
        row_index, mask_column = divmod(int(mask.argmax()), len(columns))
        index = self.get_column_index(columns[mask_column])
        text = self._get_strings(index)[row_index].strip()
        if len(text) > MAX_SHOWN_CHARACTERS:
            text = f"{text[:MAX_SHOWN_CHARACTERS]}…"
        name = repr(self.header[index]) if self.header[index] else f"column {index + 1}"
        value = repr(text) if text else "empty"
        message = f"{self.source}, row {self.cells.index[row_index]}: {name} is {value}, {cause}."
        if other_count := mask.sum() - 1:
            message += f" The same goes for {other_count:,} more."
        raise InputError(message)

    @cached_property
    def _dtype_kinds(self) -> list[str]:
        return [dtype.kind for dtype in self.cells.dtypes]

    def _get_strings(self, column: Column) -> NDArray[np.object_]:
        cells = self.cells[self.get_column_index(column)]
        values = cells.to_numpy(dtype=object)
        if pd.api.types.infer_dtype(values, skipna=False) == "string":
            return values
        return np.where(cells.isna(), "", np.frompyfunc(format_cell, 1, 1)(values))

    def _parse_numbers(
        self, columns: Sequence[Column], decimal_marks: str, words: Mapping[str, str], expected: str
    ) -> Floats:
        """Parse text columns with the one of ``decimal_marks`` that fits every cell."""
        cells = np.column_stack([self._get_strings(column) for column in columns])
        if (values := self._parse_float_literals(cells)) is not None:
            return values
        codes, distinct_cells = pd.factorize(cells.ravel())
        texts = [" ".join(text.lower().replace("−", "-").split()) for text in distinct_cells]
        texts = [words.get(text, text) for text in texts]
        mismatches = {
            mark: np.array([not pattern.fullmatch(text) for text in texts])
            for mark, pattern in NUMBER.items()
        }
        self.raise_on_invalid_cells(
            columns, (mismatches["."] & mismatches[","])[codes], f"but {expected} is needed"
        )
        decimal_mark = min(decimal_marks, key=lambda mark: mismatches[mark][codes].sum())
        cause = "but other cells use the other decimal mark"
        self.raise_on_invalid_cells(columns, mismatches[decimal_mark][codes], cause)
        if len(decimal_marks) == 2 and not (mismatches["."] | mismatches[","]).any():
            is_ambiguous = ["," in text or ("." in text and not self.points_are_decimal) for text in texts]
            cause = (
                "where the mark could be decimal or could group thousands; "
                "save the file with commas between columns, decimal points and no grouping"
            )
            self.raise_on_invalid_cells(columns, np.array(is_ambiguous)[codes], cause)
        grouping_mark = "," if decimal_mark == "." else "."
        to_literal = str.maketrans({grouping_mark: None, " ": None, decimal_mark: "."})
        return np.array([float(text.translate(to_literal)) for text in texts])[codes].reshape(cells.shape)

    def _parse_float_literals(self, cells: NDArray[np.object_]) -> Floats | None:
        """Return the values if every cell is an unambiguous float literal. This is ten times as fast."""
        characters = "".join(cells.flat)
        if _NON_FLOAT_CHARACTER.search(characters):
            return None
        if "." in characters and not self.points_are_decimal and all(map(NUMBER[","].fullmatch, cells.flat)):
            return None
        try:
            return cells.astype(float)
        except ValueError:
            return None
