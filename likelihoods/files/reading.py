"""A file as samples, or as a data frame."""

from os import PathLike
from typing import TYPE_CHECKING, Any

from likelihoods.files import cells
from likelihoods.files.formats import load
from likelihoods.files.layout import Layout, check_choice

if TYPE_CHECKING:
    import pandas as pd


def read(
    path: str | PathLike[str],
    *,
    time: str = "time",
    event: str | None = "event",
    event_value: str | float | None = None,
    entry: str | None = None,
    weights: str | None = None,
    group: str | list[str] | None = None,
    start: str | None = None,
    end: str | None = None,
    left: str | None = None,
    right: str | None = None,
    cause: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    sheet: str | None = None,
    encoding: str = "UTF-8",
) -> Any:
    """The sample in a CSV, TSV or xlsx file, or with `group`, a dict from each label, as text, to its sample.

    The keywords name columns, in any letter case. Times are in `time`, where 6+ is censored, or are the days
    from the date `start` to the date `end`, and then `entry` is a date too. `event` holds 1 or TRUE for an
    event and 0 or FALSE if censored, unless `event_value` says what marks an event; `None` reads no such column.
    `left` and `right` give interval-censored data, and `cause` competing risks. A list of columns as `group` gives a
    sample for each combination, with a label such as "1, f".

    What the file leaves in doubt is refused, with its line and column. Then give `decimal` ("point" or "comma"),
    `date_order` ("dmy" or "mdy"), the name of the `sheet`, or the `encoding`.

    >>> arms = read("examples/leukemia.csv", group="group")
    >>> {label: int(data.event.sum()) for label, data in arms.items()}
    {'1': 9, '2': 21}
    """
    code = None if event_value is None else str(event_value)
    groups = [group] if group and isinstance(group, str) else list(group or [])
    layout = Layout(time, event, code, entry, weights, groups, start, end, left, right, cause, decimal, date_order)
    samples = layout.samples(load(path, layout.marker, layout.columns, sheet, encoding))
    return samples if group else samples[None]


def read_table(
    path: str | PathLike[str],
    *,
    time: str = "time",
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str = "UTF-8",
) -> "pd.DataFrame":
    """A file's named columns as a pandas frame, with the rows of `read` in the same order.

    The header is the line that names the column `time`, for which any column will do. A column is numbers
    or booleans if all its cells are, and otherwise text. Missing cells are NaN.

    >>> read_table("examples/leukemia.csv").shape
    (42, 3)
    """
    import pandas as pd

    check_choice("decimal", decimal, cells.DECIMAL_MARKS)
    columns = load(path, time, None, sheet, encoding).columns.values()
    return pd.DataFrame({column.name: cells.values(column, decimal) for column in columns})
