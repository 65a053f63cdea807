"""The stochastic order of two samples: its maximum, its null distribution, and transformations."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import isotonic_regression, minimize
from scipy.stats import chi2

import likelihoods as lk
from likelihoods.inference.chi_bar import inequality_tail, mixture_tail
from likelihoods.inference.ordering import _walk_weights, ordering_pvalue
from tests import entrants
from tests.samples import draw

LARGER = lk.stochastically_larger()
FORMS = ["f", "poisson"]


def random_rows(seed):
    """The times, events and weights of two samples, of any sizes and in any order."""
    rng = np.random.default_rng(seed)
    ties, uneven = rng.random(2) < 0.4
    rows = []
    for size in rng.choice([1, 3, 10, 40, 200], 2):
        life, censor = rng.weibull(rng.uniform(0.5, 3), size), rng.exponential(rng.choice([0.5, 2, 100]), size)
        if ties:
            life, censor = np.ceil(4 * life), np.ceil(4 * censor)
        rows.append((np.minimum(life, censor), life <= censor, rng.uniform(0.1, 5, size) if uneven else np.ones(size)))
    return rows


def samples_of(rows):
    return [lk.censored(time, event, weights=weights) for time, event, weights in rows]


def counts(rows, times, form):
    """The events at each of `times`, and the subjects whose likelihood falls with the hazard there."""
    time, event, weights = rows
    died, at_risk = (time == times[:, None]) & event, time >= times[:, None]
    return died @ weights, (at_risk if form == "poisson" else at_risk & ~died) @ weights


def test_an_order_that_holds_changes_nothing():
    samples = [lk.parse("3, 5+, 6, 9+"), lk.parse("1, 2, 4+, 5")]
    test = lk.el_test(samples, LARGER)
    assert (test.statistic, test.pvalue) == (0, 1)
    assert not test.fit.multipliers.any()
    for curve, sample in zip(test.fit.curves, samples, strict=True):
        assert_allclose(curve.survival(np.arange(10)), lk.kaplan_meier(sample).survival(np.arange(10)))


@pytest.mark.parametrize("form", FORMS)
def test_curves_that_only_touch_are_in_order(form):
    time, event = draw(300, 0)
    test = lk.el_test(
        [lk.censored(time, event), lk.censored(time, event, weights=np.full(300, 0.3))], LARGER, form=form
    )
    assert (test.statistic, test.pvalue) == (0, 1)


def test_one_event_time_is_the_one_sided_test_of_two_proportions():
    samples = [lk.censored([1, 2], [1, 0], weights=weights) for weights in ([12, 8], [9, 21])]
    observed, expected = np.array([12, 8, 9, 21]), np.outer([20, 30], [21, 29]).ravel() / 50
    statistic = 2 * observed @ np.log(observed / expected)
    test = lk.el_test(samples, LARGER)
    assert_allclose([test.statistic, test.pvalue, test.df], [statistic, chi2.sf(statistic, 1) / 2, 1])


def test_the_lower_curve_gets_mass_before_its_first_event():
    upper, lower = lk.maximize([lk.parse("1, 4, 5+"), lk.parse("2, 3, 5+")], LARGER).curves
    assert_allclose(upper.hazard, [1 / 6, 0, 0, 1 / 2])
    assert_allclose(lower.hazard, [1 / 6, 1 / 3, 1 / 2, 0])


def test_the_upper_curve_keeps_mass_past_its_last_event():
    test = lk.el_test([lk.parse("1"), lk.parse("2")], LARGER)
    assert_allclose([curve.survival([1, 2]) for curve in test.fit.curves], [[0.5, 0.5], [0.5, 0]])
    assert_allclose(test.statistic, 4 * np.log(2))


def test_samples_with_no_events_are_in_order():
    test = lk.el_test([lk.parse("1+, 2+"), lk.parse("3+")], LARGER)
    assert (test.statistic, test.pvalue, test.df) == (0, 1, 0)


@pytest.mark.parametrize("form", FORMS)
def test_the_maximum_meets_the_optimality_conditions(form):
    for seed in range(150):
        rows = random_rows(seed)
        fit = lk.maximize(samples_of(rows), LARGER, form=form)
        upper, lower = fit.curves
        gap = (upper.levels - lower.levels)[1:]
        assert (gap[upper.time <= lower.last_time] > -1e-10).all()
        assert (fit.multipliers >= 0).all()
        assert_allclose(gap[fit.multipliers > 0], 0, atol=1e-10)

        pull = (fit.multipliers * upper.levels[1:])[::-1].cumsum()[::-1]
        log_likelihood = 0
        for own, curve, push in zip(rows, fit.curves, (pull, -pull), strict=True):
            events, exposed = counts(own, curve.time, form)
            hazard, rest = curve.hazard, 1 if form == "poisson" else 1 - curve.hazard
            assert (exposed + push > -1e-9).all()
            assert_allclose(hazard * (exposed + push), events * rest, atol=1e-9)
            drops = hazard if form == "poisson" else -np.log1p(-hazard * (exposed > 0))
            log_likelihood += events[events > 0] @ np.log(hazard[events > 0]) - exposed @ drops
        assert_allclose(fit.log_likelihood, log_likelihood, atol=1e-9)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", range(5))
def test_it_agrees_with_a_constraint_at_each_time(seed, form):
    # With an event of each sample at each time, both solvers have the same support.
    rng, times = np.random.default_rng(seed), np.arange(1.0, 25)
    time, event = np.repeat(times, 2), np.tile([1, 0], len(times))
    samples = [lk.censored(time, event, weights=rng.uniform(0.2, 4, len(time))) for _ in range(2)]
    explicit = lk.el_test(samples, lk.difference(lk.survival_at(times)).at_least(0), form=form)
    ordered = lk.el_test(samples, LARGER, form=form)
    assert ordered.statistic > 0
    assert_allclose(ordered.statistic, explicit.statistic, rtol=1e-8)
    assert_allclose(ordered.fit.multipliers, explicit.fit.multipliers, rtol=1e-6)
    assert_allclose([c.mass for c in ordered.fit.curves], [c.mass for c in explicit.fit.curves], rtol=1e-7)


@pytest.mark.parametrize("seed", range(10))
def test_row_order_repeats_and_the_time_unit_do_not_matter(seed):
    rng, weighted, repeated = np.random.default_rng(seed), [], []
    for time, event, _ in random_rows(seed):
        weights = np.append(1, rng.integers(0, 4, len(time) - 1))
        rows = rng.permutation(np.repeat(np.arange(len(time)), weights))
        weighted.append(lk.censored(time, event, weights=weights))
        repeated.append(lk.censored(1e-7 * time[rows], event[rows]))
    first, second = lk.el_test(weighted, LARGER), lk.el_test(repeated, LARGER)
    assert_allclose([first.statistic, first.pvalue, first.df], [second.statistic, second.pvalue, second.df])


def test_many_event_times():
    (time, event), (other, seen) = draw(20_000, 1), draw(20_000, 2)
    test = lk.el_test([lk.censored(time, event), lk.censored(1.1 * other, seen)], LARGER)
    upper, lower = test.fit.curves
    assert (upper.levels - lower.levels)[1:][upper.time <= lower.last_time].min() > -1e-10
    assert test.fit.residual < 1e-10
    assert 0 < test.pvalue < 1e-6


@pytest.mark.parametrize(("count", "tolerance"), [(4, 1e-12), (15, 0.02)])
def test_the_null_distribution_for_equal_variances(count, tolerance):
    # The weights make each time add the same variance, for which the many-step formula is exact.
    at_risk, odds = [1000.0], 1e-4
    for _ in range(count):
        at_risk.append(at_risk[-1] / (1 + odds * at_risk[-1]))
    pooled = np.append(-np.diff(at_risk), at_risk[-1])
    time, event = np.arange(count + 1), np.arange(count + 1) < count
    samples = [lk.censored(time, event, weights=pooled)] * 2
    steps = np.arange(1.0, count + 1)
    expected = inequality_tail(6.0, np.minimum.outer(steps, steps), np.ones(count))
    assert_allclose(ordering_pvalue(samples, LARGER, None, 6.0), [expected, count], rtol=tolerance)


@pytest.mark.parametrize("steps", [[1] + [0.03] * 60, [1] + [0.001] * 100, 0.8 ** np.arange(30)], ids=len)
def test_small_steps_after_large_ones_keep_the_size(steps):
    steps = np.array(steps)
    slopes = np.random.default_rng(0).standard_normal((5000, len(steps))) / np.sqrt(steps)
    statistics = [steps @ isotonic_regression(each, weights=steps).x.clip(max=0) ** 2 for each in slopes]
    assert 0.05 < mixture_tail(np.quantile(statistics, 0.95), _walk_weights(steps)) < 0.07


def test_the_size_is_near_its_level_when_the_curves_are_equal():
    tests = [lk.el_test(list(map(lk.censored, *draw((2, 100), seed))), LARGER) for seed in range(600)]
    assert 0.03 < np.mean([test.pvalue < 0.05 for test in tests]) < 0.08


@pytest.mark.parametrize("form", FORMS)
def test_a_batch_agrees_with_plain_calls_and_a_bad_member_spoils_only_itself(form):
    def run(time, event, weights):
        test = lk.el_test(samples_of(zip(time, event, weights, strict=True)), LARGER, form=form)
        levels = [curve.survival(np.linspace(0, 3, 7)) for curve in test.fit.curves]
        return test.status, (test.statistic, test.pvalue, test.df, test.fit.log_likelihood, *levels)

    time, event = draw((30, 2, 8), 4, ties=True)
    weights = np.random.default_rng(4).integers(0, 4, time.shape) * 1.0
    weights[0, 1, 2] = -1
    statuses, batch = jax.jit(jax.vmap(run))(time, event, weights)
    assert statuses.tolist() == [lk.Status.INVALID] + [lk.Status.OK] * 29
    batch = jax.device_get(batch)
    assert np.isnan([batch[0][0], batch[1][0]]).all()
    for member in range(1, 30):
        for found, expected in zip(batch, run(time[member], event[member], weights[member])[1], strict=True):
            assert_allclose(found[member], expected, atol=1e-10)


def test_derivatives_in_the_weights():
    # The curves meet once where the lower has no event, and once where it has.
    upper, lower = lk.parse("1, 4, 4.5, 5, 6, 7+, 9"), lk.parse("2, 3, 5.5, 8, 8.5+, 10")
    direction = np.random.default_rng(5).normal(size=13)

    def results(step):
        weights = 1 + step * direction
        samples = samples_of([(upper.time, upper.event, weights[:7]), (lower.time, lower.event, weights[7:])])
        test = lk.el_test(samples, LARGER)
        return test.statistic + test.fit.curves[1].survival(np.array([1.0, 5.0, 6.0, 8.0]))

    before, at, after = (results(step) for step in (-1e-4, 0.0, 1e-4))
    slope, curvature = jax.jit(lambda step: jax.jvp(jax.jacrev(results), (step,), (1.0,)))(0.0)
    assert_allclose(slope, (after - before) / 2e-4, rtol=1e-6)
    assert_allclose(curvature, (after - 2 * at + before) / 1e-8, rtol=1e-4)


def entering_pair(seed, sizes):
    """Two samples with delayed entry, of which the lower is at risk from the start."""
    upper, lower = (entrants.entering(size, seed + 7 * each) for each, size in enumerate(sizes))
    if seed % 5 == 0:
        upper = lk.censored(upper.time, upper.event, weights=upper.weights)
    first = min(upper.event_times[0], lower.event_times[0])
    early = {"time": first, "event": 0, "entry": -1, "weights": 2}
    return [upper, lk.censored(**{name: np.append(getattr(lower, name), value) for name, value in early.items()})]


def ordered_by_slsqp(samples, form):
    """The statistic, from a general-purpose optimiser over both samples' drops in log S at the pooled times."""
    times = np.unique(np.hstack([sample.event_times for sample in samples]))
    events, at_risk = np.hstack([entrants.counts(sample, times) for sample in samples])
    exposed, seen = at_risk - events * (form == "f"), events > 0

    def loss(drops):
        hazard, slope = (-np.expm1(-drops), np.exp(-drops)) if form == "f" else (drops, 1)
        hazard = np.where(seen, hazard, 1)
        return exposed @ drops - events @ np.log(hazard), exposed - events * slope / hazard

    # Whoever has nobody at risk has no drop, and the order ends with the lower sample's follow-up.
    bounds = list(zip(1e-9 * seen, np.where(at_risk > 0, 40, 0), strict=True))
    sums = np.kron([-1, 1], np.tri(len(times))[times <= samples[1].time.max()])
    order = {"type": "ineq", "fun": lambda drops: sums @ drops, "jac": lambda drops: sums}
    options = {"jac": True, "method": "SLSQP", "bounds": bounds, "options": {"ftol": 1e-13, "maxiter": 2000}}

    def least(constraints, endless):
        start = np.where(endless & (exposed == 0), 40, 0.3) * seen  # it would stall on the way to an infinite drop
        return minimize(loss, start, constraints=constraints, **options).fun

    return 2 * (least([order], np.repeat([False, True], len(times))) - least([], True))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.filterwarnings("ignore:Values in x were outside bounds")  # from SLSQP in older SciPy
