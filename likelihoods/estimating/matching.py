"""A start for the search: least squares under the unconstrained curve, which needs no θ to be feasible."""

import numpy as np
import scipy.linalg

from likelihoods.estimating.differences import Differences
from likelihoods.estimating.moments import Moments

MAX_STEPS = 200
CLOSE = 1e-7
"""A step that changes the equations by less than this, relatively, is not worth taking."""


def match_moments(moments: Moments, theta: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Move the `free` parameters by Gauss-Newton steps to where the equations are closest to zero."""
    for _ in range(MAX_STEPS):
        better = _improve(Differences.at(moments, theta, free))
        if better is None:
            break
        theta = better
    return theta


def _improve(here: Differences) -> np.ndarray | None:
    moments = here.moments
    values, jacobian, size = here.rows @ moments.masses, here.jacobian(moments.masses), moments.sizes(here.rows)
    # An equation that is small only because large terms cancel must not hold back the step that the others need.
    size = size + abs(jacobian) @ abs(_least_squares(jacobian, values, size))
    move = _least_squares(jacobian, values, size)
    while abs(jacobian @ move / size).max() > CLOSE or (abs(move) > 1).any():
        trial = here.theta + move @ here.steps
        if np.linalg.norm(moments.probe(trial) @ moments.masses / size) < np.linalg.norm(values / size):
            return trial
        move = move / 2
    return None


def _least_squares(jacobian: np.ndarray, values: np.ndarray, size: np.ndarray) -> np.ndarray:
    """The move that brings `values` closest to zero, with none in a direction that no equation depends on."""
    largest = abs(jacobian).max(axis=1, keepdims=True)
    directions = scipy.linalg.orth((jacobian / (largest + (largest == 0))).T, rcond=1e-8)
    return directions @ np.linalg.lstsq(jacobian @ directions / size[:, None], -values / size)[0]
