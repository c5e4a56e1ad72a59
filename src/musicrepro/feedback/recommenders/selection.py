"""Model selection on validation rows (chapter: beyond_feedback)."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from musicrepro.arrays import Floats, Indices
from musicrepro.errors import InputError, require_at_least, require_model, require_one_of
from musicrepro.feedback.evaluation import PAIR_COLUMNS
from musicrepro.feedback.metrics import check_scores, measure
from musicrepro.feedback.model_selection import select_best_candidate, split_for_validation
from musicrepro.feedback.ranking import compute_ranking_metrics
from musicrepro.feedback.ratings import VALIDATION_SEED
from musicrepro.feedback.recommenders.adapter import adapt_model
from musicrepro.feedback.recommenders.base import AnyFloats, Model, Recommender, TrainingData
from musicrepro.feedback.recommenders.baselines import Popularity
from musicrepro.feedback.recommenders.bayesian import BayesianFactors
from musicrepro.feedback.recommenders.top_k import BlockScorer
from musicrepro.feedback.recommenders.wrmf import WRMF


def _make_default_candidates(metric: str) -> dict[str, Model]:
    candidates: dict[str, Model] = {"Both biases": WRMF(factors=0), "WRMF": WRMF()}
    if metric != "ndcg":
        return candidates | {"BayesianFactors": BayesianFactors()}
    candidates["Popularity"] = Popularity()
    for like_weight in (1, 4, 16):
        name = f"WRMF, missing pairs, like weight {like_weight}"
        model = WRMF(factors=64, like_weight=like_weight, missing_weight=1, biases=False, iterations=8)
        candidates[name] = model
        candidates[f"{name}, recency"] = replace(model, recency_weight=10)
    return candidates


@dataclass(kw_only=True, repr=False, eq=False)
class Selected(Recommender):
    """The candidate with the best ``metric`` on a fifth of the training rows (chapter: beyond_feedback).

    That fifth is each user's latest if the training rows came from a split by time, and otherwise random.

    Args:
        candidates: Any objects with ``fit`` and ``predict``, by name. The first wins a tie, and also wins if
            there are too few ratings to validate. The default is set from ``metric`` on construction. For
            ``"auc"`` it is both biases, ``WRMF`` and ``BayesianFactors``. For ``"ndcg"`` it is both biases,
            ``WRMF``, ``Popularity``, and six settings of ``WRMF`` with a weight on missing pairs.
        metric: ``"auc"`` selects for ordering the songs that a user rates, by the per-user AUC. ``"ndcg"``
            selects for ``recommend``, by the nDCG of top-k lists over the catalog.
        k: The length of those lists.
        random_state: Seed of the validation rows.

    Attributes:
        validation_: Each candidate's ``metric`` on the validation rows.
        chosen_: The name of the best candidate, which is refitted on all training rows.
    """

    candidates: Mapping[Any, Model] | None = None
    metric: Literal["auc", "ndcg"] = "auc"
    k: int = 10
    random_state: int | None = VALIDATION_SEED

    def __post_init__(self) -> None:
        if self.candidates is None:
            self.candidates = _make_default_candidates(self.metric)

    def _predict_rows(self, pairs: pd.DataFrame) -> Floats:
        # The candidate gets the rows themselves, since it may know ids that are not in the training rows.
        return check_scores(pairs, self._model.predict(pairs))

    @property
    def _is_thread_safe(self) -> bool:
        return self._recommender._is_thread_safe

    def _score_pairs(self, user_indices: Indices, song_indices: Indices) -> AnyFloats:
        return self._recommender._score_pairs(user_indices, song_indices)

    def _make_block_scorer(self, song_indices: Indices) -> BlockScorer:
        return self._recommender._make_block_scorer(song_indices)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        require_one_of(("auc", "ndcg"), metric=self.metric)
        require_at_least(1, integer=True, k=self.k)

    def _fit(self, data: TrainingData) -> None:
        if not isinstance(self.candidates, Mapping) or not self.candidates:
            raise InputError(f"candidates must map names to one or more models, not {self.candidates!r}.")
        for name, candidate in self.candidates.items():
            require_model(candidate, f"candidates[{name!r}]")
        train, validation = split_for_validation(data.ratings, self.random_state)
        scores = [
            self._validate_candidate(candidate, train, validation) for candidate in self.candidates.values()
        ]
        self.validation_ = pd.Series(scores, list(self.candidates))
        self.chosen_ = select_best_candidate(self.validation_)
        # As in validation, the candidate gets a popularity column even if the ratings have none.
        ratings = data.ratings.assign(popularity=data.row_popularity)
        self._model = _fit_copy(self.candidates[self.chosen_], ratings)
        self._recommender = adapt_model(self._model, data)

    def _validate_candidate(self, candidate: Model, train: pd.DataFrame, validation: pd.DataFrame) -> float:
        if validation.empty:
            return np.nan
        model = _fit_copy(candidate, train)
        if self.metric == "ndcg":
            return compute_ranking_metrics(model, train, validation, self.k)["ndcg"]
        return measure(validation, model.predict(validation[PAIR_COLUMNS]))["auc"]


def _fit_copy(candidate: Model, ratings: pd.DataFrame) -> Model:
    model = deepcopy(candidate)
    model.fit(ratings.copy(deep=False))  # Its return value may be None, and it may modify its argument.
    return model
