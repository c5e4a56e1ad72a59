"""JupyterLab's pairing of sources and outputs, under the jupytext settings of pyproject.toml."""

import os
import shutil
from pathlib import Path

import jupytext
import nbformat

ROOT = Path(__file__).parents[1]


def test_uploaded_chapter_and_source_of_same_name_both_open(tmp_path):
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    source = tmp_path / "sampling.py"
    source.write_text("# %%\nsource = 1\n")
    os.utime(source, (1e9, 1e9))
    uploaded = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("uploaded = 1")])
    nbformat.write(uploaded, tmp_path / "sampling.ipynb")
    manager = jupytext.TextFileContentsManager(root_dir=str(tmp_path))
    for name, expected in (("sampling.ipynb", "uploaded = 1"), ("sampling.py", "source = 1")):
        model = manager.get(name, type="notebook")
        assert model["content"].cells[0].source == expected
        manager.save(model, name)
    assert "source = 1" in (tmp_path / "sampling.outputs.ipynb").read_text()
    assert "uploaded = 1" in (tmp_path / "sampling.ipynb").read_text()
