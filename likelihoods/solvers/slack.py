"""Constraints with a quadratic penalty: x gains a slack variable for each, which makes up its residual."""

import numpy as np

from likelihoods.arrays import Array, divide, join, namespace, pytree
from likelihoods.curves.curve import Curve
from likelihoods.parameterisations.likelihood import Curvature, Expansion, Likelihood
from likelihoods.solvers.equations import Equations


@pytree
class Slack(Likelihood):
    """A normal log likelihood for the slack variables. A `variance` of zero keeps one where it is."""

    maximum: Array
    variance: Array

    def terms(self, x: Array) -> Array:
        return -x * divide(x, self.variance) / 2

    def expand(self, x: Array, extra: Array | None = None) -> Expansion:
        return Expansion(-divide(x, self.variance), lambda rows: rows * self.variance)

    def relative_step(self, x: Array, step: Array) -> Array:
        return 0 * step

    def supremum(self, row: Array) -> Array:
        return namespace(row, self.variance).where((row * self.variance).any(), np.inf, 0.0)

    def varying_part(self, rows: Array) -> Array:
        return rows * (self.variance > 0)

    def curves(self, x: Array) -> tuple[Curve, ...]:
        return ()


class Slackened(Equations):
    """`equations` of the first `length` entries of x, plus the rest of its entries."""

    def __init__(self, equations: Equations, length: int):
        self.equations, self.length = equations, length

    def values(self, x: Array) -> Array:
        return self.equations.values(x[: self.length]) + x[self.length :]

    def linearise(self, x: Array) -> tuple[Array, Array]:
        values, jacobian = self.equations.linearise(x[: self.length])
        return values + x[self.length :], join([jacobian, np.eye(len(values))])

    def curvature(self, x: Array, multipliers: Array) -> Curvature:
        product = self.equations.curvature(x[: self.length], multipliers)
        return product and (lambda direction: join([product(direction[: self.length]), np.zeros(len(multipliers))]))
