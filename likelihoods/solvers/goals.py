"""What Newton steps aim for: given values of the constraints, or a given likelihood ratio."""

from typing import NamedTuple

import numpy as np

from likelihoods.arrays import Array, divide, namespace
from likelihoods.charts import Chart
from likelihoods.solvers.system import System

ON_EDGE = 1e-13
"""A hypothesis this close, relatively, to the edge of what curves can meet is on it."""
VANISHING = 1e-60
"""An interval's end this near zero, in standard errors, is zero. One as many times further away is infinite."""


def without_round_off(multipliers: Array, rows: Array) -> Array:
    """`multipliers`, with zeros for the rows that count for next to nothing beside the others."""
    share = abs(multipliers) * abs(rows).max(axis=1, initial=0)
    return multipliers * (share > 1e-9 * share.max(initial=0))


class Target(NamedTuple):
    """Values that the constraints must take."""

    values: Array
    size: Array
    """The size of each value as the user gave it, which sets its round-off."""
    start: Array | None
    """The values that curved constraints start from. Linear ones have `None`."""

    def shift(self, chart: Chart, here: System) -> Array:
        return here.basis @ (self.values - here.values)

    def refutation(self, chart: Chart, here: System, multipliers: Array, length: Array) -> tuple[Array, Array]:
        """Whether a combination of the constraints is short of its target at every x, and the combination.

        The multipliers of an infeasible problem grow without bound in such a direction. Tangents prove
        nothing about curved constraints.
        """
        if self.start is not None:
            return False, multipliers
        proof = without_round_off(multipliers, here.jacobian)
        return self.refuted_by(proof, chart, here.jacobian, here.x) & proof.any(), proof

    def refuted_by(self, proof: Array, chart: Chart, rows: Array, inside: Array) -> Array:
        """Whether that combination of `rows` reaches its target at most on the edge. `inside` is any x that is not."""
        round_off = ON_EDGE * (abs(proof) @ abs(rows)) * namespace(inside).sign(inside)
        return chart.supremum(proof @ rows - round_off) <= proof @ self.values + ON_EDGE * abs(proof) @ self.size


class Level(NamedTuple):
    """The lowest (`side` −1) or highest (+1) value of one function whose test statistic is `cutoff`."""

    side: Array
    cutoff: Array
    best: Array
    """The terms of the log likelihood at the unconstrained maximum."""
    error: Array
    """The function's standard error there."""
    offset: Array
    """What the function adds to the value of the equation."""

    def shift(self, chart: Chart, here: System) -> Array:
        # To second order the statistic after the step is a constant plus the square of the new multiplier.
        reaction = here.reaction()
        multiplier = divide(here.multipliers, here.basis[0]) + reaction
        gain = here.force @ here.response - reaction**2
        xp = namespace(multiplier, self.cutoff)
        spare = xp.maximum(self.cutoff - 2 * (self.best - chart.terms(here.x)).sum() + gain, -(multiplier**2))
        root = self.side * xp.sqrt(spare + multiplier**2)
        # Where the likelihood is nearly linear the multiplier is huge, and a difference would lose the digits.
        return xp.where(root * multiplier > 0, divide(spare, root + multiplier), root - multiplier) * here.basis.any()

    def refutation(self, chart: Chart, here: System, multipliers: Array, length: Array) -> tuple[Array, Array]:
        """Whether the value has stopped moving short of the level, or has run away. Then the infinity, or zero."""
        error, value = 1 / abs(here.basis[0]), abs(here.values + self.offset)
        resolution = ON_EDGE / 10 * value + VANISHING * self.error
        still = (error < 1e-6 * self.error) & (length * error < resolution)
        # Next to a pole, the slope outgrows the value before x runs out of digits.
        unbounded = (ON_EDGE * 10 * error > value + self.error) | (VANISHING * value > self.error)
        within = 2 * (self.best - chart.terms(here.x)).sum() < self.cutoff
        return within & here.basis.any() & (still | unbounded)[0], namespace(error).where(unbounded, np.inf, 0.0)
