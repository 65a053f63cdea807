"""Independent samples, as blocks of one chart."""

from collections.abc import Callable, Iterator, Sequence
from typing import Self

import numpy as np

from likelihoods.arrays import Array, join, pytree
from likelihoods.charts.chart import Bounds, Chart, Expansion
from likelihoods.curves.curve import Curve


@pytree
class Samples(Chart):
    """The sum of several log likelihoods, whose vectors lie end to end."""

    charts: tuple[Chart, ...]
    maximum: Array
    bounds: Bounds | None = None

    @classmethod
    def of(cls, charts: tuple[Chart, ...]) -> Self:
        maximum = join([chart.maximum for chart in charts])
        if not any(chart.bounds for chart in charts):
            return cls(charts, maximum, None)
        return cls(charts, maximum, Bounds(*map(join, zip(*map(_bounds, charts), strict=True))))

    def face(self, x: Array) -> Self:
        charts = tuple(chart.face(part) if chart.bounds else chart for chart, part in self._blocks(x))
        start = join(
            [face.maximum if face.bounds else part for face, (_, part) in zip(charts, self._blocks(x), strict=True)]
        )
        return type(self)(charts, start, self.bounds)

    def weightless_events(self) -> Array | None:
        counts = [chart.weightless_events() for chart in self.charts]
        return None if any(own is None for own in counts) else join(counts)

    def with_events(self, counts: Array, maximum: Array) -> Self:
        charts = tuple(chart.with_events(*parts) for chart, *parts in self._blocks(counts, maximum))
        return type(self)(charts, maximum, self.bounds)

    def moved(self, x: Array, step: Array) -> Array:
        return join([chart.moved(*parts) for chart, *parts in self._blocks(x, step)])

    def reduced(self, x: Array, gradient: Array) -> Array:
        return join([chart.reduced(*parts) for chart, *parts in self._blocks(x, gradient)])

    @property
    def concave(self) -> bool:
        return all(chart.concave for chart in self.charts)

    def steadied(self) -> Chart:
        return self.of(tuple(chart.steadied() for chart in self.charts))

    @property
    def loose(self) -> bool:  # type: ignore[override]
        return any(chart.loose for chart in self.charts)

    def _blocks(self, *arrays: Array) -> Iterator[tuple[Chart, *tuple[Array, ...]]]:
        """Each chart, with its part of each of `arrays`."""
        stop = 0
        for chart in self.charts:
            start, stop = stop, stop + len(chart.maximum)
            yield chart, *(array[..., start:stop] for array in arrays)

    def terms(self, x: Array) -> Array:
        return join([chart.terms(part) for chart, part in self._blocks(x)])

    def expand(self, x: Array, extra: Array | None = None) -> Expansion:
        blocks = self._blocks(x) if extra is None else self._blocks(x, extra)
        gradients, solvers, surpluses = zip(*(chart.expand(*parts) for chart, *parts in blocks), strict=True)
        surplus = self._by_block([own or (lambda part: 0 * part) for own in surpluses]) if any(surpluses) else None
        return Expansion(join(gradients), self._by_block(solvers), surplus)

    def _by_block(self, maps: Sequence[Callable[[Array], Array]]) -> Callable[[Array], Array]:
        return lambda rows: join([own(part) for own, (_, part) in zip(maps, self._blocks(rows), strict=True)])

    def strain(self, x: Array, step: Array) -> Array:
        return join([chart.strain(*parts) for chart, *parts in self._blocks(x, step)])

    def supremum(self, row: Array) -> Array:
        return sum(chart.supremum(part) for chart, part in self._blocks(row))

    def varying_part(self, rows: Array) -> Array:
        return join([chart.varying_part(part) for chart, part in self._blocks(rows)])

    def from_edge(self, row: Array) -> Array:
        return join([chart.from_edge(part) for chart, part in self._blocks(row)])

    def curves(self, x: Array) -> tuple[Curve, ...]:
        return tuple(curve for chart, part in self._blocks(x) for curve in chart.curves(part))


def _bounds(chart: Chart) -> Bounds:
    zero = np.zeros(len(chart.maximum))
    return chart.bounds or Bounds(zero, zero, chart.maximum, zero)
