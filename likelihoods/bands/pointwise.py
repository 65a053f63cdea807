"""Empirical-likelihood intervals for S(t) at many times."""

import numpy as np

from likelihoods.arrays import Array, ArrayLike, Number, as_floats, divide, prepend, pytree
from likelihoods.bands.paths import BLOCK, LEAST_TILT, NEGLIGIBLE, Paths, paths
from likelihoods.curves.candidates import anywhere, at_times, origin_of
from likelihoods.curves.estimators import kaplan_meier
from likelihoods.curves.knots import Knots
from likelihoods.data.columns import numbers
from likelihoods.data.observations import CensoredData, check_sample
from likelihoods.data.pooling import at_risk_of
from likelihoods.data.tables import EventTable
from likelihoods.data.ties import count_through, just_after, latest_tie
from likelihoods.functionals.integrals import survival_at
from likelihoods.functionals.integrands import within_follow_up
from likelihoods.inference.arguments import normal_quantile
from likelihoods.inference.intervals import el_interval
from likelihoods.models.nonparametric.early_risk import require_seen_until
from likelihoods.models.nonparametric.support import Support, choose_support, is_anywhere, on_events
from likelihoods.solvers.roots import roots_between
from likelihoods.status import HasStatus, Status, StatusCode, refuse_traced
from likelihoods.tabular import Table, Tabular, named


@pytree
class SurvivalIntervals(HasStatus, Tabular):
    """Kaplan-Meier's `estimate` of S(t), with limits `low` and `high`, at each `time`."""

    time: Array
    estimate: Array
    low: Array
    high: Array
    level: Number
    status: StatusCode

    def _table(self) -> Table:
        columns = named(self, "time", "estimate", "low", "high")
        return Table("Survival with confidence limits", columns, named(self, "level"))


def el_pointwise(
    data: CensoredData, level: float = 0.95, *, times: ArrayLike | None = None, support: Support = None
) -> SurvivalIntervals:
    """`el_interval(data, survival_at(t), level, support=support)` at each of `times`, by default the event times.

    Each interval holds by itself. For limits that hold at all times together, use `el_band`.

    >>> intervals = el_pointwise(lk.parse("3+, 6, 2.2, 8+, 12"))
    >>> print(intervals.time, intervals.low.round(3), intervals.high.round(3))
    [ 2.2  6.  12. ] [0.372 0.121 0.   ] [0.987 0.904 0.578]
    """
    refuse_traced("el_pointwise", data, level, times, support)
    curve = kaplan_meier(check_sample(data, "el_pointwise"))
    quantile, _ = normal_quantile(level)
    time = curve.time if times is None else numbers("times", times).copy()
    within_follow_up("time", time, curve, curve.leftover > 0)
    low, high = survival_limits(data, time, quantile, support)
    if data.entry is not None and (low == 1).any():
        # Before any event, a time with nobody at risk may be one of which the data say nothing. This refuses it.
        el_interval(data, survival_at(time[low == 1].max()), level, support=support)
    return SurvivalIntervals(time[()], curve.survival(time), low, high, level, Status.OK)


def survival_limits(data: CensoredData, time: Array, quantile: Array, support: Support) -> tuple[Array, Array]:
    """The least and greatest S(t), at each `time`, whose statistic is at most `quantile`²."""
    table, order = data.event_table, np.argsort(time, axis=None)
    ascending = np.ravel(time)[order]
    require_seen_until(data, ascending, support)
    counts, fewest = count_through(table.time, ascending), fewest_at_risk(data, ascending, support)
    # Before the first event, only added mass can lower the curve.
    limits = np.array([np.exp(-(quantile**2) / (2 * fewest)), np.ones(len(order))]) * (counts == 0)
    free = prepend(False, table.uncertain)[counts]
    if free.any():
        # The first event time's term alone puts the statistic above 2d (log(λ/r) − 1).
        max_multiplier = table.at_risk[0] * np.exp(min(1 + quantile**2 / (2 * table.events[0]), NEGLIGIBLE))
        shares = np.split(fewest[free], range(BLOCK, free.sum(), BLOCK))
        blocks = zip(paths(table, counts[free] - 1, max_multiplier), shares, strict=True)
        limits[:, free] = np.hstack([_limits(block, own, quantile) for block, own in blocks])
    if (ended := _can_outlast(data, ascending, support)).any():
        limits[1, ended] = _most_left(table, quantile)
    low, high = limits[:, order.argsort()].reshape(2, *np.shape(time))
    return low, high


