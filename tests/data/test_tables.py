import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import likelihoods as lk
from likelihoods.arrays import sort_order
from likelihoods.data.tables import count_events, count_rows, event_rows, tabulate
from likelihoods.data.ties import count_before, count_through
from tests.samples import TIED, draw


def columns(table):
    return np.array([table.time, table.at_risk, table.events, table.censored])


def test_tied_case_on_paper():
    data = lk.parse(TIED)
    assert_array_equal(columns(lk.risk_table(data)), [[1, 2, 3], [6, 4, 1], [1, 2, 0], [1, 1, 1]])
    assert_array_equal(columns(data.event_table), [[1, 2], [6, 4], [1, 2], [1, 2]])
    assert_array_equal(columns(data.censoring_table), [[1, 2, 3], [5, 2, 1], [1, 1, 1], [2, 0, 0]])


@pytest.mark.parametrize("shift", [0, -1])
def test_against_counting_at_each_time(shift):
    time, event = draw(60, 0, ties=True)
    time, weights = time + shift, np.random.default_rng(0).uniform(0.1, 2, 60)
    distinct = np.unique(time)
    at, onwards = time == distinct[:, None], time >= distinct[:, None]
    expected = distinct, onwards @ weights, at @ (weights * event), at @ (weights * ~event)
    assert_allclose(columns(lk.risk_table(lk.censored(time, event, weights=weights))), expected)


def test_the_fast_count_is_the_general_one():
    rng = np.random.default_rng(0)
    awkward = [0.0, -0.0, 5e-324, 0.3, 0.1 + 0.2, 1, 1 + 5e-11, 1 + 1e-9, 2, 1e300]
    for size in rng.integers(1, 30, 300):
        time, event = rng.choice(awkward, size), rng.random(size) < rng.random()
        fast, general = count_events(time, event), event_rows(tabulate(time, event, np.ones(size)))
        jax.tree.map(assert_array_equal, fast, general)
        jax.tree.map(assert_array_equal, count_rows(time, event), tabulate(time, event, np.ones(size)))


def test_row_order_does_not_matter():
    time, event = draw(50, 1, ties=True)
    order = np.random.default_rng(1).permutation(50)
    data, shuffled = lk.censored(time, event), lk.censored(time[order], event[order])
    assert_array_equal(columns(shuffled.table), columns(data.table))
    assert_array_equal(columns(shuffled.event_table), columns(data.event_table))


def test_weights_are_repeats_and_zero_is_no_row():
    time, event = draw(50, 2, ties=True)
    weights = np.where(time == time.max(), 0, np.arange(50) % 3)
    weighted = lk.censored(time, event, weights=weights)
    repeated = lk.censored(time.repeat(weights), event.repeat(weights))
    for name in ("table", "event_table", "censoring_table"):
        jax.tree.map(assert_array_equal, getattr(weighted, name), getattr(repeated, name))


@pytest.mark.parametrize("unit", [1e-12, 1 / 365.25, 1e12])
@pytest.mark.parametrize("sign", [1, -1])
def test_ties_are_relative_so_the_time_unit_does_not_matter(unit, sign):
    time = sign * unit * np.array([0.3, 0.1 + 0.2, 0.3 * (1 + 1e-9)])
    assert_array_equal(lk.censored(time).event_table.events[::sign], [2, 1])


def test_an_event_comes_before_a_censoring_that_is_earlier_by_round_off():
    table = lk.censored([0.1 + 0.2, 0.3], [1, 0]).event_table
    assert (table.at_risk[0], table.open_ended) == (2, True)


def test_counting_points_allows_for_round_off():
    grid, time = np.array([-1.0, 0.0, 1.0]), np.array([-1 - 1e-12, -1 + 1e-12, 0, 1 - 1e-12, 1 + 1e-12, 2])
    assert_array_equal(count_through(grid, time), [1, 1, 2, 3, 3, 3])
    assert_array_equal(count_before(grid, time), [0, 0, 1, 2, 2, 3])


def test_traced_tables_are_the_concrete_ones_with_spare_rows():
    traced = jax.jit(lambda time, event, weights: lk.censored(time, event, weights=weights))
    for seed in range(20):
        time, event = draw(12, seed, ties=True)
        weights = np.random.default_rng(seed).integers(0, 3, 12) / 2
        padded, plain = traced(time, event, weights), lk.censored(time, event, weights=weights)
        for name in ("event_table", "censoring_table"):
            actual, expected = jax.device_get(getattr(padded, name)), getattr(plain, name)
            assert (np.diff(actual.time) >= 0).all()
            assert_array_equal(columns(actual)[:3, actual.events > 0], columns(expected)[:3])
            assert (actual.last_time, actual.open_ended) == (expected.last_time, expected.open_ended)
        rows = columns(padded.table)
        assert_array_equal(rows[:, rows[2] + rows[3] > 0], columns(plain.table))


def test_long_ascending_times_are_counted_as_short_ones_are():
    rng = np.random.default_rng(0)
    grid, time = (np.sort(rng.integers(-200, 500, size)) / 4 for size in (30_000, 40_000))
    for count, side in (count_before, "left"), (count_through, "right"):
        assert count(grid, time).tolist() == grid.searchsorted(time, side).tolist()


def test_traced_times_are_put_in_order_to_the_last_bit():
    rng = np.random.default_rng(0)
    spread = rng.normal(size=200) * 10.0 ** rng.integers(-300, 300, 200)
    close = (1 + rng.integers(0, 2**34, 200) * 2.0**-52) * rng.choice([-1, 1], 200)
    values = np.r_[spread, close, close[:9], 0, np.inf, -np.inf]
    assert values[jax.jit(sort_order)(values)].tolist() == sorted(values)
