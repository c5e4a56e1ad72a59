"""Fit recommenders on a study's splits and measure them (chapters: stakeholders, beyond_feedback).

Predictions are cached for each model and split, so adding a model or changing the rule refits no other.
"""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from musicrepro.arrays import Floats
from musicrepro.compute.cache import cached
from musicrepro.compute.parallel import parallel_map
from musicrepro.errors import InputError, require_model
from musicrepro.feedback.methods import LIKES, LIKES_AND_DISLIKES
from musicrepro.feedback.metrics import MEASURES, PAPER_RULE, Rule, check_scores
from musicrepro.feedback.recommenders.base import Model
from musicrepro.feedback.recommenders.sampled import SampledWRMF
from musicrepro.feedback.resampling import draw_resamples
from musicrepro.feedback.result import Result
from musicrepro.feedback.result_table import ResultTable, compute_column_scores
from musicrepro.feedback.study import Study

type Models = Mapping[Any, Model | Sequence[Model]]
type Rules = Rule | Sequence[Rule]

PAIR_COLUMNS = ["user", "song", "popularity"]


def paper_models(**settings: Any) -> dict[str, SampledWRMF]:
    """Return the paper's "Likes" and "Likes and Dislikes", with any other ``SampledWRMF`` settings."""
    return {
        LIKES: SampledWRMF(like_weight=0.5, dislike_weight=0, missing_weight=0.5, **settings),
        LIKES_AND_DISLIKES: SampledWRMF(like_weight=0.5, dislike_weight=0.5, missing_weight=0, **settings),
    }


def evaluate(study: Study, models: Models, rule: Rules = PAPER_RULE) -> pd.DataFrame:
    """Fit a copy of each model on each split, and measure it on the test rows (chapter: stakeholders).

    Args:
        study: The ratings and their splits.
        models: Anything with ``fit(train)`` and ``predict(pairs)``, by name. ``pairs`` has
            ``user``, ``song`` and ``popularity``, and no label. A list gives each split its own.
        rule: How scores become recommendations, or a list with a rule for each split.

    Returns:
        Percentages, with a column for each model and each result of ``measure``. There is a row
        for each ``split``. A study of one split has the rows of ``bootstrap`` instead, of which the
        first is the observed result. Rows are paired between models and calls.
    """
    results = run_models(study, models, rule)
    if study.splits > 1:
        tables = {name: result.measure_splits().rename_axis("split") for name, result in results.items()}
    else:
        tables = {name: draw_resamples(result.compute_scores()) for name, result in results.items()}
    table = ResultTable(pd.concat(tables, axis=1, names=["model", "measure"]))
    table.results = results
    return table


def bootstrap(study: Study, results: pd.DataFrame) -> pd.DataFrame:
    """Draw what ``evaluate`` might have returned with other users, songs and splits.

    Args:
        study: The study that was evaluated.
        results: Any columns of one or more of its tables from ``evaluate``.

    Returns:
        The same columns. The first row is the mean over the splits. The middle 95% of the other rows is
        the default interval, and they are NaN if the data supports none. Rows are paired between models
        and calls, so differences and ratios of columns are approximate resamples too. For a test of
        two models, use ``paired_table``.
    """
    if study.splits == 1:
        return results
    tables = {
        name: draw_resamples(compute_column_scores(study, results, name))
        for name in results.columns.unique("model")
    }
    return pd.concat(tables, axis=1, names=["model", "measure"]).reindex(columns=results.columns)


def score_models(
    study: Study, models: Models, rule: Rules = PAPER_RULE, measures: Sequence[str] = MEASURES
) -> pd.DataFrame:
    """Run ``evaluate``'s experiment, and return `Scores`: a row for each model, a column for each measure.

    Rows subtract elementwise, and ``musicrepro.statistics`` gives the intervals.
    """
    results = run_models(study, models, rule)
    scores = {name: result.compute_scores(measures) for name, result in results.items()}
    return pd.DataFrame(scores).T.rename_axis(index="model", columns="measure")


def run_models(study: Study, models: Models, rule: Rules = PAPER_RULE) -> dict[Any, Result]:
    """Fit a copy of each model on each split, and return its `Result` by name."""
    if not isinstance(study, Study):
        raise InputError(f"study must come from Study.of(ratings), not be a {type(study).__name__}.")
    if not isinstance(models, Mapping) or not models:
        raise InputError("There are no models to evaluate: give a dictionary of them by name.")
    rules = _broadcast_to_splits(study, rule)
    if not all(isinstance(split_rule, Rule) for split_rule in rules):
        raise InputError(f"rule must be a Rule, such as PER_USER_HALF, not {rule!r}.")
    snapshot = study.take_snapshot()
    tasks = []
    for name in models:
        for split_index, model in enumerate(_broadcast_to_splits(study, models[name])):
            require_model(model, "A model")
            tasks.append((snapshot, split_index, model))
    # The slowest model is usually listed last. Starting it first balances the workers' load.
    predictions = reversed(parallel_map(_predict_split, tasks[::-1], label="Fitting recommenders"))
    return {name: Result(snapshot, [next(predictions) for _ in rules], rules) for name in models}


def held_out_predictions(study: Study, models: Models) -> pd.DataFrame:
    """Return each split's test rows, with a column of scores for each model."""
    results = run_models(study, models)
    tables = []
    for split_index in range(study.splits):
        table = study.test_rows(split_index)[["user", "song", "liked", "popularity"]]
        for name, result in results.items():
            scores = result.predictions[split_index]
            table[name] = scores.astype(int) if scores.dtype == bool else scores
        tables.append(table)
    return pd.concat(tables, keys=range(study.splits), names=["split", "row"]).reset_index()


@dataclass
class PrecomputedModel:
    """A model that returns the stored ``scores`` of one split's test rows."""

    scores: Floats

    def fit(self, ratings: pd.DataFrame) -> Self:
        return self

    def predict(self, pairs: pd.DataFrame) -> Floats:
        return self.scores


def precompute_predictions(study: Study, models: Models) -> dict[Any, list[PrecomputedModel]]:
    """Fit ``models`` once for repeated use on ``study``. The cache does not store users' own classes."""
    results = run_models(study, models) if models else {}
    return {name: list(map(PrecomputedModel, result.predictions)) for name, result in results.items()}


def _broadcast_to_splits(study: Study, value: Any) -> list[Any]:
    if not isinstance(value, list):
        return [value] * study.splits
    if len(value) != study.splits:
        raise InputError(f"A list needs one entry for each of the {study.splits} splits, not {len(value)}.")
    return value


@cached
def _predict_split(study: Study, split_index: int, model: Model) -> Floats:
    train, test = study.split(split_index)
    model = deepcopy(model)
    try:
        model.fit(train)
        scores = np.asarray(model.predict(test[PAIR_COLUMNS]))
        check_scores(test, scores)
    except Exception as error:
        error.add_note(f"During: Fitting {type(model).__name__}")  # several models run together
        raise
    return scores
