"""The sources of the pages, which must read as well in JupyterLab and on GitHub as on the site."""

import re
from pathlib import Path

import jupytext
import pytest
from jupytext.config import load_jupytext_config

from musicrepro.datasets.editions import EDITIONS

ROOT = Path(__file__).parents[1]
CHAPTERS = sorted(ROOT.glob("notebooks/*.py"))
NOTEBOOKS = [*CHAPTERS, *sorted(ROOT.glob("book/**/*.py"))]
PAGES = [*NOTEBOOKS, *sorted(ROOT.glob("book/**/*.md"))]


def parametrize_paths(paths):
    return pytest.mark.parametrize("path", paths, ids=[path.stem for path in paths])


def read_code_cells(path):
    return [cell for cell in jupytext.read(path).cells if cell.cell_type == "code"]


@parametrize_paths(CHAPTERS)
def test_a_chapter_has_one_visible_settings_cell_and_no_other_tag(path):
    (cell,) = (cell for cell in read_code_cells(path) if cell.metadata.get("tags"))
    assert (cell.metadata.tags, "jupyter" in cell.metadata) == (["parameters"], False)
    own_editions = [name for name, edition in EDITIONS.items() if path.stem in edition.extra_chapters]
    assert cell.source.startswith(f'edition = "{[*own_editions, "demo"][0]}"')


@parametrize_paths(NOTEBOOKS)
def test_a_notebook_has_no_myst_role_or_directive(path):
    assert re.findall(r"\{[a-z:-]+\}`|(?:```|:::)\{|^# \([\w-]+\)=$", path.read_text("utf-8"), re.M) == []


@parametrize_paths(NOTEBOOKS)
def test_saving_a_notebook_does_not_change_its_source(path):
    config = load_jupytext_config(str(path))
    text = path.read_text("utf-8")
    assert (
        jupytext.writes(jupytext.reads(text, "py:percent", config=config), "py:percent", config=config)
        == text
    )


@parametrize_paths(PAGES)
def test_a_link_names_a_file_of_the_checkout(path):
    targets = re.findall(r"\]\(([\w./-]+\.(?:py|md|ipynb))[#)]", path.read_text("utf-8"))
    generated_page = "this-build.md"
    assert [to for to in targets if not (path.parent / to).exists() and Path(to).name != generated_page] == []
