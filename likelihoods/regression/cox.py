"""Cox's proportional hazards model."""

from dataclasses import field, replace
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np

from likelihoods.arrays import STATIC, Array, ArrayLike, Number, moving_as, namespace, pytree, traced
from likelihoods.curves.curve import Curve, exponential_curve
from likelihoods.data.columns import check_rows, column, number
from likelihoods.data.labels import Labels
from likelihoods.data.observations import CensoredData, censored, check_sample
from likelihoods.data.tables import EventTable
from likelihoods.data.ties import earliest_tie
from likelihoods.forms.partial import Draws, check_ties
from likelihoods.forms.risk_sets import RiskSets
from likelihoods.groups import max_by, pick, sum_by
from likelihoods.inference.results import Interval, TestResult
from likelihoods.models.parameters import Parameters, Point
from likelihoods.regression.cox_model import CoxModel
from likelihoods.regression.design import Design
from likelihoods.regression.likelihood import RegressionLikelihood, inverted, quoted
from likelihoods.regression.maximum import differentiable_maximum, for_search, standard_maximum
from likelihoods.regression.results import Regression
from likelihoods.solvers.fit import require_double_precision
from likelihoods.status import Status, StatusCode, nan_unless_ok, refuse_traced, require, worst
from likelihoods.tabular import Table, named
from likelihoods.tolerances import NO_INFORMATION

CLEARLY_DETERMINED = 1e6
"""A standardised coefficient with less variance than this for each event needs no further check."""
ROUGH_FROM = 60
"""The number of rows from which a rough start saves time."""

SEPARATED = (
    "Those who fail are separated from the rest of their risk sets: drop the covariate, or merge rare categories"
)


@pytree
class CoxFit(Regression):
    """The result of `cox`."""

    model: CoxModel
    design: Design
    model_covariance: Array
    """The inverse of the information, which is `covariance` unless that is robust."""
    strata: Labels | None
    last_time: Array
    """The end of follow-up in each stratum."""
    open_ended: Array
    """Whether someone is censored then."""
    robust: bool = field(metadata=STATIC)
    ties: str = field(metadata=STATIC)
    rows: tuple[Array, Array, Array | None]
    """The data's times, events and entries."""

    @property
    def weights(self) -> Array:
        return self.model.weights

    def _reweighted(self, weights: Array) -> CoxModel:
        time, event, entry = self.rows
        data = censored(time, event, entry=entry, weights=weights)
        return _model(data, _risk_sets(data, self.strata), self.design, self.model.offset, self.ties)

    def _centred(self) -> Parameters:
        if self.robust:
            raise ValueError(
                "the likelihood ratio does not hold for a robust fit: use its `wald_test` or `wald_interval`"
            )
        return super()._centred()

    def _parameters_at(self, weights: Array) -> Array:
        if traced(self) or not self.weights.all():
            return super()._parameters_at(weights)
        # The score residuals give the same derivative, in shapes that do not depend on the risk sets.
        with np.errstate(all="ignore"):
            information = self.model.expand(self.parameters).information
            dfbeta = inverted(information) @ self.model.score_residuals(self.parameters)
        return self.parameters + dfbeta @ (weights / self.weights - 1)

    @property
    def hazard_ratio(self) -> Array:
        """exp(`coef`)."""
        with np.errstate(over="ignore"):
            return namespace(self.coef).exp(self.coef)

    @property
    def model_standard_error(self) -> Array:
        return self.model_covariance.diagonal(axis1=-2, axis2=-1) ** 0.5

    def test(self, *names: str | int, value: ArrayLike = 0.0) -> TestResult:
        """The likelihood-ratio test. A robust fit does not trust the likelihood, so it gives Wald's."""
        return (self.wald_test if self.robust else super().test)(*names, value=value)

    def interval(self, name: str | int | None = None, level: float = 0.95) -> Interval:
        """The profile-likelihood interval. A robust fit does not trust the likelihood, so it gives Wald's."""
        return (self.wald_interval if self.robust else super().interval)(name, level)

    def curve(self, covariates: Any = None, *, stratum: Any = None, offset: ArrayLike = 0.0) -> Curve:
        """One subject's curve, S = exp(−H₀ exp(xβ + offset)). H₀ is Breslow's, or Efron's if the ties were.

        >>> fit = lk.cox(lk.parse("1, 2, 3, 4+"), [1, 0, 1, 0])
        >>> fit.curve([0]).survival([1, 2, 3]).round(3)
        array([0.869, 0.698, 0.527])
        """
        table, points = self._points(self.stratum_code(stratum))
        log_risk = self.parameters @ self.subject(covariates) + number("offset", offset)
        with np.errstate(all="ignore"):
            jumps = self.model.hazard(self.parameters, log_risk)
        curve = exponential_curve(table, nan_unless_ok(self.status, pick(jumps, points)))
        return replace(curve, levels=nan_unless_ok(self.status, curve.levels))

    def _points(self, code: int) -> tuple[EventTable, Array]:
        """The times of one stratum's curves, and the position of each among all strata's, or past them if spare."""
        self._check_single()
        sets, last = self.model.sets, self.last_time[code]
        xp, (start, stop) = namespace(sets.time, sets.starts, last), sets.starts[code : code + 2]
        points = start + np.arange(stop - start if xp is np else len(sets.time))
        time = xp.asarray(sets.time)[points]
        time = xp.where((points < stop) & (time <= last), time, last)
        table = EventTable.without_counts(time, last, self.open_ended[code])
        return table, xp.where(points < stop, points, len(sets.time))

    def subject(self, covariates: Any) -> Array:
        """One subject's covariates, on the scale of `parameters`."""
        self._check_single()
        columns = self.design.standardise(covariates)
        if columns.shape[1] != 1:
            raise ValueError(f"covariates must be those of one subject, not of {columns.shape[1]}")
        return columns[:, 0]

    def stratum_code(self, stratum: Any) -> int:
        """The position of the stratum with this label."""
        if self.strata is None:
            if stratum is not None:
                raise ValueError(f"the fit has no strata, so there is no stratum {stratum!r}")
            return 0
        code = self.strata.code("stratum", stratum)
        require(self.last_time[code] > -np.inf, Status.INVALID, lambda: f"stratum {stratum!r} has no weight")
        return code

    def _table(self) -> Table:
        wald = self._wald_columns()
        low, high, pvalue = map(wald.pop, ["low", "high", "pvalue"])
        with np.errstate(over="ignore"):
            ratios = {"hazard_ratio": self.hazard_ratio, "low": np.exp(low), "high": np.exp(high), "pvalue": pvalue}
        title = "Cox regression" + ", with robust standard errors" * self.robust
        note = "The p-values are Wald's, as are the 95% limits of the hazard ratios."
        return Table(title, wald | ratios, named(self, "log_likelihood"), [note])


