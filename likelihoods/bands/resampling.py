"""Draws from a Gaussian limit, in bounded memory."""

from collections.abc import Callable
from numbers import Integral

import jax
import numpy as np

from likelihoods.arrays import Array
from likelihoods.data.tables import EventTable

CHUNK = 1 << 16
"""About how many numbers are drawn at once."""


def resample(draw: Callable[[np.random.Generator, int], Array], size: int, key: Array, resamples: int) -> Array:
    """`resamples` values from `draw(generator, count)`, each of which is made from about `size` random numbers."""
    if not isinstance(resamples, Integral) or resamples < 1:
        raise ValueError(f"resamples must be a positive whole number, not {resamples!r}")
    generator, count = _generator(key), max(1, CHUNK // size)
    return np.concatenate([draw(generator, min(count, resamples - done)) for done in range(0, resamples, count)])


def greenwood_variance(table: EventTable) -> Array:
    """The variance of log Kaplan-Meier at each event time that has survivors: the clock of its Brownian limit."""
    rows = table.uncertain
    return (table.events[rows] / table.at_risk[rows] / table.survivors[rows]).cumsum()


def brownian_motion(generator: np.random.Generator, count: int, variance: Array) -> Array:
    """`count` paths, seen when they have each ascending `variance`."""
    steps = generator.standard_normal((count, len(variance)))
    steps *= np.sqrt(np.diff(variance, prepend=0))
    return steps.cumsum(1, out=steps)


def _generator(key: Array) -> np.random.Generator:
    """A NumPy generator seeded by a JAX `key`, since JAX's own would compile for each new number of times."""
    try:
        seed = np.asarray(jax.random.key_data(key))
    except TypeError:
        raise ValueError(f"key must be a JAX key, such as `jax.random.key(0)`, not {key!r}") from None
    if seed.ndim != 1:
        raise ValueError(f"key must be one JAX key, but it is an array of shape {seed.shape[:-1]}")
    return np.random.default_rng(seed)
