"""The maximum empirical-likelihood estimate from estimating equations, and inference about it."""

from collections.abc import Sequence
from dataclasses import field
from functools import partial, reduce
from typing import Any, ClassVar, Literal, Self

import numpy as np

from likelihoods.arrays import STATIC, Array, ArrayLike, Number, as_floats, pytree
from likelihoods.curves.curve import Curve
from likelihoods.estimating.checks import require_comparable, require_continuous, require_identified, require_random
from likelihoods.estimating.differences import Differences
from likelihoods.estimating.least_squares import least_squares
from likelihoods.estimating.likelihood import InnerMaximum, Profiled, whitening
from likelihoods.estimating.moments import EstimatingFunction, Moments
from likelihoods.estimating.problem import ThetaProblem, local_maxima, theta_problem
from likelihoods.estimating.scan import lowest
from likelihoods.functionals.base import Functional
from likelihoods.functionals.parameters import Parameter, parameter
from likelihoods.inference.arguments import Samples, as_samples, finite_numbers
from likelihoods.inference.chi_bar import chi_square_tail
from likelihoods.inference.intervals import el_interval
from likelihoods.inference.profiles import Profile, el_profile
from likelihoods.inference.regions import Region, el_region
from likelihoods.inference.results import Interval, RatioTest
from likelihoods.inference.tests import el_test
from likelihoods.models.nonparametric.schemes import RIGHT_CENSORED
from likelihoods.models.protocol import Maximum, Model
from likelihoods.solvers.fit import Fit, blank_unless_ok
from likelihoods.solvers.system import rank
from likelihoods.status import HasStatus, Status, StatusCode, nan_unless_ok, refuse_traced, require
from likelihoods.tabular import Table, Tabular, named
from likelihoods.tolerances import SAME_STATISTIC


@pytree
class Estimate(HasStatus, Tabular, Model):
    """The result of `el_estimate`, and a model whose one parameter is "theta".

    Its methods are shorthands that pick entries of θ by position, and profile out the others.
    """

    scheme: ClassVar[str] = "estimating equations'"

    estimate: Array
    covariance: Array
    overidentification: RatioTest
    """The test that the equations hold at some θ. With as many parameters as equations it has nothing to test."""
    status: StatusCode
    likelihood: Profiled = field(metadata=STATIC, repr=False)

    @property
    def standard_error(self) -> Array:
        return np.sqrt(self.covariance.diagonal()).reshape(np.shape(self.estimate))[()]

    @property
    def curve(self) -> Curve:
        """The best curve that meets the equations."""
        return self.overidentification.fit.curve

    @property
    def curves(self) -> tuple[Curve, ...]:
        return self.overidentification.fit.curves

    def test(self, value: ArrayLike, parameter: int | Sequence[int] | None = None) -> RatioTest:
        """Test that θ is `value`, or that the one or several entries at `parameter` are.

        >>> fit = el_estimate(lk.parse("3+, 6, 2.2, 8+, 12"), lambda t, theta: t - theta, 0.0)
        >>> print(f"{fit.test(7.0).statistic:.4f}")
        0.5487
        """
        chosen, values = self._choose(parameter), finite_numbers("value", value).ravel()
        if len(values) != len(chosen):
            raise ValueError(
                f"value has length {len(values)}, but the test is of {self.likelihood.moments.name(chosen)}: "
                "give one value for each, and pick parameters with `parameter=`"
            )
        return el_test(self, self._entries(chosen).equals(values))

    def interval(self, parameter: int | None = None, level: float = 0.95) -> Interval:
        """The values of one parameter that `test` does not reject at 1 − `level`. An end may be infinite.

        >>> interval = el_estimate(lk.parse("3+, 6, 2.2, 8+, 12"), lambda t, theta: t - theta, 0.0).interval()
        >>> print(f"{interval.low:.3f} to {interval.high:.3f}")
        4.824 to 11.269
        """
        return el_interval(self, self._entries(self._choose(parameter, 1)), level)

    def profile(self, parameter: int | None = None, grid: ArrayLike | None = None) -> Profile:
        """The statistic of `test` for each value of one parameter in `grid`, as in `el_profile`."""
        return el_profile(self, self._entries(self._choose(parameter, 1)), grid)

    def region(self, parameters: Sequence[int] | None = None, level: float = 0.95, *, vertices: int = 64) -> Region:
        """The values of two parameters that `test` does not reject at 1 − `level`, as in `el_region`."""
        return el_region(self, self._entries(self._choose(parameters, 2)), level, vertices=vertices)

    def maximum(self) -> Maximum:
        if not self.feasible:
            raise ValueError("no theta meets the equations, so there is no estimate to compare others with")
        return Maximum(self.likelihood)

    def specified(self, functionals: Sequence[Functional], form: str | None, support: Any, *values: Any) -> Self:
        refuse_traced("inference from estimating equations with traced values", values)
        if form is not None:
            raise ValueError("estimating equations have the form that `el_estimate` was given: leave out `form`")
        for part, _ in (part for functional in functionals for part in functional.parts([0])):
            if not isinstance(part, Parameter):
                raise ValueError(
                    f"{part!r} is a functional of a curve, which estimating equations profile out: make it a "
                    "parameter, with an equation such as `(t > 5) - theta[2]`"
                )
        super().specified(functionals, form, support)
        return self

    def problem(self, functionals: Sequence[Functional]) -> ThetaProblem:
        self.maximum()  # which refuses if there is none
        return theta_problem(functionals, self.likelihood)

    @property
    def has_boundary(self) -> bool:
        return False

    def _entries(self, chosen: np.ndarray) -> Functional:
        entries: Any = partial(_entries, chosen)
        entries.__name__ = self.likelihood.moments.name(chosen)
        return parameter(entries)

    def _choose(self, parameter: Any, count: int | None = None) -> np.ndarray:
        """The positions that `parameter` names, which are by default all of them."""
        total = np.size(self.estimate)
        chosen = np.arange(total) if parameter is None else np.ravel(parameter)
        if chosen.dtype.kind not in "iu" or len(set(chosen) & set(range(total))) != len(chosen):
            raise ValueError(f"parameters are picked by distinct positions from 0 to {total - 1}, not {parameter!r}")
        if count not in (None, len(chosen)):
            raise ValueError(f"this needs the position of {count} of the {total} parameters, but has {len(chosen)}")
        return chosen

    def _table(self) -> Table:
        errors = np.sqrt(self.covariance.diagonal(axis1=-2, axis2=-1))
        estimate, test = np.reshape(self.estimate, errors.shape), self.overidentification
        columns = {"parameter": np.arange(errors.shape[-1]), "estimate": estimate, "standard_error": errors}
        tested = named(test, "statistic", "df", "pvalue") if np.any(test.df) else {}
        summary = {f"overidentification {name}": value for name, value in tested.items()}
        return Table("Empirical-likelihood estimate", columns, summary)


