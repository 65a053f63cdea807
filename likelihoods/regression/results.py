"""What every fitted likelihood with coefficients offers: standard errors, ratio tests and profile intervals."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from likelihoods.arrays import STATIC, Array, fixed, pytree
from likelihoods.curves.curve import parameters_alone
from likelihoods.functionals.base import Functional
from likelihoods.inference.arguments import normal_quantile
from likelihoods.inference.chi_bar import chi_square_tail
from likelihoods.inference.influence import Reweighable
from likelihoods.inference.results import Interval, TestResult
from likelihoods.models.domains import Domain
from likelihoods.models.maximum import centred
from likelihoods.models.problem import require_curves
from likelihoods.models.protocol import Maximum, Model
from likelihoods.regression.ascent import Model as Expandable
from likelihoods.regression.ascent import Point, ascend, covariance_at
from likelihoods.regression.coefficients import Coefficients
from likelihoods.regression.fitted_model import FittedLikelihood
from likelihoods.regression.implicit import root_of_score
from likelihoods.status import Status, require

UNBOUNDED = 300.0
"""A parameter that can move this far, on its scale of one, without being rejected is unbounded."""
LEVEL = 1e-6
"""So is one whose statistic has levelled off: doubling the shift would add less than this."""


@pytree
class Regression(Coefficients, Model, Reweighable):
    """A maximum in `parameters`, a change in which changes the user's `estimates` by `basis` times as much."""

    scheme: ClassVar[str] = "a regression's"
    concave: ClassVar[bool] = False
    """Whether the likelihood is, so that every profile falls without limit and any start finds it."""

    names: tuple[str, ...] = field(metadata=STATIC)
    """Those of the estimates: the coefficients, and then any others."""
    estimates: Array
    covariance: Array
    log_likelihood: Array
    steps: Array
    status: Array
    model: Expandable
    parameters: Array
    basis: Array

    @property
    def standard_error(self) -> Array:
        """Of each of the estimates."""
        return self.covariance.diagonal(axis1=-2, axis2=-1) ** 0.5

    def maximum(self) -> Maximum:
        self._check_single()
        if getattr(self, "robust", False):
            raise ValueError(
                "the likelihood ratio does not hold for a robust fit: use its `wald_test` or `wald_interval`"
            )
        own = FittedLikelihood(self.model, self.estimates - self.basis @ self.parameters, self.basis, self.names)
        with np.errstate(all="ignore"):
            return Maximum(centred(own, Domain.real(len(self.names)), self.parameters), 0, self.status)

    @abstractmethod
    def _reweighted(self, weights: Array) -> Expandable:
        """`model`, in the same parameters, for rows with `weights`."""

    def _estimate_at(self, functional: Functional, weights: Array) -> Array:
        self._check_single()
        require_curves([functional], [parameters_alone({})])
        model, known = fixed((self.model, self.parameters))
        parameters = root_of_score(self._reweighted(weights), known, covariance_at(model.expand(known)))
        estimates = self.estimates + self.basis @ (parameters - self.parameters)
        return functional.evaluate([parameters_alone(dict(zip(self.names, estimates, strict=True)))])

    def test(self, *names: str | int, value: ArrayLike = 0.0) -> TestResult:
        """The likelihood-ratio test that the named estimates are `value`. By default, those of all covariates."""
        rows, shift = self._hypothesis(names, value)
        statistic = _Profile.of(self, self.basis[rows]).at(shift)[0]
        return TestResult(statistic, chi_square_tail(statistic, len(rows)), len(rows), Status.OK)

    def interval(self, name: str | int | None = None, level: float = 0.95) -> Interval:
        """The profile-likelihood interval for one estimate, or by default for each."""
        return self._interval(name, level, lambda row, root: _Profile.of(self, self.basis[row, None]).reach(root))

    def wald_test(self, *names: str | int, value: ArrayLike = 0.0) -> TestResult:
        """`test` by Wald's statistic, (b − value)ᵀ V⁻¹ (b − value), where V is from `covariance`."""
        rows, shift = self._hypothesis(names, value)
        error = self.standard_error[rows]
        spreads, directions = np.linalg.eigh(self.covariance[np.ix_(rows, rows)] / error / error[:, None])
        singular = "the covariance of these coefficients is singular, as with too few clusters: test fewer at once"
        require(spreads[0] > 1e-13, Status.UNIDENTIFIED, lambda: singular)
        statistic = ((shift / error @ directions) ** 2 / spreads).sum()
        return TestResult(statistic, chi_square_tail(statistic, len(rows)), len(rows), Status.OK, title="Wald test")

    def wald_interval(self, name: str | int | None = None, level: float = 0.95) -> Interval:
        """`interval` as the estimate ± z standard errors."""
        return self._interval(name, level, lambda row, root: root * self.standard_error[row])

    def _wald_columns(self) -> dict[str, Array]:
        """The estimates with 95% limits and p-values that need no refitting."""
        error = self.standard_error
        reach = normal_quantile(0.95)[0] * error
        with np.errstate(all="ignore"):
            pvalue = chi_square_tail((self.estimates / error) ** 2, 1)
        limits = {"low": self.estimates - reach, "high": self.estimates + reach}
        return {"name": list(self.names), "coef": self.estimates, "standard_error": error, **limits, "pvalue": pvalue}


