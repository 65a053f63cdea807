"""Parametric regression under every censoring scheme, and its predictions."""

from collections.abc import Callable, Sequence
from dataclasses import field, replace
from typing import Any

import numpy as np

from likelihoods.arrays import (
    STATIC,
    Array,
    ArrayLike,
    append,
    as_floats,
    check_size,
    moving_as,
    namespace,
    pytree,
    traced,
)
from likelihoods.data.causes import CompetingData
from likelihoods.data.columns import number, probability
from likelihoods.data.intervals import IntervalData
from likelihoods.data.observations import CensoredData
from likelihoods.data.sample import of_scheme
from likelihoods.inference.intervals import el_interval
from likelihoods.inference.results import Interval
from likelihoods.regression.contributions import Rows
from likelihoods.regression.design import Design
from likelihoods.regression.distributions import Distribution
from likelihoods.regression.families import Family, with_intercept
from likelihoods.regression.likelihood import Combination, RegressionModel, inverted
from likelihoods.regression.log_time import FAMILIES
from likelihoods.regression.log_time_model import LogTimeModel
from likelihoods.regression.maximum import differentiable_maximum, for_search
from likelihoods.regression.own_hazard import OwnHazard
from likelihoods.regression.results import Regression
from likelihoods.solvers.fit import require_double_precision
from likelihoods.status import Status, StatusCode, nan_unless_ok, require, worst
from likelihoods.tabular import Table, named


