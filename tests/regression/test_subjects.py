import jax
import numpy as np
import pytest
from scipy.optimize import minimize

import likelihoods as lk

RNG = np.random.default_rng(3)
X, STRATUM, WEIGHTS = RNG.normal(size=(24, 2)), np.arange(24) % 2, RNG.uniform(0.5, 2, 24)
ENTRY = RNG.integers(0, 2, 24) / 4
TIME = ENTRY + np.ceil(4 * RNG.exponential(np.exp(-X @ [0.6, -0.3]))) / 4
DATA = lk.censored(TIME, RNG.random(24) < 0.8, entry=ENTRY, weights=WEIGHTS)
FIT = lk.cox(DATA, X, ties="breslow")
ONE, OTHER = np.array([0.5, -1.0]), np.array([-0.2, 0.4])


def statistic(constraint, strata=0 * STRATUM):
    """By a general optimiser on the rows. `constraint` gets β and each stratum's H₀(1)."""
    points = np.unique(np.c_[strata, TIME][DATA.event], axis=0)
    own = strata[:, None] == points[:, 0]
    at_risk = own & (ENTRY[:, None] < points[:, 1]) & (points[:, 1] <= TIME[:, None])
    fails = own & (points[:, 1] == TIME[:, None]) & DATA.event[:, None]

    def loss(z):
        log_hazards = (X @ z[:2])[:, None] + z[2:]
        return WEIGHTS @ (at_risk * np.exp(log_hazards) - fails * log_hazards).sum(axis=1)

    def held(z):
        return constraint(z[:2], np.bincount(points[:, 0].astype(int), np.exp(z[2:]) * (points[:, 1] <= 1)))

    options = {"method": "SLSQP", "jac": "3-point", "tol": 1e-13, "options": {"maxiter": 500}}
    free = minimize(loss, np.r_[0, 0, np.full(len(points), -1.0)], **options)
    return 2 * (minimize(loss, free.x, constraints={"type": "eq", "fun": held}, **options).fun - free.fun)


def test_an_interval_for_one_subject_ends_where_an_independent_optimiser_puts_the_cutoff():
    interval = lk.el_interval(lk.subject(FIT, ONE), lk.survival_at(1))
    assert interval.estimate == pytest.approx(FIT.curve(ONE).survival(1))
    for end in interval.low, interval.high:
        found = statistic(lambda beta, baseline, end=end: baseline[0] * np.exp(ONE @ beta) + np.log(end))
        assert found == pytest.approx(3.841458820694, rel=1e-6)
    hazard = lk.el_interval(lk.subject(FIT, ONE), lk.cumulative_hazard_at(1))
    assert (hazard.low, hazard.high) == pytest.approx(-np.log([interval.high, interval.low]))


def test_a_subject_with_no_hope_still_gets_an_interval():
    doomed = lk.subject(FIT, 6 * ONE)
    survival, hazard = (lk.el_interval(doomed, f(2)) for f in (lk.survival_at, lk.cumulative_hazard_at))
    assert hazard.high > 150
    assert survival.high == pytest.approx(np.exp(-hazard.low))


@pytest.mark.parametrize("data", [lk.subject(FIT, 6 * ONE), DATA], ids=["subject", "sample"])
@pytest.mark.parametrize("survival", [0.3, 1e-15, 1e-80])
def test_a_poisson_survival_is_tested_as_its_hazard_however_small(data, survival):
    def test(constraint):
        return lk.el_test(data, constraint, form="poisson")

    found, hazard = test(lk.survival_at(2).equals(survival)), test(lk.cumulative_hazard_at(2).equals(-np.log(survival)))
    assert found.converged
    assert found.statistic == pytest.approx(hazard.statistic)
    assert found.fit.curve.survival(2) == pytest.approx(survival, rel=1e-7, abs=0)
    above, below = (test(lk.survival_at(2).equals(survival * each)).statistic for each in (1 + 1e-4, 1 - 1e-4))
    assert found.fit.multipliers[0] == pytest.approx((above - below) / (4e-4 * survival), rel=1e-5)
    bounded = [test(bound(survival)).statistic for bound in (lk.survival_at(2).at_least, lk.survival_at(2).at_most)]
    assert bounded[int(found.fit.multipliers[0] < 0)] == pytest.approx(found.statistic)
    assert min(bounded) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("survival", [-1, 0, 1.5])
