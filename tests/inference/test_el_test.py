import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import chi2

import likelihoods as lk
from tests import independent
from tests.samples import FIVE, draw, leukemia

FORMS = ["f", "poisson", "binomial"]


def test_an_uncensored_survival_probability_is_a_binomial_test():
    test = lk.el_test(lk.censored(np.arange(10)), lk.survival_at(2.5).equals(0.5))
    statistic = 2 * (7 * np.log(0.7 / 0.5) + 3 * np.log(0.3 / 0.5))
    assert test.statistic == pytest.approx(statistic, rel=1e-12)
    assert test.pvalue == pytest.approx(chi2.sf(statistic, 1), rel=1e-12)
    assert (test.df, test.status, test.converged, test.feasible) == (1, lk.Status.OK, True, True)
    np.testing.assert_allclose(test.fit.curve.mass, [0.5 / 3] * 3 + [0.5 / 7] * 7)


def test_one_poisson_jump_is_a_poisson_test():
    test = lk.el_test(lk.parse("1, 1, 2, 3+, 4"), lk.cumulative_hazard_at(1).equals(1.5))
    assert test.statistic == pytest.approx(2 * (2 * np.log(0.4 / 1.5) - 5 * (0.4 - 1.5)), rel=1e-12)
    np.testing.assert_allclose(test.fit.curve.hazard, [1.5, 1 / 3, 1])


@pytest.mark.parametrize("factor", [0.02, 0.7, 1, 1.3, 4, 50])
def test_one_hazard_constraint_gives_what_it_does_when_stated_twice(factor):
    data, functional = lk.censored(*draw(200, 0)), lk.hazard_integral(lambda t: np.cos(2 * t))
    constraint = functional.equals(factor * functional(lk.nelson_aalen(data)))
    once, twice = lk.el_test(data, constraint), lk.el_test(data, constraint, constraint)
    np.testing.assert_allclose(once.fit.curve.hazard, twice.fit.curve.hazard, rtol=1e-8)
    np.testing.assert_allclose(once.fit.multipliers, twice.fit.multipliers.sum(), rtol=1e-8, atol=1e-12)
    assert (once.statistic, once.df) == pytest.approx((twice.statistic, 1))


def test_only_the_poisson_form_frees_a_last_jump_of_one():
    data, last = lk.parse("1, 2"), lk.hazard_integral(lambda t: t == 2).equals(0.5)
    assert lk.el_test(data, last).statistic == pytest.approx(2 * (np.log(2) - 0.5))
    assert not lk.el_test(data, last, form="binomial", support="events").feasible


CASES = {
    "mean": ([lk.restricted_mean(20).equals(14)], lambda m: m.restricted_mean(20) - 14),
    "survival": ([lk.survival_at(8).equals(0.3)], lambda m: m.survival(8) - 0.3),
    "hazard": ([lk.cumulative_hazard_at(12).equals(1.6)], lambda m: m.cumulative_hazard(12) - 1.6),
    "log survival": (
        [lk.log_survival_integral(lambda t: (t <= 12) * t).equals(-4)],
        lambda m: (m.time * np.log1p(-m.hazard * (m.time <= 12))).sum() + 4,
    ),
    "two means": (
        [lk.restricted_mean(20).equals(12), lk.survival_at(6).equals(0.6)],
        lambda m: [m.restricted_mean(20) - 12, m.survival(6) - 0.6],
    ),
    "two hazards": (
        [lk.cumulative_hazard_at([5, 12]).equals([0.4, 0.7])],
        lambda m: [m.cumulative_hazard(5) - 0.4, m.cumulative_hazard(12) - 0.7],
    ),
    "a mean and a hazard": (
        [lk.restricted_mean(20).equals(12), lk.cumulative_hazard_at(12).equals(0.6)],
        lambda m: [m.restricted_mean(20) - 12, m.cumulative_hazard(12) - 0.6],
    ),
}


@pytest.mark.parametrize("group", [None, 2], ids=["censored last", "event last"])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("case", CASES)
def test_agrees_with_a_general_optimiser(case, form, group):
    constraints, zero = CASES[case]
    test = lk.el_test(leukemia(group), *constraints, form=form, support="events")
    assert test.statistic == pytest.approx(independent.statistic(leukemia(group), zero, form=form), rel=1e-7)
    for constraint in constraints:
        np.testing.assert_allclose(constraint.functional(test.fit.curve), constraint.value, rtol=1e-11)


