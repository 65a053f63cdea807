"""The prior with an independent Beta hazard at each point of a finite support."""

import numpy as np

from likelihoods.arrays import Array, ArrayLike, as_floats, namespace, prepend, pytree
from likelihoods.bayes.counts import Counts
from likelihoods.bayes.entry import last_entry, require_bridged, require_reached
from likelihoods.bayes.posterior import Beta, BetaParameters, Posterior, require_proper
from likelihoods.bayes.precision import check_steps
from likelihoods.bayes.ratios import BetaRatios, log_rising
from likelihoods.data.columns import check_rows, column
from likelihoods.data.observations import CensoredData, check_sample
from likelihoods.data.ties import count_before, count_through, latest_tie
from likelihoods.status import Status, StatusCode, nan_unless_ok, require


@pytree
class DiscreteBeta:
    data: CensoredData
    support: Array
    hazard: Array
    credibility: Array
    survivors: Array
    events: Array

    def knots(self) -> Array:
        return self.support

    def ratios(self, grid: Array) -> BetaRatios:
        passed = count_through(self.support, grid)
        point = passed[..., 1:] * (passed[..., 1:] > passed[..., :-1])
        columns = (self.hazard, self.credibility, self.survivors, self.events)
        # Between points there is no hazard, and nothing to count.
        hazard, *rest = (namespace(point, values).asarray(prepend(0.0, values))[point] for values in columns)
        return BetaRatios.updated(1 - hazard, hazard, *rest)

    def jump_times(self) -> Array:
        return self.support

    def require_known(self, time: Array) -> StatusCode:
        return Status.OK

    def beta_parameters(self) -> BetaParameters:
        a, b = self.credibility * (1 - self.hazard), self.credibility * self.hazard
        constant = Beta(np.ones(len(a)), np.zeros(len(a)))
        return BetaParameters(self.support, constant, Beta(a + self.survivors, b + self.events))

    def log_marginal_likelihood(self) -> Array:
        weight, at_risk = self.credibility, self.survivors + self.events
        status = require_proper("credibility", weight, at_risk)
        terms = log_rising(weight * (1 - self.hazard), self.survivors) + log_rising(weight * self.hazard, self.events)
        return nan_unless_ok(status, (terms - log_rising(weight, at_risk)).sum())


def beta_posterior(
    data: CensoredData, support: ArrayLike, prior_hazard: ArrayLike, credibility: ArrayLike
) -> Posterior:
    """The posterior when the hazard at each point of `support` is Beta, with the mean `prior_hazard`.

    A point's `credibility` is the number of subjects at risk that its prior is worth, and zero gives Kaplan-Meier.
    Either may be one number for all points. Every event must be on the support; censored times need not be.

    >>> beta_posterior(lk.parse("1, 2+, 3"), [1, 2, 3], 0.5, 1.0).mean([1, 3]).round(4)
    array([0.625 , 0.1302])
    """
    table = check_sample(data, "beta_posterior").event_table
    points = column("support", support).astype(float)
    if not len(points):
        raise ValueError("support is empty: give the times at which an event can happen")
    hazard, weight = _each("prior_hazard", prior_hazard, points), _each("credibility", credibility, points)
    valid = check_steps("support", points, "credibility", weight)
    valid &= check_rows("prior_hazard", hazard, (hazard >= 0) & (hazard <= 1), "a hazard is between 0 and 1")
    on_support = count_through(points, data.time) > count_before(points, data.time)
    remedy = "that event is not on the support, so the prior rules it out; add its time to `support`"
    valid &= check_rows("time", data.time, on_support | ~data.event | (data.weights == 0), remedy)
    entry = last_entry(data)
    reached = ~((hazard == 1) & (points <= latest_tie(entry))).any()
    at_events = namespace(weight, points, table.time).take(weight, count_before(points, table.time), mode="clip")
    statuses = (
        require(valid, Status.INVALID, str),
        require_reached(reached, entry, "prior_hazard is one at a point", "make it less than one there"),
        require_bridged(table, at_events),
    )
    process = DiscreteBeta(data, points, hazard, weight, *Counts.of(data).between(prepend(-np.inf, points)))
    return Posterior.of(process, *statuses)


def _each(name: str, values: ArrayLike, points: Array) -> Array:
    array = as_floats(values)
    if array.shape not in ((), points.shape):
        raise ValueError(f"{name} must be one number, or one for each of {len(points)} points, not {array.shape}")
    return array + np.zeros(len(points))
