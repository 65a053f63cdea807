"""Quantiles, against a search over every placement with plain survival constraints."""

from itertools import product

import jax
import numpy as np
import pytest
from scipy.stats import chi2

import likelihoods as lk
from tests.samples import draw, leukemia

CUTOFF = chi2.ppf(0.95, 1)


def cost(data, q, theta, form="f", age=-np.inf):
    """The statistic for F(θ−) ≤ q ≤ F(θ), among those who live past `age`."""
    curve = lk.nelson_aalen(data) if form == "poisson" else lk.kaplan_meier(data)
    last = data.time.max()
    for t, too_far in (min(theta, last), np.greater), (min(theta - 1e-7, last), np.less):
        leftover_can_move = too_far is np.greater and theta > last
        if too_far(curve.survival(t) / curve.survival(age), 1 - q) and not leftover_can_move:
            share = lk.survival_at(max(t, age)) / lk.survival_at(age)
            return lk.el_test(data, share.equals(1 - q), form=form).statistic
    return 0.0


def places(data):
    """Each event time, and the two ends of the time past follow-up."""
    return np.array([*data.event_times, data.time.max() + 1e-6, np.inf])


def sample(seed, n=25):
    time, event = draw(n, seed, ties=seed % 2)
    return lk.censored(time, event & (time < [np.inf, np.inf, 0.8][seed % 3]))


def test_an_uncensored_median_is_a_sign_test():
    data = lk.censored(np.arange(1, 11))
    statistic = 2 * (2 * np.log(0.2 / 0.5) + 8 * np.log(0.8 / 0.5))
    for theta in 2, 2.5, 8.5, 9:
        test = lk.el_test(data, lk.quantile(0.5).equals(theta))
        assert (test.statistic, test.pvalue, test.df) == pytest.approx((statistic, chi2.sf(statistic, 1), 1))
    hypotheses = [lk.quantile(0.5).equals(theta) for theta in (0, 5, 6, 11)]
    assert [lk.el_test(data, each, support="events").pvalue for each in hypotheses] == [0, 1, 1, 0]
    none_of_ten = 20 * np.log(2)
    assert [lk.el_test(data, each).statistic for each in hypotheses] == pytest.approx([none_of_ten, 0, 0, none_of_ten])
    assert lk.el_test(data, lk.quantile(0.5).at_least(8.5)).pvalue == pytest.approx(chi2.sf(statistic, 1) / 2)
    assert lk.el_test(data, lk.quantile(0.5).at_most(8.5)).pvalue == 1


def test_round_off_does_not_move_a_median():
    for n in range(2, 60, 2):
        assert lk.quantile(0.5)(lk.kaplan_meier(lk.censored(np.arange(1, n + 1)))) == n / 2


@pytest.mark.parametrize("form", ["f", "poisson"])
@pytest.mark.parametrize("seed", range(9))
def test_one_sample(seed, form):
    data = sample(seed)
    for functional, q, age in (lk.quantile(0.3), 0.3, -np.inf), (lk.median_residual_life(0.3), 0.5, 0.3):
        thetas, origin = places(data), max(age, 0)
        costs = np.array([cost(data, q, theta, form, age) for theta in thetas])
        tests = [lk.el_test(data, functional.equals(theta - origin), form=form).statistic for theta in thetas]
        np.testing.assert_allclose(tests, costs, atol=1e-9)
        interval, accepted = lk.el_interval(data, functional, form=form), thetas[costs <= CUTOFF] - origin
        np.testing.assert_allclose([interval.low, interval.high], [accepted.min(), accepted.max()], atol=2e-6)


def test_quantiles_combine_with_other_constraints():
    data = leukemia()
    test = lk.el_test(data, lk.quantile(0.25).equals(8.5), lk.restricted_mean(20).equals(13))
    same = lk.el_test(data, lk.survival_at(8.5).equals(0.75), lk.restricted_mean(20).equals(13))
    assert (test.statistic, test.pvalue, test.df) == pytest.approx((same.statistic, same.pvalue, 2))