@pytest.mark.parametrize("form", FORMS)
def test_the_fit_reports_the_public_likelihood(form):
    data = leukemia()
    loglik = {"f": lk.f_form_loglik, "poisson": lk.poisson_loglik, "binomial": lk.binomial_loglik}[form]
    test, free = lk.el_test(data, lk.restricted_mean(20).equals(14), form=form), lk.maximize(data, form=form)
    for fit in test.fit, free:
        parameters = fit.curve.mass if form == "f" else fit.curve.hazard
        assert fit.log_likelihood == pytest.approx(float(loglik(parameters, data)), rel=1e-12)
    assert test.statistic == pytest.approx(2 * (free.log_likelihood - test.fit.log_likelihood))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("functional", [lk.restricted_mean([9, 20]), lk.cumulative_hazard_at([6, 12])], ids=repr)
def test_multipliers_are_half_the_slope_of_the_statistic(functional, form):
    data = leukemia()
    values = 1.05 * functional(lk.kaplan_meier(data))

    def statistic(values):
        return lk.el_test(data, functional.equals(values), form=form).statistic

    slopes = [(statistic(values + step) - statistic(values - step)) / 2e-6 for step in 1e-6 * np.eye(2)]
    fit = lk.maximize(data, functional.equals(values), form=form)
    np.testing.assert_allclose(2 * fit.multipliers, slopes, rtol=1e-6)


@pytest.mark.parametrize(
    "constraints",
    [
        *([lk.mean().equals(value)] for value in (1, 2.2, 2.2 + 4e-16, 12, 50, np.inf, -np.inf)),
        *([lk.survival_at(3).equals(value)] for value in (-0.1, 0, 1, 1.1)),
        [lk.survival_at(3).equals(0.4), lk.survival_at(7).equals(0.6)],
        [lk.survival_at(3).equals(0.5), lk.survival_at(7).equals(0.5)],
        [lk.mean().equals(7), lk.mean().equals(7.000001)],
        [lk.cumulative_hazard_at(6).equals(0)],
        [lk.cumulative_hazard_at([3, 6]).equals([1, 0.5])],
        [lk.log_survival_integral(lambda t: t < 7).equals(0.1)],
        [lk.log_survival_integral(lambda t: 1).equals(-1)],
        [lk.survival_at(3).equals(0.5), lk.log_survival_integral(lambda t: t < 7).equals(np.log(0.6))],
    ],
    ids=repr,
)
def test_an_impossible_hypothesis_is_an_answer(constraints):
    test = lk.el_test(lk.parse(FIVE), *constraints)
    assert (test.statistic, test.pvalue, test.feasible, test.status) == (np.inf, 0, False, lk.Status.INFEASIBLE)
    assert test.fit.log_likelihood == -np.inf
    assert np.isnan(test.fit.curve.mass).all()


@pytest.mark.parametrize("constraint", [lk.survival_at(1).equals(0.9), lk.survival_at(12).equals(1e-20)], ids=repr)
def test_on_the_event_times_a_curve_is_one_before_them_and_zero_after(constraint):
    test = lk.el_test(lk.parse(FIVE), constraint, support="events")
    assert (test.statistic, test.pvalue, test.feasible, test.status) == (np.inf, 0, False, lk.Status.INFEASIBLE)


@pytest.mark.parametrize("chance", [1e-3, 1e-9, 1e-30, 1 - 1e-10])
def test_a_far_hypothesis_keeps_its_digits(chance):
    test = lk.el_test(lk.censored(np.arange(10)), lk.survival_at(2.5).equals(chance))
    assert test.statistic == pytest.approx(2 * (7 * np.log(0.7 / chance) + 3 * np.log(0.3 / (1 - chance))), rel=1e-10)


def test_redundant_constraints_count_once():
    data = leukemia()
    two = [lk.restricted_mean(20).equals(12), lk.survival_at(6).equals(0.6)]
    their_sum = lk.mean(lambda t: 1e6 * np.minimum(t, 20) + (t > 6)).equals(12e6 + 0.6)
    test = lk.el_test(data, *two, their_sum, two[0], lk.mean(lambda t: 3).equals(3))
    assert test.df == 2
    assert test.statistic == pytest.approx(lk.el_test(data, *two).statistic, rel=1e-8)


@pytest.mark.parametrize(("text", "t", "value"), [(FIVE, 1, 1), (FIVE, 20, 0), ("1+, 2+", 2, 1), ("4", 4, 0)])
def test_what_every_curve_meets_has_no_degrees_of_freedom(text, t, value):
    test = lk.el_test(lk.parse(text), lk.survival_at(t).equals(value), support="events")
    assert (test.statistic, test.pvalue, test.df) == (0, 1, 0)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", range(4))
