"""What a functional is, the constraints on one, and the ways to make one from others."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from likelihoods.arrays import Array, namespace
from likelihoods.curves.curve import DUST, Curve
from likelihoods.curves.places import Knots
from likelihoods.data.columns import numbers
from likelihoods.functionals.linear import Linear
from likelihoods.pickling import HoldsFunctions
from likelihoods.status import Status, UnidentifiedError, nan_unless_ok, refuse_traced, require


class Functional(HoldsFunctions, ABC):
    """A number, or a vector of them, that is computed from one curve for each sample.

    Call it on curves for its value. `f - g` and `f / g` are functionals too.
    """

    @property
    def forms(self) -> frozenset[str]:
        """The likelihoods that its parts belong to."""
        return frozenset(["f"])

    @property
    def knots(self) -> Knots:
        return Knots(known=False, bounded=False)

    def parts(self, samples: Sequence[int]) -> Iterator[tuple["Functional", Sequence[int]]]:
        """The simplest functionals that it is made of, each with those of `samples` that it takes."""
        yield self, samples

    @abstractmethod
    def accepts(self, samples: int) -> bool:
        """Whether it is defined for that many samples."""

    @abstractmethod
    def evaluate(self, curves: Sequence[Curve]) -> Array: ...

    def linear(self, curves: Sequence[Curve]) -> Linear | None:
        """Its coefficients on the times of `curves`, if it has any. They spare the solver autodiff."""
        return None

    def check(self, samples: int) -> None:
        if not self.accepts(samples):
            raise ValueError(
                f"{self!r} is not defined for {samples} sample{'s' * (samples != 1)}: give as many as it takes, "
                "pick one from a list with `.of(i)`, or compare two with `difference` or `ratio`"
            )

    def __call__(self, *curves: Curve) -> Array:
        if not all(isinstance(curve, Curve) for curve in curves):
            raise ValueError(f"{self!r} takes curves, such as `kaplan_meier(data)`, one for each sample")
        self.check(len(curves))
        if all(curve.left is None for curve in curves):
            return self.evaluate(curves)
        return self._wherever_placed(curves)

    def _wherever_placed(self, curves: Sequence[Curve]) -> Array:
        """Its value, which must not depend on where in their intervals the curves' masses lie."""
        refuse_traced("a functional of an interval-censored curve", curves)
        latest = [curve.bounds()[1] for curve in curves]
        value = self.evaluate(latest)
        for index, curve in enumerate(curves):
            for placed in curve.placings(self.knots):
                other = self.evaluate([*latest[:index], placed, *latest[index + 1 :]])
                if not np.isclose(value, other, rtol=DUST, atol=DUST**2).all():
                    raise UnidentifiedError(
                        f"{self!r} is {value} with each mass at the end of its interval and {other} with it earlier, "
                        "and the data do not say where it lies: call it on the two curves of `curve.bounds()`"
                    )
        return value

    def equals(self, value: ArrayLike) -> "Hypothesis":
        """The constraint that it is `value`."""
        return Constraint(self, numbers("the hypothesised value", value), 0)

    def at_least(self, value: ArrayLike) -> "Hypothesis":
        """The constraint that it is `value` or more."""
        return Constraint(self, numbers("the hypothesised value", value), 1)

    def at_most(self, value: ArrayLike) -> "Hypothesis":
        """The constraint that it is `value` or less."""
        return Constraint(self, numbers("the hypothesised value", value), -1)

    def of(self, *samples: int) -> "Functional":
        """Its value in those of a list of samples, counting from 0."""
        if not all(isinstance(index, int | np.integer) and index >= 0 for index in samples):
            raise ValueError(f"`of` takes positions in the list of samples, counting from 0, not {samples}")
        self.check(len(samples))
        return Selection(self, samples)

    def __sub__(self, other: "Functional") -> "Functional":
        return Difference(self, other) if isinstance(other, Functional) else NotImplemented

    def __truediv__(self, other: "Functional") -> "Functional":
        return Quotient(self, other) if isinstance(other, Functional) else NotImplemented


