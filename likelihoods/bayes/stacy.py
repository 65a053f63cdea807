"""The beta-Stacy process with a precision that is a step function, of which Dirichlet's is the constant case."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from likelihoods.arrays import Array, as_floats, namespace, pytree, traced
from likelihoods.bayes.base import Base, as_base
from likelihoods.bayes.counts import counts_between, merge
from likelihoods.bayes.posterior import Posterior
from likelihoods.bayes.ratios import BetaRatios
from likelihoods.data.observations import CensoredData, check_sample
from likelihoods.data.tables import count_before
from likelihoods.status import Status, require


@pytree
class BetaStacy:
    data: CensoredData
    base: Base
    precision: Array
    """Its value up to and including each of `changes`, and then after the last."""
    changes: Array

    def knots(self) -> Array:
        # The ratios of a run of events with no censoring between them multiply to one Beta.
        table = self.data.table
        return merge(table.time if traced(table) else table.time[table.censored > 0], self.changes)

    def ratios(self, grid: Array) -> BetaRatios:
        survival = self.base.survival(grid)
        kept, lost = survival[..., 1:], abs(survival[..., :-1] - survival[..., 1:])
        return BetaRatios.updated(kept, lost, self.weight(grid[..., 1:]), *counts_between(self.data.table, grid))

    def weight(self, time: Array) -> Array:
        if not len(self.changes):
            return self.precision[0]
        return namespace(self.changes, time).asarray(self.precision)[count_before(self.changes, time)]

    def jump_times(self) -> Array:
        return merge(self.data.event_times, self.base.atoms)

    def require_known(self, time: Array) -> Array:
        return self.base.require_reach(self.data, time)


def dirichlet_posterior(
    data: CensoredData, prior_survival: Any, concentration: ArrayLike, *, atoms: ArrayLike | None = None
) -> Posterior:
    """The posterior under a Dirichlet process with mean `prior_survival`, worth `concentration` subjects.

    >>> posterior = dirichlet_posterior(lk.parse("1, 2+, 3"), lambda t: np.exp(-t / 2), 0.0)
    >>> posterior.mean([0.5, 2.5]).round(4)
    array([1.    , 0.6667])
    """
    base, valid = as_base(prior_survival, atoms, check_sample(data))
    weight = as_floats(concentration)
    sound = require((weight >= 0) & (weight < np.inf), Status.INVALID, lambda: "concentration must not be negative")
    return Posterior.of(BetaStacy(data, base, weight[None], np.empty(0)), valid, sound)
