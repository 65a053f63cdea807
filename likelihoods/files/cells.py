"""What the text in a column means: numbers, events or labels. Anything in doubt is refused."""

import re
from dataclasses import replace
from functools import reduce

import numpy as np

from likelihoods.files.table import Column, key
from likelihoods.remedies import option, worded

DECIMAL_MARKS = {"point": ".", "comma": ","}
MISSING = {"", ".", "na", "n/a", "#n/a", "nan", "null"}
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def numbers(column: Column, decimal: str | None, blank: float | None = None) -> np.ndarray:
    """The cells as floats. `decimal` is a key of `DECIMAL_MARKS`, or None to go by the cells.

    Missing cells are `blank`, if that is given.
    """
    if blank is not None:
        column = replace(column, cells=np.where(missing(column), str(blank), column.cells))
    decimal = decimal or _evident_decimal(column)
    column.refuse(
        _holds(column, "," if decimal == "point" else "."),
        f"is not a number with a decimal {decimal}: use one decimal mark, and no thousands separators",
    )
    cells = column.cells if decimal == "point" else np.strings.replace(column.cells, ",", ".")
    column.refuse(_holds(column, "_"), "is not a number: give a number or drop the row")  # Python reads 1_2 as 12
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
    if decimal == "comma" or column.header.separator == ";":
        marked = _holds(column, DECIMAL_MARKS[decimal])
        if all(map(_THOUSANDS.fullmatch, column.cells[marked])):
            column.refuse(
                marked,
                worded(
                    "is ambiguous: give ",
                    option("decimal", decimal),
                    f" if the {decimal} is a decimal mark, or remove it if it separates thousands",
                ),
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
    if not MISSING.isdisjoint(map(str.lower, indices)):
        refuse_missing(column)
    return list(indices), codes


def categories(column: Column) -> tuple[list[str], np.ndarray]:
    """As `labels`, for labels that split the rows, where two spellings of one would split them too far."""
    names, codes = labels(column)
    spellings: dict[float | str, str] = {}
    for code, name in enumerate(names):
        if (first := spellings.setdefault(_meaning(name), name)) != name:
            column.refuse(codes == code, f"is another spelling of {first!r}: write them alike, or rename one")
    return names, codes


def combinations(columns: list[Column]) -> tuple[list[str], np.ndarray]:
    """The `categories` of several columns together, each written as their labels with commas between them."""
    for column in columns[:-1]:
        column.refuse(_holds(column, ", "), "has a comma, which separates the labels of several columns: rename it")
    found = [categories(column) for column in columns]
    if len(found) == 1:
        return found[0]
    joined = reduce(lambda before, cells: before + ", " + cells, (column.cells for column in columns))
    return labels(replace(columns[0], cells=joined))


def missing(column: Column) -> np.ndarray:
    return np.array([cell.lower() in MISSING for cell in column.cells.tolist()])


def refuse_missing(column: Column) -> None:
    column.refuse(missing(column), "marks a missing value: fill it in or drop the row")


def numeric(column: Column) -> np.ndarray:
    """Which cells are numbers."""
    return np.array([_number(cell) is not None for cell in column.cells.tolist()])


def values(column: Column, decimal: str | None) -> np.ndarray:
    """A column of any kind: numbers or booleans if all its cells are, or else text. Missing cells are NaN."""
    absent = missing(column)
    if (absent | numeric(column)).all():
        found = numbers(column, decimal, np.nan)
        if (np.strings.isdecimal(column.cells) & (found >= 2**53)).any():  # floats would merge long identifiers
            return np.where(absent, np.nan, column.cells.astype(object))
        whole = (abs(found) < 2**53) & (found == found.round())
        return found.astype(int) if whole.all() else found
    words = np.strings.lower(column.cells)
    if (absent | (words == "true") | (words == "false")).all():
        return np.where(absent, np.nan, words == "true") if absent.any() else words == "true"
    return np.where(absent, np.nan, column.cells.astype(object))


def events(column: Column, event_value: str | None) -> np.ndarray:
    """Where the event was seen: at 1 or TRUE, or else at `event_value`."""
    names, codes = labels(column)
    meanings = [_meaning(name) for name in names]
    event = _meaning("1" if event_value is None else event_value)
    seen = np.array([meaning == event for meaning in meanings])[codes]
    if event_value is None:
        censored: float | str | None = 0
        problem: str = worded("is not 0, 1, TRUE or FALSE: say which value is the event with ", option("event_value"))
    elif seen.any():
        censored = next((meaning for meaning in meanings if meaning != event), None)
        problem = (
            f"is a third value, after the event {event_value!r} and {column.cells[seen.argmin()]!r}: "
            "use one value for all censored times"
        )
    else:
        raise column.error(
            0, worded(f"this is {names[0]!r}, and no row has the ", option("event_value"), f" {event_value!r}")
        )
    column.refuse(np.array([meaning not in (event, censored) for meaning in meanings])[codes], problem)
    return seen


def _meaning(cell: str) -> float | str:
    """One value for all the spellings of a code, such as 1, 1.0 and TRUE, or dead and Dead."""
    if (number := _number(cell)) is not None:
        return int(cell) if cell.isdecimal() else number  # floats would merge long identifiers
    word = key(cell)
    return {"true": 1, "false": 0}.get(word, word)


def _number(cell: str) -> float | None:
    try:
        return None if "_" in cell else float(cell.replace(",", "."))
    except ValueError:
        return None
