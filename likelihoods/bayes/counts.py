"""The data's counts between the times of a grid."""

from likelihoods.arrays import Array, append, namespace, pytree, tail_sums
from likelihoods.data.tables import RiskTable, count_before, latest_tie


@pytree
class Counts:
    """A risk table whose counts end with a row of zeros, for the times after the last."""

    time: Array
    at_risk: Array
    events: Array
    events_to_come: Array

    @classmethod
    def of(cls, table: RiskTable) -> "Counts":
        events = append(table.events, 0.0)
        return cls(table.time, append(table.at_risk, 0.0), events, tail_sums(events))

    def between(self, grid: Array) -> tuple[Array, Array]:
        """The survivors and events of each (start, end] along the last axis. Those censored at `end` survive it."""
        xp = namespace(self.time, self.at_risk, grid)
        row = count_before(self.time, grid)
        tied = xp.take(self.time, row, mode="clip") <= latest_tie(grid)
        events = xp.asarray(self.events)[row] * tied
        survivors = xp.asarray(self.at_risk)[row] - events
        later = xp.asarray(self.events_to_come)[row + (events > 0)]
        return survivors[..., 1:], later[..., :-1] - later[..., 1:]


def merge(*times: Array) -> Array:
    """Ascending arrays of times as one, in which ties are repeated."""
    some = [time for time in times if len(time)]
    xp = namespace(*times)
    return some[0] if len(some) == 1 else xp.sort(xp.concatenate(times))


def distinct(time: Array) -> Array:
    """Concrete ascending times, with one for each tie."""
    return time[append(latest_tie(time[:-1]) < time[1:], True)] if len(time) else time
