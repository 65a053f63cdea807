"""The linear system of one Newton step, solved through the constraints' Schur complement."""

from collections.abc import Callable
from typing import NamedTuple, Self

from likelihoods.arrays import Array, divide, namespace
from likelihoods.parameterisations.likelihood import Curvature, Likelihood
from likelihoods.solvers.conjugate import conjugate_gradients
from likelihoods.solvers.dense import inverse_root, principal_directions
from likelihoods.solvers.equations import Equations
from likelihoods.tolerances import RANK


def independent_combinations(likelihood: Likelihood, jacobian: Array, active: Array) -> tuple[Array, Array]:
    """A square matrix that combines the `active` constraints into orthonormal ones and rows of zeros.

    It comes with the weights that put the constraints on one scale.
    """
    weight = common_scale(likelihood, jacobian, active)
    spread, directions = principal_directions(likelihood.varying_part(jacobian) * weight[:, None])
    independent = spread > RANK * len(likelihood.maximum) ** 0.5
    return directions * weight * divide(independent, spread)[:, None], weight


def common_scale(likelihood: Likelihood, jacobian: Array, active: Array) -> Array:
    size = (abs(jacobian) * (likelihood.maximum != 0)).max(axis=1, initial=0)
    return active / (size + (size == 0))


def rank(basis: Array) -> Array:
    """The number of independent constraints."""
    return basis.any(axis=1).sum()


def variances(likelihood: Likelihood, x: Array, jacobian: Array) -> Array:
    """The variance of each constraint's value, by the information at `x`."""
    rows = likelihood.varying_part(jacobian)
    return (rows * likelihood.expand(x).solve(rows)).sum(axis=1)


def covariance(likelihood: Likelihood, x: Array, jacobian: Array) -> Array:
    """The matrix whose diagonal is `variances`."""
    rows = likelihood.varying_part(jacobian)
    return rows @ likelihood.expand(x).solve(rows).T


class System(NamedTuple):
    """Newton's equations at `x`, with the constraints combined to have unit variance there.

    Renewing the combination at each step keeps the Schur complement near the identity, however close to
    the boundary the constraints lead.
    """

    x: Array
    multipliers: Array
    values: Array
    jacobian: Array
    gradient: Array
    solve: Callable[[Array], Array]
    surplus: Curvature
    basis: Array
    """The combination, in which a redundant constraint is a row of zeros."""
    renewal: Array
    """What turns the previous combination into this one. The next two fields belong to the previous one."""
    rows: Array
    responses: Array
    force: Array
    """The gradient of the Lagrangian."""
    response: Array
    """The step that `force` would cause with no constraints."""

    @classmethod
    def at(cls, likelihood: Likelihood, equations: Equations, x: Array, multipliers: Array, basis: Array) -> Self:
        values, jacobian = equations.linearise(x)
        gradient, solve, surplus = likelihood.expand(x)
        xp = namespace(gradient, multipliers, jacobian, basis)
        loads = xp.concatenate([(gradient + xp.dot(multipliers, jacobian))[None], xp.dot(basis, jacobian)])
        responses = solve(loads)
        renewal = inverse_root(loads[1:] @ responses[1:].T)
        rest = renewal @ basis, renewal, loads[1:], responses[1:], loads[0], responses[0]
        return cls(x, multipliers, values, jacobian, gradient, solve, surplus, *rest)

    def under(self, force: Array) -> Self:
        """The same equations with another force."""
        return self._replace(force=force, response=self.solve(force[None])[0])

    def reaction(self) -> Array:
        """The change in the combined constraints' multipliers that holds their values against the force."""
        return -self.renewal @ (self.rows @ self.response)

    def move(self, shift: Array) -> Array:
        """The step that shifts the combined constraints' values by `shift`, at the least cost in likelihood."""
        return namespace(shift, self.responses).dot(shift @ self.renewal, self.responses)

    def work(self, force: Array) -> Array:
        """The product of `force` with the move that shifts each combined constraint by one."""
        return self.renewal @ (self.responses @ force)

    def step(self, shift: Array, curvature: Curvature, tolerance: float) -> tuple[Array, Array]:
        """The Newton step that shifts the combined constraints by `shift`, and the change in their multipliers."""
        change, curvature = self.reaction() + shift, _sum(curvature, self.surplus)
        if curvature is None:
            return self.response + self.move(change), change
        move = self.move(shift)
        force = self.force + curvature(move)
        step = move + conjugate_gradients(self._held, lambda d, held: held - curvature(d), force, lambda _: tolerance)
        return step, change - self.work(curvature(step))

    def _held(self, force: Array) -> tuple[Array, Array]:
        loaded = self.under(force)
        reaction = loaded.reaction()
        return loaded.response + self.move(reaction), force + reaction @ self.renewal @ self.rows


def _sum(first: Curvature, second: Curvature) -> Curvature:
    return (lambda direction: first(direction) + second(direction)) if first and second else first or second
