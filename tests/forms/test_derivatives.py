"""Autodiff against the analytic score and Hessian, and against finite differences."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import likelihoods as lk
from tests.forms.textbook import FORMS, Problem, weighted_sample
from tests.samples import FIVE

# Wider than the data at both ends, and with points between their times.
GRID = np.arange(0, 48) / 8


def derivatives(function):
    return jax.jit(lambda x: (*jax.value_and_grad(function)(x), jax.hessian(function)(x)))


def assert_all_close(actual, expected):
    for got, wanted in zip(actual, expected, strict=True):
        assert np.isfinite(got).all()
        assert_allclose(got, wanted, rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize("form", FORMS)
def test_derivatives_on_random_data(form):
    problem = Problem(form, weighted_sample(0))
    autodiff = derivatives(problem.loglik)
    for x in (problem.inner_point(0), problem.maximiser()):
        actual = autodiff(x)
        assert_all_close(actual, problem.by_hand(x))
        assert np.linalg.eigvalsh(actual[2]).max() < 0

    x, step = problem.inner_point(1), 1e-6
    _, score, hessian = autodiff(x)
    for j, unit in enumerate(np.eye(len(x))):
        above, below = autodiff(x + step * unit), autodiff(x - step * unit)
        assert_allclose(score[j], (above[0] - below[0]) / (2 * step), rtol=1e-6)
        assert_allclose(hessian[j], (above[1] - below[1]) / (2 * step), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("form", FORMS)
def test_derivatives_on_a_support_whose_spare_points_are_empty(form):
    data = weighted_sample(2)
    problem = Problem(form, data, GRID, GRID)
    used = np.concatenate([np.isin(GRID, data.event_times), np.isin(GRID, data.censoring_times)])
    used = used[: sum(map(len, problem.points))]
    autodiff = derivatives(problem.loglik)
    for spare in (0.0, 1e-200):
        x = np.full(len(used), spare)
        x[used] = Problem(form, data).maximiser()
        assert_all_close(autodiff(x), problem.by_hand(x))


def test_five_subjects_on_paper():
    data, hazard, mass = lk.parse(FIVE), np.array([1 / 5, 1 / 3, 1]), np.array([3, 4, 8]) / 15

    assert_all_close(
        derivatives(lambda h: lk.poisson_loglik(h, data))(hazard),
        (np.log(1 / 15) - 3, [0, 0, 0], -np.diag([25, 9, 1])),
    )
    # The last jump is one, on the boundary, and the gradient points outwards.
    assert_all_close(
        derivatives(lambda h: lk.binomial_loglik(h, data))(hazard),
        (np.log(0.2 * 0.8**4 * 4 / 27), [0, 0, 1], -np.diag([25 + 25 / 4, 9 + 9 / 2, 1])),
    )
    # The total mass is one, so the gradient is level but not zero. Round-off in the total changes nothing.
    early, late = (5 / 4) ** 2, (15 / 8) ** 2
    information = [[25 + early + late, late, 0], [late, (15 / 4) ** 2 + late, 0], [0, 0, late]]
    f_form = derivatives(lambda p: lk.f_form_loglik(p, data))
    for total in (1, 1 + 1e-13, 1 - 1e-13):
        expected = np.log(0.2 * 0.8 * 4 / 15 * (8 / 15) ** 2), [15 / 8] * 3, -np.array(information)
        assert_all_close(f_form(mass * total), expected)
