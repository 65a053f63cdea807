"""The F-form of interval-censored data, as a likelihood.

The mass of a gap between two ends, or cell, may lie anywhere in it, so the cell has *atoms* at several places.
Any atom may have no mass, unless it is all that some row covers, and moving mass between a cell's atoms costs nothing.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from likelihoods.arrays import Array, append, divide, prepend, tail_sums
from likelihoods.curves.curve import Curve, mass_curve
from likelihoods.data.cells import IntervalTable
from likelihoods.data.entries import ROUND_OFF
from likelihoods.data.tables import EventTable
from likelihoods.parameterisations.chain import chain_expansion
from likelihoods.parameterisations.likelihood import Bounds, Expansion, Likelihood
from likelihoods.parameterisations.masses import Simplex
from likelihoods.tolerances import DAMPING


@dataclass(frozen=True, eq=False)
class Cells:
    """The rows of an `IntervalTable`, sorted by what they add to the information. Joint j is before cell j."""

    atoms: EventTable
    left: Array
    cell: Array
    """That of each entry of x. Data with no infinite cell have a leftover of zero, which joins the last."""
    own: Array
    """For each cell, the weight of the rows that cover it alone."""
    first: Array
    stop: Array
    weights: Array
    """Those of the other rows, and with a negative sign those of the entries."""

    @classmethod
    def of(cls, table: IntervalTable, time: Array) -> Self:
        """With atoms at each `time`."""
        count = len(table.right)
        cell = append(table.right.searchsorted(time[time < np.inf]), count - 1)
        atoms = EventTable(time[time < np.inf], None, None, table.last_time, np.bool_(table.open_ended))

        alone = table.stop - table.first == 1
        own = np.bincount(table.first[alone], table.weights[alone], count)
        keys, weights = (table.first * (count + 1) + table.stop)[~alone], table.weights[~alone]
        if table.entering is not None:
            keys, weights = np.r_[keys, np.arange(count) * (count + 1) + count], np.r_[weights, -table.entering]
        keys, run = np.unique(keys, return_inverse=True)
        first, stop, weights = keys // (count + 1), keys % (count + 1), np.bincount(run, weights)
        # The last cell's survival is its mass, so its entries offset its own rows.
        staying = own[-1] + weights[first == count - 1].sum()
        own[-1] = staying * (staying > ROUND_OFF * own[-1])
        kept = (weights != 0) & (first < count - 1) & (stop - first < count)
        return cls(atoms, table.left, cell, own, first[kept], stop[kept], weights[kept])

    def totals(self, x: Array) -> Array:
        """The sum over each cell's atoms."""
        return np.bincount(self.cell, x)

    def chances(self, masses: Array) -> Array:
        """The total of `masses` in each row, from whichever end keeps more digits."""
        heads, tails = prepend(0.0, masses).cumsum(), tail_sums(append(masses, 0.0))
        through, beyond = heads[self.stop], tails[self.first]
        return np.where(through < beyond, through - heads[self.first], beyond - tails[self.stop])

    def at_joints(self, at_first: Array, at_stop: Array) -> Array:
        size = len(self.own) + 1
        return np.bincount(self.first, at_first, size) + np.bincount(self.stop, at_stop, size)


class _Flow(NamedTuple):
    """How the atoms of each cell share a change in its mass, when only a diagonal information resists them."""

    starts: Array
    sizes: Array
    slack: Array
    """The inverse of that information, or zero for a lone atom that has none."""
    give: Array
    """Its total in each cell."""
    shares: Array
    heaviest: Array

    @classmethod
    def of(cls, cell: Array, information: Array) -> Self:
        starts = prepend(True, cell[1:] != cell[:-1]).nonzero()[0]
        sizes, slack = np.diff(append(starts, len(cell))), divide(information > 0, information)
        give = np.add.reduceat(slack, starts)
        shares: Array = np.where(information > 0, divide(slack, give.repeat(sizes)), 1.0)
        largest = shares == np.maximum.reduceat(shares, starts).repeat(sizes)
        return cls(starts, sizes, slack, give, shares, np.maximum.reduceat(np.arange(len(cell)) * largest, starts))

    def solve(self, chain: Expansion, forces: Array) -> Array:
        # Mass flows almost freely within a cell, so round-off must spare the force on its heaviest atom.
        uneven = forces - forces[:, self.heaviest].repeat(self.sizes, axis=1)
        average = np.add.reduceat(uneven * self.shares, self.starts, axis=1)
        steps = chain.solve(forces[:, self.heaviest] + average).repeat(self.sizes, axis=1) * self.shares
        return steps + self.slack * (uneven - average.repeat(self.sizes, axis=1))


