"""What every fitted likelihood with coefficients offers: standard errors, ratio tests and profile intervals."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import field, replace
from typing import Any, ClassVar

import numpy as np

from likelihoods.arrays import STATIC, Array, ArrayLike, Number, namespace, pytree
from likelihoods.curves.curve import Curve, parameters_alone
from likelihoods.functionals.base import Functional
from likelihoods.functionals.parameters import Parameter
from likelihoods.inference.arguments import normal_quantile
from likelihoods.inference.chi_bar import chi_square_tail
from likelihoods.inference.intervals import el_interval
from likelihoods.inference.results import Interval, TestResult
from likelihoods.inference.tests import el_test
from likelihoods.models.parameters import Parameters
from likelihoods.models.problem import Problem
from likelihoods.models.protocol import Maximum, Model
from likelihoods.regression.coefficients import Coefficients
from likelihoods.regression.likelihood import Combination, CombinationEquations, RegressionLikelihood, RegressionModel
from likelihoods.regression.maximum import differentiable_maximum
from likelihoods.solvers.dense import inverse_root
from likelihoods.status import Status, StatusCode, nan_unless_ok, require, worst
from likelihoods.tolerances import ROUND_OFF


@pytree
class Regression(Coefficients, Model):
    """The maximum of `model`, at `parameters`. The estimates change by `basis` times its `coefficients`."""

    scheme: ClassVar[str] = "a regression's"

    names: tuple[str, ...] = field(metadata=STATIC)
    """Those of the estimates: the coefficients, and then any others."""
    estimates: Array
    covariance: Array
    log_likelihood: Array
    steps: Number
    status: StatusCode
    model: RegressionModel
    parameters: Array
    basis: Array

    @property
    @abstractmethod
    def weights(self) -> Array:
        """Those of the rows."""

    @property
    def standard_error(self) -> Array:
        """Of each of the estimates."""
        return self.covariance.diagonal(axis1=-2, axis2=-1) ** 0.5

    def test(self, *names: str | int, value: ArrayLike = 0.0) -> TestResult:
        """The likelihood-ratio test that the named estimates are `value`. By default, those of all covariates."""
        rows, values = self._hypothesised(names, value)
        test = el_test(self, *map(Functional.equals, map(self._coefficient, rows), values))
        return replace(test, title="Likelihood-ratio test")

    def interval(self, name: str | int | None = None, level: float = 0.95) -> Interval:
        """The profile-likelihood interval for one estimate, or by default for each."""
        return self._for_each(name, lambda row: el_interval(self, self._coefficient(row), level))

    def wald_test(self, *names: str | int, value: ArrayLike = 0.0) -> TestResult:
        """`test` by Wald's statistic, (b − value)ᵀ V⁻¹ (b − value), where V is from `covariance`."""
        rows, values = self._hypothesised(names, value)
        covariance = self.covariance[np.ix_(rows, rows)]
        whitening = inverse_root(covariance)
        singular = "the covariance of these coefficients is singular, as with too few clusters: test fewer at once"
        regular = ((whitening**2 @ covariance.diagonal()).max() < 1 / ROUND_OFF) & covariance.diagonal().all()
        status = worst(self.status, require(regular, Status.UNIDENTIFIED, lambda: singular))
        statistic = nan_unless_ok(status, ((whitening @ (values - self.estimates[rows])) ** 2).sum())
        return TestResult(statistic, chi_square_tail(statistic, len(rows)), len(rows), status, title="Wald test")

    def wald_interval(self, name: str | int | None = None, level: float = 0.95) -> Interval:
        """`interval` as the estimate ± z standard errors."""
        self._check_answered()
        quantile, valid = normal_quantile(level)
        width, status = quantile * self.standard_error, worst(self.status, valid)
        estimate, low, high = (nan_unless_ok(status, self.estimates + side * width) for side in (0, -1, 1))
        return self._for_each(name, lambda row: Interval(estimate[row], low[row], high[row], level, status))

    def maximum(self) -> Maximum:
        self._check_answered()
        return Maximum(self._centred(), 0, self.status)

    def estimated_curves(self, functionals: Sequence[Functional]) -> tuple[tuple[Curve, ...], StatusCode]:
        self._check_single()
        return (parameters_alone(dict(zip(self.names, self.estimates, strict=True))),), self.status

    def row_weights(self, caller: str) -> list[Array]:
        return [self.weights]

    def reweighted_curves(self, weights: Sequence[Array], functional: Functional) -> tuple[Curve, ...]:
        return (self._likelihood.curve(self._parameters_at(*weights)),)

    def problem(self, functionals: Sequence[Functional]) -> Problem:
        """Single coefficients and any other `Combination` have equations in closed form, which compile nothing."""
        known: list[Any] = [
            self._coefficient(self.names.index(each.which))
            if type(each) is Parameter and each.which in self.names
            else each
            for each in functionals
        ]
        if not (known and all(isinstance(each, Combination) for each in known)):
            return super().problem(functionals)
        self._check_answered()
        likelihood = self._centred()
        equations, offsets = CombinationEquations.of(known, likelihood, self.model)
        estimates = self.estimated_curves(functionals)[0]
        return Problem(functionals, likelihood, estimates, equations, offsets, (1,) * len(known), 0, self.status)

    def _centred(self) -> Parameters:
        return self._likelihood.about(self.parameters)

    @property
    def _likelihood(self) -> RegressionLikelihood:
        return RegressionLikelihood(self.model, self._origin, self.basis, self.names)

    @property
    def _origin(self) -> Array:
        return self.estimates - self.basis @ self.model.coefficients(self.parameters)

    def _coefficient(self, row: int) -> Combination:
        """`coefficient`, by position."""
        scaled, name, offset = self.model.free_scale, self.names[row], self._origin[row]
        if scaled and row == len(self.names) - 1:
            return Combination("coefficient", name, np.zeros(len(self.names)), 1.0, offset, True, logarithm=True)
        return Combination("coefficient", name, self.basis[row], 0.0, offset, scaled)

    def _for_each(self, name: str | int | None, interval: Callable[[int], Interval]) -> Interval:
        self._check_answered()
        each = list(map(interval, self._positions(range(len(self.names)) if name is None else [name])))
        if name is not None:
            return each[0]
        ends = [end for one in each for end in (one.estimate, one.low, one.high)]
        estimate, low, high = namespace(*ends).array(ends).reshape(-1, 3).T
        return Interval(estimate, low, high, each[0].level, worst(*(one.status for one in each)), names=self.names)

    @abstractmethod
    def _reweighted(self, weights: Array) -> RegressionModel:
        """`model`, in the same parameters, for rows with `weights`."""

    def _parameters_at(self, weights: Array) -> Array:
        return differentiable_maximum(self._reweighted(weights), self.parameters)

    def _wald_columns(self) -> dict[str, Array]:
        """The estimates with 95% limits and p-values that need no refitting."""
        error = self.standard_error
        width = normal_quantile(0.95)[0] * error
        with np.errstate(all="ignore"):
            pvalue = chi_square_tail((self.estimates / error) ** 2, 1)
        limits = {"low": self.estimates - width, "high": self.estimates + width}
        return {"name": list(self.names), "coef": self.estimates, "standard_error": error, **limits, "pvalue": pvalue}
