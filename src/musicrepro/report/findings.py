"""The real editions' results, for the pages that summarize them."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from musicrepro.chapters import CHAPTERS
from musicrepro.datasets.edition_types import Input
from musicrepro.datasets.editions import EDITIONS
from musicrepro.report.record import Number, Record
from musicrepro.report.sources import load_current_record, load_record
from musicrepro.statistics.estimate import Estimate
from musicrepro.statistics.pooling import pool_estimates


@dataclass(frozen=True, repr=False)
class Quotation(Estimate):
    """A recorded estimate. A sentence renders it as a link to ``url``, its row on an evidence page."""

    url: str = field(default="", kw_only=True)

    spec: ClassVar[str] = "+.1f"


@dataclass(frozen=True)
class Run:
    """The results of one edition on one of its data sets."""

    edition: str
    dataset: str
    record: Record
    description: str = ""

    def quote(self, key: str, row: str = "") -> Quotation:
        """Return a claim's evidence by the claim's key, or a cell by its column's key and its row."""
        estimate = self.record[key, row]
        return Quotation(estimate.value, estimate.low, estimate.high, url=get_evidence_url(key, row))

    def quote_value(self, key: str, row: str = "") -> Quotation:
        """Return the same without its interval."""
        return Quotation(self.record[key, row].value, url=get_evidence_url(key, row))


def get_anchor(key: str, row: str = "") -> str:
    """Return the HTML id of a cell's row. The parts of a claim, whose key names no column, share one."""
    return "result-" + re.sub(r"[^a-z0-9]+", "-", f"{key} {row if ': ' in key else ''}".lower()).strip("-")


def get_evidence_url(key: str, row: str = "") -> str:
    """Return the address of a result's row, relative to any page in ``book/`` or ``notebooks/``."""
    study = "feedback" if CHAPTERS[key.partition(".")[0]].input == "ratings" else "similarity"
    return f"../book/evidence-{study}.py#{get_anchor(key, row)}"


def get_real_runs(kind: Input) -> list[Run]:
    """Return a run for each real data set of this kind that has results."""
    return [run for run in _iter_real_runs(kind) if run.record.numbers]


def pool_runs(runs: Sequence[Run], *keys: str) -> Run:
    """Pool each row of these columns over the runs. A column is taken to be one family of comparisons.

    The heterogeneity of the column ``key`` is under ``"<key>, tau"`` and ``"<key>, I2"``.
    """
    numbers = {}
    for key in keys:
        columns = [run.record.numbers[key].points for run in runs if key in run.record.numbers]
        effects = {
            row: pool_estimates([column[row] for column in columns], family_size=len(columns[0]))
            for row in columns[0]
            if all(row in column for column in columns)
        }
        for suffix, attribute in {"": "mean", ", tau": "tau", ", I2": "i_squared"}.items():
            values = {row: getattr(effect, attribute) for row, effect in effects.items()}
            numbers[key + suffix] = Number.from_result(values, tolerance=0)
    return Run("", "Pooled", Record(numbers=numbers))


def list_unrun_datasets(kind: Input) -> list[str]:
    """Return the real data sets of this kind that have no results."""
    return [run.dataset for run in _iter_real_runs(kind) if not run.record.numbers]


def list_other_sites() -> list[str]:
    """Return the editions that are published in directories beside this site's."""
    current_edition = load_current_record().edition
    return [name for name in os.environ.get("MUSICREPRO_SITES", "").split() if name != current_edition]


def _iter_real_runs(kind: Input) -> Iterator[Run]:
    """Use the accepted records, so that every build shows the same, or an edition's first whole build."""
    current = load_current_record()
    for name, edition in EDITIONS.items():
        first_build = current if current.edition == name and not current.only else Record()
        for source in edition.get_sources([kind]) if edition.role else ():
            yield Run(name, source.short_name, load_record(name) or first_build, source.description)
