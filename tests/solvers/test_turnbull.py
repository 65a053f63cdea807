import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import likelihoods as lk
from likelihoods.data.intervals import interval_censored
from likelihoods.forms.intervals import interval_loglik
from likelihoods.solvers import jumps
from likelihoods.solvers.turnbull import turnbull
from likelihoods.status import ConvergenceError, UnidentifiedError

inf = np.inf
SCHEMES = ["current status", "two visits", "schedule", "short", "double", "partly exact", "ties"]


def fit(*ends, **options):
    return turnbull(interval_censored(*ends, **options))


def draw(scheme, n, seed=0):
    rng = np.random.default_rng(seed)
    life = rng.exponential(1, n)
    if scheme == "short":
        return life - 0.02 * rng.random(n), life + 0.02 * rng.random(n)
    count = {"current status": 1, "schedule": 8}.get(scheme, 2)
    visits = rng.uniform(0, 3 / count, (n, count)).cumsum(1)
    visits = visits.round(1) if scheme == "ties" else visits
    missed = visits < life[:, None]
    left, right = np.where(missed, visits, -inf).max(1), np.where(missed, inf, visits).min(1)
    exact = {"double": np.isfinite(right - left), "partly exact": rng.random(n) < 0.3}.get(scheme, False)
    return np.where(exact, life, left), np.where(exact, life, right)


def entries(left, right, seed=0):
    """Half of the rows are there from the start."""
    rng = np.random.default_rng(seed)
    late = np.where(np.isfinite(left), left, right) - rng.exponential(1, len(left))
    return np.where(rng.random(len(left)) < 0.5, late, -inf)


def incidence(left, right, entry, points):
    """Which of `points` each row's interval holds, and which are after its entry."""
    left, right, after = left[:, None], right[:, None], points > entry[:, None]
    return after & (points <= right) & ((left < points) | (points == right)), after


def test_cases_on_paper():
    # p(p + q)(q + r)r is largest with nothing in the middle.
    assert_allclose(fit([0, 0, 2, 4], [1, 3, 5, 5]).curve.mass, [0.5, 0, 0.5], atol=1e-9)
    tied = fit([4, 7, 7, 7, 2, 2, 4, 7], [4, 7, 7, 7, 7, 7, 7, inf])
    assert_allclose(tied.curve.survival([3, 4, 5.5, 7]), [1, 0.825, 0.825, 0.125])
    status = fit([-inf, 2, -inf, 4], [1, inf, 3, inf], weights=[1, 3, 2, 1]).curve
    assert_allclose([*status.mass, status.leftover], [1 / 4, 5 / 12, 1 / 3])


def test_one_interval_takes_everything():
    curve = fit([1, 3, 2, 4, 2.5], [9, inf, 7, inf, 8]).curve
    assert_array_equal(curve.survival([4, 7, 9]), [1, 0, 0])
    assert_array_equal(curve.survival_bounds(5), [0, 1])
    assert not curve.open_ended
    assert_array_equal(fit([2], [2], entry=[1]).curve.mass, [1])
    for left in [1, 2], [-inf, -inf]:
        found = fit(left, [inf, inf])
        assert found.curve.open_ended
        assert (len(found.curve.time), found.curve.leftover, found.log_likelihood) == (0, 1, 0)


@pytest.mark.parametrize("delayed", [False, True])
@pytest.mark.parametrize("n", [60, 1200])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_no_point_anywhere_gains_from_more_mass(scheme, n, delayed):
    left, right = draw(scheme, n)
    entry, weights = entries(left, right), 10 ** np.random.default_rng(1).uniform(-2, 2, n)
    entry = entry if delayed else np.full(n, -inf)
    found = fit(left, right, entry=entry if delayed else None, weights=weights)
    curve = found.curve
    inside, after = incidence(left, right, entry, np.append(curve.time, inf))
    chance, reached = (rows @ np.append(curve.mass, curve.leftover) for rows in (inside, after))
    assert_allclose(found.log_likelihood, weights @ np.log(chance / reached), rtol=1e-11)
    inside, after = incidence(left, right, entry, np.unique([*left, *right, *entry, inf])[1:])
    assert ((weights / chance) @ inside <= (weights / reached) @ after * (1 + 1e-8)).all()
    assert found.residual <= 1e-9


@pytest.mark.parametrize("delayed", [False, True])
def test_autodiff_confirms_the_optimality_conditions(delayed):
    left, right = draw("schedule", 200)
    data = interval_censored(left, right, entry=entries(left, right) if delayed else None)
    found = turnbull(data)
    mass = found.curve.mass
    value, slope = jax.value_and_grad(interval_loglik)(mass, data)
    assert found.curve.leftover > 0
    assert (mass == 0).any()
    assert_allclose(value, found.log_likelihood, rtol=1e-12)
    assert_allclose(slope[mass > 0], 0, atol=1e-6)
    assert slope.max() < 1e-6


