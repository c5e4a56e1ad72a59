"""Encoding and lookup of ids. 7, 7.0 and "7" are one id, and "7.0" and "007" are different ones."""

import numpy as np
import pandas as pd

from musicrepro.arrays import Indices
from musicrepro.errors import InputError


def encode_ids(ids: pd.Series) -> tuple[Indices, pd.Index]:
    """Return each row's index among the distinct ids, and those ids in the form that first appears."""
    codes, distinct_ids = pd.factorize(ids)
    if _is_homogeneous(distinct_ids):
        return codes, distinct_ids
    strings = _convert_to_strings(distinct_ids)
    return pd.factorize(strings)[0][codes], distinct_ids[~strings.duplicated()]


def find_ids(known_ids: pd.Index, ids: pd.Series) -> Indices:
    """Return each row's index in ``known_ids``, or -1."""
    codes, distinct_ids = encode_ids(ids)
    if known_ids.dtype != distinct_ids.dtype or known_ids.dtype == object or not _is_homogeneous(known_ids):
        known_ids = _convert_to_strings(known_ids)
        distinct_ids = _convert_to_strings(distinct_ids)
    return known_ids.get_indexer(distinct_ids)[codes]


def _is_homogeneous(ids: pd.Index) -> bool:
    """Return whether the ids are all integers or all strings, so that equal ids compare equal."""
    return getattr(ids, "categories", ids).inferred_type in ("integer", "string")


def _convert_to_strings(ids: pd.Index) -> pd.Index:
    return pd.Index([_format_id(value) for value in ids.to_numpy()], dtype=object)


def _format_id(value: object) -> str:
    if not isinstance(value, float | np.floating):
        return str(value)
    if not abs(float(value)) < 2.0 ** (np.finfo(type(value)).nmant + 1):
        raise InputError(
            f"The id {value} is a float that may have lost digits. Give ids as integers or text."
        )
    return str(int(value) if value.is_integer() else value)
