import pickle

import jax
import numpy as np
import pytest

import likelihoods as lk
from tests import independent

TREATED = lk.parse("6, 6, 6, 6+, 7, 9+, 10, 10+, 11+, 13, 16, 17+, 19+, 20+, 22, 23, 25+, 32+, 32+, 34+, 35+")
CONTROL = lk.parse("1, 1, 2, 2, 3, 4, 4+, 5, 5, 8, 8, 8+, 8, 11, 11, 12+, 12, 15, 17, 22, 23")
CUTOFF = 3.841458820694124

LINEAR = [
    lambda a, b: 1 - a + 0.5 * b,
    lambda a, b: -(a + np.float64(2) * b) / 3 + 7,
    lambda a, b: (2 - a) / (b + 0.5),
    lambda a, b: 1 - 3 * (b / a),
    lambda a, b: 2 / (1 + a / b),
    lambda a, b: 1 / a,
    lambda a, b: sum([a, b, a]),
]


@pytest.mark.parametrize("expression", LINEAR)
@pytest.mark.parametrize("form", ["f", "poisson"])
def test_linear_expressions_have_the_ends_of_an_independent_search(expression, form):
    at, name = (lk.survival_at, "survival") if form == "f" else (lk.cumulative_hazard_at, "cumulative_hazard")
    functional, curve = expression(at(6), at(10)), lk.maximize(CONTROL, form=form).curve
    interval = lk.el_interval(CONTROL, functional)

    assert functional.linear([curve]) is not None
    assert interval.estimate == pytest.approx(expression(at(6)(curve), at(10)(curve)))
    assert lk.wald_interval(CONTROL, functional).standard_error > 0
    for end in (interval.low, interval.high):
        assert lk.el_test(CONTROL, functional.equals(end)).statistic == pytest.approx(CUTOFF)
    end = lk.el_interval(CONTROL, functional, support="events").high
    found = independent.statistic(CONTROL, lambda m: expression(*map(getattr(m, name), (6, 10))) - end, form=form)
    assert found == pytest.approx(CUTOFF, rel=1e-5)


def test_a_product_is_curved():
    product = lk.survival_at(6) * lk.survival_at(10)
    expected = independent.statistic(CONTROL, lambda m: m.survival(6) * m.survival(10) - 0.4)
    assert lk.el_test(CONTROL, product.equals(0.4)).statistic == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("factor", [-1000, -1e-3, 1e-3, 1000])
def test_a_multiple_keeps_mass_off_the_event_times(factor):
    causes = lk.competing_risks([5, 6, 7, 8, 9, 10], [2, 1, 0, 2, 1, 0])
    for data, plain in [
        (TREATED, lk.survival_at(5)),
        (lk.parse("20, 21, 22, 23, 24+"), lk.restricted_mean(23)),
        (causes, lk.time_lost(9, 1)),
    ]:
        own, scaled = lk.el_interval(data, plain), lk.el_interval(data, 2 + factor * plain)
        assert sorted([(scaled.low - 2) / factor, (scaled.high - 2) / factor]) == pytest.approx([own.low, own.high])


def test_a_ratio_is_unbounded_when_its_shifted_denominator_may_be_zero():
    interval = lk.el_interval(CONTROL, 1 / (lk.survival_at(6) - 0.5))
    assert (interval.low, interval.high) == (-np.inf, np.inf)


def test_vectors_broadcast():
    arms, weights = [TREATED, CONTROL], np.array([1.0, 2.0])
    both = weights * lk.survival_at(10).of(0) - lk.survival_at(10).of(1)
    each = [lk.wald_interval(arms, w * lk.survival_at(10).of(0) - lk.survival_at(10).of(1)).high for w in weights]
    assert lk.wald_interval(arms, both).high == pytest.approx(each)


def test_numbers_may_be_traced():
    def high(c):
        return lk.el_interval(CONTROL, c + c * lk.survival_at(6), support="events").high

    value, slope = jax.jit(jax.value_and_grad(high))(2.0)
    assert (value, slope) == pytest.approx((high(2.0), high(1.0)))


def test_posteriors_take_expressions():
    posterior = lk.dirichlet_posterior(CONTROL, lambda t: np.exp(-t / 10), 1.0)
    plain, risk = (
        lk.posterior_of(posterior, each, key=jax.random.key(0), draws=50).mean
        for each in (lk.survival_at(6), 100 * (1 - lk.survival_at(6)))
    )
    assert risk == pytest.approx(100 * (1 - plain))


