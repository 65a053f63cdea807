"""The data's counts between the times of a grid."""

from dataclasses import replace

from likelihoods.arrays import Array, append, namespace, pytree, tail_sums, traced
from likelihoods.data.entries import Entries
from likelihoods.data.observations import CensoredData
from likelihoods.data.ties import count_before, latest_tie


@pytree
class Counts:
    """The exits and the entries. Counts that a grid looks up end with a zero, for the times after the last."""

    time: Array
    remaining: Array
    """Those who have not left before each time, whether or not they have entered."""
    events: Array
    events_to_come: Array
    censored: Array
    entries: Entries | None

    @classmethod
    def of(cls, data: CensoredData) -> "Counts":
        # The number at risk changes between the rows too, so entries are counted later, on each grid.
        exits = data if data.entries is None else replace(data, entries=None, padded=traced(data.weights))
        table = exits.table
        events = append(table.events, 0.0)
        return cls(table.time, append(table.at_risk, 0.0), events, tail_sums(events), table.censored, data.entries)

    def between(self, grid: Array) -> tuple[Array, Array]:
        """The survivors and events of each (start, end] along the last axis.

        Those censored at `end` survive it, and those who enter at `end` have no part in it.
        """
        xp = namespace(self.time, self.remaining, grid)
        row = count_before(self.time, grid)
        tied = (xp.take(self.time, row, mode="clip") <= latest_tie(grid)) & (row < len(self.time))
        events = xp.asarray(self.events)[row] * tied
        survivors = xp.asarray(self.remaining)[row] - events
        if self.entries is not None:
            survivors = self.entries.present(survivors, grid)
        later = xp.asarray(self.events_to_come)[row + tied]
        return survivors[..., 1:], later[..., :-1] - later[..., 1:]


def merge(*times: Array) -> Array:
    """Ascending arrays of times as one, in which ties are repeated."""
    some = [time for time in times if len(time)]
    xp = namespace(*times)
    return some[0] if len(some) == 1 else xp.sort(xp.concatenate(times), stable=True)  # NumPy's merges runs


def distinct(time: Array) -> Array:
    """Concrete ascending times, with one for each tie."""
    return time[append(latest_tie(time[:-1]) < time[1:], True)] if len(time) else time
