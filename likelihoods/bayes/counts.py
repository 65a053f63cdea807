"""The data's counts between the times of a grid."""

from likelihoods.arrays import Array, append, namespace, tail_sums
from likelihoods.data.tables import RiskTable, count_before, latest_tie


def counts_between(table: RiskTable, grid: Array) -> tuple[Array, Array]:
    """The survivors of each (start, end] along the last axis, and its events. Those censored at `end` survive it."""
    xp = namespace(table.time, table.at_risk, grid)
    time, at_risk, events = (xp.asarray(column) for column in (table.time, table.at_risk, table.events))
    first = count_before(time, grid)
    row = xp.minimum(first, len(time) - 1)
    events_at = events[row] * (time[row] <= latest_tie(grid))
    within = first == row
    survivors = (at_risk[row] - events_at) * within
    later = append(tail_sums(events), 0.0)[first + (within & (events_at > 0))]
    return survivors[..., 1:], later[..., :-1] - later[..., 1:]


def merge(*times: Array) -> Array:
    """Ascending arrays of times as one, in which ties are repeated."""
    some = [time for time in times if len(time)]
    xp = namespace(*times)
    return some[0] if len(some) == 1 else xp.sort(xp.concatenate(times))


def distinct(time: Array) -> Array:
    """Concrete ascending times, with one for each tie."""
    return time[append(latest_tie(time[:-1]) < time[1:], True)] if len(time) else time
