"""Mass where no event was seen, against binomial likelihood ratios and a general optimiser on a grid."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import minimize, minimize_scalar
from scipy.special import xlogy
from scipy.stats import chi2

import likelihoods as lk

CUTOFF = chi2.ppf(0.95, 1)
FORMS = ["f", "binomial", "poisson"]
NONE_OF_5, TEN_OF_100 = lk.censored([9], [0], weights=[5]), lk.censored([1, 9], [1, 0], weights=[10, 90])
THIN = lk.parse("1+, 2, 3+, 3.5+, 4+, 6, 7+, 8")


def binomial(events, size, chance):
    """−2 log likelihood ratio."""
    return 2 * (xlogy(events, events / size / chance) + xlogy(size - events, (1 - events / size) / (1 - chance)))


def grid_of(data):
    """Every half unit up to one past the last time, and the instant after each."""
    steps = np.arange(0, data.time.max() + 1.1, 0.5)
    return np.sort(np.r_[steps, steps + 1e-8])


def on_grid(data, *constraints, grid=None, causes=(1,)):
    """The statistic for ∫ g(t, cause) dF = value, for each pair (g, value), with a mass at each time and cause."""
    time, cause = (each.ravel() for each in np.meshgrid(grid_of(data) if grid is None else grid, causes))
    own, entry = getattr(data, "cause", data.event)[:, None], -1 + 0 * data.time if data.entry is None else data.entry
    seen = np.where(own > 0, (time == data.time[:, None]) & (cause == own), time > data.time[:, None])
    sets, powers = np.r_[seen, time > entry[:, None]], np.r_[data.weights, -data.weights]

    def loss(mass):
        chances = (sets @ mass).clip(min=1e-300)
        return -powers @ np.log(chances), -(powers / chances) @ sets

    def least(*pairs):
        rows = np.array([np.ones(len(time)), *(g(time, cause) for g, _ in pairs)], float)
        values = [1, *(value for _, value in pairs)]
        linear = {"type": "eq", "fun": lambda mass: rows @ mass - values, "jac": lambda mass: rows}
        start, bounds = np.full(len(time), 1 / len(time)), [(1e-13, 1)] * len(time)
        found = minimize(loss, start, jac=True, bounds=bounds, constraints=linear, tol=1e-10, options={"maxiter": 999})
        assert found.success, found.message
        return found.fun

    return 2 * (least(*constraints) - least())


def alive_at(when):
    return lambda t, cause: t > when


def lived_to(tau):
    return lambda t, cause: np.minimum(t, tau)


@pytest.mark.parametrize("form", FORMS)
def test_no_events_in_5_against_10_in_100(form):
    arms, gap = [NONE_OF_5, TEN_OF_100], lk.difference(lk.survival_at(5))
    pooled = 10 / 105
    expected = 20 * np.log(0.1 / pooled) if form == "poisson" else binomial(0, 5, pooled) + binomial(10, 100, pooled)
    test, interval = lk.el_test(arms, gap.equals(0), form=form), lk.el_interval(arms, gap, form=form)
    assert (test.statistic, test.pvalue, test.df) == pytest.approx((expected, chi2.sf(expected, 1), 1))
    assert interval.low < 0 < interval.high
    assert lk.el_test(arms, gap.equals(0), form=form, support="events").pvalue == 0


def test_the_ends_of_a_difference_are_those_of_two_binomials():
    interval = lk.el_interval([NONE_OF_5, TEN_OF_100], lk.difference(lk.survival_at(5)))
    low = minimize_scalar(lambda p: binomial(0, 5, p - interval.low) + binomial(10, 100, p), bounds=(0.01, 0.5))
    assert (low.fun, binomial(10, 100, interval.high)) == pytest.approx((CUTOFF, CUTOFF))


@pytest.mark.parametrize("form", FORMS)
def test_survival_has_width_before_the_first_event_and_after_the_last(form):
    data = lk.censored([2, 3, 4, 5])
    assert lk.el_interval(data, lk.survival_at(1), form=form).low == pytest.approx(np.exp(-CUTOFF / 8))
    if form != "poisson":
        assert lk.el_interval(data, lk.survival_at(5), form=form).high == pytest.approx(-np.expm1(-CUTOFF / 8))


def test_a_cumulative_hazard_with_no_events_is_a_poisson_mean():
    interval = lk.el_interval(THIN, lk.cumulative_hazard_at(1.5))
    assert (interval.low, interval.high) == pytest.approx((0, CUTOFF / 14))


def test_a_fitted_curve_gains_a_point_only_where_mass_was_added():
    assert lk.maximize(THIN, lk.survival_at(5).equals(0.9)).curve.time.tolist() == [2, 6, 8]
    curve = lk.maximize(THIN, lk.survival_at(5).equals(0.2)).curve
    assert curve.time.tolist() == [2, 5, 6, 8]
    assert curve.hazard[:2] == pytest.approx([1 / (7 - 3), 1 - 0.2 / 0.75])


@pytest.mark.parametrize("form", ["f", "binomial"])
@pytest.mark.parametrize(("mean", "survival"), [(2.5, None), (6.9, None), (3, 0.3), (5.5, 0.3), (4, 0.6)])
def test_a_general_optimiser_agrees(mean, survival, form):
    count = 1 + (survival is not None)
    constraints = [lk.restricted_mean(7).equals(mean), lk.survival_at(5).equals(survival or 0)][:count]
    expected = on_grid(THIN, *[(lived_to(7), mean), (alive_at(5), survival)][:count])
    assert lk.el_test(THIN, *constraints, form=form).statistic == pytest.approx(expected, rel=1e-6)


def test_an_unseen_cause_alone_and_with_overall_survival():
    data, incidence = lk.competing_risks([1, 2, 3, 4, 5, 6], [1, 0, 1, 0, 1, 0]), lk.incidence_at(4.5, 2)

    def second(t, cause):
        return (t <= 4.5) & (cause == 2)

    interval = lk.el_interval(data, incidence)
    assert (interval.low, interval.estimate) == (0, 0)
    assert on_grid(data, (second, interval.high), causes=(1, 2)) == pytest.approx(CUTOFF, rel=1e-6)
    for survival in 0.1, 0.7:
        test = lk.el_test(data, incidence.equals(0.1), lk.survival_at(4.5).equals(survival))
        expected = on_grid(data, (second, 0.1), (alive_at(4.5), survival), causes=(1, 2))
        assert (test.statistic, test.df) == pytest.approx((expected, 2), rel=1e-6)


def test_there_is_another_cause_even_if_none_was_seen():
    data = lk.competing_risks([1, 3, 4], [0, 2, 0])
    test = lk.el_test(data, lk.incidence_at(3.5, 2).equals(0.1), lk.survival_at(3.5).equals(0.7))
    second = (lambda t, cause: (t <= 3.5) & (cause == 2), 0.1)
    assert test.statistic == pytest.approx(on_grid(data, second, (alive_at(3.5), 0.7), causes=(1, 2)), rel=1e-6)


def test_with_entry_mass_is_added_from_the_largest_risk_set_on():
    data = lk.censored([2.5, 3, 4, 5, 6], [1, 0, 0, 1, 0], entry=[0, 1, 1, 2, 2])
    grid = grid_of(data)[grid_of(data) > 2]
    for functional, g in (lk.survival_at(4.5), alive_at(4.5)), (lk.restricted_mean(6), lived_to(6)):
        low = lk.el_interval(data, functional).low
        assert on_grid(data, (g, low), grid=grid) == pytest.approx(CUTOFF, rel=1e-6)
    assert lk.el_interval(data, lk.survival_at(1.5)).low == pytest.approx(np.exp(-CUTOFF / 6))


def test_a_quantile_may_lie_where_there_is_no_event():
    data = lk.censored([4, 5, 6, 7])
    for theta in 1, 9:
        assert lk.el_test(data, lk.quantile(0.5).equals(theta)).statistic == pytest.approx(binomial(0, 4, 0.5))
    early, late = (lk.el_interval(data, lk.quantile(q)) for q in (0.1, 0.9))
    assert (early.low, late.high) == (0, np.inf)
    assert lk.el_interval(data, lk.quantile(0.1), support="events").low == 4


def test_medians_of_samples_that_do_not_overlap_can_be_equal():
    samples = [lk.censored([1, 2, 3]), lk.censored([5, 6, 7, 8, 9])]
    # It costs least to move half of the first sample's mass to the second's median.
    best = binomial(3, 3, 0.5)
    for hypothesis in lk.equal(lk.quantile(0.5)), lk.ratio(lk.quantile(0.5)).equals(1):
        assert lk.el_test(samples, hypothesis).statistic == pytest.approx(best)
        assert not lk.el_test(samples, hypothesis, support="events").feasible


def test_an_inequality_adds_mass_only_if_it_binds():
    survival = lk.survival_at(5)
    assert lk.el_test(NONE_OF_5, survival.at_least(0.7)).statistic == 0
    test = lk.el_test(NONE_OF_5, survival.at_most(0.7))
    assert (test.statistic, test.pvalue) == pytest.approx((binomial(0, 5, 0.3), chi2.sf(binomial(0, 5, 0.3), 1) / 2))
    both = lk.el_test(THIN, survival.at_most(0.3), lk.restricted_mean(7).at_least(1))
    assert both.statistic == pytest.approx(on_grid(THIN, (alive_at(5), 0.3)), rel=1e-6)


@pytest.mark.parametrize("form", FORMS)
def test_a_bound_that_costs_nothing_to_meet(form):
    for late, share in np.random.default_rng(0).uniform(0.3, 0.9, (10, 2)):
        bounds = lk.survival_at(5).equals(late), lk.survival_at(2).at_most(late**share)
        assert lk.el_test(NONE_OF_5, *bounds, form=form).statistic == pytest.approx(-10 * np.log(late))


@pytest.mark.parametrize("support", [[0.5], [4.5, 2, 4.5], [0, 3.25, 20]], ids=str)
def test_an_array_gives_the_times_beside_the_events(support):
    expected = on_grid(THIN, (lived_to(7), 3), grid=np.union1d(support, THIN.event_times))
    test = lk.el_test(THIN, lk.restricted_mean(7).equals(3), support=support)
    assert test.statistic == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("support", ["everywhere", [1, np.nan], [np.inf]], ids=str)
def test_a_bad_support_is_refused(support):
    with pytest.raises(ValueError, match="support"):
        lk.el_interval(THIN, lk.survival_at(5), support=support)


@pytest.mark.parametrize("own", [lk.mean(lambda t: t > 5), lk.functional(lambda curve: curve.survival(5))], ids=repr)
def test_a_users_function_that_a_sample_cannot_move_needs_a_support(own):
    arms, gap = [NONE_OF_5, TEN_OF_100], lk.difference(own)
    for call in lambda: lk.el_interval(arms, gap), lambda: lk.el_test(arms, gap.equals(0)):
        with pytest.raises(lk.UnidentifiedError, match="support="):
            call()
    expected = binomial(0, 5, 10 / 105) + binomial(10, 100, 10 / 105)
    assert lk.el_test(arms, gap.equals(0), support=[3]).statistic == pytest.approx(expected)


def test_a_users_g_may_ask_for_anywhere():
    interval = lk.el_interval(NONE_OF_5, lk.mean(lambda t: t > 5), support="anywhere")
    assert interval.low == pytest.approx(np.exp(-CUTOFF / 10))


def test_a_bootstrap_keeps_the_width():
    calibration, survival = lk.bootstrap(0, 39), lk.survival_at(5)
    assert lk.el_interval(NONE_OF_5, survival, calibration=calibration).low == pytest.approx(np.exp(-CUTOFF / 10))
    test = lk.el_test([NONE_OF_5, TEN_OF_100], lk.equal(survival), calibration=calibration)
    assert test.pvalue >= chi2.sf(test.statistic, 1)


@pytest.mark.parametrize("functional", [lk.restricted_mean(7), lk.quantile(0.5)], ids=repr)
def test_samples_that_start_apart_are_not_compared(functional):
    samples = [THIN, lk.censored([4, 5, 6, 8], entry=[3] * 4)]
    with pytest.raises(lk.UnidentifiedError, match=r"given_survival_past\(3\)"):
        lk.el_test(samples, lk.equal(functional))
    with pytest.raises(lk.UnidentifiedError, match=r"given_survival_past\(3\)"):
        lk.el_interval(samples, lk.difference(functional))
    assert lk.el_test([each.given_survival_past(3) for each in samples], lk.equal(functional)).pvalue > 0.05


@pytest.mark.parametrize("form", FORMS)
def test_a_vector_of_one_time_keeps_its_shape(form):
    vector, number = (lk.el_interval(THIN, lk.survival_at(t), form=form) for t in ([5], 5))
    assert (vector.low.tolist(), vector.high.tolist()) == ([number.low], [number.high])


def test_plain_and_batched_calls_agree():
    def answers(time, event):
        test = lk.el_test(lk.censored(time, event), lk.restricted_mean(7).equals(3))
        return test.statistic, test.fit.curve.survival(4.5)

    events = np.array([THIN.event, 0 * THIN.event, np.arange(8) > 4, np.arange(8) < 3], bool)
    times = np.array([THIN.time, THIN.time, np.ceil(THIN.time / 2) * 2, THIN.time])
    plain = np.array([answers(*rows) for rows in zip(times, events, strict=True)])
    np.testing.assert_allclose(np.transpose(jax.jit(jax.vmap(answers))(times, events)), plain, rtol=1e-8)


@pytest.mark.parametrize("form", FORMS)
def test_gradients_are_one_sided_at_a_weight_of_zero(form):
    """Added mass binds in each answer. The rows of no weight are an event and a censoring: first, inner and last."""
    time = np.r_[THIN.time, 0.5, 0.6, 3.2, 4.6, 9, 9.5]
    event = np.r_[THIN.event, [True, False] * 3]

    def answers(x):
        data, survival = lk.censored(time, event, weights=x[1:]), lk.survival_at(5)
        test = lk.el_test(data, survival.equals(x[0]), form=form)
        low = lk.el_interval(data, survival, 0.999, form=form).low
        return jnp.array([test.statistic, low, *test.fit.curve.survival(np.array([2.5, 6.5]))])

    x, step = np.r_[0.2, np.ones(8), np.zeros(6)], 1e-7
    differences = np.transpose([(answers(x + h) - answers(x)) / step for h in step * np.eye(len(x))])
    slopes, jitted = jax.jit(jax.jacfwd(lambda x: (answers(x),) * 2, has_aux=True))(x)
    np.testing.assert_allclose(jitted, answers(x), rtol=1e-8)
    np.testing.assert_allclose(slopes, differences, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("rows", [("9+, 9+, 12+",) * 2, ("9+, 9+, 9+, 12+", "9+, 10+"), ("9, 10, 11", "9, 10, 12")])
def test_two_samples_with_no_events_yet_have_a_finite_interval(rows, form):
    arms = list(map(lk.parse, rows))
    first, second = (np.exp(-CUTOFF / (2 * arm.weights.sum())) for arm in arms)
    difference, ratio = (lk.el_interval(arms, each(lk.survival_at(8)), form=form) for each in (lk.difference, lk.ratio))
    np.testing.assert_allclose([difference.low, difference.high], [first - 1, 1 - second], rtol=1e-6)
    np.testing.assert_allclose([ratio.low, ratio.high], [first, 1 / second], rtol=1e-6)


@pytest.mark.parametrize("functional", [lk.survival_at, lk.restricted_mean])
def test_samples_share_the_earliest_negative_time(functional):
    def test(shift):
        arms = [lk.censored(np.add(time, shift)) for time in ([0, 1, 2, 4, 5], [1.5, 2, 4, 5])]
        return lk.el_test(arms, lk.equal(functional(1.2 + shift))).statistic

    assert test(-3) == pytest.approx(test(0))
    assert test(-3) < CUTOFF
