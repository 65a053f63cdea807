"""The times with no event at which a constrained curve may need mass.

Between two censorings, mass costs the likelihood the same wherever it lies, and after each it costs less. Between
its knots, a functional is linear in where the mass lies. So among all times it is enough to offer the start, the
knots, and the instant after each knot and each censoring.
"""

from dataclasses import field, replace
from typing import Self

import numpy as np

from likelihoods.arrays import STATIC, Array, append, fixed, join, namespace, pytree, sort_order
from likelihoods.curves.curve import Curve
from likelihoods.curves.places import Knots, flattened
from likelihoods.data.causes import CompetingData, cause_code
from likelihoods.data.observations import CensoredData
from likelihoods.data.pooling import at_risk_of
from likelihoods.data.runs import count_to_last, positions, take
from likelihoods.data.tables import EventTable
from likelihoods.data.ties import count_before, count_through, earliest_tie, just_after, just_before, latest_tie
from likelihoods.groups import pick, sum_by
from likelihoods.status import refuse_traced


@pytree
class Candidates:
    """The `rows` of a table that have no event, but may have mass."""

    rows: Array
    anchor: Array
    """For each row, its time, or the one that it comes just after."""
    at_risk: Array
    """For each row, the number at risk; or where that is zero, the fewest that there are elsewhere."""
    dense: bool = field(metadata=STATIC)
    """Whether they stand for every time."""

    @classmethod
    def of(cls, table: EventTable, rows: Array, anchor: Array, dense: bool) -> Self:
        xp = namespace(table.at_risk)
        most = table.at_risk.max(initial=1.0)
        fewest = xp.where(table.at_risk > 0, table.at_risk, most).min(initial=np.inf)
        return cls(rows, anchor, xp.maximum(table.at_risk, fewest), dense)

    @property
    def hazard(self) -> Array:
        """One that they could all have, and leave the curve near its estimate."""
        return 0.1 / (self.rows.sum() + 1)

    def limit(self, curve: Curve, knots: Knots) -> Curve:
        """`curve` with its points at their anchors, where a functional with those `knots` is continuous.

        The instant after a censoring is then no time later, and does not pass for a place of its own.
        """
        if not knots.known or knots.flat:
            return curve
        jumps = flattened(knots.times + knots.tried)
        xp = namespace(jumps, self.anchor)
        jumps = xp.sort(append(jumps, np.inf))
        tied = count_through(jumps, self.anchor) != count_before(jumps, self.anchor)
        return replace(curve, time=xp.where(tied, curve.time, self.anchor))

    def spaced(self, values: Array, count: int) -> Array:
        """`values` for the `count` rows of the sample's own table, and any after them, with zeros at the candidates."""
        own = (~self.rows).cumsum() - 1
        spaced = pick(values[:count], namespace(own).where(self.rows, count, own.clip(max=count)))
        return join([spaced, values[count:]])

    def without_unused(self, curve: Curve) -> Curve:
        """`curve` without the candidates that have no mass. A traced one has spare points in their place."""
        kept, end = positions(~self.rows | (curve.hazard > 0)), fixed(curve.time.max(initial=-np.inf))
        levels = take(curve.levels[:-1], kept, curve.leftover)
        return replace(
            curve,
            time=take(curve.time, kept, end),
            mass=take(curve.mass, kept, 0.0),
            hazard=take(curve.hazard, kept, 0.0),
            levels=append(levels, curve.leftover),
            cause=None if curve.cause is None else take(curve.cause, kept, 0.0),
        )


def origin_of(sample: CensoredData | CompetingData) -> Array:
    """Zero, or an earlier first time."""
    return namespace(sample.time, sample.weights).where(sample.weights > 0, sample.time, 0.0).min(initial=0.0)


def anywhere(sample: CensoredData | CompetingData, knots: Knots, poisson: bool) -> tuple[EventTable, Candidates]:
    """The sample's table, with candidates enough that functionals with these `knots` could gain from no others."""
    rows, table = _lifetimes(sample), sample.event_table
    named, jumps, tried = map(flattened, (knots.times + knots.bends, knots.times, knots.tried))
    xp, origin = namespace(named, tried, rows.time, rows.weights, rows.entry), origin_of(sample)
    start, first = (origin, origin) if rows.entries is None else _largest_risk_set(rows, origin)
    last_knot = knots.every.max(initial=-np.inf)

    def at(time: Array, wanted: Array) -> tuple[Array, ...]:
        return time, time, wanted

    def after(time: Array, wanted: Array = True) -> tuple[Array, ...]:
        return just_after(time), time, wanted & (just_after(time) >= start) & (time <= latest_tie(last_knot))

    # A functional that is constant between its knots does best with mass as late as it can be, where fewest pay.
    offers = [
        at(named, named >= origin),
        at(tried, tried >= start),
        at(just_before(tried), just_before(tried) >= start),
    ]
    if not knots.flat or table.delayed:
        risk = rows.table
        offers += [after(risk.time, risk.censored + poisson * risk.events > 0), after(tried)]
        offers += [(flattened([start]), flattened([first]), np.ones(1, bool)), (*after(jumps)[:2], jumps >= origin)]
        if rows.entries is not None:
            offers.append(at(rows.entries.time, (rows.entries.time >= start) & (rows.entries.time <= last_knot)))
    beyond = after(flattened([xp.maximum(last_knot, table.last_time)]))[:2]
    time, anchor, wanted = map(join, zip(*offers, (*beyond, np.ones(1, bool)), strict=True))
    if poisson:  # its curves have a leftover already, and only the hazard can be asked for past follow-up
        wanted &= time <= latest_tie(xp.maximum(named.max(initial=-np.inf), table.last_time))
    # Traced rows are each an event or a censoring, so the spare rows of their table can hold those candidates.
    spare = len(rows.time) * (len(table.time) == len(rows.time) and not (knots.flat or poisson or table.delayed))
    return _merged(sample, time, anchor, wanted, knots, True, spare)


