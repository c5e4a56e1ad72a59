import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import softmax
from sklearn.linear_model import Ridge

from musicrepro.feedback import WRMF, BayesianFactors, split_ratings
from musicrepro.feedback.recommenders import bayesian, gibbs
from musicrepro.feedback.recommenders.latent_vectors import LatentVectors


def test_scores_are_nearer_true_probabilities_than_least_squares(synthetic_ratings):
    train, test = split_ratings(synthetic_ratings)
    scores = BayesianFactors(blocks=10).fit(train).predict(test)
    least_squares = WRMF().fit(train).predict(test).clip(0, 1)
    assert (
        np.abs(scores - test["like_probability"]).mean()
        < np.abs(least_squares - test["like_probability"]).mean()
    )


def test_unaveraged_draws_are_calibrated(synthetic_ratings, monkeypatch):
    monkeypatch.setattr(bayesian, "SWEEPS_PER_BLOCK", 1)
    train, test = split_ratings(synthetic_ratings)
    scores = BayesianFactors(factors=2, user_groups=1, song_groups=1, blocks=200).fit(train).predict(test)
    assert np.polyfit(scores, test["like_probability"], 1) == pytest.approx([1, 0], abs=0.05)


def test_samples_match_closed_form_posterior():
    rng = np.random.default_rng(0)
    user_count = 20_000
    # Every user gives the same ratings to the same three songs.
    user_indices, song_indices = np.divmod(np.arange(3 * user_count), 3)
    users = LatentVectors(user_indices, song_indices, np.empty((user_count, 0)), 2, 1, rng)
    song_vectors = np.float32(rng.normal(0, 0.5, (3, 3)))
    prior_mean = np.array([1, 0, -1.0])
    precision = np.eye(3) + 0.5
    utilities = np.array([0.5, -1, 2])
    users._sample_prior = lambda: (np.tile(np.float32(prior_mean), (user_count, 1)), precision[None])
    for _ in range(25):
        users.resample_vectors(song_vectors, np.float32(utilities[song_indices[users.rating_order]]))
    inputs = np.c_[song_vectors[:, :2], np.ones(3)]
    covariance = np.linalg.inv(precision + inputs.T @ inputs)
    mean = covariance @ (precision @ prior_mean + inputs.T @ (utilities - song_vectors[:, 2]))
    np.testing.assert_allclose(users.vectors.mean(axis=0), mean, atol=0.02)
    np.testing.assert_allclose(np.cov(users.vectors.T), covariance, atol=0.02)


def test_lanes_with_different_rating_counts_get_their_own_posteriors():
    rng = np.random.default_rng(0)
    user_count = 75
    rating_counts = np.sort(rng.geometric(0.2, user_count))[::-1]
    user_indices = rng.permutation(np.repeat(np.arange(user_count), rating_counts))
    song_indices = rng.integers(9, size=len(user_indices))
    utilities = rng.normal(size=len(user_indices)).astype(np.float32)
    users = LatentVectors(user_indices, song_indices, np.empty((user_count, 0)), 2, 2, rng)
    song_vectors = rng.normal(size=(9, 3)).astype(np.float32)
    prior_means, precisions = users._sample_prior()
    users.vectors[:] = 0
    users._sample_prior = lambda: (prior_means, precisions)
    # The median quantile is zero noise.
    users._sample_quantile_indices = lambda count: np.full(
        (count, user_count), gibbs.QUANTILE_COUNT // 2, np.uint16
    )
    users.resample_vectors(song_vectors, utilities[users.rating_order])
    for row, precision in enumerate(precisions[users.components]):
        rated = song_vectors[song_indices[user_indices == row]]
        inputs = np.c_[rated[:, :2], np.ones(len(rated))]
        targets = utilities[user_indices == row] - rated[:, 2]
        mean = np.linalg.solve(
            precision + inputs.T @ inputs, precision @ prior_means[row] + inputs.T @ targets
        )
        np.testing.assert_allclose(users.vectors[row], (1 + gibbs.OVERRELAXATION) * mean, atol=1e-4)


def test_quantile_table_has_cdf_error_below_one_thousandth():
    for step in range(0, len(gibbs.TAIL_COUNTS), 997):  # The error is largest at the edge of a step.
        noise = -gibbs.NORMAL_QUANTILES[: int(gibbs.TAIL_COUNTS[step])]
        expected = stats.truncnorm(gibbs.MAX_TRUNCATION - step * gibbs.TRUNCATION_STEP, np.inf)
        assert stats.kstest(noise, expected.cdf, method="asymp").statistic < 0.001


