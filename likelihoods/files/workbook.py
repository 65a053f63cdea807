"""The table in an xlsx workbook. openpyxl streams rows, so one far-off cell does not make a vast grid."""

import io
import re
import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice
from typing import Any
from zipfile import ZipFile

from likelihoods.files.table import (
    MAX_TITLE_LINES,
    Header,
    Table,
    check_lines,
    check_size,
    choose_header,
    key,
    no_header,
)
from likelihoods.remedies import option, worded

SIGNATURE = b"PK\x03\x04"
_UNSAVED = "=..."
_MERGED = re.compile(rb"""mergeCell\s+ref\s*=\s*["']([A-Z]+\d+:[A-Z]+\d+)""")


@dataclass(frozen=True)
class _Sheet:
    """openpyxl gives either formulas or their saved values, and only both tell an unsaved value from an empty cell."""

    title: str
    formulas: Any
    open_book: Callable[..., Any]


def read_workbook(content: bytes, marker: str, wanted: Collection[str] | None, sheet: str | None) -> Table:
    from openpyxl import load_workbook

    def open_book(data_only: bool) -> Any:
        return load_workbook(io.BytesIO(content), read_only=True, data_only=data_only, keep_links=False)

    with _parsing():
        unpacked = sum(member.file_size for member in ZipFile(io.BytesIO(content)).infolist())
    check_size(unpacked, "the unpacked workbook")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions that it would not save
        with _parsing():
            sheets = [_Sheet(each.title, each, open_book) for each in open_book(data_only=False).worksheets]
        chosen, header = _find_header(_candidates(sheets, sheet), marker, wanted)
        table = Table(header, _body(chosen, header), wanted)
    for column in table.columns.values():
        column.refuse(
            column.cells == _UNSAVED, "is a formula with no saved value: open the file in a spreadsheet and save it"
        )
    _refuse_merged(chosen, table)
    return table


def _refuse_merged(sheet: _Sheet, table: Table) -> None:
    """All but the first of merged cells read as empty. Their value may be each row's, or like a count, shared out."""
    from openpyxl.utils import range_boundaries

    with _parsing(), sheet.formulas._get_source() as source:  # openpyxl does not give them when it streams
        merged = {name: range_boundaries(name) for name in map(bytes.decode, _MERGED.findall(source.read()))}
    columns = {position: table[name] for position, name in enumerate(table.header.names, 1) if name in table}
    for name, (left, top, right, bottom) in merged.items():
        for position, column in columns.items():
            row = bisect_left(column.lines, top + (position == left))
            if left <= position <= right and row < bisect_right(column.lines, bottom):
                raise column.error(row, f"the cells {name} are merged: unmerge them, and give each its value")


@contextmanager
def _parsing() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a damaged workbook raises whatever the zip, XML or style reader does
        raise ValueError(f"the file is not a readable xlsx workbook ({error!r}): save it as xlsx or CSV") from None


def _candidates(sheets: list[_Sheet], name: str | None) -> list[_Sheet]:
    if name is None:
        return [sheet for sheet in sheets if sheet.formulas.sheet_state == "visible"]
    if named := [sheet for sheet in sheets if key(sheet.title) == key(str(name))]:
        return named
    raise ValueError(f"there is no sheet {name!r}, only {_titles(sheets)}")


def _find_header(sheets: list[_Sheet], marker: str, wanted: Collection[str] | None) -> tuple[_Sheet, Header]:
    """The one sheet that names the column `marker`, and its header."""
    tops = {sheet: list(islice(_rows(sheet), MAX_TITLE_LINES + 1)) for sheet in sheets}
    headers = {}
    for sheet, top in tops.items():
        readings = (Header([cell.strip() for cell in row], line, None) for line, row in top)
        if header := choose_header(readings, marker, wanted):
            headers[sheet] = header
    if len(headers) > 1:
        raise ValueError(
            worded(f"the sheets {_titles(headers)} all have a column {marker!r}: choose one with ", option("sheet"))
        )
    if not headers:
        raise no_header(marker, (" ".join(row) for top in tops.values() for _, row in top))
    return headers.popitem()


def _titles(sheets: Collection[_Sheet]) -> str:
    return ", ".join(repr(sheet.title) for sheet in sheets)


def _body(sheet: _Sheet, header: Header) -> Iterator[tuple[int, list[str]]]:
    """The rows below the header that are not empty, each as wide as it is."""
    width, cells = len(header.names), 0
    for line, row in islice(_rows(sheet, width), header.line, None):
        if "".join(row).strip():
            cells += width  # empty cells take no room in a workbook, but would take a byte each in a text file
            check_size(cells, "the sheet, as text,")
            yield line, row + [""] * (width - len(row))


def _rows(sheet: _Sheet, width: int | None = None) -> Iterator[tuple[int, list[str]]]:
    """Numbered rows of text, in which a date cell is in ISO form and a duration is in days."""
    for line, values in enumerate(_values(sheet), 1):
        check_lines(line)
        yield line, list(map(_text, values[:width]))


def _text(value: Any) -> str:
    return "" if value is None else str(value / timedelta(days=1) if isinstance(value, timedelta) else value)


def _values(sheet: _Sheet) -> Iterator[tuple[Any, ...]]:
    saved = None
    with _parsing():
        for line, values in enumerate(_all_rows(sheet.formulas, values_only=True)):
            if not any(map(_is_formula, values)):
                yield values
                continue
            saved = saved or enumerate(_all_rows(sheet.open_book(data_only=True)[sheet.title], values_only=False))
            cells = next(cells for number, cells in saved if number == line)
            # A formula whose saved value is empty text has no value either, but has the type "str".
            yield tuple(
                _UNSAVED if _is_formula(value) and cell.value is None and cell.data_type != "str" else cell.value
                for value, cell in zip(values, cells, strict=True)
            )


def _is_formula(value: Any) -> bool:
    return value.startswith("=") if isinstance(value, str) else hasattr(value, "ref")  # as an array formula has


def _all_rows(worksheet: Any, values_only: bool) -> Iterator[tuple[Any, ...]]:
    worksheet.reset_dimensions()  # some programs record too few rows
    yield from worksheet.iter_rows(values_only=values_only)
