"""Profile curves: the test statistic along a grid of values."""

from dataclasses import field

import numpy as np

from likelihoods.arrays import Array, ArrayLike, Number, pytree
from likelihoods.functionals.base import Constraint, Functional, by_position, check_functional
from likelihoods.functionals.parameters import Parameter
from likelihoods.functionals.quantiles import Quantile
from likelihoods.inference.arguments import Samples, finite_numbers
from likelihoods.inference.chi_bar import NestedLimit, chi_square_tail
from likelihoods.inference.given import Restricted
from likelihoods.inference.hypotheses import Given, given_constraints, specified, unvalued
from likelihoods.inference.intervals import el_interval, point_estimate
from likelihoods.inference.surfaces import Surface, searched_model
from likelihoods.inference.wald import wald_interval
from likelihoods.models.nonparametric.support import Support
from likelihoods.models.protocol import Model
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
    stated = specified(model, known + unvalued([functional]), form, support)
    restricted = Restricted.about(stated, known, [functional]) if known else None
    estimate = point_estimate(stated, functional, restricted)
    refuse_traced("a search with traced functionals", estimate)

    if grid is None:
        widest = el_interval(model, functional, GRID_LEVEL, form=form, support=support, given=known)
        low, high = np.ravel([widest.low, widest.high])
        values = np.linspace(*_span(model, functional, known, estimate, low, high), GRID_POINTS)
        if values[0] < estimate < values[-1]:
            values[1 + abs(values[1:-1] - estimate).argmin()] = estimate
    else:
        values = np.array(finite_numbers("grid", grid), ndmin=1)

    surface = Surface(stated, [functional], known, restricted.best.statistic if restricted else 0.0)
    statistics = np.nan_to_num(list(map(surface, values[:, None])), nan=np.inf, posinf=np.inf)
    return Profile(estimate, values, statistics, Status.OK, limit=restricted.limit() if restricted else None)


def _span(
    model: Model, functional: Functional, known: list[Constraint], estimate: Number, low: float, high: float
) -> tuple[float, float]:
    """`low` and `high`, with a stand-in for either if it is infinite."""
    if np.isfinite([low, high]).all():
        return low, high
    if isinstance(functional, Parameter):
        width = 10 * wald_interval(model, functional, given=known).standard_error
        return low if low > -np.inf else estimate - width, high if high < np.inf else estimate + width
    if model.sample_count > 1 or not isinstance(functional, Quantile):
        raise ValueError(f"the {GRID_LEVEL:.1%} interval of {functional!r} is unbounded: give a grid")
    return low, model.estimated_curves([functional])[0][0].last_time - functional.origin
