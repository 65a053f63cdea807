"""Running the structured solver on a problem, and trying again where a curved one needs it."""

import numpy as np

from likelihoods.arrays import Array, cond, namespace, select, traced
from likelihoods.inference.problem import Problem
from likelihoods.inference.restarts import other_starts
from likelihoods.solvers.equations import LinearEquations, RatioEquations, SmoothEquations
from likelihoods.solvers.structured import Solution, constrained_maximum, interval_ends
from likelihoods.status import Status


def best_solution(problem: Problem, targets: Array, signs: np.ndarray, active: Array, start: object) -> Solution:
    """The maximum with each `active` value equal to its target, or on the side of it that `signs` gives."""

    def attempt(problem: Problem, x: Array) -> Solution:
        return constrained_maximum(problem.chart, problem.equations, targets, signs if signs.any() else None, active, x)

    solution = attempt(problem, problem.starting_point(start))
    if traced(solution.status) or not isinstance(problem.equations, SmoothEquations):
        return solution
    if solution.status == Status.UNCONVERGED and problem.curved_in_masses:
        other = problem.in_hazards()
        solution = attempt(other, other.starting_point(start))
    with np.errstate(all="ignore"):
        starts = other_starts(problem, solution)
    return min([solution, *(attempt(problem, x) for x in starts)], key=_demerit)


def _demerit(solution: Solution) -> tuple[bool, float]:
    """Any curve that meets the hypothesis beats none. Among failures, the first stands."""
    return (False, solution.statistic) if solution.status == Status.OK else (True, 0)


def best_ends(problem: Problem, cutoff: Array) -> tuple[Array, Array]:
    """The ends of the interval of values whose statistic is at most `cutoff`, and whether they converged."""
    chart, equations = problem.chart, problem.equations
    unlimited = cutoff == np.inf
    limits = np.array([-np.inf, np.inf])
    if isinstance(equations, RatioEquations):
        # If the denominator may be zero, the ratio may be as large as it likes, of either sign.
        row = equations.denominators[0]
        both_signs = (chart.supremum(row) > 0) & (chart.supremum(-row) > 0)
        unlimited = unlimited | cond(both_signs, lambda: _cost_of_zero(problem, row) <= cutoff, lambda: np.False_)
    elif isinstance(equations, LinearEquations) and (traced(unlimited) or unlimited):
        row = equations.rows[0]
        limits = namespace(row, chart.maximum).array([-chart.supremum(-row), chart.supremum(row)])
    ends, statuses = interval_ends(chart, equations, select(unlimited, 1.0, cutoff))
    return select(unlimited, limits, ends) + problem.offsets[0], unlimited | (statuses == Status.OK).all()


def _cost_of_zero(problem: Problem, row: Array) -> Array:
    chart = problem.chart
    solution = constrained_maximum(
        chart, LinearEquations(row[None]), np.zeros(1), None, np.ones(1, bool), chart.maximum
    )
    return select(solution.status == Status.OK, solution.statistic, np.inf)
