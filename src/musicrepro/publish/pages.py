"""Read a page as a notebook, execute it, and prepare it for the site."""

import ast
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jupytext
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode
from papermill import PapermillExecutionError

from musicrepro.datasets.own_methods import locate_plugin_error
from musicrepro.errors import BuildError
from musicrepro.publish import privacy
from musicrepro.publish.kernels import KERNELSPEC, Kernel

_PRINT_LAST_TRACEBACK = "import sys, traceback; print(*traceback.format_exception(sys.last_exc), sep='')"
_CLOSING_HEADING = re.compile(r"^## (The paper's claims|Things to try)$", re.MULTILINE)
_SELF_EXPLANATORY_ERRORS = ("InputError", "OSError", "MemoryError")


def is_chapter(source: Path) -> bool:
    """Return whether a page runs experiments on the edition's data."""
    return source.parent.name == "notebooks"


def is_summary(source: Path) -> bool:
    """Return whether a page reads the chapters' results. Pages that are neither belong to the manual."""
    return source.parent.name == "book"


def read_page(source: Path, parameters: Mapping[str, Any]) -> NotebookNode:
    """Return the notebook, with ``parameters`` written into its parameters cell.

    papermill would inject a second cell, which would override whatever a reader sets in the first.
    """
    notebook = jupytext.read(source, fmt="py:percent")
    declared_names = set()
    for cell in notebook.cells:
        if "parameters" not in cell.metadata.get("tags", []):
            continue
        code = cell.source
        for node in ast.parse(code).body:
            if isinstance(node, ast.Assign) and (name := ast.unparse(node.targets[0])) in parameters:
                value = parameters[name]
                assignment = f'{name} = "{value}"' if isinstance(value, str) else f"{name} = {value!r}"
                cell.source = cell.source.replace(ast.get_source_segment(code, node), assignment, 1)
                declared_names.add(name)
    if is_chapter(source) and "edition" not in declared_names:
        raise BuildError(f"{source.stem} has no cell tagged 'parameters' that sets `edition`.")
    return notebook


def execute_page(
    name: str,
    notebook: NotebookNode,
    kernel: Kernel,
    environment: Mapping[str, str],
    method_file: Path | None,
) -> NotebookNode:
    """Return the executed notebook. ``method_file`` is the user's ``--method`` file, if there is one."""
    try:
        notebook = kernel.run_notebook(notebook, environment, privacy.DIVERT_STDOUT if method_file else "")
    except PapermillExecutionError as error:
        cause = f"{error.ename}: {error.evalue}"
        if method_file:
            traceback_text = kernel.evaluate_code(_PRINT_LAST_TRACEBACK)
            if location := locate_plugin_error(method_file, traceback_text):
                raise BuildError(f"{location}. {cause}") from error
        if error.ename in _SELF_EXPLANATORY_ERRORS:
            raise BuildError(f"{name} failed: {error.evalue or error.ename}") from error
        cell_number = sum(cell.cell_type == "code" for cell in notebook.cells[: error.cell_index])
        raise BuildError(f"{name} failed in code cell {cell_number}:\n\n{error.source}\n\n{cause}") from error
    except (DeadKernelError, RuntimeError, TimeoutError) as error:  # the last two during startup
        raise BuildError(f"The kernel of {name} died. Was it killed, or out of memory?") from error
    _normalize_notebook(notebook)
    for cell in _get_code_cells(notebook):
        cell.outputs = [output for output in cell.outputs if privacy.is_public(output, bool(method_file))]
    return notebook


def _normalize_notebook(notebook: NotebookNode) -> None:
    """Remove papermill's metadata, and number the cells as a new kernel would."""
    notebook.metadata = {"kernelspec": KERNELSPEC, "language_info": notebook.metadata.language_info}
    for cell in notebook.cells:
        cell.metadata = {key: cell.metadata[key] for key in ("tags", "jupyter") if cell.metadata.get(key)}
    for execution_count, cell in enumerate(_get_code_cells(notebook), 1):
        for node in (cell, *cell.outputs):
            if "execution_count" in node:
                node.execution_count = execution_count


def drop_claims_and_exercises(notebook: NotebookNode) -> None:
    """Truncate an executed chapter at the first of these two sections, which end every chapter."""
    for index, cell in enumerate(notebook.cells):
        if cell.cell_type == "markdown" and (heading := _CLOSING_HEADING.search(cell.source)):
            cell.source = cell.source[: heading.start()]
            del notebook.cells[index + 1 :]
            return


def tag_hidden_cells(notebook: NotebookNode, shows_code: bool) -> None:
    """Collapse on the site the cells that JupyterLab collapses, or remove their code if not ``shows_code``."""
    for cell in _get_code_cells(notebook):
        tags = cell.metadata.get("tags", [])
        is_hidden = cell.metadata.get("jupyter", {}).get("source_hidden", False)
        if is_hidden and shows_code and not _has_only_page_calls(cell.source):
            cell.metadata.tags = [*tags, "hide-input"]
        elif is_hidden or ("parameters" in tags and not shows_code):
            cell.metadata.tags = [*tags, "remove-input"]


def _has_only_page_calls(code: str) -> bool:
    return all(ast.unparse(statement).startswith("page.") for statement in ast.parse(code).body)


def _get_code_cells(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]
