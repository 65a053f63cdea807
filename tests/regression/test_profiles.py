"""The fits' tests and intervals where profiles level off, and under JAX's transformations."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chi2

import likelihoods as lk
from tests.regression.test_parametric import DATA, EVENT, PIECES, TIME, X, current_status

CUTOFF = chi2.ppf(0.95, 1)


@pytest.mark.parametrize("family", ["weibull", "lognormal", "loglogistic"])
def test_current_status_that_allows_an_infinite_scale(family):
    fit = lk.parametric(current_status([0, 1, 0, 0, 1, 1]), family)
    assert (fit.interval("scale").high, fit.quantile_interval(0.9).high) == (np.inf, np.inf)
    # In the limit, each has failed with the same chance.
    assert_allclose(fit.test(1, value=25).statistic, 2 * (fit.log_likelihood + 6 * np.log(2)), rtol=1e-7)


@pytest.mark.parametrize("family", ["weibull", "lognormal"])
def test_late_entrants_who_may_have_a_pareto_tail(family):
    fit = lk.parametric(lk.censored([1.3, 1.6, 2.5, 4, 9], entry=np.ones(5)), family)
    median = fit.quantile_interval(0.5)
    assert (fit.interval(0).low, fit.interval("scale").high, median.low) == (-np.inf, np.inf, 0)
    assert_allclose(fit.test(0, value=fit.interval(0).high).statistic, CUTOFF)


def test_a_nuisance_parameter_may_run_away_under_the_hypothesis():
    # Below a of one, b is best at minus infinity, where its terms vanish.
    def log_likelihood(p):
        return -((p["a"] - 2) ** 2) / 2 + (p["a"] - 1) * jnp.exp(p["b"]) / 2 - jnp.exp(2 * p["b"]) / 4

    model = lk.model(log_likelihood, {"a": 2.0, "b": 0.0})
    assert_allclose(lk.el_test(model, lk.parameter("a").equals(0)).statistic, 2 * (0.5 + 2))


@pytest.mark.parametrize("family", ["cox", "exponential", "weibull", PIECES], ids=str)
def test_an_outlier_that_bounds_one_side_leaves_the_other_end_to_the_rest(family):
    def fit(time, event, x):
        data = lk.censored(time, event)
        return lk.cox(data, x) if family == "cox" else lk.parametric(data, family, x)

    alone, both = fit(TIME, EVENT, X).interval("x0"), fit([*TIME, 7], [*EVENT, 0], [*X, -1e8]).interval("x0")
    end = "high" if family == "cox" else "low"
    assert_allclose(getattr(both, end), getattr(alone, end), rtol=1e-6)


@pytest.mark.parametrize("weight", [1e-2, 1e-4])
def test_a_profile_that_falls_in_a_straight_line_has_a_finite_end(weight):
    fit = lk.parametric(lk.censored([1, 1], [1, 0], weights=[weight, 1]), "exponential")
    interval = fit.interval(0)
    rise = interval.high - interval.estimate
    assert_allclose(2 * weight * (rise + np.expm1(-rise)), CUTOFF)


@pytest.mark.parametrize("seed", range(4))
def test_an_offset_that_leaves_no_curvature_at_the_start_only_moves_the_interval(seed):
    x = np.random.default_rng(seed).normal(size=(14, 2))
    plain, moved = (lk.cox(DATA, x, offset=x @ shift).interval() for shift in ([0, 0], [300, -200]))
    assert_allclose(np.add([moved.low, moved.high], [300, -200]), [plain.low, plain.high], atol=1e-7)


def test_a_profile_that_levels_off_on_one_side_has_an_end_on_the_other():
    fit = lk.parametric(current_status([0, 0, 0, 0, 0, 1, 0, 1, 1, 1]), lk.piecewise_exponential([6.5]))
    interval = fit.interval(1)
    assert np.isinf([interval.low, interval.high]).sum() == 1
    assert_allclose(fit.test(1, value=min(interval.low, interval.high, key=abs)).statistic, CUTOFF)


def test_plain_calls_compile_nothing(caplog):
    with jax.log_compiles():
        for fit in lk.cox(DATA, X), lk.parametric(DATA, "weibull", X):
            fit.interval(), fit.test(), lk.el_interval(fit, lk.coefficient("x0"))
        fit.survival_interval(20, 1), fit.quantile_interval(0.5, 1), fit.test(1, 2, value=[0, -1])
    assert not caplog.records


def check_traced(number, value_and_slope):
    """`number` and its derivative at 1.5, against plain calls."""
    value, slope = value_and_slope(1.5)
    assert_allclose(value, number(1.5), rtol=1e-7)
    assert_allclose(slope, (number(1.5 + 1e-5) - number(1.5 - 1e-5)) / 2e-5, rtol=1e-5)


def test_a_batch_of_weibull_intervals_in_reverse_mode():
    def high(a):
        return lk.parametric(lk.censored(TIME**a, EVENT), "weibull").quantile_interval(0.3 * a).high

    check_traced(high, lambda a: jax.jit(jax.vmap(jax.value_and_grad(high)))(np.full(2, a)))


def test_the_tests_of_a_fit_in_forward_mode():
    def both(a):
        return fit.test(value=-a).statistic + fit.wald_test(value=-a).statistic

    fit = lk.parametric(DATA, "exponential", X)
    check_traced(both, jax.jit(lambda a: jax.jvp(both, (a,), (1.0,))))


def test_a_subject_of_a_fit_to_traced_times():
    def statistic(a):
        fit = lk.cox(lk.censored(TIME * a, EVENT), X)
        return lk.el_test(lk.subject(fit, [a]), lk.cumulative_hazard_at(21.0).equals(0.3)).statistic

    assert_allclose(jax.jit(statistic)(1.5), statistic(1.5), rtol=1e-7)


def test_an_own_hazard_that_closes_over_a_traced_value():
    def survival(a):
        family = lk.own_hazard(lambda t, p: jnp.exp(p[0]) * t**a, [-3.0])
        return lk.parametric(lk.censored(TIME + a, EVENT), family).survival(20.0)

    check_traced(survival, jax.jit(jax.value_and_grad(survival)))


def test_a_gradient_needs_no_jit():
    def mean(a):
        return lk.parametric(lk.censored(a * TIME, EVENT), "exponential").coef[0]

    assert_allclose(jax.grad(mean)(2.0), 1 / 2)


@pytest.mark.parametrize("family", ["exponential", "weibull", "lognormal"])
@pytest.mark.parametrize("entry", [None, np.divide(TIME, 3)])
def test_contradictory_constraints_are_infeasible_even_if_the_scale_is_free(family, entry):
    fit = lk.parametric(lk.censored(TIME, EVENT, entry=entry), family, X)
    intercept, slope = lk.coefficient("Intercept"), lk.coefficient("x0")
    assert not lk.el_test(fit, intercept.equals(3), intercept.equals(4)).feasible
    assert not lk.el_test(fit, intercept.equals(2), slope.at_most(0), slope.at_least(0.1)).feasible
    twice, once = (lk.el_test(fit, *[slope.equals(0.1)] * count).statistic for count in (2, 1))
    assert_allclose(twice, once)


@pytest.mark.parametrize("family", ["weibull", "lognormal"])
@pytest.mark.parametrize("seed", range(4))
def test_bounds_keep_their_meaning_where_the_best_scale_is_infinite(family, seed):
    rng = np.random.default_rng(seed)
    x, visit = rng.normal(100, 50, (30, 1)), rng.uniform(1, 15, 30)
    alive = 7 * rng.weibull(1.5, 30) > visit
    fit = lk.parametric(lk.interval_censored(visit * alive, np.where(alive, np.inf, visit)), family, x)
    slope = lk.coefficient("x0")
    assert not lk.el_test(fit, slope.at_most(-1), slope.at_least(1)).feasible
    between = lk.el_test(fit, slope.at_least(1), slope.at_most(2))
    assert_allclose(between.statistic, lk.el_test(fit, slope.equals(1)).statistic)
