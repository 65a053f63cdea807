"""A constrained curve against the unconstrained one."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from likelihoods.estimating.estimates import Estimate
from likelihoods.inference.results import RatioTest
from likelihoods.plots.canvas import GREY, axes, check_result, joined, labelled, literal, next_style
from likelihoods.plots.samples import estimate, origin
from likelihoods.plots.steps import draw_steps, finish_curves, steps_of
from likelihoods.solvers.fit import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_constrained(
    fit: Fit | RatioTest | Estimate,
    data: Any,
    *,
    ax: Axes | None = None,
    xlabel: str = "Time",
    ylabel: str | None = None,
) -> Axes:
    """Plot the curves of a fit or a test against Kaplan-Meier, or against what stands for it in the data's scheme.

    `data` is what was fitted. A dict gives the samples labels.

    >>> data = lk.parse("3+, 6, 2.2, 8+, 12")
    >>> plot_constrained(lk.el_test(data, lk.mean().equals(7.0)), data).get_legend_handles_labels()[1]
    ['Constrained', 'Kaplan-Meier']
    """
    check_result("fit", fit, Fit | RatioTest | Estimate, "`maximize`, `el_test` or `el_estimate`")
    curves = fit.fit.curves if isinstance(fit, RatioTest) else fit.curves
    samples = [(label, sample, *estimate(sample)) for label, sample in labelled("data", data, "Sample")]
    if len(curves) != len(samples):
        raise ValueError(f"fit has {len(curves)} curves and data {len(samples)} samples: give the data of the fit")
    if any((curve.cause is None) != (free.cause is None) for curve, (*_, free, _) in zip(curves, samples, strict=True)):
        raise ValueError("only one of fit and data has competing risks: give the data of the fit")

    ax, starts = axes(ax), []
    for curve, (label, sample, free, name) in zip(curves, samples, strict=True):
        start = min(origin(sample, free), origin(sample, curve))
        starts.append(start)
        for steps, reference in zip(steps_of(curve), steps_of(free), strict=True):
            colour, prefix = next_style(ax)["color"], joined(label, steps.name)
            draw_steps(ax, steps, start, literal(joined(prefix, "Constrained")), color=colour)
            faint = {"color": colour if prefix else GREY, "linestyle": "--", "linewidth": 1.1}
            draw_steps(ax, reference, start, literal(joined(prefix, name)), **faint)
    finish_curves(ax, min(starts), xlabel, ylabel, curves[0].cause is not None)
    return ax
