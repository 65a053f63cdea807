import jax
import jax.numpy as jnp
import numpy as np
import pytest

import likelihoods as lk
from tests.samples import draw, leukemia

TIME, EVENT = draw(24, 0, ties=True)


def differences(function, x, step):
    return np.array([(function(x + h) - function(x - h)) / (2 * step) for h in step * np.eye(len(x))]).T


def smooth(rate):
    return lambda t: jnp.exp(-rate * jnp.minimum(t, 1.5))


FUNCTIONALS = {
    "mean": (lambda a: lk.mean(smooth(a)), "f"),
    "Poisson mean": (lambda a: lk.restricted_mean(a), "poisson"),
    "hazard": (lambda a: lk.hazard_integral(smooth(a)), "poisson"),
    "binomial hazard": (lambda a: lk.hazard_integral(smooth(a)), "binomial"),
    "log survival": (lambda a: lk.log_survival_integral(lambda t: -smooth(a)(t) * (t < 1.2)), "binomial"),
    "ratio": (lambda a: lk.mean_residual_life(0.3, a), "f"),
    "curved": (lambda a: lk.functional(lambda c: c.survival(0.5) ** a + c.cumulative_hazard(1)), "f"),
}


@pytest.mark.parametrize("case", FUNCTIONALS)
def test_two_derivatives_in_the_value_a_parameter_and_the_weights(case):
    make, form = FUNCTIONALS[case]
    estimate = make(1.1)(lk.kaplan_meier(lk.censored(TIME, EVENT)))

    def answers(x):
        data = lk.censored(TIME, EVENT, weights=1 + x[2] * np.sin(np.arange(24)))
        test = lk.el_test(data, make(x[1]).equals(x[0] * estimate), form=form)
        parts = test.statistic, test.pvalue, test.fit.curve.survival(1), test.fit.multipliers[0]
        return jnp.array([*parts, lk.el_interval(data, make(x[1]), form=form).low])

    def slopes(x):
        jacobian = jax.jacrev(answers)(x)
        return jacobian, jacobian

    x, both = np.array([0.9, 1.1, 0.3]), jax.jit(jax.jacfwd(slopes, has_aux=True))
    second, first = both(x)
    np.testing.assert_allclose(first, differences(answers, x, 1e-5), rtol=1e-5, atol=1e-7)
    np.testing.assert_allclose(second, differences(lambda x: both(x)[1].T, x, 1e-5), rtol=1e-5, atol=1e-6)


def test_the_curvature_at_the_estimate_is_the_information():
    data, area = leukemia(), lk.restricted_mean(20)
    wald = lk.wald_interval(data, area)
    curvature = jax.hessian(lambda value: lk.el_test(data, area.equals(value)).statistic)(wald.estimate)
    np.testing.assert_allclose(curvature, 2 / wald.standard_error**2)


def test_each_member_of_a_batch_has_its_own_status():
    time, event = np.array(draw((6, 30), 1))
    time[1, 3], event[2, 0], time[3], event[3] = np.nan, 2, time[3] / 100, 0
    values = np.array([0.6, 0.6, 0.6, 0.6, 1.5, np.nan])

    def run(time, event, value):
        data = lk.censored(time, event)
        return lk.el_test(data, lk.restricted_mean(1).equals(value)), lk.el_interval(data, lk.restricted_mean(1))

    test, interval = jax.jit(jax.vmap(run))(time, event, values)
    names = "OK INVALID INVALID UNIDENTIFIED INFEASIBLE INVALID"
    assert [lk.Status(status).name for status in test.status.tolist()] == names.split()
    plain, plain_interval = run(time[0], event[0], 0.6)
    nan = np.nan
    np.testing.assert_allclose(test.statistic, [plain.statistic, nan, nan, nan, np.inf, nan])
    np.testing.assert_allclose(test.pvalue, [plain.pvalue, nan, nan, nan, 0, nan])
    np.testing.assert_allclose(interval.high[:4], [plain_interval.high, nan, nan, nan])
    assert np.isnan(test.fit.curve.mass[1:]).all()
    assert interval.converged.tolist() == [True, False, False, False, True, True]


