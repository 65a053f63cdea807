"""The equations ∫ g(t, θ) dF = 0, which at each θ are linear constraints on the masses."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Literal, Self

import numpy as np

from likelihoods.arrays import Array, UserFunction, bucket_size
from likelihoods.data.observations import CensoredData
from likelihoods.functionals.integrals import mean
from likelihoods.functionals.integrands import past_follow_up
from likelihoods.models.nonparametric.model import Nonparametric
from likelihoods.parameterisations import Likelihood
from likelihoods.pickling import HoldsFunctions
from likelihoods.status import UnidentifiedError, refuse_traced

EstimatingFunction = UserFunction


@dataclass(frozen=True, eq=False)
class _Block(HoldsFunctions):
    """One sample's g, the support points that it is given, and where its values lie among all the samples'."""

    g: EstimatingFunction
    shape: tuple[int, ...]
    points: Array = field(default_factory=lambda: np.zeros(0))
    equations: slice | None = None
    masses: slice | None = None

    def __call__(self, theta: np.ndarray, points: Array) -> Array:
        return self.g(points, theta.reshape(self.shape).copy()[()])


@dataclass(frozen=True, eq=False)
class Moments:
    """Estimating equations on some samples. θ is a vector here, whatever shape `g` is given it in."""

    samples: tuple[CensoredData, ...]
    blocks: tuple[_Block, ...]
    likelihood: Likelihood
    """The samples' nonparametric likelihood, in their masses."""
    count: int
    shape: tuple[int, ...]
    unplaced: tuple[Any, ...]
    """Each block whose curve has a leftover mass that the user has not placed, with that curve."""

    @classmethod
    def of(
        cls,
        samples: tuple[CensoredData, ...],
        g: EstimatingFunction | Sequence[EstimatingFunction],
        start: np.ndarray,
        leftover: Literal["last"] | None,
        form: str | None,
    ) -> Self:
        blocks = [_Block(own, start.shape) for own in _one_for_each(g, len(samples))]
        means = [mean(partial(block, start), leftover=leftover).of(index) for index, block in enumerate(blocks)]
        problem = Nonparametric(samples).specified(means, form, "events").problem(means)
        refuse_traced("a search with traced g", problem.equations)
        stops, unplaced = np.cumsum([0, *problem.sizes]), []
        for index, (block, curve, masses) in enumerate(zip(blocks, problem.estimates, problem.blocks(), strict=True)):
            last = curve.last_time if leftover else past_follow_up(partial(block, start), curve)[0]
            times = np.append(curve.time, last)
            padded = np.pad(times, (0, bucket_size(len(times)) - len(times)), "edge")
            # A g that uses `jax.numpy` compiles for each length, so it gets only a few lengths.
            points = times if isinstance(block(start, padded.copy()), np.ndarray) else padded
            blocks[index] = replace(block, points=points, equations=slice(*stops[index : index + 2]), masses=masses)
            unplaced += [(block, curve)] * bool(curve.leftover and not leftover)
        return cls(samples, tuple(blocks), problem.likelihood, stops[-1], start.shape, tuple(unplaced))

    @property
    def masses(self) -> np.ndarray:
        """The unconstrained maximum."""
        return self.likelihood.maximum

    @cached_property
    def terms(self) -> np.ndarray:
        """Those of the log likelihood there."""
        return self.likelihood.terms(self.masses)

    def rows(self, theta: np.ndarray) -> np.ndarray:
        """g at each mass, with one row for each equation. It is NaN for a θ outside the domain of g."""
        rows = np.zeros((self.count, len(self.masses)))
        try:
            for block in self.blocks:
                own = rows[block.equations, block.masses]
                own[:] = np.atleast_1d(block(theta, block.points.copy()))[: own.shape[1]].T
        except (ValueError, ArithmeticError):  # `math` refused
            return rows + np.nan
        return rows if np.vdot(rows, rows) < np.inf else rows + np.nan

    def by_sample(self, rows: np.ndarray) -> list[np.ndarray]:
        """Each sample's own equations, at those of its masses that are not fixed at zero."""
        return [rows[..., each.equations, each.masses][..., self.masses[each.masses] > 0] for each in self.blocks]

    def require_determined(self, theta: np.ndarray) -> None:
        """Refuse a θ at which the equations depend on where a leftover mass lies."""
        for block, curve in self.unplaced:
            past_follow_up(partial(block, theta), curve)

    def determined(self, theta: np.ndarray) -> bool:
        try:
            self.require_determined(theta)
        except UnidentifiedError:
            return False
        return True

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
