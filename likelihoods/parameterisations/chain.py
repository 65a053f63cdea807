"""Linear solves with the information of a vector of masses.

A change δp in the masses, with Σ δp = 0, changes the survival between them by δS. The information is
the quadratic form Σ δp²/compliance + Σ stiffness δS²: a chain of springs with both ends held, whose
joints are tied to the ground. So it is tridiagonal in δS.
"""

from collections.abc import Callable
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import lax
from scipy.linalg import lapack

from likelihoods.arrays import Array, append, namespace, prepend, scan, tail_sums
from likelihoods.parameterisations.likelihood import Expansion

Solve = Callable[[Array], Array]

RIGID = 1e-150
"""The compliance that stands in for zero in a denominator."""


def chain_expansion(gradient: Array, compliance: Array, stiffness: Array, masses: Array, concave: bool) -> Expansion:
    """The expansion whose information is a chain. Unless it is `concave`, some joints may push and not pull.

    If they push hard enough for the chain to buckle, the stand-in is the chain without them.
    """
    if len(stiffness) == 0:
        return Expansion(gradient, lambda forces: forces * 0.0)
    concrete = namespace(compliance, stiffness) is np
    if concrete and len(stiffness) > 1 and compliance[0]:
        springs = np.reciprocal(compliance)
        pivots, ratios, failed = lapack.dpttrf(springs[:-1] + springs[1:] + stiffness, -springs[1:-1], 1, 1)
        if not failed and _kept_digits(ratios, springs, compliance):
            return Expansion(gradient, partial(_by_displacements, pivots, ratios))
    if concrete and not compliance[:-1].all():
        return _without_fixed(gradient, compliance, stiffness, masses, concave)
    stands = concave or (_groundings(compliance, stiffness)[1] > 0).all()
    if concrete and stands:
        return Expansion(gradient, _by_tensions(masses, _banded(compliance, stiffness, masses)))
    if concave:
        return Expansion(gradient, _by_tensions(masses, _scanned(compliance, stiffness)))
    pushing = (-stiffness).clip(min=0) * ~stands
    steadied = chain_expansion(gradient, compliance, stiffness + pushing, masses, True)
    return steadied._replace(surplus=lambda step: prepend(0.0, pushing * tail_sums(step[1:])).cumsum())


def _without_fixed(
    gradient: Array, compliance: np.ndarray, stiffness: np.ndarray, masses: np.ndarray, concave: bool
) -> Expansion:
    """The same through the shorter chain in which the two joints of each fixed mass are one."""
    free = (compliance != 0).nonzero()[0]
    merged = np.add.reduceat(stiffness[: free[-1]], free[:-1]) if len(free) > 1 else stiffness[:0]
    short = chain_expansion(None, compliance.take(free), merged, masses.take(free), concave)

    def on_all(action: Solve, rows: Array) -> Array:
        result = np.zeros(rows.shape)
        result[..., free] = action(rows.take(free, axis=-1))
        return result

    return Expansion(gradient, partial(on_all, short.solve), short.surplus and partial(on_all, short.surplus))


def _kept_digits(ratios: np.ndarray, springs: np.ndarray, compliance: np.ndarray) -> bool:
    """A ratio near −1 is a pivot that lost its digits next to a much stiffer spring, unless pushing joints did it."""
    if ratios[ratios.argmin()] > -1 + 1e-8:
        return True
    return (abs(ratios + 1) + 1 / (springs[1:-1] * compliance[:-2].cumsum())).min() > 1e-8


def _by_tensions(masses: Array, stretch: Solve) -> Solve:
    """With the springs' tensions as unknowns, no spring is added to another.

    That is twice the work, but masses may differ by any factor, or be fixed by a compliance of zero.
    """

    def solve(forces: Array) -> Array:
        steps = stretch(forces - (forces @ masses)[:, None])
        return steps - steps.sum(axis=1, keepdims=True) * masses  # round-off must not change the total mass

    return solve


def _by_displacements(pivots: np.ndarray, ratios: np.ndarray, forces: np.ndarray) -> np.ndarray:
    shifts = np.zeros((len(forces), len(pivots) + 2))  # the two ends are held
    shifts[:, 1:-1] = lapack.dpttrs(pivots, ratios, (forces[:, 1:] - forces[:, :-1]).T, 1)[0].T
    return shifts[:, :-1] - shifts[:, 1:]


def _banded(compliance: np.ndarray, stiffness: np.ndarray, masses: np.ndarray) -> Solve:
    """From forces to steps, through the springs' tensions, which alternate with δS in one tridiagonal system."""
    # Pivoting goes by size, so measure each equation against the survival there, however little that is.
    levels = tail_sums(masses)
    levels = levels + (levels == 0)
    scale = _alternating(1 / levels, levels[1:])
    diagonal = _alternating(compliance, stiffness) * scale

    def stretch(forces: np.ndarray) -> np.ndarray:
        loads = _alternating(compliance * forces, 0.0) * scale
        solved = lapack.dgtsv(scale[1:], diagonal, -scale[:-1], loads.T)[3].T
        tensions, shifts = solved[:, ::2], np.zeros((len(forces), len(masses) + 1))
        shifts[:, 1:-1] = solved[:, 1::2]
        # Either difference gives the step. That of the smaller terms keeps more digits.
        stiff = compliance * abs(tensions) <= abs(shifts[:, :-1]) + abs(shifts[:, 1:])
        return np.where(stiff, compliance * (forces - tensions), shifts[:, :-1] - shifts[:, 1:])

    return stretch


def _alternating(springs: np.ndarray, joints: Array) -> np.ndarray:
    both = np.empty((*springs.shape[:-1], 2 * springs.shape[-1] - 1))
    both[..., ::2], both[..., 1::2] = springs, joints
    return both


def _groundings(compliance: Array, stiffness: Array) -> tuple[Array, Array]:
    """How stiffly the chain so far holds the near end of each spring but the first, and the share that it passes on.

    The shares are all positive when the chain does not buckle.
    """

    def extend(held: Array, link: tuple[Array, Array]) -> tuple[Array, tuple[Array, Array]]:
        share = 1 / (1 + held * link[0])
        return held * share + link[1], (held, share)

    first = 1 / (compliance[0] + RIGID * (compliance[0] == 0)) + stiffness[0]
    return scan(extend, first, (compliance[1:], append(stiffness[1:], 0.0)))


def _scanned(compliance: Array, stiffness: Array) -> Solve:
    """`_banded` as scans along the chain, which `vmap` turns into vector operations.

    `lax.linalg.tridiagonal_solve` would do, but two batches of it at once can deadlock on a CPU.
    """
    held, shares = _groundings(compliance, stiffness)
    first = compliance[0] + RIGID * (compliance[0] == 0)

    def carry(total: Array, link: tuple[Array, Array]) -> tuple[Array, Array]:
        return (total + link[0]) * link[1], total

    def stretch(forces: Array) -> Array:
        stretches = compliance * forces
        start, later = stretches[:, 0], stretches[:, 1:].T
        before = lax.scan(carry, start / first, (held[:, None] * later, shares))[1]
        slack = later - compliance[1:, None] * before
        shift, shifts = lax.scan(carry, 0 * start, (slack, shares), reverse=True)
        pulls = (before + held[:, None] * (shifts + later)) * shares[:, None]
        return compliance * (forces - jnp.concatenate([((start + shift) / first)[None], pulls]).T)

    return stretch
