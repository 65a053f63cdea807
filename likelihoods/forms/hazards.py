"""The log likelihoods whose parameters are the jumps of a cumulative hazard."""

import jax
import jax.numpy as jnp
import numpy as np

from likelihoods.arrays import Array, ArrayLike
from likelihoods.data.columns import column
from likelihoods.data.observations import CensoredData, check_sample
from likelihoods.forms.logsumexp import LogSumExp
from likelihoods.forms.risk_sets import Spans
from likelihoods.forms.support import (
    Counts,
    Subjects,
    by_subject,
    checked_parameters,
    lifetime_counts,
    subjects_on,
)
from likelihoods.forms.terms import confine, event_terms, sum_log_complement
from likelihoods.groups import sum_by


def poisson_loglik(
    hazard: ArrayLike,
    data: CensoredData,
    *,
    support: ArrayLike | None = None,
    log_risk: ArrayLike | None = None,
) -> Array:
    """Σ δ log ΔH(T) − H(T) = Σⱼ dⱼ log hⱼ − rⱼ hⱼ, which Nelson-Aalen maximises.

    `hazard` has a jump for each point of `support`, by default `data.event_times`, or a row of jumps
    for each subject. Subject i has its hazard multiplied by `exp(log_risk[i])`. Subjects are in input
    order. A negative jump or an event off the support gives `-inf`.

    >>> print(poisson_loglik([1.0, 1.0], lk.parse("1, 2+, 3")))
    -4.0
    """
    counts = lifetime_counts(check_sample(data, "poisson_loglik"), support)
    jumps = checked_parameters("hazard", hazard, counts, subjects=len(data.time))
    if log_risk is None and jumps.ndim == 1:
        return poisson_form(jumps, counts)
    data.check_aligned(log_risk=log_risk, hazard=hazard if jumps.ndim == 2 else None)
    risks = 0.0 if log_risk is None else column("log_risk", log_risk, len(data.time))
    return _poisson_by_subject(jumps, risks, counts, subjects_on(data, counts))


def binomial_loglik(hazard: ArrayLike, data: CensoredData, *, support: ArrayLike | None = None) -> Array:
    """Σⱼ dⱼ log hⱼ + (rⱼ − dⱼ) log(1 − hⱼ), which is the F-form with S = Π(1 − h).

    `hazard` has a jump for each point of `support`, by default `data.event_times`, or a row of jumps
    for each subject, in input order. A jump outside [0, 1] or an event off the support gives `-inf`.

    >>> print(np.exp(binomial_loglik([0.5, 1.0], lk.parse("1, 2+, 3"))).round(6))
    0.125
    """
    counts = lifetime_counts(check_sample(data, "binomial_loglik"), support)
    jumps = checked_parameters("hazard", hazard, counts, subjects=len(data.time))
    if jumps.ndim == 1:
        return binomial_form(jumps, counts)
    data.check_aligned(hazard=hazard)
    return _binomial_by_subject(jumps, counts, subjects_on(data, counts))


@jax.jit
def poisson_form(hazard: Array, counts: Counts) -> Array:
    hazard, barrier = confine(hazard, (hazard >= 0) & (hazard < jnp.inf))
    return event_terms(counts, hazard) - jnp.sum(counts.at_risk * hazard) + barrier


@jax.jit
def binomial_form(hazard: Array, counts: Counts) -> Array:
    hazard, barrier = confine(hazard, (hazard >= 0) & (hazard <= 1))
    return event_terms(counts, hazard) + sum_log_complement(counts.survivors, hazard) + barrier


@jax.jit
def _poisson_by_subject(hazard: Array, log_risk: Array, counts: Counts, subjects: Subjects) -> Array:
    # A row with no weight keeps its risk, which is in the weight's derivative, unless that could overflow.
    idle, limit = subjects.weights == 0, np.log(jnp.finfo(hazard.dtype).max)
    log_risk = jnp.where(idle & ~(abs(log_risk) < limit / 4), 0, log_risk)
    log_risk, finite = confine(log_risk, jnp.isfinite(log_risk))
    hazard, inside = confine(hazard, (hazard >= 0) & (hazard < jnp.inf))
    if hazard.ndim == 1:
        spans = Spans.between(subjects.missed, jnp.maximum(subjects.missed, subjects.reached), len(hazard))
        risks = LogSumExp.of(spans, jnp.broadcast_to(log_risk, subjects.weights.shape), subjects.weights)
        # That sum leaves those rows out.
        peak, mass = risks.peak, risks.mass
        left_out = hazard @ _covering(spans, idle * subjects.weights * jnp.exp(idle * log_risk))
    else:
        counts = by_subject(counts, subjects)
        peak, mass = jnp.where((counts.at_risk == 0) & ~idle[:, None], 0, log_risk[:, None]), counts.at_risk
        left_out = 0.0
    # The risk goes in by halves, since it may overflow where its product with the hazard does not.
    root = jnp.exp(jnp.minimum(peak / 2, np.floor(np.log(jnp.finfo(mass.dtype).max))))
    root, bounded = confine(root, hazard * root * root * mass != jnp.inf)
    events = event_terms(counts, hazard) + jnp.sum(subjects.weights * subjects.event * log_risk)
    return events - jnp.sum(hazard * root * root * mass) - left_out + finite + inside + bounded


def _covering(spans: Spans, zeros: Array) -> Array:
    """`spans.totals` in one pass, for values that have no digits to lose."""
    return (sum_by(spans.first, zeros, spans.size) - sum_by(spans.stop, zeros, spans.size)).cumsum()


@jax.jit
def _binomial_by_subject(hazard: Array, counts: Counts, subjects: Subjects) -> Array:
    return binomial_form(hazard, by_subject(counts, subjects))
