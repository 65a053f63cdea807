"""Linear solves with the information of a vector of masses.

A change δp in the masses, with Σ δp = 0, changes the survival between them by δS. The information is
the quadratic form Σ δp²/compliance + Σ stiffness δS²: a chain of springs with both ends held, whose
joints are tied to the ground. So it is tridiagonal in δS.
"""

from collections.abc import Callable

import numpy as np
from jax import lax
from scipy.linalg import lapack

from likelihoods.arrays import Array, append, namespace, prepend, tail_sums


def chain_solver(compliance: Array, stiffness: Array, masses: Array) -> Callable[[Array], Array]:
    """A function from rows of forces, one on each of `masses`, to the δp that each row causes."""
    if len(stiffness) == 0:
        return lambda forces: forces * 0.0
    if namespace(compliance, stiffness) is np and len(stiffness) > 1:
        springs = 1 / compliance
        pivots, ratios, failed = lapack.dpttrf(springs[:-1] + springs[1:] + stiffness, -springs[1:-1], 1, 1)
        # A ratio near −1 is a pivot that lost its digits, next to a much stiffer spring.
        if not failed and ratios.min() > -1 + 1e-8:
            return lambda forces: _by_displacements(pivots, ratios, forces)
    return lambda forces: _by_tensions(compliance, stiffness, masses, forces)


def _by_displacements(pivots: np.ndarray, ratios: np.ndarray, forces: np.ndarray) -> np.ndarray:
    shifts = lapack.dpttrs(pivots, ratios, (forces[:, 1:] - forces[:, :-1]).T, 1)[0].T
    steps = np.empty_like(forces)
    steps[:, 0], steps[:, -1] = -shifts[:, 0], shifts[:, -1]
    np.subtract(shifts[:, :-1], shifts[:, 1:], out=steps[:, 1:-1])
    return steps


def _by_tensions(compliance: Array, stiffness: Array, masses: Array, forces: Array) -> Array:
    """Solve for the springs' tensions and δS together.

    This is twice the work, but no spring is added to another: masses may differ by any factor, or be
    fixed by a compliance of zero.
    """
    xp = namespace(compliance, stiffness, forces)
    forces = forces - (forces @ masses)[:, None]
    diagonal = xp.stack([compliance, append(stiffness, 1.0)], -1).ravel()[:-1]
    loads = xp.stack([compliance * forces, xp.zeros_like(forces)], -1).reshape(len(forces), -1)[:, :-1].T
    # Pivoting goes by size, so measure each equation against the survival there, however little that is.
    levels = tail_sums(masses)
    levels = levels + (levels == 0)
    scale = xp.stack([1 / levels, append(levels[1:], 1.0)], -1).ravel()[:-1]
    diagonal, loads = diagonal * scale, loads * scale[:, None]
    if xp is np:
        unknowns = lapack.dgtsv(scale[1:], diagonal, -scale[:-1], loads)[3]
    else:
        unknowns = lax.linalg.tridiagonal_solve(prepend(0.0, scale[1:]), diagonal, append(-scale[:-1], 0.0), loads)
    steps = compliance * (forces - unknowns[::2].T)
    return steps - steps.sum(axis=1, keepdims=True) * masses  # round-off must not change the total mass
