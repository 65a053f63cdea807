"""Functionals of a model's parameters."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import jax

from likelihoods.arrays import Array, UserFunction, as_floats
from likelihoods.curves.curve import Curve
from likelihoods.functionals.base import Functional


def parameter(which: str | UserFunction) -> Functional:
    """A parameter of a `model`, or a function of them all.

    Parameters
    ----------
    which : str or callable
        A name, or a differentiable function of the dict of parameters, in `jax.numpy`. It may give a vector.

    Examples
    --------
    >>> normal = lk.model(lambda p: -((p["mean"] - 3) ** 2) / 2, {"mean": 0.0})
    >>> print(lk.el_test(normal, parameter(lambda p: 2 * p["mean"]).equals(2)).statistic.round(6))
    4.0
    """
    if not (isinstance(which, str) or callable(which)):
        raise ValueError(f"parameter takes a name, or a function of the dict of parameters, not {which!r}")
    return Parameter("parameter", which)


def coefficient(name: str) -> Functional:
    """A coefficient of a Cox or parametric fit, or of the Cox fit that a `subject` comes from.

    Parameters
    ----------
    name : str
        One of the fit's `names`.

    Examples
    --------
    >>> fit = lk.cox(lk.parse("1, 2, 3, 4+, 5, 6+"), {"treated": [0, 1, 0, 1, 1, 0]})
    >>> int(lk.el_test(lk.subject(fit, [1]), coefficient("treated").equals(0), lk.survival_at(3).equals(0.5)).df)
    2
    """
    return Parameter("coefficient", name)


@contextmanager
def written_in_jax(name: str) -> Iterator[None]:
    """Say what is wrong with a user's function of the parameters that cannot be traced."""
    try:
        yield
    except (
        jax.errors.TracerArrayConversionError,
        jax.errors.TracerIntegerConversionError,
        jax.errors.ConcretizationTypeError,
        jax.errors.NonConcreteBooleanIndexError,
    ) as error:
        raise ValueError(
            f"{name} is differentiated, so it must use `jax.numpy` on the parameters, with `where` in place of `if` "
            "and of masks"
        ) from error


@dataclass(frozen=True)
class Parameter(Functional):
    noun: str
    which: str | Callable[[dict[str, Array]], Array]

    def accepts(self, samples: int) -> bool:
        return True

    def evaluate(self, curves: Sequence[Curve]) -> Array:
        if (known := curves[0].coef) is None:
            raise ValueError(f"{self!r} needs a `model`, a fit or a `subject` of a Cox fit in place of the data")
        if callable(self.which):
            with written_in_jax(repr(self)):
                return as_floats(self.which(known))[()]
        if self.which not in known:
            raise ValueError(f"there is no {self.noun} {self.which!r}: give one of {list(known)}")
        return known[self.which]

    def __repr__(self) -> str:
        return f"{self.noun}({getattr(self.which, '__name__', 'fn') if callable(self.which) else repr(self.which)})"
