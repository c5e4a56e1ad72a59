"""Constraints, features and folds: the input of every similarity experiment."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from musicrepro.arrays import Floats, Indices
from musicrepro.errors import InputError, format_names, require_at_least
from musicrepro.similarity.constraints import (
    Constraints,
    constraints_from_votes,
    count_members,
    encode_questions,
    find_members,
    sample_questions,
    select_votes,
)
from musicrepro.similarity.feature_tables import select_item_features, select_item_rows, select_voted_features
from musicrepro.similarity.folds import DisjointItemFolds, RandomFolds, TripletFolds, choose_default_splitter
from musicrepro.similarity.votes import Votes

MIN_CURVE_SIZE = 13  # The first training size of the paper's learning curves.


@dataclass(frozen=True)
class Study:
    """One data set with its folds. All methods evaluated on it use the same folds.

    Attributes:
        constraints: The constraints after cancelling, before cycles are broken.
        X: A row of features for each of ``constraints.items``.
        columns: The feature names.
        folds: The splitter.
        n_sizes: The number of points on a learning curve.
        mlr_curve_repeats: The repeats of MLR's curves below the full size. None means all.
        unscaled: ``X`` before scaling, or None if it was not scaled. Read it through `raw`.
        test_pool: ``constraints`` followed by those of `with_test_votes`. Read it through `test_constraints`.
    """

    constraints: Constraints
    X: Floats
    columns: tuple[str, ...]
    folds: TripletFolds
    n_sizes: int = 20
    mlr_curve_repeats: int | None = None
    unscaled: Floats | None = None
    test_pool: Constraints | None = None

    def __post_init__(self) -> None:
        require_at_least(1, integer=True, n_sizes=self.n_sizes)
        if self.mlr_curve_repeats is not None:
            require_at_least(1, integer=True, mlr_curve_repeats=self.mlr_curve_repeats)
        first_rows = self.test_constraints.triplets[: len(self.constraints)]
        if not np.array_equal(first_rows, self.constraints.triplets):
            raise InputError("test_pool must start with constraints. Set it to None when replacing them.")

    @property
    def raw(self) -> Floats:
        """The features in their original units."""
        return self.X if self.unscaled is None else self.unscaled

    @property
    def test_constraints(self) -> Constraints:
        """The constraints that can be tested. Its first rows are ``constraints``."""
        return self.constraints if self.test_pool is None else self.test_pool

    @classmethod
    def of(
        cls,
        votes: Votes,
        features: pd.DataFrame,
        groups: pd.Series | None = None,
        n_folds: int = 10,
        n_repeats: int = 4,
        raw: pd.DataFrame | None = None,
        *,
        splitter: type[TripletFolds] | None = None,
    ) -> Study:
        """Create a study of the items that were voted on.

        Args:
            votes: The listeners' answers.
            features: Indexed by id, and not rescaled. A column ``group`` is the default for ``groups``.
            groups: By id, a label whose items are held out together, such as the artist.
            n_folds: The number of folds. It is reduced if the data has fewer independent parts.
            n_repeats: How often the folds are redrawn.
            raw: The same columns before scaling, if ``features`` has been scaled.
            splitter: The class of the folds. The default is `DisjointItemFolds`. Where that would test
                too few constraints, it is `ComponentFolds` or `AnchorFolds`, whichever suits the votes.

        Raises:
            InputError: If an item that was voted on has no features, or no constraint is left.
        """
        require_at_least(2, integer=True, n_folds=n_folds)
        items = select_voted_features(votes, features).index
        constraints = constraints_from_votes(select_votes(votes, items))
        if not len(constraints):
            raise InputError("No constraint is left once opposite votes have cancelled.")
        if groups is None:
            groups = features.get("group")
        item_groups = None
        if groups is not None:
            item_groups = _encode_groups(select_item_rows(items, groups, "group")[items])
        splitter = splitter or choose_default_splitter(constraints.triplets, item_groups, n_folds)
        folds = splitter(n_folds, n_repeats, 0, item_groups).limit_splits(n_folds, constraints.triplets)
        return cls(constraints, np.empty(0), (), folds).with_features(features, raw)

    def with_features(self, features: pd.DataFrame, raw: pd.DataFrame | None = None) -> Study:
        """Return the same constraints and folds with other features, such as an embedding, indexed by id.

        ``raw`` holds those columns before scaling, and may hold others too.
        """
        items = self.constraints.items
        table = select_item_features(items, features).loc[items]
        unscaled = None
        if raw is not None:
            if len(missing_columns := table.columns.difference(raw.columns)):
                raise InputError(f"raw lacks the columns {format_names(missing_columns)}.")
            unscaled = np.ascontiguousarray(select_item_features(items, raw[table.columns]).loc[items])
        columns = tuple(map(str, table.columns))
        return replace(self, X=np.ascontiguousarray(table), columns=columns, unscaled=unscaled)

    def with_folds(self, folds: TripletFolds) -> Study:
        """Return the same constraints and features with another splitter.

        Its ``n_splits`` is reduced if the data has fewer independent parts.
        """
        return replace(self, folds=folds.limit_splits(folds.n_splits, self.constraints.triplets))

    def limit_repeats(self, n_repeats: int | None) -> Study:
        """Return the study with only its first ``n_repeats`` repeats. None keeps all."""
        repeat_count = min(self.folds.n_repeats, n_repeats or self.folds.n_repeats)
        return replace(self, folds=replace(self.folds, n_repeats=repeat_count))

    def with_test_votes(self, votes: Votes, size: int = 15_000) -> Study:
        """Return the study with further constraints that `DisjointItemFolds` tests and nothing trains on.

        On dense votes, such folds test only 1 in 27 of the constraints, so more of them narrow the intervals.

        Args:
            votes: The votes on a superset of the study's questions.
            size: The maximum number of further constraints. Whole questions are sampled.
        """
        constraints = self.constraints
        pool = constraints_from_votes(select_votes(votes, constraints.items))
        known_questions = encode_questions(constraints.votes.triads, votes.kind)
        is_new = ~find_members(encode_questions(pool.triplets, votes.kind), known_questions)
        further = sample_questions(pool[is_new], size, seed=0)
        triplets = np.concatenate([constraints.triplets, further.triplets])
        weights = np.concatenate([constraints.weights, further.weights])
        pool_votes = pool.votes[
            find_members(
                encode_questions(pool.votes.triads, votes.kind), encode_questions(triplets, votes.kind)
            )
        ]
        return replace(self, test_pool=Constraints(constraints.items, triplets, weights, pool_votes))

    def transductive(self) -> Study:
        """Return the same study with constraints assigned to folds at random."""
        return replace(self, folds=RandomFolds(self.folds.n_splits, self.folds.n_repeats))

    def splits(self) -> list[tuple[Indices, Indices]]:
        """Return the training and test row indices of every fold, repeat by repeat."""
        return list(self.folds.split(groups=self.constraints.triplets))

    def get_test_splits(self) -> list[tuple[Indices, Indices]]:
        """Return `splits` as indices into `test_constraints`, with the further test rows of each fold."""
        splits = self.splits()
        if self.test_pool is None or not isinstance(self.folds, DisjointItemFolds):
            return splits
        units = self.folds.get_item_units(self.test_pool.triplets)
        further_rows = np.arange(len(self.constraints), len(self.test_pool))
        further_units = units[further_rows]
        return [
            (train, np.concatenate([test, further_rows[count_members(further_units, units[train]) == 0]]))
            for train, test in splits
        ]

    def training_sizes(self) -> NDArray[np.int64]:
        """Return the sizes on a learning curve: geometric, ending at the mean size of a training set."""
        fold_sizes = [len(train) for train, _ in self.splits()]
        full_size = round(float(np.mean(fold_sizes)))
        sizes = np.unique(np.geomspace(min(MIN_CURVE_SIZE, full_size), full_size, self.n_sizes).round())
        return np.append(sizes[sizes < min(fold_sizes)], full_size).astype(np.int64)

    def fold_assignments(self) -> pd.DataFrame:
        """Return a row for each test constraint of each fold, with its ``repeat`` and ``fold``."""
        table = self.test_constraints.to_frame()
        return pd.concat(
            table.iloc[test].assign(repeat=split // self.folds.n_splits, fold=split % self.folds.n_splits)
            for split, (_, test) in enumerate(self.get_test_splits())
        )


def _encode_groups(groups: pd.Series) -> Indices:
    if groups.isna().any():
        raise InputError(f"'group' is missing for {format_names(groups.index[groups.isna()])}.")
    if groups.nunique() == 1:
        raise InputError(
            f"'group' is {format_names(groups[:1])} for every item. A group is held out whole, so nothing would be "
            "left to train on. Remove the column, or give it at least two values."
        )
    return pd.factorize(groups)[0]
