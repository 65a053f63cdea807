"""Least squares, which needs no θ to be feasible: a start for the search, and a proof that zero is outside a hull."""

from typing import Any

import numpy as np
from scipy.linalg import null_space

from likelihoods.estimating.differences import Differences
from likelihoods.estimating.moments import Moments
from likelihoods.tolerances import DIFFERENCE, DIFFERENCE_ERROR, NEGLIGIBLE, RANK, ROUND_OFF

ROUNDS = 30
"""How often the equations may be put on a new scale, which a start in the wrong units needs."""
MARGIN = 1e-3
"""The share of each mass that is kept by the curves which a start inside the hull may use."""
_OPTIONS: Any = {"ftol": RANK, "xtol": DIFFERENCE_ERROR, "epsfcn": DIFFERENCE**2}


def least_squares(
    moments: Moments, theta: np.ndarray, held: np.ndarray | None = None, *, any_curve: bool = False
) -> np.ndarray:
    """The θ, with the same `held @ theta`, at which the equations are closest to zero under the unconstrained curve.

    With `any_curve` it is their distance from zero under the nearest curve, which vanishes inside the hull.
    """
    from scipy.optimize import leastsq

    def residuals(x: np.ndarray, origin: np.ndarray, units: np.ndarray, size: np.ndarray) -> np.ndarray:
        rows = moments.rows(origin + units @ (x - 1)) / size[:, None]
        if not abs(rows).max() < 1e50:
            return np.full(len(rows) + len(x), 1e50)
        values = rows @ moments.masses
        if any_curve:
            offsets = (MARGIN * values[block.equations] for block in moments.blocks)
            values = np.concatenate(list(map(_nearest, moments.by_sample(rows), offsets)))
        return np.append(values, 0 * x)  # MINPACK takes no fewer equations than parameters

    for _ in range(ROUNDS):
        here = Differences.at(moments, theta)
        units, size = np.diag(here.steps / DIFFERENCE), moments.sizes(here.rows)
        units = units if held is None else units @ null_space(held @ units)
        # An equation that is small only because large terms cancel must not hold back the step that the others need.
        jacobian = here.jacobian(moments.masses) @ (units / here.steps[:, None])
        slope = abs(jacobian).max(axis=1) + ROUND_OFF * size
        step = np.linalg.lstsq(jacobian / slope[:, None], here.rows @ moments.masses / slope, NEGLIGIBLE)[0]
        size += abs(jacobian) @ abs(step)
        x = leastsq(residuals, np.ones(units.shape[1]), (theta, units, size), full_output=True, **_OPTIONS)[0]
        theta = theta + units @ (x - 1)
        if abs(x - 1).max() < 1e-2:
            break
    return theta


def outside_hull(moments: Moments, left: np.ndarray, middle: np.ndarray, right: np.ndarray) -> bool:
    """Whether zero is outside the hull of a sample's values of g, all along the parabola through three sets of rows.

    The parabola lies in the hull of its ends and its Bézier control point. The certificate is the nearest point of
    that hull, or else one equation that keeps its sign, which also settles a zero on the edge.
    """
    points = np.array([left, 2 * middle - (left + right) / 2, right])
    for own in moments.by_sample(points):
        own = own / (abs(own).max(axis=(0, 2), keepdims=True) + 1e-300)
        for first, control, last in ROUND_OFF + own, ROUND_OFF - own:
            signed = (first > 0) & (last > 0) & (control > -np.sqrt(abs(first * last)))
            if (signed.all(axis=1) & own.any(axis=(0, 2))).any():
                return True
        own = np.hstack(own)
        own /= abs(own).max(axis=0) + 1e-300
        if (_nearest(own, 0.0) @ own).min() > ROUND_OFF:
            return True
    return False


def _nearest(points: np.ndarray, offset: np.ndarray | float) -> np.ndarray:
    """About the least `offset` plus a convex combination of the columns of `points`. It is zero just if that is."""
    from scipy.optimize import nnls

    weights = nnls(np.vstack([points, np.ones(points.shape[1])]), np.append(np.zeros(len(points)) - offset, 1.0))[0]
    return offset + points @ weights
