"""Likelihood-ratio profiles and confidence regions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from likelihoods.inference.arguments import cutoff_at
from likelihoods.inference.chi_bar import chi_square_tail
from likelihoods.inference.profiles import Profile
from likelihoods.inference.regions import Region
from likelihoods.plots.canvas import (
    GREY,
    SHADE,
    axes,
    check_result,
    label_axes,
    labelled,
    legend,
    literal,
    next_style,
    percent,
    rounded,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_profile(profile: Profile, *, level: float = 0.95, ax: Axes | None = None, xlabel: str = "Value") -> Axes:
    """Plot the statistic along a profile's grid, with the cut-off for `level` and the interval that it gives.

    The ends are interpolated in the grid. `el_interval` has the exact ones.

    >>> profile = lk.el_profile(lk.parse("3+, 6, 2.2, 8+, 12"), lk.restricted_mean(10))
    >>> plot_profile(profile).get_legend_handles_labels()[1]
    ['95% cut-off, 3.84', '95% interval, about 4.35 to 9.47']
    """
    check_result("profile", profile, Profile, "`el_profile` or `Estimate.profile`")
    cutoff, order = cutoff_at(level, 1), np.argsort(profile.grid)
    grid, statistic = np.asarray(profile.grid)[order], np.asarray(profile.statistic)[order].clip(min=0)

    ax = axes(ax)
    style, shown = next_style(ax), np.where(np.isfinite(statistic), statistic, np.nan)
    ax.plot(grid, shown, marker="o" if len(grid) < 15 else "", markersize=4, **style)
    ax.axhline(cutoff, color=GREY, linestyle="--", linewidth=1, label=f"{percent(level)} cut-off, {cutoff:.3g}")
    if len(inside := np.flatnonzero(statistic <= cutoff)):
        low = _crossing(grid, statistic, inside[0], inside[0] - 1, cutoff)
        high = _crossing(grid, statistic, inside[-1], inside[-1] + 1, cutoff)
        label = f"{percent(level)} interval, {_describe(low, high, inside[0] == 0, inside[-1] == len(grid) - 1)}"
        ax.fill_between([low, high], 0, cutoff, color=style["color"], alpha=SHADE, linewidth=0, label=label)
    if grid[0] <= profile.estimate <= grid[-1]:
        ax.plot(profile.estimate, 0, "o", color=style["color"], clip_on=False, zorder=3)
    ax.set_ylim(0, max(1.3 * cutoff, 1.05 * np.nanmax(shown, initial=0)))
    label_axes(ax, xlabel, "−2 log likelihood ratio")
    legend(ax)
    return ax


def _crossing(grid: np.ndarray, statistic: np.ndarray, inside: int, outside: int, cutoff: float) -> float:
    """Where the root of the statistic, which is nearly linear, passes that of `cutoff`."""
    if not 0 <= outside < len(grid):
        return grid[inside]
    near, far = np.sqrt(statistic[[inside, outside]])
    return grid[inside] + (grid[outside] - grid[inside]) * (cutoff**0.5 - near) / (far - near)


def _describe(low: float, high: float, open_below: bool, open_above: bool) -> str:
    first, last = rounded(low, high)
    return f"about {first}{' or less' * bool(open_below)} to {last}{' or more' * bool(open_above)}"


def plot_region(
    region: Region | Sequence[Region] | Mapping[str, Region],
    *,
    ax: Axes | None = None,
    xlabel: str = "First value",
    ylabel: str = "Second value",
) -> Axes:
    """Plot a confidence region and its estimate, or each in a list or a dict from labels.

    >>> region = lk.el_region(lk.parse("3+, 6, 2.2, 8+, 12"), [lk.mean(), lk.survival_at(5)], vertices=16)
    >>> plot_region(region).get_legend_handles_labels()[1]
    ['95% region']
    """
    regions = labelled("region", region, "Region")
    for _, each in regions:
        check_result("region", each, Region, "`el_region` or `Estimate.region`")
    levels = [percent(1 - chi_square_tail(each.cutoff, 2)) for _, each in regions]
    by_level = not isinstance(region, Mapping) and len(set(levels)) == len(levels)

    ax = axes(ax)
    for (label, each), level in zip(regions, levels, strict=True):
        style, name = next_style(ax), f"{level} region" if by_level else f"{label} ({level})"
        ax.plot(*each.boundary.T, label=literal(name), **style)
        ax.fill(*each.boundary.T, color=style["color"], alpha=SHADE, linewidth=0)
        ax.plot(*each.estimate, "o", markersize=4, color=style["color"])
    label_axes(ax, xlabel, ylabel)
    legend(ax)
    return ax
