"""The fit and the test of a stochastic order between two samples."""

import numpy as np

from likelihoods.arrays import Array, divide
from likelihoods.data.observations import CensoredData, check_sample
from likelihoods.data.pooling import pooled_table
from likelihoods.forms.support import lifetimes_on
from likelihoods.functionals.ordering import Ordering
from likelihoods.inference.chi_bar import MOST_EXACT, mixing_weights, mixture_tail, weights_on_host
from likelihoods.models.nonparametric.model import choose_form
from likelihoods.models.nonparametric.support import Support, choose_support
from likelihoods.remedies import survival_past, worded
from likelihoods.solvers.fit import Fit, blank_unless_ok, require_double_precision
from likelihoods.solvers.ordered import HALVINGS, Lifetimes, ordered_solution
from likelihoods.status import Status, StatusCode, nan_unless_ok, require, worst
from likelihoods.tolerances import LEAST_MIXING_WEIGHT


def ordered_maximum(
    samples: tuple[CensoredData, ...], hypothesis: Ordering, form: str | None, support: Support
) -> tuple[Fit, Array]:
    """The best pair of ordered curves, and −2 log of its likelihood ratio."""
    require_double_precision()
    if not isinstance(choose_support(support, []), str):
        raise ValueError(f"{hypothesis!r} takes no times as `support`: it may have mass at all the pooled event times")
    upper, lower = _on_pooled_times(samples, hypothesis, form)
    total = sum(sample.weights.sum() for sample in samples)
    valid = require(total == total, Status.INVALID, lambda: "the data are not valid")
    unbroken = [] if upper.poisson else [sample.event_table.unbroken() for sample in samples]
    status = worst(valid, *unbroken, _watched_from_the_start(lower))
    curves, *numbers = ordered_solution(upper, lower)
    log_likelihood, statistic, multipliers, residual = (nan_unless_ok(status, number) for number in numbers)
    return Fit(blank_unless_ok(status, curves), log_likelihood, multipliers, HALVINGS, residual, status), statistic


def ordering_pvalue(
    samples: tuple[CensoredData, ...], hypothesis: Ordering, form: str | None, statistic: Array
) -> tuple[Array, Array]:
    """The chance of so large a statistic when the two curves are equal, and the number of constraints."""
    variances = _null_variances(*_on_pooled_times(samples, hypothesis, form))
    return mixture_tail(statistic, weights_on_host(_walk_weights, variances)), (variances > 0).sum()


def _on_pooled_times(samples: tuple[CensoredData, ...], hypothesis: Ordering, form: str | None) -> list[Lifetimes]:
    if len(samples) != 2:
        raise ValueError(f"{hypothesis!r} compares two samples, not {len(samples)}: give a list of two")
    time = pooled_table([check_sample(sample, repr(hypothesis)) for sample in samples]).events_first().time
    return [Lifetimes(lifetimes_on(sample, time), choose_form(form, []) == "poisson") for sample in samples]


def _watched_from_the_start(lower: Lifetimes) -> StatusCode:
    """Refuse an order that fails only because the upper curve falls before the lower one can."""

    def message() -> str:
        time = lower.table.time[np.logical_and.accumulate(lower.none_at_risk)][-1]
        return worded(
            f"nobody in the second sample is at risk at the first sample's events up to time {time:.12g}, so the "
            "curves cannot be compared: condition both on survival past it with ",
            survival_past(f"{time:.12g}"),
        )

    return require(~lower.none_at_risk[:1].any(), Status.UNIDENTIFIED, message)


def _null_variances(upper: Lifetimes, lower: Lifetimes) -> Array:
    """The variance that each time adds to log(S₁/S₂), when the samples share their hazards."""
    first, second = upper.table, lower.table
    odds = divide(first.events + second.events, upper.exposed + lower.exposed)
    compared = (first.at_risk > 0) & (second.at_risk > 0) & (upper.exposed + lower.exposed > 0)
    return divide(compared * odds * (first.at_risk + second.at_risk), first.at_risk * second.at_risk)


def _walk_weights(variances: np.ndarray) -> np.ndarray:
    """The chi-bar-square weights for the constraints that a walk, with steps of `variances`, is never negative.

    Beyond a few steps, each is taken to add a degree of freedom independently, with a chance of half its share
    of the variance so far. That is exact for equal steps, and for steps that each dwarf the ones before. Small steps
    after large ones add more, like the root of their share: there it is averaged geometrically with an equal one.
    """
    variances = variances[variances > 0]
    totals = variances.cumsum()
    if len(totals) <= MOST_EXACT:
        return mixing_weights(np.minimum.outer(totals, totals), np.ones(len(totals)))
    shares = variances / totals
    shares = np.maximum(shares, np.sqrt(shares / np.arange(1, len(shares) + 1)))
    odds = shares / (2 - shares)
    # For each step, the odds of one more degree of freedom than in the last pass, against none, before that step.
    weights, before = [1.0], np.ones(len(odds) + 1)
    while weights[-1] > LEAST_MIXING_WEIGHT:
        before = np.append(0.0, odds * before[:-1]).cumsum()
        weights.append(before[-1])
    return np.array(weights[:-1]) / sum(weights)
