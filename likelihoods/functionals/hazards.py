"""Integrals against the hazard."""

from dataclasses import replace

from likelihoods.arrays import Array, ArrayLike
from likelihoods.curves.curve import Coordinate, Curve
from likelihoods.curves.knots import Knots
from likelihoods.data.columns import numbers
from likelihoods.data.ties import latest_tie
from likelihoods.functionals.base import Functional
from likelihoods.functionals.integrals import Integral, as_column, later_times
from likelihoods.functionals.integrands import (
    Integrand,
    at_times,
    check_integrand,
    times_for,
    within_follow_up,
)
from likelihoods.status import StatusCode


def hazard_integral(g: Integrand) -> Functional:
    """Σ g(tⱼ) hⱼ over the event times.

    >>> float(hazard_integral(lambda t: t)(lk.nelson_aalen(lk.parse("1, 2+, 3, 5+"))))
    1.75
    """
    check_integrand(g)
    return Integral("hazard_integral", Coordinate.HAZARD, _at_event_times, g)


def _at_event_times(g: Integrand, curve: Curve) -> tuple[Array, StatusCode]:
    return at_times(g, times_for(g, curve))


def cumulative_hazard_at(t: ArrayLike) -> Functional:
    """H(t), the sum of the hazard's jumps up to and including `t`.

    >>> float(cumulative_hazard_at(3)(lk.nelson_aalen(lk.parse("1, 2+, 3, 5"))))
    0.75
    """
    time = numbers("t", t)
    return Integral("cumulative_hazard_at", Coordinate.HAZARD, _times_through, time, Knots((time,), flat=True))


def _times_through(t: Array, curve: Curve) -> tuple[Array, StatusCode]:
    through = curve.time <= as_column(latest_tie(t), curve)
    return through.astype(float), within_follow_up("t", t, curve, curve.open_ended)


def log_survival_integral(g: Integrand) -> Functional:
    """Σ g(tⱼ) log(1 − hⱼ) over the event times where g ≠ 0. With g = (t ≤ s) it is log S(s).

    >>> float(np.exp(log_survival_integral(lambda t: t <= 3)(lk.kaplan_meier(lk.parse("1, 2+, 3, 5")))).round(9))
    0.375
    """
    check_integrand(g)
    return Integral("log_survival_integral", Coordinate.LOG_SURVIVAL, _at_event_times, g)


def as_hazard(survival: Integral) -> Functional:
    """−log of a `survival_at` in the Poisson form, where it is linear, and keeps its digits however small S is."""
    return replace(survival, name="-log survival_at", coordinate=Coordinate.HAZARD, weigh=_earlier_times)


def _earlier_times(t: Array, curve: Curve) -> tuple[Array, StatusCode]:
    later, followed = later_times(t, curve)
    return 1 - later[..., :-1], followed
