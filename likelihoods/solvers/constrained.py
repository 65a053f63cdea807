"""The maximum under equalities and inequalities, by a search for the constraints that bind."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from likelihoods.arrays import (
    Array,
    Flag,
    Number,
    cond,
    divide,
    largest,
    namespace,
    pytree,
    select,
    traced,
    when,
    while_loop,
)
from likelihoods.parameterisations import Likelihood
from likelihoods.solvers.barrier_path import interior, reaches_edge, within_bounds
from likelihoods.solvers.equations import Equations, LinearEquations
from likelihoods.solvers.newton import INFEASIBLE, OK, UNCONVERGED, Effort, Iterate, newton
from likelihoods.solvers.system import common_scale, independent_combinations, rank
from likelihoods.solvers.targets import Target, without_round_off
from likelihoods.tolerances import FEASIBILITY, NEGLIGIBLE, RANK, RESIDUAL_FLOOR, ROUND_OFF


class Subproblem(NamedTuple):
    """The maximum with some of the constraints imposed as equalities."""

    solved: Iterate
    residual: Array
    """How far each constraint's value is below its target, relative to the terms that it adds up."""

    @classmethod
    def blank(cls, x: Array, count: int) -> "Subproblem":
        return cls(Iterate(x, np.zeros(count), np.zeros((count, count))), np.zeros(count))


@pytree
class ClearedEquations(LinearEquations):
    """Ratios, multiplied by the positive entry of x that `divisor` marks. Contradictory ones hold where it is zero."""

    divisor: Array

    def certificate(self, basis: Array, targets: Array) -> tuple[Flag, Array]:
        """Whether a combination of those in `basis` leaves that entry no positive value, and the combination."""
        rows = self.rows
        combination = without_round_off(-(basis @ rows @ self.divisor) @ basis, rows)
        row, round_off = combination @ rows, RANK * abs(combination)
        alone = (self.divisor | (abs(row) <= round_off @ abs(rows))).all() & (row @ self.divisor < -0.5)
        return alone & (combination @ targets >= -round_off @ abs(targets)), combination

    def limiting_residual(self, found: Subproblem, combination: Array) -> Array:
        """The residuals, with any that is 0/0 taken as that entry leaves zero and the imposed equations still hold."""
        leaving = self.divisor + combination @ self.rows
        undecided = (found.solved.x @ self.divisor == 0) & (abs(found.residual) <= FEASIBILITY)
        return found.residual - undecided * (self.rows @ leaving) / abs(self.rows).sum(axis=1)


def with_equalities(
    likelihood: Likelihood, equations: Equations, targets: Array, imposed: Array, start: Array
) -> Subproblem:
    """Solve with the `imposed` constraints as equalities, and without the others."""
    solve = partial(_on_best_face, likelihood, equations, targets, imposed, start)
    if not (isinstance(equations, ClearedEquations) and len(targets) > 1):
        return solve()
    basis = independent_combinations(interior(likelihood), equations.rows, imposed)[0]
    refuted, certificate = equations.certificate(basis, targets)
    found = when(~refuted, solve, Subproblem(Iterate(start, certificate, basis, 0, INFEASIBLE), np.zeros(len(targets))))
    return found._replace(residual=equations.limiting_residual(found, certificate))


def _on_best_face(
    likelihood: Likelihood, equations: Equations, targets: Array, imposed: Array, start: Array
) -> Subproblem:
    count, effort = len(targets), Effort.full(equations)
    first = Iterate(start, np.zeros(count), np.zeros((count, count)))
    if likelihood.bounds is None:
        return on_face(likelihood, equations, targets, imposed, first, effort)
    search = _TargetSearch(likelihood, equations, targets, imposed)
    # A face of inactive bounds can meet a target where there is no likelihood.
    curved = not (equations.linear or likelihood.inactive_bounds)
    solved = within_bounds(likelihood, equations, search.solve, search.accepts, first, effort, curved_target=curved)
    if likelihood.inactive_bounds:  # a constraint can then cost nothing, and round-off must not give that a sign
        size = abs(solved.multipliers) * abs(equations.linearise(solved.x)[1]).max(axis=1, initial=0)
        binding = (size > FEASIBILITY * likelihood.bounds.multipliers @ solved.x) | (solved.status != OK)
        solved = solved._replace(multipliers=solved.multipliers * binding)
    return Subproblem(solved, search.residual(solved.x))


