"""The base class of the recommenders: id encoding, ``predict`` and ``recommend`` (chapter: stakeholders)."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from musicrepro.arrays import Floats, Indices, Mask
from musicrepro.compute.threads import limit_blas_threads
from musicrepro.errors import InputError, format_names, require_at_least
from musicrepro.feedback.ids import encode_ids, find_ids
from musicrepro.feedback.metrics import measure
from musicrepro.feedback.ratings import check_ratings, compute_popularity
from musicrepro.feedback.recommenders.top_k import BlockScorer, find_top_songs

AnyFloats = NDArray[np.floating[Any]]
"""An array in single or double precision."""

PAIR_BATCH_SIZE = 4096


class RecommenderNotFittedError(NotFittedError, InputError):
    """A recommender was used before ``fit``."""


class Model(Protocol):
    """The interface that ``evaluate`` requires of a recommender."""

    def fit(self, ratings: pd.DataFrame, /) -> Any:
        """Fit the model to training rows."""

    def predict(self, pairs: pd.DataFrame, /) -> ArrayLike:
        """Return one score for each row, higher for a more probable like."""


@dataclass(frozen=True)
class TrainingData:
    """Training rows, with each id encoded as an index into ``user_ids`` or ``song_ids``."""

    user_indices: Indices
    user_ids: pd.Index
    song_indices: Indices
    song_ids: pd.Index
    liked: Mask
    ratings: pd.DataFrame

    @classmethod
    def from_ratings(cls, ratings: pd.DataFrame) -> Self:
        """Validate and encode a table of ratings."""
        check_ratings(ratings)
        if ratings.empty:
            raise InputError("There are no ratings to learn from.")
        user_indices, user_ids = encode_ids(ratings["user"])
        song_indices, song_ids = encode_ids(ratings["song"])
        return cls(user_indices, user_ids, song_indices, song_ids, ratings["liked"].to_numpy(bool), ratings)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of users and songs."""
        return len(self.user_ids), len(self.song_ids)

    @cached_property
    def row_popularity(self) -> Floats:
        """Each row's popularity."""
        return compute_popularity(self.ratings)

    @cached_property
    def song_popularity(self) -> Floats:
        """Each song's mean popularity."""
        return np.bincount(self.song_indices, self.row_popularity) / np.bincount(self.song_indices)

    @cached_property
    def rated(self) -> sparse.csr_array:
        """The users-by-songs matrix of the pairs that have a row."""
        return self.to_sparse(np.ones(len(self.liked), bool))

    def to_sparse(self, values: NDArray[Any]) -> sparse.csr_array:
        """Return the users-by-songs matrix of one value per row. Values of a repeated pair are summed."""
        coordinates = (self.user_indices.astype(np.int32), self.song_indices.astype(np.int32))
        return sparse.csr_array((values, coordinates), self.shape)


