"""Constrained quantities as functions of a likelihood's vector, with their derivatives."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import field
from functools import partial
from typing import Any, Self

import jax
import numpy as np

from likelihoods.arrays import STATIC, Array, Flag, Number, fixed, pytree, traced
from likelihoods.parameterisations.likelihood import Curvature
from likelihoods.programs import Program, bounded_jit
from likelihoods.tolerances import RANK


class Equations(ABC):
    """Several smooth functions of x."""

    linear = False
    flat = True
    """Whether its level sets are planes, so that Newton steps need no curvature."""

    @abstractmethod
    def values(self, x: Array) -> Array: ...

    @abstractmethod
    def linearise(self, x: Array) -> tuple[Array, Array]:
        """The values and their Jacobian."""

    def curvature(self, x: Array, multipliers: Array) -> Curvature:
        """The product with the Hessian of `multipliers @ values`, or `None` if Newton steps do not need it."""
        return None

    def flattened(self, targets: Array, reference: Array) -> tuple["Equations", Array]:
        """Equations with the same solutions as `values = targets`, which are linear if they can be."""
        return self, targets

    def scaling(self, x: Array, reference: Array) -> Number:
        """How much faster than `values` the `flattened` equations change at a solution `x`."""
        return 1.0

    def diverged(self, x: Array) -> Flag | bool:
        """Whether the last value is as good as infinite at `x`, if that is known."""
        return False

    def hessian_product(self, x: Array, multipliers: Array, direction: Array) -> Array:
        return jax.jvp(jax.grad(lambda x: multipliers @ self.values(x)), (x,), (direction,))[1]


@pytree
class LinearEquations(Equations):
    rows: Array
    linear = True

    def values(self, x: Array) -> Array:
        return self.rows @ x

    def linearise(self, x: Array) -> tuple[Array, Array]:
        return self.rows @ x, self.rows


@pytree
class RatioEquations(Equations):
    """Ratios of linear functions. Their level sets are flat, so Newton steps need no curvature."""

    numerators: Array
    denominators: Array
    constants: Array
    """What is added to each denominator: one for a function that is not a ratio."""
    intercepts: Array
    """What is added to each numerator."""

    def _divisors(self, x: Array) -> Array:
        return self.denominators @ x + self.constants

    def values(self, x: Array) -> Array:
        return (self.numerators @ x + self.intercepts) / self._divisors(x)

    def linearise(self, x: Array) -> tuple[Array, Array]:
        values = self.values(x)
        return values, self.flattened(values, x)[0].rows

    def flattened(self, targets: Array, reference: Array) -> tuple[LinearEquations, Array]:
        rows = self.numerators - targets[:, None] * self.denominators
        # What is left of a ratio that every curve shares is round-off, and not a direction to move in.
        rows = rows - fixed(rows * (abs(rows) < RANK * abs(self.numerators)))
        divisors = self._divisors(reference)
        return LinearEquations(rows / divisors[:, None]), (targets * self.constants - self.intercepts) / divisors

    def linear_multipliers(self, x: Array, multipliers: Array) -> tuple[Array, Array]:
        """Those of the numerators and of the denominators that make the same Lagrangian's gradient at `x`."""
        scaled = multipliers / self._divisors(x)
        return scaled, -scaled * self.values(x)

    def scaling(self, x: Array, reference: Array) -> Array:
        return self._divisors(x) / self._divisors(reference)


@pytree
class SmoothEquations(Equations):
    """Any differentiable function, with the arrays and scalars that it closes over made into leaves."""

    program: Program = field(metadata=STATIC)
    constants: list[Any]
    flat = False

    @classmethod
    def trace(cls, function: Callable[[Array], Array], x: Array) -> Self:
        return cls(*Program.trace(function, x, differentiated=True)[:2])

    def values(self, x: Array) -> Array:
        return self.program(self.constants, x)[0] if traced(self, x) else self.linearise(x)[0]

    def linearise(self, x: Array) -> tuple[Array, Array]:
        return call_compiled(_linearise, self, x)

    def curvature(self, x: Array, multipliers: Array) -> Curvature:
        return lambda direction: call_compiled(_hessian_product, self, x, multipliers, direction)

    def hessian(self, x: Array, multipliers: Array) -> Array:
        """The matrix that `curvature` multiplies by."""
        return call_compiled(_hessian, self, x, multipliers)


@bounded_jit
def _linearise(equations: SmoothEquations, x: Array) -> tuple[Array, Array]:
    values, pull_back = jax.vjp(equations.values, x)
    return values, jax.vmap(pull_back)(np.eye(len(values)))[0]


_hessian_product = bounded_jit(Equations.hessian_product)


@jax.jit
def _hessian(equations: SmoothEquations, x: Array, multipliers: Array) -> Array:
    # A few columns at a time, since each takes as much memory as the function does.
    return jax.lax.map(partial(equations.hessian_product, x, multipliers), np.eye(len(x)), batch_size=min(len(x), 16))


def call_compiled(compiled: Callable[..., Any], *arguments: Any) -> Any:
    if traced(arguments):
        return compiled(*arguments)
    with jax.core.eval_context():  # inside an unrelated `jit`, the result would be traced
        return jax.tree.map(lambda leaf: np.asarray(leaf)[()], compiled(*arguments))
