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
from likelihoods.solvers.system import System


def differentiable(chart: Chart, equations: Equations, targets: Array, solved: Iterate) -> tuple[Array, Array]:
    """The x and multipliers of `solved`, as functions of whatever the problem depends on."""
    fixed_chart, fixed_equations, solved = lax.stop_gradient((chart, equations, solved))
    here = System.at(fixed_chart, fixed_equations, solved.x, solved.multipliers, solved.basis)
    within_chart = jax.linear_transpose(fixed_chart.varying_part, solved.x)
    curvature = None
    if not isinstance(equations, LinearEquations):
        curvature = partial(fixed_equations.hessian_product, solved.x, solved.multipliers)

    # The unknown is one vector: an offset in x, and then one in the combined constraints' multipliers.
    length = len(solved.x)

    def displaced(offset: Array) -> tuple[Array, Array]:
        return solved.x + within_chart(offset[:length])[0], solved.multipliers + offset[length:] @ here.basis

    def lagrangian(offset: Array) -> Array:
        x, multipliers = displaced(offset)
        return chart.terms(x).sum() + multipliers @ (equations.values(x) - targets)

    def invert(_: Callable[[Array], Array], load: Array) -> Array:
        force = -fixed_chart.varying_part(load[:length])
        return jnp.concatenate(here.under(force).step(load[length:], curvature, 1e-12))

    zero = jnp.zeros(length + len(targets))
    tangent_solve = partial(lax.custom_linear_solve, solve=invert, symmetric=True)
    return displaced(lax.custom_root(jax.grad(lagrangian), zero, lambda _, offset: offset, tangent_solve))


def differentiable_root(function: Callable[[Array], Array], root: Array) -> Array:
    """A known `root` of an elementwise `function`, as a function of whatever that closes over."""

    def tangent_solve(slope: Callable[[Array], Array], load: Array) -> Array:
        rate = slope(jnp.ones_like(load))
        return load / (rate + (rate == 0))

    return lax.custom_root(function, lax.stop_gradient(root), lambda _, known: known, tangent_solve)
