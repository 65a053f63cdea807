"""Points on a contour of the likelihood, from which a search may reach a better maximum.

A probe is where some linear function, a *row*, is greatest on the contour: a concave problem. If the constraints are a
smooth function of a few rows, every local maximum is a probe of some combination of those. They span the Krylov space
of the Lagrangian's Hessian, so Lanczos's method finds them, and an even grid of combinations covers that small problem.
Otherwise the local maxima usually differ in which one entry has grown, so single entries are probed too.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from likelihoods.arrays import Array, Flag, Number, divide, join, namespace, repeat, select, when, while_loop
from likelihoods.parameterisations import Likelihood
from likelihoods.solvers.barrier_path import barrier_at
from likelihoods.solvers.dense import inverse_root
from likelihoods.solvers.equations import Equations, LinearEquations
from likelihoods.solvers.newton import OK, Effort, Iterate, newton
from likelihoods.solvers.system import covariance
from likelihoods.solvers.targets import Level
from likelihoods.status import StatusCode
from likelihoods.tolerances import INEXACT_STEP

GRID = (2, 16, 36, 60)
"""The number of combinations that are probed, for one row, two, and so on."""
ENTRIES = 40
"""The most single entries that are probed."""
BEST = 3
"""How many probes of each kind become starts."""
RESTARTS = 2 * BEST
NEARLY_LINEAR = 0.25
"""Constraints whose curvature is less than this share of the likelihood's leave it with one maximum."""
ROUGH = Effort(25, 0.15)


class Outcome(NamedTuple):
    """How a search ended. If it failed, `multipliers` point towards its target."""

    loss: Number
    x: Array
    multipliers: Array
    statistic: Number
    """That of the contour on which to look for a better one."""
    status: StatusCode
    final: Flag | bool
    """Whether it is proved that there is none."""
    floor: Number = -np.inf
    """The least Lagrangian at which any probe is worth a search."""


class _Sweep(NamedTuple):
    left: Array
    values: Array
    """The Lagrangian at each probe: those of the grid, and then those of single entries."""
    chosen: Array
    starts: Array


def probe(likelihood: Likelihood, row: Array, statistic: Number) -> Array:
    """Roughly, where `row @ x` is greatest among the x with that `statistic`."""
    level = Level(1.0, statistic, likelihood.terms(likelihood.maximum), 1.0, 0.0)
    start = Iterate(likelihood.maximum, np.zeros(1), np.ones((1, 1)))
    x = newton(likelihood, LinearEquations(row[None]), level, start, ROUGH).x
    return select(abs(likelihood.terms(x).sum()) < np.inf, x, likelihood.maximum)


def promising_starts(likelihood: Likelihood, equations: Equations, outcome: Outcome) -> tuple[Array, Array]:
    """`RESTARTS` probes, and which of them are worth a search. For a nearly linear problem, none is."""
    xp, failed = namespace(outcome.x, outcome.multipliers, likelihood.maximum), outcome.status != OK
    rows, curvature, indefinite = _lanczos(likelihood, equations, outcome)
    count, curved = rows.any(axis=1).sum(), failed | (curvature > NEARLY_LINEAR)
    singly = indefinite | (failed & (not likelihood.unimodal)) | (curved & (count == len(GRID)))
    none = xp.zeros((RESTARTS, len(outcome.x))), xp.zeros(RESTARTS, bool)

    def lagrangian(x: Array) -> Array:
        return likelihood.terms(x).sum() + outcome.multipliers @ equations.values(x)

    def best() -> tuple[Array, Array]:
        directions, neighbours = (xp.asarray(each)[count - 1] for each in _grids())
        basis = inverse_root(covariance(likelihood, likelihood.maximum, rows)) @ rows
        (entries, distinct), grid, indices = _entries(likelihood), GRID[-1], np.arange(GRID[-1] + ENTRIES)
        least = select(failed, -np.inf, lagrangian(outcome.x) - outcome.statistic / 2)

        def visit(sweep: _Sweep) -> _Sweep:
            index = sweep.left.argmax()
            entry = 1.0 * (np.arange(len(outcome.x)) == entries[(index - grid).clip(min=0)])
            x = probe(
                likelihood, select(index < grid, directions[index.clip(max=grid - 1)] @ basis, entry), outcome.statistic
            )
            values = xp.where(indices == index, xp.fmax(lagrangian(x), -np.inf), sweep.values)
            starts = xp.where((sweep.chosen == index)[:, None], x, sweep.starts)
            return _Sweep(sweep.left & (indices != index), values, sweep.chosen, starts)

        def choose(_: int, sweep: _Sweep) -> _Sweep:
            sweep = while_loop(lambda sweep: sweep.left.any(), visit, sweep)
            peaks, single = xp.split(xp.where(sweep.values > outcome.floor, sweep.values, -np.inf), [grid])
            highest = (peaks >= xp.where(neighbours, peaks, -np.inf).max(axis=1)) & (peaks > least)
            # The first combination is the gradient, whose probe is the maximum that has been found.
            peaks = xp.where(highest & (failed | (np.arange(grid) > 0)), peaks, -np.inf)
            chosen = join([(-peaks).argsort()[:BEST], grid + (-single).argsort()[:BEST]])
            chosen = xp.where(join([peaks, single])[chosen] > -np.inf, chosen, -1)
            return sweep._replace(left=(indices == chosen[:, None]).any(axis=0), chosen=chosen)

        # A second sweep visits the chosen probes again, so that the first need keep none.
        used = join([directions.any(axis=1) & curved, distinct & singly])
        sweep = repeat(2, choose, _Sweep(used, xp.full(len(used), -np.inf), xp.full(RESTARTS, -1), none[0]), used)
        return sweep.starts, sweep.chosen >= 0

    return when((curved | singly) & (count > 0) & (outcome.statistic > 0), best, none)


