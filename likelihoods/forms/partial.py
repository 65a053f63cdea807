"""Cox's log partial likelihood."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from likelihoods.arrays import Array, ArrayLike, fixed, namespace, pytree, traced
from likelihoods.data.columns import column
from likelihoods.data.labels import Labels
from likelihoods.data.observations import CensoredData, check_sample
from likelihoods.forms.logsumexp import LogSumExp
from likelihoods.forms.risk_sets import RiskSets, Spans
from likelihoods.forms.terms import confine
from likelihoods.groups import pick, sum_by


def partial_loglik(log_risk: ArrayLike, data: CensoredData, *, ties: str = "efron", strata: Any = None) -> Array:
    """Σ δᵢ ηᵢ − Σⱼ dⱼ log Σᵢ exp(ηᵢ), where η is `log_risk` and the last sum is over those at risk at tⱼ.

    That is `ties="breslow"`. With Efron's rule, k tied events have k denominators, each with their mean weight,
    from which 0, 1/k, ..., (k−1)/k of their risks are gone. Rows are in input order, and `strata` labels rows that
    are compared only with each other. A `log_risk` that is not finite gives `-inf`, unless its row has no weight.

    >>> print(np.exp(partial_loglik(np.log([3.0, 2.0, 1.0]), lk.parse("1, 2, 3+"))).round(6))
    0.333333
    """
    rows = len(check_sample(data, "partial_loglik").time)
    data.check_aligned(log_risk=log_risk, strata=strata)
    risks = column("log_risk", log_risk, rows)
    labels = None if strata is None else Labels.of("strata", strata, rows)
    sets = RiskSets.of(data) if labels is None else RiskSets.of(data, labels.codes, labels.count)
    return _partial_form(1.0 * risks, data.weights, sets, check_ties(ties))


@partial(jax.jit, static_argnames="ties")
def _partial_form(log_risk: Array, weights: Array, sets: RiskSets, ties: str) -> Array:
    log_risk = jnp.where((weights == 0) & ~jnp.isfinite(log_risk), 0, log_risk)
    log_risk, barrier = confine(log_risk, jnp.isfinite(log_risk))
    return Denominators.of(sets, Draws.of(sets, ties), log_risk, weights).log_likelihood + barrier


def check_ties(ties: str) -> str:
    if ties not in ("efron", "breslow"):
        raise ValueError(f'ties must be "efron" or "breslow", not {ties!r}')
    return ties


@pytree
class Draws:
    """The factors of the partial likelihood: one for each event time, or with Efron's rule, for each event."""

    point: Array
    """The position of its time."""
    weights: Array
    gone: Array | None
    """The part of each tied event that has left the risk set, or `None` if there is one draw at each time."""
    starts: Array
    """The first draw at each time."""

    @classmethod
    def of(cls, sets: RiskSets, ties: str) -> Self:
        xp, size = namespace(sets.own, sets.events), len(sets.time)
        untied = xp is np and np.count_nonzero(sets.own < size) == np.count_nonzero(sets.events)
        if ties == "breslow" or size == 0 or untied:
            return cls(np.arange(size), sets.events, None, np.arange(size))
        tied = sum_by(sets.own, xp.ones(len(sets.own)), size).astype(int)
        point = np.arange(size).repeat(tied) if xp is np else jnp.sort(sets.own)
        starts = tied.cumsum() - tied
        if sets.idle is not None:
            tied -= sum_by(sets.own, 1.0 * sets.idle, size).astype(int)
        count, rank = xp.maximum(pick(tied, point), 1), np.arange(len(point)) - pick(starts, point)
        part = ((point < size) & (rank < count)) / count
        return cls(point, pick(sets.events, point) * part, rank * part, starts)

    def by_time(self, values: Array) -> Array:
        """The weighted sums of (..., draws) `values` at each time."""
        weighted = self.weights * values
        if self.gone is None:
            return weighted
        if namespace(weighted, self.starts) is np and self.weights.all():
            return np.add.reduceat(weighted, self.starts, axis=-1)
        return sum_by(self.point, weighted, len(self.starts))


@pytree
class Denominators:
    """The risk in each draw, summed apart for the rows that survive its time and those that fail then."""

    surviving: LogSumExp
    failing: LogSumExp
    peak: Array
    """The largest log risk at each time."""
    mass: Array
    """Each draw's risk, over exp(`peak`), or one if nobody is at risk."""
    survivors_share: Array
    log_likelihood: Array

    @classmethod
    def of(cls, sets: RiskSets, draws: Draws, log_risk: Array, weights: Array, *, moments: bool = False) -> Self:
        """Unless `moments` are wanted, the sums may have only their totals."""
        xp, size = jnp if traced(sets, log_risk, weights) else np, len(sets.time)
        event = sets.own < size
        summed = LogSumExp.nested if sets.nested and not moments else LogSumExp.of
        surviving = summed(replace(sets.spans, stop=sets.spans.stop - event), log_risk, weights)
        failing = LogSumExp.of(Spans(sets.own, sets.own + event, size, 1), log_risk, weights)
        peak = xp.maximum(surviving.peak, failing.peak)
        staying, leaving = (pick(each.mass * xp.exp(each.peak - peak), draws.point) for each in (surviving, failing))
        mass = staying + leaving * (1 if draws.gone is None else 1 - draws.gone)
        if sets.idle is not None:
            mass += _idle_risk(sets, draws, log_risk, weights, peak)
            # An event with nobody else at risk says nothing, whatever weight it is given.
            event &= pick(surviving.mass + failing.mass, sets.own) != 0
        mass = xp.where(mass == 0, 1, mass)
        value = (weights * xp.where(event, log_risk - pick(peak, sets.own), 0)).sum() - draws.weights @ xp.log(mass)
        return cls(surviving, failing, peak, mass, staying / mass, value)


def _idle_risk(sets: RiskSets, draws: Draws, log_risk: Array, weights: Array, peak: Array) -> Array:
    """What the rows of weight zero add to each draw's mass: nothing, with a derivative that `LogSumExp` leaves out."""
    limits, held = jnp.finfo(peak.dtype), fixed(log_risk)
    headroom = np.log(limits.max) / 3
    unit = jnp.minimum(jnp.where(sets.idle, held, limits.min).max(), peak.max(initial=limits.min) + headroom)
    risk = weights * sets.idle * jnp.exp(jnp.where(sets.idle, log_risk - unit, 0).clip(max=headroom))
    factor = jnp.exp((unit - peak).clip(max=2 * headroom))
    at_risk, failing = (pick(total * factor, draws.point) for total in sets.totals_and_events(risk))
    return at_risk if draws.gone is None else at_risk - draws.gone * failing
