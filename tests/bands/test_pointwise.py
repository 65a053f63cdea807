import jax
import numpy as np
import pytest
from scipy.stats import chi2

import likelihoods as lk
from tests.entrants import entering
from tests.samples import FIVE, draw


def limits(result):
    return np.array([result.estimate, result.low, result.high])


def one_at_a_time(data, times, level=0.95, support=None):
    return np.array([limits(lk.el_interval(data, lk.survival_at(t), level, support=support)) for t in times]).T


@pytest.mark.parametrize("seed", range(12))
def test_each_interval_is_el_intervals(seed):
    rng = np.random.default_rng(seed)
    weights = rng.uniform(0.3, 4, 30) if seed % 3 else None
    data, level = lk.censored(*draw(30, seed, ties=seed % 2), weights=weights), rng.uniform(0.05, 0.999)
    found = lk.el_pointwise(data, level)
    assert found.converged
    np.testing.assert_array_equal(found.time, data.event_times)
    np.testing.assert_allclose(limits(found), one_at_a_time(data, found.time, level), rtol=0, atol=1e-11)


@pytest.mark.parametrize("support", [None, "events", [0.1, 0.6, 1.3, 9]], ids=str)
@pytest.mark.parametrize("seed", range(6))
def test_so_is_each_between_the_events_on_any_support(seed, support):
    data = entering(12, seed) if seed % 2 else lk.censored(*draw(8, seed, ties=seed == 2))
    times = np.r_[np.linspace(0, data.time.max(), 7), data.time[:3]]
    found = lk.el_pointwise(data, times=times, support=support)
    np.testing.assert_allclose(limits(found), one_at_a_time(data, times, support=support), rtol=0, atol=1e-9)


def test_a_large_sample_keeps_its_digits():
    data = lk.censored(*draw(30_000, 0))
    found, some = lk.el_pointwise(data), [0, 1, 511, 512, 10_000, -2, -1]
    np.testing.assert_allclose(limits(found)[:, some], one_at_a_time(data, found.time[some]), rtol=0, atol=1e-11)


@pytest.mark.parametrize("count", [0.05, 1, 1e12])
def test_one_event_time_gives_the_binomial_interval(count):
    found = lk.el_pointwise(lk.censored([1, 2], [1, 0], weights=[count, count]))
    half_width = np.sqrt(-np.expm1(-chi2.ppf(0.95, 1) / (2 * count))) / 2
    np.testing.assert_allclose([found.low[0], found.high[0]], [0.5 - half_width, 0.5 + half_width], rtol=0, atol=1e-13)


def test_tiny_weights_say_nothing():
    found = lk.el_pointwise(lk.censored([1, 2, 3, 4], [1, 1, 1, 0], weights=[1e-6] * 4))
    np.testing.assert_allclose([found.low, found.high], [[0] * 3, [1] * 3], atol=1e-15)


def test_given_times_may_be_in_any_order_and_outside_the_events():
    data, times = lk.parse(FIVE), [7, -1, 12, 2.2, 7, 99]
    np.testing.assert_allclose(limits(lk.el_pointwise(data, times=times)), one_at_a_time(data, times), atol=1e-11)
    assert lk.el_pointwise(data, times=7).low.shape == ()


def test_no_events_and_one_row():
    assert lk.el_pointwise(lk.parse("1+, 2+")).low.shape == (0,)
    assert limits(lk.el_pointwise(lk.parse("1+, 2+"), times=1.5, support="events")).tolist() == [1, 1, 1]
    assert limits(lk.el_pointwise(lk.parse("3"), support="events")).tolist() == [[0], [0], [0]]
    one_of_one = np.exp(-chi2.ppf(0.95, 1) / 2)
    np.testing.assert_allclose(limits(lk.el_pointwise(lk.parse("1+, 2+"), times=1.5)), [1, one_of_one, 1])
    np.testing.assert_allclose(limits(lk.el_pointwise(lk.parse("3"))), [[0], [0], [1 - one_of_one]])


def test_refusals():
    data = lk.parse("1, 2, 3+")
    with pytest.raises(lk.UnidentifiedError, match="past the last follow-up time"):
        lk.el_pointwise(data, times=[1, 4])
    with pytest.raises(ValueError, match="times is missing"):
        lk.el_pointwise(data, times=[np.nan])
    with pytest.raises(ValueError, match="level must be between"):
        lk.el_pointwise(data, 95)
    with pytest.raises(ValueError, match="one sample"):
        lk.el_pointwise([data, data])
    with pytest.raises(ValueError, match="el_pointwise does not work under jit"):
        jax.jit(lk.el_pointwise)(data)
