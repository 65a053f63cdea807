"""Results as text and as JSON."""

import json
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from likelihoods.tabular import Table, printable

Record: TypeAlias = dict[str, Any]

ENDS = ("estimate", "low", "high")
FORM_NAMES = {"f": "F-form", "poisson": "Poisson", "binomial": "binomial"}
PAST_FOLLOW_UP = "A dash marks a time past the end of follow-up, where the data say nothing."


def as_json(record: Record) -> str:
    return json.dumps(_finite(record), indent=2, allow_nan=False)


def _finite(value: Any) -> Any:
    """JSON has no infinity, so it becomes null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def ends(interval: Any) -> Record:
    return {end: float(getattr(interval, end)) for end in ENDS}


def chi_square(test: Any) -> Record:
    return {"statistic": float(test.statistic), "df": int(test.df), "pvalue": float(test.pvalue)}


def plain(number: float) -> str:
    """A time or a count as a person would write it."""
    return f"{number:.10g}"


def title(label: str | None) -> str:
    return "All rows" if label is None else f"Group {printable(label)}"


def heading(group: Record) -> str:
    rows = _count(group["rows"], "subject" if group["subjects"] == group["rows"] else "row")
    noun, causes = "event", group.get("causes", [])
    if group["weight"] != group["rows"]:
        rows, noun = f"{rows} of total weight {plain(group['weight'])}", "weighted event"
    events = _count(group["events"], noun)
    if len(causes) == 1:
        events += f" of cause {causes[0]['cause']}"
    elif causes:
        events += " (" + ", ".join(f"{plain(each['events'])} of cause {each['cause']}" for each in causes) + ")"
    return f"{title(group['group'])}: {rows}, {events}, followed to time {plain(group['last_time'])}"


def _count(number: float, noun: str) -> str:
    return f"{plain(number)} {noun}{'' if number == 1 else 's'}"


class _Dash:
    """Not a string, which would move its whole column to the left."""

    def __str__(self) -> str:
        return "-"


def table(rows: Sequence[Record], *keys: str, above: str = "", notes: Sequence[str] = ()) -> str:
    """Records as a table with a column for each of `keys`. A value of `None` is a dash, and an absent one is blank."""
    columns = {
        key.replace("_", " "): np.array([_Dash() if row.get(key, "") is None else row.get(key) for row in rows], object)
        for key in keys
    }
    return Table(above, columns, notes=notes).text(max_rows=None)


def interval_table(rows: Sequence[Record], level: float, *keys: str, above: str = "") -> str:
    """`keys` are the columns between the quantity and the ends."""
    low = f"{plain(100 * level)}% low"
    notes = [PAST_FOLLOW_UP] * any(row["low"] is None for row in rows)
    rows = [row | {low: row["low"]} for row in rows]
    return table(rows, "quantity", *keys, low, "high", above=above, notes=notes)
