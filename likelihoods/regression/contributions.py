"""The rows of any censoring scheme, as the three kinds of contribution to a continuous likelihood."""

from dataclasses import field, replace
from typing import NamedTuple, Self

import numpy as np

from likelihoods.arrays import STATIC, Array, Flag, Number, namespace, pytree, traced
from likelihoods.data.columns import check_rows
from likelihoods.data.intervals import IntervalData
from likelihoods.data.observations import CensoredData
from likelihoods.data.ties import latest_tie
from likelihoods.data.turnbull import known_survival
from likelihoods.status import Status, StatusCode, require, worst


@pytree
class Terms:
    """Terms of one kind. Traced rows cannot be left out, so those of another kind have a weight of zero."""

    columns: Array
    weights: Array
    time: Array
    event: Flag = np.False_
    """For exits, whether `time` is an event."""
    left: Array | None = None
    """For windows, the left end. It equals `time` unless they are `closed`."""
    closed: Array | None = None
    """For windows, whether the event is known to be later than some time past the origin."""


class Contributions(NamedTuple):
    """Σ over exits of δ log h + log S, less Σ over entries of log S, plus Σ over windows of log(S(left) − S(time))."""

    exits: Terms | None
    entries: Terms | None
    windows: Terms | None

    @property
    def observed(self) -> list[Terms]:
        """The exits and the windows, in which each subject appears once."""
        return [terms for terms in (self.exits, self.windows) if terms is not None]


@pytree
class Rows:
    """Each event lies in (left, right], or at `left` if that is `exact`. Lifetimes start at `origin`."""

    left: Array
    right: Array
    exact: Array
    entry: Array | None
    weights: Array
    """Zero for a row that says nothing."""
    usable: Array
    """The rows that would have a term if they had weight."""
    origin: Number
    may_be_bounded: bool = field(metadata=STATIC)
    status: StatusCode

    @classmethod
    def of(cls, data: CensoredData | IntervalData, origin: Number = 0.0, *, logarithm: bool = False) -> Self:
        """Check `data` for a model that starts at `origin`, and may take the `logarithm` of time."""
        idle = data.weights == 0
        remedy = f"this family needs times that are {'positive' if logarithm else 'not negative'}; shift or drop it"
        if isinstance(data, CensoredData):
            left, exact, name = data.time, data.event, "time"
            right = namespace(left, exact).where(exact, left, np.inf)
            begun = left >= origin
            valid = check_rows(name, left, begun | idle, remedy)
        else:
            left, right, name = known_survival(data.left, data.entry), data.right, "right"
            exact = right <= latest_tie(data.left)
            begun = (data.left >= origin) | (data.left == -np.inf)
            valid = check_rows("left", data.left, begun | idle, remedy)
        possible = (right > origin) | (exact & (right == origin) & (not logarithm))
        valid &= check_rows(name, right, possible | idle, remedy)
        start = origin if data.entry is None else data.entry.clip(min=origin)
        informative = (right < np.inf) | (left > start)
        weights, usable = data.weights * informative, informative & begun & possible
        status = worst(
            require(valid & (weights.sum() >= 0), Status.INVALID, lambda: "the data are not valid"),
            require(((right < np.inf) & ~idle).any(), Status.UNIDENTIFIED, lambda: _NO_EVENTS),
            require(((left > start) & ~idle).any(), Status.UNIDENTIFIED, lambda: _NO_SURVIVAL),
        )
        return cls(left, right, exact, data.entry, weights, usable, origin, isinstance(data, IntervalData), status)

    def reweighted(self, weights: Array) -> Self:
        return replace(self, weights=weights * self.usable)

    @property
    def counted(self) -> Array:
        """The rows that have terms. A traced weight of zero keeps its own, so that it has a derivative."""
        return self.usable if traced(self.weights) else self.weights != 0

    def contributions(self, columns: Array) -> Contributions:
        """The terms, for subjects who have `columns`."""
        bounded = (self.right < np.inf) & ~self.exact
        exits, entries, windows = self._terms(~bounded, columns, self.left, event=self.exact), None, None
        if self.entry is not None:
            entries = self._terms(self.entry > self.origin, columns, self.entry)
        if self.may_be_bounded:
            closed = bounded & (self.left > self.origin)
            left = namespace(closed).where(closed, self.left, self.right)
            windows = self._terms(bounded, columns, self.right, left=left, closed=closed)
        return Contributions(exits, entries, windows)

    def _terms(self, kept: Array, columns: Array, time: Array, **others: Array) -> Terms | None:
        fields, kept = {"weights": self.weights, "time": time, **others}, kept & self.counted
        if (xp := namespace(kept)) is not np:
            usual = xp.where(self.right < np.inf, self.right, self.left)
            usual = xp.where(self.weights > 0, usual, -np.inf).max()
            idle = {"weights": 0.0, "time": usual, "left": usual, "event": False, "closed": False}
            return Terms(columns * kept, **{name: xp.where(kept, own, idle[name]) for name, own in fields.items()})
        if kept.all():
            return Terms(columns, **fields)
        rows = kept.nonzero()[0]
        return Terms(columns.take(rows, 1), **{name: own[rows] for name, own in fields.items()}) if len(rows) else None


_NO_EVENTS = "the likelihood has no maximum: there are no events, so it rises as the hazard falls to zero"
_NO_SURVIVAL = (
    "the likelihood has no maximum: nobody is known to survive for any time, as when all rows are left-censored"
)
