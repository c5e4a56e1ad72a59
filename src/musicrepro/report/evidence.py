"""Tables of recorded results with the data sets side by side. Each row has an id to link to."""

from collections.abc import Sequence
from html import escape

from musicrepro.chapters import CHAPTERS
from musicrepro.report import markup
from musicrepro.report.chapter import show_html
from musicrepro.report.findings import Run, get_anchor, list_other_sites
from musicrepro.report.record import Number
from musicrepro.report.sources import load_current_record
from musicrepro.report.verdicts import render_claims_table


def show_column(runs: Sequence[Run], key: str, caption: str, spec: str = "+.1f") -> None:
    """Show the column ``key`` of a chapter's table, with a column for each run that has it.

    Raises:
        LookupError: If no run has it.
    """
    columns: dict[str, Number] = {
        run.dataset: run.record.numbers[key] for run in runs if key in run.record.numbers
    }
    if not columns:
        raise LookupError(f"No record has the result {key!r}.")
    header = "".join(f'<th scope="col" class="number">{escape(dataset)}</th>' for dataset in columns)
    body = ""
    for row in dict.fromkeys(row for column in columns.values() for row in column.points):
        texts = (
            format(column.points[row], spec) if row in column.points else "" for column in columns.values()
        )
        cells = "".join(f'<td class="number">{markup.use_unicode_minus(text)}</td>' for text in texts)
        body += f'<tr id="{get_anchor(key, row)}"><th scope="row">{escape(row)}</th>{cells}</tr>'
    chapter, _, table = key.partition(": ")[0].partition(".")
    sources = _render_chapter_links(
        [run for run in runs if run.dataset in columns], chapter, f"#result-{table}"
    )
    show_html(markup.render_table_frame(escape(caption) + sources, f"<td></td>{header}", body))


def show_claims(runs: Sequence[Run], chapter: str) -> None:
    """Show every claim of a chapter with all its recorded values."""
    table = render_claims_table(CHAPTERS[chapter].claims, runs, links={}, is_link_target=True)
    sources = _render_chapter_links([run for run in runs if chapter in run.record.chapters], chapter)
    show_html(f'<p class="table-caption">{sources}</p>{table}' if sources else table)


def _render_chapter_links(runs: Sequence[Run], chapter: str, fragment: str = "") -> str:
    """Link to the chapter in this copy and in the copies beside it, where it ran on the same data."""
    current = load_current_record()
    directories = {name: f"../../{name}" for name in list_other_sites()}
    if chapter in current.chapters:
        directories[current.edition] = ".."
    links = [
        f'<a href="{directories[run.edition]}/notebooks/{chapter}.html{fragment}">{escape(run.dataset)}</a>'
        for run in runs
        if run.edition in directories
    ]
    return f" The chapter on {', '.join(links)}." if links else ""
