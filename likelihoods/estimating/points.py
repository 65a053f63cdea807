"""The inner problem: the best curve at one θ, and how its statistic changes with θ."""

from typing import NamedTuple, Self

import numpy as np

from likelihoods.arrays import join
from likelihoods.curves.curve import Coordinate
from likelihoods.estimating.differences import Differences
from likelihoods.estimating.moments import Moments
from likelihoods.solvers.equations import LinearEquations
from likelihoods.solvers.structured import constrained_maximum
from likelihoods.solvers.system import System, independent_combinations
from likelihoods.status import Status, require


class Point(NamedTuple):
    """The maximum at `theta` with the equations equal to `targets`, which in the end are zero."""

    moments: Moments
    theta: np.ndarray
    targets: np.ndarray
    statistic: float = np.inf
    masses: np.ndarray = np.zeros(0)
    multipliers: np.ndarray = np.zeros(0)

    @classmethod
    def at(cls, moments: Moments, theta: np.ndarray, targets: np.ndarray) -> Self:
        rows, imposed = moments.rows(theta), np.ones(len(targets), bool)
        if not np.isfinite(moments.sizes(rows)).all():
            return cls(moments, theta, targets)
        solved = constrained_maximum(
            moments.problem.likelihood, LinearEquations(rows), targets, None, imposed, moments.masses
        )
        require(
            solved.status != Status.UNCONVERGED,
            Status.UNCONVERGED,
            lambda: f"the Newton solver did not converge for the equations at theta = {theta}",
        )
        if solved.status == Status.INFEASIBLE:
            return cls(moments, theta, targets)
        masses = join([curve.coordinates(Coordinate.MASS) for curve in solved.curves])
        return cls(moments, theta, targets, solved.statistic, masses, solved.multipliers)

    @property
    def feasible(self) -> bool:
        return self.statistic < np.inf

    def moved(self, change: np.ndarray) -> Self:
        return self.at(self.moments, self.theta + change, self.targets)

    def derivatives(self, here: Differences) -> tuple[np.ndarray, np.ndarray]:
        """The gradient and Hessian of half the statistic, in the steps of `here`."""
        system = system_at(here, self.masses)
        # A step acts on the masses as a force. They yield to it, and the multipliers restore the equations.
        forces = self.multipliers @ here.slopes
        responses = system.solve(forces)
        unmet = system.basis @ (here.jacobian(self.masses) + here.rows @ responses.T)
        hessian = unmet.T @ unmet - forces @ responses.T - here.curvature(self.multipliers, self.masses)
        return -forces @ self.masses, hessian


def system_at(here: Differences, masses: np.ndarray) -> System:
    """The solver's system at `masses`, whose `basis` makes the equations independent, with unit variance."""
    likelihood, count = here.moments.problem.likelihood, len(here.rows)
    basis, _ = independent_combinations(likelihood, here.rows, np.ones(count, bool))
    with np.errstate(divide="ignore"):  # a leftover of zero is a mass that cannot move
        return System.at(likelihood, LinearEquations(here.rows), masses, np.zeros(count), basis)
