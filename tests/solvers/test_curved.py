"""Hypotheses that are not linear in any chart, and linear ones far from the estimate."""

import jax
import numpy as np
import pytest

import likelihoods as lk
from tests import curved_problems
from tests.samples import FIVE, draw, leukemia

H, S = lk.cumulative_hazard_at, lk.survival_at
CUTOFF = 3.841458820694124


def log_survival(time):
    return lk.log_survival_integral(lambda t: t <= time)


def odds_product(time):
    return lk.functional(lambda curve: curve.survival(time) * (1 - curve.survival(time)))


def test_hypotheses_read_off_a_curve_are_met_at_least_as_well():
    faults = {seed: fault for seed in range(60) if (fault := curved_problems.run(seed, sizes=[6], kinds=2)[0])}
    assert not faults


@pytest.mark.parametrize("seed", [386, 612, 617, 759])
def test_a_curved_target_that_the_event_times_meet_is_met_with_mass_anywhere(seed):
    assert curved_problems.run(seed)[0] is None


@pytest.mark.parametrize(
    ("hazard", "survival", "statistic"),
    [
        (1.444, 0.202, 12.4336),  # the straight way to it leaves the feasible set
        (0.9, 0.3, 26.3431),  # one large jump, which has several places to go
        (0.893, 0.36, 8.9127),
        (0.9, 0.5, np.inf),  # above exp(−H)
        (0.9, 0.05, np.inf),  # below 1 − H
    ],
)
def test_a_hazard_and_a_survival_at_one_time(hazard, survival, statistic):
    test = lk.el_test(leukemia(), H(12).equals(hazard), S(12).equals(survival), form="f")
    assert test.statistic == pytest.approx(statistic, abs=1e-4)


def test_a_transformation_goes_round_too():
    def statistic(values):
        return lk.el_test(leukemia(), H(12).equals(values[0]), S(12).equals(values[1]), form="f").statistic

    found = jax.jit(jax.vmap(statistic))(np.array([[1.444, 0.202], [0.9, 0.5]]))
    np.testing.assert_allclose(found, [12.43362799, np.inf], rtol=1e-8)


def test_constraints_that_are_parallel_only_at_the_estimate():
    data, hazard = lk.censored([1, 2, 3], [1, 1, 0], weights=[2, 1, 1]), np.array([0.3, 0.6])
    test = lk.el_test(data, H(2).equals(hazard.sum()), S(2).equals((1 - hazard).prod()), form="f")
    np.testing.assert_allclose(test.fit.curve.hazard, [0.6, 0.3])


@pytest.mark.parametrize(
    ("constraints", "form"),
    [
        ([H(12).equals(0.9), lk.restricted_mean(23).equals(30)], "f"),
        ([H(6).equals(1.2), S(12).equals(0.4)], "f"),
        ([log_survival(12).equals(0)], "poisson"),
        ([odds_product(6).equals(0.26)], "f"),
        ([lk.functional(lambda curve: 1 / curve.survival(6)).equals(1)], "f"),
    ],
)
def test_an_impossible_curved_hypothesis_is_an_answer(constraints, form):
    assert lk.el_test(leukemia(), *constraints, form=form).statistic == np.inf


@pytest.mark.parametrize("power", [12, 15, 18, 30])
def test_linear_hypotheses_far_out(power):
    tiny = lk.maximize(leukemia(), S(12).equals(10.0**-power)).curve.survival(12)
    huge = lk.maximize(leukemia(), H(12).equals(10.0**power)).curve.cumulative_hazard(12)
    np.testing.assert_allclose([tiny, huge], [10.0**-power, 10.0**power], rtol=1e-10)


def test_an_end_next_to_the_edge():
    def low(weight):
        return lk.el_interval(lk.censored([1, 2, 3, 4], weights=[1, 1, 1, weight]), S(3)).low

    share = 0.03 / 3.03
    assert low(0.03) == pytest.approx(share * np.exp((3 * np.log1p(-share) - CUTOFF / 2) / 0.03), rel=1e-7, abs=0)
    assert low(0.001) == 0
    assert jax.jit(jax.value_and_grad(low))(0.001) == (0, 0)


@pytest.mark.parametrize("seed", range(5))
def test_intervals_with_weights_that_sum_to_one(seed):
    data = lk.censored(*draw(30, seed), weights=np.random.default_rng(seed).dirichlet(np.ones(30)))
    for time in data.event_times:
        interval = lk.el_interval(data, S(time))
        assert 0 <= interval.low <= interval.estimate <= interval.high <= 1 + 1e-15


def test_an_unbounded_end_is_infinite():
    assert lk.el_interval(lk.parse(FIVE), log_survival(6), form="poisson").low == -np.inf


def test_an_end_at_the_greatest_value_of_a_curved_functional():
    assert lk.el_interval(leukemia(), odds_product(8)).high == pytest.approx(0.25, rel=1e-12)


def test_an_end_of_a_curved_functional_is_where_its_test_rejects():
    rng = np.random.default_rng(95)
    size = rng.choice([3, 6])
    data, variance = curved_problems.sample(rng, size), curved_problems.spread(size + 0.5)
    low = lk.el_interval(data, variance).low  # the mass can gather in two places
    assert lk.el_test(data, variance.equals(low)).statistic == pytest.approx(CUTOFF, rel=1e-8)
