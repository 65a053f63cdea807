"""Independent samples, as blocks of one likelihood."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from typing import Any, Self

import numpy as np

from likelihoods.arrays import Array, add_up, join, pytree
from likelihoods.curves.curve import Curve
from likelihoods.parameterisations.likelihood import Bounds, Expansion, Likelihood


@pytree
class Independent(Likelihood):
    """The sum of several log likelihoods, whose vectors lie end to end."""

    parts: tuple[Likelihood, ...]
    maximum: Array
    bounds: Bounds | None = None

    @classmethod
    def of(cls, parts: tuple[Likelihood, ...]) -> Self:
        maximum = join([likelihood.maximum for likelihood in parts])
        if not any(likelihood.bounds for likelihood in parts):
            return cls(parts, maximum, None)
        return cls(parts, maximum, Bounds(*map(join, zip(*map(_bounds, parts), strict=True))))

    def face(self, x: Array) -> Self:
        parts = tuple(
            likelihood.face(part) if likelihood.bounds else likelihood for likelihood, part in self._blocks(x)
        )
        start = join(
            [face.maximum if face.bounds else part for face, (_, part) in zip(parts, self._blocks(x), strict=True)]
        )
        return type(self)(parts, start, self.bounds)

    def weightless_events(self) -> Array | None:
        counts = [own for likelihood in self.parts if (own := likelihood.weightless_events()) is not None]
        return join(counts) if len(counts) == len(self.parts) else None

    def with_events(self, counts: Array, maximum: Array) -> Self:
        parts = tuple(likelihood.with_events(*own) for likelihood, *own in self._blocks(counts, maximum))
        return type(self)(parts, maximum, self.bounds)

    def moved(self, x: Array, step: Array) -> Array:
        return join([likelihood.moved(*own) for likelihood, *own in self._blocks(x, step)])

    def reduced(self, x: Array, gradient: Array) -> Array:
        return join([likelihood.reduced(*own) for likelihood, *own in self._blocks(x, gradient)])

    @property
    def concave(self) -> bool:
        return all(likelihood.concave for likelihood in self.parts)

    def surrogate(self) -> Likelihood:
        return self.of(tuple(likelihood.surrogate() for likelihood in self.parts))

    @property
    def inactive_bounds(self) -> bool:  # type: ignore[override]
        return any(likelihood.inactive_bounds for likelihood in self.parts)

    @cached_property
    def slices(self) -> list[slice]:
        """Where each part lies in the vector."""
        return list(starmap(slice, pairwise(accumulate((len(part.maximum) for part in self.parts), initial=0))))

    def _blocks(self, *arrays: Array) -> Iterator[tuple[Any, ...]]:
        """Each likelihood, with its part of each of `arrays`."""
        return zip(self.parts, *[[array[..., own] for own in self.slices] for array in arrays], strict=True)

    def terms(self, x: Array) -> Array:
        return join([likelihood.terms(part) for likelihood, part in self._blocks(x)])

    def expand(self, x: Array, extra: Array | None = None) -> Expansion:
        blocks = self._blocks(x) if extra is None else self._blocks(x, extra)
        gradients, solvers, modifications = zip(*(likelihood.expand(*own) for likelihood, *own in blocks), strict=True)
        modification = (
            self._by_block([own or (lambda part: 0 * part) for own in modifications]) if any(modifications) else None
        )
        return Expansion(join(gradients), self._by_block(solvers), modification)

    def _by_block(self, maps: Sequence[Callable[[Array], Array]]) -> Callable[[Array], Array]:
        return lambda rows: join([own(rows[..., at]) for own, at in zip(maps, self.slices, strict=True)])

    def relative_step(self, x: Array, step: Array) -> Array:
        return join([likelihood.relative_step(*own) for likelihood, *own in self._blocks(x, step)])

    def supremum(self, row: Array) -> Array:
        return add_up(likelihood.supremum(part) for likelihood, part in self._blocks(row))

    def varying_part(self, rows: Array) -> Array:
        return join([likelihood.varying_part(part) for likelihood, part in self._blocks(rows)])

    def from_edge(self, row: Array) -> Array:
        return join([likelihood.from_edge(part) for likelihood, part in self._blocks(row)])

    def padded(self) -> tuple[Likelihood, Array] | None:
        found = [padded for likelihood in self.parts if (padded := likelihood.padded())]
        if len(found) < len(self.parts):
            return None
        parts, real = zip(*found, strict=True)
        return self.of(parts), join(real)

    def curves(self, x: Array) -> tuple[Curve, ...]:
        return tuple(curve for likelihood, part in self._blocks(x) for curve in likelihood.curves(part))


def _bounds(likelihood: Likelihood) -> Bounds:
    zero = np.zeros(len(likelihood.maximum))
    return likelihood.bounds or Bounds(zero, zero, likelihood.maximum, zero)
