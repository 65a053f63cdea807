"""The statistics of a batch of rankings, from below, so that most can be dropped after a step or two.

In the dual of the censored empirical likelihood, an event's mass is its weight over u + λ·g, and the survival at a
censored row is its weight over the fall in u there. u starts at the total weight, and is level between censored rows.
The statistic is the maximum over λ and u of 2 Σ weight × log(denominator / its value at Kaplan-Meier). So every
iterate is a lower bound, and a direction in which no denominator falls is a certificate of infeasibility.
"""

import numpy as np
from scipy.linalg import lapack

from likelihoods.aft.ranking import Ranking
from likelihoods.tolerances import LAST_STEP_FACE, PERTURBATION, RANK, RIDGE, VANISHING

MAX_STEPS = 60


def dual_statistics(ranking: Ranking, terms: np.ndarray, ceiling: float) -> np.ndarray:
    """`ranking.statistic` for each member of a batch, or `inf` where that exceeds `ceiling`.

    It is NaN where the dual is still rising after `MAX_STEPS`, as on the very edge of what is feasible.
    """
    weights, censored, shares = (
        np.broadcast_to(each, terms.shape[1:])
        for each in (ranking.weights, ~ranking.event, ranking.levels[..., :-1] / ranking.at_risk)
    )
    # The reciprocal of each denominator, and the relative change in it for a change in each multiplier.
    shares, slopes = np.where(censored, ranking.levels[..., :-1] / weights, shares), terms / weights
    statistics, going = np.zeros(len(weights)), np.arange(len(weights))
    for count in range(MAX_STEPS):
        columns = np.concatenate([np.ones((1, *weights.shape)), slopes])
        if coupled := count > 0 and censored.any():  # the first step, in λ alone, is enough to drop most
            columns = _less_fitted_by_levels(columns, weights, shares, censored)
        step = 1 - columns[0] + _fitted(columns, weights)
        fall, rise, decrement = -step.min(axis=1), step.max(axis=1), np.einsum("bi,bi->b", weights, step**2)
        growth = 1 + step / (1 + fall.clip(min=0))[:, None]  # damped so that the dual is sure to rise
        statistics[going] += 2 * np.einsum("bi,bi->b", weights, np.log(growth))
        hopeless = ((fall < PERTURBATION) & (rise > 0.5)) | (statistics[going] > ceiling)
        statistics[going[hopeless]] = np.inf
        kept = ~hopeless & ((decrement > LAST_STEP_FACE * weights.min()) | (censored.any() and not coupled))
        if not kept.any():
            return statistics
        going, weights, censored, growth = going[kept], weights[kept], censored[kept], growth[kept]
        shares, slopes = shares[kept] / growth, slopes[:, kept] / growth
    statistics[going] = np.nan
    return statistics


def _fitted(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted least-squares fit of the first of `columns` by the others, in each member of the batch."""
    others = columns[1:].swapaxes(0, 1)
    products = (others * weights[:, None]) @ columns.transpose(1, 2, 0)
    ridge = RIDGE * products[..., 1:].trace(axis1=1, axis2=2)[:, None, None] + VANISHING
    solved = np.linalg.solve(products[..., 1:] + ridge * np.eye(len(columns) - 1), products[..., :1])
    return (solved.swapaxes(1, 2) @ others)[:, 0]


def _less_fitted_by_levels(
    columns: np.ndarray, weights: np.ndarray, shares: np.ndarray, censored: np.ndarray
) -> np.ndarray:
    """What changes in u leave of `columns`. The levels of the whole batch are one tridiagonal system."""
    opens = np.ones(censored.shape, bool)
    opens[:, 1:] = censored[:, :-1]
    starts, level = opens.ravel().nonzero()[0], opens.cumsum().reshape(opens.shape) - 1
    links, free = starts[1:] - 1, starts % censored.shape[1] > 0  # a member's first level is the total weight
    loads, curvature = (columns * (weights * shares)).reshape(len(columns), -1), (weights * shares**2).ravel()
    diagonal, sums = np.add.reduceat(curvature, starts), np.add.reduceat(loads, starts, axis=1)
    diagonal[1:] += curvature[links]
    sums[:, 1:] -= loads[:, links]
    beside = -curvature[links] * (free[1:] & free[:-1])
    changes = lapack.dptsv(diagonal * (1 + RANK), beside, (sums * free).T)[2].T
    moves = changes.take(level, axis=1)
    moves[..., :-1] -= moves[..., 1:] * censored[:, :-1]
    return columns - shares * moves
