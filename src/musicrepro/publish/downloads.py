"""The files that a site offers for download: its tables, the scorecard and the citation."""

import csv
import io
import re
import shutil
import zipfile
from pathlib import Path

import pandas as pd

from musicrepro.chapters import CHAPTERS, get_inputs
from musicrepro.chapters.rules import Claim
from musicrepro.datasets.edition_types import Edition
from musicrepro.io import write_csv
from musicrepro.publish.front_page import has_report
from musicrepro.report.findings import Run, get_real_runs
from musicrepro.report.sources import get_book_root

COPIED_FILES = ("book/references.bib", "CITATION.cff", "LICENSE")
ARCHIVE_NAME = "summary-tables.zip"
_MAX_DIRECTORY_LENGTH = 60


def write_downloads(static_directory: Path, results_directory: Path, edition: Edition) -> None:
    """Write the downloads. In the archive, a table's directory and its last column both name its data."""
    for name in COPIED_FILES:
        shutil.copyfile(get_book_root() / name, static_directory / Path(name).name)
    with zipfile.ZipFile(static_directory / ARCHIVE_NAME, "w", zipfile.ZIP_DEFLATED) as archive:
        if not has_report(edition):
            scorecard_path = static_directory / "scorecard.csv"
            write_csv(tabulate_scorecard(), scorecard_path)
            archive.write(scorecard_path, scorecard_path.name)
        for path in sorted(results_directory.glob("*/tables/*.csv")):
            chapter = path.parents[1].name
            label = edition.get_data_label(get_inputs([chapter])) or "simulated studies"
            directory = re.sub(r"\W+", "-", label.lower()).strip("-")[:_MAX_DIRECTORY_LENGTH]
            # The edition comes first, since a spreadsheet would run a label that starts with "=".
            content = _append_column(path, "data", f"{edition.name} edition: {label}")
            archive.writestr(f"{directory}/{chapter}/{path.name}", content)


def tabulate_scorecard() -> pd.DataFrame:
    """Return a row for each recorded estimate of each claim on each real data set."""
    rows = [
        row
        for spec in CHAPTERS.values()
        if spec.input
        for run in get_real_runs(spec.input)
        for claim in spec.claims
        for row in _list_claim_rows(claim, run)
    ]
    return pd.DataFrame(rows)


def _list_claim_rows(claim: Claim, run: Run) -> list[dict[str, object]]:
    """A claim that has a verdict but no estimate gets one row, and a claim that did not run gets none."""
    verdict = run.record.verdicts.get(claim.key)
    if verdict is None:
        return []
    row: dict[str, object] = {
        "claim id": claim.key,
        "section": claim.section,
        "claim": claim.text,
        "published": claim.published,
        "headline": claim.headline,
        "counted as": claim.counted_as,
        "data": run.dataset,
        "verdict": verdict.word,
        "borderline": verdict.borderline,
        "note": verdict.note,
    }
    evidence = run.record.numbers.get(claim.key)
    if evidence is None:
        return [row]
    return [
        row | {"part": label, "estimate": point.value, "low": point.low, "high": point.high}
        for label, point in evidence.points.items()
    ]


def _append_column(path: Path, name: str, value: str) -> bytes:
    """Return a CSV file with a constant column added. The other cells are copied as text."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow([*header, name])
    writer.writerows([*row, value] for row in rows)
    return output.getvalue().encode("utf-8-sig")