def test_with_delayed_entry_it_agrees_with_a_general_optimiser(form):
    for seed in range(30):
        samples = entering_pair(seed, [12, 7])
        assert_allclose(lk.el_test(samples, LARGER, form=form).statistic, ordered_by_slsqp(samples, form), atol=1e-7)


@pytest.mark.parametrize("form", FORMS)
def test_with_delayed_entry_the_maximum_meets_the_optimality_conditions(form):
    for seed in range(60):
        samples = entering_pair(seed, np.random.default_rng(seed).choice([4, 10, 40, 200], 2))
        fit = lk.maximize(samples, LARGER, form=form)
        upper, lower = fit.curves
        gap = (upper.levels - lower.levels)[1:]
        assert (gap[upper.time <= lower.last_time] > -1e-10).all()
        assert (fit.multipliers >= 0).all()
        assert_allclose(gap[fit.multipliers > 0], 0, atol=1e-10)

        pull = (fit.multipliers * upper.levels[1:])[::-1].cumsum()[::-1]
        for sample, curve, push in zip(samples, fit.curves, (pull, -pull), strict=True):
            events, at_risk = entrants.counts(sample, curve.time)
            assert (at_risk - events * (form == "f") + push > -1e-9)[at_risk > 0].all()
            assert not curve.hazard[at_risk == 0].any()
            assert_allclose(curve.hazard * (at_risk + push), events, atol=1e-9)


