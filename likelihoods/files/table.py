"""A file as columns of text, in which every cell knows its line."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from likelihoods.remedies import option, worded

MAX_MEGABYTES = 250
MAX_LINES = 5_000_000
MAX_TITLE_LINES = 100
_SUMMARY = re.compile("grand total|subtotal|total|sum|mean|average|median|overall")
_ERROR = re.compile(r"#[^\d\s].*[!?]|#{3,}|Err:\d{3}|#GETTING_DATA|#NV|#(?!N/A)[^\W\d]/[^\W\d]")
"""A spreadsheet's error values in several languages, and a column too narrow to show. #N/A is a missing value."""
_STARTS_AS_NUMBER = re.compile(r"[-+]?[.,]?\d")


@dataclass(frozen=True)
class Header:
    names: list[str]
    line: int
    separator: str | None
    """`None` in a workbook."""

    def place(self, line: int) -> str:
        return f"{'line' if self.separator else 'row'} {line}"


@dataclass(frozen=True)
class Column:
    name: str
    cells: np.ndarray
    lines: list[int]
    header: Header

    def error(self, row: int, problem: str) -> ValueError:
        return ValueError(worded(f"{self.header.place(self.lines[row])}, column {self.name!r}: ", problem))

    def refuse(self, bad: np.ndarray, problem: str) -> None:
        """Raise for the first `bad` cell, of which `problem` is said."""
        if bad.any():
            row = int(bad.argmax())
            raise self.error(row, worded(f"{self.cells[row][:80]!r} ", problem))


class Table:
    """The columns that are `wanted`, or all that have a name, from `rows`, which come with their line numbers."""

    def __init__(self, header: Header, rows: Iterable[tuple[int, list[str]]], wanted: Collection[str] | None):
        self.header, self.place = header, header.place(header.line)
        keys = [key(name) for name in header.names]
        kept = set(keys if wanted is None else map(key, wanted)) - {""}
        for name, count in Counter(keys).items():
            if name in kept and count > 1:
                raise ValueError(f"{self.place}: {count} columns are named {name!r}: rename all but one")
        positions = [position for position, name in enumerate(keys) if name in kept]
        lines, cells = [], []
        for line, row in _refusing_totals(rows, header):
            lines.append(line)
            for position in positions:
                cells.append(row[position])
        if not lines:
            raise ValueError(f"there are no rows below the header on {self.place}")
        text = np.strings.strip(np.array(cells, np.dtypes.StringDType())).reshape(len(lines), -1)
        self.columns = {
            keys[position]: Column(header.names[position], column, lines, header)
            for position, column in zip(positions, text.T, strict=True)
        }
        for column in self.columns.values():
            column.refuse(_errors(column.cells), "is a spreadsheet's error value: correct the cell or drop the row")

    def __contains__(self, name: str) -> bool:
        return key(name) in self.columns

    def __getitem__(self, name: str) -> Column:
        if name not in self:
            raise self.lacks(name, "choose one of those")
        return self.columns[key(name)]

    def lacks(self, name: str, remedy: str) -> ValueError:
        names = ", ".join(map(repr, filter(None, self.header.names)))
        return ValueError(worded(f"{self.place}: there is no column {name!r}, only {names}: ", remedy))


def key(name: str) -> str:
    """A column's name, whatever its letter case and spacing."""
    return " ".join(name.casefold().split())


def _errors(cells: np.ndarray) -> np.ndarray:
    found = np.strings.startswith(cells, "#") | np.strings.startswith(cells, "Err:")
    found[found] = [_ERROR.fullmatch(cell) is not None for cell in cells[found]]
    return found


def _refusing_totals(rows: Iterable[tuple[int, list[str]]], header: Header) -> Iterator[tuple[int, list[str]]]:
    """The rows, of which the last must not be the first in any column to have a word such as Total."""
    ordinary: set[tuple[int, str]] = set()
    novel: set[tuple[int, str]] = set()
    for line, row in rows:
        yield line, row
        novel.clear()
        if _SUMMARY.search(" ".join(row).lower()):  # one search spares most rows a look at each cell
            words = enumerate(key(cell).rstrip("s: ") for cell in row)
            novel = {(position, word) for position, word in words if _SUMMARY.fullmatch(word)} - ordinary
            ordinary |= novel
    if novel:
        raise ValueError(
            f"{header.place(line)}: {row[min(novel)[0]].strip()!r} marks a summary of the rows above: "
            "drop the row, or if it is a subject, move it up"
        )


def choose_header(readings: Iterable[Header], marker: str, wanted: Collection[str] | None) -> Header | None:
    """Of the lines above the data that name `marker`, the last with the most `wanted` names, as a title has fewer.

    `readings` are the lines in order, each split in every way that it might be.
    """
    best, best_rank, position = None, (0, 0, 0), 0
    for reading in readings:
        keys = list(map(key, reading.names))
        if best and reading.separator == best.separator and _STARTS_AS_NUMBER.match("".join(keys[position:][:1])):
            break
        rank = len(set(map(key, wanted or ())).intersection(keys)), reading.line, len(keys)
        if key(marker) in keys and rank > best_rank:
            best, best_rank, position = reading, rank, keys.index(key(marker))
    return best


def no_header(name: str, lines: Iterable[str], remedy: str = "") -> ValueError:
    first = next(filter(None, map(str.strip, lines)), None)
    if first is None:
        return ValueError("the file is empty")
    problem = f"there is no column {name!r} in the file, which starts {first[:80]!r}: "
    dates = worded(", or those of dates with ", option("start"), " and ", option("end"))
    return ValueError(worded(problem, "name the column of times with ", option("time"), dates, remedy))


def check_size(size: int, what: str) -> None:
    if size > MAX_MEGABYTES * 10**6:
        raise ValueError(f"{what} is over the limit of {MAX_MEGABYTES} MB: remove columns, or use arrays in Python")


def check_lines(count: int) -> None:
    if count > MAX_LINES:
        raise ValueError(f"the file is over the limit of {MAX_LINES:,} lines: use weights, or arrays in Python")
