"""Competing risks as an F-form, in which each time's causes follow one another with no censoring between."""

from dataclasses import replace

from likelihoods.arrays import Array, ArrayLike, namespace, tail_sums, traced
from likelihoods.data.causes import CompetingData
from likelihoods.data.ties import count_before, count_through
from likelihoods.forms.support import Counts, keeping_precision
from likelihoods.groups import totals_by_point


def by_cause(masses: ArrayLike, data: CompetingData, overall: Counts) -> tuple[Array, Counts]:
    """`masses`, which has a row for each cause, and the `overall` counts, with one entry for each time and cause."""
    rows, table, size = keeping_precision("masses", masses), data.event_table, len(overall.time)
    cause, xp = table.cause, namespace(overall.at_risk, table.events, table.cause)
    assert cause is not None
    if rows.ndim != 2 or rows.shape[1] != size or not (traced(cause) or len(rows) >= cause.max(initial=1)):
        raise ValueError(
            f"masses has shape {rows.shape}: give one row for each cause from 1 up, "
            f"with an entry for each of the {size} points of the support"
        )
    time = table.time.astype(overall.time.dtype)
    before = count_before(overall.time, time)
    placed = (count_through(overall.time, time) > before) & (cause <= len(rows))
    position = xp.where(placed, before * len(rows) + cause.astype(int), 0)
    events = totals_by_point(table.events, position, rows.size).reshape(size, len(rows))
    at_risk = overall.survivors[:, None] + tail_sums(events)
    stray = (table.events * ~placed).sum()
    counts = replace(overall, time=overall.time.repeat(len(rows)), at_risk=at_risk.ravel(), events=events.ravel())
    return rows.T.ravel(), replace(counts, stray=stray)
