"""Competing risks: right-censored observations whose events have causes."""

from typing import Any, ClassVar, Self

import numpy as np

from likelihoods.arrays import Array, ArrayLike, append, namespace, pytree
from likelihoods.data.columns import check_rows, column, number
from likelihoods.data.indexes import shared_index
from likelihoods.data.observations import CensoredData, censored
from likelihoods.data.sample import Sample, read_only
from likelihoods.data.tables import EventTable, split_by_cause
from likelihoods.remedies import Message
from likelihoods.status import Status, StatusCode, require
from likelihoods.tabular import Table

NAME_CAUSES = Message.of(
    "make the data with `competing_risks`", "name the column of causes with --cause, in a command that takes it"
)


@pytree
class CompetingData(Sample):
    """One sample of competing risks, made by `competing_risks`."""

    scheme: ClassVar[str] = "competing-risks"
    instead: ClassVar[str] = Message.of(
        "use `aalen_johansen` and `incidence_at`, or `data.any_cause` for overall survival, "
        "or `data.one_cause(k)` for the hazard of one cause",
        "ask for --incidence, or give one cause as the event with --event",
    )

    any_cause: CensoredData
    """The same rows, with every cause as the event."""
    cause: Array
    event_table: EventTable
    """One row for each cause that is seen at each time."""

    @property
    def time(self) -> Array:
        return self.any_cause.time

    @property
    def event(self) -> Array:
        return self.any_cause.event

    @property
    def weights(self) -> Array:
        return self.any_cause.weights

    @property
    def entry(self) -> Array | None:
        return self.any_cause.entry

    @property
    def event_times(self) -> Array:
        """The distinct times with an event of any cause, ascending."""
        return self.any_cause.event_times

    def indexed_by(self, index: Any) -> Self:
        self.any_cause.indexed_by(index)
        return super().indexed_by(index)

    def one_cause(self, cause: int) -> CensoredData:
        """The same rows, with other causes as censorings. One minus their Kaplan-Meier curve is not an incidence."""
        event = self.cause == cause_code(cause)[0]
        return censored(self.time, event, entry=self.entry, weights=self.weights).indexed_by(self.row_index)

    def given_survival_past(self, t: ArrayLike) -> "CompetingData":
        return _with_causes(self.any_cause.given_survival_past(t), self.cause).indexed_by(self.row_index)

    def resampled(self, counts: Array) -> "CompetingData":
        # Those whom the resample ends with an event take the cause of the data's last one.
        xp = namespace(self.time, self.cause, self.weights)
        last_cause = xp.asarray(self.cause)[xp.where(self.weights * self.cause > 0, self.time, -np.inf).argmax()]
        rows = self.any_cause.resampled(counts)
        return _with_causes(
            rows, append(xp.where(self.cause > 0, self.cause, last_cause), last_cause)[: len(rows.time)]
        )

    def __repr__(self) -> str:
        return repr(self.any_cause).replace("CensoredData", "CompetingData")

    def _table(self) -> Table:
        return self._rows("time", "cause")


def competing_risks(
    time: ArrayLike, cause: ArrayLike, *, entry: ArrayLike | None = None, weights: ArrayLike | None = None
) -> CompetingData:
    """Lifetimes that can end in several ways. `cause` is 1, 2 and so on for an event, and 0 for a censored time.

    `entry` and `weights` are as in `censored`.

    >>> competing_risks([2, 2, 4, 5, 7], [1, 2, 0, 2, 1])
    CompetingData(rows=5, events=4)
    """
    index = shared_index({"time": time, "cause": cause, "entry": entry, "weights": weights})
    times = column("time", time)
    causes = column("cause", cause, len(times)).astype(float, copy=False)
    whole = (causes >= 0) & (causes < np.inf) & (causes == causes.round())
    valid = check_rows("cause", causes, whole, "number the causes from 1, and use 0 for a censored time")
    event = causes > 0 if namespace(valid) is np else namespace(valid).where(valid, causes > 0, np.nan)
    return _with_causes(censored(times, event, entry=entry, weights=weights), causes).indexed_by(index)


def cause_code(cause: ArrayLike) -> tuple[Array, StatusCode]:
    """One cause, and its status."""
    code = number("cause", cause)
    whole = (code >= 1) & (code == code.round())
    return code, require(whole, Status.INVALID, lambda: f"cause must be 1, 2 or so on, not {code:g}")


def _with_causes(data: CensoredData, cause: Array) -> CompetingData:
    table = split_by_cause(data.event_table, data.time, cause, data.event, data.weights)
    return CompetingData(data, *read_only((cause * data.event, table)))
