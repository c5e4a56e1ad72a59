"""Behavior common to all learners."""

import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks
from threadpoolctl import threadpool_info, threadpool_limits

from musicrepro.errors import InputError
from musicrepro.similarity.learners import DMLR, MLR, RDNN, Cosine, DiagonalSVM, Euclidean, VoteMetric

TRAINED_METRICS = [
    DiagonalSVM(),
    MLR(),
    DMLR(),
    *(VoteMetric(form=form) for form in ("auto", "full", "tags", "lean")),
]
TRAINED = [*TRAINED_METRICS, DiagonalSVM(nonnegative=False), RDNN()]
# The other checks pass two-dimensional numeric arrays, which are not valid input.
SKLEARN_CHECKS = [
    estimator_checks.check_do_not_raise_errors_in_init_or_set_params,
    estimator_checks.check_estimator_cloneable,
    estimator_checks.check_estimator_repr,
    estimator_checks.check_get_params_invariance,
    estimator_checks.check_no_attributes_set_in_init,
    estimator_checks.check_set_params,
    estimator_checks.check_valid_tag_types,
    estimator_checks.check_parameters_default_constructible,
]


def parametrize_learners(*learners):
    return pytest.mark.parametrize("learner", learners, ids=repr, indirect=True)


parametrize_all_learners = parametrize_learners(Euclidean(), Cosine(), Cosine(centred=True), *TRAINED)


@pytest.fixture
def learner(request):
    return clone(request.param)


@parametrize_learners(*TRAINED)
def test_recovers_true_metric(learner, make_triplets):
    train = make_triplets(600, 8)
    test = make_triplets(600, 8, seed=1)
    assert Euclidean().fit(train).score(test) < 0.75
    assert learner.fit(train).score(test) > 0.9


@parametrize_learners(*TRAINED)
def test_sample_weight_equals_repetition(learner, make_triplets):
    X = make_triplets(60, 4, noise=0.2)
    weights = np.tile([3, 0, 1], 20)
    weighted = clone(learner).fit(X, sample_weight=weights).objective_
    assert weighted == pytest.approx(clone(learner).fit(X.repeat(weights, axis=0)).objective_, rel=2e-4)
    assert weighted != pytest.approx(learner.fit(X[weights > 0]).objective_, rel=1e-2)


@parametrize_all_learners
def test_fit_is_deterministic_and_does_not_modify_inputs(learner, make_triplets):
    X = make_triplets(300, 4, noise=0.2)
    weights = np.arange(1.0, 301) / 100
    X.flags.writeable = weights.flags.writeable = False
    first = learner.fit(X, sample_weight=weights).decision_function(X)
    learner.fit(make_triplets(20, 7)).fit(X, sample_weight=weights)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(learner)).decision_function(X), first)


@parametrize_learners(*TRAINED)
@pytest.mark.parametrize("n, d", [(1, 1), (1, 3), (4, 30)])
def test_satisfies_few_triplets_with_large_weights(learner, make_triplets, n, d):
    X = make_triplets(n, d)
    assert learner.fit(X, sample_weight=np.full(n, 1e4)).score(X) == 1


@parametrize_learners(*TRAINED)
def test_fits_constant_and_repeated_columns(learner, make_triplets):
    X = make_triplets(300, 3)
    X = np.concatenate([X, X[..., :1], np.full((300, 3, 2), [0, 0.3])], axis=2)
    assert learner.fit(X).score(X) > 0.9


@parametrize_all_learners
def test_fits_identical_items(learner):
    X = np.full((300, 3, 2), 0.3)
    assert learner.fit(X).ties(X).all()


# An angle changes when an item is mirrored, and the default VoteMetric has angles among its terms.
@parametrize_learners(Euclidean(), *(model for model in TRAINED if getattr(model, "form", "") != "auto"))
def test_tie_is_not_satisfied(learner, make_triplets):
    X = make_triplets(100, 3)
    # The two distances differ only by rounding error, of either sign.
    mirrored = np.stack([X[:, 0], X[:, 1], 2 * X[:, 0] - X[:, 1]], axis=1)
    learner.fit(X)
    assert learner.ties(mirrored).all()
    assert (learner.predict(mirrored) == -1).all()
    assert learner.score(mirrored) == 0
    assert not learner.ties(X).any()


