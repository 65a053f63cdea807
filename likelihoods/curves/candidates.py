"""The times with no event at which a constrained curve may need mass.

Between two censorings, mass costs the likelihood the same wherever it lies, and after each it costs less. Between
its knots, a functional is linear in where the mass lies. So among all times it is enough to offer the start, the
knots, and the instant after each knot and each censoring.
"""

from dataclasses import field, replace
from typing import NamedTuple, Self

import numpy as np

from likelihoods.arrays import STATIC, Array, Flag, Number, append, fixed, gather, join, namespace, prepend, pytree
from likelihoods.curves.curve import Curve
from likelihoods.curves.knots import Knots, flattened
from likelihoods.data.causes import CompetingData, cause_code
from likelihoods.data.observations import CensoredData
from likelihoods.data.pooling import at_risk_of
from likelihoods.data.segments import count_to_last, positions, take
from likelihoods.data.tables import EventTable
from likelihoods.data.ties import count_before, count_through, earliest_tie, just_after, just_before, latest_tie
from likelihoods.groups import pick, sum_by
from likelihoods.status import refuse_traced
from likelihoods.tolerances import RANK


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

    @classmethod
    def none(cls, table: EventTable, dense: bool) -> Self:
        return cls.of(table, np.zeros(len(table.time), bool), table.time, dense)

    @property
    def hazard(self) -> Array:
        """One that they could all have, and leave the curve near its estimate."""
        return 0.1 / (self.rows.sum() + 1)

    def limit(self, curve: Curve, knots: Knots) -> Curve:
        """`curve` with its points at their anchors, where a functional with those `knots` is continuous.

        The instant after a censoring is then no time later, and does not pass for a support point of its own.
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


class _Offer(NamedTuple):
    """Candidates that are yet to be put in a table. Those that are not `wanted` are there to keep a shape."""

    time: Array
    anchor: Array
    wanted: Array

    @classmethod
    def at(cls, time: Array, wanted: Flag = np.True_) -> Self:
        return cls(time, time, wanted & (time > -np.inf))

    @classmethod
    def after(cls, time: Array, wanted: Flag = np.True_) -> Self:
        return cls(just_after(time), time, wanted & (time > -np.inf))

    def between(self, first: Array, last: Number) -> Self:
        return self._replace(wanted=self.wanted & (self.time >= first) & (self.time <= latest_tie(last)))


def anywhere(
    sample: CensoredData | CompetingData, knots: Knots, poisson: bool, origin: Array | None = None
) -> tuple[EventTable, Candidates]:
    """The sample's table, with candidates enough that functionals with these `knots` could gain from no others.

    They lie from `origin` on, which is by default the sample's own.
    """
    rows, table, origin = lifetimes_of(sample), sample.event_table, origin_of(sample) if origin is None else origin
    named, jumps, tried = map(flattened, (knots.times + knots.bends, knots.times, knots.tried))
    first = _Offer.at(origin[None]) if rows.entries is None else _largest_risk_set(rows, origin)
    start, last = first.time[0], knots.every.max(initial=-np.inf)
    xp = namespace(named, last, table.last_time)
    # A Poisson curve has a leftover already, and only its hazard can be asked for past follow-up.
    end = xp.maximum(named.max(initial=-np.inf), table.last_time) if poisson else np.inf

    # A functional that is constant between its knots does best with mass as late as it can be, where fewest pay.
    offers = [_Offer.at(named).between(origin, end)]
    offers += [_Offer.at(time).between(start, end) for time in (tried, just_before(tried))]
    offers += [] if poisson else [_Offer.after(xp.maximum(last, table.last_time)[None])]
    merged = table, Candidates.none(table, dense=True)
    if not knots.flat or table.delayed:
        offers += [first, _Offer.after(jumps).between(origin, end), _Offer.after(tried).between(start, end)]
        offers += [] if rows.entries is None else [_Offer.at(rows.entries.time).between(start, last)]
        risk = rows.table
        exits = _Offer.after(risk.time, risk.censored + poisson * risk.events > 0).between(start, xp.minimum(last, end))
        at_risk = at_risk_of(rows, exits.time) if table.delayed else append(risk.at_risk[1:], 0.0)
        # Each row of the data is an event or a censoring, so a table that has a row for each needs no more.
        full = len(table.time) == len(rows.time) and table.cause is None and not poisson
        merged = _inserted(sample, *merged, exits, at_risk, knots, len(table.time) if full else None)
    offer = _ascending(_Offer(*map(join, zip(*offers, strict=True))))
    return _inserted(sample, *merged, offer, at_risk_of(rows, offer.time), knots)


def at_times(sample: CensoredData | CompetingData, time: Array, knots: Knots) -> tuple[EventTable, Candidates]:
    """The sample's table, with a candidate at each `time`."""
    table, time = sample.event_table, namespace(time).sort(time)
    seen = namespace(table.events, time, table.time).asarray(prepend(0, (table.events > 0).cumsum()))
    new = (seen[count_through(table.time, time)] == seen[count_before(table.time, time)]) | (table.cause is not None)
    offer = _Offer.at(time, new & (append(time, np.inf)[1:] > latest_tie(time)))
    none = Candidates.none(table, dense=False)
    return _inserted(sample, table, none, offer, at_risk_of(lifetimes_of(sample), time), knots)


