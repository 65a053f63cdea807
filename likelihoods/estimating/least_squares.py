"""Least squares, which needs no θ to be feasible: a start for the search, and a proof that zero is outside a hull."""

from typing import Any

import numpy as np
from scipy.linalg import null_space

from likelihoods.estimating.differences import Differences
from likelihoods.estimating.moments import Moments
from likelihoods.tolerances import DIFFERENCE, DIFFERENCE_ERROR, ROUND_OFF

ROUNDS = 30
"""How often the equations may be put on a new scale, which a start in the wrong units needs."""
MARGIN = 1e-3
"""The share of each mass that is kept by the curves which a start inside the hull may use."""
_OPTIONS: Any = {"ftol": 1e-12, "xtol": DIFFERENCE_ERROR, "epsfcn": DIFFERENCE**2}


def least_squares(
    moments: Moments, theta: np.ndarray, held: np.ndarray | None = None, *, any_curve: bool = False
) -> np.ndarray:
    """The θ, with the same `held @ theta`, at which the equations are closest to zero under the unconstrained curve."""
    from scipy.optimize import leastsq

    def residuals(x: np.ndarray, origin: np.ndarray, units: np.ndarray, size: np.ndarray) -> np.ndarray:
        rows = moments.rows(origin + units @ (x - 1)) / size[:, None]
        if not abs(rows).max() < 1e50:
            return np.full(len(rows) + len(x), 1e50)
        values = rows @ moments.masses
        if any_curve:
            blocks = (
                rows[block.equations, block.masses][:, moments.masses[block.masses] > 0] for block in moments.blocks
            )
            parts = (
                _nearest(own, MARGIN * values[block.equations])
                for own, block in zip(blocks, moments.blocks, strict=True)
            )
            values = np.concatenate(list(parts))
        return np.append(values, 0 * x)  # MINPACK takes no fewer equations than parameters

    for _ in range(ROUNDS):
        here = Differences.at(moments, theta)
        units, size = np.diag(here.steps / DIFFERENCE), moments.sizes(here.rows)
        units = units if held is None else units @ null_space(held @ units)
        # An equation that is small only because large terms cancel must not hold back the step that the others need.
        jacobian = here.jacobian(moments.masses) @ (units / here.steps[:, None])
        slope = abs(jacobian).max(axis=1) + ROUND_OFF * size
        size += abs(jacobian) @ abs(
            np.linalg.lstsq(jacobian / slope[:, None], here.rows @ moments.masses / slope, 1e-8)[0]
        )
        x = leastsq(residuals, np.ones(units.shape[1]), (theta, units, size), full_output=True, **_OPTIONS)[0]
        theta = theta + units @ (x - 1)
        if abs(x - 1).max() < 1e-2:
            break
    return theta


def outside_hull(moments: Moments, rows: np.ndarray) -> bool:
    """Whether zero is outside the convex hull of a sample's values of g, pooled over several matrices of `rows`.

    The nearest point of the hull is the certificate: that combination of the equations is positive at every mass.
    """
    for block in moments.blocks:
        own = np.hstack(rows[:, block.equations, block.masses][..., moments.masses[block.masses] > 0])
        for axis in 1, 0:  # neither scale changes the answer
            own = own / (abs(own).max(axis=axis, keepdims=True) + 1e-300)
        own = own[:, own.any(axis=0)]
        if own.size and (_nearest(own, 0.0) @ own).min() > ROUND_OFF:
            return True
    return False


def _nearest(points: np.ndarray, offset: np.ndarray | float) -> np.ndarray:
    """About the least `offset` plus a convex combination of the columns of `points`. It is zero just if that is."""
    from scipy.optimize import nnls

    weights = nnls(np.vstack([points, np.ones(points.shape[1])]), np.append(np.zeros(len(points)) - offset, 1.0))[0]
    return offset + points @ weights