def test_a_poisson_survival_lies_between_zero_and_one(survival):
    functional = lk.survival_at(2)
    bounds = functional.equals, functional.at_least, functional.at_most
    found = [lk.el_test(DATA, bound(survival), form="poisson").feasible for bound in bounds]
    assert found == [False, survival <= 0, survival > 1]


def test_subjects_of_two_strata_share_the_coefficients():
    fit = lk.cox(DATA, X, strata=STRATUM)
    subjects = [lk.subject(fit, ONE, stratum=1), lk.subject(fit, OTHER, stratum=0, offset=0.3)]
    test = lk.el_test(subjects, lk.difference(lk.survival_at(1)).equals(0.1), lk.coefficient("x1").equals(0.2))

    def constraint(beta, baseline):
        first, second = np.exp(-baseline[::-1] * np.exp([ONE @ beta, OTHER @ beta + 0.3]))
        return [first - second - 0.1, beta[1] - 0.2]

    assert (test.statistic, test.df) == pytest.approx((statistic(constraint, STRATUM), 2), rel=1e-6)
    assert test.fit.curves[0].coef["x1"] == pytest.approx(0.2)


def test_the_baseline_profiles_out_to_the_partial_likelihood():
    joint, partial = lk.el_interval(lk.subject(FIT, ONE), lk.coefficient("x0")), FIT.interval("x0")
    assert (joint.estimate, joint.low, joint.high) == pytest.approx((partial.estimate, partial.low, partial.high))
    wald = lk.wald_interval(lk.subject(FIT, ONE), lk.coefficient("x0"))
    assert wald.standard_error == pytest.approx(FIT.standard_error[0])
    events = FIT.model.sets.events
    free = lk.maximize(lk.subject(FIT, ONE))
    assert free.log_likelihood == pytest.approx(FIT.log_likelihood + events @ np.log(events) - events.sum())


def test_a_median_interval_ends_at_the_last_times_that_are_not_rejected():
    subject, median = lk.subject(FIT, OTHER), lk.quantile(0.5)
    interval, times = lk.el_interval(subject, median), DATA.event_times
    kept = [t for t in times if lk.el_test(subject, median.equals(t)).pvalue > 0.05]
    assert (interval.low, interval.high) == (kept[0], kept[-1])


@pytest.mark.parametrize("value", [1e-9, 0.9999, 1.0, 1.2, -0.1])
def test_far_and_impossible_hypotheses_are_answered(value):
    test = lk.el_test(lk.subject(FIT, ONE), lk.survival_at(1).equals(value))
    assert test.feasible == (0 < value < 1)
    assert test.pvalue < 1e-6


def test_the_statistic_can_be_differentiated_in_the_value():
    def test(value):
        return lk.el_test(lk.subject(FIT, ONE), lk.survival_at(1).equals(value))

    assert jax.jit(jax.grad(lambda value: test(value).statistic))(0.3) == pytest.approx(
        2 * test(0.3).fit.multipliers[0]
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda one: lk.el_interval([one, DATA], lk.difference(lk.survival_at(1))), "same fit"),
        (lambda one: lk.el_interval(one, lk.survival_at(1), form="f"), "only the Poisson form"),
        (lambda one: lk.el_interval(one, lk.survival_at(99)), "past the last follow-up"),
        (lambda one: lk.el_interval(one, lk.coefficient("age")), "no coefficient 'age'"),
        (lambda one: lk.el_interval(DATA, lk.coefficient("x0")), "needs a `model`, a fit or a `subject`"),
        (lambda one: lk.el_interval(one, lk.survival_at(1), calibration=lk.bootstrap(jax.random.key(0))), "bootstrap"),
        (lambda one: lk.el_pointwise(one), "el_pointwise does not take Cox-model data"),
        (lambda one: lk.subject(lk.cox(DATA, X, robust=True), ONE), "robust"),
    ],
)
def test_what_has_no_meaning_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(lk.subject(FIT, ONE))


@pytest.mark.parametrize("tau", [0.1, 0.17, 0.25])
def test_a_functional_that_every_curve_shares_has_one_value_and_no_degree_of_freedom(tau):
    subject, constant = lk.subject(FIT, ONE), lk.restricted_mean(tau)
    interval = lk.el_interval(subject, constant, support="events")
    assert (interval.low, interval.high) == (tau, tau)
    assert lk.el_test(subject, constant.equals(tau), lk.cumulative_hazard_at(1).equals(0.5), support="events").df == 1
