"""Read a file, decompress it and identify its format from its content."""

import gzip
import io
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import Literal

from musicrepro.errors import InputError, format_names
from musicrepro.io import limits

FileFormat = Literal["text", "xlsx", "parquet", "npz"]

_GZIP_SIGNATURE = b"\x1f\x8b"
_ZIP_SIGNATURE = b"PK\x03\x04"
_PARQUET_SIGNATURE = b"PAR1\x15"  # with the first byte of a page header, since text may start with PAR1
_UNSUPPORTED_SIGNATURES = {
    "an old or password-protected Excel file": (b"\xd0\xcf\x11\xe0",),
    "a NumPy .npy file, which has no ids": (b"\x93NUMPY",),
    "a Python pickle": (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"),
    "an HDF5 file": (b"\x89HDF",),
    "a MATLAB file": (b"MATLAB 5.0 MAT", b"MATLAB 7.3 MAT"),
    "a Feather file": (b"ARROW1\0",),
    "an SQLite database": (b"SQLite format 3\0",),
    "an SPSS file": (b"$FL2", b"$FL3"),
    "an R data file": (b"RDX2\n", b"RDX3\n", b"X\n\0\0\0"),
    "a PDF file": (b"%PDF-",),
    "compressed with bzip2, xz, zstd or 7-Zip": (b"BZh91AY", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf"),
}
_UNSUPPORTED_ZIP_MEMBERS = {"an OpenDocument file": "content.xml", "a PyTorch file": "data.pkl"}


def read_content(path: Path) -> tuple[bytes, FileFormat]:
    """Return the content of a file, taken out of any gzip or zip archive, and its format."""
    try:
        limits.check_byte_count(path, path.stat().st_size)
        content = _decompress(path, path.read_bytes())
        file_format = _identify_format(path, content)
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from error
    if file_format is None:
        raise _make_format_error(path, "an archive inside an archive")
    return content, file_format


def _decompress(path: Path, content: bytes) -> bytes:
    if content.startswith(_GZIP_SIGNATURE):
        limits.check_byte_count(path, gzip.GzipFile(fileobj=io.BytesIO(content)).seek(limits.MAX_BYTES + 1))
        return gzip.decompress(content)
    if _identify_format(path, content):
        return content
    archive = zipfile.ZipFile(io.BytesIO(content))
    names = [
        name
        for name in archive.namelist()
        if not name.endswith("/") and not PurePosixPath(name).name.startswith(".")  # macOS adds hidden files
    ]
    if len(names) != 1:
        raise InputError(
            f"{path} should hold one table, but holds {len(names)} files: {format_names(names)}."
        )
    return archive.read(names[0])


def _identify_format(path: Path, content: bytes) -> FileFormat | None:
    """Return the format of ``content``, or None for a plain zip archive."""
    for description, signatures in _UNSUPPORTED_SIGNATURES.items():
        if content.startswith(signatures):
            raise _make_format_error(path, description)
    if not content.startswith(_ZIP_SIGNATURE):
        return "parquet" if content.startswith(_PARQUET_SIGNATURE) else "text"
    archive = zipfile.ZipFile(io.BytesIO(content))
    limits.check_byte_count(path, sum(member.file_size for member in archive.infolist()))
    names = archive.namelist()
    for description, member_name in _UNSUPPORTED_ZIP_MEMBERS.items():
        if any(PurePosixPath(name).name == member_name for name in names):
            raise _make_format_error(path, description)
    if "xl/workbook.xml" in names:
        return "xlsx"
    return "npz" if all(name.endswith(".npy") for name in names) else None


def _make_format_error(path: Path, description: str) -> InputError:
    return InputError(f"{path} is {description}. The supported formats are CSV, xlsx, Parquet and npz.")
