"""A posterior's mean and credible limits, beside its prior and Kaplan-Meier."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import betaincinv

from likelihoods.arrays import Array, ArrayLike, running_product
from likelihoods.bayes.discrete import DiscreteBeta
from likelihoods.bayes.posterior import Posterior
from likelihoods.curves.curve import step_function
from likelihoods.curves.estimators import kaplan_meier
from likelihoods.data.columns import probability
from likelihoods.inference.arguments import finite_numbers
from likelihoods.plots.canvas import GREY, SHADE, axes, check_result, next_style, percent
from likelihoods.plots.steps import draw_steps, finish_curves, steps_of, visible
from likelihoods.randomness import Key
from likelihoods.status import UnidentifiedError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GRID_POINTS = 50
BELL_SHAPED = 10
"""A Beta distribution with the moments of S(t) and both shapes this large has limits that look like the exact ones."""
MOST_EXACT = 200
"""Past this many knots the exact limits are too slow, so that distribution stands in whatever its shapes."""


def plot_posterior(
    posterior: Posterior,
    t: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
    level: float = 0.95,
    key: Key | None = None,
    compare: bool = True,
    xlabel: str = "Time",
    ylabel: str | None = None,
) -> Axes:
    """Plot the posterior mean of S over the range of `t`, which is by default that of follow-up.

    The limits are pointwise, or with a JAX `key` simultaneous. `compare` adds the prior's mean and Kaplan-Meier.

    >>> posterior = lk.dirichlet_posterior(lk.parse("1, 2+, 3"), lambda t: np.exp(-t / 2), 1.0)
    >>> plot_posterior(posterior).get_legend_handles_labels()[1]
    ['Posterior mean', '95% credible interval', 'Prior mean', 'Kaplan-Meier']
    """
    check_result("posterior", posterior, Posterior, "`dirichlet_posterior` or the like")
    data, time = posterior.process.data, _grid(posterior, t)
    low, high = _pointwise(posterior, time, level) if key is None else posterior.credible_band(key, time, level)

    ax = axes(ax)
    style, name = next_style(ax), f"{percent(level)} credible {'interval' if key is None else 'band'}"
    ax.plot(time, posterior.mean(time), label="Posterior mean", zorder=2.2, **style)
    ax.fill_between(time, low, high, color=style["color"], alpha=SHADE, linewidth=0, label=name)
    if compare:
        ax.plot(time, _prior_mean(posterior.process, time), color="black", linestyle=":", label="Prior mean")
        with suppress(UnidentifiedError):  # a risk set that empties has a posterior, but no Kaplan-Meier curve
            (steps,) = steps_of(kaplan_meier(data))
            first, last = steps.time.searchsorted(time[[0, -1]], "right")
            steps = steps._replace(time=steps.time[first:last], levels=steps.levels[first : last + 1])
            if steps.end > time[0]:
                steps = steps._replace(end=min(steps.end, time[-1]))
                draw_steps(ax, steps, time[0], "Kaplan-Meier", color=GREY, linestyle="--", linewidth=1.1)
    finish_curves(ax, time[0], xlabel, ylabel)
    return ax


def _grid(posterior: Posterior, t: ArrayLike | None) -> np.ndarray:
    """Even times across the range of `t`, and both sides of each jump that can be seen."""
    data = posterior.process.data
    ends = finite_numbers("t", [min(0, data.time.min()), data.event_table.last_time] if t is None else t)
    if t is not None and np.unique(ends).size < 2:
        raise ValueError("t must hold two or more distinct times, such as [0, 10], to give the range of the plot")
    start, end, jumps = ends.min(), ends.max(), np.asarray(posterior.jump_times)
    jumps = jumps[(jumps >= start) & (jumps <= end)]
    jumps = jumps[visible(jumps, posterior.mean(jumps), 200)]
    before = jumps - np.maximum(1e-9 * abs(jumps), 1e-9 * (end - start))
    return np.unique(np.r_[np.linspace(start, end, GRID_POINTS), jumps, before])


def _pointwise(posterior: Posterior, time: np.ndarray, level: float) -> tuple[Array, Array]:
    mean, variance = np.asarray(posterior.mean(time)), np.asarray(posterior.variance(time))
    tail = (1 - probability("level", level)[0]) / 2
    with np.errstate(all="ignore"):  # where S(t) is certain, it has no Beta distribution
        shapes = (mean * (1 - mean) / variance - 1) * np.array([mean, 1 - mean])
        limits = betaincinv(shapes[0], shapes[1], np.array([[tail], [1 - tail]]))
    limits = np.where(np.isnan(limits), mean, limits)
    exact = (shapes.min(0) < BELL_SHAPED) & (posterior.knots.searchsorted(time) <= MOST_EXACT)
    if exact.any():
        limits[:, exact] = posterior.credible_interval(time[exact], level)
    return limits[0], limits[1]


def _prior_mean(process: Any, time: np.ndarray) -> Array:
    if isinstance(process, DiscreteBeta):
        return step_function(process.support, running_product(1 - process.hazard), time)
    return process.base.survival(time)