def on_face(
    likelihood: Likelihood,
    equations: Equations,
    targets: Array,
    imposed: Array,
    start: Iterate,
    effort: Effort,
    tolerance: Number = FEASIBILITY,
) -> Subproblem:
    """The same on the face that `likelihood` is on."""
    values, jacobian = equations.linearise(start.x)
    basis, weight = independent_combinations(likelihood, jacobian, imposed)
    first = Iterate(start.x, start.multipliers, basis)
    if equations.linear:
        rows, offsets = likelihood.centred(jacobian, targets)
        solved = newton(likelihood, LinearEquations(rows), Target(offsets, abs(targets), None), first, effort)
    else:
        solved = newton(likelihood, equations, Target(targets, abs(targets), values), first, effort)

    values, jacobian = equations.linearise(solved.x)
    residual = _residual(targets, values, jacobian, solved.x, weight)

    def contradicted() -> tuple[Array, Array]:
        # The steps ignore a redundant constraint, which now either holds or contradicts the rest.
        redundant = rank(basis) < imposed.sum()
        if not equations.linear:  # curved ones may have been parallel only at the start
            redundant &= rank(independent_combinations(likelihood, jacobian, imposed)[0]) == rank(basis)
        certificate = (targets - values) * weight**2 * (abs(residual) > FEASIBILITY)
        return certificate, select(redundant, INFEASIBLE, UNCONVERGED)

    met = largest(abs(residual) * imposed) <= tolerance
    multipliers, status = cond(
        select(met, False, solved.status == OK), contradicted, lambda: (solved.multipliers, solved.status)
    )
    return Subproblem(Iterate(solved.x, multipliers, solved.basis, solved.steps, status), residual)


class _TargetSearch(NamedTuple):
    """Newton steps towards a `Target`, on whichever face of the likelihood its maximum lies."""

    likelihood: Likelihood
    equations: Equations
    targets: Array
    imposed: Array

    def solve(self, stage: Likelihood, relaxation: Number, first: Iterate, effort: Effort) -> Iterate:
        likelihood, equations, targets, imposed = self
        if stage is likelihood:
            return on_face(stage, equations, targets, imposed, first, effort).solved
        # A target that only a face can meet leaves a barrier no room, so it is approached from inside.
        aim = targets + relaxation * self._near_edge() * (equations.values(interior(likelihood).maximum) - targets)
        tolerance = select(relaxation > 0, effort.last_step**2, FEASIBILITY)
        solved = on_face(stage, equations, aim, imposed, first, effort, tolerance).solved
        if not equations.linear:
            # There is no certificate, but the likelihood is still falling when the aim runs out of digits.
            falling = (relaxation > 0) & (relaxation < ROUND_OFF) & (abs(solved.multipliers @ (aim - targets)) > 1e-4)
            return solved._replace(status=select(falling, INFEASIBLE, solved.status))

        def certified() -> tuple[Array, Array]:
            found = select(self._certifies(solved.multipliers, np.True_), INFEASIBLE, OK)
            # Right-censored likelihoods keep enough digits to do without a sharper one, so they need not compile it.
            if len(targets) < 2 or (traced(solved.x) and not likelihood.inactive_bounds):
                return solved.multipliers, found
            sharper = _growing_part(likelihood, equations.linearise(first.x)[1], imposed, first.x, solved)
            proved = self._certifies(sharper, np.True_)
            return select(proved, sharper, solved.multipliers), select(proved, INFEASIBLE, found)

        # An aim can stay feasible all the way to a target on the edge, but its multipliers then prove that to be so.
        relaxed = (relaxation > 0) & (solved.status == OK)
        multipliers, status = when(relaxed, certified, (solved.multipliers, solved.status))
        return solved._replace(multipliers=multipliers, status=status)

    def accepts(self, solved: Iterate, on_face: Array) -> Array:
        met = (abs(self.residual(solved.x)) * self.imposed <= FEASIBILITY).all()
        return select(solved.status == OK, met, self._certifies(solved.multipliers, on_face))

    def residual(self, x: Array) -> Array:
        values, jacobian = self.equations.linearise(x)
        return _residual(
            self.targets, values, jacobian, x, common_scale(interior(self.likelihood), jacobian, self.imposed)
        )

    def _centred(self) -> tuple[Array, Array]:
        return self.likelihood.centred(self.equations.linearise(self.likelihood.maximum)[1], self.targets)

    def _near_edge(self) -> Flag | bool:
        """Whether the target may need relaxing. With delayed entry a curve can meet any other aim by collapsing."""
        if self.likelihood.concave or not (self.equations.linear and len(self.targets)):
            return True
        (rows, offsets), everywhere, sides = self._centred(), interior(self.likelihood), 1.0 * self.imposed
        above, below = (everywhere.supremum(side @ rows) - side @ offsets for side in (sides, -sides))
        return (self.imposed.sum() > 1) | (above < 1e-3 * below) | (below < 1e-3 * above)

    def _certifies(self, certificate: Array, on_face: Flag) -> Flag:
        """Whether a certificate of infeasibility, from a face or from the barrier path, holds on every face."""
        if not self.equations.linear:
            return ~on_face
        likelihood, everywhere, size = self.likelihood, interior(self.likelihood), abs(self.targets)
        rows, offsets = self._centred()
        row, gap = certificate @ rows, offsets - rows @ likelihood.maximum
        # The edge can be met if the estimate is on it too, since only entries with bounds then have to vanish.
        past_estimate = certificate @ gap > abs(certificate) @ (1e-6 * abs(gap) + ROUND_OFF * size)
        if likelihood.inactive_bounds:
            past_estimate &= ~reaches_edge(likelihood, row)
        # Round-off could make a hazard's supremum infinite.
        row = row * (abs(row) > ROUND_OFF * abs(certificate) @ abs(rows))
        past_edge = certificate @ offsets - everywhere.supremum(row) > RANK * abs(certificate) @ size
        refuted = Target(offsets, size, None).certified_by(certificate, everywhere, rows, everywhere.maximum)
        return past_edge | (past_estimate & (refuted | ~on_face))


