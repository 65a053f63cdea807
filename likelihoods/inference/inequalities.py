"""The p-value of a test of inequalities, with what its limit needs where events are few."""

import numpy as np

from likelihoods.arrays import Array, Flag, divide, fixed
from likelihoods.inference.chi_bar import inequality_tail
from likelihoods.models.problem import Problem
from likelihoods.parameterisations import Likelihood
from likelihoods.parameterisations.barrier import Barrier
from likelihoods.solvers.dense import inverse_root
from likelihoods.solvers.structured import compiled_if_traced
from likelihoods.solvers.system import covariance, independent_combinations, rank

FEW = 6
"""Up to this many bounds, the limit is taken as it is."""
SKEW = 0.7
"""A bound on m events adds up to 1 + SKEW/√m times its limit to the statistic's mean. That is when it lies at the last
of them, so that its exposure is a gamma variable: E[2(X − 1 − log X); X < 1] is 0.857 for an exponential, not ½."""
FAINT = 1e-6
"""The weight of mass that was not seen. It only sets apart values that the events do not."""


def inequality_pvalue(problem: Problem, statistic: Array, signs: np.ndarray, finite: Array, df: Array) -> Array:
    """For the `df` independent constraints of `problem`. One that is not `finite` can never bind."""
    likelihood, jacobian = fixed((problem.likelihood, problem.equations.linearise(problem.likelihood.maximum)[1]))
    jacobian, stretch = jacobian * finite[:, None], 1.0
    if np.count_nonzero(signs) > FEW:
        many = ((finite & (signs != 0)).sum() > FEW) & (df > FEW)
        stretch = 1 + SKEW * many * _coarseness(likelihood, jacobian)
    return inequality_tail(statistic, faint_covariance(likelihood, jacobian, np.ptp(signs) > 0, df), signs, stretch)


@compiled_if_traced
def faint_covariance(likelihood: Likelihood, jacobian: Array, opposed: Flag, df: Array) -> Array:
    """That of the estimates, in which values with no events have a faint variance from the mass that they could have.

    So has the step between two values with no event between them, if some constraints are `opposed`. Otherwise it would
    change nothing, since two bounds that are nearly the same count as one.
    """
    seen = covariance(likelihood, likelihood.maximum, jacobian)
    if (bounds := likelihood.bounds) is None:
        return seen
    spread = Barrier.at(likelihood, bounds.interior, bounds.multipliers * bounds.distance(bounds.interior), 0.0)
    still, merged = seen.diagonal() == 0, opposed & (rank(_basis(likelihood, jacobian)) < df)
    return seen + FAINT * covariance(spread, spread.maximum, jacobian) * (merged | (still[:, None] & still))


@compiled_if_traced
def _coarseness(likelihood: Likelihood, jacobian: Array) -> Array:
    """1/√m, where m is the number of events for each bound, however the bounds are written.

    That is the relative error of a jump that the constraints determine together with m − 1 others. It is averaged with
    its square as the weight, so that each bound counts about once, and events that none depends on not at all.
    """
    rows = likelihood.varying_part(_basis(likelihood, jacobian) @ jacobian)
    responses = likelihood.expand(likelihood.maximum).solve(rows)
    errors = ((inverse_root(rows @ responses.T) @ responses) ** 2).sum(axis=0) ** 0.5
    relative = abs(likelihood.relative_step(likelihood.maximum, errors)).clip(max=1)
    return divide((relative**3).sum(), (relative**2).sum())


def _basis(likelihood: Likelihood, jacobian: Array) -> Array:
    return independent_combinations(likelihood, jacobian, np.ones(len(jacobian), bool))[0]