def _entries(chosen: np.ndarray, parameters: dict[str, Array]) -> Array:
    return parameters["theta"].ravel()[chosen].squeeze()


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
    theta, samples = finite_numbers("start", start), as_samples(data, "el_estimate", RIGHT_CENSORED)
    refuse_traced("a search with traced data", [sample.event_table for sample in samples])
    moments = Moments.of(samples, g, theta, leftover, form)
    with np.errstate(all="ignore"):  # a trial far from the answer may overflow
        here = Differences.at(moments, least_squares(moments, theta.ravel()))
        moments.require_determined(here.theta)
        for check in require_comparable, require_continuous, require_random, require_identified:
            check(here)
        first = Profiled.around(here)
        starts, infeasible = lowest(first, np.zeros((0, theta.size)), np.zeros(0))
        # Of maxima that are equally good, the one nearest to the start stands.
        maxima = sorted(local_maxima(first, starts), key=lambda each: abs(each.x - first.maximum).max())
        points = [first.point(each.x) for each in maxima] or [first.point(first.maximum)]
        point = reduce(lambda old, new: new if new.statistic < old.statistic - SAME_STATISTIC else old, points)
        here = Differences.at(moments, point.theta, here.steps)
        require_identified(here)
        likelihood, spare = Profiled.around(here, point), rank(whitening(here)) - theta.size

    require(
        spare > 0 or point.statistic < SAME_STATISTIC,
        Status.INVALID,
        lambda: f"the equations have no solution near theta = {here.theta}: check g, or try another start",
    )
    require(
        bool(maxima) or infeasible,
        Status.UNCONVERGED,
        lambda: f"the search from theta = {here.theta} found no maximum that meets the equations: try another start",
    )
    test = _overidentification(point, spare, sum(int(each.steps) for each in maxima))
    covariance = nan_unless_ok(test.status, likelihood.root @ likelihood.root.T)
    return Estimate(test.estimate, covariance, test, test.status, likelihood)


def _overidentification(point: InnerMaximum, df: int, steps: Number) -> RatioTest:
    status = Status.OK if point.statistic < np.inf else Status.INFEASIBLE
    statistic, curves = max(point.statistic, 0.0) * (df > 0), blank_unless_ok(status, point.curves)
    value, multipliers = point.moments.terms.sum() - point.statistic / 2, nan_unless_ok(status, point.multipliers)
    proved = np.bool_(statistic in (0, np.inf))
    fit = Fit(curves, value, multipliers, steps, 0.0, status, parameters=curves[0].coef, is_global=proved)
    return RatioTest(as_floats(statistic)[()], chi_square_tail(statistic, df), df, status, fit, is_global=proved)
