"""An estimate stands for its model in every fit, test and interval."""

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import likelihoods as lk
from tests.estimating.models import exponential, mean_and_variance, sample
from tests.samples import compilations

DATA = sample(30, 2)
FIT = lk.el_estimate(DATA, lambda t, theta: np.column_stack([t - theta[0], t**2 - theta[1]]), [1, 1])
FIRST, SECOND = (lk.parameter(lambda p, j=j: p["theta"][j]) for j in range(2))
MEAN, SQUARE = lk.mean(), lk.mean(np.square)


def same(found, expected, *names):
    assert_allclose(*([getattr(each, name) for name in names] for each in (found, expected)), rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize(
    "hypothesis",
    [
        lambda first, second: [first.equals(0.9)],
        lambda first, second: [(3 * first - second + 1).equals(1.7)],
        lambda first, second: [first.equals(0.9), second.equals(1.2)],
        lambda first, second: [first.equals(0.9), (2 * first).equals(1.8)],
        lambda first, second: [first.at_most(0.7)],
        lambda first, second: [first.at_least(0.7)],
        lambda first, second: [first.at_most(0.8), second.at_least(1.05)],
    ],
)
def test_a_hypothesis_on_parameters_is_one_on_the_moments_that_they_stand_for(hypothesis):
    found, expected = lk.el_test(FIT, *hypothesis(FIRST, SECOND)), lk.el_test(DATA, *hypothesis(MEAN, SQUARE))
    same(found, expected, "statistic", "df", "pvalue")
    same(found.fit, expected.fit, "log_likelihood")
    same(found.fit, expected.fit, "multipliers")
    assert_allclose(found.fit.curve.mass, expected.fit.curve.mass, rtol=1e-6)
    assert_allclose(found.estimate, [MEAN(expected.fit.curve), SQUARE(expected.fit.curve)], rtol=1e-6)


@pytest.mark.parametrize("relation", ["equals", "at_least"])
def test_side_information(relation):
    found, expected = ({"given": [getattr(each, relation)(1.45)]} for each in (SECOND, SQUARE))
    same(lk.el_test(FIT, FIRST.equals(1), **found), lk.el_test(DATA, MEAN.equals(1), **expected), "statistic", "pvalue")
    for interval in lk.el_interval, lk.wald_interval:
        same(interval(FIT, FIRST, **found), interval(DATA, MEAN, **expected), "estimate", "low", "high")


def test_a_curved_function_of_the_parameters():
    variance, central = SECOND - FIRST * FIRST, lk.el_estimate(DATA, mean_and_variance, [1, 1])
    same(lk.el_test(FIT, variance.equals(0.5)), central.test(0.5, 1), "statistic")
    same(lk.el_interval(FIT, variance), central.interval(1), "estimate", "low", "high")


def test_a_function_that_overflows_far_away_is_not_taken_for_linear():
    test = lk.el_test(FIT, lk.parameter(lambda p: jnp.exp(p["theta"][0])).equals(np.e))
    same(test, FIT.test(1, 0), "statistic")


def test_the_maximum_is_the_estimate():
    fit = lk.el_estimate(DATA, exponential, 1.0)
    assert lk.maximize(fit).parameters["theta"] == pytest.approx(fit.estimate)
    same(lk.maximize(fit), fit.overidentification.fit, "log_likelihood")
    assert_allclose(lk.wald_interval(FIT, lk.parameter("theta")).standard_error, FIT.standard_error, rtol=1e-6)


def test_plain_calls_compile_nothing():
    with compilations() as seen:
        fit = lk.el_estimate(sample(31, 9), mean_and_variance, [1, 1])
        fit.test(1, 0), fit.interval(1), fit.profile(0, [1]), fit.region(vertices=3), lk.wald_interval(fit, FIRST)
    assert not seen
