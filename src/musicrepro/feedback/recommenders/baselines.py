"""Baseline recommenders without personalization (chapters: stakeholders, beyond_feedback)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from musicrepro.arrays import Floats, Indices, Mask
from musicrepro.errors import require_one_of
from musicrepro.feedback.metrics import PAPER_RULE
from musicrepro.feedback.recommenders.base import Recommender, TrainingData


@dataclass(repr=False, eq=False)
class ArtistGroup(BaseEstimator):
    """The paper's two baselines: recommend every test row of one artist group (chapter: stakeholders)."""

    well_known: bool

    def fit(self, ratings: pd.DataFrame, y: object = None) -> Self:
        """Validate ``well_known``. The ratings are not used."""
        require_one_of((True, False), well_known=self.well_known)
        return self

    def predict(self, pairs: pd.DataFrame) -> Mask:
        """Return whether each row is in the group, by its ``popularity``."""
        return PAPER_RULE.is_well_known(pairs) == self.well_known

    def __sklearn_is_fitted__(self) -> bool:
        return True


class Popularity(Recommender):
    """Score a song by its popularity in the training rows (chapter: beyond_feedback)."""

    def _fit(self, data: TrainingData) -> None:
        self.popularity_ = np.append(data.song_popularity, data.song_popularity.mean())

    def _score_pairs(self, user_indices: Indices, song_indices: Indices) -> Floats:
        return self.popularity_[song_indices]


class AntiPopularity(Popularity):
    """Prefer the least popular songs (chapter: beyond_feedback)."""

    def _score_pairs(self, user_indices: Indices, song_indices: Indices) -> Floats:
        return -super()._score_pairs(user_indices, song_indices)


@dataclass(repr=False, eq=False)
class RandomScores(Recommender):
    """Give each pair a fixed random score (chapter: beyond_feedback)."""

    random_state: int | None = 0

    def _fit(self, data: TrainingData) -> None:
        rng = np.random.default_rng(self.random_state)
        self._user_keys = rng.random(len(data.user_ids) + 1)
        self._song_keys = rng.random(len(data.song_ids) + 1)

    def _score_pairs(self, user_indices: Indices, song_indices: Indices) -> Floats:
        # The low bits of the product hash both keys, so no table of all pairs is needed.
        return (self._user_keys[user_indices] * self._song_keys[song_indices] * 2**20) % 1


class UserLikeRate(Recommender):
    """Score every song by the fraction of the user's ratings that are likes (chapter: beyond_feedback)."""

    def _fit(self, data: TrainingData) -> None:
        self.rates_ = _compute_like_rates(data.user_indices, data.liked)

    def _score_pairs(self, user_indices: Indices, song_indices: Indices) -> Floats:
        return self.rates_[user_indices]


class SongLikeRate(Recommender):
    """Score a song by the fraction of its ratings that are likes (chapter: beyond_feedback)."""

    def _fit(self, data: TrainingData) -> None:
        self.rates_ = _compute_like_rates(data.song_indices, data.liked)

    def _score_pairs(self, user_indices: Indices, song_indices: Indices) -> Floats:
        return self.rates_[song_indices]


def _compute_like_rates(group_indices: Indices, liked: Mask) -> Floats:
    """Return each group's like rate, followed by the overall rate for unknown ids."""
    return np.append(np.bincount(group_indices, liked) / np.bincount(group_indices), liked.mean())