def cox(
    data: CensoredData,
    covariates: Any,
    *,
    ties: str = "efron",
    formula: str | None = None,
    strata: Any = None,
    offset: ArrayLike | None = None,
    cluster: Any = None,
    robust: bool = False,
) -> CoxFit:
    """The β that maximises `partial_loglik(covariates @ β + offset, data)`, for hazards H₀(t) exp(xβ + offset).

    `covariates` is an array, a data frame or a dict, with a row for each row of the data, and `formula` makes
    columns from it. Each label in `strata` has its own H₀. With `robust` or `cluster`, the covariance is the
    sandwich I⁻¹ (Σ UUᵀ) I⁻¹, where U is the score residual of one row or one cluster.

    >>> fit = cox(lk.parse("1, 2, 3, 4+"), {"treated": [1, 0, 1, 0]})
    >>> print(fit.names, fit.coef.round(4), fit.standard_error.round(4))
    ('treated',) [0.9406] [1.2403]
    """
    require_double_precision()
    refuse_traced("a choice of `robust`", robust)
    rows, weights = len(check_sample(data, "cox").time), data.weights
    data.check_aligned(covariates=covariates, strata=strata, offset=offset, cluster=cluster)
    groups = None if strata is None else Labels.of("strata", strata, rows)
    clusters = None if cluster is None else Labels.of("cluster", cluster, rows)
    sets = _risk_sets(data, groups)
    events, (offsets, finite) = sets.events.sum(), _checked_offset(offset, rows)
    some = require(events > 0, Status.UNIDENTIFIED, lambda: "the data have no events, so there is nothing to fit")
    design = Design.of(covariates, weights, formula, about_median=True)
    model = _model(data, sets, design, offsets, check_ties(ties))

    with np.errstate(all="ignore"):
        among = " within the risk sets" + " of each stratum" * (groups is not None)
        parameters, point, steps, status = maximise(*for_search((model, design)), among)
        status = worst(some, finite, design.status, status)
        if traced(model):
            point = moving_as(point, model.expand(parameters := differentiable_maximum(model, parameters)))
        covariance = model_covariance = inverted(point.information)
        if robust := bool(robust) or clusters is not None:
            influence, enough = _by_cluster(covariance @ model.score_residuals(parameters), clusters, weights)
            covariance, status = influence @ influence.T, worst(status, enough)

    units = design.scale * design.scale[:, None]
    return CoxFit(
        design.names,
        nan_unless_ok(status, parameters / design.scale),
        nan_unless_ok(status, covariance / units),
        nan_unless_ok(status, point.value),
        steps,
        status,
        model,
        nan_unless_ok(status, parameters),
        np.eye(len(design.names)) / design.scale,
        design,
        nan_unless_ok(status, model_covariance / units),
        groups,
        *_ends_of_follow_up(data, groups),
        robust,
        ties,
        (data.time, data.event, data.entry),
    )


