"""A regression's log likelihood, as the solver takes it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from likelihoods.arrays import STATIC, Array, Number, append, join, namespace, pytree
from likelihoods.curves.curve import Curve, parameters_alone
from likelihoods.functionals.parameters import Parameter
from likelihoods.models.domains import Domain
from likelihoods.models.maximum import centred
from likelihoods.models.parameters import LogLikelihood, Parameters, Point, remembered
from likelihoods.solvers.constrained import ClearedEquations
from likelihoods.solvers.dense import inverse_root
from likelihoods.solvers.equations import Equations, LinearEquations, RatioEquations

ENDLESS = 1e3
"""With late entry, a profile that has not fallen at this many times the fitted scale is taken never to."""


class RegressionModel(ABC):
    """A log likelihood of a few parameters, whose value and derivatives come from one pass over the rows."""

    standardised: ClassVar[bool] = True
    """Whether the parameters are on a scale of about one."""
    free_scale: bool = False
    """Whether they are β/σ and then 1/σ, in place of the coefficients β themselves."""

    @property
    def concave(self) -> bool:
        """Whether it is known to be."""
        return False

    @property
    def bounds_scale(self) -> bool:
        """Whether the likelihood vanishes where 1/σ is zero."""
        return True

    @property
    def late_entry(self) -> bool:
        """Whether delayed entry lets the coefficients make up for a σ that goes to infinity."""
        return False

    @abstractmethod
    def expand(self, parameters: Array) -> Point: ...

    def log_likelihood(self, parameters: Array) -> Array:
        """The value of `expand`, for traced input."""
        return self.expand(parameters).value

    def coefficients(self, parameters: Array) -> Array:
        """β, and then log σ if that is free."""
        if not self.free_scale:
            return parameters
        return append(parameters[:-1] / parameters[-1], -namespace(parameters).log(parameters[-1]))

    def jacobian(self, parameters: Array) -> Array:
        """That of `coefficients`."""
        identity = np.eye(len(parameters))
        if not self.free_scale:
            return identity
        return (identity - append(parameters[:-1] / parameters[-1], 2.0)[:, None] * identity[-1]) / parameters[-1]

    def domain(self, size: int) -> Domain:
        return Domain(np.arange(size) >= size - self.free_scale, np.zeros(size, int), 0, size - self.free_scale)


@pytree
class RegressionLikelihood(LogLikelihood):
    """That of `model` over `weight`, whose estimates are `origin + basis @ model.coefficients(parameters)`."""

    model: RegressionModel
    origin: Number = 0.0
    basis: Array | None = None
    names: tuple[str, ...] = field(default=(), metadata=STATIC)
    weight: Array | None = None

    @property
    def concave(self) -> bool:
        return self.model.concave

    @remembered
    def expand(self, parameters: Array) -> Point:
        point = self.model.expand(parameters)
        return point if self.weight is None else Point(*(part / self.weight for part in point))

    def value(self, parameters: Array) -> Array:
        if namespace(parameters) is np:
            return self.expand(parameters).value
        return self.model.log_likelihood(parameters) / (1.0 if self.weight is None else self.weight)

    def derivatives(self, parameters: Array) -> tuple[Array, Array]:
        return self.expand(parameters)[1:]

    def curve(self, parameters: Array) -> Curve:
        estimates = self.origin + self.basis @ self.model.coefficients(parameters)
        return parameters_alone(dict(zip(self.names, estimates, strict=True)))

    @np.errstate(all="ignore")
    def about(self, maximum: Array) -> Parameters:
        """The likelihood whose maximum is at those parameters."""
        model, domain = self.model, self.model.domain(len(maximum))
        return centred(self, domain, maximum, standardised=model.standardised, closed=not model.bounds_scale)


def inverted(information: Array) -> Array:
    whitening = inverse_root(information)
    return whitening.T @ whitening


def quoted(names: Sequence[str], marked: Array) -> str:
    return " and ".join(repr(name) for name, own in zip(names, marked, strict=True) if own)


@dataclass(frozen=True, eq=False)
class Combination(Parameter):
    """A function of the estimates that is `row @ parameters + intercept`, perhaps times σ, plus `offset`."""

    row: Array
    intercept: Number = 0.0
    offset: Number = 0.0
    scaled: bool = False
    logarithm: bool = False
    """Whether the logarithm is taken before `offset` is added."""

    __repr__ = Parameter.__repr__


@pytree
class CombinationEquations(Equations):
    """Ratios, or their logarithms. Either way the level sets are flat."""

    ratios: RatioEquations
    logarithm: Array
    least: Number
    """The 1/σ below which the last is as good as infinite."""

    @classmethod
    def of(
        cls, combinations: list[Combination], likelihood: Parameters, model: RegressionModel
    ) -> tuple[Self | LinearEquations, Array]:
        """The equations in the vector of `likelihood`, which compile nothing, and what is added to them."""
        rows = join([each.row[None] for each in combinations], axis=0)
        intercepts = join([np.ones(1) * each.intercept for each in combinations])
        offsets = join([np.ones(1) * each.offset for each in combinations])
        rows, intercepts = rows * likelihood.unit, intercepts + rows @ likelihood.parameters(np.zeros(rows.shape[1]))
        scaled = np.array([each.scaled for each in combinations], float)
        # With late entry every one of them grows with σ, up a valley that is too curved to follow far.
        least = 1 / ENDLESS if model.late_entry else scaled[-1] * (not model.bounds_scale) / ENDLESS**2
        if not (scaled.any() or least):
            return LinearEquations(rows), intercepts + offsets
        ratios = RatioEquations(rows, scaled[:, None] * np.eye(rows.shape[1])[-1], 1 - scaled, intercepts)
        return cls(ratios, np.array([each.logarithm for each in combinations]), least), offsets

    def values(self, x: Array) -> Array:
        values = self.ratios.values(x)
        xp = namespace(values, self.logarithm)
        return xp.where(self.logarithm, xp.log(self._divisors(values)), values)

    def linearise(self, x: Array) -> tuple[Array, Array]:
        values, jacobian = self.ratios.linearise(x)
        return self.values(x), jacobian / self._divisors(values)[:, None]

    def flattened(self, targets: Array, reference: Array) -> tuple[LinearEquations, Array]:
        xp = namespace(targets, self.logarithm)
        ratios = xp.where(self.logarithm, xp.exp(targets * self.logarithm), targets)
        flat, targets = self.ratios.flattened(ratios, reference)
        return ClearedEquations(flat.rows, self.ratios.denominators.max(axis=0) > 0), targets

    def scaling(self, x: Array, reference: Array) -> Array:
        return self.ratios.scaling(x, reference) * self._divisors(self.ratios.values(x))

    def diverged(self, x: Array) -> Array:
        return x[-1] < self.least

    def _divisors(self, values: Array) -> Array:
        return namespace(values, self.logarithm).where(self.logarithm, values, 1.0)
