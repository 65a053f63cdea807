"""The F-form of interval-censored data, as a likelihood.

The mass of a gap between two ends may lie anywhere in it, so the gap has several support points. Any point may have
no mass, unless it is all that some row covers, and moving mass between a gap's points costs nothing.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from likelihoods.arrays import Array, append, divide, prepend, tail_sums
from likelihoods.curves.curve import Curve, mass_curve
from likelihoods.data.tables import EventTable
from likelihoods.data.turnbull import IntervalTable
from likelihoods.groups import range_sums
from likelihoods.parameterisations.likelihood import Bounds, Expansion, Likelihood
from likelihoods.parameterisations.masses import BinomialMasses, Simplex
from likelihoods.parameterisations.tridiagonal import tridiagonal_expansion
from likelihoods.tolerances import DAMPING, RANK, ROUND_OFF


@dataclass(frozen=True, eq=False)
class IntervalRows:
    """The rows of an `IntervalTable`, sorted by what they add to the information. End j is before gap j."""

    support: EventTable
    left: Array
    gap: Array
    """That of each entry of x. Data with no infinite gap have a leftover of zero, which joins the last."""
    own: Array
    """For each gap, the weight of the rows that cover it alone."""
    first: Array
    stop: Array
    weights: Array
    """Those of the other rows, and with a negative sign those of the entries."""

    @classmethod
    def of(cls, table: IntervalTable, time: Array) -> Self:
        """With support points at each `time`."""
        count = len(table.right)
        gap = append(table.right.searchsorted(time[time < np.inf]), count - 1)
        support = EventTable.without_counts(time[time < np.inf], table.last_time, np.bool_(table.open_ended))

        alone = table.stop - table.first == 1
        own = np.bincount(table.first[alone], table.weights[alone], count)
        keys, weights = (table.first * (count + 1) + table.stop)[~alone], table.weights[~alone]
        if table.entering is not None:
            keys, weights = np.r_[keys, np.arange(count) * (count + 1) + count], np.r_[weights, -table.entering]
        keys, distinct = np.unique(keys, return_inverse=True)
        first, stop, weights = keys // (count + 1), keys % (count + 1), np.bincount(distinct, weights)
        # The last gap's survival is its mass, so its entries offset its own rows.
        staying = own[-1] + weights[first == count - 1].sum()
        own[-1] = staying * (staying > ROUND_OFF * own[-1])
        kept = (weights != 0) & (first < count - 1) & (stop - first < count)
        return cls(support, table.left, gap, own, first[kept], stop[kept], weights[kept])

    def totals(self, x: Array) -> Array:
        """The sum over each gap's points."""
        return np.bincount(self.gap, x)

    def at_ends(self, at_first: Array, at_stop: Array) -> Array:
        size = len(self.own) + 1
        return np.bincount(self.first, at_first, size) + np.bincount(self.stop, at_stop, size)


class _WithinGaps(NamedTuple):
    """How the points of each gap share a change in its mass, when their own information is diagonal."""

    starts: Array
    sizes: Array
    inverse: Array
    """The inverse of that information, or zero for a lone point that has none."""
    total: Array
    """Its total in each gap."""
    shares: Array
    heaviest: Array

    @classmethod
    def of(cls, gap: Array, information: Array) -> Self:
        starts = prepend(True, gap[1:] != gap[:-1]).nonzero()[0]
        sizes, inverse = np.diff(append(starts, len(gap))), divide(information > 0, information)
        total = np.add.reduceat(inverse, starts)
        shares: Array = np.where(information > 0, divide(inverse, total.repeat(sizes)), 1.0)
        largest = shares == np.maximum.reduceat(shares, starts).repeat(sizes)
        return cls(starts, sizes, inverse, total, shares, np.maximum.reduceat(np.arange(len(gap)) * largest, starts))

    def solve(self, banded: Expansion, slopes: Array) -> Array:
        # The information within a gap is almost zero, so round-off must spare the slope at its heaviest point.
        uneven = slopes - slopes[:, self.heaviest].repeat(self.sizes, axis=1)
        average = np.add.reduceat(uneven * self.shares, self.starts, axis=1)
        steps = banded.solve(slopes[:, self.heaviest] + average).repeat(self.sizes, axis=1) * self.shares
        return steps + self.inverse * (uneven - average.repeat(self.sizes, axis=1))


