"""Turnbull's innermost intervals, which can hold the mass of interval-censored rows."""

from dataclasses import field

import numpy as np

from likelihoods.arrays import STATIC, Array, namespace, prepend, pytree
from likelihoods.data.ties import latest_tie

# The order of the ends at one time: an exact time opens just before it, and (t, ...] just after it.
_OPENS_BEFORE, _CLOSES, _OPENS_AFTER = range(3)


@pytree
class IntervalTable:
    """The Turnbull intervals, and the range of them that each row covers.

    Each is a left end whose next end is a right end (Turnbull 1976) or an entry (Frydman 1994).
    """

    left: Array
    right: Array
    """Ascending, and equal to `left` for an exact time."""
    first: Array
    stop: Array
    """A row covers the intervals from `first` to `stop - 1`. Rows that have no weight or say nothing are left out."""
    weights: Array
    entering: Array | None
    """With delayed entry, the weight of the rows for which each interval is the first after their entry."""
    last_time: Array
    """The largest finite end."""
    open_ended: bool = field(metadata=STATIC)
    """Whether the last interval ends at `inf`, so that its mass is the leftover."""

    @property
    def time(self) -> Array:
        """The finite right ends."""
        return self.right[: len(self.right) - self.open_ended]


def known_survival(left: Array, entry: Array | None) -> Array:
    """The left ends, raised to the entries."""
    return left if entry is None else namespace(left, entry).maximum(left, entry)


def informative(left: Array, right: Array, entry: Array | None) -> Array:
    """Whether each row rules out any time that its entry does not."""
    return (right < np.inf) | (left > (-np.inf if entry is None else latest_tie(entry)))


def tabulate_intervals(
    left: np.ndarray, right: np.ndarray, weights: np.ndarray, entry: np.ndarray | None
) -> IntervalTable:
    kept = informative(left, right, entry) & (weights > 0)
    columns = [known_survival(left, entry), right] + ([] if entry is None else [entry])
    if not kept.all():
        rows = kept.nonzero()[0] if kept.any() else [weights.argmax()]
        columns, weights = [values[rows] for values in columns], weights[rows]
    times, ranks = distinct_ranks(np.concatenate(columns))

    # Each distinct time has a slot for each kind of end.
    slots = 3 * ranks.reshape(len(columns), -1)
    opens, closes = slots[0], slots[1:]
    opens += np.where(opens >= closes[0], _OPENS_BEFORE, _OPENS_AFTER)
    closes += _CLOSES
    taken, closing = np.zeros((2, 3 * len(times)), bool)
    taken[slots] = closing[closes] = True
    ends = taken.nonzero()[0]
    closing = closing.take(ends)
    innermost = (closing[1:] > closing[:-1]).nonzero()[0]
    opened, shut = ends.take(innermost), ends.take(innermost + 1)

    closed = np.zeros(len(taken), np.int32)
    closed[shut] = 1
    first, stop, *entered = closed.cumsum(out=closed).take(slots).astype(np.intp)
    # A chain of near-ties can join an entry to its own exact time.
    entering = np.bincount(np.minimum(entered[0], first), weights, len(innermost)) if entered else None
    lefts, rights = times.take(opened // 3), times.take(shut // 3)
    last_time = times[-1 - (times[-1] == np.inf)]
    open_ended = bool(rights[-1] == np.inf)
    return IntervalTable(lefts, rights, first, stop, weights, entering, last_time, open_ended)


def distinct_ranks(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct times among `values`, ascending, and the rank of each value among them."""
    # Censoring repeats the least value and infinity, often in half of the ends, and those need no sorting.
    least, endless = values == values.min(), values == np.inf
    inner = (~(least | endless)).nonzero()[0]
    order = np.concatenate(
        [least.nonzero()[0], inner.take(values.take(inner).argsort()), (endless & ~least).nonzero()[0]]
    )
    values = values.take(order)
    fresh = prepend(True, values[1:] > latest_tie(values[:-1]))
    ranks = np.empty_like(order)
    ranks[order] = fresh.cumsum() - 1
    return values.compress(fresh), ranks
