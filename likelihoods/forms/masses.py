"""The log likelihoods whose parameters are masses: the F-form, the joint and the sub-survival ones."""

from typing import Any

import jax
import jax.numpy as jnp

from likelihoods.arrays import Array, ArrayLike, append, tail_sums
from likelihoods.curves.conversions import is_mass, leftover_mass
from likelihoods.data.causes import CompetingData
from likelihoods.data.intervals import IntervalData
from likelihoods.data.observations import CensoredData, check_sample
from likelihoods.forms.causes import by_cause
from likelihoods.forms.intervals import interval_loglik
from likelihoods.forms.support import (
    Counts,
    censoring_counts,
    checked_pair,
    checked_parameters,
    lifetime_counts,
    with_entrants,
)
from likelihoods.forms.terms import confine, event_terms, sum_log


def f_form_loglik(mass: ArrayLike, data: CensoredData | IntervalData, *, support: ArrayLike | None = None) -> Array:
    """Σ δ log dF(T) + (1 − δ) log(1 − F(T)), which Kaplan-Meier maximises.

    F has `mass` at each point of `support`, by default `data.event_times`, and what is left over lies
    beyond every time. A negative mass, a total above one or an event off the support gives `-inf`.

    An interval-censored row has the term log P(left < X ≤ right). Delayed entry subtracts log S(entry).

    >>> print(np.exp(f_form_loglik([0.5, 0.25], lk.parse("1, 2+, 3"))).round(6))
    0.0625
    """
    if isinstance(data, IntervalData):
        return interval_loglik(mass, data, support)
    counts = lifetime_counts(check_sample(data, "f_form_loglik"), support)
    return f_form(checked_parameters("mass", mass, counts), counts)


def joint_loglik(
    masses: tuple[ArrayLike, ArrayLike],
    data: CensoredData,
    *,
    support: ArrayLike | None = None,
    censoring_support: ArrayLike | None = None,
) -> Array:
    """Σ δ log[(1 − G(T−)) dF(T)] + (1 − δ) log[(1 − F(T)) dG(T)], for independent censoring.

    `masses` is `(f_mass, g_mass)`: F on `support` and G on `censoring_support`, by default
    `data.event_times` and `data.censoring_times`. Kaplan-Meier and `censoring_distribution` maximise it.

    >>> print(np.exp(joint_loglik(([0.5], [1.0]), lk.parse("1, 1+"))).round(6))
    0.25
    """
    check_sample(data, "joint_loglik")
    f_mass, g_mass = checked_pair("f_mass, g_mass", masses)
    lifetimes, censorings = lifetime_counts(data, support), censoring_counts(data, censoring_support)
    f_mass = checked_parameters("f_mass", f_mass, lifetimes)
    g_mass = checked_parameters("g_mass", g_mass, censorings)
    return joint_form((f_mass, g_mass), (lifetimes, censorings))


def subsurvival_loglik(
    masses: Any,
    data: CensoredData | CompetingData,
    *,
    support: ArrayLike | None = None,
    censoring_support: ArrayLike | None = None,
) -> Array:
    """Σ δ log(−ΔU₁(T)) + (1 − δ) log(−ΔU₀(T)), which assumes nothing about the censoring.

    `masses` is `(event_mass, censoring_mass)`: the drops of U₁ on `support` and of U₀ on
    `censoring_support`, by default `data.event_times` and `data.censoring_times`. Together they total
    at most one. `empirical_subsurvival` maximises it. Delayed entry subtracts log (U₁ + U₀)(entry).

    With competing risks, `masses` has a row of drops on `support` for each cause from 1 up, and a censored
    time has the term log Σ Uₖ(T), with what is left over. `aalen_johansen(data).mass_by_cause` maximises it.

    >>> print(np.exp(subsurvival_loglik(([0.25, 0.25], [0.5]), lk.parse("1, 2+, 3"))).round(6))
    0.03125
    """
    if isinstance(data, CompetingData):
        if censoring_support is not None:
            raise ValueError("the likelihood of competing risks has no censoring_support: it leaves the censoring out")
        return f_form(*by_cause(masses, data, lifetime_counts(data.any_cause, support)))
    check_sample(data, "subsurvival_loglik")
    event_mass, censoring_mass = checked_pair("event_mass, censoring_mass", masses)
    lifetimes, censorings = lifetime_counts(data, support), censoring_counts(data, censoring_support)
    event_mass = checked_parameters("event_mass", event_mass, lifetimes)
    censoring_mass = checked_parameters("censoring_mass", censoring_mass, censorings)
    return subsurvival_form(
        (event_mass, censoring_mass), (with_entrants(lifetimes, data), with_entrants(censorings, data))
    )


@jax.jit
def f_form(mass: Array, counts: Counts) -> Array:
    mass, barrier = confine(mass, is_mass(mass))
    survival = tail_sums(append(mass, leftover_mass(mass)))[1:]
    return event_terms(counts, mass) + sum_log(counts.censored, survival) + barrier


def joint_form(masses: tuple[Array, Array], counts: tuple[Counts, Counts]) -> Array:
    # The likelihood factors, and G's factor is an F-form with the two outcomes in each other's roles.
    return f_form(masses[0], counts[0]) + f_form(masses[1], counts[1])


@jax.jit
def subsurvival_form(masses: tuple[Array, Array], counts: tuple[Counts, Counts]) -> Array:
    inside = is_mass(jnp.concatenate(masses))
    (event_mass, barrier), (censoring_mass, _) = (confine(part, inside) for part in masses)
    value = event_terms(counts[0], event_mass) + event_terms(counts[1], censoring_mass) + barrier
    if counts[0].entrants is None or counts[1].entrants is None:
        return value
    (events_missed, weights), (censorings_missed, _) = counts[0].entrants, counts[1].entrants
    to_come = tail_sums(append(event_mass, leftover_mass(jnp.r_[event_mass, censoring_mass])))[events_missed]
    return value + sum_log(-weights, to_come + tail_sums(append(censoring_mass, 0.0))[censorings_missed])
