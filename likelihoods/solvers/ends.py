"""The ends of an interval, each by Newton steps whose target is the level."""

from functools import partial
from typing import NamedTuple

import jax
import numpy as np

from likelihoods.arrays import Array, Flag, Number, append, divide, fixed, join, namespace, repeat, select, traced, when
from likelihoods.parameterisations import Likelihood
from likelihoods.solvers.barrier_path import at_supremum, can_gain, interior, within_bounds
from likelihoods.solvers.constrained import Subproblem
from likelihoods.solvers.equations import Equations, LinearEquations
from likelihoods.solvers.implicit import differentiable_root
from likelihoods.solvers.multistart import is_concave, multistart
from likelihoods.solvers.newton import INFEASIBLE, OK, UNCONVERGED, Effort, Iterate, newton
from likelihoods.solvers.probes import Outcome
from likelihoods.solvers.side_constraints import (
    SideConstraints,
    feasible_start,
    level_basis,
    relative_residual,
    under_side_constraints,
)
from likelihoods.solvers.structured import compiled_if_traced, with_derivatives
from likelihoods.solvers.system import independent_combinations, variances
from likelihoods.solvers.targets import Level
from likelihoods.tolerances import FEASIBILITY, HALF_DIGITS, PERTURBATION, RANK, ROUND_OFF, VANISHING

HALVINGS = 40


class End(NamedTuple):
    """An end of an interval, and the constrained maximum there."""

    value: Array
    status: Array
    x: Array
    multipliers: Array


@compiled_if_traced
def interval_ends(
    likelihood: Likelihood,
    equations: Equations,
    cutoff: Array,
    given: SideConstraints | None = None,
    start: Array | None = None,
) -> End:
    """The least and greatest values of the last equation whose statistic is at most `cutoff`, on a leading axis.

    The search for each begins at the maximum, or at another `start` within that contour.
    """
    fixed_likelihood, fixed_equations, fixed_given, fixed_cutoff = fixed((likelihood, equations, given, cutoff))
    search = _LevelSearch.of(fixed_likelihood, fixed_equations, fixed_cutoff, fixed_given and fixed_given.targets)
    start, count = fixed_likelihood.maximum if start is None else fixed(start), len(search.jacobian)
    blank = Subproblem.blank(start, count).solved

    def local_end(side: Array, start: Array) -> Iterate:
        if fixed_given is not None:

            def run(first: Iterate, imposed: Array) -> Iterate:
                x = select((start == fixed_likelihood.maximum).all(), first.x, start)
                return search.run(side, first._replace(x=x), imposed)

            return under_side_constraints(fixed_likelihood, fixed_equations, fixed_given, fixed_cutoff, run, side)
        first = blank._replace(x=start)
        if equations.linear or is_concave(likelihood, equations):
            return search.run(side, first, None)
        pole = first._replace(multipliers=np.full(1, -np.inf), status=INFEASIBLE)
        solved = when(~search.across_pole(start), lambda: search.run(side, first, None), pole)
        return select(search.across_pole(solved.x), pole, solved)

    def judge(side: Array, solved: Iterate) -> Outcome:
        """An end at the edge of the function's range is as good as any, and one at infinity cannot be beaten."""
        unbounded, on_level = abs(solved.multipliers[-1]) == np.inf, solved.status == OK
        loss = select(unbounded, -np.inf, -side * divide(fixed_equations.values(solved.x)[-1], search.error))
        outwards = divide(side * (np.arange(count) == count - 1), search.error)
        x, multipliers = select(on_level, solved[:2], (start, outwards))
        final = unbounded | ((solved.status == INFEASIBLE) & equations.flat)
        status = select(solved.status == UNCONVERGED, UNCONVERGED, OK)
        return Outcome(loss, x, multipliers, fixed_cutoff, status, final)

    def end(side: Array) -> End:
        def search_from(x: Array) -> Subproblem:
            return Subproblem(local_end(side, x), np.zeros(count))

        solved = multistart(fixed_likelihood, fixed_equations, search_from, partial(judge, side), start).solved
        varies = solved.basis.any() | likelihood.inactive_bounds | (given is not None)
        values = equations.values(select(varies, solved.x, fixed_likelihood.maximum))
        # The level is out of reach when the function's whole range on this side lies within it.
        short, value = solved.status == INFEASIBLE, values[-1]
        zero = (RANK**2 if likelihood.inactive_bounds else 1e3 * VANISHING) * search.error
        limit = value * (abs(value) > zero) + side * solved.multipliers[-1]
        if fixed_likelihood.bounds and likelihood.inactive_bounds and not equations.linear:
            # A logarithm is still finite where its argument is as good as on its bound.
            bounds = fixed_likelihood.bounds
            gone = bounds.distance(solved.x) < RANK**2 * bounds.distance(bounds.interior)
            at_edge = fixed_equations.values(namespace(gone).where(gone, bounds.at, solved.x))[-1]
            limit = select(side * at_edge == np.inf, at_edge, limit)
        if given is not None:  # the edge moves with the constraints that set it
            limit += side * solved.multipliers[:-1] @ (values - given.targets)[:-1]
        status = select(short, OK, solved.status)
        if not traced(value):
            return End(select(short, limit, value), status, *solved[:2])

        def excess(value: Array) -> Array:
            targets = value[None] if given is None else append(given.targets[:-1], value)
            return with_derivatives(likelihood, equations, targets, solved)[3] - cutoff

        otherwise = select(short & varies, limit, equations.values(likelihood.maximum)[-1])
        return End(select(solved.status == OK, differentiable_root(excess, value), otherwise), status, *solved[:2])

    sides = np.array([-1.0, 1.0])
    ends = jax.vmap(end)(sides) if traced(likelihood) else End(*map(np.array, zip(*map(end, sides), strict=True)))
    if equations.linear:
        return ends
    # A pole, which a multiplier of −∞ marks, takes the function to both infinities.
    pole = (ends.multipliers[:, -1] == -np.inf).any()
    return select(pole, ends._replace(value=sides * np.inf, status=np.full(2, OK)), ends)


