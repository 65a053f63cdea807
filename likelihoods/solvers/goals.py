"""What Newton steps aim for: given values of the constraints, or a given likelihood ratio."""

from typing import NamedTuple

from likelihoods.arrays import Array, divide, namespace
from likelihoods.charts import Chart
from likelihoods.solvers.system import System

ON_EDGE = 1e-13
"""A hypothesis this close, relatively, to the edge of what curves can meet is on it."""
STALLED = 1e-6


class Target(NamedTuple):
    """Values that the constraints must take."""

    values: Array
    size: Array
    """The size of each value as the user gave it, which sets its round-off."""
    start: Array | None
    """The values that curved constraints start from. Linear ones have `None`."""

    def shift(self, chart: Chart, here: System) -> Array:
        return here.basis @ (self.values - here.values)

    def refutation(self, chart: Chart, here: System, multipliers: Array) -> tuple[Array, Array]:
        """Whether a combination of the constraints is short of its target at every x, and the combination.

        The multipliers of an infeasible problem grow without bound in such a direction. For curved
        constraints it is no proof: they count as infeasible once their tangents have next to nothing
        to offer, beside both the way already gone and the way left.
        """
        xp = namespace(here.x, multipliers)
        magnitudes = abs(here.jacobian)
        share = abs(multipliers) * magnitudes.max(axis=1, initial=0)
        proof = multipliers * (share > 1e-9 * share.max(initial=0))
        row = proof @ here.jacobian
        most = chart.supremum(row - ON_EDGE * (abs(proof) @ magnitudes) * xp.sign(here.x))
        if self.start is None:
            needed = proof @ self.values
        else:
            way = xp.minimum(proof @ (self.values - here.values), abs(proof) @ abs(here.values - self.start))
            needed = row @ here.x + STALLED * way
        return (most <= needed + ON_EDGE * abs(proof) @ self.size) & proof.any(), proof


class Level(NamedTuple):
    """The lowest (`side` −1) or highest (+1) value of one function whose test statistic is `cutoff`."""

    side: Array
    cutoff: Array
    best: Array
    """The terms of the log likelihood at the unconstrained maximum."""

    def shift(self, chart: Chart, here: System) -> Array:
        # To second order the statistic after the step is `floor` plus the square of the new multiplier.
        reaction = here.reaction()
        multiplier = divide(here.multipliers, here.basis[0]) + reaction
        gain = here.force @ here.response - reaction**2
        floor = 2 * (self.best - chart.terms(here.x)).sum() - gain - multiplier**2
        xp = namespace(floor, self.cutoff)
        return (self.side * xp.sqrt(xp.maximum(self.cutoff - floor, 0)) - multiplier) * (here.basis[0] != 0)

    def refutation(self, chart: Chart, here: System, multipliers: Array) -> tuple[Array, Array]:
        return False, multipliers
