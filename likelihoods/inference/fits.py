"""Maximum likelihood, with or without constraints."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from likelihoods.arrays import Array, Flag, all_true, any_true, fixed, join, namespace, select
from likelihoods.curves.curve import Curve
from likelihoods.data.sample import Source
from likelihoods.functionals.base import Constraint, Hypothesis, by_position
from likelihoods.inference.arguments import Samples, as_samples, model_of
from likelihoods.inference.hypotheses import (
    Given,
    Statement,
    constraints_of,
    given_constraints,
    lone_ordering,
    specified,
    state,
)
from likelihoods.inference.ordering import ordered_maximum
from likelihoods.inference.solving import best_solution
from likelihoods.models.nonparametric.support import Support, on_events
from likelihoods.models.problem import Problem
from likelihoods.models.protocol import Model
from likelihoods.solvers.fit import Fit, blank_unless_ok
from likelihoods.solvers.jaxopt_bridge import maximize_with_jaxopt
from likelihoods.solvers.objectives import PAIRED_FORMS, Penalty
from likelihoods.status import Status, StatusCode, nan_unless_ok, require, worst
from likelihoods.tolerances import FEASIBILITY

MAX_CONSTRAINTS = 2000


def maximize(
    data: Samples,
    *constraints: Hypothesis,
    form: str | None = None,
    solver: Any = "newton",
    start: Any = None,
    penalty: Penalty | None = None,
    support: Support = None,
    given: Given = None,
) -> Fit:
    """The curve of greatest likelihood among those that meet `constraints`.

    `form` is "f", "poisson" or "binomial": by default the constraints' own, and "f" when there is none.
    `start` is a curve, the form's parameters, or a JAX key for a random start; a list of samples takes
    a list of them. If no curve meets the constraints, `feasible` is false and the curve is NaN.

    `support` is where the curve may have mass: "anywhere", "events", or an array of times beside the events. By default
    it is "anywhere" if all the functionals are built in and bounded, and otherwise the event times.

    `given` is a list of constraints that are known to hold. They are imposed too, and their multipliers come last. If
    no curve meets them alone, that is an error.

    The default solver takes constraints, and starts from the closed form. `solver="lbfgs"` and jaxopt
    solvers' classes start from equal masses. They take no constraint, but do take a `penalty`, which is a
    function of the curve, and the forms "subsurvival" and "joint".

    >>> maximize(lk.parse("3+, 6, 2.2, 8+, 12"), lk.mean().equals(7.0)).curve.mass.round(4)
    array([0.3161, 0.317 , 0.3669])
    """
    model = model_of(data, "maximize")
    known = given_constraints(data, given, model.sample_count)
    if not (isinstance(solver, str) and solver == "newton"):
        if constraints or known or model.sample_count > 1 or not on_events(support):
            raise ValueError(f'constraints, several samples and `support` need solver="newton", not {solver!r}')
        (sample,) = as_samples(data, "maximize", (Source,))
        return maximize_with_jaxopt(sample, "f" if form is None else form, solver, start, penalty)
    if penalty is not None:
        fit = maximize(model.penalised(penalty), *constraints, form=form, start=start, support=support, given=known)
        return replace(fit, log_likelihood=fit.log_likelihood + select(fit.feasible, penalty(fit.parameters), 0.0))
    if form in PAIRED_FORMS:
        raise ValueError(f'form={form!r} needs solver="lbfgs"')
    if ordering := lone_ordering(constraints, known):
        if start is not None:
            raise ValueError(f"{ordering!r} takes no start: its maximum is found without one")
        return ordered_maximum(as_samples(data, repr(ordering)), ordering, form, support)[0]

    imposed = constraints_of(by_position(data, constraints), model.sample_count) + known
    model = specified(model, imposed, form, support, start)
    if not imposed and start is None and (unconstrained := model.unconstrained_fit()):
        return unconstrained
    fit = solve(model, state(model, imposed), start).fit
    if not known or (namespace(fit.status) is np and fit.feasible):
        return fit
    alone = solve(model, state(model, known)).fit if constraints else fit
    status = worst(fit.status, select(fit.feasible, Status.OK.value, require_met(known, alone.status)))
    return replace(fit, log_likelihood=nan_unless_ok(status - fit.status, fit.log_likelihood), status=status)


def require_met(given: Sequence[Constraint], status: StatusCode) -> StatusCode:
    """The status of side information, from that of the maximum under it."""

    def failure(what: str) -> Callable[[], str]:
        return lambda: f"{what} the side information, given=[{', '.join(map(repr, given))}]"

    return worst(
        status,
        require(status != Status.UNCONVERGED, Status.UNCONVERGED, failure("the Newton solver did not converge for")),
        require(status != Status.INFEASIBLE, Status.INVALID, failure("no curve on this `support` meets")),
    )


class Outcome(NamedTuple):
    """A fit, with what a test needs besides."""

    fit: Fit
    statistic: Array
    rank: Array | int
    problem: Problem
    on_boundary: Flag | bool
    """Whether the hypothesis holds a model's parameter on the edge of its domain."""
    x: Array


