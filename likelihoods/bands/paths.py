"""The fits that constrain S(t), at many times t at once.

With r at risk and s = r − d surviving each event time, the multiplier λ gives S(t) = Π (s + λ)/(r + λ) over the
event times up to t. So, with u running over all of their intervals (s, r),

    −log S(t) = ∫ du/(u + λ),    and the statistic is    2 ∫ [log(1 + λ/u) − λ/(u + λ)] du.

Each t has its own λ, so direct sums take quadratic time. But 1/(u + λ) = ∫ exp(−ux) exp(−λx) dx separates u from λ,
and a few dozen rates x give that integral to round-off. One pass accumulates ∫ exp(−ux) du for every t. The interval
of the latest event time is taken directly, since u + λ may be as close to zero there as it likes.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat

import numpy as np

from likelihoods.arrays import Array
from likelihoods.bands.roots import increasing_root
from likelihoods.data.tables import EventTable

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

    They are indexed by the *tilt* log(1 + λ/s), which is free on the whole line and zero at Kaplan-Meier.
    The *depth* of a fit is −log S(t).
    """

    events: Array
    survivors: Array
    """The d and s of the latest event time."""
    rates: Array
    history: Array
    """For each time and rate x, ∫ exp(−(u − r)x) du over the earlier intervals, times the quadrature's weight."""
    reach: float
    """The greatest multiplier that the rates serve."""

    @property
    def greatest_tilt(self) -> Array:
        return np.log1p(self.reach / self.survivors)

    @cached_property
    def estimate(self) -> tuple[Array, Array]:
        """The depth of Kaplan-Meier, and Greenwood's variance of it."""
        depth, slope = self.depth(np.zeros(len(self.events)))
        return depth, -slope / self.survivors

    def multiplier(self, tilt: Array) -> Array:
        return self.survivors * np.expm1(tilt)

    def depth(self, tilt: Array) -> tuple[Array, Array]:
        """−log S(t), and its slope in the tilt."""
        surviving = self.survivors * np.exp(tilt)
        at_risk = surviving + self.events
        rates, terms = self._terms(at_risk)
        depth = np.log1p(self.events / surviving) + terms.sum(1)
        return depth, -self.events / at_risk - surviving * (terms @ rates)

    def statistic(self, tilt: Array) -> Array:
        """−2 log of the likelihood ratio."""
        multiplier, at_risk = self.multiplier(tilt), self.survivors + self.events
        tilted = self.survivors * np.exp(tilt) + self.events
        # Logarithms of ratios start from the smaller term, and so keep their digits for any multiplier.
        least, sign = np.minimum(at_risk, tilted), np.sign(tilt)
        latest = at_risk * sign * np.log1p(abs(multiplier) / least) - self.survivors * tilt
        rates, terms = self._terms(least)
        logarithms = -sign * ((terms * np.expm1(np.outer(-abs(multiplier), rates))) @ (1 / rates))
        return np.maximum(2 * (latest + logarithms - multiplier * self._terms(tilted)[1].sum(1)), 0)

    def tilt_at(self, depth: Array) -> Array:
        """The tilt that gives this `depth`."""

        def shortfall(tilt: Array) -> tuple[Array, Array]:
            reached, slope = self.depth(tilt)
            return np.log(depth / reached), -slope / reached

        estimate, variance = self.estimate
        start = np.log(estimate / depth) * estimate / (variance * self.survivors)
        return increasing_root(shortfall, start, LEAST_TILT, self.greatest_tilt)

    def _terms(self, at_risk: Array) -> tuple[Array, Array]:
        """The rates that matter, and their terms of ∫ du/(u − r + `at_risk`) over the earlier intervals."""
        rates = self.rates[self.rates * at_risk.min() < NEGLIGIBLE]
        return rates, self.history[:, : len(rates)] * np.exp(np.outer(-at_risk, rates))


def paths(table: EventTable, rows: Array, reach: float) -> Iterator[Paths]:
    """The paths at some `rows` of `table`, a block at a time, for multipliers up to `reach`.

    The rows must ascend, may repeat, and must each have survivors.
    """
    rates, weights = _quadrature(table.events.min(), table.at_risk[0] + reach)
    histories = chain.from_iterable(map(repeat, _histories(table, rates), np.bincount(rows)))
    survivors = table.survivors
    for block in _blocks(rows):
        history = np.fromiter(histories, np.dtype((float, len(rates))), len(block))
        yield Paths(table.events[block], survivors[block], rates, history * weights, reach)


def _quadrature(least: float, greatest: float) -> tuple[Array, Array]:
    """Rates x and weights w with Σ w exp(−ux) = 1/u, for every u from `least` to `greatest`."""
    # The trapezoid rule in v, where x ∝ exp(v − exp(−v)) crosses the long tail of small rates in a few steps.
    v = np.arange(-np.log(NEGLIGIBLE), np.log(NEGLIGIBLE * greatest / least) + SPACING, SPACING)
    rates = np.exp(v - np.exp(-v)) / greatest
    return rates, SPACING * rates * (1 + np.exp(-v))


def _histories(table: EventTable, rates: Array) -> Iterator[Array]:
    """For each row in turn, ∫ exp(−(u − r)x) du over the intervals of the rows before it."""
    history = np.zeros(len(rates))
    yield history
    departures, censored = -np.diff(table.at_risk), np.maximum(table.censored, 0)
    for block in _blocks(np.arange(len(departures))):
        losses = np.expm1(np.outer(-departures[block], rates))
        gains = np.expm1(np.outer(-table.events[block], rates)) * np.exp(np.outer(-censored[block], rates)) / -rates
        for loss, gain in zip(losses, gains, strict=True):
            history = history + (history * loss + gain)
            yield history


def _blocks(rows: Array) -> Iterator[Array]:
    return (rows[start : start + BLOCK] for start in range(0, len(rows), BLOCK))
