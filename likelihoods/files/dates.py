"""Columns of dates as days. The order of day and month is never guessed."""

from contextlib import suppress
from datetime import UTC, datetime
from itertools import product

import numpy as np

from likelihoods.files.cells import labels, numeric
from likelihoods.files.table import Column
from likelihoods.remedies import option, worded

DATE_ORDERS = {"dmy": "%d/%m/%Y", "mdy": "%m/%d/%Y"}
_IN_EITHER_ORDER = ("%Y/%m/%d", "%d/%b/%Y", "%d/%B/%Y", "%b/%d/%Y", "%B/%d/%Y", "%d%b%Y")
_CLOCKS = ("/%H:%M", "/%H:%M:%S", "/%I:%M/%p", "/%I:%M:%S/%p")
_PUNCTUATION = str.maketrans("-./,", "    ")


def days_since(start: Column, later: list[Column], order: str | None) -> list[np.ndarray]:
    """The days from `start` to each of `later`. `order` is a key of `DATE_ORDERS`, or None to go by the cells."""
    columns = [start, *later]
    readings = [[_moments(column, each) for column in columns] for each in ([order] if order else DATE_ORDERS)]
    unread = [np.isnat(reading).sum() for reading in readings]
    best = readings[np.argmin(unread)]
    for column, moments in zip(columns, best, strict=True):
        if np.isnat(moments).all() and numeric(column).all():
            dated = worded(option("start"), " and ", option("end"))
            timed = worded(option("entry"), " with ", option("time"))
            raise column.error(0, worded("these are numbers, not dates: in place of ", dated, ", give ", timed))
        column.refuse(
            np.isnat(moments),
            "is not a date, or has day and month in another order: write it as 2024-01-31, with the year in full",
        )
    if unread == [0, 0]:
        for column, one, other in zip(columns, *readings, strict=True):
            dmy, mdy = option("date_order", "dmy"), option("date_order", "mdy")
            column.refuse(one != other, worded("is ambiguous: give ", dmy, " if the day is first, or ", mdy))
    for column, moments in zip(later, best[1:], strict=True):
        column.refuse(moments < best[0], f"is before the date in {start.name!r}: correct it or drop the row")
    return [(moments - best[0]) / np.timedelta64(1, "D") for moments in best[1:]]


def _moments(column: Column, order: str) -> np.ndarray:
    """The cells as dates, or NaT."""
    cells, codes = labels(column)
    return np.array([_moment(cell, order) for cell in cells], "datetime64[us]")[codes]


def _moment(cell: str, order: str) -> datetime | None:
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(cell)
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    text = "/".join(cell.translate(_PUNCTUATION).split())
    for clock, calendar in product(_CLOCKS if ":" in text else [""], (DATE_ORDERS[order], *_IN_EITHER_ORDER)):
        with suppress(ValueError):
            return datetime.strptime(text, calendar + clock)
    return None
