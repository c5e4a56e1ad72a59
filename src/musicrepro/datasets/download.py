"""Resumable, checksummed downloads into a cache that may be read-only once it is filled."""

import contextlib
import hashlib
import os
import re
import sys
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from time import sleep

import requests
from filelock import FileLock
from platformdirs import user_cache_path
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from musicrepro.compute.progress import ProgressBar, track_progress
from musicrepro.errors import InputError
from musicrepro.io.files import hash_file

TIMEOUT_SECONDS = 60
CHUNK_BYTES = 100_000
RETRY_DELAYS_SECONDS = (1, 2, 4, 8, 15, 30, 60, 120, 240)  # after consecutive attempts without progress
MAX_INITIAL_RETRIES = 3  # before the first byte, so that a machine with no network fails quickly
MAX_RETRY_AFTER_SECONDS = 3600
_RETRYABLE_STATUSES = {408, 429, 500, 502, 503, 504}
_CONTENT_RANGE = re.compile(r"bytes (?P<start>\d+)-\d+/(?P<total>\d+|\*)")
_GIT_BLOB_ID_LENGTH = 40


def get_data_directory() -> Path:
    """Return the download cache: ``MUSICREPRO_DATA``, or a directory in the user's cache."""
    return Path(os.environ.get("MUSICREPRO_DATA") or user_cache_path("musicrepro") / "data").expanduser()


@dataclass(frozen=True)
class RemoteFile:
    """One file of a data set.

    Attributes:
        path: Its path in the cache, as ``<data set>/<file name>``.
        url: Its URL.
        checksum: Its SHA-256 (64 hexadecimal digits) or its git blob id (40).
    """

    path: str
    url: str
    checksum: str

    def inside(self, directory: Path) -> Path:
        """Return this file's path in the cache ``directory``. Raise `InputError` if it is missing."""
        path = Path(directory, self.path)
        if not path.is_file():
            raise InputError(f"{path} is missing. Run `musicrepro fetch`, or save {self.url} there.")
        return path


def fetch_file(file: RemoteFile) -> Path:
    """Return a file's path in the cache, downloading it first if it is absent.

    The checksum is verified on every call, and a cached file is never modified. A download is
    stored as ``<name>.partial`` until it is verified, and resumes in this call or a later one.

    Raises:
        InputError: If the download fails, or the checksum does not match.
    """
    path = get_data_directory() / file.path
    try:
        if not path.exists():
            _download_once(file, path)
        elif (checksum := _compute_checksum(file, path)) != file.checksum:
            raise InputError(
                f"{path} is not the expected file: its checksum is {checksum}, not {file.checksum}. "
                f"It has not been modified. Move it away and run again, or replace it with {file.url}"
            )
    except OSError as error:  # includes the exceptions of requests
        raise InputError(
            f"Could not fetch {file.url}\nCause: {error}\n"
            f"Run again to resume. To supply the file by hand, save it as {path}"
        ) from error
    return path


