"""Side constraints, which hold while the last of some equations is taken to an end of its interval."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from likelihoods.arrays import Array, append, divide, join, namespace, select, when
from likelihoods.parameterisations import Likelihood
from likelihoods.solvers.barrier_path import interior
from likelihoods.solvers.constrained import Subproblem, on_face, with_equalities, with_inequalities
from likelihoods.solvers.equations import Equations
from likelihoods.solvers.newton import INFEASIBLE, OK, UNCONVERGED, Effort, Iterate
from likelihoods.solvers.system import common_scale, independent_combinations
from likelihoods.solvers.targets import without_round_off
from likelihoods.tolerances import FEASIBILITY, RESIDUAL_FLOOR


class SideConstraints(NamedTuple):
    """As for `constrained_maximum`, with an entry for each equation."""

    targets: Array
    signs: Array | None
    active: Array


def level_basis(likelihood: Likelihood, jacobian: Array, imposed: Array) -> tuple[Array, Array]:
    """Combinations of the `imposed` rows and then the last row, unless they determine it.

    They come with the multipliers of the imposed rows that cancel as much as they can of the last.
    """
    last = np.arange(len(jacobian)) == len(jacobian) - 1
    basis = independent_combinations(likelihood, jacobian[:-1], imposed[:-1])[0]
    rows, own = basis @ likelihood.varying_part(jacobian[:-1]), likelihood.varying_part(jacobian[-1:])[0]
    weight, shares = common_scale(likelihood, jacobian, last), rows @ own
    free = abs(own - shares @ rows).max() * weight[-1] > FEASIBILITY
    return join([join([basis, 0 * basis[:, :1]]), (weight * free)[None]], axis=0), -shares @ basis


def relative_residual(equations: Equations, targets: Array, x: Array) -> Array:
    """How far each value is below its target, relative to the terms that it adds up."""
    values, jacobian = equations.linearise(x)
    floor = RESIDUAL_FLOOR * abs(jacobian).max(axis=1) * abs(x).max()
    return divide(targets - values, abs(jacobian) @ abs(x) + abs(targets) + floor)


def feasible_start(
    likelihood: Likelihood, equations: Equations, targets: Array, imposed: Array, start: Iterate, effort: Effort
) -> Iterate:
    """A start that meets the `imposed` constraints. From any other, steps could jam at the boundary before they did."""
    flat, targets = equations.flattened(targets, start.x)
    first = start._replace(multipliers=0 * start.multipliers)
    solved = on_face(likelihood, flat, targets, imposed, first, effort, np.inf).solved
    return select(solved.status == OK, solved._replace(status=UNCONVERGED), start)


def under_side_constraints(
    likelihood: Likelihood,
    equations: Equations,
    given: SideConstraints,
    cutoff: Array,
    search: Callable[[Iterate, Array], Iterate],
    side: Array,
) -> Iterate:
    """What `search` gives, from a start and the constraints to impose, when those are the ones that bind at the end.

    Divided by that of the function, the multipliers are the duals of "go furthest within the level", so the active-set
    method applies. A search that ends `INFEASIBLE`, at the edge of the function's range, gives them in that form.
    """
    flat, targets = equations.flattened(given.targets, likelihood.maximum)
    xp, last = namespace(likelihood.maximum, cutoff, targets, side), np.arange(len(targets)) == len(targets) - 1

    def subproblem(imposed: Array) -> Subproblem:
        first = with_equalities(likelihood, flat, targets, imposed, likelihood.maximum).solved
        first = first._replace(multipliers=first.multipliers * equations.scaling(first.x, likelihood.maximum))
        cost = 2 * (likelihood.terms(likelihood.maximum) - likelihood.terms(first.x)).sum()
        within = (first.status == OK) & (cost < cutoff)
        basis, cancelling = level_basis(interior(likelihood), equations.linearise(first.x)[1], imposed)
        # Where the constraints alone cost too much, their multipliers are the direction in which to release one.
        known = first._replace(
            multipliers=select(within, append(side * cancelling, 0.0), first.multipliers),
            status=select(first.status == UNCONVERGED, UNCONVERGED, INFEASIBLE),
        )
        solved = when(within & basis[-1].any(), lambda: search(first._replace(status=UNCONVERGED), imposed), known)
        scale = select(solved.status == OK, abs(solved.multipliers[-1]), 1.0)
        # A constraint that does not move the end has a multiplier of round-off, whose sign must not release it.
        weights = xp.where(last, 1.0 * within, divide(solved.multipliers, scale))
        duals = xp.where(last, solved.multipliers, without_round_off(weights, equations.linearise(solved.x)[1]))
        status = select(within & (solved.status == INFEASIBLE), OK, solved.status)
        return Subproblem(
            solved._replace(multipliers=duals, status=status), relative_residual(equations, given.targets, solved.x)
        )

    if given.signs is None:
        found = subproblem(given.active).solved
    else:
        constraints = given.targets, given.signs, given.active
        found = with_inequalities(likelihood, equations, *constraints, likelihood.maximum, subproblem).solved
    scale = abs(found.multipliers[-1])
    on_level = (scale > 0) & (scale < np.inf)
    return found._replace(
        multipliers=found.multipliers * xp.where(on_level & ~last, scale, 1.0),
        status=select(found.status == OK, select(on_level, OK, INFEASIBLE), UNCONVERGED),
    )
