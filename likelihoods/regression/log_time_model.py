"""The log likelihood of log T = xβ + σ·error, to second order."""

from dataclasses import field, replace
from typing import NamedTuple, Self

import numpy as np

from likelihoods.arrays import STATIC, Array, append, namespace, pytree
from likelihoods.regression.ascent import Point
from likelihoods.regression.laws import EXTREME, Law, log_chance
from likelihoods.regression.spells import Spells, Terms

NARROW = 1e-5
"""A window over which log f changes by less than this has the chance f times its width, to a relative 1e-11."""
FURTHEST = 200.0
"""The error of a row of weight zero is taken to be no larger than this, so that its terms stay finite."""


class _Change(NamedTuple):
    """Each term, and its derivatives as z becomes z(1 + stretch) + shift."""

    value: Array
    shift: Array
    stretch: Array
    shift_shift: Array
    shift_stretch: Array
    stretch_stretch: Array


@pytree
class LogTimeModel:
    """The parameters are β and, if it is free, log σ, for the standardised log times in `spells`."""

    spells: Spells
    width: Array
    """Of each window, which its two ends would give with fewer digits."""
    constant: Array
    """The logarithm of the Jacobian from standardised log time to time, summed over the exact times."""
    law: Law = field(metadata=STATIC)
    free_scale: bool = field(metadata=STATIC)

    @classmethod
    def of(cls, spells: Spells, law: Law, free_scale: bool) -> Self:
        log, width, constant = namespace(*(terms.time for terms in spells if terms)).log, None, 0.0
        exits, entries, windows = (terms and replace(terms, time=log(terms.time)) for terms in spells)
        if exits:
            constant = -(exits.weights * exits.event) @ exits.time
        if windows and spells.windows:
            width = namespace(windows.time).log1p((spells.windows.time - windows.left) / windows.left)
            windows = replace(windows, left=log(windows.left))
        return cls(Spells(exits, entries, windows), width, constant, law, free_scale)

    def standardised(self, coefficients: Array, scale: Array) -> Self:
        """The same likelihood, with its origin at `coefficients` and `scale` as its unit."""

        def moved(terms: Terms) -> Terms:
            centre, shrink = coefficients @ terms.columns, 1 / scale
            left = None if terms.left is None else (terms.left - centre) * shrink
            return replace(terms, time=(terms.time - centre) * shrink, left=left)

        exits, width = self.spells.exits, None if self.width is None else self.width / scale
        constant = self.constant - (exits.weights @ exits.event if exits else 0) * namespace(scale).log(scale)
        spells = Spells(*(terms and moved(terms) for terms in self.spells))
        return replace(self, spells=spells, width=width, constant=constant)

    def expand(self, parameters: Array) -> Point:
        point = self.concave(parameters)
        return damped(point) if self.free_scale else point

    def concave(self, parameters: Array) -> Point:
        """The expansion with the information of (β/σ, 1/σ), in which all but the entries' terms are concave."""
        arrays = (array for terms in self.spells if terms for array in (terms.time, terms.weights))
        xp = namespace(parameters, self.constant, *arrays)
        coefficients, log_scale = (parameters[:-1], parameters[-1]) if self.free_scale else (parameters, 0.0)
        precision, (exits, entries, windows) = xp.exp(-log_scale), self.spells

        def error(terms: Terms) -> Array:
            z = (terms.time - coefficients @ terms.columns) * precision
            return z if xp is np else xp.where(terms.weights == 0, z.clip(-FURTHEST, FURTHEST), z)

        points = []
        with np.errstate(all="ignore"):
            if exits:
                points.append(_total(self._at(error(exits), exits.event, log_scale), exits, exits.weights))
            if entries:
                points.append(_total(self._at(error(entries), False, 0.0), entries, -entries.weights))
            if windows:
                change = self._within(error(windows), self.width * precision, windows.closed)
                points.append(_total(change, windows, windows.weights))
        value, gradient, information = (sum(parts[1:], parts[0]) for parts in zip(*points, strict=True))
        size = len(parameters)
        slopes = -append(precision * np.ones(len(coefficients)), 1.0)[:size]
        information = information[:size, :size] * slopes * slopes[:, None]
        return Point(value + self.constant, gradient[:size] * slopes, information)

    def _at(self, z: Array, event: Array, log_scale: Array) -> _Change:
        """δ log(h/σ) − H."""
        cumulative, rate, log, slope, curvature = self.law.hazard(z)
        event = 1.0 * event
        first, second = event * slope - rate, event * curvature - rate * slope
        cross = second * z
        return _Change(
            event * (log - log_scale) - cumulative, first, first * z + event, second, cross, cross * z - event
        )

    def _within(self, right: Array, width: Array, closed: Array) -> _Change:
        """log(F(right) − F(right − width)), or log F(right) where the window is not `closed`."""
        xp = namespace(right, width, closed)
        if xp is not np:
            # An end at which S underflows might as well be nearer, where the hazard has a finite derivative.
            beyond = (right - width < FURTHEST / 2) & (right > FURTHEST) & (self.law == EXTREME)
            right, width = xp.where(beyond, FURTHEST, right), xp.where(beyond, FURTHEST - (right - width), width)
        left = right - width
        ends, below = (self.law.hazard(left), self.law.hazard(right)), self.law.log_cdf(right)
        narrow = closed & (width * (1 + abs(ends[1].slope - ends[1].rate)) < NARROW)
        # The choices come before the logarithm, where one that is not taken would spoil the derivative.
        upper = closed & (left > 0)
        gap = xp.where(upper, ends[1].cumulative - ends[0].cumulative, below - self.law.log_cdf(left))
        value = log_chance(xp.where(closed & ~narrow, gap, np.inf)) + xp.where(upper, -ends[0].cumulative, below)

        # The density at each end as a signed share of the chance, and the same for the density's slope.
        low, high = (sign * xp.exp(end.log - end.cumulative - value) for sign, end in zip((-1, 1), ends, strict=True))
        low = xp.where(closed, low, 0)
        falls, rises = (xp.where(f == 0, 0, f * (e.slope - e.rate)) for f, e in zip((low, high), ends, strict=True))
        shift, stretch = low + high, low * left + high * right
        wide = _Change(
            value,
            shift,
            stretch,
            falls + rises - shift**2,
            falls * left + rises * right - shift * stretch,
            falls * left**2 + rises * right**2 - stretch**2,
        )
        if xp is np and not narrow.any():
            return wide
        middle = self._at(xp.where(narrow, right - width / 2, 0), True, -xp.log(xp.where(narrow, width, 1)))
        return _Change(*(xp.where(narrow, *pair) for pair in zip(middle, wide, strict=True)))


def _total(change: _Change, terms: Terms, weights: Array) -> Point:
    """The sum of the terms, to second order in a shift along each column and in the stretch."""
    xp, columns = namespace(change.value, weights), terms.columns
    gradient = append(columns @ (weights * change.shift), weights @ change.stretch)
    edge = append(columns @ (weights * change.shift_stretch), weights @ change.stretch_stretch)
    block = xp.concatenate([(columns * (weights * change.shift_shift)) @ columns.T, edge[None, :-1]])
    return Point(weights @ change.value, gradient, -xp.concatenate([block, edge[:, None]], axis=1))


def damped(point: Point) -> Point:
    """`point` with more information in log σ, its last parameter, so that no step takes 1/σ through zero."""
    last = np.eye(len(point.gradient))[-1]
    return point._replace(information=point.information + abs(point.gradient[-1]) * last * last[:, None])