@parametrize_all_learners
def test_score_is_weighted_fraction_of_positive_margins(learner, make_triplets):
    X = make_triplets(100, 3, noise=0.2)
    weights = np.arange(100)
    satisfied = learner.fit(X).decision_function(X) > 0
    np.testing.assert_array_equal(learner.predict(X), 2 * satisfied - 1)
    assert learner.score(X, sample_weight=weights) == pytest.approx(weights[satisfied].sum() / weights.sum())


@parametrize_learners(Euclidean(), Cosine(centred=True), *TRAINED_METRICS)
def test_transform_distances_and_margins_agree(learner, make_triplets):
    X = make_triplets(100, 5, noise=0.1)
    X[..., 2:] = X[..., 2:].round()
    learner.fit(X)
    near = learner.pair_distance(X[:, :2])
    far = learner.pair_distance(X[:, ::2])
    differences = learner.transform(X[:, 0]) - learner.transform(X[:, 1])
    np.testing.assert_allclose(np.linalg.norm(differences, axis=1), near, atol=1e-9)
    np.testing.assert_allclose(far**2 - near**2, learner.decision_function(X), atol=1e-9)


@parametrize_learners(DiagonalSVM(), DiagonalSVM(nonnegative=False), MLR(), DMLR(), RDNN())
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("feature", [0, 2], ids=["relevant", "irrelevant"])
@pytest.mark.parametrize("unit", [1e5, 1e9])
def test_feature_with_huge_unit_is_fitted_or_rejected(learner, make_triplets, feature, unit):
    units = np.where(np.arange(3) == feature, unit, 1)
    train = make_triplets(200, 3) * units
    test = make_triplets(200, 3, seed=1) * units
    try:
        learner.fit(train)
    except InputError as error:
        assert "Scale the features" in str(error)
        assert not isinstance(learner, RDNN)
    else:
        assert learner.score(test) > 0.9
        assert not learner.ties(test).any()


@parametrize_learners(DiagonalSVM(), DiagonalSVM(nonnegative=False), MLR(), DMLR(), RDNN())
@pytest.mark.parametrize("unit", [1e-3, 1e-6])
def test_features_with_tiny_unit_are_fitted_or_rejected(learner, make_triplets, unit):
    X = make_triplets(200, 3) * unit
    try:
        learner.fit(X)
    except InputError as error:
        assert "Scale them" in str(error)
    else:
        assert not learner.ties(X).any()


@parametrize_learners(DiagonalSVM(), DiagonalSVM(nonnegative=False), MLR(), DMLR())
def test_constant_training_feature_breaks_no_tie(learner, make_triplets):
    X = make_triplets(100, 5, noise=0.1)
    X[..., 2] = 0.3
    triplet = 0.3 + np.outer([0, 0, 1], np.arange(5) == 2)
    assert learner.fit(X).ties([triplet]).all()


