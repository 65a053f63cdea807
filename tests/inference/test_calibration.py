import jax
import numpy as np
import pytest
from scipy.special import xlogy
from scipy.stats import binom

import likelihoods as lk
from tests.samples import draw, leukemia

KEY = jax.random.key(0)


@pytest.mark.parametrize("support", [None, "events"])
def test_an_uncensored_survival_probability_gets_its_binomial_null_distribution(support):
    def statistic(alive, chance):
        return 2 * (xlogy(alive, alive / 10 / chance) + xlogy(10 - alive, (1 - alive / 10) / (1 - chance)))

    alive = np.arange(11)
    null = np.where((alive % 10 > 0) | (support is None), statistic(alive, 0.7), np.inf)
    exact = binom.pmf(alive, 10, 0.7) @ (null >= statistic(7, 0.45))
    data, calibration = lk.censored(np.arange(10)), lk.bootstrap(KEY, 1999)
    test = lk.el_test(data, lk.survival_at(2.5).equals(0.45), support=support, calibration=calibration)
    assert test.pvalue == pytest.approx(exact, abs=3 * (exact * (1 - exact) / 2000) ** 0.5)
    assert np.isclose(test.resampled[:, None], null).any(axis=1).all()


def test_the_interval_is_what_the_test_does_not_reject():
    arms, ratio, calibration = [leukemia(1), leukemia(2)], lk.ratio(lk.restricted_mean(20)), lk.bootstrap(KEY, 99)
    interval = lk.el_interval(arms, ratio, calibration=calibration)
    inside, outside = (
        lk.el_test(arms, ratio.equals(interval.low + step), calibration=calibration).pvalue for step in (1e-6, -1e-6)
    )
    assert outside <= 0.05 < inside


def test_the_key_decides_the_answer_traced_or_not():
    def low(key, time, event):
        return lk.el_interval(lk.censored(time, event), lk.restricted_mean(1), calibration=lk.bootstrap(key, 99)).low

    keys, (time, event) = jax.random.split(KEY), draw(25, 0)
    plain = [low(key, time, event) for key in keys]
    assert plain[0] != plain[1]
    traced = jax.jit(jax.vmap(low))(keys, np.tile(time, (2, 1)), np.tile(event, (2, 1)))
    np.testing.assert_allclose(traced, plain, rtol=1e-8)


def test_weights_are_resampled_as_repeats():
    data = lk.censored([1, 2, 3, 4], [1, 0, 1, 1], weights=[300, 100, 300, 300])
    for hypothesis, size in (lk.mean().equals(2.7), 1), (lk.mean().at_least(2.7), 0.5), (lk.quantile(0.5).equals(3), 1):
        resampled = lk.el_test(data, hypothesis, calibration=lk.bootstrap(KEY, 400)).resampled
        assert resampled.mean() == pytest.approx(size, abs=0.25)


@pytest.mark.parametrize("form", ["f", "poisson"])
def test_a_resample_determines_whatever_the_data_do(form):
    calibration = lk.bootstrap(KEY, 99)
    cases = [("1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5, 5+, 6+", lk.survival_at(5.5))]
    cases += [("1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5+, 5+, 6", lk.mean(leftover=None if form == "f" else "last"))]
    for text, functional in cases:
        resampled = lk.el_interval(lk.parse(text), functional, form=form, calibration=calibration).resampled
        assert np.isfinite(resampled).mean() > 0.8


def test_too_many_impossible_resamples_leave_the_whole_range():
    data, calibration = lk.parse("1, 2, 3+, 4+, 5+, 6+"), lk.bootstrap(KEY, 199)
    interval = lk.el_interval(data, lk.survival_at(5.5), support="events", calibration=calibration)
    assert np.isinf(interval.resampled).mean() > 0.05
    assert (interval.low, interval.high) == (0, 1)
    assert lk.el_test(data, lk.survival_at(5.5).equals(2), calibration=calibration).pvalue == 0


def test_a_far_quantile_is_rejected_as_its_interval_says():
    data, calibration = lk.censored(np.arange(1, 101)), lk.bootstrap(KEY, 99)
    interval = lk.el_interval(data, lk.quantile(0.5), calibration=calibration)
    for theta in 1, interval.low - 0.5, interval.low, interval.high, interval.high + 0.5, 100:
        test = lk.el_test(data, lk.quantile(0.5).equals(theta), calibration=calibration)
        assert (test.pvalue > 0.05) == (interval.low <= theta <= interval.high)


def test_a_vanishing_denominator_counts_as_much_as_a_vanishing_numerator():
    arms, same = [leukemia(1), leukemia(2)], lk.ratio(lk.survival_at(22)).equals(1)
    one, other = (lk.el_test(order, same, calibration=lk.bootstrap(KEY, 199)).pvalue for order in (arms, arms[::-1]))
    assert one == pytest.approx(other, abs=0.1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: lk.bootstrap(0.5), "key"),
        (lambda: lk.bootstrap(jax.random.split(KEY)), "one JAX key"),
        (lambda: lk.bootstrap(KEY, 0), "resamples"),
        (lambda: lk.bootstrap(KEY, 10), "too few"),
        (lambda: lk.bootstrap(KEY, 10**9), "limit"),
        (lambda: "bootstrap", "calibration"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(ValueError, match=message):
        lk.el_interval(leukemia(), lk.survival_at(6), calibration=make())
