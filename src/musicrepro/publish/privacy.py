"""Keep the user's paths, and the output of the user's methods, off the site."""

import html
import sys
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from IPython import get_ipython
from nbformat import NotebookNode, from_dict

from musicrepro.report.extraction import METADATA_KEY

DIRECTORY_PLACEHOLDER = "clips"

#: Kernel code. Afterwards only the ``print`` calls in a notebook's own cells reach its outputs.
DIVERT_STDOUT = "from musicrepro.publish.privacy import divert_stdout\nprint = divert_stdout()"

_notebook_stdout: Any = sys.stdout


def divert_stdout() -> Any:
    """Send the kernel's stdout to the terminal, and return a ``print`` that still writes to the notebook."""

    def print_to_notebook(*values: object, **options: Any) -> None:
        _notebook_stdout.set_parent(get_ipython().get_parent())  # the running cell
        print(*values, **{"file": _notebook_stdout, "flush": True} | options)

    sys.stdout = sys.__stdout__
    return print_to_notebook


def is_public(output: NotebookNode, has_user_methods: bool) -> bool:
    """Return whether a cell's output may be published."""
    if output.output_type == "stream":
        return output.name == "stdout"  # warnings name local paths
    if output.output_type == "display_data" and has_user_methods:
        return METADATA_KEY in output.metadata  # shown through the page, not by a method's display() or plot
    return True


def redact_paths(value: Any, paths: Collection[Path]) -> Any:
    """Return a copy of a text or a notebook with base names for files, and a placeholder for directories."""
    replacements = {}
    for path in sorted(paths, key=lambda path: -len(str(path))):
        public_name = DIRECTORY_PLACEHOLDER if path.is_dir() else path.name
        for escape in (str, html.escape, lambda text: repr(text)[1:-1]):
            replacements[escape(str(path))] = escape(public_name)
    return _replace_recursively(value, replacements)


def _replace_recursively(value: Any, replacements: Mapping[str, str]) -> Any:
    if isinstance(value, Mapping):
        return from_dict({key: _replace_recursively(item, replacements) for key, item in value.items()})
    if isinstance(value, list):
        return [_replace_recursively(item, replacements) for item in value]
    if isinstance(value, str):
        for old, new in replacements.items():
            value = value.replace(old, new)
    return value
