"""Users' functions share compiled code, never go stale, and leave a bounded amount behind."""

import gc

import jax
import jax.extend
import jax.numpy as jnp
import numpy as np
import pytest

import likelihoods as lk
from likelihoods import programs
from likelihoods.solvers.equations import SmoothEquations
from tests.samples import compilations, draw


def test_fresh_data_and_changed_scalars_share_compiled_code_and_give_their_own_answers():
    x, direction = np.array([0.5, 2.0]), np.array([1.0, -1.0])

    def check(seed):
        data, scale, count = np.random.default_rng(seed).normal(size=(5, 2)), 0.5 + seed, seed
        equations = SmoothEquations.trace(lambda x: scale * jnp.exp(data @ x).sum(keepdims=True) + count, x)
        terms, (values, jacobian) = scale * np.exp(data @ x), equations.linearise(x)
        np.testing.assert_allclose(values, [terms.sum() + count])
        np.testing.assert_allclose(jacobian, [terms @ data])
        np.testing.assert_allclose(equations.curvature(x, np.ones(1))(direction), (terms * (data @ direction)) @ data)

    with compilations() as first:
        check(0)
    with compilations() as later:
        for seed in range(1, 4):
            check(seed)
    assert first
    assert not later


def test_a_changed_scalar_in_an_own_hazard_compiles_nothing():
    data = lk.censored(*draw(20, 0))

    def rate(unit):
        return lk.parametric(data, lk.own_hazard(lambda t, rate: rate[0] * t / unit, [1.0])).parameters[0]

    first = rate(1.5)
    with compilations() as later:
        assert rate(3.0) == pytest.approx(2 * first)
    assert not later


def test_only_the_latest_programs_stay_compiled():
    def alive():
        gc.collect()
        return len(jax.extend.backend.get_backend().live_executables())

    same = programs.bounded_jit(lambda x: x, xla_backend_optimization_level=0)
    before = alive()
    for length in range(programs.KEPT + 10):
        same(np.zeros(length))
    assert alive() <= before + programs.KEPT
