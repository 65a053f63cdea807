"""Remission in the 6-MP leukemia trial: Kaplan-Meier, the EL interval and a Dirichlet posterior, side by side."""

from pathlib import Path

import jax
import numpy as np

import likelihoods as lk

rows = np.genfromtxt(Path(__file__).with_name("leukemia.csv"), delimiter=",", names=True)
arms = [lk.censored(arm["time"], arm["event"]) for arm in (rows[rows["group"] == g] for g in (1, 2))]

# Both arms get the same prior: remission lasts 15 weeks on average, a belief worth two patients.
posteriors = [lk.dirichlet_posterior(arm, lambda t: np.exp(-t / 15), 2.0) for arm in arms]

weeks_in_remission = lk.restricted_mean(23)
questions = {
    "6-MP: S(10)": lk.survival_at(10).of(0),
    "6-MP: S(20)": lk.survival_at(20).of(0),
    "6-MP: weeks of 23": weeks_in_remission.of(0),
    "placebo: S(10)": lk.survival_at(10).of(1),
    "placebo: S(20)": lk.survival_at(20).of(1),
    "placebo: weeks of 23": weeks_in_remission.of(1),
    "weeks gained": lk.difference(weeks_in_remission),
    "P(6-MP lasts longer)": lk.outliving(),
}

key = jax.random.key(0)
print(f"{'':22}{'Kaplan-Meier':>12}{'95% EL interval':>19}{'posterior mean':>17}{'95% credible':>19}")
for name, functional in questions.items():
    interval = lk.el_interval(arms, functional)
    posterior = lk.posterior_of(posteriors, functional, key=key)
    low, high = posterior.credible_interval()
    print(
        f"{name:22}{interval.estimate:12.2f}{interval.low:10.2f} to {interval.high:5.2f}"
        f"{posterior.mean:17.2f}{low:10.2f} to {high:5.2f}"
    )

gain = lk.posterior_of(posteriors, lk.difference(weeks_in_remission), key=key)
print(f"\nposterior chance that 6-MP gains more than 4 weeks: {gain.probability_above(4):.2f}")
