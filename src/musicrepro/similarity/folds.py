"""Cross-validation splitters that use the items of each constraint (chapter: sampling)."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from musicrepro.arrays import Indices, Mask
from musicrepro.errors import InputError, require_at_least
from musicrepro.similarity.constraints import count_members, encode_rows, find_members
from musicrepro.similarity.graph import encode_pairs, label_components

BLOCK_COUNT = 3  # Dense votes hold out one of this many blocks of items.
BLOCK_TRAINING_FRACTION = (1 - 1 / BLOCK_COUNT) ** 3
MIN_DISJOINT_TEST_COUNT = 100  # Item-disjoint folds are the default if a repeat tests this many, or all.
MAX_DRAWS_PER_FOLD = 5  # Partitions into blocks that are drawn before giving up.


@dataclass
class TripletFolds(BaseCrossValidator):
    """Repeated k-fold splits of constraints.

    Args:
        n_splits: The number of folds in a repeat.
        n_repeats: How often the folds are redrawn.
        random_state: The seed.
        item_groups: An integer for each item. The items of a group are held out together.
    """

    n_splits: int = 10
    n_repeats: int = 1
    random_state: int = 0
    item_groups: Indices | None = field(default=None, repr=False)

    inductive: ClassVar[bool] = True
    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}

    def __post_init__(self) -> None:
        require_at_least(2, integer=True, n_splits=self.n_splits)
        require_at_least(1, integer=True, n_repeats=self.n_repeats)
        require_at_least(0, integer=True, random_state=self.random_state)
        if self.item_groups is not None:  # The splitters index arrays by group.
            self.item_groups = np.unique(self.item_groups, return_inverse=True)[1]

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return ``n_splits * n_repeats``."""
        return self.n_splits * self.n_repeats

    def split(self, X: Any = None, y: Any = None, groups: Any = None) -> Iterator[tuple[Indices, Indices]]:
        """Yield the training and test row indices of each fold. Pass ``groups=constraints.triplets``."""
        triplets = np.asarray(groups)
        if triplets.ndim != 2 or triplets.shape[1] != 3:
            raise InputError("Pass groups=constraints.triplets, of shape (n, 3).")
        for train_mask, test_mask in self._generate_masks(triplets):
            if not train_mask.any():
                raise self._make_error(
                    "Holding out one fold leaves nothing to train on: the votes cover too few items."
                )
            train = np.flatnonzero(train_mask)
            test = np.flatnonzero(test_mask)
            self._assert_disjoint(triplets.take(train, axis=0), triplets.take(test, axis=0))
            yield train, test

    def limit_splits(self, n_splits: int, triplets: Indices) -> Self:
        """Return a copy with as many folds, up to ``n_splits``, as ``triplets`` allows.

        With one unit per fold, a repeat would give the same folds again, so ``n_repeats`` becomes 1.
        """
        unit_count = len(np.unique(self._get_units(triplets)[:, 0]))
        if unit_count > n_splits:
            return replace(self, n_splits=n_splits)
        return replace(self, n_splits=max(2, unit_count), n_repeats=1)

    def _get_units(self, triplets: Indices) -> Indices:
        """Return (n, k) ids of the units that are assigned to folds. Column 0 decides a row's test fold."""
        raise NotImplementedError

    def get_item_units(self, triplets: Indices) -> Indices:
        """Return ``triplets`` with each item replaced by its group, if there are ``item_groups``."""
        return triplets if self.item_groups is None else self.item_groups[triplets]

    def _generate_masks(self, triplets: Indices) -> Iterator[tuple[Mask, Mask]]:
        """Yield training and test masks. Each row is tested once per repeat."""
        units = self._get_units(triplets)
        tested_units = np.unique(units[:, 0])
        if self.n_splits > len(tested_units):
            raise self._make_error(
                f"{self.n_splits} folds cannot be made from {len(tested_units)} independent part(s) of the votes."
            )
        other_units = np.setdiff1d(units, tested_units)
        for repeat in range(self.n_repeats):
            rng = np.random.default_rng([self.random_state, repeat])
            order = np.concatenate([rng.permutation(tested_units), rng.permutation(other_units)])
            unit_folds = np.empty(units.max() + 1, dtype=np.intp)
            unit_folds[order] = np.arange(len(order)) % self.n_splits
            row_folds = unit_folds.take(units.T)
            for fold in range(self.n_splits):
                is_held_out = row_folds == fold
                yield ~is_held_out.any(axis=0), is_held_out[0]

    def _assert_disjoint(self, train: Indices, test: Indices) -> None:
        if self.inductive and find_members(encode_pairs(train), encode_pairs(test)).any():
            raise AssertionError(f"A test fold of {self!r} shares a pair with its training set.")

    def _make_error(self, message: str) -> InputError:
        if self.item_groups is not None:
            group_count = len(np.unique(self.item_groups))
            message += (
                f" Items with the same 'group' are held out together, and it has {group_count} value(s)."
            )
        return InputError(message)


class RandomFolds(TripletFolds):
    """Transductive folds: constraints at random, so pairs and items occur on both sides."""

    inductive = False

    def _get_units(self, triplets: Indices) -> Indices:
        return np.arange(len(triplets))[:, None]


