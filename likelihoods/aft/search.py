"""Searches on a test statistic that may have jumps, in coordinates where it is about |z|²."""

from collections.abc import Callable

import numpy as np

from likelihoods.status import ConvergenceError

Statistic = Callable[[np.ndarray], float]

ROUGH = 2e-3
"""With jumps, a change in the statistic of this share of one plus itself is not worth seeking."""
WIDEST, FINEST = 1 / 2, 1 / 32
"""The spans of the stencils, in standard errors."""


def smooth_minimum(statistic: Statistic, start: np.ndarray) -> tuple[np.ndarray, float]:
    """A local minimum, by BFGS on log(1 + statistic), whose slope stays moderate far from the estimate."""
    from scipy.optimize import minimize

    def flattened(point: np.ndarray) -> float:
        return np.log1p(min(statistic(point), 1e100))

    with np.errstate(all="ignore"):
        found = minimize(flattened, start, method="BFGS", jac="3-point", tol=1e-6)
    if not abs(found.jac).max() < 1e-4:
        raise ConvergenceError("the search over the other coefficients did not converge")
    return found.x, float(np.expm1(found.fun))


def rough_minimum(statistic: Statistic, start: np.ndarray) -> tuple[np.ndarray, float]:
    """The lowest point met by Newton steps from differences over a shrinking stencil (implicit filtering).

    Wide differences see the trend through the jumps, and narrow ones pick out a low step.
    """
    point, value, width = start, statistic(start), WIDEST
    while width >= FINEST:
        stencil = width * np.vstack([np.eye(len(point)), -np.eye(len(point))])
        trials = [(point + step, statistic(point + step)) for step in stencil]
        up, down = np.reshape([each for _, each in trials], (2, -1))
        slight = ROUGH * (1 + value)
        if np.isfinite(up + down).all():
            if max(abs(up - value - width**2).max(), abs(down - value - width**2).max()) < slight:
                break  # this is the bottom of a bowl whose jumps are too small to matter
            step = width * (down - up) / (2 * np.maximum(up + down - 2 * value, width**2))
            trials.append((point + step, statistic(point + step)))
        lowest, least = min(trials, key=lambda trial: trial[1])
        if least >= value - slight:
            width /= 2
        if least < value:
            point, value = lowest, least
    return point, value
