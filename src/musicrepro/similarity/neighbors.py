"""Nearest-neighbor search under a fitted model (manual: own-votes)."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from musicrepro.arrays import Floats, Indices, Mask
from musicrepro.errors import InputError, require_at_least
from musicrepro.similarity.distance_matrix import DistanceMatrix
from musicrepro.similarity.feature_tables import match_item_ids, validate_features

CHUNKS_PER_NEIGHBOR = 4
TIE_TOLERANCE = 1e-6


def nearest_items(model: Any, features: pd.DataFrame, item: str, n: int = 5) -> pd.Series:
    """Return the distances of the ``n`` items nearest to ``item``, indexed by id.

    Args:
        model: A `Distance`, or a fitted learner that defines one.
        features: Indexed by id. A `Distance` finds its columns by name, in raw units. A learner needs
            the column order and the scaling that it was fitted on.
        item: An id.
        n: The number of neighbors.

    Raises:
        InputError: If ``item`` or a column is missing, or ``model`` defines no distance.
    """
    require_at_least(1, integer=True, n=n)
    table = validate_features(features, getattr(model, "columns", None))
    item = str(item)
    ids = match_item_ids(table, [item]).index
    if item not in ids:
        raise InputError(f"The features have no row for {item!r}.")
    items = table.to_numpy()
    query_index = ids.get_loc(item)
    query = items[query_index]
    if hasattr(model, "pair_distance"):
        distances = model.pair_distance(np.stack([items, np.broadcast_to(query, items.shape)], axis=1))
    elif hasattr(model, "transform"):
        distances = cdist(model.transform(items), model.transform(query[None]))[:, 0]
    else:
        raise InputError(f"{type(model).__name__} defines no distance.")
    # Ranking in single precision keeps tied items in row order on every machine.
    order = np.argsort((distances**2).astype(np.float32), kind="stable")
    return pd.Series(distances, table.index, name="distance").iloc[order[order != query_index][:n]]


def search_neighbors(matrix: DistanceMatrix, n: int) -> tuple[Indices, Floats]:
    """Return the indices and distances of every item's ``n`` nearest other items, as `nearest_items` would.

    The matrix's lower bounds select a few candidates in each row, and only those are evaluated exactly.
    """
    n = min(n, matrix.item_count - 1)
    chunk_count = min(matrix.item_count, CHUNKS_PER_NEIGHBOR * (n + 1) + 1)
    index_blocks = []
    squared_blocks = []
    for rows in matrix.get_row_blocks():
        lower_bounds = matrix.compute_block(rows).T  # A column for each query.
        # Any n + 1 chunks hold n other items, so their minima give a first threshold without sorting.
        # They are interleaved, since neighbors are often in adjacent rows.
        chunk_minima = [lower_bounds[start::chunk_count].min(axis=0) for start in range(chunk_count)]
        thresholds = np.partition(chunk_minima, n, axis=0)[n]
        _, squared = _rank_candidates(matrix, rows.start, lower_bounds <= thresholds, n)
        # No item whose lower bound exceeds the exact distance of the nth candidate can be a neighbor.
        exact_thresholds = (squared.max(axis=1, initial=0) * (1 + TIE_TOLERANCE)).astype(lower_bounds.dtype)
        is_candidate = lower_bounds <= np.maximum(thresholds, exact_thresholds)
        indices, squared = _rank_candidates(matrix, rows.start, is_candidate, n)
        index_blocks.append(indices)
        squared_blocks.append(squared)
    return np.concatenate(index_blocks), np.sqrt(np.concatenate(squared_blocks))


def _rank_candidates(
    matrix: DistanceMatrix, first_query: int, is_candidate: Mask, n: int
) -> tuple[Indices, Floats]:
    """Return the ``n`` nearest candidates in each column of ``is_candidate``, and their squared distances."""
    query_count = is_candidate.shape[1]
    items, offsets = np.divmod(np.flatnonzero(is_candidate), query_count)
    is_other_item = items != first_query + offsets
    items = items[is_other_item]
    offsets = offsets[is_other_item]
    squared = matrix.compute_entries(first_query + offsets, items)
    order = np.lexsort((squared.astype(np.float32), offsets))
    query_starts = np.searchsorted(offsets[order], np.arange(query_count))
    nearest = order[query_starts[:, None] + np.arange(n)]
    return items[nearest], squared[nearest]
