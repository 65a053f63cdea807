"""Many scalar equations, solved side by side."""

from collections.abc import Callable

import numpy as np

from likelihoods.arrays import Array
from likelihoods.status import ConvergenceError

LAST_STEP = 1e-9
"""Newton steps square the error, so one this short leaves only round-off."""

MAX_STEPS = 200


def increasing_root(function: Callable[[Array], tuple[Array, Array]], start: Array, low: Array, high: Array) -> Array:
    """Where each entry of an increasing `function`, which returns its value and slope, is zero.

    Newton steps give way to bisection when they leave the bracket or stop shrinking. An entry with no root
    between `low` and `high` ends at the nearer of them.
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
        following = np.where(step <= LAST_STEP, x, np.where(trusted, newton, (low + high) / 2))
        x, step, earlier_step = following, abs(following - x), step
        if (step <= LAST_STEP).all():
            return x
    raise ConvergenceError("the search for a multiplier did not converge")