@dataclass(frozen=True)
class _Restricted:
    """A model on the plane through `origin` that the columns of `free` span."""

    model: Expandable
    origin: Array
    free: Array

    def expand(self, offset: Array) -> Point:
        value, gradient, information = self.model.expand(self.origin + self.free @ offset)
        return Point(value, gradient @ self.free, self.free.T @ information @ self.free)


@dataclass(frozen=True)
class _Profile:
    """The best fits in which some linear functions of the parameters are moved from their estimates."""

    fit: Regression
    free: Array
    """The directions that leave those functions as they are."""
    paths: Array
    """To first order, the best change in the parameters that moves each function by one."""
    variance: Array

    @classmethod
    def of(cls, fit: Regression, rows: Array) -> "_Profile":
        responses = covariance_at(fit.model.expand(fit.parameters)) @ rows.T
        variance, size = rows @ responses, abs(rows).max(axis=1, keepdims=True)
        free = np.linalg.svd(rows / size)[2][len(rows) :].T
        return cls(fit, free, responses / size.T @ np.linalg.inv(variance / size / size.T) / size.T, variance)

    def at(self, shift: Array) -> tuple[Array, Array]:
        """The statistic, and its gradient in `shift`."""
        statistic, slope, _, settled = self._from(self.fit.parameters + self.paths @ shift)
        require(settled, Status.UNCONVERGED, lambda: "the restricted fit did not converge")
        return statistic, slope

    def _from(self, origin: Array) -> tuple[Array, Array, Array, bool]:
        """`at` for the shift that `origin` has, the best parameters, and whether the search settled."""
        # Steps are judged against the size of the parameters, so the search must see that.
        start = origin @ self.free
        origin = origin - self.free @ start
        found = ascend(_Restricted(self.fit.model, origin, self.free), start, concave=self.fit.concave)
        best = origin + self.free @ found.parameters
        with np.errstate(all="ignore"):
            slope = -2 * self.fit.model.expand(best).gradient @ self.paths
        # The others may run away when these are held, and the likelihood's limit there is the answer.
        settled = found.status != Status.UNCONVERGED
        return max(2 * (self.fit.log_likelihood - found.point.value), 0.0), slope, best, settled

    def reach(self, root: float) -> float:
        """The shift at which the signed root of the statistic, which is nearly linear in it, is `root`."""
        unit = root * self.variance.item() ** 0.5
        tangent = unit * self.paths[:, 0]
        span, known, concave = abs(tangent).max(), self.fit.parameters, self.fit.concave
        # A far fit starts from the last one inside the interval, since the path bends.
        inside, outside, length = 0.0, np.inf, 1.0 if concave else min(1.0, 2 / span)
        for _ in range(100):
            statistic, slope, best, settled = self._from(known + (length - inside) * tangent)
            if settled and abs(statistic - root**2) < 1e-9 * root**2 + 1e-14 * abs(self.fit.log_likelihood):
                return length * unit
            if statistic < root**2:
                inside, known, tangent = length, best, (best - known) / (length - inside)
                level = inside > 1 and abs(slope.item() * unit) * inside < LEVEL
                if not concave and (level or inside * span > UNBOUNDED):
                    return unit * np.inf
            elif settled and (concave or (length - inside) * abs(tangent).max() < 5):
                outside = length
            else:
                length = (inside + length) / 2
                continue
            with np.errstate(all="ignore"):
                length += 2 * (abs(root) * statistic**0.5 - statistic) / (slope.item() * unit)
            if not inside < length < min(outside, 2 * inside or np.inf):
                length = min((inside + outside) / 2, 2 * inside or np.inf)
        return require(False, Status.UNCONVERGED, lambda: "the profile interval did not converge")
