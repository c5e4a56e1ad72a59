"""A user's own learners and recommenders, named in a Python file (manual: building)."""

import re
import runpy
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from musicrepro import feedback, similarity
from musicrepro.errors import InputError, format_names, require_model
from musicrepro.feedback import Recommender
from musicrepro.feedback.methods import BUILTIN_METHODS as FEEDBACK_METHODS
from musicrepro.similarity import Method
from musicrepro.similarity.learners.base import TripletLearner
from musicrepro.similarity.methods import BUILTIN_METHODS as SIMILARITY_METHODS

#: For each variable that the file may define, the types that belong in the other one.
_REJECTED_TYPES = {"LEARNERS": (Recommender,), "RECOMMENDERS": (Method, TripletLearner)}
_BUILTIN_NAMES = {method.name for method in SIMILARITY_METHODS} | {method.name for method in FEEDBACK_METHODS}


def read_methods(path: Path) -> dict[str, dict[str, Any]]:
    """Execute the file, and return its ``LEARNERS`` and ``RECOMMENDERS`` under those keys.

    The file is executed and not imported, so each call sees its current content, and its classes are
    pickled by value for the workers.

    Raises:
        InputError: If the file is missing, raises an exception, or defines no valid method.
    """
    if not path.is_file():
        raise InputError(f"{path} is not a file. --method takes a Python file.")
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # it may import sibling modules
    try:
        namespace = runpy.run_path(str(path), run_name="own_methods")
    except (Exception, SystemExit) as error:
        location = _find_last_frame(path.parent, "".join(traceback.format_exception(error)))
        raise InputError(f"{location or path}: {type(error).__name__}: {error}") from error
    registries = {variable: namespace.get(variable, {}) for variable in _REJECTED_TYPES}
    if not all(isinstance(methods, Mapping) for methods in registries.values()) or not any(
        registries.values()
    ):
        raise InputError(f'{path} must define LEARNERS or RECOMMENDERS, as in LEARNERS = {{"Mine": Mine()}}.')
    for variable, methods in registries.items():
        _validate_methods(path, variable, methods)
    return {
        variable: {_make_display_name(str(name)): method for name, method in methods.items()}
        for variable, methods in registries.items()
    }


def locate_plugin_error(path: Path, traceback_text: str) -> str | None:
    """Describe which of the file's methods a traceback comes from, and where; None if from none."""
    model_types = {
        name: type(getattr(method, "learner", method))
        for methods in read_methods(path).values()
        for name, method in methods.items()
    }
    exports = [*vars(similarity).values(), *vars(feedback).values()]
    builtin_types = {value for value in exports if isinstance(value, type)}
    # `parallel_map` adds a note "During: <task>" to an exception.
    failed_names = [
        name
        for name, model_type in model_types.items()
        if model_type not in builtin_types
        and re.search(rf"^During: .*\b{model_type.__name__}\b", traceback_text, re.MULTILINE)
    ]
    location = _find_last_frame(path.parent, traceback_text)
    if not failed_names and not location:
        return None
    return f"Your method {' or '.join(map(repr, failed_names or model_types))} failed in {location or path}"


def _validate_methods(path: Path, variable: str, methods: Mapping[Any, Any]) -> None:
    for name, method in methods.items():
        require_model(getattr(method, "learner", method), f"{path}: {name!r}")
    if rejected := [
        name for name, method in methods.items() if isinstance(method, _REJECTED_TYPES[variable])
    ]:
        raise InputError(
            f"{path}: {format_names(rejected)} cannot be in {variable}. "
            "LEARNERS learn from votes, and RECOMMENDERS from ratings."
        )


def _make_display_name(name: str) -> str:
    """Add a suffix to the name of a built-in method or of its variant, which it would replace in a table."""
    return f"{name} (yours)" if name.partition(", ")[0] in _BUILTIN_NAMES else name


def _find_last_frame(directory: Path, traceback_text: str) -> str | None:
    """Return the file and line of the innermost frame whose file is in ``directory``."""
    frames = re.findall(r'File "(.+)", line (\d+)', traceback_text)
    locations = [f"{file}, line {line}" for file, line in frames if Path(file).parent == directory]
    return locations[-1] if locations else None
