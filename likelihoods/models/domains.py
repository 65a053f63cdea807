"""The ranges of a model's parameters, and the one vector that holds them all."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from likelihoods.arrays import STATIC, Array, ArrayLike, Flag, Number, as_floats, join, namespace, pytree
from likelihoods.groups import max_by, pick, sum_by
from likelihoods.status import Status, StatusCode, require, worst
from likelihoods.tolerances import SIMPLEX_TOTAL

Kind = Literal["real", "positive", "probability", "simplex"]


class Start(NamedTuple):
    """A starting value, with the domain that the parameter keeps to."""

    kind: Kind
    value: Any


def positive(start: ArrayLike) -> Start:
    """The domain of a parameter of `model` that cannot be negative.

    Parameters
    ----------
    start : number or array
        Where the search starts, above zero. The maximum may have entries that are zero.
    """
    return Start("positive", start)


def probability(start: ArrayLike) -> Start:
    """The domain of a parameter of `model` whose entries each lie from zero to one.

    Parameters
    ----------
    start : number or array
        Where the search starts, strictly between zero and one. The maximum may be at either end.
    """
    return Start("probability", start)


def simplex(start: ArrayLike) -> Start:
    """The domain of a parameter of `model` whose entries are not negative, and add up to one along the last axis.

    Parameters
    ----------
    start : array
        Where the search starts, with no entry at zero. The maximum may have some.
    """
    return Start("simplex", start)


@pytree
class Domain:
    """Which entries of a vector cannot be negative, and which of those add up to one."""

    bounded: Array
    group: Array
    """The simplex that each entry is in, or else `groups`."""
    groups: int = field(metadata=STATIC)
    unbounded: int = field(metadata=STATIC)
    """The number of entries with no bound."""

    @classmethod
    def real(cls, size: int) -> Self:
        return cls(np.zeros(size, bool), np.zeros(size, int), 0, size)

    def totals(self, values: Array) -> Number:
        """For each entry, the sum over its simplex, or zero."""
        return pick(sum_by(self.group, values, self.groups), self.group) if self.groups else 0.0

    def highest(self, values: Array) -> Array:
        """The largest of `values` in each simplex."""
        return max_by(self.group, values, self.groups + 1, -np.inf)[:-1]

    def normalised(self, x: Array) -> Array:
        return x / (self.totals(x) + (self.group == self.groups)) if self.groups else x

    def tangent(self, x: Array, steps: Array) -> Array:
        """`steps` less the multiples of `x` that would change the total of a simplex."""
        return steps - x * self.totals(steps) if self.groups else steps

    def reduced(self, x: Array, gradients: Array) -> Array:
        """The transpose of `tangent`."""
        return gradients - self.totals(x * gradients) if self.groups else gradients


@dataclass(frozen=True)
class Layout:
    """How a dict of parameters lies in one vector. A probability and its complement are a simplex of two."""

    entries: tuple[tuple[str, Kind, tuple[int, ...]], ...]

    @classmethod
    def of(cls, parameters: Any) -> tuple[Self, Array, StatusCode]:
        """The layout of a dict of starts, their vector, and its status."""
        if not isinstance(parameters, Mapping) or not parameters:
            raise ValueError(f"parameters must be a dict of starting values, not {parameters!r}")
        starts = {name: each if isinstance(each, Start) else Start("real", each) for name, each in parameters.items()}
        values, statuses = zip(*(_checked(name, start) for name, start in starts.items()), strict=True)
        layout = cls(tuple((name, start.kind, np.shape(start.value)) for name, start in starts.items()))
        return layout, layout.domain.normalised(join(values)), worst(*statuses)

    def _places(self) -> Iterator[tuple[str, Kind, tuple[int, ...], slice]]:
        stop = 0
        for name, kind, shape in self.entries:
            start, stop = stop, stop + math.prod(shape) * (2 if kind == "probability" else 1)
            yield name, kind, shape, slice(start, stop)

    @property
    def domain(self) -> Domain:
        bounded, groups, count = [], [], 0
        for _, kind, shape, place in self._places():
            size, width = place.stop - place.start, {"probability": 2, "simplex": (0, *shape)[-1]}.get(kind, 0)
            bounded.append(np.full(size, kind != "real"))
            groups.append(count + np.arange(size) // width if width else np.full(size, -1))
            count += width and size // width
        group = join(groups)
        return Domain(join(bounded), np.where(group < 0, count, group), count, int((~join(bounded)).sum()))

    def parameters(self, x: Array) -> dict[str, Array]:
        return {
            name: x[place][:: 2 if kind == "probability" else 1].reshape(shape)
            for name, kind, shape, place in self._places()
        }

    def step(self, changes: Mapping[str, Array]) -> Array:
        """The change in the vector that makes those `changes` in the parameters."""
        return join([_entries(kind, as_floats(changes[name]), 0.0) for name, kind, _ in self.entries])

    def point(self, argument: str, values: Any) -> tuple[Array, StatusCode]:
        """The vector of a dict of `values`, which may be on the boundary, and its status."""
        self.check_shapes(argument, values)
        x, domain = join([_entries(kind, as_floats(values[name]), 1.0) for name, kind, _ in self.entries]), self.domain
        inside = (abs(x) < np.inf) & (~domain.bounded | (x >= 0)) & (abs(domain.normalised(x) - x) < SIMPLEX_TOTAL)
        valid = require(
            inside.all(), Status.INVALID, lambda: f"{argument} is outside the domain of {self.names(~inside)}"
        )
        return domain.normalised(x), valid

    def check_shapes(self, argument: str, values: Any) -> None:
        shapes = {name: shape for name, _, shape in self.entries}
        if not isinstance(values, Mapping) or {name: np.shape(each) for name, each in values.items()} != shapes:
            raise ValueError(f"{argument} must be a dict with the parameters' names and shapes, {shapes}")

    def names(self, marked: np.ndarray) -> str:
        """Those of the parameters that have a `marked` entry."""
        return " and ".join(repr(name) for name, _, _, place in self._places() if marked[place].any())


def _checked(name: str, start: Start) -> tuple[Array, StatusCode]:
    try:
        value = as_floats(start.value)
    except (TypeError, ValueError):
        raise ValueError(f"the start of {name!r} must be a number or an array, not {start.value!r}") from None
    if start.kind == "simplex" and (value.ndim == 0 or value.size == 0):
        raise ValueError(f"the start of the simplex {name!r} must be an array of shares")
    inside: Flag
    xp, inside, rule = namespace(value), np.True_, "finite"
    if start.kind == "positive":
        inside, rule = value > 0, "finite and above zero"
    elif start.kind == "probability":
        inside, rule = (value > 0) & (value < 1), "strictly between 0 and 1"
    elif start.kind == "simplex":
        inside = (value > 0) & (abs(value.sum(axis=-1, keepdims=True) - 1) < SIMPLEX_TOTAL)
        rule = "above zero, and add up to one"
    valid = require(
        (xp.isfinite(value) & inside).all(), Status.INVALID, lambda: f"the start of {name!r} must be {rule}"
    )
    return _entries(start.kind, value, 1.0), valid


def _entries(kind: Kind, value: Array, total: float) -> Array:
    return (namespace(value).stack([value, total - value], axis=-1) if kind == "probability" else value).ravel()
