"""The numbers at risk, in rows under the time axis."""

from typing import Any, NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from likelihoods.data.observations import CensoredData
from likelihoods.plots.canvas import PLAIN, literal
from likelihoods.plots.samples import number_at_risk

LINE = 1.45
"""The height of a line, in font sizes."""
LONGEST_BESIDE = 12
"""A label with more characters goes above its numbers, where it takes no width from the plot."""


class Row(NamedTuple):
    label: str
    data: CensoredData
    colour: str


class AtRiskTable(Artist):
    """Laid out afresh at each drawing, so that it follows later changes to the ticks, the limits or the size."""

    zorder = 3

    def __init__(self, ax: Axes) -> None:
        super().__init__()
        self.ax = ax
        self.rows: list[Row] = []
        self.texts: list[Text] = []
        self.font_size = FontProperties(size="small").get_size_in_points()
        self.set_clip_on(False)
        ax.add_artist(self)

    @property
    def labels_above(self) -> bool:
        return any(len(row.label) > LONGEST_BESIDE or "\n" in row.label for row in self.rows)

    @property
    def inches(self) -> float:
        """The height of the table, with the gap above it."""
        return (1.3 + len(self.rows) * (1 + self.labels_above)) * LINE * self.font_size / 72

    def get_children(self) -> list[Artist]:
        return list(self.texts)

    def draw(self, renderer: Any) -> None:
        if self.get_visible():
            for text in self._lay_out(renderer):
                text.draw(renderer)

    def get_window_extent(self, renderer: Any = None) -> Bbox:
        return Bbox.union([text.get_window_extent(renderer) for text in self._lay_out(renderer)])

    def _lay_out(self, renderer: Any) -> list[Text]:
        ax, em = self.ax, self.font_size * self.ax.figure.dpi / 72
        ticks = ax.get_xticks()
        positions = ax.get_xaxis_transform().transform([(tick, 0) for tick in ticks] or [(0, 0)])[: len(ticks), 0]
        shown = (positions > ax.bbox.x0 - 0.5) & (positions < ax.bbox.x1 + 0.5)
        y = (ax.xaxis.get_tightbbox(renderer) or ax.bbox).y0 - 1.1 * LINE * em
        heading = self._text(ax.bbox.x0, y, "Number at risk", "left", fontweight="bold")
        numbers, labels = [], []
        for row in self.rows:
            y -= LINE * em * (1 + self.labels_above)
            for tick, x in zip(ticks[shown], positions[shown], strict=True):
                numbers.append(self._text(x, y, _count(number_at_risk(row.data, tick)), "center", color=row.colour))
            label = literal(" ".join(row.label.splitlines())).strip()
            labels.append(self._text(0, y + LINE * em * self.labels_above, label, "left", color=row.colour))
        edge = min([ax.bbox.x0, *(text.get_window_extent(renderer).x0 for text in numbers)])
        heading.set_x(edge)
        for text in labels:
            text.set(x=edge) if self.labels_above else text.set(x=edge - em, horizontalalignment="right")
        self.texts = [heading, *(text for text in labels if text.get_text()), *numbers]
        return self.texts

    def _text(self, x: float, y: float, words: str, align: str, **style: Any) -> Text:
        text = Text(x, y, words, horizontalalignment=align, fontsize=self.font_size, **PLAIN, **style)  # type: ignore[arg-type]
        text.set_figure(self.ax.figure)
        return text


def add_rows(ax: Axes, rows: list[Row], own_figure: bool) -> None:
    """Add `rows` to the table under `ax`, and find it room."""
    tables = [artist for artist in ax.artists if isinstance(artist, AtRiskTable)]
    table = tables[0] if tables else AtRiskTable(ax)
    table.rows += rows
    figure = ax.figure.figure
    if own_figure:
        figure.set_figheight(figure.get_figheight() + table.inches)
    elif figure.get_layout_engine() is None:
        _shrink_around(table)


def _shrink_around(table: AtRiskTable) -> None:
    """With no layout engine to do it, take the table's room from its own axes, and leave all others as they are."""
    ax, box, extent = table.ax, table.ax.bbox.frozen(), table.get_window_extent()
    cell = box if (spec := ax.get_subplotspec()) is None else spec.get_position(ax.figure).transformed(_frame(ax))  # type: ignore[arg-type]
    margin = 0.3 * ax.figure.dpi  # which tick labels take anyway
    left = box.x0 + max(0, max(cell.x0 - 2 * margin, 4) - extent.x0)
    bottom = box.y0 + max(0, max(cell.y0 - margin, 4) - extent.y0)
    corner = min(left, box.x0 + box.width / 2), min(bottom, box.y0 + 0.8 * box.height)
    ax.set_position(Bbox([corner, box.max]).transformed(_frame(ax).inverted()))
    ax.set_in_layout(True)  # a later `tight_layout` may still place it


def _frame(ax: Axes) -> Any:
    return ax.figure.transSubfigure


def _count(weight: float) -> str:
    """Large numbers are shortened, or they would run into their neighbours."""
    for unit, suffix in [(1e9, "B"), (1e6, "M")]:
        if round(weight / unit, 6) >= 1:
            return f"{weight / unit:.{int(weight < 100 * unit)}f}{suffix}"
    return f"{weight:,.0f}" if weight >= 100 else f"{weight:.3g}"
