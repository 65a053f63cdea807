"""Solves with a model's information, among the steps that stay on a face of its domain."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jax.tree_util import Partial

from likelihoods.arrays import Array, Number, divide, fixed, namespace, pytree, repeat, while_loop
from likelihoods.models.domains import Domain
from likelihoods.parameterisations.likelihood import Curvature
from likelihoods.programs import bounded_jit
from likelihoods.solvers.conjugate import conjugate_gradients
from likelihoods.solvers.dense import inverse_root
from likelihoods.solvers.equations import call_compiled
from likelihoods.tolerances import ROUND_OFF

Solve = Callable[[Array], Array]

PROBES = 16


def definite_solve(information: Array, spread: Array | None = None) -> tuple[Solve, Curvature]:
    """By factorisation. Where the information is not definite, the modification is a ridge that makes it so.

    The ridge is a multiple of `spread`, which is by default the diagonal.
    """
    xp = namespace(information)

    def whitening(matrix: Array, ridge: Array) -> Array:
        return inverse_root(matrix + ridge * fixed(added))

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
    # Each simplex leaves the direction of x itself without curvature. No row has a part along it, so any will do.
    along = divide(size * x, xp.sqrt(domain.totals(size * x * x) + 1e-300)) * (domain.group < domain.groups)
    reduced += xp.outer(along, along) * (domain.group == domain.group[:, None]) + xp.diag(1.0 * (size == 0))
    solve, modification = definite_solve(reduced, on_face(xp.diag(size)))
    return (lambda rows: domain.tangent(x, solve(domain.reduced(x, rows) * free) * free)), modification


class Forcing(NamedTuple):
    """The relative error of an iterative solve, which for a Newton step need only fall as the gradient does."""

    least: float
    most: float
    absolute: float = 0.0
    """An error that is small enough whatever the right-hand side, in standard errors."""

    def __call__(self, square: Array) -> Array:
        xp, norm = namespace(square), abs(square) ** 0.5
        return xp.maximum((norm / 10).clip(self.least, self.most), divide(self.absolute, norm).clip(max=2))


@pytree
class MatrixFree:
    """The information of the `free` entries of `x`, which is known by its `product` in the parameters' own units."""

    product: Solve
    inverse: Solve | None
    """Roughly, the product with its inverse."""
    domain: Domain
    x: Array
    free: Array
    unit: Array
    added: Array
    """To its diagonal."""
    curvature: Array
    """Roughly, its diagonal at the entries with no bound."""
    forcing: Forcing

    def solve(self, rows: Array) -> Array:
        steps = [_run(_solve, self.product, self, row) for row in rows]
        return namespace(*steps).array(steps).reshape(rows.shape)


def _solve(information: MatrixFree, rhs: Array) -> Array:
    """By conjugate gradients, whose preconditioner is the diagonal unless the model has a better."""
    domain, x, free, unit = information.domain, information.x, information.free, information.unit
    xp = namespace(rhs, x, unit, information.added)

    def product(step: Array) -> Array:
        return xp.where(free, unit * information.product(unit * step), 0.0) + information.added * step

    def precondition(residual: Array) -> tuple[Array, Array]:
        residual = domain.reduced(x, residual) * free
        if information.inverse is None:
            return domain.tangent(x, residual * inverse), residual
        return domain.tangent(x, information.inverse(residual * kept) * kept), residual

    own = _probed(product, domain.bounded & free, x) if domain.unbounded < len(x) else 0.0
    diagonal = xp.where(domain.bounded, xp.maximum(abs(own), information.added), abs(information.curvature))
    inverse = divide(free, diagonal + (diagonal == 0))
    # The model's preconditioner knows nothing of `added`.
    kept = free * (1 - information.added * inverse).clip(ROUND_OFF, 1) ** 0.5 / unit
    return conjugate_gradients(precondition, lambda step, _: product(step), rhs, information.forcing.__call__)


def unbounded_diagonal(product: Solve, domain: Domain) -> Array:
    """The information's diagonal at the entries with no bound, which is exact for up to `PROBES` of them."""
    return _run(_unbounded_diagonal, product, product, domain) if domain.unbounded else np.zeros(len(domain.bounded))


def _unbounded_diagonal(product: Solve, domain: Domain) -> Array:
    entries, probes = ~domain.bounded, min(PROBES, domain.unbounded)
    turn = (entries.cumsum() - 1) % probes

    def probe(index: int, diagonal: Array) -> Array:
        return diagonal + _probed(product, entries & (turn == index), 1.0)

    return repeat(probes, probe, np.zeros(len(entries)), product, entries)


def _probed(product: Solve, entries: Array, unit: Number) -> Array:
    """A matrix's diagonal at `entries`, from one product with random multiples of `unit`.

    It is close where each entry has a term of its own, as a curve's jumps do.
    """
    signs = random_signs(len(entries)) * entries
    return divide(product(signs * unit) * signs, unit)


def _run(job: Callable[..., Array], product: Solve, *arguments: object) -> Array:
    """Once compiled, a job's products share all that depends on the point alone, which is half of their cost."""
    return call_compiled(bounded_jit(job), *arguments) if isinstance(product, Partial) else job(*arguments)


def random_signs(size: int) -> np.ndarray:
    return np.resize(_SIGNS, size)


_SIGNS = np.random.default_rng(0).choice([-1.0, 1.0], 10_007)
