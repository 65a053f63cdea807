"""The maximum over jumps x ≥ 0 of Σᵢ wᵢ log(1 − exp(−Σ x over row i's columns)) − Σⱼ Eⱼ xⱼ, which is concave.

It is a constrained Newton method. Each step takes the columns that have a jump and the steepest between
each two of them, maximises the quadratic model there, and drops those that it would make negative.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from likelihoods.solvers.incidence import IncidenceMatrix, System, newton_system
from likelihoods.status import ConvergenceError
from likelihoods.tolerances import OPTIMALITY, TURNBULL_NOISE

MAX_STEPS = 200
SHRINKAGE = 0.4
"""A step leaves each row this share of its hazard at least, since Newton's method is slow to bring it back."""
WARM_UP = 6
"""The number of self-consistency steps, which are cheap, before Newton's."""


class Maximum(NamedTuple):
    jumps: np.ndarray
    value: float
    slope: np.ndarray
    """In each column, relative to its scale: zero if it has a jump, and otherwise not positive."""
    steps: int
    residual: float


def maximize_jumps(incidence: IncidenceMatrix, weights: np.ndarray, exposure: np.ndarray, scale: np.ndarray) -> Maximum:
    """The maximum for a positive `exposure` E, with each slope measured against its `scale`."""
    if incidence.size == 0:
        return Maximum(np.zeros(0), 0.0, np.zeros(0), 0, 0.0)
    jumps = _start(incidence, weights, exposure)
    hazard = incidence.precise_row_sums(jumps)
    odds, value = _evaluate(hazard, weights, (exposure * jumps).sum())
    for steps in range(MAX_STEPS):
        scores = weights * odds
        slope = incidence.column_sums(scores) - exposure
        relative, support = slope / scale, jumps.nonzero()[0]
        violation = relative.copy()
        violation[support] = abs(violation[support])
        if (residual := violation[violation.argmax()]) <= OPTIMALITY:
            return Maximum(jumps, value, relative, steps, residual)

        working = _working_set(violation, support)
        columns = working.nonzero()[0]
        local, start, slope, cost = incidence.columns(working), jumps[columns], slope[columns], exposure[columns]
        system = newton_system(local, scores + scores * odds, min(0.1, max(residual, 0.1 * OPTIMALITY / residual)))
        for proposal in _proposals(system, start, slope):
            target, reached = _safeguarded(local, start, hazard, proposal)
            odds, better = _evaluate(reached, weights, cost.dot(target))
            if better - value >= 1e-4 * abs(slope.dot(target - start)) - TURNBULL_NOISE * abs(value):
                break
        else:
            break
        jumps[columns], hazard, value = target, reached, better
    raise ConvergenceError(f"the maximum was not found: after {steps + 1} steps a slope of {residual:.2g} is left")


def _odds(hazard: np.ndarray) -> np.ndarray:
    """The odds of surviving a hazard, which are kept from vanishing so that every row has some curvature."""
    return np.reciprocal(np.expm1(np.minimum(hazard, 100.0)))


def _evaluate(hazard: np.ndarray, weights: np.ndarray, cost: float) -> tuple[np.ndarray, float]:
    odds = _odds(hazard)
    # A long dot product wakes NumPy's BLAS threads, which then compete with SciPy's.
    return odds, -np.add.reduce(weights * np.log1p(odds)) - cost


