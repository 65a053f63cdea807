"""The test statistic as a function of the hypothesised values, which is all that profiles and regions need."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.special import chdtri

from likelihoods.arrays import Number
from likelihoods.data.columns import probability
from likelihoods.functionals.base import Constraint, Functional
from likelihoods.inference.arguments import Samples, finite_numbers, model_of
from likelihoods.inference.fits import solve
from likelihoods.inference.hypotheses import state
from likelihoods.models.protocol import Model
from likelihoods.solvers.roots import Surface
from likelihoods.status import refuse_traced


def functional_surface(
    model: Model, functionals: Sequence[Functional], given: Sequence[Constraint] = (), floor: Number = 0.0
) -> Surface:
    """The statistic for all the values of one functional, or for one value of each of several.

    `floor` is the statistic of the `given` constraints alone.
    """
    return partial(_statistic, model, functionals, given, floor)


def _statistic(
    model: Model, functionals: Sequence[Functional], given: Sequence[Constraint], floor: Number, values: np.ndarray
) -> float:
    parts = np.split(values, len(functionals))
    asked = [Constraint(each, part.squeeze(), 0) for each, part in zip(functionals, parts, strict=True)]
    outcome = solve(model, state(model, [*given, *asked]))
    return max(float(outcome.statistic) - floor, 0.0) if outcome.fit.feasible else np.nan


def searched_model(data: Samples, caller: str) -> Model:
    """The model for a search that is steered by Python and by the estimate's covariance."""
    model = model_of(data, caller)
    if not model.has_covariance:
        model.refuse(caller)
    refuse_traced("a search with traced data", model.estimated_curves([]))
    return model


def cutoff_at(level: float, df: int) -> float:
    """The largest statistic that is not rejected at 1 − `level`."""
    return float(chdtri(df, 1 - probability("level", finite_numbers("level", level))[0]))
