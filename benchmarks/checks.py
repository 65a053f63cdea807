"""Figures that are not the time of a job. Each check runs in a fresh worker, and returns named numbers."""

import subprocess
import sys
import tracemalloc
from collections.abc import Callable
from resource import RUSAGE_CHILDREN
from statistics import median
from time import perf_counter, process_time

import jax
import jax.numpy as jnp
import numpy as np

import likelihoods as lk
from benchmarks.clock import peak_mebibytes
from benchmarks.jobs import dirichlet, information, key
from benchmarks.peers import DRAWS, TIMES
from benchmarks.rows import SEED, Rows, draw, lifetimes, with_support

FIRST_INTERVAL = """
import numpy as np, likelihoods as lk
life, censor = np.random.default_rng(0).exponential([[1], [2]], (2, 200))
lk.el_interval(lk.censored(np.minimum(life, censor), life <= censor), lk.restricted_mean(2))
"""
HEAVY = "matplotlib", "pandas", "polars", "narwhals", "formulaic", "jaxopt", "optax", "optimistix", "scipy.optimize"


def _python(code: str) -> tuple[float, bytes]:
    start = perf_counter()
    printed = subprocess.check_output([sys.executable, "-c", code])
    return perf_counter() - start, printed


def start_up() -> dict[str, float]:
    _, loaded = _python(f"import sys, likelihoods; print(len(sys.modules.keys() & {HEAVY}))")
    imported = peak_mebibytes(RUSAGE_CHILDREN)
    in_turns = [(_python("import jax.numpy")[0], _python(FIRST_INTERVAL)[0]) for _ in range(3)]
    jax_seconds, interval_seconds = map(median, zip(*in_turns, strict=True))
    return {
        "heavy packages": int(loaded),
        "MiB after import": imported,
        "seconds to import jax.numpy": jax_seconds,
        "seconds to a first interval": interval_seconds,
    }


def fresh_lambdas() -> dict[str, float]:
    seen = []
    jax.monitoring.register_event_duration_secs_listener(lambda event, *_, **__: seen.append(event))
    for seed, n in enumerate(np.linspace(50, 500, 200).astype(int)):
        g = lambda t, horizon=1 + seed / 1000: jnp.minimum(t, horizon) ** 2 + 1  # noqa: E731
        float(lk.el_test(lk.censored(*draw(n, seed)), lk.mean(g).equals(1.6)).pvalue)
    return {"compilations": sum(event.endswith("backend_compile_duration") for event in seen)}


def fresh_samples() -> dict[str, float]:
    """S(1) as a user's functional and as the built-in one, on 100 samples that follow a first."""
    first, *later = (lk.censored(*draw(200, seed)) for seed in range(101))
    verbs = {"tests": lambda data, each: lk.el_test(data, each.equals(0.37)), "intervals": lk.el_interval}
    own, figures = lk.functional(lambda curve: curve.survival(1)), {}

    def seconds(verb: Callable[..., object], functional: object, samples: list[lk.CensoredData]) -> float:
        start = process_time()
        for data in samples:
            verb(data, functional)
        return process_time() - start

    figures["seconds to a user's first test"], peak = seconds(verbs["tests"], own, [first]), peak_mebibytes()
    for name, verb in verbs.items():
        figures[f"a user's {name} in built-in ones"] = seconds(verb, own, later) / seconds(
            verb, lk.survival_at(1), later
        )
    figures["MiB kept by fresh samples"] = peak_mebibytes() - peak
    # The same hypothesis through a function that is not linear.
    test, curved = verbs["tests"], lk.functional(lambda curve: curve.survival(1) ** 2 / 0.37)
    test(first, curved)
    ratio = seconds(test, curved, later) / seconds(test, lk.survival_at(1), later)
    return figures | {"a user's curved tests in built-in ones": ratio}


