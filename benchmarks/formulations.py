"""The convex learners, formulated in cvxpy.

These are the definitions: the tests compare the learners' solvers with their optima, and the benchmarks time
both. Each takes (n, 3, d) triplets X, (n,) weights and C. After ``solve()``, the metric is in ``var_dict``.
"""

import cvxpy as cp

from musicrepro.arrays import Floats


def make_svm_problem(X: Floats, weights: Floats, C: float, nonnegative: bool = True) -> cp.Problem:
    """One weight for each feature, penalized by its squared norm."""
    far = X[:, 0] - X[:, 2]
    near = X[:, 0] - X[:, 1]
    w = cp.Variable(X.shape[2], name="w", nonneg=nonnegative)
    margins = (far**2 - near**2) @ w
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * weights @ cp.pos(1 - margins)))


def make_mlr_problem(X: Floats, weights: Floats, C: float) -> cp.Problem:
    """A full positive semidefinite matrix, penalized by its trace."""
    far = X[:, 0] - X[:, 2]
    near = X[:, 0] - X[:, 1]
    W = cp.Variable((X.shape[2], X.shape[2]), name="W", PSD=True)
    margins = cp.sum(cp.multiply(far @ W, far) - cp.multiply(near @ W, near), axis=1)
    return cp.Problem(cp.Minimize(cp.trace(W) + C * weights @ cp.pos(1 - margins)))


def make_dmlr_problem(X: Floats, weights: Floats, C: float) -> cp.Problem:
    """MLR with a diagonal matrix, whose trace is the sum of the feature weights."""
    far = X[:, 0] - X[:, 2]
    near = X[:, 0] - X[:, 1]
    w = cp.Variable(X.shape[2], name="w", nonneg=True)
    margins = (far**2 - near**2) @ w
    return cp.Problem(cp.Minimize(cp.sum(w) + C * weights @ cp.pos(1 - margins)))
