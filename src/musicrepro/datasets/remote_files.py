"""Constructors for the ``FILES`` of a data set module."""

from collections.abc import Mapping
from importlib.resources import files
from urllib.parse import quote

from musicrepro.datasets.download import RemoteFile


def make_github_url(repository: str, commit: str, directory: str = "") -> str:
    """Return the base URL of the raw files in a directory of a GitHub repository at one commit."""
    return f"https://raw.githubusercontent.com/{repository}/{commit}/{directory}".rstrip("/")


def make_remote_files(
    subdirectory: str, base_url: str, checksums: Mapping[str, str]
) -> tuple[RemoteFile, ...]:
    """Return a `RemoteFile` for each relative path in ``checksums``.

    The path is relative both to ``base_url`` and to ``subdirectory`` of the data directory.
    """
    return tuple(
        RemoteFile(f"{subdirectory}/{path}", f"{base_url}/{quote(path)}", checksum)
        for path, checksum in checksums.items()
    )


def read_checksums(file_name: str) -> dict[str, str]:
    """Return the checksums by path from a file of this package in the format of ``sha256sum``."""
    lines = files("musicrepro.datasets").joinpath(file_name).read_text("ascii").splitlines()
    return {path: checksum for checksum, path in map(str.split, lines)}
