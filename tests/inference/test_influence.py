import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import likelihoods as lk
from likelihoods.models.nonparametric.model import Nonparametric
from tests.regression.test_derivatives import ENTRY, EVENT, STRATA, TIME, WEIGHTS, N, X, differences, visits
from tests.samples import compilations

CAUSE = EVENT * (1 + np.arange(N) % 2)


def by_differences(estimate):
    return differences(estimate, WEIGHTS, np.eye(N))


def test_a_mean_on_paper():
    assert_allclose(lk.influence(lk.parse("6, 1, 3, 2"), lk.mean()), np.array([3, -2, 0, -1]) / 4, atol=1e-15)


@pytest.mark.parametrize("entry", [None, ENTRY])
def test_survival_has_greenwoods_variance_and_a_column_for_each_time(entry):
    def rows(weights):
        return lk.censored(TIME, EVENT, entry=entry, weights=weights)

    times = np.array([2.7, 5, 7])
    found = lk.influence(rows(WEIGHTS), lk.survival_at(times))
    assert_allclose(found, by_differences(lambda w: lk.kaplan_meier(rows(w)).survival(times)), atol=1e-8)
    table = rows(WEIGHTS).event_table
    terms = (table.time <= times[:, None]) @ (table.events / table.at_risk / table.survivors.clip(min=1e-9))
    assert_allclose(WEIGHTS @ found**2, lk.kaplan_meier(rows(WEIGHTS)).survival(times) ** 2 * terms, atol=1e-15)


def test_competing_risks():
    def rows(weights):
        return lk.competing_risks(TIME, CAUSE, entry=ENTRY, weights=weights)

    incidence = lk.incidence_at(7, cause=1)
    expected = by_differences(lambda w: incidence(lk.aalen_johansen(rows(w))))
    assert_allclose(lk.influence(rows(WEIGHTS), incidence), expected, atol=1e-8)


TIED = [
    lk.parse("1+, 2, 2, 2+, 3, 4+, 5, 5"),
    lk.censored([1, 2, 2, 4, 5, 6], [1, 0, 1, 1, 1, 0], entry=[0, 0, 1, 2, 0, 3]),
]
CAUSES = lk.competing_risks([2, 2, 2, 2, 3, 4, 5, 5], [3, 1, 0, 3, 0, 1, 2, 1], weights=np.arange(1, 9) / 3)
CURVED = lk.functional(lambda curve: curve.survival(2) ** 2 * curve.cumulative_hazard(4))


@pytest.mark.parametrize(
    ("samples", "functional", "estimator"),
    [
        (TIED[:1], lk.mean(np.log), lk.kaplan_meier),
        (TIED, lk.ratio(lk.restricted_mean(4.5)), lk.kaplan_meier),
        (TIED, lk.difference(lk.cumulative_hazard_at(5)), lk.nelson_aalen),
        (TIED, lk.difference(lk.log_survival_integral(lambda t: t <= 4)), lk.kaplan_meier),
        (TIED, lk.difference(CURVED), lk.kaplan_meier),
        (TIED[:1], lk.functional(lambda curve: curve.survival(0.5)), lk.kaplan_meier),
        ([CAUSES], lk.time_lost(4.5, cause=3) - lk.incidence_at(5, cause=1), lk.aalen_johansen),
    ],
)
def test_ties_and_a_last_jump_of_one_in_every_coordinate(samples, functional, estimator):
    def estimate(weights):
        parts = np.split(weights, [len(samples[0].time)])[: len(samples)]
        return functional(*map(estimator, Nonparametric(samples).reweighted(parts).samples))

    weights = np.concatenate([sample.weights for sample in samples])
    expected = differences(estimate, weights, np.eye(len(weights)))
    assert_allclose(np.concatenate(lk.influence(samples, functional)), expected, atol=1e-8)


def test_a_new_sample_compiles_nothing():
    lk.influence(TIED[0], CURVED)
    with compilations() as later:
        lk.influence(lk.parse("1, 2+, 3, 5+"), CURVED)
        lk.influence(lk.censored(TIME, EVENT, entry=ENTRY), lk.restricted_mean(4))
    assert not later


