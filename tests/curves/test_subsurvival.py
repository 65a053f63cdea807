import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import likelihoods as lk
from tests.samples import FIVE, TIED, draw, leukemia

SAMPLES = [
    *map(lk.parse, [FIVE, TIED, "1, 2, 2+", "1, 2", "1+, 2+"]),
    leukemia(),
    lk.censored(*draw(50, 0, ties=True), weights=np.arange(50) % 4 / 3),
    lk.censored([0.3, 0.1 + 0.2, 0.1 * 7, 0.7], [0, 1, 0, 1]),
]


def assert_same(actual, expected):
    for got, wanted in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert_allclose(got, wanted, rtol=1e-13, atol=1e-15)


def test_tied_case_on_paper():
    observed, at = lk.empirical_subsurvival(lk.parse(TIED)), [0, 1, 2, 3]
    assert_allclose(observed.uncensored(at), np.array([3, 2, 0, 0]) / 6)
    assert_allclose(observed.censored(at), np.array([3, 2, 1, 0]) / 6)
    assert_allclose(observed.peterson_bounds(at), np.array([[6, 4, 1, 0], [6, 5, 3, 3]]) / 6)


@pytest.mark.parametrize("data", SAMPLES)
def test_the_empirical_functions_and_the_kaplan_meier_curves_give_each_other(data):
    observed = lk.empirical_subsurvival(data)
    curves = lk.kaplan_meier(data), lk.censoring_distribution(data)
    assert_same(lk.subsurvival_to_joint(observed), curves)
    assert_same(lk.joint_to_subsurvival(*curves), observed)


def test_laws_that_both_leave_mass_against_a_table_of_every_pair():
    lifetime = lk.kaplan_meier(lk.parse("1, 2, 2, 4, 9+, 9+"))
    censoring = lk.kaplan_meier(lk.parse("2, 3, 4, 4, 9+"))
    x, c = np.array([[1], [2], [4], [np.inf]]), np.array([2, 3, 4, np.inf])
    chance = np.outer([1, 2, 1, 2], [1, 1, 2, 1]) / 30

    observed = lk.joint_to_subsurvival(lifetime, censoring)
    assert_allclose(observed.event_mass, (chance * (x <= c)).sum(axis=1)[:-1])
    assert_allclose(observed.censoring_mass, (chance * (x > c)).sum(axis=0)[:-1])
    assert_allclose(observed.leftover, chance[-1, -1])
    assert_allclose(observed.peterson_bounds(0), 1)
    for recovered, original in zip(lk.subsurvival_to_joint(observed), (lifetime, censoring), strict=True):
        assert_allclose(recovered.mass, original.mass)
        assert recovered.open_ended


def test_petersons_bounds_are_reached_by_the_extreme_fates_of_the_censored():
    data, at = leukemia(), np.arange(40.0)
    low, high = lk.empirical_subsurvival(data).peterson_bounds(at)
    assert_allclose(low, (data.time > at[:, None]).mean(axis=1))
    assert_allclose(high, (np.where(data.event, data.time, np.inf) > at[:, None]).mean(axis=1))
    survival = lk.kaplan_meier(data).survival(at)
    assert_allclose(survival.clip(low, high), survival, rtol=1e-14)


def test_a_round_trip_with_traced_data():
    @jax.jit
    def round_trip(time, event):
        curves = lk.subsurvival_to_joint(lk.empirical_subsurvival(lk.censored(time, event)))
        return curves[1].survival([1, 2, 3]), lk.joint_to_subsurvival(*curves).uncensored([0, 1, 2])

    data = lk.parse(TIED)
    assert_allclose(round_trip(data.time, data.event), [[4 / 5, 2 / 5, 0], [1 / 2, 1 / 3, 0]])
