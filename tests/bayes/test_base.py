"""The prior's mean curve at its edges: time zero, listed atoms, values near one, and the far tail."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import likelihoods as lk
from tests.bayes.priors import KEY

DATA = lk.parse("1, 1, 2, 3+, 4, 4, 4+, 5+, 7, 9+")
with_a_curve = pytest.mark.parametrize("make", [lk.dirichlet_posterior, lk.beta_stacy_posterior, lk.gamma_posterior])


def marginal(data, prior, **options):
    return lk.dirichlet_posterior(data, prior, 4.0, **options).log_marginal_likelihood()


@pytest.mark.parametrize("precision", [4.0, lambda t: 4 + 0 * t])
@pytest.mark.parametrize("before", [lambda t: 0.9 * np.exp(-t / 5), lambda t: np.nan, lambda t: 0.9, lambda t: 1.0])
def test_an_atom_at_zero_whatever_the_formula_says_before_it(before, precision):
    def prior(t):
        return np.where(t < 0, before(t), 0.9 * np.exp(-t / 5))

    posterior = lk.beta_stacy_posterior(lk.parse("0, 0, 1, 2+, 3"), prior, precision, atoms=[0])
    urn = 0.4 * 1.4 * 0.72 * np.exp(-0.2) * 0.72 * np.exp(-0.6) * (3.6 * np.exp(-0.4) + 1) / np.arange(4, 9).prod()
    assert_allclose(posterior.log_marginal_likelihood(), np.log(urn))
    assert_allclose(np.array(posterior.beta_parameters()[1:])[..., 0], [[9, 0], [6.6, 2.4]], atol=1e-14)
    assert_allclose(posterior.mean([-0.1, 0]), [1, 6.6 / 9])
    found = lk.posterior_of(posterior, lk.restricted_mean(3), key=KEY, draws=400)
    assert abs(found.mean - 3 * posterior.mean(np.linspace(0, 3, 3000)).mean()) < 4 * found.mean_error


@pytest.mark.parametrize("error", [-1e-16, 3e-16, -1e-12])
def test_round_off_at_zero_does_not_extend_a_prior_to_negative_times(error):
    posterior = lk.beta_stacy_posterior(DATA, lambda t: (1 + error) * np.exp(-t), lambda t: 20 / (1 + t))
    assert posterior.mean(-1) == 1


@pytest.mark.parametrize("prior", [lambda t: np.exp(-t / 5), lambda t: jnp.exp(-((t / 50) ** 5)), stats.norm(3, 4).sf])
def test_listing_an_atom_with_no_mass_changes_nothing(prior):
    assert_allclose(marginal(DATA, prior, atoms=[0, 1, 3, 4]), marginal(DATA, prior))


@pytest.mark.parametrize("mass", [0.1, 1e-8])
def test_a_listed_atom_keeps_its_mass(mass):
    found = marginal(lk.parse("1"), lambda t: (1 - mass) * np.exp(-t) + mass * (t < 1), atoms=[1])
    assert abs(found - np.log(mass)) < 1e-10 / mass


@pytest.mark.parametrize("law", [stats.lognorm(0.4, scale=20), stats.weibull_min(7, scale=50), stats.weibull_min(2)])
def test_a_density_by_differences_is_right_or_refused(law):
    refused = []
    for time in np.r_[0, law.ppf(np.logspace(-20, -0.01, 30))]:
        try:
            assert abs(marginal(lk.censored([time]), law.sf) - law.logpdf(time)) < 1e-4
        except ValueError as error:
            refused.append((law.cdf(time), str(error)))
    assert refused
    assert all(share < 1e-8 and "jax.numpy" in message for share, message in refused)


def test_only_events_need_a_density():
    assert np.isfinite(marginal(lk.parse("1, 9+"), lambda t: np.exp(-np.minimum(t, 2))))


@pytest.mark.parametrize(("law", "time"), [(stats.geom(4e-6), 4e5), (stats.zipf(2), 2e5), (stats.poisson(100), 20)])
def test_every_point_of_a_lattice_has_its_mass(law, time):
    chance = law.pmf(time) * (4 * law.pmf(time) + 1) / 5
    assert_allclose(marginal(lk.censored([time, time]), law), np.log(chance), rtol=1e-6)
    assert marginal(lk.censored([time + 0.5]), law) == -np.inf


@with_a_curve
def test_a_rise_between_the_requested_times_is_refused(make):
    posterior = make(DATA, lambda t: jnp.exp(-t / 5) + 0.1 * (t > 15), 4.0)
    for method in (posterior.mean, posterior.variance, posterior.covariance):
        with pytest.raises(ValueError, match="increases before time 16"):
            method([16, 14])
    assert np.isnan(jax.jit(posterior.mean)(np.array([16.0, 14.0]))).all()


@pytest.mark.parametrize(
    ("data", "prior", "times"),
    [
        (DATA, lambda t, a: jnp.exp(-((t / (5 * a)) ** 3)), [3, 40]),
        (lk.parse("1, 2+, 400+"), lambda t, a: jnp.exp(-t / a), [401]),
        (DATA, lambda t, a: jnp.exp(-((t / 5) ** (4 * a))), [3, np.inf]),
        (DATA, lambda t, a: a / 4 + (1 - a / 4) * jnp.exp(-((t / 5) ** (4 * a))), [np.inf]),
    ],
)
def test_derivatives_in_the_far_tail(data, prior, times):
    def summary(a):
        posterior = lk.dirichlet_posterior(data, lambda t: prior(t, a), 4.0)
        return (posterior.mean(times) + posterior.variance(times)).sum()

    assert_allclose(jax.jit(jax.grad(summary))(1.0), (summary(1 + 1e-6) - summary(1 - 1e-6)) / 2e-6, rtol=1e-6)
