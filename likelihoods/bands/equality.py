"""The statistic for S₁(t) = … = Sₖ(t) at many times, and its Gaussian limit."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, reduce

import numpy as np

from likelihoods.arrays import Array, add_up
from likelihoods.bands.paths import BLOCK, LEAST_TILT, Paths, paths
from likelihoods.bands.pointwise import fewest_at_risk
from likelihoods.data.observations import CensoredData
from likelihoods.data.ties import count_through
from likelihoods.models.nonparametric.support import Support
from likelihoods.solvers.roots import roots_between


def local_statistics(samples: Sequence[CensoredData], time: Array, ordered: bool, support: Support) -> Array:
    """The statistic at each ascending `time`, against any other curves or `ordered` ones."""
    # The multipliers sum to zero, and none is below minus its sample's first risk set.
    max_multiplier = sum(sample.event_table.at_risk[0] for sample in samples)

    def fits(sample: CensoredData) -> Iterator[_Fits]:
        blocks = paths(sample.event_table, count_through(sample.event_table.time, time) - 1, max_multiplier)
        return map(_Fits, blocks, np.split(fewest_at_risk(sample, time, support), range(BLOCK, len(time), BLOCK)))

    return np.concatenate([_statistic(block, ordered) for block in zip(*map(fits, samples), strict=True)])


def limit_statistics(depths: Sequence[Array], precisions: Sequence[Array], ordered: bool) -> Array:
    """`local_statistics` when each sample's −log S(t) is Gaussian: a sum of squares between the samples."""

    @cache
    def mean(first: int, stop: int) -> Array:
        total = add_up(precisions[first:stop])
        return add_up(depths[each] * (precisions[each] / total) for each in range(first, stop))

    count = len(depths)
    fitted = _ascending(mean, count) if ordered else depths
    return add_up(
        precision * (depth - mean(0, count)) ** 2 for depth, precision in zip(fitted, precisions, strict=True)
    )


@dataclass(frozen=True, eq=False)
class _Fits:
    """Fits by their depth. The multiplier stops at minus the `fewest` at risk, where a jump does the rest."""

    paths: Paths
    fewest: Array

    @cached_property
    def _stop(self) -> Array:
        """The depth at which the jump begins."""
        with np.errstate(divide="ignore"):
            tilt = np.log1p(-np.minimum(self.fewest / self.paths.floor, 1)).clip(min=LEAST_TILT)
        return np.where(tilt > LEAST_TILT, self.paths.depth(tilt)[0], np.inf)

    def statistic(self, depth: Array) -> Array:
        tilt, jump = self.paths.tilt_at(np.minimum(depth, self._stop)), (depth - self._stop).clip(min=0)
        return self.paths.statistic(tilt) - 2 * self.paths.multiplier(tilt) * jump

    def multiplier(self, depth: Array) -> tuple[Array, Array]:
        """It comes with its slope in the logarithm of `depth`."""
        tilt = self.paths.tilt_at(np.minimum(depth, self._stop))
        slope = self.paths.floor * np.exp(tilt) * depth / self.paths.depth(tilt)[1]
        return self.paths.multiplier(tilt), slope * (depth < self._stop)


def _statistic(samples: Sequence[_Fits], ordered: bool) -> Array:
    @cache
    def common(first: int, stop: int) -> Array:
        return _common_depth(samples[first:stop])

    def cost(depths: Sequence[Array]) -> Array:
        return add_up(sample.statistic(depth) for sample, depth in zip(samples, depths, strict=True))

    count = len(samples)
    equal = cost([common(0, count)] * count)
    if not ordered:
        return equal
    depths = _ascending(common, count)
    return np.where(depths[0] < depths[-1], np.maximum(equal - cost(depths), 0), 0)


def _common_depth(samples: Sequence[_Fits]) -> Array:
    """The most likely −log S(t) for `samples` to share, which is where their multipliers sum to zero."""
    estimates, variances = np.stack([sample.paths.estimate for sample in samples], axis=1)
    if len(samples) == 1:
        return estimates[0]

    def deficit(log_depth: Array) -> tuple[Array, Array]:
        value, slope = -np.sum([sample.multiplier(np.exp(log_depth)) for sample in samples], axis=0)
        return value, slope

    start = np.average(estimates, axis=0, weights=estimates / variances)
    return np.exp(roots_between(deficit, np.log(start), np.log(estimates.min(0)), np.log(estimates.max(0))))


def _ascending(common: Callable[[int, int], Array], count: int) -> list[Array]:
    """The best ascending values for `count` samples, from the best `common(first, stop)` for each run of them.

    This is isotonic regression by the max-min formula, which unlike pooling violators is the same at every time.
    """

    def least_from(first: int, through: int) -> Array:
        return reduce(np.minimum, (common(first, stop) for stop in range(through + 1, count + 1)))

    return [reduce(np.maximum, (least_from(first, each) for first in range(each + 1))) for each in range(count)]