@pytree
class ParametricFit(Regression):
    """The result of `parametric`.

    A prediction has the shape of its first argument for one subject, and a leading axis for several.
    """

    family: Family = field(metadata=STATIC)
    design: Design
    fitted: Array
    """The estimates for the design's standardised columns."""
    origin: Array
    unit: Array
    """`fitted` is `origin + unit * model.coefficients(parameters)`."""
    rows: Rows

    @property
    def weights(self) -> Array:
        return self.rows.weights

    def _reweighted(self, weights: Array) -> RegressionModel:
        return self.family.given(self.model).model(self.rows.reweighted(weights), self.design, self.origin, self.unit)

    @property
    def coef(self) -> Array:
        """The estimates without log(scale)."""
        return self.estimates[..., : len(self.names) - self.model.free_scale]

    @property
    def scale(self) -> Array:
        """σ, which is one in a family that has none."""
        return namespace(self.estimates).exp(self.estimates[..., -1] * self.model.free_scale)

    def survival(self, t: ArrayLike, covariates: Any = None) -> Array:
        """S(t) = exp(−H(t)) for subjects with `covariates`."""
        cumulative = self.cumulative_hazard(t, covariates)
        return namespace(cumulative).exp(-cumulative)

    def cumulative_hazard(self, t: ArrayLike, covariates: Any = None) -> Array:
        """H(t) for subjects with `covariates`."""
        return self._hazards(t, covariates)[0]

    def hazard(self, t: ArrayLike, covariates: Any = None) -> Array:
        """H′(t) for subjects with `covariates`."""
        return self._hazards(t, covariates)[1]

    def quantile(self, q: ArrayLike, covariates: Any = None) -> Array:
        """The time at which F reaches `q`, for subjects with `covariates`."""
        chance = as_floats(q)
        inside = ((chance > 0) & (chance < 1)).all()
        status = require(inside, Status.INVALID, lambda: f"q must be between 0 and 1, as 0.5 is, not {chance}")
        columns, cumulative = self.design.standardise(covariates), -namespace(chance).log1p(-chance.ravel())
        with np.errstate(all="ignore"):
            return self._shaped(self.family.given(self.model).inverse(self.fitted, columns, cumulative), chance, status)

    def interval(self, name: str | int | None = None, level: float = 0.95) -> Interval:
        """The profile-likelihood interval for one estimate or for `"scale"`, or by default for each estimate."""
        return self._or_scale(super().interval, name, level)

    def wald_interval(self, name: str | int | None = None, level: float = 0.95) -> Interval:
        """`interval` as the estimate ± z standard errors, which for `"scale"` are those of its logarithm."""
        return self._or_scale(super().wald_interval, name, level)

    def survival_interval(self, t: float, covariates: Any = None, level: float = 0.95) -> Interval:
        """The profile-likelihood interval for one subject's S(t), in a family that is linear in log time."""
        distribution, x, location = self._subject("survival_interval", covariates)
        time = number("t", t)
        valid = require((time > 0) & (time < np.inf), Status.INVALID, lambda: f"t must be positive and finite, not {t}")
        y = (namespace(time).log(time) - location) / self.unit[0]

        def error(estimates: dict[str, Array]) -> Array:
            return append(-x, y) @ self._standardised(estimates)

        row, intercept = (append(-x, y), 0.0) if self.model.free_scale else (-x, y)
        with np.errstate(all="ignore"):
            ends = el_interval(self, Combination("parameter", error, row, intercept), level)
            ends = ends.transformed(lambda z: _exp(-distribution.hazard(z).cumulative), falling=True)
        return replace(ends, status=worst(ends.status, valid))

    def quantile_interval(self, q: float, covariates: Any = None, level: float = 0.95) -> Interval:
        """The profile-likelihood interval for one subject's `quantile`, in a family that is linear in log time."""
        distribution, x, location = self._subject("quantile_interval", covariates)
        chance, valid = probability("q", q)
        z, row = distribution.inverse(-namespace(chance).log1p(-chance)), append(x, 0.0)

        def log_time(estimates: dict[str, Array]) -> Array:
            parameters = self._standardised(estimates)
            return (row @ parameters + z) / parameters[-1]

        combination = Combination("parameter", log_time, row[: len(self.names)], z, 0.0, self.model.free_scale)
        with np.errstate(all="ignore"):
            ends = el_interval(self, combination, level).transformed(lambda y: _exp(location + self.unit[0] * y))
        return replace(ends, status=worst(ends.status, valid))

    def _standardised(self, estimates: dict[str, Array]) -> Array:
        """β/σ and 1/σ in the units of `model`, for other `estimates`."""
        xp, count = namespace(*estimates.values(), self.basis), len(self.design.names) + 1
        moved = xp.linalg.solve(self.basis, xp.array(list(estimates.values())) - self._origin)
        return append(moved[:count], 1.0) * xp.exp(-moved[count:].sum())

    def _or_scale(self, interval: Callable[..., Interval], name: str | int | None, level: float) -> Interval:
        if name != "scale" or name in self.names or not self.model.free_scale:
            return interval(name, level)
        with np.errstate(over="ignore"):
            return interval(len(self.names) - 1, level).transformed(_exp)

    def _covariates(self) -> Sequence[str]:
        return () if isinstance(self.family, OwnHazard) else self.design.names

    def _hazards(self, t: ArrayLike, covariates: Any) -> list[Array]:
        self._check_single()
        time, columns = as_floats(t), self.design.standardise(covariates)
        check_size("a prediction for each subject at each time", columns.shape[1], time.size)
        with np.errstate(all="ignore"):
            hazards = self.family.given(self.model).hazards(self.fitted, columns, time.ravel())
            return [self._shaped(each, time) for each in hazards]

    def _shaped(self, values: Array, at: Array, status: StatusCode = Status.OK) -> Array:
        values = values.reshape(at.shape if len(values) == 1 else (len(values), *at.shape))
        return nan_unless_ok(worst(self.status, status), namespace(values).where(at == at, values, np.nan)[()])

    def _subject(self, function: str, covariates: Any) -> tuple[Distribution, Array, Array]:
        """The error's distribution, and one subject's columns and linear predictor at the origin of its parameters."""
        self._check_answered()
        if not isinstance(self.model, LogTimeModel):
            raise ValueError(f"{function} needs one of the families {', '.join(FAMILIES)}")
        columns = with_intercept(self.design.standardise(covariates))
        if columns.shape[1] != 1:
            raise ValueError(f"{function} takes one subject's covariates, not {columns.shape[1]} subjects'")
        return self.model.distribution, columns[:, 0], self.origin[: len(columns)] @ columns[:, 0]

    def _table(self) -> Table:
        summary = named(self, *["scale"] * self.model.free_scale, "log_likelihood")
        title = "Parametric fit" + ", with coefficients on log time" * (not isinstance(self.family, OwnHazard))
        return Table(title, self._wald_columns(), summary, ["The p-values and the 95% limits are Wald's."])


