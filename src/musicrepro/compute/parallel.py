"""Run tasks on joblib's workers, with results that do not depend on the worker count."""

import contextlib
import functools
import os
import threading
import time
import traceback
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import joblib
import psutil
from threadpoolctl import ThreadpoolController

from musicrepro.compute.cache import Call
from musicrepro.compute.progress import in_worker, track_progress
from musicrepro.compute.source_hash import hash_source
from musicrepro.errors import InputError

JOBS_FILE_VARIABLE = "MUSICREPRO_JOBS_FILE"  # a build updates this file as other chapters free their cores
_WORKER_MODULES = ["musicrepro.datasets"]  # the top layer of the code that workers run


def parallel_map[R](
    function: Callable[..., R], tasks: Iterable[tuple[Any, ...]], label: str = "Working"
) -> list[R]:
    """Call ``function(*task)`` for each task on the active joblib backend, and return the results in order.

    ``MUSICREPRO_JOBS`` sets the worker count (default: every core). Each task gets one BLAS thread,
    so its result does not depend on that count. A `ConvergenceWarning` is raised as an error.
    """
    calls = dict(enumerate(Call(function, task, {}) for task in tasks))
    # Stored results take no time, and would distort the estimate of the remaining time.
    pending = {index: call for index, call in calls.items() if not call.is_stored()}
    results: dict[int, R] = {}
    try:
        for result_by_index in track_progress(_run_available_calls(pending), label, len(pending)):
            results |= result_by_index
        return [
            results[index] if index in results else _run_single_threaded(call)
            for index, call in calls.items()
        ]
    except Exception as error:
        error.add_note(f"During: {label}")
        raise


def _run_available_calls[R](calls: dict[int, Call[R]]) -> Iterator[dict[int, R]]:
    """Run the calls in this process until several workers are allowed, and the rest on those workers."""
    queue = deque(calls.items())
    source_hash = hash_source(_WORKER_MODULES)
    # After an edit, workers would load other code than this process has.
    must_stay_local = source_hash is None or in_worker.get()
    while queue and (must_stay_local or _get_worker_count() == 1 or len(queue) == 1):
        yield _run_if_available(*queue.popleft())
    if queue:
        parallel = joblib.Parallel(
            _get_worker_count(),
            return_as="generator",
            initializer=_exit_with_parent,
            initargs=(os.getpid(),),
        )
        yield from parallel(joblib.delayed(_run_in_worker)(source_hash, index, call) for index, call in queue)


def _run_if_available[R](index: int, call: Call[R]) -> dict[int, R]:
    """Skip a call that another process is running, so that chapters with the same tasks divide them."""
    return {} if call.is_running() else {index: _run_single_threaded(call)}


def _get_worker_count() -> int:
    jobs_file = os.environ.get(JOBS_FILE_VARIABLE)
    jobs = Path(jobs_file).read_text() if jobs_file else os.environ.get("MUSICREPRO_JOBS") or "-1"
    if not jobs.removeprefix("-").isdecimal() or not int(jobs):
        raise InputError(f"MUSICREPRO_JOBS must be a number of workers, not {jobs!r}.")
    return int(jobs)


def _exit_with_parent(parent_pid: int) -> None:
    """Exit with the parent process. The workers of a killed kernel would otherwise remain for minutes."""

    def watch_parent() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_pid)  # on Windows, os.getppid() does not change when it exits
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch_parent, daemon=True).start()


def _run_in_worker[R](parent_hash: str, index: int, call: Call[R]) -> dict[int, R]:
    if (worker_hash := _get_worker_source_hash()) != parent_hash:
        raise InputError(
            f"Worker source hash {worker_hash} does not match {parent_hash}. "
            "Install the same version of musicrepro on all workers, and restart them."
        )
    try:
        with in_worker.set(True):
            return _run_if_available(index, call)
    except Exception as error:
        for frame, line_number in traceback.walk_tb(error.__traceback__):
            # Code that was pickled by value, such as a user's method, has lost its file name.
            if frame.f_code.co_filename.startswith("<") and "__file__" in frame.f_globals:
                error.add_note(f'File "{frame.f_globals["__file__"]}", line {line_number}')
        raise


@functools.cache
def _get_worker_source_hash() -> str | None:
    return hash_source(_WORKER_MODULES)


def _run_single_threaded[R](call: Call[R]) -> R:
    from sklearn.exceptions import ConvergenceWarning  # slow to import

    with _get_threadpool_controller().limit(limits=1), warnings.catch_warnings():
        warnings.simplefilter("error", ConvergenceWarning)
        return call.run()


@functools.cache
def _get_threadpool_controller() -> ThreadpoolController:
    return ThreadpoolController()
