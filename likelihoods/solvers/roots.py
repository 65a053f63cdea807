"""Searches in one variable: roots in a bracket, and the point at which a statistic passes its cut-off."""

from collections.abc import Callable
from functools import cache

import jax.numpy as jnp
import numpy as np
from jax import lax

from likelihoods.arrays import Array, Number
from likelihoods.status import ConvergenceError
from likelihoods.tolerances import FEASIBILITY, OPTIMALITY, PERTURBATION, RANK

Surface = Callable[[np.ndarray], float]
"""The statistic for a vector of values, or NaN if they are outside the model's domain."""

MAX_STEPS = 200
UNBOUNDED = 1e6
"""A value this many standard errors away that is not rejected counts as infinite."""


def root_between(function: Callable[[float], float], low: float, high: float, tolerance: float = RANK) -> float:
    """Where an increasing `function` passes zero, by Brent's method. If it does not, the nearer of `low` and `high`."""
    from scipy.optimize import brentq  # slow to import

    function = cache(function)
    if function(low) >= 0:
        return low
    if function(high) <= 0:
        return high
    return brentq(function, low, high, xtol=tolerance / 100, rtol=tolerance, maxiter=MAX_STEPS)


def roots_between(function: Callable[[Array], tuple[Array, Array]], start: Array, low: Number, high: Number) -> Array:
    """`root_between` for each entry of a `function` that also returns its slope.

    Newton steps give way to bisection when they leave the bracket or stop shrinking. SciPy's `find_root` uses neither
    the slope nor the start, and takes three times as long.
    """
    x = np.clip(start, low, high)
    step = earlier_step = np.full(x.shape, np.inf)
    for _ in range(MAX_STEPS):
        with np.errstate(divide="ignore", invalid="ignore"):
            value, slope = function(x)
            newton = x - value / slope
        if np.isnan(value).any():
            break
        low, high = np.where(value < 0, x, low), np.where(value > 0, x, high)
        trusted = (low <= newton) & (newton <= high) & (abs(newton - x) <= earlier_step / 2)
        following = np.where(step <= OPTIMALITY, x, np.where(trusted, newton, (low + high) / 2))
        x, step, earlier_step = following, abs(following - x), step
        if (step <= OPTIMALITY).all():
            return x
    raise ConvergenceError("the search for a multiplier did not converge")


def first_reaching(function: Callable[[Array], Array], value: Array) -> Array:
    """The least float, of any size and sign, or `inf`, at which a traced increasing `function` reaches `value`.

    Bisection on the bits of a float needs no bracket, and takes 64 halvings.
    """

    def as_float(rank: Array) -> Array:
        return jnp.sign(rank) * lax.bitcast_convert_type(abs(rank), float)

    def halve(_: int, ends: tuple[Array, Array]) -> tuple[Array, Array]:
        middle = ends[0] // 2 + (ends[1] + 1) // 2
        short = function(as_float(middle)) < value
        return jnp.where(short, middle, ends[0]), jnp.where(short, ends[1], middle)

    infinity = np.array(np.inf).view(np.int64)
    return as_float(lax.fori_loop(0, 66, halve, (-infinity, infinity))[1])


def profile_limit(
    surface: Surface,
    estimate: np.ndarray,
    direction: np.ndarray,
    cutoff: float,
    edge: float = FEASIBILITY,
    *,
    jumps: bool = False,
) -> float:
    """How many times `direction` leads from `estimate` to where the statistic passes `cutoff`, or the domain ends.

    `direction` should be about one standard error long. The end of the domain is found to a relative `edge`. So is
    the crossing of a statistic that `jumps`; for any other, a jump past the cut-off is an error.
    """
    statistics: dict[float, float] = {0.0: 0.0}
    failures: list[ConvergenceError] = []

    def excess(distance: float) -> float:
        if distance not in statistics:
            try:
                statistics[distance] = surface(estimate + distance * direction)
            except ConvergenceError as error:  # an overshoot need not spoil the search, whose end is checked
                failures.append(error)
                statistics[distance] = np.inf
        value = np.fmin(np.sqrt(statistics[distance] / cutoff), 10.0) - 1  # nearly linear in the distance
        return value * (abs(value) > FEASIBILITY)

    inside, outside, stride = 0.0, np.sqrt(cutoff), 0.0
    while (short := -excess(outside)) > 0:
        if outside > UNBOUNDED:
            return np.inf
        stride = max(3 * stride, outside * min(1.2 * short / max(1 - short, short), 1))  # a little past the secant
        inside, outside = outside, outside + stride
    while np.isnan(statistics[outside]):
        if outside - inside <= edge * (1 + outside):
            return inside
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if excess(middle) < 0 else (inside, middle)
    distance = root_between(excess, inside, outside, edge if jumps else FEASIBILITY)
    if abs(excess(distance)) < PERTURBATION:
        return distance
    # Brent's method has closed in on a jump, or on the end of the domain.
    beyond = min((each for each in statistics if excess(each) > 0), key=lambda each: abs(each - distance))
    if jumps or np.isnan(statistics[beyond]):
        return max(each for each in statistics if each < beyond and excess(each) < 0)
    if failures:
        raise failures[-1]
    raise ConvergenceError(
        f"the statistic jumps past its cut-off at {estimate + distance * direction}, as it does when the likelihood "
        "has several maxima over the other parameters: look at the profile, or try a lower level"
    )
