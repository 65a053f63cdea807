import math

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from scipy.stats import chi2

import likelihoods as lk
from tests.estimating.models import exponential, gamma, location, mean_and_variance, optimised, sample
from tests.samples import leukemia

VALUES = np.array([1.0, 2, 4, 5, 8, 13, 3, 2.5])
GAMMA = lk.censored(np.random.default_rng(3).gamma(4.0, 0.5, 25))


def test_uncensored_mean_and_variance_are_the_sample_moments():
    fit = lk.el_estimate(lk.censored(VALUES), mean_and_variance, [0, 1])
    centred = VALUES - VALUES.mean()
    assert_allclose(fit.estimate, [VALUES.mean(), VALUES.var()], rtol=1e-10)
    assert_allclose(fit.covariance, np.cov(centred, centred**2, bias=True) / len(VALUES), rtol=1e-7)
    assert_allclose(fit.curve.mass, 1 / len(VALUES))
    assert (fit.overidentification.statistic, fit.overidentification.df, fit.overidentification.pvalue) == (0, 0, 1)
    assert fit.converged


def test_two_points_give_a_binomial_ratio():
    fit = lk.el_estimate(lk.censored([0, 1], weights=[7, 3]), location, 5.0)
    assert fit.test(0.5).statistic == pytest.approx(2 * (7 * np.log(0.7 / 0.5) + 3 * np.log(0.3 / 0.5)))
    assert fit.standard_error == pytest.approx(np.sqrt(0.3 * 0.7 / 10))


def test_a_survival_probability_has_greenwoods_error():
    fit = lk.el_estimate(lk.parse("1, 2+, 3, 5, 6+"), lambda t, theta: (t > 3) - theta, 0.0)
    assert fit.estimate == pytest.approx(8 / 15)
    assert fit.standard_error == pytest.approx(8 / 15 * np.sqrt(1 / (5 * 4) + 1 / (3 * 2)))


@pytest.mark.parametrize("form", ["f", "binomial", "poisson"])
def test_a_free_variance_leaves_the_inference_for_the_mean(form):
    data, mean = leukemia(), lk.mean(leftover="last")
    fit = lk.el_estimate(data, mean_and_variance, [0, 1], leftover="last", form=form)
    for value in (1.001, 9, 16, 34.9):
        assert fit.test(value, 0).statistic == pytest.approx(lk.el_test(data, mean.equals(value), form=form).statistic)
    found, expected = fit.interval(0, 0.9), lk.el_interval(data, mean, 0.9, form=form)
    assert_allclose([found.estimate, found.low, found.high], [expected.estimate, expected.low, expected.high])


@pytest.mark.parametrize(("seed", "form"), [(0, "f"), (1, "f"), (2, "f"), (3, "poisson")])
def test_an_overidentified_fit_matches_a_general_optimiser(seed, form):
    data = sample(25, seed)
    fit = lk.el_estimate(data, exponential, 1.0, leftover="last", form=form)
    statistic, theta = optimised(data, exponential, 1.0, form=form)
    test = fit.overidentification
    assert_allclose([test.statistic, test.df, test.pvalue], [statistic, 1, chi2.sf(statistic, 1)], rtol=1e-7)
    assert fit.estimate == pytest.approx(theta, rel=1e-5)
    held, _ = optimised(data, exponential, 0.8 * theta, [0], form)
    assert fit.test(0.8 * theta).statistic == pytest.approx(held - statistic, rel=1e-6)


@pytest.mark.parametrize("position", [0, 1])
def test_a_nuisance_parameter_is_profiled_out_as_by_a_general_optimiser(position):
    fit = lk.el_estimate(GAMMA, gamma, [2, 1])
    least, theta = optimised(GAMMA, gamma, [4, 0.5])
    assert_allclose(fit.estimate, theta, rtol=1e-5)
    theta[position] *= 1.2
    held, best = optimised(GAMMA, gamma, theta, [position])
    test = fit.test(theta[position], parameter=position)
    assert_allclose([test.statistic, test.df], [held - least, 1], rtol=1e-6)
    assert_allclose(test.estimate, best, rtol=1e-5)
    assert_allclose(test.fit.curve.mass @ gamma(test.fit.curve.time, test.estimate), 0, atol=1e-9)
    interval = fit.interval(position)
    assert_allclose([fit.test(end, position).pvalue for end in (interval.low, interval.high)], 0.05, rtol=1e-7)


def test_the_better_of_two_maxima_over_a_nuisance_parameter_is_taken():
    data = sample(8, 97)
    fit = lk.el_estimate(data, mean_and_variance, [1, 1])
    interval, means = fit.interval(1), np.linspace(data.time.min(), data.time.max(), 150)
    for end in (interval.low, interval.high):
        assert min(fit.test([mean, end]).statistic for mean in means) >= chi2.isf(0.05, 1) - 1e-6


def test_all_parameters_are_tested_together_in_any_order():
    fit = lk.el_estimate(lk.censored(VALUES), mean_and_variance, [0, 1])
    expected = lk.el_test(lk.censored(VALUES), lk.mean().equals(4), lk.mean(np.square).equals(26))
    for test in (fit.test([4, 10]), fit.test([10, 4], [1, 0])):
        assert_allclose([test.statistic, test.df, test.pvalue], [expected.statistic, 2, expected.pvalue])


@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e9])
@pytest.mark.parametrize("start", [(0, 1), (1, 1), (-1e3, 0), (1e6, -1e6)])
def test_neither_the_start_nor_the_time_unit_matters(unit, start):
    expected = lk.el_estimate(sample(30, 4), mean_and_variance, [1, 1])
    fit, units = lk.el_estimate(sample(30, 4, unit), mean_and_variance, start), np.array([unit, unit**2])
    assert_allclose(fit.estimate / units, expected.estimate, rtol=1e-8)
    assert_allclose(fit.standard_error / units, expected.standard_error, rtol=1e-7)
    assert fit.interval(1).high / unit**2 == pytest.approx(expected.interval(1).high, rel=1e-7)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
