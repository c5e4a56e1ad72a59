"""The Gibbs sampler's state for one side of ``BayesianFactors``: all users, or all songs."""

import numpy as np

from musicrepro.arrays import Floats
from musicrepro.feedback.recommenders.base import AnyFloats
from musicrepro.feedback.recommenders.gibbs import (
    QUANTILE_COUNT,
    Floats32,
    Integers,
    compute_interleaved_order,
    sample_components,
    sample_vectors,
)


class LatentVectors:
    """A vector for each row, under a Gaussian mixture prior whose means depend linearly on covariates.

    Args:
        row_indices: Each rating's row on this side. Rows are numbered by descending number of ratings.
        column_indices: Each rating's row on the other side.
        covariates: (rows, c) features of the rows.
        factor_count: The length of a vector, without its bias.
        component_count: The number of Gaussians in the mixture.
        rng: The sampler's random generator.
    """

    def __init__(
        self,
        row_indices: Integers,
        column_indices: Integers,
        covariates: Floats,
        factor_count: int,
        component_count: int,
        rng: np.random.Generator,
    ) -> None:
        self.rating_order = compute_interleaved_order(row_indices)
        self.rating_counts = np.bincount(row_indices)
        self.columns = column_indices[self.rating_order].astype(np.int32)
        self.dimension = factor_count + 1
        self.vectors = rng.normal(0, 0.5, (len(covariates), self.dimension)).astype(np.float32)
        self.components = rng.integers(component_count, size=len(covariates))
        self.covariates = covariates.astype(np.float32)
        self.component_count = component_count
        self.rng = rng

    def resample_vectors(self, fixed_vectors: Floats32, utilities: Floats32) -> None:
        """Resample every vector, given the other side's vectors and the utilities in ``rating_order``."""
        prior_means, precisions = self._sample_prior()
        sample_vectors(
            self.vectors,
            fixed_vectors,
            self.rating_counts,
            self.columns,
            utilities,
            prior_means,
            self.components,
            precisions,
            self._sample_quantile_indices(self.dimension),
        )

    def _sample_prior(self) -> tuple[Floats32, Floats]:
        """Fit the centers, sample precisions and memberships, and return row means and component precisions."""
        identity = np.eye(self.dimension)
        centers, coefficients, sizes, scatter_matrices = self._fit_centers()
        # Wishart draws by Bartlett's decomposition, with a prior worth dimension + 2 members of variance 0.1.
        diagonals = np.sqrt(
            self.rng.chisquare(sizes[:, None] + self.dimension + 2 - np.arange(self.dimension))
        )
        bartlett = np.tril(self.rng.normal(size=scatter_matrices.shape), -1) + diagonals[:, None] * identity
        scale_matrices = np.linalg.inv(scatter_matrices + 0.1 * (self.dimension + 2) * identity)
        factors = np.linalg.cholesky(scale_matrices) @ bartlett
        log_weights = _quantize_values(np.log(factors.diagonal(0, 1, 2)).sum(axis=1) + np.log(sizes + 10))
        quantized_factors = _quantize_values(factors)
        quantile_indices = self._sample_quantile_indices(self.component_count)
        self.components, prior_means = sample_components(
            self.vectors,
            self.covariates,
            coefficients,
            centers,
            quantized_factors,
            log_weights,
            quantile_indices,
        )
        return prior_means, quantized_factors.astype(float) @ quantized_factors.mT

    def _fit_centers(self) -> tuple[Floats32, Floats32, Floats, Floats]:
        """Return the centers and covariate coefficients by ridge regression, with sizes and scatter matrices."""
        rows = np.hstack([self.vectors, self.covariates, np.ones((len(self.vectors), 1), np.float32)])
        vector_columns = slice(self.dimension)
        covariate_columns = slice(self.dimension, -1)
        member_rows = (
            rows.compress(self.components == k, axis=0).astype(float) for k in range(self.component_count)
        )
        moments = np.array([members.T @ members for members in member_rows])
        sums = moments[:, -1]
        sizes = sums[:, -1]
        covariate_sums = sums[:, covariate_columns]
        covariate_moments = moments.sum(axis=0)[covariate_columns]
        gram = np.block(
            [[np.diag(sizes), covariate_sums], [covariate_sums.T, covariate_moments[:, covariate_columns]]]
        )
        targets = np.vstack([sums[:, vector_columns], covariate_moments[:, vector_columns]])
        solution = _quantize_values(np.linalg.solve(gram + np.eye(len(gram)), targets))
        centers, coefficients = np.split(solution, [self.component_count])
        residual_maps = np.array(
            [np.vstack([np.eye(self.dimension), -coefficients, -center]) for center in centers]
        )
        return centers, coefficients, sizes, residual_maps.mT @ moments @ residual_maps

    def _sample_quantile_indices(self, count: int) -> Integers:
        """Return (count, rows) random indices into a table of quantiles."""
        return self.rng.integers(QUANTILE_COUNT, size=(count, len(self.vectors)), dtype=np.uint16)


def _quantize_values(values: AnyFloats) -> Floats32:
    """Round off the low bits, which depend on the processor's BLAS and would change the Markov chain."""
    return (np.rint(values * 2**14) / 2**14).astype(np.float32)
