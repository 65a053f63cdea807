"""Summaries of weighted posterior draws, with their Monte Carlo errors."""

from dataclasses import dataclass

import numpy as np

from likelihoods.arrays import Array, ArrayLike, Number
from likelihoods.bayes.limits import CredibleLimits
from likelihoods.data.columns import numbers, probability
from likelihoods.tabular import Table, Tabular, named

CHUNK_ENTRIES = 2**21
"""How many survival values are drawn at once."""


@dataclass(frozen=True, eq=False, repr=False)
class Draws(Tabular):
    """Independent draws of a number or a vector, one in each row, with weights that sum to one.

    >>> draws = Draws(np.array([1.0, 2.0, 4.0]), np.array([0.25, 0.25, 0.5]))
    >>> float(draws.mean), float(draws.probability_above(1))
    (2.75, 0.75)
    """

    draws: np.ndarray
    weights: np.ndarray

    def __post_init__(self) -> None:
        self.draws.setflags(write=False)
        self.weights.setflags(write=False)

    @property
    def mean(self) -> Array:
        return self.weights @ self.draws

    @property
    def variance(self) -> Array:
        return self.weights @ _squared_deviations(self.draws, self.weights)

    @property
    def standard_deviation(self) -> Array:
        return np.sqrt(self.variance)

    def credible_interval(self, level: float = 0.95) -> CredibleLimits:
        """The low and high ends, with equal chances beyond each."""
        return CredibleLimits(*map(self._quantile, _tails(level)))

    def probability_above(self, value: ArrayLike) -> Array:
        """The posterior chance of being strictly larger than `value`."""
        return np.minimum(self.weights @ (self.draws > numbers("value", value)), 1.0)

    @property
    def mean_error(self) -> Array:
        """The Monte Carlo standard error of `mean`."""
        return self._error_of_average(self.draws)

    @property
    def variance_error(self) -> Array:
        """The Monte Carlo standard error of `variance`."""
        return self._error_of_average(_squared_deviations(self.draws, self.weights))

    def interval_error(self, level: float = 0.95) -> tuple[Array, Array]:
        """The Monte Carlo standard error of each end of `credible_interval`."""
        low, high = map(self._error_of_quantile, _tails(level))
        return low, high

    def _quantile(self, chance: Number) -> Array:
        order = self.draws.argsort(axis=0)
        below = (self.weights[order].cumsum(axis=0)[:-1] < chance).sum(axis=0, keepdims=True)
        return np.take_along_axis(self.draws, np.take_along_axis(order, below, 0), 0)[0]

    def _error_of_average(self, values: np.ndarray) -> Array:
        return np.sqrt(self.weights**2 @ _squared_deviations(values, self.weights))

    def _error_of_quantile(self, chance: float) -> Array:
        shift = 2 * self._error_of_average(self.draws <= self._quantile(chance))
        return distance(self._quantile(chance - shift), self._quantile(chance + shift)) / 4

    def _table(self) -> Table:
        columns = named(self, "mean", "standard_deviation") | self.credible_interval()._asdict()
        return Table(
            "Posterior draws, with 95% limits", columns | named(self, "mean_error"), {"draws": len(self.draws)}
        )


def distance(first: Array, second: Array) -> Array:
    """|first − second|, where an infinity is no distance from itself: a quantile may never be reached."""
    with np.errstate(invalid="ignore"):
        return np.where(first == second, 0.0, abs(first - second))[()]


def _squared_deviations(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return distance(values, weights @ values) ** 2


def _tails(level: float) -> tuple[float, float]:
    chance, _ = probability("level", level)
    return (1 - chance) / 2, (1 + chance) / 2


def chunk_sizes(draws: int, times: int) -> list[int]:
    """`draws` in nearly equal parts, each of which fits in memory at that many `times`."""
    parts = min(draws, -(-draws * times // CHUNK_ENTRIES))
    return [(draws + part) // parts for part in range(parts)]
