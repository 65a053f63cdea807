"""Running the solver on a problem: for a constrained maximum, and for the ends of an interval."""

from functools import partial
from typing import NamedTuple

import numpy as np

from likelihoods.arrays import (
    Array,
    Flag,
    Number,
    any_true,
    append,
    fixed,
    join,
    namespace,
    repeat,
    select,
    traced,
    when,
)
from likelihoods.models.problem import Problem
from likelihoods.parameterisations import Likelihood
from likelihoods.solvers.barrier_path import interior
from likelihoods.solvers.ends import End, interval_ends
from likelihoods.solvers.equations import LinearEquations, RatioEquations
from likelihoods.solvers.roots import profile_limit
from likelihoods.solvers.side_constraints import SideConstraints
from likelihoods.solvers.structured import Solution, constrained_maximum
from likelihoods.status import Status, StatusCode, require, worst
from likelihoods.tolerances import SAME_STATISTIC


def best_solution(problem: Problem, targets: Array, signs: np.ndarray, active: Array, start: object) -> Solution:
    """The maximum with each `active` value equal to its target, or on the side of it that `signs` gives."""
    starts = problem.starts(targets, signs, active) if start is None else [problem.starting_point(start)]
    if isinstance(starts, Solution):
        return starts
    first, *others = starts
    posed = problem.likelihood, problem.equations, targets, signs if any_true(signs) else None, active
    found = constrained_maximum(*posed, first, namespace(*others).stack(others) if others else None)
    if isinstance(problem.equations, RatioEquations) and any_true(signs):
        one_sided = _require_one_side(*fixed((problem.likelihood, problem.equations, active & (signs != 0), found)))
        return found._replace(status=worst(found.status, one_sided))
    return found


def _require_one_side(likelihood: Likelihood, ratios: RatioEquations, bounded: Array, found: Solution) -> StatusCode:
    """A bound on a ratio is solved on the estimate's side of its pole. Refuse if the other side may be likelier."""
    denominators, rows = LinearEquations(ratios.denominators), np.arange(len(bounded))
    statistic = select(found.status == Status.INFEASIBLE, np.inf, found.statistic)

    def crosses(row: int, crossed: Flag) -> Flag:
        def likelier() -> Flag:
            pole = constrained_maximum(
                likelihood, denominators, -ratios.constants, None, rows == row, likelihood.maximum
            )
            return (pole.status == Status.OK) & (pole.statistic < statistic)

        may = (bounded & (rows == row)).any() & _may_change_sign(likelihood, ratios, row)
        return crossed | when(may, likelier, np.False_)

    none: Flag = np.False_
    return require(
        ~repeat(len(rows), crosses, none, likelihood, ratios, statistic),
        Status.UNIDENTIFIED,
        lambda: (
            "the denominator of a bounded ratio may have either sign, which turns the bound round: multiply it out, "
            "as in `(f - c * g).at_most(0)`, or use `equals`"
        ),
    )


def _may_change_sign(likelihood: Likelihood, ratios: RatioEquations, row: int) -> Flag:
    xp, everywhere = namespace(ratios.denominators, row), interior(likelihood)
    denominator, zero = xp.asarray(ratios.denominators)[row], -xp.asarray(ratios.constants)[row]
    return (everywhere.supremum(denominator) > zero) & (everywhere.supremum(-denominator) > -zero)


class Ends(NamedTuple):
    low: Array
    high: Array
    converged: Array
    connected: Flag
    maxima: End | None
    """The constrained maxima at the ends, where those are all that was solved for."""


