"""Read your own likes and dislikes, or any release of Piki (manual: file formats)."""

from collections.abc import Mapping
from numbers import Real
from pathlib import Path

import numpy as np
import pandas as pd

from musicrepro.arrays import Mask
from musicrepro.errors import InputError, format_names
from musicrepro.feedback.ratings import TIMESTAMP_ERROR_COLUMN
from musicrepro.io import TRUTH_VALUES, Table, partition_column_mapping, read_table, read_times
from musicrepro.io.header import find_columns

RATING_LAYOUTS = {"ratings": ("user", "song", "liked")}
RATING_COLUMNS = {
    "user": ("user_id", "user"),
    "song": ("song_id", "song", "item_id|track_id|movie_id", "item|track"),
    "liked": ("liked", "like", "rating", "stars"),
    "popularity": ("spotify_popularity", "popularity"),
    "known": ("known",),
    "personalized": ("personalized", "personalised"),
    "timestamp": ("timestamp", "datetime"),
}
MISSING_GROUP = "(none)"
_LIKE_WORDS = TRUTH_VALUES | {"like": "1", "liked": "1", "superlike": "1", "dislike": "0", "disliked": "0"}


def read_ratings(
    path: str | Path,
    encoding: str | None = None,
    like_threshold: float | None = None,
    columns: Mapping[str, str] | None = None,
    *,
    group_by: str | None = None,
) -> pd.DataFrame:
    """Read a table with ``user, song, liked``, under those names or their usual aliases.

    Likes may be written as 0/1 (with 2 for a superlike), -1/1, true/false, yes/no or like/dislike.

    Args:
        path: A text table, an xlsx workbook or a Parquet file, which may be zipped or gzipped.
        encoding: For text that is not UTF-8, UTF-16 or Windows-1252.
        like_threshold: For stars and other scales: the lowest rating that counts as a like.
        columns: The file's headers, by column name: ``{"song": "film"}``.
        group_by: One more column to keep, as text under this name. An empty cell becomes ``(none)``.

    Returns:
        Every row in the file's order: ``user`` and ``song`` as text and ``liked`` as 0 or 1, then
        ``popularity``, ``known``, ``personalized`` and ``timestamp`` where given. If the times are
        unreadable or ambiguous, ``timestamp_error`` holds the cause instead, and a split by time raises it.
        If ``columns`` names ``timestamp``, it is raised at once.

    Raises:
        InputError: If the file is malformed or ambiguous. The message gives the row and the cause.
    """
    table = read_table(path, RATING_LAYOUTS, encoding, columns, RATING_COLUMNS)
    ratings = parse_ratings(table, like_threshold)
    [column_mapping] = partition_column_mapping(columns, RATING_COLUMNS)
    if "timestamp" in column_mapping and TIMESTAMP_ERROR_COLUMN in ratings:
        raise InputError(ratings[TIMESTAMP_ERROR_COLUMN].iloc[0])
    if group_by is not None and group_by not in ratings:
        ratings[group_by] = _parse_groups(table, group_by)
    return ratings


def parse_ratings(
    table: Table, like_threshold: float | None = None, popularity_words: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """Return the ratings in ``table``. ``popularity_words`` gives the number that a word stands for."""
    ratings = pd.DataFrame({"user": table.get_ids("user"), "song": table.get_ids("song")}, dtype=str)
    ratings["liked"] = _parse_likes(table, like_threshold).astype(np.int64)
    if table.has_column("popularity"):
        ratings["popularity"] = table.get_numbers("popularity", popularity_words or {})
    if table.has_column("known"):
        ratings["known"] = table.get_counts(["known"])[:, 0]
        table.raise_on_invalid_cells(["known"], ratings["known"] > 1, "but 0 or 1 is needed")
    if table.has_column("personalized"):
        ratings["personalized"] = table.get_counts(["personalized"])[:, 0]
    if table.has_column("timestamp"):
        try:
            ratings["timestamp"] = read_times(table, "timestamp")
        except InputError as error:
            ratings[TIMESTAMP_ERROR_COLUMN] = pd.Categorical([str(error)]).repeat(len(ratings))
    return ratings


def _parse_likes(table: Table, threshold: float | None) -> Mask:
    values = table.get_numbers("liked", _LIKE_WORDS, "a number, true/false, yes/no or like/dislike")
    minimum = values.min()
    maximum = values.max()
    value_range = f"the ratings run from {minimum:g} to {maximum:g}"
    if threshold is not None:
        if not isinstance(threshold, Real):
            raise InputError(f"like_threshold must be a number, not {threshold!r}.")
        if not minimum < threshold <= maximum:
            raise InputError(
                f"{table.source}: {value_range}, "
                f"so --like-threshold {threshold:g} does not separate likes from dislikes."
            )
        return values >= threshold

    if minimum == -1:
        valid_values = [-1, 1]
    elif minimum <= 0:
        valid_values = [0, 1, 2]
    else:
        valid_values = [1]  # without a 0, a 2 may be the top of a scale from 1 and not a superlike
    cause = (
        f"and {value_range}, so it is not clear which are likes; "
        "give the lowest rating that counts as a like with --like-threshold"
    )
    # Report a value that no encoding has before one that only this file's encoding lacks.
    table.raise_on_invalid_cells(["liked"], ~np.isin(values, [-1, 0, 1, 2]), cause)
    table.raise_on_invalid_cells(["liked"], ~np.isin(values, valid_values), cause)
    return values > 0


def _parse_groups(table: Table, name: str) -> pd.Series:
    indices = find_columns(table.header, name)
    if len(indices) != 1:
        raise InputError(
            f"{table.source}: --group-by {name} must name one column, but matches {len(indices)}. "
            f"The columns are {format_names(filter(None, table.header))}."
        )
    return pd.Series(table.get_texts(indices[0]), dtype=str).replace("", MISSING_GROUP)
