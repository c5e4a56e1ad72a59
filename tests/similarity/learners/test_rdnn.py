import numpy as np
import pytest

from musicrepro.similarity.learners import MLR, RDNN
from musicrepro.similarity.learners.activation import apply_tanh
from musicrepro.similarity.learners.triplets import check_triplets


def compute_reference_loss(model, X, weights):
    def evaluate_network(activation):
        for layer in model.layers_:
            output = activation @ layer[:-1] + layer[-1]
            activation = np.tanh(output)
        return output[:, 0]

    margins = evaluate_network(np.abs(X[:, 0] - X[:, 2])) - evaluate_network(np.abs(X[:, 0] - X[:, 1]))
    decay = model.decay / 2 * sum(np.sum(layer[:-1] ** 2) for layer in model.layers_)
    return np.average(np.maximum(0, model.gamma - margins) ** 2, weights=weights) + decay


def test_gradient_matches_finite_differences(make_triplets):
    items = make_triplets(8, 3)[:, 0]  # Few items, so that pairs repeat.
    X = items[np.random.default_rng(0).integers(8, size=(30, 3))]
    weights = np.arange(1.0, 31)
    model = RDNN(cycles=3, decay=0.01).fit(X, sample_weight=weights)
    assert [layer.shape for layer in model.layers_] == [(4, 20), (21, 5), (6, 1)]
    assert model.objective_ == pytest.approx(compute_reference_loss(model, X, weights))
    _, gradients, _ = model._compute_loss(*model._make_inputs(check_triplets(X)), weights / weights.sum())
    for layer, gradient in zip(model.layers_, gradients, strict=True):
        for entry in np.ndindex(layer.shape):
            layer[entry] += 1e-6
            above = compute_reference_loss(model, X, weights)
            layer[entry] -= 2e-6
            below = compute_reference_loss(model, X, weights)
            layer[entry] += 1e-6
            assert gradient[entry] == pytest.approx((above - below) / 2e-6, abs=1e-7)


def test_stops_when_all_triplets_are_satisfied_or_at_last_cycle(make_triplets):
    separable = make_triplets(10, 4)
    assert RDNN().fit(separable).n_iter_ < 38
    assert RDNN().fit(separable).score(separable) == 1
    assert RDNN().fit(np.concatenate([separable, separable[:, [0, 2, 1]]])).n_iter_ == 38


def test_seed_changes_the_fit(make_triplets):
    X = make_triplets(50, 3, noise=0.2)
    assert RDNN(random_state=0).fit(X).objective_ != RDNN(random_state=1).fit(X).objective_


def test_learns_non_metric_dissimilarity():
    X = np.random.default_rng(0).random((400, 3, 1))
    dissimilarity = np.abs(np.abs(X[:, :1, 0] - X[:, 1:, 0]) - 0.3)  # Items 0.3 apart are the most similar.
    swap = dissimilarity[:, 0] > dissimilarity[:, 1]
    X[swap] = X[swap][:, [0, 2, 1]]
    assert RDNN(cycles=100).fit(X).score(X) > 0.9
    assert MLR().fit(X).score(X) < 0.7


def test_compiled_tanh_matches_numpy():
    inputs = np.r_[np.linspace(-30, 30, 6001), 1e-200, -1e300] * np.ones((2, 1))
    biases = np.array([0, 0.3])
    expected = np.tanh(inputs + biases[:, None])
    apply_tanh(inputs, biases)
    np.testing.assert_allclose(inputs, expected, rtol=3e-15)
