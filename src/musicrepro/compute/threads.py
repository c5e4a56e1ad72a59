"""Thread control for fits, whose matrices are too small for BLAS's own threads to pay off."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401 (loads SciPy's BLAS, so that the cached controller finds it)
from threadpoolctl import ThreadpoolController

type BlockMapper = Callable[[Callable[[slice], Any], int, int], list[Any]]
"""``map_blocks(function, row_count, block_size)`` applies ``function`` to each slice of rows, in order."""


_caller_thread_count = ContextVar[int]("caller_thread_count")


@contextmanager
def limit_blas_threads() -> Iterator[int]:
    """Limit BLAS to one thread. Yield the thread count from before the outermost such limit."""
    controller = _get_blas_controller()
    current_count = min((library.num_threads for library in controller.lib_controllers), default=1)
    caller_count = _caller_thread_count.get(current_count)
    with _caller_thread_count.set(caller_count), controller.limit(limits=1):
        yield caller_count


@contextmanager
def open_block_mapper(*, use_threads: bool) -> Iterator[BlockMapper]:
    """Yield a `BlockMapper` with as many threads as the caller allows BLAS, which itself gets one."""
    with limit_blas_threads() as thread_count, ThreadPoolExecutor(thread_count) as pool:

        def map_blocks(function: Callable[[slice], Any], row_count: int, block_size: int) -> list[Any]:
            blocks = [slice(start, start + block_size) for start in range(0, row_count, block_size)]
            is_parallel = use_threads and thread_count > 1 and len(blocks) > 1
            return list(pool.map(function, blocks) if is_parallel else map(function, blocks))

        yield map_blocks


@cache
def _get_blas_controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
