"""Page execution, and the messages of whatever stops a build."""

import errno
import os
import sys
import threading
import time
import weakref
from unittest.mock import Mock

import pytest
from sphinx.builders.html import StandaloneHTMLBuilder

from musicrepro.errors import BuildError
from musicrepro.publish import kernels, pages
from musicrepro.publish.schedule import KernelPool
from musicrepro.publish.site import build_site

METHODS = """
class Valid:
    def fit(self, points): pass
    def predict(self, points): pass

class Broken(Valid):
    def fit(self, points):
        return 1 / 0

LEARNERS = {"My first": Valid(), "My second": Broken()}
"""
PRINTING_METHOD = """
import os, sys, warnings
from IPython.display import display

def fit():
    print("private")
    sys.stdout.write("private")
    os.write(1, b"private")
    warnings.warn("private")
    display("private")
"""


@pytest.fixture(scope="module")
def pool():
    with KernelPool(job_count=1) as pool:
        yield pool


@pytest.fixture
def run_chapter(tmp_path, pool):
    def execute_code(code, settings='edition = "demo"', methods=None, pool=pool, progress_bar=None):
        source = tmp_path / "notebooks" / "small.py"
        source.parent.mkdir(exist_ok=True)
        source.write_text(f'# %% [markdown]\n# Hi\n\n# %% tags=["parameters"]\n{settings}\n\n# %%\n{code}\n')
        notebook = pages.read_page(source, {"edition": "replication"})

        def run_page(_, kernel):
            return pages.execute_page("small", notebook, kernel, {}, methods)

        return dict(pool.map_pages(run_page, [source], progress_bar or Mock()))[source].cells[-1].outputs

    return execute_code


def test_progress_reaches_build_and_not_notebook(run_chapter, tmp_path):
    marker = tmp_path / "seen"
    code = f"""
import os, time
from musicrepro.compute.progress import ProgressBar
with ProgressBar(desc="Waiting", total=1, delay=0):
    for _ in range(2000):
        if not os.path.exists({str(marker)!r}):
            time.sleep(0.01)
"""

    def receive_status(text, refresh):
        if text.startswith("small (Waiting: 0/1"):
            marker.touch()

    assert run_chapter(code, progress_bar=Mock(set_postfix_str=receive_status)) == []
    assert marker.exists()


def test_only_cell_prints_are_published_with_user_methods(run_chapter, tmp_path):
    methods = tmp_path / "mine.py"
    methods.write_text(PRINTING_METHOD)
    code = f"""
import runpy
print("before", end=" ")
runpy.run_path({str(methods)!r})["fit"]()
print("after")
"""
    for _ in range(2):  # a reused kernel too
        assert [output.get("text") for output in run_chapter(code, methods=methods)] == ["before after\n"]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("1 / 0", "small failed in code cell 2:\n\n1 / 0\n\nZeroDivisionError: division by zero"),
        ("raise OSError(28, 'No space left')", "small failed: [Errno 28] No space left"),
    ],
)
def test_failing_cell_is_quoted(run_chapter, code, message):
    with pytest.raises(BuildError) as caught:
        run_chapter(code)
    assert str(caught.value) == message


def test_missing_edition_parameter_fails(run_chapter):
    with pytest.raises(BuildError, match="sets `edition`"):
        run_chapter("", settings='editon = "demo"')


def test_error_in_user_method_names_method_and_line(run_chapter, tmp_path):
    (methods := tmp_path / "mine.py").write_text(METHODS)
    code = f"""
import runpy
from musicrepro.compute.parallel import parallel_map
parallel_map(runpy.run_path({str(methods)!r})["LEARNERS"]["My second"].fit, [(None,)], "Fitting Broken")
"""
    with pytest.raises(BuildError) as caught:
        run_chapter(code, methods=methods)
    assert str(caught.value).startswith(f"Your method 'My second' failed in {methods}, line 8. ZeroDivision")


def test_invalid_scores_name_user_recommender(run_chapter, tmp_path):
    (methods := tmp_path / "mine.py").write_text(
        METHODS + 'RECOMMENDERS = {"My third": LEARNERS.pop("My first")}'
    )
    code = f"""
import runpy, pandas
from musicrepro.feedback import Study
from musicrepro.feedback import evaluate
ratings = pandas.DataFrame(dict(user=1, song=range(10), liked=[0, 1] * 5))
evaluate(Study.of(ratings), runpy.run_path({str(methods)!r})["RECOMMENDERS"])
"""
    with pytest.raises(BuildError, match=r"^Your method 'My third' failed .* one score for each"):
        run_chapter(code, methods=methods)


@pytest.mark.parametrize("when", ["as it starts", "in a cell"])
def test_killed_kernel_fails_in_one_line(run_chapter, monkeypatch, when):
    kill_code = "import os; os.kill(os.getpid(), 9)"
    if when == "as it starts":
        monkeypatch.setattr(kernels, "_KERNEL_COMMAND", [sys.executable, "-c", kill_code])
    with pytest.raises(BuildError, match=r"^The kernel of small died[^\n]*$"), KernelPool(1) as pool:
        run_chapter(kill_code, pool=pool)


def test_freed_cores_go_to_running_chapter(tmp_path):
    both_started = threading.Barrier(2, timeout=10)

    def watch_worker_count(page, kernel):
        initial_count = int(kernel.jobs_file.read_text())
        both_started.wait()
        deadline = time.monotonic() + 10
        while page.stem == "long" and int(kernel.jobs_file.read_text()) != 4 and time.monotonic() < deadline:
            time.sleep(0.01)
        return initial_count, int(kernel.jobs_file.read_text())

    long_page = tmp_path / "notebooks/long.py"
    short_page = tmp_path / "notebooks/short.py"
    with KernelPool(job_count=4) as pool:
        worker_counts = dict(pool.map_pages(watch_worker_count, [long_page, short_page], Mock()))
    assert worker_counts == {long_page: (2, 4), short_page: (2, 2)}


@pytest.fixture
def build_front_page(tmp_path, write_book):
    def build_page(text, title=None):
        write_book(tmp_path, {"book/index.md": text})
        (tmp_path / "book/this-build.md").write_text("# This build\n")
        build_site(tmp_path, tmp_path / "html", title)

    return build_page


def test_build_fails_on_broken_link(build_front_page):
    with pytest.raises(BuildError, match=r"Jupyter Book failed:\nbook/index.md:2: .*nowhere"):
        build_front_page("# Front\n[A link](nowhere.md)\n")


def test_build_fails_in_one_line_on_full_disk(build_front_page, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(StandaloneHTMLBuilder, "write_doc", raise_disk_full)
    with pytest.raises(BuildError, match=r"^Jupyter Book failed: .*No space left on device$"):
        build_front_page("# Front\n")


def test_interrupt_during_autodoc_import_is_not_reported_as_warning(build_front_page, tmp_path, monkeypatch):
    (tmp_path / "interrupted_module.py").write_text("raise KeyboardInterrupt")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        build_front_page("# Front\n```{eval-rst}\n.. automodule:: interrupted_module\n```\n")


def test_title_is_shown_as_text(build_front_page, tmp_path):
    build_front_page("# Front\n", title='<u>Mine & "yours"')
    page = (tmp_path / "html/book/index.html").read_text("utf-8")
    assert "&lt;u&gt;Mine &amp; " in page
    assert "<u>Mine" not in page


def test_build_tolerates_dead_weak_proxy(build_front_page, tmp_path):
    _dead = weakref.proxy(set())  # reading audio leaves some behind
    build_front_page("# Front\n")
    assert (tmp_path / "html/book/index.html").exists()
