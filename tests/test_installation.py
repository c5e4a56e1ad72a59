"""`.python-version` is the one source of the Python version."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.specifiers import SpecifierSet

ROOT = Path(__file__).parents[1]
PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()

requires_make = pytest.mark.skipif(not shutil.which("make"), reason="requires make")


def run_make(directory, *arguments):
    """Print the commands of `make book` in a copy of the build files."""
    for name in ("Makefile", ".python-version", "pyproject.toml", "constraints.txt"):
        shutil.copy2(ROOT / name, directory)
    command = ["make", "--dry-run", "book", *arguments]
    environment = {"PATH": os.environ["PATH"]}
    return subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True)


def test_package_and_conda_environment_require_only_that_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    versions = [f"3.{minor}" for minor in range(30)]
    assert list(SpecifierSet(project["requires-python"]).filter(versions)) == [PYTHON_VERSION]
    environment = yaml.safe_load((ROOT / "environment.yml").read_text())
    assert f"python={PYTHON_VERSION}" in environment["dependencies"]


@requires_make
def test_make_reports_missing_interpreter_in_one_line(tmp_path):
    result = run_make(tmp_path, "PYTHON=missing-python")
    (message,) = result.stderr.splitlines()
    assert result.returncode != 0
    assert f"uv python install {PYTHON_VERSION}" in message


@requires_make
@pytest.mark.parametrize(("venv_version", "is_replaced"), [("3.11", True), (PYTHON_VERSION, False)])
def test_make_replaces_venv_of_other_version(tmp_path, venv_version, is_replaced):
    scripts = tmp_path / ".venv" / "bin"
    scripts.mkdir(parents=True)
    (scripts / "pip").touch()
    (scripts / "python").write_text(f"#!/bin/sh\necho {venv_version}\n")
    (scripts / "python").chmod(0o755)
    (tmp_path / ".venv" / "installed-book").touch()
    commands = run_make(tmp_path, f"PYTHON={sys.executable}").stdout
    assert ("venv --clear" in commands) == is_replaced
    assert ("pip install" in commands) == is_replaced
    assert "musicrepro build" in commands
