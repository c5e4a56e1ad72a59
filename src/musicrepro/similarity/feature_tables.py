"""Feature tables, with one row for each item id: validation, id matching, group names and scaling."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from urllib.parse import unquote

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.preprocessing import MinMaxScaler

from musicrepro.audio.reading import AUDIO_SUFFIXES
from musicrepro.errors import InputError, format_names
from musicrepro.similarity.votes import Votes


def select_voted_features(votes: Votes, features: pd.DataFrame) -> pd.DataFrame:
    """Apply `select_item_features` to the items that occur in a vote."""
    if not isinstance(votes, Votes):
        raise InputError(
            f"votes must come from read_votes or Votes.from_ids, not be a {type(votes).__name__}."
        )
    return select_item_features(votes.voted_items(), features)


def select_item_features(items: ArrayLike, features: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of ``items`` as floats, in the order of ``features`` and without the column ``group``.

    Raises:
        InputError: If an item is missing or repeated, a value is not a finite number, or all rows are equal.
    """
    table = validate_features(features, items=items)
    if not (table.max() > table.min()).any():
        raise InputError("Every item that was voted on has the same features.")
    return table


def validate_features(
    features: pd.DataFrame, columns: Sequence[str] | None = None, items: ArrayLike | None = None
) -> pd.DataFrame:
    """Return finite floats with a string index: by default all rows, and all columns except ``group``."""
    if not isinstance(features, pd.DataFrame):
        raise InputError(f"features must be a DataFrame indexed by id, not {type(features).__name__}.")
    features = _flatten_axes(features)
    table = select_item_rows(features.index.astype(str) if items is None else items, features, "features")
    table = table.drop(columns="group", errors="ignore")
    if columns is not None:
        table = _select_columns(table, columns)
    if table.columns.has_duplicates:
        duplicates = table.columns[table.columns.duplicated()]
        raise InputError(f"More than one column is named {format_names(duplicates)}.")
    non_numeric = table.columns.difference(table.select_dtypes(["number", "bool"]).columns)
    if len(non_numeric):
        raise InputError(f"Features must be numbers, which {format_names(non_numeric)} are not.")
    table = table.astype(float)
    is_finite = np.isfinite(table)
    if not is_finite.all(axis=None):
        invalid_columns = format_names(table.columns[~is_finite.all()])
        invalid_rows = format_names(table.index[~is_finite.all(axis=1)])
        raise InputError(f"The features {invalid_columns} are missing or infinite for {invalid_rows}.")
    return table


def _flatten_axes(features: pd.DataFrame) -> pd.DataFrame:
    """Take ids from the first index level, as openSMILE writes them, and join column levels with dots."""
    features = features.set_axis(features.index.get_level_values(0))
    if isinstance(features.columns, pd.MultiIndex):
        names = [".".join(str(level) for level in column if level != "") for column in features.columns]
        return features.set_axis(names, axis="columns")
    return features


def _select_columns(table: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """Select ``columns``, each by its exact name or by its name before `add_group_prefix`."""
    expected = set(columns)
    table = table.rename(
        columns=lambda name: str(name) if str(name) in expected else add_group_prefix(str(name))
    )
    missing = pd.Index(columns).difference(table.columns, sort=False)
    if len(missing):
        raise InputError(f"The features lack the columns {format_names(missing)}.")
    return table[list(columns)]


def get_group_names(columns: Iterable[str]) -> list[str]:
    """Return each column's feature group: the prefix before the first dot, or ``other``."""
    return [column.partition(".")[0] if "." in column else "other" for column in columns]


def add_group_prefix(column: str) -> str:
    """Normalize a column name to ``<group>.<name>``, with the group in lower case or ``other``."""
    group, _, name = (part.strip() for part in column.partition("."))
    return f"{group.lower()}.{name}" if group and name else f"other.{column}"


def join_groups(groups: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Concatenate tables column-wise as floats, naming each column ``<group>.<column>``."""
    return pd.concat([table.add_prefix(f"{group}.") for group, table in groups.items()], axis=1).astype(float)


def scale_columns(features: pd.DataFrame) -> pd.DataFrame:
    """Min-max scale each column to [0, 1]. A constant column becomes 0."""
    scaled = MinMaxScaler(clip=True).fit_transform(features.to_numpy(float))
    return pd.DataFrame(scaled, features.index, features.columns)


def select_item_rows[Rows: (pd.DataFrame, pd.Series)](
    items: ArrayLike, table: Rows, description: str
) -> Rows:
    """Return the rows of ``items``, with a string index. ``description`` names ``table`` in errors."""
    requested = pd.Index(items)
    ids = match_item_ids(table, requested).index.astype(str)
    missing = requested.difference(ids)
    if len(missing):
        raise InputError(
            f"{len(missing):,} of the {len(requested):,} items in the votes have no {description}: "
            f"{format_names(missing)}. Ids are compared as text, and those given are {format_names(ids)}."
        )
    rows = table.set_axis(ids)[ids.isin(requested)]
    if rows.index.has_duplicates:
        duplicates = rows.index[rows.index.duplicated()]
        raise InputError(f"The {description} of {format_names(duplicates)} occur more than once.")
    return rows


def match_item_ids(features: pd.DataFrame, voted_ids: Iterable[str]) -> pd.DataFrame:
    """Rename each row to the id in ``voted_ids`` that denotes the same item, if exactly one does.

    Two ids denote the same item if they differ only in Unicode normalization, in the directory or URL
    before the name of an audio file, or in that one lacks the audio suffix.
    """
    voted = set(voted_ids)
    row_ids = features.index.astype(str).tolist()
    if voted.issubset(row_ids):
        return features
    for get_key in (_normalize_unicode, _remove_audio_suffix, _get_file_name, _get_file_stem):
        row_keys = {row_id: get_key(row_id) for row_id in row_ids}
        row_counts = Counter(row_keys.values())
        voted_counts = Counter(map(get_key, voted))
        unmatched = {get_key(item): item for item in voted.difference(row_ids)}
        matches = {
            row_id: unmatched[key]
            for row_id, key in row_keys.items()
            if key in unmatched
            and row_counts[key] == voted_counts[key] == 1
            and not _have_different_suffixes(row_id, unmatched[key])
        }
        row_ids = [matches.get(row_id, row_id) for row_id in row_ids]
    return features.set_axis(pd.Index(row_ids, name=features.index.name))


def _normalize_unicode(item: str) -> str:
    return unicodedata.normalize("NFC", item)


def _get_file_name(item: str) -> str:
    """Return the base name of an audio file's path or URL. Any other id, such as ``AC/DC``, stays whole."""
    path = unquote(re.split("[?#]", item)[0]) if "://" in item else item
    return _normalize_unicode(re.split(r"[/\\]", path)[-1] if _get_audio_suffix(path) else item)


def _get_file_stem(item: str) -> str:
    return _remove_audio_suffix(_get_file_name(item))


def _remove_audio_suffix(item: str) -> str:
    return _normalize_unicode(item[: len(item) - len(_get_audio_suffix(item))])


def _get_audio_suffix(name: str) -> str:
    return next((suffix for suffix in AUDIO_SUFFIXES if name.lower().endswith(suffix)), "")


def _have_different_suffixes(first: str, second: str) -> bool:
    suffixes = {_get_audio_suffix(_get_file_name(item)) for item in (first, second)}
    return len(suffixes - {""}) > 1
