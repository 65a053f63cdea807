"""The two questions that the structured solver answers: a constrained maximum, and an interval's ends."""

from collections.abc import Callable
from functools import wraps
from typing import NamedTuple, ParamSpec

import jax
import numpy as np

from likelihoods.arrays import Array, T, append, fixed, moving_as, namespace, select, traced
from likelihoods.charts import Chart
from likelihoods.curves.curve import Curve
from likelihoods.programs import bounded_jit
from likelihoods.solvers.barrier_path import NEAR_EDGE, at_supremum, can_gain, whole, within_bounds
from likelihoods.solvers.constrained import with_equalities, with_inequalities
from likelihoods.solvers.equations import Equations, LinearEquations
from likelihoods.solvers.goals import ON_EDGE, VANISHING, Level
from likelihoods.solvers.implicit import differentiable, differentiable_root, with_slight_weights
from likelihoods.solvers.newton import INFEASIBLE, OK, Effort, Iterate, newton
from likelihoods.solvers.system import independent_combinations, rank, variances

P = ParamSpec("P")


def compiled_if_traced(function: Callable[P, T]) -> Callable[P, T]:
    """Under `grad` or `vmap` alone, one cached program is far cheaper than one for each operation."""
    compiled = bounded_jit(function)

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        # A solve that goes astray overflows, and its status says so.
        with np.errstate(all="ignore"):
            return (compiled if traced(arguments) else function)(*arguments, **keywords)

    return call


class Solution(NamedTuple):
    """A constrained maximum. Unless the status is `OK`, the numbers are those of the unconstrained one."""

    curves: tuple[Curve, ...]
    log_likelihood: Array
    statistic: Array
    multipliers: Array
    rank: Array
    """The number of independent constraints, if all are equalities."""
    steps: Array
    residual: Array
    status: Array
    held: Array
    """Whether equalities are met by holding entries on their bounds."""


@compiled_if_traced
def constrained_maximum(
    chart: Chart, equations: Equations, targets: Array, signs: Array | None, active: Array, start: Array
) -> Solution:
    """Maximise with each `active` value equal to its target, or on the side of it that `signs` gives."""
    flat, targets = equations.flattened(targets, chart.maximum)
    problem = fixed((chart, flat, targets))
    if len(targets) == 0 and start is chart.maximum:
        solved, shortfall = Iterate(start, targets, np.zeros((0, 0)), 0, OK), targets
    elif signs is None:
        solved, shortfall = with_equalities(*problem, active, fixed(start))
    else:
        solved, shortfall = with_inequalities(*problem, signs, active, fixed(start))
    independent = rank(solved.basis)
    x, multipliers, log_likelihood, statistic = _solution(chart, flat, targets, solved)
    # A loose estimate may have been left for a face on which the constraints no longer vary.
    statistic = statistic * ((independent > 0) | chart.loose)
    # Round-off can leave the statistic below zero. Its curvature there is still right.
    # Where a loose estimate meets the constraints at no cost, it can leave it above zero too.
    statistic -= fixed(statistic * (statistic < chart.loose * ON_EDGE * (1 + abs(log_likelihood))))
    multipliers = multipliers * equations.stretch(x, chart.maximum)
    residual = abs(shortfall * active).max(initial=0)
    on_face = independent
    if chart.bounds and signs is None:  # some may have been redundant only on the face
        everywhere = whole(problem[0])
        independent = rank(independent_combinations(everywhere, problem[1].linearise(everywhere.maximum)[1], active)[0])
    return Solution(
        chart.curves(x),
        log_likelihood,
        statistic,
        multipliers,
        independent,
        solved.steps,
        residual,
        solved.status,
        on_face < independent,
    )


class End(NamedTuple):
    """An end of an interval, and the constrained maximum there."""

    value: Array
    status: Array
    x: Array
    multipliers: Array


@compiled_if_traced
def interval_ends(chart: Chart, equations: Equations, cutoff: Array) -> End:
    """The least and greatest values of one function whose statistic is at most `cutoff`, on a leading axis."""
    end, sides = end_finder(chart, equations, cutoff), np.array([-1.0, 1.0])
    if traced(chart):
        return jax.vmap(end, (0, None))(sides, chart.maximum)
    return End(*map(np.array, zip(*(end(side, chart.maximum) for side in sides), strict=True)))


