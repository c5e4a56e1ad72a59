"""Identify the version of the package's source that this process has loaded."""

import functools
import hashlib
from collections.abc import Collection
from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_STUDIES = {"similarity", "feedback"}
_SHARED = {"audio", "compute", "io", "statistics"}
_PRESENTATION = {"report", "chapters", "publish", "cli.py", "_book"}


def _get_file_signature(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_mtime_ns, status.st_size


_SIGNATURES_AT_IMPORT = {
    path: _get_file_signature(path) for path in sorted(_PACKAGE_DIRECTORY.rglob("[!.]*.py"))
}


def hash_source(modules: Collection[str]) -> str | None:
    """Return a hash of ``modules`` and of every file of the package that they may import.

    Return None if one of those files was modified after import, even if the edit was reverted,
    since the files may then differ from the loaded code.
    """
    subpackages = frozenset(name.split(".")[1] for name in modules if name.startswith("musicrepro."))
    paths = _list_importable_files(subpackages)
    if any(_get_file_signature(path) != _SIGNATURES_AT_IMPORT[path] for path in paths):
        return None
    return _hash_files(paths)


@functools.cache
def _list_importable_files(subpackages: frozenset[str]) -> tuple[Path, ...]:
    """List the files that ``subpackages`` may import, by the layers that test_architecture.py enforces."""
    excluded = _PRESENTATION
    if subpackages <= _STUDIES | _SHARED:
        excluded = excluded | _STUDIES | {"datasets"}
    excluded = excluded - subpackages
    return tuple(
        path
        for path in _SIGNATURES_AT_IMPORT
        if path.relative_to(_PACKAGE_DIRECTORY).parts[0] not in excluded
    )


@functools.cache
def _hash_files(paths: tuple[Path, ...]) -> str:
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in paths)).hexdigest()
