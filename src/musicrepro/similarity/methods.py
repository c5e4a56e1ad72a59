"""How a learner is trained on one training set, and the built-in methods."""

import inspect
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from numbers import Real
from typing import Any, Literal, get_args

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid
from sklearn.preprocessing import MinMaxScaler

from musicrepro.arrays import Floats, Indices, Mask
from musicrepro.errors import (
    InputError,
    format_names,
    require_at_least,
    require_model,
    require_one_of,
    require_positive,
)
from musicrepro.similarity.constraints import Constraints, count_members, encode_questions, find_members
from musicrepro.similarity.feature_tables import get_group_names
from musicrepro.similarity.folds import TripletFolds
from musicrepro.similarity.graph import break_cycles, encode_pairs
from musicrepro.similarity.learners import DMLR, MLR, RDNN, Cosine, DiagonalSVM, Euclidean, VoteMetric
from musicrepro.similarity.learners.triplets import Triplets
from musicrepro.similarity.neighbor_baseline import NeighborBaseline
from musicrepro.similarity.sampling_design import build_sampling_design
from musicrepro.similarity.study import Study
from musicrepro.statistics import Scores
from musicrepro.statistics.variance import InsufficientDataError, estimate_variance

MAX_C = 1e4  # Above it, no optimum can be certified on inseparable constraints.
MAX_FEATURE_GROUPS = 20  # `Method.select_feature_group` tries only this many, the largest.
_BUILTIN_LEARNERS = (DMLR, MLR, RDNN, Cosine, DiagonalSVM, Euclidean, NeighborBaseline, VoteMetric)

Weights = Literal["none", "net", "quantised", "raw"]


