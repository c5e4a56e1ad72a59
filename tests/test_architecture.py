import ast
import subprocess
import sys
from pathlib import Path

import musicrepro

PACKAGE = Path(musicrepro.__file__).parent
LAYERS = [
    {"cli"},
    {"publish"},
    {"report"},
    {"chapters"},
    {"datasets"},
    {"similarity", "feedback"},
    {"audio", "statistics"},
    {"io", "compute"},
    {"errors", "arrays"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}


def list_imports(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_imports_run_one_way():
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py").split("_")[0]
        for top, *rest in list_imports(path):
            if top == "musicrepro" and (other := rest[0].split("_")[0]) != part:
                assert DEPTH[other] > DEPTH[part], f"{path} imports {other}"
            assert top != "matplotlib" or part == "report", f"{path} plots"


def test_notebooks_stand_below_the_build():
    notebooks = list((Path(__file__).parents[1] / "notebooks").glob("*.py"))
    assert notebooks
    for path in notebooks:
        assert not [
            name
            for name in list_imports(path)
            if name[:2] in (["musicrepro", "publish"], ["musicrepro", "cli"])
        ]


def test_the_command_line_starts_without_the_numerical_libraries():
    subprocess.run(
        [sys.executable, "-c", "import sys, musicrepro.cli; sys.exit('numpy' in sys.modules)"], check=True
    )
