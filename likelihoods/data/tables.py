"""Risk sets: the reduction of rows to counts at each time."""

from dataclasses import field, replace
from typing import Self

import numpy as np

from likelihoods.arrays import (
    STATIC,
    Array,
    Flag,
    all_true,
    any_true,
    append,
    fixed,
    gather,
    namespace,
    prepend,
    pytree,
    sort_order,
    tail_sums,
)
from likelihoods.data.segments import positions, round_to_zero, segment_starts, segment_sums, segment_times, take
from likelihoods.data.ties import earliest_tie, latest_tie, row_at
from likelihoods.remedies import survival_past, worded
from likelihoods.status import Status, StatusCode, require
from likelihoods.tabular import Table, Tabular, named


@pytree
class Outcome:
    """What a traced risk table's counts leave out about its events, or about its censorings."""

    listed: Array
    """Whether some row has this outcome at each time, if only with a weight of zero."""
    time: Array
    """The table's times, with the derivatives of those rows."""


@pytree
class RiskTable(Tabular):
    """Weighted counts, with one row for each distinct time.

    With traced weights, a time keeps its row even if it has no weight. With traced times there are as many rows
    as the data have: the spare ones repeat the last time, with counts of zero.
    """

    time: Array
    at_risk: Array
    events: Array
    censored: Array
    _outcomes: tuple[Outcome, Outcome] | None = field(default=None, kw_only=True)

    def _table(self) -> Table:
        return Table("Risk table", named(self, "time", "at_risk", "events", "censored"), batch=self.time.shape[:-1])


@pytree
class EventTable:
    """The rows of a risk table that have an event, which is all that a likelihood for the lifetimes needs.

    In the table of traced data, events of weight zero keep their row, so that the weight has a derivative. It has no
    `events` and the true number `at_risk`, and may lie past `last_time`. If times or events are traced, spare rows
    follow, up to one for each row of the data, with nobody at risk.
    """

    time: Array
    at_risk: Array
    events: Array
    last_time: Array
    """The end of follow-up."""
    open_ended: Flag
    """Whether someone is censored at `last_time`, so that mass is left beyond it."""
    delayed: bool = field(default=False, kw_only=True, metadata=STATIC)
    """Whether subjects may enter late, so that the number at risk can rise."""
    cause: Array | None = field(default=None, kw_only=True)
    """With competing risks, the cause of each row's events. Tied causes follow one another as if in time."""
    weightless_tail: Array | None = field(default=None, kw_only=True)
    """In a traced table, whether a row of weight zero is censored at `last_time` or later."""

    @classmethod
    def without_counts(cls, time: Array, last_time: Array, open_ended: Flag, cause: Array | None = None) -> Self:
        """Only the support, which is all that it takes to make a curve."""
        return cls(time, np.zeros(()), np.zeros(()), last_time, open_ended, cause=cause)

    @property
    def survivors(self) -> Array:
        return self.at_risk - self.events

    @property
    def uncertain(self) -> Array:
        """Where the chance of an event is free. A spare row's is zero, and with nobody left, the last is one."""
        return (self.events > 0) & (self.survivors > 0)

    @property
    def censored(self) -> Array:
        """The censorings from each event time until the next, less the entries."""
        return self.survivors - append(self.at_risk, 0.0)[1:]

    def events_first(self) -> Self:
        """The same table, in which any rows with no events are spare ones, at the end."""
        if namespace(self.events) is np and self.events.all():
            return self
        return self._rows(positions(self.events != 0), self.last_time)

    def _rows(self, rows: Array, spare_time: Array) -> Self:
        return replace(
            self,
            time=take(self.time, rows, spare_time),
            at_risk=take(self.at_risk, rows, 0.0),
            events=take(self.events, rows, 0.0),
            cause=None if self.cause is None else take(self.cause, rows, 0.0),
        )

    def unbroken(self) -> StatusCode:
        """Refuse a table whose product-limit curve reaches zero while subjects are still to enter."""
        if not self.delayed:
            return Status.OK
        emptied = (self.at_risk == self.events) & (self.events > 0) & (self.time < earliest_tie(self.last_time))
        return require(~any_true(emptied), Status.UNIDENTIFIED, lambda: emptied_message(self.time[emptied][-1]))


def emptied_message(time: float) -> str:
    return worded(
        f"nobody is left at risk after time {time:.12g}, so the curve reaches zero there while later subjects are "
        "still to enter: condition on survival past it with ",
        survival_past(f"{time:.12g}"),
    )


def tabulate(time: Array, event: Array, weights: Array) -> RiskTable:
    """Reduce checked rows to a risk table."""
    xp = namespace(time, event, weights)
    order = sort_order(time)
    if xp is np and not weights.all():
        order = order[weights[order] > 0]
    time, event, weights = (gather(column, order) for column in (time, event, weights))
    starts = segment_starts(time)
    shared = take(time, starts, time[-1])
    events, censored = segment_sums(weights * event, starts), segment_sums(weights * ~event, starts)
    at_risk = tail_sums(events + censored)
    if xp is np:
        return RiskTable(shared, at_risk, events, censored)

    def outcome(members: Array) -> Outcome:
        return Outcome(segment_sums(1.0 * members, starts) > 0, segment_times(shared, time, weights, members, starts))

    everyone = segment_times(shared, time, weights, np.ones(len(time), bool), starts)
    return RiskTable(everyone, at_risk, events, censored, _outcomes=(outcome(event), outcome(~event)))


