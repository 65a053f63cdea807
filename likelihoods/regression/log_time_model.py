"""The log likelihood of log T = xβ + σ·error, to second order."""

from dataclasses import field, replace
from typing import NamedTuple, Self

import numpy as np

from likelihoods.arrays import STATIC, Array, Flag, Number, append, namespace, pytree, traced
from likelihoods.models.parameters import Point
from likelihoods.regression.contributions import Contributions, Terms
from likelihoods.regression.distributions import EXTREME, Distribution, log_chance
from likelihoods.regression.likelihood import RegressionModel
from likelihoods.tolerances import NARROW_WINDOW

FURTHEST = 200.0
"""The error of a row of weight zero is taken to be no larger than this, so that its terms stay finite."""


class _Change(NamedTuple):
    """Each term, and its derivatives as z becomes z + shift + stretch × log time."""

    value: Array
    shift: Array
    stretch: Array
    shift_shift: Array
    shift_stretch: Array
    stretch_stretch: Array


@pytree
class LogTimeModel(RegressionModel):
    """The parameters are β/σ and, if it is free, 1/σ, in which all but the entries' terms are concave.

    The log times in `contributions` are standardised.
    """

    contributions: Contributions
    width: Array | None
    """Of each window, which its two ends would give with fewer digits."""
    constant: Number
    """The logarithm of the Jacobian from standardised log time to time, summed over the exact times."""
    distribution: Distribution = field(metadata=STATIC)
    free_scale: bool = field(metadata=STATIC)

    @classmethod
    def of(cls, contributions: Contributions, distribution: Distribution, free_scale: bool) -> Self:
        log, width, constant = namespace(*(terms.time for terms in contributions if terms)).log, None, 0.0
        exits, entries, windows = (terms and replace(terms, time=log(terms.time)) for terms in contributions)
        if exits:
            constant = -(exits.weights * exits.event) @ exits.time
        if windows and contributions.windows:
            width = namespace(windows.time).log1p((contributions.windows.time - windows.left) / windows.left)
            windows = replace(windows, left=log(windows.left))
        return cls(Contributions(exits, entries, windows), width, constant, distribution, free_scale)

    def recentred(self, coefficients: Array, scale: Number) -> Self:
        """The same likelihood, with its origin at `coefficients` and `scale` as its unit."""

        def moved(terms: Terms) -> Terms:
            centre, shrink = coefficients @ terms.columns, 1 / scale
            left = None if terms.left is None else (terms.left - centre) * shrink
            return replace(terms, time=(terms.time - centre) * shrink, left=left)

        exits, width = self.contributions.exits, None if self.width is None else self.width / scale
        constant = self.constant - (exits.weights @ exits.event if exits else 0) * namespace(scale).log(scale)
        contributions = Contributions(*(terms and moved(terms) for terms in self.contributions))
        return replace(self, contributions=contributions, width=width, constant=constant)

    @property
    def bounds_scale(self) -> bool:
        exits, _, windows = self.contributions
        if windows is None or not self.free_scale or traced(windows):
            return windows is None or not self.free_scale
        return bool(windows.weights @ windows.closed or (exits and exits.weights @ exits.event))

    @property
    def concave(self) -> bool:
        return self.contributions.entries is None

    @property
    def late_entry(self) -> bool:
        return self.free_scale and self.contributions.entries is not None

    def expand(self, parameters: Array) -> Point:
        arrays = (array for terms in self.contributions if terms for array in (terms.time, terms.weights))
        xp = namespace(parameters, self.constant, *arrays)
        slopes, precision = (parameters[:-1], parameters[-1]) if self.free_scale else (parameters, 1.0)
        exits, entries, windows = self.contributions

        def error(terms: Terms) -> Array:
            z = terms.time * precision - slopes @ terms.columns
            return z if xp is np else xp.where(terms.weights == 0, z.clip(-FURTHEST, FURTHEST), z)

        points = []
        with np.errstate(all="ignore"):
            if exits:
                points.append(_total(self._at(error(exits), exits.time, exits.event, precision), exits, exits.weights))
            if entries:
                points.append(_total(self._at(error(entries), entries.time, False, 1.0), entries, -entries.weights))
            if windows:
                points.append(_total(self._within(error(windows), windows, precision), windows, windows.weights))
        value, gradient, information = (sum(parts[1:], parts[0]) for parts in zip(*points, strict=True))
        size = len(parameters)
        return Point(value + self.constant, gradient[:size], information[:size, :size])

    def _at(self, z: Array, time: Array, event: Flag | bool, precision: Number) -> _Change:
        """δ log(h/σ) − H."""
        cumulative, rate, log, slope, curvature = self.distribution.hazard(z)
        seen = 1.0 * event
        first, second = seen * slope - rate, seen * curvature - rate * slope
        cross, scale = second * time, seen / precision
        value = seen * (log + namespace(precision).log(precision)) - cumulative
        return _Change(value, first, first * time + scale, second, cross, cross * time - scale / precision)

    def _within(self, right: Array, windows: Terms, precision: Number) -> _Change:
        """log(F(right) − F(left)), or log F(right) where the window is not closed."""
        assert self.width is not None
        assert windows.left is not None
        width, closed, start, end = self.width * precision, windows.closed, windows.left, windows.time
        xp = namespace(right, width, closed)
        if xp is not np:
            # An end at which S underflows might as well be nearer, where the hazard has a finite derivative.
            beyond = (right - width < FURTHEST / 2) & (right > FURTHEST) & (self.distribution == EXTREME)
            right, width = xp.where(beyond, FURTHEST, right), xp.where(beyond, FURTHEST - (right - width), width)
        left = right - width
        ends = self.distribution.hazard(left), self.distribution.hazard(right)
        below = self.distribution.log_cdf(right)
        narrow = closed & (width * (1 + abs(ends[1].slope - ends[1].rate)) < NARROW_WINDOW)
        # The choices come before the logarithm, where one that is not taken would spoil the derivative.
        upper = closed & (left > 0)
        gap = xp.where(upper, ends[1].cumulative - ends[0].cumulative, below - self.distribution.log_cdf(left))
        value = log_chance(xp.where(closed & ~narrow, gap, np.inf)) + xp.where(upper, -ends[0].cumulative, below)

        # The density at each end as a signed share of the chance, and the same for the density's slope.
        low, high = (sign * xp.exp(e.log - e.cumulative - value) for sign, e in zip((-1, 1), ends, strict=True))
        low = xp.where(closed, low, 0)
        falls, rises = (xp.where(f == 0, 0, f * (e.slope - e.rate)) for f, e in zip((low, high), ends, strict=True))
        shift, stretch = low + high, low * start + high * end
        wide = _Change(
            value,
            shift,
            stretch,
            falls + rises - shift**2,
            falls * start + rises * end - shift * stretch,
            falls * start**2 + rises * end**2 - stretch**2,
        )
        if xp is np and not narrow.any():
            return wide
        middle = self._at(xp.where(narrow, right - width / 2, 0), (start + end) / 2, True, precision)
        middle = middle._replace(value=middle.value + xp.log(xp.where(narrow, self.width, 1)))
        return _Change(*(xp.where(narrow, *pair) for pair in zip(middle, wide, strict=True)))


def _total(change: _Change, terms: Terms, weights: Array) -> Point:
    """The sum of the terms, to second order in β/σ, which shifts z down, and in 1/σ."""
    xp, columns = namespace(change.value, weights), terms.columns
    gradient = append(-(columns @ (weights * change.shift)), weights @ change.stretch)
    edge = append(-(columns @ (weights * change.shift_stretch)), weights @ change.stretch_stretch)
    block = xp.concatenate([(columns * (weights * change.shift_shift)) @ columns.T, edge[None, :-1]])
    return Point(weights @ change.value, gradient, -xp.concatenate([block, edge[:, None]], axis=1))
