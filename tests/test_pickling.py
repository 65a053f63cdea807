"""Whatever a public function returns can be pickled, and works afterwards."""

import inspect
import pickle
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats

import likelihoods as lk
from tests.test_tabular import DATA, DOSE, OTHER, examples

CAUSES = lk.competing_risks([1, 2, 2, 3, 4], [1, 1, 2, 0, 2])
ROWS = DOSE | {"site": list("abbaababba")}


def again(value):
    return pickle.loads(pickle.dumps(value))


def test_every_result_and_sample_comes_back_whole():
    for name, result in examples().items():
        copy = again(result)
        assert type(copy) is type(result), name
        assert copy.to_frame().equals(result.to_frame()), name
        if jax.tree.leaves(result)[0] is not result:
            np.testing.assert_equal(jax.tree.leaves(copy), jax.tree.leaves(result), name)


def test_every_functional_comes_back_with_its_lambda():
    power, curves = 2, [lk.kaplan_meier(DATA), lk.kaplan_meier(OTHER)]
    arguments = {
        "g": lambda t: (t < 15) * t**power,
        "fn": lambda curve: curve.survival(9) ** power,
        "functional": lk.mean(lambda t: t**power),
        **{"t": 3, "tau": 4, "age": 2, "q": 0.5, "false_positive_rate": 0.5, "cause": 1},
    }
    makers = [getattr(lk, name) for name in lk.__all__ if inspect.isfunction(getattr(lk, name))]
    makers = [each for each in makers if inspect.signature(each).return_annotation is lk.Functional]
    assert len(makers) > 15
    for maker in makers:
        names = inspect.signature(maker).parameters
        if {"name", "which"} & set(names):  # of a model's parameters, which subjects and models' regions cover
            continue
        made = maker(**{name: arguments[name] for name in names if name in arguments})
        on = [lk.aalen_johansen(CAUSES)] if "cause" in names else curves[: 1 if made.accepts(1) else 2]
        assert again(made)(*on) == again(made.at_least(0)).functional(*on) == made(*on), maker


def subjects():
    fit = lk.cox(DATA, DOSE)
    return [lk.subject(fit, [0]), lk.subject(fit, [2])], lk.coefficient("dose").equals(0)


def predictions(fit):
    return [fit.hazard([0, 9, np.inf], [1]), fit.quantile(0.5, [1]), fit.interval(0).low]


USES = {
    "estimate": (lambda: lk.el_estimate(DATA, lambda t, mu: t - mu, 15.0), lambda fit: fit.interval().low),
    "region of an estimate": (
        lambda: lk.el_estimate(DATA, lambda t, p: np.c_[t - p[0], t**2 - p[1]], [15, 400]).region(vertices=3),
        lambda region: region.contains([[21, 570], [1, 1]]),
    ),
    "region": (
        lambda: lk.el_region(DATA, [lk.mean(lambda t: t**2), lk.survival_at(10)], vertices=3),
        lambda region: region.contains([[570, 0.7], [30, 0.9]]),
    ),
    "prior": (lambda: lk.dirichlet_posterior(DATA, lambda t: np.exp(-t / 9), 1.0), lambda law: law.mean([7, 50])),
    "SciPy prior": (lambda: lk.gamma_posterior(DATA, scipy.stats.expon(0, 9), 1.0), lambda law: law.mean([7, 50])),
    "lattice prior": (lambda: lk.dirichlet_posterior(DATA, scipy.stats.geom(0.1), 1.0), lambda law: law.mean(50)),
    "objective": (lambda: lk.objective(DATA, penalty=lambda c: c.hazard.sum()), lambda loss: loss(loss.flat_start)),
    "formula": (
        lambda: lk.cox(DATA, ROWS, formula="center(np.log1p(dose)) + C(site)"),
        lambda fit: [fit.curve({"dose": 1, "site": "b"}).survival(9), fit.test().pvalue],
    ),
    "subjects": (subjects, lambda both: lk.el_test(*both).statistic),
    "ordering": (lk.stochastically_larger, lambda order: lk.maximize([OTHER, DATA], order).log_likelihood),
    "failure time": (lambda: lk.rank_regression(DATA, DOSE), lambda fit: fit.test().statistic),
    **{
        name: (partial(lk.parametric, DATA, family, DOSE), predictions)
        for name, family in {
            **{name: name for name in ["exponential", "weibull", "lognormal", "loglogistic"]},
            "piecewise": lk.piecewise_exponential([10]),
            "own hazard": lk.own_hazard(lambda t, p, x: t * jax.nn.softplus(p[0] + p[1] * x[0]), [-3, 0]),
        }.items()
    },
}


@pytest.mark.parametrize("name", USES)
def test_methods_work_afterwards(name):
    make, use = USES[name]
    made = make()
    np.testing.assert_equal(use(again(again(made))), use(made))


def test_a_fit_whose_function_has_changed_keeps_its_numbers_and_says_so():
    shape, scale, link = 1.0, np.ones(1), jnp.exp
    fit = lk.parametric(DATA, lk.own_hazard(lambda t, p: link(p * scale)[0] * t**shape, [-3]))
    expected, scale, shape = fit.survival(9), 2 * scale, 2 * shape
    assert again(fit).survival(9) == expected  # arrays and scalars go along with the fit
    link = jnp.cosh
    assert str(again(fit)) == str(fit)
    with pytest.raises(ValueError, match="changed between the fit and its unpickling"):
        again(fit).survival(9)
