"""Exceptions whose messages are shown to the user without a traceback, and argument validators."""

import math
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any

MAX_NAMES_SHOWN = 5


class InputError(ValueError):
    """A file, download or option is invalid."""


class BuildError(RuntimeError):
    """A notebook or the site failed to build."""


def require_at_least(minimum: float, /, *, integer: bool = False, **arguments: Any) -> None:
    """Raise `InputError` if a keyword argument is not finite or is below ``minimum``."""
    for name, value in arguments.items():
        if not (_is_finite_number(value, integer) and value >= minimum):
            kind = "an integer" if integer else "a number"
            raise InputError(f"{name} must be {kind} of at least {minimum:g}, not {value!r}.")


def require_positive(**arguments: Any) -> None:
    """Raise `InputError` if a keyword argument is not a finite number above zero."""
    for name, value in arguments.items():
        if not (_is_finite_number(value) and value > 0):
            raise InputError(f"{name} must be a positive, finite number, not {value!r}.")


def require_one_of(options: Collection[Any], /, **arguments: Any) -> None:
    """Raise `InputError` if a keyword argument is not in ``options``."""
    for name, value in arguments.items():
        if value not in tuple(options):
            raise InputError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")


def require_model(model: Any, name: str) -> None:
    """Raise `InputError` unless ``model`` is an instance with ``fit`` and ``predict``."""
    if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise InputError(f"{name} must be an object with fit and predict, not {model!r}.")


def format_names(names: Iterable[Any]) -> str:
    """Quote the first `MAX_NAMES_SHOWN` names and count the others."""
    quoted = [repr(str(name)) for name in names]
    omitted_count = len(quoted) - MAX_NAMES_SHOWN
    return ", ".join(quoted[:MAX_NAMES_SHOWN]) + (f" and {omitted_count:,} more" if omitted_count > 0 else "")


def _is_finite_number(value: Any, integer: bool = False) -> bool:
    number_type = Integral if integer else Real
    return isinstance(value, number_type) and not isinstance(value, bool) and math.isfinite(value)
