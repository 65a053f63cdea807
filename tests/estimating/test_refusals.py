import subprocess
import sys

import jax
import numpy as np
import pytest

import likelihoods as lk
from tests.estimating.models import exponential, location, mean_and_variance, sample
from tests.samples import leukemia

DATA = sample(30, 0)


def columns(*functions):
    return lambda t, theta: np.column_stack([function(t, theta) + 0 * t for function in functions])


@pytest.mark.parametrize(
    ("g", "start", "message"),
    [
        (lambda t, x: t - x[0] - x[1], [0, 0], r"theta\[0\] and theta\[1\] are not identified"),
        (lambda t, x: mean_and_variance(t, x[::2]), [0, 0, 1], r"^theta\[1\] is not identified"),
        (lambda t, x: mean_and_variance(t, [x[0], x[1] * x[2]]), [1, 1, 2], r"^theta\[1\] and theta\[2\] are not"),
        (lambda t, x: mean_and_variance(t, [x[0] + x[1], 1.0]), [0, 0], r"theta\[0\] and theta\[1\] are not"),
        (lambda t, x: t - 1, 0.0, "theta is not identified"),
        (columns(lambda t, x: t - x[0], lambda t, x: t - x[1]), [0, 1], "same at every event time"),
        (columns(lambda t, x: t - x[0], lambda t, x: x[1] - 2 * x[0]), [0, 1], "same at every event time"),
    ],
)
def test_unidentified_parameters_are_named(g, start, message):
    with pytest.raises(lk.UnidentifiedError, match=message):
        lk.el_estimate(DATA, g, start)


@pytest.mark.parametrize("start", [-5.0, 0.7, DATA.event_times[3], 100.0])
@pytest.mark.parametrize(
    "g",
    [
        lambda t, theta: (t <= theta) - 0.5,
        lambda t, theta: t - theta + 0.1 * np.sign(t - theta),
        columns(location, lambda t, theta: (t <= theta) - 0.6),
    ],
)
def test_a_step_in_theta_is_refused(g, start):
    with pytest.raises(ValueError, match="g is not smooth in theta"):
        lk.el_estimate(DATA, g, start)


def test_the_parameter_with_the_step_is_named():
    with pytest.raises(ValueError, match=r"not smooth in theta\[1\]"):
        lk.el_estimate(DATA, columns(lambda t, x: t - x[0], lambda t, x: (t <= x[1]) - 0.5), [1, 1])


def test_a_smoothed_step_is_accepted():
    fit = lk.el_estimate(lk.censored([1, 2, 3, 4, 9]), lambda t, theta: np.tanh(5 * (t - theta)), 2.7)
    assert fit.estimate == pytest.approx(3, abs=1e-6)


def test_equations_with_no_root_are_refused():
    with pytest.raises(ValueError, match="solution"):
        lk.el_estimate(DATA, lambda t, theta: t - 0.5 + theta**2, 1.0)


def test_a_local_maximum_is_reported_once_a_test_finds_a_better_one():
    time = np.arange(1.0, 20)

    def g(t, theta):  # the equations hold exactly in a well that is too narrow for the scan to see
        well = np.exp(-((theta - 100) ** 2))
        return (1 - well) * exponential(t, theta) + well * np.column_stack([t - 10, t**2 - np.mean(time**2)])

    with pytest.raises(lk.ConvergenceError, match="only a local maximum"):
        lk.el_estimate(lk.censored(time), g, 1.0).test(100)