@pytest.mark.parametrize(("to_mean", "start"), [(float, 1.0), (lambda rate: 1 / rate, 1.0), (math.exp, 0.0)])
def test_the_parameterisation_does_not_matter(unit, to_mean, start):
    expected = lk.el_estimate(sample(30, 5), exponential, 1.0)
    fit = lk.el_estimate(sample(30, 5, unit), lambda t, theta: exponential(t, to_mean(theta)), start)
    assert to_mean(fit.estimate) / unit == pytest.approx(expected.estimate, rel=1e-7)
    assert fit.overidentification.statistic == pytest.approx(expected.overidentification.statistic, rel=1e-8)


def test_a_location_far_larger_than_the_spread():
    fit = lk.el_estimate(lk.censored(VALUES + 1e8), mean_and_variance, [0, 1])
    assert_allclose(fit.estimate - [1e8, 0], [VALUES.mean(), VALUES.var()], rtol=1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_weights_are_repeated_rows_in_any_order(seed):
    rng, data = np.random.default_rng(seed), sample(40, seed, ties=True)
    weights = rng.integers(1, 4, 40)
    rows = rng.permutation(np.arange(40).repeat(weights))
    weighted = lk.el_estimate(lk.censored(data.time, data.event, weights=weights), exponential, 1.0)
    repeated = lk.el_estimate(lk.censored(data.time[rows], data.event[rows]), exponential, 1.0)
    assert_allclose(*([f.estimate, f.standard_error, f.test(1.0).statistic] for f in (weighted, repeated)), rtol=1e-8)


def test_redundant_equations_change_nothing():
    def padded(t, theta):
        return exponential(t, theta) @ [[1, 0, 0.3, 0], [0, 1, -7, 0]]

    plain, redundant = (lk.el_estimate(sample(30, 6), g, 1.0) for g in (exponential, padded))
    for part in ("statistic", "df"):
        assert getattr(redundant.overidentification, part) == pytest.approx(getattr(plain.overidentification, part))
    assert_allclose([redundant.estimate, redundant.standard_error], [plain.estimate, plain.standard_error])


def test_a_feasible_theta_is_found_when_least_squares_gives_none():
    # The samples overlap only between 9.9 and 10, far from both of their means.
    samples = [lk.censored([1, 1.5, 2, 2.5, 10]), lk.censored([9.9, 30, 40, 50])]
    fit = lk.el_estimate(samples, location, 0.0)
    assert 9.9 < fit.estimate < 10
    assert fit.overidentification.statistic == pytest.approx(lk.el_test(samples, lk.equal(lk.mean())).statistic)


def test_equations_that_no_curve_meets_are_an_answer():
    fit = lk.el_estimate([lk.censored([1, 2, 3]), lk.censored([4, 5, 7])], location, 0.0)
    assert fit.status == lk.Status.INFEASIBLE
    assert (fit.overidentification.statistic, fit.overidentification.pvalue) == (np.inf, 0)
    assert np.isnan([fit.estimate, fit.standard_error]).all()
    with pytest.raises(ValueError, match="no theta meets"):
        fit.interval()


@pytest.mark.parametrize(("value", "position"), [(13.01, 0), (1e9, 0), (36.01, 1), (-1, 1)])
def test_an_impossible_value_is_rejected(value, position):
    test = lk.el_estimate(lk.censored(VALUES), mean_and_variance, [0, 1]).test(value, position)
    assert (test.statistic, test.pvalue, test.feasible) == (np.inf, 0, False)


def test_each_sample_may_have_its_own_equations():
    samples = [sample(20, 7), sample(25, 8)]
    fit = lk.el_estimate(samples, [lambda t, theta: t - theta[0] * theta[1], lambda t, theta: t - theta[1]], [0, 0])
    found, expected = fit.interval(0), lk.el_interval(samples, lk.ratio(lk.mean()))
    assert_allclose([found.estimate, found.low, found.high], [expected.estimate, expected.low, expected.high])
    assert len(fit.curves) == 2


@pytest.mark.parametrize("seed", range(6))
def test_a_kink_in_g_may_hold_the_minimum(seed):
    def g(t, theta):
        return np.column_stack([t - theta, abs(t - theta) - 0.6])

    data = lk.censored(np.random.default_rng(seed).normal(size=30).round())
    fit = lk.el_estimate(data, g, 0.3)

    def statistic(theta):
        return lk.el_test(data, lk.mean(lambda t: g(t, theta)).equals(0)).statistic

    best = minimize_scalar(statistic, (fit.estimate - 0.01, fit.estimate, fit.estimate + 0.01), tol=1e-12)
    assert fit.overidentification.statistic == pytest.approx(best.fun, abs=1e-6)


def test_an_end_may_be_infinite_or_at_the_edge_of_the_domain():
    data = lk.censored(VALUES - 4)
    low = lk.el_estimate(data, lambda t, theta: t - np.exp(theta), 0.0).interval().low
    assert low == -np.inf
    assert lk.el_estimate(data, lambda t, theta: t - np.sqrt(theta), 1.0).interval().low == pytest.approx(0, abs=1e-8)


def test_g_may_use_jax():
    fit = lk.el_estimate(lk.censored(VALUES), lambda t, theta: jnp.log(t) - theta, 0.0)
    assert fit.estimate == pytest.approx(np.log(VALUES).mean())
