import tracemalloc

import jax
import numpy as np
import pytest
from scipy.linalg import eigh_tridiagonal
from scipy.stats import chi2, norm

import likelihoods as lk
from tests.entrants import entering
from tests.samples import draw, leukemia


def test_the_edges_are_where_the_test_statistic_is_the_cutoff(key):
    data = leukemia(1)
    band = lk.el_band(data, key=key)
    for t, *edges in zip(band.time, band.low, band.high, strict=True):
        for edge in edges:
            assert lk.el_test(data, lk.survival_at(t).equals(edge)).statistic == pytest.approx(band.cutoff, rel=1e-9)
    assert ((band.low < band.estimate) & (band.estimate < band.high)).all()
    assert (np.diff(band.low) < 0).all()
    assert (np.diff(band.at(data.event_times).high) < 0).all()


@pytest.mark.parametrize("support", [None, "events"])
@pytest.mark.parametrize("seed", range(8))
def test_the_band_has_width_and_holds_the_pointwise_limits(key, seed, support):
    data = entering(15, seed) if seed % 2 else lk.parse(f"1, 2+, 3+, 4+, {seed + 4}+, 5, 6+, 7+, 12+")
    band = lk.el_band(data, key=key, end=data.time.max(), resamples=99, support=support)
    times = np.linspace(band.start, band.end, 200)
    wide, each = band.at(times), lk.el_pointwise(data, times=times, support=support)
    assert ((wide.low <= each.low + 1e-12) & (each.low < each.high) & (each.high <= wide.high + 1e-12)).all()


@pytest.mark.parametrize(("start", "end"), [(None, None), (0.5, 1.0)])
def test_the_cutoff_is_the_gaussian_limits_quantile(key, start, end):
    data = lk.censored(*draw(200, 0))
    band, table = lk.el_band(data, 0.9, key=key, start=start, end=end, resamples=40_000), data.event_table
    terms = (table.events / table.at_risk)[table.uncertain] / table.survivors[table.uncertain]
    early, late = (terms[table.time[table.uncertain] <= t].sum() for t in (band.start, band.end))

    # The chance that an Ornstein-Uhlenbeck process stays inside, from its generator in symmetric form.
    x, step = np.linspace(-np.sqrt(band.cutoff), np.sqrt(band.cutoff), 400, retstep=True)
    rates, modes = eigh_tridiagonal(2 / step**2 + x[1:-1] ** 2 / 4 - 0.5, np.full(397, -1 / step**2))
    inside = step * (np.sqrt(norm.pdf(x[1:-1])) @ modes) ** 2 @ (early / late) ** (rates / 2)
    assert inside == pytest.approx(0.9, abs=0.006)


def test_the_band_covers_a_continuous_curve_at_its_level(key):
    def covers(seed):
        band = lk.el_band(lk.censored(*draw(50, seed)), 0.9, key=jax.random.fold_in(key, seed), resamples=499)
        step_ends = np.append(band.time[1:], band.end)
        return (np.exp(-band.time) <= band.high).all() and (np.exp(-step_ends) >= band.low).all()

    assert np.mean([covers(seed) for seed in range(600)]) == pytest.approx(0.9, abs=3 * np.sqrt(0.09 / 600))


@pytest.mark.parametrize(
    ("rows", "asked", "covered"),
    [
        ("1, 2, 4, 6+", (None, None), (1, 4)),
        ("1, 2, 4, 6+", (0, 5), (1, 5)),
        ("1, 2, 4, 6+", (1.5, 99), (1.5, 6)),
        ("1, 2, 4, 6", (None, None), (1, 4)),
        ("1, 2, 4, 6", (None, 5), (1, 5)),
        ("1, 2, 4, 6", (None, 6), (1, 4)),
    ],
)
def test_the_range_is_cut_to_what_the_data_support(key, rows, asked, covered):
    band = lk.el_band(lk.parse(rows), key=key, start=asked[0], end=asked[1])
    assert (band.start, band.end) == covered


def test_outside_its_range_the_band_uses_only_that_curves_fall(key):
    data = lk.parse("1, 2, 3, 4, 5, 6+")
    band = lk.el_band(data, key=key, start=2.5, end=4.5)
    at = band.at([1, 2.5, 3.5, 4.5, 5, np.nan])
    np.testing.assert_array_equal(band.time, [2.5, 3, 4])
    np.testing.assert_array_equal(at.low, [band.low[0], *band.low, 0, np.nan])
    np.testing.assert_array_equal(at.high, [1, *band.high, band.high[-1], np.nan])
    np.testing.assert_array_equal(at.estimate, lk.kaplan_meier(data).survival(at.time))
    assert jax.jit(lambda band, t: band.at(t).low)(band, 3.5) == band.at(3.5).low


def test_a_band_at_one_time_is_never_narrower_than_the_interval(key):
    cutoffs = [lk.el_band(lk.parse("1, 2+"), key=own).cutoff for own in jax.random.split(key, 10)]
    assert min(cutoffs) == pytest.approx(chi2.ppf(0.95, 1))


def test_the_key_decides_the_draws():
    keys = jax.random.key(1), jax.random.PRNGKey(1), jax.random.key(2)
    first, again, other = (lk.el_band(leukemia(1), key=key).cutoff for key in keys)
    assert first == again != other


def test_memory_is_bounded(key):
    data = lk.censored(*draw(10_000, 0))
    tracemalloc.start()
    lk.el_band(data, key=key, resamples=20_000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10e6


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ("1+, 2+", {}, "needs an event that leaves someone at risk"),
        ("3", {}, "needs an event that leaves someone at risk"),
        ("1, 2, 3+", {"start": 5}, "support a band from 1 to 2"),
        ("1, 2, 3+", {"end": 0.5}, "support a band from 1 to 2"),
        ("1, 2, 3+", {"start": 2, "end": 1}, "start = 2 is after end = 1"),
        ("1, 2, 3+", {"start": np.nan}, "start is missing"),
        ("1, 2, 3+", {"end": [1, 2]}, "end must be one number"),
        ("1, 2, 3+", {"key": 0.5}, "key must be a JAX key"),
        ("1, 2, 3+", {"key": None}, "key must be a JAX key"),
        ("1, 2, 3+", {"key": jax.random.split(jax.random.key(0))}, "key must be one JAX key"),
        ("1, 2, 3+", {"resamples": 0}, "resamples must be a positive whole number"),
        ("1, 2, 3+", {"level": 0.9999}, "level = 0.9999 needs at least 9999 resamples"),
    ],
)
def test_refusals(key, rows, options, message):
    with pytest.raises(ValueError, match=message):
        lk.el_band(lk.parse(rows), **{"key": key} | options)


def test_a_traced_key_is_refused_by_name(key):
    with pytest.raises(ValueError, match="el_band does not work under jit"):
        jax.vmap(lambda own: lk.el_band(leukemia(1), key=own))(jax.random.split(key))
