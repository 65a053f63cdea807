"""The marginal likelihood, and the priors that maximise it."""

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import likelihoods as lk
from tests.bayes.priors import TIED, dirichlet, discrete, every_prior
from tests.samples import draw, leukemia


@pytest.mark.parametrize("prior", [lambda t: np.exp(-t), lambda t: jnp.exp(-t), stats.expon()])
@pytest.mark.parametrize("c", [0.5, 1e12])
def test_the_polya_urn(prior, c):
    chance = c * np.exp(-2) / (c + 1) / (c + 2) * (c * np.exp(-1) + 2) / (c + 3)
    posterior = lk.dirichlet_posterior(lk.parse("0, 2, 2, 1+"), prior, c)
    assert_allclose(posterior.log_marginal_likelihood(), np.log(chance), rtol=1e-7)


@every_prior
@pytest.mark.parametrize(("time", "event"), [(0.5, 0), (0.6, 0), (5.0, 0), (0.5, 1), (5.0, 1)])
def test_one_more_row_adds_its_predictive_probability(make, time, event):
    before, after = make(TIED), make(lk.censored(np.r_[TIED.time, time], np.r_[TIED.event, event]))
    chance = before.mean(time)
    if event:
        step = 1e-7
        chance = (before.mean(time - step) - chance) / (1 if make is discrete or time in TIED.time else step)
    assert_allclose(after.log_marginal_likelihood() - before.log_marginal_likelihood(), np.log(chance), atol=1e-5)


def test_data_that_the_prior_rules_out():
    for text in ("1, 3+, 4+", "1, 3"):
        assert lk.dirichlet_posterior(lk.parse(text), stats.uniform(0, 2), 1.0).log_marginal_likelihood() == -np.inf


def exponential_dirichlet(data):
    return lambda scale, concentration: lk.dirichlet_posterior(data, lambda t: jnp.exp(-t / scale), concentration)


def test_the_maximum_is_that_of_a_search_without_derivatives():
    data = leukemia()
    fit = lk.empirical_bayes(exponential_dirichlet(data), scale=100.0, concentration=1.0)

    def loss(x):
        return -dirichlet(data, np.exp(x[1]), np.exp(x[0])).log_marginal_likelihood()

    best = optimize.minimize(loss, [3, 3], method="Nelder-Mead", options={"xatol": 1e-6})
    assert_allclose([fit.parameters["scale"], fit.parameters["concentration"]], np.exp(best.x), rtol=1e-4)
    assert_allclose([fit.log_marginal_likelihood, fit.posterior.log_marginal_likelihood()], -best.fun)
    assert fit.converged


def test_a_prior_in_numpy_serves_while_only_its_weight_is_chosen():
    fit = lk.empirical_bayes(lambda weight: dirichlet(TIED, weight), weight=1.0)
    nearby = [dirichlet(TIED, fit.parameters["weight"] * x).log_marginal_likelihood() for x in (0.99, 1.01)]
    assert fit.log_marginal_likelihood > max(nearby)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (lk.censored(draw(30, 8)[0]), "concentration grows"),
        (lk.parse("2, 2, 2"), "concentration shrinks"),
        (lk.parse("1+, 2+"), "scale grows"),
    ],
)
def test_no_maximum_is_refused(data, words):
    with pytest.raises(ValueError, match=f"no maximum.*{words}"):
        lk.empirical_bayes(exponential_dirichlet(data), scale=1.0, concentration=1.0)
