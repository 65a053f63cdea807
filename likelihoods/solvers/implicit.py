"""Derivatives of a solution, through its optimality conditions and never through the iterations."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax import lax

from likelihoods.arrays import Array
from likelihoods.charts import Chart
from likelihoods.solvers.equations import Equations, LinearEquations
from likelihoods.solvers.newton import Iterate
from likelihoods.solvers.system import Expansion

Pair = tuple[Array, Array]


def differentiable(chart: Chart, equations: Equations, targets: Array, solved: Iterate) -> Pair:
    """The x and multipliers of `solved`, as functions of whatever the problem depends on."""
    fixed_chart, fixed_equations, solved = lax.stop_gradient((chart, equations, solved))
    here = Expansion.at(fixed_chart, fixed_equations, solved.x, solved.multipliers, solved.basis)
    within_chart = jax.linear_transpose(fixed_chart.varying_part, solved.x)
    curvature = None
    if not isinstance(equations, LinearEquations):
        curvature = partial(fixed_equations.hessian_product, solved.x, solved.multipliers)

    def displaced(offset: Pair) -> Pair:
        return solved.x + within_chart(offset[0])[0], solved.multipliers + offset[1] @ here.system.basis

    def lagrangian(offset: Pair) -> Array:
        x, multipliers = displaced(offset)
        return chart.terms(x).sum() + multipliers @ (equations.values(x) - targets)

    def invert(_: Callable[[Pair], Pair], load: Pair) -> Pair:
        return here.under(-fixed_chart.varying_part(load[0])).step(load[1], curvature, 1e-12)

    zero = jnp.zeros_like(solved.x), jnp.zeros_like(solved.multipliers)
    tangent_solve = partial(lax.custom_linear_solve, solve=invert, symmetric=True)
    return displaced(lax.custom_root(jax.grad(lagrangian), zero, lambda _, offset: offset, tangent_solve))


def differentiable_root(function: Callable[[Array], Array], root: Array) -> Array:
    """A known `root` of a scalar `function`, as a function of whatever that closes over."""

    def tangent_solve(slope: Callable[[Array], Array], load: Array) -> Array:
        rate = slope(jnp.ones(()))
        return load / (rate + (rate == 0))

    return lax.custom_root(function, lax.stop_gradient(root), lambda _, known: known, tangent_solve)