@pytest.mark.parametrize("seed", range(9))
@pytest.mark.parametrize(("compare", "operation"), [(lk.difference, np.subtract), (lk.ratio, np.divide)])
def test_two_samples(seed, compare, operation):
    first, second = samples = sample(seed), sample(10 + seed // 3)
    functional, tables = compare(lk.quantile(0.4)), [{t: cost(s, 0.4, t) for t in places(s)} for s in samples]
    with np.errstate(invalid="ignore"):
        accepted = [operation(a, b) for a, b in product(*tables) if tables[0][a] + tables[1][b] <= CUTOFF]
    interval = lk.el_interval(samples, functional)
    np.testing.assert_allclose([interval.low, interval.high], [np.nanmin(accepted), np.nanmax(accepted)], 1e-5, 2e-6)

    value, forward = (0.31, np.add) if compare is lk.difference else (0.61, np.multiply)
    thetas = [*places(second), *operation(places(first), value)]
    best = min(cost(first, 0.4, forward(theta, value)) + cost(second, 0.4, theta) for theta in thetas)
    test = lk.el_test(samples, functional.equals(value))
    assert (test.statistic, test.pvalue) == pytest.approx((best, chi2.sf(best, 1)), abs=1e-8)
    sides = [lk.el_test(samples, side(value)).statistic for side in (functional.at_least, functional.at_most)]
    assert sorted(sides) == pytest.approx([0, best], abs=1e-8)


@pytest.mark.parametrize("seed", range(3))
def test_equal_medians(seed):
    samples = [sample(seed + 3 * k) for k in range(3)]
    best = min(sum(cost(s, 0.5, theta) for s in samples) for theta in np.concatenate([places(s) for s in samples]))
    test = lk.el_test(samples, lk.equal(lk.quantile(0.5)))
    assert (test.statistic, test.df) == pytest.approx((best, 2))


@pytest.mark.parametrize("seed", range(6))
def test_a_point_on_the_roc_curve(seed):
    time, event = draw(30, seed, ties=seed % 2)
    cases, controls = samples = lk.censored(time * (1 + seed), event), sample(3 * seed + 6)
    point, thresholds = lk.roc_point(0.4), np.concatenate([places(s) for s in samples])
    best = min(cost(cases, 0.5, c) + cost(controls, 0.6, c) for c in thresholds)
    assert lk.el_test(samples, point.equals(0.5)).statistic == pytest.approx(best)
    interval = lk.el_interval(samples, point)
    assert interval.low < interval.estimate <= interval.high
    for end, outwards in (interval.low, -1e-6), (interval.high, 1e-6):
        inside, outside = (lk.el_test(samples, point.equals(end + step)).statistic for step in (-outwards, outwards))
        assert inside < CUTOFF < outside


def test_traced_data_give_the_same_answers():
    def answers(time, event):
        samples = [lk.censored(*rows) for rows in zip(time, event, strict=True)]
        median = lk.el_interval(samples[0], lk.quantile(0.5))
        gap = lk.el_interval(samples, lk.difference(lk.quantile(0.3)))
        return median.low, median.high, gap.low, gap.high, lk.el_test(samples, lk.equal(lk.quantile(0.5))).pvalue

    time, event = draw((12, 2, 15), 0, ties=True)
    event[::3] &= time[::3] < 0.8
    plain = [answers(*rows) for rows in zip(time, event, strict=True)]
    np.testing.assert_allclose(np.transpose(jax.jit(jax.vmap(answers))(time, event)), plain, rtol=1e-8)


MEDIAN = lk.quantile(0.5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: lk.quantile(50), "between 0 and 1"),
        (lambda d: lk.wald_interval(d, MEDIAN), "no gradient"),
        (lambda d: lk.el_interval(d, lk.quantile(0.75) - lk.quantile(0.25)), "no gradient"),
        (lambda d: lk.el_interval(d, lk.functional(lambda c: c.survival(3) + MEDIAN(c))), "no gradient"),
        (lambda d: jax.grad(lambda v: lk.el_test(d, MEDIAN.equals(v)).statistic)(9.0), "no gradient"),
        (
            lambda d: jax.grad(lambda w: MEDIAN(lk.kaplan_meier(lk.censored([1, 2], weights=w))))(np.ones(2)),
            "no gradient",
        ),
        (lambda d: lk.el_test([d, d], lk.equal(MEDIAN), lk.survival_at(3).of(0).equals(0.5)), "only hypothesis"),
        (lambda d: lk.el_interval([d, lk.parse("0, 1, 2")], lk.ratio(MEDIAN)), "positive"),
        (lambda d: lk.el_interval(d, lk.median_residual_life(40)), "past the last"),
        (lambda d: lk.el_interval(lk.parse("1, 2"), lk.median_residual_life(2)), "nobody survives"),
        (lambda d: lk.el_interval([lk.parse("1, 2+, 3+")] * 2, lk.difference(MEDIAN)), "past follow-up"),
        (lambda d: lk.el_interval([d, lk.parse("1, 2+, 3+")], lk.roc_point(0.1)), "does not fall"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call(leukemia())


def test_bounds_on_one_quantile_are_bounds_on_one_number():
    def pvalue(*constraints):
        return lk.el_test(leukemia(2), *constraints).pvalue

    assert pvalue(MEDIAN.at_least(12), lk.quantile(0.5).at_least(3)) == pytest.approx(pvalue(MEDIAN.at_least(12)))
    assert pvalue(MEDIAN.at_least(12), MEDIAN.at_most(22)) == pytest.approx(pvalue(MEDIAN.equals(12)))


def test_no_ratio_of_quantiles_is_negative():
    arms, ratio = [leukemia(2)] * 2, lk.ratio(MEDIAN)
    assert [lk.el_test(arms, side(-1)).pvalue for side in (ratio.at_most, ratio.equals, ratio.at_least)] == [0, 0, 1]
