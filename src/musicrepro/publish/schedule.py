"""Distribute the pages and the cores of a build among a few kernels."""

import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Self

from musicrepro.compute.progress import ProgressBar
from musicrepro.publish.kernels import Kernel
from musicrepro.publish.pages import is_chapter

MAX_KERNELS = 6  # further cores go to their workers
REFRESH_SECONDS = 0.5


class KernelPool:
    """Runs pages concurrently on ``job_count`` cores. On exit it leaves no process and no temporary file.

    With few cores each page gets one, so no time goes into starting workers until a core is idle.
    """

    def __init__(self, job_count: int) -> None:
        self._job_count = job_count
        # Windows locks a process's working directory for a moment after it exits.
        self._directory = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._executor = ThreadPoolExecutor(min(job_count, MAX_KERNELS))
        self._kernels: dict[int, Kernel] = {}  # by thread id, since a kernel's sockets belong to one thread
        self._running_pages: dict[Kernel, Path] = {}
        self._queued_count = 0
        self._lock = threading.Lock()
        self._is_closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        with self._lock:
            self._is_closed = True
            for kernel in self._kernels.values():
                kernel.kill()
        self._executor.shutdown(cancel_futures=True)
        for kernel in self._kernels.values():
            kernel.close()
        self._directory.cleanup()

    def map_pages[R](
        self, run_page: Callable[[Path, Kernel], R], pages: Sequence[Path], progress_bar: ProgressBar
    ) -> Iterator[tuple[Path, R]]:
        """Start ``pages`` in order, and yield each with its result as it finishes."""
        self._queued_count = len(pages)
        futures = {self._executor.submit(self._run_on_kernel, run_page, page): page for page in pages}
        while futures:
            finished = wait(futures, REFRESH_SECONDS, FIRST_COMPLETED).done
            progress_bar.set_postfix_str(self._describe_running_pages(), refresh=False)
            progress_bar.update(len(finished))
            for future in finished:
                yield futures.pop(future), future.result()

    def _describe_running_pages(self) -> str:
        with self._lock:
            return "; ".join(
                f"{page.stem} ({kernel.progress})" if kernel.progress else page.stem
                for kernel, page in self._running_pages.items()
            )

    def _run_on_kernel[R](self, run_page: Callable[[Path, Kernel], R], page: Path) -> R:
        thread_id = threading.get_ident()
        with self._lock:
            if self._is_closed:
                raise RuntimeError("The kernel pool is closed.")
            if thread_id not in self._kernels:
                self._kernels[thread_id] = Kernel(Path(self._directory.name, str(len(self._kernels))))
            kernel = self._kernels[thread_id]
            self._running_pages[kernel] = page
            self._queued_count -= 1
            self._assign_cores()
        try:
            return run_page(page, kernel)
        finally:
            with self._lock:
                del self._running_pages[kernel]
                self._assign_cores()

    def _assign_cores(self) -> None:
        page_count = min(len(self._running_pages) + self._queued_count, self._job_count, MAX_KERNELS)
        for index, (kernel, page) in enumerate(self._running_pages.items()):
            core_count = len(range(index, self._job_count, page_count))  # round robin
            # The other pages take less time than starting workers would.
            kernel.set_worker_count(core_count if is_chapter(page) else 1)