def lifetimes_of(sample: CensoredData | CompetingData) -> CensoredData:
    return sample.any_cause if isinstance(sample, CompetingData) else sample


def _largest_risk_set(sample: CensoredData, origin: Array) -> _Offer:
    """The first time from `origin` on at which the most are at risk."""
    assert sample.entries is not None
    xp = namespace(sample.entries.time, sample.weights, origin)
    at_risk = at_risk_of(sample, xp.maximum(just_after(sample.entries.time), origin))
    entry = xp.where(at_risk >= at_risk.max() * (1 - RANK), sample.entries.time, np.inf).min()[None]
    return _Offer(xp.maximum(just_after(entry), origin), xp.maximum(entry, origin), np.ones(1, bool))


def _ascending(offer: _Offer) -> _Offer:
    if namespace(*offer) is np:
        order = offer.wanted.nonzero()[0]
        order = order.take(np.unique(offer.time.take(order), return_index=True)[1])
    else:
        order = namespace(*offer).where(offer.wanted, fixed(offer.time), np.inf).argsort()
    return _Offer(*(gather(each, order) for each in offer))


def _causes(sample: CompetingData, knots: Knots) -> Array:
    """The causes that the functionals tell apart, and one to stand for the rest, or `inf` if there is no other."""
    xp = namespace(sample.cause, sample.weights, *knots.causes)
    seen = xp.where((sample.cause > 0) & (sample.weights > 0), sample.cause, np.inf)
    named = flattened([cause_code(each)[0] for each in knots.causes])
    if not knots.known:
        refuse_traced("`support` with your own function of competing risks", seen)
        named = join([named, np.unique(seen)])
    other = xp.where((seen[:, None] == named).any(axis=1), np.inf, seen).min()
    # There are at least two causes, even if only one is named or seen.
    unseen = xp.where((named == named[:1]).all(), 1.0 + (named == 1).any(), np.inf)
    return append(named if xp is not np else np.unique(named), xp.where(other < np.inf, other, unseen))


def _inserted(
    sample: CensoredData | CompetingData,
    table: EventTable,
    candidates: Candidates,
    offer: _Offer,
    at_risk: Array,
    knots: Knots,
    size: int | None = None,
) -> tuple[EventTable, Candidates]:
    """`table` with a row for each time of an ascending `offer`, ahead of any events there. Traced, it has `size`."""
    (time, anchor, wanted), cause, count = offer, None, len(table.time)
    # Past a censored last time, the leftover is already free. Where nobody is at risk yet, the hazard is zero.
    wanted = wanted & ((at_risk > 0) | (~table.open_ended & (earliest_tie(time) > table.last_time)))
    if isinstance(sample, CompetingData):
        causes = _causes(sample, knots)
        cause = namespace(causes).tile(causes, len(time))
        time, anchor, wanted, at_risk = (each.repeat(len(causes)) for each in (time, anchor, wanted, at_risk))
        wanted = wanted & (cause < np.inf)

    xp, own = namespace(wanted, time, table.time, table.events), np.arange(count)
    size = count + wanted.sum() if namespace(wanted) is np else size or count + len(time)
    # Spare rows repeat the last time, and stay last.
    latest = table.time.max(initial=-np.inf)
    real = xp.maximum((table.time < latest).sum() + 1, count_to_last((table.events != 0) | candidates.rows))
    position = xp.where(wanted, xp.minimum(count_before(table.time, time), real), count)
    ahead = sum_by(position, np.ones(len(time)), count).cumsum().astype(int)
    slots = join([xp.where(wanted, position + wanted.cumsum() - 1, size), xp.minimum(own + ahead, size)])
    source = sum_by(xp.minimum(slots, size), 1.0 + np.arange(len(slots)), size).astype(int)
    end = fixed(xp.maximum(latest, xp.where(wanted, time, table.last_time).max(initial=-np.inf)))

    def merge(spare: Number, added: Array, column: Array) -> Array:
        return xp.concatenate([xp.asarray(spare)[None], added, column])[source]

    merged = replace(
        table,
        time=merge(end, time, xp.where(own < real, table.time, end)),
        at_risk=merge(0.0, at_risk, table.at_risk),
        events=merge(0.0, np.zeros(len(time)), table.events),
        cause=None if cause is None or table.cause is None else merge(0.0, cause, table.cause),
    )
    anchors = merge(end, anchor, xp.where(own < real, candidates.anchor, end))
    return merged, Candidates.of(merged, merge(False, wanted, candidates.rows), anchors, candidates.dense)