@dataclass(frozen=True, eq=False)
class IntervalMasses(Simplex):
    """Σ w log P(left < X ≤ right) − Σ w log S(entry)."""

    rows: IntervalRows
    maximum: Array
    bounds: Bounds | None = None
    inactive_bounds: bool = False

    @classmethod
    def of(cls, table: IntervalTable, time: Array, masses: Array) -> Self:
        """With support points at each `time`, which have those `masses` at the maximum."""
        rows = IntervalRows.of(table, time)
        x, shared = masses, np.bincount(rows.gap[: len(masses)]) > 1
        side = 1.0 * (shared | (rows.own == 0))[rows.gap]
        if not table.open_ended:
            x, side[-1] = append(x, 0.0), 0.0
        if not side.any():
            return cls(rows, x)
        levels = tail_sums(rows.totals(x))
        levels = levels.clip(min=levels[levels > 0].min())
        interior = x + side * levels[rows.gap] * (0.1 / side.sum())
        entering = prepend(table.weights.sum(), 0 * levels[1:]) if table.entering is None else table.entering
        multipliers = (entering / levels).cumsum()[rows.gap]
        return cls(rows, x, Bounds(0 * side, side, interior / interior.sum(), multipliers), bool(side @ x))

    @property
    def concave(self) -> bool:
        return bool((self.rows.weights > 0).all())

    def surrogate(self) -> Likelihood:
        return replace(self, rows=replace(self.rows, weights=self.rows.weights.clip(min=0)))

    def terms(self, x: Array) -> Array:
        masses, rows = self.rows.totals(x) / x.sum(), self.rows
        chances = range_sums(masses, rows.first, rows.stop)
        return np.concatenate([rows.own * np.log(masses + (rows.own == 0)), rows.weights * np.log(chances)])

    def expand(self, x: Array, extra: Array | None = None) -> Expansion:
        rows, masses = self.rows, self.rows.totals(x)
        chances, from_own = range_sums(masses, rows.first, rows.stop), divide(rows.own, masses)
        scores = rows.weights / chances
        gradient = (from_own + rows.at_ends(scores, -scores).cumsum()[:-1]).take(rows.gap)

        # Steps are among the points that have mass, which may be few of them.
        free, occupied = (x != 0).nonzero()[0], (masses != 0).nonzero()[0]
        held = masses.take(occupied)
        information, within = from_own.take(occupied) / held, None
        if extra is None and self.bounds and self.bounds.side @ x:  # without any, the information need not be definite
            extra = DAMPING * self.bounds.multipliers * divide(self.bounds.side * (x > 0), x)
        if extra is not None:
            within = _WithinGaps.of(rows.gap.take(free), extra.take(free))
            information += divide(within.total > 0, within.total)
        # A row couples its two ends. The preconditioner drops that coupling, which keeps it tridiagonal.
        curvature = scores / chances
        diagonal = np.add.reduceat(rows.at_ends(curvature, curvature), occupied + 1)[:-1]
        banded = tridiagonal_expansion(gradient, 1 / information, diagonal, held, self.concave)

        def solve(slopes: Array) -> Array:
            steps, slopes = np.zeros(slopes.shape), slopes.take(free, axis=1)
            steps[:, free] = banded.solve(slopes) if within is None else within.solve(banded, slopes)
            return steps

        def modification(step: Array) -> Array:
            change = rows.totals(step)
            shifts = np.r_[0.0, tail_sums(change[1:]), 0.0]
            slopes = prepend(
                0.0, rows.at_ends(curvature * shifts[rows.stop], curvature * shifts[rows.first])[1:-1]
            ).cumsum()
            if banded.modification:
                slopes[occupied] += banded.modification(change[occupied])
            return slopes.take(rows.gap)

        inner = (rows.first > occupied[0]) & (rows.stop <= occupied[-1])
        return Expansion(gradient, solve, modification if banded.modification or inner.any() else None)

    def curves(self, x: Array) -> tuple[Curve, ...]:
        return (mass_curve(self.rows.support, x),)

    def padded(self) -> tuple[Likelihood, Array]:
        unused = np.zeros(())
        return BinomialMasses(self.rows.support, self.maximum, unused, unused, unused).padded()

    def merged(self, curve: Curve, gradients: Array) -> Curve:
        """`curve`, with one mass for each gap whose points are alike to all `gradients`, and none that is zero."""
        rows, count = self.rows, len(curve.time)
        gap = rows.gap[:count]
        last = np.bincount(gap).cumsum()[gap] - 1
        differs = ~np.isclose(gradients[:, :count], gradients[:, last], rtol=RANK, atol=0).all(axis=0)
        alike = np.bincount(gap, differs)[gap] == 0
        mass = np.where(alike, np.bincount(gap, curve.mass)[gap], curve.mass)
        kept = (~alike | (last == np.arange(count))) & (mass != 0)
        merged = mass_curve(replace(rows.support, time=curve.time[kept]), append(mass[kept], curve.leftover))
        return replace(merged, left=np.where(alike, rows.left[gap], curve.time)[kept])