def end_finder(chart: Chart, equations: Equations, cutoff: Array) -> Callable[[Array, Array], End]:
    """A function from a side, −1 or +1, and a start to that end of the interval."""
    best = chart.terms(chart.maximum)
    fixed_chart, fixed_equations = fixed((chart, equations))

    jacobian = fixed_equations.linearise(fixed_chart.maximum)[1]
    error = variances(fixed_chart, fixed_chart.maximum, jacobian)[0] ** 0.5
    if fixed_chart.bounds:  # a value that the events cannot move needs a scale too
        moved = abs(jacobian[0] @ (fixed_chart.bounds.interior - fixed_chart.maximum))
        error = select(error > 1e-8 * moved, error, moved)

    def end(side: Array, start: Array) -> End:
        def solve(stage: Chart, _: Array, first: Iterate, effort: Effort) -> Iterate:
            row = jacobian if stage is fixed_chart else fixed_equations.linearise(stage.maximum)[1]
            basis, _ = independent_combinations(stage, row, np.ones(1, bool))
            followed, offset = fixed_equations, 0.0
            if isinstance(equations, LinearEquations):
                followed = LinearEquations(side * stage.from_edge(side * jacobian[0])[None])
                offset = (jacobian - followed.rows) @ stage.maximum
            goal = fixed(Level(side, cutoff, best if stage is fixed_chart else append(best, 0.0), error, offset))
            solved = newton(stage, followed, goal, first._replace(basis=basis), effort)
            ended = ~basis.any() | (chart.loose and (solved.multipliers[0] != np.inf) & reached(solved.x))
            return select(ended, solved._replace(multipliers=np.zeros(1), status=INFEASIBLE), solved)

        def reached(x: Array) -> Array:
            """Whether `x` is within the level, and at the end of the function's range."""
            within = 2 * (fixed(best) - fixed_chart.terms(x)).sum() <= cutoff
            return within & at_supremum(fixed_chart, side * fixed_equations.linearise(x)[1][0], x)

        def stands(solved: Iterate, on_face: Array) -> Array:
            row = side * fixed_equations.linearise(solved.x)[1][0]
            at_edge = ~can_gain(fixed_chart, solved.x, row, ON_EDGE * abs(row).max(initial=0))
            if chart.loose:  # steps may have jammed short of the edge
                at_edge = reached(solved.x)
            return at_edge | ~on_face | (solved.status == OK) | (solved.multipliers[0] == np.inf)

        first, effort = Iterate(fixed(start), np.zeros(1), np.zeros((1, 1))), Effort.full(equations)
        solved = within_bounds(fixed_chart, fixed_equations, solve, stands, first, effort, fixed(cutoff))
        varies = solved.basis.any() | chart.loose
        value = equations.values(select(varies, solved.x, fixed_chart.maximum))[0]
        # The level is out of reach when the function's whole range on this side lies within it.
        short = solved.status == INFEASIBLE
        zero = (NEAR_EDGE**2 if chart.loose else 1e3 * VANISHING) * error
        limit = value * (abs(value) > zero) + side * solved.multipliers[0]
        status = select(short, OK, solved.status)
        if not traced(value):
            return End(select(short, limit, value), status, *solved[:2])

        def excess(value: Array) -> Array:
            return _solution(chart, equations, value[None], solved)[3] - cutoff

        otherwise = select(short & varies, limit, equations.values(chart.maximum)[0])
        return End(select(solved.status == OK, differentiable_root(excess, value), otherwise), status, *solved[:2])

    return end


def _solution(chart: Chart, equations: Equations, targets: Array, solved: Iterate) -> tuple[Array, ...]:
    """The x, multipliers, log likelihood and statistic of a solve.

    A failure gives finite ones, which cannot spoil a batch's gradient.
    """

    def numbers(chart: Chart, x: Array, multipliers: Array) -> tuple[Array, ...]:
        terms = chart.terms(x)
        return x, multipliers, terms.sum(), 2 * (chart.terms(chart.maximum) - terms).sum()

    if namespace(solved.status) is not np or solved.status != OK:
        zero = np.zeros(len(targets))
        unconstrained = solved._replace(x=fixed(chart.maximum), multipliers=zero, basis=np.outer(zero, zero))
        solved = select(solved.status == OK, solved, unconstrained)
    if not traced(solved.x):
        return numbers(chart, *solved[:2])
    slight, near = with_slight_weights(chart, equations, solved)
    return moving_as(
        numbers(fixed(chart), *solved[:2]), numbers(slight, *differentiable(slight, equations, targets, near))
    )
