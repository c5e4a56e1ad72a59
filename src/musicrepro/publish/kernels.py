"""Jupyter kernels that run in this environment's Python, and exit with the build."""

import contextlib
import logging
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat
import papermill
import psutil
from jupyter_client import AsyncKernelClient, AsyncKernelManager
from jupyter_client.kernelspec import KernelSpec
from jupyter_core.utils import run_sync

from musicrepro.compute.cache import get_cache_directory
from musicrepro.compute.parallel import JOBS_FILE_VARIABLE
from musicrepro.datasets.download import get_data_directory

KERNELSPEC = {"name": "python3", "display_name": "Python 3 (ipykernel)", "language": "python"}
_KERNEL_COMMAND = [
    sys.executable,
    "-m",
    "ipykernel_launcher",
    "--f={connection_file}",
    "--log-level=CRITICAL",
    "--IPKernelApp.capture_fd_output=False",  # what workers and C libraries print goes to the terminal only
    "--HistoryManager.enabled=False",
]
# The experiments allocate and free many temporary arrays. By default glibc returns their pages to the system.
_ALLOCATOR_SETTINGS = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**27)}
_GC_THRESHOLD = 100_000  # allocations between collections; the default spends seconds on long-lived objects
_MAX_SOCKET_PATH_BYTES = 100  # on every Unix

_logger = logging.getLogger("papermill")
_logger.setLevel(logging.CRITICAL)  # the build reports failures itself


class Kernel:
    """A running kernel. It is reused for several pages, since importing the libraries takes seconds.

    Attributes:
        directory: Its working directory, which also holds its temporary files.
        progress: The current text of its progress bar, or an empty string.
    """

    def __init__(self, directory: Path) -> None:
        directory.mkdir()
        self.directory = directory
        self.progress = ""
        self.jobs_file = directory / "jobs"
        self.jobs_file.write_text("1")
        self._manager = _KernelManager(
            connection_file=str(directory / "kernel.json"), log=_logger, client_factory=_KernelClient
        )
        # Unix sockets can neither collide with another kernel's ports, nor be read by other users.
        if os.name == "posix" and len(os.fsencode(directory / "k-1")) <= _MAX_SOCKET_PATH_BYTES:
            self._manager.transport = "ipc"
            self._manager.ip = str(directory / "k")
        run_sync(self._manager.start_kernel)(cwd=directory, env=self._get_environment())
        self._process = psutil.Process(self._manager.provisioner.pid)  # type: ignore[union-attr]

    def _get_environment(self) -> dict[str, str]:
        return {
            **_ALLOCATOR_SETTINGS,
            **os.environ,
            JOBS_FILE_VARIABLE: str(self.jobs_file),
            # A relative path would resolve against the kernel's working directory.
            "MUSICREPRO_DATA": str(get_data_directory().absolute()),
            "MUSICREPRO_CACHE": str(get_cache_directory().absolute()),
            **dict.fromkeys(("TMPDIR", "JOBLIB_TEMP_FOLDER", "IPYTHONDIR"), str(self.directory)),
            **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
        }

    def set_worker_count(self, worker_count: int) -> None:
        """Set how many workers the kernel's experiments may use from now on."""
        with self.jobs_file.open("r+") as file:  # without truncating, so that no reader sees an empty file
            file.write(f"{worker_count:05}")

    def run_notebook(
        self, notebook: nbformat.NotebookNode, environment: Mapping[str, str], setup_code: str = ""
    ) -> nbformat.NotebookNode:
        """Add ``environment``, empty the namespace, run ``setup_code``, and return the executed notebook."""
        setup_cell = nbformat.v4.new_code_cell(
            "import gc, os\n"
            f"gc.set_threshold({_GC_THRESHOLD})\n"
            f"os.environ.update({dict(environment)!r})\n"
            f"os.chdir({str(self.directory)!r})\n"
            f"%reset_selective -f .\n{setup_code}"  # %reset would add a slow garbage collection
        )
        executed = self._run_cells([setup_cell, *notebook.cells])
        del executed.cells[0]
        return executed

    def evaluate_code(self, code: str) -> str:
        """Run ``code`` in the current namespace, and return what it prints."""
        (cell,) = self._run_cells([nbformat.v4.new_code_cell(code)]).cells
        return "".join(output.get("text", "") for output in cell.outputs)

    def _run_cells(self, cells: list[nbformat.NotebookNode]) -> nbformat.NotebookNode:
        self.progress = ""
        return papermill.execute_notebook(
            nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": KERNELSPEC}),
            None,
            km=self._manager,
            progress_bar=False,
            stderr_file=self,
            coalesce_streams=True,  # how a kernel splits printed text depends on timing
        )

    def write(self, text: str) -> None:
        """Receive the kernel's stderr from papermill. tqdm starts each update with a carriage return."""
        if "\r" in text:
            self.progress = text.rpartition("\r")[2].partition("\n")[0].strip()

    def flush(self) -> None:
        """Complete the file interface that papermill expects."""

    def kill(self) -> None:
        """Kill the kernel and its workers."""
        with contextlib.suppress(psutil.NoSuchProcess):
            for process in [self._process, *self._process.children(recursive=True)]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()

    def close(self) -> None:
        """Close the sockets, once no page is running. Garbage collection would block on them."""
        self._manager.close_client()
        run_sync(self._manager.cleanup_resources)()


class _KernelClient(AsyncKernelClient):
    """Connects once. papermill would connect for each notebook, which includes a wait of 0.2 seconds."""

    _is_ready = False

    def start_channels(self, *args: Any, **options: Any) -> None:
        if not self._is_ready:
            super().start_channels(*args, **options)

    async def wait_for_ready(self, timeout: float | None = None) -> None:
        if not self._is_ready:
            await super().wait_for_ready(timeout)
            self._is_ready = True


class _KernelManager(AsyncKernelManager):
    """Ignores installed kernelspecs, and has a single client, which papermill leaves open."""

    _client: Any = None

    @property
    def kernel_spec(self) -> KernelSpec:
        return KernelSpec(argv=_KERNEL_COMMAND, language="python")

    def client(self, **options: Any) -> Any:
        self._client = self._client or super().client(**options)
        return self._client

    def close_client(self) -> None:
        if self._client is not None:
            self._client.stop_channels()
