"""Timing one case of a job, inside a worker process."""

import json
import resource
import subprocess
import sys
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from statistics import median
from time import perf_counter

import jax
import numpy as np

from benchmarks.job import BATCH
from benchmarks.jobs import JOBS
from benchmarks.rows import Rows

LIMIT = 90
"""Seconds that one case may take, with its repeats."""
FEWEST, FOR_FEWEST = 5, 0.5
"""Warm calls are repeated at least this often, unless they have taken this many seconds."""


def peak_mebibytes(whose: int = resource.RUSAGE_SELF) -> float:
    return resource.getrusage(whose).ru_maxrss / 2 ** (20 if sys.platform == "darwin" else 10)


@cache
def _memory_at_start() -> float:
    return peak_mebibytes()


def timed(call: Callable[[], object]) -> tuple[float, object]:
    start = perf_counter()
    result = call()
    # JAX returns before it has computed, and `block_until_ready` is slow beside the shortest jobs.
    for part in result if isinstance(result, tuple) else (result,):
        np.asarray(part)
    return perf_counter() - start, result


def warm_seconds(call: Callable[[], object], budget: float) -> float:
    times = []
    while sum(times) < budget or (len(times) < FEWEST and sum(times) < FOR_FEWEST):
        times.append(timed(call)[0])
    return median(times)


def _numbers(answer: object) -> list[float]:
    return np.concatenate([np.ravel(part) for part in jax.tree.leaves(answer)], dtype=float).tolist()


@cache
def _compiled(name: str, interface: str) -> Callable:
    def call(columns: dict) -> object:
        return JOBS[name].call(Rows(**columns))

    return jax.jit(jax.vmap(call) if interface == "vmap" else call)


def time_call(name: str, tool: str, file: Path, budget: float) -> dict:
    """Time a plain or transformed call, or a Python peer, on the columns in `file`."""
    job, memory = JOBS[name], _memory_at_start()
    columns, peer = dict(np.load(file)), job.peer(tool)
    if peer:
        call = partial(peer.call, Rows(**columns))
    elif tool == "plain":
        call = partial(job.call, job.given(Rows(**columns)))
    else:
        call = partial(_compiled(name, tool), columns)

    first, answer = timed(call)
    answer = _numbers(jax.tree.map(lambda batch: batch[0], answer) if tool == "vmap" else answer)
    return {
        "first": first,
        "seconds": warm_seconds(call, budget) / (BATCH if tool == "vmap" else 1),
        "mebibytes": peak_mebibytes() - memory,
        "answer": answer,
        "versions": {tool: version(tool)} if peer else {},
    }


def time_command(name: str, file: Path) -> dict:
    """Run the job's command once: every run of it is cold."""
    command = JOBS[name].command
    verb, *options = command.arguments.split()
    line = [sys.executable, "-m", "likelihoods", verb, file, *options, "--json"]
    # It must end before its worker is ended, or it would be left running.
    seconds, printed = timed(partial(subprocess.check_output, line, timeout=LIMIT - 1))
    answer = _numbers(command.answer(json.loads(printed)))
    return {
        "first": seconds,
        "seconds": seconds,
        "mebibytes": peak_mebibytes(resource.RUSAGE_CHILDREN),
        "answer": answer,
    }
