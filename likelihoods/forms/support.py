"""The data as counts at the points where a likelihood has its parameters."""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from likelihoods.arrays import Array, ArrayLike, Number, as_floats, namespace, prepend, pytree, tail_sums
from likelihoods.data.columns import check_rows
from likelihoods.data.observations import CensoredData
from likelihoods.data.tables import EventTable
from likelihoods.data.ties import count_before, count_through, latest_tie
from likelihoods.groups import totals_by_point


@pytree
class Counts(EventTable):
    """An event table with one row for each point of a support, whether or not it has an event."""

    stray: Number
    """The weight of the events at no point of the support."""
    entrants: tuple[Array, Array] | None = None
    """For each row, the number of points that it enters too late for, and its weight."""


def counts_of(table: EventTable) -> Counts:
    """The counts at the table's own times."""
    return Counts(**vars(table), stray=0.0)


def lifetime_counts(data: CensoredData, support: ArrayLike | None) -> Counts:
    """The counts for F, on `support` or else on the event times."""
    if support is not None:
        return lifetimes_on(data, checked_support("support", support))
    return counts_of(data.unpadded(data.event_table))


def censoring_counts(data: CensoredData, support: ArrayLike | None) -> Counts:
    """The counts for G, on `support` or else on the censoring times."""
    if support is not None:
        return censorings_on(data, checked_support("censoring_support", support))
    return counts_of(data.unpadded(data.censoring_table))


def lifetimes_on(data: CensoredData, points: Array) -> Counts:
    """The counts for F on ascending `points`, where a repeated point has no events."""
    return _count(data, points, of_censoring=False)


def censorings_on(data: CensoredData, points: Array) -> Counts:
    """The counts for G on ascending `points`. Events come first, so are not at risk at their own time."""
    return _count(data, points, of_censoring=True)


def _count(data: CensoredData, points: Array, *, of_censoring: bool) -> Counts:
    table, time = data.table, data.table.time.astype(points.dtype)
    before, through = count_before(points, time), count_through(points, time)
    # The `others` at each time were at risk at the first `reached` of the points.
    events, others, reached = (
        (table.censored, table.events, before) if of_censoring else (table.events, table.censored, through)
    )
    placed, ends = through > before, data.event_table
    hits = totals_by_point(events * placed, before + 1, len(points))
    at_risk = tail_sums(hits + totals_by_point(others, reached, len(points)))
    hits = namespace(points, hits).where(namespace(points).isnan(points), np.nan, hits)
    counts = Counts(points, at_risk, hits, ends.last_time, ends.open_ended ^ of_censoring, (events * ~placed).sum())
    return counts if data.entries is None else data.entries.delay_events(counts)


def with_entrants(counts: Counts, data: CensoredData) -> Counts:
    """`counts` with what the sub-survival likelihood needs to know of delayed entry."""
    if data.entry is None:
        return counts
    return replace(counts, entrants=(count_through(counts.time, data.entry.astype(counts.time.dtype)), data.weights))


@pytree
class Subjects:
    """The rows in input order, for parameters that differ among them."""

    reached: Array
    """The number of points at which each row is at risk, counting those before its entry."""
    missed: Array
    """The number of points before its entry."""
    event: Array
    weights: Array


def subjects_on(data: CensoredData, counts: Counts) -> Subjects:
    reached = count_through(counts.time, data.time.astype(counts.time.dtype))
    missed = 0 * reached if data.entry is None else count_through(counts.time, data.entry.astype(counts.time.dtype))
    return Subjects(reached, missed, data.event, data.weights)


def by_subject(counts: Counts, subjects: Subjects) -> Counts:
    """`counts` split into one row for each subject."""
    points = jnp.arange(len(counts.time))
    still_ahead = subjects.reached[:, None] - 1 - points
    exposed = (still_ahead >= 0) & (points >= subjects.missed[:, None])
    at_risk = jnp.where(jnp.isnan(counts.time), jnp.nan, subjects.weights[:, None] * exposed)
    return replace(counts, at_risk=at_risk, events=at_risk * subjects.event[:, None] * (still_ahead == 0))


def checked_support(argument: str, support: ArrayLike) -> Array:
    """`support` as an array. A traced one that is not valid cannot raise, so it is NaN."""
    points = keeping_precision(argument, support)
    if points.ndim != 1:
        raise ValueError(f"{argument} must be one column of times, but its shape is {points.shape}")
    xp = namespace(points)
    points = xp.asarray(points, jax.dtypes.canonicalize_dtype(points.dtype))
    valid = check_rows(argument, points, xp.isfinite(points), "times must be finite")
    rising = points > prepend(-np.inf, latest_tie(points))[:-1]
    valid &= check_rows(argument, points, rising, "times must be ascending, and distinct by a relative 1e-10")
    return xp.where(valid, points, np.nan)


def checked_parameters(argument: str, values: ArrayLike, counts: Any, subjects: int | None = None) -> Array:
    """`values` as an array with one entry for each point, or with a row of those for each of `subjects`."""
    array, size = keeping_precision(argument, values), len(counts.time)
    if array.shape not in [(size,), (subjects, size)]:
        or_rows = "" if subjects is None else f", or a row of them for each of the {subjects} subjects"
        raise ValueError(
            f"{argument} has shape {array.shape} but its support has length {size}: "
            f"give one entry for each point{or_rows}"
        )
    return array


def checked_pair(names: str, pair: Any) -> tuple[Any, Any]:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise ValueError(f"the parameters must be the pair ({names})")
    return pair[0], pair[1]


def keeping_precision(argument: str, values: Any) -> Array:
    """`as_floats`, except that an array of floats keeps its precision."""
    if isinstance(values, (np.ndarray, jnp.ndarray)) and jnp.issubdtype(values.dtype, jnp.floating):
        return values
    try:
        return as_floats(values)
    except (TypeError, ValueError):
        raise ValueError(f"{argument} must be an array of numbers, not this {type(values).__name__}") from None
