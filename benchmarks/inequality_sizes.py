"""How often tests of inequalities, of stochastic order, and of equal curves, reject at their least favourable null.

python -m benchmarks.inequality_sizes REPLICATES [PATTERN]
"""

import re
import sys
from contextlib import suppress
from functools import partial

import jax
import numpy as np

import likelihoods as lk
from likelihoods.inference import chi_bar

LEVELS = np.array([0.05, 0.01])


def sample(rng, size, coarsen=lambda time: time):
    life, censor = coarsen(rng.exponential(1.0, size)), coarsen(rng.exponential(2.0, size))
    return lk.censored(np.minimum(life, censor), life <= censor)


def floors(count, size, rng):
    times = np.linspace(0, 1, count + 1)[1:]
    return lk.el_test(sample(rng, size), lk.survival_at(times).at_least(np.exp(-times)))


def entered(rng, size, lone=False):
    """Entries are spread from 0 to 1; or one is at 0 and the rest at 0.5."""
    entry = 0.5 * (np.arange(size) > 0) if lone else rng.uniform(0, 1, size)
    stay = sample(rng, size)
    return lk.censored(entry + stay.time, stay.event, entry=entry)


def many(hypothesis, times, size, rng):
    """The bounds are at `times` fixed times until S is a quarter, or with `None` at the event times until then."""
    data, end = sample(rng, size), np.log(4)
    at = data.event_times[data.event_times < end] if times is None else -np.log(np.linspace(1, 0.25, times + 1)[1:])
    return hypothesis(data, at, rng)


def above(data, at, rng):
    return lk.el_test(data, lk.survival_at(at).at_least(np.exp(-at)))


def below(data, at, rng):
    return lk.el_test(data, lk.survival_at(at).at_most(np.exp(-at)))


def above_another(data, at, rng):
    return lk.el_test([data, sample(rng, len(data.time))], lk.difference(lk.survival_at(at)).at_least(0))


def hazards_below(data, at, rng):
    edges = np.append(0, at)
    hazards = lk.hazard_integral(lambda t: (edges[:-1] < t[:, None]) & (t[:, None] <= edges[1:]))
    return lk.el_test(data, hazards.at_most(np.diff(edges)))


def range_of_survival(size, rng):
    return lk.el_test(sample(rng, size), lk.survival_at(1).at_least(np.exp(-1)), lk.survival_at(1).at_most(0.8))


def order(sizes, rng, **options):
    return lk.el_test([sample(rng, size, **options) for size in sizes], lk.stochastically_larger())


def curves(verb, makers, sizes, rng):
    samples = [make(rng, size) for make, size in zip(makers, sizes, strict=True)]
    return verb(samples, key=jax.random.key(rng.integers(2**31)), resamples=199)


CASES = {
    "1 bound, n = 200": partial(floors, 1, 200),
    "3 bounds, n = 50": partial(floors, 3, 50),
    "3 bounds, n = 200": partial(floors, 3, 200),
    "5 bounds, n = 200": partial(floors, 5, 200),
    "a range, n = 200": partial(range_of_survival, 200),
    "10 floors, n = 200": partial(many, above, 10, 200),
    "25 floors, n = 40": partial(many, above, 25, 40),
    "25 ceilings, n = 40": partial(many, below, 25, 40),
    "a floor at each event, n = 40": partial(many, above, None, 40),
    "a difference at each event of one sample, 40 and 40": partial(many, above_another, None, 40),
    "a ceiling on each jump of the hazard, n = 40": partial(many, hazards_below, None, 40),
    "order, 20 and 20": partial(order, (20, 20)),
    "order, 200 and 200": partial(order, (200, 200)),
    "order, 20 and 200": partial(order, (20, 200)),
    "order, 200 and 20": partial(order, (200, 20)),
    "order, 200 and 200, in quarters": partial(order, (200, 200), coarsen=lambda time: np.ceil(4 * time)),
    "order, 200 and 200, half at once": partial(order, (200, 200), coarsen=lambda time: time.clip(0.7, 1.2)),
}
PAIRS = {
    "20 and 20": ((sample, sample), (20, 20)),
    "10 and 200": ((sample, sample), (10, 200)),
    "200 and 200": ((sample, sample), (200, 200)),
    "50 and 50, entering from 0 to 1": ((entered, entered), (50, 50)),
    "100 and 100, of whom one enters long before the rest": ((sample, partial(entered, lone=True)), (100, 100)),
}
for verb in lk.el_supremum_test, lk.el_integral_test:
    CASES |= {f"{verb.__name__}, {name}": partial(curves, verb, *pair) for name, pair in PAIRS.items()}


def row(name, replicates):
    pvalues = []
    for seed in range(replicates):
        with suppress(lk.UnidentifiedError, lk.ConvergenceError):
            pvalues.append(CASES[name](np.random.default_rng(seed)).pvalue)
    sizes = np.mean(np.array(pvalues)[:, None] <= LEVELS, axis=0)
    return f"| {name} | {sizes[0]:.3f} | {sizes[1]:.3f} | {replicates - len(pvalues)} |"


if __name__ == "__main__":
    chi_bar.POINTS = 2**7  # enough for a size, and the weights would otherwise take nearly all the time
    for name in CASES:
        if re.search("".join(sys.argv[2:]), name):
            print(row(name, int(sys.argv[1])), flush=True)
