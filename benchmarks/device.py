"""Check answers and time batches on whatever device JAX has, beside the same machine's CPU."""

import multiprocessing
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from operator import attrgetter
from os import environ
from pathlib import Path
from typing import NamedTuple

import jax
import joblib
import numpy as np

import likelihoods as lk
from benchmarks.clock import timed, warm_seconds
from benchmarks.jobs import JOBS, dirichlet, ends, jax_prior, key, mean_replicate
from benchmarks.report import number, table
from benchmarks.rows import SEED, Rows, lifetimes

SHAPES = (100, 100), (100, 10_000), (10_000, 100), (1_000_000, 1)
"""The rows of a data set, and the data sets of a batch."""
CHECKED, TOLERANCE, BUDGET = 3, 1e-7, 0.2
"""How many of a batch are compared with plain calls, the relative difference allowed, and the seconds of repeats."""


class Batch(NamedTuple):
    call: Callable[[], object]
    """Its answers have the batch on their first axis."""
    expected: Callable[[], list]
    """The first few, by another route."""
    tolerance: float = TOLERANCE


def mapped(name: str, n: int, size: int) -> Batch:
    job = JOBS[name]
    members = [job.source(n, SEED + index) for index in range(size)]
    columns = {column: np.stack([member[column] for member in members]) for column in members[0]}
    call = jax.jit(jax.vmap(lambda columns: job.call(Rows(**columns))))
    return Batch(partial(call, columns), lambda: [job.call(Rows(**member)) for member in members[:CHECKED]])


def draws(n: int, size: int) -> Batch:
    """Plain calls draw other numbers, so the mean of the draws must be within five standard errors of its own."""
    columns, times = lifetimes(n, SEED), np.array([0.5, 1.0, 2.0])
    posterior = dirichlet(Rows(**columns), jax_prior)
    mean, error = posterior.mean(times), np.sqrt(posterior.variance(times) / size)

    @jax.jit
    def deviations(key, columns):
        return (dirichlet(Rows(**columns), jax_prior).sample(key, times, size).mean(0, keepdims=True) - mean) / error

    return Batch(partial(deviations, key(), columns), lambda: [0 * times], tolerance=5)


def study(n: int, size: int) -> Batch:
    """It has 100 replicates for each member of a batch."""
    replicate = partial(mean_replicate, n)
    return Batch(
        lambda: lk.simulate(replicate, key(), 100 * size).results,
        lambda: [replicate(jax.random.fold_in(key(), index)) for index in range(CHECKED)],
    )


MAPPED = "kaplan_meier", "el_test.hazard", "el_test.mean", "el_interval.mean", "cox", "parametric.weibull"
BATCHES = {name: partial(mapped, name) for name in MAPPED} | {"posterior.sample": draws, "simulate": study}

_made: dict[tuple[int, int], Batch] = {}
"""A worker's batches, which stay compiled between its two tasks."""


def _difference(found: np.ndarray, expected: np.ndarray) -> float:
    """Relative, or absolute for numbers below one. It is NaN where only one of the two refused a data set."""
    errors = abs(found - expected) / np.maximum(abs(expected), 1)
    return float(errors[~(np.isnan(found) & np.isnan(expected))].max())


def _matrix(answers: object, count: int) -> np.ndarray:
    return np.hstack([np.reshape(part, (count, -1)) for part in jax.tree.leaves(answers)])


def _cold(name: str, shapes: Sequence[tuple[int, int]]) -> list[dict]:
    found = []
    jax.block_until_ready(key())  # starting the device is no part of a call
    for shape in shapes:
        batch = _made[shape] = BATCHES[name](*shape)
        seconds, answers = timed(batch.call)
        answers = _matrix(answers, len(jax.tree.leaves(answers)[0]))
        expected = np.vstack([_matrix(each, 1) for each in batch.expected()])
        error = _difference(answers[: len(expected)], expected)
        found.append({"cold": seconds, "answers": answers, "error": error, "right": error <= batch.tolerance})
    return found


def _warm() -> list[float]:
    return [warm_seconds(batch.call, BUDGET) for batch in _made.values()]


