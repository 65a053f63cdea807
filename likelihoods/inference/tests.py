"""Empirical-likelihood ratio tests."""

import numpy as np

from likelihoods.arrays import Array, pytree, select, special
from likelihoods.functionals.base import Hypothesis
from likelihoods.inference.fits import expand, solve
from likelihoods.inference.problem import Samples, as_samples
from likelihoods.solvers.fit import Fit
from likelihoods.status import HasStatus


@pytree
class RatioTest(HasStatus):
    """The result of `el_test`."""

    statistic: Array
    """−2 log of the likelihood ratio."""
    pvalue: Array
    df: Array
    """The number of independent constraints."""
    fit: Fit
    """The maximum under the hypothesis."""
    status: Array


def el_test(data: Samples, *constraints: Hypothesis, form: str | None = None) -> RatioTest:
    """Test that all of `constraints` hold, by the empirical-likelihood ratio.

    A hypothesis that no curve can meet has the statistic `inf`, the p-value 0 and `feasible` false.
    `form` is as in `maximize`.

    >>> test = el_test(lk.parse("3+, 6, 2.2, 8+, 12"), lk.mean().equals(7.0))
    >>> print(f"{test.statistic:.4f} on {test.df} df, p = {test.pvalue:.4f}")
    0.5487 on 1 df, p = 0.4588
    """
    if not constraints:
        raise ValueError("el_test needs a constraint to test, such as `mean().equals(7)`")
    samples = as_samples(data)
    outcome = solve(samples, expand(constraints, len(samples)), form)
    if outcome.signs.any():
        raise ValueError("el_test takes equalities only")
    pvalue = chi_square_tail(outcome.statistic, outcome.rank)
    return RatioTest(outcome.statistic, pvalue, outcome.rank, outcome.fit, outcome.fit.status)


def chi_square_tail(statistic: Array, df: Array) -> Array:
    """P(χ² ≥ statistic), where no degrees of freedom put all of the mass at zero."""
    # Outside the open half-line the tail is known, and the incomplete gamma function has no derivative.
    inside = (df > 0) & (statistic > 0) & (statistic < np.inf)
    tail = special(statistic, df).gammaincc(select(inside, df / 2, 1.0), select(inside, statistic / 2, 1.0))
    return select(inside, tail, select(statistic == statistic, 1.0 * (statistic < np.inf), np.nan))
