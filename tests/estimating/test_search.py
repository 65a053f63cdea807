"""Statistics are global minima, intervals are hulls, and what is called infeasible is proved to be."""

import time

import numpy as np
import pytest

import likelihoods as lk
from tests.estimating import grids
from tests.estimating.models import exponential, mean_and_variance, sample


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 5, 38, 347, 466])
def test_no_point_of_a_dense_grid_does_better(seed):
    assert not {kind for kind in grids.faults(seed) if not kind.endswith("slow")}


def test_an_interval_is_the_hull_of_its_pieces():
    data = lk.parse("1, 2, 2, 2, 2, 2, 2+, 3, 3+, 4, 5, 5+, 7+, 9, 12")
    fit = lk.el_estimate(data, lambda t, m: np.column_stack([t - m, (t - m) ** 2 - m]), 1.0)
    interval = fit.interval()
    accepted = fit.profile(grid=np.linspace(interval.low - 1e-3, interval.high + 1e-3, 40)).pvalue > 0.05
    assert (interval.high > 8, interval.connected, np.count_nonzero(np.diff(accepted))) == (True, False, 4)


def test_a_small_samples_interval_for_a_gamma_shape():
    def g(t, theta):
        return np.column_stack(grids.FAMILIES["gamma"][0](t, *theta))

    fit = lk.el_estimate(lk.parse("4+, 7, 11+, 12, 14, 15"), g, [1, 5])
    interval = fit.interval(0)
    assert [fit.test(end, 0).pvalue for end in (interval.low, interval.high)] == pytest.approx([0.05, 0.05])


def test_the_better_of_two_far_maxima_is_found_from_the_worse():
    def g(t, theta):
        return np.column_stack([t - 0.1 * theta, t**2 - theta**2])

    data = lk.censored(np.random.default_rng(0).normal(0.3, 1.5, 3000))
    assert lk.el_estimate(data, g, -1.0).estimate == pytest.approx(lk.el_estimate(data, g, 1.0).estimate)


@pytest.mark.parametrize("sign", [-1, 1])
def test_the_start_chooses_between_parameters_that_only_relabel_each_other(sign):
    data = sample(20, 1)
    found = lk.el_estimate(data, lambda t, x: mean_and_variance(t, [x[0], x[1] ** 2]), [1, sign]).interval(1)
    expected = lk.el_estimate(data, mean_and_variance, [1, 1]).interval(1)
    assert sorted([sign * found.low, sign * found.high]) == pytest.approx(np.sqrt([expected.low, expected.high]))


@pytest.mark.parametrize("seed", range(4))
def test_it_chooses_with_spare_equations_too(seed):
    fits = [lk.el_estimate(sample(20, seed), lambda t, x: exponential(t, x**2), sign) for sign in (-1.0, 1.0)]
    assert -fits[0].estimate == pytest.approx(fits[1].estimate)
    assert fits[0].interval().high < 0 < fits[1].interval().low


def test_equations_that_vanish_far_from_the_data_are_not_met_there():
    def g(t, theta):
        return np.column_stack([t - theta, (t - theta) ** 3]) * (1 - (t[:, None] - theta) ** 2 / 36).clip(min=0) ** 2

    fit = lk.el_estimate(lk.censored(np.random.default_rng(0).normal(size=30)), g, 0.5)
    assert -1 < fit.interval().low < fit.estimate < fit.interval().high < 1


def test_a_narrow_range_of_feasible_nuisance_parameters_is_found():
    # The variance can be near its greatest, 36, only if the mean is within 0.01 of 7.
    test = lk.el_estimate(lk.censored([1, 2, 2.5, 3, 4, 5, 8, 13]), mean_and_variance, [0, 1]).test(35.9999, 1)
    assert test.converged
    assert test.estimate[0] == pytest.approx(7, abs=0.01)


@pytest.mark.parametrize("size", [10, 300])
def test_values_on_the_edge_of_the_hull_are_infeasible(size):
    def g(t, theta):
        return np.column_stack([mean_and_variance(t, theta), (t > 1) - theta[2]])

    data = sample(size, 1)
    two, three = lk.el_estimate(data, mean_and_variance, [1, 1]), lk.el_estimate(data, g, [1, 1, 1])
    edges = (
        (two, data.event_times[0], 0),
        (two, data.time.max(), 0),
        (two, 0, 1),
        (three, 0, 2),
        (three, 1, 2),
        (three, 0, 1),
    )
    assert not any(fit.test(value, position).feasible for fit, value, position in edges)


def test_with_several_free_parameters_a_failed_search_is_not_a_rejection():
    def g(t, theta):
        return np.column_stack(grids.FAMILIES["skewness"][0](t, *theta))

    fit = lk.el_estimate(sample(12, 0), g, [1, 1, 0])
    assert not fit.test(100, 1).feasible  # the first two equations prove it, whatever the mean
    started = time.process_time()
    with pytest.raises(lk.ConvergenceError):
        fit.test(100, 2)
    assert time.process_time() - started < 2
