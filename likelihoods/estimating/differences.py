"""Derivatives of g in θ by central differences, so that g may use NumPy and nothing is compiled.

A step is sized by its effect on g, never by the size of θ. Measured in steps, all parameters are on one scale.
"""

from itertools import combinations_with_replacement
from typing import NamedTuple, Self

import numpy as np

from likelihoods.estimating.moments import Moments

EFFECT = 2.0**-15
"""The most that one step changes g, relatively. It balances truncation against round-off."""
SHORTEST, LONGEST = 2.0**-200, 2.0**200


class Differences(NamedTuple):
    """How g changes around `theta`."""

    moments: Moments
    theta: np.ndarray
    rows: np.ndarray
    steps: np.ndarray
    """One change in θ for each free parameter."""
    slopes: np.ndarray
    """The change in `rows` over each step."""

    @classmethod
    def at(cls, moments: Moments, theta: np.ndarray, free: np.ndarray) -> Self:
        rows = moments.rows(theta)
        steps = np.array([_step(moments, theta, rows, axis) for axis in np.eye(len(theta))[free]])
        slopes = np.array([moments.rows(theta + step) - moments.rows(theta - step) for step in steps]) / 2
        return cls(moments, theta, rows, steps, np.nan_to_num(slopes))

    def jacobian(self, masses: np.ndarray) -> np.ndarray:
        """The change in each equation over each step."""
        return (self.slopes @ masses).T

    def curvature(self, multipliers: np.ndarray, masses: np.ndarray) -> np.ndarray:
        """The Hessian of `multipliers @ rows @ masses`, in steps."""

        def bend(step: np.ndarray) -> float:
            if not step.any():
                return 0.0
            ends = self.moments.rows(self.theta + step) + self.moments.rows(self.theta - step)
            return multipliers @ (ends - 2 * self.rows) @ masses

        hessian = np.zeros((len(self.steps),) * 2)
        for (i, first), (j, second) in combinations_with_replacement(enumerate(self.steps), 2):
            hessian[i, j] = hessian[j, i] = (bend(first + second) - bend(first - second)) / 4
        return np.nan_to_num(hessian)


def _step(moments: Moments, theta: np.ndarray, rows: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """The longest step along `axis` within `EFFECT`. It is a power of two, so that θ takes it exactly."""
    allowed = (EFFECT * moments.sizes(rows)) ** 2

    def small(length: float) -> bool:
        changes = (moments.probe(theta + side * length * axis) - rows for side in (-1, 1))
        return all((change**2 @ moments.masses <= allowed).all() for change in changes)

    length = guess = 2.0 ** np.frexp(EFFECT * (theta @ axis or 1.0))[1]
    while small(length):
        length *= 8
        if length > LONGEST:  # g is next to flat, and a step this long would say nothing about it here
            return guess * axis
    length /= 8
    while length > SHORTEST and not small(length):
        length /= 8
    return length * axis
