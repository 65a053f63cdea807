"""Results as tables: text for a terminal, HTML for a notebook, and data frames."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from html import escape
from typing import Any
from unicodedata import combining, east_asian_width

import jax
import numpy as np

from likelihoods.arrays import traced
from likelihoods.status import HasStatus, Status, StatusCode, refuse_traced

MAX_ROWS = 20
"""A longer table shows `END_ROWS` from each end."""
END_ROWS = 5
MAX_COLUMNS = 10
MAX_LETTERS = 40
DIGITS = 4
TIMES = {"time", "left", "right", "entry"}
"""The columns that get more digits where fewer would show a tie."""

VERDICTS = {
    Status.INFEASIBLE: "Infeasible: no curve meets the hypothesis.",
    Status.UNCONVERGED: "Unconverged: the solver did not reach the maximum.",
    Status.UNIDENTIFIED: "Unidentified: the data do not determine the answer.",
    Status.INVALID: "Invalid: the input is not valid, and a plain call would say why.",
}
_STATUS_NAMES = np.array([status.name for status in Status], object)


@dataclass(frozen=True)
class Table:
    """A title, named columns, and a few lines below them.

    >>> print(Table("Arms", {"arm": ["treated", "control"], "mean": [23.287, 8.6667]}, {"subjects": 42}).text())
    Arms
      arm        mean
      treated  23.287
      control   8.667
    subjects: 42
    """

    title: str
    columns: Mapping[str, Any]
    """Numbers, arrays or lists that broadcast together. A costly column is a function of the positions of rows."""
    summary: Mapping[str, Any] = field(default_factory=dict)
    """Numbers or short vectors about the whole. A batch does not print them, and a frame does not hold them."""
    notes: Sequence[str] = ()
    batch: tuple[int, ...] = ()
    """The shape of the leading axes that `vmap` or `simulate` added."""
    status: StatusCode | None = None

    def text(self, max_rows: int | None = MAX_ROWS) -> str:
        """The table for a terminal. With `max_rows=None` it has every row."""
        title, columns, footer = self._layout(max_rows)
        padded = [_padded(cells, left) for cells, left in columns]
        lines = ["  " + "  ".join(row).rstrip() for row in zip(*padded, strict=True)]
        return "\n".join([*filter(None, [title]), *lines, *footer])

    def html(self) -> str:
        title, columns, footer = self._layout(MAX_ROWS)
        tagged = [
            [_tag("td" if row else "th", cell, "left" if left else "right") for row, cell in enumerate(cells)]
            for cells, left in columns
        ]
        rows = ["<tr>" + "".join(row) + "</tr>" for row in zip(*tagged, strict=True)]
        table = f"<table><thead>{''.join(rows[:1])}</thead><tbody>{''.join(rows[1:])}</tbody></table>"
        below = "".join(_tag("div", line, "left") for line in footer)
        # These classes keep MathJax from reading dollar signs in a name as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{_tag("strong", title, "left")}{table}{below}</div>'

    def frame(self, backend: str = "pandas") -> Any:
        import narwhals

        if backend not in ("pandas", "polars"):
            raise ValueError(f'backend must be "pandas" or "polars", not {backend!r}')
        columns = self.take(np.arange(math.prod(self.shape)), with_status=True)
        plain = {name: values.tolist() if values.dtype == object else values for name, values in columns.items()}
        return narwhals.from_dict(plain, backend=backend).to_native()

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the batch, and then that of one member's rows."""
        return np.broadcast_shapes(*(_array(each).shape for each in self.columns.values() if not callable(each)))

    def take(self, rows: np.ndarray, with_status: bool = False) -> dict[str, np.ndarray]:
        """The columns at some rows. The members of a batch follow one another."""
        shape = self.shape
        columns = {
            name: values(rows) if callable(values) else np.broadcast_to(_array(values), shape).flat[rows]
            for name, values in self.columns.items()
        }
        if not self.batch:
            return columns
        member = rows // math.prod(shape[len(self.batch) :])
        if with_status and self.status is not None:
            columns["status"] = _STATUS_NAMES[np.ravel(self.status)[member]]
        return {"member": member, **columns}

    def _layout(self, max_rows: int | None) -> tuple[str, list[tuple[list[str], bool]], list[str]]:
        """The title; each column's heading and cells, and whether they go on the left; and the lines below."""
        count = math.prod(self.shape) if self.columns else 0
        cut = max_rows is not None and count > max(max_rows, 2 * END_ROWS)
        rows = np.r_[:END_ROWS, count - END_ROWS : count] if cut else np.arange(count)
        taken, columns = self.take(rows, with_status=bool(np.any(self.status))), []
        for name in list(taken)[: max_rows and MAX_COLUMNS]:
            cells = _cells(taken[name], distinct=name in TIMES)
            cells[END_ROWS:END_ROWS] = ["..."] * cut
            columns.append(([_short(name), *cells], _is_text(taken[name])))
        size = [f"{count:,} rows"] * (cut or not count) + [f"{len(taken):,} columns"] * (len(taken) > len(columns))
        title = self.title + f", a batch of {math.prod(self.batch):,}" * bool(self.batch)
        footer = [*[f"({', '.join(size)})"] * bool(size), *self._findings(), *self.notes]
        return printable(title), columns, list(map(printable, footer))

    def _findings(self) -> list[str]:
        codes = np.zeros(0, int) if self.status is None else _array(self.status)
        counts = {status: np.count_nonzero(codes == status) for status in VERDICTS}
        if self.batch:
            return [f"{status.name}: {count:,} of {codes.size:,}" for status, count in counts.items() if count]
        figures = [f"{name}: {_listed(values)}" for name, values in self.summary.items() if np.size(values)]
        return figures + [VERDICTS[status] for status, count in counts.items() if count]


