"""Follow-up that ends early: refusals, horizons, and the law of a statistic with heavy weights."""

import numpy as np
import pytest
from scipy import stats

import likelihoods as lk
from tests.aft.cases import draw, masses


def two_arms(seed, n, end, effect=1.0, every=2):
    """`end` gives the ends of follow-up from uniform variables."""
    rng = np.random.default_rng(seed)
    x = 1 * (np.arange(n) % every == 1)
    life, end = np.exp(effect * x + rng.normal(size=n)), end(rng.random(n))
    return lk.censored(np.minimum(life, end), life <= end), {"x": x}


SHORT = {
    "fixed end": {"end": lambda _: 2},
    "staggered entry": {"end": lambda u: 2 * u},
    "a rare arm": {"end": lambda _: 30, "effect": 3.5, "every": 100},
    "a rare arm, staggered": {"end": lambda u: 5 * u, "effect": 2, "every": 10},
}


@pytest.mark.parametrize("design", SHORT.values(), ids=SHORT)
@pytest.mark.parametrize("quantile", [None, 0.6])
def test_case_weights_are_refused_when_follow_up_is_short(design, quantile):
    for seed in range(3):
        data, x = two_arms(seed, 3000, **design)
        with pytest.raises(lk.UnidentifiedError, match=r'follow-up.*leftover="last"'):
            lk.case_weighted(data, x, quantile)
        assert lk.case_weighted(data, x, quantile, leftover="last").converged


def test_a_last_time_that_happens_to_be_an_event_is_no_excuse():
    data, x = two_arms(0, 2000, lambda u: 2 * u)
    data = lk.censored(data.time, data.event | (data.time == data.time.max()))
    assert lk.kaplan_meier(data).leftover == 0
    with pytest.raises(lk.UnidentifiedError, match="follow-up ends too early"):
        lk.case_weighted(data, x)
    with pytest.raises(lk.UnidentifiedError, match="follow-up ends too early"):
        lk.buckley_james(data)


def test_least_squares_is_refused_just_when_the_tail_is_worth_a_standard_error():
    refused = []
    for end in np.linspace(6, 30, 25):
        data, x = two_arms(1, 400, lambda _, end=end: end)
        y, x1 = np.log(data.time), np.c_[np.ones(400), x["x"]]
        coef, squares = np.linalg.lstsq(x1, y)[:2]
        moved = x1 @ (np.linalg.lstsq(x1, y + y.std() * ~data.event)[0] - coef)
        refused.append(moved @ moved > squares[0] / 400)
        if refused[-1]:
            with pytest.raises(lk.UnidentifiedError, match="follow-up"):
                lk.case_weighted(data, x)
        else:
            np.testing.assert_allclose(lk.case_weighted(data, x).coef, coef)
    assert 0 < sum(refused) < 25


def test_a_quantile_must_be_within_follow_up_for_each_arm():
    data, x = two_arms(2, 2000, lambda _: 2)
    assert lk.quantile(0.5)(lk.kaplan_meier(data)) < 2
    with pytest.raises(lk.UnidentifiedError, match=r"for some rows, quantile 0\.5 lies past"):
        lk.case_weighted(data, x, 0.5)
    complete = two_arms(2, 2000, lambda _: np.inf)[0]
    np.testing.assert_allclose(lk.case_weighted(data, x, 0.2501).coef, lk.case_weighted(complete, x, 0.2501).coef)
    with pytest.raises(lk.UnidentifiedError, match="past tau"):
        lk.case_weighted(complete, x, 0.5, tau=2)


def test_a_quantile_at_a_last_time_with_events_is_known():
    data = lk.parse("1, 2, 3, 3, 3, 3+, 3+")
    assert lk.case_weighted(data, quantile=0.5, log_time=False).coef == pytest.approx(3)


@pytest.mark.parametrize("side", [1, -1])
def test_a_quantiles_interval_does_not_stop_at_the_end_of_follow_up(side):
    time = np.r_[np.linspace(1, 5, 40), np.linspace(1, 9, 22), np.full(18, 10)]
    fit = lk.case_weighted(lk.censored(time, time < 10), {"x": side * np.arange(-39.5, 40) > 0}, 0.5)
    interval = fit.interval("x")
    near, far = (interval.low, interval.high)[::side]
    assert far == side * np.inf
    assert fit.test("x", value=near + side * 0.01).pvalue > 0.05 > fit.test("x", value=near - side * 0.01).pvalue
    assert fit.test("x", value=3 * side).statistic == pytest.approx(2 * (22 * np.log(1.1) + 18 * np.log(0.9)))


