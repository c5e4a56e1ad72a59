"""What a notebook writes on its page. Showing a result records it, and writes it to ``results/``."""

import os
from collections.abc import Callable, Mapping
from html import escape
from numbers import Integral
from pathlib import Path
from string.templatelib import Template
from typing import Any

import numpy as np
import pandas as pd
from IPython.display import display

from musicrepro.chapters import CHAPTERS, get_inputs
from musicrepro.chapters.rules import Claim
from musicrepro.datasets.edition_types import Edition
from musicrepro.io import write_csv
from musicrepro.report import extraction, figures, markup
from musicrepro.report.findings import Run, get_evidence_url
from musicrepro.report.record import Number, Record
from musicrepro.report.sentence import render_sentence
from musicrepro.report.sources import load_record
from musicrepro.report.table import FormatSpec, Table, expand_estimates
from musicrepro.report.verdicts import judge_claim, render_claims_table
from musicrepro.report.words import join_names

RESULTS_VARIABLE = "MUSICREPRO_RESULTS"  # the results directory, set only by a build


def show_html(html: str, record: Record | None = None) -> None:
    """Show HTML from `markup`, and attach what it adds to the record."""
    metadata = {extraction.METADATA_KEY: (record or Record()).to_json()}
    display({"text/html": str(html)}, raw=True, metadata=metadata)


def show_text(template: Template | str, css_class: str = "computed") -> None:
    """Show a t-string of Markdown, outside a chapter."""
    show_html(render_sentence(template, css_class))


def show_table(frame: pd.DataFrame, caption: str, spec: FormatSpec = "", index: bool = True) -> None:
    """Show a table outside a chapter. Cells may be estimates; NaN shows as "none"."""
    show_html(markup.render_table(frame, escape(caption), spec, index))


