"""Delayed entry: who has yet to join the risk set."""

from dataclasses import replace
from typing import Self, TypeVar

import numpy as np

from likelihoods.arrays import Array, append, namespace, prepend, pytree, sort_order, tail_sums
from likelihoods.data.segments import round_to_zero
from likelihoods.data.tables import EventTable, RiskTable
from likelihoods.data.ties import count_before
from likelihoods.tolerances import ROUND_OFF

Table = TypeVar("Table", bound=EventTable)


@pytree
class Entries:
    """The times of entry, ascending."""

    time: Array
    weights: Array | None
    """`None` if each is one."""

    @classmethod
    def of(cls, entry: Array, weights: Array | None) -> Self:
        xp = namespace(entry, weights)
        if weights is None:
            return cls(xp.sort(entry), None)
        order = sort_order(entry)
        return cls(xp.asarray(entry)[order], xp.asarray(weights)[order])

    def present(self, staying: Array, at: Array) -> Array:
        """The weight `staying` past each time `at`, less that of those who have not entered before it."""
        entered = count_before(self.time.astype(at.dtype, copy=False), at)
        if self.weights is None:
            return (staying + (entered - len(self.time))).clip(min=0)
        xp = namespace(entered, self.weights)
        waiting = xp.asarray(tail_sums(append(self.weights, 0.0)))[entered]
        # Whether anyone is left decides whether the curve reaches zero, so round-off must not.
        lightest, present = xp.where(self.weights > 0, self.weights, np.inf).min(), staying - waiting
        return round_to_zero(present, present <= xp.maximum(lightest / 2, ROUND_OFF * waiting))

    def entered_before(self, at: np.ndarray) -> np.ndarray:
        """The weight that has entered before each time `at`."""
        entered = count_before(self.time, at)
        return 1.0 * entered if self.weights is None else prepend(0.0, self.weights.cumsum())[entered]

    def delay_events(self, table: Table) -> Table:
        """`table`, which counts everyone from the start, without those who have yet to enter."""
        return replace(table, at_risk=table.events + self.present(table.survivors, table.time), delayed=True)

    def delay_rows(self, table: RiskTable) -> RiskTable:
        staying = self.present(append(table.at_risk[1:], 0.0), table.time)
        return replace(table, at_risk=table.events + table.censored + staying)
