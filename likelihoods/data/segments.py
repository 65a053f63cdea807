"""Segments of sorted rows that tie. If traced values decide them, there is one for each row, and some are spare."""

import jax
import jax.numpy as jnp
import numpy as np

from likelihoods.arrays import Array, Flag, Number, append, divide, fixed, moving_as, namespace, prepend
from likelihoods.data.ties import latest_tie


def segment_starts(time: Array) -> Array:
    """Where each distinct time first appears in an ascending `time`."""
    return positions(prepend(True, time[1:] > latest_tie(time[:-1])))


def positions(mask: Array) -> Array:
    """Where `mask` is true. Traced positions are padded with one past the end."""
    if namespace(mask) is np:
        return mask.nonzero()[0]
    return jnp.flatnonzero(mask, size=len(mask), fill_value=len(mask))


def count_to_last(mask: Array) -> Number:
    """The length of `mask` up to its last true entry."""
    if namespace(mask) is np and (len(mask) == 0 or mask[-1]):
        return len(mask)
    return (np.arange(1, len(mask) + 1) * mask).max(initial=0)


def take(values: Array, at: Array, padding: Number) -> Array:
    """`values` at some `positions`."""
    if namespace(at) is np:
        return values.take(at)
    return append(jnp.asarray(values), padding)[at]


def segment_sums(values: Array, starts: Array) -> Array:
    """The sum of `values` from each of `starts` until the next."""
    if namespace(values, starts) is np:
        return np.add.reduceat(values, starts)
    if namespace(starts) is np:
        segment = np.bincount(starts, minlength=len(values)).cumsum() - 1
    else:
        segment = jnp.zeros(len(values), int).at[starts].set(1, mode="drop").cumsum() - 1
    return jax.ops.segment_sum(values, segment, len(starts), indices_are_sorted=True)


def segment_times(shared: Array, time: Array, weights: Array, members: Array, starts: Array) -> Array:
    """The time `shared` by each segment, whose derivative is the weighted mean of those of its `members`.

    Members that have no weight at all count equally.
    """
    if namespace(time) is np:
        return shared
    moved, total = (time - fixed(time)) * members, segment_sums(weights * members, starts)
    weighted = divide(segment_sums(weights * moved, starts), total)
    even = divide(segment_sums(moved, starts), segment_sums(1.0 * members, starts))
    return moving_as(shared, jnp.where(total > 0, weighted, even))


def round_to_zero(values: Array, where: Flag | bool) -> Array:
    """`values` without their round-off `where` they should be zero. Unlike a mask, this keeps their derivative."""
    return values - fixed(values) * where
