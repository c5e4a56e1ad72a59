"""Convert the content of a text file or a workbook to delimited text."""

import csv
import io
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from musicrepro.errors import InputError
from musicrepro.io.limits import check_cell_count

# With chunk_size=0 only validity counts. Otherwise "€uro" in UTF-8 is detected as cp1252.
_DETECTION_OPTIONS: dict[str, Any] = {
    "cp_isolation": ["utf_8", "utf_16", "cp1252"],
    "chunk_size": 0,
    "preemptive_behaviour": False,
}


def decode_text(path: Path, content: bytes, encoding: str | None) -> str:
    """Decode ``content``, remove its byte-order mark and normalize its line endings."""
    advice = "Name its encoding with --encoding, or save it as UTF-8."
    try:
        decoded = content.decode(encoding) if encoding else from_bytes(content, **_DETECTION_OPTIONS).best()
    except (LookupError, UnicodeError) as error:
        raise InputError(f"{path} cannot be read as {encoding}: {error}. {advice}") from error
    if decoded is None:
        raise InputError(f"{path} cannot be read as UTF-8, UTF-16 or Windows-1252. {advice}")
    text = str(decoded)
    if "\0" in text:  # pandas would truncate the cell
        raise InputError(f"{path} holds null characters, so it is not text as expected. {advice}")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def convert_workbook_to_csv(path: Path, content: bytes) -> dict[str, str]:
    """Return each sheet of an xlsx workbook as CSV, by its name in messages."""
    import openpyxl  # slow to import, and seldom needed

    try:
        workbook = openpyxl.load_workbook(
            io.BytesIO(content), read_only=True, data_only=True, keep_links=False
        )
        sheets = {f"{path}, sheet {sheet.title!r}": sheet for sheet in workbook.worksheets}
        return {source: _convert_sheet_to_csv(source, sheet) for source, sheet in sheets.items()}
    except InputError:
        raise
    except Exception as error:  # openpyxl has no common exception for a damaged workbook
        raise InputError(f"{path} cannot be read as an xlsx workbook: {error}.") from error


def format_cell(value: object) -> str:
    """Return a typed value as text. An integral float has no ``.0``, so that it can match an id."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _convert_sheet_to_csv(source: str, sheet: Any) -> str:
    sheet.reset_dimensions()  # otherwise every row is padded to the last column of the sheet
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    cell_count = 0
    character_count = 0
    for row in sheet.iter_rows():
        # An error value such as #N/A must not be read as an id.
        texts = [
            "" if cell.value is None or cell.data_type == "e" else format_cell(cell.value) for cell in row
        ]
        cell_count += len(texts) + 1
        character_count += sum(map(len, texts))
        check_cell_count(source, cell_count, character_count)
        while texts and not texts[-1]:
            texts.pop()
        writer.writerow(texts)
    return stream.getvalue()
