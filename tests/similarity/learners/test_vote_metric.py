import tracemalloc

import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize
from scipy.sparse import eye_array
from scipy.special import log_softmax

from musicrepro.errors import InputError
from musicrepro.similarity.learners import MLR, Cosine, Euclidean, VoteMetric, vote_fitting
from musicrepro.similarity.learners.free_metrics import DiagonalMetric, LowRankMetric
from musicrepro.similarity.learners.terms import DistanceTerm
from musicrepro.similarity.learners.vote_likelihood import VoteLikelihood

MAHALANOBIS_FORMS = ("full", "tags", "lean")

KINDS = ["anchored", "odd_one_out"]
W = np.array([[6.0, 2, 0], [2, 3, 0], [0, 0, 0.5]])


def compute_true_probabilities(points, kind):
    def compute_odds(i, j):
        return np.exp(-np.sum((points[:, i] - points[:, j]) ** 2, axis=1))

    odds = np.column_stack(
        [
            compute_odds(1, 2) if kind == "odd_one_out" else np.zeros(len(points)),
            compute_odds(0, 2),
            compute_odds(0, 1),
        ]
    )
    return odds / odds.sum(axis=1, keepdims=True)


def simulate_votes(n, listener_count, kind):
    rng = np.random.default_rng(0)
    X = rng.random((n, 3, 3))
    probabilities = compute_true_probabilities(X @ np.linalg.cholesky(W), kind)
    return X, rng.multinomial(listener_count, probabilities), probabilities


def simulate_tagged_triplets(n, power, seed=0):
    """Simulate listeners who divide each item's tags by their count to the `power`."""
    rng = np.random.default_rng(seed)
    X = (rng.random((n, 3, 12)) < rng.uniform(0.1, 0.7, (n, 3, 1))).astype(float)
    points = 1.5 * X / np.maximum(1, X.sum(axis=2, keepdims=True)) ** power
    swap = rng.random(n) < compute_true_probabilities(points, "anchored")[:, 1]
    X[swap] = X[swap][:, [0, 2, 1]]
    return X


@pytest.mark.parametrize("kind", KINDS)
def test_recovers_true_metric_and_probabilities(kind):
    X, counts, probabilities = simulate_votes(1000, 200, kind)
    model = VoteMetric().fit(X, counts=counts, kind=kind)
    np.testing.assert_allclose(model.get_mahalanobis_matrix(), W, atol=0.2)
    np.testing.assert_allclose(model.predict_shares(X, kind), probabilities, atol=0.03)


def make_posterior(n, kind):
    X, counts, _ = simulate_votes(n, 5, kind)
    points = X.reshape(-1, 3)
    triads = np.arange(3 * n).reshape(-1, 3)
    likelihood = VoteLikelihood(triads, counts[:, 1 if kind == "anchored" else 0 :].astype(float))
    terms = (likelihood.incidence @ points) ** 2
    return X, counts, points, vote_fitting.Posterior(likelihood, terms, np.ones(3))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("metric_type", [DiagonalMetric, LowRankMetric])
def test_objective_and_gradient_match_definition(kind, metric_type):
    X, counts, points, posterior = make_posterior(40, kind)
    input_term = DistanceTerm(np.arange(3), axes=np.eye(3))
    metric = metric_type(posterior.likelihood, input_term, points, np.ones(len(posterior.base_scores)))
    position = np.random.default_rng(1).normal(size=3 + metric.initial_offset.size)

    def compute_objective(x):
        return posterior.compute_objective(x[:3], x[3:].reshape(metric.initial_offset.shape), metric, 7.0)

    free = position[3:].reshape(3, 3) if metric_type is LowRankMetric else np.diag(position[3:])
    probabilities = compute_true_probabilities(X @ np.hstack([np.diag(np.exp(position[:3] / 2)), free]), kind)
    offset = position[:3] - posterior.prior_mean
    prior = (offset @ posterior.prior_precision @ offset + 7.0 * np.sum(free**2)) / 2
    value, weight_gradient, parameter_gradient = compute_objective(position)
    assert value == pytest.approx(prior - counts[counts > 0] @ np.log(probabilities[counts > 0]))
    numeric = approx_fprime(position, lambda x: compute_objective(x)[0], 1e-7)
    np.testing.assert_allclose(np.r_[weight_gradient, parameter_gradient.ravel()], numeric, atol=1e-3)


def test_held_out_loss_approximates_refitting():
    *_, posterior = make_posterior(60, "anchored")
    likelihood = posterior.likelihood
    terms = posterior.base_scores
    fit = posterior.fit()
    item_folds = likelihood.triads % 10
    refitted_loss = 0
    for fold in range(10):
        train, test = (
            VoteLikelihood(likelihood.triads, np.where(rows[:, None], likelihood.votes.T, 0))
            for rows in (~(item_folds == fold).any(axis=1), item_folds[:, 0] == fold)
        )
        train.vote_totals += 1e-12
        weights = vote_fitting.Posterior(train, terms, np.ones(3)).fit().weights
        refitted_loss += test.compute_loss(terms @ weights)[0]
    optimism = refitted_loss - likelihood.compute_loss(fit.scores)[0]
    assert optimism > 1
    assert fit.held_out_loss == pytest.approx(refitted_loss, abs=optimism / 2)


