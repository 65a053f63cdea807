import math
import pickle

import jax.numpy as jnp
import numpy as np
import pytest

import likelihoods as lk

CLOSED = lk.kaplan_meier(lk.parse("1, 2+, 3, 5"))  # masses 1/4, 3/8, 3/8
OPEN = lk.kaplan_meier(lk.parse("1, 2+, 3, 5+"))  # masses 1/4, 3/8, and 3/8 left over


@pytest.mark.parametrize(
    ("functional", "curve", "value"),
    [
        (lk.mean(), CLOSED, 3.25),
        (lk.mean(leftover="last"), OPEN, 3.25),
        (lk.mean(lambda t: t <= 5), OPEN, 5 / 8),
        (lk.mean(lambda t: jnp.minimum(t, 5)), OPEN, 3.25),
        (lk.mean(lambda t: np.exp(t) * (t < 2)), OPEN, math.e / 4),
        (lk.mean(lambda t: np.column_stack([t > 1, t > 3])), OPEN, [3 / 4, 3 / 8]),
        (lk.restricted_mean(5), OPEN, 3.25),
        (lk.restricted_mean(np.inf), CLOSED, 3.25),
        (lk.survival_at([0, 1, 3 - 1e-12, 5]), OPEN, [1, 3 / 4, 3 / 8, 3 / 8]),
        (lk.survival_at(99), CLOSED, 0),
        (lk.cumulative_hazard_at(99), CLOSED, 1.75),
        (lk.hazard_integral(np.sqrt), OPEN, 1 / 4 + 3**0.5 / 2),
        (lk.log_survival_integral(lambda t: t < 5), CLOSED, math.log(3 / 8)),
        (lk.log_survival_integral(lambda t: 1), CLOSED, -np.inf),
    ],
)
def test_values_on_paper(functional, curve, value):
    np.testing.assert_allclose(functional(curve), value, rtol=1e-14)


@pytest.mark.parametrize(
    "functional",
    [
        lk.mean(),
        lk.mean(lambda t: np.minimum(t, 5.001)),
        lk.mean(lambda t: t > 1e6),
        *(lk.mean(lambda t, a=a: (t > a) & (t <= a + 0.1)) for a in (5, 6.3, 17.7, 41)),
        lk.mean(lambda t: np.column_stack([t > 1, np.exp(-t)])),
        lk.restricted_mean(5.001),
        lk.survival_at([1, 6]),
        lk.cumulative_hazard_at(6),
    ],
    ids=repr,
)
def test_what_depends_on_the_leftover_is_refused(functional):
    with pytest.raises(lk.UnidentifiedError, match=r"restricted_mean.*leftover"):
        functional(OPEN)
    with pytest.raises(lk.UnidentifiedError):
        lk.el_test(lk.parse("1, 2+, 3, 5+"), functional.equals(0.5))


def test_hypotheses_can_be_sent_to_other_processes():
    functionals = lk.mean(np.sqrt), lk.mean_residual_life(1, 4), lk.cumulative_hazard_at(3), lk.quantile(0.5)
    for functional in functionals:
        assert pickle.loads(pickle.dumps(functional.equals(1))).functional(CLOSED) == functional(CLOSED)


def test_the_poisson_form_always_leaves_mass_over():
    with pytest.raises(lk.UnidentifiedError):
        lk.el_test(lk.parse("1, 2, 3"), lk.mean().equals(2), form="poisson")


def test_leftover_at_the_last_time_is_the_same_as_an_event_there():
    moved = lk.el_test(lk.parse("1, 2+, 3, 5, 5+, 5+"), lk.mean(leftover="last").equals(3))
    seen = lk.el_test(lk.parse("1, 2+, 3, 5, 5, 5"), lk.mean().equals(3))
    assert moved.statistic == pytest.approx(seen.statistic)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lk.mean(3), "function"),
        (lambda: lk.mean(leftover="first"), "leftover"),
        (lambda: lk.survival_at(np.nan), "NaN"),
        (lambda: lk.restricted_mean("soon"), "tau must be a number"),
        (lambda: lk.mean().equals(np.nan), "NaN"),
        (lambda: lk.mean()(lk.parse("1")), "takes curves"),
        (lambda: lk.mean()(CLOSED, CLOSED), "2 samples"),
        (lambda: lk.mean(lambda t: 1 / (t - 3))(CLOSED), "not finite at time 3"),
        (lambda: lk.mean(lambda t: [t, t**2])(CLOSED), "column_stack"),
        (lambda: lk.mean(lambda t: min(t, 2))(CLOSED), "whole array"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