def _known_error() -> float:
    """Traced calls on the 6-MP trial, against R's survival 3.5.3 and emplik 1.3.2."""
    rows = np.genfromtxt(Path(__file__).parents[1] / "examples/leukemia.csv", delimiter=",", names=True)
    control, capped = rows["group"] == 2, lk.restricted_mean(23)

    @jax.jit
    def found(time, event):
        both, arms = lk.censored(time, event), [lk.censored(time[own], event[own]) for own in (~control, control)]
        x = 1.0 * control[:, None]
        return [
            lk.kaplan_meier(arms[0]).survival(np.array([6, 10, 23])),
            lk.logrank_test(arms).statistic,
            lk.el_test(arms[0], capped.equals(15), support="events").statistic,
            ends(lk.el_interval(arms[0], capped, support="events")),
            attrgetter("coef", "standard_error")(lk.cox(both, x)),
            attrgetter("coef", "scale")(lk.parametric(both, "weibull", x)),
        ]

    curve, tests = [0.8571428571, 0.7529411765, 0.4481792717], [16.79294099, 3.06594249, 14.64109184, 20.51695184]
    regressions = [1.5721251488, 0.4123967177, 3.515686946, -1.267334585, 0.732194403]
    return _difference(_matrix(found(rows["time"], rows["event"]), 1), np.array(curve + tests + regressions))


def _devices() -> tuple[str, str]:
    return jax.default_backend(), f"{jax.local_device_count()} × {jax.local_devices()[0].device_kind}"


def _worker(platform: str | None) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start, (platform,))


def _start(platform: str | None) -> None:
    environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # several workers share a card
    jax.config.update("jax_enable_compilation_cache", False)
    if platform:
        jax.config.update("jax_platforms", platform)


def _measure(platform: str | None, names: Sequence[str], shapes: Sequence[tuple[int, int]]) -> Iterator[dict]:
    """Jobs compile side by side, with two cores each, and are then timed one at a time."""
    width = max(1, joblib.cpu_count() // 2)
    for start in range(0, len(names), width):
        with ExitStack() as stack:
            workers = {name: stack.enter_context(_worker(platform)) for name in names[start : start + width]}
            futures: list[Future] = [worker.submit(_cold, name, shapes) for name, worker in workers.items()]
            for worker, cases in zip(workers.values(), [each.result() for each in futures], strict=True):
                for case, seconds in zip(cases, worker.submit(_warm).result(), strict=True):
                    yield case | {"warm": seconds}


def main(arguments: Sequence[str] | None = None) -> bool:
    """Whether every answer was right."""
    parser = ArgumentParser("python -m benchmarks.device", description=__doc__)
    parser.add_argument(
        "jobs", nargs="*", metavar="JOB", help=f"of {', '.join(BATCHES)} (default: all, and R's values)"
    )
    parser.add_argument(
        "--shape", nargs=2, type=int, action="append", metavar=("ROWS", "BATCH"), help="may be repeated"
    )
    options = parser.parse_args(arguments)
    if unknown := set(options.jobs) - set(BATCHES):
        parser.error(f"no job is named {unknown.pop()!r}: --help lists them")
    names, shapes = options.jobs or list(BATCHES), list(dict.fromkeys(map(tuple, options.shape or SHAPES)))

    with _worker(None) as worker:
        platform, devices = worker.submit(_devices).result()
        print(f"{devices} and {joblib.cpu_count()} cores, with JAX {jax.__version__}", flush=True)
        known = 0.0 if options.jobs else worker.submit(_known_error).result()
    if not options.jobs:
        print(f"Difference from R's values for the 6-MP trial: {known:.0e}", flush=True)
    runs = {platform: list(_measure(None, names, shapes))}
    if platform != "cpu":
        runs["cpu"] = list(_measure("cpu", names, shapes))

    header = ["job", "n", "batch", *(f"{each} {what}" for each in runs for what in ("cold s", "warm ms"))]
    header += ["from plain calls", *(["from the CPU", "times faster"] if len(runs) > 1 else []), "right"]
    rows, verdicts = [], []
    for (name, shape), *cases in zip(
        [(name, shape) for name in names for shape in shapes], *runs.values(), strict=True
    ):
        own, cpu = cases[0], cases[-1]
        apart = _difference(own["answers"], cpu["answers"])
        verdicts.append(apart <= TOLERANCE and all(case["right"] for case in cases))
        figures = [figure for case in cases for figure in (case["cold"], 1e3 * case["warm"])] + [own["error"]]
        figures += [apart, cpu["warm"] / own["warm"]] if len(runs) > 1 else []
        rows.append(
            [f"`{name}`", *map("{:,}".format, shape), *map(number, figures), "yes" if verdicts[-1] else "**no**"]
        )
    print(table(header, rows, range(1, len(header) - 1)))
    return known <= TOLERANCE and all(verdicts)


if __name__ == "__main__":
    sys.exit(not main())
