"""The derivative of an estimate in each row's weight."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from likelihoods.arrays import Array, traced
from likelihoods.data.causes import CompetingData, competing_risks
from likelihoods.data.observations import censored
from likelihoods.functionals.base import Functional, check_functional
from likelihoods.functionals.quantiles import Quantile, RocPoint
from likelihoods.inference.arguments import Samples, as_samples
from likelihoods.models.nonparametric.influence import row_derivatives
from likelihoods.models.nonparametric.model import Nonparametric
from likelihoods.models.nonparametric.schemes import RIGHT_CENSORED
from likelihoods.programs import Program, bounded_jit
from likelihoods.solvers.fit import require_double_precision
from likelihoods.status import Status, UnidentifiedError, nan_unless_ok, require, worst


class Reweighable(ABC):
    """A fit that holds its rows."""

    status: Array

    @property
    @abstractmethod
    def weights(self) -> Array:
        """Those of the rows."""

    @abstractmethod
    def _estimate_at(self, functional: Functional, weights: Array) -> Array:
        """The estimate of `functional`, with its derivative in `weights`, which must equal the fit's own."""


def influence(data: Samples | Reweighable, functional: Functional) -> Array | list[Array]:
    """The derivative of an estimate in each row's weight: its empirical influence function, over n.

    Leaving a row out changes the estimate by about minus its weight times this. The sum of the weights times its
    squares is the infinitesimal jackknife's variance, which for `survival_at` is Greenwood's. At a weight of zero,
    the derivative is the one from above.

    Parameters
    ----------
    data : sample, list of samples, or fit
        Right-censored or competing-risks data, with or without entry, or the result of `cox` or `parametric`.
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
    check_functional(functional)
    sources: Any = (data,) if isinstance(data, Reweighable) else as_samples(data, "influence", RIGHT_CENSORED)
    functional.check(len(sources))
    for part, _ in functional.parts(range(len(sources))):
        if isinstance(part, Quantile | RocPoint):
            raise ValueError(f"{part!r} has no influence, as it steps from one event time to another")

    if isinstance(data, Reweighable):
        status, slopes = data.status, _gradient(lambda own: data._estimate_at(functional, *own), sources)
    else:
        value, status = _estimate(functional, sources)
        slopes = None if traced(value, status) else _closed_form(functional, sources)
        slopes = slopes or _gradient(lambda own: _estimate(functional, map(_reweighted, sources, own))[0], sources)
    rows = [nan_unless_ok(status, each.T) for each in slopes]
    return rows if isinstance(data, list | tuple | dict) else rows[0]


def _gradient(estimate: Callable[[list[Array]], Array], sources: Any) -> list[Array]:
    """In the weights of `sources`. As a program, it shares compiled code with any other of the same shapes."""
    gradient, weights = jax.jacrev(estimate), [1.0 * source.weights for source in sources]
    program, constants, _ = Program.trace(gradient, weights, differentiated=False)
    if traced(constants, weights):  # it may then be differentiated again
        return jax.jit(gradient)(weights)
    return [each if traced(each) else np.array(each) for each in _run(program, constants, weights)]


_run = bounded_jit(Program.__call__)


def _closed_form(functional: Functional, samples: Any) -> list[Array] | None:
    """It compiles nothing. But a row with no weight has no place in the table, and a flat function makes no problem."""
    if not all(sample.weights.all() for sample in samples):
        return None
    try:
        return row_derivatives(_model(functional, samples).problem([functional]))
    except UnidentifiedError:
        return None


def _model(functional: Functional, samples: Any) -> Nonparametric:
    return Nonparametric(tuple(samples)).specified([functional], None, "events")


def _estimate(functional: Functional, samples: Any) -> tuple[Array, Array]:
    curves, status = _model(functional, samples).estimated_curves([functional])
    value = functional.evaluate(curves)
    finite = require(np.all(abs(value) < np.inf), Status.UNIDENTIFIED, lambda: f"{functional!r} is not finite")
    return value, worst(finite, status)


def _reweighted(sample: Any, weights: Array) -> Any:
    if isinstance(sample, CompetingData):
        return competing_risks(sample.time, sample.cause, entry=sample.entry, weights=weights)
    return censored(sample.time, sample.event, entry=sample.entry, weights=weights)