@parametrize_learners(Euclidean(), Cosine(centred=True), DiagonalSVM(), MLR(), DMLR(), RDNN())
def test_wide_features_allocate_no_square_matrix(learner, make_triplets):
    X = make_triplets(8, 4096)
    tracemalloc.start()
    learner.fit(X).predict(X)
    if hasattr(learner, "transform"):
        learner.transform(X[0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 4096**2 / 10


def test_transform_rejects_negative_weight(make_triplets):
    X = make_triplets(50, 2)[:, [0, 2, 1]]
    with pytest.raises(InputError, match="negative weight"):
        DiagonalSVM(nonnegative=False).fit(X).transform(X[:, 0])


@pytest.mark.parametrize(
    "learner, name, poor_value, good_value",
    [
        (DiagonalSVM(), "C", 1e-4, 100),
        (MLR(), "C", 1e-4, 100),
        (DMLR(), "C", 1e-4, 100),
        (RDNN(), "cycles", 1, 38),
        (VoteMetric(), "strength", 1e6, 5),
    ],
    ids=repr,
)
def test_works_with_grid_search_and_cross_validation(learner, name, poor_value, good_value, make_triplets):
    X = make_triplets(150, 5)
    search = GridSearchCV(learner, {name: [poor_value, good_value]}, cv=3, error_score="raise").fit(X)
    assert search.best_params_ == {name: good_value}
    assert cross_val_score(search.best_estimator_, X, cv=3).mean() == pytest.approx(search.best_score_)


@parametrize_all_learners
@pytest.mark.parametrize(
    "invalid_argument, message",
    [
        ({"X": np.ones((4, 2))}, r"shape \(n, 3, d\)"),
        ({"X": np.ones((4, 2, 2))}, r"not \(4, 2, 2\)"),
        ({"X": np.ones((0, 3, 2))}, "at least 1"),
        ({"X": np.full((4, 3, 2), np.nan)}, "X contains NaN"),
        ({"X": np.full((4, 3, 2), "rock")}, "array of finite numbers"),
        ({"X": np.full((4, 3, 2), -1e200)}, "too large"),
        ({"y": [1, -1, 1, 1]}, "y must be None"),
        ({"sample_weight": [1, 1]}, r"sample_weight must have shape \(4,\)"),
        ({"sample_weight": [1, -1, 1, 1]}, "negative"),
        ({"sample_weight": [0, 0, 0, 0]}, "all zero"),
        ({"sample_weight": [1, np.inf, 1, 1]}, "sample_weight contains infinity"),
    ],
)
def test_rejects_invalid_input(learner, invalid_argument, message, make_triplets):
    arguments = {"X": make_triplets(4, 2)}
    for method in (learner.fit(**arguments).score, learner.fit):
        with pytest.raises(InputError, match=message):
            method(**arguments | invalid_argument)


@parametrize_all_learners
def test_predict_requires_fit_and_matching_feature_count(learner, make_triplets):
    with pytest.raises(NotFittedError):
        learner.predict(make_triplets(4, 2))
    with pytest.raises(InputError, match=r"3 features.*fitted on 2"):
        learner.fit(make_triplets(4, 2)).predict(make_triplets(4, 3))


@pytest.mark.parametrize(
    "learner, message",
    [
        (MLR(C=0), "C must be"),
        (MLR(tol=-1), "tol must be"),
        (DMLR(C=np.inf), "C must be"),
        (DiagonalSVM(C="3"), "C must be"),
        (RDNN(hidden=(3, 0)), "hidden must be"),
        (RDNN(hidden=20), "hidden must be"),
        (RDNN(hidden=(2.5,)), "hidden must be"),
        (RDNN(decay=-1), "decay must"),
        (RDNN(decay=np.inf), "decay must"),
        (RDNN(cycles=2.5), "cycles must"),
        (RDNN(random_state=-1), "random_state must"),
        (DiagonalSVM(nonnegative="no"), "nonnegative must"),
        (Cosine(centred="no"), "centred must"),
        (VoteMetric(strength=np.nan), "strength must be"),
        (VoteMetric(form="cosine"), "form must be one of"),
    ],
    ids=repr,
)
def test_rejects_invalid_parameters(learner, message, make_triplets):
    with pytest.raises(InputError, match=message):
        learner.fit(make_triplets(4, 2))


def test_import_loads_neither_cvxpy_nor_numba():
    code = "import sys, musicrepro.similarity.learners; print({'cvxpy', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@parametrize_all_learners
@pytest.mark.parametrize("check", SKLEARN_CHECKS, ids=lambda check: check.__name__)
def test_passes_scikit_learn_estimator_check(learner, check):
    check(type(learner).__name__, learner)


@parametrize_all_learners
def test_works_in_pipeline(learner, make_triplets):
    X = make_triplets(30, 3, noise=0.2)
    expected = clone(learner).fit(X).predict(X)
    np.testing.assert_array_equal(make_pipeline(learner).fit(X).predict(X), expected)


@pytest.mark.parametrize("arguments", [{}, {"kind": "odd_one_out"}])
def test_fit_uses_one_blas_thread_and_restores_the_limit(make_triplets, monkeypatch, arguments):
    def get_thread_counts():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    counts_during_fit = []
    monkeypatch.setattr(VoteMetric, "_fit_votes", lambda *_: counts_during_fit.append(get_thread_counts()))
    with threadpool_limits(2):
        VoteMetric().fit(make_triplets(5, 2), **arguments)
        assert get_thread_counts() == {2}
    assert counts_during_fit == [{1}]
