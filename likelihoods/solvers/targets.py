"""What Newton steps aim for: given values of the constraints, or a given likelihood ratio."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from likelihoods.arrays import Array, Flag, Number, append, divide, namespace, select
from likelihoods.parameterisations import Likelihood
from likelihoods.solvers.system import System
from likelihoods.tolerances import INSIGNIFICANT, NEGLIGIBLE, RANK, ROUND_OFF, VANISHING


def without_round_off(multipliers: Array, rows: Array) -> Array:
    """`multipliers`, with zeros for the rows that count for next to nothing beside the others."""
    share = abs(multipliers) * abs(rows).max(axis=1, initial=0)
    return multipliers * (share > NEGLIGIBLE * share.max(initial=0))


class Target(NamedTuple):
    """Values that the constraints must take."""

    values: Array
    size: Array
    """The size of each value as the user gave it, which sets its round-off."""
    start: Array | None
    """The values that curved constraints start from. Linear ones have `None`."""

    def shift(self, likelihood: Likelihood, here: System) -> Array:
        return here.basis.dot(self.values - here.values)

    def certificate(
        self, likelihood: Likelihood, here: System, multipliers: Array, length: Array
    ) -> tuple[Flag | bool, Array]:
        """Whether a combination of the constraints is short of its target at every x, and the combination.

        The multipliers of an infeasible problem grow without bound in such a direction. Tangents prove
        nothing about curved constraints.
        """
        if self.start is not None:
            return False, multipliers
        certificate = without_round_off(multipliers, here.jacobian)
        return self.certified_by(certificate, likelihood, here.jacobian, here.x) & certificate.any(), certificate

    def certified_by(self, certificate: Array, likelihood: Likelihood, rows: Array, inside: Array) -> Array:
        """Whether that combination of `rows` reaches its target at most on the edge. `inside` is any x that is not."""
        round_off = ROUND_OFF * (abs(certificate) @ abs(rows)) * namespace(inside).sign(inside)
        return (
            likelihood.supremum(certificate @ rows - round_off)
            <= certificate @ self.values + ROUND_OFF * abs(certificate) @ self.size
        )


class Level(NamedTuple):
    """The lowest (`side` −1) or highest (+1) value of the last equation whose test statistic is `cutoff`.

    Any other equations that the basis combines are side constraints, which keep to their targets.
    """

    side: Number
    cutoff: Number
    best: Array
    """The terms of the log likelihood at the unconstrained maximum."""
    error: Number
    """The function's standard error there."""
    offset: Number
    """What the function adds to the value of the equation."""
    targets: Array | None = None
    """One for each equation, if there are side constraints."""
    diverged: Callable[[Array], Flag | bool] = lambda x: False
    """Whether the function is as good as infinite at x."""

    def shift(self, likelihood: Likelihood, here: System) -> Array:
        # To second order the statistic after the step is a constant plus the square of the new multiplier.
        # The combination is triangular, so its last row is what is left of the function given the others.
        drift, scale = here.drift, here.basis[-1, -1]
        multiplier = divide(here.multipliers[-1], scale) - drift[-1]
        gain = here.gradient.dot(here.free_step) - drift.dot(drift)
        if self.targets is not None:
            others = self._unmet(here)
            gain -= (2 * (here.slopes(here.multipliers @ here.jacobian) - drift)[:-1] + others) @ others
        xp, square = namespace(multiplier, self.cutoff), multiplier * multiplier
        spare = xp.maximum(self.cutoff - self.statistic(likelihood, here.x) + gain, -square)
        root = self.side * xp.sqrt(spare + square)
        # Where the likelihood is nearly linear the multiplier is huge, and a difference would lose the digits.
        own = select(root * multiplier > 0, divide(spare, root + multiplier), root - multiplier) * (scale != 0)
        return own[None] if self.targets is None else append(others, own)

    def statistic(self, likelihood: Likelihood, x: Array) -> Array:
        return 2 * (self.best - likelihood.terms(x)).sum()

    def _unmet(self, here: System) -> Array:
        return here.basis[:-1] @ (self.targets - here.values)

    def certificate(
        self, likelihood: Likelihood, here: System, multipliers: Array, length: Array
    ) -> tuple[Array, Array]:
        """Whether the value has stopped moving short of the level, or has run away.

        Then come the multipliers of the side constraints for each unit of the function, and the infinity, or zero.
        """
        error, value = 1 / abs(here.basis[-1, -1]), abs(here.values[-1] + self.offset)
        resolution = ROUND_OFF / 10 * value + VANISHING * self.error
        within = self.statistic(likelihood, here.x) < self.cutoff
        if (
            self.targets is not None
        ):  # the edge is then where the function and the side constraints cancel, to round-off
            resolution = 100 * ROUND_OFF * (value + self.error)
            within &= abs(self._unmet(here)).max() < INSIGNIFICANT
        stalled = (error < 1e-6 * self.error) & (length * error < resolution)
        # Next to a pole, the slope outgrows the value before x runs out of digits.
        unbounded = RANK * error > value + self.error
        if likelihood.negligible is not None:  # a profile may level off, or lose its curvature and keep its slope
            span, slope = (value + self.error) / error, here.multipliers[-1] * error - here.drift[-1]
            unbounded = (span < 1e-4) & (span * abs(slope) < RANK)
        unbounded |= (VANISHING * value > self.error) | self.diverged(here.x)
        certificate = append(divide(multipliers[:-1], abs(multipliers[-1])), select(unbounded, np.inf, 0.0))
        return within & here.basis[-1].any() & (stalled | unbounded), certificate
