"""The partial likelihood of a linear log risk: its derivatives, residuals and baseline hazard."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from likelihoods.arrays import Array, Number, cond, divide, largest, namespace, pytree, select, traced, when, while_loop
from likelihoods.forms.partial import Denominators, Draws
from likelihoods.forms.risk_sets import RiskSets
from likelihoods.groups import pick, sum_by
from likelihoods.models.parameters import Point
from likelihoods.regression.likelihood import RegressionModel
from likelihoods.regression.products import combination, gram_of, total_of
from likelihoods.solvers.dense import inverse_root
from likelihoods.tolerances import CANCELLATION

WIDEST = 200.0
"""Log risks that are no further apart than this can share one scale."""
FINEST, ROUGHEST, ROUGH_STEPS = 1e-7, 1e-2, 20
"""The range of a last rough step. The more ties Efron's rule has, the less Breslow's maximum is worth finding."""


@pytree
class CoxModel(RegressionModel):
    """Rows are in input order, and the log risk is `parameters @ columns + offset`."""

    columns: Array
    offset: Number
    weights: Array
    observed: Array
    """The weights, but zero where a row is censored."""
    sets: RiskSets
    draws: Draws

    @property
    def concave(self) -> bool:
        return True

    def log_risk(self, parameters: Array) -> Array:
        return combination(parameters, self.columns) + self.offset

    def log_likelihood(self, parameters: Array) -> Array:
        return _value(self, parameters)

    def _stable_value(self, parameters: Array) -> Array:
        return Denominators.of(self.sets, self.draws, self.log_risk(parameters), self.weights).log_likelihood

    def _quick_value(self, parameters: Array) -> Array:
        log_risk = self.log_risk(parameters)
        wide = ~(log_risk.max() - log_risk.min() < WIDEST)
        return when(wide, lambda: self._stable_value(parameters), self._by_raw_moments(log_risk)[0].value)

    def expand(self, parameters: Array) -> Point:
        return (_expansion if traced(parameters, *self._inputs) else CoxModel._by_moments)(self, parameters)

    @property
    def _inputs(self) -> tuple[Number, ...]:
        return self.columns, self.offset, self.weights

    def _by_moments(self, parameters: Array) -> Point:
        log_risk = self.log_risk(parameters)
        with np.errstate(all="ignore"):
            point, accurate = self._by_raw_moments(log_risk)
        return cond(accurate, lambda: point, lambda: self._by_log_sum_exp(log_risk)[0])

    def rough_maximum(self, correlation: Array) -> Array:
        """A start, by BFGS steps on Breslow's gradient, at a sixth of the cost of Newton's. It is zero if they fail.

        The information starts as the columns' `correlation` times the events.
        """
        xp, root = namespace(self.sets.events, self.sets.own, correlation, *self._inputs), inverse_root(correlation)
        near = FINEST if self.draws.gone is None else self.draws.gone.mean().clip(FINEST, ROUGHEST)

        def advance(state: tuple[Any, ...]) -> tuple[Any, ...]:
            parameters, step, before, inverse, steps = state
            gradient = self._breslow_gradient(parameters := parameters + step)
            inverse = _secant_update(inverse, step, before - gradient)
            steps = select(abs(step.dot(gradient)) < 0.9 * step.dot(before), steps + 1, ROUGH_STEPS)
            return parameters, inverse.dot(gradient), gradient, inverse, steps

        zero, inverse = xp.zeros(len(root)), root.T @ root / self.sets.events.sum()
        first = zero, inverse @ (gradient := self._breslow_gradient(zero)), gradient, inverse, 0
        last = while_loop(lambda state: (largest(abs(state[1])) >= near) & (state[-1] < ROUGH_STEPS), advance, first)
        return select((last[-1] < ROUGH_STEPS) & xp.isfinite(last[1].sum()), last[0] + last[1], zero)

    def _breslow_gradient(self, parameters: Array) -> Array:
        log_risk = self.log_risk(parameters)
        risk = self.weights * namespace(log_risk).exp(log_risk)
        expected = risk * self.sets.accumulate(divide(self.sets.events, self.sets.totals(risk)))
        return total_of(self.columns, self.observed - expected)

    def log_baseline(self, parameters: Array) -> Array:
        """The logarithm of the hazard's jump at each time, for a log risk of zero: Breslow's, or Efron's.

        It is zero at a time with no event.
        """
        risks = Denominators.of(self.sets, self.draws, self.log_risk(parameters), self.weights)
        xp, seen = namespace(risks.mass), self.sets.events > 0
        return xp.log(xp.where(seen, self.draws.by_time(1 / risks.mass), 1.0)) - xp.where(seen, risks.peak, 0.0)

    def hazard(self, parameters: Array, log_risk: Array) -> Array:
        """The same jumps for a subject with `log_risk`, which have a derivative even where they are zero."""
        risks = Denominators.of(self.sets, self.draws, self.log_risk(parameters), self.weights)
        xp, occupied = namespace(risks.mass, log_risk), risks.surviving.mass + risks.failing.mass != 0
        # A jump of e to the 600 is as final as a larger one, and its sums stay finite.
        relative = xp.exp(xp.where(occupied, log_risk - risks.peak, -np.inf).clip(max=600))
        return self.draws.by_time(1 / risks.mass) * relative

    def score_residuals(self, parameters: Array) -> Array:
        """Each row's part of the gradient, with its weight, in the shape of `columns`."""
        return (_residuals if traced(parameters, *self._inputs) else CoxModel._stable_residuals)(self, parameters)

    def _stable_residuals(self, parameters: Array) -> Array:
        _, risks, failing_mean, gap = self._by_log_sum_exp(self.log_risk(parameters))
        share, sets = risks.survivors_share, self.sets
        centre = failing_mean + gap * self.draws.by_time(share) / (sets.events + (sets.events == 0))
        residuals = self.observed * (self.columns - pick(centre, sets.own))
        for sums, part in ((risks.surviving, share), (risks.failing, 1 - share)):
            count = self.draws.by_time(part)
            residuals += sums.spread(failing_mean * count + gap * self.draws.by_time(part * share))
            residuals -= self.columns * sums.spread(count)
        return residuals

    def _by_raw_moments(self, log_risk: Array) -> tuple[Point, Array]:
        """The fast way, with information Σᵢ wᵢrᵢHᵢ xᵢxᵢᵀ − Σⱼ dⱼ x̄ⱼx̄ⱼᵀ, and whether that kept its digits."""
        xp, log_risk = namespace(log_risk, self.observed, self.sets.own), log_risk - log_risk.max()
        risk = self.weights * xp.exp(log_risk)
        terms = self._single_draws if self.draws.gone is None else self._efron_draws
        log_totals, hazard, between = terms(risk)
        expected = risk * hazard
        second = gram_of(self.columns, expected)
        information = second - between
        accurate = (log_risk.min() > -WIDEST) & (information.diagonal() > CANCELLATION * second.diagonal()).all()
        value = total_of(log_risk, self.observed) - total_of(log_totals, self.draws.weights)
        return Point(value, total_of(self.columns, self.observed - expected), information), accurate

    def _single_draws(self, risk: Array) -> tuple[Array, Array, Array]:
        """The log of each draw's risk, the baseline hazard that each row meets, and Σ d x̄x̄ᵀ."""
        sets = self.sets
        total = sets.totals(risk) + (sets.events == 0)
        jumps = sets.events / total
        between = gram_of(sets.totals(self.columns * risk), jumps / total)
        return namespace(total).log(total), sets.accumulate(jumps), between

    def _efron_draws(self, risk: Array) -> tuple[Array, Array, Array]:
        """The same when each draw's sums are those over the risk set, less the part `gone` of those over its events."""
        sets, draws, xp = self.sets, self.draws, namespace(risk, self.observed)
        total, failed = sets.totals_and_events(risk)
        left = total.take(draws.point, mode="clip") - draws.gone * failed.take(draws.point, mode="clip")
        left += draws.weights == 0
        whole = 1 / left
        part = draws.gone * whole
        jumps, spared, plain, mixed, gone = draws.by_time(xp.array([whole, part, whole**2, whole * part, part**2]))
        times, sums, failing = self._tied_totals(self.columns * risk, gone > 0)
        cross = (sums[:, times] * mixed[times]) @ failing.T
        between = gram_of(sums, plain) + gram_of(failing, gone[times]) - cross - cross.T
        return xp.log(left), sets.accumulate(jumps) - pick(spared, sets.own), between

    def _tied_totals(self, values: Array, tied: Array) -> tuple[Array | slice, Array, Array]:
        """The `tied` times, or all if they are many; the sums over every risk set; and over those times' events."""
        if namespace(values, tied) is not np or 8 * np.count_nonzero(tied) > len(tied):
            return slice(None), *self.sets.totals_and_events(values)
        times, rows = tied.nonzero()[0], np.append(tied, False)[self.sets.own].nonzero()[0]
        failing = sum_by(times.searchsorted(self.sets.own[rows]), values[:, rows], len(times))
        return times, self.sets.totals(values), failing

    def _by_log_sum_exp(self, log_risk: Array) -> tuple[Point, Denominators, Array, Array]:
        """The sure way. It also gives the mean of those who fail at each time, and the survivors' less that."""
        sets, risks = self.sets, Denominators.of(self.sets, self.draws, log_risk, self.weights, moments=True)
        share = risks.survivors_share
        surviving_mean, among_survivors = risks.surviving.moments(self.columns, self.draws.by_time(share))
        failing_mean, among_failures = risks.failing.moments(self.columns, self.draws.by_time(1 - share))
        gap = surviving_mean - failing_mean
        gradient = (self.columns - pick(failing_mean, sets.own)) @ self.observed - gap @ self.draws.by_time(share)
        information = among_survivors + among_failures + (gap * self.draws.by_time(share * (1 - share))) @ gap.T
        return Point(risks.log_likelihood, gradient, information), risks, failing_mean, gap


