"""Curved functionals compile once for all samples, and the padding that allows it changes none of them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import likelihoods as lk
from likelihoods.inference.arguments import model_of
from likelihoods.models.nonparametric.model import Nonparametric
from likelihoods.models.padded import PaddedEquations
from tests.samples import compilations, draw


def sample(seed):
    return lk.censored(*draw(30 + 7 * seed, seed, ties=seed % 2))


def area(tau):
    return lk.functional(lambda curve: jnp.minimum(curve.time, tau) @ curve.mass + tau * curve.leftover)


def test_new_samples_and_changed_scalars_compile_nothing_and_give_their_own_answers():
    def check(seed):
        data, tau = sample(seed), 0.6 + seed / 20
        found, expected = (
            lk.el_interval(data, each, support="events") for each in (area(tau), lk.restricted_mean(tau))
        )
        assert np.shape(found.estimate) == ()
        np.testing.assert_allclose([found.low, found.high], [expected.low, expected.high], rtol=1e-7)
        assert lk.el_test(data, area(tau).equals(found.low)).pvalue == pytest.approx(0.05)
        assert lk.wald_interval(data, area(tau)).estimate == pytest.approx(expected.estimate)

    check(0)
    with compilations() as later:
        for seed in range(1, 6):
            check(seed)
    assert not later


def test_a_function_that_is_linear_only_near_the_estimate_gets_its_curvature_further_off():
    data, at = sample(4), lk.survival_at(1)
    knot = float(at(lk.kaplan_meier(data))) + 0.05
    bent = lk.functional(lambda curve: curve.survival(1) + 30 * jnp.maximum(curve.survival(1) - knot, 0) ** 3)
    for beyond in -0.02, 0.1:
        found = lk.el_test(data, bent.equals(knot + beyond + 30 * max(beyond, 0) ** 3))
        assert found.statistic == pytest.approx(lk.el_test(data, at.equals(knot + beyond)).statistic, rel=1e-8)


def test_a_curved_built_in_compiles_nothing_for_new_samples():
    lk.el_test([sample(0), sample(1)], lk.outliving(1.0).equals(0.4))
    with compilations() as later:
        assert lk.el_test([sample(2), sample(3)], lk.outliving(0.9).equals(0.4)).converged
    assert not later


NOTICING = {
    "a count": lambda curve: curve.mass.sum() / len(curve.time),
    "the last point": lambda curve: curve.mass[-1],
    "more points than there are": lambda curve: curve.hazard[:10].mean(),
    "a branch on the length": lambda curve: curve.mass[0] * (1 + (len(curve.time) > 100)),
    "NumPy on the times": lambda curve: np.sqrt(curve.time) @ curve.mass,
    "a root of the masses": lambda curve: jnp.sqrt(curve.hazard).sum() ** 2,
}


@pytest.mark.parametrize("name", NOTICING)
def test_a_function_that_padding_would_spoil_gets_the_curve_as_it_is(name):
    data, functional = lk.parse("1, 2+, 3, 5, 6+, 7, 9+"), lk.functional(NOTICING[name])
    problem = Nonparametric((data,)).problem([functional])
    assert not isinstance(problem.equations, PaddedEquations)
    np.testing.assert_allclose(problem.estimate(), [NOTICING[name](lk.kaplan_meier(data))])


def test_a_function_is_tried_again_when_what_it_refers_to_changes():
    data, share = lk.parse("1, 2+, 3, 5, 6+, 7, 9+"), np.zeros(1)
    functional = lk.functional(lambda curve: curve.mass[0] + curve.mass[-1:] @ share)
    for share[0] in 0, 1:
        assert lk.wald_interval(data, functional).estimate == pytest.approx(functional(lk.kaplan_meier(data)))


SCHEMES = {
    "closed": (lk.parse("1, 2+, 2, 3, 5"), "f", "anywhere"),
    "poisson": (lk.parse("1, 2+, 2, 3, 5+"), "poisson", "events"),
    "tied causes": (lk.competing_risks([1, 2, 2, 3, 4, 4], [1, 2, 1, 0, 1, 2]), "f", "events"),
    "intervals": (lk.interval_censored([0, 1, 2, 0, 4], [1, 3, 4, 2, np.inf]), "f", "events"),
}


@pytest.mark.parametrize("scheme", SCHEMES)
def test_derivatives_are_those_of_the_curve_as_it_is(scheme):
    (data, form, support), fn = SCHEMES[scheme], lambda curve: curve.survival(2) * (curve.hazard @ (curve.time <= 3))
    problem = model_of(data, "a test").specified(own := [lk.functional(fn)], form, support).problem(own)
    assert isinstance(problem.equations, PaddedEquations)
    x = problem.likelihood.maximum

    @jax.jit
    def expected(x):
        both = jax.value_and_grad(lambda x: fn(*problem.likelihood.curves(x)))
        (value, gradient), (_, product) = jax.jvp(both, (x,), (x * x,))
        return value[None], gradient[None], product

    found = *problem.equations.linearise(x), problem.equations.curvature(x, np.ones(1))(x * x)
    for own, other in zip(found, expected(x), strict=True):
        np.testing.assert_allclose(own, other, atol=1e-12)
