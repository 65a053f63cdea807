"""Empirical-likelihood tests that whole curves are equal."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from likelihoods.arrays import Array, Number, add_up, divide, pytree
from likelihoods.bands.arguments import several_samples, time_range
from likelihoods.bands.equality import limit_statistics, local_statistics
from likelihoods.bands.resampling import brownian_motion, resample
from likelihoods.curves.curve import product_curve
from likelihoods.curves.estimators import empirical_hazard
from likelihoods.data.observations import CensoredData
from likelihoods.data.pooling import at_risk_of, on_shared_follow_up, pooled_table
from likelihoods.data.tables import EventTable
from likelihoods.data.ties import count_through, earliest_tie, latest_tie
from likelihoods.inference.results import TestResult
from likelihoods.models.nonparametric.support import Support
from likelihoods.randomness import Key
from likelihoods.status import Status, refuse_traced, require
from likelihoods.tabular import Table


@pytree
class CurveTest(TestResult):
    """The result of `el_supremum_test` and `el_integral_test`."""

    time: Array
    """The times at which the curves were compared."""
    local_statistics: Array
    """−2 log of the likelihood ratio for equal survival at each `time`."""
    unmatched_events: Number
    """With delayed entry, those that count as censorings because some sample had almost nobody at risk."""

    def _table(self) -> Table:
        summary = {"times compared": self.time.shape[-1]}
        if np.any(self.unmatched_events):
            summary["events taken as censorings, while a sample had almost nobody at risk"] = self.unmatched_events
        return replace(super()._table(), summary=summary)


def el_supremum_test(
    samples: Sequence[CensoredData],
    *,
    key: Key,
    ordered: bool = False,
    start: float | None = None,
    end: float | None = None,
    resamples: int = 1999,
    support: Support = None,
) -> CurveTest:
    """Test that all of `samples` have one survival curve, by the largest local likelihood ratio.

    The curves are compared at the event times from `start` to `end` at which every sample is still followed and has
    0 < S < 1. With `ordered`, the alternative is that each sample survives at least as well as the next. The
    p-value comes from `resamples` draws of the Gaussian limit, made with the JAX `key`. `support` is as in `el_test`.

    >>> import jax
    >>> samples = [lk.parse("3, 6, 8+, 9, 11, 14+, 15"), lk.parse("1, 2, 4, 5+, 5, 7, 10")]
    >>> test = el_supremum_test(samples, key=jax.random.key(0))
    >>> print(f"{test.statistic:.3f} at {test.time[test.local_statistics.argmax()]:g}")
    3.305 at 7
    """
    refuse_traced("el_supremum_test", samples, key, start, end, support)
    comparison = _Comparison.of(several_samples(samples, "el_supremum_test"), start, end)
    return comparison.test(lambda local: local.max(-1), ordered, key, resamples, support)


def el_integral_test(
    samples: Sequence[CensoredData],
    *,
    key: Key,
    ordered: bool = False,
    measure: Literal["events", "mass", "time"] = "events",
    start: float | None = None,
    end: float | None = None,
    resamples: int = 1999,
    support: Support = None,
) -> CurveTest:
    """`el_supremum_test`, with an integral of the local statistics in place of the largest.

    `measure` gives each time the share of all subjects who have their "events" there, the "mass" of the pooled
    Kaplan-Meier curve, or the "time" until the next one.

    >>> import jax
    >>> samples = [lk.parse("3, 6, 8+, 9, 11, 14+, 15"), lk.parse("1, 2, 4, 5+, 5, 7, 10")]
    >>> print(f"{el_integral_test(samples, key=jax.random.key(0)).statistic:.3f}")
    0.759
    """
    refuse_traced("el_integral_test", samples, key, start, end, support)
    comparison = _Comparison.of(several_samples(samples, "el_integral_test"), start, end)
    weights = comparison.weights(measure)
    return comparison.test(lambda local: local @ weights, ordered, key, resamples, support)


@dataclass(frozen=True, eq=False)
class _Comparison:
    """Some samples, and the times at which they are compared."""

    samples: Sequence[CensoredData]
    pooled: EventTable
    compared: Array
    """A mask of the pooled event times."""
    unmatched_events: float

    @classmethod
    def of(cls, samples: Sequence[CensoredData], start: float | None, end: float | None) -> Self:
        for sample in samples:
            sample.event_table.unbroken()
        samples, unmatched_events = on_shared_follow_up(samples)
        pooled = pooled_table(samples)
        first, last = time_range(start, end)
        shared = np.all([_informative(sample.event_table, pooled.time) for sample in samples], axis=0)
        compared = shared & (pooled.time >= earliest_tie(first)) & (pooled.time <= latest_tie(last))

        def why_none() -> str:
            if shared.any():
                return (
                    f"no event time from start = {first:g} to end = {last:g} can be compared: those that can "
                    f"run from {pooled.time[shared][0]:g} to {pooled.time[shared][-1]:g}"
                )
            return (
                "there is no time at which every sample has had an event, is still followed and has survivors, "
                "so the curves cannot be compared at any: `logrank_test` needs no such overlap"
            )

        require(compared.any(), Status.UNIDENTIFIED, why_none)
        return cls(samples, pooled, compared, unmatched_events)

    @property
    def time(self) -> Array:
        return self.pooled.time[self.compared]

    def weights(self, measure: str) -> Array:
        if measure == "events":
            # Not the number of rows, which grows when a subject's follow-up is split.
            return self.pooled.events[self.compared] / sum(sample.table.at_risk.max() for sample in self.samples)
        if measure == "mass":
            return product_curve(self.pooled, empirical_hazard(self.pooled)).mass[self.compared]
        if measure == "time":
            require(
                len(self.time) > 1,
                Status.UNIDENTIFIED,
                lambda: f'measure="time" needs two times to compare, but there is only {self.time[0]:g}: use "events"',
            )
            return np.diff(self.time, append=self.time[-1])
        raise ValueError(f'measure must be "events", "mass" or "time", not {measure!r}')

    def test(
        self, summary: Callable[[Array], Array], ordered: bool, key: Key, resamples: int, support: Support
    ) -> CurveTest:
        """The test whose statistic is a `summary` of the local ones, along their last axis."""
        if not isinstance(ordered, bool | np.bool_):
            raise ValueError(f"ordered must be True or False, not {ordered!r}: the order is that of the samples")
        clocks = list(map(self._null_variance, self.samples))
        precisions = [1 / clock for clock in clocks]

        def draw(generator: np.random.Generator, count: int) -> Array:
            if len(clocks) == 2:  # only the difference matters, and it is one Brownian motion
                depths = [brownian_motion(generator, count, add_up(clocks)), np.zeros(())]
            else:
                depths = [brownian_motion(generator, count, clock) for clock in clocks]
            return summary(limit_statistics(depths, precisions, ordered))

        draws = resample(draw, len(self.time) * len(self.samples), key, resamples)
        local = local_statistics(self.samples, self.time, ordered, support)
        statistic = summary(local)
        pvalue = (1 + (draws >= statistic).sum()) / (1 + resamples)
        return CurveTest(
            statistic,
            pvalue,
            None,
            Status.OK,
            self.time,
            local,
            self.unmatched_events,
            title="Empirical-likelihood test of equal curves",
        )

    def _null_variance(self, sample: CensoredData) -> Array:
        """That of its log Kaplan-Meier at each `time`, if it has the pooled hazard.

        Its own Greenwood variance would stand still between its events, where the true curve goes on falling.
        """
        spread = self.pooled.survivors * at_risk_of(sample, self.pooled.time)
        return divide(self.pooled.events * (spread > 0), spread).cumsum()[self.compared]


def _informative(table: EventTable, time: Array) -> Array:
    """Whether the sample is still followed at each `time`, with 0 < S < 1."""
    counts = count_through(table.time, time)
    return (counts > 0) & (counts <= table.uncertain.sum()) & (time <= latest_tie(table.last_time))
