"""Functionals of θ, and where the searches under constraints on them start."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from likelihoods.arrays import Array, as_floats, traced
from likelihoods.estimating.likelihood import Profiled
from likelihoods.estimating.scan import lowest, valleys
from likelihoods.functionals.base import Functional
from likelihoods.models.problem import Problem
from likelihoods.solvers.constrained import with_equalities
from likelihoods.solvers.equations import LinearEquations
from likelihoods.solvers.newton import Iterate
from likelihoods.solvers.structured import Solution
from likelihoods.status import Status, refuse_traced
from likelihoods.tolerances import NEGLIGIBLE, SAME_STATISTIC

FAR = 2.0**20
"""The distance over which slopes are taken, so that they keep their digits."""


@dataclass(frozen=True, eq=False)
class ThetaProblem(Problem):
    likelihood: Profiled

    def about(self, functionals: Sequence[Functional]) -> Problem:
        return theta_problem(functionals, self.likelihood)

    @np.errstate(all="ignore")
    def starts(self, targets: Array, signs: np.ndarray, active: Array) -> list[Array] | Solution:
        likelihood, x = self.likelihood, self.likelihood.maximum
        if traced(targets):
            return [x]  # and the likelihood refuses
        values, jacobian = self.equations.linearise(x)
        binding = active & (signs * (values - targets) <= 0)
        if not binding.any():
            return [x]
        held, exact = jacobian[binding], isinstance(self.equations, LinearEquations) and not signs[active].any()
        starts, infeasible = lowest(likelihood, held, held @ x + (targets - values)[binding])
        if not exact:
            return [x, *starts]
        rank = np.linalg.matrix_rank(held) if len(held) > 1 else int(held.any())
        if starts and not len(x) == rank == len(targets):
            return starts
        # With no start, or nothing left to search, the scan's answer stands.
        status = Status.OK if starts else Status.INFEASIBLE if infeasible else Status.UNCONVERGED
        x, multipliers = starts[0] if starts else x, np.zeros(len(targets))
        if starts:
            multipliers = np.linalg.solve(held.T, -likelihood.point(x).gradient * likelihood.unit)
        numbers = likelihood.terms(x).sum(), as_floats(likelihood.excess(x))[()], multipliers, rank, 0, np.zeros(())[()]
        return Solution(likelihood.curves(x), *numbers, status, False, x)

    def other_maxima(self, cutoff: Array) -> list[Array]:
        """One that is as good as the estimate only relabels it, as a negative standard deviation does."""
        likelihood, x = self.likelihood, self.likelihood.maximum
        floor = likelihood.point(x).statistic
        starts = [each for each in valleys(likelihood, x, np.eye(len(x)), floor + cutoff).starts if any(each != x)]
        found = (each.x for each in local_maxima(likelihood, starts))
        return [each for each in found if SAME_STATISTIC < likelihood.excess(each) < cutoff]


@np.errstate(all="ignore")
def theta_problem(functionals: Sequence[Functional], likelihood: Profiled) -> ThetaProblem:
    """Functionals that are linear in θ, both near the estimate and far on either side, compile nothing."""

    def values(x: np.ndarray) -> list[np.ndarray]:
        curves = [likelihood.log_likelihood.curve(likelihood.parameters(x))]
        found = [functional.evaluate(curves) for functional in functionals]
        refuse_traced("a search with traced functionals", found)
        return [np.zeros(0), *map(np.ravel, found)]

    ones, count = likelihood.maximum, len(likelihood.maximum)
    checks = np.outer([0.1, FAR, -FAR], np.cos(np.arange(count)) + 0.1)
    centre = np.concatenate(parts := values(ones))
    changes = np.array([np.concatenate(values(ones + move)) for move in [*FAR * np.eye(count), *checks]]) - centre
    rows = changes[:count].T / FAR
    errors, sizes = abs(changes[count:] - checks @ rows.T), abs(checks) @ abs(rows.T) + abs(centre)
    if (errors - NEGLIGIBLE * sizes <= 0).all():  # which an overflow is not
        equations = LinearEquations(rows), centre - rows @ ones, tuple(map(len, parts[1:]))
        return ThetaProblem(functionals, likelihood, likelihood.curves(ones), *equations, 0, Status.OK)
    return ThetaProblem(**vars(Problem.of(functionals, likelihood, 0, Status.OK)))


@np.errstate(all="ignore")
def local_maxima(likelihood: Profiled, starts: list[np.ndarray]) -> list[Iterate]:
    """Those that are reached from `starts`, with no constraint."""
    free, none = LinearEquations(np.zeros((0, len(likelihood.maximum)))), np.zeros(0)
    found = (with_equalities(likelihood, free, none, none > 0, start).solved for start in starts)
    return [each for each in found if each.status == Status.OK]
