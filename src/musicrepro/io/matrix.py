"""Read a square or triangular matrix, with or without ids."""

import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd

from musicrepro.arrays import Floats
from musicrepro.errors import InputError, format_names
from musicrepro.io.binary import read_npz, read_parquet
from musicrepro.io.formats import read_content
from musicrepro.io.header_row import count_filled_cells
from musicrepro.io.table import MISSING_VALUES, NUMBER, Table
from musicrepro.io.text import convert_workbook_to_csv, decode_text

MIN_MATRIX_SIZE = 3
MAX_MATRIX_SIZE = 2_000


def read_matrix(path: str | Path, encoding: str | None = None) -> tuple[Floats, list[str] | None]:
    """Return a square matrix with NaN for its missing cells, and its ids if the file has them.

    The ids may be in the first row, the first column or both. The rows of a lower triangle may end
    at the diagonal. Cells may also be separated by spaces.

    Raises:
        InputError: If the matrix is not square, a cell is not a number, or the ids are inconsistent.
    """
    source = str(path)
    text, separator = _read_delimited_text(Path(path), encoding)
    points_are_decimal = separator in ", "
    rows_by_number = _split_rows(source, text, separator)
    title_row_count = _count_title_rows(list(rows_by_number.values()))
    row_numbers = list(rows_by_number)[title_row_count:]
    rows = [rows_by_number[number] for number in row_numbers]
    if len(rows) < MIN_MATRIX_SIZE:
        raise InputError(f"{source} has fewer than {MIN_MATRIX_SIZE} rows.")
    has_header, has_row_ids = _detect_ids(source, rows)
    if has_header:
        header = _strip_trailing_blanks(rows.pop(0))
        header_row = row_numbers.pop(0)
    # Without row ids, the last row of an upper triangle may be blank.
    while len(rows) > 1 and not any(rows[-1]) and (has_row_ids or len(rows) > len(rows[-1])):
        del rows[-1], row_numbers[-1]

    ids = _parse_ids(source, [cells.pop(0) for cells in rows], row_numbers) if has_row_ids else None
    column_ids = ids
    if has_header:
        if len(header) == len(rows) + 1 and has_row_ids:
            header = header[1:]  # the corner cell
        if len(header) != len(rows):
            raise InputError(f"{source} has {len(header):,} cells in its header, but {len(rows):,} rows.")
        column_ids = _parse_ids(source, header, [header_row] * len(header))
    matrix = _parse_values(source, rows, row_numbers, column_ids or [""] * len(rows), points_are_decimal)
    if ids is None or column_ids is None:
        return matrix, column_ids
    if unmatched := set(ids).symmetric_difference(column_ids):
        raise InputError(f"{source}: {format_names(sorted(unmatched))} must label both a row and a column.")
    return matrix[:, pd.Index(column_ids).get_indexer(ids)], ids


def _count_title_rows(rows: list[list[str]]) -> int:
    """Count the rows above a header of words that are too short to belong to the matrix."""
    for index, cells in enumerate(rows):
        if count_filled_cells(cells) >= MIN_MATRIX_SIZE:
            return index if _are_mostly_words(cells) else 0
    return 0


def _read_delimited_text(path: Path, encoding: str | None) -> tuple[str, str]:
    """Return the content of any supported file as text, and its separator."""
    content, file_format = read_content(path)
    if file_format == "xlsx":
        return max(convert_workbook_to_csv(path, content).values(), key=len, default=""), ","
    if file_format == "parquet":
        return read_parquet(path, content).to_csv(index=False), ","
    if file_format == "npz":
        frame = read_npz(path, content).set_index("id")
        if frame.shape[0] != frame.shape[1]:
            raise InputError(f"{path}: the matrix has shape {frame.shape}, which is not square.")
        return frame.set_axis(frame.index, axis=1).to_csv(), ","
    text = decode_text(path, content, encoding)
    return text, next((separator for separator in "\t;," if separator in text), " ")


