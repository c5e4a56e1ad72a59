"""Parse a regular CSV file of numbers without holding it in memory as text."""

import itertools
import re
import warnings
from pathlib import Path

import pandas as pd

from musicrepro.io.header import ColumnSchema
from musicrepro.io.header_row import MAX_HEADER_ROW, HeaderRow, find_header_row
from musicrepro.io.limits import check_byte_count, check_cell_count
from musicrepro.io.table import NUMBER


def parse_numeric_csv(path: Path, schema: ColumnSchema) -> tuple[HeaderRow, pd.DataFrame] | None:
    """Return the header and the cells below it, with numeric dtypes outside the columns of ``schema``.

    Returns None unless the file is uncompressed UTF-8 with decimal points, and has one row on each line.
    The general parser reads all other files, and reports their errors.
    """
    try:
        byte_count = path.stat().st_size
        check_byte_count(path, byte_count)
        with path.open(encoding="utf-8-sig") as stream:
            header = find_header_row(str(path), "".join(itertools.islice(stream, MAX_HEADER_ROW)), schema)
        if header is None or not header.data_rows or not header.names[-1]:
            return None
        text_indices = set(itertools.chain(*schema.find_column_indices(header.names).values()))
        if header.separator != "," and not _has_decimal_point(header.data_rows[0], text_indices):
            return None
        row_numbers = _scan_row_numbers(path, header)
        if not row_numbers:
            return None
        check_cell_count(str(path), len(row_numbers) * len(header.names), byte_count)
        # A column that holds both numbers and text is parsed again by Table.
        with (
            warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning),
            path.open("rb") as file,
        ):
            for _ in range(header.row):  # skiprows would select a slower tokenizer
                file.readline()
            cells = pd.read_csv(
                file,  # given a path, pandas parses in threads, with three times the memory
                sep=header.separator,
                header=None,
                dtype=dict.fromkeys(text_indices, object),
                na_filter=False,
            )
    except OSError, UnicodeDecodeError, pd.errors.ParserError:
        return None
    if cells.shape != (len(row_numbers), len(header.names)):
        return None
    return header, cells.set_axis(row_numbers)


def _has_decimal_point(cells: list[str], text_indices: set[int]) -> bool:
    """Return whether a number among ``cells`` has a point that cannot be a thousands separator."""
    return any(
        NUMBER["."].fullmatch(cell) and not NUMBER[","].fullmatch(cell)
        for index, cell in enumerate(cells)
        if index not in text_indices
    )


def _scan_row_numbers(path: Path, header: HeaderRow) -> list[int] | None:
    """Return the numbers of the non-empty lines below ``header``, or None if a line is irregular."""
    separator = header.separator
    quoted_cell = re.compile(rf'"(?<![^{separator}]")[^"]*(?:""[^"]*)*"(?![^{separator}\r\n])')
    row_numbers = []
    with path.open("rb") as stream:
        for number, line in enumerate(stream, start=1):
            if b"\0" in line or b"\r" in line[:-2]:
                return None
            if b'"' in line and '"' in quoted_cell.sub("", line.decode().lstrip("\ufeff")):
                return None
            if number > header.row and not line.isspace():
                row_numbers.append(number)
    return row_numbers
