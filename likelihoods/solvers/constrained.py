"""The maximum under equalities and inequalities, by a search for the constraints that bind."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from likelihoods.arrays import Array, cond, divide, namespace, select, traced, when, while_loop
from likelihoods.parameterisations import Likelihood
from likelihoods.solvers.barrier_path import reaches_edge, whole, within_bounds
from likelihoods.solvers.equations import Equations, LinearEquations
from likelihoods.solvers.newton import INFEASIBLE, OK, UNCONVERGED, Effort, Iterate, newton
from likelihoods.solvers.shortcuts import short_cut
from likelihoods.solvers.system import common_scale, independent_combinations, rank
from likelihoods.solvers.targets import Target, without_round_off
from likelihoods.tolerances import FEASIBILITY, NEGLIGIBLE, RANK, ROUND_OFF


class Attempt(NamedTuple):
    """The maximum with some of the constraints imposed as equalities."""

    solved: Iterate
    shortfall: Array
    """How far each constraint's value is below its target, relative to the terms that it adds up."""


def with_equalities(
    likelihood: Likelihood, equations: Equations, targets: Array, imposed: Array, start: Array
) -> Attempt:
    """Solve with the `imposed` constraints as equalities, and without the others."""
    linear = isinstance(equations, LinearEquations)
    coefficients: Array = equations.rows if isinstance(equations, LinearEquations) else None
    alone = linear and namespace(start, coefficients, targets, imposed) is np and imposed.tolist() == [True]
    found = alone and start is likelihood.maximum and short_cut(likelihood, coefficients[0], targets[0])
    if found and likelihood.bounds is None:
        return Attempt(found[0], np.array(found[1:]))
    everywhere = whole(likelihood)

    def solve(stage: Likelihood, nudge: Array, first: Iterate, effort: Effort) -> Iterate:
        if stage is likelihood:
            return found[0] if found else _on_face(stage, equations, targets, imposed, first, effort, FEASIBILITY)
        # A target that only a face can meet leaves a barrier no room, so it is approached from inside.
        aim = targets + nudge * cramped() * (equations.values(everywhere.maximum) - targets)
        solved = _on_face(
            stage, equations, aim, imposed, first, effort, select(nudge > 0, effort.last_step**2, FEASIBILITY)
        )
        # Right-censored likelihoods keep enough digits to do without a sharper proof, so they need not compile it.
        if linear and len(targets) > 1 and (likelihood.loose or not traced(solved.x)):
            solved = when((nudge > 0) & (solved.status == OK), partial(sharpened, first.x, solved), solved)
        # An aim can stay feasible all the way to a target on the edge, but its multipliers then prove that to be so.
        proved = when(linear & (nudge > 0) & (solved.status == OK), lambda: refutes(solved, np.True_), np.False_)
        if not linear:  # there is no proof, but the likelihood is then still falling when the aim runs out of digits
            proved = (nudge > 0) & (nudge < ROUND_OFF) & (abs(solved.multipliers @ (aim - targets)) > 1e-4)
        return solved._replace(status=select(proved, INFEASIBLE, solved.status))

    def cramped() -> Array:
        # With delayed entry a curve can meet any aim but the target by collapsing, so keep to a target that has room.
        if likelihood.concave or not linear:
            return True
        rows, offsets = likelihood.centred(coefficients, targets)
        above, below = (everywhere.supremum(side @ rows) - side @ offsets for side in (1.0 * imposed, -1.0 * imposed))
        return (imposed.sum() > 1) | (above < 1e-3 * below) | (below < 1e-3 * above)

    def sharpened(before: Array, solved: Iterate) -> Iterate:
        proof = _growing_part(likelihood, coefficients, imposed, before, solved)
        sharp = solved._replace(multipliers=proof, status=INFEASIBLE)
        return select(refutes(sharp, np.True_), sharp, solved)

    def stands(solved: Iterate, on_face: Array) -> Array:
        return select(
            solved.status == OK, (abs(shortfall(solved.x)) * imposed <= FEASIBILITY).all(), refutes(solved, on_face)
        )

    def shortfall(x: Array) -> Array:
        values, jacobian = equations.linearise(x)
        return _shortfall(targets, values, jacobian, x, common_scale(everywhere, jacobian, imposed))

    def refutes(solved: Iterate, on_face: Array) -> Array:
        if not linear:
            return ~on_face
        proof, (rows, offsets) = solved.multipliers, likelihood.centred(coefficients, targets)
        # The edge can be met if the estimate is on it too, since only entries with bounds then have to vanish.
        gap = offsets - rows @ likelihood.maximum
        past_estimate = proof @ gap > abs(proof) @ (1e-6 * abs(gap) + ROUND_OFF * abs(targets))
        if likelihood.loose:
            past_estimate &= ~reaches_edge(likelihood, proof @ rows)
        row = proof @ rows
        row = row * (abs(row) > ROUND_OFF * abs(proof) @ abs(rows))  # round-off could make a hazard's supremum infinite
        past_edge = proof @ offsets - everywhere.supremum(row) > RANK * abs(proof) @ abs(targets)
        refuted = Target(offsets, abs(targets), None).refuted_by(proof, everywhere, rows, everywhere.maximum)
        return past_edge | (past_estimate & (refuted | ~on_face))

    zero = np.zeros(len(targets))
    first = Iterate(start, zero, np.outer(zero, zero))
    solved = within_bounds(likelihood, equations, solve, stands, first, Effort.full(equations))
    if (
        likelihood.bounds and likelihood.loose
    ):  # a constraint can then cost nothing, and round-off must not give that a sign
        pull = abs(solved.multipliers) * abs(equations.linearise(solved.x)[1]).max(axis=1, initial=0)
        priced = (pull > FEASIBILITY * likelihood.bounds.price @ solved.x) | (solved.status != OK)
        solved = solved._replace(multipliers=solved.multipliers * priced)
    return Attempt(solved, shortfall(solved.x))


