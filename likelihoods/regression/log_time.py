"""The families in which log time is a linear predictor plus a scaled error, as in R's `survreg`."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from likelihoods.arrays import Array, Flag, Number, append, fixed, join, namespace, while_loop
from likelihoods.data.intervals import IntervalData
from likelihoods.data.observations import CensoredData
from likelihoods.models.maximum import Found
from likelihoods.regression.contributions import Contributions, Rows
from likelihoods.regression.design import Design
from likelihoods.regression.distributions import EXTREME, LOGISTIC, NORMAL, Distribution
from likelihoods.regression.existence import VANISHING_SCALE, require_maximum
from likelihoods.regression.families import INTERCEPT, Family, Solution, design_for, with_intercept
from likelihoods.regression.likelihood import RegressionLikelihood, inverted, quoted
from likelihoods.regression.log_time_model import LogTimeModel
from likelihoods.regression.maximum import standard_maximum
from likelihoods.status import Status, require, worst
from likelihoods.tolerances import TIE_TOLERANCE

LOG_SCALE = "log(scale)"
VAST = 20.0
"""A search that fails with the scale this many times the spread of the log times may be on its way to infinity."""
SHRUNK = 1e-3
VANISHING = TIE_TOLERANCE / 10
"""A scale this small cannot be told from ties."""


@dataclass(frozen=True)
class LogTime(Family):
    """log T = xβ + σ·error. The scale σ is one unless it is free."""

    distribution: Distribution
    free_scale: bool = True

    def names(self, covariates: tuple[str, ...]) -> tuple[str, ...]:
        return (INTERCEPT, *covariates) + (LOG_SCALE,) * self.free_scale

    def read(self, data: CensoredData | IntervalData, covariates: Any, formula: str | None) -> tuple[Rows, Design]:
        rows = Rows.of(data, logarithm=True)
        return rows, design_for(rows, covariates, formula)

    def model(self, rows: Rows, design: Design, origin: Array, unit: Array) -> LogTimeModel:
        contributions = rows.contributions(with_intercept(design.columns))
        return LogTimeModel.of(contributions, self.distribution, self.free_scale).recentred(*self._split(origin))

    def solve(self, rows: Rows, design: Design) -> Solution:
        contributions, names = rows.contributions(with_intercept(design.columns)), self.names(design.names)
        require_maximum(contributions, design.names, free_scale=self.free_scale)
        model, size = LogTimeModel.of(contributions, self.distribution, self.free_scale), len(names)
        (start, spread), standard = self._start(model.contributions), np.eye(size)[-1] * self.free_scale

        def advance(last: _Search) -> _Search:
            likelihood = RegressionLikelihood(model.recentred(last.coefficients, last.scale))
            parameters, _, found = standard_maximum(likelihood, model.domain(size), standard, rows.weights.max())
            shift, growth = self._split(model.coefficients(parameters))
            # Far from the origin, β/σ and 1/σ are collinear. So a search that shrinks the scale so far is repeated.
            again = (growth < SHRUNK) & (last.scale * growth > VANISHING)
            found = found._replace(steps=last.found.steps + found.steps)
            return _Search(last.coefficients + last.scale * shift, last.scale * growth, found, np.True_ & again)

        none, xp = np.zeros(size, bool), namespace(start)
        first = _Search(start, xp.asarray(spread, float), Found(0, np.False_, none, none), xp.ones((), bool))
        with np.errstate(all="ignore"):
            coefficients, scale, found, _ = while_loop(lambda last: last.again, advance, first)
        lost = found.unbounded.any() | found.undetermined.any() | ~found.converged
        spreading = lost & self.free_scale & (found.unbounded[-1] & (scale > spread) | (scale > VAST * spread))
        status = worst(
            rows.status,
            design.status,
            require(~(scale <= VANISHING), Status.UNIDENTIFIED, lambda: VANISHING_SCALE),
            require(~spreading, Status.UNIDENTIFIED, lambda: _SPREADING),
            found.status(partial(quoted, names), _LATE),
        )
        # Profiles start from the maximum, with the fitted scale as their unit.
        model = model.recentred(coefficients, scale)
        origin, unit = append(coefficients, xp.log(scale))[:size], append(scale * np.ones(len(start)), 1.0)[:size]
        return Solution(model, standard, model.expand(standard), found.steps, status, origin, unit)

    def hazards(self, fitted: Array, columns: Array, time: Array) -> tuple[Array, Array]:
        (location, scale), xp = self._location(fitted, columns), namespace(fitted, columns, time)
        # The limits at the ends are those of a log time that is huge but finite.
        inside = (time > 0) & (time < np.inf)
        log_time = xp.where(inside, xp.log(xp.where(inside, time, 1)), xp.where(time > 0, 1e100, -1e100))
        # They have no derivative, and must not spoil those at other times.
        if xp is not np:
            location, scale = (xp.where(inside, each, fixed(each)) for each in (location, scale))
        z = (log_time - location) / scale
        hazard = self.distribution.hazard(z)
        # log h − log t, in an order that keeps the exponential's constant hazard at the ends.
        log_rate = (
            log_time * (1 / scale - 1) - location / scale if self.distribution == EXTREME else hazard.log - log_time
        )
        return xp.where(time == np.inf, np.inf, hazard.cumulative), xp.where(time < 0, 0, xp.exp(log_rate) / scale)

    def inverse(self, fitted: Array, columns: Array, cumulative: Array) -> Array:
        location, scale = self._location(fitted, columns)
        return namespace(location, cumulative).exp(location + scale * self.distribution.inverse(cumulative))

    def _split(self, parameters: Array) -> tuple[Array, Number]:
        """The coefficients and the scale."""
        return (parameters[:-1], namespace(parameters).exp(parameters[-1])) if self.free_scale else (parameters, 1.0)

    def _location(self, fitted: Array, columns: Array) -> tuple[Array, Number]:
        coefficients, scale = self._split(fitted)
        return (coefficients @ with_intercept(columns))[:, None], scale

    def _start(self, contributions: Contributions) -> tuple[Array, Number]:
        """Least squares on the log times, with a scale and an intercept that leave no row far out in a tail."""
        observed = contributions.observed
        columns, weights = join([terms.columns for terms in observed]), join([terms.weights for terms in observed])
        time = join([terms.time if terms.left is None else (terms.time + terms.left) / 2 for terms in observed])
        xp, share = namespace(columns, weights, time), weights / weights.sum()
        weighted = columns * share
        slopes = inverted(weighted @ columns.T) @ (weighted @ time)
        residual, scale = (time - slopes @ columns) * (weights != 0), 1.0
        latest = residual.max()
        if self.free_scale:
            scale = xp.maximum((share @ residual**2) ** 0.5, latest / xp.log(len(time) + 2.0))
            scale = xp.where(scale > TIE_TOLERANCE, scale, 1.0)[()]
        exits = contributions.exits
        events = 1 - (exits.weights @ ~exits.event / weights.sum() if exits else 0)
        offset = latest + scale * xp.log(share @ xp.exp((residual - latest) / scale) / xp.maximum(events, 1e-9))
        return slopes + offset * np.eye(len(slopes))[0], scale


FAMILIES = {
    "exponential": LogTime(EXTREME, free_scale=False),
    "weibull": LogTime(EXTREME),
    "lognormal": LogTime(NORMAL),
    "loglogistic": LogTime(LOGISTIC),
}


class _Search(NamedTuple):
    """The coefficients and the scale so far."""

    coefficients: Array
    scale: Array
    found: Found
    again: Flag = np.True_


_SPREADING = (
    "the likelihood has no maximum: it rises as the scale goes to infinity, since events do not build up over time "
    "as this family needs. Fix the scale with the exponential family, or try another"
)
_LATE = "With delayed entry, the data may not say how many were lost before it: try another family"
