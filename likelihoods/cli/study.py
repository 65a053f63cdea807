"""The samples that a file holds, one for each group, and the options that say how to read them."""

import math
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Collection
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

import likelihoods as lk
from likelihoods.arrays import T
from likelihoods.cli.arguments import Once, number
from likelihoods.cli.output import Record, title
from likelihoods.files.cells import DECIMAL_MARKS
from likelihoods.files.dates import DATE_ORDERS
from likelihoods.files.formats import load
from likelihoods.files.layout import Layout
from likelihoods.files.table import Table
from likelihoods.plots.samples import first_entry
from likelihoods.status import naming_group

OPTIONAL_COLUMNS = {
    "group": "labels that split the rows into groups; repeat it for each combination of several columns",
    "left": "with --right: the event lies in (left, right], and an empty end is open",
    "right": "see --left",
    "cause": "competing risks: 1, 2 and so on for an event, 0 if censored",
}
"""The columns that not every command takes."""


@dataclass(frozen=True)
class Group:
    label: str | None
    data: Any
    whole: bool
    """Whether each row is a subject's whole follow-up. With entry times, a subject may have several."""

    @property
    def last_time(self) -> float:
        intervals = isinstance(self.data, lk.IntervalData)
        return float((self.data.turnbull_intervals if intervals else self.data.event_table).last_time)

    def summary(self) -> Record:
        data = self.data
        seen = data.right < np.inf if isinstance(data, lk.IntervalData) else data.event
        weight = float(data.weights.sum())
        summary: Record = {
            "group": self.label,
            "rows": int(np.count_nonzero(data.weights)),
            "weight": weight,
            "subjects": weight if self.whole else None,
            "events": float(data.weights[seen].sum()),
            "last_time": self.last_time,
        }
        if isinstance(data, lk.CompetingData):
            causes = np.unique(data.cause[seen & (data.weights > 0)])
            summary["causes"] = [{"cause": int(k), "events": float(data.weights @ (data.cause == k))} for k in causes]
        return summary


@dataclass(frozen=True)
class Study:
    groups: list[Group]
    table: Table

    @property
    def horizon(self) -> float:
        """The end of the shortest group's follow-up."""
        return min(group.last_time for group in self.groups)

    @property
    def default_times(self) -> list[float]:
        """Round times within every group's follow-up."""
        return round_times(self.horizon, max(follow_up_start(group.data) for group in self.groups))

    @property
    def titled(self) -> dict[str, Any]:
        return {title(group.label): group.data for group in self.groups}

    def each(self, job: Callable[[Any], T]) -> list[T]:
        """`job` of each group's data. An error says which group it is about."""
        results = []
        for group in self.groups:
            with naming_group(group.label):
                results.append(job(group.data))
        return results

    def records(self, results: list[Record]) -> list[Record]:
        """Each group's result, after its summary."""
        return [group.summary() | result for group, result in zip(self.groups, results, strict=True)]


def add_arguments(parser: ArgumentParser, columns: Collection[str]) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a CSV, TSV or xlsx file with a header")
    parser.set_defaults(**dict.fromkeys(OPTIONAL_COLUMNS))
    add = parser.add_argument_group("columns").add_argument
    add("--time", metavar="COLUMN", default="time", help="the times, where 6+ is censored (default: time)")
    add("--event", metavar="COLUMN", default="event", help="1 or TRUE for an event, 0 or FALSE if not (default: event)")
    add("--start", metavar="COLUMN", help="with --end, in place of --time: dates, between which days are counted")
    add("--end", metavar="COLUMN", help="see --start")
    add("--entry", metavar="COLUMN", help="the times of delayed entry, or with --start, the dates")
    add("--weights", metavar="COLUMN", help="how many subjects each row counts as")
    for name in columns:
        add(f"--{name}", metavar="COLUMN", action="append" if name == "group" else Once, help=OPTIONAL_COLUMNS[name])
    add = parser.add_argument_group("reading the file").add_argument
    add("--event-value", metavar="VALUE", help="the value that marks an event, such as 2 or dead")
    add("--all-events", action="store_true", help="no time is censored, so no event column is needed")
    add("--given-survival-past", metavar="TIME", type=number, help="estimate the lifetime of those who outlive TIME")
    add("--decimal", choices=DECIMAL_MARKS, help="the decimal mark, where 1,250 leaves it in doubt")
    add("--date-order", choices=DATE_ORDERS, help="day or month first, where 01/02/2024 leaves it in doubt")
    add("--sheet", metavar="NAME", help="the sheet of a workbook (default: the one with the times)")
    add("--encoding", metavar="NAME", default="UTF-8", help="of a text file, such as cp1252 (default: UTF-8)")


def read_study(options: Namespace, others: list[str]) -> Study:
    """`others` are further columns to keep in the table."""
    layout = Layout(**{field.name: getattr(options, field.name) for field in fields(Layout)})
    table = load(options.file, layout.marker, layout.columns + others, options.sheet, options.encoding)
    samples = layout.samples(table, options.given_survival_past)
    return Study([Group(label, data, whole=not options.entry) for label, data in samples.items()], table)


def follow_up_start(data: Any) -> float:
    """When follow-up starts, but no earlier than 0."""
    return max(first_entry(data), 0.0)


def round_times(horizon: float, start: float = 0) -> list[float]:
    """From three to seven evenly spaced round times, after `start` and up to `horizon`.

    >>> round_times(23), round_times(0.35)
    ([5.0, 10.0, 15.0, 20.0], [0.1, 0.2, 0.3])
    """
    if (span := horizon - start) <= 0:
        return [horizon]
    exponent = math.floor(math.log10(span / 3))
    step = 5 if 15 * 10.0**exponent <= span else 2 if 6 * 10.0**exponent <= span else 1
    skipped = math.floor(start / (step * 10.0**exponent))
    times = (float(f"{(skipped + count) * step}e{exponent}") for count in range(1, 9))
    return [time for time in times if start < time <= horizon][:7]