def test_an_infeasible_member_does_not_spoil_a_shared_gradient():
    def statistic(tau, value):
        return lk.el_test(leukemia(), lk.restricted_mean(tau).equals(value)).statistic

    def total(tau):
        statistics = jax.vmap(statistic, (None, 0))(tau, jnp.array([11.0, 99.0]))
        return jnp.where(jnp.isfinite(statistics), statistics, 0).sum()

    slope = (statistic(20.5 + 1e-6, 11) - statistic(20.5 - 1e-6, 11)) / 2e-6
    np.testing.assert_allclose(jax.jit(jax.grad(total))(20.5), slope, rtol=1e-6)


@pytest.mark.parametrize("form", ["f", "poisson"])
def test_traced_and_plain_calls_agree_on_awkward_data(form):
    time, event = draw((40, 2, 8), 2, ties=True)
    event[::5, 0] = False
    weights = np.random.default_rng(0).integers(0, 3, time.shape) + np.eye(8)[0]

    def run(time, event, weights):
        samples = [lk.censored(t, e, weights=w) for t, e, w in zip(time, event, weights, strict=True)]
        gap = lk.difference(lk.mean(leftover="last"))
        constraints = gap.equals(0.1), lk.survival_at(0.25).of(1).equals(0.7)
        return lk.el_test(samples, *constraints, form=form, support="events").statistic

    plain = [run(*rows) for rows in zip(time, event, weights, strict=True)]
    assert 5 < np.isinf(plain).sum() < 35
    np.testing.assert_allclose(jax.jit(jax.vmap(run))(time, event, weights), plain, rtol=1e-8)


def test_data_pass_through_jit_as_an_argument():
    def survival(data, value):
        return lk.maximize(data, lk.restricted_mean(20).equals(value)).curve.survival(12)

    np.testing.assert_allclose(jax.jit(survival)(leukemia(), 14.0), survival(leukemia(), 14.0))


ARMS, MEDIAN = [leukemia(1), leukemia(2)], lk.quantile(0.5)
LOG_SURVIVAL = lk.functional(lambda curve: jnp.log(curve.survival(12)))
PARTLY_TRACED = {
    "nothing, in a test": lambda x: x * lk.el_test(ARMS[0], LOG_SURVIVAL.equals(-1)).statistic,
    "nothing, in an interval": lambda x: x * lk.el_interval(ARMS[0], LOG_SURVIVAL).low,
    "nothing, in a Wald interval": lambda x: x * lk.wald_interval(ARMS[0], LOG_SURVIVAL).low,
    "the level": lambda x: lk.el_interval(ARMS[0], MEDIAN, x).low,
    "q": lambda x: lk.el_interval(ARMS[1], lk.quantile(x)).low,
    "a difference": lambda x: lk.el_test(ARMS, lk.difference(MEDIAN).equals(5 * x)).pvalue,
    "a true positive rate": lambda x: lk.el_test(ARMS, lk.roc_point(0.2).equals(x)).pvalue,
    "one sample": lambda x: lk.el_interval([ARMS[0], lk.censored(x * ARMS[1].time)], lk.ratio(MEDIAN)).low,
}


@pytest.mark.parametrize("what_is_traced", PARTLY_TRACED)
def test_concrete_and_traced_inputs_mix(what_is_traced):
    call = PARTLY_TRACED[what_is_traced]
    np.testing.assert_allclose(jax.jit(call)(0.8), call(0.8))


def test_no_batch_goes_to_lapack():
    """Two batched factorisations at once can deadlock jaxlib's thread pool."""

    def answers(time, event):
        samples, areas = [lk.censored(*rows) for rows in zip(time, event, strict=True)], lk.restricted_mean([0.5, 1])
        test, interval = lk.el_test(samples, lk.equal(areas)), lk.el_interval(samples, lk.ratio(lk.survival_at(1)))
        return test.statistic, interval.low, lk.logrank_test(samples).statistic

    program = jax.jit(jax.vmap(answers)).lower(*draw((77, 2, 10), 0)).as_text()
    calls = [line for line in program.splitlines() if "@lapack" in line]
    assert calls
    assert not any("<77x" in call for call in calls)
