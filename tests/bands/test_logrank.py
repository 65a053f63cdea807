import jax
import numpy as np
import pytest

import likelihoods as lk
from tests.samples import draw, leukemia


@pytest.mark.parametrize(
    ("rho", "three", "two"),
    [(0, 3.71582034703, 16.7929409892), (0.5, 3.88875038012, 15.7063933536), (1, 3.95629566647, 14.4571508187)],
)
def test_statistics_agree_with_survdiff(arms, rho, three, two):
    assert lk.logrank_test(arms, rho=rho).statistic == pytest.approx(three, rel=1e-10)
    assert lk.logrank_test([leukemia(2), leukemia(1)], rho=rho).statistic == pytest.approx(two, rel=1e-10)


def test_the_parts_agree_with_survdiff(arms):
    test = lk.logrank_test(arms)
    np.testing.assert_array_equal(test.observed, [9, 9, 10])
    np.testing.assert_allclose(test.expected, [12.47506535610, 9.36960577736, 6.15532886654], rtol=1e-10)
    np.testing.assert_allclose(np.diag(test.covariance), [6.29712385544, 5.93211068178, 4.44366826496], rtol=1e-10)
    assert (test.df, test.pvalue) == (2, pytest.approx(np.exp(-test.statistic / 2)))


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({}, [1, 1, 1]),
        ({"weight": "gehan"}, [4, 3, 2]),
        ({"weight": "tarone-ware"}, np.sqrt([4, 3, 2])),
        ({"rho": 1, "gamma": 1}, [0, 3 / 16, 1 / 4]),
        ({"weight": lambda time, at_risk, survival: time > 1}, [0, 1, 1]),
        ({"weight": lambda time, at_risk, survival: time * survival / at_risk}, [1, 2, 3]),
    ],
)
def test_weights_on_paper(options, weights):
    excess, variance = np.array([1 / 2, -1 / 3, 1 / 2]), np.array([1 / 4, 2 / 9, 1 / 4])
    expected = (excess @ weights) ** 2 / (variance @ np.square(weights))
    assert lk.logrank_test([lk.parse("1, 3"), lk.parse("2, 4")], **options).statistic == pytest.approx(expected)


def test_samples_need_not_overlap_or_all_have_events():
    assert lk.logrank_test([lk.parse("1, 2"), lk.parse("3, 4")]).statistic == pytest.approx(49 / 17)
    assert lk.logrank_test([lk.parse("1"), lk.parse("2+")]).statistic == pytest.approx(1)


def test_a_sample_that_is_never_at_risk_adds_nothing(arms):
    test = lk.logrank_test([lk.parse("0.5+"), *arms])
    assert (test.df, test.statistic) == (2, pytest.approx(lk.logrank_test(arms).statistic))


def test_fractions_of_events_scale_the_statistic(arms):
    def statistic(weight):
        samples = [lk.censored(arm.time, arm.event, weights=np.full(12, weight)) for arm in arms]
        return lk.logrank_test(samples).statistic

    assert statistic(0.2) == pytest.approx(2 * statistic(0.1))


def test_a_batch_of_data_sets_in_which_some_have_no_answer():
    time, event = draw((5, 2, 15), 0, ties=True)
    event[0, :, :] = True
    event[3], time[4, 0, 0] = False, np.nan

    def test(time, event):
        return lk.logrank_test([lk.censored(time[0], event[0]), lk.censored(time[1], event[1])], rho=1, gamma=0.5)

    batch = jax.jit(jax.vmap(test))(time, event)
    np.testing.assert_allclose(batch.pvalue, [*(test(time[i], event[i]).pvalue for i in range(3)), np.nan, np.nan])
    assert batch.status.tolist() == [lk.Status.OK] * 3 + [lk.Status.UNIDENTIFIED, lk.Status.INVALID]


def test_the_derivative_in_rho(arms):
    def statistic(rho):
        return lk.logrank_test(arms, rho=rho).statistic

    assert jax.jit(jax.grad(statistic))(0.5) == pytest.approx((statistic(0.50001) - statistic(0.49999)) / 2e-5)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (["1, 2"], {}, "two or more samples"),
        (["1+, 2+", "3+"], {}, "cannot be compared"),
        (["1", "1"], {}, "cannot be compared"),
        (["1, 3", "2, 4"], {"weight": "peto"}, "weight must be"),
        (["1, 3", "2, 4"], {"weight": [1, 2, 3, 4]}, "weight must be"),
        (["1, 3", "2, 4"], {"weight": lambda *_: [1, 2]}, "one number for each of 4 times"),
        (["1, 3", "2, 4"], {"gamma": -1}, "not finite at time 1"),
        (["1, 3", "2, 4"], {"rho": [0, 1]}, "rho must be one number"),
    ],
)
def test_refusals(rows, options, message):
    with pytest.raises(ValueError, match=message):
        lk.logrank_test([lk.parse(each) for each in rows], **options)
