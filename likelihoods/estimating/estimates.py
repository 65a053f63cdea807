"""The maximum empirical-likelihood estimate from estimating equations, and inference about it."""

from collections.abc import Sequence
from dataclasses import field, replace
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from likelihoods.arrays import STATIC, Array, pytree
from likelihoods.curves.curve import Curve
from likelihoods.estimating.checks import require_comparable, require_continuous, require_identified, require_random
from likelihoods.estimating.concrete import concrete_samples
from likelihoods.estimating.differences import Differences
from likelihoods.estimating.matching import match_moments
from likelihoods.estimating.moments import EstimatingFunction, Moments
from likelihoods.estimating.points import Point, system_at
from likelihoods.estimating.search import least_statistic
from likelihoods.inference.arguments import Samples, finite_numbers
from likelihoods.inference.chi_bar import chi_square_tail
from likelihoods.inference.fits import maximize
from likelihoods.inference.profiles import GRID_LEVEL, Profile, profile_of
from likelihoods.inference.regions import Region, region_of
from likelihoods.inference.results import Interval, RatioTest
from likelihoods.inference.surfaces import cutoff_at
from likelihoods.solvers.roots import Surface, profile_limit
from likelihoods.solvers.system import rank
from likelihoods.status import HasStatus, Status, nan_unless_ok, require
from likelihoods.tabular import Table, Tabular, named

ROUND_OFF = 1e-6
"""Statistics this close are the same."""


@pytree
class ParameterTest(RatioTest):
    """The result of `Estimate.test`."""

    estimate: Array
    """All of the parameters, at the maximum under the hypothesis."""

    def _table(self) -> Table:
        return replace(super()._table(), summary={"parameters under the hypothesis": self.estimate})


@pytree
class Estimate(HasStatus, Tabular):
    """The result of `el_estimate`. Its methods pick parameters by position, and profile out the others."""

    estimate: Array
    covariance: Array
    overidentification: RatioTest
    """The test that the equations hold at some θ. With as many parameters as equations it has nothing to test."""
    status: Array
    moments: Moments = field(metadata=STATIC, repr=False)

    @property
    def standard_error(self) -> Array:
        return np.sqrt(self.covariance.diagonal()).reshape(self.moments.shape)[()]

    @property
    def curve(self) -> Curve:
        """The best curve that meets the equations."""
        return self.overidentification.fit.curve

    @property
    def curves(self) -> tuple[Curve, ...]:
        return self.overidentification.fit.curves

    def test(self, value: ArrayLike, parameter: int | Sequence[int] | None = None) -> ParameterTest:
        """Test that θ is `value`, or that the one or several entries at `parameter` are.

        >>> fit = el_estimate(lk.parse("3+, 6, 2.2, 8+, 12"), lambda t, theta: t - theta, 0.0)
        >>> print(f"{fit.test(7.0).statistic:.4f}")
        0.5487
        """
        chosen, values = self._choose(parameter), finite_numbers("value", value).ravel()
        if len(values) != len(chosen):
            raise ValueError(
                f"value has length {len(values)}, but the test is of {self.moments.name(chosen)}: "
                "give one value for each, and pick parameters with `parameter=`"
            )
        point = self._restricted(chosen, values)
        test = _ratio_test(point, self._excess(point), len(chosen))
        return ParameterTest(**vars(test), estimate=_as_given(point))

    def interval(self, parameter: int | None = None, level: float = 0.95) -> Interval:
        """The values of one parameter that `test` does not reject at 1 − `level`. An end may be infinite.

        >>> interval = el_estimate(lk.parse("3+, 6, 2.2, 8+, 12"), lambda t, theta: t - theta, 0.0).interval()
        >>> print(f"{interval.low:.3f} to {interval.high:.3f}")
        4.824 to 11.269
        """
        chosen, cutoff = self._choose(parameter, 1), cutoff_at(level, 1)
        centre, error = self._theta[chosen], np.ravel(self.standard_error)[chosen]
        low, high = (
            centre + ray * profile_limit(self._surface(chosen), centre, ray, cutoff) for ray in (-error, error)
        )
        return Interval(centre[0], low[0], high[0], level, Status.OK)

    def profile(self, parameter: int | None = None, grid: ArrayLike | None = None) -> Profile:
        """The statistic of `test` for each value of one parameter in `grid`, as in `el_profile`."""
        (position,) = chosen = self._choose(parameter, 1)

        def span() -> tuple[float, float]:
            widest, error = self.interval(position, GRID_LEVEL), np.ravel(self.standard_error)[position]
            low, high = widest.estimate - 10 * error, widest.estimate + 10 * error
            return widest.low if widest.low > -np.inf else low, widest.high if widest.high < np.inf else high

        return profile_of(self._surface(chosen), self._theta[position], grid, span)

    def region(self, parameters: Sequence[int] | None = None, level: float = 0.95, *, vertices: int = 64) -> Region:
        """The values of two parameters that `test` does not reject at 1 − `level`, as in `el_region`."""
        chosen = self._choose(parameters, 2)
        theta, covariance = self._theta[chosen], self.covariance[np.ix_(chosen, chosen)]
        return region_of(self._surface(chosen), theta, theta, covariance, level, vertices)

    @property
    def _theta(self) -> np.ndarray:
        return np.ravel(self.estimate)

    def _choose(self, parameter: Any, count: int | None = None) -> np.ndarray:
        """The positions that `parameter` names, which are by default all of them."""
        if not self.feasible:
            raise ValueError("no theta meets the equations, so there is no estimate to compare others with")
        total = len(self._theta)
        chosen = np.arange(total) if parameter is None else np.ravel(parameter)
        if chosen.dtype.kind not in "iu" or len(set(chosen) & set(range(total))) != len(chosen):
            raise ValueError(f"parameters are picked by distinct positions from 0 to {total - 1}, not {parameter!r}")
        if count not in (None, len(chosen)):
            raise ValueError(f"this needs the position of {count} of the {total} parameters, but has {len(chosen)}")
        return chosen

    def _restricted(self, chosen: np.ndarray, values: np.ndarray) -> Point:
        """The maximum with the `chosen` parameters at `values`. The rest start from their regression on those."""
        errors = np.ravel(self.standard_error)
        correlation = self.covariance[:, chosen] / np.outer(errors, errors[chosen])
        scores = np.linalg.solve(correlation[chosen], (values - self._theta[chosen]) / errors[chosen])
        free = np.ones(len(errors), bool)
        free[chosen] = False
        start, unmoved = self._theta + errors * (correlation @ scores), self._theta.copy()
        start[chosen] = unmoved[chosen] = values
        return least_statistic(self.moments, start if self.moments.defined_at(start) else unmoved, free, errors)

    def _excess(self, point: Point) -> float:
        excess = point.statistic - self.overidentification.statistic
        require(
            excess > -ROUND_OFF,
            Status.UNCONVERGED,
            lambda: f"the estimate is only a local maximum: start `el_estimate` from {point.theta}, which is better",
        )
        return max(excess, 0.0)

    def _surface(self, chosen: np.ndarray) -> Surface:
        return partial(self._statistic, chosen)

    def _statistic(self, chosen: np.ndarray, values: np.ndarray) -> float:
        point = self._restricted(chosen, values)
        return self._excess(point) if self.moments.defined_at(point.theta) else np.nan

    def _table(self) -> Table:
        errors = np.sqrt(self.covariance.diagonal(axis1=-2, axis2=-1))
        estimate, test = np.reshape(self.estimate, errors.shape), self.overidentification
        columns = {"parameter": np.arange(errors.shape[-1]), "estimate": estimate, "standard_error": errors}
        tested = named(test, "statistic", "df", "pvalue") if np.any(test.df) else {}
        summary = {f"overidentification {name}": value for name, value in tested.items()}
        return Table("Empirical-likelihood estimate", columns, summary)


