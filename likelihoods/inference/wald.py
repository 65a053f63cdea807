"""Intervals from the observed information."""

from likelihoods.arrays import Array, Number, namespace, pytree
from likelihoods.functionals.base import Functional, by_position, check_functional
from likelihoods.inference.arguments import Samples, model_of, normal_quantile
from likelihoods.inference.given import Restricted
from likelihoods.inference.hypotheses import Given, given_constraints, specified, unvalued
from likelihoods.status import HasStatus, Status, StatusCode, nan_unless_ok, require, worst
from likelihoods.tabular import Table, Tabular, named


@pytree
class WaldInterval(HasStatus, Tabular):
    """The result of `wald_interval`."""

    estimate: Array
    standard_error: Array
    low: Array
    high: Array
    level: Number
    status: StatusCode

    def _table(self) -> Table:
        return Table("Wald interval", named(self, "estimate", "standard_error", "low", "high"), named(self, "level"))


def wald_interval(
    data: Samples, functional: Functional, level: float = 0.95, *, form: str | None = None, given: Given = None
) -> WaldInterval:
    """The estimate ± z standard errors, by the delta method. For `survival_at` that is Greenwood's formula.

    A functional with several values gets an interval for each. A quantile has no gradient, and is refused.
    With `given`, a list of constraints that are known to hold, the estimate is the one under them. Equalities among
    them lower the standard error, and inequalities do not.

    >>> print(wald_interval(lk.parse("1, 2, 3, 4"), lk.survival_at(2)).standard_error.round(12))
    0.25
    """
    quantile, valid = normal_quantile(level)
    model, functional = model_of(data, "wald_interval"), check_functional(by_position(data, functional))
    if not model.has_covariance:
        model.refuse("wald_interval")
    known = given_constraints(data, given, model.sample_count)
    model = specified(model, known + unvalued([functional]), form, None if known else "events")
    if known:
        restricted = Restricted.about(model, known, [functional])
        problem, estimate, defined = restricted.linearised(), restricted.estimate(), restricted.status
    else:
        problem = model.problem([functional])
        estimate, defined = problem.estimate(), problem.status
    variance = problem.variances()
    xp = namespace(variance, estimate)
    error = xp.sqrt(xp.where(variance > 0, variance, 1.0)) * (variance > 0) * xp.isfinite(estimate)
    status = worst(valid, defined)
    if model.has_boundary:
        message = f"the estimate of {functional!r} is on the boundary, and has no standard error: use `el_interval`"
        status = worst(status, require((variance > 0).all(), Status.UNIDENTIFIED, lambda: message))
    estimate, error = (nan_unless_ok(status, problem.shaped(value)) for value in (estimate, error))
    return WaldInterval(estimate, error, estimate - quantile * error, estimate + quantile * error, level, status)
