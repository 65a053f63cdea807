"""Inference on whole curves, warm and from raw arrays to the answer, beside its peers.

python -m benchmarks.bands
"""

import tracemalloc
from collections.abc import Callable

import jax
import numpy as np

import likelihoods as lk
from benchmarks.harness import draw, heading, report, time_python, time_r

KEY = jax.random.key(0)
RESAMPLES = 1000
FORMULA = "survival::Surv(rows$time, rows$event) ~ rows$group"
"""survELtest looks for a formula's columns globally, where time.R keeps them as `rows`."""


def groups(n: int) -> np.ndarray:
    """Rows take turns. survELtest uses the labels as indices, so they count from one."""
    return 1 + np.arange(n) % 2


def two_samples(time: np.ndarray, event: np.ndarray) -> list[lk.CensoredData]:
    return [lk.censored(time[group::2], event[group::2]) for group in (0, 1)]


def supremum_test(n: int) -> None:
    time, event = draw(n)
    end = min(time[0::2].max(), time[1::2].max())  # survELtest would go on past a sample's follow-up
    ours = time_python(lambda: lk.el_supremum_test(two_samples(time, event), key=KEY, resamples=RESAMPLES).statistic)
    call = f"survELtest::supELtest({FORMULA}, t2 = {end}, nboot = {RESAMPLES})$teststat"
    report("`el_supremum_test`", n, ours, "`supELtest`", time_r(call, time=time, event=event, group=groups(n)))


def logrank_test(n: int) -> None:
    time, event = draw(n)
    time = time.round(6)  # R ties times that agree to 1e-8
    ours = time_python(lambda: lk.logrank_test(two_samples(time, event)).statistic)
    theirs = time_r(f"survival::survdiff({FORMULA})$chisq", time=time, event=event, group=groups(n))
    report("`logrank_test`", n, ours, "`survdiff`", theirs)


def peak_mebibytes(job: Callable[[], object]) -> float:
    tracemalloc.start()
    job()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 2**20


def growth(n: int) -> None:
    time, event = draw(n)
    jobs = {
        "el_pointwise": lambda: lk.el_pointwise(lk.censored(time, event)).low,
        "el_band": lambda: lk.el_band(lk.censored(time, event), key=KEY).low,
    }
    if n <= 100_000:
        jobs["el_supremum_test"] = lambda: (
            lk.el_supremum_test(two_samples(time, event), key=KEY, resamples=RESAMPLES).statistic
        )
    for name, job in jobs.items():
        print(f"| `{name}` | {n:,} | {time_python(job).milliseconds:,.1f} | {peak_mebibytes(job):.1f} |", flush=True)


if __name__ == "__main__":
    heading()
    for size in (100, 1_000):
        supremum_test(size)
    for size in (1_000, 100_000):
        logrank_test(size)
    print("\n| job | n | ms | peak MiB allocated |\n|---|--:|--:|--:|")
    for size in (200, 1_000, 10_000, 100_000, 1_000_000):
        growth(size)
