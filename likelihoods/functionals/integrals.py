"""Integrals against a curve's mass or hazard: the functionals that the others are built from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from likelihoods.arrays import Array, append, namespace
from likelihoods.curves.curve import Coordinate, Curve
from likelihoods.data.tables import latest_tie
from likelihoods.functionals.base import Functional, numbers
from likelihoods.functionals.integrands import (
    Integrand,
    at_times,
    check_integrand,
    past_follow_up,
    within_follow_up,
)
from likelihoods.functionals.linear import Linear
from likelihoods.status import Status, nan_unless_ok, require, worst

OWN_FORM = {Coordinate.MASS: "f", Coordinate.HAZARD: "poisson", Coordinate.LOG_SURVIVAL: "binomial"}


@dataclass(frozen=True, eq=False)
class Integral(Functional):
    """A weighted sum of one curve's `coordinate`."""

    describe: Callable[[], str]
    coordinate: Coordinate
    coefficients: Callable[[Curve], tuple[Array, Array]]
    """The weights on a curve's times, with one row for each value of a vector, and their status."""

    @property
    def forms(self) -> frozenset[str]:
        return frozenset([OWN_FORM[self.coordinate]])

    def accepts(self, samples: int) -> bool:
        return samples == 1

    def evaluate(self, curves: Sequence[Curve]) -> Array:
        rows, status = self.coefficients(curves[0])
        return nan_unless_ok(status, rows @ curves[0].coordinates(self.coordinate) + self._offset(rows, curves[0]))

    def linear(self, curves: Sequence[Curve]) -> Linear:
        rows, status = self.coefficients(curves[0])
        rows = rows if rows.ndim == 2 else rows[None]
        return Linear(self.coordinate, ((0, rows),), self._offset(rows, curves[0]), status)

    def _offset(self, rows: Array, curve: Curve) -> Array:
        if self.coordinate is not Coordinate.LOG_SURVIVAL:
            return np.zeros(rows.shape[:-1])
        xp = namespace(rows, curve.hazard)
        at_one = rows @ (curve.hazard >= 1)
        return xp.where(at_one == 0, 0.0, xp.where(at_one > 0, -np.inf, np.inf))

    def __repr__(self) -> str:
        return self.describe()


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

    def coefficients(curve: Curve) -> tuple[Array, Array]:
        place, levelled = (curve.last_time, Status.OK) if leftover else past_follow_up(g, curve)
        rows, finite = at_times(g, append(curve.time, place))
        return rows, worst(levelled, finite)

    return Integral(lambda: "mean()" if g is _identity else "mean(g)", Coordinate.MASS, coefficients)


def restricted_mean(tau: ArrayLike) -> Functional:
    """∫ min(t, tau) dF: for positive times, the area under the survival curve up to `tau`.

    >>> float(restricted_mean(4)(lk.kaplan_meier(lk.parse("1, 2+, 3, 5"))))
    2.875
    """
    horizon = numbers("tau", tau)

    def coefficients(curve: Curve) -> tuple[Array, Array]:
        time = append(curve.time, curve.last_time)
        rows = namespace(time, horizon).minimum(time, horizon[..., None])
        return rows, within_follow_up("tau", horizon, curve, curve.leftover > 0)

    return Integral(lambda: f"restricted_mean({horizon})", Coordinate.MASS, coefficients)


def survival_at(t: ArrayLike) -> Functional:
    """S(t) = P(X > t).

    >>> float(survival_at(3)(lk.kaplan_meier(lk.parse("1, 2+, 3, 5"))))
    0.375
    """
    at = numbers("t", t)

    def coefficients(curve: Curve) -> tuple[Array, Array]:
        rows = append(curve.time, np.inf) > latest_tie(at)[..., None]
        return rows.astype(float), within_follow_up("t", at, curve, curve.leftover > 0)

    return Integral(lambda: f"survival_at({at})", Coordinate.MASS, coefficients)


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
    return (total - restricted_mean(start)) / survival_at(start)


def hazard_integral(g: Integrand) -> Functional:
    """Σ g(tⱼ) hⱼ over the event times.

    >>> float(hazard_integral(lambda t: t)(lk.nelson_aalen(lk.parse("1, 2+, 3, 5+"))))
    1.75
    """
    check_integrand(g)
    return Integral(lambda: "hazard_integral(g)", Coordinate.HAZARD, lambda curve: at_times(g, curve.time))


def cumulative_hazard_at(t: ArrayLike) -> Functional:
    """H(t), the sum of the hazard's jumps up to and including `t`.

    >>> float(cumulative_hazard_at(3)(lk.nelson_aalen(lk.parse("1, 2+, 3, 5"))))
    0.75
    """
    at = numbers("t", t)

    def coefficients(curve: Curve) -> tuple[Array, Array]:
        rows = curve.time <= latest_tie(at)[..., None]
        return rows.astype(float), within_follow_up("t", at, curve, curve.open_ended)

    return Integral(lambda: f"cumulative_hazard_at({at})", Coordinate.HAZARD, coefficients)


def log_survival_integral(g: Integrand) -> Functional:
    """Σ g(tⱼ) log(1 − hⱼ) over the event times where g ≠ 0. With g = (t ≤ s) it is log S(s).

    >>> float(np.exp(log_survival_integral(lambda t: t <= 3)(lk.kaplan_meier(lk.parse("1, 2+, 3, 5")))).round(9))
    0.375
    """
    check_integrand(g)
    return Integral(lambda: "log_survival_integral(g)", Coordinate.LOG_SURVIVAL, lambda curve: at_times(g, curve.time))
