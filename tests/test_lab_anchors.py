"""JupyterLab does not lowercase a heading's anchor as the site and GitHub do, so link targets declare theirs."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.py")), ids=lambda path: path.stem)
def test_linked_heading_declares_its_anchor(path):
    for target, anchor in re.findall(r"\]\(([\w./-]+\.md)#([\w-]+)\)", path.read_text("utf-8")):
        assert f'<div data-jupyter-id="{anchor}"></div>\n\n#' in (path.parent / target).read_text("utf-8")
