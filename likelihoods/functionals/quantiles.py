"""Functionals that step from one event time to another, and so have no gradient."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np

from likelihoods.arrays import Array, ArrayLike, Number, append, fixed, namespace, traced
from likelihoods.curves.curve import Coordinate, Curve
from likelihoods.curves.knots import Knots
from likelihoods.data.columns import number, probability
from likelihoods.data.ties import earliest_tie, latest_tie
from likelihoods.functionals.base import Functional
from likelihoods.functionals.integrals import Integral
from likelihoods.functionals.integrands import within_follow_up
from likelihoods.status import Status, StatusCode, nan_unless_ok, require, worst
from likelihoods.tolerances import QUANTILE_LEVEL


def quantile(q: ArrayLike) -> Functional:
    """The smallest time t with F(t) ≥ `q`, or `inf` if there is none.

    As a hypothesis, θ is a q-quantile when F(θ−) ≤ q ≤ F(θ).

    >>> float(quantile(0.5)(lk.kaplan_meier(lk.parse("1, 2+, 3, 5"))))
    3.0
    """
    return Quantile(_chance("q", q))


def median_residual_life(age: ArrayLike) -> Functional:
    """The median of the time still to go, for those who survive past `age`.

    >>> float(median_residual_life(1)(lk.kaplan_meier(lk.parse("1, 2, 4, 8"))))
    3.0
    """
    return Quantile(np.asarray(0.5), number("age", age))


def roc_point(false_positive_rate: ArrayLike) -> Functional:
    """S₁(c), where c is the threshold at which S₂ falls to `false_positive_rate`.

    The first sample holds the cases' marker values and the second the controls'; high values are positive.

    >>> curves = [lk.kaplan_meier(lk.parse(values)) for values in ("2, 5, 6, 7", "1, 2, 3, 6")]
    >>> float(roc_point(0.25)(*curves))
    0.75
    """
    return RocPoint(Quantile(1 - _chance("false_positive_rate", false_positive_rate)))


def _chance(name: str, value: ArrayLike) -> Array:
    chance, status = probability(name, value)
    return nan_unless_ok(status, chance)


@dataclass(frozen=True, eq=False)
class Quantile(Functional):
    q: Number
    age: Array | None = None
    """If given, it is the quantile of the time past this, among those who live past it."""

    @property
    def origin(self) -> Number:
        return 0.0 if self.age is None else self.age

    @property
    def knots(self) -> Knots:
        return Knots(() if self.age is None else (self.age,), flat=True)

    def accepts(self, samples: int) -> bool:
        return samples == 1

    def alive(self, curve: Curve) -> tuple[Array, StatusCode]:
        """The survival that it is conditional on, and whether the quantile is defined."""
        given = require(abs(curve.leftover * self.q) >= 0, Status.INVALID, lambda: "the curve is NaN")
        if self.age is None:
            return np.ones(()), given
        alive = curve.survival(self.age)
        some = require(alive > 0, Status.UNIDENTIFIED, lambda: f"nobody survives past the age {self.age}")
        return alive, worst(given, some, within_follow_up("age", self.age, curve, curve.leftover > 0))

    def position(self, curve: Curve) -> Array:
        """The number of the curve's times that come before the quantile."""
        return (curve.levels[1:] > (1 - self.q) * self.alive(curve)[0] * (1 + QUANTILE_LEVEL)).sum()

    def evaluate(self, curves: Sequence[Curve]) -> Array:
        (curve,) = curves
        position = self.position(curve)
        value = namespace(position).asarray(append(curve.time, np.inf))[position] - self.origin
        return without_gradient(nan_unless_ok(self.alive(curve)[1], value), curve.levels, self.q)

    def excess(self, value: Array, share: float) -> Functional:
        """F − q at `value`, with that `share` of any mass there: 0 for F(θ−), and 1 for F(θ).

        Past follow-up, the leftover mass may be at `value` too.
        """
        weigh = partial(self.excess_row, share)
        knots = self.knots._replace(tried=(fixed(value + self.origin),))
        return Integral(f"{self!r} at ", Coordinate.MASS, weigh, without_gradient(value), knots)

    def excess_row(self, share: float, value: Array, curve: Curve) -> tuple[Array, StatusCode]:
        at = value + self.origin
        through = append(curve.time <= latest_tie(at), earliest_tie(at) > curve.last_time)
        before = append(curve.time < earliest_tie(at), False)
        row = share * through + (1 - share) * before - self.q
        if self.age is not None:
            row = row * append(curve.time > latest_tie(self.age), True)
        given = require(at == at, Status.INVALID, lambda: "the hypothesised value is missing (NaN)")
        return row, worst(given, self.alive(curve)[1])

    def __repr__(self) -> str:
        return f"quantile({self.q})" if self.age is None else f"median_residual_life({self.age})"


@dataclass(frozen=True, eq=False)
class RocPoint(Functional):
    threshold: Quantile

    @property
    def knots(self) -> Knots:
        return Knots(known=False)

    def accepts(self, samples: int) -> bool:
        return samples == 2

    def evaluate(self, curves: Sequence[Curve]) -> Array:
        cases, controls = curves
        threshold = self.threshold.evaluate([controls])
        reached = require(
            threshold != np.inf,
            Status.UNIDENTIFIED,
            lambda: f"{self!r} is not defined: the second curve does not fall that far within follow-up",
        )
        followed = require(
            (threshold <= latest_tie(cases.last_time)) | (cases.leftover == 0),
            Status.UNIDENTIFIED,
            lambda: f"{self!r} is not defined: its threshold, {threshold:g}, is past the first sample's follow-up",
        )
        status = worst(reached, followed)
        return without_gradient(nan_unless_ok(status, cases.survival(threshold)), cases.levels)

    def __repr__(self) -> str:
        return f"roc_point({np.round(1 - self.threshold.q, 12)})"


def without_gradient(value: Array, *sources: Any) -> Array:
    """`value`, which refuses to be differentiated in itself or in `sources`. JAX would say zero."""
    return _refusing(value, sources) if traced(value, sources) else value


@jax.custom_jvp
def _refusing(value: Array, sources: Any) -> Array:
    return value


@_refusing.defjvp
def _refuse(*_: Any) -> Any:
    raise ValueError(
        "a quantile has no gradient, as it steps from one event time to another: use it directly in `el_test` or "
        "`el_interval`, alone or in a `difference`, `ratio` or `equal` across samples"
    )