class Recommender(BaseEstimator, ABC):
    """Base class of the recommenders (chapter: stakeholders).

    They are scikit-learn estimators whose ``X`` is a table of ratings. Ids may be text or numbers,
    and are returned as given; 7, 7.0 and "7" are one id.

    Attributes:
        users_: The training users' ids.
        songs_: The training songs' ids.
    """

    def fit(self, ratings: pd.DataFrame, y: ArrayLike | None = None) -> Self:
        """Fit the model to a table with the columns ``user``, ``song`` and ``liked``, and return it.

        ``y`` is accepted for scikit-learn's tools. If given, it must equal ``liked``.

        Raises:
            InputError: The table or a parameter is invalid, or the fit diverges.
        """
        self.__dict__.pop("users_", None)  # If the fit fails, the model must count as unfitted.
        data = TrainingData.from_ratings(ratings)
        _check_labels(ratings, y)
        self._check_parameters()
        with limit_blas_threads():
            self._fit(data)
        return self._mark_fitted(data)

    def predict(self, pairs: pd.DataFrame) -> Floats:
        """Return a score for each row's ``user`` and ``song``, higher for a more probable like.

        A user or song that is not in the training rows is treated as an average one, so the score
        depends only on the other.
        """
        self._require_fitted()
        check_ratings(pairs, ("user", "song"))
        return self._predict_rows(pairs)

    def score(self, ratings: pd.DataFrame, y: ArrayLike | None = None) -> float:
        """Return the ``auc`` of ``measure``: the probability that a like outscores the same user's dislike."""
        scores = self.predict(ratings)
        _check_labels(ratings, y)
        return float(measure(ratings.assign(popularity=0), scores)["auc"])  # AUC does not use popularity.

    def recommend(self, user: Hashable, n: int = 10) -> list[Any]:
        """Return the ``n`` best songs that ``user`` has not rated, best first, or fewer if fewer exist.

        Raises:
            InputError: The user is not in the training ratings.
        """
        self._require_fitted()
        require_at_least(0, integer=True, n=n)
        return self.recommend_batch([user], min(n, len(self.songs_))).iloc[0].dropna().tolist()

    def recommend_batch(self, users: Iterable[Hashable], n: int = 10) -> pd.DataFrame:
        """Return ``recommend`` for many users: a row for each of ``users``, and a column for each rank from 1.

        A list that has fewer than ``n`` songs ends in None. Pass ``model.users_`` to get every user's list.

        Raises:
            InputError: A user is not in the training ratings.
        """
        self._require_fitted()
        require_at_least(0, integer=True, n=n)
        if not pd.api.types.is_list_like(users) or getattr(users, "ndim", 1) != 1:
            raise InputError(
                f"users must be a list of ids, not a {type(users).__name__}. For one user, call recommend."
            )
        user_ids = pd.Series(users if hasattr(users, "dtype") else list(users), name="user")
        check_ratings(user_ids.to_frame(), ("user",))
        user_indices = find_ids(self.users_, user_ids)
        if len(unknown_ids := user_ids[user_indices < 0]):
            raise InputError(
                f"Unknown user {format_names(unknown_ids)}: the training ratings have no such id."
            )
        top_songs = find_top_songs(
            self._make_block_scorer, self._rated, user_indices, n, use_threads=self._is_thread_safe
        )
        song_ids = self.songs_.take(top_songs.ravel()).to_numpy().reshape(top_songs.shape)
        if (top_songs < 0).any():
            song_ids = song_ids.astype(object)
            song_ids[top_songs < 0] = None
        return pd.DataFrame(
            song_ids, pd.Index(user_ids), pd.RangeIndex(1, n + 1, name="rank"), song_ids.dtype
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "users_")

    @property
    def _is_thread_safe(self) -> bool:
        return True

    def _predict_rows(self, pairs: pd.DataFrame) -> Floats:
        user_indices = find_ids(self.users_, pairs["user"])
        song_indices = find_ids(self.songs_, pairs["song"])
        return np.asarray(self._score_pairs(user_indices, song_indices), dtype=float)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise RecommenderNotFittedError(
                f"This {type(self).__name__} has not been fitted: call fit first."
            )

    def _check_parameters(self) -> None:
        """Raise ``InputError`` for an invalid parameter."""
        if (seed := getattr(self, "random_state", None)) is not None:
            require_at_least(0, integer=True, random_state=seed)

    def _mark_fitted(self, data: TrainingData) -> Self:
        """Store the ids, after checking that every user and every song gets a finite score."""
        user_count, song_count = data.shape
        indices = np.arange(max(user_count, song_count))
        scores = self._score_pairs(indices % user_count, indices % song_count)
        self._raise_if_diverged(not np.isfinite(scores).all())
        self.users_ = data.user_ids
        self.songs_ = data.song_ids
        self._rated = data.rated
        return self

    def _raise_if_diverged(self, diverged: bool) -> None:
        if diverged:
            raise InputError(f"The fit of {self!r} diverged. Choose parameters nearer to the defaults.")

    @abstractmethod
    def _fit(self, data: TrainingData) -> None: ...

    @abstractmethod
    def _score_pairs(self, user_indices: Indices, song_indices: Indices) -> AnyFloats:
        """Score pairs of indices. An unknown id has the index -1, so a model keeps a last row for it."""

    def _make_block_scorer(self, song_indices: Indices) -> BlockScorer:
        """Return a scorer that broadcasts `_score_pairs`. Factor models use a matrix product instead."""

        def score_block(user_indices: Indices) -> AnyFloats:
            scores = self._score_pairs(user_indices[None, :], song_indices[:, None])
            return np.broadcast_to(scores, (len(song_indices), len(user_indices))).copy()

        return score_block


def _check_labels(ratings: pd.DataFrame, y: ArrayLike | None) -> None:
    if y is not None and not np.array_equal(y, ratings.get("liked")):
        raise InputError("y must be None or equal to the column 'liked', from which the labels are read.")


def compute_pair_dots(
    user_vectors: AnyFloats, song_vectors: AnyFloats, user_indices: Indices, song_indices: Indices
) -> Floats:
    """Return ``user_vectors[user] · song_vectors[song]`` for each pair of indices, computed in batches."""
    # `take` would copy the whole of a strided array for every batch.
    user_vectors = np.ascontiguousarray(user_vectors)
    song_vectors = np.ascontiguousarray(song_vectors)
    dots = np.empty(len(user_indices))
    for start in range(0, len(dots), PAIR_BATCH_SIZE):
        batch = slice(start, start + PAIR_BATCH_SIZE)
        users = user_vectors.take(user_indices[batch], axis=0)
        songs = song_vectors.take(song_indices[batch], axis=0)
        dots[batch] = np.einsum("ij,ij->i", users, songs)
    return dots
