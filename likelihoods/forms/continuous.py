"""The log likelihood of a lifetime that has a density."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp

from likelihoods.arrays import Array, UserFunction, fixed, traced
from likelihoods.data.intervals import IntervalData
from likelihoods.data.observations import CensoredData
from likelihoods.data.sample import of_scheme
from likelihoods.data.ties import latest_tie
from likelihoods.data.turnbull import known_survival
from likelihoods.forms.terms import confine, sum_log


def continuous_loglik(cumulative_hazard: UserFunction, data: CensoredData | IntervalData) -> Array:
    """Σ δ log H′(T) − H(T) + H(entry), where autodiff gives the hazard H′.

    An event in (left, right] has the term log(S(left) − S(right)) + H(entry), with S = exp(−H).
    `cumulative_hazard` is H, a `jax.numpy` function of one time, and may close over parameters.
    The value is `-inf` unless H is finite and not negative, and H′ finite and positive at each event.

    >>> print(continuous_loglik(lambda t: t, lk.parse("1, 2+, 3")))
    -6.0
    """
    if not callable(cumulative_hazard):
        raise ValueError("cumulative_hazard must be a function of one time, such as lambda t: t**2")
    weights = of_scheme(data, "continuous_loglik", CensoredData, IntervalData).weights
    at_zero = cumulative_hazard(jnp.zeros(()))
    if jnp.shape(at_zero) != ():
        raise ValueError(f"cumulative_hazard must return one number, not the shape {jnp.shape(at_zero)}")
    if isinstance(data, CensoredData):
        survived, exact, harmless = data.time, data.event, data.event_table.last_time
    else:
        survived, exact = known_survival(data.left, data.entry), data.right <= latest_tie(data.left)
        harmless = jnp.where(weights > 0, jnp.where(data.right < jnp.inf, data.right, survived), -jnp.inf).max()
        harmless = jnp.where(harmless > -jnp.inf, harmless, 1.0)

    def where_counted(time: Array, counts: Array) -> Array:
        """`time`, with a stand-in where `counts` are zero, since H or H′ may be undefined there."""
        return jnp.where(counts == 0, harmless, time)

    def begun(time: Array) -> Array:
        # Where H starts at zero, autodiff meets 0 · inf: in a Weibull's scale, say, if its shape is below one.
        return ~(((time == 0) & (at_zero == 0)) | (time == -jnp.inf))

    def at_rows(function: Callable[[Array], Array], time: Array, applies: Array) -> Array:
        counted = weights * applies != 0
        if traced(weights):  # a weight of zero has a derivative, if its row's term is finite
            own = fixed(jax.vmap(function)(time))
            counted |= applies & begun(time) & (own > 0) & (own < jnp.finfo(jnp.result_type(own, 1.0)).max ** 0.25)
        return jax.vmap(function)(where_counted(time, counted))

    def exposure(time: Array) -> tuple[Array, Array]:
        return _weighted_total(at_rows(cumulative_hazard, time, begun(time)), weights * begun(time))

    events = weights * exact
    rate = at_rows(jax.grad(cumulative_hazard), survived, exact)
    value = _continuous_form(
        rate, events, exposure(survived), (0.0, 0.0) if data.entry is None else exposure(data.entry)
    )
    if isinstance(data, CensoredData):
        return value
    bounded = weights * (~exact & (data.right < jnp.inf))
    left, right = where_counted(survived, bounded * begun(survived)), where_counted(data.right, bounded)
    between = jax.vmap(partial(hazard_between, cumulative_hazard))(left, right)
    inside = jnp.where(begun(survived), between, jax.vmap(cumulative_hazard)(right))
    return value + sum_log(bounded, -jnp.expm1(-inside))


def hazard_between(cumulative_hazard: Callable[[Array], Array], left: Array, right: Array) -> Array:
    """H(right) − H(left). Where the two nearly cancel, the midpoint rule for H′ keeps more digits."""
    before, rate = cumulative_hazard(left), jax.grad(cumulative_hazard)((left + right) / 2)
    difference, midpoint = cumulative_hazard(right) - before, rate * (right - left)
    # A hazard that bends or jumps inside the interval shows as a gap that round-off cannot explain.
    return jnp.where(abs(difference - midpoint) < 1e-14 * before, midpoint, difference)


@jax.jit
def _weighted_total(cumulative: Array, weights: Array) -> tuple[Array, Array]:
    """The sum, and a barrier against values that no cumulative hazard takes."""
    cumulative, barrier = confine(cumulative, (cumulative >= 0) & (cumulative < jnp.inf))
    return jnp.sum(weights * cumulative), barrier


@jax.jit
def _continuous_form(rate: Array, events: Array, at_exit: tuple[Array, Array], at_entry: tuple[Array, Array]) -> Array:
    return sum_log(events, jnp.where(rate < jnp.inf, rate, 0)) + at_entry[0] - at_exit[0] + at_entry[1] + at_exit[1]
