"""The fits that constrain S(t), at many times t at once.

With r at risk and s = r − d surviving each event time, the multiplier λ gives S(t) = Π (s + λ)/(r + λ) over the
event times up to t. So, with u running over all of their intervals (s, r),

    −log S(t) = ∫ du/(u + λ),    and the statistic is    2 ∫ [log(1 + λ/u) − λ/(u + λ)] du.

Each t has its own λ, so direct sums take quadratic time. But 1/(u + λ) = ∫ exp(−ux) exp(−λx) dx separates u from λ,
and a few dozen rates x give that integral to round-off. One pass accumulates ∫ exp(−ux) du for every t.

No rates serve the *floor*, the least s so far, since u + λ may be as close to zero there as it likes. So a *sliver*
at the bottom of each interval that starts from the floor is taken directly. That is the latest interval alone, unless
delayed entry lets the risk set grow.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from typing import Self

import numpy as np

from likelihoods.arrays import Array
from likelihoods.data.tables import EventTable
from likelihoods.solvers.roots import roots_between

BLOCK = 512
"""The number of times that are handled together, which bounds the memory."""

SPACING = 0.25
"""Between the logarithms of the rates. The trapezoid rule's error falls as exp(−π²/SPACING)."""

NEGLIGIBLE = 40.0
"""exp(−NEGLIGIBLE) is below round-off."""

LEAST_TILT = -300.0
"""A tilt at which S(t) is zero for every purpose, but nothing underflows."""


@dataclass(frozen=True, eq=False)
class Paths:
    """For each of a block of times, the fits along its multiplier λ.

    They are indexed by the *tilt* log(1 + λ/floor), which is free on the whole line and zero at Kaplan-Meier.
    The *depth* of a fit is −log S(t).
    """

    floor: Array
    touches: Array
    """The number of intervals that start from the floor."""
    sliver: float
    """The width that is taken directly from each of them."""
    rates: Array
    history: Array
    """For each time and rate x, ∫ exp(−(u − floor − sliver)x) du over the rest, times the quadrature's weight."""
    max_multiplier: float
    """The greatest multiplier that the rates serve."""

    @property
    def greatest_tilt(self) -> Array:
        return np.log1p(self.max_multiplier / self.floor)

    @cached_property
    def estimate(self) -> tuple[Array, Array]:
        """The depth of Kaplan-Meier, and Greenwood's variance of it."""
        depth, slope = self.depth(np.zeros(len(self.floor)))
        return depth, -slope / self.floor

    def multiplier(self, tilt: Array) -> Array:
        return self.floor * np.expm1(tilt)

    def depth(self, tilt: Array) -> tuple[Array, Array]:
        """−log S(t), and its slope in the tilt."""
        bottom = self.floor * np.exp(tilt)
        top = bottom + self.sliver
        rates, terms = self._terms(top)
        depth = self.touches * np.log1p(self.sliver / bottom) + terms.sum(1)
        return depth, -self.touches * self.sliver / top - bottom * (terms @ rates)

    def statistic(self, tilt: Array) -> Array:
        """−2 log of the likelihood ratio."""
        multiplier, top = self.multiplier(tilt), self.floor + self.sliver
        tilted = self.floor * np.exp(tilt) + self.sliver
        # Logarithms of ratios start from the smaller term, and so keep their digits for any multiplier.
        least, sign = np.minimum(top, tilted), np.sign(tilt)
        slivers = self.touches * (top * sign * np.log1p(abs(multiplier) / least) - self.floor * tilt)
        rates, terms = self._terms(least)
        logarithms = -sign * ((terms * np.expm1(np.outer(-abs(multiplier), rates))) @ (1 / rates))
        return np.maximum(2 * (slivers + logarithms - multiplier * self._terms(tilted)[1].sum(1)), 0)

    def tilt_at(self, depth: Array) -> Array:
        """The tilt that gives this `depth`."""

        def shortfall(tilt: Array) -> tuple[Array, Array]:
            reached, slope = self.depth(tilt)
            return np.log(depth / reached), -slope / reached

        estimate, variance = self.estimate
        start = np.log(estimate / depth) * estimate / (variance * self.floor)
        return roots_between(shortfall, start, LEAST_TILT, self.greatest_tilt)

    def _terms(self, top: Array) -> tuple[Array, Array]:
        """The rates that matter, and their terms of ∫ du/(u + λ) above the slivers, whose `top` is given with λ."""
        rates = self.rates[self.rates * top.min() < NEGLIGIBLE]
        return rates, self.history[:, : len(rates)] * np.exp(np.outer(-top, rates))


