"""Empirical-likelihood ratio tests."""

from dataclasses import replace

import numpy as np

from likelihoods.arrays import Array, Number, fixed, namespace, select
from likelihoods.functionals.base import Constraint, Hypothesis, by_position
from likelihoods.inference.arguments import Samples, as_samples, model_of
from likelihoods.inference.calibration import Bootstrap, check_calibration, resampled_pvalue
from likelihoods.inference.chi_bar import chi_square_tail
from likelihoods.inference.fits import Outcome, signs_of, solve, solver_targets
from likelihoods.inference.given import Restricted, refuse_quantiles, refuse_with_given
from likelihoods.inference.hypotheses import (
    Given,
    Statement,
    constraints_of,
    given_constraints,
    lone_ordering,
    specified,
    state,
)
from likelihoods.inference.inequalities import inequality_pvalue
from likelihoods.inference.ordering import ordered_maximum, ordering_pvalue
from likelihoods.inference.results import RatioTest
from likelihoods.models.nonparametric.support import Support
from likelihoods.models.protocol import Model
from likelihoods.status import Status, StatusCode, nan_unless_ok, require, worst
from likelihoods.tolerances import OPTIMALITY, PERTURBATION

TITLE = "Empirical-likelihood ratio test"


def el_test(
    data: Samples,
    *constraints: Hypothesis,
    form: str | None = None,
    support: Support = None,
    given: Given = None,
    calibration: Bootstrap | None = None,
) -> RatioTest:
    """Test that all of `constraints` hold, by the empirical-likelihood ratio.

    The p-value is from the chi-square limit, or with inequalities the chi-bar-square one, unless `calibration`
    is a `bootstrap`. A hypothesis that no curve can meet has the statistic `inf`, the p-value 0 and `feasible`
    false. `form` and `support` are as in `maximize`.

    `given` is a list of constraints that are known to hold. They bind both maxima of the ratio, and `df` does not count
    them. With inequalities among them, the p-value allows for those that may bind.

    >>> test = el_test(lk.parse("3+, 6, 2.2, 8+, 12"), lk.mean().equals(7.0))
    >>> print(f"{test.statistic:.4f} on {test.df} df, p = {test.pvalue:.4f}")
    0.5487 on 1 df, p = 0.4588
    """
    if not constraints:
        raise ValueError("el_test needs a constraint to test, such as `mean().equals(7)`")
    model = model_of(data, "el_test")
    known = given_constraints(data, given, model.sample_count)
    if ordering := lone_ordering(constraints, known):
        if calibration is not None:
            raise ValueError("a stochastic ordering takes no calibration: its p-value has its own null distribution")
        samples = as_samples(data, repr(ordering))
        fit, statistic = ordered_maximum(samples, ordering, form, support)
        return RatioTest(statistic, *ordering_pvalue(samples, ordering, form, statistic), fit.status, fit, title=TITLE)

    asked = constraints_of(by_position(data, constraints), model.sample_count)
    limit = model.limit(asked, "el_test", calibration)
    model = specified(model, known + asked, form, support, calibration)
    seen = model.require_evidence([constraint.functional for constraint in asked])
    if known:
        refuse_with_given(limit, calibration)
        return _refused_unless(seen, _nested_test(model, known, asked))
    statement = state(model, asked)
    outcome = solve(model, statement)
    statistic, status, resampled = outcome.statistic, outcome.fit.status, None
    pvalue, df = (limit.tail(statistic), 1) if limit else _wilks(model, statement, outcome)
    seen = worst(seen, _require_no_better(outcome))
    if outcome.on_boundary is not False:
        pvalue, limited = _on_boundary(pvalue, df, outcome.on_boundary & (statistic < np.inf))
        status = worst(status, limited)
    if calibration is not None:
        resampled, sparse, calibrated = check_calibration(calibration).statistics(model, asked)
        share = resampled_pvalue(resampled, statistic)
        pvalue = select(calibrated == Status.OK, select(sparse & (pvalue > share), pvalue, share), np.nan)
        status = worst(status, calibrated)
    return _refused_unless(
        seen,
        RatioTest(
            statistic,
            pvalue,
            df,
            status,
            outcome.fit,
            resampled=resampled,
            is_global=outcome.fit.is_global,
            title=TITLE,
        ),
    )


