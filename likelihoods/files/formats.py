"""The table in a file of any format."""

from collections.abc import Collection
from os import PathLike

from likelihoods.files.delimited import read_delimited
from likelihoods.files.table import MAX_MEGABYTES, Table, check_size
from likelihoods.files.workbook import SIGNATURE, read_workbook
from likelihoods.remedies import option, worded


def load(
    path: str | PathLike[str], marker: str, wanted: Collection[str] | None, sheet: str | None, encoding: str
) -> Table:
    """Those of `wanted` that the file has, or all its columns. The header is a line that names `marker`."""
    with open(path, "rb") as file:
        content = file.read(MAX_MEGABYTES * 10**6 + 1)
    check_size(len(content), "the file")
    if content.startswith(SIGNATURE):
        return read_workbook(content, marker, wanted, sheet)
    if sheet is not None:
        raise ValueError(worded("the file is not an xlsx workbook: leave out ", option("sheet")))
    return read_delimited(content, marker, wanted, encoding)