def test_the_lower_curve_drops_early_where_few_are_at_risk():
    # A drop costs the lower sample one subject at time 1, and nine at time 3.
    upper = lk.censored([1, 3, 4], [1, 1, 0], weights=[1, 4, 4])
    lower = lk.censored([4, 4], [0, 0], entry=[0, 2], weights=[1, 8])
    curves = lk.maximize([upper, lower], LARGER).curves
    assert_allclose([curve.hazard for curve in curves], [[1 / 10, 4 / 9], [1 / 2, 0]])


@pytest.mark.parametrize("seed", range(6))
def test_splitting_follow_up_changes_nothing(seed):
    samples = entering_pair(seed, [30, 30])
    whole, split = (lk.el_test(each, LARGER) for each in (samples, [entrants.split(one, seed) for one in samples]))
    assert_allclose([split.statistic, split.pvalue, split.df], [whole.statistic, whole.pvalue, whole.df], rtol=1e-9)


def test_events_before_the_lower_sample_enters_are_refused_until_both_are_conditioned():
    samples = [lk.parse("1, 2, 4, 5, 7+"), lk.censored([6, 7, 8], entry=[2, 3, 3])]
    with pytest.raises(lk.UnidentifiedError, match=r"second sample .* `data.given_survival_past\(2\)`"):
        lk.el_test(samples, LARGER)
    assert lk.el_test([sample.given_survival_past(2) for sample in samples], LARGER).statistic > 0
    assert lk.el_test(samples[::-1], LARGER).statistic == 0


