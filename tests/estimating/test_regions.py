import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chi2

import likelihoods as lk
from tests import independent
from tests.estimating.models import location, mean_and_variance, sample

CUTOFF = chi2.isf(0.05, 2)


def test_three_points_give_the_trinomial_region():
    counts = np.array([5, 3, 2])
    region = lk.el_region(lk.censored([1, 2, 3], weights=counts), lk.survival_at([1, 2]), 0.9)
    first, second = region.boundary.T
    chances = np.column_stack([1 - first, first - second, second])
    assert_allclose(2 * np.log(counts / 10 / chances) @ counts, chi2.isf(0.1, 2), rtol=1e-8)
    assert_allclose(region.estimate, [0.5, 0.2])


@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e9])
def test_the_boundary_is_a_closed_anticlockwise_polygon_that_divides_inside_from_outside(unit):
    region = lk.el_region(sample(30, 0, unit), [lk.mean(), lk.survival_at(unit)], vertices=12)
    assert (region.boundary[0] == region.boundary[-1]).all()
    x, y = (spokes := region.boundary - region.estimate).T
    assert (x[:-1] * y[1:] > y[:-1] * x[1:]).all()
    assert region.contains(region.estimate + (1 - 1e-7) * spokes).all()
    assert not region.contains(region.estimate + (1 + 1e-7) * spokes).any()
    assert region.contains(region.estimate).shape == ()


def test_a_general_optimiser_finds_the_cutoff_on_the_boundary():
    data = sample(15, 1)
    region = lk.el_region(data, [lk.mean(), lk.cumulative_hazard_at(0.5)], form="f", vertices=4)
    for vertex in region.boundary[:-1]:
        found = independent.statistic(data, lambda m, v=vertex: [m.mean(lambda t: t), m.cumulative_hazard(0.5)] - v)
        assert found == pytest.approx(CUTOFF, rel=1e-6)


def test_a_free_third_parameter_leaves_the_region_of_the_other_two():
    def g(t, theta):
        return np.column_stack([mean_and_variance(t, theta), (t > 1) - theta[2]])

    data = sample(30, 2)
    found = lk.el_estimate(data, g, [0, 0, 0]).region([2, 0], vertices=8)
    expected = lk.el_region(data, [lk.survival_at(1), lk.mean()], vertices=8)
    assert_allclose(found.boundary, expected.boundary, rtol=1e-6)


def test_an_overidentified_region_is_measured_from_the_maximum_over_theta():
    gs = [lambda t, theta: t - theta[0], lambda t, theta: t - theta[0], lambda t, theta: location(t, theta[1])]
    samples = [sample(20, seed) for seed in (3, 4, 5)]
    fit = lk.el_estimate(samples, gs, [0, 0])
    for first, second in fit.region(vertices=5).boundary:
        parts = (lk.el_test(data, lk.mean().equals(v)) for data, v in zip(samples, (first, first, second), strict=True))
        assert sum(part.statistic for part in parts) - fit.overidentification.statistic == pytest.approx(CUTOFF)


def test_an_unbounded_region_is_refused():
    samples = [lk.censored([-3, -1, 2, 4]), sample(20, 6)]
    fit = lk.el_estimate(samples, [lambda t, theta: t - np.exp(theta[0]), lambda t, theta: t - theta[1]], [0, 0])
    with pytest.raises(lk.UnidentifiedError, match="unbounded"):
        fit.region(vertices=4)


def test_with_no_events_the_region_is_a_trinomials_corner():
    region = lk.el_region(lk.censored([3], [0], weights=[5]), lk.survival_at([1, 2]), vertices=6)
    first, second = region.boundary.T
    least, centre = np.exp(-CUTOFF / 10), region.boundary.mean(axis=0)
    sides = np.array([1 - first, first - second, second - least])
    assert_allclose(sides.min(axis=0), 0, atol=1e-4)
    assert_allclose(sides.min(axis=1), 0, atol=1e-4)
    assert_allclose([region.estimate, region.boundary[0]], 1, atol=1e-4)
    assert region.contains(centre + 0.99 * (region.boundary - centre)).all()
    assert not region.contains(centre + 1.01 * (region.boundary - centre)).any()
    with pytest.raises(lk.UnidentifiedError, match="do not vary separately"):
        lk.el_region(lk.parse("3+"), lk.survival_at([1, 2]), support="events")
