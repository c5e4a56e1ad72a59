"""Cross-validation of a method on a study. Scores are percentages of constraints satisfied."""

import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.preprocessing import MinMaxScaler

from musicrepro.arrays import Floats, Indices, Mask
from musicrepro.compute.cache import cached
from musicrepro.compute.parallel import parallel_map
from musicrepro.errors import InputError, require_at_least, require_one_of
from musicrepro.similarity.constraints import Constraints, sample_questions
from musicrepro.similarity.graph import break_cycles
from musicrepro.similarity.learners import MLR, VoteMetric
from musicrepro.similarity.methods import Method, compute_outcomes, select_training_set
from musicrepro.similarity.sampling_design import build_sampling_design
from musicrepro.similarity.study import Study
from musicrepro.statistics import SamplingDesign, Scores

RANK_TOLERANCE = 1e-9  # Relative to the largest singular value.


@dataclass(frozen=True)
class Projection:
    """PCA fitted on a training fold's items (chapter: features_and_pca).

    Attributes:
        components: The maximum number of components to keep.
        rescale: Whether each component is then scaled to [0, 1] over those items.
    """

    components: int
    rescale: bool = False

    def __post_init__(self) -> None:
        require_at_least(1, integer=True, components=self.components)

    def apply(self, X: Floats, training_items: Indices) -> Floats:
        """Fit on the rows ``training_items`` of ``X``, and project all its rows."""
        centered = X - X[training_items].mean(axis=0)
        _, singular_values, axes = np.linalg.svd(centered[training_items], full_matrices=False)
        # Directions without variance are arbitrary, and rescaling would amplify their rounding errors.
        rank = max(1, int(np.sum(singular_values > RANK_TOLERANCE * singular_values[0])))
        projected = centered @ axes[: min(self.components, rank)].T
        if self.rescale:
            return MinMaxScaler().fit(projected[training_items]).transform(projected)
        return projected


@dataclass(frozen=True)
class Result:
    """The evaluation of one method on every fold of a study.

    Attributes:
        scores: One row per fold: ``train`` and ``test`` scores, both also ``_weighted`` by net votes, the
            percentage of test ``ties``, ``n_train``, ``n_test``, and the fit's CPU ``seconds``. A tie counts
            as wrong, but as half in ``test_tossed`` and ``test_weighted_tossed``.
        predictions: One row per test constraint of each fold: ``repeat``, ``split``, its index
            ``constraint`` in `Study.test_constraints`, its ``weight``, and whether it was
            ``satisfied`` or ``tied``.
        chosen: The hyperparameters selected in each fold.
        folds: A digest of the constraints and their folds. Results with equal digests can be paired.
        design: The items, listeners and folds behind the scores.
        weighted_design: The same for the scores that are weighted by net votes.
        vote_models: Each fold's fitted `VoteMetric`, which can also predict vote shares, or None for
            another learner.
    """

    scores: pd.DataFrame
    predictions: pd.DataFrame
    chosen: list[dict[str, Any]]
    folds: str
    design: SamplingDesign = field(repr=False)
    weighted_design: SamplingDesign = field(repr=False)
    vote_models: list[VoteMetric | None] = field(repr=False)

    @property
    def test_ratio(self) -> float:
        """The mean test set size divided by the mean training set size."""
        return float(self.scores.n_test.mean() / self.scores.n_train.mean())

    def get_scores(self, name: str = "test") -> Scores:
        """Return the percentage column ``name`` of ``scores``, with what its confidence interval needs."""
        satisfied = 100.0 * self.predictions.satisfied
        tied = 100.0 * self.predictions.tied
        credits = {
            "test": satisfied,
            "test_weighted": satisfied,
            "test_tossed": satisfied + tied / 2,
            "test_weighted_tossed": satisfied + tied / 2,
            "ties": tied,
        }
        require_one_of([*credits, "train", "train_weighted"], score=name)
        if name not in credits:
            return Scores.from_folds(self.design, self.scores[name])
        if "weighted" in name:
            return Scores.from_rows(self.weighted_design, credits[name], self.predictions.weight)
        return Scores.from_rows(self.design, credits[name])


@dataclass(frozen=True)
class TrainedMethod:
    """A fitted model with its inputs.

    Attributes:
        model: The fitted learner.
        method: The method that was fitted, which is one of the ``candidates`` if there were any.
        X: The features that the model takes, for all items of the study.
        columns: Their names. Empty after a projection.
        constraints: The training constraints after cycles were broken.
        chosen: What model selection chose.
        seconds: The CPU time of the final fit.
    """

    model: Any
    method: Method
    X: Floats
    columns: tuple[str, ...]
    constraints: Constraints
    chosen: dict[str, Any]
    seconds: float


@dataclass(frozen=True)
class _FoldResult:
    scores: dict[str, float]
    satisfied: Mask
    tied: Mask
    chosen: dict[str, Any]
    vote_model: VoteMetric | None


def evaluate(
    study: Study, method: Any, *, projection: Projection | None = None, size: int | None = None
) -> Result:
    """Train and score a `Method`, or a bare learner, on every fold.

    Args:
        study: The data and its folds.
        method: What to train.
        projection: PCA to apply in each fold.
        size: Train on whole questions that give at most this many constraints in each fold.
    """
    if not isinstance(projection, Projection | None):
        raise InputError(f"projection must be a Projection, such as Projection(12), not {projection!r}.")
    if size is not None:
        require_at_least(1, integer=True, size=size)
        size = int(size)
    return _evaluate(study, as_method(method), projection, size)