def solve(model: Model, statement: Statement, start: Any = None) -> Outcome:
    """Maximise with the structured Newton solver."""
    constraints = statement.imposed
    for problem in model.problems([each.functional for each in constraints]):
        if (count := sum(problem.sizes)) > MAX_CONSTRAINTS:
            raise ValueError(f"there are {count:,} constraints, which is past the limit of {MAX_CONSTRAINTS:,}")
        # The solver could not prove that a curved hypothesis is impossible, so it is spared those that plainly are.
        posed = constraints if problem.equations.flat else [_limited(each, problem.estimates) for each in constraints]
        targets, active, known = solver_targets(posed, problem)
        signs = signs_of(constraints, problem)
        solution = best_solution(problem, targets, signs, active, start)
        # Constraints that are redundant on the event times need not be so elsewhere.
        independent = namespace(solution.status) is np and solution.status == Status.OK
        independent = independent and (solution.rank == count or signs.any())
        if not problem.provisional or (independent and problem.suffices(solution.curves, solution.multipliers)):
            break
    # A quantile is two bounds. At the first event time no curve can move one of them, but none need.
    idle = np.False_
    if statement.tested != constraints:
        idle = (signs != 0) & (solution.multipliers == 0) & (solution.status == Status.OK)
    movable = (
        Status.OK if independent and model.sample_count == 1 and not any_true(signs) else problem.require_movable(idle)
    )
    status = worst(statement.status, problem.status, known, movable, solution.status)
    require(
        status != Status.UNCONVERGED,
        Status.UNCONVERGED,
        lambda: f"the Newton solver did not converge for {', '.join(map(repr, constraints))}",
    )
    impossible, multipliers = status == Status.INFEASIBLE, solution.multipliers
    if slopes := statement.slopes:
        sized = zip(constraints, problem.sizes, strict=True)
        multipliers = multipliers * join([slopes.get(each, 1.0) + np.zeros(size) for each, size in sized])
    parameters = solution.curves[0].coef
    fit = Fit(
        blank_unless_ok(status, problem.reported(solution.curves)),
        select(impossible, -np.inf, nan_unless_ok(status, solution.log_likelihood)),
        nan_unless_ok(status, multipliers),
        solution.steps + problem.steps,
        nan_unless_ok(status, solution.residual),
        status,
        parameters=parameters and {name: nan_unless_ok(status, each) for name, each in parameters.items()},
        is_global=np.True_
        if problem.is_concave
        else np.False_ | (known == Status.INFEASIBLE) | (impossible & problem.equations.flat),
    )
    statistic = select(impossible, np.inf, nan_unless_ok(status, solution.statistic))
    return Outcome(fit, statistic, solution.rank, problem, model.has_boundary and solution.on_boundary, solution.x)


def signs_of(constraints: Sequence[Constraint], problem: Problem) -> np.ndarray:
    return np.array([constraint.sign for constraint in constraints], int).repeat(problem.sizes)


def _values(constraints: Sequence[Constraint], sizes: Sequence[int]) -> Array:
    """The hypothesised value of each number that the constraints' functionals give."""
    parts = []
    for constraint, size in zip(constraints, sizes, strict=True):
        if constraint.value.shape not in ((), (size,)):
            raise ValueError(
                f"{constraint.functional!r} has {size} value{'s' * (size != 1)}, "
                f"but the hypothesis has length {len(constraint.value)}"
            )
        parts.append(constraint.value + np.zeros(size))
    return join(parts or [np.zeros(0)])


def _limited(constraint: Constraint, curves: Sequence[Curve]) -> Constraint:
    """`constraint`, with an infinity for each value that lies beyond its functional's `limits`."""
    (low, high), value = constraint.functional.limits(fixed(curves)), constraint.value
    if value.shape not in ((), np.shape(low)) and np.ndim(low):  # that is refused later
        return constraint
    xp = namespace(value, low, high)
    margin = FEASIBILITY * xp.nan_to_num(abs(value))
    return replace(
        constraint, value=xp.where(value + margin < low, -np.inf, xp.where(value - margin > high, np.inf, value))
    )


def solver_targets(constraints: Sequence[Constraint], problem: Problem) -> tuple[Array, Array, StatusCode]:
    """The solver's targets, which of them it needs, and the status of the rest: those with an infinity."""
    values, offsets = _values(constraints, problem.sizes), problem.offsets
    xp = namespace(values, offsets)
    finite = xp.isfinite(values) & xp.isfinite(offsets)
    if xp is np and all_true(finite):
        return values - offsets, finite, Status.OK
    holds = (values == offsets) | (signs_of(constraints, problem) == xp.where(offsets > values, 1, -1))
    status = select((finite | holds).all(), Status.OK.value, Status.INFEASIBLE.value)
    targets = xp.where(finite, values, 0.0) - xp.where(finite, offsets, 0.0)
    return targets, finite, select(xp.isnan(values).any(), Status.INVALID.value, status)
