"""Whole curves with delayed entry, against direct sums over the rows."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.stats import chi2

import likelihoods as lk
from likelihoods.bands.paths import BLOCK
from likelihoods.data.intervals import interval_censored
from tests.entrants import BROKEN, GAP, counts, entering
from tests.samples import draw

# Each event is replaced before the next, so all the event times share the fewest survivors.
STEADY = lk.censored(np.arange(3.0, 43), np.arange(40) < 37, entry=np.arange(40.0))
SAMPLES = {"gap": GAP, "steady": STEADY} | {f"seed {seed}": entering(30, seed) for seed in range(6)}


class Path:
    """One sample's fits under a constraint on S(t), by the log of the fewest survivors plus the multiplier."""

    def __init__(self, data, t):
        self.events, at_risk = counts(data, data.event_times[data.event_times <= t])
        self.survivors = at_risk - self.events
        self.estimate = np.log(self.survivors.min())

    def tilted(self, x):
        return self.survivors - self.survivors.min() + np.exp(x)

    def depth(self, x):
        return np.log1p(self.events / self.tilted(x)).sum()

    def statistic(self, x):
        d, s, tilted = self.events, self.survivors, self.tilted(x)
        return 2 * ((s + d) * np.log((tilted + d) / (s + d)) - s * np.log(tilted / s)).sum()

    def limits(self, cutoff):
        ends = (brentq(lambda x: self.statistic(x) - cutoff, self.estimate, far, xtol=1e-14) for far in (-200, 200))
        return [np.exp(-self.depth(x)) for x in ends]

    def at_depth(self, depth):
        return brentq(lambda x: self.depth(x) - depth, -200, 200, xtol=1e-14)


def equality(samples, t):
    paths = [Path(sample, t) for sample in samples]

    def multipliers(depth):
        return sum(np.exp(path.at_depth(depth)) - path.survivors.min() for path in paths)

    depth = brentq(multipliers, 1e-4, 50, xtol=1e-14)
    return sum(path.statistic(path.at_depth(depth)) for path in paths)


def matched(data, samples):
    """`data`, without the events at which one of `samples` is still to come."""

    def awaited(each, t):
        now, *later = counts(each, np.append(t, each.time[each.time >= t]))[1]
        return now * max(now, 2) < max(later, default=0) - 1e-9

    waiting = [[awaited(each, t) for t in data.time] for each in samples]
    return lk.censored(data.time, data.event & ~np.any(waiting, axis=0), entry=data.entry, weights=data.weights)


def logrank(samples):
    times = np.unique(np.hstack([sample.event_times for sample in samples]))
    excess = covariance = 0
    for events, at_risk in np.transpose([counts(sample, times) for sample in samples]):
        d, r = events.sum(), at_risk.sum()
        excess += events - d * at_risk / r
        if r > d:
            covariance += d * (r - d) / (r - min(d, 1)) * (np.diag(at_risk / r) - np.outer(at_risk, at_risk) / r**2)
    return excess @ np.linalg.pinv(covariance, 1e-10) @ excess, np.linalg.matrix_rank(covariance, 1e-10)


@pytest.mark.parametrize("data", SAMPLES.values(), ids=SAMPLES)
def test_limits_are_where_the_statistic_is_the_cutoff(key, data):
    band = lk.el_band(data, key=key, resamples=99, support="events")
    pointwise = lk.el_pointwise(data, times=band.time, support="events")
    for found, cutoff in (band, band.cutoff), (pointwise, chi2.ppf(0.95, 1)):
        expected = [Path(data, t).limits(cutoff) for t in band.time]
        assert_allclose(np.transpose([found.low, found.high]), expected, rtol=1e-10)


@pytest.mark.parametrize("seed", [0, 2, 4])
def test_a_large_sample_keeps_its_digits(seed):
    data = entering(2000, seed)
    found, some = lk.el_pointwise(data), [0, 1, BLOCK - 1, BLOCK, 1000, -3, -2]
    expected = [Path(data, t).limits(chi2.ppf(0.95, 1)) for t in found.time[some]]
    assert_allclose(np.transpose([found.low, found.high])[some], expected, rtol=0, atol=1e-11)


@pytest.mark.parametrize("nudge", [0, 1e-15, -1e-15, 1e-9, -1e-9, 1e-3])
def test_far_limits_when_the_fewest_survivors_are_nearly_shared(nudge):
    data = lk.censored(STEADY.time, STEADY.event, entry=STEADY.entry, weights=0.1 + nudge * (np.arange(40) % 5))
    found, level = lk.el_pointwise(data, 0.99999, times=[3, 4, 5, 9, 30]), chi2.ppf(0.99999, 1)
    assert_allclose(found.high, [Path(data, t).limits(level)[1] for t in found.time], rtol=1e-10)
    # The counts' own round-off moves the lower limits, so the reference takes the table's.
    for t, low in zip(found.time, found.low, strict=True):
        path = Path(data, t)
        path.survivors = data.event_table.survivors[: len(path.events)]
        assert low == pytest.approx(path.limits(level)[0], rel=1e-9, abs=0)


@pytest.mark.parametrize("seed", range(6))
def test_local_statistics(key, seed):
    one, other = entering(25, seed), entering(15, seed + 7)
    samples = [[one, other], [one, lk.censored(*draw(20, seed)), other], [GAP, STEADY], [other, GAP]][seed % 4]
    shared = [matched(each, samples) for each in samples]
    test = lk.el_supremum_test(samples, key=key, resamples=1)
    expected = [lk.el_test(shared, lk.equal(lk.survival_at(t))).statistic for t in test.time[::4]]
    assert_allclose(test.local_statistics[::4], expected, rtol=1e-8, atol=1e-10)
    test = lk.el_supremum_test(samples, key=key, resamples=1, support="events")
    assert_allclose(test.local_statistics, [equality(shared, t) for t in test.time], rtol=1e-9, atol=1e-11)
    lost = sum(each.weights @ (each.event & ~kept.event) for each, kept in zip(samples, shared, strict=True))
    assert test.unmatched_events == pytest.approx(lost)


