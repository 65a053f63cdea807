"""A delimited file as columns of text, in which every cell knows its line."""

import csv
import io
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

MAX_MEGABYTES = 250
MAX_LINES = 5_000_000
MAX_TITLE_LINES = 100
SEPARATORS = ";\t,"  # a file with one column gets the first, which leaves its decimal commas whole


@dataclass(frozen=True)
class Column:
    name: str
    cells: np.ndarray
    lines: list[int]
    separator: str

    def error(self, row: int, problem: str) -> ValueError:
        return ValueError(f"line {self.lines[row]}, column {self.name!r}: {problem}")

    def refuse(self, bad: np.ndarray, problem: str) -> None:
        """Raise for the first `bad` cell, of which `problem` is said."""
        if bad.any():
            row = int(bad.argmax())
            raise self.error(row, f"{self.cells[row]!r} {problem}")


@dataclass(frozen=True)
class Table:
    header: list[str]
    header_line: int
    columns: dict[str, Column]

    def __contains__(self, name: str) -> bool:
        return _key(name) in self.columns

    def __getitem__(self, name: str) -> Column:
        if name not in self:
            raise self.lacks(name, "choose one of those")
        return self.columns[_key(name)]

    def lacks(self, name: str, remedy: str) -> ValueError:
        names = ", ".join(map(repr, filter(None, self.header)))
        return ValueError(f"line {self.header_line}: there is no column {name!r}, only {names}: {remedy}")


def read_table(path: Path, time: str, others: list[str]) -> Table:
    """Read the column `time`, whose name marks the header, and those of `others` that the file has."""
    text = _read_lines(path)
    header_line, separator, header = _find_header(text, time)
    keys = [_key(name) for name in header]
    for key, count in Counter(keys).items():
        if key and count > 1:
            raise ValueError(f"line {header_line}: {count} columns are named {key!r}: rename all but one")
    wanted = {_key(name) for name in [time, *others]}
    positions = [position for position, key in enumerate(keys) if key in wanted]
    lines, cells = _read_rows(text, header_line, separator, len(header), positions)
    columns = {
        keys[position]: Column(header[position], column, lines, separator)
        for position, column in zip(positions, cells.T, strict=True)
    }
    return Table(header, header_line, columns)


def _key(name: str) -> str:
    """A column's name, whatever its letter case and spacing."""
    return " ".join(name.casefold().split())


def _read_lines(path: Path) -> list[str]:
    with path.open("rb") as file:
        content = file.read(MAX_MEGABYTES * 10**6 + 1)
    if len(content) > MAX_MEGABYTES * 10**6:
        raise ValueError(f"the file is over the limit of {MAX_MEGABYTES} MB: remove columns, or use Python")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = len(error.object[: error.end].splitlines())
        raise ValueError(f"line {line} is not UTF-8 text: save the file as 'CSV UTF-8'") from None
    lines = list(islice(io.StringIO(text, newline=""), MAX_LINES + 1))
    if len(lines) > MAX_LINES:
        raise ValueError(f"the file is over the limit of {MAX_LINES:,} lines: use weights, or Python")
    return lines


def _find_header(text: list[str], time: str) -> tuple[int, str, list[str]]:
    """The first line that names the column `time`: its number, its separator and its names."""
    for number, line in enumerate(text[: MAX_TITLE_LINES + 1], 1):
        splits = {separator: _split(line, separator) for separator in SEPARATORS}
        matches = [separator for separator, names in splits.items() if _key(time) in map(_key, names)]
        if matches:
            separator = max(matches, key=lambda separator: len(splits[separator]))
            return number, separator, splits[separator]
    first = next(filter(None, map(str.strip, text)), None)
    if first is None:
        raise ValueError("the file is empty")
    raise ValueError(
        f"there is no column {time!r} in the file, which starts {first[:80]!r}: name the column of times "
        "with --time, in a header separated by commas, semicolons or tabs"
    )


def _split(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _read_rows(
    text: list[str], header_line: int, separator: str, width: int, positions: list[int]
) -> tuple[list[int], np.ndarray]:
    """The line on which each row starts, and its cells at `positions`. Empty rows are left out."""
    reader = csv.reader(text[header_line:], delimiter=separator, skipinitialspace=True, strict=True)
    lines, cells = [], []
    line = header_line + 1
    try:
        for row in reader:
            if "".join(row).strip():
                if len(row) != width:
                    raise ValueError(
                        f"line {line}: the header has {width} cells but {text[line - 1].strip()[:80]!r} "
                        f"has {len(row)}: give one for each column, and quote any that holds {separator!r}"
                    )
                lines.append(line)
                for position in positions:
                    cells.append(row[position])
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line}: {error}: check the quotation marks") from None
    if not lines:
        raise ValueError(f"there are no rows below the header on line {header_line}")
    return lines, np.strings.strip(np.array(cells, np.dtypes.StringDType())).reshape(len(lines), -1)
