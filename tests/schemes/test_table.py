"""The manual's table of functions and schemes is what the library does."""

import re
from pathlib import Path

import jax
import numpy as np
import pytest

import likelihoods as lk

TIME, CAUSE = np.arange(1.0, 13), np.tile([1, 2, 0], 4)
SCHEMES = [
    lk.censored(TIME, CAUSE > 0),
    lk.censored(TIME, CAUSE > 0, entry=TIME // 3),
    lk.interval_censored(TIME - (CAUSE == 2), np.where(CAUSE > 0, TIME, np.inf)),
    lk.competing_risks(TIME, CAUSE),
]
KEY, MEAN, SMALL = jax.random.key(0), lk.restricted_mean(9), np.full(8, 0.1)


def prior(t):
    return np.exp(-t / 9)


CALLS = {
    "risk_table": lk.risk_table,
    "kaplan_meier": lk.kaplan_meier,
    "nelson_aalen": lk.nelson_aalen,
    "censoring_distribution": lk.censoring_distribution,
    "empirical_subsurvival": lk.empirical_subsurvival,
    "aalen_johansen": lk.aalen_johansen,
    "f_form_loglik": lambda data: lk.f_form_loglik(SMALL, data),
    "poisson_loglik": lambda data: lk.poisson_loglik(SMALL, data),
    "binomial_loglik": lambda data: lk.binomial_loglik(SMALL, data),
    "joint_loglik": lambda data: lk.joint_loglik((SMALL, SMALL[:4]), data),
    "continuous_loglik": lambda data: lk.continuous_loglik(lambda t: t, data),
    "subsurvival_loglik": lambda data: lk.subsurvival_loglik(
        (SMALL / 2, SMALL[: 8 if data is SCHEMES[3] else 4] / 2), data
    ),
    "objective": lk.objective,
    "maximize": lambda data: lk.maximize(data, MEAN.equals(6)),
    "el_test": lambda data: lk.el_test(data, MEAN.equals(6)),
    "el_interval": lambda data: lk.el_interval(data, MEAN),
    "wald_interval": lambda data: lk.wald_interval(data, MEAN),
    "el_estimate": lambda data: lk.el_estimate(data, lambda t, theta: np.minimum(t, 9) - theta, 6.0),
    "el_profile": lambda data: lk.el_profile(data, MEAN, [6]),
    "el_region": lambda data: lk.el_region(data, [MEAN, lk.survival_at(3)], vertices=4),
    "stochastically_larger": lambda data: lk.el_test([data, data], lk.stochastically_larger()),
    "el_pointwise": lk.el_pointwise,
    "el_band": lambda data: lk.el_band(data, key=KEY, resamples=19),
    "el_supremum_test": lambda data: lk.el_supremum_test([data, data], key=KEY, resamples=19),
    "el_integral_test": lambda data: lk.el_integral_test([data, data], key=KEY, resamples=19),
    "logrank_test": lambda data: lk.logrank_test([data, data]),
    "partial_loglik": lambda data: lk.partial_loglik(TIME % 5, data),
    "cox": lambda data: lk.cox(data, TIME % 5),
    "parametric": lambda data: lk.parametric(data, "weibull", **{"cause": 1} if data is SCHEMES[3] else {}),
    "buckley_james": lambda data: lk.buckley_james(data, TIME % 5),
    "case_weighted": lambda data: lk.case_weighted(data, TIME % 5),
    "rank_regression": lambda data: lk.rank_regression(data, TIME % 5),
    "dirichlet_posterior": lambda data: lk.dirichlet_posterior(data, prior, 1.0),
    "beta_stacy_posterior": lambda data: lk.beta_stacy_posterior(data, prior, 1.0),
    "gamma_posterior": lambda data: lk.gamma_posterior(data, prior, 1.0),
    "beta_posterior": lambda data: lk.beta_posterior(data, TIME, np.full(12, 0.1), 1.0),
}

PAGE = (Path(__file__).parents[2] / "docs" / "schemes.md").read_text(encoding="utf-8")
ROWS = [line.strip("| ").split(" | ") for line in PAGE.split("\n## ")[1].splitlines() if line.startswith("| `")]
TABLE = {function: cells for functions, *cells in ROWS for function in re.findall(r"`(\w+)`", functions)}


@pytest.mark.parametrize("function", CALLS)
def test_a_function_takes_a_scheme_or_refuses_it_by_name(function):
    for data, cell in zip(SCHEMES, TABLE[function], strict=True):
        if cell == "no":
            with pytest.raises(ValueError, match=f"{function}.* does not take ({data.scheme} data|delayed entry)"):
                CALLS[function](data)
        else:
            assert getattr(CALLS[function](data), "converged", True)