def test_a_row_with_no_weight_has_the_derivative_from_above():
    data = lk.censored([6, 1, 3, 2, 4], weights=[1, 1, 1, 1, 0])
    assert_allclose(lk.influence(data, lk.mean()), np.array([3, -2, 0, -1, 1]) / 4, atol=1e-15)


def test_several_samples_give_a_list():
    first, second = lk.influence([lk.parse("1, 2, 6"), lk.parse("4, 2")], lk.difference(lk.mean()))
    assert_allclose(first, np.array([-2, -1, 3]) / 3)
    assert_allclose(second, [-0.5, 0.5])


def test_cox_gives_the_score_residuals_times_the_covariance():
    def fitted(weights):
        return lk.cox(lk.censored(TIME, EVENT, entry=ENTRY, weights=weights), X, strata=STRATA, offset=X[:, 0] ** 2)

    fit = fitted(WEIGHTS)
    found = lk.influence(fit, lk.coefficient("x1"))
    residuals = fit.model.score_residuals(fit.parameters) * fit.design.scale[:, None]
    assert_allclose(WEIGHTS * found, fit.covariance[1] @ residuals, atol=1e-9)
    assert_allclose(found[:4], differences(lambda w: fitted(w).coef[1], WEIGHTS, np.eye(4, N)), atol=1e-8)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_cox_with_positive_weights_compiles_nothing_for_a_new_sample_of_its_size(ties):
    def fitted(weights, time=TIME):
        return lk.cox(lk.censored(time, EVENT, entry=ENTRY, weights=weights), X, strata=STRATA, ties=ties)

    lk.influence(fitted(None, TIME + np.arange(N)), lk.coefficient("x1"))
    with compilations() as later:
        found = lk.influence(fitted(WEIGHTS + 1), lk.coefficient("x1"))
    assert not later
    assert_allclose(found, differences(lambda w: fitted(w).coef[1], WEIGHTS + 1, np.eye(N)), atol=1e-8)


@pytest.mark.parametrize("family", ["weibull", lk.piecewise_exponential([7])])
def test_a_ratio_of_parametric_coefficients(family):
    def ratio(weights):
        coef = lk.parametric(visits(weights), family, X).coef
        return coef[1] / coef[0]

    found = lk.influence(lk.parametric(visits(WEIGHTS), family, X), lk.coefficient("x0") / lk.coefficient("Intercept"))
    assert_allclose(found, by_differences(ratio), atol=1e-8)


def test_an_own_hazard_on_paper():
    data = lk.censored([1, 2, 3, 6, 4], [1, 1, 0, 1, 1], weights=[1, 1, 1, 1, 0])
    fit = lk.parametric(data, lk.own_hazard(lambda t, rate: rate[0] * t, {"rate": 1.0}))
    assert_allclose(lk.influence(fit, lk.coefficient("rate")), (data.event - data.time / 4) / 12, atol=1e-9)


def test_under_jit_and_vmap():
    found = jax.jit(jax.vmap(lambda time: lk.influence(lk.censored(time), lk.mean())))(np.array([[1, 3], [1, np.nan]]))
    assert_allclose(found, [[-0.5, 0.5], [np.nan, np.nan]])


def test_refusals():
    data = lk.parse("1, 2, 3, 4+")
    for source, functional, message in [
        (data, lk.quantile(0.5) - lk.survival_at(2), r"quantile\(0.5\) has no influence"),
        (visits(WEIGHTS), lk.survival_at(5), "influence does not take interval-censored data"),
        (data, lk.survival_at(9), "follow-up"),
        (data, lk.difference(lk.survival_at(2)), "not defined for 1 sample"),
        (lk.parametric(data, "exponential"), lk.survival_at(2), "functional of a curve"),
        (lk.parametric(data, "exponential"), lk.coefficient("age"), "no coefficient 'age'"),
    ]:
        with pytest.raises(ValueError, match=message):
            lk.influence(source, functional)