def evaluate_curves(study: Study, methods: Mapping[str, Any]) -> dict[tuple[str, int], Result]:
    """Evaluate each method at every training size, on nested training sets. Keys are (name, size)."""
    *partial_sizes, full_size = study.training_sizes().tolist()
    results = {}
    for name, method in methods.items():
        is_mlr = isinstance(as_method(method).learner, MLR)
        curve_study = study.limit_repeats(study.mlr_curve_repeats if is_mlr else None)
        for size in partial_sizes:
            results[name, size] = evaluate(curve_study, method, size=size)
        results[name, full_size] = evaluate(study, method)
    return results


def learning_curves(study: Study, methods: Mapping[str, Any]) -> dict[str, pd.DataFrame]:
    """Return, for each method, the fold scores of `evaluate` at every training ``size``, on nested sets."""
    tables = defaultdict(list)
    for (name, size), result in evaluate_curves(study, methods).items():
        tables[name].append(result.scores.assign(size=size))
    return {name: pd.concat(curve, ignore_index=True) for name, curve in tables.items()}


@cached
def fit_on_everything(study: Study, method: Method) -> Any:
    """Fit ``method`` on all constraints and return the model. It is for inspection, not for scoring."""
    method = as_method(method)
    (trained,) = parallel_map(train_method, [(study, method, study.constraints)], _format_label(method))
    return trained.model


def train_method(
    study: Study, method: Method, train: Constraints, projection: Projection | None = None
) -> TrainedMethod:
    """Run model selection, projection and cycle breaking on ``train``, and fit the learner."""
    method, choice = method.for_training(study, train)
    X = method.features(study)
    columns = method.get_columns(study)
    if projection:
        X = projection.apply(X, np.unique(train.triplets))
        columns = ()
    parameters = method.select(X, train, study.folds, columns)
    acyclic = break_cycles(train)
    start_time = time.process_time()
    model = method.fit(X, acyclic, parameters, columns)
    seconds = time.process_time() - start_time
    return TrainedMethod(model, method, X, columns, acyclic, choice | parameters, seconds)


def as_method(method: Any) -> Method:
    """Wrap a bare learner in a `Method` with default settings."""
    return method if isinstance(method, Method) else Method(method)


def _format_label(method: Method) -> str:
    return f"Fitting {type(method.learner).__name__}"


@cached
def _evaluate(study: Study, method: Method, projection: Projection | None, size: int | None) -> Result:
    constraints = study.test_constraints
    splits = study.get_test_splits()
    tasks = [(study, method, split, *rows, size, projection) for split, rows in enumerate(splits)]
    folds = parallel_map(_evaluate_fold, tasks, _format_label(method))
    split_indices = np.repeat(np.arange(len(splits)), [len(test) for _, test in splits])
    test_rows = np.concatenate([test for _, test in splits])
    predictions = pd.DataFrame(
        {
            "repeat": split_indices // study.folds.n_splits,
            "split": split_indices,
            "constraint": test_rows,
            "weight": constraints.weights[test_rows],
            "satisfied": np.concatenate([fold.satisfied for fold in folds]),
            "tied": np.concatenate([fold.tied for fold in folds]),
        }
    )
    fold_rows = np.concatenate([np.concatenate([train, [-1], test, [-1]]) for train, test in splits])
    digest = joblib.hash((constraints.items.tolist(), constraints.triplets, fold_rows))
    return Result(
        scores=pd.DataFrame([fold.scores for fold in folds]),
        predictions=predictions,
        chosen=[fold.chosen for fold in folds],
        folds=digest,
        design=_build_design(study, splits, weighted=False),
        weighted_design=_build_design(study, splits, weighted=True),
        vote_models=[fold.vote_model for fold in folds],
    )


def _build_design(study: Study, splits: list[tuple[Indices, Indices]], *, weighted: bool) -> SamplingDesign:
    design = build_sampling_design(study.test_constraints, splits, study.folds.item_groups, weighted=weighted)
    # The ratio measures how much the training sets overlap, which further test rows do not change.
    test_count = sum(np.count_nonzero(test < len(study.constraints)) for _, test in splits)
    return replace(design, test_ratio=test_count / sum(len(train) for train, _ in splits))


def _evaluate_fold(
    study: Study,
    method: Method,
    split: int,
    train: Indices,
    test: Indices,
    size: int | None,
    projection: Projection | None,
) -> _FoldResult:
    training_set = study.constraints[train]
    if any(option.weights == "raw" for option in (method, *method.candidates)):
        training_set = select_training_set(study.constraints, train, test[test < len(study.constraints)])
    training_set = sample_questions(training_set, size, seed=split)
    test_set = study.test_constraints[test]
    trained = train_method(study, method, training_set, projection)
    train_satisfied, _ = compute_outcomes(trained.model, trained.X, trained.constraints.triplets)
    satisfied, tied = compute_outcomes(trained.model, trained.X, test_set.triplets)
    credit = satisfied + tied / 2
    scores = {
        "split": split,
        "n_train": len(training_set),
        "n_test": len(test_set),
        "seconds": trained.seconds,
        "train": 100 * train_satisfied.mean(),
        "train_weighted": 100 * np.average(train_satisfied, weights=trained.constraints.weights),
        "test": 100 * satisfied.mean(),
        "test_weighted": 100 * np.average(satisfied, weights=test_set.weights),
        "ties": 100 * tied.mean(),
        "test_tossed": 100 * credit.mean(),
        "test_weighted_tossed": 100 * np.average(credit, weights=test_set.weights),
    }
    vote_model = trained.model if isinstance(trained.model, VoteMetric) else None
    return _FoldResult(scores, satisfied, tied, trained.chosen, vote_model)
