"""The solvers, checked against the cvxpy formulations."""

from functools import partial
from itertools import product

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.svm import LinearSVC

from benchmarks.formulations import make_dmlr_problem, make_mlr_problem, make_svm_problem
from musicrepro.datasets import musicseer
from musicrepro.errors import InputError
from musicrepro.similarity import constraints_from_votes
from musicrepro.similarity.learners import DMLR, MLR, DiagonalSVM, mlr
from musicrepro.similarity.learners._solvers import diagonal, interior_point


def compute_half_squared_norm(W):
    return np.sum(W**2) / 2


CONVEX_LEARNERS = {
    "svm": (DiagonalSVM, make_svm_problem, compute_half_squared_norm),
    "free svm": (
        partial(DiagonalSVM, nonnegative=False),
        partial(make_svm_problem, nonnegative=False),
        compute_half_squared_norm,
    ),
    "mlr": (MLR, make_mlr_problem, np.trace),
    "dmlr": (DMLR, make_dmlr_problem, np.trace),
}


@pytest.fixture(scope="session")
def assert_optimal(compute_margins):
    def assert_optimal(name, X, weights, C):
        learner, make_problem, penalty = CONVEX_LEARNERS[name]
        model = learner(C=C).fit(X, sample_weight=weights)
        W = model.get_mahalanobis_matrix()
        optimum = make_problem(X, weights, C).solve(solver="CLARABEL")
        objective = penalty(W) + C * weights @ np.maximum(0, 1 - compute_margins(X, W))
        assert model.objective_ == pytest.approx(objective, rel=1e-8)
        assert name == "free svm" or np.linalg.eigvalsh(W)[0] >= -1e-12 * np.abs(W).max()
        assert model.duality_gap_ <= (1e-4 if name == "mlr" else 1e-8)
        # The gap is a true bound, up to the accuracy of Clarabel.
        assert objective * (1 - model.duality_gap_ - 1e-6) - 1e-7 <= optimum <= objective * (1 + 1e-6) + 1e-7

    return assert_optimal


