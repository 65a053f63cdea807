import subprocess
import sys
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import likelihoods as lk
from likelihoods.solvers.jaxopt_bridge import import_jaxopt, maximize_with_jaxopt
from likelihoods.solvers.objectives import FORMS
from tests.samples import FIVE, TIED, draw, leukemia

jaxopt = import_jaxopt()
assert_close = partial(assert_allclose, rtol=0, atol=1e-8)
each_form = pytest.mark.parametrize("form", FORMS)

SAMPLES = {
    "event last": lk.parse(FIVE),
    "censored last": lk.parse(TIED),
    "both last": lk.parse("1, 2+, 3, 3+"),
    "one event": lk.parse("4"),
    "one censored": lk.parse("4+"),
    "no censoring": lk.parse("1, 2, 2, 3, 5, 5, 5"),
    "all censored": lk.parse("1+, 2+, 2+, 3+"),
    "few events": lk.censored(np.arange(1000), np.arange(1000) % 400 == 0),
    "untied": lk.censored(*draw(1000, 0)),
    "tied": lk.censored(*draw(100_000, 1, ties=True)),
    "tiny weights": lk.censored(*draw(500, 2), weights=np.random.default_rng(2).lognormal(-20, 2, 500)),
    "light last subjects": lk.censored([1, 2, 3, 4, 5], [1, 0, 1, 1, 0], weights=[1e6, 1e6, 1e6, 1e-4, 1e-4]),
}


def assert_is_closed_form(fit, data, form):
    assert fit.converged
    if form == "subsurvival":
        exact, (uncensored, censored) = lk.empirical_subsurvival(data), fit.curves
        time = lk.risk_table(data).time
        assert_close(uncensored.mass, exact.event_mass)
        assert_close(censored.mass, exact.censoring_mass)
        assert_close(uncensored.survival(time), exact.uncensored(time))
        assert_close(censored.survival(time), exact.censored(time))
        return
    curves = [lk.nelson_aalen(data) if form == "poisson" else lk.kaplan_meier(data)]
    if form == "joint":
        curves.append(lk.censoring_distribution(data))
    for found, exact in zip(fit.curves, curves, strict=True):
        for name in ("time", "mass", "hazard", "levels"):
            assert_close(getattr(found, name), getattr(exact, name))


@each_form
@pytest.mark.parametrize("sample", SAMPLES)
@pytest.mark.parametrize("start", [None, jax.random.key(0)], ids=["flat", "random"])
def test_lbfgs_finds_the_closed_form(form, sample, start):
    data = SAMPLES[sample]
    assert_is_closed_form(maximize_with_jaxopt(data, form, start=start), data, form)


@each_form
def test_lbfgs_finds_the_closed_form_of_a_large_weighted_sample(form):
    data = lk.censored(*draw(100_000, 3), weights=np.random.default_rng(3).lognormal(0, 1, 100_000))
    assert_is_closed_form(maximize_with_jaxopt(data, form, start=jax.random.key(3)), data, form)


def test_the_fit_describes_the_search():
    fit = maximize_with_jaxopt(lk.parse(FIVE), "f")
    assert_close(fit.log_likelihood, np.log(1 / 5 * 4 / 5 * 4 / 15 * 8 / 15 * 8 / 15))
    assert fit.curve.leftover == 0
    assert fit.multipliers.shape == (0,)
    assert fit.steps > 0
    assert fit.residual <= 1e-10
    assert fit.status is lk.Status.OK


def test_a_start_at_the_maximum_takes_no_steps():
    data = leukemia()
    starts = {
        "f": lk.kaplan_meier(data),
        "poisson": lk.nelson_aalen(data).hazard,
        "subsurvival": lk.empirical_subsurvival(data),
        "joint": (lk.kaplan_meier(data), lk.censoring_distribution(data)),
    }
    assert [maximize_with_jaxopt(data, form, start=start).steps for form, start in starts.items()] == [0] * 4


@pytest.mark.parametrize("start", [jax.random.PRNGKey(0), [1e-9, 1 - 1e-9]], ids=["raw key", "near the edges"])
def test_other_starts_reach_the_maximum(start):
    data = lk.parse(TIED)
    assert_is_closed_form(maximize_with_jaxopt(data, "binomial", start=start), data, "binomial")


def test_similar_data_compile_nothing_new(caplog):
    maximize_with_jaxopt(leukemia(), "f", start=jax.random.key(0))
    with jax.log_compiles():
        for data in SAMPLES["untied"], SAMPLES["tiny weights"], SAMPLES["all censored"]:
            maximize_with_jaxopt(data, "f", start=jax.random.key(1))
        jax.jit(lambda x: x + 1)(0.0)
    assert caplog.text.count("Finished XLA compilation") == 1  # the lambda, which shows that they are logged


