"""The derivative of an estimate in each row's weight, in closed form.

The weights enter only through the jumps h = d/r, whose derivative in a row's weight is (event − h × at risk)/r.
"""

from typing import Any

import numpy as np

from likelihoods.arrays import Array, prepend, tail_sums
from likelihoods.curves.curve import Coordinate, Curve
from likelihoods.data.ties import count_through
from likelihoods.models.nonparametric.problem import SampleProblem


def row_derivatives(problem: SampleProblem) -> list[Array]:
    """Those of its one functional, for concrete right-censored rows with positive weights, on the event times."""
    jacobian, found = problem.jacobian(), []
    for scheme, block in zip(problem.schemes, problem.blocks(), strict=True):
        table = scheme.sample.event_table
        slopes = _in_hazards(jacobian[:, block], problem, scheme.estimate, table.events / table.at_risk)
        found.append(problem.shaped(_by_row(slopes / table.at_risk, scheme.sample)))
    return found


def _in_hazards(rows: Array, problem: SampleProblem, curve: Curve, hazard: Array) -> Array:
    """`rows` of a Jacobian in the jumps. No weight moves a jump of one, so there it need only be finite."""
    if problem.coordinate is Coordinate.HAZARD:
        return rows
    surviving = 1 - hazard * (hazard < 1) * (problem.form != "poisson")
    if problem.coordinate is Coordinate.LOG_SURVIVAL:
        return -rows / surviving
    later = tail_sums(rows * curve.coordinates(Coordinate.MASS))[:, 1:]
    return (rows[:, :-1] * curve.levels[1:] - later) / surviving


def _by_row(slopes: Array, sample: Any) -> Array:
    """The product of `slopes` with each row's martingale increments, event − h × at risk."""
    table = sample.event_table
    stop = count_through(table.time, sample.time)
    if table.cause is not None:
        # Tied causes follow one another, and then come the censorings. Complex numbers sort by each part in turn.
        own = np.where(sample.event, sample.cause, sample.cause.max())
        stop = (count_through(table.time, table.time) + 1j * table.cause).searchsorted(stop + 1j * own, "right")
    start = [0] if sample.entry is None else count_through(table.time, sample.entry)
    slopes = np.pad(slopes, ((0, 0), (1, 0)))
    expected = (slopes * prepend(0.0, table.events / table.at_risk)).cumsum(axis=1)
    return sample.event * slopes[:, stop] - (expected[:, stop] - expected[:, start])
