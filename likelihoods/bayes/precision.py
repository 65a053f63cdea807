"""The precision of a beta-Stacy process as a step function, for which the posterior is exact."""

from typing import Any

import numpy as np

from likelihoods.arrays import Array, ArrayLike, Flag, prepend, traced
from likelihoods.bayes.base import Base, OfTime, call
from likelihoods.bayes.grid import halved
from likelihoods.data.columns import check_rows, column, numbers
from likelihoods.data.ties import latest_tie
from likelihoods.status import Status, StatusCode, require
from likelihoods.tolerances import PRIOR_ERROR, UNDERFLOW

MOST_STEPS = 500_000


def as_steps(
    precision: Any, changes: ArrayLike | None, base: Base, tolerance: float
) -> tuple[Array, Array, StatusCode]:
    """The values of a user's precision, the times after which it changes, and whether they are valid."""
    if callable(precision):
        if changes is not None:
            raise ValueError("changes goes with an array of precisions, not with a function")
        if not 0 < tolerance < 1:
            raise ValueError(f"tolerance must be between 0 and 1, not {tolerance}")
        return *_approximate(precision, base, tolerance), Status.OK
    values = numbers("precision", precision).reshape(-1) + 0.0
    times = column("changes", [] if changes is None else changes).astype(float)
    if len(values) != len(times) + 1:
        raise ValueError(f"precision must have one more value than the {len(times)} changes, but has {len(values)}")
    return values, times, require(check_steps("changes", times, "precision", values), Status.INVALID, str)


def check_steps(times_name: str, times: Array, weights_name: str, weights: Array) -> Flag:
    """Whether a prior's times, and the weights that go with them, are valid."""
    ascending = prepend(True, times[1:] > latest_tie(times[:-1]))[: len(times)] & (abs(times) < np.inf)
    valid = check_rows(times_name, times, ascending, "give finite, distinct times in ascending order")
    usable = (weights >= 0) & (weights < np.inf)
    return valid & check_rows(weights_name, weights, usable, "it must be finite and not negative")


def _approximate(precision: OfTime, base: Base, tolerance: float) -> tuple[Array, Array]:
    """Halve each cell that holds prior mass until `precision` at its ends is within `tolerance` of its middle."""

    def too_wide(edges: np.ndarray, middles: np.ndarray) -> np.ndarray:
        if len(edges) > MOST_STEPS:
            raise ValueError(
                f"precision varies too much for {MOST_STEPS:,} steps: raise `tolerance`, or give it as steps"
            )
        survival, middle = base.survival(edges), _values(precision, middles)
        # The first edge may be zero, where a precision such as 1/t has no value.
        ends = _values(precision, np.where(edges == 0, edges[1] * 1e-9, edges))
        varies = np.maximum(abs(ends[:-1] - middle), abs(ends[1:] - middle)) > tolerance * middle
        return varies & (-np.diff(survival) > PRIOR_ERROR * survival[:-1])

    edges = halved(_first_edges(base), too_wide)
    middle = _values(precision, (edges[:-1] + edges[1:]) / 2)
    moves = middle[1:] != middle[:-1]
    return middle[prepend(True, moves)], edges[1:-1][moves]


def _first_edges(base: Base) -> np.ndarray:
    """Times that cover follow-up evenly, and go on until the prior has a negligible share of its mass left."""
    span = abs(_concrete(base).last_time) or 1.0
    outward = span * np.r_[np.linspace(0, 1, 257), 1.1 ** np.arange(1, 300)]
    edges = outward if base.origin > -np.inf else np.r_[-outward[:0:-1], outward]
    survival, at_end = _concrete(base.survival(edges)), base.survival(base.last_time[None])[0]
    first = max((survival > 1 - PRIOR_ERROR).sum() - 1, 0)
    last = (survival - survival[-1] > max(PRIOR_ERROR * at_end, UNDERFLOW)).sum()
    return edges[min(first, len(edges) - 2) : max(last, first + 1) + 1]


def _values(precision: OfTime, time: np.ndarray) -> np.ndarray:
    values = _concrete(call("precision", precision, time))
    if (bad := ~((values >= 0) & (values < np.inf))).any():
        at = bad.argmax()
        raise ValueError(f"precision is {values[at]:g} at time {time[at]:g}, but must be finite and not negative")
    return values


def _concrete(tree: Any) -> Any:
    if traced(tree):
        raise ValueError(
            "a precision function does not work under jit, vmap or grad, because the number of its steps varies: "
            "give an array of precisions and their `changes`"
        )
    return tree
