"""The log-rank test and its weighted relatives."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from likelihoods.arrays import Array, UserFunction, as_floats, divide, fixed, namespace, pytree, traced
from likelihoods.bands.arguments import several_samples
from likelihoods.curves.curve import product_curve
from likelihoods.curves.estimators import empirical_hazard
from likelihoods.curves.padding import Trial, require_unchanged, surely_padded
from likelihoods.data.columns import number
from likelihoods.data.observations import CensoredData
from likelihoods.data.pooling import at_risk_of, pooled_table
from likelihoods.data.segments import round_to_zero
from likelihoods.data.tables import EventTable
from likelihoods.data.ties import row_at
from likelihoods.groups import sum_by
from likelihoods.inference.chi_bar import chi_square_tail
from likelihoods.inference.results import TestResult
from likelihoods.solvers.dense import inverse_root
from likelihoods.status import Status, StatusCode, nan_unless_ok, require, worst
from likelihoods.tabular import Table, named

Weight = UserFunction
"""A function of the pooled event times, the numbers at risk, and Kaplan-Meier just before each."""

NAMED_WEIGHTS: dict[str | None, Weight] = {
    None: lambda time, at_risk, survival: 1.0,
    "gehan": lambda time, at_risk, survival: at_risk,
    "tarone-ware": lambda time, at_risk, survival: at_risk**0.5,
}


@pytree
class LogRankTest(TestResult):
    """The result of `logrank_test`."""

    observed: Array
    expected: Array
    """Each sample's weighted events, and what they would be if the samples shared each time's events by their risk."""
    covariance: Array
    """Of `observed` − `expected`."""

    def _table(self) -> Table:
        return replace(super()._table(), summary=named(self, "observed", "expected"))


def logrank_test(
    samples: Sequence[CensoredData],
    *,
    weight: Literal["gehan", "tarone-ware"] | Weight | None = None,
    rho: float = 0.0,
    gamma: float = 0.0,
) -> LogRankTest:
    """Test that all of `samples` have one hazard, by their observed and expected events.

    Each event time counts by S^`rho` (1 − S)^`gamma`, as Fleming and Harrington have it, where S is the pooled
    Kaplan-Meier curve just before it. That is multiplied by `weight`: "gehan" for the number at risk, "tarone-ware"
    for its square root, or your own `weight(time, at_risk, survival)`.

    >>> test = logrank_test([lk.parse("3, 6, 8+, 9, 11, 14+, 15"), lk.parse("1, 2, 4, 5+, 5, 7, 10")])
    >>> print(f"{test.statistic:.4f} on {test.df} df, p = {test.pvalue:.4f}")
    3.9302 on 1 df, p = 0.0474
    """
    samples = several_samples(samples, "logrank_test")
    pooled = pooled_table(samples)
    weights, valid = _time_weights(pooled, weight, rho, gamma)
    if callable(weight) and any(sample.padded for sample in samples):
        valid = worst(valid, _require_unchanged(weight, pooled, any(map(surely_padded, samples))))
    xp = namespace(weights, pooled.events)
    at_risk = xp.stack([at_risk_of(sample, pooled.time) for sample in samples])
    shares = divide(at_risk, at_risk.sum(0))
    events = xp.stack([_events_of(sample.event_table, pooled) for sample in samples])
    observed = events @ weights
    expected = shares @ (weights * pooled.events)

    # The hypergeometric factor (r − d)/(r − 1), which a fraction of an event must not push above one.
    others = pooled.at_risk - xp.where(pooled.events < 1, pooled.events, 1)
    between = (shares * weights**2 * pooled.events * divide(pooled.survivors, others)) @ shares.T
    if traced(at_risk):
        # These zeros have derivatives. An event with nobody else at risk is just what is expected.
        expected += events @ (weights * (pooled.at_risk == 0))
        # Where the factor is 0/0, the least survivor makes it one.
        lone = (shares * weights**2 * (others == 0)) @ round_to_zero(at_risk - events, True).T
        between += lone + lone.T
    between *= 1 - np.eye(len(samples))
    covariance = xp.diag(between.sum(1)) - between
    statistic, df = _quadratic_form(observed - expected, covariance)

    total = sum(sample.weights.sum() for sample in samples)
    rows_valid = require(total == total, Status.INVALID, lambda: "the data are not valid")
    informative = require(
        df > 0,
        Status.UNIDENTIFIED,
        lambda: "the samples cannot be compared: no event with any weight has survivors and two samples at risk",
    )
    status = worst(valid, rows_valid, informative)
    statistic, observed, expected, covariance = (
        nan_unless_ok(status, value) for value in (statistic, observed, expected, covariance)
    )
    return LogRankTest(
        statistic, chi_square_tail(statistic, df), df, status, observed, expected, covariance, title="Log-rank test"
    )


def _time_weights(
    pooled: EventTable, weight: str | Weight | None, rho: float, gamma: float
) -> tuple[Array, StatusCode]:
    """The weight of each pooled event time, and whether they are valid."""
    if not (callable(weight) or (isinstance(weight, str | None) and weight in NAMED_WEIGHTS)):
        raise ValueError(
            f'weight must be "gehan", "tarone-ware" or a function of time, at_risk and survival, not {weight!r}'
        )
    real, survival = pooled.events > 0, product_curve(pooled, empirical_hazard(pooled)).levels[:-1]
    # A curve that reaches zero before later entries means nothing there, which spoils only the weights that use it.
    survival = namespace(survival).where(real & (survival == 0), np.nan, survival)
    columns = (_held(column, real) for column in (pooled.time, pooled.at_risk, survival))
    own = as_floats((weight if callable(weight) else NAMED_WEIGHTS[weight])(*columns))
    if own.shape not in ((), survival.shape):
        raise ValueError(f"weight must return one number for each of {len(survival)} times, not shape {own.shape}")
    early, late = number("rho", rho), number("gamma", gamma)
    xp = namespace(survival, own, early, late)
    with np.errstate(all="ignore"):
        weights = own * _power(survival, early) * _power(1 - survival, late)
    weights = xp.where(real | xp.isfinite(weights), _held(weights, real), 0.0)
    last_spoiled = xp.where(xp.isnan(weights) & xp.isnan(survival), pooled.time, -np.inf).max(initial=-np.inf)
    unbroken = replace(pooled, last_time=last_spoiled).unbroken()
    finite = require(
        xp.isfinite(weights).all() | (unbroken != Status.OK),
        Status.INVALID,
        lambda: (
            f"the weight is not finite at time {pooled.time[np.isfinite(weights).argmin()]:g}: "
            "`weight` must return finite numbers, and gamma must not be negative"
        ),
    )
    return weights, worst(unbroken, finite)


def _require_unchanged(weight: Weight, pooled: EventTable, certain: bool) -> StatusCode:
    def weighted_events(trials: Sequence[Trial]) -> Array:
        ((table, curve),) = trials
        weights = weight(table.time, table.at_risk, curve.levels[:-1])
        return table.events @ namespace(table.events).where(table.events > 0, weights, 0.0)

    return require_unchanged("weight", weighted_events, [(pooled, pooled.events != 0)], certain)


def _held(values: Array, real: Array) -> Array:
    """`values` with no derivative where there are no `real` events: it would not count, and may not be finite."""
    return namespace(values).where(real, values, fixed(values)) if traced(values) else values


def _power(base: Array, exponent: Array) -> Array:
    """`base**exponent`. Where the base is zero, a derivative that would be infinite is zero."""
    if (xp := namespace(base, exponent)) is np:
        return base**exponent
    steep = (base == 0) & (exponent < 1)
    return xp.where(steep, 0.0 ** fixed(exponent), xp.where(steep, 1.0, base) ** exponent)


def _events_of(table: EventTable, pooled: EventTable) -> Array:
    """One sample's events at each pooled time."""
    if not len(pooled.time):
        return pooled.events
    return sum_by(row_at(pooled.time, table.time), table.events, len(pooled.time))


def _quadratic_form(excess: Array, covariance: Array) -> tuple[Array, Array]:
    """The chi-square statistic and its degrees of freedom.

    The excesses sum to zero in each group of samples that shared risk sets link, so one of each group is left out.
    """
    xp, count = namespace(excess, covariance), len(excess)
    linked = xp.where(covariance != 0, 1.0, np.eye(count))
    for _ in range((count - 2).bit_length()):
        linked = xp.minimum(linked @ linked, 1)
    kept = xp.where(linked > 0, xp.diag(covariance), -1).argmax(1) != np.arange(count)
    excess = xp.where(kept, excess, 0.0)
    standardised = inverse_root(covariance * xp.outer(kept, kept)) @ excess
    return standardised @ standardised, kept.sum()
