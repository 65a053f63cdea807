"""The outer problem: the least statistic over some of the parameters."""

from typing import Any

import numpy as np

from likelihoods.estimating.differences import Differences
from likelihoods.estimating.matching import match_moments
from likelihoods.estimating.moments import Moments
from likelihoods.estimating.points import Point
from likelihoods.status import ConvergenceError, Status, require

SCAN = np.array([-4, -3, -2, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2, 3, 4])
"""Where to look for minima, in standard errors from the start."""
MAX_STEPS, MAX_STAGES, STEPS_PER_STAGE = 50, 200, 8
LAST_GAIN = 1e-10
"""A Newton step that promises to lower the statistic by less than this, relatively, is the last."""
STALLED = 1e-4
"""The equations count as infeasible once no curve goes this share of the remaining way to meeting them."""


def least_statistic(moments: Moments, theta: np.ndarray, free: np.ndarray, errors: np.ndarray) -> Point:
    """The least of the minima over the `free` parameters that are found near `theta`, or `inf` if none is feasible."""
    with np.errstate(all="ignore"):  # a trial far from the answer may overflow
        centre = Point.at(moments, theta, np.zeros(sum(moments.problem.sizes)))
        if not (free.any() and moments.defined_at(theta)):
            return centre
        found = {point.theta.tobytes(): point for axis in np.diag(errors)[free] for point in _valleys(centre, axis)}
        starts = list(found.values()) or [_first_feasible(moments, match_moments(moments, theta, free), free)]
        return min((_descend(start, free) for start in starts), key=lambda point: point.statistic)


def _valleys(centre: Point, axis: np.ndarray) -> list[Point]:
    """The points of a scan along `axis` that are lower than their neighbours. A small sample may have several."""
    line = [centre.moved(change) for change in np.outer(SCAN, axis) if centre.moments.defined_at(centre.theta + change)]
    heights = [np.inf, *(point.statistic for point in line), np.inf]
    return [
        point for point, left, right in zip(line, heights, heights[2:], strict=False) if left > point.statistic <= right
    ]


def _descend(point: Point, free: np.ndarray) -> Point:
    if not point.feasible:
        return point
    point, converged = _newton(point, free, MAX_STEPS)
    return point if converged else _simplex(point, free)


def _first_feasible(moments: Moments, theta: np.ndarray, free: np.ndarray) -> Point:
    """Take the targets in stages from what the unconstrained curve gives to zero, while θ follows."""
    targets = moments.rows(theta) @ moments.masses
    for _ in range(MAX_STAGES):
        share = 1.0
        while not (point := Point.at(moments, theta, (1 - share) * targets)).feasible:
            share /= 2
            if share < STALLED:
                return point
        if share == 1:
            return point
        # Stop well short of the edge, where the solver would have few digits left.
        targets = (1 - share / 1.25) * targets
        theta = _newton(Point.at(moments, theta, targets), free, STEPS_PER_STAGE)[0].theta
    raise ConvergenceError(f"the search for a feasible theta did not end; it reached {theta}")


def _newton(point: Point, free: np.ndarray, steps: int) -> tuple[Point, bool]:
    """Damped Newton steps, and whether they reached a minimum."""
    round_off = 1e-14 * abs(point.moments.problem.likelihood.terms(point.masses).sum())
    for _ in range(steps):
        here = Differences.at(point.moments, point.theta, free)
        gradient, hessian = point.derivatives(here)
        curvatures, axes = np.linalg.eigh(hessian)
        flat = 1e-14 * abs(curvatures).max() + 1e-300
        move = -axes @ (gradient @ axes / (abs(curvatures) + flat))  # downhill, whatever the curvatures' signs
        last = -gradient @ move < LAST_GAIN * (1 + point.statistic)
        trials = (point.moved(length * move @ here.steps) for length in 0.5 ** np.arange(1 if last else 20))
        better = next((trial for trial in trials if trial.statistic <= point.statistic + round_off), None)
        if last or better is None:
            return better or point, last and curvatures.min() > -1e4 * flat
        point = better
    return point, False


def _simplex(point: Point, free: np.ndarray) -> Point:
    """Finish without the gradient, which need not vanish at a kink in g or at the edge of its domain."""
    from scipy.optimize import minimize

    steps = Differences.at(point.moments, point.theta, free).steps
    simplex = 100 * np.eye(len(steps) + 1, len(steps), -1)
    options: Any = {"initial_simplex": simplex, "xatol": 1e-3, "fatol": 100 * LAST_GAIN * (1 + point.statistic)}

    def statistic(move: np.ndarray) -> float:
        return point.moved(move @ steps).statistic

    found = minimize(statistic, simplex[0], method="Nelder-Mead", options=options)
    require(
        found.success,
        Status.UNCONVERGED,
        lambda: f"the search over theta did not converge near {point.theta}: try another start",
    )
    return point.moved(found.x @ steps)
