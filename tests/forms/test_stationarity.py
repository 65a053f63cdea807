"""The closed forms are the stationary points, and nothing near them is."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import likelihoods as lk
from tests.forms.textbook import FORMS, PAIRED, closed_form, parameters, weighted_sample
from tests.samples import FIVE, TIED, draw, leukemia

SAMPLES = [
    *map(lk.parse, [FIVE, TIED, "1, 2, 2+", "1, 1, 2", "1+, 2+", "4", "-1, 0+, 0"]),
    leukemia(1),
    leukemia(2),
    *(weighted_sample(seed) for seed in range(20)),
    *(lk.censored(*draw(100, seed)) for seed in range(20)),
]


@pytest.mark.parametrize("form", FORMS)
def test_the_closed_form_is_stationary(form):
    for data in SAMPLES:
        fitted = closed_form(form, data)
        for given in (fitted, parameters(form, fitted)):
            result = lk.check_stationarity(given, data, form)
            assert result.stationary
            assert result.residual < 1e-12


@pytest.mark.parametrize("form", FORMS)
def test_moving_any_one_parameter_fails(form):
    for data in SAMPLES[:12]:
        best = parameters(form, closed_form(form, data))
        flat, split = np.hstack([[], *jax.tree.leaves(best)]), len(data.event_times)
        for unit in np.eye(len(flat)):
            moved = flat * (1 - 0.01 * unit)
            result = lk.check_stationarity(np.split(moved, [split]) if form in PAIRED else moved, data, form)
            assert not result.stationary
            assert result.log_likelihood < lk.check_stationarity(best, data, form).log_likelihood


def test_moving_mass_with_the_total_kept_at_one_fails():
    assert not lk.check_stationarity(np.array([3.01, 3.99, 8]) / 15, lk.parse(FIVE)).stationary


def test_the_f_form_gradient_is_zero_only_when_the_last_time_is_censored():
    for text, level in [(TIED, 0), (FIVE, 15 / 8), ("1, 2, 2, 3", 4)]:
        data = lk.parse(text)
        assert_allclose(lk.check_stationarity(lk.kaplan_meier(data), data).gradient, level, atol=1e-13)


def test_near_misses_fail():
    data = lk.parse(TIED)
    flipped = lk.kaplan_meier(lk.censored(data.time, ~data.event))
    assert not lk.check_stationarity((lk.kaplan_meier(data), flipped), data, "joint").stationary
    assert not lk.check_stationarity(lk.nelson_aalen(data), data, "f").stationary
    assert not lk.check_stationarity(lk.kaplan_meier(lk.parse("1, 2, 3+")), data, "f").stationary


@pytest.mark.parametrize("form", ["f", "poisson", "binomial"])
def test_a_point_with_no_event_must_be_empty(form):
    data, support = lk.parse(TIED), [0.5, 1, 1.5, 2, 3]
    best = np.zeros(5)
    best[[1, 3]] = parameters(form, closed_form(form, data))
    result = lk.check_stationarity(best, data, form, support=support)
    assert result.residual < 1e-14
    assert (result.gradient[[0, 2, 4]] < 0).all()
    assert lk.check_stationarity(best + 1e-12, data, form, support=support).stationary
    assert not lk.check_stationarity(best + 1e-3 * (best == 0), data, form, support=support).stationary


def test_leftover_mass_may_lie_anywhere_past_the_last_time():
    for beyond in (0, 0.25, 0.5):
        assert lk.check_stationarity([0.5, beyond], lk.parse("1, 2+"), support=[1, 3]).stationary


@pytest.mark.parametrize("form", ["f", "poisson", "binomial"])
def test_the_residual_does_not_depend_on_the_sample_size(form):
    rows = lk.parse(TIED)
    residuals = [
        lk.check_stationarity([0.2, 0.3], lk.censored(rows.time, rows.event, weights=[w] * 6), form).residual
        for w in (1e-9, 1, 1e9)
    ]
    assert residuals[1] > 0.1
    assert_allclose(residuals, residuals[1], rtol=1e-12)


@pytest.mark.parametrize("form", ["f", "binomial"])
def test_a_large_sample_passes_and_one_wrong_jump_in_it_fails(form):
    data = lk.censored(*draw(100_000, 1))
    best = parameters(form, lk.kaplan_meier(data))
    assert lk.check_stationarity(best, data, form).residual < 1e-11
    best[100] *= 0.999
    assert lk.check_stationarity(best, data, form).residual == pytest.approx(1e-3, rel=0.02)


@pytest.mark.parametrize("mass", [[0.0, 0.5], [0.7, 0.7], [np.inf, 0.1], [np.nan, 0.1]])
def test_an_impossible_curve_is_infinitely_far(mass):
    result = lk.check_stationarity(mass, lk.parse(TIED))
    assert result.residual == np.inf
    assert not result.stationary


def test_the_tolerance_is_the_users():
    assert lk.check_stationarity([0.2, 0.3, 1.0], lk.parse(FIVE), "poisson", tolerance=0.12).stationary


def test_traced_data_and_their_padded_curves():
    @jax.jit
    @jax.vmap
    def residual(time, event):
        data = lk.censored(time, event)
        return lk.check_stationarity(closed_form("joint", data), data, "joint").residual

    time, event = draw((6, 12), 0, ties=True)
    time[0, 0] = np.nan
    invalid, *valid = residual(time, event)
    assert np.isnan(invalid)
    assert_allclose(valid, 0, atol=1e-13)


def test_bad_arguments_are_named():
    data = lk.parse(TIED)
    curve = lk.kaplan_meier(data)
    with pytest.raises(ValueError, match="form must be one of 'f', 'poisson'"):
        lk.check_stationarity(curve, data, "weibull")
    with pytest.raises(ValueError, match="has its own times"):
        lk.check_stationarity(curve, data, support=[1, 2])
    with pytest.raises(ValueError, match="pair"):
        lk.check_stationarity(curve, data, "joint")
    with pytest.raises(ValueError, match="not this Curve"):
        lk.check_stationarity(closed_form("joint", data), data, "subsurvival")
