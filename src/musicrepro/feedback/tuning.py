"""Hyperparameter search on each split's validation rows (chapters: stakeholders, beyond_feedback)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import pandas as pd

from musicrepro.compute.cache import cached
from musicrepro.compute.parallel import parallel_map
from musicrepro.errors import require_one_of
from musicrepro.feedback.metrics import PER_GROUP_HALF, measure
from musicrepro.feedback.model_selection import select_best_candidate
from musicrepro.feedback.recommenders.sampled import SampledWRMF
from musicrepro.feedback.study import Study

type Grid = Mapping[str, Sequence[Any]]

PARAMETERS = ["factors", "regularization", "steps"]
METRICS = ["consumers", "auc"]  # in percent; precision is under PER_GROUP_HALF
GROWTH_FACTORS = {"factors": 3, "regularization": 2, "steps": 3}
LOWER_BOUNDS = {"factors": 1, "regularization": 0, "steps": 1}
FLAT_TOLERANCE = 0.2  # percentage points
MAX_EXTENSIONS = 2  # for each parameter, since each may triple the time of a fit


@dataclass(frozen=True)
class Tuning:
    """The outcome of `tune_models`.

    Attributes:
        models: For each name, a list with the selected model of each split.
        selections: The selected parameters and their validation scores, indexed by model and split. The
            column ``edge`` names any parameter whose optimum may lie outside the values tried.
        trials: The parameters and validation scores of every fit.
    """

    models: dict[str, list[SampledWRMF]]
    selections: pd.DataFrame
    trials: pd.DataFrame


def tune_models(
    study: Study, models: Mapping[str, SampledWRMF], grid: Grid, metric: str, quick: bool = False
) -> Tuning:
    """Select `PARAMETERS` for each model and split by ``metric`` on the validation rows.

    While the best value of a parameter is the smallest or largest tried, and beats all its other values by
    more than `FLAT_TOLERANCE`, the grid is extended on that side, up to `MAX_EXTENSIONS` times.

    Args:
        study: The ratings and their splits. No test row is read.
        models: The models to tune, by name.
        grid: The initial values of each of `PARAMETERS`.
        metric: ``"consumers"`` or ``"auc"``.
        quick: Skip every second value of ``grid``, and never extend it.
    """
    require_one_of(METRICS, metric=metric)
    validation = study.validation.take_snapshot()
    grid = {name: sorted(grid[name])[:: 2 if quick else 1] for name in PARAMETERS}
    keys = list(product(models, range(study.splits)))
    max_extensions = 0 if quick else MAX_EXTENSIONS
    tasks = [(validation, split, models[name], grid, metric, max_extensions) for name, split in keys]
    searches = parallel_map(_search_grid, tasks, label="Tuning on validation rows")

    selected: dict[str, list[SampledWRMF]] = {name: [] for name in models}
    selections = []
    for (name, _), trials in zip(keys, searches, strict=True):
        best = _get_best_trial(trials, metric)
        selected[name].append(replace(models[name], **{key: best[key] for key in PARAMETERS}))
        selections.append(best | {"edge": ", ".join(_propose_extensions(trials, metric))})
    index = pd.MultiIndex.from_tuples(keys, names=["model", "split"])
    all_trials = pd.concat(searches, keys=index).droplevel(-1).reset_index()
    return Tuning(selected, pd.DataFrame(selections, index), all_trials)


@cached
def _search_grid(
    validation: Study, split_index: int, model: SampledWRMF, grid: Grid, metric: str, max_extensions: int
) -> pd.DataFrame:
    """Return the trials of ``grid`` and of its extensions."""
    trials = _evaluate_grid(validation, split_index, model, grid)
    extension_counts = dict.fromkeys(PARAMETERS, 0)
    while True:
        proposals = _propose_extensions(trials, metric)
        name = next((name for name in proposals if extension_counts[name] < max_extensions), None)
        if name is None:
            return trials
        extension_counts[name] += 1
        best = _get_best_trial(trials, metric)
        extension = {key: [best[key]] for key in PARAMETERS} | {name: [proposals[name]]}
        if name == "factors":  # the best penalty depends on the number of factors
            extension["regularization"] = sorted(set(trials["regularization"]))
        new_trials = _evaluate_grid(validation, split_index, model, extension)
        trials = pd.concat([trials, new_trials], ignore_index=True)


def _get_best_trial(trials: pd.DataFrame, metric: str) -> dict[str, Any]:
    return trials.to_dict("index")[select_best_candidate(trials[metric])]


def _propose_extensions(trials: pd.DataFrame, metric: str) -> dict[str, float]:
    """Return the next value to try for each parameter whose optimum is at an edge that is not flat."""
    best = _get_best_trial(trials, metric)
    proposals = {}
    for name in PARAMETERS:
        value = best[name]
        others = trials[trials[name] != value]
        # The margin is NaN if the parameter is fixed, or if there are no validation rows.
        if not best[metric] - others[metric].max() > FLAT_TOLERANCE:
            continue
        if value > others[name].max():
            proposals[name] = value * GROWTH_FACTORS[name]
        elif LOWER_BOUNDS[name] < value < others[name].min():
            proposals[name] = max(type(value)(value / GROWTH_FACTORS[name]), LOWER_BOUNDS[name])
    return proposals


def _evaluate_grid(validation: Study, split_index: int, model: SampledWRMF, grid: Grid) -> pd.DataFrame:
    tables = [
        _evaluate_stages(
            validation, split_index, replace(model, factors=factors), grid["regularization"], grid["steps"]
        )
        for factors in map(int, grid["factors"])
    ]
    return pd.concat(tables, ignore_index=True)


@cached
def _evaluate_stages(
    validation: Study, split_index: int, model: SampledWRMF, penalties: Sequence[float], steps: Sequence[int]
) -> pd.DataFrame:
    """Score all combinations of ``penalties`` and ``steps`` from one pass through the batches."""
    train, test = validation.split(split_index)
    rows = [
        (model.factors, float(penalty), step_count, *100 * measure(test, scores, PER_GROUP_HALF)[METRICS])
        for (penalty, step_count), scores in model.staged_predict(train, test, penalties, steps).items()
    ]
    return pd.DataFrame(rows, columns=PARAMETERS + METRICS)
