"""Read ratings of pairs of items, from a table or a matrix."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from musicrepro.errors import InputError
from musicrepro.io import MissingColumnError, Table, normalize_column_name, read_matrix, read_table
from musicrepro.similarity.pair_ratings import RatingScale, convert_matrix_to_pairs, convert_pairs_to_votes
from musicrepro.similarity.reading.survey import (
    LISTENER_COLUMNS,
    NOT_A_TRIAL,
    SELF_PAIR,
    UNANSWERED,
    exclude_rows,
    find_non_trial_rows,
    parse_listener_groups,
)
from musicrepro.similarity.votes import Votes

PAIR_LAYOUTS = {"pair ratings": ("a", "b", "rating")}
PAIR_COLUMNS = {
    "a": ["a", "item_a|item_1|stimulus_1|sound_1"],
    "b": ["b", "item_b|item_2|stimulus_2|sound_2"],
    "rating": ["rating", "distance|dissimilarity|similarity"],
    **LISTENER_COLUMNS,
}
_SCALE_BY_HEADER: dict[str, RatingScale] = {
    "distance": "distance",
    "dissimilarity": "distance",
    "similarity": "similarity",
}


@dataclass(frozen=True)
class PairRatings:
    """The content of a file of pair ratings.

    Attributes:
        source: The file, as messages name it.
        pairs: The columns ``a``, ``b``, ``rating`` and, where known, ``listener``.
        implied_scale: The scale that the header or the ratings of items against themselves show, if any.
        unlabeled_size: The number of rows of a matrix without ids, whose items are numbered from 1.
        excluded_rows: As in `Votes`.
        listener_groups: As in `Votes`.
    """

    source: str
    pairs: pd.DataFrame
    implied_scale: RatingScale | None
    unlabeled_size: int | None = None
    excluded_rows: Mapping[str, int] = field(default_factory=dict)
    listener_groups: Mapping[str, str] | None = None

    def label_items(self, items: Sequence[str]) -> PairRatings:
        """Give the rows of a matrix without ids these ids, in order."""
        if self.unlabeled_size is None:
            raise InputError(f"items is for a matrix without ids, but {self.source} has ids.")
        ids = {str(number): str(item) for number, item in enumerate(items, start=1)}
        if not len(ids) == len(set(ids.values())) == self.unlabeled_size:
            raise InputError(
                f"{self.source} has {self.unlabeled_size:,} rows and no ids, but there are "
                f"{len(set(ids.values())):,} distinct items. Add a first row with the id of each column."
            )
        pairs = self.pairs.assign(a=self.pairs["a"].map(ids), b=self.pairs["b"].map(ids))
        return replace(self, pairs=pairs, unlabeled_size=None)

    def to_votes(self, scale: RatingScale, min_difference: float = 0) -> Votes:
        """Return the votes of `convert_pairs_to_votes`, unless the file contradicts ``scale``."""
        try:
            votes = convert_pairs_to_votes(self.pairs, scale, min_difference)
        except InputError as error:
            raise InputError(f"{self.source}: {error}") from None
        if self.implied_scale not in (None, scale):
            raise InputError(
                f"{self.source}: the scale is {scale!r}, but the header or the ratings of items against "
                f"themselves show {self.implied_scale!r}. Give --scale {self.implied_scale}."
            )
        return replace(votes, excluded_rows=self.excluded_rows, listener_groups=self.listener_groups)


def read_pair_ratings(
    path: str | Path,
    scale: RatingScale = "distance",
    min_difference: float = 0,
    *,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
    items: Sequence[str] | None = None,
) -> Votes:
    """Read ratings of pairs as anchored votes.

    The file has the columns ``a, b, rating`` and perhaps ``listener`` and ``listener_group``, or is a square
    or triangular matrix. Each anchor and two other items give a vote if one listener's two ratings differ
    by more than ``min_difference``. A listener's repeated ratings of a pair are averaged.

    Args:
        path: A text table, an xlsx workbook or a Parquet file, which may be zipped or gzipped.
        scale: Whether a high rating means a large ``"distance"`` or a large ``"similarity"``.
        min_difference: In the units of the ratings.
        encoding: For text that is not UTF-8, UTF-16 or Windows-1252.
        columns: The file's headers, by column name: ``{"rating": "response"}``.
        items: The ids of a matrix that has none, in the order of its rows. By default ``"1"``, ``"2"``...

    Raises:
        InputError: If the file is malformed, contradicts ``scale``, or implies more than 10 million triplets.
    """
    ratings = read_pair_file(path, encoding, columns)
    if items is not None:
        ratings = ratings.label_items(items)
    return ratings.to_votes(scale, min_difference)


def read_pair_file(
    path: str | Path, encoding: str | None = None, columns: Mapping[str, str] | None = None
) -> PairRatings:
    """Read a table of pairs or, if the file lacks its columns, a matrix."""
    try:
        return _parse_pair_table(read_table(path, PAIR_LAYOUTS, encoding, columns, PAIR_COLUMNS))
    except MissingColumnError as table_error:
        if columns:
            raise
        try:
            return _read_pair_matrix(path, encoding)
        except InputError as matrix_error:
            raise InputError(
                f"{path} is neither a table of pairs nor a matrix.\n"
                f"As a table: {table_error}\nAs a matrix: {matrix_error}"
            ) from None


def _parse_pair_table(table: Table) -> PairRatings:
    exclusions = {
        NOT_A_TRIAL: find_non_trial_rows(table, ["a", "b"]),
        UNANSWERED: table.get_missing_mask("rating"),
    }
    table, excluded_rows = exclude_rows(table, exclusions)
    id_columns = [name for name in ("a", "b", "listener") if table.has_column(name)]
    pairs = pd.DataFrame({name: table.get_ids(name) for name in id_columns})
    pairs["rating"] = table.get_numbers("rating", words={})
    is_self_pair = pairs["a"] == pairs["b"]
    if is_self_pair.any():
        excluded_rows[SELF_PAIR] = int(is_self_pair.sum())
    rating_header = normalize_column_name(table.header[table.get_column_index("rating")])
    self_ratings = pairs["rating"][is_self_pair]
    implied_scale = _infer_scale(self_ratings, pairs["rating"][~is_self_pair]) or _SCALE_BY_HEADER.get(
        rating_header
    )
    return PairRatings(
        table.source,
        pairs,
        implied_scale,
        excluded_rows=excluded_rows,
        listener_groups=parse_listener_groups(table),
    )


def _read_pair_matrix(path: str | Path, encoding: str | None) -> PairRatings:
    matrix, ids = read_matrix(path, encoding)
    pairs = convert_matrix_to_pairs(matrix, ids or [str(number) for number in range(1, len(matrix) + 1)])
    self_ratings = pd.Series(matrix.diagonal()).dropna()
    is_padding = not np.any(self_ratings)  # similarity matrices often have zeros there too
    implied_scale = None if is_padding else _infer_scale(self_ratings, pairs["rating"])
    return PairRatings(str(path), pairs, implied_scale, unlabeled_size=None if ids else len(matrix))


def _infer_scale(self_ratings: pd.Series, other_ratings: pd.Series) -> RatingScale | None:
    """Return the scale on which items are typically at least as close to themselves as 90% of the pairs."""
    median = self_ratings.median()
    if median > other_ratings.mean() and median >= other_ratings.quantile(0.9):
        return "similarity"
    if median < other_ratings.mean() and median <= other_ratings.quantile(0.1):
        return "distance"
    return None
