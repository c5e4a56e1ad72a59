"""Cache experiments on disk, keyed by their arguments, source code and library versions."""

import contextlib
import functools
import hashlib
import inspect
import io
import os
import pickle
import sys
import time
import types
import warnings
from collections.abc import Callable, Mapping
from datetime import timedelta
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from musicrepro.compute.source_hash import hash_source

LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "numba", "av")
MAX_CACHE_BYTES = 2_000_000_000
MAX_IDLE_TIME = timedelta(days=30)
_STORE_NAME = "musicrepro-store"  # the rest of the cache directory may be the user's, and is never pruned
_VERSIONED_PACKAGES = {
    "musicrepro",
    "numpy",
    "scipy",
    "pandas",
    "sklearn",
    "pyarrow",
    *sys.stdlib_module_names,
}
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_CACHED_FUNCTIONS: set[Callable[..., Any]] = set()


def get_cache_directory() -> Path:
    """Return ``MUSICREPRO_CACHE``, or a directory in the user's cache."""
    default = user_cache_path("musicrepro") / "experiments"
    return Path(os.environ.get("MUSICREPRO_CACHE") or default).expanduser()


def cached[**P, R](experiment: Callable[P, R]) -> Callable[P, R]:
    """Cache the results of ``experiment`` on disk.

    A call is not cached if its arguments hold a model with no fixed seed, or code from outside the
    versioned packages, whose edits could not be detected. An argument with a ``cache_key``
    attribute is hashed by that attribute.
    """

    @functools.wraps(experiment)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        return Call(wrapper, args, kwargs).run()

    _CACHED_FUNCTIONS.add(wrapper)
    return wrapper


class Call[R]:
    """A function call that can be sent to a worker. If the function is `cached`, it holds the cache key."""

    def __init__(self, function: Callable[..., R], args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> None:
        self._function = function
        self._args = args
        self._kwargs = kwargs
        self._has_cache = function in _CACHED_FUNCTIONS
        self.key = _compute_key(function, args, kwargs) if self._has_cache else None

    @property
    def result_path(self) -> Path:
        """The cache file, in the layout that `joblib.Memory` prunes. Requires a key."""
        return get_cache_directory() / _STORE_NAME / self._function.__name__ / str(self.key) / "output.pkl"

    @property
    def lock_path(self) -> Path:
        return self.result_path.with_name("lock")

    def is_stored(self) -> bool:
        """Return whether the cache holds a result."""
        return self.key is not None and self.result_path.exists()

    def is_running(self) -> bool:
        """Return whether another process is computing the result, so that `run` would block."""
        if self.key is None or not self.lock_path.exists():
            return False
        try:
            with FileLock(self.lock_path, blocking=False):
                return False
        except OSError as error:  # other than a timeout: the cache is read-only
            return isinstance(error, TimeoutError)

    def run(self) -> R:
        """Return the stored result, or compute and store it."""
        if self.key is None:
            return self._compute()
        pickled_result = _read_result(self.result_path) or self._compute_and_store()
        # Unpickle a fresh result too: later keys hash it, and must be equal for a cold and a warm cache.
        return pickle.loads(pickled_result)

    def _compute(self) -> R:
        function = self._function.__wrapped__ if self._has_cache else self._function  # type: ignore[attr-defined]
        return function(*self._args, **self._kwargs)

    def _compute_and_store(self) -> bytes:
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError):  # a read-only cache only costs time
                _prune_store(get_cache_directory() / _STORE_NAME, hour=time.time() // 3600)
                stack.enter_context(FileLock(self.lock_path))  # concurrent callers wait for one run
            if pickled_result := _read_result(self.result_path):
                return pickled_result
            pickled_result = pickle.dumps(self._compute())
            if hash_source([self._function.__module__]) is not None:  # not edited during the run
                with contextlib.suppress(OSError):
                    self.result_path.write_bytes(hashlib.sha256(pickled_result).digest() + pickled_result)
            return pickled_result


def _compute_key(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> str | None:
    """Return the cache key of a call, or None if it must not be cached."""
    bound = inspect.signature(function).bind(*args, **kwargs)
    bound.apply_defaults()
    arguments = {name: getattr(value, "cache_key", value) for name, value in bound.arguments.items()}
    modules = _find_modules_if_deterministic(arguments)
    if modules is None:
        return None
    source_hash = hash_source({function.__module__, *modules})
    if source_hash is None:
        warnings.warn("musicrepro was edited. Restart Python to use the edit and the cache.", stacklevel=1)
        return None
    return joblib.hash((function.__module__, source_hash, _get_versions(), arguments))


def _read_result(path: Path) -> bytes | None:
    """Return a pickled result, or None if it is absent, corrupt or still being written."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # pruning reads the access time, which many file systems do not update
    pickled_result = content[_CHECKSUM_BYTES:]
    return pickled_result if hashlib.sha256(pickled_result).digest() == content[:_CHECKSUM_BYTES] else None


@functools.cache
def _prune_store(store: Path, hour: float) -> None:
    """Delete the least recently used results, at most once for each value of ``hour``."""
    joblib.Memory(store, verbose=0).reduce_size(bytes_limit=MAX_CACHE_BYTES, age_limit=MAX_IDLE_TIME)


@functools.cache
def _get_versions() -> list[str]:
    # The prefix distinguishes equal versions that were built on different BLAS libraries.
    return [sys.version, sys.prefix, *(version(name) for name in LIBRARIES)]


def _find_modules_if_deterministic(arguments: Mapping[str, Any]) -> set[str] | None:
    """Return the modules whose code ``arguments`` hold, or None if equal arguments could give other results."""
    modules = set()

    class Inspector(pickle.Pickler):
        def reducer_override(self, obj: Any) -> Any:
            if isinstance(obj, type | types.FunctionType):
                modules.add(obj.__module__)
            elif isinstance(obj, np.random.Generator | np.random.RandomState) or _is_unseeded(obj):
                raise pickle.PicklingError
            return NotImplemented

    try:
        # As a namespace, so that an argument such as seed=None counts as unseeded too.
        call = types.SimpleNamespace(**arguments)
        Inspector(io.BytesIO(), protocol=5, buffer_callback=lambda _: None).dump(call)
    except pickle.PicklingError, AttributeError, TypeError:  # the last two: local classes, open files
        return None
    return modules if {str(module).split(".")[0] for module in modules} <= _VERSIONED_PACKAGES else None


def _is_unseeded(obj: object) -> bool:
    return any(getattr(obj, "__dict__", {}).get(name, 0) is None for name in ("random_state", "seed"))
