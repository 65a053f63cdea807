"""The proportional-hazards family whose baseline is constant between given times."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from likelihoods.arrays import Array, ArrayLike, Number, check_size, namespace, prepend, pytree, traced
from likelihoods.data.columns import check_rows, numbers
from likelihoods.data.intervals import IntervalData
from likelihoods.data.observations import CensoredData
from likelihoods.data.ties import count_before, earliest_tie
from likelihoods.models.parameters import Point
from likelihoods.regression.contributions import Rows
from likelihoods.regression.design import Design
from likelihoods.regression.distributions import log_chance
from likelihoods.regression.existence import require_maximum
from likelihoods.regression.families import INTERCEPT, Family, Solution, design_for, with_intercept
from likelihoods.regression.likelihood import RegressionLikelihood, RegressionModel, quoted
from likelihoods.regression.log_time_model import FURTHEST
from likelihoods.regression.maximum import standard_maximum
from likelihoods.status import Status, refuse_traced, require, worst


@pytree
class _Exposure:
    """Each subject's time in each piece, with a row for each piece."""

    columns: Array
    weights: Array
    time: Array

    def shares(self, parameters: Array) -> Array:
        """The cumulative hazard in each piece."""
        xp, count = namespace(parameters, self.columns, self.time, self.weights), len(self.columns)
        log_rate = -parameters[:count] @ self.columns
        if traced(self.weights):
            log_rate = xp.where(self.weights == 0, log_rate.clip(-FURTHEST, FURTHEST), log_rate)
        shares = self.time * xp.exp(log_rate)
        shares *= xp.exp(-prepend(0.0, parameters[count:]))[:, None]
        return shares

    def moments(self, shares: Array, weights: Array) -> tuple[Array, Array]:
        """The gradient of −Σ weights · H, and its information."""
        xp, later = namespace(shares, weights), shares[1:]
        weighted, totals = self.columns * weights, later @ weights
        cross, weighted = weighted @ later.T, weighted * shares.sum(0)
        information = xp.block([[weighted @ self.columns.T, cross], [cross.T, xp.diag(totals)]])
        return xp.concatenate([weighted.sum(1), totals]), information


@pytree
class _PiecewiseModel(RegressionModel):
    events: Array
    """Σ δ log h is minus this times the parameters."""
    survived: _Exposure
    windows: _Exposure | None

    @property
    def concave(self) -> bool:
        return self.windows is None

    def expand(self, parameters: Array) -> Point:
        shares, weights = self.survived.shares(parameters), self.survived.weights
        gradient, information = self.survived.moments(shares, weights)
        value, gradient = -self.events @ parameters - (shares @ weights).sum(), gradient - self.events
        if self.windows is None:
            return Point(value, gradient, information)
        shares, weights = self.windows.shares(parameters), self.windows.weights
        xp, total = namespace(shares, weights), shares.sum(0)
        odds = total * xp.exp(-total) / -xp.expm1(-total)
        first, second = self.windows.moments(shares / total, -weights * odds)
        slopes = xp.concatenate([self.windows.columns, shares[1:] / total])
        second = second + (slopes * (weights * odds * (odds + total))) @ slopes.T
        return Point(value + weights @ log_chance(total), gradient + first, information + second)


