"""Derivatives of a regression's maximum, through its score equations and never through the iterations."""

from collections.abc import Callable

import jax
import numpy as np
from jax import lax

from likelihoods.arrays import Array, T, fixed, moving_as, traced
from likelihoods.regression.ascent import Model, Point, covariance_at


def for_search(tree: T) -> T:
    """`tree` with no derivative. Outside `jit` and `vmap` that leaves NumPy arrays, so the search compiles nothing."""
    if not traced(tree):
        return tree
    return jax.tree.map(lambda leaf: leaf if traced(leaf) else np.asarray(leaf)[()], fixed(tree))


def differentiable_maximum(model: Model, parameters: Array, point: Point) -> tuple[Array, Point]:
    """The known maximum of `model` and the expansion there, as functions of whatever the model depends on."""
    if not traced(model):
        return parameters, point
    parameters = root_of_score(model, parameters, covariance_at(point))
    return parameters, moving_as(point, model.expand(parameters))


def root_of_score(model: Model, parameters: Array, covariance: Array) -> Array:
    """The same for the maximum alone, where the inverse of the information is `covariance`."""

    def solve(hessian: Callable[[Array], Array], load: Array) -> Array:
        return lax.custom_linear_solve(hessian, load, lambda _, score: -covariance @ score, symmetric=True)

    return lax.custom_root(lambda at: model.expand(at).gradient, parameters, lambda _, known: known, solve)
