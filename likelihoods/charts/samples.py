"""Independent samples, as blocks of one chart."""

from collections.abc import Callable, Iterator
from typing import Self

from likelihoods.arrays import Array, join, pytree
from likelihoods.charts.chart import Chart
from likelihoods.curves.curve import Curve


@pytree
class Samples(Chart):
    """The sum of several log likelihoods, whose vectors lie end to end."""

    charts: tuple[Chart, ...]
    maximum: Array

    @classmethod
    def of(cls, charts: tuple[Chart, ...]) -> Self:
        return cls(charts, join([chart.maximum for chart in charts]))

    def _blocks(self, *arrays: Array) -> Iterator[tuple[Chart, *tuple[Array, ...]]]:
        """Each chart, with its part of each of `arrays`."""
        stop = 0
        for chart in self.charts:
            start, stop = stop, stop + len(chart.maximum)
            yield chart, *(array[..., start:stop] for array in arrays)

    def terms(self, x: Array) -> Array:
        return join([chart.terms(part) for chart, part in self._blocks(x)])

    def expand(self, x: Array) -> tuple[Array, Callable[[Array], Array]]:
        gradients, solvers = zip(*(chart.expand(part) for chart, part in self._blocks(x)), strict=True)

        def solve(rows: Array) -> Array:
            return join([block(part) for block, (_, part) in zip(solvers, self._blocks(rows), strict=True)])

        return join(gradients), solve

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