def _growing_part(likelihood: Likelihood, rows: Array, imposed: Array, before: Array, solved: Iterate) -> Array:
    """The multipliers less the part that stays finite, which spoils a certificate while the masses keep digits.

    What is left is constant on the entries that are not falling with the pseudo-counts.
    """
    rest = likelihood.face(solved.x * (abs(solved.x) > abs(before) / 2))
    basis, varying = independent_combinations(rest, rows, imposed)[0], rest.varying_part(rows)
    certificate = solved.multipliers - (basis @ varying) @ (solved.multipliers @ varying) @ basis
    return without_round_off(certificate, rows)


def _residual(targets: Array, values: Array, jacobian: Array, x: Array, weight: Array) -> Array:
    size = abs(jacobian) @ abs(x) + abs(targets)
    if len(targets) > 1:  # combining constraints spreads the round-off of the largest over them all
        size = size + RESIDUAL_FLOOR * divide((size * weight).max() * (weight > 0), weight)
    return divide(targets - values, size)


class _Search(NamedTuple):
    latest: Subproblem
    imposed: Array
    duals: Array
    """The best multipliers so far that have the signs that the inequalities require."""
    rounds: Array | int
    finished: Array


def with_inequalities(
    likelihood: Likelihood,
    equations: Equations,
    targets: Array,
    signs: Array,
    active: Array,
    start: Array,
    solve: Callable[[Array], Subproblem] | None = None,
) -> Subproblem:
    """Solve with each `active` value equal to its target (sign 0), at least it (+1) or at most it (−1).

    This is Lawson and Hanson's active-set method on the dual problem, which improves in every round. For a target other
    than the maximum, `solve` stands for `with_equalities`.
    """
    xp = namespace(start, targets, signs)
    index = np.arange(len(targets))

    def revise(search: _Search) -> _Search:
        latest = (
            solve(search.imposed) if solve else with_equalities(likelihood, equations, targets, search.imposed, start)
        )
        solved = latest.solved._replace(steps=latest.solved.steps + search.latest.solved.steps)
        met = solved.status == OK
        # Where the maximum is not unique a constraint can bind for free, and the sign of its round-off would cycle.
        worth = abs(solved.multipliers) * (abs(equations.linearise(solved.x)[1]) @ abs(solved.x) + abs(targets))
        free = (
            met & (signs * solved.multipliers < 0) & (worth < NEGLIGIBLE * xp.where(search.imposed, worth, 0.0).max())
        )
        solved = solved._replace(multipliers=solved.multipliers * ~free)

        # Move the duals towards the new multipliers, or along the certificate, until one would change sign.
        direction = solved.multipliers - met * search.duals
        room = xp.where(search.imposed & (signs * direction < 0), divide(-search.duals, direction), np.inf)
        release = (room.min() < select(met, 1.0, np.inf)) & (solved.status != UNCONVERGED)
        violation = signs * latest.residual * (active & ~search.imposed)
        impose = ~release & met & (violation.max() > FEASIBILITY)

        toggled = (index == select(release, room.argmin(), violation.argmax())) & (release | impose)
        duals = select(release, (search.duals + room.min() * direction) * ~toggled, solved.multipliers)
        return _Search(
            latest._replace(solved=solved),
            search.imposed ^ toggled,
            duals,
            search.rounds + 1,
            ~(release | impose),
        )

    zero = np.zeros(len(targets))
    search = while_loop(
        lambda search: ~search.finished & (search.rounds < 20 + 10 * len(targets)),
        revise,
        _Search(Subproblem.blank(start, len(targets)), active & (signs == 0), zero, 0, xp.zeros((), bool)),
    )
    solved, residual = search.latest
    status = select(search.finished, solved.status, UNCONVERGED)
    return Subproblem(solved._replace(status=status), residual * search.imposed)