def best_ends(problem: Problem, cutoff: Array, held: SideConstraints | None = None) -> Ends:
    """The hull of the last equation's values whose statistic is at most `cutoff`, with the others `held`."""
    likelihood, equations, everywhere = problem.likelihood, problem.equations, interior(problem.likelihood)
    unlimited, connected = cutoff == np.inf, np.True_
    limits = np.array([-np.inf, np.inf])
    if isinstance(equations, RatioEquations):
        # If the denominator may be zero, the ratio may be as large as it likes, of either sign.
        both_signs = _may_change_sign(likelihood, equations, -1)
        pole, every = when(
            both_signs, lambda: _accepts_pole(*fixed((likelihood, equations, held, cutoff))), np.zeros(2, bool)
        )
        unlimited, connected = unlimited | pole, unlimited | every | ~pole
    elif isinstance(equations, LinearEquations) and (traced(unlimited) or unlimited):
        row = equations.rows[-1]
        limits = namespace(row, likelihood.maximum).array([-everywhere.supremum(-row), everywhere.supremum(row)])
    level = select(unlimited, 1.0, cutoff)
    around = partial(_tested_ends, problem) if likelihood.profiled else partial(interval_ends, likelihood, equations)
    ends = around(level, held, None)
    values, converged = ends.value, (ends.status == Status.OK).all()
    connected &= ~(ends.multipliers[:, -1] == -np.inf).any()  # the values about a pole are accepted, and seldom all
    if others := [x for x in problem.other_maxima(level) if not values[0] <= equations.values(x)[-1] <= values[1]]:
        pieces = [around(level, held, start) for start in others]
        lows, highs = np.sort([values, *(piece.value for piece in pieces)], axis=0).T
        values, connected = np.array([lows[0], highs[-1]]), connected & (lows[1:] <= highs[:-1]).all()
        converged &= all((piece.status == Status.OK).all() for piece in pieces)
    low, high = select(unlimited, limits, values) + problem.offsets[-1]
    return Ends(low, high, unlimited | converged, connected, None if traced(unlimited) or unlimited else ends)


def _tested_ends(problem: Problem, cutoff: Array, held: SideConstraints | None, start: Array | None) -> End:
    """`interval_ends`, each checked by the test. Where that goes further, or the steps failed, the end is its root."""
    likelihood, equations = problem.likelihood, problem.equations
    ends, error = interval_ends(likelihood, equations, cutoff, held, start), problem.variances()[-1:] ** 0.5

    def maximum(targets: Array, signs: Array | None, active: Array) -> Solution:
        return best_solution(problem, targets, np.zeros(len(targets), int) if signs is None else signs, active, None)

    def statistic(values: Array) -> float:
        found = maximum(*_with_last(held, values[0]))
        require(found.status != Status.UNCONVERGED, Status.UNCONVERGED, lambda: "an interval's test did not converge")
        return float(found.statistic) if found.status == Status.OK else np.nan

    if start is None:
        start = likelihood.maximum if held is None else maximum(*held).x
    centre = equations.values(start)[-1:]

    def end(side: int, value: Array, status: StatusCode) -> Array:
        reached = status == Status.OK and side * (value - centre[0]) >= 0
        if reached and (np.isinf(value) or len(start) == 1):
            return value
        tested = maximum(*_with_last(held, value)) if reached else None
        if tested and not (tested.status == Status.OK and tested.statistic < cutoff - SAME_STATISTIC):
            return value
        inside, ray = value[None] if reached else centre, side * error / (10 if reached else 1)
        return (inside + ray * profile_limit(statistic, inside, ray, float(cutoff)))[0]

    return ends._replace(value=np.array(list(map(end, (-1, 1), *ends[:2]))), status=np.full(2, Status.OK))


def _with_last(held: SideConstraints | None, value: Number) -> SideConstraints:
    """`held`, and the last equation at `value`."""
    targets, signs, active = held or SideConstraints(np.zeros(1), None, np.zeros(1, bool))
    return SideConstraints(append(targets[:-1], value), signs, append(active[:-1], True))


def _accepts_pole(
    likelihood: Likelihood, equations: RatioEquations, held: SideConstraints | None, cutoff: Array
) -> Array:
    """Whether the last denominator may be zero; and whether its numerator may be too, so that any ratio is accepted."""
    numerators, denominators, constants, intercepts = vars(equations).values()
    parts = RatioEquations(
        join([numerators[:-1], denominators[-1:], numerators[-1:]], axis=0),
        join([denominators[:-1], 0 * denominators[-1:], 0 * denominators[-1:]], axis=0),
        join([constants[:-1], np.ones(2)]),
        join([intercepts[:-1], constants[-1:], intercepts[-1:]]),
    )
    targets, signs, active = _with_last(held, 0.0)

    def test(both: int, accepted: Array) -> Array:
        posed = append(targets, 0.0), None if signs is None else append(signs, 0), append(active, both == 1)
        found = constrained_maximum(likelihood, parts, *posed, likelihood.maximum)
        return accepted | ((np.arange(2) == both) & (found.status == Status.OK) & (found.statistic <= cutoff))

    return repeat(2, test, np.zeros(2, bool), likelihood, parts, targets, cutoff)
