import jax
import numpy as np
import pytest
from scipy.optimize import linprog, nnls

import likelihoods as lk
from tests.aft.cases import METHODS, draw, imputed_score, logrank_score, masses, waves

every_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)


def least_loss(x, y, above, below):
    """The least Σ above e⁺ + below e⁻, for e = y − xβ."""
    cost, identity = np.r_[np.zeros(x.shape[1]), above, below], np.eye(len(y))
    bounds = [(None, None)] * x.shape[1] + [(0, None)] * 2 * len(y)
    return linprog(cost, A_eq=np.hstack([x, identity, -identity]), b_eq=y, bounds=bounds).fun


@pytest.mark.parametrize("method", [lk.buckley_james, lk.case_weighted])
def test_without_censoring_it_is_least_squares(method):
    time, _, x = draw(0, tied=True)
    fit = method(lk.censored(time), x)
    assert fit.names == ("Intercept", "x0", "x1")
    assert fit.converged
    np.testing.assert_allclose(fit.coef, np.linalg.lstsq(np.c_[np.ones(60), x], np.log(time))[0], rtol=1e-10)


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("censoring", [False, True])
def test_quantile_regression_minimises_the_weighted_loss(tied, censoring):
    time, event, x = draw(1, tied=tied)
    event, x1, y = event | (not censoring), np.c_[np.ones(60), x], np.log(time)
    mass, residual = masses(y, event), y - x1 @ lk.case_weighted(lk.censored(time, event), x, 0.3).coef
    assert mass @ (residual * (0.3 - (residual < 0))) == pytest.approx(least_loss(x1, y, 0.3 * mass, 0.7 * mass), 1e-10)


@pytest.mark.parametrize("seed", range(6))
def test_gehan_minimises_the_loss_over_pairs(seed):
    time, event, x = draw(seed, 20, tied=seed % 2)
    dy, dx = (np.log(time) - np.log(time)[event, None]).ravel(), (x - x[event, None]).reshape(-1, 2)
    loss = (dy - dx @ lk.rank_regression(lk.censored(time, event), x).coef).clip(min=0).sum()
    assert loss == pytest.approx(least_loss(dx, dy, np.ones(len(dy)), np.zeros(len(dy))), rel=1e-7)


@pytest.mark.parametrize(("name", "score"), [("buckley-james", imputed_score), ("logrank", logrank_score)])
@pytest.mark.parametrize("seed", range(8))
def test_scores_around_the_estimate_average_to_zero(name, score, seed):
    time, event, x = draw(seed, 40) if seed else (np.exp(waves()[0]), *waves()[1:])
    slopes, angles = METHODS[name](lk.censored(time, event), x).coef[-2:], np.linspace(0, 2 * np.pi, 100)
    around = [score(np.log(time), event, x, slopes + 1e-6 * step) for step in np.c_[np.cos(angles), np.sin(angles)]]
    assert nnls(np.vstack([np.transpose(around), np.ones(100)]), [0, 0, 1])[1] < 1e-10


def test_a_ridge_of_minima_is_not_followed_for_ever():
    for seed in range(25):
        time, event, x = draw(seed, 100)
        assert lk.rank_regression(lk.censored(time, event), x).converged


def test_with_no_covariates_the_intercept_is_the_mean_or_quantile():
    data = lk.censored(*draw(2)[:2])
    curve = lk.kaplan_meier(data)
    assert lk.buckley_james(data).coef == pytest.approx(lk.mean(np.log, leftover="last")(curve))
    assert lk.case_weighted(data, quantile=0.5, log_time=False).coef == pytest.approx(lk.quantile(0.5)(curve))


def test_case_weighted_estimates_match_emplik():
    """From `WRegEst` in emplik 1.3-2."""
    y, event, x = waves()
    for quantile, expected in [
        (None, [0.762185862485, 0.354813603488, -0.266021724530]),
        (0.5, [0.786936392315, 0.598889352829, -0.231574971823]),
    ]:
        fit = lk.case_weighted(lk.censored(y, event), x, quantile, log_time=False)
        np.testing.assert_allclose(fit.coef, expected, rtol=1e-10)


