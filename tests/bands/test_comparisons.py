import tracemalloc
from itertools import combinations, pairwise

import jax
import numpy as np
import pytest

import likelihoods as lk
from tests.samples import draw


def equality(samples, t, support=None):
    return lk.el_test(samples, lk.equal(lk.survival_at(t)), support=support)


def scaled(size, seed, scale=1.0, ties=False, weights=None):
    time, event = draw(size, seed, ties=ties)
    return lk.censored(time * scale, event, weights=weights)


CASES = {
    "two": [scaled(40, 0), scaled(25, 1)],
    "tied": [scaled(40, 2, ties=True), scaled(40, 3, 2, ties=True), scaled(15, 4, ties=True)],
    "four": [scaled(20, seed, 1.5**seed) for seed in range(4)],
    "far apart": [scaled(60, 5), scaled(60, 6, 20)],
    "one outweighs the other": [scaled(30, 7, 8), scaled(30, 8, weights=np.full(30, 1e4))],
    "censored after its events": [lk.parse("0.1, 0.2+, 0.2+, 0.3+, 0.4+, 0.5+, 2+, 3+"), scaled(60, 11)],
    "fractional": [scaled(30, seed, weights=np.linspace(0.2, 3, 30)) for seed in (9, 10)],
}


@pytest.mark.parametrize("samples", CASES.values(), ids=CASES)
@pytest.mark.parametrize("support", [None, "events"])
def test_each_local_statistic_is_el_tests(key, samples, support):
    test = lk.el_supremum_test(samples, key=key, resamples=1, support=support)
    expected = [equality(samples, t, support).statistic for t in test.time]
    np.testing.assert_allclose(test.local_statistics, expected, rtol=1e-9, atol=1e-11)
    assert test.statistic == test.local_statistics.max()


def test_large_samples_that_differ_greatly(key):
    samples = [scaled(4000, 0), scaled(2000, 1, 30)]
    test, some = lk.el_supremum_test(samples, key=key, resamples=9), [0, 511, 512, 2000, -1]
    expected = [equality(samples, t).statistic for t in test.time[some]]
    np.testing.assert_allclose(test.local_statistics[some], expected, rtol=1e-10)
    assert test.pvalue == 0.1


@pytest.mark.parametrize("count", [2, 3, 4])
def test_the_ordered_statistic_is_that_of_the_best_ordered_pooling(key, count):
    samples = [scaled(12, seed + 20) for seed in range(count)]

    def pooled(run, t):
        if len(run) == 1:
            return lk.kaplan_meier(run[0]).survival(t), 0.0
        test = equality(run, t)
        return test.fit.curves[0].survival(t), test.statistic

    def best(t):
        cuts = (cut for size in range(count) for cut in combinations(range(1, count), size))
        fits = [np.array([pooled(samples[a:b], t) for a, b in pairwise([0, *cut, count])]).T for cut in cuts]
        return min(costs.sum() for survival, costs in fits if (np.diff(survival) <= 0).all())

    for _ in range(2):
        samples.reverse()
        test = lk.el_supremum_test(samples, key=key, ordered=True, resamples=1)
        expected = [equality(samples, t).statistic - best(t) for t in test.time]
        np.testing.assert_allclose(test.local_statistics, expected, atol=1e-9)


# From survELtest 2.0.1: the supremum, and the integrals with wt = "p.event", "dF" and "dt".
SURVELTEST = {
    (2, False): [1.95937901541, 0.278315938097, 0.371113727966, 9.21625567232],
    (2, True): [1.95937901541, 0.267861670968, 0.350447829759, 9.21625567232],
    (3, False): [4.84558005345, 1.5494002339, 1.8490895899, 45.8882774793],
    (3, True): [4.84558005345, 1.5494002339, 1.8490895899, 45.8882774793],
}


@pytest.mark.parametrize(("count", "ordered"), SURVELTEST)
def test_statistics_agree_with_surveltest(key, arms, count, ordered):
    options = {"key": key, "ordered": ordered, "resamples": 1}
    tests = [lk.el_integral_test(arms[:count], measure=each, **options) for each in ("events", "mass", "time")]
    found = [test.statistic for test in (lk.el_supremum_test(arms[:count], **options), *tests)]
    np.testing.assert_allclose(found, SURVELTEST[count, ordered], rtol=1e-5)  # its roots are found to 1e-4


