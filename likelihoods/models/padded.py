"""Curved functionals on curves that are padded to a few lengths, so that a new sample compiles nothing."""

from collections.abc import Sequence
from dataclasses import field
from functools import cached_property, partial
from typing import Self

import jax.numpy as jnp
import numpy as np

from likelihoods.arrays import STATIC, Array, Flag, all_true, any_true, namespace, pytree, traced
from likelihoods.curves.curve import Curve
from likelihoods.curves.padding import Vetted, ignores_trailing
from likelihoods.functionals.base import Functional
from likelihoods.functionals.smooth import Smooth
from likelihoods.models.parameters import remembered
from likelihoods.parameterisations.likelihood import Curvature, Likelihood
from likelihoods.programs import Program
from likelihoods.solvers.equations import SmoothEquations


@pytree
class _CurveEquations(SmoothEquations):
    """A program of the curves of `likelihood`. Their times are arguments, so it is the same for every sample."""

    likelihood: Likelihood

    def values(self, x: Array) -> Array:
        return _joined(self.program(self.constants, self.likelihood.curves(x)))


def _joined(parts: Sequence[Array]) -> Array:
    return jnp.concatenate([jnp.ravel(part) for part in parts], dtype=float)


@pytree
class PaddedEquations(_CurveEquations):
    """The same as a function of only the `real` entries of the likelihood's vector."""

    real: Array
    shapes: tuple[tuple[int, ...], ...] = field(metadata=STATIC)
    """That of each functional's value."""

    @classmethod
    def of(cls, functionals: Sequence[Functional], likelihood: Likelihood) -> Self | None:
        """`None` if the functionals need the curves just as they are."""
        if traced(likelihood) or not (longer := likelihood.padded()):
            return None
        padded, real = longer
        curves = [Vetted(**vars(curve)) for curve in padded.curves(padded.maximum)]

        def values(curves: Sequence[Curve]) -> list[Array]:
            return [functional.evaluate(curves) for functional in functionals]

        try:
            program, constants, shapes = Program.trace(values, curves, differentiated=True)
        except Exception:  # such as from NumPy on the times. A true fault is met again on the curves as they are.
            return None
        own = any(isinstance(part, Smooth) for each in functionals for part, _ in each.parts(range(len(curves))))
        if traced(constants) or (
            own and not ignores_trailing(lambda at: _joined(values(at)), curves, program, constants)
        ):
            return None
        equations = cls(program, constants, padded, real.nonzero()[0], tuple(each.shape for each in shapes))
        return equations if equations._smooth_at(likelihood.maximum) else None

    def _smooth_at(self, x: Array) -> bool:
        """A mass of zero can spoil the derivatives of a function whose value it does not change, such as a root."""
        values, jacobian = self.linearise(x)
        vars(self)["_first"] = x, jacobian
        return all(np.isfinite(each).all() for each in (values, jacobian, self._product(x, np.ones(len(values)), x)))

    @cached_property
    def _whole(self) -> _CurveEquations:
        return _CurveEquations(self.program, self.constants, self.likelihood)

    def _spread(self, x: Array) -> Array:
        spread = np.zeros(len(self.likelihood.maximum))
        if namespace(self.real, x) is jnp:
            return jnp.asarray(spread).at[self.real].set(x)
        spread[self.real] = x
        return spread

    def values(self, x: Array) -> Array:
        return self.linearise(x)[0] if namespace(self.real, x) is np else self._whole.values(self._spread(x))

    @remembered
    def linearise(self, x: Array) -> tuple[Array, Array]:
        values, jacobian = self._whole.linearise(self._spread(x))
        return values, jacobian.take(self.real, axis=1)

    def curvature(self, x: Array, multipliers: Array) -> Curvature:
        if namespace(self.real, x, multipliers) is np and not (any_true(multipliers) and self._has_bent(x)):
            return None
        return partial(self._product, x, multipliers)

    def _has_bent(self, x: Array) -> Flag:
        """Many a user's function is linear. Steps need no curvature while its Jacobian is just what it was at first."""
        first, jacobian = vars(self).get("_first", (x, None))
        return all_true(x == first) or any_true(self.linearise(x)[1] != jacobian)

    def _product(self, x: Array, multipliers: Array, direction: Array) -> Array:
        product = self._whole.curvature(self._spread(x), multipliers)
        assert product is not None
        return product(self._spread(direction))[self.real]