class ComponentFolds(TripletFolds):
    """Inductive folds of whole components, for a graph with many small ones. No pair is shared."""

    def _get_units(self, triplets: Indices) -> Indices:
        return label_components(triplets, self.item_groups)[:, None]


class AnchorFolds(TripletFolds):
    """Inductive folds of items, for a graph with one dominant component.

    A fold tests the constraints whose anchor is held out, and trains on those that touch no
    held-out item. No pair is shared.
    """

    def _get_units(self, triplets: Indices) -> Indices:
        return self.get_item_units(triplets)


class DisjointItemFolds(TripletFolds):
    """Inductive folds in which no item, and no item group, occurs on both sides.

    On sparse votes, triads are assigned to folds, and a fold trains on the constraints that touch none
    of its test items. Each constraint is tested once per repeat. If every triad lies within one of
    ``item_groups``, this holds out whole groups.

    On dense votes that would leave too little to train on. Each fold then holds out a third of the
    items, tests the constraints inside that block and trains on those outside it. A constraint can be
    tested in several folds of a repeat, or in none.
    """

    def _get_units(self, triplets: Indices) -> Indices:
        triad_codes = encode_rows(np.sort(self.get_item_units(triplets), axis=1))
        return np.unique(triad_codes, return_inverse=True)[1][:, None]

    def _generate_masks(self, triplets: Indices) -> Iterator[tuple[Mask, Mask]]:
        item_units = self.get_item_units(triplets)
        held_out_sets: Iterator[tuple[Indices, Mask]]
        if self._estimate_training_fraction(triplets) >= BLOCK_TRAINING_FRACTION:
            test_masks = (test_mask for _, test_mask in super()._generate_masks(triplets))
            held_out_sets = ((item_units[test_mask], test_mask) for test_mask in test_masks)
        else:
            held_out_sets = self._generate_blocks(item_units)
        for held_out_units, test_mask in held_out_sets:
            yield count_members(item_units, held_out_units) == 0, test_mask

    def _estimate_training_fraction(self, triplets: Indices) -> float:
        """Estimate the fraction of triads left for training when triads are assigned to folds."""
        _, first_rows = np.unique(self._get_units(triplets), return_index=True)
        triads = np.sort(self.get_item_units(triplets[first_rows]), axis=1)
        is_distinct = np.diff(triads, axis=1, prepend=-1) != 0
        degrees = np.bincount(triads[is_distinct])
        neighbor_counts = np.sum(degrees[triads] - 1, axis=1, where=is_distinct)
        # A triad trains if neither it nor any triad that shares an item with it is in the test fold.
        return float(np.mean((1 - 1 / self.n_splits) ** (1 + neighbor_counts)))

    def _generate_blocks(self, item_units: Indices) -> Iterator[tuple[Indices, Mask]]:
        """Yield each fold's held-out units and test mask, skipping blocks that leave a side empty."""
        units = np.unique(item_units)
        for repeat in range(self.n_repeats):
            rng = np.random.default_rng([self.random_state, repeat])
            fold_count = 0
            orders = (rng.permutation(units) for _ in range(MAX_DRAWS_PER_FOLD * self.n_splits))
            for block in (block for order in orders for block in np.array_split(order, BLOCK_COUNT)):
                held_out_counts = count_members(item_units, block)
                test_mask = held_out_counts == 3
                if test_mask.any() and not held_out_counts.all():
                    yield block, test_mask
                    fold_count += 1
                if fold_count == self.n_splits:
                    break
            else:
                raise self._make_error(
                    f"{self.n_splits} folds with no shared item cannot be made from {len(item_units):,} "
                    "constraints: the votes cover too few items."
                )

    def _assert_disjoint(self, train: Indices, test: Indices) -> None:
        if count_members(self.get_item_units(test), self.get_item_units(train)).any():
            raise AssertionError(f"A test fold of {self!r} shares an item with its training set.")


def choose_default_splitter(
    triplets: Indices, item_groups: Indices | None = None, n_splits: int = 10
) -> type[TripletFolds]:
    """Return `DisjointItemFolds` if it tests enough of ``triplets``, and else a pair-disjoint splitter."""
    folds = DisjointItemFolds(item_groups=item_groups).limit_splits(n_splits, triplets)
    try:
        tested_rows = np.unique(np.concatenate([test for _, test in folds.split(groups=triplets)]))
    except InputError:
        return choose_inductive_splitter(triplets, item_groups)
    if len(tested_rows) < min(MIN_DISJOINT_TEST_COUNT, len(triplets)):
        return choose_inductive_splitter(triplets, item_groups)
    return DisjointItemFolds


def choose_inductive_splitter(triplets: Indices, item_groups: Indices | None = None) -> type[TripletFolds]:
    """Return the pair-disjoint splitter that suits the graph of ``triplets``.

    Components are joined by shared items here, since those that share no pair may still share every item.
    """
    groups = np.arange(triplets.max() + 1) if item_groups is None else item_groups
    largest_component_size = np.bincount(label_components(triplets, groups)).max()
    return ComponentFolds if largest_component_size <= max(3, len(triplets) / 5) else AnchorFolds
