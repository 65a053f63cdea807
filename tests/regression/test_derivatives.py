"""Derivatives of fits against differences of plain calls, which are one-sided at a weight of zero."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import likelihoods as lk
from likelihoods.regression.distributions import LOGISTIC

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
    """One direction at a time, since a batch takes longer to compile."""
    slope = jax.jit(lambda at, direction: jax.jvp(function, (at,), (direction,))[1])
    return lambda at: np.transpose([slope(at, direction) for direction in np.eye(len(at))])


@pytest.mark.parametrize(("ties", "late"), [("efron", True), ("breslow", False)])
def test_partial_likelihood(ties, late):
    def summary(weights, x):
        data = lk.censored(TIME, EVENT, entry=ENTRY if late else None, weights=weights)
        return [lk.partial_loglik(x[:, 0], data, ties=ties, strata=STRATA if late else None)]

    check(summary, reverse)


def test_efrons_rule_jumps_where_a_tied_event_gets_weight():
    def loglik(weight, ties):
        return lk.partial_loglik(np.zeros(3), lk.censored([1, 1, 2], [1, 1, 0], weights=[1, weight, 1]), ties=ties)

    # One draw from a risk of 2 becomes two half draws, from 2 and 1.5.
    assert loglik(1e-12, "efron") - loglik(0, "efron") == pytest.approx(np.log(2) - np.log(2 * 1.5) / 2)
    assert loglik(1e-12, "breslow") == pytest.approx(loglik(0, "breslow"))
    assert jax.jit(jax.grad(loglik), static_argnums=1)(0.0, "efron") == pytest.approx(-np.log(2) - 1 / 2)


def test_cox():
    def summary(weights, x):
        fit = lk.cox(lk.censored(TIME, EVENT, weights=weights), x, cluster=np.arange(N) % 7)
        curve = fit.curve([0.5, -1])
        return fit.coef, fit.standard_error, fit.log_likelihood, curve.survival(np.array([2.7, 7]))

    check(summary, forward)


def test_an_event_of_no_weight_with_nobody_else_at_risk_adds_no_term():
    def loglik(weights, log_risk):
        return lk.partial_loglik(log_risk, lk.censored([1, 2, 3], [1, 0, 1], weights=weights))

    by_weight, by_risk = jax.jit(jax.grad(loglik, (0, 1)))(np.array([1.0, 1, 0]), np.zeros(3))
    assert_allclose(by_weight, [-np.log(2) - 1 / 2, -1 / 2, -1 / 2])
    assert_allclose(by_risk, [1 / 2, -1 / 2, 0])


def visits(weights):
    """Exact times, windows, and both kinds of open end."""
    kind = np.arange(N) % 3
    left = np.where(EVENT & (kind == 2), ENTRY, TIME)
    return lk.interval_censored(left, np.where(EVENT, TIME + 2 * (kind > 0), np.inf), entry=ENTRY, weights=weights)


@pytest.mark.parametrize(
    ("family", "transform"),
    [("weibull", reverse), (lk.piecewise_exponential([7]), forward)],
)
def test_parametric(family, transform):
    def summary(weights, x):
        fit = lk.parametric(visits(weights), family, x)
        predictions = fit.survival(np.array([0, 5.0]), [0.5, -1]), fit.quantile(0.3, [0.5, -1])
        return fit.estimates, fit.standard_error, fit.log_likelihood, *predictions

    check(summary, transform)


@pytest.mark.parametrize("family", ["cox", "lognormal", "loglogistic"])
def test_the_value_of_a_model_has_second_derivatives(family):
    fit = lk.cox(lk.censored(TIME, EVENT), X) if family == "cox" else lk.parametric(visits(WEIGHTS), family, X)
    expand, at = fit.model.expand, fit.parameters + 0.2
    hessian = jax.jit(jax.jacrev(jax.grad(lambda parameters: expand(parameters).value)))(at)
    assert_allclose(hessian, differences(lambda at: expand(at).gradient, at, np.eye(len(at))), atol=1e-6)


def test_the_logistic_hazard_has_its_derivatives_at_zero():
    assert jax.grad(lambda z: LOGISTIC.hazard(z).cumulative)(0.0) == pytest.approx(1 / 2)
    assert jax.grad(lambda z: LOGISTIC.hazard(z).rate)(0.0) == pytest.approx(1 / 4)


def test_second_derivatives_of_a_batch_of_fits_on_paper():
    def mean(time):
        return jnp.exp(lk.parametric(lk.censored(jnp.array([1, time**2, 3]), [1, 1, 0]), "exponential").coef[0])

    assert_allclose(jax.jit(jax.vmap(jax.grad(jax.grad(mean))))(np.array([1.0, 2.0])), 1)


def test_a_quantile_of_an_own_hazard_has_its_derivative():
    fit = lk.parametric(lk.parse("1, 2, 3+, 6"), lk.own_hazard(lambda t, rate: rate[0] * t, [1.0]))
    assert jax.grad(fit.quantile)(0.5) == pytest.approx(8)


@pytest.mark.parametrize(
    "call",
    [
        lambda data, a: lk.cox(data, {"x": a * X[:, 0]}, formula="x"),
        lambda data, a: lk.parametric(data, "weibull", {"x": a * X[:, 0], "arm": np.array(["a", "b"])[STRATA]}),
        lambda data, a: lk.cox(data, X, robust=a > 0),
        lambda data, a: lk.parametric(data, lk.own_hazard(lambda t, rate: rate[0] * t, [a])),
    ],
)
def test_what_cannot_be_traced_is_refused_by_name(call):
    with pytest.raises(ValueError, match="does not work under jit"):
        jax.jit(lambda a: call(lk.censored(TIME, EVENT), a))(1.0)
