"""Weighted sums over a curve, and those against its mass: the functionals that the others are built from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeGuard

import numpy as np

from likelihoods.arrays import Array, ArrayLike, all_true, append, check_size, fixed, namespace
from likelihoods.curves.curve import Coordinate, Curve
from likelihoods.curves.knots import Knots
from likelihoods.data.columns import numbers
from likelihoods.data.ties import latest_tie
from likelihoods.functionals.base import Functional, Operation
from likelihoods.functionals.integrands import (
    Integrand,
    at_times,
    check_integrand,
    past_follow_up,
    times_for,
    within_follow_up,
)
from likelihoods.functionals.linear import Linear, Term
from likelihoods.status import Status, StatusCode, nan_unless_ok, require, worst

OWN_FORM = {Coordinate.MASS: "f", Coordinate.HAZARD: "poisson", Coordinate.LOG_SURVIVAL: "binomial"}


@dataclass(frozen=True, eq=False)
class Integral(Functional):
    """A weighted sum of one curve's `coordinate`."""

    name: str
    coordinate: Coordinate
    weigh: Callable[[Any, Curve], tuple[Array, StatusCode]]
    """From `argument` and a curve to the weights, with one row for each value of a vector, and their status."""
    argument: Any
    marks: Knots | None = None
    """Its knots. By default `argument` holds them, unless it is a function."""

    @property
    def knots(self) -> Knots:
        if self.marks is not None:
            return self.marks
        if callable(self.argument):
            return Knots(known=self.argument is _identity, bounded=False)
        return Knots((self.argument,))

    @property
    def forms(self) -> frozenset[str]:
        return frozenset([OWN_FORM[self.coordinate]])

    def accepts(self, samples: int) -> bool:
        return samples == 1

    def evaluate(self, curves: Sequence[Curve]) -> Array:
        rows, status = self.weigh(self.argument, curves[0])
        vector = curves[0].hazard if self.coordinate is Coordinate.HAZARD else curves[0].coordinates(self.coordinate)
        if self.coordinate is Coordinate.MASS:
            # The masses add up to one only to round-off, which must not give a constant a slope.
            offset = fixed(rows[..., 0]) * (rows == rows[..., :1]).all(axis=-1)
            rows = rows - offset[..., None]
        else:
            offset = self._offset(rows, curves[0])
        return nan_unless_ok(status, rows @ vector + offset)

    def linear(self, curves: Sequence[Curve]) -> Linear | None:
        if self.coordinate is Coordinate.HAZARD and curves[0].cause is not None:
            return None  # the hazards of tied causes are not the likelihood's coordinates
        rows, status = self.weigh(self.argument, curves[0])
        rows = rows if rows.ndim == 2 else rows[None]
        return Linear(self.coordinate, (Term(0, rows, self.knots),), self._offset(rows, curves[0]), status)

    def limits(self, curves: Sequence[Curve]) -> tuple[Array, Array]:
        rows = self.weigh(self.argument, curves[0])[0]
        if self.coordinate is Coordinate.MASS:
            return rows.min(axis=-1), rows.max(axis=-1)
        xp, rows = namespace(rows), rows if self.coordinate is Coordinate.HAZARD else -rows
        return xp.where((rows < 0).any(axis=-1), -np.inf, 0.0), xp.where((rows > 0).any(axis=-1), np.inf, 0.0)

    def _offset(self, rows: Array, curve: Curve) -> Array:
        if self.coordinate is not Coordinate.LOG_SURVIVAL:
            return np.zeros(rows.shape[:-1])
        xp = namespace(rows, curve.hazard)
        at_one = rows @ (curve.coordinates(Coordinate.HAZARD) >= 1)
        return xp.where(at_one == 0, 0.0, xp.where(at_one > 0, -np.inf, np.inf))

    def __repr__(self) -> str:
        arguments = self.argument if isinstance(self.argument, tuple) else (self.argument,)
        return f"{self.name}({', '.join('g' if callable(each) else str(each) for each in arguments)})"


