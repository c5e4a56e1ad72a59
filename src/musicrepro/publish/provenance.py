"""The page that records how a copy of the book was built."""

import dataclasses
import platform
import shutil
import subprocess
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version

import pandas as pd

from musicrepro.compute.cache import LIBRARIES
from musicrepro.datasets.editions import Edition
from musicrepro.report.markup import render_table
from musicrepro.report.sources import get_book_root

_TOOLS = ("cvxpy", "matplotlib", "seaborn", "jupytext", "papermill", "jupyter-book")
_SEEDS = {
    "Simulators, cycle breaking, network and factor starts, bootstraps": "0",
    "Folds of repeat r": "(0, r)",
    "Order of the training constraints in fold i, counted over all repeats": "i",
    "Split s of the ratings": "s",
}


def render_provenance_page(
    edition: Edition,
    data_label: str,
    inputs: Mapping[str, str],
    page_seconds: Mapping[str, float],
    job_count: int,
) -> str:
    """Return Markdown with the commit, protocol, seeds, checksums, versions and run times."""
    sections: dict[str, Mapping[str, object]] = {
        "Source": {
            "Edition": edition.name,
            "Data": data_label,
            "Commit": _describe_commit(),
            "Built": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
            "Machine": f"{platform.system()} {platform.machine()}, {job_count} job(s)",
        },
        "Protocol asked for": {
            name: str(value)
            for name, value in dataclasses.asdict(edition.protocol).items()
            if value is not None
        },
        "Seeds": _SEEDS,
        "SHA-256 of the inputs": inputs or {"No files": "the data is simulated"},
        "Versions": {"Python": platform.python_version()}
        | {name: version(name) for name in ("musicrepro", *LIBRARIES, *_TOOLS)},
        "Seconds for each page, with what the cache held": {
            name: round(seconds) for name, seconds in page_seconds.items()
        },
    }
    tables = (
        f"## {title}\n\n{render_table(pd.Series(rows).to_frame(''), '')}" for title, rows in sections.items()
    )
    return "# This build\n\n" + "\n\n".join(tables) + "\n"


def _describe_commit() -> str:
    if not (get_book_root() / ".git").exists() or not shutil.which("git"):
        return "not built from a git checkout"
    command = ["git", "describe", "--always", "--abbrev=40", "--dirty= with uncommitted changes"]
    result = subprocess.run(command, cwd=get_book_root(), capture_output=True, text=True)
    return result.stdout.strip() or "unknown"