def turning_times(data: CensoredData, start: Number, end: Number, support: Support) -> Array:
    """`start`, and the times after it up to `end` at which the limits of S(t) may move."""
    support, rows = choose_support(support, []), data.table
    times = [data.event_table.time]
    if is_anywhere(support):
        times += [just_after(rows.time[rows.censored > 0]), np.array([origin_of(data)])]
        times += [] if data.entries is None else [just_after(data.entries.time)]
    elif not on_events(support):
        times.append(np.asarray(support))
    time = np.unique(np.concatenate(times))
    return prepend(start, time[(time > latest_tie(start)) & (time <= latest_tie(end))])


def fewest_at_risk(data: CensoredData, time: Array, support: Support) -> Array:
    """The least number at risk where mass may be added up to each ascending `time`, or `inf` if it may be nowhere."""
    knots = Knots((time[-1:],), flat=True)
    support = choose_support(support, [])
    if on_events(support) or len(time) == 0:
        return np.full(len(time), np.inf)
    given = None if is_anywhere(support) else np.asarray(support)
    table, candidates = anywhere(data, knots, False) if given is None else at_times(data, given, knots)
    offered = np.where(candidates.rows & (table.at_risk > 0), table.at_risk, np.inf)
    fewest = np.minimum.accumulate(prepend(np.inf, offered))[count_through(table.time, time)]
    if not is_anywhere(support):
        return fewest
    own = at_risk_of(data, time)
    return np.minimum(fewest, np.where((own > 0) & (time >= origin_of(data)), own, np.inf))


def _can_outlast(data: CensoredData, time: Array, support: Support) -> Array:
    """Whether at each `time` the estimate is zero, but another curve may have mass later."""
    table, support = data.event_table, choose_support(support, [])
    latest = (
        np.inf if is_anywhere(support) else -np.inf if on_events(support) else as_floats(support).max(initial=-np.inf)
    )
    return ~table.open_ended & (latest_tie(time) >= table.last_time) & (latest_tie(time) < latest)


def _most_left(table: EventTable, quantile: Array) -> Array:
    """The greatest mass beyond a last event. `Paths` need survivors, so this takes the sums of one path directly."""
    at_risk, survivors, events = table.at_risk, table.survivors, table.events

    def excess(logarithm: Array) -> tuple[Array, Array]:
        multiplier = np.exp(logarithm)
        terms = at_risk * np.log1p(multiplier / at_risk) - survivors * np.log1p(divide(multiplier, survivors))
        statistic = 2 * terms.sum(keepdims=True)
        slope = 2 * multiplier**2 * (events / (at_risk + multiplier) / (survivors + multiplier)).sum()
        return np.log(statistic / quantile**2), slope / statistic

    greatest = np.log(at_risk.max()) + NEGLIGIBLE
    multiplier = np.exp(roots_between(excess, np.log([quantile**2 / 2]), LEAST_TILT, greatest))
    return np.prod((survivors + multiplier) / (at_risk + multiplier))


def _limits(block: Paths, fewest: Array, quantile: Array) -> Array:
    """The multiplier stops at minus the `fewest` at risk, and a jump there takes up the rest of the cut-off."""
    with np.errstate(divide="ignore"):
        least = np.log1p(-np.minimum(fewest / block.floor, 1))
    tilt = _tilt(block, -quantile)
    depth = block.depth(np.maximum(tilt, least))[0]
    if (stopped := least > tilt).any():
        depth += stopped * (quantile**2 - block.statistic(np.maximum(tilt, least))) / (2 * fewest)
    return np.exp(-np.array([depth, block.depth(_tilt(block, quantile))[0]]))


def _tilt(block: Paths, quantile: Array) -> Array:
    """The tilt at which the statistic's signed root, which is nearly linear in it, is `quantile`."""

    def excess(tilt: Array) -> tuple[Array, Array]:
        root = np.copysign(np.sqrt(block.statistic(tilt)), tilt)
        return root - quantile, -block.multiplier(tilt) * block.depth(tilt)[1] / root

    start = quantile / (block.floor * np.sqrt(block.estimate[1]))
    return roots_between(excess, start, LEAST_TILT, block.greatest_tilt)