def el_estimate(
    data: Samples,
    g: EstimatingFunction | Sequence[EstimatingFunction],
    start: ArrayLike,
    *,
    leftover: Literal["last"] | None = None,
    form: str | None = None,
) -> Estimate:
    """The θ of greatest empirical likelihood under the estimating equations ∫ g(t, θ) dF = 0.

    `g` takes an array of times and a θ shaped like `start`, and returns one column for each equation. It must be
    continuous in θ, and may use NumPy. For a list of samples it holds in each, or is a list with one for each.
    `start` need not be feasible. `leftover` is as in `mean`, and `form` as in `maximize`.

    >>> def g(t, theta):
    ...     return np.column_stack([t - theta[0], (t - theta[0]) ** 2 - theta[1]])
    >>> fit = el_estimate(lk.censored([1, 2, 4, 5, 8]), g, [0, 1])
    >>> fit.estimate.round(4), fit.standard_error.round(4)
    (array([4., 6.]), array([1.0954, 2.6382]))
    """
    theta = finite_numbers("start", start)
    moments = Moments.of(concrete_samples(data, "el_estimate"), g, theta, leftover, form)
    free = np.ones(theta.size, bool)
    with np.errstate(all="ignore"):  # a trial far from the answer may overflow
        here = Differences.at(moments, match_moments(moments, theta.ravel(), free), free)
        require_comparable(here)
        require_continuous(here)
        require_random(here)
        require_identified(here)
        point = least_statistic(moments, here.theta, free, np.sqrt(_covariance(here).diagonal()))
        if point.feasible:
            here = Differences.at(moments, point.theta, free)
            require_identified(here)

    spare = rank(system_at(here, moments.masses).basis) - theta.size
    require(
        spare > 0 or point.statistic < ROUND_OFF,
        Status.INVALID,
        lambda: f"the equations have no solution near theta = {here.theta}: check g, or try another start",
    )
    test = _ratio_test(point, point.statistic * (spare > 0), spare)
    return Estimate(_as_given(point), nan_unless_ok(test.status, _covariance(here)), test, test.status, moments)


def _covariance(here: Differences) -> np.ndarray:
    """(Gᵀ V⁻¹ G)⁻¹, for the equations' Jacobian G and covariance V under the unconstrained curve."""
    masses = here.moments.masses
    root = here.steps.T @ np.linalg.pinv(system_at(here, masses).basis @ here.jacobian(masses))
    return root @ root.T


def _ratio_test(point: Point, statistic: float, df: int) -> RatioTest:
    problem = point.moments.problem
    # Where g is not even defined, any impossible hypothesis gives the fit that says so.
    means, value = (point.moments.means(point.theta), 0.0) if point.feasible else (problem.functionals, np.inf)
    fit = maximize(
        [each.sample for each in problem.schemes],
        *(each.equals(value) for each in means),
        form=problem.form,
        support="events",
    )
    return RatioTest(statistic, chi_square_tail(statistic, df), df, fit.status, fit)


def _as_given(point: Point) -> Array:
    """θ in the shape of the start, or NaN if it is infeasible."""
    return np.where(point.feasible, point.theta, np.nan).reshape(point.moments.shape)[()]
