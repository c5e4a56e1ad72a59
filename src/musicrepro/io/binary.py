"""Read Parquet and npz content as a DataFrame. Neither reader unpickles anything."""

import io
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pandas as pd

from musicrepro.errors import InputError
from musicrepro.io.header import normalize_column_name
from musicrepro.io.limits import check_byte_count, check_cell_count, check_column_count

NPZ_EXAMPLE = "np.savez(path, ids=np.array(ids, dtype=str), features=matrix)"


def read_parquet(path: Path, content: bytes) -> pd.DataFrame:
    """Return a Parquet table with its index as columns, and a column for each element of a list."""
    import pyarrow.parquet

    try:
        metadata = pyarrow.parquet.read_metadata(io.BytesIO(content))
        row_groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        check_column_count(str(path), metadata.num_columns)
        check_byte_count(path, sum(group.total_byte_size for group in row_groups))
        check_cell_count(
            str(path),
            sum(group.column(index).num_values for group in row_groups for index in range(group.num_columns)),
        )
        frame = pd.read_parquet(io.BytesIO(content), to_pandas_kwargs={"integer_object_nulls": True})
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read as Parquet: {error}") from error

    frame.columns = [_join_levels(name) for name in frame.columns]
    if any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    elif not isinstance(frame.index, pd.RangeIndex):
        # An unnamed index of integers may be either ids or the row numbers that a filter left.
        is_id = frame.index.dtype.kind not in "iu" and "id" not in map(normalize_column_name, frame.columns)
        frame.insert(0, "id" if is_id else "", frame.index.to_flat_index(), allow_duplicates=True)
    if frame.empty:
        raise InputError(f"{path} is empty.")
    return pd.concat([_expand_lists(path, column) for _, column in frame.items()], axis=1)


def read_npz(path: Path, content: bytes) -> pd.DataFrame:
    """Return the one vector of an npz archive as the column ``id``, and its one matrix as the others."""
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as archive:
            arrays = {name: np.asarray(array) for name, array in archive.items()}
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path} is damaged or holds pickled objects. Write it with {NPZ_EXAMPLE}."
        ) from error
    by_dimension = sorted(arrays.values(), key=np.ndim)
    if [array.ndim for array in by_dimension] != [1, 2] or len(by_dimension[0]) != len(by_dimension[1]):
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise InputError(
            f"{path} must hold n ids and one matrix with n rows, but holds {shapes}. Write it with {NPZ_EXAMPLE}."
        )
    ids, matrix = by_dimension
    if matrix.dtype.kind not in "biuf" or not matrix.size:
        raise InputError(f"{path}: the matrix must hold real numbers, but is {matrix.dtype} {matrix.shape}.")
    check_column_count(str(path), matrix.shape[1])
    check_cell_count(str(path), matrix.size)
    frame = pd.DataFrame(matrix.astype(float, copy=False), copy=False).rename(columns=str)
    frame.insert(0, "id", np.strings.decode(ids, "utf-8", "replace") if ids.dtype.kind == "S" else ids)
    return frame


def _join_levels(name: object) -> str:
    levels = name if isinstance(name, tuple) else (name,)
    return ".".join(filter(None, map(str, levels)))


def _expand_lists(path: Path, column: pd.Series) -> pd.Series | pd.DataFrame:
    """Split a column of numeric vectors, such as ``embedding``, into ``embedding.0``, ``embedding.1``..."""
    first = column.iloc[column.notna().argmax()]
    if not isinstance(first, np.ndarray) or first.dtype.kind not in "biuf":
        return column
    is_ragged = np.array([np.shape(vector) != first.shape for vector in column])
    if is_ragged.any():
        raise InputError(
            f"{path}, row {is_ragged.argmax() + 1}: {column.name!r} does not hold {len(first):,} numbers, "
            "as its first list does."
        )
    check_column_count(str(path), len(first))
    return pd.DataFrame(np.stack(column.to_numpy()), column.index).add_prefix(f"{column.name}.")