@pytest.mark.parametrize("name", CONVEX_LEARNERS)
@given(
    n=st.integers(1, 60),
    d=st.integers(1, 7),
    C=st.sampled_from([0.01, 0.3, 3, 100]),
    noise=st.sampled_from([0, 0.1, 0.5]),
    binary=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_objective_matches_cvxpy(assert_optimal, make_triplets, name, n, d, C, noise, binary, seed):
    weights = np.random.default_rng(seed).integers(1, 30, n).astype(float)
    assert_optimal(name, make_triplets(n, d, noise, seed, binary), weights, C)


@pytest.mark.parametrize("name", CONVEX_LEARNERS)
@pytest.mark.parametrize("n", [100, 400])
@pytest.mark.parametrize("noise", [0, 0.01, 0.3])
@pytest.mark.parametrize("C", [0.3, 1e4])
def test_objective_matches_cvxpy_at_each_noise_level(assert_optimal, make_triplets, name, n, noise, C):
    assert_optimal(name, make_triplets(n, 10, noise), np.resize([1.0, 2.0, 9.0], n), C)


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("C", [0.3, 1e4])
def test_mlr_solves_many_constraints_without_interior_point(
    assert_optimal, make_triplets, monkeypatch, C, binary
):
    monkeypatch.delattr(mlr, "solve_interior_point")
    assert_optimal("mlr", make_triplets(1500, 8, 0.2, binary=binary), np.ones(1500), C)


@pytest.fixture(scope="module")
def musicseer_triplets(downloaded):
    data = musicseer.read([downloaded(file.path) for file in musicseer.FILES][-1].parents[1])
    constraints = constraints_from_votes(data.votes)
    return data.features.reindex(constraints.items).to_numpy()[constraints.triplets], constraints.weights


@pytest.mark.parametrize("n", [600, 900, 1400, 2700])
def test_mlr_converges_on_contradictory_real_votes(musicseer_triplets, compute_margins, n):
    X, weights = musicseer_triplets
    rows = np.random.default_rng(0).permutation(np.flatnonzero(np.isfinite(X).all(axis=(1, 2))))[:n]
    X = X[rows]
    weights = weights[rows]
    model = MLR(C=1e4).fit(X, sample_weight=weights)
    W = model.get_mahalanobis_matrix()
    objective = np.trace(W) + 1e4 * weights @ np.maximum(0, 1 - compute_margins(X, W))
    assert model.duality_gap_ <= 1e-4
    assert model.objective_ == pytest.approx(objective, rel=1e-6)


@pytest.mark.parametrize("C", [0.01, 1])
@pytest.mark.parametrize("n", [13, 2000])
def test_dmlr_solves_degenerate_problems_on_real_genres(musicseer_triplets, assert_optimal, n, C):
    X = musicseer_triplets[0][np.isfinite(musicseer_triplets[0]).all(axis=(1, 2))]
    assert_optimal("dmlr", np.random.default_rng(0).permutation(X)[:n], np.ones(n), C)


def test_mlr_meets_tight_tolerance(make_triplets):
    assert MLR(C=10, tol=1e-7).fit(make_triplets(600, 12, 0.1)).duality_gap_ <= 1e-7


@pytest.mark.parametrize("name", CONVEX_LEARNERS)
@pytest.mark.parametrize("n", [6, 70])
def test_objective_matches_cvxpy_with_more_features_than_items(assert_optimal, name, n):
    rng = np.random.default_rng(n)
    X = rng.random((9, 80 if name != "mlr" else 14))[rng.integers(9, size=(n, 3))]
    assert_optimal(name, X, np.ones(n), 3)


@pytest.mark.parametrize("name", ["svm", "dmlr"])
@pytest.mark.parametrize("initial_solution", ["approximate", "wrong"])
def test_working_set_grows_to_include_the_optimum(
    assert_optimal, make_triplets, monkeypatch, name, initial_solution
):
    monkeypatch.setattr(diagonal, "SCREENING_THRESHOLD", 0)
    if initial_solution == "wrong":
        monkeypatch.setattr(diagonal, "_approximate_solution", lambda _: (np.eye(60)[9] * 1e3, np.eye(80)[0]))
    assert_optimal(name, make_triplets(80, 60, 0.1), np.ones(80), 3)


@pytest.mark.parametrize("learner", [MLR, DMLR])
@pytest.mark.parametrize("scale", [1e-5, 1e4])
def test_feature_unit_only_rescales_the_objective(make_triplets, learner, scale):
    X = make_triplets(300, 5, 0.1)
    scaled = learner(C=1 / scale**2).fit(X * scale)
    assert scaled.objective_ * scale**2 == pytest.approx(learner(C=1).fit(X).objective_, rel=1e-4)


@pytest.mark.parametrize("learner", [MLR(C=1e-3), DMLR(C=1e-3), DiagonalSVM()], ids=repr)
def test_zero_optimum_is_exact(make_triplets, learner):
    X = make_triplets(50, 2)[:, [0, 2, 1]] if isinstance(learner, DiagonalSVM) else make_triplets(50, 2)
    assert not learner.fit(X).get_mahalanobis_matrix().any()
    assert learner.objective_ == pytest.approx(50 * learner.C)
    assert learner.ties(X).all()


@pytest.mark.parametrize(
    "learner", [DiagonalSVM(C=9), DiagonalSVM(C=9, nonnegative=False), DMLR(C=9)], ids=repr
)
def test_equal_optimal_weights_tie(learner):
    zero, first, second = np.vstack([np.zeros(2), np.eye(2)])
    # Each feature needs a weight of 1, but the sample weights differ.
    learner.fit([[zero, zero, first], [zero, zero, second]], sample_weight=[1, 1000])
    np.testing.assert_allclose(learner.get_mahalanobis_matrix(), np.eye(2), rtol=1e-13)
    assert learner.ties([[zero, first, second]]).all()


def test_unconstrained_svm_matches_liblinear(make_triplets):
    X = make_triplets(200, 6, 0.2)
    signs = np.resize([1, -1], 200)
    rows = ((X[:, 0] - X[:, 2]) ** 2 - (X[:, 0] - X[:, 1]) ** 2) * signs[:, None]
    liblinear = LinearSVC(C=3, loss="hinge", fit_intercept=False, tol=1e-9, max_iter=10**6, random_state=0)
    W = DiagonalSVM(C=3, nonnegative=False).fit(X).get_mahalanobis_matrix()
    np.testing.assert_allclose(np.diag(W), liblinear.fit(rows, signs).coef_[0], atol=1e-5)


@pytest.mark.parametrize("learner", [MLR(), DMLR(), DiagonalSVM()], ids=repr)
def test_unconverged_fit_raises_and_leaves_model_unfitted(make_triplets, monkeypatch, learner):
    monkeypatch.setattr(interior_point, "MAX_ITERATIONS", 2)
    with pytest.raises(InputError, match=r"did not converge.*duality gap"):
        learner.fit(make_triplets(40, 5, 0.2))
    with pytest.raises(NotFittedError):
        learner.predict(make_triplets(40, 5))


def test_unreachable_tolerance_warns_and_keeps_best_solution(make_triplets):
    X = make_triplets(60, 5, 0.2)
    with pytest.warns(ConvergenceWarning):
        model = MLR(tol=1e-30).fit(X)
    assert model.objective_ == pytest.approx(MLR().fit(X).objective_, rel=1e-4)


@pytest.mark.parametrize("C_mlr", [3.0, 10.0, 1000.0])
def test_hinge_form_equals_one_slack_mlr_over_all_rankings(make_triplets, C_mlr):
    X = make_triplets(6, 2, noise=0.4, seed=3)
    weights = np.array([1, 1, 2, 1, 3, 1])
    d = 2
    queries = X.repeat(weights, axis=0)
    V = cp.Variable((d, d), PSD=True)
    slack = cp.Variable(nonneg=True)

    def compute_joint_feature(ranking):
        """Each query's one pair counts +1 if the ranking puts the nearer item first, and else -1."""
        return np.mean(
            [
                sign * (np.outer(anchor - far, anchor - far) - np.outer(anchor - near, anchor - near))
                for sign, (anchor, near, far) in zip(ranking, queries, strict=True)
            ],
            axis=0,
        ).ravel()

    rankings = np.array(list(product([1, -1], repeat=len(queries))))
    advantages = compute_joint_feature(rankings[0]) - np.array(
        [compute_joint_feature(ranking) for ranking in rankings]
    )
    auc_losses = (rankings == -1).mean(axis=1)
    constraints = [advantages @ cp.vec(V, order="C") >= auc_losses - slack]
    original = cp.Problem(cp.Minimize(cp.trace(V) / d + C_mlr * slack), constraints).solve(solver="CLARABEL")

    model = MLR(C=2 * d * C_mlr / weights.sum(), tol=1e-7).fit(X, sample_weight=weights)
    assert model.objective_ / (2 * d) == pytest.approx(original, rel=1e-5)
    assert np.trace(model.get_mahalanobis_matrix()) == pytest.approx(2 * np.trace(V.value), rel=1e-3)
    assert np.trace(V.value) > 0.1


@pytest.mark.parametrize("name", ["svm", "free svm", "dmlr"])
@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("misjudged", [False, True])
def test_merging_rows_keeps_optimum(assert_optimal, make_triplets, monkeypatch, name, binary, misjudged):
    merge_rows = diagonal._merge_rows
    row_counts = []

    def record_merge(problem, kept_rows, is_violated):
        row_counts.append(len(kept_rows))
        return merge_rows(problem, kept_rows, np.roll(is_violated, misjudged))

    monkeypatch.setattr(diagonal, "_merge_rows", record_merge)
    assert_optimal(name, make_triplets(3000, 16, 0.1, binary=binary), np.resize([1.0, 2.0, 9.0], 3000), 0.3)
    assert row_counts[0] < 2000
