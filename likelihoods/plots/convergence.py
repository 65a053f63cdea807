"""How an optimiser nears the maximum."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from likelihoods.arrays import Array
from likelihoods.data.sample import Sample
from likelihoods.plots.canvas import axes, label_axes, labelled, legend, literal, next_style
from likelihoods.solvers import objectives
from likelihoods.solvers.jaxopt_bridge import lbfgs_iterates
from likelihoods.solvers.objectives import Objective

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FLOOR = 1e-16
"""Round-off, which stands for a distance of zero on the log scale."""


def plot_convergence(objective: Any, iterates: Any = None, *, start: Any = None, ax: Axes | None = None) -> Axes:
    """Plot the distance from the maximum at each step of a search, on a log scale.

    `objective` comes from `lk.objective`, or is a sample for its F-form. `iterates` are the vectors that an
    optimiser visited, or a dict from labels to them. `None`, alone or in the dict, stands for the search of
    `maximize(solver="lbfgs", start=start)`. The distance is the largest error in the survival curve. A penalised
    maximum has no closed form to measure from, so there it is the gradient's residual.

    >>> plot_convergence(lk.parse("3+, 6, 2.2, 8+, 12")).lines[0].get_ydata()[-1] < 1e-8
    np.True_
    """
    if isinstance(objective, Sample):
        objective = objectives.objective(objective)  # type: ignore[arg-type]
    if not isinstance(objective, Objective):
        raise ValueError(
            f"objective must be the result of `objective`, or a sample, not a {type(objective).__name__}: "
            "a fit keeps no history"
        )
    if not isinstance(iterates, Mapping):
        iterates = {"L-BFGS" if iterates is None else "": iterates}
    measure, distance = _measure(objective)
    paths = {}
    for label, points in labelled("iterates", iterates, "Search"):
        if points is None:
            points = lbfgs_iterates(objective, objective.start_at(start))
        paths[label] = [distance(point) for point in points] if isinstance(points, Iterable) else []
        if not paths[label]:
            raise ValueError("iterates must hold the vector of each step, as a list of them does")

    ax = axes(ax)
    for label, path in paths.items():
        marker = "o" if len(path) <= 60 else ""
        ax.semilogy(np.maximum(path, FLOOR), marker=marker, markersize=3, label=literal(label), **next_style(ax))
    ax.locator_params("x", integer=True)
    label_axes(ax, "Step", measure)
    legend(ax)
    return ax


def _measure(objective: Objective) -> tuple[str, Callable[[Array], float]]:
    """The name of the distance, and its value at a vector."""
    if objective.penalty is not None:
        gradient = jax.jit(jax.grad(objective))
        return "Gradient residual", lambda x: float(objective.residual(gradient(np.asarray(x, float))))
    closed = objectives.closed_form(objective)

    def error(x: Array) -> float:
        curves = objective.curves(np.asarray(x, float))
        return np.max([abs(curve.levels - best.levels).max() for curve, best in zip(curves, closed, strict=True)])

    return "Largest error in the curve", error
