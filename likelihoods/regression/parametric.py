"""Parametric regression under every censoring scheme, and its predictions."""

from collections.abc import Sequence
from dataclasses import field, replace
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from likelihoods.arrays import STATIC, Array, as_floats, check_size, fixed, namespace, pytree, traced
from likelihoods.data.causes import CompetingData
from likelihoods.data.columns import number, probability
from likelihoods.data.intervals import IntervalData
from likelihoods.data.observations import CensoredData
from likelihoods.data.sample import of_scheme
from likelihoods.inference.results import Interval
from likelihoods.regression.ascent import Model, covariance_at
from likelihoods.regression.design import Design
from likelihoods.regression.families import Family, Mapped, with_intercept
from likelihoods.regression.implicit import differentiable_maximum, for_search
from likelihoods.regression.log_time import FAMILIES, LOG_SCALE, LogTime, Tied, bounded
from likelihoods.regression.log_time_model import LogTimeModel
from likelihoods.regression.own_hazard import OwnHazard
from likelihoods.regression.results import Regression
from likelihoods.regression.spells import Rows
from likelihoods.solvers.fit import require_double_precision
from likelihoods.status import Status, nan_unless_ok, refuse_traced, require, worst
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
    unit: Array
    """The change in each of those for a change of one in its parameter."""
    rows: Rows

    @property
    def weights(self) -> Array:
        return self.rows.weights

    def _reweighted(self, weights: Array) -> Model:
        return self.family.model(self.rows.reweighted(weights), self.design, fixed(self.fitted), self.unit)

    @property
    def coef(self) -> Array:
        """The estimates without log(scale)."""
        return self.estimates[..., : len(self.names) - self._free_scale]

    @property
    def scale(self) -> Array:
        """σ, which is one in a family that has none."""
        return namespace(self.estimates).exp(self.estimates[..., -1] * self._free_scale)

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
            return self._shaped(self.family.inverse(self.fitted, columns, cumulative), chance, status)

    def interval(self, name: str | int | None = None, level: float = 0.95) -> Interval:
        """The profile-likelihood interval for one estimate or for `"scale"`, or by default for each estimate."""
        if name is None:
            each = [self.interval(row, level) for row in range(len(self.names))]
            low, high = np.transpose([(one.low, one.high) for one in each])
            return Interval(self.estimates, low, high, level, Status.OK, names=self.names)
        natural = name == "scale" and name not in self.names
        if not self._free_scale or not (natural or name in (LOG_SCALE, len(self.names) - 1)):
            return super().interval(name, level)
        # The best coefficients can grow with the scale, so the profile searches in coordinates that do not.
        log = Regression.interval(replace(self, model=Tied(cast(LogTimeModel, self.model), bounded)), LOG_SCALE, level)
        return log.transformed(np.exp) if natural else log

    def wald_interval(self, name: str | int | None = None, level: float = 0.95) -> Interval:
        """`interval` as the estimate ± z standard errors, which for `"scale"` are those of its logarithm."""
        if name != "scale" or name in self.names or not self._free_scale:
            return super().wald_interval(name, level)
        return super().wald_interval(LOG_SCALE, level).transformed(np.exp)

    def survival_interval(self, t: float, covariates: Any = None, level: float = 0.95) -> Interval:
        """The profile-likelihood interval for one subject's S(t), in a family that is linear in log time."""
        model, x, location = self._subject("survival_interval", covariates, t)
        time = number("t", t)
        require(0 < time < np.inf, Status.INVALID, lambda: f"t must be positive and finite, not {time:g}")
        z = (np.log(time) - location) / self.scale
        # The error at t is the first coordinate, which the intercept then follows.
        ends = z + self._anchored(model, x, z, level, moves_time=False)
        with np.errstate(all="ignore"):
            estimate, high, low = np.exp(-model.law.hazard(ends).cumulative)
        return Interval(estimate, low, high, level, Status.OK)

    def quantile_interval(self, q: float, covariates: Any = None, level: float = 0.95) -> Interval:
        """The profile-likelihood interval for one subject's `quantile`, in a family that is linear in log time."""
        model, x, location = self._subject("quantile_interval", covariates, q)
        z = model.law.inverse(-np.log1p(-probability("q", q)[0]))
        with np.errstate(all="ignore"):
            estimate, low, high = np.exp(location + self.scale * (z + self._anchored(model, x, z, level, True)))
        return Interval(estimate, low, high, level, Status.OK)

    @property
    def _free_scale(self) -> bool:
        return isinstance(self.family, LogTime) and self.family.free_scale

    def _covariates(self) -> Sequence[str]:
        return () if isinstance(self.family, OwnHazard) else self.design.names

    def _hazards(self, t: ArrayLike, covariates: Any) -> list[Array]:
        self._check_single()
        time, columns = as_floats(t), self.design.standardise(covariates)
        check_size("a prediction for each subject at each time", columns.shape[1], time.size)
        with np.errstate(all="ignore"):
            return [self._shaped(each, time) for each in self.family.hazards(self.fitted, columns, time.ravel())]

    def _shaped(self, values: Array, at: Array, status: Array = Status.OK) -> Array:
        values = values.reshape(at.shape if len(values) == 1 else (len(values), *at.shape))
        return nan_unless_ok(worst(self.status, status), namespace(values).where(at == at, values, np.nan)[()])

    def _subject(self, verb: str, covariates: Any, at: float) -> tuple[LogTimeModel, Array, Array]:
        """The model, and one subject's columns and linear predictor."""
        refuse_traced(verb, self.parameters, covariates, at)
        if not isinstance(self.model, LogTimeModel):
            raise ValueError(f"{verb} needs one of the families {', '.join(FAMILIES)}")
        columns = with_intercept(self.design.standardise(covariates))
        if columns.shape[1] != 1:
            raise ValueError(f"{verb} takes one subject's covariates, not {columns.shape[1]} subjects'")
        return self.model, columns[:, 0], self.fitted[: len(columns)] @ columns[:, 0]

    def _anchored(self, model: LogTimeModel, x: Array, z: Array, level: float, moves_time: bool) -> Array:
        """How far the log time at which subject `x` has the error `z` can move, or else the error at that time."""
        first, last = np.eye(len(self.names))[[0, -1]]
        slopes = np.concatenate([[0], x[1:], np.zeros(model.free_scale * 1)])

        def mapping(parameters: Array) -> tuple[Array, Array]:
            """The parameters, from coordinates that have that change in place of the intercept."""
            scale, change = np.exp(parameters[-1] * model.free_scale), parameters[0]
            slope, error = (1.0, z) if moves_time else (-scale, z + change)
            intercept = z + change * moves_time - scale * error - slopes @ parameters
            gradient = slope * first - slopes - scale * error * last * model.free_scale
            return np.append(intercept, parameters[1:]), np.vstack([gradient, np.eye(len(first))[1:]])

        anchored: Model = Tied(model, mapping) if model.free_scale else Mapped(model.expand, mapping)
        ends = Regression.interval(
            replace(self, model=anchored, estimates=0 * first, basis=np.eye(len(first))), 0, level
        )
        return np.array([0, ends.low, ends.high])

    def _table(self) -> Table:
        summary = named(self, *["scale"] * self._free_scale, "log_likelihood")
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
    found = chosen.solve(*for_search((rows, design)))
    if traced(rows, design):
        model = found.family.model(rows, design, found.fitted, found.unit)
        parameters, point = differentiable_maximum(model, found.parameters, found.point)
        fitted = found.fitted + found.unit * (parameters - found.parameters)
        found = found._replace(model=model, parameters=parameters, point=point, fitted=fitted)
    to_raw = chosen.to_raw_columns(design, len(found.fitted))
    basis = to_raw * found.unit
    numbers = to_raw @ found.fitted, basis @ covariance_at(found.point) @ basis.T, found.point.value
    estimates, covariance, log_likelihood = (nan_unless_ok(found.status, value) for value in numbers)
    return ParametricFit(
        names=chosen.names(design.names),
        estimates=estimates,
        covariance=covariance,
        log_likelihood=log_likelihood,
        steps=found.steps,
        status=found.status,
        model=found.model,
        parameters=found.parameters,
        basis=basis,
        family=found.family,
        design=design,
        fitted=found.fitted,
        unit=found.unit,
        rows=rows,
    )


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
