"""Where a falling vector function with jumps crosses zero."""

from collections.abc import Callable

import numpy as np

from likelihoods.arrays import prepend
from likelihoods.status import ConvergenceError, UnidentifiedError
from likelihoods.tolerances import ZERO_CROSSING

Score = Callable[[np.ndarray], np.ndarray]

REFINEMENT = 4
"""Each mesh is this many times finer than the last."""
MAX_MESHES = 200


def secant_slope(score: Score, point: np.ndarray, width: float) -> np.ndarray:
    """How fast `score` falls, over at least `width` on each side: as far as it takes to fall in every direction."""
    for span in width * 2.0 ** np.arange(40):
        falls = [score(point - step) - score(point + step) for step in span * np.eye(len(point))]
        slope = np.transpose(falls) / (2 * span)
        rates = np.linalg.eigvalsh(slope + slope.T)
        if rates[0] > 1e-8 * rates[-1]:
            return slope
    if (slope.diagonal() > 0).all():  # with few distinct rows, secants along the axes need not agree
        return np.diag(slope.diagonal())
    raise UnidentifiedError("the estimating equation is flat in some direction, so the coefficients are not determined")


def zero_crossing(score: Score, start: np.ndarray, width: float) -> np.ndarray:
    """A point whose Newton step is within `ZERO_CROSSING`, or that near to points whose scores average to zero.

    `width` is a distance over which the jumps even out.
    """
    point, slope, mesh = _approach(score, start, width)
    if mesh <= ZERO_CROSSING:
        return point
    # On these axes the score falls equally fast in every direction, and the gradient of a function is still one.
    rates, axes = np.linalg.eigh(slope + slope.T)
    axes = axes * np.sqrt(rates[0] / rates) @ axes.T
    mesh, finest = min(mesh, 10 * width), ZERO_CROSSING / np.sqrt(len(point))
    for attempt in range(MAX_MESHES):
        pivots = (20 + attempt) * (len(point) + 1) ** 2
        point, found = _follow(score, point, mesh * axes, 2 * axes / (rates[0] * mesh), pivots)
        if found and mesh <= finest:
            return point
        # A long path runs along a ridge of jumps, and a coarser mesh gets to its end sooner.
        mesh = max(mesh / REFINEMENT, finest) if found else min(2 * mesh, 10 * width)
    raise ConvergenceError("no zero crossing of the estimating equation was found: the events may be too few")


def _approach(score: Score, point: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray, float]:
    """Newton steps until the jumps stop them: the point, the slope, and the length of the step that is left."""
    value, slope, anchor = score(point), secant_slope(score, point, width), point
    for _ in range(100):
        step = np.linalg.solve(slope, value)
        length = float(np.linalg.norm(step))
        if length <= ZERO_CROSSING:
            return point + step, slope, length
        for share in 0.5 ** np.arange(8 if length > width else 2):
            trial = score(point + share * step)
            if np.linalg.norm(np.linalg.solve(slope, trial)) < (1 - share / 4) * length:
                point, value = point + share * step, trial
                break
        else:
            break
        if np.linalg.norm(point - anchor) > 3 * width:
            slope, anchor = secant_slope(score, point, width), point
    return point, slope, length


def _follow(
    score: Score, centre: np.ndarray, cell: np.ndarray, scaling: np.ndarray, pivots: int
) -> tuple[np.ndarray, bool]:
    """Seek a zero of the interpolant of `score` on the lattice whose edges are `cell`, and say if it was reached.

    This is Merrill's method. Two copies of the lattice are joined by simplices. The lower has the score
    `centre` − x, and the zero of the interpolant is followed from there, a pivot at a time, to the upper.
    """
    size = len(centre)
    corner = np.append(-np.arange(size, 0, -1) / (size + 1), 0.0)  # the last coordinate says which copy
    vertices = list(corner + np.tri(size + 2, size + 1, -1))

    def label(vertex: np.ndarray) -> np.ndarray:
        value = scaling @ score(centre + cell @ vertex[:-1]) if vertex[-1] > 0.5 else -vertex[:-1]
        return prepend(1.0, value / max(1, np.linalg.norm(value)))  # only directions matter, and jumps can be huge

    face, entering = vertices[:-1], vertices[-1]
    labels = np.transpose([label(vertex) for vertex in face])
    inverse = np.linalg.inv(labels)
    for _ in range(pivots):
        new = label(entering)
        leaving = _blocking(inverse, new)
        dropped = next(index for index, vertex in enumerate(vertices) if vertex is face[leaving])
        face[leaving], labels[:, leaving] = entering, new
        inverse = np.linalg.inv(labels)
        zero = inverse[:, 0] @ face
        if zero[-1] > 1 - 1e-7:
            return centre + cell @ zero[:-1], True
        entering = _reflect(vertices, dropped)
        if entering[-1] < -0.5:
            break
    return centre + cell @ zero[:-1], False


def _blocking(inverse: np.ndarray, new: np.ndarray) -> int:
    """The vertex whose weight first reaches zero as that of `new` grows. Ties go lexicographically, so none cycles."""
    rates = inverse @ new
    candidates = np.flatnonzero(rates > 1e-9 * rates.max())
    for column in inverse.T:
        ratios = column[candidates] / rates[candidates]
        candidates = candidates[ratios <= ratios.min() + 1e-12 * (1 + abs(ratios.min()))]
        if len(candidates) == 1:
            break
    return candidates[0]


def _reflect(vertices: list[np.ndarray], index: int) -> np.ndarray:
    """Step to the next simplex of Freudenthal's triangulation, opposite the vertex `index`, and return the new one."""
    last = len(vertices) - 1
    new = vertices[index - 1] + vertices[(index + 1) % len(vertices)] - vertices[index]
    del vertices[index]
    vertices.insert({0: last, last: 0}.get(index, index), new)
    return new