@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize("score", [-30, -1.99, -0.5, 0, 0.9, 3])
def test_utilities_are_truncated_normal(score, sign):
    user_vectors = np.float32([[2, score - 1]])
    song_vectors = np.float32([[0.25, 0.5]])
    indices = np.zeros(20_000, np.int32)
    signs = np.full(len(indices), sign, np.float32)
    utilities = gibbs.sample_utilities(
        user_vectors, song_vectors, indices, indices, signs, np.random.default_rng(0)
    )
    expected = stats.truncnorm(-sign * score, np.inf, sign * score)
    assert stats.kstest(sign * utilities, expected.cdf).statistic < 0.015


def test_component_precision_has_wishart_moments():
    side = LatentVectors(np.arange(4), np.arange(4), np.empty((4, 0)), 2, 1, np.random.default_rng(0))
    offsets = side.vectors - side.vectors.sum(axis=0) / 5
    expected = stats.wishart(4 + 5, np.linalg.inv(offsets.T @ offsets + 0.5 * np.eye(3)))
    samples = np.array([side._sample_prior()[1][0] for _ in range(1500)])
    np.testing.assert_allclose(
        (samples.mean(axis=0) - expected.mean()) / np.sqrt(expected.var()), 0, atol=0.1
    )
    np.testing.assert_allclose(samples.var(axis=0), expected.var(), rtol=0.2)


def test_centers_and_coefficients_match_ridge_regression():
    rng = np.random.default_rng(0)
    side = LatentVectors(np.arange(50), np.arange(50), rng.normal(size=(50, 2)), 2, 3, rng)
    centers, coefficients, sizes, scatter_matrices = side._fit_centers()
    design = np.c_[np.eye(3)[side.components], side.covariates]
    ridge = Ridge(fit_intercept=False).fit(design, side.vectors)
    np.testing.assert_allclose(np.r_[centers, coefficients], ridge.coef_.T, atol=1e-4)
    for component in range(3):
        residuals = (side.vectors - ridge.predict(design))[side.components == component]
        np.testing.assert_allclose(scatter_matrices[component], residuals.T @ residuals, atol=1e-2)
        assert sizes[component] == len(residuals)


def test_lapack_rounding_does_not_change_the_chain(synthetic_ratings, monkeypatch):
    model = BayesianFactors(blocks=1)
    expected = model.fit(synthetic_ratings).predict(synthetic_ratings)
    solve = np.linalg.solve
    cholesky = np.linalg.cholesky
    monkeypatch.setattr(np.linalg, "solve", lambda *system: solve(*system) * (1 + 1e-14))
    monkeypatch.setattr(np.linalg, "cholesky", lambda matrix: cholesky(matrix) * (1 + 1e-14))
    assert np.array_equal(model.fit(synthetic_ratings).predict(synthetic_ratings), expected)


def test_components_are_sampled_in_proportion_to_density():
    rng = np.random.default_rng(0)
    row_count = 20_000
    centers = np.float32(rng.normal(0, 0.5, (3, 2)))
    factors = np.float32(np.tril(rng.uniform(0.5, 2, (3, 2, 2))))
    components, means = gibbs.sample_components(
        vectors=np.float32([[3, 0]] * row_count),
        covariates=np.float32([[2]] * row_count),
        coefficients=np.float32([[1, -0.5]]),
        centers=centers,
        precision_factors=factors,
        log_weights=np.log(np.linalg.det(factors)),
        quantile_indices=rng.integers(gibbs.QUANTILE_COUNT, size=(3, row_count), dtype=np.uint16),
    )
    np.testing.assert_allclose(means, centers[components] + [2, -1], rtol=1e-6)
    log_densities = [
        stats.multivariate_normal(center, covariance).logpdf([1, 1])
        for center, covariance in zip(centers, np.linalg.inv(factors @ factors.mT), strict=True)
    ]
    np.testing.assert_allclose(np.bincount(components) / row_count, softmax(log_densities), atol=0.01)


def test_frequently_rated_pair_is_scored_at_its_like_rate(monkeypatch):
    monkeypatch.setattr(bayesian, "SWEEPS_PER_BLOCK", 1)
    ratings = pd.DataFrame({"user": 0, "song": 0, "liked": np.arange(300_000) % 4 == 0})
    model = BayesianFactors(warm_up=25, blocks=10).fit(ratings)
    assert model.predict(ratings.head(1)) == pytest.approx(0.25, abs=0.01)


def test_normal_cdf_matches_scipy():
    scores = np.float32([*np.linspace(-10, 10, 20_001), -1e30, 1e30])
    totals = np.ones(len(scores))
    gibbs.add_normal_cdf(totals, scores)
    np.testing.assert_allclose(totals - 1, stats.norm.cdf(scores.astype(float)), rtol=0, atol=1.5e-7)