def proportional_odds() -> dict[str, float]:
    """A user's NPMLE with a jump at each event, warm, in gradients of its own log likelihood."""
    return {f"gradients for proportional odds, n = {n:,}": _odds_in_gradients(n) for n in (10**4, 10**5, 10**6)}


def _odds_in_gradients(n: int) -> float:
    rng = np.random.default_rng(SEED)
    x = rng.normal(size=(n, 5))
    life, follow_up = np.exp(rng.logistic(size=n) - x @ np.linspace(-0.5, 0.5, 5)), rng.exponential(4, n)
    time, event = np.minimum(life, follow_up), life <= follow_up
    passed = np.searchsorted(np.sort(time[event]), time, side="right")

    def log_likelihood(p):
        risk = x @ p["beta"]
        odds = jnp.append(0, p["jumps"].cumsum())[passed] * jnp.exp(risk)
        return jnp.log(p["jumps"]).sum() + risk @ event - (1 + event) @ jnp.log1p(odds)

    def seconds(job: Callable[[], object], calls: int) -> float:
        start = process_time()
        for _ in range(calls):
            jax.block_until_ready(job())
        return (process_time() - start) / calls

    start = {"beta": jnp.zeros(5), "jumps": jnp.full(event.sum(), 1 / event.sum())}
    gradient, domains = jax.jit(jax.grad(log_likelihood)), start | {"jumps": lk.positive(start["jumps"])}
    ratios = [
        seconds(lambda: lk.maximize(lk.model(log_likelihood, domains)), 1) / seconds(lambda: gradient(start), 20)
        for _ in range(1 + max(1, 300_000 // n))
    ]
    return float(np.median(ratios[1:]))  # the first round compiles


def many_calls() -> dict[str, float]:
    """Each call has new rows, a new size and a new function. The first thousand fill the caches."""
    peaks = []
    for index, n in enumerate(np.random.default_rng(SEED).integers(50, 2_000, 10_000)):
        data, horizon = lk.censored(*draw(n, index)), 0.5 + index / 1e5
        minimum = jnp.minimum if index % 3 == 0 else np.minimum
        mean = lk.mean(lambda t, minimum=minimum, horizon=horizon: minimum(t, horizon))
        lk.el_interval(data, mean) if index % 10 == 0 else lk.el_test(data, mean.equals(-np.expm1(-horizon)))
        peaks.append(peak_mebibytes())
    return {"MiB grown": peaks[-1] - peaks[1_000]}


def lbfgs_accuracy() -> dict[str, float]:
    data, grid = lk.censored(*draw(100_000)), np.linspace(0, 10, 1000)
    exact = dict.fromkeys(("f", "binomial", "joint"), lk.kaplan_meier(data).survival(grid)) | {
        "poisson": lk.nelson_aalen(data).survival(grid),
        "subsurvival": lk.empirical_subsurvival(data).uncensored(grid),
    }
    errors = [lk.maximize(data, form=form, solver="lbfgs").curves[0].survival(grid) - exact[form] for form in exact]
    return {"L-BFGS error": float(np.abs(errors).max())}


def memory_of_draws() -> dict[str, float]:
    posterior = dirichlet(Rows(**lifetimes(1_000, SEED)))
    posterior.sample(key(), TIMES, 1)  # so that imports are not counted
    tracemalloc.start()
    size = posterior.sample(key(), TIMES, DRAWS).nbytes
    return {"peak over draws": tracemalloc.get_traced_memory()[1] / size}


def refusal() -> dict[str, float]:
    rows, start = Rows(**with_support(10**6, SEED)), perf_counter()
    try:
        information(rows)
    except ValueError:
        return {"seconds to refuse": perf_counter() - start}
    return {"seconds to refuse": np.inf}


CHECKS = {
    check.__name__: check
    for check in (
        start_up,
        fresh_lambdas,
        fresh_samples,
        proportional_odds,
        many_calls,
        lbfgs_accuracy,
        memory_of_draws,
        refusal,
    )
}
