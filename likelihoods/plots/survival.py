"""Survival and incidence curves, with their censorings, limits and numbers at risk."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from likelihoods.arrays import Array, append
from likelihoods.bands.band import el_band
from likelihoods.bands.pointwise import el_pointwise, turning_times
from likelihoods.curves.curve import Curve
from likelihoods.data.observations import CensoredData, check_sample
from likelihoods.data.pooling import at_risk_of
from likelihoods.models.nonparametric.support import Support
from likelihoods.plots.canvas import DASHES, SHADE, axes, joined, labelled, literal, next_style
from likelihoods.plots.samples import estimate, followed, origin
from likelihoods.plots.steps import draw_marks, draw_steps, finish_curves, shade, steps_of, visible
from likelihoods.randomness import Key

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_survival(
    data: Any,
    *,
    ax: Axes | None = None,
    level: float = 0.95,
    limits: bool = True,
    key: Key | None = None,
    support: Support = None,
    marks: bool = True,
    at_risk: bool = True,
    cause: int | None = None,
    xlabel: str = "Time",
    ylabel: str | None = None,
) -> Axes:
    """Plot the curve of a sample, or of each in a list or a dict from labels. A `Curve` may stand for a sample.

    Right-censored samples get the `limits` of `el_pointwise`, or with a JAX `key` those of `el_band`, on that
    `support`. `marks` are the censored times, and `at_risk` is the table under the axes. Competing risks give the
    incidence of `cause`, by default of each. Interval-censored data give Turnbull's curve, with a box where it does
    not place a mass.

    >>> ax = plot_survival({"treated": lk.parse("3+, 6, 8+, 12"), "control": lk.parse("1, 2, 4+, 5")})
    >>> print(ax.get_ylabel(), ax.get_legend_handles_labels()[1])
    Survival probability ['treated', 'control']
    """
    from likelihoods.plots.at_risk import Row, add_rows

    labels, samples = zip(*labelled("data", data, "Sample"), strict=True)
    curves = [sample if isinstance(sample, Curve) else estimate(sample)[0] for sample in samples]
    incidence = curves[0].cause is not None
    if any((curve.cause is not None) != incidence for curve in curves):
        raise ValueError("data mixes competing risks with other samples: use `data.any_cause`, or plot them apart")
    lines = [steps_of(curve, cause) for curve in curves]
    names = sorted({steps.name for each in lines for steps in each})
    starts = list(map(origin, samples, curves))
    bounds = [_limits(*pair, level, key, support) if limits else None for pair in zip(samples, curves, strict=True)]

    own_figure, ax, rows = ax is None, axes(ax), []
    for label, sample, parts, start, bound in zip(labels, samples, lines, starts, bounds, strict=True):
        style, exits = next_style(ax), followed(sample)
        for steps in parts:
            if len(names) > 1:
                dash = DASHES[names.index(steps.name) % len(DASHES)]
                style = next_style(ax) if len(samples) == 1 else style | {"linestyle": dash}
            draw_steps(ax, steps, start, literal(joined(label, steps.name)), **style)
            if marks and exits is not None:
                draw_marks(ax, steps, exits.table.time[exits.table.censored > 0], style["color"])
        if bound is not None:
            shade(ax, *bound, style["color"], SHADE * min(1, 2.5 / len(samples)))
        if at_risk and exits is not None:
            rows.append(Row(label, exits, "black" if len(samples) == 1 and len(parts) > 1 else style["color"]))
    finish_curves(ax, min(starts), xlabel, ylabel, incidence)
    if rows:
        add_rows(ax, rows, own_figure)
    return ax


def _limits(
    data: Any, curve: Curve, level: float, key: Key | None, support: Support
) -> tuple[Array, Array, Array] | None:
    """Times, and the limits from each on. Other schemes have none."""
    if key is not None and not isinstance(data, Curve):
        check_sample(data, "a simultaneous band")
    if not isinstance(data, CensoredData):
        return None
    if key is None:
        time = turning_times(data, origin(data, curve), curve.last_time, support)
        time = time[(at_risk_of(data, time) > 0) | (curve.survival(time) < 1)]
        time = append(time[visible(time, curve.survival(time))], curve.last_time)
        found = el_pointwise(data, level, times=time, support=support)
    elif data.event_table.uncertain.any():
        band = el_band(data, level, key=key, support=support)
        found = band.at(append(band.time[visible(band.time, band.low + band.high)], band.end))
    else:
        return None
    return found.time, found.low, found.high