def test_leftover_mass_is_refused_unless_placed():
    with pytest.raises(lk.UnidentifiedError, match='leftover="last"'):
        lk.el_estimate(leukemia(), location, 10.0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: lk.el_estimate(DATA, location, np.inf), "start must be one or more finite"),
        (lambda fit: lk.el_estimate(DATA, location, []), "start must be one or more finite"),
        (lambda fit: lk.el_estimate(DATA, 3, 1.0), "g must be a function of times and parameters"),
        (lambda fit: lk.el_estimate(DATA, [location] * 2, 1.0), "one for each sample"),
        (lambda fit: lk.el_estimate(DATA, lambda t, x: t - np.log(x), -1.0), "g is not finite"),
        (lambda fit: fit.test(1.0), "value has length 1"),
        (lambda fit: fit.test([1, 1], [0, 0]), "distinct positions"),
        (lambda fit: fit.interval(), "position of 1 of the 2"),
        (lambda fit: fit.interval(0.9), "positions from 0 to 1"),
        (lambda fit: fit.interval(0, 95), "level must be"),
        (lambda fit: fit.profile(0, [1, np.nan]), "grid is missing"),
        (lambda fit: fit.region(vertices=2), "vertices must be"),
        (lambda fit: fit.region(vertices=3).contains([1, 2, 3]), "must be a pair"),
        (lambda fit: lk.el_interval(fit, lk.survival_at(1)), "make it a parameter"),
        (lambda fit: lk.el_test(fit, lk.quantile(0.5).equals(1)), "make it a parameter"),
        (lambda fit: lk.el_test(fit, lk.parameter("mean").equals(1)), "no parameter 'mean'"),
        (lambda fit: lk.el_test(fit, lk.parameter("theta").equals(1), form="poisson"), "leave out `form`"),
        (lambda fit: lk.el_region(DATA, lk.mean()), "for two numbers"),
        (lambda fit: lk.el_region(DATA, [lk.mean(), lk.mean(lambda t: 2 * t)]), "do not vary separately"),
        (lambda fit: lk.el_region(DATA, [lk.mean(), lk.quantile(0.5)]), "quantile"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(lk.el_estimate(DATA, mean_and_variance, [1, 1]))


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda x: lk.el_estimate(DATA, location, x), "start"),
        (lambda x: lk.el_estimate(DATA, lambda t, theta: x * t - theta, 1.0), "g"),
        (lambda x: lk.el_estimate(lk.censored(x * DATA.time), location, 1.0), "data"),
        (lambda x: lk.el_estimate(DATA, location, 1.0).test(x), "value"),
        (lambda x: lk.el_test(lk.el_estimate(DATA, location, 1.0), lk.parameter("theta").equals(x)), "values"),
        (lambda x: lk.el_interval(lk.el_estimate(DATA, location, 1.0), lk.parameter("theta"), x), "values"),
        (lambda x: lk.el_interval(lk.el_estimate(DATA, location, 1.0), x * lk.parameter("theta")), "functionals"),
        (lambda x: lk.el_profile(DATA, lk.mean(), [x]), "grid"),
        (lambda x: lk.el_profile(DATA, lk.restricted_mean(x)), "functionals"),
        (lambda x: lk.el_region(DATA, [lk.mean(), lk.survival_at(x)]), "functionals"),
        (lambda x: lk.el_region(DATA, [lk.mean(), lk.survival_at(1)], x), "level"),
    ],
)
def test_traced_input_is_refused_by_name(call, name):
    with pytest.raises(ValueError, match=f"with traced {name} does not work"):
        jax.eval_shape(call, 0.5)


def test_importing_does_not_load_scipys_optimisers():
    code = "import sys, likelihoods; sys.exit('scipy.optimize' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_samples_that_start_apart_may_not_share_a_parameter():
    samples = [lk.censored([1, 2, 5, 6, 7]), lk.censored([4, 5, 6, 8], entry=[3] * 4)]
    for g, start in (lambda t, m: t - m, 1.0), ([lambda t, m: t - m[0], lambda t, m: t - m.sum()], [1.0, 1.0]):
        with pytest.raises(lk.UnidentifiedError, match=r"given_survival_past\(3\)"):
            lk.el_estimate(samples, g, start)
    apart = lk.el_estimate(samples, [lambda t, m: t - m[0], lambda t, m: t - m[1]], [1.0, 1.0])
    assert apart.estimate == pytest.approx([4.2, 5.75])
