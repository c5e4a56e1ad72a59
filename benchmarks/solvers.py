"""Time the solvers beside cvxpy and `implicit`, on one thread.

A peer is judged by the objective of its solution, not by its status. It gets the loosest of its tolerances
that is accurate enough, and the search for that tolerance is not timed.
"""

import timeit
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import cvxpy as cp
import numpy as np
import pandas as pd
from implicit.cpu.als import AlternatingLeastSquares
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.formulations import make_dmlr_problem, make_mlr_problem, make_svm_problem
from benchmarks.inputs import simulate_ratings
from musicrepro.datasets import simulate_magnatagatune
from musicrepro.datasets.editions import EDITIONS
from musicrepro.feedback import WRMF
from musicrepro.similarity import DMLR, MLR, DiagonalSVM, Votes, constraints_from_votes

TOLERANCE = 1e-4
PEER_TIMEOUT_SECONDS = 10.0
ALS_CONFIDENCE = 10.0
ALS_REGULARIZATION = 10.0
ALS_ITERATIONS = 15


class PeerRun(NamedTuple):
    """One run of a peer, with the fraction by which its objective exceeds the optimum."""

    solver: str
    seconds: float
    relative_error: float


def compare_solvers(scale: float) -> list[dict]:
    """Return a row for each comparison."""
    simulated = simulate_magnatagatune.load()
    mean_features = simulated.features.loc[:, ~simulated.features.columns.str.match(r"(chroma|timbre)4\.")]
    clips = _sample_triplets(simulated.votes, mean_features, max(20, round(774 * scale)))
    survey = EDITIONS["replication"].similarity()
    artists = _sample_triplets(survey.votes, survey.features, max(20, round(2400 * scale)))
    with threadpool_limits(1):
        rows = [
            _compare_mlr("simulated", clips, 0.1),
            _compare_mlr("simulated", clips, 1e4, hard_margin=True),
            _compare_mlr("MusicSeer", artists, 0.1),
            _compare_mlr("MusicSeer", artists, 1e4),
            _compare_curve(
                DiagonalSVM(3.0, nonnegative=False), partial(make_svm_problem, nonnegative=False), artists
            ),
            _compare_curve(DMLR(3.0), make_dmlr_problem, artists),
        ]
        for sizes in ((100_000, 1_000, 14_000), (1_762_502, 8_896, 246_450)):
            ratings = simulate_ratings(*(max(20, round(size * scale)) for size in sizes)).assign(liked=1)
            rows += [_compare_wrmf(ratings, factors) for factors in (20, 64)]
    return rows


def _measure_seconds(call: Callable[[], object], repeats: int = 1) -> float:
    return min(timeit.repeat(call, number=1, repeat=repeats))


def _make_row(work: str, seconds: float, peer: str, peer_seconds: float, accuracy: str) -> dict:
    ratio = peer_seconds / seconds
    return {
        "work": work,
        "seconds": seconds,
        "peer": peer,
        "peer seconds": peer_seconds,
        "ratio": ratio,
        "accuracy": accuracy,
    }


def _compare_mlr(name: str, X: np.ndarray, C: float, hard_margin: bool = False) -> dict:
    optimum = MLR(C, tol=TOLERANCE / 100).fit(X).objective_
    model = MLR(C)
    seconds = _measure_seconds(partial(model.fit, X), 3)

    def run_peer(solver: str, **options: float) -> PeerRun:
        problem = _make_hard_margin_problem(X) if hard_margin else make_mlr_problem(X, np.ones(len(X)), C)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # Accuracy is measured below.
            seconds = _measure_seconds(partial(_solve_problem, problem, solver, options))
        objective = _compute_mlr_objective(problem.var_dict["W"].value, X, C, hard_margin)
        return PeerRun(solver, seconds, objective / optimum - 1)

    runs = []
    for eps in (1e-2, 1e-3, 1e-4, 1e-5, 1e-6):
        runs.append(run_peer("SCS", eps=eps, time_limit_secs=PEER_TIMEOUT_SECONDS))
        if runs[-1].relative_error <= TOLERANCE or runs[-1].seconds >= 0.9 * PEER_TIMEOUT_SECONDS:
            break
    # Only the faster peer counts, so Clarabel is stopped once it has taken longer than SCS.
    runs.append(
        run_peer("CLARABEL", tol_gap_rel=TOLERANCE, tol_feas=1e-6, max_threads=1, time_limit=runs[-1].seconds)
    )
    best = min(runs, key=lambda run: (max(run.relative_error, TOLERANCE), run.seconds))
    setting = "hard margin" if hard_margin else f"C = {C:g}"
    return _make_row(
        f"MLR.fit, {name} {len(X):,} × {X.shape[2]}, {setting}",
        seconds,
        best.solver if best.relative_error <= TOLERANCE else f"{best.solver}, not converged",
        best.seconds,
        f"above the optimum by {model.objective_ / optimum - 1:.0e}; peer {best.relative_error:.0e}",
    )


def _solve_problem(problem: cp.Problem, solver: str, options: dict) -> None:
    with suppress(cp.SolverError):
        problem.solve(solver=solver, **options)


