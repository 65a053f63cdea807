from itertools import product

import jax
import numpy as np
import pytest
from scipy.optimize import isotonic_regression, minimize
from scipy.special import xlogy
from scipy.stats import chi2

import likelihoods as lk
from likelihoods.models.nonparametric.limits import current_status_cutoff, current_status_tail
from tests.entrants import entering

APART = lk.interval_censored([0, 0, 0, 2, 2, 5], [1, 1, 1, 4, 4, 5])


def visits(size, seed, exact=0.4, delayed=False):
    rng = np.random.default_rng(seed)
    life = rng.weibull(1.3, size)
    times = np.c_[np.zeros(size), rng.exponential(0.4, (size, 5)).cumsum(axis=1), np.full(size, np.inf)]
    after = (times < life[:, None]).sum(axis=1)
    left, right = np.where(rng.random(size) < exact, life, times[np.arange(size), [after - 1, after]])
    return lk.interval_censored(left, right, entry=left * rng.random(size) * (after % 2) if delayed else None)


def current_status(size, seed):
    life, seen = np.random.default_rng(seed).exponential(1, (2, size))
    return lk.interval_censored(np.where(life <= seen, 0, seen), np.where(life <= seen, seen, np.inf))


def test_a_curve_says_where_the_data_do_not_place_the_mass():
    curve = lk.maximize(APART).curve
    np.testing.assert_allclose(curve.survival([0, 1, 1.5, 2, 4, 5]), [1, 1 / 2, 1 / 2, 1 / 2, 1 / 6, 0], atol=1e-12)
    np.testing.assert_allclose(curve.survival_bounds([1, 3]), [[1 / 2, 1 / 6], [1 / 2, 1 / 2]])
    for query in curve.survival, curve.cumulative_hazard:
        with pytest.raises(lk.UnidentifiedError, match=r"where in \(2, 4\].* from 0.1667 to 0.5"):
            query([1, 3])
    assert lk.survival_at(2)(curve) == pytest.approx(0.5)
    np.testing.assert_allclose([lk.mean()(each) for each in curve.bounds()], [9 / 6, 16 / 6])
    with pytest.raises(lk.UnidentifiedError, match="bounds"):
        lk.mean()(curve)


def test_every_value_that_some_placing_gives_is_as_likely_as_the_estimate():
    best = lk.maximize(APART).log_likelihood
    for value in 1.6, 2.6:
        fit = lk.maximize(APART, lk.mean().equals(value))
        assert (fit.log_likelihood, lk.mean()(fit.curve)) == pytest.approx((best, value))
    at_ends = lk.censored([1, 1, 1, 4, 4, 5])
    assert lk.el_interval(APART, lk.mean()).high == pytest.approx(lk.el_interval(at_ends, lk.mean()).high)
    assert lk.el_interval(APART, lk.mean()).estimate == pytest.approx(25 / 12)
    assert lk.maximize(APART, lk.survival_at(1).equals(0.4)).curve.left.tolist() == [0, 2, 5]


def test_mass_may_lie_anywhere_within_an_interval():
    data = lk.interval_censored([0, 10, 20], [10, 20, 30], weights=[20] * 3)
    window = lk.mean(lambda t: (t > 3) & (t <= 6))
    for hypothesis in lk.mean_residual_life(5).equals(7), lk.survival_at([3, 6]).equals([0.9, 0.8]), window.equals(0.3):
        assert lk.el_test(data, hypothesis).statistic == pytest.approx(0, abs=1e-7)
    for functional in window, lk.survival_at(3) - lk.survival_at(3.01):
        with pytest.raises(lk.UnidentifiedError, match="where it lies"):
            functional(lk.maximize(data).curve)


def test_a_constraint_can_put_mass_outside_the_innermost_intervals():
    data = lk.interval_censored([1, 2, 0, 0], [np.inf, np.inf, 3, 4])
    assert lk.el_test(data, lk.survival_at(1.5).equals(0.9)).statistic == pytest.approx(-2 * np.log(0.9))


