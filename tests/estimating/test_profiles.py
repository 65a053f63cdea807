import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chi2

import likelihoods as lk
from tests.estimating.models import exponential, mean_and_variance, sample


def test_two_points_give_the_binomial_profile():
    grid = np.array([0.1, 0.3, 0.8])
    profile = lk.el_profile(lk.censored([0, 1], weights=[7, 3]), lk.mean(), [*grid, 1.5])
    expected = np.append(2 * (7 * np.log(0.7 / (1 - grid)) + 3 * np.log(0.3 / grid)), np.inf)
    assert_allclose(profile.statistic, expected, atol=1e-10)
    assert_allclose(profile.pvalue, chi2.sf(expected, 1), atol=1e-6)


@pytest.mark.parametrize(
    "make",
    [
        lambda: lk.el_profile(sample(30, 0, 1e-9), lk.mean()),
        lambda: lk.el_profile(sample(30, 0), lk.cumulative_hazard_at(1)),
        lambda: lk.el_profile([sample(30, 0), sample(20, 1)], lk.ratio(lk.mean())),
        lambda: lk.el_estimate(sample(30, 0), exponential, 1.0).profile(),
    ],
)
def test_the_default_grid_falls_to_the_estimate_between_two_rejected_ends(make):
    profile = make()
    lowest = profile.statistic.argmin()
    assert profile.grid[lowest] == profile.estimate
    assert_allclose(profile.statistic[[0, lowest, -1]], np.array([1, 0, 1]) * chi2.isf(0.001, 1), atol=1e-6)
    assert (np.diff(profile.grid) > 0).all()
    assert (np.diff(profile.statistic[: lowest + 1]) < 0).all()
    assert (np.diff(profile.statistic[lowest:]) > 0).all()


def test_a_parameter_and_its_functional_have_one_profile():
    data = sample(30, 2)
    found, expected = lk.el_estimate(data, mean_and_variance, [0, 1]).profile(0), lk.el_profile(data, lk.mean())
    assert_allclose([found.grid, found.statistic], [expected.grid, expected.statistic], atol=1e-7)


def test_a_quantiles_profile_steps_at_the_event_times():
    profile = lk.el_profile(lk.censored([1, 2, 3, 4, 5, 6]), lk.quantile(0.5), [2.2, 2.8, 3.5])
    binomial = 2 * (2 * np.log(2 / 3) + 4 * np.log(4 / 3))
    assert_allclose(profile.statistic, [binomial, binomial, 0], atol=1e-10)


def test_an_unbounded_interval_still_has_a_default_grid():
    data = lk.parse("1, 2, 3, 4, 5+, 6+, 7+, 8+, 9+")
    assert lk.el_profile(data, lk.quantile(0.5)).grid[-1] == 9
    fit = lk.el_estimate(lk.censored([-3, -1, 2, 4]), lambda t, theta: t - np.exp(theta), 0.0)
    assert fit.profile().grid[0] == pytest.approx(fit.estimate - 10 * fit.standard_error)


def test_a_profile_with_no_events_is_the_binomial_one():
    data, survival = lk.censored([3], [0], weights=[5]), lk.survival_at([2])
    np.testing.assert_allclose(lk.el_profile(data, survival, [0.5, 0.9]).statistic, -10 * np.log([0.5, 0.9]))
    assert lk.el_profile(data, survival, [0.5, 1], support="events").statistic.tolist() == [np.inf, 0]
