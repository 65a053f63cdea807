"""What each way of calling the library costs, cold and warm, and how much it compiles and allocates.

python -m benchmarks.interfaces
"""

import subprocess
import sys
from time import perf_counter

import jax
import jax.numpy as jnp
import numpy as np

import likelihoods as lk
from benchmarks.harness import draw, time_python

FRESH = "import likelihoods as lk; from benchmarks.harness import draw; "
PROCESSES = {
    "`import jax.numpy`": ["-c", "import jax.numpy"],
    "import, and a first `el_interval`": ["-c", FRESH + "lk.el_interval(lk.censored(*draw(200)), lk.survival_at(1))"],
    "`likelihoods test` on the leukemia trial": [
        *("-m", "likelihoods", "test", "examples/leukemia.csv", "--group", "group", "--survival", "10", "0.5")
    ],
    "`likelihoods fit` on it": ["-m", "likelihoods", "fit", "examples/leukemia.csv", "--group", "group"],
}


def statistic(time: np.ndarray, event: np.ndarray) -> jax.Array:
    return lk.el_test(lk.censored(time, event), lk.restricted_mean(2).equals(1 - np.exp(-2))).statistic


def low_end(time: np.ndarray, event: np.ndarray) -> jax.Array:
    return lk.el_interval(lk.censored(time, event), lk.restricted_mean(2)).low


def calls() -> None:
    print("| job | call | n | first call, s | warm, ms for each data set |\n|---|---|--:|--:|--:|")
    for name, job in ("`el_test`", statistic), ("`el_interval`", low_end):
        ways = [("plain", job, 1), ("`jit`", jax.jit(job), 1)]
        for n in 200, 100_000:
            for way, call, batch in ways + [("`jit(vmap)` of 1,000", jax.jit(jax.vmap(job)), 1000)] * (n == 200):
                rows = draw(n if batch == 1 else (batch, n))
                start = perf_counter()
                np.asarray(call(*rows))
                cold = perf_counter() - start
                warm = time_python(lambda call=call, rows=rows: np.asarray(call(*rows))).milliseconds
                print(f"| {name} | {way} | {n:,} | {cold:.3f} | {warm / batch:.3g} |")


def optimiser() -> None:
    print('\n| `solver="lbfgs"`, n = 100,000 | steps | warm, ms | largest error in survival |\n|---|--:|--:|--:|')
    data = lk.censored(*draw(100_000))
    observed, grid = lk.empirical_subsurvival(data), np.linspace(0, 10, 1000)
    exact = {"poisson": lk.nelson_aalen(data).survival(grid), "subsurvival": observed.uncensored(grid)}
    for form in "f", "poisson", "binomial", "joint", "subsurvival":
        fit = lk.maximize(data, form=form, solver="lbfgs")
        warm = time_python(lambda form=form: lk.maximize(data, form=form, solver="lbfgs").steps).milliseconds
        error = abs(fit.curves[0].survival(grid) - exact.get(form, lk.kaplan_meier(data).survival(grid))).max()
        print(f"| {form} | {fit.steps} | {warm:.0f} | {error:.0e} |")


def processes() -> None:
    print("\n| fresh process | s |\n|---|--:|")
    for name, arguments in PROCESSES.items():
        timing = time_python(lambda a=arguments: subprocess.check_output([sys.executable, *a]))
        print(f"| {name} | {timing.milliseconds / 1e3:.2f} |")


def compilations() -> None:
    seen = []
    jax.monitoring.register_event_duration_secs_listener(lambda name, *_, **__: seen.append(name))
    for seed, n in enumerate(np.linspace(50, 500, 200).astype(int)):
        g = lambda t, horizon=1 + seed / 1000: jnp.minimum(t, horizon) ** 2 + 1  # noqa: E731
        float(lk.el_test(lk.censored(*draw(n, seed)), lk.mean(g).equals(1.6)).pvalue)
    count = sum(name.endswith("backend_compile_duration") for name in seen)
    print(f"\n200 data sets of 50 to 500 rows, each with a fresh `jax.numpy` lambda: {count} compilations")


def memory() -> None:
    test = "lk.el_test(lk.censored(*draw(10**6)), lk.restricted_mean(2).equals(0.865), lk.survival_at(1).equals(0.368))"
    peak = "; print(*(line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line))"
    kibibytes = int(subprocess.check_output([sys.executable, "-c", FRESH + test + peak]))
    print(f"Peak memory of a process that tests two means on a million rows: {kibibytes / 1024:.0f} MiB")


if __name__ == "__main__":
    compilations()
    memory()
    print()
    calls()
    optimiser()
    processes()
