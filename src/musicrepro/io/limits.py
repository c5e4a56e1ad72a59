"""Limits on the size of a user's table (manual: file formats)."""

from pathlib import Path

from musicrepro.errors import InputError

MAX_BYTES = 10**9  # after decompression
MAX_CELLS = 200_000_000
MAX_COLUMNS = 50_000
# An empty cell takes as much memory as a filled one, so a small file could require gigabytes.
MAX_SPARSE_CELLS = 5_000_000
MAX_CELLS_PER_CHARACTER = 10


def check_byte_count(path: Path, byte_count: int) -> None:
    """Raise `InputError` if ``byte_count`` exceeds `MAX_BYTES`."""
    if byte_count > MAX_BYTES:
        raise InputError(f"{path} holds more than the limit of {MAX_BYTES:,} bytes.")


def check_column_count(source: str, column_count: int) -> None:
    """Raise `InputError` if ``column_count`` exceeds `MAX_COLUMNS`."""
    if column_count > MAX_COLUMNS:
        raise InputError(f"{source} has more than the limit of {MAX_COLUMNS:,} columns.")


def check_cell_count(source: str, cell_count: int, character_count: int | None = None) -> None:
    """Raise `InputError` if a table is too large, or is large and has few characters in its cells."""
    if cell_count > MAX_CELLS:
        raise InputError(f"{source} has about {cell_count:,} cells, and the limit is {MAX_CELLS:,}.")
    if character_count is None:
        return
    if cell_count > max(MAX_SPARSE_CELLS, MAX_CELLS_PER_CHARACTER * character_count):
        raise InputError(
            f"{source} spans at least {cell_count:,} cells, and nearly all are empty. "
            "Delete the unused rows and columns."
        )
