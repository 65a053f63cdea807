"""The beta-Stacy process with a precision that is a step function, of which Dirichlet's is the constant case."""

from typing import Any

import numpy as np

from likelihoods.arrays import Array, ArrayLike, namespace, prepend, pytree, traced
from likelihoods.bayes.base import Base, as_base
from likelihoods.bayes.counts import Counts, distinct, merge
from likelihoods.bayes.entry import entry_times, require_bridged
from likelihoods.bayes.posterior import Beta, BetaParameters, Posterior, require_proper
from likelihoods.bayes.precision import as_steps
from likelihoods.bayes.ratios import BetaRatios, log_rising
from likelihoods.data.columns import number
from likelihoods.data.observations import CensoredData, check_sample
from likelihoods.data.ties import count_before, count_through
from likelihoods.status import Status, StatusCode, nan_unless_ok, require, worst


@pytree
class BetaStacy:
    data: CensoredData
    counts: Counts
    base: Base
    precision: Array
    """Its value up to and including each of `changes`, and then after the last."""
    changes: Array

    def posterior(self, *statuses: StatusCode) -> Posterior:
        table = self.data.event_table
        return Posterior.of(self, require_bridged(table, self._weight(table.time)), *statuses)

    def knots(self) -> Array:
        # The ratios of a run of events with no censoring or entry between them multiply to one Beta.
        time, censored = self.counts.time, self.counts.censored
        censorings = time if traced(time, censored) else time.compress(censored > 0)
        return merge(censorings, entry_times(self.data), self.changes)

    def ratios(self, grid: Array) -> BetaRatios:
        return BetaRatios.updated(*self._ingredients(grid))

    def _ingredients(self, grid: Array) -> tuple[Array, Array, Array, Array, Array]:
        """For each (start, end]: the base's mass beyond it and in it, the precision, the survivors and the events."""
        survival = self.base.survival(grid)
        kept, lost = survival[..., 1:], abs(survival[..., :-1] - survival[..., 1:])
        return kept, lost, self._weight(grid[..., 1:]), *self.counts.between(grid)

    def _weight(self, time: Array) -> Array:
        if not len(self.changes):
            return self.precision[0]
        return namespace(self.precision, self.changes, time).asarray(self.precision)[count_before(self.changes, time)]

    def jump_times(self) -> Array:
        return merge(self.data.event_times, self.base.atoms)

    def require_known(self, time: Array) -> StatusCode:
        return worst(self.base.require_valid(time), self.base.require_covered(self.data, time))

    def beta_parameters(self) -> BetaParameters:
        time = distinct(merge(self.counts.time, entry_times(self.data), self.base.atoms, self.changes))
        kept, lost, weight, survivors, events = self._ingredients(prepend(-np.inf, time))
        atom = np.minimum(self.base.jump(time), lost)
        continuous = Beta(weight * (kept + atom) + survivors + events, weight * (lost - atom))
        return BetaParameters(time, continuous, Beta(weight * kept + survivors, weight * atom + events))

    def log_marginal_likelihood(self) -> Array:
        time = merge(self.counts.time, entry_times(self.data), self.changes)
        kept, lost, weight, survivors, events = self._ingredients(prepend(-np.inf, time))
        xp, seen = namespace(kept, weight, events), events > 0
        status = require_proper("the concentration or precision", weight, survivors + events)
        atom = self.base.jump(namespace(time, seen).where(seen, time, -np.inf))
        # The first of tied events has the base's mass or density, and each of the others joins those before it.
        first = xp.where(atom > 0, atom, self.base.density(time, seen & ~(atom > 0)))
        joining, size = weight * atom, xp.where(seen, events, 1.0)
        ties = log_rising(joining + 1, size) - xp.log(joining + size)
        jumps = xp.where(seen, xp.log(xp.where(seen, weight * first, 1.0)) + ties, 0.0)
        if traced(events) and len(atoms := self.base.atoms):  # on an atom, events of weight zero have a derivative
            idle = ~seen & (count_through(atoms, time) > count_before(atoms, time))
            jumps += log_rising(weight * self.base.jump(xp.where(idle, time, -np.inf)), events * idle)
        before = xp.where(kept + lost > 0, kept + lost, 1.0)  # if it is zero, an earlier term is −∞
        terms = jumps + log_rising(weight * kept, survivors) - log_rising(weight * before, survivors + events)
        return nan_unless_ok(status, terms.sum())


def dirichlet_posterior(
    data: CensoredData, prior_survival: Any, concentration: ArrayLike, *, atoms: ArrayLike | None = None
) -> Posterior:
    """The posterior under a Dirichlet process with the mean `prior_survival`, worth `concentration` subjects.

    `prior_survival` is a right-continuous function of an array of times, which jumps at `atoms`, or a frozen SciPy
    distribution. A concentration of zero gives Kaplan-Meier as the mean, and the Bayesian bootstrap as draws.

    >>> posterior = dirichlet_posterior(lk.parse("1, 2+, 3"), lambda t: np.exp(-t / 2), 0.0)
    >>> posterior.mean([0.5, 2.5]).round(4)
    array([1.    , 0.6667])
    """
    weight = number("concentration", concentration)
    status = require(
        (weight >= 0) & (weight < np.inf),
        Status.INVALID,
        lambda: f"concentration must be finite and not negative, but is {weight:g}",
    )
    counts = Counts.of(check_sample(data, "dirichlet_posterior"))
    base, valid = as_base(prior_survival, atoms, data, counts.time)
    return BetaStacy(data, counts, base, weight[None] + 0.0, np.empty(0)).posterior(valid, status)


def beta_stacy_posterior(
    data: CensoredData,
    prior_survival: Any,
    precision: Any,
    *,
    changes: ArrayLike | None = None,
    atoms: ArrayLike | None = None,
    tolerance: float = 1e-3,
) -> Posterior:
    """The posterior under a beta-Stacy process: a Dirichlet process whose concentration varies with time.

    `precision` is one number, or an array with a value up to and including each of `changes` and one for later
    times. Both are exact. A function of time is replaced by steps that are within the relative `tolerance` of it.

    >>> data = lk.parse("1, 2+, 3")
    >>> beta_stacy_posterior(data, lambda t: np.exp(-t / 2), [0, 100], changes=[2]).mean([2, 3]).round(4)
    array([0.6667, 0.3937])
    """
    counts = Counts.of(check_sample(data, "beta_stacy_posterior"))
    base, valid = as_base(prior_survival, atoms, data, counts.time)
    values, times, status = as_steps(precision, changes, base, tolerance)
    return BetaStacy(data, counts, base, values, times).posterior(valid, status)