@dataclass(frozen=True)
class PiecewiseExponential(Family):
    """The family that `piecewise_exponential` makes."""

    breaks: tuple[float, ...]

    @property
    def pieces(self) -> tuple[str, ...]:
        return tuple(f"({start:.12g}, {end:.12g}]" for start, end in pairwise([0, *self.breaks, np.inf]))

    def names(self, covariates: tuple[str, ...]) -> tuple[str, ...]:
        return INTERCEPT, *covariates, *self.pieces[1:]

    def read(self, data: CensoredData | IntervalData, covariates: Any, formula: str | None) -> tuple[Rows, Design]:
        rows = Rows.of(data)
        return rows, design_for(rows, covariates, formula)

    def model(self, rows: Rows, design: Design, origin: Array, unit: Array) -> _PiecewiseModel:
        return self._model(rows, with_intercept(design.columns))[0]

    def solve(self, rows: Rows, design: Design) -> Solution:
        columns = with_intercept(design.columns)
        require_maximum(rows.contributions(columns), design.names, free_scale=False)
        model, events, exposure = self._model(rows, columns)
        status = worst(
            require((events > 0).all(), Status.UNIDENTIFIED, lambda: self._empty(events, "has no events")),
            require((exposure > 0).all(), Status.UNIDENTIFIED, lambda: self._empty(exposure, "has no time at risk")),
        )
        xp = namespace(events, exposure)
        means = xp.log(exposure / events)
        start = xp.concatenate([means[:1], np.zeros(len(design.names)), means[1:] - means[0]])
        likelihood, names = RegressionLikelihood(model), self.names(design.names)
        parameters, point, found = standard_maximum(likelihood, model.domain(len(start)), start, rows.weights.max())
        status = worst(rows.status, design.status, status, found.status(partial(quoted, names), _TOO_FINE))
        return Solution(model, parameters, point, found.steps, status)

    def hazards(self, fitted: Array, columns: Array, time: Array) -> tuple[Array, Array]:
        rates, xp = self._rates(fitted, columns), namespace(fitted, columns, time)
        rate = xp.asarray(rates)[:, count_before(np.array(self.breaks), time)]
        return rates @ self._time_in_pieces(0.0, time), rate * (time >= 0)

    def inverse(self, fitted: Array, columns: Array, cumulative: Array) -> Array:
        rates, lengths = self._rates(fitted, columns)[..., None], np.diff([0, *self.breaks, np.inf])[:, None]
        xp = namespace(rates, cumulative)
        before = xp.concatenate([0 * rates[:, :1], (rates[:, :-1] * lengths[:-1]).cumsum(1)], axis=1)
        return ((cumulative - before) / rates).clip(0, lengths).sum(1)

    def _rates(self, fitted: Array, columns: Array) -> Array:
        count = len(columns) + 1
        location = fitted[:count] @ with_intercept(columns)
        return namespace(location).exp(-location[:, None] - prepend(0.0, fitted[count:]))

    def _time_in_pieces(self, start: Number, end: Array) -> Array:
        check_size("the time in each piece", len(self.breaks) + 1, np.size(end))
        xp, edges = namespace(start, end), np.array([0, *self.breaks, np.inf])[:, None]
        if xp is np:
            return (np.minimum(end, edges[1:]) - np.maximum(start, edges[:-1])).clip(min=0)
        # A time on a break moves within the piece that it ends, where `minimum` would share its derivative out.
        length = xp.where(end <= edges[1:], end, edges[1:]) - xp.where(start > edges[:-1], start, edges[:-1])
        return xp.where(length > 0, length, 0)

    def _model(self, rows: Rows, columns: Array) -> tuple[_PiecewiseModel, Array, Array]:
        """The model, and roughly the events and the time at risk in each piece."""
        xp, counted = namespace(columns, rows.left, rows.weights), rows.counted
        start, end = 0.0 if rows.entry is None else rows.entry, xp.where(counted, rows.left, 0)
        survived = _Exposure(columns * counted, rows.weights, self._time_in_pieces(start, end))
        exact, piece = rows.weights * rows.exact, count_before(np.array(self.breaks), end)
        events = (piece == np.arange(len(self.pieces))[:, None]) @ exact
        model = _PiecewiseModel(xp.concatenate([columns @ exact, events[1:]]), survived, None)
        exposure = survived.time @ rows.weights
        if not (terms := rows.contributions(columns).windows):
            return model, events, exposure
        time = self._time_in_pieces(xp.where(terms.closed, terms.left, 0), terms.time)
        # A window that only touches a piece, by round-off, is no evidence of an event there.
        reaching = np.array([0, *self.breaks])[:, None] < earliest_tie(terms.time)
        events = events + (time * reaching / time.sum(0)) @ terms.weights
        windows = _Exposure(terms.columns, terms.weights, time)
        return replace(model, windows=windows), events, exposure + time @ terms.weights / 2

    def _empty(self, totals: Array, lack: str) -> str:
        piece = self.pieces[totals.argmin()]
        return f"the likelihood has no maximum: the piece {piece} {lack}, so it is monotone there. Use fewer breaks"


def piecewise_exponential(breaks: ArrayLike) -> PiecewiseExponential:
    """The family whose hazard is exp(−xβ − αₖ) on the k-th of (0, b₁], (b₁, b₂], ..., (bₖ, ∞), for `parametric`.

    The first α is zero, and the others follow β in `.coef`. As for the exponential, which has no breaks,
    a positive coefficient means a longer life.

    >>> fit = lk.parametric(lk.parse("1, 2, 3+, 6"), piecewise_exponential([2]))
    >>> fit.hazard([1, 5]).round(3)
    array([0.286, 0.2  ])
    """
    refuse_traced("piecewise_exponential", breaks)
    times = np.atleast_1d(numbers("breaks", breaks))
    ascending = (times > prepend(0.0, times)[:-1]) & (times < np.inf)
    check_rows("breaks", times, ascending, "give positive, finite times in ascending order, without 0 and inf")
    return PiecewiseExponential(tuple(times.tolist()))


_TOO_FINE = "The data do not determine a positive hazard in every piece: use fewer breaks"
