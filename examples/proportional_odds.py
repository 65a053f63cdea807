"""Proportional odds: the odds of failing by t are A(t) exp(βᵀx), for an unknown baseline A.

No partial likelihood removes A, so the NPMLE gives it a jump at each event, as a nuisance parameter. An event has the
likelihood ΔA(t) exp(βᵀx) S(t)², and a censoring has S(t) = 1/(1 + A(t) exp(βᵀx)).
"""

import jax.numpy as jnp
import numpy as np

import likelihoods as lk

SIZE, BETA = 1000, np.array([1.0, -0.5])
rng = np.random.default_rng(0)
x = np.column_stack([rng.integers(2, size=SIZE), rng.normal(size=SIZE)])
life, follow_up = np.exp(rng.logistic(size=SIZE) - x @ BETA), rng.exponential(4, SIZE)  # so A(t) = t
time, event = np.minimum(life, follow_up), life <= follow_up
event_times = np.sort(time[event])
passed = np.searchsorted(event_times, time, side="right")  # the number of events up to each time


def log_likelihood(p):
    risk = x @ p["beta"]
    odds = jnp.append(0, p["jumps"].cumsum())[passed] * jnp.exp(risk)
    return jnp.log(p["jumps"]).sum() + risk @ event - (1 + event) @ jnp.log1p(odds)


def baseline(p):
    survival = 1 / (1 + jnp.append(0, p["jumps"].cumsum()))
    return lk.step_curve(event_times, -jnp.diff(survival))


model = lk.model(
    log_likelihood, {"beta": np.zeros(2), "jumps": lk.positive(np.full(event.sum(), 0.01))}, curve=baseline
)

print(f"{event.sum()} jumps and {len(BETA)} coefficients\n\n{'':<15}{'truth':>6}{'NPMLE':>7}   95% interval")
for name, functional, true in [
    ("odds ratio", lk.parameter(lambda p: jnp.exp(p["beta"][0])), np.exp(BETA[0])),
    ("baseline S(1)", lk.survival_at(1), 0.5),
]:
    found = lk.el_interval(model, functional)
    print(f"{name:<15}{true:>6.2f}{found.estimate:>7.2f}   {found.low:.2f} to {found.high:.2f}")
