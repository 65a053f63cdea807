"""A simultaneous empirical-likelihood band for a survival curve."""

import numpy as np

from likelihoods.arrays import Array, ArrayLike, Number, as_floats, namespace, prepend, pytree
from likelihoods.bands.arguments import time_range
from likelihoods.bands.pointwise import SurvivalIntervals, survival_limits, turning_times
from likelihoods.bands.resampling import brownian_motion, greenwood_variance, resample
from likelihoods.curves.curve import Curve, step_function
from likelihoods.curves.estimators import kaplan_meier
from likelihoods.data.observations import CensoredData, check_sample
from likelihoods.data.tables import EventTable
from likelihoods.data.ties import count_through, latest_tie
from likelihoods.inference.arguments import normal_quantile
from likelihoods.inference.calibration import resampled_cutoff
from likelihoods.models.nonparametric.support import Support
from likelihoods.randomness import Key
from likelihoods.status import HasStatus, Status, StatusCode, refuse_traced, require
from likelihoods.tabular import Table, Tabular, named
from likelihoods.tolerances import BAND_STEP

GRID_STEP = 0.1
"""The greatest step in log variance between the points at which the Gaussian limit is drawn."""

OVERSHOOT = 0.5826
"""How far Brownian motion's maximum exceeds that on a grid, in deviations of one step: −ζ(½)/√(2π)."""


@pytree
class Band(HasStatus, Tabular):
    """The result of `el_band`: limits that hold from `start` to `end`, and move at each `time`."""

    time: Array
    """`start`, and then up to `end` the event times, and the instant after any censoring or entry that moves `low`."""
    low: Array
    high: Array
    level: Number
    start: Number
    end: Number
    cutoff: Array
    """The value of `el_test`'s statistic on the band's edges."""
    curve: Curve
    """Kaplan-Meier."""
    status: StatusCode

    @property
    def estimate(self) -> Array:
        return self.curve.survival(self.time)

    def at(self, t: ArrayLike) -> SurvivalIntervals:
        """The band at any times.

        Outside its range it says only what follows because curves fall: `high` is one before `start`, and `low` is
        zero after `end`. So the level holds over the whole line.
        """
        time = as_floats(t)
        low = step_function(self.time, prepend(self.low[0], self.low), time)
        high = step_function(self.time, prepend(1.0, self.high), time)
        low = namespace(low).where(time > latest_tie(self.end), 0.0, low)[()]
        return SurvivalIntervals(time[()], self.curve.survival(time), low, high, self.level, self.status)

    def _table(self) -> Table:
        each_member = np.vectorize(step_function, signature="(m),(k),(n)->(n)")
        estimate = each_member(self.curve.time, self.curve.levels, self.time)
        columns = {"time": self.time, "estimate": estimate, **named(self, "low", "high")}
        return Table("Simultaneous confidence band", columns, named(self, "level", "start", "end", "cutoff"))


def el_band(
    data: CensoredData,
    level: float = 0.95,
    *,
    key: Key,
    start: float | None = None,
    end: float | None = None,
    resamples: int = 1999,
    support: Support = None,
) -> Band:
    """Limits that hold the whole survival curve from `start` to `end`, with probability `level`.

    The range is by default from the first event to the last that leaves someone at risk. One that you give is
    cut to what the data can support, so read the result's `.start` and `.end`. The cutoff is a quantile of
    `resamples` draws, made with the JAX `key`, from the Gaussian limit of the statistic's supremum. `support` is as in
    `el_pointwise`.

    >>> import jax
    >>> band = el_band(lk.parse("1, 2, 3+, 4, 5, 6+, 7, 8, 9+, 10"), key=jax.random.key(0))
    >>> print(band.start, band.end, band.at([4.5, 9]).low.round(2), band.at([4.5, 9]).high.round(2))
    1.0 8.0 [0.21 0.  ] [0.97 0.79]
    """
    refuse_traced("el_band", data, level, key, start, end, support)
    curve, table = kaplan_meier(check_sample(data, "el_band")), data.event_table
    pointwise, _ = normal_quantile(level)
    start, end = _supported_range(table, *time_range(start, end))
    first, last = count_through(table.time, np.array([start, end]))
    variance = greenwood_variance(table)
    suprema = _suprema(np.log(variance[last - 1] / variance[first - 1]), key, resamples)
    quantile = np.maximum(resampled_cutoff(suprema, level)[0], pointwise)
    time = turning_times(data, start, end, support)
    low, high = survival_limits(data, time, quantile, support)
    moved = np.diff(count_through(table.time, time), prepend=-1) > 0
    moved |= abs(np.diff(low, prepend=0)) > BAND_STEP * low
    time, low, high = time[moved], low[moved], high[moved]
    return Band(time, low, high, level, np.float64(start), np.float64(end), quantile**2, curve, Status.OK)


def _supported_range(table: EventTable, start: float, end: float) -> tuple[float, float]:
    """The part of a range in which the data bound the curve on both sides."""
    times = table.time[table.uncertain]
    require(
        len(times) > 0,
        Status.UNIDENTIFIED,
        lambda: "a band needs an event that leaves someone at risk, and these data have none",
    )
    dies_out = not table.open_ended and latest_tie(end) >= table.last_time
    first, last = max(start, times[0]), times[-1] if end == np.inf or dies_out else min(end, float(table.last_time))
    require(
        first <= latest_tie(last),
        Status.UNIDENTIFIED,
        lambda: (
            f"the data support a band from {times[0]:g} to {times[-1]:g}, "
            f"which is outside start = {start:g} to end = {end:g}: widen that range"
        ),
    )
    return first, max(first, last)


def _suprema(span: float, key: Key, resamples: int) -> Array:
    """Draws of the supremum of |B(v)|/√v, for Brownian motion B, while log v crosses a `span`.

    The true curve falls between the event times too, so this is the supremum over all v, not only over theirs.
    """
    steps = max(1, int(np.ceil(span / GRID_STEP)))
    variance = np.exp(np.linspace(0, span, steps + 1))

    def draw(generator: np.random.Generator, count: int) -> Array:
        return (abs(brownian_motion(generator, count, variance)) / np.sqrt(variance)).max(1)

    return resample(draw, len(variance), key, resamples) + OVERSHOOT * np.sqrt(span / steps)
