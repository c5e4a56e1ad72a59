"""One build: read the data, execute the notebooks, build the site, and replace the previous output."""

import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import nbformat
from joblib import cpu_count

from musicrepro.chapters import CHAPTERS, get_inputs
from musicrepro.compute.progress import ProgressBar
from musicrepro.datasets.editions import Edition, get_edition
from musicrepro.publish import front_page, pages, plan
from musicrepro.publish.downloads import write_downloads
from musicrepro.publish.kernels import Kernel
from musicrepro.publish.output import replace_output_atomically
from musicrepro.publish.privacy import redact_paths
from musicrepro.publish.provenance import render_provenance_page
from musicrepro.publish.schedule import REFRESH_SECONDS, KernelPool
from musicrepro.publish.site import build_site
from musicrepro.publish.stage import stage_sources
from musicrepro.report.extraction import extract_record
from musicrepro.report.record import Record

LOG_INTERVAL_SECONDS = 15


def build_book(
    edition_parameter: str | Mapping[str, Any],
    output_directory: Path | None = None,
    only: Sequence[str] = (),
    job_count: int | None = None,
) -> None:
    """Build an edition (see `get_edition`), or ``only`` some of its chapters."""
    edition = get_edition(edition_parameter)
    output_directory = (output_directory or Path("_build", edition.name)).absolute()
    job_count = job_count or cpu_count()
    print(f"Reading the data of the {edition.name} edition", flush=True)
    skip_reasons = plan.get_skipped_chapters(edition, only)
    public_reasons = dict(redact_paths(skip_reasons, edition.get_private_paths()))
    inputs = get_inputs(CHAPTERS.keys() - skip_reasons.keys())
    record = Record(edition.name, edition.fetch_inputs(inputs), only=tuple(only))
    data_label = edition.get_data_label(inputs)
    is_report = front_page.has_report(edition)

    with replace_output_atomically(output_directory) as work_directory:
        book_directory = work_directory / "book"
        left_out = {name: reason for name, reason in public_reasons.items() if name not in front_page.REPORTS}
        runner = _PageRunner(edition, work_directory, {"edition": edition_parameter, "left_out": left_out})
        runner.run_pages(stage_sources(book_directory, public_reasons, is_report), record, job_count)
        if is_report:
            front_page.write_front_page(book_directory, edition, public_reasons)
        provenance = render_provenance_page(
            edition, data_label, record.inputs, runner.page_seconds, job_count
        )
        (book_directory / "book" / "this-build.md").write_text(provenance, "utf-8")
        print("Making the site", flush=True)
        build_site(book_directory, work_directory / "html", edition.title)
        write_downloads(work_directory / "html" / "_static", work_directory / "results", edition)
        for path in list(work_directory.glob("results/*/distance.json")):
            path.move_into(work_directory)

    for name, reason in skip_reasons.items():
        if (not only or name in only) and (name not in front_page.REPORTS or is_report):
            print(f"Left out {name}: {reason}")
    print(f"Data: {data_label} ({edition.name} edition)")
    print(f"Site: {output_directory / 'html' / 'index.html'}")


@dataclass
class _PageRunner:
    """Executes the staged pages of one build."""

    edition: Edition
    work_directory: Path
    parameters: Mapping[str, Any]
    page_seconds: dict[str, float] = field(default_factory=dict)

    def run_pages(self, sources: Sequence[Path], record: Record, job_count: int) -> None:
        """Run the chapters and the manual, write their results, and run the summaries that read those."""
        summaries = [source for source in sources if pages.is_summary(source)]
        others = sorted(set(sources) - set(summaries), key=plan.get_start_priority)
        for name in ("results", "notebooks"):
            (self.work_directory / name).mkdir()
        progress_bar = ProgressBar(
            total=len(sources),
            bar_format="{n}/{total} pages in {elapsed}{postfix}",
            mininterval=REFRESH_SECONDS if sys.stderr.isatty() else LOG_INTERVAL_SECONDS,
        )
        with progress_bar, KernelPool(job_count) as pool:
            for group in (others, summaries):
                for source, (page_record, seconds) in pool.map_pages(self._run_page, group, progress_bar):
                    record |= page_record
                    self.page_seconds[source.stem] = seconds
                    count = f"{len(self.page_seconds)}/{len(sources)}"
                    progress_bar.clear()
                    print(f"  ran {source.stem} ({count}) in {seconds:.0f} s", flush=True)
                (self.work_directory / "numbers.json").write_text(record.dumps(), "utf-8")

    def _run_page(self, source: Path, kernel: Kernel) -> tuple[Record, float]:
        """Replace ``source`` by its executed notebook. Return its results and its duration in seconds."""
        start_time = time.monotonic()
        is_chapter = pages.is_chapter(source)
        is_summary = pages.is_summary(source)
        environment = {
            "MUSICREPRO_RESULTS": str(self.work_directory / "results") if is_chapter else "",
            "MUSICREPRO_NUMBERS": str(self.work_directory / "numbers.json") if is_summary else "",
        }
        notebook = pages.read_page(source, self.parameters)
        notebook = pages.execute_page(source.stem, notebook, kernel, environment, self.edition.methods)
        record = extract_record(notebook, source.stem)
        if is_chapter:
            nbformat.write(notebook, self.work_directory / "notebooks" / f"{source.stem}.ipynb")
            if front_page.has_report(self.edition):
                pages.drop_claims_and_exercises(notebook)
        pages.tag_hidden_cells(notebook, shows_code=not is_summary)
        nbformat.write(redact_paths(notebook, self.edition.get_private_paths()), source.with_suffix(".ipynb"))
        source.unlink()
        # The manual's examples are equal in every edition, so only the simulated one records them.
        is_recorded = is_chapter or (self.edition.simulated and not is_summary)
        return record if is_recorded else Record(), time.monotonic() - start_time