@dataclass(frozen=True)
class Method:
    """A learner with its training procedure (chapter: learner_comparison).

    Attributes:
        learner: An object with ``fit(points)`` and ``predict(points)``, for points of shape (n, 3, d).
            A positive prediction means that the second item is nearer to the first than the third is.
        weights: What ``fit`` receives of the votes: nothing, the net votes or a tenth of their excess
            over 1 as ``sample_weight``, or the ``raw`` counts before cancelling.
        original_C: The trade-off in the units of the original one-slack MLR. It is converted for each
            training set and replaces the learner's ``C``, which must be left at its default.
        grid: Hyperparameter values to select among on each training set.
        raw_features: Whether the learner receives the features as given, not the scaled ones.
        name: The label in tables and figures. It does not affect any result.
        color: The color in figures, in matplotlib's notation. It does not affect any result.
        scale_features: Whether columns with values outside [0, 1] are scaled to that range.
        feature_groups: The feature groups that the learner receives. None means all.
        candidates: Named methods to select among on each training set. Where that set is too small to
            be split again, ``learner`` is fitted instead.
        select_feature_group: Whether each of ``candidates`` is also tried on each feature group alone.
        inner_fold_count: The number of inner folds, of the study's kind, on which ``grid`` and
            ``candidates`` are scored. None scores on the training rows, which suits untrained methods.
        selection_margin: By how many standard errors the best option must beat the first to be selected.
    """

    learner: Any
    weights: Weights = "none"
    original_C: float | None = None
    grid: Mapping[str, Sequence[Any]] | None = None
    raw_features: bool = False
    _: KW_ONLY
    name: str = field(default="", compare=False)
    color: str | None = field(default=None, compare=False)
    scale_features: bool = False
    feature_groups: tuple[str, ...] | None = None
    candidates: Sequence[Method] = ()
    select_feature_group: bool = False
    inner_fold_count: int | None = 5
    selection_margin: float = 0.0

    def __post_init__(self) -> None:
        require_one_of(get_args(Weights), weights=self.weights)
        require_model(self.learner, "learner")
        if self.grid and not hasattr(self.learner, "set_params"):
            raise InputError("grid needs a learner with set_params, such as a scikit-learn estimator.")
        fit_arguments = {"none": (), "raw": ("counts", "kind")}.get(self.weights, ("sample_weight",))
        try:
            inspect.signature(self.learner.fit).bind_partial(**dict.fromkeys(fit_arguments))
        except TypeError:
            raise InputError(
                f"weights of {self.weights!r} need a learner whose fit takes {format_names(fit_arguments)}."
            ) from None
        if self.original_C is not None:
            require_positive(original_C=self.original_C)
            if self.weights == "raw" or not hasattr(self.learner, "C"):
                raise InputError("original_C is for a learner with a C that is trained on constraints.")
        if self.inner_fold_count is not None:
            require_at_least(2, integer=True, inner_fold_count=self.inner_fold_count)
        require_at_least(0, selection_margin=self.selection_margin)
        for candidate in self.candidates:
            if (
                not isinstance(candidate, Method)
                or not candidate.name
                or candidate.grid
                or candidate.candidates
            ):
                raise InputError(
                    f"candidates must be Methods with a name and no grid or candidates, not {candidate!r}."
                )

    @property
    def cache_key(self) -> Method:
        return replace(self, name="", color=None)

    def weighted(self, weights: Literal["net", "quantised"] = "net") -> Method:
        """Return the same method, trained with weights."""
        return replace(self, weights=weights)

    def features(self, study: Study) -> Floats:
        """Return the feature matrix that the learner receives, with the columns of `get_columns`."""
        X = study.raw if self.raw_features else study.X
        if self.feature_groups is not None:
            X = X[:, self._get_column_mask(study)]
        if self.scale_features and (is_outside := ((X < 0) | (X > 1)).any(axis=0)).any():
            X = np.where(is_outside, MinMaxScaler().fit_transform(X), X)
        return X

    def get_columns(self, study: Study) -> tuple[str, ...]:
        """Return the names of the features that the learner receives."""
        if self.feature_groups is None:
            return study.columns
        return tuple(study.columns[index] for index in np.flatnonzero(self._get_column_mask(study)))

    def for_training(self, study: Study, train: Constraints) -> tuple[Method, dict[str, Any]]:
        """Select among ``candidates`` on ``train``. Return the method to fit and a record of the choice."""
        if not self.candidates:
            return self, {}
        methods = list(self.candidates)
        if self.select_feature_group:
            group_sizes = Counter(get_group_names(study.columns))
            groups = dict(group_sizes.most_common(MAX_FEATURE_GROUPS)) if len(group_sizes) > 1 else {}
            methods += [
                replace(method, feature_groups=(group,)) for group in groups for method in self.candidates
            ]
        options = [
            _Option(method, method.features(study), method.get_columns(study), {}) for method in methods
        ]
        best = self._select_best(options, train, study.folds)
        if best is None:
            return self, {}
        choice: dict[str, Any] = {"method": best.method.name}
        if best.method.feature_groups is not None:
            choice["feature_groups"] = best.method.feature_groups
        return best.method, choice

    def select(
        self, X: Floats, train: Constraints, folds: TripletFolds, columns: Sequence[str] = ()
    ) -> dict[str, Any]:
        """Select a point of ``grid`` on ``train``. Return {} if that is too small to be split again."""
        if not self.grid:
            return {}
        options = [_Option(self, X, columns, parameters) for parameters in ParameterGrid(dict(self.grid))]
        best = self._select_best(options, train, folds)
        return {} if best is None else best.parameters

    def fit(
        self, X: Floats, train: Constraints, parameters: Mapping[str, Any], columns: Sequence[str] = ()
    ) -> Any:
        """Return a fitted copy of the learner, with ``parameters`` set. ``train`` must be free of cycles.

        A learner whose parameter ``groups`` is None receives the feature group of each of ``columns``.
        """
        model = clone(self.learner, safe=False)
        if parameters:
            model.set_params(**parameters)
        if columns and getattr(model, "groups", ()) is None:
            model.groups = tuple(get_group_names(columns))
        if self.weights == "raw":
            votes = train.votes.pooled()
            model.fit(_make_input(model, X, votes.triads), counts=votes.counts, kind=votes.kind)
            return model
        sample_weight = {
            "none": np.ones(len(train)),
            "net": train.weights,
            "quantised": 1 + (train.weights + 4) // 10,
        }[self.weights]
        if self.original_C is not None:
            if "C" in parameters or model.C != type(model)().C:
                raise InputError(
                    f"C = {model.C} and original_C = {self.original_C:g} are both set. "
                    f"Change original_C, or use Method({type(model).__name__}(C={model.C}))."
                )
            model.C = min(convert_original_C(self.original_C, X.shape[1], sample_weight.sum()), MAX_C)
        fit_arguments = {} if self.weights == "none" else {"sample_weight": sample_weight}
        model.fit(_make_input(model, X, train.triplets), **fit_arguments)
        return model

    def _get_column_mask(self, study: Study) -> Mask:
        group_names = get_group_names(study.columns)
        for group in self.feature_groups or ():
            require_one_of(dict.fromkeys(group_names), feature_groups=group)
        return np.isin(group_names, self.feature_groups or ())

    def _select_best(
        self, options: Sequence[_Option], train: Constraints, folds: TripletFolds
    ) -> _Option | None:
        """Return the first option with the best validation score, or None if ``train`` cannot be split."""
        if self.inner_fold_count is None:
            splits = [(np.arange(len(train)), np.arange(len(train)))]
            training_sets = [train]
        else:
            inner_folds = replace(folds, n_repeats=1).limit_splits(self.inner_fold_count, train.triplets)
            try:
                splits = list(inner_folds.split(groups=train.triplets))
            except InputError:
                return None
            training_sets = [break_cycles(select_training_set(train, *split)) for split in splits]
        test_sets = [train.triplets[test] for _, test in splits]
        credits = np.hstack(
            [_score_options(options, *fold) for fold in zip(training_sets, test_sets, strict=True)]
        )
        best_index = int(np.argmax(np.sum(credits, axis=1)))
        if self.selection_margin and best_index:
            # Listeners are left out, so that a study with few of them can still select.
            design = replace(build_sampling_design(train, splits, folds.item_groups), listeners=None)
            gain = Scores.from_rows(design, credits[best_index] - credits[0], bounds=(-100, 100))
            try:
                standard_error = np.sqrt(estimate_variance(gain).value)
            except InsufficientDataError:
                return options[0]
            if gain.value < self.selection_margin * standard_error:
                return options[0]
        return options[best_index]


