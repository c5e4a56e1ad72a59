"""Computed sentences: t-strings of Markdown whose interpolated values stay text."""

import math
import re
import textwrap
from collections.abc import Iterator
from html import escape
from string.templatelib import Interpolation, Template

from markdown_it import MarkdownIt

from musicrepro.report.findings import Quotation
from musicrepro.report.markup import NO_MATHJAX, Html, use_unicode_minus
from musicrepro.report.numbers import format_number, is_number


def flatten_template(template: Template | str) -> Iterator[str | Interpolation]:
    """Yield the literal text and the fields. A field that holds a t-string is replaced by that t-string's."""
    for part in [template] if isinstance(template, str) else template:
        if isinstance(part, Interpolation) and isinstance(part.value, Template):
            yield from flatten_template(part.value)
        else:
            yield part


def render_sentence(template: Template | str, css_class: str = "computed") -> Html:
    """Render the literal text as Markdown, and then insert the fields as escaped text.

    Raises:
        ValueError: If a field is None or NaN.
    """
    fields: list[str] = []
    markdown = ""
    for part in flatten_template(template):
        if isinstance(part, str):
            markdown += part
        else:
            markdown += f"field{len(fields)}placeholder"  # letters only, so that it survives in a link too
            fields.append(_render_field(part))
    html = MarkdownIt().render(textwrap.dedent(markdown))
    html = re.sub(r"field(\d+)placeholder", lambda match: fields[int(match[1])], html)
    return Html(f'<div class="{css_class} {NO_MATHJAX}">{html}</div>')


def _render_field(field: Interpolation) -> str:
    value = field.value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        raise ValueError(f"The result {field.expression!r}, which a sentence needs, is missing.")
    if isinstance(value, Html):
        return value
    if not is_number(value):
        return escape(str(value))
    text = use_unicode_minus(format_number(value, field.format_spec))
    text = text.replace(" ", "&nbsp;")  # an interval stays on one line
    return f'<a class="quotation" href="{value.url}">{text}</a>' if isinstance(value, Quotation) else text
