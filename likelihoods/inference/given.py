"""Side information: constraints that are known to hold, and so bind both maxima of a likelihood ratio."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from likelihoods.arrays import Array, Flag, fixed, namespace, select
from likelihoods.functionals.base import Constraint, Functional
from likelihoods.functionals.quantiles import Quantile, RocPoint
from likelihoods.inference.chi_bar import NestedLimit, chi_square_tail
from likelihoods.inference.fits import Outcome, require_met, signs_of, solver_targets
from likelihoods.inference.hypotheses import state, unvalued
from likelihoods.inference.inequalities import faint_covariance, inequality_pvalue
from likelihoods.inference.solving import best_solution
from likelihoods.models.problem import Problem
from likelihoods.models.protocol import Limit, Model
from likelihoods.parameterisations import Likelihood
from likelihoods.solvers.barrier_path import interior
from likelihoods.solvers.dense import inverse_root
from likelihoods.solvers.equations import LinearEquations
from likelihoods.solvers.side_constraints import SideConstraints, relative_residual
from likelihoods.solvers.structured import Solution, compiled_if_traced, constrained_maximum
from likelihoods.solvers.system import covariance, independent_combinations, rank
from likelihoods.status import StatusCode, worst

NEAR = 3.0
"""A given bound that the estimate clears by this many standard errors plays no part in the limit."""


def refuse_with_given(limit: Limit | None, calibration: Any) -> None:
    if limit is not None:
        raise ValueError("`given` does not take current-status data, for which the ratio's limit is then unknown")
    if calibration is not None:
        raise ValueError("`given` does not take a bootstrap `calibration`, since resamples would not meet it")


def refuse_quantiles(samples: int, constraints: Sequence[Constraint]) -> None:
    for functional in (each.functional for each in constraints):
        functional.check(samples)
        if any(isinstance(part, Quantile | RocPoint) for part, _ in functional.parts(range(samples))):
            raise ValueError(
                f"`given` does not combine with a quantile, such as {functional!r}: "
                "for a median of t, use `survival_at(t).equals(0.5)`"
            )


@dataclass(frozen=True, eq=False)
class Restricted:
    """A problem whose first `count` values are given, and its maximum under them. The rest are asked about."""

    problem: Problem
    count: int
    targets: Array
    signs: np.ndarray
    finite: Array
    best: Solution
    status: StatusCode

    @classmethod
    def of(cls, model: Model, given: Sequence[Constraint], asked: Sequence[Constraint]) -> Self:
        if given:
            refuse_quantiles(model.sample_count, [*given, *asked])
        stated = state(model, given).imposed
        constraints = [*stated, *asked]
        problem = model.problem([each.functional for each in constraints])
        count, signs = sum(problem.sizes[: len(given)]), signs_of(constraints, problem)
        targets, finite, _ = solver_targets(constraints, problem)
        alone = replace(problem, sizes=problem.sizes[: len(given)], offsets=problem.offsets[:count])
        known = np.arange(len(signs)) < count
        best = best_solution(problem, targets * known, signs * known, finite & known, None)
        met = require_met(given, worst(solver_targets(stated, alone)[2], best.status))
        return cls(problem, count, targets, signs, finite, best, worst(problem.status, met))

    @classmethod
    def about(cls, model: Model, given: Sequence[Constraint], functionals: Sequence[Functional]) -> Self:
        """For `functionals` with no hypothesised value."""
        return cls.of(model, given, unvalued(functionals))

    def on(self, likelihood: Likelihood) -> Self:
        """The same with another likelihood of the same vector."""
        problem = replace(self.problem, likelihood=likelihood)
        best = (
            constrained_maximum(likelihood, problem.equations, *self.held, likelihood.maximum)
            if self.count
            else self.best._replace(x=likelihood.maximum)
        )
        return replace(self, problem=problem, best=best)

    @property
    def known(self) -> np.ndarray:
        return np.arange(len(self.signs)) < self.count

    @property
    def held(self) -> SideConstraints:
        signs = self.signs * self.known
        return SideConstraints(self.targets * self.known, signs if signs.any() else None, self.finite & self.known)

    def estimate(self) -> Array:
        return (self.problem.equations.values(self.best.x) + self.problem.offsets)[self.count :]

    def linearised(self) -> Problem:
        """The values that are asked about to first order, less what the given equalities say of them."""
        problem, equal = self.problem, self.held.active & (self.signs == 0)
        rows = _residuals(problem.likelihood, problem.equations.linearise(self.best.x)[1], equal)[self.count :]
        return replace(problem, equations=LinearEquations(rows))

    def df(self) -> Array:
        """The number of values asked about that neither the others nor the given equalities determine."""
        equal = self.known & (self.signs == 0)
        return self._rank(equal | ~self.known) - self._rank(equal)

    def _rank(self, rows: Array) -> Array:
        likelihood, jacobian = fixed((self.problem.likelihood, self._jacobian()))
        return _rank(likelihood, jacobian, rows & self.finite)

    def _jacobian(self) -> Array:
        return fixed(self.problem.equations).linearise(fixed(self.best.x))[1]

    def limit(self, all_bind: Flag = np.False_) -> NestedLimit:
        """The statistic's limit if the given bounds that are near the estimate, or all of them, bind."""
        if self.held.signs is None:
            return NestedLimit.without_bounds()
        likelihood, equations, x, targets = fixed(
            (self.problem.likelihood, self.problem.equations, self.best.x, self.targets)
        )
        spread = faint_covariance(
            likelihood, self._jacobian() * self.finite[:, None], np.True_, self._rank(self.finite)
        )
        # Where no event moves a value its error is unknown, and may be large.
        still = fixed(self.problem).variances() == 0
        near = all_bind | still | ((equations.values(x) - targets) ** 2 <= NEAR**2 * spread.diagonal())
        counted = near | ~self.known | (self.signs == 0)
        return NestedLimit.of(spread * counted * counted[:, None], self.signs, self.count)

    def test(self, outcome: Outcome) -> tuple[Array, Array, Array]:
        """The statistic, p-value and degrees of freedom, from the maximum under all the constraints."""
        statistic, df, asked = outcome.statistic - self.best.statistic, self.df(), slice(self.count, None)
        xp = namespace(statistic)
        statistic -= fixed(xp.where(statistic < 1e-10 * (self.best.statistic + 1e-3), statistic, 0.0)[()])
        if self.signs[asked].any():
            pvalue = inequality_pvalue(self.linearised(), statistic, self.signs[asked], self.finite[asked], df)
        else:
            pvalue = chi_square_tail(statistic, df)
        if self.held.signs is None:
            return statistic, pvalue, df
        # A hypothesis that puts the values on their given bounds leaves no doubt about which of those bind.
        equal, gaps = self.signs == 0, relative_residual(*fixed((outcome.problem.equations, self.targets, outcome.x)))
        pinned = (self._rank(equal) == self._rank(equal | self.known)) & (abs(gaps[: self.count]) < 1e-9).all()
        limit = self.limit(pinned)
        return (
            statistic,
            select(pinned & (limit.dimension > 0), limit.tail(statistic), limit.pvalue(statistic, pvalue)),
            df,
        )


@compiled_if_traced
def _rank(likelihood: Likelihood, jacobian: Array, rows: Array) -> Array:
    return rank(independent_combinations(interior(likelihood), jacobian, rows)[0])


@compiled_if_traced
def _residuals(likelihood: Likelihood, jacobian: Array, held: Array) -> Array:
    """Each row, less its regression on the `held` ones."""
    rows = independent_combinations(*fixed((likelihood, jacobian)), held)[0] @ jacobian
    products = covariance(likelihood, likelihood.maximum, namespace(rows).concatenate([rows, jacobian]))[:, : len(rows)]
    root = inverse_root(products[: len(rows)])
    left = jacobian - products[len(rows) :] @ root.T @ root @ rows
    return left - fixed(left * (abs(left) < 1e-11 * abs(jacobian).max(axis=1, keepdims=True)))
