"""A short cut for one constraint on Poisson hazards, where the general step's bookkeeping is most of the time."""

import numpy as np

from likelihoods.charts.hazards import PoissonHazards
from likelihoods.solvers.newton import OK, Iterate

MAX_STEPS = 7
"""Enough for a usual hypothesis. Far, impossible and empty ones are left to the general solver."""


def by_multiplier(chart: PoissonHazards, row: np.ndarray, target: float) -> tuple[Iterate, float] | None:
    """The maximum, which is h = d/(r − λ row), by Newton steps in λ alone; and its relative shortfall."""
    multiplier, exposure, hazard = 0.0, chart.table.at_risk, chart.maximum
    size = abs(row) @ hazard + abs(target)
    for steps in range(MAX_STEPS):
        gap, slope = target - row @ hazard, (row * hazard) @ (row / exposure)
        if abs(gap) < 1e-12 * size and slope > 0 and exposure.min() > 0:
            return Iterate(hazard, np.array([multiplier]), np.array([[slope**-0.5]]), steps, OK), gap / size
        multiplier += gap / slope
        exposure = chart.table.at_risk - multiplier * row
        hazard = chart.table.events / exposure
    return None
