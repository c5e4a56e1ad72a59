"""Read a file of any supported format as a `Table`."""

import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from musicrepro.arrays import Mask
from musicrepro.errors import InputError
from musicrepro.io.binary import read_npz, read_parquet
from musicrepro.io.formats import read_content
from musicrepro.io.header import ColumnAliases, ColumnSchema, MissingColumnError, partition_column_mapping
from musicrepro.io.header_row import (
    HeaderRow,
    check_header_row,
    count_filled_cells,
    diagnose_missing_header,
    find_header_row,
)
from musicrepro.io.limits import check_cell_count
from musicrepro.io.numeric_csv import parse_numeric_csv
from musicrepro.io.quotes import normalize_quotes
from musicrepro.io.table import Table
from musicrepro.io.text import convert_workbook_to_csv, decode_text


def read_table(
    path: str | Path,
    layouts: Mapping[str, Sequence[str]],
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
    aliases: ColumnAliases | None = None,
    *,
    mostly_numeric: bool = False,
) -> Table:
    """Read delimited text, an xlsx workbook, Parquet or npz, which may be zipped or gzipped.

    The header row and the separator are the first that yield the columns of a layout. A title above
    the header, empty rows and repeats of the header are skipped. Every other row is kept.

    Args:
        path: The file.
        layouts: The required columns of each accepted layout, by the layout's description.
        encoding: For text that is not UTF-8, UTF-16 or Windows-1252.
        columns: The file's headers, by column name.
        aliases: Every column that the caller may request. By default, those of ``layouts``.
        mostly_numeric: Parse the other columns directly as numbers where possible, which is much faster.

    Raises:
        InputError: If the file is unreadable, ambiguous or too large.
    """
    path = Path(path)
    aliases = aliases or {name: [name] for names in layouts.values() for name in names}
    [column_mapping] = partition_column_mapping(columns, aliases)
    schema = ColumnSchema(layouts, aliases, column_mapping)
    if mostly_numeric and encoding is None and (parsed := parse_numeric_csv(path, schema)):
        header, cells = parsed
        check_header_row(header)
        return _build_text_table(header, cells, schema, points_are_decimal=True)

    content, file_format = read_content(path)
    if file_format in ("parquet", "npz"):
        frame = read_parquet(path, content) if file_format == "parquet" else read_npz(path, content)
        return _build_typed_table(str(path), frame, schema)
    if file_format == "xlsx":
        sheets = convert_workbook_to_csv(path, content)
    else:
        sheets = {str(path): decode_text(path, content, encoding)}
    del content  # parsing needs the memory

    headers = [match for source, text in sheets.items() if (match := find_header_row(source, text, schema))]
    if not headers:
        raise diagnose_missing_header(path, sheets, schema)
    if len(headers) > 1:
        raise InputError(
            f"Both {headers[0].source} and {headers[1].source} have the columns. Keep one sheet."
        )
    [header] = headers
    check_header_row(header)
    cells = _parse_cells(header, sheets[header.source], check_quotes=file_format == "text")
    return _build_text_table(header, cells, schema, points_are_decimal=header.separator == ",")


def _parse_cells(header: HeaderRow, text: str, check_quotes: bool) -> pd.DataFrame:
    """Return the rows below ``header`` as text, indexed by row number."""
    source = header.source
    separator = header.separator
    width = max(map(len, header.leading_rows)) + 1  # an extra column receives cells that have shifted
    line_count = text.count("\n")
    check_cell_count(source, width * line_count, len(text) - text.count(separator) - line_count)
    if check_quotes:
        rows = [
            cells
            for cells in header.data_rows
            if count_filled_cells(cells) > 1 and "\n" not in "".join(cells)
        ]
        text = normalize_quotes(source, text, separator, min(map(len, [header.names, *rows])))
    # pandas takes the width from the first line. This added line also makes the index count from 1.
    stream = io.BytesIO(f"{separator * (width - 1)}\n{text}".encode())
    try:
        cells = pd.read_csv(
            stream,
            sep=separator,
            header=None,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        if match := re.search(r"fields in line (\d+)", str(error)):
            raise InputError(f"{source}, row {int(match[1]) - 1}: more cells than the header has.") from error
        raise InputError(f"{source} is not a table: {error}") from error
    return cells.iloc[header.row + 1 :]


def _build_text_table(
    header: HeaderRow, cells: pd.DataFrame, schema: ColumnSchema, points_are_decimal: bool
) -> Table:
    layout = _select_layout(f"{header.source}, row {header.row}", header.names, schema)
    names = header.names + [""] * (cells.shape[1] - len(header.names))
    cells = _drop_blank_and_header_rows(cells, names)
    if cells.empty:
        raise InputError(f"{header.source} has no rows below its header.")
    column_indices = schema.find_column_indices(header.names)
    table = Table(header.source, layout, names, column_indices, cells, points_are_decimal)
    last_named_index = max(index for index, name in enumerate(names) if name)
    for index in range(last_named_index + 1, len(names)):
        cause = "beyond the header's last name; name the column, or quote text that holds a separator"
        table.raise_on_invalid_cells([index], ~_is_blank(cells[index]), cause)
    return table


def _build_typed_table(source: str, frame: pd.DataFrame, schema: ColumnSchema) -> Table:
    names = [str(name).strip() for name in frame.columns]
    layout = _select_layout(source, names, schema)
    cells = frame.set_axis(range(1, len(frame) + 1)).set_axis(range(len(names)), axis=1)
    # As text, a numeric column without values is recognized as empty.
    cells = cells.astype(dict.fromkeys(cells.columns[cells.isna().all()], object))
    return Table(source, layout, names, schema.find_column_indices(names), cells, points_are_decimal=True)


def _select_layout(location: str, names: list[str], schema: ColumnSchema) -> str:
    layouts = schema.match_layouts(names)
    if not layouts:
        raise MissingColumnError(f"{location}: {schema.describe_missing_columns(names)}")
    if len(layouts) > 1:
        raise InputError(
            f"{location}: the columns fit both {layouts[0]} and {layouts[1]}. "
            "Choose by naming a column of one with --column."
        )
    return layouts[0]


def _drop_blank_and_header_rows(cells: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    # Both sets shrink with each column, and are usually empty after the first.
    blank_rows = cells.index
    header_rows = cells.index
    for index, name in enumerate(names):
        if blank_rows.empty and header_rows.empty:
            return cells
        blank_rows = blank_rows[_is_blank(cells.loc[blank_rows, index])]
        texts = cells.loc[header_rows, index].to_numpy()
        header_rows = header_rows[[str(text).strip("\ufeff ") == name for text in texts]]
    return cells.drop(blank_rows.union(header_rows))


def _is_blank(column: pd.Series) -> Mask:
    return np.array([not str(text).strip() for text in column.to_numpy()], dtype=bool)
