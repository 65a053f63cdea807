"""The profile likelihood of a quantile: the statistic for putting it at each event time.

There are as many statistics as event times, and each takes a solve. But one solve's multiplier gives a lower bound
on all of them, by duality, in linear time. So a search works on the bounds, and solves only where it ends up.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from likelihoods.arrays import (
    Array,
    Flag,
    Number,
    T,
    append,
    as_floats,
    cond,
    divide,
    fixed,
    namespace,
    prepend,
    while_loop,
)
from likelihoods.curves.candidates import anywhere, at_times
from likelihoods.curves.curve import Coordinate
from likelihoods.data.causes import CompetingData
from likelihoods.data.observations import CensoredData
from likelihoods.data.ties import count_before, count_through, earliest_tie
from likelihoods.functionals.quantiles import Quantile
from likelihoods.models.nonparametric.schemes import RightCensored
from likelihoods.models.nonparametric.support import Support, fewest_at_risk, is_anywhere, on_events
from likelihoods.solvers.equations import LinearEquations
from likelihoods.solvers.structured import constrained_maximum
from likelihoods.status import Status, StatusCode, require

FREE = -1
"""The index of a placement that the estimate already meets."""


class TooFewPoints(Exception):
    """A search among the event times has come to where mass may be needed off them."""


class Statistics(NamedTuple):
    """For each event index j, the statistic for F = q after j event times; and then a zero for `FREE`."""

    bounds: Array
    exact: Array
    failed: Flag

    def is_exact(self, index: Array) -> Array:
        return namespace(self.exact, index).asarray(self.exact)[index]


class QuantileProfile:
    """One sample's quantile. It can lie in one of the *slots*: each event time, and then beyond follow-up."""

    def __init__(
        self, sample: CensoredData | CompetingData, quantile: Quantile, form: str, support: Support, provisional: bool
    ):
        """If it is `provisional`, it has only the event times, and raises `TooFewPoints` if they may not do."""
        self.quantile, self.form = quantile, form
        self.q, self.origin = fixed((quantile.q, quantile.origin))
        table, candidates = sample.event_table.events_first(), None
        self.fewest: Array | None = None
        if provisional and len(table.time):
            self.fewest = fewest_at_risk(sample)
        elif is_anywhere(support):
            table, candidates = anywhere(
                sample, quantile.knots._replace(flat=False, tried=(np.array(np.inf),)), form == "poisson"
            )
        elif not on_events(support):
            table, candidates = at_times(sample, as_floats(support), quantile.knots)
        self.table, candidates = fixed((table, candidates))
        scheme = RightCensored(sample, self.table, form, candidates)
        self.curve, self.likelihood = scheme.estimate, scheme.likelihood(Coordinate.MASS)
        self.points = self.table.events > 0 if candidates is None else (self.table.events > 0) | candidates.rows
        self.estimate = Quantile(self.q, fixed(quantile.age)).position(self.curve)
        self.xp = namespace(self.estimate, self.origin)
        self.slots = np.arange(len(self.table.time) + 1)
        self.counted = self.slots >= (0 if quantile.age is None else count_through(self.table.time, self.origin))
        # A candidate just after a censoring or an age is reported at it. Spare rows stand for no time of their own.
        time = self.table.time if candidates is None else candidates.anchor
        time = append(self.xp.where(self.points, time, np.nan), np.nan)
        last = self.xp.where(time < np.inf, time, self.table.last_time).max()
        self.earliest = self.xp.where(time < np.inf, time, _next(time, last)) - self.origin
        self.latest = _next(time, np.inf) - self.origin

    def index_at(self, value: Array, sign: int) -> Array:
        """The index that makes the quantile equal to `value` (sign 0), at least that (+1) or at most that (−1)."""
        at, time = value + self.origin, self.table.time
        through, before = count_through(time, at), count_before(time, at)
        too_early = (sign <= 0) & (through <= self.estimate) & ~(earliest_tie(at) > self.table.last_time)
        too_late = (sign >= 0) & (before > self.estimate)
        xp = namespace(too_early, too_late)
        return xp.where(too_early, through, xp.where(too_late, before, FREE))

    def index_of(self, slot: Array) -> Array:
        return namespace(slot, self.estimate).where(slot == self.estimate, FREE, slot + (slot < self.estimate))

    def furthest(self, known: Statistics, budget: Array, side: int) -> Array:
        """The first (`side` −1) or last (+1) slot that costs at most `budget`."""
        xp = namespace(known.bounds, budget, self.estimate)
        outwards = xp.where(side * (self.slots - self.estimate) > 0, known.bounds[self.index_of(self.slots)], -np.inf)
        affordable = xp.searchsorted(outwards[::side], budget, side="right")
        return affordable - 1 if side > 0 else len(self.slots) - affordable

    def rule_out_start(self, cutoff: Array) -> None:
        """A provisional one has no slot before its first event, so a jump there must cost more than `cutoff`."""
        if self.fewest is not None:
            fewest = append(self.fewest, 0.0)[self.counted.argmax()]
            if not -2 * fewest * np.log1p(-self.q) > cutoff:
                raise TooFewPoints

    @cached_property
    def first_bounds(self) -> Statistics:
        """Bounds that are tight about two standard errors from the estimate."""
        exact = self.xp.arange(len(self.slots) + 1) == len(self.slots)
        within = self.counted[:-1] & (self.slots[:-1] <= self.estimate)
        variance = within @ divide(self.table.events, self.table.at_risk**2)
        multiplier = 2 / self.xp.sqrt(variance + (variance == 0))
        bounds = self.xp.fmax(self._dual_bounds(multiplier), self._dual_bounds(-multiplier))
        return Statistics(self._monotone(self.xp.fmax(bounds, 0)), exact, np.False_)

    def tightened(self, known: Statistics, index: Array) -> Statistics:
        """`known` with the one at `index` exact."""
        xp = namespace(self.estimate, index)
        row = ((self.slots < index) - self.q) * self.counted
        solution = constrained_maximum(
            self.likelihood, LinearEquations(row[None]), np.zeros(1), None, np.ones(1, bool), self.likelihood.maximum
        )
        cost = xp.where(solution.status == Status.OK, solution.statistic, np.inf)
        # An index with no event of its own, such as a spare row of traced data, is the one before it again.
        passed = prepend(0, (self.points & self.counted[:-1]).cumsum())
        same = passed == xp.asarray(passed)[index]
        # The multiplier of the same constraint on log S, by which each hazard up to the index is d/(r + λ).
        alive = (solution.curves[0].coordinates(Coordinate.MASS) * self.counted).sum()
        multiplier = -solution.multipliers[0] * (1 - self.q) * alive * (1 - 1e-9)
        if self.fewest is not None and not (solution.status == Status.OK and self._enough(multiplier)[index]):
            raise TooFewPoints
        bounds = xp.where(same, cost, xp.fmax(known.bounds[:-1], self._dual_bounds(multiplier)))
        failed = known.failed | (solution.status == Status.UNCONVERGED)
        return Statistics(self._monotone(bounds), known.exact | append(same, True), failed)

    def _dual_bounds(self, multiplier: Array) -> Array:
        """A lower bound on each index's cost, or NaN, from the maximum of ℓ + λ log S."""
        xp = namespace(self.estimate, multiplier)
        events, at_risk, hazard = self.table.events, self.table.at_risk, self.curve.coordinates(Coordinate.HAZARD)
        with np.errstate(all="ignore"):
            gain = events * xp.log1p(multiplier / at_risk)
            if self.form != "poisson":
                tilted = events / (at_risk + multiplier)
                gain += self.table.survivors * xp.log1p(-hazard) - (self.table.survivors + multiplier) * xp.log1p(
                    -tilted
                )
            # A jump at a candidate would gain without limit if fewer than −λ were at risk there.
            gain = xp.where(events > 0, gain, xp.where(at_risk + multiplier < 0, np.nan, 0))
            gain = xp.where(self.counted[:-1] & self.points, gain, 0)
            bounds = 2 * (prepend(0.0, gain).cumsum() + multiplier * xp.log1p(-self.q))
        return bounds if self.fewest is None or multiplier > 0 else np.where(self._enough(multiplier), bounds, np.nan)

    def _enough(self, multiplier: Number) -> np.ndarray:
        """For each index, whether no time up to its next event has so few at risk that it would take mass."""
        assert self.fewest is not None
        fewest = append(self.fewest, 0.0)
        return np.logical_and.accumulate((fewest + multiplier > 0) | ~self.counted)

    def _monotone(self, bounds: Array) -> Array:
        """Statistics grow away from the estimate, so each bound holds further out too."""
        xp, late = namespace(bounds, self.estimate), self.slots > self.estimate
        return append(
            xp.maximum.accumulate(xp.where(late, 0, bounds)[::-1])[::-1]
            + xp.maximum.accumulate(xp.where(late, bounds, 0)),
            0.0,
        )


