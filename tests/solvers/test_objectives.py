import jax
import numpy as np
import optax
import optimistix
import pytest
from numpy.testing import assert_allclose

import likelihoods as lk
from tests.samples import FIVE, TIED, leukemia

LOGLIKS = {
    "f": lk.f_form_loglik,
    "poisson": lk.poisson_loglik,
    "binomial": lk.binomial_loglik,
    "subsurvival": lk.subsurvival_loglik,
    "joint": lk.joint_loglik,
}
each_form = pytest.mark.parametrize("form", LOGLIKS)
each_ending = pytest.mark.parametrize("text", [FIVE, TIED], ids=["event last", "censored last"])


@each_form
@each_ending
def test_any_point_gives_minus_the_public_log_likelihood(form, text):
    data = lk.parse(text)
    loss = lk.objective(data, form)
    x = np.random.default_rng(0).normal(0, 10, loss.flat_start.shape)
    assert np.isfinite(loss(x))
    assert_allclose(loss(x), -LOGLIKS[form](loss.parameters(x), data), rtol=1e-10)


@each_form
@each_ending
def test_start_at_inverts_parameters_and_curves(form, text):
    loss = lk.objective(lk.parse(text), form)
    x = loss.random_start(jax.random.key(0))
    curves = loss.curves(x)
    assert_allclose(loss.start_at(loss.parameters(x)), x, rtol=1e-12)
    assert_allclose(loss.start_at(curves if len(curves) == 2 else curves[0]), x, rtol=1e-12)


@pytest.mark.parametrize(("text", "mass"), [(FIVE, [1 / 3] * 3), ("1, 1, 1, 2, 3, 4+", [1 / 4] * 3)])
def test_the_flat_start_has_equal_masses_and_an_equal_leftover(text, mass):
    loss = lk.objective(lk.parse(text))
    assert_allclose(loss.parameters(loss.flat_start), mass)


def test_a_random_start_follows_its_key():
    loss = lk.objective(lk.parse(TIED))
    first, again, other = (loss.random_start(jax.random.key(seed)) for seed in (0, 0, 1))
    assert (first == again).all()
    assert (first != other).all()


@pytest.mark.parametrize("form", ["f", "poisson", "binomial"])
def test_the_closed_form_has_no_gradient_and_a_unit_hessian(form):
    data = lk.parse(TIED)
    loss = lk.objective(data, form)
    x = loss.start_at(lk.kaplan_meier(data))
    assert_allclose(jax.jit(jax.grad(loss))(x), 0, atol=1e-14)
    assert_allclose(jax.jit(jax.hessian(loss))(x), np.eye(2), atol=1e-14)


def test_the_residual_does_not_depend_on_the_scale_of_the_weights():
    def residual(weight):
        loss = lk.objective(lk.censored([1, 2, 3, 4], [1, 0, 1, 0], weights=[weight] * 4), "poisson")
        return loss.residual(jax.grad(loss)(loss.flat_start))

    assert residual(1) > 0.1
    assert_allclose([residual(1e-9), residual(1e9)], residual(1))


def test_a_penalty_takes_each_curve_and_is_added():
    data = lk.parse(TIED)
    plain = lk.objective(data, "joint")
    penalised = lk.objective(data, "joint", penalty=lambda f, g: 3 * f.mass[0] + g.mass[-1])
    x = plain.flat_start
    assert_allclose(penalised(x) - plain(x), 1 + 1 / 3)
    assert penalised.log_likelihood(x) == plain.log_likelihood(x)


def test_optax_finds_kaplan_meier():
    data = leukemia()
    loss, optimiser = lk.objective(data), optax.sgd(0.3, momentum=0.3)

    @jax.jit
    def step(x, state):
        updates, state = optimiser.update(jax.grad(loss)(x), state)
        return optax.apply_updates(x, updates), state

    x = loss.random_start(jax.random.key(0))
    state = optimiser.init(x)
    for _ in range(100):
        x, state = step(x, state)
    assert_allclose(loss.parameters(x), lk.kaplan_meier(data).mass, rtol=0, atol=1e-8)


def test_optimistix_finds_nelson_aalen():
    data = leukemia()
    loss = lk.objective(data, "poisson")
    found = optimistix.minimise(loss, optimistix.BFGS(rtol=1e-12, atol=1e-12), loss.flat_start)
    assert_allclose(loss.parameters(found.value), lk.nelson_aalen(data).hazard, rtol=0, atol=1e-8)


@pytest.mark.parametrize(
    ("form", "start", "message"),
    [
        ("f", [0.5], "start has shape"),
        ("f", [0.7, 0.7], "total at most one"),
        ("f", [0.5, 0.5], "start's hazard is 1 in row 1"),
        ("f", [0.0, 0.5], "start's hazard is 0 in row 0"),
        ("poisson", [1.0, -1.0], "start's hazard is -1 in row 1"),
        ("binomial", [np.nan, 0.5], "start's hazard is missing"),
        ("joint", np.array([0.2, 0.2]), "must be the pair"),
        ("subsurvival", ([0.3, 0.3], [0.3, 0.3, 0.3]), "total at most one"),
    ],
)
def test_a_start_outside_the_parameter_space_is_refused(form, start, message):
    with pytest.raises(ValueError, match=message):
        lk.objective(lk.parse(TIED), form).start_at(start)


def test_other_bad_arguments_are_refused():
    data = lk.parse(TIED)
    with pytest.raises(ValueError, match="form must be one of 'f', 'poisson'"):
        lk.objective(data, "cox")
    with pytest.raises(ValueError, match="data must be one sample"):
        lk.objective([data, data])
    with pytest.raises(ValueError, match="penalty must be a function"):
        lk.objective(data, penalty=0.1)
    with pytest.raises(ValueError, match="penalty must return one number"):
        lk.objective(data, penalty=lambda curve: curve.mass)(np.ones(2))
    with pytest.raises(ValueError, match="takes 2 coordinates"):
        lk.objective(data)(np.ones(3))
