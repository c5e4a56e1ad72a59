"""Move a finished build into its output directory, without damaging the previous one or the user's files."""

import contextlib
import json
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from musicrepro.errors import InputError
from musicrepro.io.files import hash_file

PRODUCTS = ("html", "notebooks", "results", "numbers.json", "distance.json")
MANIFEST_NAME = ".musicrepro-manifest.json"
MANIFEST_FORMAT = 1
_WORK_PREFIX = ".musicrepro-work-"

type Checksums = dict[str, str]  # by relative path


@contextlib.contextmanager
def replace_output_atomically(output_directory: Path) -> Iterator[Path]:
    """Yield an empty work directory, whose `PRODUCTS` replace the previous ones unless the block raises."""
    if output_directory.exists() and not output_directory.is_dir():
        raise InputError(f"{output_directory} is a file. Choose a directory for --out.")
    output_directory.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(output_directory / ".musicrepro-lock").acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"Another build is writing to {output_directory}. Wait for it, or choose another --out."
        ) from None
    with lock:
        for abandoned_directory in output_directory.glob(f"{_WORK_PREFIX}*"):
            _roll_back_and_remove(abandoned_directory, output_directory)
        if (output_directory / MANIFEST_NAME).exists() and _read_manifest(output_directory) is None:
            _recover_from_corrupt_manifest(output_directory)
        _list_user_files(output_directory)  # raises now, not after the build
        # On the same file system, so that the swap is a few renames.
        work_directory = Path(tempfile.mkdtemp(prefix=_WORK_PREFIX, dir=output_directory))
        try:
            yield work_directory
            _swap_products(work_directory, output_directory)
        finally:
            _roll_back_and_remove(work_directory, output_directory)


def _swap_products(work_directory: Path, output_directory: Path) -> None:
    """Replace the products. Moving the manifest commits the swap; until then it can be rolled back."""
    built = {name: hash_file(work_directory / name) for name in _list_product_files(work_directory)}
    backed_up = _read_manifest(output_directory, "copied") or {}
    for name in _list_user_files(output_directory):
        path = output_directory / name
        if name not in built:
            _copy_file(path, work_directory / name)
        elif backed_up.get(name) != hash_file(path):
            raise InputError(f"The build would overwrite {path}, which it did not make. Move it away.")
    remaining_backups = {name: checksum for name, checksum in backed_up.items() if name not in built}
    _write_manifest(work_directory, built, remaining_backups)
    previous_directory = work_directory / "previous"
    previous_directory.mkdir()
    for name in PRODUCTS:
        for source, target in ((output_directory, previous_directory), (work_directory, output_directory)):
            if (source / name).exists():
                (source / name).rename(target / name)
    (work_directory / MANIFEST_NAME).replace(output_directory / MANIFEST_NAME)


def _roll_back_and_remove(work_directory: Path, output_directory: Path) -> None:
    """Remove a work directory, after rolling back a swap that an error or a kill interrupted."""
    previous_directory = work_directory / "previous"
    if previous_directory.exists() and (work_directory / MANIFEST_NAME).exists():
        for name, checksum in (_read_manifest(work_directory) or {}).items():
            path = output_directory / name
            if not (work_directory / name).exists() and path.exists() and hash_file(path) == checksum:
                path.unlink()
        for name in _list_product_files(previous_directory):
            path = output_directory / name
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                (previous_directory / name).replace(path)
        (work_directory / MANIFEST_NAME).unlink()
    shutil.rmtree(work_directory, ignore_errors=True)  # the next build removes what Windows still locks


def _recover_from_corrupt_manifest(output_directory: Path) -> None:
    """Back up every file, since the user's can no longer be distinguished from the build's."""
    backup_directory = Path(tempfile.mkdtemp(prefix="last-build-", dir=output_directory))
    backed_up = {}
    for name in _list_product_files(output_directory):
        path = output_directory / name
        _copy_file(path, backup_directory / name)
        if path.exists():  # not a broken symbolic link
            backed_up[name] = hash_file(path)
    _write_manifest(output_directory, {}, backed_up)
    print(f"The manifest of the last build was corrupt, so its files were copied to {backup_directory}")


def _write_manifest(directory: Path, built: Checksums, backed_up: Checksums) -> None:
    manifest = {"format": MANIFEST_FORMAT, "files": built, "copied": backed_up}
    (directory / MANIFEST_NAME).write_text(json.dumps(manifest))


def _read_manifest(directory: Path, section: str = "files") -> Checksums | None:
    """Return the built (``"files"``) or backed-up (``"copied"``) files, or None without a valid manifest."""
    try:
        return dict(json.loads((directory / MANIFEST_NAME).read_bytes())[section])
    except FileNotFoundError, ValueError, LookupError, TypeError:
        return None


def _list_user_files(output_directory: Path) -> list[str]:
    """List the files that the user added among the products. Raise `InputError` if one cannot be kept."""
    built = _read_manifest(output_directory)
    user_files = []
    for name in _list_product_files(output_directory):
        path = output_directory / name
        if built is None or (name in PRODUCTS and path.is_symlink()):
            product = output_directory / Path(name).parts[0]
            raise InputError(f"{product} was not made by a build. Move it away, or choose another --out.")
        if name not in built:
            user_files.append(name)
        elif hash_file(path) != built[name]:
            raise InputError(f"{path} was changed after it was built. Move it away, or choose another --out.")
    return user_files


def _list_product_files(directory: Path) -> list[str]:
    paths = (path for name in PRODUCTS for path in (directory / name, *(directory / name).rglob("*")))
    return [path.relative_to(directory).as_posix() for path in paths if path.is_file() or path.is_symlink()]


def _copy_file(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(source, target, follow_symlinks=False)