def _growing_part(likelihood: Likelihood, rows: Array, imposed: Array, before: Array, solved: Iterate) -> Array:
    """The multipliers less the part that stays finite, which would spoil a proof until the masses lost their digits.

    What is left is constant on the entries that are not falling with the pseudo-counts.
    """
    rest = likelihood.face(solved.x * (abs(solved.x) > abs(before) / 2))
    basis, varying = independent_combinations(rest, rows, imposed)[0], rest.varying_part(rows)
    proof = solved.multipliers - (basis @ varying) @ (solved.multipliers @ varying) @ basis
    return without_round_off(proof, rows)


def _on_face(
    likelihood: Likelihood,
    equations: Equations,
    targets: Array,
    imposed: Array,
    start: Iterate,
    effort: Effort,
    met: Array,
) -> Iterate:
    values, jacobian = equations.linearise(start.x)
    basis, weight = independent_combinations(likelihood, jacobian, imposed)
    first = start._replace(basis=basis)
    if isinstance(equations, LinearEquations):
        rows, offsets = likelihood.centred(jacobian, targets)
        solved = newton(likelihood, LinearEquations(rows), Target(offsets, abs(targets), None), first, effort)
    else:
        solved = newton(likelihood, equations, Target(targets, abs(targets), values), first, effort)

    values, jacobian = equations.linearise(solved.x)
    shortfall = _shortfall(targets, values, jacobian, solved.x, weight)

    def contradicted() -> Iterate:
        # The steps ignore a redundant constraint, which now either holds or contradicts the rest.
        redundant = rank(basis) < imposed.sum()
        if not isinstance(equations, LinearEquations):  # curved ones may have been parallel only at the start
            redundant &= rank(independent_combinations(likelihood, jacobian, imposed)[0]) == rank(basis)
        proof = (targets - values) * weight**2 * (abs(shortfall) > FEASIBILITY)
        return solved._replace(multipliers=proof, status=select(redundant, INFEASIBLE, UNCONVERGED))

    unmet = (solved.status == OK) & ~(abs(shortfall) * imposed <= met).all()
    return cond(unmet, contradicted, lambda: solved)


def _shortfall(targets: Array, values: Array, jacobian: Array, x: Array, weight: Array) -> Array:
    size = abs(jacobian) @ abs(x) + abs(targets)
    if len(targets) > 1:  # combining constraints spreads the round-off of the largest over them all
        size = size + 1e-4 * divide((size * weight).max() * (weight > 0), weight)
    return divide(targets - values, size)


class _Search(NamedTuple):
    attempt: Attempt
    imposed: Array
    duals: Array
    """The best multipliers so far that have the signs that the inequalities require."""
    rounds: Array
    finished: Array


def with_inequalities(
    likelihood: Likelihood,
    equations: Equations,
    targets: Array,
    signs: Array,
    active: Array,
    start: Array,
    solve: Callable[[Array], Attempt] | None = None,
) -> Attempt:
    """Solve with each `active` value equal to its target (sign 0), at least it (+1) or at most it (−1).

    This is Lawson and Hanson's active-set method on the dual problem, which improves in every round. For a target other
    than the maximum, `solve` stands for `with_equalities`.
    """
    xp = namespace(start, targets, signs)
    index = np.arange(len(targets))

    def revise(search: _Search) -> _Search:
        attempt = (
            solve(search.imposed) if solve else with_equalities(likelihood, equations, targets, search.imposed, start)
        )
        solved = attempt.solved._replace(steps=attempt.solved.steps + search.attempt.solved.steps)
        met = solved.status == OK
        # Where the maximum is not unique a constraint can bind for free, and the sign of its round-off would cycle.
        worth = abs(solved.multipliers) * (abs(equations.linearise(solved.x)[1]) @ abs(solved.x) + abs(targets))
        free = (
            met & (signs * solved.multipliers < 0) & (worth < NEGLIGIBLE * xp.where(search.imposed, worth, 0.0).max())
        )
        solved = solved._replace(multipliers=solved.multipliers * ~free)

        # Move the duals towards the new multipliers, or along the proof, until one would change sign.
        direction = solved.multipliers - met * search.duals
        room = xp.where(search.imposed & (signs * direction < 0), divide(-search.duals, direction), np.inf)
        release = (room.min() < select(met, 1.0, np.inf)) & (solved.status != UNCONVERGED)
        violation = signs * attempt.shortfall * (active & ~search.imposed)
        impose = ~release & met & (violation.max() > FEASIBILITY)

        toggled = (index == select(release, room.argmin(), violation.argmax())) & (release | impose)
        duals = select(release, (search.duals + room.min() * direction) * ~toggled, solved.multipliers)
        return _Search(
            attempt._replace(solved=solved),
            search.imposed ^ toggled,
            duals,
            search.rounds + 1,
            ~(release | impose),
        )

    zero = np.zeros(len(targets))
    nothing = Attempt(Iterate(start, zero, np.outer(zero, zero)), zero)
    search = while_loop(
        lambda search: ~search.finished & (search.rounds < 20 + 10 * len(targets)),
        revise,
        _Search(nothing, active & (signs == 0), zero, 0, np.False_),
    )
    solved, shortfall = search.attempt
    status = select(search.finished, solved.status, UNCONVERGED)
    return Attempt(solved._replace(status=status), shortfall * search.imposed)
