"""Empirical-likelihood confidence intervals."""

from likelihoods.arrays import Array, as_floats, pytree, special
from likelihoods.functionals.base import Functional, check_functional
from likelihoods.inference.problem import Problem, Samples, as_samples
from likelihoods.solvers.structured import interval_ends
from likelihoods.status import HasStatus, Status, nan_unless_ok, require, worst


@pytree
class Interval(HasStatus):
    """The result of `el_interval`."""

    estimate: Array
    low: Array
    high: Array
    status: Array


def el_interval(data: Samples, functional: Functional, level: float = 0.95, *, form: str | None = None) -> Interval:
    """The values of `functional` that `el_test` does not reject at 1 − `level`.

    >>> interval = el_interval(lk.parse("3+, 6, 2.2, 8+, 12"), lk.restricted_mean(10))
    >>> print(f"{interval.estimate:.3f} ({interval.low:.3f}, {interval.high:.3f})")
    7.373 (4.323, 9.550)
    """
    quantile, valid = normal_quantile(level)
    problem = Problem.of(as_samples(data), [check_functional(functional)], form)
    if problem.sizes != (1,):
        raise ValueError(f"an interval is for one number, but {functional!r} has {problem.sizes[0]}")
    ends, statuses = interval_ends(problem.chart, problem.equations, quantile**2)
    converged = require(
        (statuses == Status.OK).all(),
        Status.UNCONVERGED,
        lambda: f"the Newton solver did not converge for the interval of {functional!r}",
    )
    status = worst(valid, problem.status, converged)
    estimate = problem.equations.values(problem.chart.maximum)[0]
    estimate, low, high = (nan_unless_ok(status, value + problem.offsets[0]) for value in (estimate, *ends))
    return Interval(estimate, low, high, status)


def normal_quantile(level: float) -> tuple[Array, Array]:
    """The z with P(|Z| ≤ z) = `level`, and whether there is one."""
    chance = as_floats(level)
    if chance.ndim:
        raise ValueError(f"level must be one number, but its shape is {chance.shape}")
    status = require(
        (chance > 0) & (chance < 1),
        Status.INVALID,
        lambda: f"level must be between 0 and 1, as 0.95 is, not {level}",
    )
    return -special(chance).ndtri((1 - chance) / 2), status