def is_regular(likelihood: Likelihood, equations: Equations, solved: Iterate) -> bool:
    """Whether a concrete search converged to where the information is definite. Flat equations then need no probe."""
    if solved.status != OK or likelihood.profiled:
        return solved.status == OK and equations.linear
    return barrier_at(likelihood, equations, solved, np.zeros(len(solved.x))).expand(solved.x).modification is None


def _lanczos(likelihood: Likelihood, equations: Equations, outcome: Outcome) -> tuple[Array, Array, Flag]:
    """Orthonormal rows that span the constraints' gradient and its products with their Hessian, and then zeros.

    With them come the size of that Hessian against the information, and whether the information is indefinite.
    """
    x, multipliers, xp = outcome.x, outcome.multipliers, namespace(outcome.x, outcome.multipliers, likelihood.maximum)
    face = barrier_at(likelihood, equations, Iterate(x, multipliers, np.zeros((0, 0))), np.zeros(len(x)))
    (_, solve, modification), hessian = face.expand(x), equations.curvature(x, multipliers)

    def extend(state: tuple[Array, Array, Array, Array, Array]) -> tuple[Array, Array, Array, Array, Array]:
        rows, steps, product, squares, count = state
        step = solve(face.varying_part(product[None]))[0]
        size, shares = product @ step, steps @ product
        new = size - shares @ shares > INEXACT_STEP * (size + (count > 0) * INEXACT_STEP)
        scale = divide(new, abs(size - shares @ shares) ** 0.5)
        row, step = scale * (face.varying_part(product) - shares @ rows), scale * (step - shares @ steps)
        slot = (np.arange(len(GRID)) == count)[:, None]
        more = new & (count < len(GRID)) & (hessian is not None)
        product = when(more, lambda: hessian(step) if hessian else product, product)
        return (
            rows + slot * row,
            steps + slot * step,
            product,
            squares + size * (count > 0),
            select(more, count + 1, -1),
        )

    empty, gradient = xp.zeros((len(GRID), len(x))), multipliers @ equations.linearise(x)[1]
    first = empty, empty, gradient, xp.zeros(()), xp.zeros((), int)
    rows, _, _, squares, _ = while_loop(lambda state: state[-1] >= 0, extend, first)
    indefinite = (
        np.False_ if likelihood.unimodal or modification is None else modification(x - likelihood.maximum).any()
    )
    return rows, abs(squares) ** 0.5, indefinite


def _entries(likelihood: Likelihood) -> tuple[Array, Array]:
    """`ENTRIES` of those that are free to move, evenly spaced, and which of them are distinct."""
    x = likelihood.maximum
    xp, free = namespace(x), likelihood.varying_part(np.cos(np.arange(len(x)))) != 0
    ranks = np.arange(ENTRIES) * xp.maximum(free.sum(), ENTRIES) // ENTRIES
    return xp.searchsorted(free.cumsum(), ranks + 1), ranks < free.sum()


@cache
def _grids() -> tuple[np.ndarray, np.ndarray]:
    """For each number of rows, unit vectors that start with the first axis, and which of them are neighbours."""
    directions = np.zeros((len(GRID), GRID[-1], len(GRID)))
    neighbours = np.zeros((len(GRID), GRID[-1], GRID[-1]), bool)
    for size, count in enumerate(GRID, 1):
        cloud = ndtri(np.random.default_rng(0).random((2000, size)))
        cloud /= np.linalg.norm(cloud, axis=1, keepdims=True)
        points = np.eye(1, size)
        while len(points) < count:  # each as far as can be from those before
            points = np.vstack([points, cloud[(cloud @ points.T).max(axis=1).argmin()]])
        nearest = (-points @ points.T).argsort(axis=1)[:, 1 : 2 * size - 1]
        directions[size - 1, :count, :size] = points
        neighbours[size - 1, np.arange(count)[:, None], nearest] = True
    return directions, neighbours