class Tabular:
    """A result that prints as a table and converts to a data frame. It has only to define `_table`."""

    __slots__ = ()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # `dataclass` would replace an inherited repr, but leaves one in the class itself.
        cls.__repr__ = cls.__repr__  # type: ignore[method-assign]

    def _table(self) -> Table:
        """Called on NumPy arrays, which may have the leading axes of a batch."""
        raise NotImplementedError

    def to_frame(self, backend: str = "pandas") -> Any:
        """Every row of the printed table at full precision, as a `"pandas"` or a `"polars"` data frame."""
        refuse_traced("to_frame", self)
        return table_of(self).frame(backend)

    def __repr__(self) -> str:
        try:
            return table_of(self).text()
        except Exception:  # JAX puts tracers, shapes and any other objects in a pytree's leaves
            fields = (f"{name}={_outline(getattr(self, name))}" for name in getattr(self, "__match_args__", ()))
            return printable(f"{type(self).__name__}({', '.join(fields)})")

    def _repr_html_(self) -> str:
        try:
            return table_of(self).html()
        except Exception:
            return _tag("pre", repr(self), "left")


def table_of(result: Tabular) -> Table:
    """The table of `result`, with its status. It is worked out in NumPy, so nothing is compiled."""
    plain = jax.tree.map(lambda leaf: np.asarray(leaf) if isinstance(leaf, jax.Array) else leaf, result)
    table = plain._table()
    if isinstance(plain, HasStatus):
        return replace(table, status=plain.status, batch=_array(plain.status).shape)
    return table


def named(result: Any, *names: str) -> dict[str, Any]:
    """Attributes of `result`, as the columns or the summary of a table."""
    return {name: getattr(result, name) for name in names}


def printable(text: str) -> str:
    """`text` with its line breaks and escape codes spelled out, so that they cannot act on a terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def rounded(number: float, digits: int = DIGITS) -> str:
    """A number with `digits` significant digits, or with all of those before the point.

    >>> [rounded(number) for number in (0.123456, 123456.7, 1.23456e-9)]
    ['0.1235', '123457', '1.235e-09']
    """
    return f"{number:.0f}" if 10**digits - 0.5 <= abs(number) < 1e15 else f"{number + 0.0:.{digits}g}"


def _array(values: Any) -> np.ndarray:
    if not isinstance(values, np.ndarray | np.generic | int | float | list):
        raise ValueError(f"a table holds numbers or text, not a {type(values).__name__}")
    return np.asarray(values)


def _is_text(values: np.ndarray) -> bool:
    return values.dtype.kind in "US" or any(isinstance(value, str) for value in values)


def _cells(values: np.ndarray, distinct: bool = False) -> list[str]:
    """A column as text, in which `None` is blank."""
    items = values.tolist()
    numbers = {item for item in items if isinstance(item, float) and math.isfinite(item)}
    for digits in range(DIGITS, 12):
        written = _in_step(numbers, digits)
        if not distinct or len(set(written.values())) == len(numbers):
            break
    return ["" if item is None else written[item] if item in numbers else _short(str(item)) for item in items]


def _in_step(numbers: set[float], digits: int) -> dict[float, str]:
    """Numbers with their points aligned, unless their sizes are too far apart for that."""
    alone = {number: rounded(number, digits) for number in numbers}
    powers = [math.floor(math.log10(abs(number))) for number in numbers if number]
    if not powers or any("e" in text for text in alone.values()):
        return alone
    needed = max(len(text.partition(".")[2]) for text in alone.values())
    decimals = max(min(needed, max(digits - 1 - max(powers), digits - 1 - min(powers) - (min(powers) < 0))), 0)
    if decimals + max(max(powers), 0) > digits + 3:
        return alone
    return {number: f"{number + 0.0:.{decimals}f}" for number in numbers}


def _listed(values: Any) -> str:
    items = _array(values).ravel()
    cells = [_cells(items[row : row + 1])[0] for row in range(min(len(items), MAX_COLUMNS))]
    return ", ".join(cells) + f", ... ({len(items):,} in all)" * (len(items) > len(cells))


def _short(text: str) -> str:
    """`text`, without its middle if it is long: the names of a formula's terms differ at either end."""
    half = MAX_LETTERS // 2
    return printable(text if len(text) <= MAX_LETTERS + 3 else f"{text[:half]}...{text[-half:]}")


def _padded(cells: list[str], left: bool) -> list[str]:
    widths = [sum((east_asian_width(c) in "WF") + (not combining(c)) for c in cell) for cell in cells]
    widest = max(widths)
    gaps = [" " * (widest - width) for width in widths]
    return [cell + gap if left else gap + cell for cell, gap in zip(cells, gaps, strict=True)]


def _tag(name: str, text: str, side: str) -> str:
    return f'<{name} style="text-align: {side}">{escape(text)}</{name}>'


def _outline(value: Any) -> str:
    """A few words for a field of a result that has no table."""
    if hasattr(value, "dtype") and hasattr(value, "shape"):
        return f"{'traced ' * traced(value)}{value.dtype}{list(value.shape)}"
    if isinstance(value, tuple):
        return f"({', '.join(map(_outline, value[:MAX_COLUMNS]))}{', ...' * (len(value) > MAX_COLUMNS)})"
    return _short(repr(value)) if isinstance(value, str | int | float | None) else type(value).__name__