@every_method
@pytest.mark.parametrize("tied", [False, True])
def test_row_order_and_weights_as_repeats(method, tied):
    time, event, x = draw(3, tied=tied)
    rng = np.random.default_rng(3)
    counts = rng.integers(0, 4, 60)
    rows = rng.permutation(np.repeat(np.arange(60), counts))
    weighted = method(lk.censored(time, event, weights=counts), x)
    repeated = method(lk.censored(time[rows], event[rows]), x[rows])
    np.testing.assert_allclose(weighted.coef, repeated.coef, atol=1e-6)
    value = weighted.coef.round(1) + 0.1
    first, second = (fit.test(*fit.names, value=value) for fit in (weighted, repeated))
    assert (first.statistic, first.pvalue) == pytest.approx((second.statistic, second.pvalue), rel=1e-8)


@every_method
def test_units_of_time_and_covariates(method):
    time, event, x = draw(4)
    x = (x * 1024).round() / 1024  # so that adding 1e9 is exact
    plain = method(lk.censored(time, event), x)
    moved = method(lk.censored(time * 86400, event), x * [1e-6, 1] + [0, 1e9])
    np.testing.assert_allclose(moved.coef[-2:] * [1e-6, 1], plain.coef[-2:], atol=1e-6)
    assert moved.test("x1", value=0.3).statistic == pytest.approx(plain.test("x1", value=0.3).statistic, rel=1e-4)
    if "Intercept" in plain.names:
        assert moved.coef[0] + 1e9 * moved.coef[2] == pytest.approx(plain.coef[0] + np.log(86400), abs=1e-5)


@every_method
def test_nearly_equal_times_are_tied(method):
    time, event, x = draw(5, tied=True)
    fits = [method(lk.censored(each, event), x) for each in (time, time * (1 + 5e-11 * event))]
    assert fits[0].test().statistic == pytest.approx(fits[1].test().statistic, rel=1e-6)


def test_formulas_name_the_coefficients():
    time, event, x = draw(6)
    frame = {"arm": np.where(x[:, 0], "b", "a"), "age": x[:, 1], "unused": time}
    fit = lk.buckley_james(lk.censored(time, event), frame, formula="arm + age")
    assert fit.names == ("Intercept", "arm[T.b]", "age")
    np.testing.assert_allclose(fit.coef, lk.buckley_james(lk.censored(time, event), x).coef)


@every_method
def test_refusals(method):
    time, event, x = draw(7)
    for data, message in [
        (lk.censored(time, event, entry=time / 2), "does not take delayed entry"),
        (lk.interval_censored(time, time + 1), "does not take interval-censored"),
        (lk.censored(time * (np.arange(60) != 3), event), r"time.*3.*log_time=False"),
        (lk.censored(time, np.arange(60) < 3), "too few events"),
        (lk.censored(time, event & (x[:, 0] == 0)), "'x0' is constant among the rows with an event"),
    ]:
        with pytest.raises(ValueError, match=message):
            method(data, x)
    with pytest.raises(ValueError, match="does not work under jit"):
        jax.eval_shape(lambda x: method(lk.censored(time, event), x).coef, x)


def test_bad_options_are_refused():
    time, _, x = draw(8)
    data = lk.censored(time, time < np.median(time))
    with pytest.raises(lk.UnidentifiedError, match="past the end of follow-up"):
        lk.case_weighted(data, x, 0.9)
    with pytest.raises(ValueError, match="quantile must be between"):
        lk.case_weighted(data, x, 50)
    with pytest.raises(ValueError, match="weight must be"):
        lk.rank_regression(data, x, "peto")
    with pytest.raises(ValueError, match="needs covariates"):
        lk.rank_regression(data, None)


@pytest.mark.parametrize("name", ["quantile", "gehan", "logrank"])
def test_the_size_of_an_outlier_does_not_matter(name):
    time, event, x = draw(9)
    top = np.arange(60) == time.argmax()
    fits = [METHODS[name](lk.censored(time + size * top, event), x, log_time=False) for size in (1e3, 1e9)]
    np.testing.assert_allclose(fits[0].coef, fits[1].coef, atol=1e-4)
