import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import likelihoods as lk
from likelihoods.curves.curve import exponential_curve, mass_curve, product_curve
from tests.samples import TIED

TABLE = lk.parse(TIED).event_table
CURVE = product_curve(TABLE, np.array([0.5, 0.2]))


def test_a_curve_is_right_continuous_and_flat_past_its_last_time():
    at = [-np.inf, 1 - 1e-9, 1, 1.5, 2, 99, np.inf]
    assert_allclose(CURVE.survival(at), [1, 1, 0.5, 0.5, 0.4, 0.4, 0.4])
    assert_allclose(CURVE.cumulative_hazard(at), [0, 0, 0.5, 0.5, 0.7, 0.7, 0.7])


def test_a_time_that_is_short_by_round_off_has_had_its_jump():
    assert CURVE.survival(1 - 1e-12) == 0.5


def test_the_answer_has_the_shape_of_the_times():
    assert np.ndim(CURVE.survival(1)) == 0
    assert CURVE.survival(np.ones((2, 3))).shape == (2, 3)
    assert np.isnan(CURVE.survival(np.nan))


@pytest.mark.parametrize("build", [product_curve, exponential_curve])
def test_mass_is_the_drop_in_survival(build):
    curve = build(TABLE, np.array([0.5, 0.2]))
    assert_allclose(curve.mass, -np.diff(curve.survival([0, 1, 2])))
    assert_allclose(curve.mass.sum() + curve.leftover, 1)


def test_tiny_masses_keep_their_digits():
    assert_allclose(mass_curve(TABLE, np.array([1, 1e-30, 3e-30])).hazard, [1, 0.25])
    assert_allclose(exponential_curve(TABLE, np.array([1e-30, 1e-30])).mass, 1e-30)


def test_a_curve_passes_through_jit_and_grad():
    assert_allclose(jax.jit(lambda curve, t: curve.survival(t))(CURVE, 2.0), 0.4)
    slope = jax.jit(jax.grad(lambda hazard: product_curve(TABLE, hazard).survival(2)))
    assert_allclose(slope(np.array([0.5, 1.0])), [0, -0.5])
