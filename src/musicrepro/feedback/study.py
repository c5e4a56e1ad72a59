"""Ratings with their splits, so that all recommenders are tested on the same rows (chapter: stakeholders)."""

from dataclasses import dataclass, replace
from functools import cached_property

import joblib
import numpy as np
import pandas as pd

from musicrepro.arrays import Mask
from musicrepro.errors import InputError, require_at_least
from musicrepro.feedback.ids import encode_ids
from musicrepro.feedback.ratings import (
    VALIDATION_SEED,
    apply_split_masks,
    check_ratings,
    compute_popularity,
    compute_split_masks,
    get_validation_strategy,
)
from musicrepro.statistics import SamplingDesign

COLUMNS = ("user", "song", "liked", "popularity", "known", "personalized", "timestamp")
ID_COLUMNS = ("user", "song")


@dataclass(frozen=True, eq=False)
class Study:
    """Ratings and their 80/20 splits within each user (chapter: stakeholders). Create one with ``of``.

    Attributes:
        ratings: The rows, with categorical ids.
        held_out: A mask of the test rows, with the shape (splits, rows).
        trained: A mask of the training rows, with the same shape.
        inner_by: How training rows are split again for validation.
        design_mask: The rows of ``design``, by default those that some split tests. `Scores` of two
            studies can be subtracted if these rows are the same.
    """

    ratings: pd.DataFrame
    held_out: Mask
    trained: Mask
    inner_by: str
    design_mask: Mask | None = None

    @classmethod
    def of(
        cls, ratings: pd.DataFrame, splits: int = 5, by: str = "random", group_by: str | None = None
    ) -> Study:
        """Split as ``split_ratings`` does: ``splits`` times with the seeds 0, 1 and so on, or once by time.

        ``group_by`` names one more column to keep, such as each song's genre, for ``tabulate_groups``.
        """
        group_columns = () if group_by is None else (group_by,)
        check_ratings(ratings, ("user", "song", "liked", *group_columns))
        require_at_least(1, integer=True, splits=splits)
        ratings = ratings.assign(**{column: _to_categorical(ratings[column]) for column in ID_COLUMNS})
        masks = [compute_split_masks(ratings, seed, by) for seed in range(1 if by == "time" else splits)]
        trained, held_out = np.stack(masks, axis=1)
        if not held_out.any():
            raise InputError("No user has two or more rated songs, so there is nothing to hold out.")
        if by == "time" and ratings.groupby("user", observed=True)["timestamp"].nunique().max() == 1:
            raise InputError("No user has ratings at different times, so they cannot be split by time.")
        _require_both_labels(ratings, held_out[0])
        columns = [column for column in dict.fromkeys(COLUMNS + group_columns) if column in ratings]
        return cls(ratings[columns], held_out, trained, get_validation_strategy(by))

    @property
    def splits(self) -> int:
        """The number of splits."""
        return len(self.held_out)

    @property
    def test_ratio(self) -> float:
        """The number of test rows divided by the number of training rows."""
        return int(self.held_out.sum()) / max(1, int(self.trained.sum()))

    @cached_property
    def design(self) -> SamplingDesign:
        """The users, songs and splits behind the test rows, for confidence intervals."""
        rows = self.held_out.any(axis=0) if self.design_mask is None else self.design_mask
        return SamplingDesign(
            items=pd.factorize(self.ratings["song"][rows])[0][:, None],
            test_indices=[np.flatnonzero(test_mask[rows]) for test_mask in self.held_out],
            test_ratio=self.test_ratio,
            listeners=pd.factorize(self.ratings["user"][rows])[0],
        )

    @cached_property
    def validation(self) -> Study:
        """The study to tune on: its test rows are a fifth of each split's training rows."""
        trained = np.zeros_like(self.trained)
        held_out = np.zeros_like(self.held_out)
        for split_index, rows in enumerate(self.trained):
            train_mask, test_mask = compute_split_masks(self.ratings[rows], VALIDATION_SEED, self.inner_by)
            trained[split_index, rows] = train_mask
            held_out[split_index, rows] = test_mask
        return Study(self.ratings, held_out, trained, self.inner_by)

    def split(self, number: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the training and test rows of split ``number``, both with a ``popularity`` column."""
        ids = {column: _from_categorical(self.ratings[column]) for column in ID_COLUMNS}
        ratings = self.ratings.assign(**ids)
        return apply_split_masks(ratings, self.trained[number], self.held_out[number], self.inner_by)

    def test_rows(self, number: int) -> pd.DataFrame:
        """Return the test rows of split ``number``, with categorical ids."""
        test_mask = self.held_out[number]
        popularity = compute_popularity(self.ratings, self.trained[number])
        return self.ratings[test_mask].assign(popularity=popularity[test_mask])

    def assignments(self) -> pd.DataFrame:
        """Return every rating, with a column for each split that is 1 in its test rows."""
        flags = {f"test_in_split_{index}": np.int8(mask) for index, mask in enumerate(self.held_out)}
        return self.ratings[["user", "song", "liked"]].assign(**flags).rename_axis("row").reset_index()

    def take_snapshot(self) -> Study:
        """Return a copy that later edits to ``ratings`` do not reach, and whose ``cache_key`` stays valid."""
        return replace(self, ratings=self.ratings.copy(deep=False))

    @cached_property
    def cache_key(self) -> str:
        """A hash of the rows and splits. It is computed once, so pass a snapshot to cached functions."""
        row_hashes = pd.util.hash_pandas_object(self.ratings).to_numpy()
        # pandas gives 7 and "7" the same hash.
        first_values = [(name, repr(column.iloc[0])) for name, column in self.ratings.items()]
        return str(joblib.hash((row_hashes, first_values, self.held_out, self.trained, self.inner_by)))


def _to_categorical(ids: pd.Series) -> pd.Categorical:
    codes, unique_ids = encode_ids(ids)
    return pd.Categorical.from_codes(codes, pd.Index(np.asarray(unique_ids)))


def _from_categorical(ids: pd.Series) -> pd.Series:
    return pd.Series(ids.cat.categories.take(ids.cat.codes), ids.index)  # astype converts every string


def _require_both_labels(ratings: pd.DataFrame, test_mask: Mask) -> None:
    labels = ratings["liked"][ratings["user"].isin(ratings["user"][test_mask].unique())]
    if labels.nunique() == 1:
        present = "likes" if labels.any() else "dislikes"
        missing = "dislikes" if labels.any() else "likes"
        raise InputError(
            f"The users who can be tested gave only {present}, so every model would have the same "
            f"precision: {missing} are needed too."
        )
