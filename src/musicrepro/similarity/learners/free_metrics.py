"""The learned metrics that `VoteMetric` adds to its base distances (chapter: beyond_similarity)."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from musicrepro.arrays import Floats, Indices
from musicrepro.similarity.learners.terms import DistanceTerm
from musicrepro.similarity.learners.triplets import compute_row_dots, subtract_pairs
from musicrepro.similarity.learners.vote_likelihood import Jacobian, VoteLikelihood

MAX_DIAGONAL_COLUMNS = 256
MAX_LOW_RANK_PARAMETERS = 400
MIN_RANK = 4
INITIAL_OFFSET = 0.3  # The gradient is zero where a parameter is zero, so optimization starts away from it.
NEGLIGIBLE = 1e-3
MIN_MEAN_SCORE = 0.05  # For preconditioning, since a small part of a metric can grow.

type Backpropagation = Callable[[Floats], Floats]
"""Maps a gradient with respect to the pair scores to one with respect to the parameters."""


class DiagonalMetric:
    """A factor for each column. The prior on the factors sets most of them to zero.

    Args:
        likelihood: The votes.
        input_term: Maps the items to the columns.
        items: The items' features.
        score_gradient: The gradient of the loss with respect to the pair scores, without this metric.

    Attributes:
        initial_offset: Added to the parameters at the start of an optimization.
        max_strength: The prior precision above which all parameters are zero.
        mean_squares: For each parameter, the mean squared difference that it multiplies.
    """

    def __init__(
        self, likelihood: VoteLikelihood, input_term: DistanceTerm, items: Floats, score_gradient: Floats
    ) -> None:
        incidence = likelihood.incidence
        points = input_term.transform(items)
        gains = -2 * compute_row_dots(points.T, ((incidence.T * score_gradient) @ incidence @ points).T)
        self.input_term = input_term
        self.columns = np.sort(np.argsort(-gains)[:MAX_DIAGONAL_COLUMNS])
        self.squared_differences = (incidence @ points[:, self.columns]) ** 2
        self.initial_offset = np.full(len(self.columns), INITIAL_OFFSET)
        self.max_strength = gains.max()
        self.mean_squares = self.squared_differences.mean(axis=0)

    def compute_scores(self, parameters: Floats) -> tuple[Floats, Backpropagation]:
        """Return the pair scores, and the function that backpropagates a gradient through them."""

        def backpropagate(score_gradient: Floats) -> Floats:
            return 2 * parameters * (score_gradient @ self.squared_differences)

        return self.squared_differences @ parameters**2, backpropagate

    def estimate_sensitivities(self, parameters: Floats) -> Floats:
        """Return the mean squared derivative of the scores for each parameter, up to a rough factor."""
        return self.mean_squares * (MIN_MEAN_SCORE + self.mean_squares * parameters**2)

    def make_jacobian(self, parameters: Floats) -> Jacobian:
        """Return the Jacobian of the scores with respect to the parameters that are not negligible."""
        active = parameters**2 > NEGLIGIBLE * max(1, np.max(parameters**2))
        return lambda pairs: 2 * self.squared_differences[pairs][:, active] * parameters[active]

    def make_term(self, parameters: Floats) -> DistanceTerm:
        """Return the metric as a term of the distance."""
        factors = np.zeros(len(self.input_term.columns))
        factors[self.columns] = parameters
        return replace(self.input_term, axes=factors)


class LowRankMetric:
    """A low-rank projection of the principal axes in ``input_term``. The interface is `DiagonalMetric`'s."""

    def __init__(
        self, likelihood: VoteLikelihood, input_term: DistanceTerm, items: Floats, score_gradient: Floats
    ) -> None:
        self.input_term = input_term
        self.points = input_term.transform(items)
        self.pairs = likelihood.pairs
        self.incidence = likelihood.incidence
        self.incidence_transposed = likelihood.incidence.T.tocsr()
        laplacian = (self.incidence_transposed * score_gradient) @ self.incidence
        eigenvalues, eigenvectors = np.linalg.eigh(2 * self.points.T @ (laplacian @ self.points))
        rank = max(MIN_RANK, MAX_LOW_RANK_PARAMETERS // len(eigenvalues))
        self.initial_offset = INITIAL_OFFSET * eigenvectors[:, :rank]
        self.max_strength = -eigenvalues[0]
        self.mean_squares = 2 * self.points.var(axis=0)

    def compute_scores(self, parameters: Floats) -> tuple[Floats, Backpropagation]:
        differences = self.incidence @ (self.points @ parameters)

        def backpropagate(score_gradient: Floats) -> Floats:
            return self.points.T @ (self.incidence_transposed @ (differences * (2 * score_gradient[:, None])))

        return compute_row_dots(differences, differences), backpropagate

    def estimate_sensitivities(self, parameters: Floats) -> Floats:
        return np.outer(self.mean_squares, MIN_MEAN_SCORE + self.mean_squares @ parameters**2)

    def make_jacobian(self, parameters: Floats) -> Jacobian:
        svd = np.linalg.svd(parameters, full_matrices=False)
        active_directions = (svd.U * svd.S)[:, NEGLIGIBLE * max(1, svd.S[0] ** 2) < svd.S**2]

        def compute_rows(pairs: Indices | slice) -> Floats:
            differences = subtract_pairs(self.points, self.pairs[pairs])
            projected = differences @ active_directions
            return np.einsum("ij,ik->ijk", 2 * projected, differences).reshape(len(differences), -1)

        return compute_rows

    def make_term(self, parameters: Floats) -> DistanceTerm:
        return replace(self.input_term, axes=self.input_term.axes @ parameters)


type FreeMetric = DiagonalMetric | LowRankMetric
