"""Functionals as coefficients on one coordinate of the curves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from likelihoods.arrays import Array, join, namespace
from likelihoods.curves.curve import Coordinate, Curve
from likelihoods.curves.places import Knots
from likelihoods.status import Status, worst


class Term(NamedTuple):
    """`scale` times an integral over one sample, with one row of coefficients for each value."""

    sample: int
    rows: Array
    knots: Knots
    scale: Array = 1.0


Terms = tuple[Term, ...]


@dataclass(frozen=True, eq=False)
class Linear:
    """A functional that is linear in `coordinate`, or a ratio of two such."""

    coordinate: Coordinate
    terms: Terms
    offset: Array
    """What each value adds to its terms: zero, or the infinity that log(1 − h) gives a jump of one."""
    status: Array = Status.OK
    denominator: Terms = ()

    def moved_to(self, samples: Sequence[int]) -> Self:
        """The same, with its samples at those positions of a longer list."""
        terms, denominator = (
            tuple(Term(samples[term.sample], *term[1:]) for term in part) for part in (self.terms, self.denominator)
        )
        return replace(self, terms=terms, denominator=denominator)

    def unless(self, status: Array) -> Self:
        return replace(self, status=worst(self.status, status))

    def minus(self, other: Self | None) -> Self | None:
        if other is None or not self._combines_with(other):
            return None
        terms = self.terms + tuple(term._replace(rows=-term.rows, scale=-term.scale) for term in other.terms)
        with np.errstate(invalid="ignore"):
            return replace(self, terms=terms, offset=self.offset - other.offset).unless(other.status)

    def over(self, other: Self | None) -> Self | None:
        if other is None or not self._combines_with(other):
            return None
        xp = namespace(self.offset, other.offset)
        offset = xp.where((self.offset == 0) & (other.offset == 0), 0.0, np.nan)
        return replace(self, offset=offset, denominator=other.terms).unless(other.status)

    def _combines_with(self, other: Self) -> bool:
        return self.coordinate is other.coordinate and not (self.denominator or other.denominator)

    @np.errstate(invalid="ignore")  # a time of −∞ is refused later
    def matrix(self, terms: Terms, curves: Sequence[Curve]) -> Array:
        """`terms` as rows over the coordinates of all of `curves`, end to end."""
        extra = self.coordinate is Coordinate.MASS
        blocks = []
        for sample, curve in enumerate(curves):
            own = [term.rows for term in terms if term.sample == sample]
            blocks.append(sum(own[1:], own[0]) if own else np.zeros((len(self.offset), len(curve.time) + extra)))
        return join(blocks)