def _make_hard_margin_problem(X: np.ndarray) -> cp.Problem:
    """On separable data this has the optimum of a large C, without the large numbers that slow the peers."""
    far = X[:, 0] - X[:, 2]
    near = X[:, 0] - X[:, 1]
    W = cp.Variable((X.shape[2], X.shape[2]), name="W", PSD=True)
    margins = cp.sum(cp.multiply((far + near) @ W, far - near), axis=1)
    return cp.Problem(cp.Minimize(cp.trace(W)), [margins >= 1])


def _compute_mlr_objective(W: np.ndarray | None, X: np.ndarray, C: float, hard_margin: bool) -> float:
    """Return the objective of a peer's solution, after making it feasible."""
    if W is None:
        return np.inf
    eigenvalues, eigenvectors = np.linalg.eigh(W)
    eigenvalues = eigenvalues.clip(min=0)
    points = X @ (eigenvectors * np.sqrt(eigenvalues))
    margins = np.sum((points[:, 0] - points[:, 2]) ** 2 - (points[:, 0] - points[:, 1]) ** 2, axis=1)
    scale = 1 / margins.min() if hard_margin and margins.min() > 0 else 1.0
    return scale * eigenvalues.sum() + C * np.maximum(0, 1 - scale * margins).sum()


def _compare_curve(learner: DiagonalSVM | DMLR, make_problem: Callable, X: np.ndarray) -> dict:
    sizes = np.geomspace(13, len(X), 20).round().astype(int)
    objectives = {}
    problems = {}

    def fit_curve() -> None:
        for size in sizes:
            objectives[size] = learner.fit(X[:size]).objective_

    def solve_peer_curve() -> None:
        for size in sizes:
            problems[size] = make_problem(X[:size], np.ones(size), learner.C)
            problems[size].solve()

    seconds = _measure_seconds(fit_curve, 3)
    peer_seconds = _measure_seconds(solve_peer_curve, 3)
    max_error = max(abs(problems[size].objective.value / objectives[size] - 1) for size in sizes)
    return _make_row(
        f"{type(learner).__name__}, 20 sizes up to MusicSeer {len(X):,} × {X.shape[2]}",
        seconds,
        f"a loop over cvxpy with {problems[len(X)].solver_stats.solver_name}",
        peer_seconds,
        f"objectives differ by at most {max_error:.0e}",
    )


def _sample_triplets(votes: Votes, features: pd.DataFrame, size: int) -> np.ndarray:
    constraints = constraints_from_votes(votes)
    X = features.reindex(constraints.items).to_numpy()[constraints.triplets]
    return np.random.default_rng(0).permutation(X[np.isfinite(X).all(axis=(1, 2))])[:size]


def _compare_wrmf(ratings: pd.DataFrame, factors: int) -> dict:
    """`implicit` runs its default passes on a sparse matrix. WRMF starts from ids, and must reach its loss."""
    coordinates = (pd.factorize(ratings["user"])[0], pd.factorize(ratings["song"])[0])
    likes = sparse.csr_matrix((np.full(len(ratings), ALS_CONFIDENCE, np.float32), coordinates))
    repeats = 5 if len(ratings) < 10**6 else 1
    peer = AlternatingLeastSquares(
        factors, ALS_REGULARIZATION, iterations=ALS_ITERATIONS, num_threads=1, random_state=0
    )

    def fit_peer() -> None:
        peer.user_factors = None
        peer.item_factors = None
        peer.fit(likes, show_progress=False)

    peer_seconds = _measure_seconds(fit_peer, repeats)
    peer_loss = _compute_als_loss(likes, peer.user_factors, peer.item_factors)
    model = WRMF(
        factors=factors,
        like_weight=ALS_CONFIDENCE,
        dislike_weight=0,
        missing_weight=1,
        regularization=ALS_REGULARIZATION,
        biases=False,
    )
    for iterations in (6, 8, 10, 12, 15, 20, 30):
        model.set_params(iterations=iterations).fit(ratings)
        if (loss := _compute_als_loss(likes, model.user_factors_, model.song_factors_)) <= peer_loss:
            break
    return _make_row(
        f"WRMF.fit, {len(ratings):,} likes, {factors} factors",
        _measure_seconds(partial(model.fit, ratings), repeats),
        "implicit ALS",
        peer_seconds,
        f"loss {loss:,.0f} in {model.iterations} passes; peer {peer_loss:,.0f} in {ALS_ITERATIONS}",
    )


def _compute_als_loss(likes: sparse.csr_matrix, user_factors: np.ndarray, song_factors: np.ndarray) -> float:
    """Return the likes-only objective, computed the same way for both libraries."""
    users = user_factors.astype(float)
    songs = song_factors.astype(float)
    liked_songs = np.split(likes.indices, likes.indptr[1:-1])
    scores = np.concatenate([songs[indices] @ user for user, indices in zip(users, liked_songs, strict=True)])
    rated_loss = np.sum(ALS_CONFIDENCE * (1 - scores) ** 2 - scores**2)
    squared_score_sum = np.sum((users.T @ users) * (songs.T @ songs))
    return rated_loss + squared_score_sum + ALS_REGULARIZATION * (np.sum(users**2) + np.sum(songs**2))