class _LevelSearch(NamedTuple):
    """Newton steps towards a `Level`, on whichever face of the likelihood its end lies."""

    likelihood: Likelihood
    equations: Equations
    cutoff: Array
    targets: Array | None
    best: Array
    estimate: Array
    jacobian: Array
    error: Array

    @classmethod
    def of(cls, likelihood: Likelihood, equations: Equations, cutoff: Array, targets: Array | None) -> "_LevelSearch":
        values, jacobian = equations.linearise(likelihood.maximum)
        error = variances(likelihood, likelihood.maximum, jacobian[-1:])[0] ** 0.5
        if likelihood.bounds:  # a value that the events cannot move needs a scale too
            # The moves of two like samples would cancel in their difference.
            inwards = likelihood.bounds.interior - likelihood.maximum
            moved = abs(interior(likelihood).varying_part(jacobian)[-1]) @ abs(inwards)
            error = select(error > HALF_DIGITS * moved, error, moved)
        return cls(
            likelihood, equations, cutoff, targets, likelihood.terms(likelihood.maximum), values[-1], jacobian, error
        )

    def run(self, side: Array, first: Iterate, imposed: Array | None) -> Iterate:
        """It ends `INFEASIBLE` if the function's range ends first, with the multipliers of `Level.certificate`."""
        likelihood, solve = self.likelihood, partial(self._solve, side, imposed)

        def accepts(solved: Iterate, on_face: Array) -> Array:
            if likelihood.inactive_bounds:  # steps may have jammed short of the edge
                at_edge = self._reached(side, solved)
            else:
                row, size = self._outwards(side, solved)
                at_edge = ~can_gain(likelihood, solved.x, row, (ROUND_OFF if imposed is None else FEASIBILITY) * size)
            return at_edge | ~on_face | (solved.status == OK) | (solved.multipliers[-1] == np.inf)

        return within_bounds(
            likelihood, self.equations, solve, accepts, first, Effort.full(self.equations), self.cutoff
        )

    def across_pole(self, x: Array) -> Flag:
        """Whether the function changes sign through infinity between the maximum and `x`, as in Fieller's problem.

        It then goes against its slope, and that change stays in one part, however often the way is halved.
        """
        best = self.likelihood.maximum

        def value(share: Number) -> Array:
            return self.equations.values(best + share * (x - best))[0]

        def halve(index: int, part: tuple[Number, Array, Array]) -> tuple[Number, Array, Array]:
            near, first, last = part
            middle = value(share := near + 0.5 ** (index + 1))
            return select((middle - first) * (last - first) > 0, (near, first, middle), (share, middle, last))

        def found() -> Flag:
            near, first, last = repeat(HALVINGS, halve, whole, x, whole)
            return (abs(last - first) * PERTURBATION > self.error) & self._within(best + near * (x - best))

        whole: tuple[Number, Array, Array] = 0.0, self.estimate, self.equations.values(x)[0]
        return when((whole[2] - whole[1]) * (self.jacobian[0] @ (x - best)) < 0, found, np.False_)

    def _solve(
        self, side: Array, imposed: Array | None, stage: Likelihood, relaxation: Number, first: Iterate, effort: Effort
    ) -> Iterate:
        likelihood, equations, jacobian, aim = self.likelihood, self.equations, self.jacobian, self.targets

        def unmet(x: Array) -> Array:
            assert aim is not None
            assert imposed is not None
            return (abs(relative_residual(equations, aim, x)) * imposed).max()

        if imposed is None:
            row = jacobian if stage is likelihood else equations.linearise(stage.maximum)[1]
            basis, edge = independent_combinations(stage, row, np.ones(1, bool))[0], np.zeros(1)
        else:
            basis, cancelling = level_basis(stage, equations.linearise(first.x)[1], imposed)
            edge = append(side * cancelling, 0.0)
            # A target that only a face can meet leaves a barrier no room, so it is approached from inside.
            aim = aim + PERTURBATION * relaxation * (equations.values(interior(likelihood).maximum) - aim)
            if stage is not likelihood:
                far = (relaxation > 0) & (unmet(first.x) > PERTURBATION)
                first = when(far, partial(feasible_start, stage, equations, aim, imposed, first, effort), first)
        followed, offset, targets = equations, 0.0, aim
        if equations.linear:
            rows = side * stage.from_edge(side * jacobian[-1])[None]
            offset = (jacobian[-1] - rows[0]) @ stage.maximum
            if imposed is not None and aim is not None:
                centred, targets = stage.centred(jacobian, aim)
                rows = join([centred[:-1], rows], axis=0)
            followed = LinearEquations(rows)
        best = self.best if stage is likelihood else append(self.best, 0.0)
        target = Level(side, self.cutoff, best, self.error, offset, targets, equations.diverged)
        solved = newton(stage, followed, target, first._replace(basis=basis), effort)

        at_edge = solved._replace(multipliers=edge, status=INFEASIBLE)
        ended = ~basis[-1].any()
        if imposed is not None:
            # On a face, the side constraints may contradict each other, or cost more than the level.
            met = unmet(solved.x) <= select(relaxation > 0, 1e-2, 10 * FEASIBILITY)
            solved = solved._replace(status=select(met, solved.status, UNCONVERGED))
            ended &= (solved.status == OK) & (relaxation == 0) & self._within(solved.x)
        if likelihood.inactive_bounds:
            ended |= (solved.multipliers[-1] != np.inf) & self._reached(side, at_edge) & (imposed is None or met)
        return select(ended, at_edge, solved)

    def _outwards(self, side: Array, solved: Iterate) -> tuple[Array, Array]:
        """The gradient of the function's Lagrangian at the edge of its range, and the size of its terms."""
        weights, jacobian = append(solved.multipliers[:-1], side), self.equations.linearise(solved.x)[1]
        return weights @ jacobian, (abs(weights) @ abs(jacobian)).max(initial=0)

    def _within(self, x: Array) -> Array:
        return 2 * (self.best - self.likelihood.terms(x)).sum() <= self.cutoff

    def _reached(self, side: Array, solved: Iterate) -> Array:
        """Whether `solved` is within the level, and at the end of the function's range."""
        return self._within(solved.x) & at_supremum(self.likelihood, self._outwards(side, solved)[0], solved.x)
