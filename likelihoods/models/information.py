"""Solves with a model's information, among the steps that stay on a face of its domain."""

from collections.abc import Callable

import numpy as np

from likelihoods.arrays import Array, divide, fixed, namespace, while_loop
from likelihoods.models.domains import Domain
from likelihoods.parameterisations.likelihood import Curvature
from likelihoods.solvers.conjugate import conjugate_gradients
from likelihoods.solvers.dense import inverse_root

Solve = Callable[[Array], Array]


def definite_solve(information: Array, spread: Array | None = None) -> tuple[Solve, Curvature]:
    """By factorisation. Where the information is not definite a ridge makes it so, and comes as the surplus.

    The ridge is a multiple of `spread`, which is by default the diagonal.
    """
    xp = namespace(information)

    def whitening(matrix: Array, ridge: Array) -> Array:
        return inverse_root(matrix + ridge * fixed(added)).reshape(matrix.shape)

    def indefinite(ridge: Array) -> Array:
        return ~xp.isfinite(whitening(fixed(information), ridge / 2).sum()) & (ridge < 1e30)

    def solve(rows: Array) -> Array:
        return rows.dot(root.T).dot(root) if xp is np else rows @ root.T @ root

    if xp is np and np.isfinite((root := inverse_root(information)).sum()):
        return solve, None
    added = xp.diag(abs(information.diagonal())) if spread is None else spread
    ridge = while_loop(indefinite, lambda ridge: xp.maximum(4 * ridge, 1e-3), xp.zeros(()))
    root = whitening(information, ridge)
    return solve, lambda step: ridge * (added @ step)


def dense_solve(domain: Domain, x: Array, free: Array, information: Array) -> tuple[Solve, Curvature]:
    """`definite_solve`, for the entries that are `free`."""
    xp = namespace(x, free, information)

    def on_face(matrix: Array) -> Array:
        matrix = xp.where(free & free[:, None], matrix, 0.0)
        return domain.reduced(x, domain.reduced(x, matrix).T) * (free & free[:, None])

    reduced = on_face(information)
    size = abs(reduced.diagonal())
    # Each simplex leaves the direction of x itself without curvature. No load has a part along it, so any will do.
    along = divide(size * x, xp.sqrt(domain.totals(size * x * x) + 1e-300)) * (domain.group < domain.groups)
    reduced += xp.outer(along, along) * (domain.group == domain.group[:, None]) + xp.diag(1.0 * (size == 0))
    solve, surplus = definite_solve(reduced, on_face(xp.diag(size)))
    return (lambda loads: domain.tangent(x, solve(domain.reduced(x, loads) * free) * free)), surplus


def iterative_solve(
    domain: Domain, x: Array, free: Array, product: Solve, diagonal: Array, tolerance: Callable[[Array], Array]
) -> Solve:
    """By conjugate gradients on the `product` with the information, whose `diagonal` is roughly known."""
    inverse = divide(free, diagonal + (diagonal == 0))

    def precondition(load: Array) -> tuple[Array, Array]:
        load = domain.reduced(x, load) * free
        return domain.tangent(x, load * inverse), load

    def solve(loads: Array) -> Array:
        steps = [conjugate_gradients(precondition, lambda step, _: product(step), load, tolerance) for load in loads]
        return namespace(*steps).array(steps).reshape(loads.shape)

    return solve


def probed_diagonal(product: Solve, entries: Array, unit: Array, probes: int) -> Array:
    """A matrix's diagonal at `entries`, from products with random multiples of `unit` on every so many.

    It is exact with a probe for each entry, and close where each entry has a term of its own, as a curve's jumps do.
    """
    signs, turn = random_signs(len(entries)), (entries.cumsum() - 1) % max(probes, 1)
    probed = (entries & (turn == probe) for probe in range(probes))
    return sum(divide(product(own * signs * unit) * signs * own, unit) for own in probed)


def random_signs(size: int) -> np.ndarray:
    return np.resize(_SIGNS, size)


_SIGNS = np.random.default_rng(0).choice([-1.0, 1.0], 10_007)
