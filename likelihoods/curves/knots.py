"""How a functional depends on where a mass lies, and so where in its interval an interval-censored one is tried."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from likelihoods.arrays import Array, Number, as_floats, join
from likelihoods.data.ties import just_after

GRID, FEWEST, IN_ALL = 64, 4, 20_000
"""Each interval has a grid of `GRID` steps, or down to `FEWEST` if there would be more than `IN_ALL`."""


class Knots(NamedTuple):
    """The times between which a functional is linear in a mass's time, if it is `known` to be."""

    times: tuple[Array, ...] = ()
    known: bool = True
    flat: bool = False
    """Whether it is constant between them, so that a mass may lie infinitely early."""
    bounded: bool = True
    """Whether it stays bounded wherever the mass lies."""
    bends: tuple[Array, ...] = ()
    """Further knots, at which it does not jump."""
    tried: tuple[Array, ...] = ()
    """Further knots, at the values that a hypothesis gives a quantile."""
    causes: tuple[Number, ...] = ()
    """Those of the competing risks that it tells apart."""

    @property
    def every(self) -> Array:
        return flattened(self.times + self.bends + self.tried)

    def joined(self, other: "Knots") -> "Knots":
        pairs: Any = zip(self, other, strict=True)
        return Knots._make(a and b if isinstance(a, bool) else a + b for a, b in pairs)


def flattened(times: Sequence[Array]) -> Array:
    return join([as_floats(each).ravel() for each in times] or [np.zeros(0)])


def support_points(left: Array, right: Array, knots: Knots) -> Array:
    """The ends of ascending intervals (left, right], and the times within them that `knots` call for."""
    wide = (left < right) & (right < np.inf)
    start, end = np.minimum(just_after(left), right)[wide], right[wide]
    marks = np.concatenate([knots.every, just_after(knots.every)])
    inside = marks[np.append(start, np.inf)[end.searchsorted(marks)] < marks]
    steps = 1 if knots.known else np.clip(IN_ALL // (len(end) + 1), FEWEST, GRID)
    grid = np.linspace(start[start > -np.inf], end[start > -np.inf], steps + 1)[1:-1]
    return np.unique(np.concatenate([start, inside, grid.ravel(), right]))