def _refused_unless(status: StatusCode, test: RatioTest) -> RatioTest:
    if status is Status.OK:
        return test
    statistic, pvalue = (nan_unless_ok(status, each) for each in (test.statistic, test.pvalue))
    return replace(test, statistic=statistic, pvalue=pvalue, status=worst(status, test.status))


def _require_no_better(outcome: Outcome) -> StatusCode:
    """The unconstrained maximum of a model that is not concave may be only local, and the hypothesis may beat it."""
    likelihood, fit = outcome.problem.likelihood, outcome.fit
    if likelihood.unimodal or fit.parameters is None:
        return Status.OK
    best = fixed(likelihood).terms(fixed(likelihood.maximum)).sum()
    return require(
        ~(fit.log_likelihood > best + PERTURBATION + OPTIMALITY * abs(best)),
        Status.UNCONVERGED,
        lambda: f"the estimate is only a local maximum: start from {fit.parameters}, which is better",
    )


def _on_boundary(pvalue: Array, df: Number, held: Array) -> tuple[Array, StatusCode]:
    """One parameter on its bound can be estimated on one side only, so half of the statistics are zero."""
    status = require(
        ~held | (df == 1),
        Status.UNIDENTIFIED,
        lambda: (
            "the hypothesis holds a parameter on the boundary of its domain, where the chi-square limit fails: test "
            "that constraint alone, or write it with `at_most` or `at_least`"
        ),
    )
    return nan_unless_ok(status, select(held & (pvalue < 1), pvalue / 2, pvalue)), status


def _nested_test(model: Model, given: list[Constraint], asked: list[Constraint]) -> RatioTest:
    refuse_quantiles(model.sample_count, given + asked)
    statement = state(model, given + asked)
    restricted = Restricted.of(model, given, statement.imposed[len(given) :])
    outcome = solve(model, statement)
    statistic, pvalue, df = restricted.test(outcome)
    known = worst(restricted.status, _require_no_better(outcome))
    status, multipliers = worst(outcome.fit.status, known), outcome.fit.multipliers
    if outcome.on_boundary is not False:
        pvalue, limited = _on_boundary(
            pvalue, df, outcome.on_boundary & ~restricted.best.on_boundary & (statistic < np.inf)
        )
        status = worst(status, limited)
    fit = replace(outcome.fit, multipliers=namespace(multipliers).roll(multipliers, -restricted.count))
    statistic, pvalue = (nan_unless_ok(known, each) for each in (statistic, pvalue))
    return RatioTest(statistic, pvalue, df, status, fit, is_global=fit.is_global, title=TITLE)


def _wilks(model: Model, statement: Statement, outcome: Outcome) -> tuple[Array, Number]:
    """The large-sample p-value, and the degrees of freedom."""
    problem, one_sided = outcome.problem, any(constraint.sign for constraint in statement.tested)
    if statement.tested != statement.imposed:
        functionals = [each.functional for each in statement.tested]
        problem = next(model.problems(functionals))
    elif not one_sided:
        return chi_square_tail(outcome.statistic, outcome.rank), outcome.rank
    df = problem.rank()
    if problem.provisional and df < sum(problem.sizes):
        problem = model.problem(problem.functionals)
        df = problem.rank()
    if one_sided:
        signs = signs_of(statement.tested, problem)
        if np.count_nonzero(signs) > 1 and not model.has_covariance:
            model.refuse("a test of several inequalities")
        _, finite, _ = solver_targets(statement.tested, problem)
        return inequality_pvalue(problem, outcome.statistic, signs, finite, df), df
    return chi_square_tail(outcome.statistic, df), df
