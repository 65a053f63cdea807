"""Users' own functionals, which autodiff differentiates."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import jax

from likelihoods.arrays import Array, ArrayLike, UserFunction, as_floats, pytree, traced
from likelihoods.curves.curve import Curve
from likelihoods.curves.padding import Trial, Vetted, refuse_if_noticed, require_unchanged
from likelihoods.functionals.base import Functional
from likelihoods.functionals.integrands import within_follow_up
from likelihoods.status import nan_unless_ok


def functional(fn: UserFunction) -> Functional:
    """Any differentiable function of curves, with one argument for each sample, written in `jax.numpy`.

    It may call other functionals, and may return a vector.

    >>> odds = functional(lambda curve: curve.survival(3) / (1 - curve.survival(3)))
    >>> float(odds(lk.kaplan_meier(lk.parse("1, 2+, 3, 5"))))
    0.6
    """
    if not callable(fn):
        raise ValueError(f"fn must be a function of curves, such as `lambda curve: curve.survival(5)`, not {fn!r}")
    return fn if isinstance(fn, Functional) else Smooth(fn)


@dataclass(frozen=True, eq=False)
class Smooth(Functional):
    fn: Callable[..., Array]

    def accepts(self, samples: int) -> bool:
        try:
            inspect.signature(self.fn).bind(*range(samples))
        except TypeError:
            return False
        return True

    def evaluate(self, curves: Sequence[Curve]) -> Array:
        value = self._value(curves)
        # The curves of concrete data keep NumPy's times, even while a solver traces their masses.
        if not any(isinstance(curve.time, jax.Array) and not isinstance(curve, Vetted) for curve in curves):
            return value
        status = require_unchanged(
            repr(self),
            partial(self._tried, curves),
            [(curve, curve.hazard != 0) for curve in curves],
        )
        return nan_unless_ok(status, value)

    def refuse_padding(self, curves: Sequence[Curve]) -> None:
        """Raise if spare points would change its value on curves like these."""
        refuse_if_noticed(repr(self), partial(self._tried, curves), len(curves))

    def _tried(self, curves: Sequence[Curve], trials: Sequence[Trial]) -> Array:
        return self._value(list(map(Trial.curve_like, trials, curves)))

    def _value(self, curves: Sequence[Curve]) -> Array:
        value = as_floats(self.fn(*(_Bounded(**vars(curve)) for curve in curves)))
        return value if traced(value) else value[()]

    def __repr__(self) -> str:
        return f"functional({getattr(self.fn, '__name__', 'fn')})"


@pytree
class _Bounded(Vetted):
    """A curve that refuses the times past follow-up, as functionals do, where a plain one stays flat."""

    def survival(self, t: ArrayLike) -> Array:
        return _survival(self, as_floats(t))

    def cumulative_hazard(self, t: ArrayLike) -> Array:
        return _cumulative_hazard(self, as_floats(t))


def _one_step(method: Callable[[Curve, Array], Array]) -> Callable[[Curve, Array], Array]:
    """With traced times, `method` as one step of a program. A user's function is traced in every call, so it counts."""
    compiled = jax.jit(method)
    return lambda curve, t: (compiled if traced(curve.time) else method)(curve, t)


@_one_step
def _survival(curve: Curve, t: Array) -> Array:
    return nan_unless_ok(within_follow_up("t", t, curve, curve.leftover > 0), Curve.survival(curve, t))


@_one_step
def _cumulative_hazard(curve: Curve, t: Array) -> Array:
    return nan_unless_ok(within_follow_up("t", t, curve, curve.open_ended), Curve.cumulative_hazard(curve, t))
