"""The covariance from which a test of inequalities takes its mixing weights."""

from likelihoods.arrays import Array, fixed, namespace
from likelihoods.charts.barrier import Barrier
from likelihoods.inference.problem import Problem
from likelihoods.solvers.structured import compiled_if_traced
from likelihoods.solvers.system import covariance

_covariance = compiled_if_traced(covariance)


def null_covariance(problem: Problem) -> Array:
    """That of the estimates. A value with no events has its variance from the mass that it could have."""
    seen = fixed(problem.covariance())
    chart, jacobian = fixed((problem.chart, problem.equations.linearise(problem.chart.maximum)[1]))
    if (bounds := chart.bounds) is None:
        return seen
    spread = Barrier.at(chart, bounds.interior, bounds.price * bounds.distance(bounds.interior), 0.0)
    unseen, still = _covariance(spread, spread.maximum, jacobian), seen.diagonal() == 0
    return namespace(seen, unseen).where(still[:, None] & still, unseen, seen)
