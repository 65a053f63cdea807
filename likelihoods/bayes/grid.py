"""A grid of times that stands for a posterior's paths, which may fall anywhere."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any

import numpy as np

from likelihoods.arrays import Flag, prepend
from likelihoods.bayes.posterior import Posterior
from likelihoods.curves.curve import Curve
from likelihoods.tolerances import GRID_TAIL, TIE_TOLERANCE

FEWEST_ATOMS = 512
MOST_DOUBLINGS = 100
MOST_HALVINGS = 100


@dataclass(frozen=True, eq=False)
class Grid:
    """Cells of time. A path's drop in each one lies somewhere from `early` to `late`, which are equal at an atom."""

    posterior: Posterior
    early: np.ndarray
    late: np.ndarray
    mean: np.ndarray
    """The mean survival before the first cell, and after each."""
    tail: int
    """The first cell past every atom and every time that the functional names."""

    @property
    def closed(self) -> bool:
        """Whether nothing to speak of lies past the last cell."""
        return self.mean[-1] <= GRID_TAIL * self.mean[self.tail]

    def sample(self, key: Any, draws: int) -> np.ndarray:
        """Exact draws of the survival before the first cell and after each, one in each row."""
        levels = np.ones((draws, len(self.mean)))
        levels[:, 1:] = self.posterior.sample(key, self.late, draws)
        if self.closed:
            levels[:, -1] = 0
        return levels

    def curve(self, time: np.ndarray, levels: np.ndarray, hazard: np.ndarray) -> Curve:
        """The curve that drops at `time`, which is `early` or `late`."""
        return Curve(time, levels[:-1] - levels[1:], hazard, levels, self.late[-1], np.bool_(not self.closed))

    @cached_property
    def mean_hazard(self) -> np.ndarray:
        """The expected sum of the hazard's jumps in each cell, or more if it hides an atom."""
        at_once = hazards(self.mean)
        return np.where(self.early < self.late, -np.log1p(-np.minimum(at_once, 1 - 1e-16)), at_once)

    def unseen_hazard(self, levels: np.ndarray) -> np.ndarray:
        """The expected excess of a path's hazard in each cell over `hazards(levels)`.

        Many jumps add up to more than the one that has their effect, and none show once a path has underflowed.
        """
        return self.mean_hazard - hazards(self.mean) * (levels[..., :-1] > 0)


def hazards(levels: np.ndarray) -> np.ndarray:
    """The share of the survival that each cell takes."""
    before, after = levels[..., :-1], levels[..., 1:]
    return (before - after) / np.where(before > 0, before, 1)


def grid_for(posterior: Posterior, times: np.ndarray, cells: int) -> Grid:
    """A grid through the largest atoms and `times`, up to the last of those, which may be `inf`.

    Between them, about `cells` more share the rest of the mean curve's fall.
    """
    jumps = posterior.jump_times
    atoms = _largest(posterior, jumps, cells)
    horizon = times.max()
    landmarks = np.unique(np.r_[0.0, _nudged(atoms, -1), atoms, jumps[-1:], times[np.isfinite(times)]])
    unit = np.ptp(landmarks) or 1.0
    landmarks = landmarks[landmarks <= max(horizon, landmarks[0])]
    late = np.r_[_outwards(landmarks[0], -unit, lambda time: posterior.mean(time) < 1 - 1e-14)[::-1], landmarks]
    if horizon == np.inf:
        near_zero = unit * 0.5 ** np.arange(1, 31)  # a quantile in a denominator needs its relative digits
        floor = GRID_TAIL * posterior.mean(landmarks[-1])
        far = _outwards(landmarks[-1], unit, lambda time: posterior.mean(time) > floor)
        late = np.union1d(np.r_[late, far], near_zero)
    late = halved(
        late, lambda time, _: (-np.diff(_scaled(posterior.mean(time))) > 1 / cells) & ~np.isin(time[1:], atoms)
    )
    mean = posterior.mean(late)
    early = np.where(np.isin(late, atoms), late, prepend(late[0], np.minimum(_nudged(late[:-1], 1), late[1:])))
    return Grid(posterior, early, late, prepend(1.0, mean), int(late.searchsorted(landmarks[-1], side="right")))


def _nudged(time: np.ndarray, direction: int) -> np.ndarray:
    """The times just before (−1) or after (+1), which are not tied with `time`."""
    return time + direction * (3 * TIE_TOLERANCE * abs(time) + 1e-100)


def _largest(posterior: Posterior, jumps: np.ndarray, cells: int) -> np.ndarray:
    """The atoms that get a cell of their own. In a large sample, most can share one."""
    if len(jumps) <= FEWEST_ATOMS:
        return jumps
    size = _scaled(posterior.mean(_nudged(jumps, -1))) - _scaled(posterior.mean(jumps))
    return jumps[size > min(0.5 / cells, np.sort(size)[-FEWEST_ATOMS])]


def _scaled(mean: np.ndarray) -> np.ndarray:
    """The scale that cells divide evenly. The root gives more of them to the tail, where they are long."""
    return mean**0.25


def _outwards(start: float, unit: float, too_near: Callable[[float], Flag]) -> np.ndarray:
    """Times at doubling distances from `start`, up to the first that is not `too_near`."""
    times = prepend(start, start + unit * 2.0 ** np.arange(MOST_DOUBLINGS))
    return times[1 : 1 + len(list(takewhile(too_near, times)))]


def halved(edges: np.ndarray, too_wide: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
    """`edges` with cells halved until none is `too_wide`, which is given the edges and the middles."""
    for _ in range(MOST_HALVINGS):
        middles = (edges[:-1] + edges[1:]) / 2
        split = np.flatnonzero(too_wide(edges, middles) & (middles > _nudged(edges[:-1], 1)))
        if len(split) == 0:
            break
        edges = np.insert(edges, split + 1, middles[split])
    return edges
