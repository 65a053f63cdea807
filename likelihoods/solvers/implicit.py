"""Derivatives of a solution, through its optimality conditions and never through the iterations."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from likelihoods.arrays import Array, Number, divide
from likelihoods.parameterisations import Likelihood
from likelihoods.parameterisations.barrier import Barrier
from likelihoods.solvers.barrier_path import barrier_at
from likelihoods.solvers.equations import Equations
from likelihoods.solvers.newton import Iterate
from likelihoods.solvers.system import System
from likelihoods.tolerances import DERIVATIVE_SOLVE

Posed = tuple[Likelihood, Equations, Array]


def differentiable(
    likelihood: Likelihood, equations: Equations, targets: Array, solved: Iterate
) -> tuple[Array, Array]:
    """The x and multipliers of `solved`, as functions of whatever the problem depends on."""
    return _solution((likelihood, equations, targets), lax.stop_gradient(solved))


def with_slight_weights(likelihood: Likelihood, equations: Equations, solved: Iterate) -> tuple[Likelihood, Iterate]:
    """The problem and its solution once any events of weight zero are given a slight one.

    The derivative in such a weight is the limit from above. Each then has a mass of its count over its bound's
    multiplier, which is what the Lagrangian loses for each unit of mass there. If that is zero, there is no limit.
    """
    constant, constraints = lax.stop_gradient((likelihood, equations))
    if (counts := constant.weightless_events()) is None:
        return likelihood, solved

    def loss(x: Array, from_constraints: Number) -> Array:
        return -constant.reduced(x, constant.expand(x).gradient + from_constraints)

    free, bound = loss(constant.maximum, 0.0), loss(solved.x, solved.multipliers @ constraints.linearise(solved.x)[1])
    counts = counts * (bound * free > 1e-3 * free**2)
    seeded = solved._replace(x=solved.x + divide(counts, bound))
    return likelihood.with_events(counts, likelihood.maximum + divide(counts, free)), lax.stop_gradient(seeded)


@jax.custom_jvp
def _solution(problem: Posed, solved: Iterate) -> tuple[Array, Array]:
    return solved.x, solved.multipliers


@_solution.defjvp
def _solution_jvp(primals: tuple[Posed, Iterate], tangents: tuple[Posed, Iterate]) -> tuple[Any, Any]:
    problem, solved = primals
    x, multipliers = _solution(problem, solved)  # and so on, for higher derivatives
    likelihood, equations, _ = lax.stop_gradient(problem)
    likelihood = barrier_at(likelihood, equations, solved, jnp.zeros(len(x)))
    here = System.at(likelihood, equations, solved.x, solved.multipliers, solved.basis)
    curvature = None
    if not equations.linear:
        curvature = partial(equations.hessian_product, solved.x, solved.multipliers)

    # The unknown is one vector: a change in x, and then one in the combined constraints' multipliers.
    zero, length = jnp.zeros(len(x) + len(multipliers)), len(x)

    def changes(offset: Array) -> tuple[Array, Array]:
        return jax.linear_transpose(likelihood.varying_part, x)(offset[:length])[0], offset[length:] @ here.basis

    def lagrangian(offset: Array, problem: Posed) -> Array:
        (likelihood, equations, targets), (step, change) = problem, changes(offset)
        return likelihood.terms(x + step).sum() + (multipliers + change) @ (equations.values(x + step) - targets)

    def solve(rhs: Array) -> Array:
        gradient = -likelihood.varying_part(rhs[:length])
        return jnp.concatenate(here.with_gradient(gradient).step(rhs[length:], curvature, DERIVATIVE_SOLVE))

    def invert(product: Callable[[Array], Array], rhs: Array) -> Array:
        # A barrier's damping costs a solve some digits, which a second one, of the residual, wins back.
        found = solve(rhs)
        return found + solve(rhs - product(found)) if isinstance(likelihood, Barrier) else found

    conditions = jax.grad(lagrangian)
    _, perturbation = jax.jvp(partial(conditions, zero), (problem,), (tangents[0],))
    _, hessian = jax.linearize(lambda offset: conditions(offset, problem), zero)
    return (x, multipliers), changes(lax.custom_linear_solve(hessian, -perturbation, invert, symmetric=True))


def differentiable_root(function: Callable[[Array], Array], root: Array) -> Array:
    """A known `root` of an elementwise `function`, as a function of whatever that closes over."""

    def tangent_solve(slope: Callable[[Array], Array], rhs: Array) -> Array:
        rate = slope(jnp.ones_like(rhs))
        return rhs / (rate + (rate == 0))

    return lax.custom_root(function, lax.stop_gradient(root), lambda _, known: known, tangent_solve)
