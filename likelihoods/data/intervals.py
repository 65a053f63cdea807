"""Interval-censored observations."""

from typing import ClassVar

import jax
import numpy as np

from likelihoods.arrays import Array, ArrayLike, Flag, namespace, pytree, traced
from likelihoods.data.columns import RowError, check_rows, column, number
from likelihoods.data.indexes import shared_index
from likelihoods.data.sample import (
    NO_FIXED_TIMES,
    Sample,
    check_entry,
    check_weights,
    optional_column,
    read_only,
    unit_weights,
)
from likelihoods.data.ties import earliest_tie, latest_tie
from likelihoods.data.turnbull import IntervalTable, known_survival, tabulate_intervals
from likelihoods.remedies import Message
from likelihoods.status import refuse_traced
from likelihoods.tabular import Table

_OPEN_ENDS = "write -inf for a left end that is unknown, and inf for a right end"


@pytree
class IntervalData(Sample):
    """One interval-censored sample, made by `interval_censored`."""

    scheme: ClassVar[str] = "interval-censored"
    instead: ClassVar[str] = Message.of(
        "use `maximize(data)`, whose `.curve` is Turnbull's estimate, or `el_test` and `el_interval`",
        "ask for another quantity, such as --survival, or use `likelihoods fit`",
    )

    left: Array
    right: Array
    weights: Array
    entry: Array | None
    table: IntervalTable | None
    """`None` if the rows were traced."""

    @property
    def turnbull_intervals(self) -> IntervalTable:
        """The table, for a job that cannot do without one."""
        if self.table is None:
            raise ValueError(NO_FIXED_TIMES)
        return self.table

    @property
    def event_times(self) -> Array:
        """The finite right ends of the innermost intervals, ascending."""
        return self.turnbull_intervals.time

    def for_solving(self) -> "IntervalData":
        refuse_traced("inference from interval-censored data", self)
        return jax.tree.map(np.asarray, self)

    def given_survival_past(self, t: ArrayLike) -> "IntervalData":
        """The same rows as evidence on the lifetime given that it exceeds `t`.

        A bounded interval with `t` inside it is refused. A row that is right-censored before `t` has left by then.

        >>> interval_censored([0, 2, 3], [2, 4, 3]).given_survival_past(2).weights
        array([0., 1., 1.])
        """
        start, left = number("t", t), known_survival(self.left, self.entry)
        over, reached = self.right <= latest_tie(start), left >= earliest_tie(start)
        known = over | reached | (self.right == np.inf) | (self.weights == 0)
        remedy = "the interval holds t, so whether the subject survived it is unknown; choose a t that none holds"
        valid = check_rows("left", left, known, remedy)
        rows = self._entering_at(start, reached & ~over)
        weights = namespace(valid, rows["weights"]).where(valid, rows["weights"], np.nan)
        return interval_censored(self.left, self.right, entry=rows["entry"], weights=weights).indexed_by(self.row_index)

    def resampled(self, counts: Array) -> "IntervalData":
        return interval_censored(self.left, self.right, entry=self.entry, weights=counts)

    def __repr__(self) -> str:
        if self.table is None or not isinstance(self.left, np.ndarray):
            return f"IntervalData(left={self.left}, right={self.right})"
        return f"IntervalData(rows={len(self.left)}, innermost={len(self.table.left)})"

    def _table(self) -> Table:
        return self._rows("left", "right")


def interval_censored(
    left: ArrayLike, right: ArrayLike, *, entry: ArrayLike | None = None, weights: ArrayLike | None = None
) -> IntervalData:
    """Interval-censored data: each event lies in (left, right].

    Equal ends are an exact time. A `left` of `-inf` is left censoring, and a `right` of `inf` is right
    censoring. `weights` count as repeated rows, and may be fractional. With delayed `entry`, a subject is
    in the sample because the event came after it, so a `left` of `-inf` means (entry, right].

    Bad rows raise `ValueError`. Traced rows cannot, so everything computed from them is NaN.

    >>> interval_censored([0, 1, 4, 3], [2, 3, 4, np.inf]).event_times
    array([2., 4.])
    """
    index = shared_index({"left": left, "right": right, "entry": entry, "weights": weights})
    lefts = _ends("left", left)
    if len(lefts) == 0:
        raise ValueError("left is empty: there are no observations")
    rights = _ends("right", right, len(lefts))
    counts, starts = optional_column("weights", weights, len(lefts)), optional_column("entry", entry, len(lefts))

    valid = _check(lefts, rights, starts) & check_weights(counts)
    if counts is None:
        counts = unit_weights(len(lefts))
    if traced(lefts, rights, counts, starts):
        data = IntervalData(lefts, rights, counts * namespace(valid).where(valid, 1.0, np.nan), starts, None)
    else:
        data = read_only(IntervalData(lefts, rights, counts, starts, tabulate_intervals(lefts, rights, counts, starts)))
    return data.indexed_by(index)


def _ends(argument: str, values: ArrayLike, length: int | None = None) -> Array:
    try:
        ends = column(argument, values, length).astype(float, copy=False)
    except RowError as error:
        raise RowError(argument, error.row, error.problem, f"give numbers; {_OPEN_ENDS}") from None
    if namespace(ends) is np and (missing := np.isnan(ends)).any():
        raise RowError(argument, int(missing.argmax()), "is missing (NaN)", _OPEN_ENDS)
    return ends


def _check(left: Array, right: Array, entry: Array | None) -> Flag:
    valid = check_rows("left", left, left < np.inf, _OPEN_ENDS)
    valid &= check_rows("right", right, right > -np.inf, _OPEN_ENDS)
    remedy = "the event lies in (left, right], so left must not be above right"
    valid &= check_rows("left", left, left <= latest_tie(right), remedy)
    if entry is not None:
        remedy = "a subject must enter by the left end; write -inf there if the event may be at any time after entry"
        valid &= check_rows("entry", entry, (entry <= latest_tie(left)) | (left == -np.inf), remedy)
    return valid & check_entry(entry, right)
