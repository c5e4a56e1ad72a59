"""Listeners' raw answers, before any are cancelled (chapter: dataset_analysis)."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from musicrepro.arrays import Indices, Mask
from musicrepro.errors import InputError, require_one_of

VoteKind = Literal["odd_one_out", "anchored"]
#: Strings. The readers use the object dtype, since a fixed-width dtype pads every id to the longest.
Ids = NDArray[Any]


@dataclass(frozen=True)
class Votes:
    """Questions about three items each, with how often each item was judged the outlier.

    Attributes:
        kind: In ``"odd_one_out"`` any item of a row can be the outlier. In ``"anchored"`` the first
            is the anchor, and the outlier is the item judged farther from it.
        items: The ids, as text.
        triads: (n, 3) indices into ``items``. A question may occur in several rows.
        counts: (n, 3) votes for each item of the row as the outlier.
        listeners: (n,) the listener of each row, where known.
        catch_trials: The number of catch trials: rows that hold one item twice. They are not in ``triads``.
        catch_trial_results: A row for each catch trial, with ``failed`` and, where known, ``listener``.
            None if there are no catch trials.
        excluded_rows: The number of other rows of the file that gave no vote, by reason.
        listener_groups: The group of each listener, where known.
    """

    kind: VoteKind
    items: Ids
    triads: Indices
    counts: NDArray[np.int64]
    listeners: Ids | None = None
    catch_trials: int = 0
    catch_trial_results: pd.DataFrame | None = None
    excluded_rows: Mapping[str, int] = field(default_factory=dict)
    listener_groups: Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        require_one_of(get_args(VoteKind), kind=self.kind)
        if self.triads.shape[1:] != (3,) or self.counts.shape != self.triads.shape:
            raise InputError(
                f"ids and counts must both have shape (n, 3), not {self.triads.shape} and {self.counts.shape}."
            )
        if self.listeners is not None and self.listeners.shape != (len(self.triads),):
            raise InputError(f"listeners must name one listener for each of the {len(self.triads):,} rows.")
        violations = {
            "the three ids must differ": self.triads == self.triads[:, [1, 2, 0]],
            "counts must be whole numbers of at least 0": (self.counts < 0) | (self.counts % 1 != 0),
            "counts cannot set the anchor apart": (self.counts[:, :1] > 0) & (self.kind == "anchored"),
        }
        for requirement, is_invalid in violations.items():
            if is_invalid.any():
                raise InputError(f"Row {is_invalid.any(axis=1).argmax()} of the votes: {requirement}.")
        object.__setattr__(self, "counts", self.counts.astype(np.int64, copy=False))

    @classmethod
    def from_ids(
        cls, kind: VoteKind, ids: ArrayLike, counts: ArrayLike, listeners: ArrayLike | None = None
    ) -> Votes:
        """Build votes from an (n, 3) table of ids. ``items`` is sorted."""
        if pd.isna(np.asarray(ids, dtype=object)).any():
            raise InputError("ids must not hold missing values.")
        items, triads = encode_sorted_ids(ids)
        numeric_counts = pd.to_numeric(np.ravel(counts), errors="coerce").astype(float)
        listener_ids = None if listeners is None else _convert_to_strings(listeners)
        return cls(kind, items, triads, numeric_counts.reshape(np.shape(counts)), listener_ids)

    def __getitem__(self, rows: Mask) -> Votes:
        listeners = None if self.listeners is None else self.listeners[rows]
        return replace(self, triads=self.triads[rows], counts=self.counts[rows], listeners=listeners)

    def pooled(self) -> Votes:
        """Return one row for each distinct question, with the votes of all its orderings summed."""
        order = get_question_order(self.triads, self.kind)
        ordered_triads = np.take_along_axis(self.triads, order, axis=1)
        triads, question_indices = np.unique(ordered_triads, axis=0, return_inverse=True)
        counts = np.zeros(triads.shape, dtype=np.int64)
        np.add.at(counts, question_indices, np.take_along_axis(self.counts, order, axis=1))
        return Votes(self.kind, self.items, triads, counts)

    def voted_items(self) -> Ids:
        """Return the ids that occur in at least one vote."""
        return self.items[np.unique(self.triads[self.counts.any(axis=1)])]


def get_question_order(triads: Indices, kind: VoteKind) -> Indices:
    """Return the permutation of each row that makes all rows of one question identical."""
    if kind == "anchored":
        return np.where(triads[:, [1]] < triads[:, [2]], [0, 1, 2], [0, 2, 1])
    return np.argsort(triads, axis=1)


def encode_sorted_ids(ids: ArrayLike) -> tuple[Ids, Indices]:
    """Return the distinct ids as sorted strings, and the index of each element of ``ids`` among them."""
    strings = _convert_to_strings(ids)
    indices, distinct_ids = pd.factorize(strings.ravel(), sort=True)
    return distinct_ids, indices.reshape(strings.shape)


def _convert_to_strings(ids: ArrayLike) -> Ids:
    return np.asarray(np.frompyfunc(str, 1, 1)(np.asarray(ids, dtype=object)), dtype=object)
