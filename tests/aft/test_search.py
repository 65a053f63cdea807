"""Profiles of statistics that jump: true minima, hulls, and what is proved."""

import numpy as np
import pytest
from scipy.optimize import lsq_linear

import likelihoods as lk
from likelihoods.aft.dual import dual_statistics
from likelihoods.aft.equations import _balancing
from tests.aft.brute_force import CUTOFF, Problem, faults
from tests.aft.cases import METHODS, draw


@pytest.mark.parametrize("seed", range(8, 24))
def test_brute_force_finds_no_lower_statistic_and_no_further_end(seed):
    assert not faults(Problem.draw(seed, most=13))


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("tied", [False, True])
def test_a_batch_has_the_statistics_of_its_members(name, tied):
    time, event, x = draw(8, 30, tied)
    data = lk.censored(time, event, weights=np.arange(30) % 3 / 2 + 0.5)
    fit = METHODS[name](data, x, **{"leftover": "last"} if name == "least squares" else {})
    rng = np.random.default_rng(0)
    points = fit.parameters + np.geomspace(0.01, 1, 12)[:, None] * rng.normal(size=(12, len(fit.parameters)))
    points[0] = 0  # where tied times have tied residuals
    expected = np.array([fit.equation.statistic(point) for point in points])
    for ceiling in (5, 60):
        found = dual_statistics(*fit.equation.terms(points), ceiling)
        np.testing.assert_allclose(found, np.where(expected > ceiling, np.inf, expected), rtol=1e-7)


def test_rows_on_a_plane_balance_the_equation_as_well_as_they_can():
    rng = np.random.default_rng(0)
    columns, mass = np.vstack([np.ones(12), rng.normal(size=(2, 12)).round()]), rng.random(12) / 12
    imbalance, chosen = rng.normal(size=(100, 3)) / 20, rng.random((100, 12)) < rng.random((100, 1))
    chosen[:, 0] = True
    signs = _balancing(columns, mass, imbalance, chosen, 0.3)
    assert ((signs >= -0.7) & (signs <= 0.3) & (chosen | (signs == 0))).all()
    for start, rows, sign in zip(imbalance, chosen, signs, strict=True):
        least = lsq_linear((columns * mass)[:, rows], -start, (-0.7, 0.3), method="bvls", tol=1e-14)
        np.testing.assert_allclose(start + columns @ (mass * sign), least.fun, atol=1e-9)


def test_two_medians_are_compared_by_two_binomial_ratios():
    data = lk.censored([183, 104, 12, 16, 10, 45, 22, 26, 8, 140])
    test = lk.case_weighted(data, {"x": [0, 1] * 5}, quantile=0.5).test("x")
    below = np.array([3, 2, 1, 4])  # and above, in each group, at the best common median
    assert test.statistic == pytest.approx(2 * below @ np.log(below / 2.5))
    assert test.is_global


@pytest.mark.parametrize("name", ["martingale", "buckley-james", "quantile", "gehan", "logrank"])
def test_a_profile_is_at_most_any_joint_statistic(name):
    time, event, x = draw(9, 14)
    fit = METHODS[name](lk.censored(time, event), x, **{"leftover": "last"} if name[0] in "mbq" else {})
    value, row = fit.estimates + 0.6, fit.names.index("x0")
    points = fit.estimates + np.random.default_rng(0).normal(size=(40, len(value))) / 2
    points[:, row] = value[row]
    joint = min(fit.test(*fit.names, value=point).statistic for point in points)
    assert fit.test("x0", value=value[row]).statistic <= joint + 1e-9


def test_an_atom_on_the_plane_is_split_though_its_rows_differ():
    time = np.tile([1, 2, 2, 2, 2, 2, 2, 3, 4, 5], 6)
    assert lk.case_weighted(lk.censored(time), np.sin(np.arange(60)), 0.5).test().statistic < 1e-10


def test_a_multistart_is_repeatable_and_not_called_global():
    time, event, x = draw(10, 50)
    fit = lk.rank_regression(lk.censored(time, event), np.c_[x, np.sin(np.arange(50))])
    first, second = fit.test("x0"), fit.test("x0")
    assert first.statistic == second.statistic
    assert not first.is_global


def test_an_interval_says_when_it_is_in_pieces():
    connected = []
    for seed in (0, 1, 12, 23, 36):
        time, event, x = draw(seed, 14)
        fit = lk.rank_regression(lk.censored(time, event), x[:, 1], "logrank")
        interval, y = fit.interval("x0"), np.log(time)
        cuts = np.unique([(y[i] - y[j]) / (x[i, 1] - x[j, 1]) for i in range(14) for j in range(i)])
        values = (cuts[1:] + cuts[:-1]) / 2
        accepted = Problem("logrank", y, event, x[:, 1:], 0).statistics(y - np.outer(values, x[:, 1]), 4) <= CUTOFF
        inside = (interval.low < values) & (values < interval.high)
        assert interval.is_global
        assert not accepted[~inside].any()
        assert interval.connected == accepted[inside].all()
        connected.append(interval.connected)
    assert connected == [True, True, False, False, False]


@pytest.mark.parametrize("quantile", [None, 0.5])
def test_a_value_is_infeasible_only_with_a_proof(quantile):
    time, _, x = draw(11, 80)
    test = lk.case_weighted(lk.censored(time), x[:, 0], quantile).test("x0", value=50)
    assert (test.status, test.pvalue, test.is_global) == (lk.Status.INFEASIBLE, 0, True)
    many = np.c_[x, np.random.default_rng(0).normal(size=(80, 2))]
    with pytest.raises(lk.ConvergenceError, match="nor a proof"):
        lk.case_weighted(lk.censored(time), many, quantile).test("x0", value=1e7)


@pytest.mark.parametrize(("seed", "n", "value"), [(11, 20, 2.5), (17, 10, 2.5), (21, 60, 2.5)])
def test_least_squares_finds_the_lowest_valley(seed, n, value):
    time, event, x = draw(seed, n, tied=seed == 21)
    fit = lk.case_weighted(lk.censored(time, event), x, leftover="last")
    grid = np.stack(np.meshgrid(np.linspace(-3, 3, 61), value, np.linspace(-3, 3, 61)), -1).reshape(-1, 3)
    points = fit.parameters + np.linalg.solve(fit.basis, (grid - fit.coef).T).T
    found = fit.test("x0", value=value).statistic
    assert found - 1e-6 < np.nanmin(dual_statistics(*fit.equation.terms(points), 100)) < np.inf
