import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import chi2

import likelihoods as lk
from likelihoods.inference.chi_bar import NestedLimit
from tests import independent

DATA = lk.parse("1, 1, 2, 2, 3, 4, 4+, 5, 5, 8, 8, 8+, 8, 11, 11, 12+, 12, 15, 17, 22, 23")
S = lk.survival_at


def assert_holds_what_its_test_accepts(data, functional, **options):
    interval = lk.el_interval(data, functional, **options)
    step = 1e-5 * max(interval.high - interval.low, 1e-2)

    def accepted(value):
        return lk.el_test(data, functional.equals(value), **options).pvalue > 0.05

    assert interval.low - 1e-9 <= interval.estimate <= interval.high + 1e-9
    assert not accepted(interval.low - step)
    assert not accepted(interval.high + step)
    assert interval.high - interval.low < step or (accepted(interval.low + step) and accepted(interval.high - step))


@pytest.mark.parametrize("bound", [8, 11])
def test_statistics_and_ends_agree_with_slsqp(bound):
    given = [S(3).equals(0.8), lk.mean().at_least(bound)]

    def slsqp(*value):
        return independent.statistic(
            DATA,
            lambda m: np.array([m.survival(3) - 0.8, *(m.survival(10) - each for each in value)]),
            lambda m: m.mean(lambda t: t) - bound,
        )

    test, interval = lk.el_test(DATA, S(10).equals(0.3), given=given), lk.el_interval(DATA, S(10), given=given)
    assert (test.statistic, test.df) == pytest.approx((slsqp(0.3) - slsqp(), 1), rel=1e-5)
    assert [slsqp(end) - slsqp() for end in (interval.low, interval.high)] == pytest.approx([3.841459] * 2, rel=1e-5)
    assert interval.estimate == pytest.approx(S(10)(lk.maximize(DATA, given=given).curve))
    assert test.fit.multipliers == pytest.approx(lk.maximize(DATA, S(10).equals(0.3), given=given).multipliers)


@pytest.mark.parametrize("seed", range(16))
def test_an_interval_holds_what_its_test_accepts(seed):
    random = np.random.default_rng(seed)
    life, end = random.exponential([[1], [3]], (2, random.choice([8, 30])))
    data = lk.censored(np.minimum(life, end).round(1) + 0.1, life <= end)
    support, kinds = ["events", "anywhere"][seed % 2], [S, lk.restricted_mean, lambda t: S(t) / S(t / 2)]
    functional, *others = (kinds[random.integers(3)](random.uniform(0, 0.9 * data.time.max())) for _ in range(4))
    # What is given holds for one curve, which is not the estimate.
    curve = lk.kaplan_meier(lk.censored(data.time, data.event, weights=random.uniform(0.3, 3, len(life))))
    given = [random.choice([each.equals, each.at_least, each.at_most])(each(curve)) for each in others]
    assert_holds_what_its_test_accepts(data, functional, given=given, support=support)


def test_other_likelihoods_and_curved_functionals():
    fit = lk.cox(DATA, {"x": np.arange(21) % 3})
    assert_holds_what_its_test_accepts(lk.subject(fit, {"x": 1}), S(10), given=[lk.coefficient("x").at_least(0.1)])
    assert_holds_what_its_test_accepts(DATA, S(10), given=[S(4).equals(0.6)], form="poisson")
    assert_holds_what_its_test_accepts(DATA, S(10) * S(4), given=[lk.mean().at_most(9)])
    bracketed = lk.interval_censored([1, 2, 3, 4, 5, 0, 2, 6], [1, 2, 3, 4, 5, 3, 6, np.inf])
    assert_holds_what_its_test_accepts(bracketed, S(4), given=[S(2).at_least(0.8)])


def test_a_model_of_ones_own():
    counts = np.array([6.0, 0, 3, 11])
    model = lk.model(lambda p: counts @ jnp.log(p["share"] + (counts == 0)), {"share": lk.simplex(np.ones(4) / 4)})
    first, second = (lk.parameter(lambda p, i=i: p["share"][i]) for i in range(2))
    sample = lk.censored([1, 3, 4], weights=[6, 3, 11])
    own = lk.el_interval(model, second, given=[first.at_least(0.4)])
    same = lk.el_interval(sample, S(1) - S(2), given=[S(1).at_most(0.6)], support=[2])
    assert (own.low, own.high) == pytest.approx((same.low, same.high), abs=1e-8)


def test_bounds_can_end_the_range_before_the_level():
    assert lk.el_interval(DATA, S(10), given=[S(10).at_least(0.35)]).low == pytest.approx(0.35)
    assert lk.el_interval(DATA, S(9), given=[S(10).at_least(0.35)]).low == pytest.approx(0.35)
    known = lk.el_interval(DATA, 1 - S(10), given=[S(10).equals(0.35)])
    assert (known.low, known.high) == pytest.approx((0.65, 0.65))


def test_a_distant_bound_changes_nothing():
    far, plain = (lk.el_interval(DATA, S(10), given=given) for given in ([S(11).at_most(0.95)], []))
    assert (far.low, far.high) == pytest.approx((plain.low, plain.high), rel=1e-9)


def test_a_one_sided_alternative_halves_the_pvalue():
    plain = lk.el_test(DATA, S(10).equals(0.25))
    assert lk.el_test(DATA, S(10).equals(0.25), given=[S(10).at_least(0.25)]).pvalue == pytest.approx(plain.pvalue / 2)
    assert lk.el_test(DATA, S(10).equals(0.25), given=[S(10).at_most(0.25)]).pvalue == 1
    assert lk.el_test(DATA, S(10).equals(0.25), given=[S(10).at_least(0.2)]).pvalue == pytest.approx(plain.pvalue)


