"""Compile numba kernels. Importing numba is slow, so import this module only where a kernel is needed."""

from collections.abc import Callable
from typing import Any

import numba


def compile_kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return ``numba.njit(**options)``, with numba's disk cache if it has a writable directory."""

    options["no_cfunc_wrapper"] = True  # No kernel is passed as a value, and the wrapper is slow to compile.

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # "no locator available": the install and home directories are read-only
            return numba.njit(**options)(function)

    return decorate
