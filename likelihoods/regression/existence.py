"""The existence of a parametric likelihood's maximum, decided from the rows and not from a search.

With z = a log t − xγ, it rises for ever along a direction that leaves z as it is at each exact time, raises it at no
left end, and lowers it at no right end (Silvapulle and Burridge 1986). Stiemke's lemma makes that a least-squares
problem.
"""

from collections.abc import Sequence

import numpy as np

from likelihoods.arrays import Array, Flag, traced
from likelihoods.regression.contributions import Contributions
from likelihoods.regression.likelihood import quoted
from likelihoods.status import UnidentifiedError
from likelihoods.tolerances import NEGLIGIBLE, RANK, TIE_TOLERANCE

VANISHING_SCALE = (
    "the likelihood has no maximum: one time for each subject's covariates agrees with every row, so it never falls "
    "as the scale goes to 0. Fix the scale with the exponential family, or use fewer covariates"
)


def require_maximum(contributions: Contributions, names: Sequence[str], *, free_scale: bool) -> None:
    """Raise if there is such a direction. The columns are a constant and then those of `names`."""
    if traced(contributions):
        return
    exits, windows = contributions.exits, contributions.windows
    size = len(names) + 1 + free_scale

    def slopes(columns: Array, time: Array, rows: Flag | slice) -> Array:
        """The gradient of z in γ and a."""
        return np.vstack([-columns[:, rows], np.log(time[rows])]) if free_scale else -columns[:, rows]

    level, rising = np.zeros((size, 0)), []
    if exits is not None:
        events = np.flatnonzero(exits.event)
        # A few exact times usually rule out every direction.
        if not len(_level_directions(slopes(exits.columns, exits.time, events[:: len(events) // (10 * size) + 1]))):
            return
        level = slopes(exits.columns, exits.time, events)
        rising.append(-slopes(exits.columns, exits.time, ~exits.event))
    if windows is not None:
        rising.append(slopes(windows.columns, windows.time, slice(None)))
        assert windows.left is not None
        assert windows.closed is not None
        rising.append(-slopes(windows.columns, windows.left, windows.closed))
    ends, coefficients = np.hstack(rising), slice(len(names) + 1)
    if (direction := rising_direction(level[coefficients], ends[coefficients])) is not None:
        share = abs(direction[1:]) / abs(direction).max()
        running = quoted(names, share > 1e-3)
        raise UnidentifiedError(
            f"the likelihood has no maximum: it is monotone in {running or 'the intercept'}, so the estimate is "
            "infinite. That happens when a category has no events, or only left-censored ones: merge or drop it"
        )
    if free_scale and rising_direction(level, np.hstack([ends, np.eye(size)[:, -1:]])) is not None:
        raise UnidentifiedError(VANISHING_SCALE)


def _level_directions(slopes: Array) -> Array:
    """An orthonormal basis of the directions at right angles to every column of `slopes`."""
    size, count = slopes.shape
    padded = np.vstack([slopes.T, np.zeros((size, size))])
    _, spread, directions = np.linalg.svd(padded, full_matrices=False)
    return directions[spread <= TIE_TOLERANCE / 10 * count**0.5]


def rising_direction(level: Array, rising: Array) -> Array | None:
    """A direction at right angles to `level`, along which none of `rising` falls and some rise."""
    basis = _level_directions(level)
    ends = basis @ rising
    length = np.linalg.norm(ends, axis=0)
    ends = ends[:, length > TIE_TOLERANCE] / length[length > TIE_TOLERANCE]
    if ends.size == 0:
        return None
    from scipy.optimize import nnls

    total = ends.sum(axis=1)
    extra = nnls(ends, -total, maxiter=100 * len(ends))[0]
    direction = total + ends @ extra
    change = direction @ ends
    certain = change.max() > RANK * (len(extra) + extra.sum()) and change.min() >= -NEGLIGIBLE * change.max()
    return direction @ basis if certain else None
