"""Top-k lists from any fitted object with ``predict(pairs)``."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from musicrepro.arrays import Floats, Indices
from musicrepro.feedback.metrics import check_scores
from musicrepro.feedback.recommenders.base import Model, Recommender, TrainingData


def adapt_model(model: Model, data: TrainingData) -> Recommender:
    """Return a `Recommender` with the ids and rated pairs of ``data``, and the fitted ``model``'s scores."""
    # A subclass that overrides `predict` may no longer agree with the scores that `recommend_batch` uses.
    if (
        isinstance(model, Recommender)
        and type(model).predict is Recommender.predict
        and _is_fitted_on(model, data)
    ):
        return model
    return _ModelAdapter(model).fit(data.ratings)


def _is_fitted_on(model: Recommender, data: TrainingData) -> bool:
    model._require_fitted()
    has_same_ids = model.users_.equals(data.user_ids) and model.songs_.equals(data.song_ids)
    return has_same_ids and not (model._rated != data.rated).nnz


@dataclass(repr=False, eq=False)
class _ModelAdapter(Recommender):
    """Calls the ``predict`` of a fitted model, with the same columns as ``evaluate`` passes."""

    model: Model

    @property
    def _is_thread_safe(self) -> bool:
        return False

    def _fit(self, data: TrainingData) -> None:
        self._user_ids = data.user_ids
        self._song_ids = data.song_ids
        self._song_popularity = data.song_popularity

    def _score_pairs(self, user_indices: Indices, song_indices: Indices) -> Floats:
        users, songs = np.broadcast_arrays(user_indices, song_indices)
        pairs = pd.DataFrame(
            {
                "user": self._user_ids[users.ravel()],
                "song": self._song_ids[songs.ravel()],
                "popularity": self._song_popularity[songs.ravel()],
            }
        )
        scores = check_scores(pairs, self.model.predict(pairs))
        return np.nan_to_num(scores).reshape(users.shape)  # Makes infinite scores finite.
