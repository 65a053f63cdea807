"""The linear system of one Newton step, solved through the constraints' Schur complement."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from likelihoods.arrays import Array, namespace, select, while_loop
from likelihoods.charts import Chart
from likelihoods.solvers.equations import Curvature, Equations

REDUNDANT = 1e-12
"""A combination of constraints that varies by less than this, relative to their size, is round-off."""


def independent_combinations(chart: Chart, jacobian: Array, active: Array) -> tuple[Array, Array]:
    """A square matrix that combines the `active` constraints into orthonormal ones and rows of zeros.

    It comes with the weights that put the constraints on one scale.
    """
    xp = namespace(jacobian, active, chart.maximum)
    count, length = jacobian.shape
    size = (abs(jacobian) * (chart.maximum != 0)).max(axis=1, initial=0)
    weight = active / xp.where(size > 0, size, 1)
    rows = chart.varying_part(jacobian) * weight[:, None]
    if count > 1:
        triangle = xp.linalg.qr(xp.concatenate([rows, xp.zeros((count, count))], axis=1).T, mode="r")
        _, spread, directions = xp.linalg.svd(triangle)
    else:
        spread, directions = xp.sqrt((rows * rows).sum(axis=1)), np.eye(count)
    independent = spread > REDUNDANT * length**0.5
    return directions * weight * (independent / xp.where(independent, spread, 1))[:, None], weight


def rank(basis: Array) -> Array:
    """The number of independent constraints."""
    return basis.any(axis=1).sum()


class System(NamedTuple):
    """Newton's equations at one point, with the constraints combined to have unit variance there.

    Renewing the combination at each step keeps the Schur complement near the identity, however
    close to the boundary the constraints lead.
    """

    solve: Callable[[Array], Array]
    basis: Array
    """The combination, in which a redundant constraint is a row of zeros."""
    rows: Array
    """The gradient of each combined constraint."""
    moves: Array
    """The step that raises each combined constraint by one, at the least cost in likelihood."""

    @classmethod
    def factor(cls, solve: Callable[[Array], Array], jacobian: Array, basis: Array, force: Array) -> tuple[Self, Array]:
        """The system, and `solve(force)`, which shares its pass through the data."""
        xp = namespace(jacobian, basis, force)
        rows = xp.dot(basis, jacobian)
        responses = solve(xp.concatenate([force[None], rows]))
        whiten = _inverse_root(rows @ responses[1:].T)
        return cls(solve, whiten @ basis, xp.dot(whiten, rows), xp.dot(whiten, responses[1:])), responses[0]

    def hold(self, response: Array) -> tuple[Array, Array]:
        """A force's `response` when the constraints keep their values, and their reaction to it."""
        reaction = -(self.rows @ response)
        return response + namespace(reaction).dot(reaction, self.moves), reaction

    def hold_curved(self, force: Array, curvature: Callable[[Array], Array], tolerance: float) -> Array:
        """The response to `force` when curved constraints keep their values, by conjugate gradients.

        The operator is the information less `curvature`, and the information is the preconditioner.
        """

        def precondition(residual: Array) -> tuple[Array, Array]:
            step, reaction = self.hold(self.solve(residual[None])[0])
            return step, residual + reaction @ self.rows

        def iterate(state: _Search) -> _Search:
            image = state.pushed - curvature(state.direction)
            bending = state.direction @ image
            length = state.energy / bending
            step, residual = precondition(state.residual - length * image)
            energy = step @ residual
            carry = energy / state.energy
            advanced = _Search(
                state.step + length * state.direction,
                step + carry * state.direction,
                residual + carry * state.pushed,
                residual,
                energy,
                state.steps + 1,
            )
            # Where the problem is not concave, go uphill once more and stop.
            stopped = state._replace(step=state.step + state.direction, energy=0 * energy)
            return select(bending > 0, advanced, stopped)

        direction, residual = precondition(force)
        start = _Search(0 * direction, direction, residual, residual, direction @ residual, 0)
        enough = tolerance**2 * abs(start.energy)
        return while_loop(lambda state: (state.energy > enough) & (state.steps < 200), iterate, start).step


class Expansion(NamedTuple):
    """The quadratic model of a problem at `x`.

    A step has two parts: uphill with the constraints' values held, and a shift in those values.
    """

    x: Array
    multipliers: Array
    values: Array
    jacobian: Array
    gradient: Array
    system: System
    force: Array
    """The gradient of the Lagrangian."""
    uphill: Array
    reaction: Array

    @classmethod
    def at(cls, chart: Chart, equations: Equations, x: Array, multipliers: Array, basis: Array) -> Self:
        values, jacobian = equations.linearise(x)
        gradient, solve = chart.expand(x)
        force = gradient + namespace(multipliers, jacobian).dot(multipliers, jacobian)
        system, response = System.factor(solve, jacobian, basis, force)
        return cls(x, multipliers, values, jacobian, gradient, system, force, *system.hold(response))

    def under(self, force: Array) -> Self:
        """The same model with another force."""
        uphill, reaction = self.system.hold(self.system.solve(force[None])[0])
        return self._replace(force=force, uphill=uphill, reaction=reaction)

    def step(self, shift: Array, curvature: Curvature, tolerance: float) -> tuple[Array, Array]:
        """The changes in x and in the combined constraints' multipliers that shift their values by `shift`."""
        move = namespace(shift, self.x).dot(shift, self.system.moves)
        if curvature is None:
            return self.uphill + move, self.reaction + shift
        step = move + self.system.hold_curved(self.force + curvature(move), curvature, tolerance)
        return step, self.reaction + shift - self.system.moves @ curvature(step)


class _Search(NamedTuple):
    step: Array
    direction: Array
    pushed: Array
    """The information times `direction`."""
    residual: Array
    energy: Array
    steps: Array


def _inverse_root(covariance: Array) -> Array:
    """A triangular W with W covariance Wᵀ = I, apart from rows of zeros."""
    xp = namespace(covariance)
    if len(covariance) < 2:
        return (covariance + (covariance == 0)) ** -0.5
    variances = covariance.diagonal()
    try:
        return xp.linalg.inv(xp.linalg.cholesky(covariance + xp.diag(1e-14 * variances + (variances == 0))))
    except np.linalg.LinAlgError:
        return covariance * np.nan
