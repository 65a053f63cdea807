import jax
import numpy as np
import pytest

import likelihoods as lk
from tests.samples import draw

DATA, X = lk.censored(*draw(20, 0)), np.arange(20.0) % 3


def test_fits_that_leave_a_transformation_as_failures_or_batches_give_no_numbers():
    fits = jax.jit(jax.vmap(lambda x: lk.cox(DATA, x)))(np.stack([X, 0 * X]))
    good, bad = (jax.tree.map(lambda leaf, index=index: leaf[index], fits) for index in (0, 1))
    assert good.wald_interval(0).low == pytest.approx(lk.cox(DATA, X).wald_interval(0).low)
    for method in "interval", "wald_interval", "test":
        with pytest.raises(lk.UnidentifiedError, match="the fit is UNIDENTIFIED"):
            getattr(bad, method)(0)
        with pytest.raises(ValueError, match="batch of fits"):
            getattr(fits, method)(0)


@pytest.mark.parametrize("hazard", [lambda t, p, x: p[0] * t ** p[1], lambda t, p, x: p[0] * t * (1 + x[1])])
def test_an_own_hazard_may_not_read_past_the_end(hazard):
    with pytest.raises(ValueError, match="past the end"):
        lk.parametric(DATA, lk.own_hazard(hazard, [0.1]), X)


def test_the_scale_has_a_wald_interval():
    fit = lk.parametric(DATA, "weibull")
    interval = fit.wald_interval("scale")
    assert interval.high == pytest.approx(fit.scale * np.exp(1.959963984540054 * fit.standard_error[-1]))


def test_an_own_hazard_sees_a_change_in_what_it_refers_to():
    unit = [1.0]

    def hazard(t, p):
        return p[0] * t / unit[0]

    first = lk.parametric(DATA, lk.own_hazard(hazard, [1.0])).coef
    unit[0] = 2.0
    assert lk.parametric(DATA, lk.own_hazard(hazard, [1.0])).coef == pytest.approx(2 * first)


@pytest.mark.parametrize("ticks", [4, 3000, 1e9])
def test_a_large_fit_is_the_maximum_with_many_ties_or_few_or_none(ticks):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 3)) @ [[1, 0.5, 0], [0, 1, 0.5], [0, 0, 1]]
    data = lk.censored(np.ceil(ticks * rng.exponential(np.exp(x @ [0.5, -0.5, 0]))), rng.random(600) < 0.7)
    fit = lk.cox(data, x)
    information = lk.observed_information(lambda coef: lk.partial_loglik(x @ coef, data), fit.coef)
    np.testing.assert_allclose(fit.covariance @ information, np.eye(3), atol=1e-7)
    np.testing.assert_allclose(jax.grad(lambda coef: lk.partial_loglik(x @ coef, data))(fit.coef), 0, atol=1e-8)


def test_a_large_fit_still_names_a_column_with_no_finite_estimate():
    time, event = draw(2000, 0)
    x, late = np.random.default_rng(1).normal(size=2000), time > 1
    with pytest.raises(lk.UnidentifiedError, match="monotone in 'rare'"):
        lk.cox(lk.censored(time, event), {"x": x, "rare": np.arange(2000) == np.argmax(late & ~event)})
    with pytest.raises(lk.UnidentifiedError, match=r"'late' is constant within"):
        lk.cox(lk.censored(time, event), {"x": x, "late": late}, strata=late)
    with pytest.raises(lk.UnidentifiedError, match=r"'moved' is collinear with 'x' within"):
        lk.cox(lk.censored(time, event), {"x": x, "moved": x + late}, strata=late)


@pytest.mark.parametrize("argument", ["strata", "cluster", "offset"])
@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_any_one_argument_of_cox_may_be_traced(argument, ties):
    def errors(values):
        return lk.cox(DATA, X, ties=ties, **{argument: values}).standard_error

    assert jax.jit(errors)(np.arange(20) % 2) == pytest.approx(errors(np.arange(20) % 2))


def test_what_cannot_be_traced_is_refused_by_name():
    stratified = lk.cox(DATA, X, strata=np.arange(20) % 2)
    with pytest.raises(ValueError, match="does not work under jit"):
        jax.jit(lambda code: stratified.curve([1], stratum=code))(0.5)


def test_a_formula_with_no_covariate_is_named():
    with pytest.raises(ValueError, match="formula names no covariate"):
        lk.cox(DATA, {"x": X}, formula="1")


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("strata", [1, 3])
@pytest.mark.parametrize("seed", range(3))
def test_a_covariate_that_orders_tied_events_is_named(ties, strata, seed):
    rng = np.random.default_rng(seed)
    time = np.ceil(rng.exponential(100, 60))
    covariates = {"noise": rng.integers(0, 2, 60), "time": time}
    with pytest.raises(lk.UnidentifiedError, match="monotone in 'time'"):
        lk.cox(lk.censored(time, rng.random(60) < 0.9), covariates, ties=ties, strata=np.arange(60) % strata)
