"""Any smooth log likelihood of parameters with domains, as the solver takes it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import field, replace
from functools import wraps
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from likelihoods.arrays import STATIC, Array, Number, T, divide, fixed, namespace, pytree, traced
from likelihoods.curves.curve import Curve
from likelihoods.groups import pick
from likelihoods.models.domains import Domain
from likelihoods.models.information import Forcing, MatrixFree, definite_solve, dense_solve
from likelihoods.parameterisations.likelihood import Bounds, Expansion, Likelihood
from likelihoods.tolerances import DAMPING, ITERATIVE_SOLVE


class Point(NamedTuple):
    """A log likelihood to second order."""

    value: Array
    gradient: Array
    information: Any
    """A matrix, or the product with a large one."""

    @classmethod
    def by_autodiff(cls, log_likelihood: Callable[[Array], Array], parameters: Array) -> Self:
        def score(at: Array) -> tuple[Array, tuple[Array, Array]]:
            value, gradient = jax.value_and_grad(log_likelihood)(at)
            return gradient, (value, gradient)

        hessian, (value, gradient) = jax.jacfwd(score, has_aux=True)(parameters)
        return cls(value, gradient, -hessian)


def remembered(method: Callable[[Any, Array], T]) -> Callable[[Any, Array], T]:
    """Keep the first and latest results: searches start from one point, and a line search ends at the next step."""

    @wraps(method)
    def remembering(self: object, x: Array) -> T:
        if namespace(x) is not np:
            return method(self, x)
        kept, key = vars(self).setdefault("_kept", []), x.tobytes()
        for at, result in kept:
            if at == key:
                return result
        if not traced(result := method(self, x)):
            kept[1:] = [(key, result)]
        return result

    return remembering


class LogLikelihood(ABC):
    """A function of one vector of parameters, with its derivatives. It is a pytree."""

    @property
    def concave(self) -> bool:
        """Whether it is known to be."""
        return False

    @abstractmethod
    def value(self, parameters: Array) -> Array: ...

    @abstractmethod
    def derivatives(self, parameters: Array) -> tuple[Array, Array | Callable[[Array], Array]]:
        """The gradient, and the information: a matrix, or if that would be large, the product with it.

        Solves with a product are compiled if it is a `jax.tree_util.Partial`.
        """

    def expand(self, parameters: Array) -> Point:
        """`value` and `derivatives`, which may take only one pass together."""
        return Point(self.value(parameters), *self.derivatives(parameters))

    def preconditioner(self, parameters: Array) -> Callable[[Array], Array] | None:
        """The product with roughly the inverse of a large information, where its diagonal would not do."""
        return None

    @abstractmethod
    def curve(self, parameters: Array) -> Curve:
        """What functionals see. Its `coef` has the parameters by name, and it has no times if the model has none."""


@pytree
class Parameters(Likelihood):
    """Bounded parameters are entries of x. The rest are `origin + unit * (x - 1)`, so that x has a size of one."""

    log_likelihood: LogLikelihood
    domain: Domain
    origin: Array
    unit: Array
    maximum: Array
    curvature: Array
    """Roughly, the information of each entry of x that has no bound."""
    forcing: Forcing = field(default=Forcing(ITERATIVE_SOLVE, ITERATIVE_SOLVE), kw_only=True, metadata=STATIC)
    bounds: Bounds | None = field(default=None, kw_only=True)
    inactive_bounds: bool = field(default=False, kw_only=True, metadata=STATIC)
    negligible: Number | None = field(default=None, kw_only=True)

    @property
    def concave(self) -> bool:
        return False

    @property
    def unimodal(self) -> bool:
        return self.log_likelihood.concave

    @property
    def free(self) -> Array:
        return ~self.domain.bounded | (self.maximum > 0)

    def parameters(self, x: Array) -> Array:
        return namespace(x, self.origin, self.unit).where(self.domain.bounded, x, self.origin + self.unit * (x - 1))

    def face(self, x: Array) -> Self:
        return replace(self, maximum=self.domain.normalised(x))

    def reduced(self, x: Array, gradient: Array) -> Array:
        return self.domain.reduced(x, gradient)

    def terms(self, x: Array) -> Array:
        value = self.log_likelihood.value(self.parameters(inside := self.just_inside(x)))
        if inside is not x:
            edge = fixed(self.log_likelihood).value(fixed(self.parameters(x)))
            value = value + namespace(edge).where(abs(edge) == np.inf, edge, 0.0)
        return value[None]

    def just_inside(self, x: Array) -> Array:
        """`x` off its bounds by less than round-off, so that 0 · log 0 has its limit, and a slope."""
        on_bound = self.domain.bounded & (x == 0)
        if self.domain.unbounded == len(x) or not (traced(on_bound) or on_bound.any()):
            return x
        xp = namespace(on_bound, self.domain.group)
        return self.domain.normalised(x + on_bound * xp.where(self.domain.group < self.domain.groups, 3e-16, 1e-100))

    def expand(self, x: Array, extra: Array | None = None) -> Expansion:
        def damped(gradient: Array) -> Array:
            # Where a slope outlasts the curvature, a constrained step would be a difference with no digits.
            damping = DAMPING * fixed(abs(gradient) / (1 + abs(x - 1))) * ~self.domain.bounded
            return damping if extra is None else damping + extra

        return self.expansion(x, damped, self.forcing)

    def expansion(self, x: Array, extra: Callable[[Array], Array], forcing: Forcing) -> Expansion:
        """`expand`, with an `extra` that depends on the gradient."""
        gradient, information = self.log_likelihood.derivatives(point := self.parameters(self.just_inside(x)))
        xp, unit, free = namespace(gradient, x, self.unit), self.unit, self.free
        added = extra(gradient := gradient * unit)
        if not callable(information):
            matrix = information * unit * unit[:, None] + xp.diag(added)
            unbounded = self.bounds is None and not self.domain.groups
            solve = definite_solve(matrix) if unbounded else dense_solve(self.domain, x, free, matrix)
            return Expansion(gradient, *solve)
        inverse = self.log_likelihood.preconditioner(point)
        operator = MatrixFree(information, inverse, self.domain, x, free, unit, added, self.curvature, forcing)
        return Expansion(gradient, operator.solve)

    def relative_step(self, x: Array, step: Array) -> Array:
        # An entry with no bound may about double its distance from the estimate in one step.
        return namespace(x, step).where(self.domain.bounded, divide(step, abs(x)), -abs(step) / (1 + abs(x - 1)))

    def supremum(self, row: Array) -> Array:
        domain, xp = self.domain, namespace(row, self.maximum)
        unlimited = self.free & (domain.group == domain.groups) & xp.where(domain.bounded, row > 0, row != 0)
        return xp.where(unlimited.any(), np.inf, self._highest(row).sum())

    def from_edge(self, row: Array) -> Array:
        return row - pick(self._highest(row), self.domain.group)

    def _highest(self, row: Array) -> Array:
        return self.domain.highest(namespace(row, self.maximum).where(self.free, row, -np.inf))

    def varying_part(self, rows: Array) -> Array:
        return self.domain.reduced(self.maximum, rows) * self.free

    def curves(self, x: Array) -> tuple[Curve, ...]:
        return (self.log_likelihood.curve(self.parameters(x)),)