def test_labels_pick_from_a_dict():
    arms, f = {"drug": TREATED, "placebo": CONTROL}, lk.survival_at(10)
    labelled, placed = pickle.loads(pickle.dumps(f.of("placebo") - f.of("drug"))), f.of(1) - f.of(0)
    for answer in [
        lambda g: lk.maximize(arms, g.equals(0)).log_likelihood,
        lambda g: lk.el_test(arms, g.equals(0)).statistic,
        lambda g: lk.el_interval(arms, g).low,
        lambda g: lk.wald_interval(arms, g).low,
        lambda g: lk.el_profile(arms, g, [0]).statistic[0],
        lambda g: lk.el_region(arms, [g, f.of("drug")], vertices=3).boundary[0, 0],
    ]:
        assert answer(labelled) == answer(placed)
    assert lk.el_interval({1: CONTROL, 2: TREATED}, lk.difference(f)).low == pytest.approx(
        lk.el_interval(arms, placed).low
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: lk.el_interval({"a": CONTROL}, f.of("b")), "no sample has the label 'b'"),
        (lambda f: lk.el_interval([CONTROL], f.of("b")), "give a dict"),
        (lambda f: lk.el_interval({1: CONTROL, 2: TREATED}, f.of(1)), "also the label"),
        (lambda f: lk.el_interval(CONTROL, f / 0), "denominator is zero"),
        (lambda f: f * np.inf, "must be finite"),
        (lambda f: f + "a", "must be a number"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call(lk.survival_at(10))


def test_every_expression_is_posed_as_the_value_that_it_has_and_lies_within_its_limits():
    data, rng = lk.parse("1, 2, 3+, 4, 5, 6+, 7, 8, 9+"), np.random.default_rng(0)
    curve, leaves = lk.kaplan_meier(data), [lk.survival_at(2), lk.survival_at(5), lk.restricted_mean(6), 1.0, 2.5]

    def expression(depth):
        if depth == 0:
            return leaves[rng.integers(len(leaves))]
        first, second = expression(depth - 1), expression(rng.integers(depth))
        return [first + second, -(second - first), first * second, 1 / (first + 3) + second][rng.integers(4)]

    for functional in (lk.survival_at(7) * 0 + 1 / (expression(2) + lk.survival_at(1) / 7) for _ in range(300)):
        for each in (functional, functional.second):
            value, (low, high) = each(curve), each.limits([curve])
            assert low - 1e-9 <= value <= high + 1e-9
            if each.linear([curve]):
                assert lk.wald_interval(data, each).estimate == pytest.approx(value)
    low, high = (1 / -(lk.survival_at(2) - 1)).limits([curve])
    assert (low, high) == (1, np.inf)
    for each in (1 / leaves[0] + 1 / leaves[1], leaves[1] * (1 / leaves[0]), 1 / (1 / leaves[0])):
        assert lk.wald_interval(data, each).estimate == pytest.approx(each(curve))


def test_vectors_of_other_lengths_are_refused_by_name():
    data, two, three = lk.parse("1, 2, 3+, 4, 5"), lk.survival_at([1, 2]), lk.survival_at([1, 2, 4])
    for functional in (two + three, two * three, two / three, two * np.ones(3)):
        with pytest.raises(ValueError, match="combines 2 values with 3"):
            lk.wald_interval(data, functional)


def test_an_odds_ratio_with_an_empty_cell_has_an_interval():
    arms = [lk.censored([9], [0], weights=[5]), lk.censored([1, 9], [1, 0], weights=[2, 8])]
    odds = (1 - lk.survival_at(5)) / lk.survival_at(5)
    anywhere, listed = (lk.el_interval(arms, odds.of(0) / odds.of(1), support=own) for own in (None, [3.0]))
    np.testing.assert_allclose([anywhere.low, anywhere.high], [0, listed.high], atol=1e-8)


def test_a_profile_on_a_grid_needs_no_interval():
    data, square = lk.censored([-1.2, -0.7, -0.3, 0.1, 0.4, 0.6, 0.9, 1.5]), lk.mean() * lk.mean()
    profile = lk.el_profile(data, square, [0.1])
    np.testing.assert_allclose(profile.estimate, 0.1625**2)
    np.testing.assert_allclose(profile.statistic, lk.el_test(data, lk.mean().equals(0.1**0.5)).statistic)