def test_row_order_repeats_and_time_unit_change_nothing(seed, form):
    rng = np.random.default_rng(seed)
    time, event = draw(40, seed, ties=seed % 2)
    counts, order = rng.integers(0, 4, 40), rng.permutation(40)

    def statistic(data, unit=1.0, origin=0.0, support=None):
        mean, survival = lk.restricted_mean(origin + unit), lk.survival_at(origin + 0.5 * unit)
        constraints = mean.equals(origin + 0.7 * unit), survival.equals(0.6)
        return lk.el_test(data, *constraints, form=form, support=support).statistic

    expected = pytest.approx(statistic(lk.censored(time, event, weights=counts)), rel=1e-8)
    assert statistic(lk.censored(time[order], event[order], weights=counts[order])) == expected
    assert statistic(lk.censored(time.repeat(counts), event.repeat(counts))) == expected
    for unit in 1e-9, 1e9:
        assert statistic(lk.censored(unit * time, event, weights=counts), unit) == expected
    # By default mass may lie from zero on, so the origin matters.
    expected = pytest.approx(statistic(lk.censored(time, event, weights=counts), support="events"), rel=1e-8)
    for unit, origin in (1e-9, 0), (1e9, 0), (1, -3), (1, 1e4):
        assert statistic(lk.censored(origin + unit * time, event, weights=counts), unit, origin, "events") == expected


@pytest.mark.parametrize("form", FORMS)
def test_any_start_reaches_the_same_maximum(form):
    data, constraint = leukemia(), lk.restricted_mean(20).equals(14)
    best = lk.maximize(data, constraint, form=form)
    for start in jax.random.key(0), np.full(17, 0.05), best.curve:
        fit = lk.maximize(data, constraint, form=form, start=start)
        np.testing.assert_allclose(fit.curve.mass, best.curve.mass, rtol=1e-8)
    assert fit.steps < best.steps
    free = lk.maximize(data, form=form, start=jax.random.key(1))
    np.testing.assert_allclose(free.curve.hazard, lk.nelson_aalen(data).hazard, rtol=1e-8)


def test_fresh_data_and_fresh_lambdas_share_compiled_code(caplog):
    with jax.log_compiles():
        for n in range(50, 500, 15):
            constraint = lk.mean(lambda t, n=n: jnp.arctan(jnp.minimum(t, 1 + 1 / n))).equals(0.5)
            assert 0 < lk.el_test(lk.censored(*draw(n, n)), constraint).pvalue <= 1
    assert 0 < sum("Finished XLA compilation" in message for message in caplog.messages) <= 4


MEAN = lk.restricted_mean(6).equals(5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: lk.el_test(d), "needs a constraint"),
        (lambda d: lk.el_test(d, lk.mean()), "equals"),
        (lambda d: lk.el_test(d, [MEAN]), "one to an argument"),
        (lambda d: lk.el_test([1, 2], MEAN), "censored"),
        (lambda d: lk.el_test([d, d], MEAN), "2 samples"),
        (lambda d: lk.el_test(d, MEAN, form="F"), "form must be"),
        (lambda d: lk.el_test(d, MEAN, lk.cumulative_hazard_at(3).equals(1)), "form="),
        (lambda d: lk.el_test(d, lk.mean().equals([6, 7])), "length 2"),
        (lambda d: lk.maximize(d, MEAN, solver="lbfgs"), "newton"),
        (lambda d: lk.maximize([d, d], solver="lbfgs"), "newton"),
        (lambda d: lk.maximize(d, penalty=lambda curve: 0), "lbfgs"),
        (lambda d: lk.maximize(d, form="joint"), "lbfgs"),
        (lambda d: lk.maximize(d, MEAN, start=[0.5, 0.6, 0.1]), "start"),
    ],
)
def test_bad_calls_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(lk.parse(FIVE))


def test_an_unconverged_number_is_not_returned(monkeypatch):
    monkeypatch.setattr("likelihoods.solvers.newton.MAX_STEPS", 2)
    with pytest.raises(lk.ConvergenceError):
        lk.el_test(lk.parse(FIVE), lk.mean().equals(2.3))
    with pytest.raises(lk.ConvergenceError):
        lk.el_interval(lk.parse(FIVE), lk.mean())


def test_single_precision_is_refused_and_the_import_is_light():
    code = (
        "import sys, likelihoods as lk; assert not {'jaxopt', 'pandas', 'scipy.optimize'} & set(sys.modules); "
        "lk.maximize(lk.parse('1, 2'))"
    )
    run = subprocess.run([sys.executable, "-c", code], env=os.environ | {"JAX_ENABLE_X64": "0"}, capture_output=True)
    assert b"ValueError: the solvers need JAX's 64-bit mode" in run.stderr
