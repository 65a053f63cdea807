"""Remission in the 6-MP leukemia trial (Freireich et al., Blood, 1963): three likelihoods, a test, an interval."""

from pathlib import Path

import jax
import numpy as np

import likelihoods as lk

rows = np.genfromtxt(Path(__file__).with_name("leukemia.csv"), delimiter=",", names=True)
treated, placebo = (lk.censored(arm["time"], arm["event"]) for arm in (rows[rows["group"] == g] for g in (1, 2)))

# Nelson-Aalen is a stationary point of the Poisson likelihood, and an optimiser finds Kaplan-Meier.
gradient = jax.grad(lk.poisson_loglik)(lk.nelson_aalen(treated).hazard, treated)
found = lk.maximize(treated, form="f", solver="lbfgs").curve
print(f"largest gradient at Nelson-Aalen: {abs(gradient).max():.0e}")
print(f"largest gap from L-BFGS to Kaplan-Meier: {abs(found.mass - lk.kaplan_meier(treated).mass).max():.0e}\n")

weeks_in_remission = lk.restricted_mean(23)
for name, arm in ("6-MP", treated), ("placebo", placebo):
    interval = lk.el_interval(arm, weeks_in_remission)
    print(f"{name}: {interval.estimate:.1f} of 23 weeks in remission ({interval.low:.1f} to {interval.high:.1f})")

print("\nCould it be 15 weeks on 6-MP, with 60% still in remission at week 12?")
for form in "f", "binomial", "poisson":
    test = lk.el_test(treated, weeks_in_remission.equals(15), lk.survival_at(12).equals(0.6), form=form)
    print(f"  {form:<8}  statistic {test.statistic:.3f} on {test.df} df, p = {test.pvalue:.3f}")
