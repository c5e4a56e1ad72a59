"""Schultz and Joachims' support vector machine for feature weights."""

from musicrepro.arrays import Floats
from musicrepro.errors import require_one_of, require_positive
from musicrepro.similarity.learners._solvers.diagonal import Penalty, solve_diagonal
from musicrepro.similarity.learners.base import ConvexLearner
from musicrepro.similarity.learners.triplets import Triplets, compute_feature_margins


class DiagonalSVM(ConvexLearner):
    """One weight for each feature, learned with a large margin (chapter: learner_comparison).

    Minimizes ½‖w‖² + C Σ s·max(0, 1 - margin) over W = diag(w), with sample weights s.

    Args:
        C: The weight of the hinge loss.
        nonnegative: Constrain w ≥ 0, so that W defines a distance. The paper's solver did not.
        tol: The relative duality gap at which to stop. A fit that ends above it warns, and raises
            `InputError` if the gap also exceeds 0.001.

    Attributes:
        objective_: The objective value of the solution.
        duality_gap_: The optimum is at most this fraction below ``objective_``.
    """

    def __init__(self, C: float = 1.0, nonnegative: bool = True, tol: float = 1e-8) -> None:
        self.C = C
        self.nonnegative = nonnegative
        self.tol = tol

    def _fit(self, triplets: Triplets, weights: Floats) -> None:
        require_positive(C=self.C, tol=self.tol)
        require_one_of((True, False), nonnegative=self.nonnegative)
        penalty = Penalty(linear=False, nonnegative=self.nonnegative)
        problem = solve_diagonal(compute_feature_margins(triplets), self.C * weights, penalty, self.tol)
        self._store_solution(triplets, problem, self.tol)