@dataclass(frozen=True)
class _Option:
    """One configuration in a model selection."""

    method: Method
    X: Floats
    columns: Sequence[str]
    parameters: dict[str, Any]


def _score_options(options: Sequence[_Option], train: Constraints, test_triplets: Indices) -> list[Floats]:
    """Fit each option on ``train``, and return the percentage credit of each test row. A tie gets half."""
    credits: list[Floats] = []
    model = None
    for index, option in enumerate(options):
        if index and _is_still_optimal(model, options[index - 1].parameters, option.parameters):
            credits.append(credits[-1])
            continue
        model = option.method.fit(option.X, train, option.parameters, option.columns)
        satisfied, tied = compute_outcomes(model, option.X, test_triplets)
        credits.append(100.0 * (satisfied + tied / 2))
    return credits


def _is_still_optimal(model: Any, previous: Mapping[str, Any], following: Mapping[str, Any]) -> bool:
    """Return whether the next grid point only raises the weight C of a hinge loss that is already 0."""
    if type(model) not in (DMLR, MLR, DiagonalSVM) or not model.is_separating_ or "C" not in previous:
        return False
    is_larger = isinstance(following["C"], Real) and following["C"] > model.C
    return is_larger and {**following, "C": 0} == {**previous, "C": 0}


def _make_input(model: Any, X: Floats, triplets: Indices) -> Floats | Triplets:
    """Return ``X[triplets]``, in compact form for our learners. A subclass may expect the array."""
    return Triplets.from_rows(X, triplets) if type(model) in _BUILTIN_LEARNERS else X[triplets]


def compute_outcomes(model: Any, X: Floats, triplets: Indices) -> tuple[Mask, Mask]:
    """Return masks of the triplets ``X[triplets]`` that a fitted model satisfies, and of those that it ties.

    A model with no ``ties`` method also predicts the reversed triplets. The same prediction for both
    orders is a tie, so a constant prediction scores as chance.
    """
    if type(model) in _BUILTIN_LEARNERS:
        return model.compute_outcomes(Triplets.select_for_prediction(X, triplets))
    points = X[triplets]
    predictions = np.asarray(model.predict(points), dtype=float)
    if predictions.shape != (len(points),) or np.isnan(predictions).any():
        raise InputError(f"{type(model).__name__}.predict must give one number for each triplet, and no NaN.")
    is_positive = predictions > 0
    if hasattr(model, "ties"):
        tied = np.zeros(len(points), dtype=bool)
        if not is_positive.all():
            tied[~is_positive] = model.ties(points[~is_positive])
        return is_positive, tied
    tied = is_positive == (np.asarray(model.predict(points[:, [0, 2, 1]])) > 0)
    return is_positive & ~tied, tied


def convert_original_C(original_C: float, feature_count: int, total_weight: float) -> float:
    """Return the C at which the hinge form equals the one-slack MLR problem at ``original_C``."""
    return 2 * feature_count * original_C / total_weight