class Hypothesis(ABC):
    """What a fit or a test imposes."""

    @abstractmethod
    def constraints(self, samples: int) -> tuple["Constraint", ...]:
        """Its constraints on that many samples."""


@dataclass(frozen=True, eq=False)
class Constraint(Hypothesis):
    """A functional that equals `value` (`sign` 0), is at least that (+1), or is at most that (−1)."""

    functional: Functional
    value: Array
    sign: int

    def constraints(self, samples: int) -> tuple["Constraint", ...]:
        return (self,)

    def __repr__(self) -> str:
        return f"{self.functional!r}.{('equals', 'at_least', 'at_most')[self.sign]}({self.value})"


def check_functional(functional: Any) -> Functional:
    if not isinstance(functional, Functional):
        raise ValueError(f"expected a functional, such as `mean()` or `functional(fn)`, but got {functional!r}")
    return functional


@dataclass(frozen=True, eq=False)
class Selection(Functional):
    inner: Functional
    samples: tuple[int, ...]

    @property
    def forms(self) -> frozenset[str]:
        return self.inner.forms

    @property
    def knots(self) -> Knots:
        return self.inner.knots

    def parts(self, samples: Sequence[int]) -> Iterator[tuple[Functional, Sequence[int]]]:
        return self.inner.parts([samples[index] for index in self.samples])

    def accepts(self, samples: int) -> bool:
        return max(self.samples) < samples

    def evaluate(self, curves: Sequence[Curve]) -> Array:
        return self.inner.evaluate([curves[index] for index in self.samples])

    def linear(self, curves: Sequence[Curve]) -> Linear | None:
        inner = self.inner.linear([curves[index] for index in self.samples])
        return inner and inner.moved_to(self.samples)

    def __repr__(self) -> str:
        return f"{self.inner!r}.of({', '.join(map(str, self.samples))})"


@dataclass(frozen=True, eq=False, repr=False)
class _Pair(Functional):
    first: Functional
    second: Functional
    samples: int | None = None
    """The only number of samples that it takes, where a longer list would be a mistake."""
    name: str = ""
    """How the user wrote it, if not with an operator."""

    @property
    def forms(self) -> frozenset[str]:
        return self.first.forms | self.second.forms

    @property
    def knots(self) -> Knots:
        return self.first.knots.joined(self.second.knots)

    def parts(self, samples: Sequence[int]) -> Iterator[tuple[Functional, Sequence[int]]]:
        yield from self.first.parts(samples)
        yield from self.second.parts(samples)

    def accepts(self, samples: int) -> bool:
        return self.samples in (None, samples) and self.first.accepts(samples) and self.second.accepts(samples)


class Difference(_Pair):
    def evaluate(self, curves: Sequence[Curve]) -> Array:
        with np.errstate(invalid="ignore"):  # two quantiles past follow-up have no difference
            return self.first.evaluate(curves) - self.second.evaluate(curves)

    def linear(self, curves: Sequence[Curve]) -> Linear | None:
        first = self.first.linear(curves)
        return first and first.minus(self.second.linear(curves))

    def __repr__(self) -> str:
        return self.name or f"({self.first!r} - {self.second!r})"


class Quotient(_Pair):
    def evaluate(self, curves: Sequence[Curve]) -> Array:
        divisor, status = self._divisor(curves)
        with np.errstate(invalid="ignore"):
            return nan_unless_ok(status, self.first.evaluate(curves) / divisor)

    def linear(self, curves: Sequence[Curve]) -> Linear | None:
        first = self.first.linear(curves)
        ratio = first and first.over(self.second.linear(curves))
        return ratio and ratio.unless(self._divisor(curves)[1])

    def _divisor(self, curves: Sequence[Curve]) -> tuple[Array, Array]:
        divisor = self.second.evaluate(curves)
        status = require(
            (divisor != 0).all(),
            Status.UNIDENTIFIED,
            lambda: f"{self!r} is not defined: its denominator is zero",
        )
        return namespace(divisor).where(divisor != 0, divisor, 1.0)[()], status

    def __repr__(self) -> str:
        return self.name or f"({self.first!r} / {self.second!r})"