@dataclass(frozen=True, eq=False)
class IntervalMasses(Simplex):
    """Σ w log P(left < X ≤ right) − Σ w log S(entry)."""

    cells: Cells
    maximum: Array
    bounds: Bounds | None = None
    loose: bool = False

    @classmethod
    def of(cls, table: IntervalTable, time: Array, masses: Array) -> Self:
        """With atoms at each `time`, which have those `masses` at the maximum."""
        cells = Cells.of(table, time)
        x, shared = masses, np.bincount(cells.cell[: len(masses)]) > 1
        side = 1.0 * (shared | (cells.own == 0))[cells.cell]
        if not table.open_ended:
            x, side[-1] = append(x, 0.0), 0.0
        if not side.any():
            return cls(cells, x)
        levels = tail_sums(cells.totals(x))
        levels = levels.clip(min=levels[levels > 0].min())
        interior = x + side * levels[cells.cell] * (0.1 / side.sum())
        entering = prepend(table.weights.sum(), 0 * levels[1:]) if table.entering is None else table.entering
        price = (entering / levels).cumsum()[cells.cell]
        return cls(cells, x, Bounds(0 * side, side, interior / interior.sum(), price), bool(side @ x))

    @property
    def concave(self) -> bool:
        return (self.cells.weights > 0).all()

    def steadied(self) -> Likelihood:
        return replace(self, cells=replace(self.cells, weights=self.cells.weights.clip(min=0)))

    def terms(self, x: Array) -> Array:
        masses, cells = self.cells.totals(x) / x.sum(), self.cells
        return np.concatenate(
            [cells.own * np.log(masses + (cells.own == 0)), cells.weights * np.log(cells.chances(masses))]
        )

    def expand(self, x: Array, extra: Array | None = None) -> Expansion:
        cells, masses = self.cells, self.cells.totals(x)
        chances, from_own = cells.chances(masses), divide(cells.own, masses)
        pull = cells.weights / chances
        gradient = (from_own + cells.at_joints(pull, -pull).cumsum()[:-1]).take(cells.cell)

        # Steps are among the atoms that have mass, which may be few of them.
        free, occupied = (x != 0).nonzero()[0], (masses != 0).nonzero()[0]
        held = masses.take(occupied)
        information, flow = from_own.take(occupied) / held, None
        if extra is None and self.bounds and self.bounds.side @ x:  # without any, the information need not be definite
            extra = DAMPING * self.bounds.price * divide(self.bounds.side * (x > 0), x)
        if extra is not None:
            flow = _Flow.of(cells.cell.take(free), extra.take(free))
            information += divide(flow.give > 0, flow.give)
        # A row ties its two joints together. The stand-in ties each to the ground, which keeps it a chain.
        tie = pull / chances
        stiffness = np.add.reduceat(cells.at_joints(tie, tie), occupied + 1)[:-1]
        chain = chain_expansion(None, 1 / information, stiffness, held, self.concave)

        def solve(forces: Array) -> Array:
            steps, forces = np.zeros(forces.shape), forces.take(free, axis=1)
            steps[:, free] = chain.solve(forces) if flow is None else flow.solve(chain, forces)
            return steps

        def surplus(step: Array) -> Array:
            change = cells.totals(step)
            shifts = np.r_[0.0, tail_sums(change[1:]), 0.0]
            forces = prepend(0.0, cells.at_joints(tie * shifts[cells.stop], tie * shifts[cells.first])[1:-1]).cumsum()
            if chain.surplus:
                forces[occupied] += chain.surplus(change[occupied])
            return forces.take(cells.cell)

        inner = (cells.first > occupied[0]) & (cells.stop <= occupied[-1])
        return Expansion(gradient, solve, surplus if chain.surplus or inner.any() else None)

    def curves(self, x: Array) -> tuple[Curve, ...]:
        return (mass_curve(self.cells.atoms, x),)

    def unplaced(self, curve: Curve, gradients: Array) -> Curve:
        """`curve`, with one mass for each cell whose atoms are alike to all `gradients`, and none that is zero."""
        cells, count = self.cells, len(curve.time)
        cell = cells.cell[:count]
        last = np.bincount(cell).cumsum()[cell] - 1
        differs = ~np.isclose(gradients[:, :count], gradients[:, last], rtol=1e-12, atol=0).all(axis=0)
        alike = np.bincount(cell, differs)[cell] == 0
        mass = np.where(alike, np.bincount(cell, curve.mass)[cell], curve.mass)
        kept = (~alike | (last == np.arange(count))) & (mass != 0)
        merged = mass_curve(replace(cells.atoms, time=curve.time[kept]), append(mass[kept], curve.leftover))
        return replace(merged, left=np.where(alike, cells.left[cell], curve.time)[kept])
