"""Derivatives of fits against differences of plain calls, which are one-sided at a weight of zero."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import likelihoods as lk

RNG = np.random.default_rng(3)
N = 30
TIME, EVENT = RNG.integers(3, 12, N) + 0.0, RNG.random(N) < 0.75
ENTRY, X, STRATA = RNG.integers(0, 3, N) + 0.0, RNG.normal(size=(N, 2)), np.arange(N) % 2
WEIGHTS = RNG.choice([0.5, 1, 2], N)
# Without weight: an event at a time of its own, a censoring, the first event, and a censoring after all the rest.
TIME[:4], EVENT[:4], WEIGHTS[:4] = [6.5, 7, 2.5, 20], [True, False, True, False], 0
# The steps in the weights, and then in the covariates.
DIRECTIONS = np.vstack([np.eye(N, 3 * N)[:6], np.append(np.zeros(N), RNG.normal(size=2 * N))])


def differences(function, at, directions, step=1e-5):
    """Forward differences of the second order."""
    here = function(at)
    return np.array([4 * function(at + step * d) - function(at + 2 * step * d) - 3 * here for d in directions]) / (
        2 * step
    )


def check(summary, transform):
    def along(steps):
        moved = np.append(WEIGHTS, X) + steps @ DIRECTIONS
        parts = summary(moved[:N], moved[N:].reshape(N, 2))
        return (np if isinstance(steps, np.ndarray) else jnp).hstack(parts)

    zero = np.zeros(len(DIRECTIONS))
    assert_allclose(transform(along)(zero).T, differences(along, zero, np.eye(len(zero))), rtol=1e-5, atol=2e-7)


def reverse(function):
    return jax.jit(jax.jacrev(function))


def forward(function):
    return jax.jit(jax.jacfwd(function))


@pytest.mark.parametrize(("ties", "late"), [("efron", True), ("efron", False), ("breslow", False)])
def test_partial_likelihood(ties, late):
    def summary(weights, x):
        data = lk.censored(TIME, EVENT, entry=ENTRY if late else None, weights=weights)
        return [lk.partial_loglik(x[:, 0], data, ties=ties, strata=STRATA if late else None)]

    check(summary, reverse)


@pytest.mark.parametrize(("ties", "late", "transform"), [("efron", True, reverse), ("breslow", False, forward)])
def test_cox(ties, late, transform):
    def summary(weights, x):
        data = lk.censored(TIME, EVENT, entry=ENTRY if late else None, weights=weights)
        fit = lk.cox(data, x, ties=ties, **{"strata": STRATA, "cluster": np.arange(N) % 7} if late else {})
        curve = fit.curve([0.5, -1], stratum=0 if late else None)
        return fit.coef, fit.standard_error, fit.log_likelihood, curve.survival(np.array([2.7, 7]))

    check(summary, transform)


def visits(weights):
    """Exact times, windows, and both kinds of open end."""
    kind = np.arange(N) % 3
    left = np.where(EVENT & (kind == 2), ENTRY, TIME)
    return lk.interval_censored(left, np.where(EVENT, TIME + 2 * (kind > 0), np.inf), entry=ENTRY, weights=weights)


@pytest.mark.parametrize(
    ("family", "transform"),
    [("weibull", reverse), ("lognormal", reverse), ("loglogistic", forward), (lk.piecewise_exponential([7]), reverse)],
)
def test_parametric(family, transform):
    def summary(weights, x):
        fit = lk.parametric(visits(weights), family, x)
        predictions = fit.survival(np.array([0, 5.0]), [0.5, -1]), fit.quantile(0.3, [0.5, -1])
        return fit.estimates, fit.standard_error, fit.log_likelihood, *predictions

    check(summary, transform)