def test_one_exact_time_does_not_confine_the_mass_to_the_innermost_intervals():
    data = lk.interval_censored([0, 1, 2, 3, 0.5], [1, 3, 3, np.inf, 0.5], weights=[50, 100, 1, 50, 1])
    # The unknowns are the masses at 0.5 and in (2, 3]. The hypothesis then gives those in (1, 2] and beyond 3.
    found = minimize(
        lambda p: -(51 * np.log(p[0]) + 100 * np.log(0.5 - p[0] + p[1]) + np.log(p[1]) + 50 * np.log(0.5 - p[1])),
        [0.25, 0.25],
        bounds=[(0.01, 0.49)] * 2,
        tol=1e-14,
    )
    assert lk.maximize(data, lk.survival_at(2).equals(0.5)).log_likelihood == pytest.approx(-found.fun)


def test_an_event_may_come_before_the_first_innermost_interval():
    interval = lk.el_interval(lk.interval_censored([3, 0], [np.inf, 5], weights=[20, 20]), lk.survival_at(3))
    assert (interval.low, interval.high) == pytest.approx((np.exp(-chi2.ppf(0.95, 1) / 40), 1))


@pytest.mark.parametrize("start", [0, -np.inf])
def test_left_censored_rows_may_start_at_zero_or_at_no_time(start):
    data = lk.interval_censored([1, start, 2, start, 3], [np.inf, 2, np.inf, 3, np.inf], weights=[30, 10, 20, 20, 10])
    assert lk.el_test(data, lk.survival_at(1).equals(0.99)).statistic == pytest.approx(-60 * np.log(0.99))


@pytest.mark.parametrize("shift", [-1, 0, 1])
def test_an_open_start_is_free_for_survival_and_closed_for_means(shift):
    data = lk.interval_censored(np.add([-np.inf, 1, 2], shift), np.add([3, 2, 3], shift), weights=[30, 10, 20])
    assert lk.el_interval(data, lk.survival_at(shift)).low == pytest.approx(np.exp(-chi2.ppf(0.95, 1) / 60))
    assert lk.el_interval(data, lk.quantile(0.01)).low == -np.inf
    constant = lk.el_interval(data, lk.restricted_mean(shift + 0.5), support="events")
    assert (constant.low, constant.high) == pytest.approx((shift + 0.5,) * 2)
    # Anywhere, the mass may come as early as zero or the first finite end, and no earlier.
    share, span = -np.expm1(-chi2.ppf(0.95, 1) / 60), max(shift + 0.5, 0)
    assert lk.el_interval(data, lk.restricted_mean(shift + 0.5)).low == pytest.approx(shift + 0.5 - share * span)
    mean, slack = lk.mean().equals(shift + 1.2), lk.survival_at(-100).at_least(0.5)
    assert lk.maximize(data, mean, slack).log_likelihood == pytest.approx(lk.maximize(data, mean).log_likelihood)


def test_the_bootstrap_refuses_an_estimate_that_is_a_range():
    table = lk.interval_censored([0, 1, 2, 3], [1, 2, 3, np.inf], weights=[20, 20, 20, 30])
    for functional in lk.restricted_mean(3), lk.survival_at(1.5), lk.quantile(0.5):
        with pytest.raises(lk.UnidentifiedError, match="bootstrap needs one estimate"):
            lk.el_interval(table, functional, calibration=lk.bootstrap(jax.random.key(0), 19))


@pytest.mark.parametrize("seed", range(3))
def test_a_far_hypothesis_about_a_fine_life_table_converges(seed):
    life, end = np.random.default_rng(seed).exponential([[1], [2]], (2, 1000))
    start, seen = np.floor(life * 20), life < end
    data = lk.interval_censored(np.where(seen, start / 20, end), np.where(seen, (start + 1) / 20, np.inf))
    fit = lk.maximize(data, lk.survival_at(3.5).equals(0.5))
    nearby = lk.maximize(data, lk.survival_at(3.5).equals(0.5001))
    assert (fit.log_likelihood - nearby.log_likelihood) / 1e-4 == pytest.approx(fit.multipliers[0], rel=1e-3)


def test_an_end_on_the_edge_of_a_ratios_range_is_found():
    left, right = [2, 0, 1, 3, 0, 3, 3, 3, 0, 2], [4, 1, np.inf, 3, np.inf, 5, 4, np.inf, 2, 4]
    data = lk.interval_censored(left, right, entry=[-3, -4, 1, 1, -4, 1, 1, 2, -3, -1])
    assert lk.el_interval(data, lk.mean_residual_life(1.5, 3)).high == pytest.approx(1.5)