def at_times(sample: CensoredData | CompetingData, time: Array, knots: Knots) -> tuple[EventTable, Candidates]:
    """The sample's table, with a candidate at each `time`."""
    table, xp = sample.event_table, namespace(time)
    time, seen = xp.sort(time), append(table.events, 0.0).cumsum() - append(table.events, 0.0)
    seen = namespace(seen, time, table.time).asarray(seen)
    new = (seen[count_through(table.time, time)] == seen[count_before(table.time, time)]) | (table.cause is not None)
    return _merged(sample, time, time, new & (append(time, np.inf)[1:] > latest_tie(time)), knots, False, 0)


def _lifetimes(sample: CensoredData | CompetingData) -> CensoredData:
    return sample.any_cause if isinstance(sample, CompetingData) else sample


def _largest_risk_set(sample: CensoredData, origin: Array) -> tuple[Array, Array]:
    """The first time from `origin` on at which the most are at risk, and the entry that it comes just after."""
    assert sample.entries is not None
    xp = namespace(sample.entries.time, sample.weights, origin)
    at_risk = at_risk_of(sample, xp.maximum(just_after(sample.entries.time), origin))
    entry = xp.where(at_risk >= at_risk.max() * (1 - 1e-12), sample.entries.time, np.inf).min()
    return xp.maximum(just_after(entry), origin), xp.maximum(entry, origin)


def _causes(sample: CompetingData, knots: Knots) -> Array:
    """The causes that the functionals tell apart, and one to stand for the rest, or `inf` if there is no other."""
    xp = namespace(sample.cause, sample.weights, *knots.causes)
    seen = xp.where((sample.cause > 0) & (sample.weights > 0), sample.cause, np.inf)
    named = flattened([cause_code(each)[0] for each in knots.causes])
    if not knots.known:
        refuse_traced("`support` with your own function of competing risks", seen)
        named = join([named, np.unique(seen)])
    other = xp.where((seen[:, None] == named).any(axis=1), np.inf, seen).min()
    return append(named if xp is not np else np.unique(named), other if len(named) else xp.nan_to_num(other, posinf=1))


def _merged(
    sample: CensoredData | CompetingData,
    time: Array,
    anchor: Array,
    wanted: Array,
    knots: Knots,
    dense: bool,
    spare: int,
) -> tuple[EventTable, Candidates]:
    """The table with a row for each `wanted` time, ahead of any events there. `spare` rows can go if it is traced."""
    table, cause = sample.event_table, None
    wanted = wanted & (time > -np.inf)
    if namespace(wanted, time) is np:
        order = wanted.nonzero()[0]
        order = order.take(np.unique(time.take(order), return_index=True)[1])
    else:
        order = sort_order(namespace(wanted, time).where(wanted, fixed(time), np.inf))
    time, anchor, wanted = (namespace(each, order).asarray(each)[order] for each in (time, anchor, wanted))
    at_risk = at_risk_of(_lifetimes(sample), time)
    # Past a censored last time, the leftover is already free. Where nobody is at risk yet, the hazard is zero.
    wanted = wanted & ((at_risk > 0) | (~table.open_ended & (earliest_tie(time) > table.last_time)))
    if isinstance(sample, CompetingData):
        causes = _causes(sample, knots)
        cause = namespace(causes).tile(causes, len(time))
        time, anchor, wanted, at_risk = (each.repeat(len(causes)) for each in (time, anchor, wanted, at_risk))
        wanted = wanted & (cause < np.inf)

    kept, count = positions(wanted), len(table.time)
    xp = namespace(kept, time, table.time, table.events)
    end = fixed(
        xp.maximum(table.time.max(initial=-np.inf), xp.where(wanted, time, table.last_time).max(initial=-np.inf))
    )
    time, anchor = take(time, kept, end), take(anchor, kept, end)
    at_risk, wanted = take(at_risk, kept, 0.0), take(wanted, kept, False)
    # Spare rows repeat the last time, and stay last.
    real = xp.maximum((table.time < table.time.max(initial=-np.inf)).sum() + 1, count_to_last(table.events != 0)).clip(
        max=count
    )
    place = xp.where(wanted, xp.minimum(count_before(table.time, time), real), count)
    own = np.arange(count)
    slot = join([place + np.arange(len(time)), own + xp.searchsorted(place, own, side="right")])
    size = len(slot) - spare * (namespace(kept) is not np and len(slot) > spare + count)
    source = sum_by(xp.minimum(slot, size), np.arange(len(slot)), size).astype(int)

    def merge(added: Array, column: Array) -> Array:
        return xp.concatenate([added, column])[source]

    own_time = xp.where(own < real, table.time, end)
    merged = replace(
        table,
        time=merge(time, own_time),
        at_risk=merge(at_risk, table.at_risk),
        events=merge(np.zeros(len(time)), table.events),
        cause=None if cause is None else merge(take(cause, kept, 0.0), table.cause),
    )
    return merged, Candidates.of(merged, merge(wanted, np.zeros(count, bool)), merge(anchor, own_time), dense)
