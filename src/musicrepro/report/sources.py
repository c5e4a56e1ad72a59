"""Where the book's source files and accepted records are: in the checkout, or in the installed package."""

import functools
import os
from pathlib import Path

from musicrepro.report.record import Record

_PACKAGE_DIRECTORY = Path(__file__).parents[1]


def get_book_root() -> Path:
    """Return the directory that holds ``book/``, ``notebooks/`` and the two YAML files."""
    checkout = _PACKAGE_DIRECTORY.parents[1]
    if (checkout / "_toc.yml").is_file() and _PACKAGE_DIRECTORY.parent.name == "src":
        return checkout
    return _PACKAGE_DIRECTORY / "_book"


def get_record_path(edition: str) -> Path:
    """Return the path of an edition's accepted record."""
    return get_book_root() / "book" / "recorded" / f"{edition}.json"


@functools.cache
def load_record(edition: str) -> Record | None:
    """Load an edition's accepted record, or return None if it has none."""
    path = get_record_path(edition)
    return Record.read(path) if path.exists() else None


def load_current_record() -> Record:
    """Load what the chapters of the running build reported. Outside a build, the record is empty."""
    path = os.environ.get("MUSICREPRO_NUMBERS")
    return Record.read(Path(path)) if path else Record()
