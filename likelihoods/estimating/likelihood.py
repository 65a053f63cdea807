"""The profile empirical likelihood of θ: the masses are maximised out, under the equations at that θ."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import jax
import numpy as np

from likelihoods.arrays import Array, as_floats, pytree, traced
from likelihoods.curves.curve import Curve, parameters_alone
from likelihoods.estimating.differences import Differences
from likelihoods.estimating.moments import Moments
from likelihoods.models.domains import Domain
from likelihoods.models.parameters import LogLikelihood, Parameters
from likelihoods.solvers.constrained import with_equalities
from likelihoods.solvers.equations import LinearEquations
from likelihoods.solvers.newton import INFEASIBLE, OK
from likelihoods.solvers.system import System, independent_combinations
from likelihoods.status import Status, refuse_traced, require
from likelihoods.tolerances import KINK, LAST_STEP_CURVED, LAST_STEP_LINEAR, RANK, SAME_STATISTIC

ERRORS = 10
"""The standard errors in one unit of the solver's vector."""
KEPT = 6
"""How many inner maxima are kept, since a line search ends where the next step starts."""


class InnerMaximum:
    """The maximum over the masses at one θ. Its `statistic` is `inf` outside the hull, and NaN if it was not found."""

    def __init__(self, moments: Moments, theta: np.ndarray, steps: np.ndarray):
        self.moments, self.theta, self.steps = moments, theta, steps
        rows, likelihood, zero = moments.rows(theta), moments.likelihood, np.zeros(moments.count)
        self.statistic, self.masses, self.multipliers, self.basis = np.inf, moments.masses, zero, zero[None]
        if np.isnan(rows[0, 0]):
            return
        solved = with_equalities(likelihood, LinearEquations(rows), zero, zero == 0, moments.masses).solved
        if solved.status != OK:
            self.statistic = np.inf if solved.status == INFEASIBLE else np.nan
        elif (solved.x >= RANK * moments.masses).all():  # or else θ is on the edge, but for its round-off
            self.masses, self.multipliers, self.basis = solved[:3]
            self.statistic = 2 * (moments.terms - likelihood.terms(solved.x)).sum()

    @cached_property
    def curves(self) -> tuple[Curve, ...]:
        named = {"theta": self.theta.reshape(self.moments.shape).copy()[()]}
        return tuple(replace(curve, coef=named) for curve in self.moments.likelihood.curves(self.masses))

    @cached_property
    def differences(self) -> Differences:
        self.moments.require_determined(self.theta)
        return Differences.at(self.moments, self.theta, self.steps, bend=KINK)

    @property
    def gradient(self) -> np.ndarray:
        return self.multipliers @ self.differences.jacobian(self.masses) / self.differences.steps

    @cached_property
    def derivatives(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The gradient and information in θ, and the derivative of the logarithm of each mass."""
        if not self.statistic < np.inf:
            return self.theta + np.nan, np.diag(self.steps**-2.0), np.zeros((len(self.theta), 1))
        here, masses, multipliers = self.differences, self.masses, self.multipliers
        system = System.at(self.moments.likelihood, LinearEquations(here.rows), masses, multipliers, self.basis)
        # The KKT conditions, differentiated: θ moves the Lagrangian's gradient, and multipliers restore the equations.
        loads = multipliers @ here.slopes
        responses = system.expansion.solve(loads)
        unmet = system.basis @ (here.jacobian(masses) + here.rows @ responses.T)
        information = unmet.T @ unmet - loads @ responses.T - here.curvature(multipliers, masses)
        rates = (responses - list(map(system.normal_step, unmet.T))) / (masses + (masses == 0))
        return self.gradient, information / np.outer(here.steps, here.steps), rates / here.steps[:, None]


@jax.tree_util.register_static
@dataclass(frozen=True, eq=False)
class ProfileLikelihood(LogLikelihood):
    """Its value is the logarithm of a ratio, to the likelihood of the unconstrained curve."""

    moments: Moments
    steps: np.ndarray
    """Where the search for each parameter's difference step starts."""
    best: InnerMaximum | None
    """The estimate, once it is known."""
    kept: dict[bytes, InnerMaximum] = field(default_factory=dict)

    @np.errstate(all="ignore")  # a trial far from the answer may overflow
    def at(self, theta: np.ndarray) -> InnerMaximum:
        refuse_traced("inference from estimating equations with traced values", theta)
        if self.best and (theta == self.best.theta).all():
            return self.best
        key = theta.tobytes()
        known = self.kept.pop(key, None)
        point = self.kept[key] = known or InnerMaximum(self.moments, theta, self.steps)
        for old in list(self.kept)[:-KEPT]:
            self.kept.pop(old, None)
        return point

    def value(self, parameters: Array) -> Array:
        return as_floats(-self.at(parameters).statistic / 2)[()]

    @np.errstate(all="ignore")
    def derivatives(self, parameters: Array) -> tuple[Array, Array]:
        return self.at(parameters).derivatives[:2]

    def curve(self, parameters: Array) -> Curve:
        return parameters_alone({"theta": parameters.reshape(self.moments.shape)[()]})


@pytree
class Profiled(Parameters):
    """A `ProfileLikelihood` as the solver takes it, with steps that heed the masses behind it."""

    log_likelihood: ProfileLikelihood
    root: Array
    """Its product with its transpose is the covariance of θ, (Gᵀ V⁻¹ G)⁻¹ under the unconstrained curve."""

    profiled = True

    @classmethod
    def around(cls, here: Differences, best: InnerMaximum | None = None) -> Self:
        """With `maximum` at that θ."""
        moments, ones = here.moments, np.ones(len(here.theta))
        root = here.steps[:, None] * np.linalg.pinv(whitening(here) @ here.jacobian(moments.masses))
        profile, unit = ProfileLikelihood(moments, here.steps, best), ERRORS * np.linalg.norm(root, axis=1)
        return cls(profile, Domain.real(len(ones)), here.theta, unit, ones, ERRORS**2 * ones, root)

    @property
    def moments(self) -> Moments:
        return self.log_likelihood.moments

    def vector(self, theta: np.ndarray) -> np.ndarray:
        return 1 + (theta - self.origin) / self.unit

    def rows(self, x: np.ndarray) -> np.ndarray:
        return self.moments.rows(self.parameters(x))

    def point(self, x: np.ndarray) -> InnerMaximum:
        return self.log_likelihood.at(self.parameters(x))

    def excess(self, x: np.ndarray) -> float:
        """The statistic against the estimate."""
        point, best = self.point(x), self.log_likelihood.best
        assert best is not None
        excess = point.statistic - best.statistic
        require(
            not excess < -SAME_STATISTIC,
            Status.UNCONVERGED,
            lambda: f"the estimate is only a local maximum: start `el_estimate` from {point.theta}, which is better",
        )
        return max(excess, 0.0)

    def terms(self, x: Array) -> Array:
        return np.append(super().terms(x), self.moments.terms.sum())

    def relative_step(self, x: Array, step: Array) -> Array:
        # The boundary is where a mass vanishes. And g may have a kink, so only a last step skips the line search.
        point = self.point(x)
        own = point.differences.steps if point.statistic < np.inf else point.steps
        kinked = own < point.steps / 100
        step = step * ~(kinked & (abs(self.unit * step) < 4 * own))  # the differences cannot place it more closely
        masses = (self.unit * step) @ point.derivatives[2]
        relative = np.append(super().relative_step(x, step), [masses.min(), masses.max()])
        return np.append(relative, abs(relative).max() > (LAST_STEP_CURVED if kinked.any() else LAST_STEP_LINEAR))

    def curves(self, x: Array) -> tuple[Curve, ...]:
        if traced(x):
            return super().curves(x)
        self.excess(x)  # every answer comes this way
        return self.point(x).curves


def whitening(here: Differences) -> np.ndarray:
    """The matrix that makes the equations independent, with unit variance, under the unconstrained curve."""
    moments, rows = here.moments, here.rows
    basis, _ = independent_combinations(moments.likelihood, rows, np.ones(len(rows), bool))
    return System.at(moments.likelihood, LinearEquations(rows), moments.masses, np.zeros(len(rows)), basis).basis
