"""How often tests of inequalities and of stochastic order reject at their least favourable null.

python -m benchmarks.inequality_sizes 4000
"""

import sys
from functools import partial

import numpy as np

import likelihoods as lk

LEVELS = np.array([0.05, 0.01])


def sample(rng, size, coarsen=lambda time: time):
    life, censor = coarsen(rng.exponential(1.0, size)), coarsen(rng.exponential(2.0, size))
    return lk.censored(np.minimum(life, censor), life <= censor)


def floors(count, size, rng):
    times = np.linspace(0, 1, count + 1)[1:]
    return lk.el_test(sample(rng, size), lk.survival_at(times).at_least(np.exp(-times)))


def range_of_survival(size, rng):
    return lk.el_test(sample(rng, size), lk.survival_at(1).at_least(np.exp(-1)), lk.survival_at(1).at_most(0.8))


def order(sizes, rng, **options):
    return lk.el_test([sample(rng, size, **options) for size in sizes], lk.stochastically_larger())


CASES = {
    "1 bound, n = 200": partial(floors, 1, 200),
    "3 bounds, n = 50": partial(floors, 3, 50),
    "3 bounds, n = 200": partial(floors, 3, 200),
    "5 bounds, n = 200": partial(floors, 5, 200),
    "a range, n = 200": partial(range_of_survival, 200),
    "order, 20 and 20": partial(order, (20, 20)),
    "order, 200 and 200": partial(order, (200, 200)),
    "order, 20 and 200": partial(order, (20, 200)),
    "order, 200 and 20": partial(order, (200, 20)),
    "order, 200 and 200, in quarters": partial(order, (200, 200), coarsen=lambda time: np.ceil(4 * time)),
    "order, 200 and 200, half at once": partial(order, (200, 200), coarsen=lambda time: time.clip(0.7, 1.2)),
}

if __name__ == "__main__":
    for name, run in CASES.items():
        tests = [run(np.random.default_rng(seed)) for seed in range(int(sys.argv[1]))]
        sizes = np.mean([test.pvalue < LEVELS for test in tests], axis=0)
        print(f"| {name} | {sizes[0]:.3f} | {sizes[1]:.3f} |", flush=True)
