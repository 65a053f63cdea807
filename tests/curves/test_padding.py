"""A user's function gives the plain call's answer for traced data, or is refused."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import likelihoods as lk

DATA = lk.parse("3+, 6, 2.2, 8+, 12, 4, 7, 9+, 10, 13+")
TIME, EVENT, ONES = DATA.time, DATA.event, np.ones(10)
FIRST_DROPPED = np.where(TIME == 2.2, 0.0, 1.0)
BY_WEIGHTS = jax.jit(lambda weights: lk.kaplan_meier(lk.censored(TIME, EVENT, weights=weights)))
BY_TIMES = jax.jit(lambda time: lk.kaplan_meier(lk.censored(time, EVENT)))

NOTICING = {
    "diff": lambda c, _: (jnp.diff(c.hazard) ** 2).sum(),
    "log": lambda c, _: jnp.log(c.mass).sum(),
    "last": lambda c, _: c.hazard[-1],
    "mean": lambda c, scale: scale * c.hazard.mean(),
    "least": lambda c, _: c.mass.min(),
    "levels": lambda c, _: c.levels.sum(),
}
HARMLESS = {
    "odds": lambda c, t: c.survival(t) / (1 - c.survival(t)),
    "built in": lambda c, t: lk.restricted_mean(t)(c) ** 2,
    "sums": lambda c, rate: c.mass @ jnp.exp(-rate * c.time) + (c.hazard**2).sum(),
}


@pytest.mark.parametrize("name", NOTICING | HARMLESS)
def test_a_functional_is_right_or_refused(name):
    def value(curve, parameter):
        return lk.functional(lambda c: (NOTICING | HARMLESS)[name](c, parameter))(curve)

    plain = value(lk.kaplan_meier(DATA), 5.0)
    assert_allclose(jax.jit(value)(BY_WEIGHTS(ONES), 5.0), plain)
    assert_allclose(jax.jit(value)(BY_TIMES(TIME), 5.0), plain if name in HARMLESS else np.nan)


def test_the_first_point_is_real_unless_its_weight_is_zero():
    first = jax.jit(lk.functional(lambda c: c.hazard[0]))
    assert_allclose(
        [first(BY_TIMES(TIME)), first(BY_WEIGHTS(ONES)), first(BY_WEIGHTS(FIRST_DROPPED))], [0.1, 0.1, np.nan]
    )


def test_padding_does_not_cancel_between_samples():
    ratio = lk.functional(lambda first, second: first.hazard.mean() / second.hazard.mean())
    assert np.isnan(jax.jit(ratio)(BY_TIMES(TIME), BY_WEIGHTS(ONES)))


def test_a_penalty_is_right_or_refused():
    def fit(weights, time=TIME):
        def roughness(curve):
            return 5 * (jnp.diff(curve.hazard) ** 2).sum()

        return lk.maximize(lk.censored(time, EVENT, weights=weights), form="poisson", solver="lbfgs", penalty=roughness)

    traced = jax.jit(fit)
    assert_allclose(traced(ONES).curve.hazard, fit(ONES).curve.hazard, rtol=1e-7)
    assert traced(FIRST_DROPPED).status == lk.Status.INVALID
    with pytest.raises(ValueError, match="penalty would be changed by the padding of traced data"):
        traced(ONES, TIME)


def test_a_penalty_may_be_steep_at_a_spare_point():
    def gradient(time):
        loss = lk.objective(lk.censored(time, EVENT), "poisson", penalty=lambda c: jnp.sqrt(c.hazard).sum())
        return jax.grad(loss)(jnp.ones(len(loss.events)))

    assert_allclose(jax.jit(gradient)(TIME), np.r_[jax.jit(lambda: gradient(TIME))(), 0, 0, 0, 0])


def test_a_log_rank_weight_is_right_or_refused():
    def statistic(time, weight):
        return lk.logrank_test([lk.censored(time, EVENT), lk.parse("1, 2, 5+, 6")], weight=weight).statistic

    def peto(time, at_risk, survival):
        return (1 - 1 / (at_risk + 1)).cumprod()

    traced = jax.jit(statistic, static_argnums=1)
    assert_allclose(traced(TIME, peto), statistic(TIME, peto))
    with pytest.raises(ValueError, match="weight would be changed by the padding"):
        traced(TIME, lambda time, at_risk, survival: time - time.mean())