@pytest.mark.parametrize("end", [lambda _: 1.5, lambda u: 2 * u])
def test_buckley_james_keeps_its_slopes_and_withholds_its_intercept(end):
    data, x = two_arms(3, 1000, end)
    fit, emplik = lk.buckley_james(data, x), lk.buckley_james(data, x, leftover="last")
    for ask in (lambda: fit.coef, fit.interval, lambda: fit.interval(0), lambda: fit.test("x", "Intercept")):
        with pytest.raises(lk.UnidentifiedError, match="too early for the intercept"):
            ask()
    assert emplik.coef[0] < -0.1
    np.testing.assert_array_equal(fit.slopes, emplik.coef[1:])
    interval = fit.interval("x")
    assert interval.low < 1 < interval.high
    assert fit.test().statistic == emplik.test().statistic
    assert list(fit.to_frame()["name"]) == ["x"]


@pytest.mark.parametrize("tied", [False, True])
def test_a_horizon_gives_the_restricted_mean(tied):
    time, event, _ = draw(4, 100, tied)
    data, tau = lk.censored(time, event), np.sort(time[~event])[-8]  # a row censored at tau is complete
    fit = lk.case_weighted(data, tau=tau, log_time=False)
    assert fit.coef == pytest.approx(lk.restricted_mean(tau)(lk.kaplan_meier(data)))
    value = fit.coef[0] + 0.3
    expected = lk.el_test(data, lk.mean(lambda t: np.minimum(t, tau), leftover="last").equals(value))
    assert fit.test(0, value=value).statistic == pytest.approx(expected.statistic, rel=1e-7)


@pytest.mark.parametrize("log_time", [False, True])
def test_a_horizon_at_a_fixed_end_is_least_squares_on_capped_times(log_time):
    data, x = two_arms(5, 200, lambda _: 2)
    y = np.log(data.time) if log_time else data.time
    fit = lk.case_weighted(data, x, tau=2 * (1 + 1e-12), log_time=log_time)
    np.testing.assert_allclose(fit.coef, np.polyfit(x["x"], y, 1)[::-1])


def test_bad_horizons_are_refused():
    data, x = two_arms(6, 100, lambda _: 2)
    with pytest.raises(lk.UnidentifiedError, match="tau = 3 is past the last follow-up time, 2"):
        lk.case_weighted(data, x, tau=3)
    for tau in (0, np.inf, np.nan, [1, 2], "soon"):
        with pytest.raises(ValueError, match="tau"):
            lk.case_weighted(data, x, tau=tau)
    for method in (lk.case_weighted, lk.buckley_james):
        with pytest.raises(ValueError, match="leftover must be"):
            method(data, x, leftover="first")


def test_the_law_comes_from_fits_with_each_row_left_out():
    time, event, x = draw(3)
    data, y, x1 = lk.censored(time, event), np.log(time), np.c_[np.ones(60), x]
    fit, mass = lk.case_weighted(data, x), masses(y, event)
    inverse = np.linalg.inv((x1.T * mass) @ x1)
    fitted = (inverse @ x1.T * mass * (y - x1 @ fit.coef))[1]
    deleted = [np.linalg.lstsq(x1 * root[:, None], y * root)[0][1] for root in np.sqrt(mass * (1 - np.eye(60)))]
    squares = (deleted - fit.coef[1]) ** 2
    test, emplik = fit.test("x0"), lk.case_weighted(data, x, leftover="last").test("x0")
    assert test.statistic == emplik.statistic
    assert emplik.pvalue == pytest.approx(stats.chi2.sf(test.statistic, 1))
    scaled = test.statistic * (fitted @ fitted) / squares.sum()
    assert test.pvalue == pytest.approx(stats.f.sf(scaled, 1, squares.sum() ** 2 / (squares @ squares)))


@pytest.mark.parametrize("quantile", [None, 0.5])
@pytest.mark.parametrize(("events", "message"), [(1, "one uncensored row"), (3, "rests on about 3 events")])
def test_a_category_with_a_few_events_rejects_nothing(quantile, events, message):
    time = np.r_[np.linspace(1, 50, 200), 3, 4, 5, 6]
    data = lk.censored(time, np.arange(204) < 200 + events)
    fit = lk.case_weighted(data, {"rare": np.arange(204) >= 200}, quantile)
    with pytest.raises(lk.UnidentifiedError, match=message):
        fit.test("rare", value=3)
