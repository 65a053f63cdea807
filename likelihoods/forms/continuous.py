"""The log likelihood of a lifetime that has a density."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from likelihoods.arrays import Array, namespace
from likelihoods.data.observations import CensoredData, check_sample
from likelihoods.forms.terms import confine, sum_log


def continuous_loglik(cumulative_hazard: Callable[[Array], Array], data: CensoredData) -> Array:
    """Σ δ log H′(T) − H(T), where autodiff gives the hazard H′.

    `cumulative_hazard` is H, a `jax.numpy` function of one time, and may close over parameters.
    The value is `-inf` unless H is finite and not negative, and H′ finite and positive at each event.

    >>> print(continuous_loglik(lambda t: t, lk.parse("1, 2+, 3")))
    -6.0
    """
    if not callable(cumulative_hazard):
        raise ValueError("cumulative_hazard must be a function of one time, such as lambda t: t**2")
    events = check_sample(data).weights * data.event
    total = jax.vmap(cumulative_hazard)(_times_that_count(data, data.weights))
    if jnp.shape(total) != data.time.shape:
        raise ValueError(f"cumulative_hazard must return one number, not the shape {jnp.shape(total)[1:]}")
    rate = jax.vmap(jax.grad(cumulative_hazard))(_times_that_count(data, events))
    return _continuous_form(total, rate, events, data.weights)


def _times_that_count(data: CensoredData, weights: Array) -> Array:
    """The times, with a stand-in where `weights` are zero: H′ may be infinite at a censored time of zero."""
    return namespace(data.time, weights).where(weights == 0, data.event_table.last_time, data.time)


@jax.jit
def _continuous_form(total: Array, rate: Array, events: Array, weights: Array) -> Array:
    total, barrier = confine(total, (total >= 0) & (total < jnp.inf))
    return sum_log(events, jnp.where(rate < jnp.inf, rate, 0)) - jnp.sum(weights * total) + barrier
