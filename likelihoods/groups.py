"""Sums and maxima within numbered groups, for concrete and traced arrays."""

import jax.numpy as jnp
import numpy as np

from likelihoods.arrays import Array, Number, append, namespace, prepend, tail_sums


def sum_by(group: Array, values: Array, size: int) -> Array:
    """The sums along the last axis within each of `size` groups. Group number `size` is left out."""
    if namespace(group, values) is jnp:
        return jnp.zeros((*values.shape[:-1], size), values.dtype).at[..., group].add(values, mode="drop")
    if values.ndim == 1:
        return np.bincount(group, values, size + 1)[:size]
    values, sums = np.asarray(values), np.zeros((*values.shape[:-1], size + 1))
    rows = sums.reshape(-1, size + 1)
    for row, added in zip(rows, values.reshape(len(rows), len(group)), strict=True):
        np.add.at(row, group, added)
    return sums[..., :size]


def max_by(group: Array, values: Array, size: int, lowest: Number) -> Array:
    """The largest of `values` in each of `size` groups, or `lowest` in an empty one."""
    if namespace(group, values) is jnp:
        return jnp.full(size, lowest, values.dtype).at[group].max(values)
    largest = np.full(size, lowest)
    np.maximum.at(largest, group, values)
    return largest


def pick(values: Array, group: Array) -> Array:
    """The transpose of `sum_by`: each group's value, and zero for the one that is left out."""
    xp = namespace(values, group)
    return xp.concatenate([values, xp.zeros((*values.shape[:-1], 1), values.dtype)], axis=-1).take(group, axis=-1)


def range_sums(values: Array, first: Array, stop: Array) -> Array:
    """The sum of `values[first:stop]` for each pair, from the end that keeps more digits. None may be negative."""
    heads, tails = prepend(0.0, values).cumsum(), tail_sums(append(values, 0.0))
    through, beyond = heads[stop], tails[first]
    return namespace(values).where(through < beyond, through - heads[first], beyond - tails[stop])


def totals_by_point(weights: Array, reached: Array, size: int) -> Array:
    """For each of `size` points, the weight of the rows for which it is the last point `reached`."""
    return sum_by(reached, weights, size + 1)[1:]
