"""Derivatives of g in θ by central differences, so that g may use NumPy and nothing is compiled.

A step is sized by its effect on g, never by the size of θ.
"""

from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from likelihoods.estimating.moments import Moments
from likelihoods.tolerances import DIFFERENCE

SHORTEST, LONGEST = 2.0**-200, 2.0**200


class Differences(NamedTuple):
    """How g changes around `theta`, over one of the `steps` in each parameter."""

    moments: Moments
    theta: np.ndarray
    rows: np.ndarray
    steps: np.ndarray
    slopes: np.ndarray
    bends: np.ndarray
    """The first and second differences of `rows`."""

    @classmethod
    def at(
        cls, moments: Moments, theta: np.ndarray, guesses: np.ndarray | None = None, *, bend: float = np.inf
    ) -> Self:
        """The steps are powers of two, which θ takes exactly. A limit on their `bend` keeps them clear of kinks."""
        rows = moments.rows(theta)
        size = moments.sizes(rows)

        def effect(change: np.ndarray) -> float:
            return (np.sqrt(change**2 @ moments.masses) / size).max()

        def along(axis: np.ndarray, guess: float) -> tuple[float, np.ndarray, np.ndarray]:
            length, growing = guess, True
            while True:
                ahead, behind = (moments.rows(theta + side * length * axis) for side in (1, -1))
                slope, second = (ahead - behind) / 2, ahead + behind - 2 * rows
                first_order, second_order = effect(slope), effect(second)
                share = first_order / DIFFERENCE + second_order / min(bend, DIFFERENCE)
                if not share <= 1 and length > SHORTEST:
                    length, growing = length / 8, False
                elif share < 1 / 32 and growing:
                    # Where g is next to flat, a step that long would say nothing about it here.
                    length, growing = (8 * length, True) if length < LONGEST else (guess, False)
                else:
                    return (length, slope, second) if share < np.inf else (length, 0 * rows, 0 * rows)

        if guesses is None:
            guesses = 2.0 ** np.frexp(DIFFERENCE * np.where(theta, theta, 1.0))[1]
        return cls(moments, theta, rows, *map(np.array, zip(*map(along, np.eye(len(theta)), guesses), strict=True)))

    def jacobian(self, masses: np.ndarray) -> np.ndarray:
        """The change in each equation over each step."""
        return (self.slopes @ masses).T

    def curvature(self, multipliers: np.ndarray, masses: np.ndarray) -> np.ndarray:
        """The Hessian of `multipliers @ rows @ masses`, in steps."""
        hessian, steps = np.diag(self.bends @ masses @ multipliers), np.diag(self.steps)
        for i, j in combinations(range(len(steps)), 2):
            ends = sum(self.moments.rows(self.theta + side * (steps[i] + steps[j])) for side in (1, -1))
            both = multipliers @ (ends - 2 * self.rows) @ masses
            hessian[i, j] = hessian[j, i] = (both - hessian[i, i] - hessian[j, j]) / 2 if both == both else 0.0
        return hessian
