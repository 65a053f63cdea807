"""Running the structured solver on a problem, and trying again where a curved one needs it."""

import numpy as np

from likelihoods.arrays import Array, any_true, append, cond, join, namespace, select, traced
from likelihoods.models.problem import Problem
from likelihoods.parameterisations import Likelihood
from likelihoods.solvers.barrier_path import whole
from likelihoods.solvers.ends import End, end_finder, interval_ends
from likelihoods.solvers.equations import LinearEquations, RatioEquations, SmoothEquations
from likelihoods.solvers.held import Held
from likelihoods.solvers.structured import Solution, constrained_maximum
from likelihoods.status import Status


def best_solution(problem: Problem, targets: Array, signs: np.ndarray, active: Array, start: object) -> Solution:
    """The maximum with each `active` value equal to its target, or on the side of it that `signs` gives."""

    def attempt(problem: Problem, x: Array) -> Solution:
        return constrained_maximum(
            problem.likelihood, problem.equations, targets, signs if any_true(signs) else None, active, x
        )

    solution = attempt(problem, problem.starting_point(start))
    if traced(solution.status):
        return solution
    if solution.status == Status.UNCONVERGED and (other := problem.in_hazards()):
        solution = attempt(other, other.starting_point(start))
        solution = solution._replace(x=other.__class__.point(problem, solution.curves))
    with np.errstate(all="ignore"):
        starts = problem.starts(solution.curves, solution.multipliers, solution.status)
    return min([solution, *(attempt(problem, x) for x in starts)], key=_demerit)


def _demerit(solution: Solution) -> tuple[bool, float]:
    """Any curve that meets the hypothesis beats none. Among failures, the first stands."""
    return (False, solution.statistic) if solution.status == Status.OK else (True, 0)


def best_ends(problem: Problem, cutoff: Array, held: Held | None = None) -> tuple[Array, Array, End | None]:
    """The ends of the interval of values whose statistic is at most `cutoff`, and whether they converged.

    They are those of the last equation, with the others `held`.
    Where they are all that was solved for, the maxima there come too.
    """
    likelihood, equations, everywhere = problem.likelihood, problem.equations, whole(problem.likelihood)
    unlimited = cutoff == np.inf
    limits = np.array([-np.inf, np.inf])
    if isinstance(equations, RatioEquations):
        # If the denominator may be zero, the ratio may be as large as it likes, of either sign.
        row, zero = equations.denominators[-1], -equations.constants[-1]
        both_signs = (everywhere.supremum(row) > zero) & (everywhere.supremum(-row) > -zero)
        unlimited = unlimited | cond(
            both_signs, lambda: _cost_of_pole(likelihood, equations, held) <= cutoff, lambda: np.False_
        )
    elif isinstance(equations, LinearEquations) and (traced(unlimited) or unlimited):
        row = equations.rows[-1]
        limits = namespace(row, likelihood.maximum).array([-everywhere.supremum(-row), everywhere.supremum(row)])
    elif isinstance(equations, SmoothEquations) and not (traced(likelihood, equations, cutoff) or unlimited):
        return *_furthest_ends(problem, cutoff, held), None
    ends = interval_ends(likelihood, equations, select(unlimited, 1.0, cutoff), held)
    converged = unlimited | (ends.status == Status.OK).all()
    return (
        select(unlimited, limits, ends.value) + problem.offsets[-1],
        converged,
        None if traced(unlimited) or unlimited else ends,
    )


@np.errstate(all="ignore")
def _furthest_ends(problem: Problem, cutoff: Array, held: Held | None) -> tuple[Array, Array]:
    """`best_ends` of a curved functional, each of whose ends may be only a local extreme."""
    likelihood, end = problem.likelihood, end_finder(problem.likelihood, problem.equations, cutoff, held)

    def furthest(side: float) -> tuple[Array, Array]:
        best = end(side, likelihood.maximum)
        if best.status != Status.OK or np.isinf(best.value):
            return best[:2]
        starts = problem.starts(likelihood.curves(best.x), best.multipliers, best.status)
        for x in starts and [likelihood.maximum, *starts]:
            # A likelier curve with the same value can go further.
            rival = constrained_maximum(likelihood, problem.equations, *_with_last(held, best.value), x)
            if rival.status == Status.OK and rival.statistic < cutoff * (1 - 1e-9):
                further = end(side, rival.x)
                best = select(further.status == Status.OK and side * (further.value - best.value) > 0, further, best)
        return best[:2]

    ends, statuses = zip(furthest(-1.0), furthest(1.0), strict=True)
    return np.array(ends), (np.array(statuses) == Status.OK).all()


def _with_last(held: Held | None, value: Array) -> Held:
    """`held`, and the last equation at `value`."""
    targets, signs, active = held or Held(np.zeros(1), None, np.zeros(1, bool))
    return Held(append(targets[:-1], value), signs, append(active[:-1], True))


def _cost_of_pole(likelihood: Likelihood, equations: RatioEquations, held: Held | None) -> Array:
    """The statistic for a denominator of zero in the last equation."""
    numerators, denominators, constants, intercepts = vars(equations).values()
    denominator = RatioEquations(
        join([numerators[:-1], denominators[-1:]], axis=0),
        join([denominators[:-1], 0 * denominators[-1:]], axis=0),
        append(constants[:-1], 1.0),
        append(intercepts[:-1], constants[-1]),
    )
    solution = constrained_maximum(likelihood, denominator, *_with_last(held, 0.0), likelihood.maximum)
    return select(solution.status == Status.OK, solution.statistic, np.inf)
