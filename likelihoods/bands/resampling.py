"""Draws from a Gaussian limit, in bounded memory."""

from collections.abc import Callable

import numpy as np

from likelihoods.arrays import Array
from likelihoods.data.tables import EventTable
from likelihoods.randomness import Key, check_count, generator, seed_of
from likelihoods.replicates import in_chunks

CHUNK = 1 << 16
"""About how many numbers are drawn at once."""


def resample(draw: Callable[[np.random.Generator, int], Array], size: int, key: Key, resamples: int) -> Array:
    """`resamples` values from `draw(generator, count)`, each of which is made from about `size` random numbers."""
    resamples, stream, count = check_count("resamples", resamples), generator(seed_of(key)), max(1, CHUNK // size)
    return in_chunks(lambda chunk: draw(stream, len(chunk)), range(resamples), count)


def greenwood_variance(table: EventTable) -> Array:
    """The variance of log Kaplan-Meier at each event time that has survivors: the clock of its Brownian limit."""
    rows = table.uncertain
    return (table.events[rows] / table.at_risk[rows] / table.survivors[rows]).cumsum()


def brownian_motion(generator: np.random.Generator, count: int, variance: Array) -> Array:
    """`count` paths, seen when they have each ascending `variance`."""
    steps = generator.standard_normal((count, len(variance)))
    steps *= np.sqrt(np.diff(variance, prepend=0))
    return steps.cumsum(1, out=steps)
