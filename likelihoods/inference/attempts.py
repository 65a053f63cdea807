"""Running the structured solver on a problem, and trying again where a curved one needs it."""

import numpy as np

from likelihoods.arrays import Array, cond, namespace, select, traced
from likelihoods.inference.problem import Problem
from likelihoods.solvers.equations import LinearEquations, RatioEquations
from likelihoods.solvers.structured import Solution, constrained_maximum, interval_ends
from likelihoods.status import Status


def best_solution(problem: Problem, targets: Array, signs: np.ndarray, active: Array, start: object) -> Solution:
    """The maximum with each `active` value equal to its target, or on the side of it that `signs` gives."""

    def attempt(problem: Problem) -> Solution:
        x = problem.starting_point(start)
        return constrained_maximum(problem.chart, problem.equations, targets, signs if signs.any() else None, active, x)

    solution = attempt(problem)
    if not traced(solution.status) and solution.status == Status.UNCONVERGED and problem.curved_in_masses:
        return attempt(problem.in_hazards())
    return solution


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
