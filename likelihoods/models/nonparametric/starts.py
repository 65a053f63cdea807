"""Where else to start a curved problem, whose maximum may be only local.

A curved constraint can be cheapest to meet with one large jump, and then each place for it is a local maximum.
"""

from typing import Any

import numpy as np

from likelihoods.arrays import Array, join
from likelihoods.curves.curve import Coordinate, Curve
from likelihoods.parameterisations import Likelihood

RESTARTS, PLACES = 3, 200
"""How many starts are tried, and the most event times that are considered for a large jump."""
BENT = 0.3
"""Constraints that bend by less than this share of the likelihood's own curvature are as good as linear."""


def random_starts(problem: Any) -> list[Array]:
    """Starts for a problem with no solution so far. They are the same in every call."""
    hazards, free = _hazards(problem)
    powers = np.random.default_rng(0).lognormal(0, 0.7, (RESTARTS, len(free)))
    return [problem.point(hazards.curves(hazards.maximum ** np.where(free, power, 1))) for power in powers]


def rival_starts(problem: Any, curves: tuple[Curve, ...], multipliers: Array) -> list[Array]:
    """Starts that may lead to a better maximum than `curves`, of which a usual problem has none."""
    if not _bending(problem, problem.point(curves), multipliers) > BENT:
        return []

    def lagrangian(x: Array) -> Array:
        value = problem.likelihood.terms(x).sum() + multipliers @ problem.equations.values(x)
        return np.nan_to_num(value, nan=-np.inf)

    # Take the jump that has grown the most back to its estimate, and try it in the other places.
    hazards, free = _hazards(problem)
    hazard = join([curve.coordinates(Coordinate.HAZARD) for curve in curves])
    index, grown = np.arange(len(hazard)), np.argmax(np.where(free, hazard - hazards.maximum, -np.inf))
    levelled = np.where(index == grown, hazards.maximum, hazard)
    places = index[free & (index != grown)][:: -(len(index) // PLACES + 1)]
    size = np.maximum(hazard[grown], (1 + hazard) / 2)
    starts = [problem.point(hazards.curves(np.where(index == place, size, levelled))) for place in places]
    return sorted(starts, key=lagrangian, reverse=True)[:RESTARTS]


def _hazards(problem: Any) -> tuple[Likelihood, Array]:
    """The likelihood in hazards, and which of them can move."""
    likelihood = problem.in_coordinate(Coordinate.HAZARD)
    return likelihood, likelihood.varying_part(np.ones_like(likelihood.maximum)) > 0


def _bending(problem: Any, x: Array, multipliers: Array) -> Array:
    """The constraints' greatest curvature in the Lagrangian over the likelihood's, roughly, by the power method."""
    curvature, solve = problem.equations.curvature(x, multipliers), problem.likelihood.expand(x)[1]
    if curvature is None:
        return 0.0
    direction, energies = x - problem.likelihood.maximum, []
    for _ in range(3):
        force = curvature(direction)
        direction = solve(force[None])[0]
        energies.append(force @ direction)
    return np.sqrt(energies[-1] / energies[-2])
