"""Where else to start a curved problem, whose maximum may be only local.

A curved constraint can be cheapest to meet with one large jump, and then each place for it is a local maximum.
"""

import numpy as np

from likelihoods.arrays import Array, join
from likelihoods.charts import FORMS
from likelihoods.curves.curve import Coordinate
from likelihoods.inference.problem import Problem
from likelihoods.solvers.structured import Solution
from likelihoods.status import Status

RESTARTS, PLACES = 3, 200
"""How many starts are tried, and the most event times that are considered for a large jump."""
BENT = 0.3
"""Constraints that bend by less than this share of the likelihood's own curvature are as good as linear."""


def other_starts(problem: Problem, solution: Solution) -> list[Array]:
    """Starts that may lead to something better than `solution`, of which a usual problem has none."""
    solved = solution.status == Status.OK
    if solved and not _bending(problem, solution) > BENT:
        return []
    hazards = FORMS[problem.form].chart(problem.samples, problem.estimates, Coordinate.HAZARD)
    estimate = hazards.maximum
    free = hazards.varying_part(np.ones_like(estimate)) > 0

    def point(hazard: Array) -> Array:
        return join([curve.coordinates(problem.coordinate) for curve in hazards.curves(hazard)])

    if not solved:
        powers = np.random.default_rng(0).lognormal(0, 0.7, (RESTARTS, len(estimate)))
        return [point(np.where(free, estimate**power, estimate)) for power in powers]

    def lagrangian(x: Array) -> Array:
        return np.nan_to_num(
            problem.chart.terms(x).sum() + solution.multipliers @ problem.equations.values(x), nan=-np.inf
        )

    # Take the jump that has grown the most back to its estimate, and try it in the other places.
    hazard = join([curve.hazard for curve in solution.curves])
    index, grown = np.arange(len(hazard)), np.argmax(np.where(free, hazard - estimate, -np.inf))
    levelled = np.where(index == grown, estimate, hazard)
    places = index[free & (index != grown)][:: -(len(index) // PLACES + 1)]
    size = np.maximum(hazard[grown], (1 + hazard) / 2)
    starts = [point(np.where(index == place, size, levelled)) for place in places]
    return sorted(starts, key=lagrangian, reverse=True)[:RESTARTS]


def _bending(problem: Problem, solution: Solution) -> Array:
    """The constraints' greatest curvature in the Lagrangian over the likelihood's, roughly, by the power method."""
    x = join([curve.coordinates(problem.coordinate) for curve in solution.curves])
    curvature, solve = problem.equations.curvature(x, solution.multipliers), problem.chart.expand(x)[1]
    assert curvature is not None
    direction, energies = x - problem.chart.maximum, []
    for _ in range(3):
        force = curvature(direction)
        direction = solve(force[None])[0]
        energies.append(force @ direction)
    return np.sqrt(energies[-1] / energies[-2])
