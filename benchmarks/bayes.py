"""Posteriors, warm and from raw arrays to the answer, beside Kaplan-Meier and plain samplers.

python -m benchmarks.bayes
"""

import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np

import likelihoods as lk
from benchmarks.harness import Timing, draw, heading, report, time_python

KEY = jax.random.key(0)
CONCENTRATION = 8.0
DRAWS = 10_000
TIMES = np.linspace(0.05, 5.0, 100)


def prior(t: np.ndarray) -> np.ndarray:
    return np.exp(-t)


def moments(n: int) -> None:
    time, event = draw(n)
    peer = time_python(lambda: lk.kaplan_meier(lk.censored(time, event)).survival(TIMES))
    for name, survival in (("NumPy", prior), ("jax.numpy", lambda t: jnp.exp(-t))):

        def job(survival=survival):
            posterior = lk.dirichlet_posterior(lk.censored(time, event), survival, CONCENTRATION)
            return posterior.mean(TIMES), posterior.variance(TIMES)

        report(f"mean and variance, prior in {name}", n, time_python(job), "kaplan_meier", peer, same_job=False)


def every_ratio(time: np.ndarray, event: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The Beta parameters at each distinct time, and the positions of `TIMES` among them."""
    grid = np.union1d(time[time <= TIMES[-1]], TIMES)
    events = np.isin(grid, time[event])
    at_risk = len(time) - np.sort(time).searchsorted(grid)
    mass = CONCENTRATION * prior(np.r_[0, grid])
    return mass[1:] + at_risk - events, events - np.diff(mass), grid.searchsorted(TIMES)


def draws(n: int) -> None:
    """The answers are the means of the draws in the first half of follow-up, which differ by sampling error."""
    time, event = draw(n)

    def ours():
        posterior = lk.dirichlet_posterior(lk.censored(time, event), prior, CONCENTRATION)
        return posterior.sample(KEY, TIMES, DRAWS)

    def in_numpy():
        a, b, columns = every_ratio(time, event)
        return np.random.default_rng(0).beta(a, b, (DRAWS, len(a))).cumprod(axis=1)[:, columns]

    def summary(timing: Timing) -> Timing:
        return Timing(timing.milliseconds, timing.answer.reshape(DRAWS, -1).mean(axis=0)[:50])

    report("10,000 draws at 100 times", n, summary(time_python(ours)), "NumPy", summary(time_python(in_numpy)))

    a, b, _ = every_ratio(time, event)
    few = DRAWS // 100
    posterior = lk.dirichlet_posterior(lk.censored(time, event), prior, CONCENTRATION)
    in_jax = time_python(lambda: jax.random.beta(KEY, a, b, (few, len(a))).block_until_ready())
    few_of_ours = time_python(lambda: posterior.sample(KEY, TIMES, few))
    report(f"{few} draws at 100 times", n, few_of_ours, "jax.random.beta", in_jax, same_job=False)

    tracemalloc.start()
    size = ours().nbytes
    print(f"\nThe draws take {size / 1e6:.1f} MB, and the peak is {tracemalloc.get_traced_memory()[1] / 1e6:.1f} MB.")


if __name__ == "__main__":
    heading()
    moments(1_000_000)
    draws(1000)
