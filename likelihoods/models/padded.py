"""Curved functionals on curves that are padded to a few lengths, so that a new sample compiles nothing."""

from collections.abc import Sequence
from dataclasses import field, replace
from functools import cached_property
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from likelihoods.arrays import STATIC, Array, bucket_size, join, pytree, traced
from likelihoods.curves.curve import Curve
from likelihoods.curves.padding import Vetted, ignores_trailing
from likelihoods.functionals.base import Functional
from likelihoods.functionals.smooth import Smooth
from likelihoods.parameterisations import Independent, Likelihood
from likelihoods.parameterisations.hazards import BinomialHazards, BinomialLogSurvival, PoissonHazards
from likelihoods.parameterisations.intervals import IntervalMasses
from likelihoods.parameterisations.likelihood import Curvature
from likelihoods.parameterisations.masses import BinomialMasses, PoissonMasses
from likelihoods.programs import Program
from likelihoods.solvers.equations import SmoothEquations

SHORTEST = 256
"""The least padded length. Up to here a call costs little more than its dispatch."""


@pytree
class _CurveEquations(SmoothEquations):
    """A program of the curves of `likelihood`. Their times are arguments, so it is the same for every sample."""

    likelihood: Likelihood

    def values(self, x: Array) -> Array:
        return self.program(self.constants, self.likelihood.curves(x))[0]


@pytree
class PaddedEquations(_CurveEquations):
    """The same as a function of only the `real` entries of the likelihood's vector."""

    real: Array
    shapes: tuple[tuple[int, ...], ...] = field(metadata=STATIC)
    """That of each functional's value."""

    @classmethod
    def of(cls, functionals: Sequence[Functional], likelihood: Likelihood) -> Self | None:
        """`None` if the functionals need the curves just as they are."""
        parts = [
            _of_table(each) for each in (likelihood.parts if isinstance(likelihood, Independent) else [likelihood])
        ]
        if traced(likelihood) or None in parts:
            return None
        longer, real = zip(*map(_padded, parts), strict=True)
        padded = Independent(longer, join([each.maximum for each in longer]))
        shapes: list[tuple[int, ...]] = []

        def values(curves: Sequence[Curve]) -> Array:
            parts = [functional.evaluate(curves) for functional in functionals]
            shapes[:] = map(np.shape, parts)
            return join([jnp.ravel(part).astype(float) for part in parts])

        curves = [Vetted(**vars(curve)) for curve in padded.curves(padded.maximum)]
        try:
            program, constants, _ = Program.trace(values, curves, differentiated=True)
        except Exception:  # such as from NumPy on the times. A true fault is met again on the curves as they are.
            return None
        equations = cls(program, constants, padded, np.flatnonzero(join(real)), tuple(shapes))
        simplest = [part for each in functionals for part, _ in each.parts(range(len(curves)))]
        own = any(isinstance(part, Smooth) for part in simplest)
        if traced(constants) or (own and not ignores_trailing(values, curves, program, constants)):
            return None
        return equations if equations._smooth_at(likelihood.maximum) else None

    def _smooth_at(self, x: Array) -> bool:
        """A mass of zero can spoil the derivatives of a function whose value it does not change, such as a root."""
        values, jacobian = self.linearise(x)
        return all(np.isfinite(each).all() for each in (values, jacobian, self._product(x, np.ones(len(values)), x)))

    @cached_property
    def _whole(self) -> _CurveEquations:
        return _CurveEquations(self.program, self.constants, self.likelihood)

    def _spread(self, x: Array) -> Array:
        spread = np.zeros(len(self.likelihood.maximum))
        if traced(self.real, x):
            return jnp.asarray(spread).at[self.real].set(x)
        spread[self.real] = x
        return spread

    def values(self, x: Array) -> Array:
        return self._whole.values(self._spread(x)) if traced(self.real, x) else self.linearise(x)[0]

    def linearise(self, x: Array) -> tuple[Array, Array]:
        if traced(self.real, x):
            return self._linearised(x)
        # A solve asks about most points more than once.
        if not np.array_equal(x, self._latest["x"]):
            self._latest.update(x=np.array(x), found=self._linearised(x))
        return self._latest["found"]

    @cached_property
    def _latest(self) -> dict[str, Any]:
        return {"x": []}

    def _linearised(self, x: Array) -> tuple[Array, Array]:
        values, jacobian = self._whole.linearise(self._spread(x))
        return values, jacobian[:, self.real]

    def curvature(self, x: Array, multipliers: Array) -> Curvature:
        return lambda direction: self._product(x, multipliers, direction)

    def _product(self, x: Array, multipliers: Array, direction: Array) -> Array:
        product = self._whole.curvature(self._spread(x), multipliers)
        assert product is not None
        return product(self._spread(direction))[self.real]


def _of_table(likelihood: Any) -> Likelihood | None:
    """A likelihood with the same curve, all of whose arrays go by the rows of its table, if there is one."""
    if isinstance(likelihood, IntervalMasses):
        return BinomialMasses(likelihood.rows.support, likelihood.maximum, None, None, None)
    tabled = isinstance(
        likelihood, BinomialMasses | PoissonMasses | BinomialHazards | BinomialLogSurvival | PoissonHazards
    )
    return replace(likelihood, bounds=None) if tabled else None


def _padded(likelihood: Any) -> tuple[Likelihood, np.ndarray]:
    """`likelihood` with spare rows at the end of follow-up, and which entries of its vector are real."""
    count = len(likelihood.table.time)
    length = bucket_size(count, SHORTEST)

    def longer(values: Array) -> Array:
        if not np.ndim(values):
            return np.asarray(values)
        return np.concatenate([values[:count], np.zeros(length - count, values.dtype), values[count:]])

    padded = jax.tree.map(longer, likelihood)
    padded.table.time[count:] = likelihood.table.time.max(initial=likelihood.table.last_time)
    return padded, longer(np.ones(len(likelihood.maximum), bool))