@pytest.mark.parametrize(("left", "right"), [(0.2, 0.1 + 0.2), (-np.inf, 0.3)])
def test_a_life_table_is_known_however_a_class_is_written(left, right):
    def low(left, right):
        data = lk.interval_censored([0, 0.1, 0.2, left, 0.3], [0.1, 0.2, 0.3, right, np.inf], entry=[0, 0, 0, 0.2, 0])
        return lk.el_interval(data, lk.survival_at(0.2)).low

    assert low(left, right) == pytest.approx(low(0.2, 0.3))


def test_a_life_table_has_the_binomial_interval():
    table = lk.interval_censored([0, 1, 2, 3], [1, 2, 3, np.inf], weights=[4, 4, 4, 6])
    exact = lk.censored([1, 2, 3, 3], [1, 1, 1, 0], weights=[4, 4, 4, 6])
    found, expected = (lk.el_interval(each, lk.survival_at(2)) for each in (table, exact))
    assert (found.low, found.high) == pytest.approx((expected.low, expected.high))


@pytest.mark.parametrize("seed", range(6))
def test_a_curved_interval_converges_when_a_mass_vanishes(seed):
    weights = np.random.default_rng(seed).integers(1, 6, (2, 2)) if seed else [[1, 2], [1, 4]]
    first = lk.interval_censored([1, 11], [2, 11], weights=weights[0])
    second = lk.interval_censored([9, 10], [9, 10], weights=weights[1])
    samples, ratio = [first, second], lk.ratio(lk.restricted_mean(10))
    interval = lk.el_interval(samples, ratio)
    for end in interval.low, interval.high:
        assert lk.el_test(samples, ratio.equals(end)).pvalue == pytest.approx(0.05)


def test_data_on_a_device_are_answered_and_traced_ones_refused():
    hypothesis = lk.survival_at(1).equals(0.3)
    assert lk.el_test(jax.device_put(APART), hypothesis).statistic == lk.el_test(APART, hypothesis).statistic
    with pytest.raises(ValueError, match="does not work under jit"):
        jax.jit(lambda data: lk.el_test(data, hypothesis).statistic)(APART)


def test_a_hypothesis_on_the_edge_is_met_only_if_no_row_needs_the_mass():
    assert lk.el_test(APART, lk.survival_at(0.5).equals(1)).statistic == pytest.approx(0, abs=1e-7)
    assert lk.el_test(APART, lk.survival_at(1).equals(1)).statistic == np.inf
    assert lk.el_test(APART, lk.mean().equals(6)).statistic == np.inf
    # The estimate has all its mass in (2, 3], but the rows can do without it.
    overlapping = lk.interval_censored([0, 2], [3, 5])
    fit = lk.maximize(overlapping, lk.survival_at([2, 3]).equals([0.5, 0.5]))
    assert fit.log_likelihood == pytest.approx(2 * np.log(0.5))
    # The estimate has masses of ½ in (1, 2] and at 5. With none in (1, 2], the first two rows have to part.
    parted = lk.interval_censored([0, 1, 5, 5], [2, 4, 5, 5])
    between = lk.survival_at(1) - lk.survival_at(2)
    assert lk.el_test(parted, between.equals(0)).statistic == pytest.approx(4 * np.log(2))


@pytest.mark.parametrize(("seed", "exact"), [(0, 0), (1, 0), (2, 0.4), (3, 0.4)])
def test_two_constraints_that_leave_a_row_no_mass_are_impossible(seed, exact):
    for values in [0.9, 0.9], [0.5, 0]:
        assert not lk.maximize(visits(200, seed, exact), lk.survival_at([0.2, 0.5]).equals(values)).feasible
    assert not lk.maximize(current_status(12, seed), lk.survival_at([0.01, 0.02]).equals([0.5, 0])).feasible


