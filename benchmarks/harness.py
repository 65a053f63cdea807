"""Timing a job beside a peer, in one run, with the answers compared."""

import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np

BUDGET = 1.0
"""Seconds to spend on repeating one job."""


@dataclass
class Timing:
    milliseconds: float
    answer: np.ndarray


def draw(shape: int | tuple[int, ...], seed: int = 2027) -> tuple[np.ndarray, np.ndarray]:
    """Exp(1) lifetimes, censored by exponential times with mean 2."""
    rng = np.random.default_rng(seed)
    life, censor = rng.exponential(1.0, shape), rng.exponential(2.0, shape)
    return np.minimum(life, censor), life <= censor


def time_python(job: Callable[[], object]) -> Timing:
    """The median time of warm calls."""
    answer, times = np.ravel(job()), []
    while len(times) < 5 or sum(times) < BUDGET:
        start = perf_counter()
        job()
        times.append(perf_counter() - start)
    return Timing(1e3 * median(times), answer)


def time_r(call: str, **columns: np.ndarray) -> Timing:
    """The median time of an R expression in `columns`, or NaN if R or its package is missing or too slow."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        np.savetxt(path, np.column_stack([*columns.values()]), "%.17g", ",", header=",".join(columns), comments="")
        command = ["Rscript", str(Path(__file__).with_name("time.R")), str(path), call, str(BUDGET)]
        try:
            printed = subprocess.run(command, capture_output=True, text=True, timeout=400, check=True).stdout
        except (OSError, subprocess.SubprocessError):
            return Timing(np.nan, np.array([np.nan]))
    milliseconds, *answer = map(float, printed.splitlines()[-1].replace("NA", "nan").split())
    return Timing(milliseconds, np.array(answer))


def heading() -> None:
    print("| job | n | ms | peer | peer's ms | times faster | answers differ by |\n|---|--:|--:|---|--:|--:|--:|")


def report(job: str, n: int, ours: Timing, peer: str, theirs: Timing, *, same_job: bool = True) -> None:
    """Print one row of a Markdown table."""
    gap = f"{np.max(abs(ours.answer - theirs.answer) / abs(ours.answer)):.0e}" if same_job else "another job"
    times = (
        _round(value) for value in (ours.milliseconds, theirs.milliseconds, theirs.milliseconds / ours.milliseconds)
    )
    print("| {} | {:,} | {} | {peer} | {} | {} | {gap} |".format(job, n, *times, peer=peer, gap=gap), flush=True)


def _round(value: float) -> str:
    return f"{float(f'{value:.3g}'):,g}"
