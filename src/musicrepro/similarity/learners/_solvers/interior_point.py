"""Mehrotra's predictor-corrector method for a penalty on the metric plus a hinge loss on its margins.

Each constraint has two dual variables, y and ``cost - y``, and two slack variables, max(0, margin - 1) and
max(0, 1 - margin). At the optimum each dual times its slack is 0, and Newton steps lower these products
together. The metric's variables belong to a `Cone`, so all convex learners share this loop.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from musicrepro.arrays import Floats

DUAL_SIGNS = np.array([[1], [-1]], np.float32)  # The derivatives of y and cost - y with respect to y.
MAX_ITERATIONS = 150


class Cone(Protocol):
    """The metric (primal) and its dual slack, which must both stay in the interior of their cone."""

    degree: int
    """The number of complementarity products."""

    def evaluate_iterate(self, y: Floats) -> tuple[Floats, float]:
        """Return the current margins and the certified relative duality gap."""

    def factorize_system(self, diagonal: Floats) -> None:
        """Factorize the Newton system, to which the constraints add ``diagonal``."""

    def compute_direction(self, residual: Floats, target: float) -> Floats:
        """Store a Newton direction and return its change in y. A positive ``target`` gives the corrector."""

    def compute_decrease_rates(self) -> tuple[float, float]:
        """Return the largest relative decrease of the metric, and of the slack, along the direction."""

    def compute_complementarity(self, primal_step: float, dual_step: float) -> float:
        """Return the inner product of metric and slack after steps of these lengths."""

    def take_step(self, primal_step: float, dual_step: float) -> None:
        """Move along the stored direction."""


def run_predictor_corrector(
    cone: Cone,
    duals: Floats,
    slacks: Floats,
    tol: float,
    boundary_fraction: float,
    should_pause: Callable[[Floats], bool] | None = None,
) -> tuple[Floats, Floats] | None:
    """Update ``cone`` until its duality gap is within ``tol`` or rounding error stops the progress.

    Args:
        cone: The metric's variables, which are updated in place.
        duals: (2, n) initial dual variables.
        slacks: (2, n) initial slack variables.
        tol: The duality gap at which to stop.
        boundary_fraction: The maximum step, as a fraction of the distance to the nearest bound.
        should_pause: Called with the duals before each iteration.

    Returns:
        The current duals and slacks if ``should_pause`` returned True, and else None.
    """
    margins, duality_gap = cone.evaluate_iterate(duals[0])
    # After a numerical failure, the problem's bounds still certify the best iterate.
    with suppress(np.linalg.LinAlgError, FloatingPointError), np.errstate(all="raise", under="ignore"):
        for _ in range(MAX_ITERATIONS):
            # In exact arithmetic this sum is the absolute gap, and Σ y approaches the objective.
            complementarity = np.vdot(slacks, duals) + cone.compute_complementarity(0, 0)
            if duality_gap <= tol or complementarity < tol / 1000 * duals[0].sum():
                break
            if should_pause and should_pause(duals):
                return duals, slacks
            ratios = slacks / duals
            cone.factorize_system(ratios[0] + ratios[1])
            target = 0.0
            correction = np.zeros_like(duals)
            for is_predictor in (True, False):
                residual = 1 - margins + correction[0] - correction[1]
                dual_change = DUAL_SIGNS * cone.compute_direction(residual, target)
                slack_change = correction - slacks - ratios * dual_change
                metric_rate, slack_rate = cone.compute_decrease_rates()
                fraction = 1.0 if is_predictor else boundary_fraction
                # A Python float, unlike NumPy's, keeps single-precision iterates in single precision.
                primal_step = fraction / float(max(fraction, metric_rate, -(slack_change / slacks).min()))
                dual_step = fraction / float(max(fraction, slack_rate, -(dual_change / duals).min()))
                next_slacks = slacks + primal_step * slack_change
                next_duals = duals + dual_step * dual_change
                if is_predictor:
                    predicted = np.vdot(next_slacks, next_duals)
                    predicted += cone.compute_complementarity(primal_step, dual_step)
                    centering = max((predicted / complementarity) ** 2, 1e-6)
                    target = float(centering * complementarity / (duals.size + cone.degree))
                    correction = (target - slack_change * dual_change) / duals
            cone.take_step(primal_step, dual_step)
            slacks = next_slacks
            duals = next_duals
            margins, duality_gap = cone.evaluate_iterate(duals[0])
    return None


def make_cholesky_solver(matrix: Floats) -> Callable[[Floats], Floats]:
    """Factorize a positive definite matrix in place, from its upper triangle, and return its solver."""
    matrix.flat[:: len(matrix) + 1] *= 1 + 1e-14
    factor, status = dpotrf(matrix.T, lower=True, clean=False, overwrite_a=True)
    if status:
        raise np.linalg.LinAlgError
    return lambda right_hand_side: dpotrs(factor, right_hand_side, lower=True)[0]
