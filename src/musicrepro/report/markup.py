"""HTML for tables and figures. Every value is escaped, so users' text stays text."""

import base64
import math
from collections.abc import Sequence
from html import escape
from itertools import zip_longest

import pandas as pd

from musicrepro.report.numbers import is_number
from musicrepro.report.record import format_label
from musicrepro.report.table import FormatSpec, format_cells
from musicrepro.statistics.estimate import Estimate

# MathJax would otherwise typeset dollar signs and backslashes in names.
NO_MATHJAX = "tex2jax_ignore mathjax_ignore"


class Html(str):
    """Text that is already safe HTML."""


def use_unicode_minus(number: str) -> str:
    """A formatted number with true minus signs."""
    return number.replace("-", "−")


def render_table(
    frame: pd.DataFrame, caption: str, spec: FormatSpec = "", index: bool = True, anchor: str = ""
) -> Html:
    """Render a table, with the reason for any missing interval. ``caption`` is HTML."""
    text = format_cells(frame, spec, escape, use_unicode_minus)
    css_classes = ["number" if all(map(is_number, column)) else "text" for _, column in frame.items()]
    header = "".join(f'<th scope="col">{name or ""}</th>' for name in text.index.names if index)
    for css_class, name in zip(css_classes, text.columns, strict=True):
        header += f'<th scope="col" class="{css_class}">{format_label(name)}</th>'
    body = ""
    for label, *row in text.itertuples(name=None):
        labels = label if isinstance(label, tuple) else (label,)
        cells = [f'<th scope="row">{name}</th>' for name in labels if index]
        cells += [
            f'<td class="{css_class}">{cell}</td>' for cell, css_class in zip(row, css_classes, strict=True)
        ]
        body += f"<tr>{''.join(cells)}</tr>"
    return render_table_frame(caption + render_missing_intervals(frame), header, body, anchor)


def render_missing_intervals(frame: pd.DataFrame) -> str:
    """Render a sentence with the reasons why estimates in ``frame`` have no interval, if any lacks one."""
    cells = frame.to_numpy(object).flat
    reasons = {cell.reason for cell in cells if isinstance(cell, Estimate) and not math.isnan(cell.value)} - {
        ""
    }
    return f" Where an interval is missing: {escape('; '.join(sorted(reasons)))}." if reasons else ""


def render_table_frame(caption: str, header: str, body: str, anchor: str = "") -> Html:
    """Wrap HTML header cells and body rows in a captioned table that scrolls sideways where it must."""
    return Html(
        f'<div class="results {NO_MATHJAX}"{_render_id(anchor)}><p class="table-caption">{caption}</p>'
        f'<div tabindex="0"><table><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table></div></div>'
    )


def render_cards(titles: Sequence[str], rows: Sequence[Sequence[str]], row_ids: Sequence[str] = ()) -> Html:
    """Render a table of HTML cells, whose rows become cards on a phone."""
    style = 'style="text-align: left"'  # inline, since JupyterLab does not load the site's style sheet
    header = "".join(f'<th scope="col" {style}>{escape(title)}</th>' for title in titles)
    body = ""
    for row, row_id in zip_longest(rows, row_ids):
        body += f'<tr id="{row_id}">' if row_id else "<tr>"
        for title, cell in zip(titles, row, strict=True):
            body += f'<td data-title="{escape(title)}" {style}>{cell}</td>'
        body += "</tr>"
    return Html(
        f'<div class="results claims {NO_MATHJAX}"><table><thead><tr>{header}</tr></thead>'
        f"<tbody>{body}</tbody></table></div>"
    )


def render_figure(png: bytes, caption: str, alt: str, anchor: str) -> Html:
    """A picture above its caption, which is HTML."""
    image = (
        f'<img src="data:image/png;base64,{base64.b64encode(png).decode()}" alt="{escape(alt)}" width="750">'
    )
    return Html(
        f'<figure class="result {NO_MATHJAX}"{_render_id(anchor)}><div tabindex="0">{image}</div>'
        f"<figcaption>{caption}</figcaption></figure>"
    )


def render_caption(label: str, caption: str, is_simulated: bool = False) -> Html:
    """Render a caption that starts with a label such as "Table 2"."""
    mark = ' <b class="simulated">Simulated data.</b>' if is_simulated else ""
    return Html(f'<b class="caption-number">{label}.</b>{mark} {escape(caption)}')


def render_details(summary: str, body: str, is_open: bool = False) -> Html:
    """Render HTML that a click shows or hides."""
    state = " open" if is_open else ""
    return Html(f'<details class="folded"{state}><summary>{escape(summary)}</summary>{body}</details>')


def _render_id(anchor: str) -> str:
    return f' id="result-{escape(anchor)}"' if anchor else ""
