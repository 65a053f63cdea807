"""The test statistic as a function of the hypothesised values, which is all that profiles and regions need."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from likelihoods.arrays import Number
from likelihoods.functionals.base import Constraint, Functional
from likelihoods.inference.arguments import Samples, model_of
from likelihoods.inference.fits import solve
from likelihoods.inference.hypotheses import state
from likelihoods.models.protocol import Model
from likelihoods.status import refuse_traced


@dataclass(frozen=True, eq=False)
class Surface:
    """The statistic, or NaN if infeasible, for all the values of one functional or one value of each of several."""

    model: Model
    functionals: Sequence[Functional]
    given: Sequence[Constraint]
    floor: Number
    """The statistic of the `given` constraints alone."""

    def __call__(self, values: np.ndarray) -> float:
        parts = zip(self.functionals, np.split(values, len(self.functionals)), strict=True)
        asked = [Constraint(each, part.squeeze(), 0) for each, part in parts]
        outcome = solve(self.model, state(self.model, [*self.given, *asked]))
        return max(float(outcome.statistic) - float(self.floor), 0.0) if outcome.fit.feasible else np.nan


def searched_model(data: Samples, caller: str) -> Model:
    """The model for a search that is steered by Python and by the estimate's covariance."""
    model = model_of(data, caller)
    if not model.has_covariance:
        model.refuse(caller)
    refuse_traced("a search with traced data", model.estimated_curves([]))
    return model
