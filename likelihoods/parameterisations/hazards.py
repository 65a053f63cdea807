"""Parameterisations with one coordinate for each jump of the hazard, in which the information is diagonal."""

from abc import abstractmethod
from dataclasses import field, replace
from typing import Self

import numpy as np

from likelihoods.arrays import Array, Number, divide, namespace, pytree
from likelihoods.curves.candidates import Candidates
from likelihoods.curves.curve import Curve, exponential_curve, product_curve
from likelihoods.data.tables import EventTable
from likelihoods.parameterisations.likelihood import (
    Bounds,
    Expansion,
    Likelihood,
    binomial_terms,
    poisson_terms,
    weightless_events,
    with_spare_rows,
)


@pytree
class _Jumps(Likelihood):
    table: EventTable
    maximum: Array
    free: Array
    """One for each jump that can move, and zero for the rest."""
    bounds: Bounds | None = field(default=None, kw_only=True)

    def face(self, x: Array) -> Self:
        assert self.bounds is not None
        free = namespace(x, self.free, self.bounds.side).where(self.bounds.side, self.bounds.distance(x) > 0, self.free)
        return replace(self, maximum=x, free=free)

    def padded(self) -> tuple[Likelihood, Array]:
        return with_spare_rows(self)

    def weightless_events(self) -> Array:
        return weightless_events(self.table, self.bounds)

    def with_events(self, counts: Array, maximum: Array) -> Self:
        table = replace(self.table, events=self.table.events + counts)
        return replace(self, table=table, maximum=maximum, free=self.free + (counts > 0))

    @abstractmethod
    def _derivatives(self, x: Array) -> tuple[Array, Array]:
        """The gradient and the information, which need only be finite where a jump is fixed."""

    def expand(self, x: Array, extra: Array | None = None) -> Expansion:
        gradient, information = self._derivatives(x)
        variance = divide(self.free, information if extra is None else information + extra)
        return Expansion(gradient, lambda rows: rows * variance)

    def relative_step(self, x: Array, step: Array) -> Array:
        return divide(step, x)

    def varying_part(self, rows: Array) -> Array:
        return rows * self.free


@pytree
class PoissonHazards(_Jumps):
    """The Poisson form in the jumps h > 0."""

    @classmethod
    def of(cls, table: EventTable, maximum: Array, candidates: Candidates | None = None) -> Self:
        bounds = _bounds(maximum, 0.0, 1.0 * candidates.rows, candidates) if candidates else None
        return cls(table, maximum, (table.events > 0).astype(float), bounds=bounds)

    def terms(self, x: Array) -> Array:
        return poisson_terms(self.table, x)

    def _derivatives(self, x: Array) -> tuple[Array, Array]:
        rate = divide(self.table.events, x)
        return rate - self.table.at_risk, divide(rate, x)

    def supremum(self, row: Array) -> Array:
        return namespace(row, self.free).where((row * self.free > 0).any(), np.inf, 0.0)

    def curves(self, x: Array) -> tuple[Curve, ...]:
        return (exponential_curve(self.table, x),)


@pytree
class BinomialHazards(_Jumps):
    """The binomial form in the jumps 0 < h < 1."""

    diffuse: Array | None = None
    """Where a hazard may be spread over many small jumps. That costs less than one jump, and has no upper limit."""

    @classmethod
    def of(cls, table: EventTable, maximum: Array, candidates: Candidates | None = None) -> Self:
        if candidates is None:
            return cls(table, maximum, table.uncertain.astype(float))
        added = candidates.rows & (candidates.dense | (table.at_risk > 0))
        outlived = _certain(table) & (candidates.rows & (table.at_risk == 0)).any()
        bounds = _bounds(maximum, 1.0 * outlived, 1.0 * added - outlived, candidates)
        return cls(table, maximum, table.uncertain.astype(float), added & candidates.dense, bounds=bounds)

    def _jumps(self, x: Array) -> Array:
        return x if self.diffuse is None else x * ~self.diffuse

    def terms(self, x: Array) -> Array:
        jumps = self._jumps(x)
        return binomial_terms(self.table, x, namespace(jumps).log1p(-jumps * (self.table.survivors > 0)) - (x - jumps))

    def _derivatives(self, x: Array) -> tuple[Array, Array]:
        rest = 1 - self._jumps(x)
        up, down = divide(self.table.events, x), divide(self.table.survivors, rest)
        return up - down, divide(up, x) + self._jumps(divide(down, rest))

    def relative_step(self, x: Array, step: Array) -> Array:
        return namespace(x, step).concatenate([divide(step, x), divide(-self._jumps(step), 1 - self._jumps(x))])

    def supremum(self, row: Array) -> Array:
        xp, rising = namespace(row, self.free), row * self.free > 0
        return xp.where((rising != self._jumps(rising)).any(), np.inf, row @ xp.where(self.free, rising, self.maximum))

    def curves(self, x: Array) -> tuple[Curve, ...]:
        if self.diffuse is None:
            return (product_curve(self.table, x),)
        xp = namespace(x, self.diffuse)
        curve = product_curve(
            self.table, *xp.where(self.diffuse, xp.stack([-xp.expm1(-x), xp.exp(-x)]), xp.stack([x, 1 - x]))
        )
        return (curve if self.table.cause is not None else replace(curve, hazard=x),)


@pytree
class BinomialLogSurvival(_Jumps):
    """The binomial form in log(1 − h) < 0."""

    @classmethod
    def of(cls, table: EventTable, maximum: Array, candidates: Candidates | None = None) -> Self:
        bounds = (
            _bounds(maximum, 0.0, -1.0 * (candidates.rows & (table.at_risk > 0)), candidates) if candidates else None
        )
        return cls(table, maximum, table.uncertain.astype(float), bounds=bounds)

    def _hazard(self, x: Array) -> Array:
        xp = namespace(x, self.table.events)
        return xp.where(_certain(self.table), 1.0, -xp.expm1(x))

    def terms(self, x: Array) -> Array:
        return binomial_terms(self.table, self._hazard(x), x)

    def _derivatives(self, x: Array) -> tuple[Array, Array]:
        hazard = self._hazard(x)
        events, surviving = self.table.events, namespace(x).exp(x)
        # As h nears one the likelihood turns linear. The floor keeps the Newton step finite.
        information = events * (surviving + 1e-10 / (1 + x * x))
        return self.table.survivors - divide(events * surviving, hazard), divide(information, hazard * hazard)

    def supremum(self, row: Array) -> Array:
        return namespace(row, self.free).where((row * self.free < 0).any(), np.inf, 0.0)

    def curves(self, x: Array) -> tuple[Curve, ...]:
        hazard = self._hazard(x)
        return (product_curve(self.table, hazard, namespace(hazard).exp(x) * ~_certain(self.table)),)


def _certain(table: EventTable) -> Array:
    """Where the events leave nobody, so that the estimate's hazard is one."""
    return (table.events > 0) & ~table.uncertain


def _bounds(maximum: Array, at: Number, side: Array, candidates: Candidates) -> Bounds:
    return Bounds(at + 0 * side, side, maximum + side * candidates.hazard, candidates.at_risk)
