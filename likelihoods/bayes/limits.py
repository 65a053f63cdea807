"""Credible limits: quantiles of a product of independent ratios, and the envelope of draws."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.special

from likelihoods.arrays import Array
from likelihoods.bayes.ratios import BetaRatios, Ratios, take
from likelihoods.solvers.roots import root_between
from likelihoods.tabular import Table, Tabular
from likelihoods.tolerances import OPTIMALITY

HIGHEST_LEVEL = 0.9999
"""Past this, the error of the inversion is not small beside the tails."""

DAMPING = 7.0
"""Aliasing adds about exp(−2 × this) to a probability, and round-off grows by exp(this)."""

NEGLIGIBLE = 30.0
"""A tail with a chance of exp(−this) is left out."""

_TERMS = np.arange(41)
_EULER = (-1.0) ** _TERMS * np.r_[0.5, np.ones(24), scipy.special.bdtrc(np.arange(16), 16, 0.5)]
"""The signs of an alternating series, tapered so that a few terms give its sum."""

LogMoment = Callable[[np.ndarray], np.ndarray]


class _Limits(NamedTuple):
    low: Array
    high: Array


class CredibleLimits(Tabular, _Limits):
    """The pair `low` and `high`, with an entry for each time or value that was asked for."""

    __slots__ = ()

    def _table(self) -> Table:
        return Table("Credible limits", self._asdict())


def product_quantiles(ratios: Ratios, chances: np.ndarray) -> np.ndarray:
    """Quantiles of the product, by inverting its Mellin transform unless it is a single Beta."""
    if (ratios.mean == 0).any():
        return np.zeros(len(chances))
    ratios = take(ratios, ratios.mean < 1 - 1e-14)
    centre, deviation = np.log(ratios.mean).sum(), np.sqrt(ratios.dispersion.sum())
    # As with 1e10 subjects, where round-off exceeds the error of a normal approximation.
    if deviation <= 1e-5 * abs(centre):
        return np.exp(centre + deviation * scipy.special.ndtri(chances))
    if len(ratios.mean) == 1 and isinstance(ratios, BetaRatios) and ratios.precision[0] > 1e-3:
        return scipy.special.betaincinv(*ratios.parameters, chances)
    log_moment = _log_moment(ratios)
    return np.exp([-_quantile(log_moment, 1 - chance) for chance in chances])


def _log_moment(ratios: Ratios) -> LogMoment:
    """log E[product^power], at a cost that grows only as the logarithm of the sample's size.

    The many ratios that are near one are sorted by their Beta's first parameter into bins 5% wide. Each bin
    becomes as many copies of the one Beta that keeps the mean and variance of its product.
    """
    first = (1 - ratios.mean) / ratios.dispersion - ratios.mean
    slight = (ratios.mean > 0.95) & (first > 50)
    _, bins, copies = np.unique(np.log(first[slight]) // 0.05, return_inverse=True, return_counts=True)
    log_mean = np.bincount(bins, np.log(ratios.mean[slight])) / copies
    dispersion = np.expm1(np.bincount(bins, np.log1p(ratios.dispersion[slight])) / copies)
    pooled = BetaRatios(np.exp(log_mean), -np.expm1(log_mean), np.expm1(-log_mean) / dispersion - 1)
    rest = take(ratios, ~slight)
    return lambda power: rest.log_moment(power[:, None]).sum(-1) + (pooled.log_moment(power[:, None]) * copies).sum(-1)


def _quantile(log_moment: LogMoment, chance: float) -> float:
    """A quantile of X = −log(product), whose distribution function is a Fourier series in its Laplace transform."""
    # The series is short only if X is spread out beside its distance from zero. So measure X from the
    # greatest floor that Chernoff's bound gives.
    powers = np.geomspace(1e-2, 1e17, 64)
    floors = (-log_moment(powers) - NEGLIGIBLE) / powers
    floor = max(floors.max(), 0.0)

    def excess(log_height: float) -> float:
        points = DAMPING + 1j * np.pi * _TERMS
        power = points / np.exp(log_height)
        terms = np.exp(log_moment(power) + power * floor + DAMPING) / points
        return _EULER @ terms.real * (1 - np.exp(-2 * DAMPING)) - chance

    # A product underflows before X reaches 750.
    lowest, highest = np.log([DAMPING / powers[floors.argmax()], 750.0])
    found = root_between(excess, lowest, highest, OPTIMALITY)
    return floor + np.exp(found) * (found > lowest)


def envelope(curves: np.ndarray, level: float) -> CredibleLimits:
    """The narrowest limits, of the same rank at every time, that hold a further draw with probability `level`."""
    count = len(curves)
    ordered, depth = np.sort(curves, axis=0), np.full(count, count - 1)
    for values, ranked in zip(curves.T, ordered.T, strict=True):
        # Each draw is ranked among the others only, since limits always look better on the draws that set them.
        below, above = ranked.searchsorted(values, "right"), count - ranked.searchsorted(values, "left")
        depth = np.minimum(depth, np.minimum(below, above) - 1)
    outside = int((1 - level) * (count + 1))
    rank = np.sort(depth)[outside - 1] if outside else 0
    if rank == 0:
        raise ValueError(f"draws = {count} is too few for a band of level {level:g} at these times: raise it")
    return CredibleLimits(ordered[rank - 1].copy(), ordered[-rank].copy())
