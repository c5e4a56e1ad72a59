"""McFee and Lanckriet's metric learning to rank, in its hinge form."""

from musicrepro.arrays import Floats
from musicrepro.errors import require_positive
from musicrepro.similarity.learners._solvers.newton import solve_interior_point
from musicrepro.similarity.learners._solvers.semidefinite import SemidefiniteProblem
from musicrepro.similarity.learners.base import ConvexLearner
from musicrepro.similarity.learners.triplets import Triplets

# The interior-point method is the faster one up to the first count, and too slow above the second.
SMALL_CONSTRAINT_COUNT = 50
MAX_INTERIOR_POINT_CONSTRAINTS = 5000


class MLR(ConvexLearner):
    """Metric learning to rank: a full Mahalanobis matrix (chapter: learner_comparison).

    Minimizes tr(W) + C Σ s·max(0, 1 - margin) over positive semidefinite W, with sample weights s.
    The trace favors a low rank. The time grows linearly with the number of triplets.

    Args:
        C: The weight of the hinge loss. A small value gives W = 0, under which every triplet ties. With a
            very large value and contradictory triplets, the trace is too small a part of the objective for
            ``tol`` to determine it.
        tol: The relative duality gap at which to stop. A fit that ends above it warns, and raises
            `InputError` if the gap also exceeds 0.001.

    Attributes:
        objective_: The objective value of the solution.
        duality_gap_: The optimum is at most this fraction below ``objective_``.
    """

    def __init__(self, C: float = 1.0, tol: float = 1e-4) -> None:
        self.C = C
        self.tol = tol

    def _fit(self, triplets: Triplets, weights: Floats) -> None:
        require_positive(C=self.C, tol=self.tol)
        problem = SemidefiniteProblem(triplets, self.C * weights)
        if problem.duality_gap > self.tol and len(triplets) > SMALL_CONSTRAINT_COUNT:
            # Imported here because importing numba is slow.
            from musicrepro.similarity.learners._solvers.lagrangian import solve_augmented_lagrangian

            # This many iterations take about as long as the interior-point method would.
            max_iterations = min(15 + len(triplets) ** 2 // 40_000, 500)
            solve_augmented_lagrangian(problem, self.tol, max_iterations)
        if problem.duality_gap > self.tol and len(triplets) <= MAX_INTERIOR_POINT_CONSTRAINTS:
            solve_interior_point(problem, self.tol)
        self._store_solution(triplets, problem, self.tol)
