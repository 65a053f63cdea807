"""Seeded curved hypotheses that are read off a known curve, so each is feasible and its statistic has a bound.

python -m tests.curved_problems 1000
"""

import sys
from collections import Counter

import numpy as np

import likelihoods as lk
from tests.independent import Model

EVENT_TIMES = (3, 6, 15, 60)
"""Only a few numbers of event times, since each compiles anew."""


def sample(rng, size):
    """Tied and censored rows with events at 1, 2, ..., `size`, and someone left at the end."""
    events = 1 + rng.poisson(rng.choice([0, 0.5, 3]), size)
    censored = rng.poisson(rng.choice([0.1, 1, 4]), size) + (np.arange(size) == size - 1)
    time = np.arange(1.0, size + 1)
    return lk.censored(np.r_[time, time + 0.5], np.arange(2 * size) < size, weights=np.r_[events, censored])


def spread(tau):
    first, second = lk.restricted_mean(tau), lk.mean(lambda t: np.minimum(t, tau) ** 2)
    return lk.functional(lambda curve: second(curve) - first(curve) ** 2)


def hypothesis(kind, model, a, b):
    """Constraints that `model` meets."""
    hazard, survival = lk.cumulative_hazard_at(b).equals(model.cumulative_hazard(b)), model.survival(b)
    area = lk.restricted_mean(b + 0.5).equals(model.restricted_mean(b + 0.5))
    variance = model.mean(lambda t: np.minimum(t, b + 0.5) ** 2) - model.restricted_mean(b + 0.5) ** 2
    return [
        [hazard, lk.survival_at(b).equals(survival)],
        [hazard, lk.survival_at(a).equals(model.survival(a)), area],
        [spread(b + 0.5).equals(variance), area],
        [hazard, lk.log_survival_integral(lambda t: t <= b).equals(np.log(survival))],
    ][kind]


def run(seed, sizes=EVENT_TIMES, kinds=4):
    """What is wrong with the answer to a problem, or `None`, and the solver's steps."""
    rng = np.random.default_rng(seed)
    size, kind = rng.choice(sizes), rng.integers(kinds)
    data, form = sample(rng, size), "poisson" if kind in (1, 2) and rng.random() < 0.4 else "f"
    model = Model(data, form)
    best = model.at(model.start).log_likelihood()
    change = rng.normal(0, 0.5) + rng.normal(0, rng.choice([0.02, 0.3, 1]), size)
    change[rng.integers(size)] += rng.choice([0, 0, 3])
    bound = 2 * (best - model.at(model.start + change).log_likelihood())
    b = rng.integers(3, size + 1)
    try:
        test = lk.el_test(data, *hypothesis(kind, model, rng.integers(1, b), b), form=form)
    except lk.ConvergenceError:
        return "unconverged", 0
    if not test.feasible:
        return "infeasible", test.fit.steps
    return "local maximum" if test.statistic > bound * (1 + 1e-7) + 1e-7 else None, test.fit.steps


if __name__ == "__main__":
    faults, steps = zip(*map(run, range(int(sys.argv[1]))), strict=True)
    print("steps: median {:g}, 99th percentile {:g}, most {:g}".format(*np.percentile(steps, [50, 99, 100])))
    print("faults:", dict(Counter(filter(None, faults))), {seed: fault for seed, fault in enumerate(faults) if fault})
