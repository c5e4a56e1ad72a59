import numpy as np
import pytest


def _compute_margins(X, W):
    far = X[:, 0] - X[:, 2]
    near = X[:, 0] - X[:, 1]
    return np.einsum("ni,ij,nj->n", far, W, far) - np.einsum("ni,ij,nj->n", near, W, near)


def _make_triplets(n, d, noise=0.0, seed=0, binary=False):
    rng = np.random.default_rng(seed)
    X = rng.random((n, 3, d))
    if binary:
        X = X.round()
    true_metric = np.diag(np.where(np.arange(d) < 2, 1.0, 0.0))
    swap = (_compute_margins(X, true_metric) < 0) ^ (rng.random(n) < noise)
    X[swap] = X[swap][:, [0, 2, 1]]
    return X


@pytest.fixture(scope="session")
def compute_margins():
    """`compute_margins(X, W)` evaluates the definition directly."""
    return _compute_margins


@pytest.fixture(scope="session")
def make_triplets():
    """`make_triplets(n, d)` orders triplets by their first two features, and swaps a fraction `noise`."""
    return _make_triplets
