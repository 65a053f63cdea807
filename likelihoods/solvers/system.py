"""The linear system of one Newton step, solved through the constraints' Schur complement."""

from typing import NamedTuple, Self

from likelihoods.arrays import Array, divide, namespace
from likelihoods.parameterisations.likelihood import Curvature, Expansion, Likelihood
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
    """The KKT system of a Newton step from `x`, with the constraints combined to have unit variance there.

    Whitening them again at each step keeps the Schur complement near the identity, however close to the boundary they
    lead. The products are by `dot`, since `@` costs three times as much on small arrays.
    """

    x: Array
    multipliers: Array
    values: Array
    jacobian: Array
    expansion: Expansion
    basis: Array
    """The combination, in which a redundant constraint is a row of zeros."""
    whitening: Array
    """What turns the previous combination into this one."""
    rows: Array
    """The Jacobian of the previous combination."""
    directions: Array
    """The inverse information times each of `rows`."""
    gradient: Array
    """That of the Lagrangian."""
    free_step: Array
    """The step that `gradient` would cause with no constraints."""
    drift: Array
    """How far `free_step` would shift the combined constraints' values."""

    @classmethod
    def at(cls, likelihood: Likelihood, equations: Equations, x: Array, multipliers: Array, basis: Array) -> Self:
        (values, jacobian), expansion = equations.linearise(x), likelihood.expand(x)
        xp = namespace(expansion.gradient, multipliers, jacobian, basis)
        multipliers, basis = xp.asarray(multipliers), xp.asarray(basis)
        if not len(basis):
            jacobian, free = xp.asarray(jacobian), (expansion.gradient, expansion.solve(expansion.gradient[None])[0])
            return cls(x, multipliers, values, jacobian, expansion, basis, basis, jacobian, jacobian, *free, values)
        rhs = xp.concatenate([(expansion.gradient + multipliers.dot(jacobian))[None], basis.dot(jacobian)])
        solved, rows = expansion.solve(rhs), rhs[1:]
        products = rows.dot(solved.T)
        whitening = inverse_root(products[:, 1:])
        whitened = whitening.dot(basis), whitening, rows, solved[1:], rhs[0], solved[0], whitening.dot(products[:, 0])
        return cls(x, multipliers, values, jacobian, expansion, *whitened)

    def with_gradient(self, gradient: Array) -> Self:
        free_step = self.expansion.solve(gradient[None])[0]
        return self._replace(gradient=gradient, free_step=free_step, drift=self.whitening @ (self.rows @ free_step))

    def normal_step(self, shift: Array) -> Array:
        """The step that shifts the combined constraints' values by `shift`, at the least cost in likelihood."""
        return self.whitening.T.dot(shift).dot(self.directions)

    def slopes(self, gradient: Array) -> Array:
        """The product of `gradient` with the normal step that shifts each combined constraint by one."""
        return self.whitening.dot(self.directions @ gradient)

    def step(self, shift: Array, curvature: Curvature, tolerance: float) -> tuple[Array, Array]:
        """The Newton step that shifts the combined constraints by `shift`, and the change in their multipliers."""
        change, curvature = shift - self.drift, _sum(curvature, self.expansion.modification)
        if curvature is None:
            return self.free_step + self.normal_step(change), change
        normal = self.normal_step(shift)
        gradient = self.gradient + curvature(normal)
        tangential = conjugate_gradients(
            self._projected, lambda d, own: own - curvature(d), gradient, lambda _: tolerance
        )
        step = normal + tangential
        return step, change - self.slopes(curvature(step))

    def _projected(self, gradient: Array) -> tuple[Array, Array]:
        """The step for `gradient` that keeps the constraints' values, and the part of it that they do not take up."""
        other = self.with_gradient(gradient)
        return other.free_step - self.normal_step(other.drift), gradient - other.drift @ self.whitening @ self.rows


def _sum(first: Curvature, second: Curvature) -> Curvature:
    return (lambda direction: first(direction) + second(direction)) if first and second else first or second