@pytest.mark.parametrize("choice_count", [2, 3])
def test_held_out_loss_approximates_refitting_with_batched_jacobian(monkeypatch, choice_count):
    monkeypatch.setattr("musicrepro.similarity.learners.triplets.BATCH_ELEMENTS", 1000)
    rng = np.random.default_rng(0)
    triads = np.array([rng.choice(40, 3, replace=False) for _ in range(400)])
    likelihood = VoteLikelihood(
        triads, rng.multinomial(1, np.full(choice_count, 1 / choice_count), len(triads))
    )
    terms = rng.normal(size=(len(likelihood.pairs), 12))

    def compute_losses(weights):
        return -(likelihood.votes * log_softmax(-(terms @ weights)[likelihood.answer_pairs], axis=0)).sum(
            axis=0
        )

    def fit_weights(rows):
        return minimize(
            lambda weights: compute_losses(weights)[rows].sum() + weights @ weights / 2,
            np.zeros(12),
            tol=0.01,
        ).x

    first = (triads[:, 0] if choice_count == 2 else triads.min(axis=1)) % 10
    refitted_loss = sum(
        compute_losses(fit_weights((triads % 10 != fold).all(axis=1)))[first == fold].sum()
        for fold in range(10)
    )
    weights = fit_weights(slice(None))
    estimate = likelihood.estimate_held_out_loss(terms @ weights, terms.__getitem__, eye_array(12))
    training_loss = compute_losses(weights).sum()
    assert estimate - training_loss == pytest.approx(refitted_loss - training_loss, rel=0.1)


def test_selects_weak_prior_for_non_euclidean_metric(make_triplets):
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(10, 10)))[0]
    train = make_triplets(100, 10) @ rotation
    test = make_triplets(2000, 10, seed=1) @ rotation
    default_score = VoteMetric().fit(train).score(test)
    assert default_score > MLR().fit(train).score(test) - 0.01
    assert default_score > VoteMetric(strength=50).fit(train).score(test) + 0.1


def test_recovers_cosine_distance():
    X = np.random.default_rng(0).normal(size=(2200, 3, 8)) * np.random.default_rng(1).lognormal(
        size=(2200, 3, 1)
    )
    swap = Cosine().fit(X).predict(X) < 0
    X[swap] = X[swap][:, [0, 2, 1]]
    assert VoteMetric().fit(X[:200]).score(X[200:]) > 0.9 > Euclidean().fit(X).score(X) + 0.2


def test_group_form_recovers_weights_in_any_units():
    rng = np.random.default_rng(0)
    X = rng.random((4000, 3, 6)) * [1, 1, 1, 3, 1, 1]
    first, second = (
        np.linalg.norm(X[:, :1, columns] - X[:, 1:, columns], axis=2) for columns in (slice(2), slice(2, 4))
    )
    margins = np.diff(6 * first + 2 * second)[:, 0]
    counts = rng.multinomial(
        1, np.column_stack([np.zeros_like(margins), 1 / (1 + np.exp(margins)), 1 / (1 + np.exp(-margins))])
    )
    rescaled = X * [1, 1e6, 50, 50, 1, 1]  # Units differ within the first group only.
    model = VoteMetric(form="groups", groups=list("aabbcc")).fit(rescaled, counts=counts)
    assert list(model.parts_) == ["group a", "group b", "group c"]
    np.testing.assert_allclose(model.decision_function(rescaled), margins, atol=0.6)


def test_votes_override_prior_group_weights(make_triplets):
    X = make_triplets(400, 4)

    def compute_weight_ratio(**options):
        parts = VoteMetric(form="groups", groups=list("aabb"), expected={"b": 4}, **options).fit(X).parts_
        return parts["group b"].weight / parts["group a"].weight

    assert compute_weight_ratio(strength=1e9) == pytest.approx(4, rel=0.1)
    assert compute_weight_ratio() < 0.1


@pytest.mark.parametrize("form", ["auto", *MAHALANOBIS_FORMS])
def test_irrelevant_feature_with_huge_unit_keeps_accuracy(form, make_triplets):
    train, test = (make_triplets(300, 3, seed=seed) * [1, 1, 1e9] for seed in (0, 1))
    assert VoteMetric(form=form).fit(train).score(test) > 0.95


def test_wide_features_allocate_no_square_matrix():
    rng = np.random.default_rng(0)
    latent_factors = rng.normal(size=(60, 5))
    items = latent_factors @ rng.normal(size=(5, 3000))
    triads = rng.integers(60, size=(300, 3))
    swap = np.diff(np.abs(latent_factors[triads[:, :1], 0] - latent_factors[triads[:, 1:], 0]))[:, 0] < 0
    triads[swap] = triads[swap][:, [0, 2, 1]]
    X = items[triads[triads[:, 1] != triads[:, 2]]]
    tracemalloc.start()
    model = VoteMetric().fit(X[:200])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 3000**2 / 2
    assert model.score(X[200:]) > 0.9


