"""Functionals of one cause among competing risks."""

from likelihoods.arrays import Array, ArrayLike, append
from likelihoods.curves.curve import Coordinate, Curve
from likelihoods.curves.knots import Knots
from likelihoods.data.columns import numbers
from likelihoods.functionals.base import Functional
from likelihoods.functionals.integrals import Integral, capped_times, horizon_knots, later_times
from likelihoods.status import StatusCode, worst


def incidence_at(t: ArrayLike, cause: int) -> Functional:
    """The cumulative incidence P(X ≤ t, from `cause`), for competing risks.

    >>> float(incidence_at(4, cause=1)(lk.aalen_johansen(lk.competing_risks([1, 2, 3, 4], [1, 0, 2, 1]))))
    0.625
    """
    time = numbers("t", t)
    return Integral(
        "incidence_at", Coordinate.MASS, _incident_times, (time, cause), Knots((time,), flat=True, causes=(cause,))
    )


def _incident_times(argument: tuple[Array, int], curve: Curve) -> tuple[Array, StatusCode]:
    later, followed = later_times(argument[0], curve)
    return _from_cause(1 - later, followed, argument[1], curve)


def time_lost(tau: ArrayLike, cause: int) -> Functional:
    """The mean time before `tau` that is lost to `cause`: the area under its cumulative incidence.

    >>> float(time_lost(4, cause=1)(lk.aalen_johansen(lk.competing_risks([1, 2, 3, 4], [1, 0, 2, 1]))))
    0.75
    """
    horizon = numbers("tau", tau)
    knots = horizon_knots(horizon)._replace(causes=(cause,))
    return Integral("time_lost", Coordinate.MASS, _times_lost, (horizon, cause), knots)


def _times_lost(argument: tuple[Array, int], curve: Curve) -> tuple[Array, StatusCode]:
    capped, followed = capped_times(argument[0], curve)
    return _from_cause(argument[0][..., None] - capped, followed, argument[1], curve)


def _from_cause(rows: Array, status: StatusCode, cause: int, curve: Curve) -> tuple[Array, StatusCode]:
    own, valid = curve.from_cause(cause)
    return rows * append(own, False), worst(status, valid)