def test_a_penalty_moves_the_maximum_and_is_read_afresh():
    data = lk.parse(TIED)
    table = data.event_table

    def penalty(curve):
        return strength * curve.hazard.sum()

    for strength in 1.0, 50.0:
        fit = maximize_with_jaxopt(data, "poisson", penalty=penalty)
        assert_close(fit.curve.hazard, table.events / (table.at_risk + strength))
        assert_close(fit.log_likelihood, lk.poisson_loglik(fit.curve.hazard, data))


def test_a_stiff_roughness_penalty_is_balanced_by_the_score():
    def roughness(hazard):
        return 1e3 * jnp.sum(jnp.diff(jnp.log(hazard)) ** 2)

    data = leukemia()
    hazard = maximize_with_jaxopt(data, "poisson", penalty=lambda curve: roughness(curve.hazard)).curve.hazard
    score = data.event_table.events / hazard - data.event_table.at_risk
    assert_close(hazard * score, hazard * jax.jit(jax.grad(roughness))(hazard))


def test_a_penalty_that_is_not_finite_raises():
    with pytest.raises(lk.ConvergenceError, match="not finite"):
        maximize_with_jaxopt(lk.parse(TIED), "poisson", penalty=lambda curve: jnp.log(-curve.hazard[0]))


@pytest.mark.parametrize(
    "solver",
    [jaxopt.LBFGS, partial(jaxopt.GradientDescent, stepsize=0.5, acceleration=False)],
    ids=["class", "partial"],
)
def test_the_users_own_solver_finds_the_closed_form(solver):
    data = leukemia()
    assert_is_closed_form(maximize_with_jaxopt(data, "binomial", solver), data, "binomial")


def test_the_users_own_solver_has_nothing_to_do_without_events():
    data = SAMPLES["all censored"]
    assert_is_closed_form(maximize_with_jaxopt(data, "f", jaxopt.LBFGS), data, "f")


@pytest.mark.parametrize("options", [{"maxiter": 2}, {"tol": 1e-3}], ids=["out of steps", "content too soon"])
def test_a_solver_that_stops_short_raises(options):
    with pytest.raises(lk.ConvergenceError, match="gradient residual"):
        maximize_with_jaxopt(leukemia(), "poisson", partial(jaxopt.GradientDescent, stepsize=0.5, **options))


def test_under_jit_a_solver_that_stops_short_gives_nan():
    solver = partial(jaxopt.GradientDescent, stepsize=0.5, maxiter=2)
    fit = jax.jit(lambda data: maximize_with_jaxopt(data, "poisson", solver))(leukemia())
    assert fit.status == lk.Status.UNCONVERGED
    for numbers in fit.log_likelihood, fit.curve.mass, fit.curve.hazard, fit.curve.levels:
        assert np.isnan(numbers).all()


@pytest.mark.parametrize("solver", ["adam", jaxopt.LBFGS(jnp.sum), dict, partial(print), None])
def test_anything_else_is_refused_as_a_solver(solver):
    with pytest.raises(ValueError, match="solver must be"):
        maximize_with_jaxopt(leukemia(), "f", solver)


def test_jit_may_close_over_the_data():
    data = leukemia()
    assert_is_closed_form(jax.jit(lambda: maximize_with_jaxopt(data, "poisson"))(), data, "poisson")


def test_vmap_fits_each_sample_and_marks_the_invalid_one():
    def fit(time, event):
        found = maximize_with_jaxopt(lk.censored(time, event), "f")
        return found.curve.survival(1.0), found.status

    time, event = draw((4, 30), 4, ties=True)
    time[3, 0] = np.nan
    survival, status = jax.jit(jax.vmap(fit))(time, event)
    exact = [lk.kaplan_meier(lk.censored(time[row], event[row])).survival(1.0) for row in range(3)]
    assert_close(survival, [*exact, np.nan])
    assert status.tolist() == [lk.Status.OK] * 3 + [lk.Status.INVALID]


def test_the_maximum_is_differentiable_even_when_no_step_is_taken():
    data = lk.parse(TIED)
    table, start = data.event_table, lk.nelson_aalen(data)

    def total_hazard(strength):
        fit = maximize_with_jaxopt(data, "poisson", start=start, penalty=lambda c: strength * c.hazard.sum())
        return fit.curve.hazard.sum()

    assert_close(jax.jit(jax.grad(total_hazard))(0.0), -np.sum(table.events / table.at_risk**2))


def test_single_precision_is_refused():
    with jax.enable_x64(False), pytest.raises(ValueError, match="64-bit"):
        maximize_with_jaxopt(leukemia(), "f")


def test_jaxopt_is_imported_on_first_use_and_in_silence():
    script = """
import sys
from likelihoods.solvers.jaxopt_bridge import import_jaxopt
assert "jaxopt" not in sys.modules
import_jaxopt()
assert "jaxopt" in sys.modules
"""
    subprocess.run([sys.executable, "-W", "error::DeprecationWarning", "-c", script], check=True)