class Chapter:
    """One chapter's page in one edition. Creating it shows which data the page is about.

    Args:
        name: The name of its `ChapterSpec`.
        edition: The data.
        settings: The notebook's ``globals()``. The spec's settings are looked up in it now and again at
            the verdicts, so that a later assignment is noticed too.
    """

    def __init__(self, name: str, edition: Edition, settings: Mapping[str, Any]) -> None:
        self.spec = CHAPTERS[name]
        self.edition = edition
        self.is_simulated = edition.simulated or self.spec.input is None
        self.data_label = edition.get_data_label(get_inputs([name])) or "simulated studies"
        self._settings = settings
        self._tables: dict[str, pd.DataFrame | pd.Series] = {}
        self._names: dict[str, list[str]] = {"Table": [], "Figure": []}
        figures.apply_style()
        banner = t"**Data:** {self.data_label}."
        is_report = name in edition.extra_chapters and not edition.role  # for readers who know neither paper
        if not is_report:
            banner = t"**Edition:** {edition.name}. " + banner
        if edition.quick:
            banner += t" **Quick run:** a small protocol, for a first look only."
        if changed := self._list_changed_settings():
            banner += t" **Changed from the book's settings:** {join_names(changed)}."
        if (changed or not edition.role) and not is_report:
            banner += t" This page gives no verdict on the papers."
        show_text(banner, "edition-banner")

    def show_text(self, template: Template | str) -> None:
        """Show a t-string of Markdown. Each field is recorded as ``said: <expression>``."""
        show_html(render_sentence(template), extraction.record_sentence(template, self._get_tolerance))

    def show_table(
        self,
        values: pd.DataFrame | pd.Series,
        name: str,
        caption: str,
        spec: FormatSpec = "",
        index: bool = True,
    ) -> None:
        """Show a numbered table. ``spec`` formats fractional numbers, in every column or by column."""
        record = self._save_table(values, name, caption, spec)
        caption = self._render_caption("Table", name, caption, self.is_simulated)
        show_html(markup.render_table(_to_frame(values), caption, spec, index, name), record)

    def show_figure(
        self,
        name: str,
        caption: str,
        alt: str,
        values: pd.DataFrame | pd.Series | None,
        spec: FormatSpec = "",
        data: str = "",
    ) -> None:
        """Show pyplot's current figure, with the ``values`` that it draws folded below it.

        A diagram has no ``values``, and names what it shows with ``data``.
        """
        figure = figures.finalize_figure(data or self.data_label)
        numbered_caption = self._render_caption("Figure", name, caption, self.is_simulated and not data)
        render_image = figures.make_renderer(figure)
        html: str = markup.render_figure(render_image("png"), numbered_caption, alt, name)
        self.save_artifact(f"figures/{name}.pdf", lambda path: path.write_bytes(render_image("pdf")))
        if values is None:
            record = Record(texts=extraction.extract_digits(name, caption))
        else:
            record = self._save_table(values, name, caption, spec)
            table = markup.render_table(_to_frame(values), "", spec)
            html += markup.render_details("The numbers in this figure", table)
        show_html(html, record)

    def export_table(self, name: str, frame: pd.DataFrame) -> None:
        """Write rows that are too many, or too private, for the site."""
        self.save_artifact(f"{name}.csv", lambda path: write_csv(frame, path))

    def save_artifact(self, name: str, write: Callable[[Path], object]) -> None:
        """Call ``write`` with a path in the build's results. Outside a build, do nothing."""
        if directory := os.environ.get(RESULTS_VARIABLE):
            path = Path(directory, self.spec.name, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            write(path)

    def show_verdicts(self) -> None:
        """Show the paper's claims, judged from the tables that the page has shown."""
        claims = self.spec.claims
        evidence = {claim.id: number for claim in claims if (number := self._select_evidence(claim))}
        verdicts = {}
        if self.edition.role and claims:
            if change := self._describe_change(evidence):
                show_text(t"**No verdicts.** {change}", "edition-banner")
            else:
                verdicts = {
                    claim.id: judge_claim(claim, evidence.get(claim.id), self.edition) for claim in claims
                }
        record = Record(numbers=evidence, verdicts=verdicts)
        runs = [Run(self.edition.name, self.data_label, record.with_prefix(f"{self.spec.name}."))]
        links = {claim.key: f"#result-{claim.table}" for claim in claims if claim.id in evidence}
        # Counts and levels describe the paper's own data, so other editions fold them away.
        primary = [claim for claim in claims if claim.is_replicable or self.edition.role == "reproduction"]
        html: str = render_claims_table(primary, runs, links) if primary else ""
        if secondary := [claim for claim in claims if claim not in primary]:
            title = f"Counts, levels and descriptions ({len(secondary)})"
            html += markup.render_details(title, render_claims_table(secondary, runs, links), not primary)
        if claims:
            html += render_sentence(
                t"[The evidence page]({get_evidence_url(claims[0].key)}) has the verdicts on every real data set."
            )
        show_html(html, record)

    def _list_changed_settings(self) -> list[str]:
        return [
            name
            for name, expected in self.spec.settings.items()
            if not np.array_equal(self._settings.get(name, expected), expected)
        ]

    def _describe_change(self, evidence: Mapping[str, Number]) -> str | None:
        """Return how this run departs from the book's, or None if it does not."""
        if changed := self._list_changed_settings():
            return f"These settings were changed: {join_names(changed)}."
        # Any cell of a live notebook may have changed the data or a method, and only the results show it.
        # A build has `musicrepro check` for that, and must be able to record new results.
        accepted = load_record(self.edition.name)
        if os.environ.get(RESULTS_VARIABLE) or accepted is None:
            return None
        for name, number in evidence.items():
            if not number.is_close_to(accepted.numbers.get(f"{self.spec.name}.{name}")):
                return "The results differ from the recorded run, so the data or a method was changed."
        return None

    def _get_tolerance(self, key: str) -> float | None:
        return self.spec.get_tolerance(key, self.edition)

    def _render_caption(self, kind: str, name: str, caption: str, is_simulated: bool) -> str:
        names = self._names[kind]
        if name not in names:  # a cell that is run again keeps its number
            names.append(name)
        return markup.render_caption(f"{kind} {names.index(name) + 1}", caption, is_simulated)

    def _save_table(
        self, values: pd.DataFrame | pd.Series, name: str, caption: str, spec: FormatSpec
    ) -> Record:
        self._tables[name] = values
        frame = _to_frame(values)
        self.save_artifact(f"tables/{name}.csv", lambda path: write_csv(expand_estimates(frame), path))
        self.save_artifact(
            f"tables/{name}.tex", lambda path: path.write_text(Table(frame).to_latex(spec=spec), "utf-8")
        )
        if self._get_tolerance(name) is None:
            return Record()
        digits = Record(texts=extraction.extract_digits(name, caption))
        return extraction.record_table(frame, name, self._get_tolerance) | digits

    def _select_evidence(self, claim: Claim) -> Number | None:
        values = self._tables.get(claim.table)
        tolerance = self._get_tolerance(claim.table)
        if values is None or tolerance is None or claim.needs in self.edition.lacks:
            return None
        for axis in range(values.ndim):
            values = values.rename(dict(self.edition.stands_for), axis=axis)
        try:
            result = claim.select(values)
        except LookupError:  # the data may lack a feature group; `judge_claim` raises where it must not
            return None
        number = Number.from_result(result, 0 if isinstance(result, Integral) else tolerance)
        return number if number.points else None


def _to_frame(values: pd.DataFrame | pd.Series) -> pd.DataFrame:
    return values.to_frame(values.name or "value") if isinstance(values, pd.Series) else values
