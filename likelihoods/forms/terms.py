"""The terms that every log likelihood is made of, with derivatives that stay finite on the boundary.

A `where` around a logarithm hides its value but not its derivative, so the argument is replaced instead.
"""

import jax.numpy as jnp

from likelihoods.arrays import Array, Flag, Number, fixed
from likelihoods.forms.support import Counts
from likelihoods.tolerances import NEGLIGIBLE


def log_indicator(holds: Flag | bool) -> Array:
    """0 if all of `holds`, and −inf otherwise. Adding it leaves the NaN of invalid data a NaN."""
    return jnp.where(jnp.all(holds), 0.0, -jnp.inf)


def confine(values: Array, inside: Array) -> tuple[Array, Array]:
    """`values` with harmless zeros where they are not `inside` their space, and then a barrier of −inf."""
    return jnp.where(inside, values, 0), log_indicator(inside)


def sum_log(counts: Number, chance: Number) -> Array:
    """Σ counts · log(chance), where 0 · log 0 is 0."""
    counted, possible = counts != 0, chance > 0
    # A count of zero keeps its logarithm, which is the slope in a weight, but no derivatives that could overflow.
    logs = jnp.log(jnp.where(possible, jnp.where(counted | (chance > NEGLIGIBLE), chance, fixed(chance)), 1))
    return jnp.sum(counts * logs) + log_indicator(possible | (counts == 0))


def sum_log_complement(counts: Array, chance: Array) -> Array:
    """`sum_log(counts, 1 - chance)`, in which a small chance keeps its digits."""
    possible = chance < 1
    logs = jnp.log1p(-jnp.where(possible, chance, 0))
    return jnp.sum(counts * logs) + log_indicator(possible | (counts == 0))


def event_terms(counts: Counts, chance: Array) -> Array:
    """Σ d log(chance), where an event off the support has no chance."""
    return sum_log(counts.events, chance) + sum_log(counts.stray, 0.0)