@pytest.mark.parametrize("scheme", SCHEMES)
def test_self_consistency_reaches_the_same_curve(scheme):
    left, right = draw(scheme, 25, seed=3)
    points = np.unique([*right, inf])
    inside = incidence(left, right, np.full(25, -inf), points)[0].astype(float)
    mass = np.full(len(points), 1 / len(points))
    for _ in range(50_000):  # its error can fall as slowly as one over the count
        mass *= (1 / (inside @ mass)) @ inside / 25
    found = fit(left, right)
    assert found.log_likelihood >= np.log(inside @ mass).sum() - 1e-12
    assert_allclose(found.curve.survival(points[:-1]), 1 - mass.cumsum()[:-1], atol=1e-4)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_order_repeats_and_the_time_unit_change_nothing(scheme):
    rng = np.random.default_rng(4)
    (left, right), counts = draw(scheme, 400), rng.integers(0, 4, 400)
    rows = rng.permutation(np.arange(400).repeat(counts))
    expected = fit(left, right, weights=counts * 1e-7).curve
    for unit in 1e-30, 1e30:
        curve = fit(left[rows] * unit, right[rows] * unit).curve
        assert_allclose(curve.time, expected.time * unit)
        assert_allclose(curve.levels, expected.levels, atol=1e-8)


@pytest.mark.parametrize("scheme", SCHEMES[1:])
def test_conjugate_gradients_agree_with_the_dense_solve(scheme, monkeypatch):
    ends = draw(scheme, 150)
    expected = fit(*ends).curve.mass
    monkeypatch.setattr("likelihoods.solvers.incidence.DENSE_COLUMNS", 0)
    assert_allclose(fit(*ends).curve.mass, expected, atol=1e-8)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_large_samples_take_few_steps(scheme):
    assert fit(*draw(scheme, 30_000)).steps < 20


@pytest.mark.parametrize("delayed", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_right_censored_rows_give_kaplan_meier(seed, delayed):
    rng = np.random.default_rng(seed)
    time, event = rng.exponential(1, 500).round(seed + 1), rng.random(500) < 0.6
    options = {"entry": entries(time, time, seed) if delayed else None, "weights": rng.uniform(0, 2, 500)}
    expected = lk.kaplan_meier(lk.censored(time, event, **options))
    curve = fit(time, np.where(event, time, inf), **options).curve
    assert_allclose(curve.survival(time), expected.survival(time), atol=1e-9)
    assert curve.open_ended == expected.open_ended


def test_splitting_follow_up_changes_nothing():
    left, right = draw("schedule", 100)
    split = left > 0.5
    cut = left[split] / 2
    entry = np.where(split, left / 2, -inf)
    pieces = fit([*left, *cut], [*right, *cut + inf], entry=[*entry, *cut - inf])
    whole = fit(left, right)
    assert_allclose(pieces.log_likelihood, whole.log_likelihood)
    assert_allclose(pieces.curve.survival_bounds(right), whole.curve.survival_bounds(right), atol=1e-8)


def test_an_emptied_risk_set_is_refused_with_a_remedy_that_works():
    data = interval_censored([0.5, 1, 4, 6], [inf, 2, 5, 7], entry=[0, 0, 3, 3])
    with pytest.raises(UnidentifiedError, match=r"given_survival_past\(2\)"):
        turnbull(data)
    assert_allclose(turnbull(data.given_survival_past(2)).curve.mass, [0.5, 0.5])


def test_a_gap_is_flat_unless_an_event_may_lie_in_it():
    assert fit([1, 3], [inf, 3], entry=[0, 2]).curve.survival(2) == 1
    with pytest.raises(UnidentifiedError, match="nobody is left"):
        fit([1, 3], [9, 3], entry=[0, 2])


def test_intervals_that_fit_equally_well_share_their_mass():
    # The second row is at risk only on (3, 4], so the first row's event may be on either side of that.
    curve = fit([0, 4, 12], [10, inf, 13], entry=[0, 3, 0]).curve
    assert_allclose(curve.survival_bounds([1, 7, 10]), [[0.5, 0.5, 0.5], [1, 1, 0.5]])


def test_other_flat_maxima_are_refused():
    # The events fix the hazards of (0, 2], (1, 3] and (2, 4], and nothing says how the four intervals share them.
    with pytest.raises(UnidentifiedError, match="equally well"):
        fit([0, 1, 2, 9, 3], [2, 3, 4, 9, inf], entry=[0, 1, 2, 0, 1])


def test_transformations_are_refused_but_their_results_are_taken():
    data = interval_censored([0, 1, 3], [2, 4, inf], entry=[0, 0, 1])
    with pytest.raises(ValueError, match="jit"):
        jax.jit(turnbull)(data)
    with pytest.raises(ValueError, match="jit"):
        jax.grad(lambda weights: turnbull(data.resampled(weights)).log_likelihood)(np.ones(3))
    assert turnbull(jax.device_put(data)).log_likelihood == turnbull(data).log_likelihood


def test_an_unconverged_fit_raises(monkeypatch):
    monkeypatch.setattr(jumps, "MAX_STEPS", 1)
    with pytest.raises(ConvergenceError, match="slope"):
        fit(*draw("two visits", 200))
