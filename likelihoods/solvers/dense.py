"""Dense factorisations with one row for each constraint.

NumPy's wrappers would cost more than the rest of a small Newton step, so concrete arrays go straight to LAPACK.
Traced ones never give it a batch: jaxlib 0.10 can deadlock on a CPU when two batched factorisations run at once.
"""

import jax
import jax.numpy as jnp
import numpy as np
from scipy.linalg import lapack

from likelihoods.arrays import Array, namespace
from likelihoods.tolerances import RIDGE

_UNIT = np.ones((1, 1))


def principal_directions(rows: Array) -> tuple[Array, Array]:
    """The singular values of `rows`, and the orthonormal combination of the rows that has each."""
    xp, count = namespace(rows), len(rows)
    if count < 2:
        return xp.sqrt(rows.dot(rows.T)).ravel(), _UNIT[:count, :count]
    if rows.shape[1] < count:
        rows = xp.pad(rows, ((0, 0), (0, count)))
    if xp is jnp:
        return _principal_directions(rows)
    triangle = lapack.dgeqrf(rows.T)[0][:count] * np.tri(count).T
    return lapack.dgesvd(triangle)[1:3]


@jax.custom_batching.sequential_vmap
def _principal_directions(rows: Array) -> tuple[Array, Array]:
    _, spread, directions = jnp.linalg.svd(jnp.linalg.qr(rows.T, mode="r"))
    return spread, directions


def inverse_root(covariance: Array) -> Array:
    """A triangular W with W covariance Wᵀ = I, apart from rows of zeros; or NaN if there is none."""
    if covariance.shape == (1, 1) and isinstance(covariance, np.ndarray) and covariance.item() > 0:
        return covariance**-0.5
    if len(covariance) < 2:
        return (covariance + (covariance == 0)) ** -0.5
    xp, variances = namespace(covariance), covariance.diagonal()
    covariance = covariance + xp.diag(RIDGE * variances + (variances == 0))
    if xp is jnp:
        count = len(covariance)
        return jax.lax.fori_loop(0, count, _eliminate, jnp.hstack([covariance, jnp.eye(count)]))[:, count:]
    root, failed = lapack.dpotrf(covariance, 1)
    return root * np.nan if failed else lapack.dtrtri(root, 1)[0]


def _eliminate(pivot: Array, matrix: Array) -> Array:
    """One step of Cholesky's elimination, which also acts on the columns that are joined to the covariance."""
    row, index = matrix[pivot] / jnp.sqrt(matrix[pivot, pivot]), jnp.arange(len(matrix))
    return jnp.asarray(matrix).at[pivot].set(row) - jnp.outer(row[: len(matrix)] * (index > pivot), row)
