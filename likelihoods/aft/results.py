"""Empirical-likelihood tests and intervals for the coefficients of an estimating equation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from likelihoods.aft.calibration import ScaledF
from likelihoods.aft.crossing import secant_slope
from likelihoods.aft.equations import Equation
from likelihoods.aft.search import ROUGH, rough_minimum, smooth_minimum
from likelihoods.inference.chi_bar import chi_square_tail
from likelihoods.inference.results import Interval, TestResult
from likelihoods.regression.coefficients import Coefficients
from likelihoods.solvers.roots import profile_limit
from likelihoods.status import ConvergenceError, Status, UnidentifiedError
from likelihoods.tabular import Table


@dataclass(frozen=True, eq=False)
class AcceleratedFit(Coefficients):
    """The result of `buckley_james`, `case_weighted` and `rank_regression`."""

    names: tuple[str, ...]
    estimates: np.ndarray
    status: Status
    equation: Equation = field(repr=False)
    parameters: np.ndarray = field(repr=False)
    basis: np.ndarray = field(repr=False)
    """The change in `coef` for a change in `parameters`."""
    calibration: Callable[[np.ndarray], ScaledF] | None = field(repr=False)
    """The statistic's null distribution for some rows of `basis`, where that is not chi-square."""
    refusal: str | None = field(repr=False)
    """Why the intercept is withheld, if it is."""

    @classmethod
    def of(
        cls,
        equation: Equation,
        parameters: np.ndarray,
        calibration: Callable[[np.ndarray], ScaledF] | None = None,
        refusal: str | None = None,
    ) -> Self:
        rows = equation.rows
        own = slice(len(rows.names) - len(parameters), None)  # ranks have no intercept
        basis = rows.basis[own, own]
        estimates = rows.origin[own] + basis @ parameters
        if refusal:
            estimates[0] = np.nan
        return cls(rows.names[own], estimates, Status.OK, equation, parameters, basis, calibration, refusal)

    @property
    def coef(self) -> np.ndarray:
        """The coefficients of `names`. Refused if the data do not determine the intercept."""
        self._check_determined([0])
        return self.estimates

    @property
    def slopes(self) -> np.ndarray:
        """The coefficients of the covariates, without the intercept."""
        return self.estimates[len(self.names) - len(self._covariates()) :]

    def test(self, *names: str | int, value: ArrayLike = 0.0) -> TestResult:
        """The test that the named coefficients are `value`. By default, those of all covariates.

        The others are profiled out: the statistic is the least that a local search over them finds.
        """
        rows, shift = self._hypothesis(names, value)
        self._check_determined(list(rows))
        null = self.calibration(self.basis[rows]) if self.calibration else None
        statistic = self._profile(list(rows), shift)
        if null:
            null.check_impossible(lambda: statistic)
        pvalue = null.tail(statistic) if null else chi_square_tail(statistic, len(rows))
        status = Status.OK if statistic < np.inf else Status.INFEASIBLE
        return TestResult(statistic, pvalue, len(rows), status)

    def interval(self, name: str | int | None = None, level: float = 0.95) -> Interval:
        """The values of one coefficient, or by default of each, out to where `test` rejects at 1 − `level`."""
        return self._interval(name, level, self._profile_limit)

    def _covariates(self) -> Sequence[str]:
        return self.equation.rows.names[1:]

    def _check_determined(self, rows: list[int]) -> None:
        if self.refusal and 0 in rows:
            raise UnidentifiedError(self.refusal)

    @cached_property
    def _errors(self) -> np.ndarray:
        """The root of the parameters' sandwich covariance, which only guides the searches."""
        equation, width = self.equation, 2 * self.equation.rows.rough_error()
        ranking, terms = equation.terms(self.parameters)
        inverse = np.linalg.inv(secant_slope(equation.score, self.parameters, width))
        variances, axes = np.linalg.eigh(inverse @ ranking.covariance(terms) @ inverse.T)
        if variances[-1] * equation.rows.weights.sum() < 1e-20:
            raise UnidentifiedError("the model fits the events exactly, so there is no error to base inference on")
        return axes * np.sqrt(variances.clip(min=1e-8 * variances[-1])) @ axes.T

    def _profile_limit(self, row: int, root: float) -> float:
        """The shift in one coefficient at which the signed root of the statistic is as rare as the normal `root`."""
        self._check_determined([row])
        null = self.calibration(self.basis[[row]]) if self.calibration else None
        root = null.root(root) if null else root
        unit = root * np.linalg.norm(self.basis[row] @ self._errors)
        tolerance = 1e-8 if self.equation.smooth or len(self.names) == 1 else ROUGH

        def statistic(length: float) -> float:
            return self._profile([row], np.array([length * unit]))

        length = profile_limit(
            lambda at: statistic(at[0]), np.zeros(1), np.ones(1) / abs(root), root**2, tolerance, jumps=True
        ) / abs(root)
        # An interval of no width would say that the coefficient is known exactly.
        near = ROUGH * abs(root) * self.equation.rows.rough_error() * np.linalg.norm(self.basis[row]) / abs(unit)
        if length < near and min(statistic(near), statistic(-near)) > root**2:
            raise UnidentifiedError(
                f"too few events for an interval of {self.names[row]!r}: no curve on them meets the equations near "
                "the estimate, so drop a covariate"
            )
        if null and length < np.inf:
            null.check_impossible(lambda: statistic(length + 2 * tolerance * (length + 0.01)))
        return unit * length

    def _profile(self, rows: list[int], shift: np.ndarray) -> float:
        """The least statistic with the coefficients of `rows` moved by `shift`."""
        if len(rows) == len(self.names):
            return self.equation.statistic(self.parameters + np.linalg.solve(self.basis, shift[np.argsort(rows)]))
        axes, triangle = np.linalg.qr((self.basis[rows] @ self._errors).T, mode="complete")
        held, free = np.hsplit(self._errors @ axes, [len(rows)])
        distance = np.linalg.solve(triangle[: len(rows)].T, shift)  # in standard errors
        path = held @ distance  # to first order, the best move
        # A long leap could land on a plateau, so there the distance is at most doubled each time.
        stride = 3 / max(3, float(np.linalg.norm(distance))) if self.equation.plateaus else 1.0
        minimum = smooth_minimum if self.equation.smooth else rough_minimum

        def statistic(share: float, offset: np.ndarray) -> float:
            try:
                return self.equation.statistic(self.parameters + share * path + free @ offset)
            except ConvergenceError:  # on the very edge of what is possible, which is no minimum
                return np.inf

        # Where that move is impossible, the valley of the statistic is followed out from the estimate.
        reached, share, bend = 0.0, stride, np.zeros(free.shape[1])
        while share == 1 or share - reached > stride / 128:
            if statistic(share, share * bend) == np.inf:
                share = (reached + share) / 2
                continue
            offset, least = (minimum if share == 1 else rough_minimum)(partial(statistic, share), share * bend)
            if share == 1:
                return least
            reached, share, bend = share, min(max(2 * share, stride), 1.0), offset / share
        return self.equation.statistic(self.parameters + path + free @ bend)

    def _table(self) -> Table:
        notes, shown = ["For limits and p-values, call .interval() and .test()."], slice(bool(self.refusal), None)
        if self.refusal:
            notes.append("Follow-up ends too early to determine the intercept.")
        columns = {"name": list(self.names[shown]), "coef": self.estimates[shown]}
        return Table("Accelerated failure time fit", columns, notes=notes)
