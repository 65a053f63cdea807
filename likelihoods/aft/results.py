"""Empirical-likelihood tests and intervals for the coefficients of an estimating equation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self, cast

import numpy as np

from likelihoods.aft.calibration import ScaledF
from likelihoods.aft.equations import BuckleyJames, Equation
from likelihoods.aft.profiles import Estimate, Hull, Profile, SmoothProfile
from likelihoods.arrays import ArrayLike, as_floats
from likelihoods.inference.arguments import normal_quantile
from likelihoods.inference.chi_bar import chi_square_tail
from likelihoods.inference.results import Interval, TestResult
from likelihoods.regression.coefficients import Coefficients
from likelihoods.status import ConvergenceError, Status, UnidentifiedError, refuse_traced
from likelihoods.tabular import Table
from likelihoods.tolerances import ROUGH_GAIN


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

        The others are profiled out. `is_global` says whether the statistic is proved to be the least over them.
        """
        rows, shift = self._hypothesis(names, value)
        self._check_determined(list(rows))
        null = self.calibration(self.basis[rows]) if self.calibration else None
        statistic, proved = self._profile(rows).minimum(shift)
        if null:
            null.check_impossible(lambda: statistic)
        if statistic == np.inf and not proved:
            raise ConvergenceError(
                "no curve on the events was found that meets the equations at this value, nor a proof that none "
                "does: the value is far from the estimate, or the events are too few for the other coefficients"
            )
        pvalue = null.tail(statistic) if null else chi_square_tail(statistic, len(rows))
        status = Status.OK if statistic < np.inf else Status.INFEASIBLE
        return TestResult(
            as_floats(statistic)[()], as_floats(pvalue)[()], len(rows), status, is_global=np.bool_(proved)
        )

    def interval(self, name: str | int | None = None, level: float = 0.95) -> Interval:
        """The hull of the values of one coefficient, or by default of each, that `test` accepts at 1 − `level`.

        `connected` is false if a value between the ends was found to be rejected.
        """
        refuse_traced("an interval for coefficients", level)
        rows, root = self._positions(self.names if name is None else [name]), normal_quantile(level)[0]
        self._check_determined(list(rows))
        low, high, connected, proved = map(np.array, zip(*(self._hull(row, float(root)) for row in rows), strict=True))
        estimate, own = self.estimates[rows], slice(None) if name is None else 0
        return Interval(
            estimate[own],
            (estimate + low)[own],
            (estimate + high)[own],
            level,
            Status.OK,
            connected=connected[own],
            is_global=proved[own],
            names=self.names if name is None else None,
        )

    def _covariates(self) -> Sequence[str]:
        return self.equation.rows.names[1:]

    def _check_determined(self, rows: list[int]) -> None:
        if self.refusal and 0 in rows:
            raise UnidentifiedError(self.refusal)

    @cached_property
    def _whole(self) -> Estimate:
        return Estimate(self.equation, self.parameters)

    @cached_property
    def _without_intercept(self) -> Estimate | None:
        """A free intercept can be the mean of any curve, so with martingale terms it takes its equation away."""
        equation = self.equation
        separate = isinstance(equation, BuckleyJames) and equation.martingale
        return Estimate(cast(BuckleyJames, equation).slopes, self.parameters[1:]) if separate else None

    def _profile(self, rows: np.ndarray) -> Profile:
        if 0 not in rows and self._without_intercept:
            return Profile(self._without_intercept, self.basis[rows, 1:])
        return (SmoothProfile if self.equation.smooth else Profile)(self._whole, self.basis[rows])

    def _hull(self, row: int, normal: float) -> Hull:
        """The least and greatest shifts in one coefficient that are no rarer than the deviate `normal`."""
        null, profile = (
            self.calibration(self.basis[[row]]) if self.calibration else None,
            self._profile(np.array([row])),
        )
        root = null.root(normal) if null else normal
        # An interval of no width would say that the coefficient is known exactly.
        near = ROUGH_GAIN * root * self.equation.rows.rough_error() * np.linalg.norm(self.basis[row])
        low, high, *_ = hull = profile.hull(root**2)
        beside = (profile.minimum(np.array([shift]), root**2)[0] for shift in (-near, near))
        if not self.equation.smooth and all(statistic > root**2 for statistic in beside):
            raise UnidentifiedError(
                f"too few events for an interval of {self.names[row]!r}: no curve on them meets the equations near "
                "the estimate, so drop a covariate"
            )
        if null:
            beyond = [end + side * ROUGH_GAIN * abs(end) for end, side in ((low, -1), (high, 1)) if abs(end) < np.inf]
            null.check_impossible(lambda: max((profile.minimum(np.array([end]))[0] for end in beyond), default=0.0))
        return hull

    def _table(self) -> Table:
        notes, shown = ["For limits and p-values, call .interval() and .test()."], slice(bool(self.refusal), None)
        if self.refusal:
            notes.append("Follow-up ends too early to determine the intercept.")
        columns = {"name": list(self.names[shown]), "coef": self.estimates[shown]}
        return Table("Accelerated failure time fit", columns, notes=notes)
