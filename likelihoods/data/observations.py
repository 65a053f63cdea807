"""Right-censored observations."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np

from likelihoods.arrays import Array, ArrayLike, Flag, append, namespace
from likelihoods.data.columns import check_rows, column, number
from likelihoods.data.entries import Entries
from likelihoods.data.indexes import shared_index
from likelihoods.data.labels import marked_events
from likelihoods.data.sample import (
    NO_FIXED_TIMES,
    Sample,
    check_entry,
    check_weights,
    of_scheme,
    optional_column,
    read_only,
    unit_weights,
)
from likelihoods.data.tables import (
    EventTable,
    RiskTable,
    censoring_rows,
    count_events,
    count_rows,
    event_rows,
    tabulate,
)
from likelihoods.data.ties import earliest_tie, latest_tie
from likelihoods.remedies import option, worded
from likelihoods.tabular import Table

PSEUDO_COUNT = 1e-6
_LEAVES = ("time", "event", "weights", "entry", "entries", "event_table", "table", "censoring_table")


@jax.tree_util.register_pytree_node_class
@dataclass(frozen=True, eq=False)
class CensoredData(Sample):
    """One right-censored sample, made by `censored` or `parse`."""

    scheme: ClassVar[str] = "right-censored"
    instead: ClassVar[str] = "make them with `competing_risks` or `interval_censored`, whichever it needs"

    time: Array
    event: Array
    weights: Array
    entry: Array | None
    entries: Entries | None
    event_table: EventTable
    padded: bool
    """Whether the rows were traced, so that the tables may have rows with no counts."""

    @cached_property
    def table(self) -> RiskTable:
        """The risk table, which few jobs need."""
        plain = not self.padded and self.time.min() >= 0 and (self.weights == 1).all()
        rows = self.time, self.event
        table = count_rows(*rows) if plain else tabulate(*rows, self.weights)
        return read_only(table if self.entries is None else self.entries.delay_rows(table))

    @cached_property
    def censoring_table(self) -> EventTable:
        """The counts for the censoring times. Events come first at a tie, so they are not at risk of it."""
        table, lifetimes = self.table, self.event_table
        leaving = table.events + table.censored
        staying = table.at_risk - leaving if lifetimes.delayed else append(table.at_risk[1:], 0)
        rows = censoring_rows(table, staying)
        counted = replace(lifetimes, time=rows.time, at_risk=rows.at_risk, events=rows.events)
        return read_only(replace(counted, open_ended=~lifetimes.open_ended))

    @property
    def event_times(self) -> Array:
        """The distinct times with an event, ascending."""
        return self.unpadded(self.event_table).time

    @property
    def censoring_times(self) -> Array:
        """The distinct times with a censoring, ascending."""
        return self.unpadded(self.censoring_table).time

    def given_survival_past(self, t: ArrayLike) -> "CensoredData":
        """The same rows as evidence on the lifetime given that it exceeds `t`.

        >>> lk.kaplan_meier(lk.parse("1, 2, 3+, 4").given_survival_past(1)).survival([1, 2]).round(3)
        array([1.   , 0.667])
        """
        start = number("t", t)
        rows = self._entering_at(start, self.time > latest_tie(start))
        return censored(self.time, self.event, **rows).indexed_by(self.row_index)

    def resampled(self, counts: Array) -> "CensoredData":
        # Those censored at the end of a resample end as the data do. That leaves the resample's curve as it is,
        # and puts its leftover mass where the data's goes.
        xp, table = namespace(self.time, self.event, counts), self.event_table
        last_event = xp.where(self.event & (counts > 0), self.time, -np.inf).max()
        moved = ~self.event & (counts > 0) & (self.time >= earliest_tie(last_event))
        time, event = xp.where(moved, table.last_time, self.time), self.event | (moved & ~table.open_ended)
        entry = self.entry
        if entry is not None:
            # A pseudo-count that is at risk throughout keeps the curve above zero, and the statistic defined.
            time, event = append(time, table.last_time), append(event, ~table.open_ended)
            entry, counts = append(entry, -np.inf), append(counts, PSEUDO_COUNT)
        data = censored(time, event, entry=entry, weights=counts)
        return replace(data, event_table=replace(data.event_table, last_time=table.last_time))

    def unpadded(self, table: EventTable) -> EventTable:
        """One of the data's tables, which must have no spare rows."""
        if self.padded:
            raise ValueError(NO_FIXED_TIMES)
        return table

    def __repr__(self) -> str:
        if not isinstance(self.time, np.ndarray) or self.padded:
            return f"CensoredData(time={self.time})"
        return f"CensoredData(rows={len(self.time)}, events={self.event_table.events.sum():g})"

    def tree_flatten(self) -> tuple[tuple[Any, ...], bool]:
        # The cached tables go along, since a transformation could not work out their lengths.
        return tuple(getattr(self, name) for name in _LEAVES), self.padded

    @classmethod
    def tree_unflatten(cls, padded: bool, leaves: tuple[Any, ...]) -> Self:
        data = object.__new__(cls)
        vars(data).update(zip(_LEAVES, leaves, strict=True), padded=padded)
        return data

    def _table(self) -> Table:
        return self._rows("time", "event")


