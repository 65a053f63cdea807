"""Linear solves with the information of a vector of masses.

A change δp in the masses, with Σ δp = 0, changes the survival between them by δS. The information is the quadratic
form Σ δp²/inverse + Σ diagonal δS², where `inverse` is the inverse curvature in each mass, which is zero for a fixed
one, and `diagonal` is the curvature in each survival. So it is tridiagonal in δS.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from scipy.linalg import lapack

from likelihoods.arrays import Array, Number, append, namespace, prepend, scan, tail_sums, traced
from likelihoods.parameterisations.likelihood import Expansion
from likelihoods.tolerances import HALF_DIGITS

Solve = Callable[[Array], Array]

FIXED = 1e-150
"""The inverse curvature that stands in for zero in a denominator."""


def tridiagonal_expansion(gradient: Array, inverse: Array, diagonal: Array, masses: Array, concave: bool) -> Expansion:
    """The expansion with that information. Unless it is `concave`, some of `diagonal` may be negative.

    If that makes the Hessian indefinite, the modified information leaves those entries out.
    """
    if len(diagonal) == 0:
        return Expansion(gradient, lambda rows: rows * 0.0)
    concrete = namespace(inverse, diagonal) is np
    if concrete and len(diagonal) > 1 and inverse[0]:
        curvature = np.reciprocal(inverse)
        pivots, ratios, failed = lapack.dpttrf(curvature[:-1] + curvature[1:] + diagonal, -curvature[1:-1], 1, 1)
        if not failed and _kept_digits(ratios, curvature, inverse):
            return Expansion(gradient, partial(_by_cholesky, pivots, ratios))
    if concrete and not inverse[:-1].all():
        return _without_fixed(gradient, inverse, diagonal, masses, concave)
    definite = concave or (_eliminated(inverse, diagonal)[1] > 0).all()
    if concrete and definite:
        return Expansion(gradient, _by_multipliers(masses, _banded(inverse, diagonal, masses)))
    if concave:
        return Expansion(gradient, _by_multipliers(masses, _scanned(inverse, diagonal)))
    negative = (-diagonal).clip(min=0) * ~definite
    modified = tridiagonal_expansion(gradient, inverse, diagonal + negative, masses, True)
    return modified._replace(modification=lambda step: prepend(0.0, negative * tail_sums(step[1:])).cumsum())


def _without_fixed(
    gradient: Array, inverse: np.ndarray, diagonal: np.ndarray, masses: np.ndarray, concave: bool
) -> Expansion:
    """The same through the smaller system in which the survivals on each side of a fixed mass are one unknown."""
    free = (inverse != 0).nonzero()[0]
    merged = np.add.reduceat(diagonal[: free[-1]], free[:-1]) if len(free) > 1 else diagonal[:0]
    short = tridiagonal_expansion(gradient, inverse.take(free), merged, masses.take(free), concave)

    def on_all(action: Solve, rows: Array) -> Array:
        result = np.zeros(rows.shape)
        result[..., free] = action(rows.take(free, axis=-1))
        return result

    return Expansion(gradient, partial(on_all, short.solve), short.modification and partial(on_all, short.modification))


def _kept_digits(ratios: np.ndarray, curvature: np.ndarray, inverse: np.ndarray) -> bool:
    """A ratio near −1 is a pivot that lost its digits next to a far larger curvature, unless negative ones did it."""
    if ratios[ratios.argmin()] > -1 + HALF_DIGITS:
        return True
    kept = abs(ratios + 1)
    return (
        kept[kept.argmin()] > HALF_DIGITS or (kept + 1 / (curvature[1:-1] * inverse[:-2].cumsum())).min() > HALF_DIGITS
    )


def _by_cholesky(pivots: np.ndarray, ratios: np.ndarray, rows: np.ndarray) -> np.ndarray:
    shifts = np.zeros((len(rows), len(pivots) + 2))  # δS, which is zero at both ends
    shifts[:, 1:-1] = lapack.dpttrs(pivots, ratios, (rows[:, 1:] - rows[:, :-1]).T, 1)[0].T
    return shifts[:, :-1] - shifts[:, 1:]


def _by_multipliers(masses: Array, augmented: Solve) -> Solve:
    """The augmented system has a multiplier for each δp = −ΔδS, so that no mass's curvature is added to another's.

    That is twice the work, but masses may differ by any factor, or be fixed.
    """

    def solve(rows: Array) -> Array:
        steps = augmented(rows - (rows @ masses)[:, None])
        # Round-off must not change the total mass. XLA fuses a product better than it does a sum.
        return steps - (steps @ np.ones(len(masses)))[:, None] * masses

    return solve


def _banded(inverse: np.ndarray, diagonal: np.ndarray, masses: np.ndarray) -> Solve:
    """The augmented system by LAPACK. It is tridiagonal when the multipliers alternate with δS."""
    # Pivoting goes by size, so measure each equation against the survival there, however little that is.
    levels = tail_sums(masses)
    levels = levels + (levels == 0)
    scale = _alternating(1 / levels, levels[1:])
    main = _alternating(inverse, diagonal) * scale

    def solve(rows: np.ndarray) -> np.ndarray:
        solved = lapack.dgtsv(scale[1:], main, -scale[:-1], (_alternating(inverse * rows, 0.0) * scale).T)[3].T
        multipliers, shifts = solved[:, ::2], np.zeros((len(rows), len(masses) + 1))
        shifts[:, 1:-1] = solved[:, 1::2]
        # Either difference gives the step. That of the smaller terms keeps more digits.
        smaller = inverse * abs(multipliers) <= abs(shifts[:, :-1]) + abs(shifts[:, 1:])
        return np.where(smaller, inverse * (rows - multipliers), shifts[:, :-1] - shifts[:, 1:])

    return solve


def _alternating(even: np.ndarray, odd: Number) -> np.ndarray:
    both = np.empty((*even.shape[:-1], 2 * even.shape[-1] - 1))
    both[..., ::2], both[..., 1::2] = even, odd
    return both


def _scanned(inverse: Array, diagonal: Array) -> Solve:
    """The augmented system by elimination and back substitution, which `vmap` turns into vector operations.

    `lax.linalg.tridiagonal_solve` would do, but two batches of it at once can deadlock on a CPU.
    """
    complements, ratios = _eliminated(inverse, diagonal)
    first = inverse[0] + FIXED * (inverse[0] == 0)

    def solve(rows: Array) -> Array:
        scaled = inverse * rows
        start, later = scaled[:, 0], scaled[:, 1:].T
        before = _substituted(start / first, complements[:, None] * later, ratios, reverse=False)[1]
        shift, shifts = _substituted(0 * start, later - inverse[1:, None] * before, ratios, reverse=True)
        multipliers = (before + complements[:, None] * (shifts + later)) * ratios[:, None]
        return inverse * (rows - jnp.concatenate([((start + shift) / first)[None], multipliers]).T)

    return solve


def _eliminated(inverse: Array, diagonal: Array) -> tuple[Array, Array]:
    """The Schur complement in each δS of all that precedes it, and the next mass's share of its pivot.

    Those ratios are all positive when the information is definite.
    """

    def eliminate(complement: Array, entries: tuple[Array, Array]) -> tuple[Array, tuple[Array, Array]]:
        ratio = 1 / (1 + complement * entries[0])
        return complement * ratio + entries[1], (complement, ratio)

    def compose(earlier: list[Array], later: list[Array]) -> list[Array]:
        a, b, c, d = (later[i] * earlier[j] + later[i + 1] * earlier[j + 2] for i in (0, 2) for j in (0, 1))
        return [each / (abs(a) + abs(d)) for each in (a, b, c, d)]  # b and c have units, and may be far apart

    first = 1 / (inverse[0] + FIXED * (inverse[0] == 0)) + diagonal[0]
    if not (traced(inverse, diagonal) and _accelerated()):
        return scan(eliminate, first, (inverse[1:], append(diagonal[1:], 0.0)))
    # Each elimination maps a complement z to (a z + b) / (c z + d), and such maps compose as matrices do.
    b, c = diagonal[1:], inverse[1:-1]
    a, b, c, d = _prefixes(compose, [1 + b * c, b, c, jnp.ones_like(c)])
    complements = prepend(first, (a * first + b) / (c * first + d))
    return complements, 1 / (1 + complements * inverse[1:])


def _substituted(start: Array, terms: Array, ratios: Array, reverse: bool) -> tuple[Array, Array]:
    """The end of the recurrence total ← (total + term) × ratio, and the total before each term."""
    if not _accelerated():
        return lax.scan(lambda total, own: ((total + own[0]) * own[1], total), start, (terms, ratios), reverse=reverse)
    order = slice(None, None, -1 if reverse else 1)
    maps = [ratios[order, None], (terms * ratios[:, None])[order]]
    slope, offset = _prefixes(lambda earlier, later: [later[0] * earlier[0], later[0] * earlier[1] + later[1]], maps)
    totals = jnp.concatenate([start[None], slope * start + offset])
    return totals[-1], totals[:-1][order]


def _accelerated() -> bool:
    """A GPU would start a kernel for each step of a sequential scan. Either kind is right on any device."""
    return jax.default_backend() != "cpu"


def _prefixes(compose: Callable[[list[Array], list[Array]], list[Array]], maps: list[Array]) -> list[Array]:
    """Each of `maps` composed with all before it, by recursive doubling.

    `lax.associative_scan` does less work, but compiles every level apart.
    """
    count = len(maps[0])

    def double(level: Array, maps: list[Array]) -> list[Array]:
        composed = compose([jnp.roll(each, 1 << level, axis=0) for each in maps], maps)
        return [jnp.where(jnp.arange(count) >> level, new.T, old.T).T for new, old in zip(composed, maps, strict=True)]

    return lax.fori_loop(0, (count - 1).bit_length(), double, maps) if count > 1 else maps
