"""The equations ∫ g(t, θ) dF = 0, which at each θ are linear constraints on the masses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Self

import numpy as np

from likelihoods.arrays import Array, join
from likelihoods.data.observations import CensoredData
from likelihoods.functionals.base import Functional
from likelihoods.functionals.integrals import mean
from likelihoods.models.nonparametric.model import Nonparametric
from likelihoods.models.nonparametric.problem import SampleProblem
from likelihoods.pickling import HoldsFunctions
from likelihoods.status import UnidentifiedError, refuse_traced

EstimatingFunction = Callable[[Array, Array], Array]


@dataclass(frozen=True, eq=False)
class _Equations(HoldsFunctions):
    """One sample's left-hand sides, as a function of θ."""

    g: EstimatingFunction
    shape: tuple[int, ...]
    leftover: Literal["last"] | None
    sample: int

    def at(self, theta: np.ndarray) -> Functional:
        return mean(partial(self._integrand, theta), leftover=self.leftover).of(self.sample)

    def _integrand(self, theta: np.ndarray, t: Array) -> Array:
        return self.g(t, theta.reshape(self.shape).copy()[()])


@dataclass(frozen=True, eq=False)
class Moments:
    """Estimating equations on some samples. θ is a vector here, whatever shape `g` is given it in."""

    equations: tuple[_Equations, ...]
    problem: SampleProblem
    shape: tuple[int, ...]

    @classmethod
    def of(
        cls,
        samples: tuple[CensoredData, ...],
        g: EstimatingFunction | Sequence[EstimatingFunction],
        start: np.ndarray,
        leftover: Literal["last"] | None,
        form: str | None,
    ) -> Self:
        functions = _one_for_each(g, len(samples))
        equations = tuple(_Equations(own, start.shape, leftover, index) for index, own in enumerate(functions))
        problem = (
            Nonparametric(samples)
            .specified(means := [each.at(start) for each in equations], form, "events")
            .problem(means)
        )
        refuse_traced("a search with traced g", problem.equations)
        return cls(equations, problem, start.shape)

    def means(self, theta: np.ndarray) -> list[Functional]:
        """The left-hand sides at θ, with one functional for each sample."""
        return [each.at(theta) for each in self.equations]

    @property
    def masses(self) -> np.ndarray:
        """The unconstrained maximum."""
        return self.problem.likelihood.maximum

    def rows(self, theta: np.ndarray) -> np.ndarray:
        """g at each mass, with one row for each equation. It is NaN for a θ outside the domain of g."""
        curves = self.problem.estimates
        try:
            parts = [functional.linear(curves) for functional in self.means(theta)]
        except UnidentifiedError:
            raise
        except (ValueError, ArithmeticError):  # g is not finite, or `math` refused
            return self._undefined()
        return join([part.matrix(part.terms, curves) for part in parts if part], axis=0)

    def probe(self, theta: np.ndarray) -> np.ndarray:
        """`rows` at a θ that no answer rests on, where depending on the leftover mass is no reason to refuse."""
        try:
            return self.rows(theta)
        except UnidentifiedError:
            return self._undefined()

    def defined_at(self, theta: np.ndarray) -> bool:
        return bool(np.isfinite(self.probe(theta)).all())

    def _undefined(self) -> np.ndarray:
        return np.full((sum(self.problem.sizes), len(self.masses)), np.nan)

    def sizes(self, rows: np.ndarray) -> np.ndarray:
        """Each equation's root mean square, which is its unit; or one, where it is zero throughout."""
        size = np.sqrt(rows**2 @ self.masses)
        return size + (size == 0)

    def name(self, positions: Sequence[int] | np.ndarray) -> str:
        return " and ".join(f"theta[{position}]" for position in positions) if self.shape else "theta"


def _one_for_each(g: Any, samples: int) -> Sequence[EstimatingFunction]:
    functions = g if isinstance(g, list | tuple) else [g] * samples
    if not all(map(callable, functions)):
        raise ValueError(
            f"g must be a function of times and parameters, such as `lambda t, theta: t - theta`, not {g!r}"
        )
    if len(functions) != samples:
        raise ValueError(
            f"g must be one function, or a list of {samples}, one for each sample; use `column_stack` in g"
        )
    return functions
