"""Which column holds what, and the samples that a table gives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from likelihoods.data.causes import competing_risks
from likelihoods.data.columns import RowError
from likelihoods.data.intervals import interval_censored
from likelihoods.data.observations import censored
from likelihoods.files import cells
from likelihoods.files.dates import DATE_ORDERS, days_since
from likelihoods.files.table import Table
from likelihoods.remedies import Message, option, worded
from likelihoods.status import naming_group

MAX_GROUPS = 100


@dataclass(frozen=True)
class Layout:
    """The keywords of `read` that say what a table means."""

    time: str
    event: str | None
    event_value: str | None
    entry: str | None
    weights: str | None
    group: list[str] | None
    start: str | None
    end: str | None
    left: str | None
    right: str | None
    cause: str | None
    decimal: str | None
    date_order: str | None
    all_events: bool = False
    """Whether no time is censored, which any event column must bear out."""

    def __post_init__(self) -> None:
        check_choice("decimal", self.decimal, cells.DECIMAL_MARKS)
        check_choice("date_order", self.date_order, DATE_ORDERS)
        if self.event is None and self.event_value is not None:
            raise ValueError(worded(option("event_value"), " needs an event column: name one with ", option("event")))
        given = {name for name, value in vars(self).items() if value and value != name}
        given |= {name for name in ("start", "end", "left", "right", "cause") if getattr(self, name)}
        for one, other in [("start", "end"), ("left", "right")]:
            if (one in given) != (other in given):
                raise ValueError(worded("give both ", option(one), " and ", option(other), ", or neither"))
        events = {"event", "event_value", "all_events"}
        for name, others in [("left", {"time", "start", "cause"} | events), ("start", {"time"}), ("cause", events)]:
            if name in given and given & others:
                raise ValueError(worded("give ", option(name), " or ", option(min(given & others)), ", but not both"))

    @property
    def marker(self) -> str:
        """The column whose name marks the header."""
        return self.left or self.end or self.time

    @property
    def columns(self) -> list[str]:
        names = [self.marker, self.start, self.right, self.event, self.cause, self.entry, self.weights]
        return [name for name in names if name] + (self.group or [])

    def samples(self, table: Table, survived: float | None = None) -> dict[Any, Any]:
        """A sample for each group in order of appearance, or with no groups, one under the label `None`.

        Each is conditional on survival past the time `survived`, if there is one.
        """
        scheme, arrays = self._arguments(table)

        def make(**columns: np.ndarray) -> Any:
            return scheme(**columns) if survived is None else scheme(**columns).given_survival_past(survived)

        try:
            everyone = make(**arrays)
        except RowError as error:
            column = table[self.marker if error.argument == "time" else getattr(self, error.argument)]
            raise column.error(error.row, worded(f"the value {error.problem}: ", error.remedy)) from None
        if not self.group:
            return {None: everyone.indexed_by(np.arange(len(everyone.weights)))}
        labels, codes = cells.combinations([table[name] for name in self.group])
        too_many = worded(f"is one group more than the limit of {MAX_GROUPS}: check ", option("group"))
        table[self.group[-1]].refuse(codes >= MAX_GROUPS, too_many)
        samples = {}
        for code, label in enumerate(labels):
            rows = codes == code
            with naming_group(label):
                samples[label] = make(**{name: array[rows] for name, array in arrays.items()}).indexed_by(
                    rows.nonzero()[0]
                )
        return samples

    def _arguments(self, table: Table) -> tuple[Callable[..., Any], dict[str, np.ndarray]]:
        """The scheme's constructor, and its columns."""
        names = {"weights": self.weights, "cause": self.cause, "entry": None if self.start else self.entry}
        arrays = {argument: cells.numbers(table[name], self.decimal) for argument, name in names.items() if name}
        if self.left and self.right:
            return interval_censored, arrays | self._ends(table, self.left, self.right)
        time, plus = cells.without_plus(table[self.marker])
        if self.start:
            later = {"time": time} | ({"entry": table[self.entry]} if self.entry else {})
            arrays.update(zip(later, days_since(table[self.start], [*later.values()], self.date_order), strict=True))
        else:
            arrays["time"] = cells.numbers(time, self.decimal)
        if self.cause:
            table[self.cause].refuse(plus & (arrays["cause"] != 0), _CONTRADICTS_PLUS)
            return competing_risks, arrays
        return censored, arrays | {"event": self._events(table, plus)}

    def _ends(self, table: Table, left: str, right: str) -> dict[str, np.ndarray]:
        """A missing end is open, as in R and SAS."""
        for end in table[left], table[right]:
            failed = np.strings.startswith(end.cells, "#")
            end.refuse(failed, "is a spreadsheet's error value: correct it, or leave the cell empty for an open end")
        neither = cells.missing(table[left]) & cells.missing(table[right])
        table[left].refuse(neither, f"marks a missing value, as does {right!r}: give one end or drop the row")
        return {
            "left": cells.numbers(table[left], self.decimal, -np.inf),
            "right": cells.numbers(table[right], self.decimal, np.inf),
        }

    def _events(self, table: Table, plus: np.ndarray) -> np.ndarray:
        """The events, from the event column or the plus notation. If both are there, they must agree."""
        times_tell = self.all_events or plus.any()
        if self.event is None:
            return ~plus
        if self.event not in table:
            if times_tell and self.event == "event" and self.event_value is None:
                return ~plus
            raise table.lacks(self.event, _NAME_EVENTS)
        seen = cells.events(table[self.event], self.event_value)
        if times_tell:
            table[self.event].refuse(seen == plus, _CONTRADICTS_PLUS if plus.any() else _CONTRADICTS_ALL)
        return seen


_NAME_EVENTS = worded(
    "name the event column with ",
    option("event"),
    ", or give ",
    Message.of("`event=None`", "--all-events"),
    " if there is none",
)
_CONTRADICTS_ALL = worded("contradicts ", option("all_events"))
_CONTRADICTS_PLUS = "contradicts the plus notation, in which a time is censored if it ends in +"


def check_choice(name: str, value: str | None, choices: dict[str, str]) -> None:
    if value is not None and value not in choices:
        raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")
