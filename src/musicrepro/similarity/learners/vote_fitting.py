"""Maximum a posteriori weights of the base distances and of a free metric (chapter: beyond_similarity).

The constants were chosen on the simulated and real votes of ``benchmarks/vote_metric.py``.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import block_diag, eye_array
from scipy.special import softmax

from musicrepro.arrays import Floats, Indices
from musicrepro.errors import InputError
from musicrepro.similarity.learners.free_metrics import NEGLIGIBLE, DiagonalMetric, FreeMetric, LowRankMetric
from musicrepro.similarity.learners.terms import DistanceTerm
from musicrepro.similarity.learners.vote_likelihood import VoteLikelihood

LOG_WEIGHT_PRIOR_STD = 1.5
LOG_SCALE_PRIOR_STD = 2.0  # Of the mean log-weight. It keeps the weights finite on separable votes.
EFFECTIVE_VOTES_PER_ITEM = 3.0  # Further votes on the same items say little more about new items.
# A diagonal metric selects its columns on the same votes, so its held-out loss assumes a weaker prior.
DIAGONAL_PRIOR_DISCOUNT = 0.4
SOFTMAX_TEMPERATURE = 3.0  # For averaging fits by their held-out losses, which are only estimates.
REGULARIZATION_PATH = 0.5 / 3.0 ** np.arange(6)  # Fractions of a free metric's `max_strength`.

MAX_ITERATIONS = 5000
# Selecting a strength amplifies optimization error, so a looser tolerance makes results machine-dependent.
TOLERANCE = 1e-11
VOTE_CURVATURE = 0.2  # Approximate second derivative of one vote's loss, used only for preconditioning.

# Keys of `VoteMetric.parts_` and `VoteMetric.strength_`.
BASE_ONLY = "ready-made"
DIAGONAL = "free diagonal"
LOW_RANK = "free directions"
SCALED_EUCLIDEAN = "Euclidean, scaled"


@dataclass(frozen=True)
class Fit:
    """A mode of the posterior: the base distances' weights, the free metric's parameters, the pair scores."""

    weights: Floats
    metric_parameters: Floats
    scores: Floats
    strength: float
    objective: float
    held_out_loss: float


class Posterior:
    """The votes' likelihood, with a Gaussian prior on the log-weights of the base distances.

    Args:
        likelihood: The votes.
        base_scores: (m, k) base distances of the pairs, each with mean 1.
        prior_weights: Their (k,) expected proportions.
        strength: The precision of each log-weight. By default it grows with the votes per item.
    """

    def __init__(
        self,
        likelihood: VoteLikelihood,
        base_scores: Floats,
        prior_weights: Floats,
        strength: float | None = None,
    ) -> None:
        self.likelihood = likelihood
        self.base_scores = base_scores
        self.prior_mean = np.log(2 * prior_weights / prior_weights.sum())
        self.vote_count = likelihood.vote_totals.sum()
        self.redundancy = max(1, self.vote_count / (EFFECTIVE_VOTES_PER_ITEM * likelihood.item_count))
        self.strength = strength or self.redundancy / LOG_WEIGHT_PRIOR_STD**2
        # The prior is strong on the weights' proportions and weak on their common scale.
        term_count = len(prior_weights)
        averaging = np.full((term_count, term_count), 1 / term_count)
        scale_precision = averaging / (term_count * LOG_SCALE_PRIOR_STD**2)
        self.prior_precision = self.strength * (np.eye(term_count) - averaging) + scale_precision

    def fit(
        self, metric: FreeMetric | None = None, strength: float = 0.0, warm_start: Fit | None = None
    ) -> Fit:
        """Find the mode. The parameters of ``metric`` have a zero-mean prior of precision ``strength``."""
        log_weights = np.log(warm_start.weights) if warm_start else self.prior_mean
        parameters = metric.initial_offset if metric else np.zeros(0)
        if warm_start and warm_start.metric_parameters.size:
            parameters = parameters + warm_start.metric_parameters
        log_weights, parameters, objective = self._minimize(log_weights, parameters, metric, strength)

        weights = np.exp(log_weights)
        weighted_scores = self.base_scores * weights
        scores = weighted_scores.sum(axis=1)
        if metric:
            scores += metric.compute_scores(parameters)[0]
        metric_jacobian = (
            metric.make_jacobian(parameters) if metric else lambda pairs: weighted_scores[pairs, :0]
        )

        def compute_jacobian(pairs: Indices | slice) -> Floats:
            return np.hstack([weighted_scores[pairs], metric_jacobian(pairs)])

        metric_precision = strength * (DIAGONAL_PRIOR_DISCOUNT if isinstance(metric, DiagonalMetric) else 1)
        active_count = metric_jacobian(slice(1)).size
        prior_hessian = block_diag([self.prior_precision, metric_precision * eye_array(active_count)])
        held_out_loss = self.likelihood.estimate_held_out_loss(scores, compute_jacobian, prior_hessian)
        return Fit(weights, parameters, scores, strength or self.strength, objective, held_out_loss)

    def fit_path(self, metric: FreeMetric, base_fit: Fit) -> Fit:
        """Follow `REGULARIZATION_PATH` while the held-out loss decreases, and return the best fit."""
        strengths = max(metric.max_strength, NEGLIGIBLE) * REGULARIZATION_PATH
        best_fit = self.fit(metric, strengths[0], base_fit)
        for strength in strengths[1:]:
            fit = self.fit(metric, strength, best_fit)
            if fit.held_out_loss >= best_fit.held_out_loss:
                break
            best_fit = fit
        return best_fit

    def compute_objective(
        self, log_weights: Floats, parameters: Floats, metric: FreeMetric | None, strength: float
    ) -> tuple[float, Floats, Floats]:
        """Return the negative log-posterior, and its gradients for ``log_weights`` and ``parameters``."""
        weights = np.exp(np.minimum(log_weights, 100))  # A line search may overshoot.
        scores = self.base_scores @ weights
        if metric:
            metric_scores, backpropagate = metric.compute_scores(parameters)
            scores += metric_scores
        loss, score_gradient = self.likelihood.compute_loss(scores)
        deviation = log_weights - self.prior_mean
        prior_gradient = self.prior_precision @ deviation
        loss += (deviation @ prior_gradient + strength * np.vdot(parameters, parameters)) / 2
        weight_gradient = weights * (score_gradient @ self.base_scores) + prior_gradient
        parameter_gradient = strength * parameters
        if metric:
            parameter_gradient += backpropagate(score_gradient)
        return loss, weight_gradient, parameter_gradient

    def _minimize(
        self, log_weights: Floats, parameters: Floats, metric: FreeMetric | None, strength: float
    ) -> tuple[Floats, Floats, float]:
        """Run L-BFGS from the given point, preconditioned by an approximate Hessian."""
        term_count = len(log_weights)
        curvature = VOTE_CURVATURE * self.vote_count
        covariance = np.cov((self.base_scores * np.exp(log_weights)).T, bias=True)
        eigenvalues, eigenvectors = np.linalg.eigh(self.prior_precision + curvature * covariance)
        weight_basis = eigenvectors / np.sqrt(np.maximum(eigenvalues, NEGLIGIBLE))
        parameter_scales = (
            (strength + curvature * metric.estimate_sensitivities(parameters)) ** -0.5 if metric else 1.0
        )

        def apply_step(step: Floats) -> tuple[Floats, Floats]:
            return (
                log_weights + weight_basis @ step[:term_count],
                parameters + parameter_scales * step[term_count:].reshape(parameters.shape),
            )

        def evaluate_step(step: Floats) -> tuple[float, Floats]:
            loss, weight_gradient, parameter_gradient = self.compute_objective(
                *apply_step(step), metric, strength
            )
            gradients = [weight_gradient @ weight_basis, (parameter_scales * parameter_gradient).ravel()]
            return loss, np.concatenate(gradients)

        result = minimize(
            evaluate_step,
            np.zeros(term_count + parameters.size),
            jac=True,
            method="L-BFGS-B",
            options={"ftol": TOLERANCE, "maxiter": MAX_ITERATIONS, "maxcor": 25},
        )
        if result.status == 1:
            raise InputError(
                f"VoteMetric did not converge in {MAX_ITERATIONS:,} iterations. Increase its strength."
            )
        return *apply_step(result.x), float(result.fun)


def fit_mixture(
    likelihood: VoteLikelihood,
    items: Floats,
    base_terms: Mapping[str, DistanceTerm],
    metric_inputs: Mapping[str, DistanceTerm],
    strength: float | None,
) -> tuple[dict[str, DistanceTerm], dict[str, Fit]]:
    """Fit the base distances alone and with each free metric, and average the fits.

    Args:
        likelihood: The votes.
        items: The features of their items.
        base_terms: The base distances, with their prior weights.
        metric_inputs: The input term of each free metric to fit, under `DIAGONAL` or `LOW_RANK`.
        strength: The prior precision of the free metrics, or of the weights if there are none. None
            selects it from the votes.

    Returns:
        The terms of the averaged distance, and the fits, both by name.
    """
    scores = {name: term.evaluate_pairs(items, likelihood.pairs) for name, term in base_terms.items()}
    mean_scores = {name: values.mean() for name, values in scores.items() if values.any()}
    if not mean_scores:
        return {}, {}
    base_scores = np.array([scores[name] / mean for name, mean in mean_scores.items()]).T
    # A term affects the answers through its variation between pairs, not through its mean.
    prior_weights = [base_terms[name].weight for name in mean_scores] / (base_scores.std(axis=0) + 0.1)
    posterior = Posterior(likelihood, base_scores, prior_weights, None if metric_inputs else strength)
    base_fit = posterior.fit()
    _, score_gradient = likelihood.compute_loss(base_fit.scores)
    # A free metric that the caller selected, or gave a strength, is not averaged with the base fit.
    requires_free_metric = len(metric_inputs) == 1 or (metric_inputs and strength)
    fits = {} if requires_free_metric else {BASE_ONLY: base_fit}
    metric_terms = {}
    for name, input_term in metric_inputs.items():
        # A mean squared distance of 1 gives a strength the same meaning on any data.
        scale = input_term.scale * np.sqrt(mean_scores[SCALED_EUCLIDEAN])
        metric_type = DiagonalMetric if name == DIAGONAL else LowRankMetric
        metric = metric_type(likelihood, replace(input_term, scale=scale), items, score_gradient)
        fits[name] = (
            posterior.fit(metric, strength, base_fit) if strength else posterior.fit_path(metric, base_fit)
        )
        metric_terms[name] = metric.make_term(fits[name].metric_parameters)

    temperature = SOFTMAX_TEMPERATURE * posterior.redundancy
    fit_weights = softmax([-fit.held_out_loss / temperature for fit in fits.values()])
    term_weights = fit_weights @ [fit.weights for fit in fits.values()]
    mixture = {
        name: _rescale_term(base_terms[name], mean, weight)
        for (name, mean), weight in zip(mean_scores.items(), term_weights, strict=True)
    }
    for name, weight in zip(fits, fit_weights, strict=True):
        if name in metric_terms and weight > NEGLIGIBLE:
            mixture[name] = replace(metric_terms[name], weight=weight)
    return mixture, fits


def _rescale_term(term: DistanceTerm, current_mean: float, target_mean: float) -> DistanceTerm:
    """Return ``term`` rescaled so that its mean over the pairs is ``target_mean``."""
    factor = term.weight / current_mean
    if term.squared:
        return replace(term, weight=target_mean * factor)
    # With the factor in `axes`, the term keeps about the same size when `VoteMetric.transform` squares it.
    return replace(term, axes=term.axes * factor, weight=target_mean)