def parametric(
    data: CensoredData | IntervalData | CompetingData,
    family: str | Family,
    covariates: Any = None,
    *,
    formula: str | None = None,
    cause: int | None = None,
) -> ParametricFit:
    """The maximum-likelihood fit of log T = xβ + σ·error, as R's `survreg` gives it, or of another family.

    `family` is "exponential", "weibull", "lognormal" or "loglogistic", or what `piecewise_exponential` or
    `own_hazard` makes. `covariates` is an array or a data frame, from which a `formula` may make the columns.
    With competing risks, `cause` says whose hazard to fit.

    `.coef` is β, with the intercept first, and `.scale` is σ. `.names`, `.estimates` and `.standard_error`
    cover the coefficients and then log σ, if it is free. `.log_likelihood` is on time, not log time.

    >>> fit = parametric(lk.parse("3+, 6, 2.2, 8+, 12"), "exponential")
    >>> print(f"{np.exp(fit.coef[0]):.1f} {fit.survival(20):.3f}")
    10.4 0.146
    """
    require_double_precision()
    chosen = _family(family)
    (sample := _one_hazard(data, cause)).check_aligned(covariates=covariates)
    rows, design = chosen.read(sample, covariates, formula)
    model, parameters, point, steps, status, origin, unit = chosen.solve(*for_search((rows, design)))
    if traced(rows, design, model):
        model = chosen.given(model).model(rows, design, origin, unit)
        point = moving_as(point, model.expand(parameters := differentiable_maximum(model, parameters)))
    fitted, to_raw = origin + unit * model.coefficients(parameters), chosen.to_raw_columns(design, len(parameters))
    slopes = (basis := to_raw * unit) @ model.jacobian(parameters)
    numbers = to_raw @ fitted, slopes @ inverted(point.information) @ slopes.T, point.value
    estimates, covariance, log_likelihood = (nan_unless_ok(status, value) for value in numbers)
    return ParametricFit(
        names=chosen.names(design.names),
        estimates=estimates,
        covariance=covariance,
        log_likelihood=log_likelihood,
        steps=steps,
        status=status,
        model=model,
        parameters=parameters,
        basis=basis,
        family=chosen,
        design=design,
        fitted=fitted,
        origin=origin,
        unit=unit,
        rows=rows,
    )


def _exp(values: Array) -> Array:
    return namespace(values).exp(values)


def _family(family: str | Family) -> Family:
    if isinstance(family, Family):
        return family
    if isinstance(family, str) and (name := "".join(filter(str.isalpha, family.lower()))) in FAMILIES:
        return FAMILIES[name]
    raise ValueError(
        f"family must be one of {', '.join(map(repr, FAMILIES))}, or made by `piecewise_exponential` or "
        f"`own_hazard`, not {family!r}"
    )


def _one_hazard(data: Any, cause: int | None) -> CensoredData | IntervalData:
    if not isinstance(data, CompetingData):
        if cause is not None:
            raise ValueError("cause needs competing risks: make the data with `competing_risks`")
        return of_scheme(data, "parametric", CensoredData, IntervalData)
    if cause is None:
        raise ValueError(
            "parametric does not take competing-risks data without `cause`: give `cause=k` for the hazard of "
            "one cause, or fit `data.any_cause` for overall survival"
        )
    return data.one_cause(cause)