def event_rows(table: RiskTable) -> EventTable:
    """Keep the rows of `table` that have an event."""
    last = len(table.time) - 1 - (table.events + table.censored > 0)[::-1].argmax()
    if table._outcomes is None:
        every = EventTable(table.time, table.at_risk, table.events, table.time[last], table.censored[last] > 0)
        return every._rows(positions(table.events != 0), every.last_time)
    (events, censorings), xp = table._outcomes, namespace(table.time, table.events)
    open_ended = xp.asarray(table.censored)[last] > 0
    last_time = xp.where(open_ended, censorings.time, events.time)[last]
    tail = (censorings.listed & (np.arange(len(table.time)) >= last)).any() & ~open_ended
    every = EventTable(events.time, table.at_risk, table.events, last_time, open_ended, weightless_tail=tail)
    return _listed_rows(every, events.listed)


def censoring_rows(table: RiskTable, staying: Array) -> EventTable:
    """Keep the rows of `table` that have a censoring, at which only those `staying` are at risk beside them."""
    outcomes = table._outcomes and table._outcomes[::-1]
    return event_rows(RiskTable(table.time, table.censored + staying, table.censored, table.events, _outcomes=outcomes))


def _listed_rows(table: EventTable, listed: Array) -> EventTable:
    """The `listed` rows of a traced table. If there are none, a spare one carries the NaN of invalid data."""
    if namespace(listed) is not np:
        listed |= table.events != 0
        latest = namespace(listed).where(listed, fixed(table.time), -np.inf).max()
        return table._rows(
            positions(listed), namespace(listed).where(latest > table.last_time, latest, table.last_time)
        )
    if listed.any():
        return table._rows(positions(listed), table.last_time)
    nothing = 0 * table.events[:1]
    cause = None if table.cause is None else np.zeros(1)
    return replace(table, time=table.last_time[None], at_risk=nothing, events=nothing, cause=cause)


def split_by_cause(table: EventTable, time: Array, cause: Array, event: Array, weights: Array) -> EventTable:
    """`table`, with a row for each cause of the events at each time.

    With no censoring between them, the rows of one time have the likelihood of competing risks.
    """
    concrete = namespace(time, cause, weights) is np
    if concrete:
        kept = positions(event & (weights > 0))
        time, cause, event, weights = (column.take(kept) for column in (time, cause, event, weights))
        if len(time) == 0:
            return replace(table, cause=cause)
    row = row_at(fixed(table.time), fixed(time))
    xp = namespace(row, cause, event)
    order = xp.lexsort((cause, row))
    row, time, cause, event, weights = (gather(column, order) for column in (row, time, cause, event, weights))
    starts = positions(prepend(True, (row[1:] != row[:-1]) | (cause[1:] != cause[:-1])))
    events, row = segment_sums(weights * event, starts), take(row, starts, len(table.time) - 1)
    to_come, next_time = tail_sums(append(events, 0.0)), xp.searchsorted(row, row, side="right")
    from_later_causes = to_come[1:] - gather(to_come, next_time)
    if not concrete:
        seen = tail_sums(append(1.0 * (events > 0), 0.0))
        from_later_causes = round_to_zero(from_later_causes, seen[1:] == gather(seen, next_time))
    split = replace(
        table,
        time=segment_times(take(table.time, row, 0.0), time, weights, event, starts),
        at_risk=take(table.survivors, row, 0.0) + from_later_causes + events,
        events=events,
        cause=take(cause, starts, 0.0),
    )
    return split if concrete else _listed_rows(split, segment_sums(1.0 * event, starts) > 0)


def count_rows(time: np.ndarray, event: np.ndarray) -> RiskTable:
    """`tabulate`, several times faster, for rows of weight one and no negative time."""
    time, event = _sort_rows(time, event)
    starts = segment_starts(time)
    seen = np.add.accumulate(prepend(False, event), dtype=np.uint32)
    seen = append(seen.take(starts), seen[-1])
    at_risk, events = float(len(time)) - starts, (seen[1:] - seen[:-1]).astype(float)
    censored = at_risk - events
    censored[:-1] -= at_risk[1:]
    return RiskTable(time.take(starts), at_risk, events, censored)


def count_events(time: np.ndarray, event: np.ndarray) -> EventTable:
    """`event_rows(count_rows(...))`, without the rows that it would drop, since fresh memory is half of the cost."""
    time, event = _sort_rows(time, event)
    follows = prepend(False, time[1:] <= latest_tie(time[:-1]))
    last = -1 - follows[::-1].argmin()
    last_time, open_ended, total = time[last], ~all_true(event[last:]), float(len(time))
    if tied := any_true(follows):  # the first row of each tie takes all of its events
        firsts = positions(follows[1:] > follows[:-1])
        counts = np.add.reduceat(event & follows, firsts, dtype=np.uint32) + event[firsts]
        event[firsts] = counts > 0
        event &= ~follows
    rows = positions(event)
    time = time.take(rows)
    events = np.ones(len(rows))
    if tied:
        events[rows.searchsorted(firsts[counts > 0])] = counts[counts > 0]
    return EventTable(time, total - rows, events, last_time, open_ended)


def _sort_rows(time: np.ndarray, event: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # Floats that are not negative sort as their bits do, and the idle sign bit leaves room for the event flag.
    key = time.view(np.uint64) << 1
    key |= event
    key.sort()
    event = (key.astype(np.uint8) & 1).view(bool)
    key >>= 1
    return key.view(float), event
