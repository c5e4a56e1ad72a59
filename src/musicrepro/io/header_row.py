"""Find the header row and the separator of delimited text."""

import contextlib
import csv
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from musicrepro.errors import InputError
from musicrepro.io.header import ColumnSchema, MissingColumnError
from musicrepro.io.limits import check_column_count
from musicrepro.io.table import NUMBER

MAX_HEADER_ROW = 50
SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs"}
_MAX_DIAGNOSED_CHARACTERS = 100_000
_MAX_DIAGNOSED_ROWS = 1_000


@dataclass(frozen=True)
class HeaderRow:
    """A row that may be the header.

    Attributes:
        source: The file or sheet, as messages name it.
        separator: The character between cells.
        row: The row's number, from 1.
        leading_rows: The first rows of the file, split at ``separator``.
    """

    source: str
    separator: str
    row: int
    leading_rows: list[list[str]]

    @property
    def is_multi_level(self) -> bool:
        """Whether pandas wrote multi-level columns here: a row for each level, then the index's name."""
        *levels, cells = self.leading_rows[: self.row]
        return (
            len(levels) > 1
            and bool(cells[0])
            and count_filled_cells(cells) == 1
            and all(len(level) == len(cells) and level[-1] for level in levels)
        )

    @property
    def names(self) -> list[str]:
        """The column names. The levels of a multi-level name are joined by dots."""
        cells = self.leading_rows[self.row - 1]
        if self.is_multi_level:
            _, *columns = zip(*self.leading_rows[: self.row - 1], strict=True)
            cells = [cells[0], *(".".join(filter(None, levels)) for levels in columns)]
        return [cell.strip() for cell in cells]

    @property
    def data_rows(self) -> list[list[str]]:
        """The leading rows below this one that are not empty."""
        return [cells for cells in self.leading_rows[self.row :] if any(map(str.strip, cells))]


def find_header_row(
    source: str, text: str, schema: ColumnSchema, max_row: int = MAX_HEADER_ROW
) -> HeaderRow | None:
    """Return the first row up to ``max_row`` that satisfies a layout of ``schema``."""
    candidates = _generate_candidates(source, text, max_row)
    matches = (candidate for candidate in candidates if schema.match_layouts(candidate.names))
    first = next(matches, None)
    if first and count_filled_cells(first.names) == 2:  # may be a line of metadata, such as "File,export.csv"
        return next((match for match in matches if count_filled_cells(match.names) > 2), first)
    return first


def check_header_row(header: HeaderRow) -> None:
    """Raise `InputError` if ``header`` is data, or does not belong to the rows next to it."""
    location = f"{header.source}, row {header.row}"
    if all(map(NUMBER["."].fullmatch, header.names)) and _has_data_numbers(header.names):
        raise InputError(f"{location}: this row is data. Insert a header row above it.")
    for row, cells in enumerate(header.leading_rows[: header.row - 1], start=1):
        if (
            count_filled_cells(cells) >= max(3, count_filled_cells(header.names))
            and not header.is_multi_level
        ):
            raise InputError(
                f"{header.source}, row {row}: this looks like data, but the header is in row {header.row}. "
                "Move or delete the rows above the header."
            )
    for row, cells in enumerate(header.leading_rows, start=1):
        if '{"ImportId"' in "".join(cells):
            raise InputError(
                f"{header.source}, row {row}: this is Qualtrics' row of import ids, not data. "
                "Delete it, and the row of question texts above it."
            )
    if header.data_rows and all(len(cells) == 1 for cells in header.data_rows):
        for separator, description in SEPARATORS.items():
            if separator != header.separator and separator in header.data_rows[0][0]:
                raise InputError(
                    f"{location}: the header is separated by {SEPARATORS[header.separator]}, "
                    f"but the rows below it by {description}."
                )


def diagnose_missing_header(path: str | Path, sheets: Mapping[str, str], schema: ColumnSchema) -> InputError:
    """Return the error for a file in which `find_header_row` finds nothing."""

    def count_matches(candidate: HeaderRow) -> int:
        return sum(map(bool, schema.find_column_indices(candidate.names).values()))

    for source, text in sheets.items():
        if late := find_header_row(source, text[:_MAX_DIAGNOSED_CHARACTERS], schema, _MAX_DIAGNOSED_ROWS):
            return InputError(
                f"{source}: the header is in row {late.row}, but must be within the first {MAX_HEADER_ROW} "
                "rows. Delete the rows above it."
            )
    first_line = "".join(sheets.values()).lstrip()[:150].partition("\n")[0]
    if not first_line:
        return InputError(f"{path} is empty.")
    if first_line.startswith(("{", "[{", '["', "[[")) or first_line == "[":
        return InputError(f"{path} looks like JSON, which is not supported. Save it as CSV.")
    candidates = [
        candidate
        for source, text in sheets.items()
        for candidate in _generate_candidates(source, text, MAX_HEADER_ROW)
    ]
    if not candidates:
        return MissingColumnError(
            f"{path} has no columns separated by commas, semicolons or tabs. It starts with {first_line!r}."
        )
    closest = max(candidates, key=lambda candidate: (count_matches(candidate), len(candidate.names)))
    location = f"{closest.source}, row {closest.row}"
    if not count_matches(closest) and _resembles_data(closest):
        layouts = " or ".join(f"({', '.join(names)})" for names in schema.layouts.values())
        return MissingColumnError(
            f"{location}: this looks like data, so the file has no header. Insert a row that names every "
            f"column, separated by {SEPARATORS[closest.separator]}. It must include {layouts}."
        )
    return MissingColumnError(f"{location}: {schema.describe_missing_columns(closest.names)}")


def count_filled_cells(cells: Sequence[str]) -> int:
    """Count the cells that hold more than whitespace."""
    return sum(bool(cell.strip()) for cell in cells)


def _generate_candidates(source: str, text: str, max_row: int) -> Iterator[HeaderRow]:
    lines = [f"{line}\n" for line in text.split("\n", max_row)[:max_row]]
    rows_by_separator: dict[str, list[list[str]]] = {separator: [] for separator in SEPARATORS}
    for separator, rows in rows_by_separator.items():
        check_column_count(source, max(line.count(separator) for line in lines))
        with contextlib.suppress(csv.Error):  # with the wrong separator, a wide row is one oversized cell
            rows.extend(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    for index in range(len(lines)):
        for separator, rows in rows_by_separator.items():
            if index < len(rows) and len(rows[index]) > 1:
                candidate = HeaderRow(source, separator, index + 1, rows)
                if any(candidate.names[1:]):
                    yield candidate


def _resembles_data(candidate: HeaderRow) -> bool:
    """Return whether a row holds measurements, or values that recur in the rows below it."""
    cells_below = {cell.strip() for cells in candidate.data_rows for cell in cells if cell.strip()}
    recurring_count = sum(name in cells_below for name in candidate.names if not name.isdecimal())
    return recurring_count > 1 or _has_data_numbers(candidate.names)


def _has_data_numbers(cells: Sequence[str]) -> bool:
    """Return whether ``cells`` has numbers other than column numbers, which count up from 0 or 1."""
    numbers = list(filter(NUMBER["."].fullmatch, cells))
    return all(numbers != list(map(str, range(start, start + len(numbers)))) for start in (0, 1))
