"""What a functional is, the constraints on one, and the ways to make one from others."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeGuard, cast

import numpy as np

from likelihoods.arrays import Array, ArrayLike, T, namespace
from likelihoods.curves.curve import Coordinate, Curve
from likelihoods.curves.knots import Knots
from likelihoods.data.columns import numbers
from likelihoods.functionals.linear import Linear
from likelihoods.pickling import HoldsFunctions
from likelihoods.status import Status, StatusCode, UnidentifiedError, nan_unless_ok, refuse_traced, require
from likelihoods.tolerances import NEGLIGIBLE


class Functional(HoldsFunctions, ABC):
    """A number, or a vector of them, that is computed from one curve for each sample.

    Call it on curves for its value. Functionals add, subtract, multiply and divide, with each other and with numbers.
    """

    __array_ufunc__ = None  # so that NumPy leaves `array * functional` to the reflected operators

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

    def limits(self, curves: Sequence[Curve]) -> tuple[Array, Array]:
        """Bounds on its values, over all curves with the times of `curves`. They prove some hypotheses impossible."""
        return np.array(-np.inf), np.array(np.inf)

    def among(self, labels: Sequence[Hashable]) -> Self:
        """The same for a list of the samples that have those `labels`."""
        return self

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
            for placed in curve.placements(self.knots):
                other = self.evaluate([*latest[:index], placed, *latest[index + 1 :]])
                if not np.isclose(value, other, rtol=NEGLIGIBLE, atol=NEGLIGIBLE**2).all():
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

    def of(self, *samples: Hashable) -> "Functional":
        """Its value in those samples: positions in a list, counting from 0, or labels in a dict."""
        if not all(each >= 0 if _is_position(each) else isinstance(each, Hashable) for each in samples):
            raise ValueError(f"`of` takes positions in the list of samples, counting from 0, or labels, not {samples}")
        self.check(len(samples))
        return Selection(self, samples)

    def __add__(self, other: "Functional | ArrayLike") -> "Functional":
        return Operation(self, "+", _operand(other))

    def __radd__(self, other: ArrayLike) -> "Functional":
        return Operation(_operand(other), "+", self)

    def __sub__(self, other: "Functional | ArrayLike") -> "Functional":
        return Operation(self, "-", _operand(other))

    def __rsub__(self, other: ArrayLike) -> "Functional":
        return Operation(_operand(other), "-", self)

    def __mul__(self, other: "Functional | ArrayLike") -> "Functional":
        return Operation(self, "*", _operand(other))

    def __rmul__(self, other: ArrayLike) -> "Functional":
        return Operation(_operand(other), "*", self)

    def __truediv__(self, other: "Functional | ArrayLike") -> "Functional":
        return Operation(self, "/", _operand(other))

    def __rtruediv__(self, other: ArrayLike) -> "Functional":
        return Operation(_operand(other), "/", self)

    def __neg__(self) -> "Functional":
        return Operation(_operand(-1), "*", self, name=f"-{self!r}")


class Hypothesis(ABC):
    """What a fit or a test imposes."""

    @abstractmethod
    def constraints(self, samples: int) -> tuple["Constraint", ...]:
        """Its constraints on that many samples."""

    def among(self, labels: Sequence[Hashable]) -> Self:
        """The same for a list of the samples that have those `labels`."""
        return self


@dataclass(frozen=True, eq=False)
class Constraint(Hypothesis):
    """A functional that equals `value` (`sign` 0), is at least that (+1), or is at most that (−1)."""

    functional: Functional
    value: Array
    sign: int

    def constraints(self, samples: int) -> tuple["Constraint", ...]:
        return (self,)

    def among(self, labels: Sequence[Hashable]) -> Self:
        return replace(self, functional=self.functional.among(labels))

    def __repr__(self) -> str:
        return f"{self.functional!r}.{('equals', 'at_least', 'at_most')[self.sign]}({self.value})"


def check_functional(functional: Any) -> Functional:
    if not isinstance(functional, Functional):
        raise ValueError(f"expected a functional, such as `mean()` or `functional(fn)`, but got {functional!r}")
    return functional


def by_position(data: Any, asked: T) -> T:
    """A functional or hypothesis, or a list of them, with positions in place of any labels of the dict `data`."""
    if not isinstance(data, dict):
        return asked
    if isinstance(asked, list | tuple):
        return type(asked)(by_position(data, each) for each in asked)
    return cast(T, asked.among(list(data))) if isinstance(asked, Functional | Hypothesis) else asked


def _is_position(sample: Any) -> TypeGuard[int]:
    return isinstance(sample, int | np.integer)


def _position(sample: Any, labels: Sequence[Hashable]) -> int:
    if sample not in labels:
        if not _is_position(sample):
            raise ValueError(f"no sample has the label {sample!r}: choose from {', '.join(map(repr, labels))}")
        return sample
    if _is_position(sample) and labels.index(sample) != sample:
        raise ValueError(
            f"`of({sample})` is a position, but {sample} is also the label of sample {labels.index(sample)}: "
            "give the samples as a list, or label them with text"
        )
    return labels.index(sample)


@dataclass(frozen=True, eq=False)
class Selection(Functional):
    inner: Functional
    samples: tuple[Any, ...]
    """Positions, once `among` has replaced any labels."""

    @property
    def forms(self) -> frozenset[str]:
        return self.inner.forms

    @property
    def knots(self) -> Knots:
        return self.inner.knots

    def parts(self, samples: Sequence[int]) -> Iterator[tuple[Functional, Sequence[int]]]:
        return self.inner.parts([samples[index] for index in self.samples])

    def accepts(self, samples: int) -> bool:
        if not all(map(_is_position, self.samples)):
            raise ValueError(f"{self!r} picks by label: give a dict of samples, or else positions, counting from 0")
        return max(self.samples) < samples

    def among(self, labels: Sequence[Hashable]) -> Self:
        return replace(self, samples=tuple(_position(sample, labels) for sample in self.samples))

    def evaluate(self, curves: Sequence[Curve]) -> Array:
        return self.inner.evaluate([curves[index] for index in self.samples])

    def linear(self, curves: Sequence[Curve]) -> Linear | None:
        inner = self.inner.linear([curves[index] for index in self.samples])
        return inner and inner.moved_to(self.samples)

    def limits(self, curves: Sequence[Curve]) -> tuple[Array, Array]:
        return self.inner.limits([curves[index] for index in self.samples])

    def __repr__(self) -> str:
        return (
            f"{self.inner!r}.of({', '.join(str(each) if _is_position(each) else repr(each) for each in self.samples)})"
        )


@dataclass(frozen=True, eq=False)
class Constant(Functional):
    """A number in an expression."""

    value: Array

    @property
    def forms(self) -> frozenset[str]:
        return frozenset()

    @property
    def knots(self) -> Knots:
        return Knots(flat=True)

    def parts(self, samples: Sequence[int]) -> Iterator[tuple[Functional, Sequence[int]]]:
        return iter(())

    def accepts(self, samples: int) -> bool:
        return True

    def evaluate(self, curves: Sequence[Curve]) -> Array:
        return self.value

    def linear(self, curves: Sequence[Curve]) -> Linear:
        return Linear(Coordinate.MASS, (), self.value.ravel(), self.finite())

    def limits(self, curves: Sequence[Curve]) -> tuple[Array, Array]:
        return self.value, self.value

    def finite(self) -> StatusCode:
        finite = (abs(self.value) < np.inf).all()
        return require(finite, Status.INVALID, lambda: f"a number in a functional must be finite, not {self.value}")

    def __repr__(self) -> str:
        return str(self.value)


def _operand(other: Any) -> Functional:
    if isinstance(other, Functional):
        return other
    constant = Constant(numbers("what a functional is combined with", other))
    constant.finite()
    return constant


ON_VALUES = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_ON_COEFFICIENTS = {"+": Linear.plus, "-": Linear.minus, "*": Linear.times, "/": Linear.over}


@dataclass(frozen=True, eq=False)
class Operation(Functional):
    """The sum, difference, product or ratio of two functionals."""

    first: Functional
    symbol: str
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

    def among(self, labels: Sequence[Hashable]) -> Self:
        if self.samples is not None:  # a comparison takes the samples in order, whatever their labels
            return self
        return replace(self, first=self.first.among(labels), second=self.second.among(labels))

    @np.errstate(invalid="ignore")  # two quantiles past follow-up have no difference or ratio
    def evaluate(self, curves: Sequence[Curve]) -> Array:
        first = self.first.evaluate(curves)
        second, status = self._divisor(curves) if self.symbol == "/" else (self.second.evaluate(curves), Status.OK)
        self._check_lengths(first, second)
        return nan_unless_ok(status, ON_VALUES[self.symbol](first, second))

    def linear(self, curves: Sequence[Curve]) -> Linear | None:
        first = self.first.linear(curves)
        second = first and self.second.linear(curves)
        if not (first and second):
            return None
        self._check_lengths(first.offset, second.offset)
        both = _ON_COEFFICIENTS[self.symbol](first, second)
        return both.unless(self._divisor(curves)[1]) if both and self.symbol == "/" else both

    @np.errstate(all="ignore")
    def limits(self, curves: Sequence[Curve]) -> tuple[Array, Array]:
        """By interval arithmetic. A corner that is not defined, or a divisor that may be negative, says nothing.

        Adding zero turns −0 into +0, by which a positive divisor's limit must divide.
        """
        first, second = self.first.limits(curves), self.second.limits(curves)
        xp = namespace(*first, *second)
        corners = xp.array([ON_VALUES[self.symbol](one, other + 0.0) for one in first for other in second])
        known = (corners == corners).all(axis=0) & ((self.symbol != "/") | (second[0] >= 0))
        return xp.where(known, corners.min(axis=0), -np.inf), xp.where(known, corners.max(axis=0), np.inf)

    def _check_lengths(self, first: Array, second: Array) -> None:
        if np.ndim(first) == np.ndim(second) == 1 and 1 != len(first) != len(second) != 1:
            raise ValueError(f"{self!r} combines {len(first)} values with {len(second)}: give as many, or just one")

    def _divisor(self, curves: Sequence[Curve]) -> tuple[Array, StatusCode]:
        divisor = self.second.evaluate(curves)
        status = require(
            (divisor != 0).all(),
            Status.UNIDENTIFIED,
            lambda: f"{self!r} is not defined: its denominator is zero",
        )
        return namespace(divisor).where(divisor != 0, divisor, 1.0)[()], status

    def __repr__(self) -> str:
        return self.name or f"({self.first!r} {self.symbol} {self.second!r})"
