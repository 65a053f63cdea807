"""The log likelihoods under jit and vmap, with traced data, and in single precision."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import likelihoods as lk
from tests.forms.textbook import FORMS, Problem, weighted_sample
from tests.samples import FIVE, TIED, draw

GRID = np.arange(1, 25) / 4


@pytest.mark.parametrize("form", FORMS)
def test_data_as_an_argument_and_a_batch_of_parameters(form):
    problem = Problem(form, weighted_sample(0))
    batch = np.stack([problem.inner_point(0), -problem.inner_point(0), problem.inner_point(1)])
    loglik = jax.jit(jax.vmap(lambda x, data: Problem(form, data).loglik(x), (0, None)))
    expected = problem.by_hand(batch[0])[0], -np.inf, problem.by_hand(batch[2])[0]
    assert_allclose(loglik(batch, problem.data), expected, rtol=1e-13)


@pytest.mark.parametrize("form", FORMS)
def test_a_batch_of_traced_data_in_which_one_is_invalid(form):
    samples = [weighted_sample(seed) for seed in (0, 2, 2)]
    time, event, weights = (np.stack([getattr(s, c) for s in samples]) for c in ("time", "event", "weights"))
    weights[2, 0] = -1
    x = Problem(form, samples[0], GRID, GRID).inner_point(0)

    @jax.jit
    @jax.vmap
    def value_and_score(time, event, weights):
        data = lk.censored(time, event, weights=weights)
        return jax.value_and_grad(Problem(form, data, GRID, GRID).loglik)(x)

    values, scores = value_and_score(time, event, weights)
    for i in range(2):
        value, score, _ = Problem(form, samples[i], GRID, GRID).by_hand(x)
        assert_allclose(values[i], value, rtol=1e-13)
        assert_allclose(scores[i], score, rtol=1e-11, atol=1e-11)
    assert np.isnan(values[2])
    assert np.isnan(scores[2]).any()


def test_traced_data_need_a_support():
    with pytest.raises(ValueError, match="pass `support`"):
        jax.jit(lambda time: lk.f_form_loglik([0.5, 0.5], lk.censored(time)))(jnp.array([1.0, 2.0]))


@pytest.mark.parametrize("hazard", [np.array([0.2, 0.3]), np.tile([0.2, 0.3], (6, 1))], ids=["shared", "own"])
def test_a_traced_support_is_nan_if_it_is_not_ascending(hazard):
    loglik = jax.jit(lambda support: lk.binomial_loglik(hazard, lk.parse(TIED), support=support))
    assert_allclose(loglik(np.array([1.0, 2.0])), np.log(0.2 * 0.8**5 * 0.3**2 * 0.7**2))
    assert np.isnan(loglik(np.array([2.0, 1.0])))


def test_the_derivative_in_a_weight_is_that_subjects_term():
    def loglik(weights):
        return lk.f_form_loglik([0.2, 0.3], lk.censored([2, 1, 1, 3], [1, 0, 1, 0], weights=weights), support=[1, 2])

    assert_allclose(jax.jit(jax.grad(loglik))(np.ones(4)), np.log([0.3, 0.8, 0.2, 0.5]), rtol=1e-13)


@pytest.mark.parametrize("form", FORMS)
def test_single_precision(form):
    problem = Problem(form, lk.parse(FIVE))
    x = problem.maximiser()
    with jax.enable_x64(False):
        points = (jnp.asarray(times) for times in problem.points)
        value = Problem(form, problem.data, *points).loglik(jnp.asarray(x))
    assert value.dtype == np.float32
    assert_allclose(value, problem.by_hand(x)[0], rtol=1e-6)


def test_a_total_mass_of_one_survives_single_precision():
    data = lk.censored(draw(5000, 0)[0])
    mass = np.full(5000, 1 / 5000, np.float32) * np.float32(1 + 1e-6)
    assert_allclose(lk.f_form_loglik(mass, data), -5000 * np.log(5000), rtol=1e-6)


@pytest.mark.parametrize("loglik", [lk.f_form_loglik, lk.poisson_loglik, lk.binomial_loglik])
def test_the_slope_in_a_weight_is_the_same_at_zero(loglik):
    def slopes(weights):
        return jax.grad(lambda w: loglik([0.2, 0.3], lk.censored([1, 2, 3], [1, 1, 0], weights=w), support=[1, 2]))(
            weights
        )

    np.testing.assert_allclose(slopes(np.array([1.0, 0, 0])), slopes(np.ones(3)))


def test_single_precision_times_meet_their_support():
    with jax.enable_x64(False):
        single, double = (
            lk.f_form_loglik([0.2, 0.2], lk.censored(np.array([2.2, 3, 6.1], dtype), [1, 0, 1]), support=[2.2, 6.1])
            for dtype in (np.float32, float)
        )
    assert np.isfinite(single)
    assert single == double
