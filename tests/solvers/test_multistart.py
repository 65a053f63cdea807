"""Problems with several local maxima, by every route."""

import jax
import numpy as np
import pytest

import likelihoods as lk
from likelihoods.solvers import probes
from tests import search_problems
from tests.samples import leukemia

FIRST, SECOND = (lk.mean(lambda t, power=power: t**power) for power in (1, 2))
VARIATION = lk.functional(lambda curve: search_problems.variation(FIRST(curve), SECOND(curve)))


@pytest.mark.parametrize(("kind", "count"), [("skewness", 12), ("mean_with_entry", 12), ("variation_with_entry", 4)])
def test_no_search_from_many_starts_does_better(kind, count):
    assert not {seed: faults for seed in range(count) if (faults := search_problems.run(kind, seed))}


def test_plain_and_batched_calls_pass_the_same_local_maximum(monkeypatch):
    time, values = np.array([1, 2, 4, 4, 5, 5, 7, 8, 17, 27.0]), np.array([0.5, 0.59, 1.0])

    def statistic(value):
        return lk.el_test(lk.censored(time), VARIATION.equals(value)).statistic

    plain = list(map(statistic, values))
    np.testing.assert_allclose(jax.jit(jax.vmap(statistic))(values), plain, atol=1e-7)
    monkeypatch.setattr(probes, "NEARLY_LINEAR", np.inf)
    assert statistic(0.59) > plain[1] + 0.01


def test_only_a_concave_problem_is_said_to_have_a_global_maximum():
    data, survival = leukemia(), lk.survival_at(10)
    cox = lk.cox(data, np.arange(42) % 2)
    proved = [lk.el_test(data, survival.equals(0.5)), lk.el_interval(data, survival), lk.maximize(data), cox.test()]
    assert all(result.is_global for result in proved)
    product = survival * lk.survival_at(5)
    assert not lk.el_test(data, product.equals(0.5)).is_global
    assert not lk.el_interval(data, product).is_global


@pytest.mark.parametrize("value", [-0.1, 1.14])
def test_a_value_beyond_a_curved_functionals_limits_is_proved_impossible(value):
    samples = [leukemia(1), leukemia(2)]
    for functional in (lk.outliving(), lk.survival_at(8).of(0) * lk.survival_at(8).of(1)):
        test = lk.el_test(samples, functional.equals(value))
        assert (test.statistic, test.feasible, test.is_global) == (np.inf, False, True)
        assert lk.el_test(samples, (functional.at_most if value > 0 else functional.at_least)(value)).statistic == 0


@pytest.mark.parametrize(("offset", "connected"), [(0.2, False), (0.7, True)])
def test_a_ratio_whose_denominator_may_vanish_says_whether_it_is_in_pieces(offset, connected):
    data, above, below = leukemia(), lk.survival_at(5) - offset, lk.survival_at(12) - 0.45
    interval = lk.el_interval(data, above / below)
    assert (interval.low, interval.high, interval.connected) == (-np.inf, np.inf, connected)
    assert (lk.el_test(data, (above / below).equals(0)).pvalue > 0.05) == connected
    own = lk.el_interval(data, lk.functional(lambda curve: above(curve) / below(curve)))
    assert (own.low, own.high) == (-np.inf, np.inf)


def test_a_bound_on_a_ratio_is_refused_if_the_far_side_of_its_pole_is_likelier():
    samples, ratio = (
        [lk.censored([2, 3, 4, 5, 6]), lk.censored([-1.2, -0.7, -0.3, 0.1, 0.4, 0.6, 0.9, 1.5])],
        lk.ratio(FIRST),
    )
    for value in (0, 5):
        with pytest.raises(lk.UnidentifiedError, match="may have either sign"):
            lk.el_test(samples, ratio.at_most(value))
    near = lk.el_test(samples, ratio.at_most(20))
    assert near.statistic == pytest.approx(lk.el_test(samples, ratio.equals(20)).statistic)
