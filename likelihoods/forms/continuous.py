"""The log likelihood of a lifetime that has a density."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from likelihoods.arrays import Array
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
    at_zero = cumulative_hazard(jnp.zeros(()))
    if jnp.shape(at_zero) != ():
        raise ValueError(f"cumulative_hazard must return one number, not the shape {jnp.shape(at_zero)}")
    # Where H starts at zero, autodiff meets 0 · inf: in a Weibull's scale, say, if its shape is below one.
    exposed = jnp.where((data.time == 0) & (at_zero == 0), 0, data.weights)
    total = jax.vmap(cumulative_hazard)(_times_that_count(data, exposed))
    rate = jax.vmap(jax.grad(cumulative_hazard))(_times_that_count(data, events))
    return _continuous_form(total, rate, events, exposed)


def _times_that_count(data: CensoredData, weights: Array) -> Array:
    """The times, with a harmless stand-in where `weights` are zero, since H or H′ may be undefined there."""
    return jnp.where(weights == 0, data.event_table.last_time, data.time)


@jax.jit
def _continuous_form(total: Array, rate: Array, events: Array, exposed: Array) -> Array:
    total, barrier = confine(total, (total >= 0) & (total < jnp.inf))
    return sum_log(events, jnp.where(rate < jnp.inf, rate, 0)) - jnp.sum(exposed * total) + barrier
