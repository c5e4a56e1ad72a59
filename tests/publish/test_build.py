"""The build as a process, on a copy of the checkout whose book is one small chapter."""

import functools
import os
import shutil
import signal
import subprocess
import sys
import time
import zipfile

import nbformat
import psutil
import pytest

from musicrepro.datasets.examples import write_examples
from musicrepro.report.sources import get_book_root

CHAPTER = """
# %% [markdown]
# # Small
# See [the sum](../book/summary.py#the-sum) and [a chapter that is left out](sampling.py#a-heading).

# %% tags=["parameters"]
edition = "demo"  # or another
digits = 3

# %% jupyter={"source_hidden": true}
from musicrepro.datasets.editions import get_edition
from musicrepro.report.chapter import Chapter
from musicrepro.similarity import Euclidean
from musicrepro.similarity import evaluate

run = get_edition(edition)
page = Chapter("beyond_similarity", run, settings={})
__import__("warnings").warn("from " + "a private path")
print("Read from", end=" ", flush=True)  # two messages, which the page joins
print(edition["votes"])

# %%
scores = evaluate(run.study(), Euclidean()).scores
page.show_table(scores[["test"]], "folds", "Scores.")
page.export_table("predictions", scores)
page.save_artifact("distance.json", lambda path: path.write_text("{}"))

# %% jupyter={"source_hidden": true}
page.show_text(t"It scores {scores.test.mean():.3f}.")
"""
SUMMARY = """
# %% [markdown]
# # Summary
# ## The sum

# %%
from musicrepro.report.sources import load_current_record

print(f"{len(load_current_record().numbers)} results, and {len({'scores', 'page'} & set(dir()))} names left over")
"""
API = """
# API
[A chapter](../notebooks/beyond_similarity.py)
```{eval-rst}
.. autoclass:: musicrepro.similarity.Projection
```
"""
PAGES = {"notebooks/beyond_similarity.py": CHAPTER, "book/summary.py": SUMMARY, "book/api.md": API}