@pytest.mark.parametrize("order", [1, -1])
def test_only_the_poisson_form_takes_a_broken_curve(order):
    samples = [entrants.BROKEN, entrants.GAP][::order]
    with pytest.raises(lk.UnidentifiedError, match=r"given_survival_past\(2\)"):
        lk.maximize(samples, LARGER)
    found = lk.el_test(samples, LARGER, form="poisson").statistic
    assert_allclose(found, ordered_by_slsqp(samples, "poisson"), atol=1e-7)


def test_delayed_entry_under_transformations():
    upper, lower = lk.parse("1, 2.5, 3.5, 5, 6.5, 7.5, 11+"), entrants.GAP

    def run(weight, entry):
        weights = 1 + weight * np.arange(7)
        test = lk.el_test([upper, lk.censored(lower.time, lower.event, entry=entry, weights=weights)], LARGER)
        return test.statistic + test.fit.curves[1].survival(4.0), test.status

    # As it is, with a gap; entering after the upper sample's first event; and broken.
    entries = np.array([lower.entry, np.maximum(lower.entry, 1.5), [0, 2, 2, 6, 6, 6.5, 7]])
    (values, statuses), slopes = jax.jit(jax.vmap(jax.value_and_grad(run, has_aux=True), (None, 0)))(0.1, entries)
    assert statuses.tolist() == [lk.Status.OK, lk.Status.UNIDENTIFIED, lk.Status.UNIDENTIFIED]
    before, at, after = (run(0.1 + step, lower.entry)[0] for step in (-1e-5, 0, 1e-5))
    assert_allclose(values, [at, np.nan, np.nan])
    assert_allclose(slopes[0], (after - before) / 2e-5, rtol=1e-6)


def test_it_takes_two_samples_and_no_other_hypothesis():
    data = lk.parse("1, 2, 3")
    with pytest.raises(ValueError, match="compares two samples, not 1"):
        lk.maximize(data, LARGER)
    with pytest.raises(ValueError, match="stochastically_larger"):
        lk.el_test([data, data], LARGER, lk.mean().of(0).equals(2))
    with pytest.raises(ValueError, match="form must be"):
        lk.el_test([data, data], LARGER, form="joint")
