"""What the text in a column means: numbers, events or labels. Anything in doubt is refused."""

import re
from dataclasses import replace

import numpy as np

from likelihoods.cli.table import Column

DECIMAL_MARKS = {"point": ".", "comma": ","}
MISSING = {"", ".", "na", "n/a", "#n/a", "nan", "null"}
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def numbers(column: Column, decimal: str | None) -> np.ndarray:
    """The cells as floats. `decimal` is a key of `DECIMAL_MARKS`, or None to go by the cells."""
    decimal = decimal or _evident_decimal(column)
    column.refuse(
        _holds(column, "," if decimal == "point" else "."),
        f"is not a number with a decimal {decimal}: use one decimal mark, and no thousands separators",
    )
    cells = column.cells if decimal == "point" else np.strings.replace(column.cells, ",", ".")
    try:
        return cells.astype(float)
    except ValueError:
        row = next(row for row, cell in enumerate(cells) if _number(cell) is None)
        cell = column.cells[row]
        problem = f"{cell!r} is not a number" if cell else "the cell is empty"
        raise column.error(row, f"{problem}: give a number or drop the row") from None


def _evident_decimal(column: Column) -> str:
    decimal = "comma" if _holds(column, ",").any() else "point"
    # Where semicolons separate the cells, points often separate thousands.
    if decimal == "comma" or column.separator == ";":
        marked = _holds(column, DECIMAL_MARKS[decimal])
        if all(map(_THOUSANDS.fullmatch, column.cells[marked])):
            column.refuse(
                marked,
                f"is ambiguous: give --decimal {decimal} if the {decimal} is a decimal mark, "
                "or remove it if it separates thousands",
            )
    return decimal


def _holds(column: Column, mark: str) -> np.ndarray:
    return np.strings.find(column.cells, mark) >= 0


def without_plus(column: Column) -> tuple[Column, np.ndarray]:
    """The column less the `+` that marks a censored time, and which cells had one."""
    plus = np.strings.endswith(column.cells, "+")
    return replace(column, cells=np.strings.rstrip(column.cells, "+ ")), plus


def labels(column: Column) -> tuple[list[str], np.ndarray]:
    """The distinct cells in order of appearance, and each row's index among them."""
    indices: dict[str, int] = {}
    codes = np.array([indices.setdefault(cell, len(indices)) for cell in column.cells.tolist()])
    missing = np.array([label.casefold() in MISSING for label in indices])
    column.refuse(missing[codes], "marks a missing value: fill it in or drop the row")
    return list(indices), codes


def events(column: Column, event_value: str | None) -> np.ndarray:
    """Where the event was seen: at 1 or TRUE, or else at `event_value`."""
    names, codes = labels(column)
    meanings = [_meaning(name) for name in names]
    event = _meaning(event_value or "1")
    seen = np.array([meaning == event for meaning in meanings])[codes]
    if event_value is None:
        censored: float | str | None = 0
        problem = "is not 0, 1, TRUE or FALSE: say which value is the event with --event-value"
    elif seen.any():
        censored = next((meaning for meaning in meanings if meaning != event), None)
        problem = (
            f"is a third value, after the event {event_value!r} and {column.cells[seen.argmin()]!r}: "
            "use one value for all censored times"
        )
    else:
        raise column.error(0, f"this is {names[0]!r}, and no row has the --event-value {event_value!r}")
    column.refuse(np.array([meaning not in (event, censored) for meaning in meanings])[codes], problem)
    return seen


def _meaning(cell: str) -> float | str:
    """One value for all the spellings of a code, such as 1, 1.0 and TRUE, or dead and Dead."""
    if (number := _number(cell)) is not None:
        return number
    word = cell.strip().casefold()
    return {"true": 1, "false": 0}.get(word, word)


def _number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return None