def _start(incidence: IncidenceMatrix, weights: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    if not incidence.first.any() and (exposure[1:] <= exposure[:-1]).all():
        return _current_status(incidence, weights, exposure)
    support = _fewest_columns(incidence)
    if np.count_nonzero(support) < incidence.size**0.4:
        support[:: round(incidence.size**0.6)] = True
    local, survivors = incidence.columns(support), exposure[support]
    events = local.column_sums(weights / (local.stop - local.first))
    odds = np.maximum(events, weights.min() / local.size) / survivors
    for _ in range(WARM_UP):
        odds *= abs(local.column_sums(weights * _odds(local.precise_row_sums(np.log1p(odds))))) / survivors
    jumps = np.zeros(incidence.size)
    jumps[support] = np.log1p(odds)
    return jumps


def _current_status(incidence: IncidenceMatrix, weights: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    """If each row only says on which side of one time it lies, the maximum is an isotonic regression."""
    from scipy.optimize import isotonic_regression  # slow to import

    failed, survived = np.bincount(incidence.stop, weights, incidence.size + 1)[1:], exposure.copy()
    survived[:-1] -= exposure[1:]
    seen = failed + survived
    starts = isotonic_regression(failed / seen, weights=seen).blocks[:-1]
    levels = np.log1p(np.add.reduceat(failed, starts) / np.add.reduceat(survived, starts))
    levels[1:] -= levels[:-1].copy()
    jumps = np.zeros(incidence.size)
    jumps[starts] = np.maximum(levels, 0)
    return jumps


def _fewest_columns(incidence: IncidenceMatrix) -> np.ndarray:
    """The fewest columns that give every row a chance: the last column of the earliest row to end, and so on."""
    soonest = np.full(incidence.size + 1, incidence.size + 1)
    np.minimum.at(soonest, incidence.first, incidence.stop)
    following = np.minimum.accumulate(soonest[::-1])[::-1].tolist()
    chosen, stop, size = bytearray(incidence.size + 1), following[0], incidence.size
    while stop <= size:
        chosen[stop] = True
        stop = following[stop]
    return np.frombuffer(chosen, bool)[1:]


def _working_set(violation: np.ndarray, support: np.ndarray) -> np.ndarray:
    """The support, and the steepest column in each gap of it if that gains from a jump."""
    violation[support] = 0
    bounds = np.concatenate(([0], support, [len(violation)]))
    steepest = np.maximum(np.maximum.reduceat(violation, bounds[:-1]), OPTIMALITY / 2)
    working = violation >= steepest.repeat(bounds[1:] - bounds[:-1])
    working[support] = True
    return working


def _proposals(system: System, jumps: np.ndarray, slope: np.ndarray) -> Iterator[np.ndarray]:
    """New jumps to try. Dropping many at once is fast, but only dropping the empty ones is sure to go uphill."""
    step = _newton_step(system, slope, -jumps)
    if slope.dot(step) > 0:
        yield from _shortened(jumps, step, 4)
    step = _newton_step(system, slope, np.where(jumps > 0, -np.inf, 0))
    overshoot = (-step[jumps > 0] / jumps[jumps > 0]).max(initial=1)
    yield from _shortened(jumps, step * (1 + TURNBULL_NOISE) / overshoot, 60)  # just past the first column to empty


def _shortened(jumps: np.ndarray, step: np.ndarray, tries: int) -> Iterator[np.ndarray]:
    for _ in range(tries):
        yield np.maximum(jumps + step, 0.0)
        step = step / 2


def _newton_step(system: System, slope: np.ndarray, lowest: np.ndarray) -> np.ndarray:
    """Newton's step, solved again with the columns that fall below their `lowest` held there, until none does."""
    free, held = np.arange(len(slope)), np.zeros(len(slope))
    step = system.solve(slope, free, held)
    while len(below := (step < lowest).nonzero()[0]):
        free = free[step[free] >= lowest[free]]
        step[below] = held[below] = lowest[below]
        if len(free):
            step[free] = system.solve(slope - system.times(held), free, step)
    return step


def _safeguarded(
    incidence: IncidenceMatrix, jumps: np.ndarray, hazard: np.ndarray, target: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`target`, raised under any row that it takes too much from, and the rows' hazards there."""
    reached = incidence.precise_row_sums(target)
    if np.count_nonzero(shrunk := reached < SHRINKAGE * hazard):
        target = np.where(incidence.column_sums(shrunk) > 0, np.maximum(target, SHRINKAGE * jumps), target)
        reached = incidence.precise_row_sums(target)
    return target, reached
