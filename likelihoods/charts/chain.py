"""Linear solves with the information of a vector of masses.

A change δp in the masses, with Σ δp = 0, changes the survival between them by δS. The information is
the quadratic form Σ δp²/compliance + Σ stiffness δS²: a chain of springs with both ends held, whose
joints are tied to the ground. So it is tridiagonal in δS.
"""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import lax
from scipy.linalg import lapack

from likelihoods.arrays import Array, append, divide, namespace, tail_sums


def chain_solver(compliance: Array, stiffness: Array, masses: Array) -> Callable[[Array], Array]:
    """A function from rows of forces, one on each of `masses`, to the δp that each row causes."""
    if len(stiffness) == 0:
        return lambda forces: forces * 0.0
    concrete = namespace(compliance, stiffness) is np
    if concrete and len(stiffness) > 1:
        springs = 1 / compliance
        pivots, ratios, failed = lapack.dpttrf(springs[:-1] + springs[1:] + stiffness, -springs[1:-1], 1, 1)
        # A ratio near −1 is a pivot that lost its digits, next to a much stiffer spring.
        if not failed and ratios.min() > -1 + 1e-8:
            return lambda forces: _by_displacements(pivots, ratios, forces)
    tensions = _banded(compliance, stiffness, masses) if concrete else _scanned(compliance, stiffness)

    def solve(forces: Array) -> Array:
        # With the springs' tensions as unknowns, no spring is added to another. That is twice the work, but masses
        # may differ by any factor, or be fixed by a compliance of zero.
        forces = forces - (forces @ masses)[:, None]
        steps = compliance * (forces - tensions(compliance * forces))
        return steps - steps.sum(axis=1, keepdims=True) * masses  # round-off must not change the total mass

    return solve


def _by_displacements(pivots: np.ndarray, ratios: np.ndarray, forces: np.ndarray) -> np.ndarray:
    shifts = lapack.dpttrs(pivots, ratios, (forces[:, 1:] - forces[:, :-1]).T, 1)[0].T
    steps = np.empty_like(forces)
    steps[:, 0], steps[:, -1] = -shifts[:, 0], shifts[:, -1]
    np.subtract(shifts[:, :-1], shifts[:, 1:], out=steps[:, 1:-1])
    return steps


def _banded(compliance: np.ndarray, stiffness: np.ndarray, masses: np.ndarray) -> Callable[[Array], Array]:
    """From the springs' free stretches to their tensions, which alternate with δS in one tridiagonal system."""
    # Pivoting goes by size, so measure each equation against the survival there, however little that is.
    levels = tail_sums(masses)
    levels = levels + (levels == 0)
    scale = _alternating(1 / levels, levels[1:])
    diagonal = _alternating(compliance, stiffness) * scale

    def tensions(stretches: np.ndarray) -> np.ndarray:
        loads = _alternating(stretches, 0.0) * scale
        return lapack.dgtsv(scale[1:], diagonal, -scale[:-1], loads.T)[3][::2].T

    return tensions


def _alternating(springs: np.ndarray, joints: Array) -> np.ndarray:
    both = np.empty((*springs.shape[:-1], 2 * springs.shape[-1] - 1))
    both[..., ::2], both[..., 1::2] = springs, joints
    return both


def _scanned(compliance: Array, stiffness: Array) -> Callable[[Array], Array]:
    """The same as scans along the chain, which `vmap` turns into vector operations.

    `lax.linalg.tridiagonal_solve` would do, but two batches of it at once can deadlock on a CPU.
    """
    stiffness = append(stiffness, 0.0)

    def soften(give: Array, link: tuple[Array, Array]) -> tuple[Array, Array]:
        # `give` is the compliance of the chain so far, and the next joint passes on a share of any force.
        share = 1 / (1 + (give + link[0]) * link[1])
        return (give + link[0]) * share, share

    def carry(total: Array, link: tuple[Array, Array]) -> tuple[Array, Array]:
        total = (total + link[0]) * link[1]
        return total, total

    give, shares = lax.scan(soften, 0.0, (compliance, stiffness))

    def tensions(stretches: Array) -> Array:
        last, slack = lax.scan(carry, jnp.zeros(len(stretches)), (stretches.T, shares))
        pulls = slack * (stiffness / shares)[:, None]
        return lax.scan(carry, divide(last, give), (pulls, shares), reverse=True)[1].T

    return tensions
