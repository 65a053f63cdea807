"""Linear algebra for the incidence matrix A, which says which Turnbull intervals each row covers.

A row's ones are consecutive. A Newton system is Aᵀ diag(curvature) A step = slope, which in the cumulative sums of
the step is a graph Laplacian, with an edge from the start of each row to its end.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from likelihoods.arrays import divide, tail_sums
from likelihoods.solvers.conjugate import conjugate_gradients
from likelihoods.tolerances import ROUND_OFF

DENSE_COLUMNS = 200
"""Up to this many columns, factoring the matrix is faster than conjugate gradients. Many rows raise the limit."""


class IncidenceMatrix(NamedTuple):
    """Each row has ones from `first` to `stop - 1`, out of `size` columns."""

    first: np.ndarray
    stop: np.ndarray
    size: int

    def columns(self, kept: np.ndarray) -> "IncidenceMatrix":
        """The same rows on only the columns that are `kept`."""
        before = _cumulative(kept.astype(np.intp))
        return IncidenceMatrix(before[self.first], before[self.stop], int(before[-1]))

    def rows(self, chosen: np.ndarray) -> "IncidenceMatrix":
        return IncidenceMatrix(self.first[chosen], self.stop[chosen], self.size)

    def row_sums(self, values: np.ndarray) -> np.ndarray:
        """A values: the total over each row's columns."""
        sums = _cumulative(values)
        return sums[self.stop] - sums[self.first]

    def precise_row_sums(self, values: np.ndarray) -> np.ndarray:
        """`row_sums` of values that are not negative, in which a small total keeps its digits after large ones."""
        sums = _cumulative(values)
        totals = sums[self.stop] - sums[self.first]
        if totals[totals.argmin()] < 1e-4 * sums[-1]:
            totals += self.row_sums(values - (sums[1:] - sums[:-1]))
        return totals

    def column_sums(self, values: np.ndarray) -> np.ndarray:
        """Aᵀ values: the total over the rows that cover each column."""
        changes = np.bincount(self.stop, values, self.size + 1) - np.bincount(self.first, values, self.size + 1)
        return tail_sums(changes[1:])


class DenseSystem:
    """The system as a matrix, of which only the upper triangle is right."""

    def __init__(self, incidence: IncidenceMatrix, curvature: np.ndarray):
        size = incidence.size
        edges = np.bincount(incidence.first * size + incidence.stop, curvature, size**2 + 1)[1:].reshape(size, size)
        # Columns j ≤ k share the rows that start by j and reach k.
        self.matrix = np.add.accumulate(tail_sums(edges))
        self.matrix.reshape(-1)[:: size + 1] *= 1 + ROUND_OFF  # with delayed entry it can be singular

    def times(self, step: np.ndarray) -> np.ndarray:
        return blas.dsymv(1.0, self.matrix.T, step, lower=True)

    def solve(self, slope: np.ndarray, free: np.ndarray, guess: np.ndarray) -> np.ndarray:
        """The step in the columns whose positions are `free`, with the rest held still."""
        matrix = self.matrix if len(free) == len(slope) else self.matrix.take(free, 0).take(free, 1)
        return lapack.dposv(matrix.T, slope[free], lower=True)[1]


class SparseSystem:
    """The system as its rows, solved to a relative `accuracy` by conjugate gradients."""

    def __init__(
        self, incidence: IncidenceMatrix, curvature: np.ndarray, accuracy: float, diagonal: np.ndarray | None = None
    ):
        length = incidence.stop - incidence.first
        long = (length > 1).nonzero()[0]
        self.incidence, self.curvature, self.accuracy = incidence.rows(long), curvature[long], accuracy
        self.diagonal = np.bincount(incidence.first, curvature * (length == 1), incidence.size + 1)[:-1]
        self.diagonal += ROUND_OFF * abs(self.incidence.column_sums(self.curvature)) if diagonal is None else diagonal

    def times(self, step: np.ndarray) -> np.ndarray:
        return self.incidence.column_sums(self.curvature * self.incidence.row_sums(step)) + self.diagonal * step

    def solve(self, slope: np.ndarray, free: np.ndarray, guess: np.ndarray) -> np.ndarray:
        """As in `DenseSystem`. The accuracy is relative to the whole step, however good the `guess`."""
        system, accuracy = self, self.accuracy
        if len(free) < len(slope):
            kept = np.zeros(len(slope), bool)
            kept[free] = True
            system = SparseSystem(self.incidence.columns(kept), self.curvature, accuracy, self.diagonal[free])
            slope, guess = slope[free], guess[free]
        precondition = system._preconditioner()
        whole = slope @ precondition(slope)[0] if guess.any() else None
        return guess + conjugate_gradients(
            precondition,
            lambda direction, _: system.times(direction),
            slope if whole is None else slope - system.times(guess),
            lambda energy: accuracy if whole is None else accuracy * abs(divide(whole, energy)) ** 0.5,
        )

    def _preconditioner(self) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
        """The sum of the inverses of two matrices that are tridiagonal in the cumulative sums.

        Against a step that varies slowly, a row acts as if spread over its columns. Against one that varies quickly,
        its two ends act alone. Each overstates the other case, so the larger inverse is the one to believe.
        """
        incidence, curvature, nodes = self.incidence, self.curvature, self.incidence.size + 1
        inner = curvature * (incidence.first > 0)  # a row from the first column has only one end that can move
        spread = self.diagonal + abs(incidence.column_sums(inner * (incidence.stop - incidence.first)))
        slow = _factor(spread, np.bincount(incidence.stop, curvature - inner, nodes))
        quick = _factor(
            self.diagonal, np.bincount(incidence.first, inner, nodes) + np.bincount(incidence.stop, curvature, nodes)
        )

        def precondition(slope: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            differences = slope.copy()
            differences[:-1] -= slope[1:]
            sums = lapack.dpttrs(*slow, differences)[0] + lapack.dpttrs(*quick, differences)[0]
            sums[1:] -= sums[:-1].copy()
            return sums, slope

        return precondition


System = DenseSystem | SparseSystem


def newton_system(incidence: IncidenceMatrix, curvature: np.ndarray, accuracy: float) -> System:
    dense = incidence.size**2 <= DENSE_COLUMNS**2 * max(1, len(curvature) / 10_000)
    return DenseSystem(incidence, curvature) if dense else SparseSystem(incidence, curvature, accuracy)


def _factor(edges: np.ndarray, diagonal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Factor the Laplacian of a path whose first node is fixed, with weights `edges`, plus a `diagonal`."""
    main = edges + diagonal[1:]
    main[:-1] += edges[1:]
    main *= 1 + ROUND_OFF  # or uneven weights can cancel a pivot
    # LAPACK's wrapper wants one entry off the diagonal even if the matrix has none.
    return lapack.dpttrf(main, -edges[len(edges) > 1 :])[:2]


def _cumulative(values: np.ndarray) -> np.ndarray:
    sums = np.zeros(len(values) + 1, values.dtype)
    np.add.accumulate(values, out=sums[1:])
    return sums