def _risk_sets(data: CensoredData, strata: Labels | None) -> RiskSets:
    return RiskSets.of(data) if strata is None else RiskSets.of(data, strata.codes, strata.count)


def _model(data: CensoredData, sets: RiskSets, design: Design, offset: Number, ties: str) -> CoxModel:
    return CoxModel(design.columns, offset, data.weights, data.weights * data.event, sets, Draws.of(sets, ties))


def maximise(model: CoxModel, design: Design, among: str = "") -> tuple[Array, Point, Number, StatusCode]:
    """The maximum of the partial likelihood, the expansion there, the number of steps and the status."""
    likelihood, size, events = RegressionLikelihood(model), len(design.names), model.sets.events.sum()
    determined: StatusCode = Status.OK
    zero = np.zeros(size)
    start = model.rough_maximum(design.correlation) if len(model.weights) >= ROUGH_FROM and size else zero
    doubtful = traced(model) or not start.any()
    if doubtful or not (inverted(likelihood.expand(start).information).diagonal() * events < CLEARLY_DETERMINED).all():
        # Whether the coefficients are determined does not depend on the offset, which could only hide it.
        information = (replace(model, offset=0.0) if np.ndim(model.offset) else likelihood).expand(zero).information
        varies = information.diagonal() > NO_INFORMATION * events
        determined = design.independent(information * varies * varies[:, None], among)
    parameters, point, found = standard_maximum(likelihood, model.domain(size), start, model.weights.max())
    status = worst(determined, found.status(partial(quoted, design.names), SEPARATED))
    return parameters, point, found.steps, status


def _checked_offset(offset: ArrayLike | None, rows: int) -> tuple[Number, StatusCode]:
    if offset is None:
        return 0.0, Status.OK
    offsets = 1.0 * column("offset", offset, rows)
    finite = check_rows("offset", offsets, namespace(offsets).isfinite(offsets), "offsets must be finite")
    return offsets, require(finite, Status.INVALID, str)


def _by_cluster(influence: Array, clusters: Labels | None, weights: Array) -> tuple[Array, StatusCode]:
    """The influence of each cluster, and whether there is more than one."""
    if clusters is None:
        return influence, Status.OK
    several = (sum_by(clusters.codes, weights, clusters.count) > 0).sum() > 1
    status = require(several, Status.INVALID, lambda: "cluster has only one label: a robust variance needs many")
    return sum_by(clusters.codes, influence, clusters.count), status


def _ends_of_follow_up(data: CensoredData, strata: Labels | None) -> tuple[Array, Array]:
    """The last time in each stratum, and whether someone is censored then."""
    xp, table = jnp if traced(data.time, data.weights, data.event_table, strata) else np, data.event_table
    if strata is None:
        return xp.asarray([table.last_time]), xp.asarray([table.open_ended])
    last = max_by(strata.codes, xp.where(data.weights > 0, data.time, -np.inf), strata.count, -np.inf)
    staying = data.weights * ~data.event * (data.time >= earliest_tie(last[strata.codes]))
    return last, sum_by(strata.codes, staying, strata.count) > 0
