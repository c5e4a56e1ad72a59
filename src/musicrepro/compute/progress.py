"""Progress display for slow steps, on stderr."""

import threading
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm  # tqdm.auto would need ipywidgets in a kernel, and a build could not relay its widgets

DEFAULT_OPTIONS = {
    "bar_format": "{desc}: {n_fmt}/{total_fmt} [{elapsed}<{remaining}]",
    "delay": 2,
    "leave": False,
    "mininterval": 0.5,
    "miniters": 0,
    "position": 0,  # nested steps share one line, since a notebook cannot move the cursor up
}

in_worker = ContextVar("in_worker", default=False)


class ProgressBar(tqdm):
    """A tqdm bar that appears only in a slow step, and never in a worker."""

    monitor_interval = 0

    def __init__(self, iterable: Iterable[Any] | None = None, **options: Any) -> None:
        super().__init__(iterable, disable=in_worker.get(), **DEFAULT_OPTIONS | options)


ProgressBar.set_lock(threading.RLock())  # the default is a semaphore, which a killed kernel would leak


def track_progress[T](items: Iterable[T], label: str, total: int | None = None) -> Iterator[T]:
    """Yield ``items``, and show their count and the remaining time if the loop is slow."""
    yield from ProgressBar(items, desc=label, total=total)