def paths(table: EventTable, rows: Array, max_multiplier: float) -> Iterator[Paths]:
    """The paths at some `rows` of `table`, a block at a time, for multipliers up to `max_multiplier`.

    The rows must ascend and may repeat. They, and all rows before them, must have survivors.
    """
    intervals = _Intervals.of(table, rows[-1] + 1)
    rates, weights = _quadrature(intervals.sliver, table.at_risk.max() + max_multiplier)
    histories = chain.from_iterable(map(repeat, intervals.histories(rates), np.bincount(rows)))
    for block in _blocks(rows):
        history = np.fromiter(histories, np.dtype((float, len(rates))), len(block))
        yield Paths(
            intervals.floor[block], intervals.touches[block], intervals.sliver, rates, history * weights, max_multiplier
        )


@dataclass(frozen=True, eq=False)
class _Intervals:
    """The intervals (s, r) of the first rows of a table, as they lie above the floor."""

    width: Array
    height: Array
    """s less the floor."""
    floor: Array
    fall: Array
    """Of the floor, since the row before."""
    touches: Array
    sliver: float
    """So thin that no interval starts or ends inside it."""

    @classmethod
    def of(cls, table: EventTable, count: int) -> Self:
        width, survivors = table.events[:count], table.survivors[:count]
        floor = np.minimum.accumulate(survivors)
        height, fall = survivors - floor, -np.diff(floor, prepend=floor[0])
        touched = (height == 0).cumsum()
        touches = touched - np.maximum.accumulate((touched - 1) * (fall > 0))
        sliver = min(distance.min(where=distance > 0, initial=np.inf) for distance in (width, height, fall))
        return cls(width, height, floor, fall, touches, sliver)

    def histories(self, rates: Array) -> Iterator[Array]:
        """For each row in turn, ∫ exp(−(u − floor − sliver)x) du over the intervals so far, without their slivers."""
        history, whole_sliver = np.zeros(len(rates)), np.expm1(-self.sliver * rates)

        def decay(height: Array) -> Array:
            return np.exp(np.outer(np.minimum(self.sliver - height, 0), rates))

        for block in _blocks(np.arange(len(self.floor))):
            height, fall = self.height[block], self.fall[block]
            own = np.expm1(np.outer(self.sliver * (height == 0) - self.width[block], rates)) * decay(height)
            # When the floor falls, the slivers on the old one join the rest.
            released = np.outer(self.touches[block - 1] * (fall > 0), whole_sliver) * decay(fall)
            for loss, gain in zip(np.expm1(np.outer(-fall, rates)), (own + released) / -rates, strict=True):
                history = history + (history * loss + gain)
                yield history


def _quadrature(least: float, greatest: float) -> tuple[Array, Array]:
    """Rates x and weights w with Σ w exp(−ux) = 1/u, for every u from `least` to `greatest`."""
    # The trapezoid rule in v, where x ∝ exp(v − exp(−v)) crosses the long tail of small rates in a few steps.
    v = np.arange(-np.log(NEGLIGIBLE), np.log(NEGLIGIBLE * greatest / least) + SPACING, SPACING)
    rates = np.exp(v - np.exp(-v)) / greatest
    return rates, SPACING * rates * (1 + np.exp(-v))


def _blocks(rows: Array) -> Iterator[Array]:
    return (rows[start : start + BLOCK] for start in range(0, len(rows), BLOCK))
