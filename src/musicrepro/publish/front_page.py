"""The front page of a build on a user's files: a title, then the report notebooks without their code.

This module is also a Sphinx extension.
"""

import html
import re
import string
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat
from nbformat.v4 import new_markdown_cell, new_notebook
from sphinx.application import Sphinx

from musicrepro.chapters import get_inputs
from musicrepro.datasets.edition_types import Edition
from musicrepro.publish.kernels import KERNELSPEC

#: The chapters that are sections of the front page, and have no page of their own.
REPORTS = ("similarity_report", "feedback_report")
DEFAULT_TITLE = "Study report"
_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}]")
_HEADING = re.compile(r"^#", re.MULTILINE)


def has_report(edition: Edition) -> bool:
    """Return whether the edition's site opens on a report, in place of the book's findings."""
    return any(name in edition.extra_chapters for name in REPORTS)


def write_front_page(book_directory: Path, edition: Edition, skip_reasons: Mapping[str, str]) -> None:
    """Move the executed reports into ``book/index.ipynb``, with the reason for any that did not run."""
    title = _escape_markdown(edition.title or "") or DEFAULT_TITLE
    page = new_notebook(cells=[new_markdown_cell(f"# {title}")], metadata={"kernelspec": KERNELSPEC})
    for name in REPORTS:
        if name not in skip_reasons:
            path = book_directory / "notebooks" / f"{name}.ipynb"
            report = nbformat.read(path, as_version=4)
            path.unlink()
            page.metadata = report.metadata
            page.cells += report.cells
        elif edition.get_sources(get_inputs([name])):
            page.cells.append(
                new_markdown_cell(f"`{name}` did not run. {_escape_markdown(skip_reasons[name])}")
            )
    for cell in page.cells[1:]:
        if cell.cell_type == "code":
            cell.metadata.tags = ["remove-input"]
        else:
            cell.source = _HEADING.sub("##", cell.source)
    nbformat.write(page, book_directory / "book" / "index.ipynb")


def setup(app: Sphinx) -> dict[str, Any]:
    app.connect("html-page-context", _escape_titles, priority=900)  # after the theme has set them
    return {"parallel_read_safe": True}


def _escape_titles(app: Sphinx, page_name: str, template: str, context: dict[str, Any], doctree: Any) -> None:
    """The theme inserts these as HTML, and a user's ``--title`` is text."""
    for key in ("root_title", "docstitle" if page_name == "search" else "pagetitle"):
        context[key] = html.escape(context.get(key, ""))


def _escape_markdown(text: str) -> str:
    return _PUNCTUATION.sub(r"\\\g<0>", " ".join(text.split()))
