"""Base classes of the learners: input validation, the tie rule, scoring and distances."""

import warnings
from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from musicrepro.arrays import Floats, Mask
from musicrepro.compute.threads import limit_blas_threads
from musicrepro.errors import InputError
from musicrepro.similarity.learners._solvers.orthant import DiagonalProblem
from musicrepro.similarity.learners._solvers.semidefinite import SemidefiniteProblem
from musicrepro.similarity.learners.triplets import Triplets, check_triplets, compute_row_dots, subtract_pairs
from musicrepro.similarity.learners.validation import check_no_labels, check_points, check_weights

TIE_TOLERANCE = 1e-9
"""A margin below this fraction of the terms summed for it is a tie, since rounding decides its sign."""

MAX_DUALITY_GAP = 1e-3
"""A fit whose relative duality gap exceeds both this and its ``tol`` raises `InputError`."""

MIN_FEATURE_RANGE = 0.01


class TripletLearner(BaseEstimator, ABC):
    """A model of which of two items is nearer to an anchor (chapter: learner_comparison)."""

    n_features_in_: int

    def fit(
        self, X: ArrayLike | Triplets, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Fit the model to triplets.

        Args:
            X: (n, 3, d) features of the anchor, the nearer and the farther item.
            y: None or all 1, since the order within a triplet is its label.
            sample_weight: (n,) weights. A weight of 3 acts as three copies of the triplet.

        Returns:
            The fitted learner.

        Raises:
            InputError: On a wrong shape, NaN, a negative weight or an invalid parameter.
        """
        check_no_labels(y)
        triplets = check_triplets(X)
        weights = check_weights(sample_weight, (len(triplets),))
        if not weights.all():
            triplets = Triplets.from_rows(triplets.items, triplets.indices[weights > 0])
            weights = weights[weights > 0]
        with limit_blas_threads():
            self._fit(triplets, weights)
        self.n_features_in_ = triplets.items.shape[1]
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return each triplet's margin, which is positive if the nearer item is predicted to be nearer."""
        margins, _ = self._compute_margins(self._check_triplets(X))
        return margins

    def compute_outcomes(self, X: ArrayLike | Triplets) -> tuple[Mask, Mask]:
        """Return masks of the triplets that are satisfied, and of those that tie."""
        margins, tolerances = self._compute_margins(self._check_triplets(X))
        return margins > tolerances, np.abs(margins) <= tolerances

    def predict(self, X: ArrayLike) -> NDArray[np.int_]:
        """Return +1 for each triplet that is satisfied, and -1 for one that is violated or tied."""
        return np.where(self.compute_outcomes(X)[0], 1, -1)

    def ties(self, X: ArrayLike) -> Mask:
        """Return whether the two distances of each triplet are equal up to rounding."""
        return self.compute_outcomes(X)[1]

    def score(
        self, X: ArrayLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the weighted fraction of triplets that are satisfied. A tie is not satisfied."""
        check_no_labels(y)
        satisfied = self.predict(X) > 0
        return float(np.average(satisfied, weights=check_weights(sample_weight, satisfied.shape)))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_features_in_")

    @abstractmethod
    def _fit(self, triplets: Triplets, weights: Floats) -> None:
        """Fit to validated triplets with positive weights."""

    @abstractmethod
    def _compute_margins(self, triplets: Triplets) -> tuple[Floats, Floats]:
        """Return each triplet's margin, and the tolerance within which it is a tie."""

    def _check_triplets(self, X: ArrayLike | Triplets) -> Triplets:
        self._require_fitted()
        return check_triplets(X, self.n_features_in_)

    def _check_input(self, X: ArrayLike, *inner_shape: int) -> Floats:
        self._require_fitted()
        return check_points(X, inner_shape, self.n_features_in_)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} has not been fitted: call fit first")


class MahalanobisLearner(TripletLearner):
    """A learner whose squared distance is (x - x')ᵀ W (x - x') (chapter: learner_comparison).

    Attributes:
        metric_: The (d,) diagonal of W, or a (d, r) factor L with W = LLᵀ. W itself is formed only on
            request, since it is large for high-dimensional features.
    """

    metric_: Floats

    def get_mahalanobis_matrix(self) -> Floats:
        """Return a copy of the (d, d) matrix W."""
        self._require_fitted()
        return np.diag(self.metric_) if self.metric_.ndim == 1 else self.metric_ @ self.metric_.T

    def transform(self, X: ArrayLike) -> Floats:
        """Map (n, d) items to a space in which the learned distance is Euclidean.

        Raises:
            InputError: If W has a negative eigenvalue, as it can with ``DiagonalSVM(nonnegative=False)``.
        """
        projected = self._project(self._check_input(X))
        if self.metric_.ndim == 1:
            return projected
        # Rotating back to the feature axes gives the same result for every factor L of one W.
        svd = np.linalg.svd(self.metric_, full_matrices=False)
        return projected @ svd.Vh.T @ svd.U.T

    def pair_distance(self, X: ArrayLike) -> Floats:
        """Return the learned distance within each of (n, 2, d) pairs. W must be positive semidefinite."""
        pairs = self._check_input(X, 2)
        return np.linalg.norm(self._project(pairs[:, 0] - pairs[:, 1]), axis=1)

    def _project(self, points: Floats) -> Floats:
        if self.metric_.ndim == 2:
            return points @ self.metric_
        if self.metric_.min() < 0:
            raise InputError(f"{self!r} has learned a negative weight, so it defines no distance")
        return points * np.sqrt(self.metric_)

    def _compute_margins(self, triplets: Triplets) -> tuple[Floats, Floats]:
        pairs, (far, near) = triplets.find_pairs()
        distances, magnitudes = self._compute_squared_norms(subtract_pairs(triplets.items, pairs))
        return distances[far] - distances[near], TIE_TOLERANCE * (magnitudes[far] + magnitudes[near])

    def _compute_squared_norms(self, differences: Floats) -> tuple[Floats, Floats]:
        """Return xᵀWx for each row x, and the same sum over absolute values, which bounds its rounding."""
        if self.metric_.ndim == 1:
            squares = differences**2
            return squares @ self.metric_, squares @ np.abs(self.metric_)
        projected = differences @ self.metric_
        magnitudes = np.abs(differences) @ np.abs(self.metric_)
        return compute_row_dots(projected, projected), compute_row_dots(magnitudes, magnitudes)


class ConvexLearner(MahalanobisLearner):
    """A learner whose solver certifies its solution with a duality gap."""

    def _store_solution(
        self, triplets: Triplets, problem: DiagonalProblem | SemidefiniteProblem, tol: float
    ) -> None:
        """Set the fitted attributes, unless the solver did not converge or the features are too small."""
        metric, margins, objective = problem.compute_solution()
        duality_gap = problem.duality_gap

        def format_message() -> str:  # On demand, since an estimator's repr is slow.
            return f"{self!r} did not converge: the duality gap is {duality_gap:.1e}, and tol is {tol:.0e}."

        if not duality_gap <= max(tol, MAX_DUALITY_GAP):
            raise InputError(
                f"{format_message()} Scale the features to similar ranges, such as [0, 1], or lower C."
            )
        # W = 0 is a valid optimum for a small C, but not when only the features' unit causes it.
        if (
            not metric.any()
            and 0 < (feature_range := np.ptp(triplets.items, axis=0).max()) < MIN_FEATURE_RANGE
        ):
            raise InputError(
                f"{self!r} learned an all-zero metric from features whose largest range is "
                f"{feature_range:.0e}. Scale them to [0, 1]."
            )
        if duality_gap > tol:
            warnings.warn(format_message(), ConvergenceWarning, stacklevel=4)
        self.metric_ = metric
        self.is_separating_ = bool(margins.min() >= 1 - TIE_TOLERANCE)
        self.objective_ = objective
        self.duality_gap_ = duality_gap