@pytest.mark.parametrize("verb", [lk.el_supremum_test, lk.el_integral_test])
def test_a_late_start_alone_is_no_evidence_against_equal_curves(key, verb):
    early = lk.censored(*draw(200, 0))
    late = early.given_survival_past(0.5)
    test = verb([early, late], key=key, resamples=99)
    assert (test.statistic, test.pvalue) == pytest.approx((0, 1), abs=1e-9)
    assert test.unmatched_events == (early.event & (early.time <= 0.5)).sum()
    assert f"nobody at risk: {test.unmatched_events:g}" in repr(test)


def test_a_late_start_is_the_same_as_conditioning_every_sample_on_it(key):
    early, late = lk.censored(*draw(60, 1)), lk.censored(*draw(60, 2)).given_survival_past(0.4)
    found, conditioned = (
        lk.el_supremum_test([each, late], key=key) for each in (early, early.given_survival_past(0.4))
    )
    assert_allclose(found.local_statistics, conditioned.local_statistics)
    assert found.pvalue == conditioned.pvalue


def test_the_measures_count_only_those_who_have_entered(key):
    samples = [entering(25, 1), lk.censored(*draw(20, 0))]
    times = np.unique(np.hstack([sample.event_times for sample in samples]))
    events, at_risk = np.sum([counts(sample, times) for sample in samples], axis=0)
    most = sum(counts(sample, sample.time)[1].max() for sample in samples)
    for measure, weights in ("events", events / most), ("mass", -np.diff((1 - events / at_risk).cumprod(), prepend=1)):
        test = lk.el_integral_test(samples, key=key, measure=measure, resamples=1)
        assert test.statistic == pytest.approx(test.local_statistics @ weights[np.isin(times, test.time)])


@pytest.mark.parametrize("seed", range(6))
def test_logrank(seed):
    samples = [entering(20, seed), lk.censored(*draw(15, seed, ties=True)), GAP, BROKEN]
    test = lk.logrank_test(samples)
    assert_allclose([test.statistic, test.df], logrank(samples), rtol=1e-10)


def test_logrank_loses_a_degree_of_freedom_for_each_group_of_samples_that_meets_no_other():
    def sample(start):
        return lk.censored(start + np.array([1, 2, 2.5, 3]), [1, 1, 0, 1], entry=np.full(4, start))

    samples = [sample(start) for start in (0, 20, 1.5, 3, 4.5, 20.5, 6, 40)]
    test = lk.logrank_test(samples)
    assert test.df == 5
    assert_allclose([test.statistic, test.df], logrank(samples), rtol=1e-10)


def test_logrank_refuses_a_broken_pooled_curve_only_if_the_weights_use_it():
    samples = [BROKEN, lk.censored([1.5, 5.5, 8], entry=[0, 3, 3])]
    for weight in None, lambda time, at_risk, survival: 1.0:
        assert lk.logrank_test(samples, weight=weight).statistic == pytest.approx(logrank(samples)[0])
    for options in {"rho": 1}, {"gamma": 1}, {"weight": lambda time, at_risk, survival: survival}:
        with pytest.raises(lk.UnidentifiedError, match=r"given_survival_past\(2\)"):
            lk.logrank_test(samples, **options)
    assert lk.logrank_test([BROKEN, GAP], rho=1).converged


def test_logrank_in_a_batch():
    def test(entry, rho):
        other = lk.censored([1.5, 5.5, 8], entry=entry, weights=[1, 2, 0.5])
        return lk.logrank_test([BROKEN, other, lk.parse("0.5, 1")], rho=rho)

    entry, rho = np.array([[0, 1, 3], [0, 3, 3], [0, 3, 3], [0, 9, 3.0]]), np.array([1, 0, 1, 1.0])
    batch = jax.jit(jax.vmap(test))(entry, rho)
    assert_allclose(batch.pvalue, [test(entry[0], 1).pvalue, test(entry[1], 0).pvalue, np.nan, np.nan])
    assert batch.status.tolist() == [lk.Status.OK, lk.Status.OK, lk.Status.UNIDENTIFIED, lk.Status.INVALID]


VERBS = {
    "el_pointwise": lambda data, key: lk.el_pointwise(data),
    "el_band": lambda data, key: lk.el_band(data, key=key),
    "el_supremum_test": lambda data, key: lk.el_supremum_test([STEADY, data], key=key),
    "el_integral_test": lambda data, key: lk.el_integral_test([data, STEADY], key=key),
}


@pytest.mark.parametrize("verb", VERBS.values(), ids=VERBS)
def test_a_broken_curve_is_refused_until_it_is_conditioned(key, verb):
    with pytest.raises(lk.UnidentifiedError, match=r"given_survival_past\(2\)"):
        verb(BROKEN, key)
    assert verb(BROKEN.given_survival_past(2), key).converged


@pytest.mark.parametrize("name", [*VERBS, "logrank_test"])
def test_another_scheme_is_refused_by_the_verbs_name(key, name):
    verb = VERBS.get(name, lambda data, key: lk.logrank_test([GAP, data]))
    with pytest.raises(ValueError, match=f"{name} does not take interval-censored data"):
        verb(interval_censored([1, 2], [3, 4]), key)
