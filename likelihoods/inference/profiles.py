"""Profile curves: the test statistic along a grid of values."""

from collections.abc import Callable
from dataclasses import field, replace

import numpy as np

from likelihoods.arrays import Array, ArrayLike, Number, pytree
from likelihoods.functionals.base import Functional, by_position, check_functional
from likelihoods.functionals.parameters import Parameter
from likelihoods.functionals.quantiles import Quantile
from likelihoods.inference.arguments import Samples, finite_numbers
from likelihoods.inference.chi_bar import NestedLimit, chi_square_tail
from likelihoods.inference.given import Restricted
from likelihoods.inference.hypotheses import Given, given_constraints, specified, unvalued
from likelihoods.inference.intervals import el_interval
from likelihoods.inference.surfaces import functional_surface, searched_model
from likelihoods.inference.wald import wald_interval
from likelihoods.models.nonparametric.support import Support
from likelihoods.solvers.roots import Surface
from likelihoods.status import HasStatus, Status, StatusCode, refuse_traced
from likelihoods.tabular import Table, Tabular, named

GRID_LEVEL = 0.999
"""The default grid spans the interval of this level, so that the usual cut-offs all cross the curve."""
GRID_POINTS = 101


@pytree
class Profile(HasStatus, Tabular):
    """The result of `el_profile`: the `statistic` at each value of `grid`, which is `inf` where it is infeasible."""

    estimate: Number
    grid: Array
    statistic: Array
    status: StatusCode
    limit: NestedLimit | None = field(default=None, kw_only=True, repr=False)
    """With `given`, the limit of the statistic where its bounds bind."""

    @property
    def pvalue(self) -> Array:
        """The p-value at each value of `grid`."""
        slack = chi_square_tail(self.statistic, 1)
        return slack if self.limit is None else self.limit.pvalue(self.statistic, slack)

    def _table(self) -> Table:
        columns = {"value": self.grid, **named(self, "statistic", "pvalue")}
        return Table("Likelihood-ratio profile", columns, named(self, "estimate"))


def el_profile(
    data: Samples,
    functional: Functional,
    grid: ArrayLike | None = None,
    *,
    form: str | None = None,
    support: Support = None,
    given: Given = None,
) -> Profile:
    """The statistic of `el_test` for each value of `functional` in `grid`.

    By default the grid has 101 values across the 99.9% interval, one of which is the estimate. `form`, `support`
    and `given` are as in `el_test`.

    >>> el_profile(lk.parse("3+, 6, 2.2, 8+, 12"), lk.mean(), [2, 7, 10]).statistic.round(4)
    array([   inf, 0.5487, 0.7902])
    """
    model, functional = searched_model(data, "el_profile"), check_functional(by_position(data, functional))
    known = given_constraints(data, given, model.sample_count)
    widest = el_interval(model, functional, GRID_LEVEL, form=form, support=support, given=known)
    refuse_traced("a search with traced functionals", widest)

    estimate, low, high = np.ravel([widest.estimate, widest.low, widest.high])

    def span() -> tuple[float, float]:
        if np.isfinite([low, high]).all():
            return low, high
        if isinstance(functional, Parameter):
            reach = 10 * wald_interval(model, functional, given=known).standard_error
            return low if low > -np.inf else estimate - reach, high if high < np.inf else estimate + reach
        if model.sample_count > 1 or not isinstance(functional, Quantile):
            raise ValueError(f"the {GRID_LEVEL:.1%} interval of {functional!r} is unbounded: give a grid")
        return low, model.estimated_curves([functional])[0][0].last_time - functional.origin

    model = specified(model, known + unvalued([functional]), form, support)
    if not known:
        return profile_of(functional_surface(model, [functional]), estimate, grid, span)
    restricted = Restricted.about(model, known, [functional])
    surface = functional_surface(model, [functional], known, restricted.best.statistic)
    return replace(profile_of(surface, estimate, grid, span), limit=restricted.limit())


def profile_of(
    surface: Surface, estimate: float, grid: ArrayLike | None, span: Callable[[], tuple[float, float]]
) -> Profile:
    """`surface` along `grid`, or by default across `span()`."""
    if grid is None:
        values = np.linspace(*span(), GRID_POINTS)
        if values[0] < estimate < values[-1]:
            values[1 + abs(values[1:-1] - estimate).argmin()] = estimate
    else:
        values = np.array(finite_numbers("grid", grid), ndmin=1)
    statistics = np.array([surface(value) for value in values[:, None]])
    return Profile(estimate, values, np.where(np.isnan(statistics), np.inf, statistics), Status.OK)
