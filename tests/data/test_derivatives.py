"""Derivatives in the rows of the data, where times tie and where weights are zero."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import likelihoods as lk

TIME = np.array([0.5, 1, 1, 2, 2, 2, 3, 3.5, 4, 5, 6, 6, 6, 7, 8, 9])
CAUSE = np.array([1, 1, 0, 2, 1, 0, 1, 0, 2, 1, 1, 2, 0, 1, 0, 2])
WEIGHTS = np.array([0, 1, 0.5, 0, 2, 0, 0, 1, 1, 0, 1, 0, 0, 0, 0, 0])
ENTRY = np.array([0, 0, 0, 0, 0, 1.5, 2.5, 0.2, 0, 4.5, 1.2, 0, 5.5, 0, 3.2, 0])
AT = np.array([0.7, 2, 3.2, 5.5, 6, 7.5, 10])
POINTS = np.unique(TIME)
OTHER = lk.parse("1, 2+, 2.5, 4, 5+")

quick_jit = partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})


def prior(t):
    return jnp.exp(-t / 5)


def estimates(time, weights, entry):
    data = lk.censored(time, CAUSE > 0, entry=entry, weights=weights)
    curve, causes = (
        lk.kaplan_meier(data),
        lk.aalen_johansen(lk.competing_risks(time, CAUSE, entry=entry, weights=weights)),
    )
    return {
        "survival": curve.survival(AT),
        "mean": curve.mass @ curve.time,
        "hazard": lk.nelson_aalen(data).cumulative_hazard(AT[:-2]),
        "incidence": jnp.stack([causes.incidence(AT, cause) for cause in (1, 2)]),
        "cause's hazard": causes.cumulative_hazard(AT[:-2]),
        "censoring": lk.censoring_distribution(data).survival(AT[:-3]),
        "observed": lk.empirical_subsurvival(data).uncensored(AT),
    }


def log_likelihoods(time, weights, entry):
    data, jumps = lk.censored(time, CAUSE > 0, entry=entry, weights=weights), np.linspace(0.02, 0.04, len(POINTS))
    causes, risk = lk.competing_risks(time, CAUSE, entry=entry, weights=weights), np.cos(np.arange(len(TIME)))
    both = {"support": POINTS, "censoring_support": POINTS}
    return {
        "f": lk.f_form_loglik(jumps, data, support=POINTS),
        "poisson": lk.poisson_loglik(jumps, data, support=POINTS),
        "binomial": lk.binomial_loglik(jumps, data, support=POINTS),
        "joint": lk.joint_loglik((jumps, jumps), data, **both),
        "subsurvival": lk.subsurvival_loglik((jumps, jumps), data, **both),
        "causes": lk.subsurvival_loglik(np.stack([jumps, 2 * jumps]), causes, support=POINTS),
        "log risk": lk.poisson_loglik(jumps, data, support=POINTS, log_risk=risk),
        "by subject": lk.poisson_loglik(np.outer(2 + risk, jumps), data, support=POINTS, log_risk=risk),
        "continuous": lk.continuous_loglik(lambda t: t**1.5 / 9, data),
    }


def log_ranks(time, weights, entry):
    samples = [lk.censored(time, CAUSE > 0, entry=entry, weights=weights), OTHER]
    last = [lk.censored(time, CAUSE > 0, entry=entry, weights=weights), lk.parse("1, 2+, 6.5")]
    return {
        "plain": lk.logrank_test(samples).statistic,
        "weighted": lk.logrank_test(samples, weight="tarone-ware", rho=1, gamma=1).statistic,
        "alone at the end": lk.logrank_test(last).statistic,
    }


def posteriors(time, weights, entry):
    data = lk.censored(time, CAUSE > 0, entry=entry, weights=weights)
    beta = lk.beta_posterior(data, POINTS, 0.2, 3.0)
    dirichlet = lk.dirichlet_posterior(data, lambda t: prior(jnp.floor(2 * t) / 2), 3.0, atoms=np.arange(1, 30) / 2)
    return {
        "mean": dirichlet.mean(AT),
        "variance": dirichlet.variance(AT),
        "gamma": lk.gamma_posterior(data, prior, 3.0).mean(AT),
        "marginals": jnp.stack([beta.log_marginal_likelihood(), dirichlet.log_marginal_likelihood()]),
    }


@pytest.mark.parametrize(
    ("results", "traced_times", "entry"),
    [(estimates, True, None), *((each, False, ENTRY) for each in (estimates, log_likelihoods, log_ranks, posteriors))],
)
def test_the_derivative_at_a_weight_of_zero_is_the_forward_difference(results, traced_times, entry):
    def twice(weights, time):
        return (results(time if traced_times else TIME, weights, entry),) * 2

    slopes, values = quick_jit(jax.jacrev(twice, has_aux=True))(WEIGHTS, TIME)
    plain, moved = results(TIME, WEIGHTS, entry), [results(TIME, WEIGHTS + h, entry) for h in 1e-7 * np.eye(len(TIME))]
    for name, value in plain.items():
        assert_allclose(values[name], value, atol=1e-12, err_msg=name)
        differences = np.stack([(each[name] - value) / 1e-7 for each in moved], axis=-1)
        assert_allclose(slopes[name], differences, atol=2e-5, err_msg=name)


def test_a_general_optimiser_has_the_influence_of_the_closed_form():
    def gap(weights):
        data = lk.censored(TIME, CAUSE > 0, weights=weights)
        return lk.maximize(data, solver="lbfgs").curve.survival(AT) - lk.kaplan_meier(data).survival(AT)

    assert_allclose(quick_jit(jax.jacrev(gap))(WEIGHTS), 0, atol=1e-9)


def test_traced_weights_alone_leave_no_spare_rows():
    data = jax.jit(lambda weights: lk.competing_risks(TIME, CAUSE, weights=weights))(WEIGHTS)
    table = data.any_cause.event_table
    assert_array_equal(table.time, np.unique(TIME[CAUSE > 0]))
    assert_array_equal(table.at_risk, (table.time[:, None] <= TIME) @ WEIGHTS)
    assert (table.last_time, table.open_ended) == (6, False)
    assert len(data.event_table.time) == (CAUSE > 0).sum()


def test_an_integrand_need_not_be_finite_at_a_row_with_no_weight():
    def mean_log(weights):
        return lk.mean(jnp.log)(lk.kaplan_meier(lk.censored([0, 1, 4], weights=weights)))

    assert_allclose(jax.jit(mean_log)(np.array([0.0, 1, 1])), np.log(2))


def test_invalid_weights_spoil_a_table_with_no_events():
    def survival(weights):
        return lk.kaplan_meier(lk.censored([1, 2], [0, 0], weights=weights)).survival(2)

    assert_array_equal(jax.jit(jax.vmap(survival))(np.array([[1.0, 1.0], [1.0, -1.0]])), [1, np.nan])


def test_tied_rows_share_the_derivative_of_their_time_by_weight():
    time, cause = np.array([1.0, 1, 1, 1, 1, 3, 3, 3]), np.array([0, 1, 2, 1, 0, 0, 1, 0])
    weights = np.array([1.0, 1, 2, 3, 4, 1, 5, 3])

    def times(time):
        data = lk.competing_risks(time, cause, weights=weights)
        table, censorings = data.any_cause.event_table, data.any_cause.censoring_table
        return jnp.r_[table.time[0], censorings.time[0], data.event_table.time[:2], table.last_time]

    first = time == 1
    members = np.array(
        [first & (cause > 0), first & (cause == 0), first & (cause == 1), cause == 2, ~first & (cause == 0)]
    )
    assert_allclose(jax.jit(jax.jacfwd(times))(time), members * weights / (members @ weights)[:, None])


def test_a_statistic_has_its_central_difference_through_tied_times():
    time, motion = np.array([0.0, 0, 0, 1, 2, 2, 3, 5]), np.array([1.0, -1, -1, 0, 1, -1, 0, 0])

    def statistic(shift):
        return lk.el_test(lk.censored(time - shift * motion), lk.mean().equals(2.0)).statistic

    assert_allclose(jax.jit(jax.grad(statistic))(0.0), (statistic(1e-6) - statistic(-1e-6)) / 2e-6, rtol=1e-6)