def select_training_set(constraints: Constraints, train: Indices, test: Indices) -> Constraints:
    """Return the constraints ``train``, with only the raw votes that leak nothing about ``test``.

    These are the votes on training questions, and on questions about training items whose votes
    cancelled entirely, unless they involve a tested pair.
    """
    votes = constraints.votes
    triplets = constraints.triplets
    vote_questions = encode_questions(votes.triads, votes.kind)
    constraint_questions = encode_questions(triplets, votes.kind)
    is_training = find_members(vote_questions, constraint_questions[train])
    is_cancelled = ~find_members(vote_questions, constraint_questions)
    has_training_items = count_members(votes.triads, triplets[train]) == 3
    vote_pairs = np.vstack([encode_pairs(votes.triads).T, encode_pairs(votes.triads[:, ::-1]).T])
    has_test_pair = find_members(vote_pairs, encode_pairs(triplets[test])).any(axis=0)
    is_usable = (is_training | (is_cancelled & has_training_items)) & ~has_test_pair
    return replace(constraints[train], votes=votes[is_usable])


def index_by_name(*methods: Method) -> dict[str, Method]:
    """Return ``methods`` in a dictionary keyed by their names."""
    return {method.name: method for method in methods}


def make_paper_methods(
    C: float = 3.0, C_mlr: float = 1e12, C_dmlr: float = 100.0, hidden: tuple[int, ...] = (20, 5)
) -> dict[str, Method]:
    """Return the paper's four learners by name, by default with its hyperparameters."""
    return index_by_name(
        Method(DiagonalSVM(C=C, nonnegative=False), name="SVM", color="#E69F00"),
        Method(MLR(), original_C=C_mlr, name="MLR", color="#0072B2"),
        Method(DMLR(), original_C=C_dmlr, name="DMLR", color="#009E73"),
        Method(RDNN(hidden=hidden), name="RDNN", color="#CC79A7"),
    )


def make_nested_methods(
    C_grid: Sequence[float] = (0.01, 0.1, 1.0, 10.0),
    decay_grid: Sequence[float] = (0.1, 0.01, 0.001, 0.0001),
    hidden: tuple[int, ...] = (20, 5),
) -> dict[str, Method]:
    """Return the paper's four learners by name, each with one hyperparameter selected on inner folds."""
    nested_methods = []
    for name, method in make_paper_methods(C=1.0, hidden=hidden).items():
        grid = {"C": C_grid} if hasattr(method.learner, "C") else {"decay": decay_grid}
        nested_methods.append(replace(method, original_C=None, grid=grid, name=f"{name}, nested"))
    return index_by_name(*nested_methods)


BASELINE = Method(Euclidean(), name="Euclidean", color="#222222")
UNTRAINED = index_by_name(
    replace(BASELINE, raw_features=True, name="Euclidean, as given"),
    replace(BASELINE, scale_features=True, name="Euclidean, scaled"),
    Method(Cosine(), name="Cosine", color="#888888"),
    Method(Cosine(centred=True), name="Centred cosine", color="#888888"),
)
# Among nearly equal candidates, the training winner tends to lose on the test set. So the paper's
# baseline comes first, and is kept unless another is ahead by a standard error.
BEST_UNTRAINED = Method(
    Euclidean(),
    candidates=tuple(sorted(UNTRAINED.values(), key=lambda method: method.name != "Euclidean, scaled")),
    selection_margin=1.0,
    select_feature_group=True,
    inner_fold_count=None,
    name="Best untrained",
    color="#888888",
)
NEIGHBOR_BASELINE = Method(NeighborBaseline(), scale_features=True, name="Neighbors", color="#999933")
PAPER_METHODS = make_paper_methods()
NESTED_METHODS = make_nested_methods()
VOTE_METHOD = Method(VoteMetric(), "raw", raw_features=True, name="VoteMetric", color="#D55E00")

# A named Method in this list joins the comparisons of every chapter, as those of `--method` do.
ADDITIONAL_METHODS: list[Method] = []

BUILTIN_METHODS = (
    BASELINE,
    *UNTRAINED.values(),
    BEST_UNTRAINED,
    NEIGHBOR_BASELINE,
    *PAPER_METHODS.values(),
    *NESTED_METHODS.values(),
    VOTE_METHOD,
    *ADDITIONAL_METHODS,
)