@pytest.mark.parametrize(("count", "ordered", "share"), [(2, False, 1), (3, False, 1), (2, True, 0.5)])
def test_at_one_time_the_limit_is_chi_square(key, arms, count, ordered, share):
    test = lk.el_supremum_test(arms[:count], key=key, ordered=ordered, start=10, end=10, resamples=100_000)
    assert test.pvalue == pytest.approx(share * equality(arms[:count], 10).pvalue, abs=0.005)


@pytest.mark.parametrize(
    ("test", "count", "ordered"), [(lk.el_supremum_test, 2, False), (lk.el_integral_test, 3, True)]
)
def test_size_under_the_null(key, test, count, ordered):
    def rejects(seed):
        samples = [scaled(50, [seed, each]) for each in range(count)]
        return test(samples, key=jax.random.fold_in(key, seed), ordered=ordered, resamples=99).pvalue <= 0.2

    assert np.mean([rejects(seed) for seed in range(250)]) == pytest.approx(0.2, abs=3 * np.sqrt(0.16 / 250))


def test_a_small_sample_meets_a_large_one_at_every_time(key):
    # Between its two events the true curve falls, so there is more than one chance to stray from it.
    samples = [lk.parse("0.01, 9, 10+, 10+, 10+"), lk.censored(np.linspace(0.02, 8, 400), np.arange(400) < 300)]
    test = lk.el_supremum_test(samples, key=key, end=2.5)
    assert test.pvalue > 2 * equality(samples, test.time[test.local_statistics.argmax()]).pvalue


@pytest.mark.parametrize("test", [lk.el_supremum_test, lk.el_integral_test])
def test_lone_early_entrants_are_no_evidence_against_equal_curves(key, test):
    early = scaled(300, 0)
    entry = np.where(np.arange(300) == early.time.argmax(), 0, 0.5)
    late = lk.censored(*(each[early.time > 0.5] for each in (early.time, early.event)), entry=entry[early.time > 0.5])
    assert test([early, late], key=key, resamples=99).pvalue == 1


def test_no_evidence_has_a_p_value_of_one(key, arms):
    assert lk.el_integral_test([arms[0], arms[0]], key=key).pvalue == 1
    wrong_way = lk.el_supremum_test([arms[2], arms[0]], key=key, ordered=True)
    assert (wrong_way.statistic, wrong_way.pvalue) == (0, 1)


def test_times_are_compared_only_while_every_sample_informs(key):
    samples = [lk.parse("1, 3, 5, 7, 9"), lk.parse("2, 4, 6+")]
    assert lk.el_supremum_test(samples, key=key).time.tolist() == [2, 3, 4, 5]
    assert lk.el_supremum_test(samples, key=key, start=3, end=4.5).time.tolist() == [3, 4]


def test_memory_is_bounded(key):
    samples = [scaled(1000, 0), scaled(1000, 1)]
    tracemalloc.start()
    lk.el_supremum_test(samples, key=key, resamples=4000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10e6


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (["1, 2, 3"], {}, "two or more samples"),
        (["1, 2, 3", "4, 5, 6"], {}, "`logrank_test` needs no such overlap"),
        (["1, 2, 3", "1+, 5+"], {}, "every sample has had an event"),
        (["1, 2, 3", "2"], {}, "has survivors"),
        (["1, 2, 3", "1, 2, 4"], {"start": 3}, "those that can run from 1 to 2"),
        (["1, 2, 3", "1, 2, 4"], {"measure": "dt"}, "measure must be"),
        (["1, 2, 3", "1, 2, 4"], {"ordered": "less"}, "ordered must be True or False"),
        (["1, 2", "1, 2"], {"measure": "time"}, "needs two times"),
    ],
)
def test_refusals(key, rows, options, message):
    with pytest.raises(ValueError, match=message):
        lk.el_integral_test([lk.parse(each) for each in rows], key=key, **options)


@pytest.mark.parametrize("test", [lk.el_supremum_test, lk.el_integral_test])
def test_traced_samples_are_refused_by_name(key, arms, test):
    with pytest.raises(ValueError, match=f"{test.__name__} does not work under jit"):
        jax.jit(lambda samples: test(samples, key=key))(arms)