def _expansion_by_autodiff(model: CoxModel, parameters: Array) -> Point:
    return Point.by_autodiff(model._stable_value, parameters)


def _residuals_by_autodiff(model: CoxModel, parameters: Array) -> Array:
    """A row's residual is the derivative of the score in the logarithm of its weight."""
    sets, draws = model.sets, model.draws
    # Each draw's part of the events at its time, which is one over their number.
    part = 1.0
    if draws.gone is not None:
        tied = sum_by(draws.point, 1.0 * (draws.weights != 0), len(sets.time))
        part = (draws.weights != 0) | (np.arange(len(draws.point)) == pick(draws.starts, draws.point))
        part = part / pick(tied, draws.point).clip(min=1)

    def log_likelihood(weights: Array, at: Array) -> Array:
        shared = replace(draws, weights=part * pick(sets.event_totals(weights), draws.point))
        return replace(model, weights=weights, draws=shared)._stable_value(at)

    return model.weights * jax.jacfwd(jax.grad(log_likelihood), 1)(model.weights, parameters).T


def _differentiated_as(function: Callable[..., Any], equal: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, with the derivatives of an `equal` one. Means of empty sets keep digits, but have no derivative."""
    made, compiled = jax.custom_jvp(function), jax.jit(equal)
    made.defjvp(lambda primals, tangents: (made(*primals), jax.jvp(compiled, primals, tangents)[1]))
    return made


_value = _differentiated_as(jax.jit(CoxModel._quick_value), CoxModel._stable_value)
_expansion = _differentiated_as(jax.jit(CoxModel._by_moments), _expansion_by_autodiff)
_residuals = _differentiated_as(jax.jit(CoxModel._stable_residuals), _residuals_by_autodiff)


def _secant_update(inverse: Array, step: Array, fall: Array) -> Array:
    """BFGS's correction of an `inverse` information, after a `step` that made the gradient `fall`."""
    scaled = step[:, None] / (step @ fall)
    rest = np.eye(len(step)) - scaled * fall
    return rest @ inverse @ rest.T + scaled * step