def censored(
    time: ArrayLike,
    event: ArrayLike | None = None,
    *,
    event_value: Any = None,
    entry: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> CensoredData:
    """Right-censored data.

    `event` is 1 or true where the event was seen and 0 or false where the time is censored;
    `None` means that all were seen. For other codes, give the `event_value`, or a list of them.
    Durations are taken in days. `weights` count as repeated rows, and may be fractional.
    With delayed `entry`, a subject is at risk on (entry, time].

    Bad rows raise `ValueError`. Traced rows cannot, so everything computed from them is NaN.

    >>> censored([3, 6, 2.2, 8, 12], [0, 1, 1, 0, 1]).event_times
    array([ 2.2,  6. , 12. ])
    """
    index = shared_index({"time": time, "event": event, "entry": entry, "weights": weights})
    times = column("time", time).astype(float, copy=False)
    if len(times) == 0:
        raise ValueError("time is empty: there are no observations")
    if event_value is not None:
        event = marked_events(event, event_value, len(times))
    events = np.ones(len(times), bool) if event is None else column("event", event, len(times))
    counts, starts = optional_column("weights", weights, len(times)), optional_column("entry", entry, len(times))

    valid = _check(times, events) & check_weights(counts) & check_entry(starts, times)
    events = events.astype(bool, copy=False)
    padded = namespace(times, events, counts, starts) is jnp
    plain = counts is None and not padded and times.min() >= 0
    entries = None if starts is None else Entries.of(starts, counts)
    if counts is None:
        counts = unit_weights(len(times))
    if padded:
        counts = counts * jnp.where(valid, 1.0, jnp.nan)
    table = count_events(times, events) if plain else event_rows(tabulate(times, events, counts))
    if entries is not None:
        table = entries.delay_events(table)
    data = CensoredData(*read_only((times, events, counts, starts, entries, table)), padded)
    if padded:
        data.tree_flatten()  # makes the lazy tables now: cached by an inner transformation, they would leak
    return data.indexed_by(index)


def _check(time: Array, event: Array) -> Flag:
    remedy = "times must be finite; censor a subject with no event at the last follow-up"
    valid = check_rows("time", time, namespace(time).isfinite(time), remedy)
    if event.dtype != bool:
        remedy = worded(
            "use 1 for an event and 0 for a censored time, or say which value is the event with ", option("event_value")
        )
        valid &= check_rows("event", event, (event == 0) | (event == 1), remedy)
    return valid


def check_sample(data: Any, caller: str) -> CensoredData:
    """Refuse anything that is not one right-censored sample."""
    return of_scheme(data, caller, CensoredData)


def risk_table(data: CensoredData) -> RiskTable:
    """The numbers at risk, with an event and censored, at each distinct time.

    >>> risk_table(censored([2, 1, 1, 3], [1, 0, 1, 0])).at_risk
    array([4., 2., 1.])
    """
    return check_sample(data, "risk_table").table
