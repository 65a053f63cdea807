"""The derivative of an estimate in each row's weight."""

from collections.abc import Callable

import jax
import numpy as np

from likelihoods.arrays import Array, traced
from likelihoods.functionals.base import Functional, by_position, check_functional
from likelihoods.functionals.quantiles import Quantile, RocPoint
from likelihoods.inference.arguments import Samples, model_of
from likelihoods.models.problem import require_curves
from likelihoods.programs import Program, bounded_jit
from likelihoods.solvers.fit import require_double_precision
from likelihoods.status import Status, nan_unless_ok, require, worst


def influence(data: Samples, functional: Functional) -> Array | list[Array]:
    """The derivative of an estimate in each row's weight: its empirical influence function, over n.

    Leaving a row out changes the estimate by about minus its weight times this. The sum of the weights times its
    squares is the infinitesimal jackknife's variance, which for `survival_at` is Greenwood's. At a weight of zero,
    the derivative is the one from above.

    Parameters
    ----------
    data : sample, list of samples, or fit
        Right-censored or competing-risks data, with or without entry, the result of `cox` or `parametric`, or a
        `Model` that has `row_weights`.
    functional : Functional
        A smooth one, so not a quantile. For a fit it is made of `coefficient`, and the result is R's dfbeta.

    Returns
    -------
    array or list of arrays
        One entry for each row, in input order, with a column for each value of a vector functional.
        A list of samples gives a list.

    References
    ----------
    Reid (1981), Annals of Statistics 9, 78-92. Cain and Lange (1984), Biometrics 40, 493-499.

    Examples
    --------
    >>> influence(lk.parse("1, 2, 3, 6"), lk.mean()).round(6) + 0
    array([-0.5 , -0.25,  0.  ,  0.75])
    """
    require_double_precision()
    model, functional = model_of(data, "influence"), check_functional(by_position(data, functional))
    weights, model = model.row_weights("influence"), model.specified([functional], None, "events")
    if not model.has_covariance:
        model.refuse("influence")
    curves, status = model.estimated_curves([functional])
    require_curves([functional], curves)
    for part, _ in functional.parts(range(model.sample_count)):
        if isinstance(part, Quantile | RocPoint):
            raise ValueError(f"{part!r} has no influence, as it steps from one event time to another")
    value = functional.evaluate(curves)
    finite = require(np.all(abs(value) < np.inf), Status.UNIDENTIFIED, lambda: f"{functional!r} is not finite")

    slopes = None if traced(value, status) else model.influence(functional)
    slopes = slopes or _gradient(lambda own: functional.evaluate(model.reweighted_curves(own, functional)), weights)
    rows = [nan_unless_ok(worst(status, finite), each.T) for each in slopes]
    return rows if isinstance(data, list | tuple | dict) else rows[0]


def _gradient(estimate: Callable[[list[Array]], Array], weights: list[Array]) -> list[Array]:
    """As a program, it shares compiled code with any other of the same shapes."""
    gradient, weights = jax.jacrev(estimate), [1.0 * each for each in weights]
    program, constants, _ = Program.trace(gradient, weights, differentiated=False)
    if traced(constants, weights):  # it may then be differentiated again
        return jax.jit(gradient)(weights)
    return [each if traced(each) else np.array(each) for each in _run(program, constants, weights)]


_run = bounded_jit(Program.__call__)