def test_counts_equal_weighted_triplets():
    X, counts, _ = simulate_votes(50, 4, "anchored")
    weights = np.arange(50) % 3
    from_counts = VoteMetric().fit(X, counts=counts, sample_weight=weights)
    both_ways = np.concatenate([X, X[:, [0, 2, 1]]])
    plain = VoteMetric().fit(both_ways, sample_weight=np.r_[counts[:, 2] * weights, counts[:, 1] * weights])
    assert from_counts.objective_ == pytest.approx(plain.objective_)


def test_odd_one_out_fit_is_invariant_to_item_order():
    X, counts, _ = simulate_votes(50, 4, "odd_one_out")
    objectives = [
        VoteMetric().fit(X[:, order], counts=counts[:, order], kind="odd_one_out").objective_
        for order in ([0, 1, 2], [2, 0, 1], [1, 0, 2])
    ]
    assert objectives == pytest.approx([objectives[0]] * 3)


@pytest.mark.parametrize("form", MAHALANOBIS_FORMS)
def test_large_strength_gives_multiple_of_identity(form):
    X = simulate_tagged_triplets(3000, power=0)
    model = VoteMetric(strength=1e10, form=form).fit(X)
    np.testing.assert_allclose(model.get_mahalanobis_matrix(), 1.5**2 * np.eye(12), rtol=0.1, atol=1e-4)
    assert model.tag_power_ == pytest.approx(0, abs=0.08)


def test_few_votes_score_near_euclidean():
    test = simulate_tagged_triplets(2000, power=0, seed=99)
    scores = [VoteMetric().fit(simulate_tagged_triplets(13, 0, seed)).score(test) for seed in range(5)]
    assert np.mean(scores) > Euclidean().fit(test).score(test) - 0.02


@pytest.mark.parametrize("form", ["tags", "lean"])
@pytest.mark.parametrize("power", [0, 0.5])
def test_recovers_tag_power(form, power):
    X = simulate_tagged_triplets(5000, power)
    model = VoteMetric(form=form).fit(X)
    assert model.tag_power_ == pytest.approx(power, abs=0.08)
    assert model.predict_shares(X)[:, 2] == pytest.approx(1 / (1 + np.exp(-model.decision_function(X))))


def test_fit_is_invariant_to_feature_unit_and_origin():
    X, counts, _ = simulate_votes(100, 5, "anchored")
    probabilities = [
        VoteMetric(form="full").fit(features, counts=counts).predict_shares(features)
        for features in (X, 1000 * X - 7)
    ]
    np.testing.assert_allclose(*probabilities, atol=1e-4)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"counts": [[0, 1], [0, 1]]}, r"counts must have shape \(2, 3\)"),
        ({"counts": [[0, -1, 2], [0, 1, 1]]}, "counts must not be negative"),
        ({"counts": [[1, 0, 0], [0, 1, 1]]}, "votes for the anchor"),
        ({"counts": [[0, 0, 0], [0, 1, 1]], "sample_weight": [1, 0]}, "zero on every row"),
        ({"kind": "pairs"}, "kind must be one of"),
    ],
)
def test_rejects_invalid_votes(make_triplets, arguments, message):
    with pytest.raises(InputError, match=message):
        VoteMetric().fit(make_triplets(2, 3), **arguments)


@pytest.mark.parametrize(
    "parameters, message",
    [
        ({"groups": ["a"]}, "each of the 3 features"),
        ({"groups": list("aab"), "expected": {"c": 1}}, "expected names 'c'"),
        ({"groups": list("aab"), "expected": {"a": -1}}, r"expected\['a'\] must be"),
    ],
)
def test_rejects_invalid_groups(make_triplets, parameters, message):
    with pytest.raises(InputError, match=message):
        VoteMetric(**parameters).fit(make_triplets(2, 3))


def test_unconverged_fit_raises(make_triplets, monkeypatch):
    monkeypatch.setattr(vote_fitting, "MAX_ITERATIONS", 1)
    with pytest.raises(InputError, match="did not converge"):
        VoteMetric().fit(make_triplets(100, 4))


@pytest.mark.parametrize("seed", range(3))
def test_fit_is_stable_under_rounding_error(seed):
    rng = np.random.default_rng(seed)
    items = rng.normal(size=(150, 30)) * rng.lognormal(size=30) @ rng.normal(size=(30, 30))
    triads = rng.random((600, 150)).argsort(axis=1)[:, :3]
    perceived = (items / items.std(axis=0)) @ rng.normal(size=(30, 8)) / 12
    counts = rng.multinomial(20, compute_true_probabilities(perceived[triads], "odd_one_out"))
    first, second = (
        VoteMetric().fit(X, counts=counts, kind="odd_one_out").predict_shares(X, "odd_one_out")
        for X in (items[triads], items[triads] * (1 + 1e-14 * rng.normal(size=30)))
    )
    np.testing.assert_allclose(first, second, atol=2e-4)
