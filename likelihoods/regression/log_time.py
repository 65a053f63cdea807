"""The families in which log time is a linear predictor plus a scaled error, as in R's `survreg`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from likelihoods.arrays import Array, append, fixed, join, namespace, traced
from likelihoods.data.intervals import IntervalData
from likelihoods.data.observations import CensoredData
from likelihoods.data.ties import TIE_TOLERANCE
from likelihoods.regression.ascent import Ascent, Point, ascend, covariance_at, reached
from likelihoods.regression.design import Design
from likelihoods.regression.families import (
    INTERCEPT,
    Family,
    Mapped,
    Solution,
    ascend_in_units,
    design_for,
    persist,
    typical_weight,
    with_intercept,
)
from likelihoods.regression.laws import EXTREME, LOGISTIC, NORMAL, Law
from likelihoods.regression.log_time_model import LogTimeModel, damped
from likelihoods.regression.recession import VANISHING_SCALE, refuse_recession
from likelihoods.regression.spells import Rows, Spells
from likelihoods.status import Status, require, worst

LOG_SCALE = "log(scale)"
VAST = 20.0
"""A search that fails with the scale this many times the spread of the log times may be on its way to infinity."""
ENDLESS = 1e3
"""A profile that still rises here is taken to rise for ever: its slope is about to be lost in round-off."""


@dataclass(frozen=True)
class LogTime(Family):
    """log T = xβ + σ·error. The scale σ is one unless it is free."""

    law: Law
    free_scale: bool = True

    def names(self, covariates: tuple[str, ...]) -> tuple[str, ...]:
        return (INTERCEPT, *covariates) + (LOG_SCALE,) * self.free_scale

    def read(self, data: CensoredData | IntervalData, covariates: Any, formula: str | None) -> tuple[Rows, Design]:
        rows = Rows.of(data, logarithm=True)
        return rows, design_for(rows, covariates, formula)

    def model(self, rows: Rows, design: Design, fitted: Array, unit: Array) -> LogTimeModel:
        spells = rows.spells(with_intercept(design.columns))
        return LogTimeModel.of(spells, self.law, self.free_scale).standardised(*self._split(fitted))

    def solve(self, rows: Rows, design: Design) -> Solution:
        spells = rows.spells(with_intercept(design.columns))
        refuse_recession(spells, design.names, free_scale=self.free_scale)
        model = LogTimeModel.of(spells, self.law, self.free_scale)
        start, spread = self._start(model.spells)
        model = model.standardised(start, spread)
        found = _search(model, rows.weights)
        shift, growth = self._split(found.parameters)
        xp, coefficients, scale = namespace(shift), start + spread * shift, spread * growth
        status = _verdict(found, model, self.names(design.names), growth, scale)

        # Profiles start from the maximum, with the fitted scale as their unit.
        model, size = model.standardised(shift, growth), len(found.parameters)
        fitted, unit = append(coefficients, xp.log(scale))[:size], append(scale * np.ones(len(start)), 1.0)[:size]
        origin, status = np.zeros(size), worst(rows.status, design.status, status)
        return Solution(self, model, origin, model.expand(origin), found.steps, status, fitted, unit)

    def hazards(self, fitted: Array, columns: Array, time: Array) -> tuple[Array, Array]:
        (location, scale), xp = self._location(fitted, columns), namespace(fitted, columns, time)
        # The limits at the ends are those of a log time that is huge but finite.
        inside = (time > 0) & (time < np.inf)
        log_time = xp.where(inside, xp.log(xp.where(inside, time, 1)), xp.where(time > 0, 1e100, -1e100))
        # They have no derivative, and must not spoil those at other times.
        if xp is not np:
            location, scale = (xp.where(inside, each, fixed(each)) for each in (location, scale))
        z = (log_time - location) / scale
        hazard = self.law.hazard(z)
        # log h − log t, in an order that keeps the exponential's constant hazard at the ends.
        log_rate = log_time * (1 / scale - 1) - location / scale if self.law == EXTREME else hazard.log - log_time
        return xp.where(time == np.inf, np.inf, hazard.cumulative), xp.where(time < 0, 0, xp.exp(log_rate) / scale)

    def inverse(self, fitted: Array, columns: Array, cumulative: Array) -> Array:
        location, scale = self._location(fitted, columns)
        return namespace(location, cumulative).exp(location + scale * self.law.inverse(cumulative))

    def _split(self, parameters: Array) -> tuple[Array, Array]:
        """The coefficients and the scale."""
        return (parameters[:-1], namespace(parameters).exp(parameters[-1])) if self.free_scale else (parameters, 1.0)

    def _location(self, fitted: Array, columns: Array) -> tuple[Array, Array]:
        coefficients, scale = self._split(fitted)
        return (coefficients @ with_intercept(columns))[:, None], scale

    def _start(self, spells: Spells) -> tuple[Array, Array]:
        """Least squares on the log times, with a scale and an intercept that leave no row far out in a tail."""
        columns, weights = (
            join([getattr(terms, name) for terms in spells.observed]) for name in ("columns", "weights")
        )
        time = join([terms.time if terms.left is None else (terms.time + terms.left) / 2 for terms in spells.observed])
        xp, share = namespace(columns, weights, time), weights / weights.sum()
        weighted = columns * share
        slopes = covariance_at(Point(0.0, 0.0, weighted @ columns.T)) @ (weighted @ time)
        residual, scale = (time - slopes @ columns) * (weights != 0), 1.0
        latest = residual.max()
        if self.free_scale:
            scale = xp.maximum((share @ residual**2) ** 0.5, latest / xp.log(len(time) + 2.0))
            scale = xp.where(scale > TIE_TOLERANCE, scale, 1.0)[()]
        exits = spells.exits
        events = 1 - (exits.weights @ ~exits.event / weights.sum() if exits else 0)
        offset = latest + scale * xp.log(share @ xp.exp((residual - latest) / scale) / xp.maximum(events, 1e-9))
        return slopes + offset * np.eye(len(slopes))[0], scale


FAMILIES = {
    "exponential": LogTime(EXTREME, free_scale=False),
    "weibull": LogTime(EXTREME),
    "lognormal": LogTime(NORMAL),
    "loglogistic": LogTime(LOGISTIC),
}


@dataclass(frozen=True)
class Tied:
    """A model with a free scale, in other coordinates whose last is still log σ."""

    model: LogTimeModel
    mapping: Callable[[Array], tuple[Array, Array]]
    weight: Array = 1.0

    def expand(self, parameters: Array) -> Point:
        return damped(Mapped(self.model.concave, self.mapping, self.weight).expand(parameters))


def bounded(parameters: Array) -> tuple[Array, Array]:
    """The parameters, from coordinates that have 2β/(1 + σ), which stays bounded as σ goes to 0 or infinity."""
    xp, last = namespace(parameters), np.eye(len(parameters))[-1]
    scale = xp.exp(parameters[-1])
    factor = (1 + scale) / 2 * (1 - last) + last
    return factor * parameters, xp.diag(factor) + (scale / 2 * parameters * (1 - last))[:, None] * last


def _search(model: LogTimeModel, weights: Array) -> Ascent:
    size, weight = len(model.spells.observed[0].columns) + model.free_scale, typical_weight(weights)
    if model.free_scale:
        found = ascend(Tied(model, bounded, weight), np.zeros(size))
        with np.errstate(all="ignore"):
            found = found._replace(parameters=bounded(found.parameters)[0])
    else:
        found = ascend_in_units(model, np.zeros(size), np.ones(size), weight)
    if traced(found) or found.status == Status.OK:
        return found
    if model.spells.entries:
        return _along_the_scale(model, found, weight) if _may_spread(model, found) else found
    return found if _may_spread(model, found) else persist(model, found, weights)


def _along_the_scale(model: LogTimeModel, stalled: Ascent, weight: Array) -> Ascent:
    """Bisect the profile in log σ. With late entry, a large scale lies up a valley too curved for Newton's method."""
    size = len(stalled.parameters)
    tied, at = Tied(model, bounded, weight), np.zeros(size)
    low, high = 0.0, np.inf
    while high - low > 1e-9:
        held = min(low + 0.5, (low + high) / 2)
        rest = ascend(Mapped(tied.expand, partial(_with_scale, held)), at[:-1])
        if rest.status != Status.OK or low > np.log(ENDLESS):
            return stalled
        at = np.append(rest.parameters, held)
        low, high = (held, high) if tied.expand(at).gradient[-1] > 0 else (low, held)
    if low == 0:
        return stalled
    return stalled._replace(parameters=bounded(at)[0], status=Status.OK)


