"""A user's own cumulative hazard against the built-in families."""

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import likelihoods as lk
from tests.regression.test_parametric import DATA, ENTRY, EVENT, LEFT, RIGHT, TIME, WEIGHTS, X


def weibull(t, parameters):
    return (t / parameters[0]) ** parameters[1]


def test_every_kind_of_row_agrees_with_the_built_in_family():
    def loglogistic(t, p, x):
        return jnp.log1p((t / jnp.exp(p[0] + p[1] * x[0])) ** jnp.exp(-p[2]))

    data = lk.interval_censored(LEFT, RIGHT, entry=ENTRY, weights=WEIGHTS)
    own, built_in = (lk.parametric(data, each, X) for each in (lk.own_hazard(loglogistic, [0, 0, 0]), "loglogistic"))
    for answer in [
        lambda fit: [*fit.estimates, *fit.standard_error, fit.log_likelihood],
        lambda fit: [fit.interval(1).low, fit.test(1).statistic],
        lambda fit: fit.survival([-1, 0, 20, 1e3], [0, 1]),
        lambda fit: fit.hazard(20, 1),
        lambda fit: fit.quantile([1e-9, 0.5], [0, 1]),
    ]:
        assert_allclose(answer(own), answer(built_in), rtol=1e-7)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
@pytest.mark.parametrize("near", [True, False])
def test_parameters_have_any_scale(unit, near):
    data = lk.censored(TIME * unit, EVENT)
    fit = lk.parametric(data, lk.own_hazard(weibull, {"size": unit if near else 1, "shape": 1}))
    built_in = lk.parametric(data, "weibull")
    assert_allclose(fit.coef, [np.exp(built_in.coef[0]), 1 / built_in.scale], rtol=1e-8)
    assert_allclose(fit.interval("size").high, np.exp(built_in.interval(0).high), rtol=1e-7)


def test_a_law_may_cover_negative_times_and_never_reach_a_quantile():
    def cured(t, p):
        return -jnp.log1p(-0.8 / (1 + jnp.exp(p[0] - t)))

    fit = lk.parametric(lk.parse("-4, -3, -2"), lk.own_hazard(cured, 0))
    assert_allclose(fit.quantile([0.4, 0.9]), [-3, np.inf])


@pytest.mark.parametrize(
    ("function", "data", "covariates"),
    [
        (lambda t, p, x: t * jnp.exp(p[0] + p[1] * x[0]), DATA, 1 - EVENT),
        (lambda t, p: t * p[0] * p[1], DATA, None),
        (weibull, lk.parse("2+, 5+, 8, 8"), None),
        (lambda t, p: weibull(t, jnp.exp(p)), lk.parse("2+, 5+, 8, 8"), None),
    ],
    ids=["monotone", "ridge", "unbounded", "unbounded in logarithms"],
)
def test_no_maximum_is_refused(function, data, covariates):
    with pytest.raises(ValueError, match="no maximum"):
        lk.parametric(data, lk.own_hazard(function, [1, 1]), covariates)


def test_a_bad_function_or_start_is_named():
    data = lk.censored(TIME, EVENT)
    with pytest.raises(ValueError, match="not finite at start"):
        lk.parametric(data, lk.own_hazard(weibull, [-1, 1]))
    with pytest.raises(ValueError, match=r"must take \(t, parameters, x\)"):
        lk.parametric(data, lk.own_hazard(weibull, [1, 1]), X)
    with pytest.raises(ValueError, match="must return one number"):
        lk.parametric(data, lk.own_hazard(lambda t, p: t * p, [1, 1]))


def test_each_fit_reads_the_function_afresh_and_keeps_it_as_it_was():
    time, shape, unit = np.array([1, 2, 4, 8, 11, 23]), 1.0, np.ones(1)
    family, fits = lk.own_hazard(lambda t, p: jnp.exp(p[0]) * (t / jnp.asarray(unit)[0]) ** shape, [-2.0]), {}
    for shape, unit[0] in [(1.0, 1.0), (2.0, 1.0), (2.0, 3.0)]:
        fits[shape, unit[0]] = lk.parametric(lk.censored(time), family)
    shape, unit[0] = 5.0, 5.0
    for (power, size), fit in fits.items():
        rate = 6 / ((time / size) ** power).sum()
        assert fit.coef[0] == pytest.approx(np.log(rate))
        assert fit.cumulative_hazard(7.0) == pytest.approx(rate * (7 / size) ** power)
        assert fit.test(0, value=np.log(2 * rate)).statistic == pytest.approx(12 * (1 - np.log(2)))
