"""The standard distributions of the error in log time, with tails that keep their digits."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from likelihoods.arrays import Array, Number, namespace, special


class Hazard(NamedTuple):
    """H, h and log h at some points, and the first two derivatives of log h."""

    cumulative: Array
    rate: Array
    log: Array
    slope: Number
    curvature: Number


class Distribution(NamedTuple):
    hazard: Callable[[Array], Hazard]
    log_cdf: Callable[[Array], Array]
    inverse: Callable[[Array], Array]
    """The point that has a given cumulative hazard."""


def log_chance(cumulative: Array) -> Array:
    """log(1 − exp(−`cumulative`))."""
    xp = namespace(cumulative)
    return xp.log(-xp.expm1(-cumulative))


def _extreme(z: Array) -> Hazard:
    rate = namespace(z).exp(z)
    return Hazard(rate, rate, z, 1.0, 0.0)


def _logistic(z: Array) -> Hazard:
    xp = namespace(z)
    # The parts must take the same side at zero, or their derivatives would not add up.
    above = z.clip(min=0) if xp is np else xp.where(z > 0, z, 0)
    below = z.clip(max=0) if xp is np else xp.where(z > 0, 0, z)
    excess = xp.log1p(xp.exp(below - above))
    cumulative, log = above + excess, below - excess
    rate, survival = xp.exp(log), xp.exp(-cumulative)
    return Hazard(cumulative, rate, log, survival, -rate * survival)


def _normal(z: Array) -> Hazard:
    xp, cumulative = namespace(z), -_normal_log_cdf(-z)
    # Far out, H and z²/2 cancel, and Laplace's continued fraction for h − z is exact to round-off.
    far, distant = z > 40, xp.maximum(z, 40)
    excess = 1 / (distant + 2 / (distant + 3 / (distant + 4 / (distant + 5 / distant))))
    log = xp.where(far, xp.log(distant + excess), cumulative - z * z / 2 - np.log(2 * np.pi) / 2)
    rate = xp.exp(log)
    slope = xp.where(far, excess, rate - z)
    return Hazard(cumulative, rate, log, slope, rate * slope - 1)


def _extreme_log_cdf(z: Array) -> Array:
    xp = namespace(z)
    return log_chance(xp.exp(z.clip(-40, 40))) + xp.minimum(z + 40, 0)


def _logistic_log_cdf(z: Array) -> Array:
    return _logistic(z).log


def _normal_log_cdf(z: Array) -> Array:
    if (xp := namespace(z)) is np:
        return special(z).log_ndtr(z)
    # JAX's own loses the digits of a small upper tail.
    return xp.where(z > 0, xp.log1p(-special(z).ndtr(-abs(z))), special(z).log_ndtr(z))


def _extreme_inverse(cumulative: Array) -> Array:
    return namespace(cumulative).log(cumulative)


def _logistic_inverse(cumulative: Array) -> Array:
    return cumulative + log_chance(cumulative)


def _normal_inverse(cumulative: Array) -> Array:
    xp, ndtri = namespace(cumulative), special(cumulative).ndtri
    return xp.where(cumulative < 1, ndtri(-xp.expm1(-cumulative)), -ndtri(xp.exp(-cumulative)))


EXTREME = Distribution(_extreme, _extreme_log_cdf, _extreme_inverse)
LOGISTIC = Distribution(_logistic, _logistic_log_cdf, _logistic_inverse)
NORMAL = Distribution(_normal, _normal_log_cdf, _normal_inverse)
