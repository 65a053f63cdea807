"""Parameterisations with a mass at each event time and a leftover mass, in which means are linear."""

from dataclasses import field, replace
from typing import Self

import numpy as np

from likelihoods.arrays import Array, append, divide, namespace, prepend, pytree, running_sums, tail_sums
from likelihoods.curves.candidates import Candidates
from likelihoods.curves.curve import Curve, mass_curve
from likelihoods.data.segments import count_to_last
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
from likelihoods.parameterisations.tridiagonal import tridiagonal_expansion


class Simplex(Likelihood):
    """A likelihood of masses that add up to one."""

    def face(self, x: Array) -> Self:
        return replace(self, maximum=x / x.sum())  # type: ignore[type-var]

    def reduced(self, x: Array, gradient: Array) -> Array:
        return gradient - gradient @ x

    def relative_step(self, x: Array, step: Array) -> Array:
        return divide(step, x)

    def supremum(self, row: Array) -> Array:
        return namespace(row, self.maximum).where(self.maximum > 0, row, -np.inf).max()

    def varying_part(self, rows: Array) -> Array:
        return (rows - (rows @ self.maximum)[..., None]) * (self.maximum > 0)

    def centred(self, rows: Array, values: Array) -> tuple[Array, Array]:
        return rows - values[:, None], values * 0

    def from_edge(self, row: Array) -> Array:
        return row - self.supremum(row)


@pytree
class _Masses(Simplex):
    table: EventTable
    maximum: Array
    inner: Array
    """The rows before the last that may have mass. Those who outlast them are in the leftover."""
    bounds: Bounds | None = field(default=None, kw_only=True)

    @property
    def concave(self) -> bool:
        """An entry subtracts log S."""
        return not self.table.delayed

    def padded(self) -> tuple[Likelihood, Array]:
        return with_spare_rows(self)

    def surrogate(self) -> Likelihood:
        at_risk = tail_sums(self.table.events + self.table.censored.clip(min=0))
        free = self.maximum > 0
        return self._on(replace(self.table, at_risk=at_risk, delayed=False), free / free.sum(), self.inner, self.bounds)

    def weightless_events(self) -> Array:
        return append(weightless_events(self.table, self.bounds), 0.0)

    def with_events(self, counts: Array, maximum: Array) -> Self:
        added, table = counts[:-1], self.table
        # Those that come after the last event outlive it, and each other.
        late = added * (table.at_risk == 0)
        at_risk = table.at_risk + tail_sums(late) + counts[-1]
        inner = self.inner | (tail_sums(append(late, 0.0))[1:] > 0)
        return self._on(replace(table, events=table.events + added, at_risk=at_risk), maximum, inner, self.bounds)

    @classmethod
    def of(cls, table: EventTable, maximum: Array, candidates: Candidates | None = None) -> Self:
        used = table.at_risk > 0 if candidates is None else (table.at_risk > 0) | candidates.rows
        inner = np.arange(1, len(used) + 1) < count_to_last(used)
        if candidates is None:
            return cls._on(table, maximum, inner, None)
        levels, side = tail_sums(maximum), append(1.0 * candidates.rows, 0.0)
        levels = namespace(levels).maximum(levels, _least_positive(levels))
        interior = maximum + side * levels * candidates.hazard
        multipliers = append(candidates.at_risk, 0.0) / levels
        return cls._on(table, maximum, inner, Bounds(0 * side, side, interior / interior.sum(), multipliers))

    @classmethod
    def _on(cls, table: EventTable, maximum: Array, inner: Array, bounds: Bounds | None) -> Self:
        return cls(table, maximum, inner, bounds=bounds)


def _least_positive(values: Array) -> Array:
    return namespace(values).where(values > 0, values, np.inf).min()


def _split_off_last(inner: Array, values: Array) -> tuple[Array, Array]:
    """`values` on the `inner` rows, and the total of the rest, which belongs to the leftover."""
    kept = values * inner
    return kept, (values - kept).sum()


@pytree
class BinomialMasses(_Masses):
    """The F-form, Σ d log p + Σ c log S. Those censored after the last event count as events in the leftover."""

    events: Array
    censored: Array

    @classmethod
    def _on(cls, table: EventTable, maximum: Array, inner: Array, bounds: Bounds | None) -> Self:
        censored, beyond = _split_off_last(inner, table.censored)
        return cls(table, maximum, inner, append(table.events, beyond), censored, bounds=bounds)

    def weightless_events(self) -> Array:
        # Rows after a last event would share its mass, and censored ones leave some over. Such a count must be large
        # enough to show in that event's number at risk.
        table = self.table
        late, tail = table.time > table.last_time, False if table.weightless_tail is None else table.weightless_tail
        late = late if self.bounds is None else late & (self.bounds.side[:-1] == 0)
        return super().weightless_events() + 1e-8 * append(late, tail) * (table.events * ~table.uncertain).sum()

    def terms(self, x: Array) -> Array:
        # As hazards, the terms do not depend on round-off in the total mass.
        levels = tail_sums(x)
        log_surviving = -namespace(x).log1p(divide(x[:-1], levels[1:]))
        return binomial_terms(self.table, divide(x[:-1], levels[:-1]), log_surviving)

    def expand(self, x: Array, extra: Array | None = None) -> Expansion:
        survival = tail_sums(x[1:])
        from_events, from_censored = divide(self.events, x), divide(self.censored, survival)
        gradient = from_events + running_sums(prepend(0.0, from_censored))
        inverse = divide(x, from_events if extra is None else from_events + extra * x)
        return tridiagonal_expansion(gradient, inverse, divide(from_censored, survival), x, self.concave)

    def curves(self, x: Array) -> tuple[Curve, ...]:
        return (mass_curve(self.table, x),)


@pytree
class PoissonMasses(_Masses):
    """The Poisson form in the drops of S = exp(−H). It is concave in these too."""

    def _hazard(self, x: Array) -> Array:
        return namespace(x).log1p(x[:-1] / tail_sums(x[1:]))

    def terms(self, x: Array) -> Array:
        return poisson_terms(self.table, self._hazard(x))

    def expand(self, x: Array, extra: Array | None = None) -> Expansion:
        events, hazard, levels = self.table.events, self._hazard(x), tail_sums(x)
        before, after = levels[:-1], levels[1:]
        slope = (divide(events, hazard) - self.table.at_risk) / before
        gradient = append(slope, 0) - prepend(0.0, slope * x[:-1] / after).cumsum()
        # What the Hessian in S has on its diagonal, beyond the curvature of the masses on either side.
        excess = self.table.censored + events * (1 - _exp_remainder(-hazard))
        excess -= append(events * _exp_remainder(hazard), 0)[1:]
        diagonal, last = _split_off_last(self.inner, excess / after**2)
        spread = hazard**2 * before * after
        inverse = divide(spread, events if extra is None else events + extra[:-1] * spread)
        inverse = append(inverse, 1 / (last + (last == 0)))
        return tridiagonal_expansion(gradient, inverse, diagonal, x, self.concave)

    def curves(self, x: Array) -> tuple[Curve, ...]:
        return (replace(mass_curve(self.table, x), hazard=self._hazard(x)),)


def _exp_remainder(u: Array) -> Array:
    """(exp(u) − 1 − u) / u²."""
    xp = namespace(u)
    return xp.where(abs(u) < 1e-4, 1 / 2 + u / 6, divide(xp.expm1(u) - u, u * u))
