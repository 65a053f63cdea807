"""A survival curve that is a step function."""

from enum import Enum, auto

import numpy as np
from numpy.typing import ArrayLike

from likelihoods.arrays import Array, append, as_floats, divide, namespace, prepend, pytree, running_product, tail_sums
from likelihoods.data.tables import EventTable, count_through


class Coordinate(Enum):
    """A vector that determines a curve."""

    MASS = auto()
    """The mass at each time, and then the leftover."""
    HAZARD = auto()
    LOG_SURVIVAL = auto()
    """log(1 − h) at each time, with zero in place of −∞ for a jump of one."""


@pytree
class Curve:
    """A right-continuous survival curve, with a drop of `mass` and a jump of `hazard` at each `time`.

    The curve of traced data has spare points at the end of follow-up, with no mass or hazard.
    """

    time: Array
    mass: Array
    hazard: Array
    levels: Array
    """The survival before the first time, and after each time."""
    last_time: Array
    """The end of follow-up."""
    open_ended: Array
    """Whether someone was censored at `last_time`, so that the later hazard is unknown."""

    @property
    def leftover(self) -> Array:
        """The mass beyond every time."""
        return self.levels[..., -1]

    def coordinates(self, coordinate: Coordinate) -> Array:
        if coordinate is Coordinate.MASS:
            return append(self.mass, self.leftover)
        if coordinate is Coordinate.HAZARD:
            return self.hazard
        return namespace(self.hazard).log1p(-self.hazard * (self.hazard < 1))

    def survival(self, t: ArrayLike) -> Array:
        """S(t) = P(X > t), which stays flat past the last time."""
        return step_function(self.time, self.levels, t)

    def cumulative_hazard(self, t: ArrayLike) -> Array:
        """H(t), the sum of the hazard's jumps up to and including `t`."""
        return step_function(self.time, prepend(0.0, self.hazard.cumsum()), t)


def step_function(time: Array, levels: Array, t: ArrayLike) -> Array:
    """At `t`, the function that starts at `levels[0]` and moves to the next level at each `time`."""
    at = as_floats(t)
    xp = namespace(time, levels, at)
    return xp.where(xp.isnan(at), np.nan, xp.asarray(levels)[count_through(time, at)])[()]


def product_curve(table: EventTable, hazard: Array, surviving: Array | None = None) -> Curve:
    """The curve with S = Π(1 − h). Give `surviving`, 1 − h, if it is known to more digits than that."""
    levels = running_product(1 - hazard if surviving is None else surviving)
    return Curve(table.time, hazard * levels[:-1], hazard, levels, table.last_time, table.open_ended)


def exponential_curve(table: EventTable, hazard: Array) -> Curve:
    """The curve with S = exp(−H), as in the Poisson form."""
    xp = namespace(hazard)
    levels = xp.exp(prepend(0.0, -hazard).cumsum())
    mass = -xp.expm1(-hazard) * levels[:-1]
    return Curve(table.time, mass, hazard, levels, table.last_time, table.open_ended)


def mass_curve(table: EventTable, masses: Array) -> Curve:
    """The curve with S = Π(1 − h) that has `masses`: one for each time, and then the leftover."""
    levels = tail_sums(masses)
    hazard = divide(masses[:-1], levels[:-1])
    return Curve(table.time, masses[:-1], hazard, levels, table.last_time, table.open_ended)
