"""Right-censored observations."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from likelihoods.arrays import Array, T, append, expect_temporaries, namespace, traced
from likelihoods.data.columns import check_rows, column
from likelihoods.data.tables import EventTable, RiskTable, count_events, count_rows, event_rows, tabulate

_ONE = np.float64(1).tobytes()
"""Unit weights are a view of this, which takes no memory."""
_LEAVES = ("time", "event", "weights", "event_table", "table", "censoring_table")


@jax.tree_util.register_pytree_node_class
@dataclass(frozen=True, eq=False)
class CensoredData:
    """One sample, made by `censored` or `parse`. `time`, `event` and `weights` are in input order."""

    time: Array
    event: Array
    weights: Array
    event_table: EventTable
    padded: bool
    """Whether the rows were traced, so that the tables have spare rows."""

    @cached_property
    def table(self) -> RiskTable:
        """The risk table, which few jobs need."""
        plain = not self.padded and self.time.min() >= 0 and (self.weights == 1).all()
        rows = self.time, self.event
        return _read_only(count_rows(*rows) if plain else tabulate(*rows, self.weights))

    @cached_property
    def censoring_table(self) -> EventTable:
        """The counts for the censoring times. Events come first at a tie, so they are not at risk of it."""
        table, lifetimes = self.table, self.event_table
        exposed = table.censored + append(table.at_risk[1:], 0)
        rows = event_rows(RiskTable(table.time, exposed, table.censored, table.events))
        return _read_only(replace(rows, last_time=lifetimes.last_time, open_ended=~lifetimes.open_ended))

    @property
    def event_times(self) -> Array:
        """The distinct times with an event, ascending."""
        return self._fixed(self.event_table).time

    @property
    def censoring_times(self) -> Array:
        """The distinct times with a censoring, ascending."""
        return self._fixed(self.censoring_table).time

    def _fixed(self, table: EventTable) -> EventTable:
        if self.padded:
            raise ValueError(
                "data made from traced arrays have no fixed number of distinct times: "
                "pass `support`, or make the data outside the transformation"
            )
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


def censored(
    time: ArrayLike,
    event: ArrayLike | None = None,
    *,
    entry: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> CensoredData:
    """Right-censored data.

    `event` is 1 or true where the event was seen and 0 or false where the time is censored;
    `None` means that all were seen. `weights` count as repeated rows, and may be fractional.
    Delayed `entry` is not supported, and is refused.

    Bad rows raise `ValueError`. Traced rows cannot, so everything computed from them is NaN.

    >>> censored([3, 6, 2.2, 8, 12], [0, 1, 1, 0, 1]).event_times
    array([ 2.2,  6. , 12. ])
    """
    if entry is not None:
        raise ValueError("entry is not supported: every subject must be at risk from the start")
    times = column("time", time).astype(float, copy=False)
    if len(times) == 0:
        raise ValueError("time is empty: there are no observations")
    expect_temporaries(len(times))
    events = np.ones(len(times), bool) if event is None else column("event", event, len(times))
    counts = None if weights is None else column("weights", weights, len(times)).astype(float, copy=False)

    valid = _check(times, events, counts)
    events = events.astype(bool, copy=False)
    padded = namespace(times, events, counts) is jnp
    plain = counts is None and not padded and times.min() >= 0
    if counts is None:
        counts = np.ndarray(times.shape, float, _ONE, strides=0)
    if padded:
        counts = counts * jnp.where(valid, 1.0, jnp.nan)
    table = count_events(times, events) if plain else event_rows(tabulate(times, events, counts))
    data = CensoredData(*_read_only((times, events, counts, table)), padded)
    if padded:
        data.tree_flatten()  # makes the lazy tables now: cached by an inner transformation, they would leak
    return data


def _read_only(tree: T) -> T:
    for leaf in jax.tree_util.tree_leaves(tree):
        if isinstance(leaf, np.ndarray):
            leaf.setflags(write=False)
    return tree


def _check(time: Array, event: Array, weights: Array | None) -> Array:
    remedy = "times must be finite; censor a subject with no event at the last follow-up"
    valid = check_rows("time", time, namespace(time).isfinite(time), remedy)
    if event.dtype != bool:
        remedy = "use 1 for an event and 0 for a censored time, as `status == 2` does for codes 1 and 2"
        valid &= check_rows("event", event, (event == 0) | (event == 1), remedy)
    if weights is not None:
        remedy = "weights count rows, so they must be finite and not negative"
        valid &= check_rows("weights", weights, (weights >= 0) & (weights < np.inf), remedy)
        some = weights.any()
        if not traced(some) and not some:
            raise ValueError("weights are all zero: there are no observations")
        valid &= some
    return valid


def check_sample(data: Any) -> CensoredData:
    """Refuse anything that is not one sample."""
    if not isinstance(data, CensoredData):
        raise ValueError(f"data must be one sample from `censored` or `parse`, not a {type(data).__name__}")
    return data


def risk_table(data: CensoredData) -> RiskTable:
    """The numbers at risk, with an event and censored, at each distinct time.

    >>> risk_table(censored([2, 1, 1, 3], [1, 0, 1, 0])).at_risk
    array([4., 2., 1.])
    """
    return check_sample(data).table
