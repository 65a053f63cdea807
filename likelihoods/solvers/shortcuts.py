"""Short cuts for one usual linear constraint, where the general step's bookkeeping is most of the time.

They give up on far, impossible and empty hypotheses, which are left to the general solver.
"""

import numpy as np

from likelihoods.parameterisations import Likelihood
from likelihoods.parameterisations.hazards import PoissonHazards
from likelihoods.solvers.newton import OK, TO_BOUNDARY, Iterate
from likelihoods.tolerances import LAST_STEP_LINEAR

MAX_STEPS = 7


def short_cut(likelihood: Likelihood, row: np.ndarray, target: float) -> tuple[Iterate, float] | None:
    """The maximum with `row @ x = target`, and its relative shortfall."""
    size = abs(row).dot(abs(likelihood.maximum)) + abs(target)
    if isinstance(likelihood, PoissonHazards):
        solved = _by_multiplier(likelihood, row, target, size)
    else:
        solved = None if likelihood.loose else _by_full_steps(likelihood, row, target, size)
    return solved and (solved, (target - row.dot(solved.x)) / size)


def _by_multiplier(likelihood: PoissonHazards, row: np.ndarray, target: float, size: float) -> Iterate | None:
    """The maximum is h = d/(r − λ row), so take Newton steps in λ alone."""
    multiplier, exposure, hazard = 0.0, likelihood.table.at_risk, likelihood.maximum
    for steps in range(MAX_STEPS):
        gap, variance = target - row @ hazard, (row * hazard) @ (row / exposure)
        if abs(gap) < 1e-12 * size and variance > 0 and exposure.min() > 0:
            return _solution(hazard, multiplier, variance, steps)
        multiplier += gap / variance
        exposure = likelihood.table.at_risk - multiplier * row
        hazard = likelihood.table.events / exposure
    return None


def _by_full_steps(likelihood: Likelihood, row: np.ndarray, target: float, size: float) -> Iterate | None:
    x, multiplier, loads = likelihood.maximum, 0.0, np.array([row, row])
    least = (1e-6 * float(size)) ** 2
    for steps in range(1, MAX_STEPS):
        gradient, solve, surplus = likelihood.expand(x)
        loads[0] = gradient + multiplier * row
        responses = solve(loads)
        drift, variance = responses.dot(row).tolist()
        if surplus or not variance > least:
            return None
        change = (float(target - row.dot(x)) - drift) / variance
        step = np.dot((1.0, change), responses)
        relative_steps = abs(likelihood.relative_step(x, step))
        relative_step = relative_steps[relative_steps.argmax()]
        if not relative_step < TO_BOUNDARY:
            return None
        x, multiplier = x + step, multiplier + change
        if relative_step < LAST_STEP_LINEAR and change * change * variance < 1:
            return _solution(x, multiplier, variance, steps)
    return None


def _solution(x: np.ndarray, multiplier: float, variance: float, steps: int) -> Iterate:
    return Iterate(x, np.array([multiplier]), np.array([[variance**-0.5]]), steps, OK)
