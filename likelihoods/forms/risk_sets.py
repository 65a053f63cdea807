"""Who is at risk at each event time, and sums over those sets in which nothing is ever subtracted.

A difference of running sums loses every digit once one huge row has come and gone. So a row's span of times is
cut into blocks, one for each binary digit of its length, and a block is handed down to its two halves.
"""

from collections.abc import Callable
from dataclasses import field
from typing import Self

import jax.numpy as jnp
import numpy as np

from likelihoods.arrays import STATIC, Array, namespace, pytree, repeat, tail_sums, traced
from likelihoods.data.observations import CensoredData
from likelihoods.data.ties import count_through
from likelihoods.groups import pick, sum_by


@pytree
class Spans:
    """For each of n rows, those of `size` points that it covers: from `first` to `stop - 1`."""

    first: Array
    stop: Array
    size: int = field(metadata=STATIC)
    levels: int = field(metadata=STATIC)
    """Every span is shorter than 2 to this power."""

    @staticmethod
    def between(first: Array, stop: Array, size: int) -> "Spans":
        longest = size if traced(first, stop) else int((stop - first).max())
        return Spans(first, stop, size, max(longest.bit_length(), 1))

    def blocks(self, level: int) -> Array:
        """Where each row's block of 2**level points starts, or `size` if it has none."""
        length, width = self.stop - self.first, 1 << level
        return namespace(length, level).where(length & width, self.first + (length & (width - 1)), self.size)

    def totals(self, values: Array) -> Array:
        """From (..., n) values of the rows to (..., size) sums over the rows that cover each point."""

        def hand_down(step: int, sums: Array) -> Array:
            level = self.levels - 1 - step
            # The blocks that would wrap around are empty.
            halves = sums + namespace(sums, level).roll(sums, 1 << level, -1)
            return halves + sum_by(self.blocks(level), values, self.size)

        return repeat(self.levels, hand_down, np.zeros((*values.shape[:-1], self.size)), self, values)

    def accumulate(self, jumps: Array) -> Array:
        """The transpose of `totals`: from (..., size) values at the points to (..., n) sums over each row's span."""

        def double(level: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
            sums, blocks = state
            doubled = blocks + namespace(blocks, level).roll(blocks, -(1 << level), -1)
            return sums + pick(blocks, self.blocks(level)), doubled

        start = np.zeros((*jumps.shape[:-1], len(self.stop))), 1.0 * jumps
        return repeat(self.levels, double, start, self, jumps)[0]


@pytree
class RiskSets:
    """The m distinct event times of each stratum, end to end, and the n rows, which are in input order.

    Traced data have spare times at the very end, with no events. A row of weight zero is in no set unless `idle`.
    """

    time: Array
    events: Array
    """The weight of the events at each time."""
    starts: Array
    """Stratum k has the times from `starts[k]` to `starts[k + 1] - 1`."""
    spans: Spans
    """The times at which each row is at risk."""
    own: Array
    """The position in `time` of each row's event, or m if it has none."""
    idle: Array | None
    """The rows whose traced weight is zero, which keep their sets so that it has a derivative; `None` if untraced."""
    nested: bool = field(metadata=STATIC)
    """Whether there is neither entry nor a second stratum, so that each set holds the next."""

    @classmethod
    def of(cls, data: CensoredData, stratum: Array | None = None, strata: int = 1) -> Self:
        """`stratum` numbers each row's stratum from 0 to `strata - 1`."""
        idle = data.weights == 0 if data.padded and traced(data.weights) else None
        table = data.event_table.events_first() if idle is None else data.event_table
        xp = jnp if traced(data.time, data.weights, table.time, stratum) else np
        time = xp.asarray(table.time)
        if idle is None:
            counted, known = data.weights != 0, (table.events != 0).sum()
        else:
            counted, known = True, 1 + (time < time[-1]).sum()
        event = data.event & counted
        stop = xp.minimum(_rank(time, data.time), known)
        first = xp.zeros_like(stop) if data.entry is None else xp.minimum(_rank(time, data.entry), stop - event)
        starts = xp.asarray([0, known])
        if stratum is not None and len(time):
            # One integer key orders the events by stratum and then by time.
            stride = len(time)
            base, end = stratum * stride, strata * stride
            if xp is np:
                keys = np.unique((base + stop - 1)[event])
            else:
                keys = jnp.unique(jnp.where(event, base + stop - 1, end), size=len(stop), fill_value=end)
            first, stop, starts = (
                _search(keys, at) for at in (base + first, base + stop, stride * np.arange(strata + 1))
            )
            time = time[keys % stride]
        own, spans = xp.where(event, stop - 1, len(time)), Spans.between(first * counted, stop * counted, len(time))
        events = table.events if stratum is None else sum_by(own, data.weights, len(time))
        return cls(time, events, starts, spans, own, idle, stratum is None and data.entry is None)

    def totals(self, values: Array) -> Array:
        """From (..., n) values of the rows to (..., m) sums over each risk set. Weights are not applied."""
        if not self.nested:
            return self.spans.totals(values)
        return tail_sums(sum_by(self.spans.stop, values, len(self.time) + 1)[..., 1:])

    def accumulate(self, jumps: Array) -> Array:
        """The transpose of `totals`: from (..., m) to (..., n) sums over the times at which each row is at risk."""
        if not self.nested:
            return self.spans.accumulate(jumps)
        xp = namespace(jumps, self.spans.stop)
        sums = xp.concatenate([np.zeros((*jumps.shape[:-1], 1)), jumps], axis=-1).cumsum(-1)
        return sums.take(self.spans.stop, axis=-1)

    def event_totals(self, values: Array) -> Array:
        """From (..., n) values of the rows to (..., m) sums over the events at each time."""
        return sum_by(self.own, values, len(self.time))

    def totals_and_events(self, values: Array) -> tuple[Array, Array]:
        """`totals` and `event_totals`, which nested sets give in one pass."""
        size = len(self.time)
        if not self.nested:
            return self.spans.totals(values), self.event_totals(values)
        leaving = sum_by(self.spans.stop + size * (self.own < size), values, 2 * size + 1)
        failing = leaving[..., size + 1 :]
        return tail_sums(leaving[..., 1 : size + 1] + failing), failing


def _rank(grid: Array, time: Array) -> Array:
    return _search(grid, time, count_through)


def _search(grid: Array, keys: Array, count: Callable[[Array, Array], Array] | None = None) -> Array:
    """`count(grid, keys)`, by default of the points before each key. NumPy is much faster at it in order."""
    xp = namespace(grid, keys)
    count = count or xp.searchsorted
    if xp is jnp or len(grid) < 16:
        return count(grid, keys)
    order, counts = np.argsort(keys), np.empty(len(keys), int)
    counts[order] = count(grid, np.asarray(keys)[order])
    return counts
