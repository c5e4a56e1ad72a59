"""Build the website from executed pages. This module is also a Sphinx extension."""

import contextlib
import gc
import html
import io
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jupyter_book.sphinx import build_sphinx
from sphinx.application import Sphinx

from musicrepro.errors import BuildError

_PAGE_REFERENCE = re.compile(r"\((chapters?|manual): ([\w\s,-]+)\)")
_ANSI_COLOR = re.compile(r"\x1b\[[\d;]*m")
_OS_ERROR = re.compile(r"\[Errno \d+\][^:\n]*")
# Rank chapters above other pages, and earlier chapters above later ones. On the other pages, rank a matching
# heading, such as a glossary entry, above the top of its page.
_SEARCH_SCORER = """
var Scorer = {
  objNameMatch: 11, objPartialMatch: 6, objPrio: {}, objPrioDefault: 0,
  title: 15, partialTitle: 7, term: 5, partialTerm: 2,
  score: ([page, title, anchor, description, score]) => {
    const index = CHAPTERS.indexOf(page);
    return index < 0 ? Math.min(score, anchor ? 15 : 10) : score + 2 - index / 100;
  },
};
"""


def build_site(book_directory: Path, html_directory: Path, title: str | None = None) -> None:
    """Build the staged book as HTML with Jupyter Book. Raise `BuildError` on any warning."""
    settings = {"html_title": title} if title else {}
    toc_path = book_directory / "_toc.yml"
    chapter_pages = re.findall(r"notebooks/\w+", toc_path.read_text("utf-8"))
    scorer_path = book_directory / "scorer.js"
    scorer_path.write_text(_SEARCH_SCORER.replace("CHAPTERS", repr(chapter_pages)))
    with contextlib.redirect_stderr(io.StringIO()) as stderr, _suspend_garbage_collection():
        outcome = build_sphinx(
            book_directory,
            html_directory,
            doctreedir=book_directory / "_build",
            noconfig=True,
            path_config=book_directory / "_config.yml",
            confoverrides={
                "external_toc_path": str(toc_path),
                "html_search_scorer": str(scorer_path),
                "latex_individualpages": False,
                **settings,
            },
            warningiserror=True,
            keep_going=True,
            quiet=True,
        )
    # autodoc catches an interrupt during an import, and logs its traceback as a warning.
    if isinstance(outcome, KeyboardInterrupt) or "KeyboardInterrupt" in stderr.getvalue():
        raise KeyboardInterrupt
    if isinstance(outcome, Exception):
        raise BuildError(f"Jupyter Book failed: {outcome.__cause__ or outcome}") from outcome
    if outcome:
        warnings = _ANSI_COLOR.sub("", stderr.getvalue()).replace(f"{book_directory}{os.sep}", "").strip()
        if os_error := _OS_ERROR.search(warnings):  # Sphinx repeats it for each file
            raise BuildError(f"Jupyter Book failed: {os_error[0]}")
        raise BuildError(f"Jupyter Book failed:\n{warnings}")


@contextlib.contextmanager
def _suspend_garbage_collection() -> Iterator[None]:
    """Save Sphinx the second that collections take."""
    gc.disable()
    gc.freeze()  # sphinx-external-toc scans gc.get_objects(), and fails on a dead weak proxy
    try:
        yield
    finally:
        gc.unfreeze()
        gc.enable()


def setup(app: Sphinx) -> dict[str, Any]:
    app.connect("autodoc-process-docstring", _link_page_references)
    app.connect("config-inited", _link_repository)
    app.connect("config-inited", _escape_logo_text)
    return {"parallel_read_safe": True}


def _link_page_references(
    app: Sphinx, what: str, name: str, obj: Any, options: Any, lines: list[str]
) -> None:
    """Turn a docstring's ``(chapter: sampling)`` into a link."""

    def format_links(reference: re.Match[str]) -> str:
        directory = "book/manual" if reference[1] == "manual" else "notebooks"
        pages = ("-".join(page.split()) for page in reference[2].split(","))
        return f"({reference[1]}: {', '.join(f':doc:`{page} </{directory}/{page}>`' for page in pages)})"

    lines[:] = _PAGE_REFERENCE.sub(format_links, "\n".join(lines)).split("\n")


def _escape_logo_text(app: Sphinx, config: Any) -> None:
    """The theme inserts the title into the sidebar as HTML, and a user's ``--title`` is text."""
    config.html_theme_options = config.html_theme_options | {"logo": {"text": html.escape(config.html_title)}}


def _link_repository(app: Sphinx, config: Any) -> None:
    if url := os.environ.get("MUSICREPRO_REPOSITORY"):
        button = {"repository_url": url, "repository_provider": "github", "use_repository_button": True}
        config.html_theme_options = config.html_theme_options | button
