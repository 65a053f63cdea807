import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import chi2

import likelihoods as lk
from tests.samples import FIVE, draw, leukemia


def test_an_uncensored_survival_probability_has_the_binomial_interval():
    def excess(p):
        return 2 * (7 * np.log(0.7 / p) + 3 * np.log(0.3 / (1 - p))) - chi2.ppf(0.9, 1)

    interval = lk.el_interval(lk.censored(np.arange(10)), lk.survival_at(2.5), 0.9)
    expected = [0.7, brentq(excess, 0.01, 0.7), brentq(excess, 0.7, 0.99)]
    np.testing.assert_allclose([interval.estimate, interval.low, interval.high], expected, rtol=1e-9)


@pytest.mark.parametrize("form", ["f", "poisson"])
@pytest.mark.parametrize("level", [1e-3, 0.95, 1 - 1e-9])
@pytest.mark.parametrize("seed", range(12))
def test_the_ends_are_where_the_test_starts_to_reject(seed, level, form):
    n = [5, 30, 400][seed % 3]
    weights = np.exp(np.random.default_rng(seed).normal(0, seed % 2, n)) + 1
    data = lk.censored(*draw(n, seed, ties=seed % 4 == 0), weights=weights)
    t = data.event_times[(len(data.event_times) - 1) // 2]
    functionals = [lk.restricted_mean(data.time.max()), lk.survival_at(t), lk.cumulative_hazard_at(t)]
    if form == "f":
        functionals.append(lk.log_survival_integral(lambda s: s <= t))
    for functional in functionals:
        interval = lk.el_interval(data, functional, level, form=form)
        assert interval.low < interval.estimate < interval.high
        for end in interval.low, interval.high:
            test = lk.el_test(data, functional.equals(end), form=form)
            assert test.statistic == pytest.approx(chi2.ppf(level, 1), rel=1e-6)


def test_log_survival_has_the_logarithm_of_the_interval_for_survival():
    plain = lk.el_interval(leukemia(), lk.survival_at(12))
    logged = lk.el_interval(leukemia(), lk.log_survival_integral(lambda t: t <= 12))
    np.testing.assert_allclose(np.exp([logged.low, logged.high]), [plain.low, plain.high], rtol=1e-9)


@pytest.mark.parametrize(
    ("text", "functional", "value"),
    [
        (FIVE, lk.survival_at(1), 1),
        (FIVE, lk.survival_at(12), 0),
        (FIVE, lk.log_survival_integral(lambda t: 1), -np.inf),
        ("2+, 3+", lk.restricted_mean(3), 3),
        ("2+, 3+", lk.cumulative_hazard_at(3), 0),
    ],
)
def test_a_value_that_every_curve_shares_has_no_width(text, functional, value):
    interval = lk.el_interval(lk.parse(text), functional, support="events")
    assert [interval.low, interval.estimate, interval.high] == pytest.approx([value] * 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *(((lk.mean(), level), "level") for level in (0, 1, 95, np.nan, [0.9, 0.95])),
        ((lk.mean().equals(7),), "functional"),
        ((lk.survival_at([3, 6]),), "one number"),
    ],
)
def test_bad_calls_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        lk.el_interval(lk.parse(FIVE), *arguments)


@pytest.mark.parametrize("seed", range(10))
def test_a_value_that_all_curves_share_is_both_ends_exactly(seed):
    data = lk.censored(np.random.default_rng(seed).uniform(1, 2, 30))
    interval = lk.el_interval(data, lk.survival_at(0.5), support="events")
    assert interval.low == interval.estimate == interval.high
