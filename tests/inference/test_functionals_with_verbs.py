"""Several samples, ratios and users' own functionals, against a general optimiser."""

import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import chi2

import likelihoods as lk
from tests import independent
from tests.samples import draw, leukemia

ARMS = [leukemia(1), leukemia(2)]
AREA = lk.restricted_mean(20)


def variance(curve):
    return lk.mean(lambda t: np.minimum(t, 20) ** 2)(curve) - AREA(curve) ** 2


def residual_life(model):
    return (model.restricted_mean(20) - model.restricted_mean(6)) / model.survival(6)


CASES = {
    "of": (ARMS, AREA.of(1), lambda a, b: b.restricted_mean(20)),
    "difference": (ARMS, lk.difference(AREA), lambda a, b: a.restricted_mean(20) - b.restricted_mean(20)),
    "ratio": (ARMS, lk.ratio(AREA), lambda a, b: a.restricted_mean(20) / b.restricted_mean(20)),
    "ratio of hazards": (
        ARMS,
        lk.ratio(lk.cumulative_hazard_at(12)),
        lambda a, b: a.cumulative_hazard(12) / b.cumulative_hazard(12),
    ),
    "two of three": (
        [*ARMS, lk.parse("1, 2, 3")],
        lk.difference(AREA).of(1, 0),
        lambda a, b, c: b.restricted_mean(20) - a.restricted_mean(20),
    ),
    "residual life": (leukemia(), lk.mean_residual_life(6, 20), residual_life),
    "its difference": (
        ARMS,
        lk.difference(lk.mean_residual_life(6, 20)),
        lambda a, b: residual_life(a) - residual_life(b),
    ),
    "variance": (
        leukemia(),
        lk.functional(variance),
        lambda m: m.mean(lambda t: np.minimum(t, 20) ** 2) - m.restricted_mean(20) ** 2,
    ),
    "log odds ratio": (
        ARMS,
        lk.functional(lambda a, b: jnp.log((1 / b.survival(12) - 1) / (1 / a.survival(12) - 1))),
        lambda a, b: np.log((1 / b.survival(12) - 1) / (1 / a.survival(12) - 1)),
    ),
}


@pytest.mark.parametrize("form", ["f", "poisson"])
@pytest.mark.parametrize("case", CASES)
def test_intervals_end_where_a_general_optimiser_reaches_the_cutoff(case, form):
    data, functional, value = CASES[case]
    interval, cutoff = lk.el_interval(data, functional, form=form), chi2.ppf(0.95, 1)
    assert interval.low < interval.estimate < interval.high
    for end in interval.low, interval.high:
        # SLSQP's path is chaotic, so it must not depend on the round-off in an end.
        found = independent.statistic(data, lambda *models, end=end: value(*models) - np.round(end, 10), form=form)
        test = lk.el_test(data, functional.equals(end), form=form)
        assert (found, test.statistic, test.df) == pytest.approx((cutoff, cutoff, 1), rel=1e-7)
        above, below = (lk.el_test(data, functional.equals(end + h), form=form).statistic for h in (1e-6, -1e-6))
        assert 2 * test.fit.multipliers[0] == pytest.approx((above - below) / 2e-6, rel=1e-5)


def test_equality_across_uncensored_samples_is_the_g_test():
    samples = [lk.censored(np.arange(size) + 0.5) for size in (5, 8, 12)]
    counts = np.array([[3, 2], [3, 5], [3, 9]])
    expected = np.outer(counts.sum(1), counts.sum(0)) / counts.sum()
    test = lk.el_test(samples, lk.equal(lk.survival_at(3)))
    assert (test.statistic, test.df) == pytest.approx((2 * (counts * np.log(counts / expected)).sum(), 2))
    assert len(test.fit.curves) == 3


def test_a_ratio_combines_with_other_constraints():
    test = lk.el_test(ARMS, lk.ratio(AREA).equals(1.5), lk.survival_at(12).of(0).equals(0.6))
    expected = independent.statistic(ARMS, lambda a, b: [CASES["ratio"][2](a, b) - 1.5, a.survival(12) - 0.6])
    assert test.statistic == pytest.approx(expected, rel=1e-7)
    assert not lk.el_test(ARMS, lk.ratio(AREA).equals(-1)).feasible


def test_a_ratio_whose_denominator_may_be_zero_is_unbounded():
    time = draw(40, 0)[0]
    for shift, bounded in (0.05, False), (2, True):
        interval = lk.el_interval([lk.censored(time), lk.censored(time - time.mean() + shift)], lk.ratio(lk.mean()))
        assert np.isfinite([interval.low, interval.high]).tolist() == [bounded] * 2


@pytest.mark.parametrize("seed", range(10))
def test_a_ratio_that_every_curve_shares_has_no_width(seed):
    data = lk.censored(*draw(20, seed))
    age, tau = data.event_times[3:5]
    interval = lk.el_interval(data, lk.mean_residual_life(age, tau), support="events")
    assert [interval.low, interval.high] == pytest.approx([tau - age] * 2)


def test_a_function_is_traced_afresh_when_what_it_refers_to_changes():
    settings = {}
    functional = lk.functional(lambda curve: settings["scale"] * curve.survival(settings["time"]))
    for settings["scale"], settings["time"] in (1.0, 6), (2.0, 6), (2.0, 12):
        expected = settings["scale"] * lk.el_interval(leukemia(), lk.survival_at(settings["time"])).low
        assert lk.el_interval(leukemia(), functional).low == pytest.approx(expected)


@pytest.mark.parametrize(
    ("data", "functional", "message"),
    [
        (ARMS[0], lk.difference(AREA), "1 sample"),
        (ARMS * 2, lk.ratio(AREA), "4 samples"),
        (ARMS, AREA.of(2), "2 samples"),
        (ARMS, lk.functional(variance), "2 samples"),
        (ARMS, lk.ratio(lk.survival_at(23)), "denominator is zero"),
        (ARMS[0], lk.mean_residual_life(6), "leftover"),
        (ARMS[1], lk.mean_residual_life(23), r"^mean_residual_life\(23"),
        (ARMS[0], lk.functional(lambda curve: lk.mean_residual_life(7, 10)(curve)), "no gradient"),
        (ARMS[0], lk.functional(lambda curve: curve.survival(40)), "past the last"),
        (ARMS[0], lk.functional(lambda curve: jnp.argmax(curve.mass)), "no gradient"),
        (ARMS[1], lk.functional(lambda curve: jnp.log(curve.survival(23))), "not finite"),
    ],
)
def test_refusals(data, functional, message):
    for verb in lk.el_interval, lk.wald_interval, lambda data, functional: lk.el_test(data, functional.equals(1)):
        with pytest.raises(ValueError, match=message):
            verb(data, functional)