def _with_scale(log_scale: float, coefficients: Array) -> tuple[Array, Array]:
    return np.append(coefficients, log_scale), np.eye(len(coefficients) + 1, len(coefficients))


def _may_spread(model: LogTimeModel, found: Ascent) -> Array:
    """Whether the scale is vast. An exact time or a closed window stops it, unless subjects enter late."""
    if not model.free_scale:
        return np.False_
    exits, entries, windows = model.spells
    stopped = (exits.event.any() if exits else np.False_) | (windows.closed.any() if windows else np.False_)
    return (~stopped | (entries is not None)) & (found.parameters[-1] > np.log(VAST))


def _verdict(found: Ascent, model: LogTimeModel, names: tuple[str, ...], growth: Array, scale: Array) -> Array:
    failed = namespace(found.status).not_equal(found.status, Status.OK.value)
    vanishing = scale < TIE_TOLERANCE / 10
    if traced(found):
        # The rows cannot be examined for a direction of recession, so the search must tell.
        variance = covariance_at(found.point).diagonal().max() / namespace(growth).maximum(growth, 1) ** 2
        vanishing |= (failed & (growth < 1e-3)) | (~failed & ~(variance < 1e9))
    spreading = failed & _may_spread(model, found)
    status = worst(
        require(~namespace(vanishing).asarray(vanishing), Status.UNIDENTIFIED, lambda: VANISHING_SCALE),
        require(~spreading, Status.UNIDENTIFIED, lambda: _SPREADING),
    )
    return worst(status, reached(found, names, _LATE))


_SPREADING = (
    "the likelihood has no maximum: it rises as the scale goes to infinity, since events do not build up over time "
    "as this family needs. Fix the scale with the exponential family, or try another"
)
_LATE = "With delayed entry, the data may not say how many were lost before it: try another family"
