import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import likelihoods as lk
from tests.samples import FIVE, TIED, draw, leukemia

ESTIMATORS = [lk.kaplan_meier, lk.nelson_aalen, lk.censoring_distribution]


def test_kaplan_meier_on_paper():
    curve = lk.kaplan_meier(lk.parse(FIVE))
    assert_array_equal(curve.time, [2.2, 6, 12])
    assert_allclose(curve.hazard, [1 / 5, 1 / 3, 1])
    assert_allclose(curve.mass, [3 / 15, 4 / 15, 8 / 15])
    assert (curve.leftover, curve.last_time, curve.open_ended) == (0, 12, False)


def test_ties_and_a_censored_last_time_on_paper():
    data = lk.parse(TIED)
    curve = lk.kaplan_meier(data)
    assert_allclose(curve.survival([1, 2, 3]), [5 / 6, 5 / 12, 5 / 12])
    assert (curve.last_time, curve.open_ended) == (3, True)
    assert_allclose(lk.nelson_aalen(data).survival([1, 2]), np.exp([-1 / 6, -2 / 3]))
    assert_allclose(lk.censoring_distribution(data).survival([1, 2, 3]), [4 / 5, 2 / 5, 0])


@pytest.mark.parametrize("ties", [False, True])
def test_kaplan_meier_against_scipy(ties):
    time, event = draw(300, 0, ties=ties)
    expected = stats.ecdf(stats.CensoredData.right_censored(time, ~event)).sf.evaluate(time)
    assert_allclose(lk.kaplan_meier(lk.censored(time, event)).survival(time), expected, rtol=1e-12)


def test_lifetime_and_censoring_curves_multiply_to_the_share_still_followed():
    data = leukemia()
    product = lk.kaplan_meier(data).survival(data.time) * lk.censoring_distribution(data).survival(data.time)
    assert_allclose(product, (data.time > data.time[:, None]).mean(axis=1), rtol=1e-13)


def test_a_sample_with_one_kind_of_outcome_gives_a_flat_curve_for_the_other():
    assert_array_equal(lk.kaplan_meier(lk.parse("1+, 2+")).survival([0, 9]), 1)
    assert_array_equal(lk.nelson_aalen(lk.parse("1+, 2+")).cumulative_hazard([0, 9]), 0)
    assert_array_equal(lk.censoring_distribution(lk.parse("1, 2")).survival([0, 9]), 1)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_traced_data_give_the_same_curve_or_nan(estimator):
    time, event = draw((4, 15), 0, ties=True)
    time[3, 0], at = np.nan, np.linspace(0.5, 4, 8)
    survival = jax.jit(jax.vmap(lambda *rows: estimator(lk.censored(*rows)).survival(at)))(time, event)
    for i in range(3):
        assert_allclose(survival[i], estimator(lk.censored(time[i], event[i])).survival(at), atol=1e-15)
    assert np.isnan(survival[3, -1])


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_only_one_sample_is_accepted(estimator):
    with pytest.raises(ValueError, match="one sample"):
        estimator([1.0, 2.0])
