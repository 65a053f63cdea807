"""When two times are one, and where a time lies among others."""

from typing import Any

import numpy as np

from likelihoods.arrays import Array, Number, namespace
from likelihoods.tolerances import TIE_TOLERANCE

MERGED = 2**14
"""The number of times that are merged into a grid together, which keeps the work in the cache."""


def latest_tie(time: Number) -> Array:
    """The latest time that counts as `time` itself."""
    latest = namespace(time).copysign(TIE_TOLERANCE, time)
    latest += 1  # in place, since fresh memory is most of the cost of a large table
    latest *= time
    return latest


def earliest_tie(time: Number) -> Array:
    """The earliest time that counts as `time` itself."""
    return -latest_tie(-time)


def just_after(time: Number) -> Array:
    """A time that counts as later than `time`, but only just."""
    return latest_tie(latest_tie(time)) + 1e-300


def just_before(time: Number) -> Array:
    """A time that counts as earlier than `time`, but only just."""
    return -just_after(-time)


def count_through(grid: Array, time: Number) -> Array:
    """How many points of an ascending `grid` are at or before `time`."""
    return _search(grid, latest_tie(time), "right")


def count_before(grid: Array, time: Number) -> Array:
    """How many points of an ascending `grid` are strictly before `time`."""
    return _search(grid, earliest_tie(time), "left")


def row_at(grid: Array, time: Array) -> Array:
    """The last point of an ascending `grid` at or before `time`, or else its first. Spare repeats do not count."""
    xp = namespace(grid, time)
    return xp.minimum(count_through(grid[1:], time), xp.searchsorted(grid, grid[-1]))


def _search(grid: Array, keys: Array, side: str) -> Array:
    xp = namespace(grid, keys)
    if xp is np and np.ndim(keys) == 1 and len(keys) > max(MERGED, len(grid) / 4) and (keys[1:] >= keys[:-1]).all():
        blocks = (keys[at : at + MERGED] for at in range(0, len(keys), MERGED))
        return np.concatenate([_merged(np.asarray(grid), block, side) for block in blocks])
    return xp.searchsorted(grid, keys, side=side)


def _merged(grid: np.ndarray, keys: np.ndarray, side: Any) -> np.ndarray:
    """`searchsorted` for ascending keys, twice as fast, by one sort with a flag in place of the sign bit."""
    if keys[0] < 0:
        return grid.searchsorted(keys, side)
    start, stop = grid.searchsorted(keys[[0, -1]], side)
    first, second = (keys, grid[start:stop]) if side == "left" else (grid[start:stop], keys)
    both = np.concatenate([first, second], dtype=float).view(np.uint64)
    both <<= 1
    both[len(first) :] |= 1
    both.sort()
    is_key = (both.astype(np.uint8) & 1) == (side == "right")
    return is_key.nonzero()[0] - np.arange(-start, len(keys) - start)


def anchored(time: Array, anchors: Array) -> Array:
    """`time`, or the one of `anchors` that it comes just after."""
    anchors = anchors[(anchors <= time) & (time <= just_after(just_after(anchors)))]
    return anchors.max(initial=-np.inf if len(anchors) else float(time))
