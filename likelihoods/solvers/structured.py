"""A constrained maximum, as a differentiable function of whatever its problem depends on."""

from collections.abc import Callable
from functools import wraps
from typing import NamedTuple, ParamSpec

import numpy as np

from likelihoods.arrays import (
    Array,
    Flag,
    Number,
    T,
    divide,
    fixed,
    largest,
    moving_as,
    namespace,
    select,
    traced,
    when,
)
from likelihoods.curves.curve import Curve
from likelihoods.parameterisations import Likelihood
from likelihoods.programs import bounded_jit
from likelihoods.solvers.barrier_path import interior
from likelihoods.solvers.constrained import Subproblem, with_equalities, with_inequalities
from likelihoods.solvers.equations import Equations
from likelihoods.solvers.implicit import differentiable, with_slight_weights
from likelihoods.solvers.multistart import multistart
from likelihoods.solvers.newton import INFEASIBLE, OK, Iterate
from likelihoods.solvers.probes import Outcome
from likelihoods.solvers.system import independent_combinations, rank, variances
from likelihoods.status import StatusCode
from likelihoods.tolerances import ROUND_OFF

P = ParamSpec("P")

FAR = 40.0
"""The statistic within which a curved target is sought elsewhere before it counts as impossible."""
STEEP = 100.0
"""After a failure, the Lagrangian gains this much for each standard error towards the target."""


def compiled_if_traced(function: Callable[P, T]) -> Callable[P, T]:
    """Under `grad` or `vmap` alone, one cached program is far cheaper than one for each operation."""
    compiled = bounded_jit(function)

    @wraps(function)
    @np.errstate(all="ignore")  # a solve that goes astray overflows, and its status says so
    def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        return (compiled if traced(arguments) else function)(*arguments, **keywords)

    return call


class Solution(NamedTuple):
    """A constrained maximum. Unless the status is `OK`, the numbers are those of the unconstrained one."""

    curves: tuple[Curve, ...]
    log_likelihood: Array
    statistic: Array
    multipliers: Array
    rank: Array | int
    """The number of independent constraints, if all are equalities."""
    steps: Number
    residual: Array
    status: StatusCode
    on_boundary: Flag | bool
    """Whether equalities are met only with entries on their bounds."""
    x: Array


@compiled_if_traced
def constrained_maximum(
    likelihood: Likelihood,
    equations: Equations,
    targets: Array,
    signs: Array | None,
    active: Array,
    start: Array,
    others: Array | None = None,
) -> Solution:
    """Maximise with each `active` value equal to its target, or on the side of it that `signs` gives.

    The search begins at `start`, and again at each row of `others`.
    """
    flat, targets = equations.flattened(targets, likelihood.maximum)
    problem = likelihood, flat, targets, signs, active, start, others
    if len(targets) == 0 and start is likelihood.maximum:
        solved, unmet = Iterate(start, targets, np.zeros((0, 0)), 0, OK), targets
    else:
        solved, unmet = _best_subproblem(*(fixed(problem) if traced(start) else problem))
    independent = rank(solved.basis)
    x, multipliers, log_likelihood, statistic = with_derivatives(likelihood, flat, targets, solved)
    least: Number
    if likelihood.inactive_bounds:  # another face may meet the constraints at no cost
        least = ROUND_OFF * (1 + abs(log_likelihood))
    else:
        least, statistic = 0.0, statistic * (independent > 0)
    statistic -= fixed(statistic * (statistic < least))  # that is round-off, but its curvature is still right
    multipliers = multipliers * equations.scaling(x, likelihood.maximum)
    residual = largest(abs(unmet) * active)
    on_face = independent
    if likelihood.bounds and signs is None:  # some may have been redundant only on the face
        everywhere = interior(fixed(likelihood))
        independent = rank(
            independent_combinations(everywhere, fixed(flat).linearise(everywhere.maximum)[1], active)[0]
        )
    return Solution(
        likelihood.curves(x),
        log_likelihood,
        statistic,
        multipliers,
        independent,
        solved.steps,
        residual,
        solved.status,
        on_face < independent,
        x,
    )


def _best_subproblem(
    likelihood: Likelihood,
    equations: Equations,
    targets: Array,
    signs: Array | None,
    active: Array,
    start: Array,
    others: Array | None,
) -> Subproblem:
    def search(x: Array) -> Subproblem:
        if signs is None:
            return with_equalities(likelihood, equations, targets, active, x)
        return with_inequalities(likelihood, equations, targets, signs, active, x)

    def judge(solved: Iterate) -> Outcome:
        (x, multipliers, _, _, status), best = solved, likelihood.maximum
        statistic = 2 * (likelihood.terms(best) - likelihood.terms(x)).sum()

        def failed() -> Outcome:
            (values, jacobian), stalled = equations.linearise(best), status == INFEASIBLE
            spread, gaps = variances(likelihood, best, jacobian), (targets - values) * active
            gaps = gaps if signs is None else gaps * (signs * gaps >= 0)
            towards = select(stalled, multipliers, divide(gaps, spread + (gaps == 0)))
            towards = STEEP * divide(towards, (towards**2 @ spread) ** 0.5)
            # A search that got as near to its target as it could is in doubt only if some probe gets about as near.
            nearest = likelihood.terms(best).sum() - FAR / 2 + towards @ equations.values(x) - STEEP / 3
            floor = select(stalled & (nearest == nearest), nearest, -np.inf)
            return Outcome(
                np.inf, best, towards, select(stalled, FAR, FAR / 4), status, stalled & equations.linear, floor
            )

        return when(status != OK, failed, Outcome(statistic, x, multipliers, statistic, status, np.False_))

    return multistart(likelihood, equations, search, judge, start, others)


def with_derivatives(
    likelihood: Likelihood, equations: Equations, targets: Array, solved: Iterate
) -> tuple[Array, ...]:
    """The x, multipliers, log likelihood and statistic of a solve.

    A failure gives finite ones, which cannot spoil a batch's gradient.
    """

    def numbers(likelihood: Likelihood, x: Array, multipliers: Array) -> tuple[Array, ...]:
        terms = likelihood.terms(x)
        return x, multipliers, terms.sum(), 2 * (likelihood.terms(likelihood.maximum) - terms).sum()

    if namespace(solved.status) is not np or solved.status != OK:
        zero = np.zeros(len(targets))
        unconstrained = solved._replace(x=fixed(likelihood.maximum), multipliers=zero, basis=np.outer(zero, zero))
        solved = select(solved.status == OK, solved, unconstrained)
    if not traced(solved.x):
        return numbers(likelihood, *solved[:2])
    slight, near = with_slight_weights(likelihood, equations, solved)
    return moving_as(
        numbers(fixed(likelihood), *solved[:2]), numbers(slight, *differentiable(slight, equations, targets, near))
    )
