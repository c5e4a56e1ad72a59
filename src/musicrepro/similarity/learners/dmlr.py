"""Diagonal metric learning to rank: a linear program."""

from musicrepro.arrays import Floats
from musicrepro.errors import require_positive
from musicrepro.similarity.learners._solvers.diagonal import Penalty, solve_diagonal
from musicrepro.similarity.learners.base import ConvexLearner
from musicrepro.similarity.learners.triplets import Triplets, compute_feature_margins

SOLVER_TOLERANCE = 1e-8
WARNING_TOLERANCE = 1e-4


class DMLR(ConvexLearner):
    """MLR with one weight for each feature (chapter: learner_comparison).

    Minimizes Σ w + C Σ s·max(0, 1 - margin) over W = diag(w), w ≥ 0, with sample weights s. If the
    optimum is not unique, the solution is interior to the optimal set, so equal features get equal weights.

    Args:
        C: The weight of the hinge loss. A small value sets many weights, or all, to exactly 0.

    Attributes:
        objective_: The objective value of the solution.
        duality_gap_: The optimum is at most this fraction below ``objective_``.
    """

    def __init__(self, C: float = 1.0) -> None:
        self.C = C

    def _fit(self, triplets: Triplets, weights: Floats) -> None:
        require_positive(C=self.C)
        margins = compute_feature_margins(triplets)
        problem = solve_diagonal(margins, self.C * weights, Penalty(linear=True), SOLVER_TOLERANCE)
        self._store_solution(triplets, problem, WARNING_TOLERANCE)
