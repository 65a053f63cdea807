"""The information of masses, by LAPACK, by a CPU's sequential scans, and by a GPU's parallel ones."""

from fractions import Fraction

import jax
import numpy as np
import pytest

from likelihoods.parameterisations import tridiagonal


@pytest.fixture(params=["plain", "sequential", "parallel"])
def solve(request, monkeypatch):
    monkeypatch.setattr(tridiagonal, "_accelerated", lambda: request.param == "parallel")

    @np.errstate(all="ignore")  # as in every solve
    def steps(inverse, diagonal, masses, rows, concave=True):
        return tridiagonal.tridiagonal_expansion(None, inverse, diagonal, masses, concave).solve(rows)

    return steps if request.param == "plain" else jax.jit(steps, static_argnums=4)


def exact(inverse, diagonal, row):
    """In rational arithmetic, by shooting on the first multiplier for a δS of zero at the end."""

    def shot(multiplier):
        steps = []
        for own, curvature, slope in zip(
            *(map(Fraction, each) for each in (inverse, [*diagonal, 0], row)), strict=True
        ):
            steps.append(own * (slope - multiplier))
            multiplier -= curvature * sum(steps)
        return steps

    zero, one = sum(shot(0)), sum(shot(1))
    return np.array(shot(zero / (zero - one)), float)


def test_masses_may_differ_by_any_factor_or_be_fixed(solve):
    rng = np.random.default_rng(0)
    for least in 1.0, 1e-20, 0.0:
        for places in [2, 3], [0, 4]:
            inverse, diagonal, rows = rng.uniform(1, 2, 7), rng.uniform(0, 1, 6), rng.normal(size=(2, 7))
            inverse[places] *= least
            steps = solve(inverse, diagonal, (inverse > 0) / (inverse > 0).sum(), rows)
            np.testing.assert_allclose(steps, [exact(inverse, diagonal, row) for row in rows], atol=1e-13)
            np.testing.assert_allclose(steps.sum(axis=1), 0, atol=1e-14)


def test_a_collapsing_curve_keeps_the_digits_of_its_least_masses(solve):
    masses = 0.999 * 1e-3 ** np.arange(35.0)
    inverse, diagonal = masses**2, 1 / masses[::-1].cumsum()[::-1][1:] ** 2
    row = np.random.default_rng(0).normal(size=35) / masses
    steps = solve(inverse, diagonal, masses, row[None])[0]
    np.testing.assert_allclose(steps / masses, exact(inverse, diagonal, row) / masses, atol=1e-9)


def test_negative_curvature_is_left_out_only_if_the_hessian_is_indefinite(solve):
    inverse, row = np.ones(5), np.arange(5.0) ** 2
    for diagonal, used in ([9, -1, 9, 0], [9, -1, 9, 0]), ([9, -3, 9, 0], [9, 0, 9, 0]):
        steps = solve(inverse, np.array(diagonal, float), inverse / 5, row[None], False)[0]
        np.testing.assert_allclose(steps, exact(inverse, used, row), atol=1e-13)


@pytest.mark.parametrize("count", [2, 3])
def test_the_fewest_masses(solve, count):
    inverse, diagonal, row = np.arange(1.0, count + 1), np.ones(count - 1), np.arange(count) ** 2.0
    np.testing.assert_allclose(
        solve(inverse, diagonal, inverse / inverse.sum(), row[None])[0], exact(inverse, diagonal, row)
    )
