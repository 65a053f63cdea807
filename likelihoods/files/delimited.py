"""The table in a CSV or TSV file."""

import csv
import io
from collections.abc import Collection, Iterator
from itertools import islice

from likelihoods.files.table import MAX_LINES, MAX_TITLE_LINES, Header, Table, check_lines, choose_header, no_header
from likelihoods.remedies import option, worded

SEPARATORS = ";\t,|"  # a file with one column gets the first, which leaves its decimal commas whole


def read_delimited(content: bytes, marker: str, wanted: Collection[str] | None, encoding: str) -> Table:
    text = list(islice(io.StringIO(_decode(content, encoding), newline=""), MAX_LINES + 1))
    check_lines(len(text))
    header = choose_header(_readings(text), marker, wanted)
    if header is None:
        raise no_header(marker, text, ", in a header separated by commas, semicolons, tabs or bars")
    return Table(header, _rows(text, header.line, str(header.separator), len(header.names)), wanted)


def _decode(content: bytes, encoding: str) -> str:
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise ValueError(f"there is no encoding {encoding!r}: give one such as cp1252 or utf-16") from None
    except UnicodeDecodeError as error:
        line = len(content[: error.end].splitlines())
        raise ValueError(
            worded(
                f"line {line} is not {encoding} text: save the file as 'CSV UTF-8' or xlsx, or give its ",
                option("encoding"),
                ", such as cp1252 or utf-16",
            )
        ) from None


def _readings(text: list[str]) -> Iterator[Header]:
    for number, line in enumerate(text[: MAX_TITLE_LINES + 1], 1):
        for separator in SEPARATORS:
            yield Header(_split(line, number, separator), number, separator)


def _split(line: str, number: int, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error as error:
        raise ValueError(f"line {number}: {error}: check that the file is a table") from None


def _rows(text: list[str], header_line: int, separator: str, width: int) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with the line on which it starts."""
    reader = csv.reader(text[header_line:], delimiter=separator, skipinitialspace=True, strict=True)
    line = header_line + 1
    try:
        for row in reader:
            if "".join(row).strip():
                if len(row) != width:
                    raise ValueError(
                        f"line {line}: the header has {width} cells but {text[line - 1].strip()[:80]!r} "
                        f"has {len(row)}: give one for each column, and quote any that holds {separator!r}"
                    )
                last = header_line + reader.line_num
                if last > line and all(_like_row(text[end - 1], separator, width) for end in (line, last)):
                    raise ValueError(
                        f"line {line}: a quotation mark joins the rows from here to line {last} into one: "
                        "write out ditto marks, or if it is one cell, remove its line breaks"
                    )
                yield line, row
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line}: {error}: check the quotation marks") from None


def _like_row(line: str, separator: str, width: int) -> bool:
    """Whether it has a row's cells and a number, as the last line of a note seldom does."""
    return line.count(separator) >= width - 1 and any(map(str.isdigit, line))