def as_column(times: Array, curve: Curve) -> Array:
    """`times`, to be set against each of the curve's."""
    if times.ndim:
        check_size(
            "a functional at so many times (the curve's own methods need no matrix)", len(times), len(curve.time)
        )
    return times[..., None]


def _identity(t: Array) -> Array:
    return t


def mean(g: Integrand = _identity, *, leftover: Literal["last"] | None = None) -> Functional:
    """∫ g dF. `g` acts on each element of an array of times, and may return one column for each of several means.

    When the last time is censored, the data do not say where the mass beyond it lies, so `g` must have
    levelled off by then. `leftover="last"` puts that mass at the last time instead, as emplik does.

    >>> float(mean(lambda t: t**2)(lk.kaplan_meier(lk.parse("1, 2+, 3, 5"))))
    13.0
    """
    check_integrand(g)
    if leftover not in (None, "last"):
        raise ValueError(f'leftover must be None or "last", not {leftover!r}')
    return Integral("mean", Coordinate.MASS, _up_to_last_time if leftover else _with_leftover, g)


def _up_to_last_time(g: Integrand, curve: Curve) -> tuple[Array, StatusCode]:
    return at_times(g, append(times_for(g, curve), curve.last_time))


def _with_leftover(g: Integrand, curve: Curve) -> tuple[Array, StatusCode]:
    place, levelled = past_follow_up(g, curve)
    rows, finite = at_times(g, append(times_for(g, curve), place))
    return rows, worst(levelled, finite)


def restricted_mean(tau: ArrayLike) -> Functional:
    """∫ min(t, tau) dF: for positive times, the area under the survival curve up to `tau`.

    >>> float(restricted_mean(4)(lk.kaplan_meier(lk.parse("1, 2+, 3, 5"))))
    2.875
    """
    horizon = numbers("tau", tau)
    return Integral("restricted_mean", Coordinate.MASS, capped_times, horizon, horizon_knots(horizon))


def horizon_knots(tau: Array) -> Knots:
    return Knots(bends=(tau,), bounded=namespace(tau) is not np or bool(all_true(tau < np.inf)))


def capped_times(tau: Array, curve: Curve) -> tuple[Array, StatusCode]:
    time = append(curve.time, curve.last_time)
    return namespace(time, tau).minimum(time, as_column(tau, curve)), within_follow_up(
        "tau", tau, curve, curve.leftover > 0
    )


def survival_at(t: ArrayLike) -> Functional:
    """S(t) = P(X > t).

    >>> float(survival_at(3)(lk.kaplan_meier(lk.parse("1, 2+, 3, 5"))))
    0.375
    """
    time = numbers("t", t)
    return Integral("survival_at", Coordinate.MASS, later_times, time, Knots((time,), flat=True))


def later_times(t: Array, curve: Curve) -> tuple[Array, StatusCode]:
    later = append(curve.time, np.inf) > as_column(latest_tie(t), curve)
    return later.astype(float), within_follow_up("t", t, curve, curve.leftover > 0)


def is_survival(functional: Functional) -> TypeGuard[Integral]:
    return isinstance(functional, Integral) and functional.weigh is later_times


def mean_residual_life(
    age: ArrayLike, tau: ArrayLike | None = None, *, leftover: Literal["last"] | None = None
) -> Functional:
    """The mean time still to go for those who survive past `age`, counted up to `tau` if that is given.

    Without `tau`, a censored last time needs `leftover="last"`, as in `mean`.

    >>> float(mean_residual_life(1)(lk.kaplan_meier(lk.parse("1, 2+, 3, 5"))))
    3.0
    """
    start, horizon = numbers("age", age), numbers("tau", np.inf if tau is None else tau)
    ordered = require((horizon >= start).all(), Status.INVALID, lambda: "tau must not be before age")
    total = mean(leftover=leftover) if tau is None else restricted_mean(nan_unless_ok(ordered, horizon))
    return Operation(total - restricted_mean(start), "/", survival_at(start), name=f"mean_residual_life({start})")