def _download_once(file: RemoteFile, path: Path) -> None:
    """Download to ``path``, unless a concurrent process does so first."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(f"{path}.lock")
    try:
        acquired_lock = lock.acquire(blocking=False)
    except TimeoutError:
        print(f"Waiting for another process that is downloading {file.path}", file=sys.stderr)
        acquired_lock = lock.acquire()
    with acquired_lock:
        if not path.exists():
            _download_and_verify(file, path)
    with contextlib.suppress(OSError):  # safe, since the next holder of the lock finds the file
        Path(lock.lock_file).unlink()


def _download_and_verify(file: RemoteFile, path: Path) -> None:
    partial = Path(f"{path}.partial")
    was_resumed = _request_with_retries(file, partial)
    if was_resumed and not _is_intact(file, partial):
        partial.unlink()  # an earlier range may be corrupt, so restart once
        _request_with_retries(file, partial)
    if (checksum := _compute_checksum(file, partial)) != file.checksum:
        partial.unlink()
        raise OSError(
            f"the download is incomplete or altered: its checksum is {checksum}, not {file.checksum}"
        )
    partial.replace(path)


def _request_with_retries(file: RemoteFile, partial: Path) -> bool:
    """Complete ``partial``, and return whether the last request resumed it."""
    retry_count = 0
    while True:
        offset = _get_size(partial)
        try:
            _request_remainder(file, partial, offset)
        except requests.RequestException as error:
            if _get_size(partial) > offset:
                retry_count = 0
            delay = _get_retry_delay(error.response, retry_count, has_data=_get_size(partial) > 0)
            if delay is None:
                raise
        else:
            return offset > 0
        for _ in track_progress(range(delay), f"Waiting to retry {file.path}"):
            sleep(1)
        retry_count += 1


def _get_retry_delay(response: requests.Response | None, retry_count: int, has_data: bool) -> int | None:
    """Return the seconds to wait before the next attempt, or None to give up."""
    retry_after = 0
    is_rate_limited = False
    if response is not None:
        with contextlib.suppress(InvalidHeader):
            retry_after = round(Retry().parse_retry_after(response.headers.get("Retry-After", "0")))
        is_rate_limited = retry_after > 0 or response.status_code == HTTPStatus.TOO_MANY_REQUESTS
        if not is_rate_limited and response.status_code not in _RETRYABLE_STATUSES:
            return None
        if retry_after > MAX_RETRY_AFTER_SECONDS:
            raise OSError(
                f"the server sent Retry-After: {response.headers['Retry-After']}, "
                f"and the longest wait is {MAX_RETRY_AFTER_SECONDS} seconds"
            )
    max_retries = len(RETRY_DELAYS_SECONDS) if has_data or is_rate_limited else MAX_INITIAL_RETRIES
    return max(RETRY_DELAYS_SECONDS[retry_count], retry_after) if retry_count < max_retries else None


def _request_remainder(file: RemoteFile, partial: Path, offset: int) -> None:
    """Request the bytes from ``offset``. Raise `requests.RequestException` if more may remain."""
    headers = {"Range": f"bytes={offset}-", "Accept-Encoding": "identity"} if offset else {}
    with requests.get(file.url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if offset and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return
        response.raise_for_status()
        if response.headers.get("Content-Type", "").startswith("text/html"):
            raise requests.RequestException("the response is a web page, not the file")
        if response.status_code == HTTPStatus.PARTIAL_CONTENT:
            content_range = _CONTENT_RANGE.fullmatch(response.headers.get("Content-Range", ""))
            if content_range is None or int(content_range["start"]) != offset:
                raise requests.RequestException(f"the response's Content-Range does not start at {offset}")
            _append_body(file, response, partial)
            is_complete = content_range["total"] == str(_get_size(partial))
        elif offset:
            is_complete = _replace_if_intact(file, response, partial)
        else:
            _append_body(file, response, partial)
            is_complete = "Content-Length" in response.headers  # urllib3 raises if the body is shorter
    if not is_complete and not _is_intact(file, partial):
        raise requests.RequestException("the response is incomplete, or is not the expected file")


def _replace_if_intact(file: RemoteFile, response: requests.Response, partial: Path) -> bool:
    """Handle a response that ignores the range. It may be an outage notice, which must not replace data."""
    candidate = partial.with_suffix(".restart")
    candidate.write_bytes(b"")
    try:
        _append_body(file, response, candidate)
        is_intact = _is_intact(file, candidate)
        if is_intact:
            candidate.replace(partial)
        return is_intact
    finally:
        candidate.unlink(missing_ok=True)


def _append_body(file: RemoteFile, response: requests.Response, path: Path) -> None:
    length = response.headers.get("Content-Length", "")
    total = int(length) if length.isdecimal() and "Content-Encoding" not in response.headers else None
    label = f"Downloading {file.path}"
    with path.open("ab") as stream, ProgressBar(desc=label, total=total, unit="B", unit_scale=True) as bar:
        for chunk in response.iter_content(CHUNK_BYTES):
            bar.update(stream.write(chunk))


def _get_size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _is_intact(file: RemoteFile, path: Path) -> bool:
    return _compute_checksum(file, path) == file.checksum


def _compute_checksum(file: RemoteFile, path: Path) -> str:
    """Hash ``path`` with the algorithm of ``file.checksum``."""
    if len(file.checksum) == _GIT_BLOB_ID_LENGTH:
        return hashlib.sha1(b"blob %d\0" % path.stat().st_size + path.read_bytes()).hexdigest()
    return hash_file(path)