def _split_rows(source: str, text: str, separator: str) -> dict[int, list[str]]:
    """Return the cells of each non-empty line, by line number."""
    lines = (line.strip(" \r\n") for line in io.StringIO(text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows: dict[int, list[str]] = {}
    try:
        for cells in filter(None, reader):
            if max(len(rows), len(cells) - 1) > MAX_MATRIX_SIZE:
                raise InputError(f"{source} exceeds the limit of {MAX_MATRIX_SIZE:,} rows and columns.")
            rows[reader.line_num] = [cell.strip() for cell in cells]
    except csv.Error as error:
        raise InputError(f"{source}, row {reader.line_num}: {error}.") from error
    return rows


def _detect_ids(source: str, rows: list[list[str]]) -> tuple[bool, bool]:
    """Return whether the first row, and whether the first column, holds ids."""
    corner, *top = _strip_trailing_blanks(rows[0]) or [""]
    left = [cells[0] for cells in rows[1:]]
    if _are_mostly_words(top) or _are_mostly_words(left):
        return _are_mostly_words(top), _are_mostly_words(left)
    if _are_distinct_integers(top) and set(top) == set(left) and not NUMBER["."].fullmatch(corner):
        diagonal = ["".join(cells[index : index + 1]) for index, cells in enumerate(rows)]
        if MISSING_VALUES.issuperset(map(str.lower, diagonal)):
            raise InputError(
                f"{source}: the first row and column could be ids or values. "
                "Write 'id' in the first cell if they are ids, and 0 if they are values."
            )
        return True, True
    width = max(map(len, rows))
    if len(rows[0]) == len(rows) - 1 and _are_distinct_integers([corner, *top]):
        return True, width == len(rows)
    return False, width == len(rows) + 1 and _are_distinct_integers([corner, *left])


def _parse_ids(source: str, cells: list[str], row_numbers: list[int]) -> list[str]:
    table = Table(
        source, "matrix", ["id"], {}, pd.DataFrame({0: cells}, row_numbers), points_are_decimal=True
    )
    ids = table.get_ids(0)
    table.raise_on_invalid_cells([0], pd.Index(ids).duplicated(), "which occurs twice")
    return ids.tolist()


def _parse_values(
    source: str, rows: list[list[str]], row_numbers: list[int], header: list[str], points_are_decimal: bool
) -> Floats:
    size = len(rows)
    is_ragged = len(set(map(len, rows))) > 1
    for index, cells in enumerate(rows):
        is_truncated = len(cells) < size and not (is_ragged and len(cells) in (0, index, index + 1))
        if is_truncated or any(cells[size:]):
            raise InputError(
                f"{source}, row {row_numbers[index]}: {len(cells):,} values, but a matrix of {size:,} rows "
                f"needs {size:,}."
            )
    padded = [[*row, *[""] * size][:size] for row in rows]
    texts = pd.DataFrame(padded, row_numbers, dtype=object)
    is_missing = texts.map(lambda text: text.lower() in MISSING_VALUES)
    table = Table(source, "matrix", header, {}, texts.mask(is_missing, "0"), points_are_decimal)
    matrix = np.where(is_missing, np.nan, table.get_number_frame(range(size), words={}))
    if is_ragged and len(rows[0]) == 1 and pd.Series(matrix.diagonal()).nunique() > 1:
        raise InputError(f"{source}: each row of a triangle must end with its diagonal cell, such as 0.")
    return matrix


def _strip_trailing_blanks(cells: list[str]) -> list[str]:
    return cells[: max((index + 1 for index, cell in enumerate(cells) if cell), default=0)]


def _are_mostly_words(cells: list[str]) -> bool:
    filled = [cell.lower().replace("−", "-") for cell in cells if cell.lower() not in MISSING_VALUES]
    number_count = sum(any(pattern.fullmatch(cell) for pattern in NUMBER.values()) for cell in filled)
    return number_count < len(filled) / 2


def _are_distinct_integers(cells: list[str]) -> bool:
    return all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)
