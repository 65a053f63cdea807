"""The F-form of interval-censored data, as a chart.

The mass of an innermost interval, or cell, may lie anywhere in it, so the cell has *atoms* at several places.
Some masses are zero at a maximum, and moving mass between a cell's atoms costs nothing. A few imaginary events at each
such atom keep it positive and the likelihood strictly concave; they fade away through the chart's warm-ups.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from likelihoods.arrays import Array, append, prepend, tail_sums
from likelihoods.charts.chain import chain_expansion
from likelihoods.charts.chart import Chart, Expansion
from likelihoods.charts.masses import Simplex
from likelihoods.curves.curve import Curve, mass_curve
from likelihoods.curves.places import Knots, places
from likelihoods.data.cells import IntervalTable
from likelihoods.data.tables import EventTable


@dataclass(frozen=True, eq=False)
class Cells:
    """The rows of an `IntervalTable`, sorted by what they add to the information. Joint j is before cell j."""

    atoms: EventTable
    left: Array
    starts: Array
    """The first atom of each cell."""
    sizes: Array
    """The number of atoms in each."""
    own: Array
    """For each cell, the weight of the rows that cover it alone."""
    first: Array
    stop: Array
    weights: Array
    """Those of the other rows, and with a negative sign those of the entries."""

    @classmethod
    def of(cls, table: IntervalTable, knots: Knots) -> Self:
        count = len(table.right)
        time = places(table.left, table.right, knots)
        stops = time.searchsorted(table.right) + 1
        sizes = np.diff(prepend(0, stops))
        starts = stops - sizes
        atoms = EventTable(time[time < np.inf], None, None, table.last_time, np.bool_(table.open_ended))

        alone = table.stop - table.first == 1
        own = np.bincount(table.first[alone], table.weights[alone], count)
        keys, weights = (table.first * (count + 1) + table.stop)[~alone], table.weights[~alone]
        if table.entering is not None:
            keys, weights = np.r_[keys, np.arange(count) * (count + 1) + count], np.r_[weights, -table.entering]
        keys, run = np.unique(keys, return_inverse=True)
        first, stop, weights = keys // (count + 1), keys % (count + 1), np.bincount(run, weights)
        # The last cell's survival is its mass, so its entries offset its own rows.
        own[-1] += weights[first == count - 1].sum()
        kept = (weights != 0) & (first < count - 1) & (stop - first < count)
        return cls(atoms, table.left, starts, sizes, own, first[kept], stop[kept], weights[kept])

    def spans(self, x: Array) -> Array:
        """The number of entries of `x` in each cell."""
        return np.diff(append(self.starts, len(x)))

    def totals(self, x: Array) -> Array:
        """The sum over each cell's atoms. Data with no infinite cell have a leftover of zero, which joins the last."""
        return np.add.reduceat(x, self.starts, axis=-1)

    def chances(self, masses: Array) -> Array:
        """The total of `masses` in each row, from whichever end keeps more digits."""
        heads, tails = prepend(0.0, masses).cumsum(), tail_sums(append(masses, 0.0))
        through, beyond = heads[self.stop], tails[self.first]
        return np.where(through < beyond, through - heads[self.first], beyond - tails[self.stop])

    def at_joints(self, at_first: Array, at_stop: Array) -> Array:
        size = len(self.own) + 1
        return np.bincount(self.first, at_first, size) + np.bincount(self.stop, at_stop, size)


@dataclass(frozen=True, eq=False)
class IntervalMasses(Simplex):
    """Σ w log P(left < X ≤ right) − Σ w log S(entry), with `imagined` events at each atom."""

    cells: Cells
    imagined: Array
    maximum: Array
    earlier: tuple["IntervalMasses", ...] = ()

    @property
    def concave(self) -> bool:
        return (self.cells.weights > 0).all()

    def steadied(self) -> Chart:
        first = (*self.earlier, self)[0]
        return replace(first, cells=replace(self.cells, weights=self.cells.weights.clip(min=0)))

    @property
    def warm_ups(self) -> tuple[Chart, ...]:
        return self.earlier

    def terms(self, x: Array) -> Array:
        masses, cells = self.cells.totals(x) / x.sum(), self.cells
        atoms = self.imagined * np.log(x + (self.imagined == 0))
        return np.concatenate([cells.own * np.log(masses), cells.weights * np.log(cells.chances(masses)), atoms])

    def expand(self, x: Array, extra: Array | None = None) -> Expansion:
        cells, masses = self.cells, self.cells.totals(x)
        sizes, chances = cells.spans(x), cells.chances(masses)
        pull = cells.weights / chances
        gradient = (cells.own / masses + cells.at_joints(pull, -pull).cumsum()[:-1]).repeat(sizes)
        gradient += self.imagined / (x + (x == 0))

        # A row ties its two joints together. The stand-in ties each to the ground, which keeps it a chain.
        tie, squares = pull / chances, cells.totals(x * x)
        compliance = 1 / (cells.own / masses**2 + self.imagined[cells.starts] / squares)
        chain = chain_expansion(None, compliance, cells.at_joints(tie, tie)[1:-1], masses, self.concave)
        shares, slack = x * x / squares.repeat(sizes), x * x * (self.imagined > 0) / (self.imagined + 1e-300)
        heaviest = np.maximum.reduceat(
            np.arange(len(x)) * (x == np.maximum.reduceat(x, cells.starts).repeat(sizes)), cells.starts
        )

        def solve(forces: Array) -> Array:
            # Mass flows almost freely within a cell, so round-off must spare the force on its heaviest atom.
            uneven = forces - forces[:, heaviest].repeat(sizes, axis=1)
            average = cells.totals(uneven * shares)
            steps = chain.solve(forces[:, heaviest] + average).repeat(sizes, axis=1) * shares
            return steps + slack * (uneven - average.repeat(sizes, axis=1))

        def surplus(step: Array) -> Array:
            change = cells.totals(step)
            shifts = np.r_[0.0, tail_sums(change[1:]), 0.0]
            forces = prepend(0.0, cells.at_joints(tie * shifts[cells.stop], tie * shifts[cells.first])[1:-1]).cumsum()
            return (forces + (chain.surplus(change) if chain.surplus else 0)).repeat(sizes)

        inner = (cells.first > 0) & (cells.stop < len(masses))
        return Expansion(gradient, solve, surplus if chain.surplus or inner.any() else None)

    def curves(self, x: Array) -> tuple[Curve, ...]:
        return (mass_curve(self.cells.atoms, x),)

    def unplaced(self, curve: Curve, gradients: Array) -> Curve:
        """`curve`, with one mass for each cell whose atoms are alike to all `gradients`."""
        cells, count = self.cells, len(curve.time)
        cell = np.arange(len(cells.sizes)).repeat(cells.sizes)[:count]
        last = (cells.starts + cells.sizes - 1)[cell]
        differs = ~np.isclose(gradients[:, :count], gradients[:, last], rtol=1e-12, atol=0).all(axis=0)
        alike = np.bincount(cell, differs)[cell] == 0
        kept = ~alike | (last == np.arange(count))
        mass = np.where(alike, np.bincount(cell, curve.mass)[cell], curve.mass)[kept]
        merged = mass_curve(replace(cells.atoms, time=curve.time[kept]), append(mass, curve.leftover))
        return replace(merged, left=np.where(alike, cells.left[cell], curve.time)[kept])
