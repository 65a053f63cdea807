from functools import partial

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import chi2

import likelihoods as lk
from tests.aft.cases import METHODS, draw, owen, waves


@pytest.mark.parametrize(
    ("method", "options", "expected", "flipped"),
    [
        (lk.buckley_james, {"martingale": False}, 1.67375720702788, 1.615868157546),
        (lk.case_weighted, {"leftover": "last"}, 1.25391090347836, 8.825129132879),
        (lk.case_weighted, {"quantile": 0.5, "leftover": "last"}, 0.98869130426596, 6.563389022034),
        (lk.rank_regression, {}, 0.09453255924862, 0.114837927721),
        (lk.rank_regression, {"weight": "logrank"}, 0.00496968286012, 0.206654281706),
    ],
)
def test_the_whole_vector_matches_emplik(method, options, expected, flipped):
    """From `bjtest`, `WRegTest` and `RankRegTest` in emplik 1.3-2, with a column of ones for the first two."""
    y, event, x = waves()
    largest = np.isin(np.arange(40), [0, 35])  # the largest response, and the largest residual
    for flags, statistic in [(event, expected), (event & ~largest, flipped)]:
        fit = method(lk.censored(y, flags), x, log_time=False, **options)
        test = fit.test(*fit.names[::-1], value=[-0.3, 0.4, 0.9][: len(fit.names)])
        assert test.statistic == pytest.approx(statistic, rel=1e-9)
        assert test.df == len(fit.names)


@pytest.mark.parametrize("name", ["buckley-james", "least squares", "quantile"])
@pytest.mark.parametrize("tied", [False, True])
def test_without_censoring_it_is_owens(name, tied):
    time, _, x = draw(0, tied=tied)
    x1, value = np.c_[np.ones(60), x], np.array([0.63, 0.41, 0.29])
    residual = np.log(time) - x1 @ value
    expected = owen(x1 * (0.4 - (residual < 0) if name == "quantile" else residual)[:, None])
    test = METHODS[name](lk.censored(time), x).test(0, 1, 2, value=value)
    assert (test.statistic, test.pvalue) == pytest.approx((expected, chi2.sf(expected, 3)), 1e-8)


@pytest.mark.parametrize("tied", [False, True])
def test_martingale_terms_have_the_same_sum(tied):
    time, event, x = draw(1, tied=tied)
    fits = [lk.buckley_james(lk.censored(time, event), x, martingale=each) for each in (False, True)]
    for parameters in np.array([[0.0, 0, 0], [0.2, -0.3, 0.5]]):
        np.testing.assert_allclose(*(fit.equation.score(parameters) for fit in fits), atol=1e-11)


def test_an_intercept_alone_has_the_interval_of_a_mean():
    data = lk.censored(*draw(2, tied=True)[:2])
    expected = lk.el_interval(data, lk.mean(np.log, leftover="last"), 0.9)
    for method in (partial(lk.buckley_james, martingale=False), partial(lk.case_weighted, leftover="last")):
        interval = method(data).interval("Intercept", 0.9)
        np.testing.assert_allclose([interval.low, interval.high], [expected.low, expected.high], rtol=1e-7)


@pytest.mark.parametrize("slope", [0.2, -0.5])
def test_a_smooth_profile_is_the_minimum(slope):
    time, event, x = draw(3)
    fit = lk.case_weighted(lk.censored(time, event), x)
    least = minimize(lambda rest: fit.test(0, 1, 2, value=[*rest, slope]).statistic, fit.coef[:2], method="Nelder-Mead")
    assert fit.test("x1", value=slope).statistic == pytest.approx(least.fun, rel=1e-6)


@pytest.mark.parametrize("name", ["gehan", "logrank"])
def test_a_rough_profile_is_near_the_least_on_a_grid(name):
    time, event, x = draw(4, 100)
    fit = METHODS[name](lk.censored(time, event), x)
    value = fit.coef[0] + 0.4
    least = min(fit.test(value=[value, other]).statistic for other in fit.coef[1] + np.linspace(-0.2, 0.2, 101))
    assert fit.test("x0", value=value).statistic == pytest.approx(least, abs=0.1)


@pytest.mark.parametrize("name", METHODS)
def test_an_interval_ends_where_the_test_rejects(name):
    time, event, x = draw(5, 150)
    # Here the quantile's statistic passes the default cut-off three times, so that one is tested with the tail.
    fit = METHODS[name](lk.censored(time, event), x, **{"leftover": "last"} if name == "quantile" else {})
    interval = fit.interval("x1")
    for end in (interval.low, interval.high):
        inside, outside = (interval.estimate + share * (end - interval.estimate) for share in (0.85, 1.15))
        assert fit.test("x1", value=inside).pvalue > 0.05 > fit.test("x1", value=outside).pvalue
        if name == "least squares":
            assert fit.test("x1", value=end).pvalue == pytest.approx(0.05, rel=1e-6)


def test_rows_on_a_quantile_plane_count_on_either_side():
    fit = lk.case_weighted(lk.censored([1, 2, 2, 2, 2, 2, 2, 3, 4, 5] * 20), [0] * 100 + [1] * 100, 0.5)
    assert fit.test().statistic == pytest.approx(0, abs=1e-10)


def test_an_impossible_hypothesis_is_an_answer():
    time, event, x = draw(6)
    test = lk.case_weighted(lk.censored(time, event), x).test("Intercept", "x1", value=[50, 0])
    assert (test.statistic, test.pvalue, test.feasible) == (np.inf, 0, False)


def test_an_exact_fit_has_an_estimate_but_no_interval():
    x = np.arange(10.0)
    fit = lk.buckley_james(lk.censored(np.exp(1 + x / 2)), x)
    np.testing.assert_allclose(fit.coef, [1, 0.5])
    with pytest.raises(lk.UnidentifiedError, match="fits the events exactly"):
        fit.interval("x0")


def test_bad_hypotheses_are_refused():
    time, event, x = draw(7)
    fit = lk.rank_regression(lk.censored(time, event), x)
    with pytest.raises(ValueError, match="no coefficient 'Intercept'"):
        fit.test("Intercept")
    with pytest.raises(ValueError, match="one for each of the 2"):
        fit.test(value=[1, 2, 3])
    with pytest.raises(ValueError, match="level must be between"):
        fit.interval("x0", 95)


@pytest.mark.parametrize(
    ("rows", "x"),
    [
        ("5, 1, 2, 6, 11, 2", [0, 1, 1, 1, 2, 1]),
        ("1+, 2+, 3, 3, 1, 2+", [2, 1, 0, 1, 1, 1]),
        ("2, 2+, 1+, 2, 1+, 4", [0, 1, 0, 0, 1, 2]),
    ],
)
def test_an_interval_of_no_width_is_refused(rows, x):
    with pytest.raises(lk.UnidentifiedError, match="too few events"):
        lk.rank_regression(lk.parse(rows), {"x": x}).interval("x")
