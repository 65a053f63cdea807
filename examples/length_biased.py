"""Length-biased sampling: a survey of current cases finds each with a chance proportional to its duration.

A case is followed from a uniform moment in its course, until it ends or is censored. With masses pⱼ at the times tⱼ,
and the mean μ = Σ pⱼ tⱼ, an end at tⱼ has the likelihood pⱼ/μ, and a censoring at tⱼ has (pⱼ + pⱼ₊₁ + …)/μ. This is
the model of Vardi (1989). Kaplan-Meier, which ignores the bias, estimates the wrong distribution.
"""

import jax.numpy as jnp
import numpy as np
from scipy.stats import gamma

import likelihoods as lk

SIZE = 150
rng = np.random.default_rng(0)
truth = gamma(3)
duration = rng.gamma(3 + 1, size=SIZE)  # the length-biased form of the truth
seen_until = duration * rng.random(SIZE) + rng.exponential(6, SIZE)
order = np.minimum(duration, seen_until).argsort()
time, event = np.minimum(duration, seen_until)[order], (duration <= seen_until)[order]


def log_likelihood(p):
    from_here_on = jnp.cumsum(p["mass"][::-1])[::-1]
    return jnp.log(jnp.where(event, p["mass"], from_here_on) / (p["mass"] @ time)).sum()


model = lk.model(
    log_likelihood,
    {"mass": lk.simplex(np.full(SIZE, 1 / SIZE))},
    curve=lambda p: lk.step_curve(time, p["mass"]),
)

print(f"{'':<8}{'truth':>6}{'Kaplan-Meier':>14}{'NPMLE':>7}   95% interval")
for name, functional, true in ("mean", lk.mean(), truth.mean()), ("S(3)", lk.survival_at(3), truth.sf(3)):
    naive, found = lk.wald_interval(lk.censored(time, event), functional), lk.el_interval(model, functional)
    print(f"{name:<8}{true:>6.2f}{naive.estimate:>14.2f}{found.estimate:>7.2f}   {found.low:.2f} to {found.high:.2f}")