def test_a_tested_bound_and_a_redundant_hypothesis():
    given = [lk.mean().equals(9)]
    both, one = (lk.el_test(DATA, each(0.5), given=given) for each in (S(10).equals, S(10).at_least))
    assert one.pvalue == pytest.approx(both.pvalue / 2)
    same = lk.el_test(DATA, (2 * lk.mean()).equals(18), given=given)
    assert (same.statistic, same.df, same.pvalue) == (0, 0, 1)
    assert not lk.el_test(DATA, lk.mean().equals(10), given=given).feasible
    assert not lk.maximize(DATA, lk.mean().equals(10), given=given).feasible


@pytest.mark.parametrize("correlation", [0, 0.7, 0.95, -0.999])
def test_the_limit_keeps_its_size_on_a_bound(correlation):
    """Two normal means, of which the first is known not to be negative and the second is tested."""
    covariance = np.array([[1, correlation], [correlation, 1]])
    known, tested = np.random.default_rng(0).multivariate_normal([0, 0], covariance, 400_000).T
    under_both = tested**2 + (known - correlation * tested).clip(max=0) ** 2 / (1 - correlation**2)
    statistic = under_both - known.clip(max=0) ** 2
    cutoff = NestedLimit.of(covariance, np.array([1, 0]), 1).cutoff(0.95, chi2.ppf(0.95, 1))
    assert 0.04 < (statistic > cutoff).mean() < 0.052
    assert (cutoff == chi2.ppf(0.95, 1)) == (abs(correlation) < 0.9)


def test_wald_is_the_regression_estimators():
    time = np.random.default_rng(0).exponential(size=50)
    wald = lk.wald_interval(lk.censored(time), S(1), given=[lk.mean().equals(1)])
    (own, shared), (_, known) = np.cov(time > 1, time, bias=True) / 50
    assert wald.standard_error == pytest.approx(np.sqrt(own - shared**2 / known))
    assert wald.estimate == pytest.approx(S(1)(lk.maximize(lk.censored(time), lk.mean().equals(1)).curve))


@pytest.mark.parametrize("given", [[lk.mean().equals(9)], [S(3).equals(0.7), lk.restricted_mean(12).at_least(7.5)]])
def test_profiles_and_regions_are_those_of_the_test(given):
    profile = lk.el_profile(DATA, S(10), [0.3, 0.5], given=given)
    assert profile.pvalue == pytest.approx([lk.el_test(DATA, S(10).equals(v), given=given).pvalue for v in (0.3, 0.5)])
    region = lk.el_region(DATA, [S(6), S(12)], given=given, vertices=3)
    tests = [lk.el_test(DATA, S([6, 12]).equals(vertex), given=given) for vertex in region.boundary[:-1]]
    assert [test.pvalue for test in tests] == pytest.approx([0.05] * 3, rel=1e-4)


def test_transformations():
    early, late = map(lk.cumulative_hazard_at, (5, 10))

    def ends(bounds):  # the first bound moves the low end, and the second is the high one
        given = [early.at_least(bounds[0]), late.at_most(bounds[1])]
        interval = lk.el_interval(DATA, late, given=given, support="events")
        return jnp.array([interval.low, interval.high]), interval.status

    batch, step = np.array([[0.55, 1.1], [0.9, 0.5]]), 1e-5 * np.array([1, 0.1])
    values, slopes, status = jax.jit(jax.vmap(lambda v: jax.jvp(ends, (v,), (step,), has_aux=True)))(batch)
    before, at, after = (np.array(ends(batch[0] + side * step)[0]) for side in (-1, 0, 1))
    assert values[0] == pytest.approx(at)
    assert slopes[0] == pytest.approx((after - before) / 2, rel=1e-4)
    assert np.isnan(values[1]).all()
    assert list(status) == [lk.Status.OK, lk.Status.INVALID]


@pytest.mark.parametrize(
    "call",
    [
        lambda given: lk.maximize(DATA, given=given),
        lambda given: lk.maximize(DATA, S(5).equals(0.5), given=given),
        lambda given: lk.el_test(DATA, S(5).equals(0.5), given=given),
        lambda given: lk.el_interval(DATA, S(5), given=given),
        lambda given: lk.wald_interval(DATA, S(5), given=given),
        lambda given: lk.el_profile(DATA, S(5), given=given),
        lambda given: lk.el_region(DATA, S([5, 10]), given=given),
    ],
)
def test_side_information_that_cannot_hold_is_an_error(call):
    with pytest.raises(ValueError, match="meets the side information"):
        call([S(3).at_most(0.5), S(4).at_least(0.6)])
    with pytest.raises(ValueError, match="list of constraints"):
        call([S(3)])


def test_refusals():
    known, inspected = [S(1).at_least(0.5)], np.arange(1.0, 41)
    seen = np.arange(40) % 3 == 0
    status = lk.interval_censored(np.where(seen, 0, inspected), np.where(seen, inspected, np.inf))
    for name, call in [
        ("bootstrap", lambda: lk.el_interval(DATA, S(5), given=known, calibration=lk.bootstrap(jax.random.key(0)))),
        ("quantile", lambda: lk.el_interval(DATA, lk.quantile(0.5), given=known)),
        ("quantile", lambda: lk.el_test(DATA, S(5).equals(0.5), given=[lk.quantile(0.5).equals(8)])),
        ("stochastic", lambda: lk.el_test([DATA, DATA], lk.stochastically_larger(), given=[S(1).of(0).equals(0.9)])),
        ("stochastic", lambda: lk.el_interval([DATA, DATA], S(5).of(0), given=[lk.stochastically_larger()])),
        ("current-status", lambda: lk.el_test(status, S(5).equals(0.5), given=known)),
    ]:
        with pytest.raises(ValueError, match=f"`given`.*{name}"):
            call()