@pytest.mark.parametrize("value", np.linspace(0.2, 0.48, 8))
def test_an_inequality_that_some_placing_meets_costs_nothing(value):
    for hypothesis in lk.survival_at(3).at_least(value), lk.survival_at(3).at_most(value):
        assert lk.el_test(APART, hypothesis).pvalue == 1
    assert lk.el_test(visits(30, int(100 * value), 0.2), lk.restricted_mean(1).at_least(0.1)).pvalue == 1


def test_an_interval_reaches_zero_or_a_pole_if_the_rows_allow_it():
    data = lk.interval_censored([0, 1, 1], [1, 3, 3], weights=[5, 5, 5])
    assert lk.el_interval(data, lk.survival_at(2)).low == 0
    assert lk.el_interval([APART, data], lk.ratio(lk.survival_at(2))).high == np.inf


def test_doubly_censored_data_leave_early_and_late_survival_uncertain():
    time = np.arange(2.0, 12)
    data = lk.interval_censored([*time, 0, 5], [*time, 7.5, np.inf])
    early, late, cutoff = lk.survival_at(1), lk.survival_at(20), chi2.ppf(0.95, 1)
    # Mass before 1 costs each row but the left-censored one, and mass after 20 each but the right-censored one.
    for functional, near in (early, 1 - 1e-6), (late, 1e-6):
        assert 2 * 10 < lk.el_test(data, functional.equals(near)).statistic / 1e-6 < 2 * 11
        interval, pinned = lk.el_interval(data, functional), lk.el_interval(data, functional, support="events")
        assert -np.expm1(-cutoff / 22) < interval.high - interval.low < -np.expm1(-cutoff / 18)
        assert pinned.low == pytest.approx(pinned.high)
    usual = [lk.el_test(data, lk.survival_at(6).equals(0.5), support=each) for each in ("anywhere", "events")]
    assert usual[0].statistic == pytest.approx(usual[1].statistic)
    assert usual[0].fit.steps == usual[1].fit.steps


@pytest.mark.parametrize("support", [None, "events", [0.01, 0.7, 50]])
@pytest.mark.parametrize("seed", range(4))
def test_right_censored_rows_written_as_intervals_give_the_same_answers(seed, support):
    data = entering(30, seed)
    data = data if seed > 1 else lk.censored(data.time, data.event, weights=data.weights)
    same = lk.interval_censored(
        data.time, np.where(data.event, data.time, np.inf), entry=data.entry, weights=data.weights
    )
    np.testing.assert_allclose(
        lk.maximize(same).curve.survival(data.time), lk.kaplan_meier(data).survival(data.time), atol=1e-9
    )
    early, late = np.quantile(data.time, [0.02, 0.98])
    quantiles = lk.quantile(0.02), lk.quantile(0.35), lk.median_residual_life(0.5)
    for functional in lk.restricted_mean(2), lk.survival_at(early), lk.survival_at(late), *quantiles:
        first, second = (lk.el_interval(each, functional, support=support) for each in (data, same))
        np.testing.assert_allclose(
            [second.estimate, second.low, second.high], [first.estimate, first.low, first.high], atol=1e-12
        )
        tests = [lk.el_test(each, functional.equals(0.3), support=support).statistic for each in (data, same)]
        assert tests[1] == pytest.approx(tests[0])