class Checkout:
    def __init__(self, directory):
        self.directory = directory
        self.chapter = directory / "notebooks" / "beyond_similarity.py"
        self.output_directory = directory / "_build" / "own"
        self.temporary_directory = directory / ("too long for a socket " * 5).strip()
        self.temporary_directory.mkdir()
        self.environment = os.environ | {
            "PYTHONPATH": str(directory / "src"),
            "STARTED_IN": str(directory),
            "TMPDIR": str(self.temporary_directory),
            "MUSICREPRO_CACHE": "cache",
            "MUSICREPRO_REPOSITORY": "http://127.0.0.1:1/owner/project",
        }

    def start_command(self, *arguments):
        command = [sys.executable, "-c", "from musicrepro.cli import app; app()", *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        # Tests that run in the background would pass on an ignored SIGINT.
        restore_sigint = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        return subprocess.Popen(
            command,
            cwd=self.directory,
            env=self.environment,
            preexec_fn=restore_sigint,
            process_group=0,
            **pipes,
        )

    def start_build(self, jobs=1):
        files = ["--votes", "votes.csv", "--features", "features.csv"]
        return self.start_command("build", *files, "--chapter", "beyond_similarity", "--jobs", str(jobs))

    def read_page(self, name):
        return (self.output_directory / "html" / name).read_text("utf-8")

    def read_products(self):
        files = (
            path for path in self.output_directory.rglob("*") if path.is_file() and "lock" not in path.name
        )
        return {path.relative_to(self.output_directory).as_posix(): path.read_bytes() for path in files}

    def list_processes(self):
        processes = psutil.process_iter(["environ"])
        return [
            process
            for process in processes
            if (process.info["environ"] or {}).get("STARTED_IN") == str(self.directory)
        ]


def wait_for_exit(process):
    output = process.communicate(timeout=300)[0]
    return process.returncode, output


def wait_until(condition):
    for _ in range(2400):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("The condition was not met within two minutes.")


@pytest.fixture(scope="module")
def built(tmp_path_factory, write_book):
    checkout = Checkout(tmp_path_factory.mktemp("checkout"))
    shutil.copytree(get_book_root() / "src", checkout.directory / "src")
    write_book(checkout.directory, PAGES)
    write_examples(checkout.directory)
    status, output = wait_for_exit(checkout.start_build())
    assert status == 0, output
    assert list(checkout.directory.glob("cache/**/*.pkl"))
    assert "votes.csv" in output.splitlines()[-2]
    assert output.splitlines()[-1] == f"Site: {checkout.output_directory / 'html' / 'index.html'}"
    return checkout


def test_build_leaves_no_temporary_file(built):
    assert list(built.temporary_directory.iterdir()) == []
    assert list(built.output_directory.glob(".musicrepro-work-*")) == []


def test_site_contains_no_user_directory_or_warning(built):
    site = {name: content for name, content in built.read_products().items() if name.startswith("html/")}
    for secret in (str(built.directory), "from a private path"):
        assert [name for name, content in site.items() if secret.encode() in content] == []
    assert "Read from votes.csv" in built.read_page("notebooks/beyond_similarity.html")


@pytest.mark.parametrize("directory", ["notebooks", "html/_sources/notebooks"])
def test_stored_notebook_has_one_parameters_cell(built, directory):
    notebook = nbformat.read(built.output_directory / directory / "beyond_similarity.ipynb", 4)
    (cell,) = (cell for cell in notebook.cells if "edition = " in cell.source)
    exec(cell.source, settings := {})
    votes = str(built.directory / "votes.csv") if directory == "notebooks" else "votes.csv"
    assert (settings["edition"]["votes"], settings["digits"]) == (votes, 3)
    assert (cell.metadata, cell.execution_count) == ({"tags": ["parameters"]}, 1)


def test_hidden_cells_are_collapsed_or_removed(built):
    page = built.read_page("notebooks/beyond_similarity.html")
    assert page.count("Show the code") == 1
    assert "It scores" in page
    assert "mean():.3f" not in page


def test_links_point_to_built_pages(built):
    chapter = built.read_page("notebooks/beyond_similarity.html")
    api = built.read_page("book/api.html")
    assert 'href="../book/summary.html#the-sum"' in chapter
    assert 'href="sampling.html"' in chapter
    assert 'href="http://127.0.0.1:1/owner/project"' in chapter
    assert '(chapter: <a class="reference internal" href="../notebooks/features_and_pca.html"' in api


def test_summary_reads_results_in_empty_namespace(built):
    assert "2 results, and 0 names left over" in built.read_page("book/summary.html")


def test_download_has_summary_tables_and_no_rows(built):
    with zipfile.ZipFile(built.output_directory / "html/_static/summary-tables.zip") as tables:
        assert tables.namelist() == ["votes-csv-and-features-csv/beyond_similarity/folds.csv"]
    expected = {"distance.json", "results/beyond_similarity/predictions.csv", "html/_static/LICENSE"}
    assert expected <= built.read_products().keys()


def test_interrupt_keeps_previous_site_and_cleans_up(built):
    before = built.read_products()
    marker = built.directory / "started"
    built.chapter.write_text(
        '# %% tags=["parameters"]\nedition = "demo"\n\n# %%\nfrom musicrepro.compute.parallel import parallel_map\n'
        f"parallel_map(exec, [(\"open({str(marker)!r}, 'a').write('x'); __import__('time').sleep(600)\",)] * 2)"
    )
    process = built.start_build(jobs=2)
    wait_until(lambda: marker.exists() and marker.read_text() == "xx")
    assert len(built.list_processes()) >= 4  # the build, its kernel and two workers
    os.killpg(process.pid, signal.SIGINT)  # as a terminal does
    status, output = wait_for_exit(process)
    assert status == 130
    assert output.endswith("Interrupted.\n")
    assert "Traceback" not in output
    wait_until(lambda: not built.list_processes())
    assert built.read_products() == before
    assert list(built.temporary_directory.iterdir()) == []


def test_interrupt_while_site_is_built_prints_one_line(built):
    before = built.read_products()
    built.chapter.write_text(CHAPTER)
    process = built.start_build()
    wait_until(lambda: list(built.output_directory.glob(".musicrepro-work-*/book/_build/**/*.doctree")))
    os.killpg(process.pid, signal.SIGINT)
    status, output = wait_for_exit(process)
    assert status == 130
    assert output.endswith("Making the site\nInterrupted.\n"), output
    assert built.read_products() == before


def test_broken_learner_changes_page_and_fails_check(built, capsys):
    from musicrepro.publish.check import check_build

    record = shutil.copy(built.output_directory / "numbers.json", built.directory / "recorded.json")
    assert check_build(None, built.output_directory, record, accept=False)
    sentence = built.read_page("notebooks/beyond_similarity.html").split("<p>It scores")[1][:8]
    with (built.directory / "src/musicrepro/similarity/learners/euclidean.py").open("a") as learner:
        learner.write("\nEuclidean._compute_margins = lambda self, X: (np.ones(len(X)), 0)\n")
    built.chapter.write_text(CHAPTER)
    assert wait_for_exit(built.start_build())[0] == 0
    assert built.read_page("notebooks/beyond_similarity.html").split("<p>It scores")[1][:8] != sentence
    assert not check_build(None, built.output_directory, record, accept=False)
    assert "beyond_similarity.said: scores.test.mean()" in capsys.readouterr().out
