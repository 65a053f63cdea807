"""A semiparametric cure model: some subjects never fail, and the rest have proportional hazards.

Treatment changes the log odds of a cure, and the hazard of those who are not cured, whose baseline has a jump at each
event. Whoever outlives the last event counts as cured: without that convention the cure and the tail are confounded.
"""

import jax.numpy as jnp
import numpy as np
from jax.nn import sigmoid

import likelihoods as lk

SIZE = 300
TRUTH = {"cure_intercept": -1.0, "cure_effect": 1.0, "log_hazard_ratio": -0.5}
rng = np.random.default_rng(0)
treated = rng.integers(2, size=SIZE)
cured = rng.logistic(size=SIZE) < TRUTH["cure_intercept"] + TRUTH["cure_effect"] * treated
life = np.where(cured, np.inf, rng.exponential(np.exp(-TRUTH["log_hazard_ratio"] * treated)) ** 0.5)
follow_up = rng.uniform(0, 8, SIZE)
time, event = np.minimum(life, follow_up), life <= follow_up
passed = np.searchsorted(np.sort(time[event]), time, side="right")  # the number of events up to each time
in_tail = time > time[event].max()


def cure(p, treated):
    return sigmoid(p["cure_intercept"] + p["cure_effect"] * treated)


def log_likelihood(p):
    ratio = jnp.exp(p["log_hazard_ratio"] * treated)
    waiting = (1 - cure(p, treated)) * jnp.exp(-jnp.append(0, p["jumps"].cumsum())[passed] * ratio) * ~in_tail
    return jnp.log(p["jumps"]).sum() + jnp.log(jnp.where(event, waiting * ratio, cure(p, treated) + waiting)).sum()


model = lk.model(log_likelihood, dict.fromkeys(TRUTH, 0.0) | {"jumps": lk.positive(np.full(event.sum(), 0.01))})

print(f"{'':<18}{'truth':>6}{'NPMLE':>7}   95% interval")
for name, functional, true in [
    ("log hazard ratio", lk.parameter("log_hazard_ratio"), TRUTH["log_hazard_ratio"]),
    ("cured if treated", lk.parameter(lambda p: cure(p, 1)), cure(TRUTH, 1)),
]:
    found = lk.el_interval(model, functional)
    print(f"{name:<18}{true:>6.2f}{found.estimate:>7.2f}   {found.low:.2f} to {found.high:.2f}")

print("\nDoes treatment cure?", lk.el_test(model, lk.parameter("cure_effect").equals(0)), sep="\n")