@pytest.mark.parametrize(("seed", "exact"), [*product(range(0, 12, 2), [0]), *product(range(1, 12, 2), [0.1, 0.4])])
def test_a_constrained_fit_meets_the_optimality_conditions(seed, exact):
    data, value = visits(40, seed, exact=exact, delayed=seed >= 6), [0.4, 1.1][seed // 2 % 2]
    fit = lk.maximize(data, lk.restricted_mean(1.5).equals(value))
    curve = fit.curve.bounds()[1]
    assert lk.restricted_mean(1.5)(fit.curve) == pytest.approx(value)

    def covered(left, right, at):
        return ((left[:, None] < at) | (left == right)[:, None] & (at == right[:, None])) & (at <= right[:, None])

    # Moving mass to either end of any gap (with entry, one that an event may lie in) must not raise the Lagrangian.
    bounded = data.right < np.inf
    ends = np.r_[data.right, data.left + 1e-9, [] if data.entry is None else np.r_[data.entry, data.entry + 1e-9]]
    ends = ends[covered(data.left[bounded], data.right[bounded], ends).any(axis=0) | (data.entry is None)]
    time, mass = np.append(curve.time, np.inf), np.append(curve.mass, curve.leftover)
    entries = np.zeros(40) if data.entry is None else data.entry, np.full(40, np.inf)
    seen, entered = (covered(*rows, time) @ mass for rows in ((data.left, data.right), entries))
    slopes = (1 / seen) @ covered(data.left, data.right, ends) - (1 / entered) @ covered(*entries, ends)
    assert (slopes + fit.multipliers[0] * (np.minimum(ends, 1.5) - value)).max() < 1e-5
    assert fit.log_likelihood == pytest.approx(np.log(seen / entered).sum())


def test_other_constraints_and_samples_go_through_the_same_solver():
    samples, survival = [visits(40, 1), lk.parse("0.3, 0.5+, 0.9, 1.2, 2+")], lk.survival_at(1)
    low = lk.el_interval(samples, lk.ratio(survival)).low
    quotient = lk.functional(lambda first, second: first.survival(1) / second.survival(1))
    assert lk.el_test(samples, quotient.equals(low)).pvalue == pytest.approx(0.05)
    assert lk.el_test(samples, lk.ratio(survival).at_most(low)).pvalue == pytest.approx(0.025)
    calibrated = lk.el_test(samples[0], survival.equals(0.9), calibration=lk.bootstrap(jax.random.key(0), 19))
    assert calibrated.pvalue == 1 / 20


def test_current_status_data_get_the_isotonic_statistic_and_its_own_limit():
    data = current_status(300, 0)
    seen = np.where(data.right < np.inf, data.right, data.left)
    status, early = (data.right < np.inf)[seen.argsort()] * 1.0, np.sort(seen) <= 0.7

    def log_likelihood(chance):
        return (xlogy(status, chance) + xlogy(1 - status, 1 - chance)).sum()

    held = np.r_[isotonic_regression(status[early]).x.clip(max=0.8), isotonic_regression(status[~early]).x.clip(0.8)]
    exact = 2 * (log_likelihood(isotonic_regression(status).x) - log_likelihood(held))
    assert lk.el_test(data, lk.survival_at(0.7).equals(0.2)).statistic == pytest.approx(exact)
    end = lk.el_test(data, lk.survival_at(0.7).equals(lk.el_interval(data, lk.survival_at(0.7)).low))
    assert (end.statistic, end.pvalue) == pytest.approx((2.27, 0.05))


@pytest.mark.parametrize("level", [0.001, 0.5, 0.93, 0.999, 1 - 1e-8])
def test_the_cutoff_for_current_status_data_inverts_the_tail(level):
    assert current_status_tail(current_status_cutoff(level)) == pytest.approx(1 - level)


@pytest.mark.parametrize(
    ("data", "functional"),
    [
        (visits(200, 0, exact=0), lk.survival_at(1)),
        (visits(200, 0, exact=0.02), lk.survival_at(1)),
        (lk.interval_censored([*range(20), 30, *[25] * 9], [*range(9, 29), 30, *[np.inf] * 9]), lk.survival_at(15)),
        (current_status(200, 0), lk.restricted_mean(1)),
        ([current_status(200, 0), current_status(200, 1)], lk.difference(lk.survival_at(1))),
    ],
)
def test_a_limit_that_is_not_known_is_refused_with_the_reason(data, functional):
    with pytest.raises(ValueError, match=r"el_interval .* cube root"):
        lk.el_interval(data, functional)
    with pytest.raises(ValueError, match=r"el_test .* cube root"):
        lk.el_test(data, functional.equals(0.5))
    assert lk.maximize(data, functional.equals(0.5)).converged


@pytest.mark.parametrize("functional", [lk.mean(), lk.restricted_mean(3), lk.mean_residual_life(0.5, 3)])
def test_a_mean_needs_a_start_for_left_censored_rows(functional):
    data = lk.interval_censored([-np.inf, 2, 3, 4], [1, 2, 3, 4])
    with pytest.raises(ValueError, match="earliest possible time"):
        lk.el_interval(data, functional)
    assert lk.el_interval(data, lk.survival_at(2)).estimate == pytest.approx(0.5)
