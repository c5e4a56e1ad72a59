"""Apply each exercise under "Things to try" as written, and run its chapter in a new process."""

import functools
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import jupytext
import matplotlib
import pytest
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from nbformat.v4 import new_output

from musicrepro.report import chapter
from musicrepro.report.extraction import extract_record

CHAPTER_PATHS = [
    path
    for path in sorted(Path(__file__).parents[1].glob("notebooks/*.py"))
    if not path.stem.endswith("_report")  # sections of the report on a user's files
]
SETTING_FORM = re.compile(r"Set `(?P<line>(?P<name>\w+) = [^`]+)` in the first cell\b")
INSERTION_FORM = re.compile(r"After `(?P<anchor>[^`]+)`, add `(?P<line>[^`]+)`")


@dataclass(frozen=True)
class Exercise:
    """An edit to a chapter: ``line`` replaces the setting ``name``, or follows the line ``anchor``."""

    line: str
    name: str = ""
    anchor: str = ""


def read_exercises(path):
    """Return the text of each item under "Things to try"."""
    prose = "\n\n".join(cell.source for cell in jupytext.read(path).cells if cell.cell_type == "markdown")
    section = prose.partition("## Things to try")[2].partition("\n## ")[0]
    return [" ".join(item.split()) for item in re.split(r"^- ", section, flags=re.MULTILINE) if item.strip()]


def parse_exercise(text):
    match = SETTING_FORM.match(text) or INSERTION_FORM.match(text)
    if match is None:
        raise ValueError(f"The exercise has neither of the two forms: {text}")
    return Exercise(**match.groupdict())


def apply_exercise(exercise, cells):
    """Return the sources of the code cells, with the edit."""
    if exercise.name:
        pattern = re.compile(rf"^{exercise.name} = .*$", re.MULTILINE)
        editable_count = 1
    else:
        pattern = re.compile(rf"^{re.escape(exercise.anchor)}(?:  #.*)?$", re.MULTILINE)
        editable_count = len(cells)
    match_count = len(pattern.findall("\n".join(cells[:editable_count])))
    if match_count != 1:
        raise ValueError(f"{match_count} lines match {exercise.name or exercise.anchor!r}, expected 1.")

    def replace_line(match):
        return exercise.line if exercise.name else f"{match[0]}\n{exercise.line}"

    return [pattern.sub(replace_line, cell) for cell in cells[:editable_count]] + cells[editable_count:]


def execute_chapter(path, exercise):
    """Return the record and the HTML of a run on the chapter's default data, under the quick protocol."""
    matplotlib.use("agg")
    # Figures are plotted, but rasterizing them is slow.
    chapter.figures.make_renderer = lambda _: lambda _: b""
    notebook = jupytext.read(path)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    sources = [cell.source for cell in cells]
    if exercise:
        sources = apply_exercise(exercise, sources)
    sources[0] += '\nedition = {"name": edition, "quick": True}'
    shell = InteractiveShell.instance()
    html = ""
    for cell, source in zip(cells, sources, strict=True):
        with capture_output() as captured:
            result = shell.run_cell(source)
        result.raise_error()
        if result.result is not None:  # `capture_output` misses the value of a cell's last expression
            cell.outputs.append(new_output("display_data", {"text/plain": repr(result.result)}))
        for output in captured.outputs:
            cell.outputs.append(new_output("display_data", output.data, metadata=output.metadata))
            html += output.data.get("text/html", "")
    return extract_record(notebook, path.stem), html


@functools.cache
def run_chapter(path, exercise=None):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as executor:
        return executor.submit(execute_chapter, path, exercise).result()


def list_changed_results(record, baseline):
    """Return the keys of the numbers that moved beyond their tolerance, and of the changed cell outputs."""
    numbers = {
        key for key, number in record.numbers.items() if not number.is_close_to(baseline.numbers.get(key))
    }
    texts = {key for key, text in record.texts.items() if text != baseline.texts.get(key)}
    return numbers | {key for key in texts if key.partition(".")[2].startswith("output")}


@pytest.mark.parametrize("path", CHAPTER_PATHS, ids=lambda path: path.stem)
def test_chapter_has_exercises(path):
    assert read_exercises(path)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        pytest.param(path, text, id=f"{path.stem}-{number}")
        for path in CHAPTER_PATHS
        for number, text in enumerate(read_exercises(path), 1)
    ],
)
def test_exercise_changes_results(path, text):
    exercise = parse_exercise(text)
    baseline, baseline_html = run_chapter(path)
    record, html = run_chapter(path, exercise)
    # A sentence that merely repeats the setting is no result.
    assert list_changed_results(record, baseline) - {f"{path.stem}.said: {exercise.name}"}
    notice = "Changed from the book's settings"
    assert notice not in baseline_html
    if exercise.name:
        assert f"{notice}:</strong> {exercise.name}." in html


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Divide `C` by two.", "neither of the two forms"),
        ("Set `y = 3` in the first cell.", "0 lines match 'y'"),
        ("After `z = 1`, add `z = 2`.", "0 lines match 'z = 1'"),
        ("After `x = 1`, add `x = 2`.", "2 lines match 'x = 1'"),
    ],
)
def test_invalid_exercise_is_rejected(text, message):
    with pytest.raises(ValueError, match=message):
        apply_exercise(parse_exercise(text), ["x = 1", "y = 2\nx = 1"])
