"""Products with a few rows and a great many columns, which NumPy does on one thread.

They are bound by memory, so BLAS gains nothing from its threads, and on a busy machine it waits milliseconds for them.
"""

import numpy as np

from likelihoods.arrays import Array, add_up, namespace

CACHED = 20_000
"""The number of entries that are multiplied together."""
LONG = 8_000


def gram_of(columns: Array, weights: Array) -> Array:
    """Σ weights · column · columnᵀ."""
    width = max(CACHED // max(len(columns), 1), 512)
    if len(weights) <= width or namespace(columns, weights) is not np:
        return (columns * weights) @ columns.T
    blocks = (slice(start, start + width) for start in range(0, len(weights), width))
    return add_up((columns[:, block] * weights[block]) @ columns[:, block].T for block in blocks)


def total_of(values: Array, weights: Array) -> Array:
    """`values @ weights`."""
    return values @ weights if len(weights) < LONG else namespace(values, weights).einsum("...n,n", values, weights)


def combination(coefficients: Array, columns: Array) -> Array:
    """`coefficients @ columns`."""
    if columns.shape[1] < LONG:
        return coefficients @ columns
    return namespace(coefficients, columns).einsum("p,pn", coefficients, columns)
