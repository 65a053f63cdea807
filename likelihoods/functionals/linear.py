"""Functionals as coefficients on one coordinate of the curves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from likelihoods.arrays import Array, Number, join, namespace
from likelihoods.curves.curve import Coordinate, Curve
from likelihoods.curves.knots import Knots
from likelihoods.status import Status, StatusCode, worst


class Term(NamedTuple):
    """`scale` times an integral over one sample, with one row of coefficients for each value."""

    sample: int
    rows: Array
    knots: Knots
    scale: Number = 1.0


Terms = tuple[Term, ...]


@dataclass(frozen=True, eq=False)
class Linear:
    """The sum of `terms` that are linear in `coordinate` and an `offset`, over any `denominator` of the same kind.

    Arithmetic gives `None` where the result has no such form.
    """

    coordinate: Coordinate
    terms: Terms
    """A number has none, and its `coordinate` means nothing."""
    offset: Array
    """One for each value. It is infinite where log(1 − h) meets a jump of one."""
    status: StatusCode = Status.OK
    denominator: "Linear | None" = None

    @property
    def added(self) -> Array:
        """What the values add to the solver's equations. Those of a ratio hold its offsets, which must be finite."""
        if self.denominator is None:
            return self.offset
        xp = namespace(self.offset, self.denominator.offset)
        return xp.where(xp.isfinite(self.offset) & xp.isfinite(self.denominator.offset), 0.0, np.nan)

    @property
    def is_number(self) -> bool:
        return not (self.terms or self.denominator)

    def moved_to(self, samples: Sequence[int]) -> "Linear":
        """The same, with its samples at those positions of a longer list."""
        terms = tuple(Term(samples[term.sample], *term[1:]) for term in self.terms)
        return replace(self, terms=terms, denominator=self.denominator and self.denominator.moved_to(samples))

    def unless(self, status: StatusCode) -> "Linear":
        return replace(self, status=worst(self.status, status))

    @np.errstate(invalid="ignore")
    def plus(self, other: "Linear") -> "Linear | None":
        if self.is_number and not other.is_number:
            return other.plus(self)
        if self.denominator and other.is_number:
            total = self._numerator().plus(self.denominator._scaled(other.offset))
            return total and total._with(self.denominator).unless(other.status)
        if not self._combines_with(other):
            return None
        offset, status = self.offset + other.offset, worst(self.status, other.status)
        return Linear(self.coordinate, self.terms + other.terms, offset, status)

    def minus(self, other: "Linear") -> "Linear | None":
        return self.plus(other._scaled(np.array([-1.0])))

    def times(self, other: "Linear") -> "Linear | None":
        if not other.is_number:
            return other.times(self) if self.is_number else None
        return self._scaled(other.offset).unless(other.status)

    def over(self, other: "Linear") -> "Linear | None":
        if other.is_number:
            return self._scaled(1 / (other.offset + (other.offset == 0))).unless(other.status)
        if other.denominator and self.is_number:
            inverse = other.denominator.over(other._numerator())
            return inverse and inverse.times(self)
        return self._with(other) if self._combines_with(other) else None

    def _with(self, denominator: "Linear") -> "Linear":
        zero, status = (
            np.zeros(len(self.offset)) + np.zeros(len(denominator.offset)),
            worst(self.status, denominator.status),
        )
        below = replace(denominator, offset=denominator.offset + zero)
        return Linear(denominator.coordinate, self.terms, self.offset + zero, status, below)

    def _numerator(self) -> "Linear":
        return replace(self, denominator=None)

    @np.errstate(invalid="ignore")
    def _scaled(self, factor: Array) -> "Linear":
        terms = tuple(term._replace(rows=factor[:, None] * term.rows, scale=factor * term.scale) for term in self.terms)
        scaled = Linear(self.coordinate, terms, factor * self.offset, self.status)
        return scaled if self.denominator is None else scaled._with(self.denominator)

    def _combines_with(self, other: "Linear") -> bool:
        alike = self.coordinate is other.coordinate or not (self.terms and other.terms)
        return alike and not (self.denominator or other.denominator)

    @np.errstate(invalid="ignore")  # a time of −∞ is refused later
    def matrix(self, terms: Terms, curves: Sequence[Curve]) -> Array:
        """`terms` as rows over the coordinates of all of `curves`, end to end."""
        extra, blocks = self.coordinate is Coordinate.MASS, []
        for sample, curve in enumerate(curves):
            own = [term.rows for term in terms if term.sample == sample]
            if len(self.offset) not in map(len, own):
                own.append(np.zeros((len(self.offset), len(curve.time) + extra)))
            blocks.append(sum(own[1:], own[0]))
        return join(blocks)