def _next(time: Array, last: Number) -> Array:
    """The least of ascending times from each on that is not NaN, or else `last`."""
    xp = namespace(time, last)
    return xp.minimum.accumulate(xp.where(time == time, xp.minimum(time, last), last)[::-1])[::-1]


def settle(
    profiles: Sequence[QuantileProfile], choose: Callable[[list[Statistics]], tuple[T, list[Array]]]
) -> tuple[T, StatusCode]:
    """The answer of `choose`, once the index that it relies on in each profile is exact, and a status."""

    def unsettled(state: tuple[list[Statistics], list[Array]]) -> Flag | bool:
        return sum(~own.is_exact(index) for own, index in zip(*state, strict=True)) > 0

    def tighten(profile: QuantileProfile, own: Statistics, index: Array) -> Statistics:
        return cond(own.is_exact(index), lambda: own, lambda: profile.tightened(own, index))

    def refine(state: tuple[list[Statistics], list[Array]]) -> tuple[list[Statistics], list[Array]]:
        known = list(map(tighten, profiles, *state))
        return known, choose(known)[1]

    known = [profile.first_bounds for profile in profiles]
    known, _ = while_loop(unsettled, refine, (known, choose(known)[1]))
    solved = sum(own.failed for own in known) == 0
    return choose(known)[0], require(solved, Status.UNCONVERGED, lambda: "the search for a quantile did not converge")
