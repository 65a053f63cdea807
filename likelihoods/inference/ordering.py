"""The fit and the test of a stochastic order between two samples."""

from dataclasses import replace

import numpy as np

from likelihoods.arrays import Array, append, divide, join, namespace, prepend
from likelihoods.charts.chart import binomial_terms, poisson_terms
from likelihoods.curves.curve import Curve, exponential_curve
from likelihoods.data.observations import CensoredData
from likelihoods.data.tables import EventTable, event_rows, tabulate
from likelihoods.forms.support import lifetimes_on
from likelihoods.functionals.ordering import Ordering
from likelihoods.inference.chi_bar import mixture_tail
from likelihoods.inference.problem import choose_form
from likelihoods.solvers.fit import Fit, blank_unless_ok, require_double_precision
from likelihoods.solvers.ordered import HALVINGS, Exposure, all_lent, best_loan
from likelihoods.status import Status, nan_unless_ok, require


def ordered_maximum(samples: tuple[CensoredData, ...], hypothesis: Ordering, form: str | None) -> tuple[Fit, Array]:
    """The best pair of ordered curves, and −2 log of its likelihood ratio."""
    require_double_precision()
    tables, poisson = _on_pooled_times(samples, hypothesis), choose_form(form, []) == "poisson"
    upper, lower = (Exposure(table.events, table.at_risk if poisson else table.survivors, poisson) for table in tables)
    loan = best_loan(upper, lower)
    xp = namespace(loan)

    # Where a drop is free, the lower curve takes just enough of one to stay below the upper.
    upper_drops, lower_drops = upper.drops(loan), lower.drops(-loan)
    forced = xp.maximum.accumulate(prepend(0.0, (upper_drops - lower_drops).cumsum()))
    lower_drops += xp.diff(forced) * all_lent(lower, loan)

    curves, terms = zip(
        _curve_and_terms(tables[0], upper, loan, upper_drops),
        _curve_and_terms(tables[1], lower, -loan, lower_drops),
        strict=True,
    )
    best = [
        _curve_and_terms(table, own, 0.0, own.drops(0.0))[1] for table, own in zip(tables, (upper, lower), strict=True)
    ]
    statistic = xp.maximum(2 * (sum(best) - sum(terms)).sum(), 0) * loan.any()
    above, below = (curve.levels[1:] for curve in curves)
    multipliers = divide(loan - append(loan, 0.0)[1:], above)
    residual = abs(divide((above - below) * (multipliers > 0), above)).max(initial=0)
    status = require(statistic == statistic, Status.INVALID, lambda: "the data are not valid")
    numbers = (nan_unless_ok(status, value) for value in (sum(terms).sum(), multipliers, residual))
    log_likelihood, multipliers, residual = numbers
    return Fit(blank_unless_ok(status, curves), log_likelihood, multipliers, HALVINGS, residual, status), statistic


def ordering_pvalue(
    samples: tuple[CensoredData, ...], hypothesis: Ordering, form: str | None, statistic: Array
) -> tuple[Array, Array]:
    """The chance of so large a statistic when the two curves are equal, and the number of constraints."""
    variances = _null_variances(*_on_pooled_times(samples, hypothesis), choose_form(form, []) == "poisson")
    from likelihoods.inference.chi_bar import weights_on_host

    return mixture_tail(statistic, weights_on_host(_records, variances)), (variances > 0).sum()


def _records(v):
    v = v[v > 0]
    w = np.ones(1)
    for p in v / v.cumsum() / 2:
        w = np.convolve(w, [1 - p, p])[:100]
    return w


def _null_variances(upper: EventTable, lower: EventTable, poisson: bool) -> Array:
    """The variance that each time adds to log(S₁/S₂), when the samples share their hazards."""
    exposed = upper.at_risk + lower.at_risk if poisson else upper.survivors + lower.survivors
    at_risk, pairs = upper.at_risk + lower.at_risk, upper.at_risk * lower.at_risk * exposed
    return divide((upper.events + lower.events) * at_risk * (pairs > 0), pairs)


def _on_pooled_times(samples: tuple[CensoredData, ...], hypothesis: Ordering) -> list[EventTable]:
    if len(samples) != 2:
        raise ValueError(f"{hypothesis!r} compares two samples, not {len(samples)}: give a list of two")
    columns = (join([getattr(sample, name) for sample in samples]) for name in ("time", "event", "weights"))
    time = event_rows(tabulate(*columns)).time
    return [lifetimes_on(sample, time) for sample in samples]


def _curve_and_terms(table: EventTable, own: Exposure, gain: Array, drops: Array) -> tuple[Curve, Array]:
    """The curve with those `drops` in log S, and the terms of its log likelihood."""
    if own.poisson:
        return exponential_curve(table, drops), poisson_terms(table, drops)
    xp = namespace(drops)
    with_certain = xp.where((own.events > 0) & (own.exposed + gain == 0), np.inf, drops)
    hazard = -xp.expm1(-with_certain)
    return replace(exponential_curve(table, with_certain), hazard=hazard), binomial_terms(table, hazard, -drops)
