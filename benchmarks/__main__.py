"""Time the library's functions beside their peers, and keep the measurements for a report."""

import os
import platform
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from importlib.metadata import version
from pathlib import Path
from statistics import median
from time import perf_counter

from benchmarks.checks import CHECKS
from benchmarks.job import INTERFACES
from benchmarks.jobs import JOBS
from benchmarks.measurements import Measurements
from benchmarks.report import number, rankings, target_table, write_page
from benchmarks.runner import Runner, worker

HERE = Path(__file__).parent
CONFIRMATIONS = 5


def main(arguments: Sequence[str] | None = None) -> None:
    parser = _parser()
    options = parser.parse_args(arguments)
    everything = [*JOBS, *CHECKS]
    for pattern in options.jobs:
        if not any(fnmatchcase(name, pattern) for name in everything):
            parser.error(f"no job matches {pattern!r}: --help lists them")
    narrowed = options.sizes or options.interfaces
    patterns = options.jobs or ([] if options.report else JOBS if narrowed else everything)

    found = Measurements(options.file)
    with Runner() as runner:
        for name in everything:
            if any(fnmatchcase(name, pattern) for pattern in patterns):
                start = perf_counter()
                _run_job(runner, name, options, found) if name in JOBS else _run_check(name, found)
                print(f"{name} took {perf_counter() - start:.1f} s", flush=True)
                found.machine = _machine()
                found.save()
        if patterns is everything:
            _confirm_worst_growth(runner, found)
    print(rankings(found))
    if options.report:
        if not found.cases:
            parser.error(f"{options.file} has no measurements: run the jobs first")
        from benchmarks.plot import plot  # only a report needs matplotlib

        plot(found, options.page.with_suffix(".png"))
        write_page(found, options.page)
    if options.report or not (options.jobs or narrowed):
        print(f"\n{target_table(found)}")


def _run_job(runner: Runner, name: str, options: Namespace, found: Measurements) -> None:
    job, chosen = JOBS[name], options.interfaces or [*INTERFACES, "peers"]
    # Peers come straight after the plain call, since a machine's speed drifts.
    for tool in ("plain", *(peer.name for peer in job.peers), *INTERFACES[1:]):
        cases = [(n, tied) for n, tied in job.cases(tool) if not options.sizes or n in options.sizes]
        if cases and ("peers" if job.peer(tool) else tool) in chosen:
            for each in runner.measure(name, tool, cases):
                found.cases[each.case] = each
                outcome = each.fault or f"{number(1e3 * each.seconds)} ms, first {number(1e3 * each.first)}"
                print(f"  {name}, {tool}, {each.place}: {outcome}", flush=True)


def _confirm_worst_growth(runner: Runner, found: Measurements) -> None:
    """The worst of hundreds of ratios is mostly luck, so time it afresh, until the worst is one that has been."""
    confirmed = set()
    while (worst := found.growths("seconds")[0][1]).case not in confirmed:
        confirmed.add(worst.case)
        cases = [(worst.n // 10, False), (worst.n, False)]
        runs = [list(runner.measure(worst.job, worst.tool, cases)) for _ in range(CONFIRMATIONS)]
        for repeats in zip(*runs, strict=True):
            case = repeats[0].case
            found.cases[case] = replace(found.cases[case], seconds=median(each.seconds for each in repeats))
        print(f"  {worst.job}, {worst.tool}, {worst.place}: timed again", flush=True)
    found.save()


def _run_check(name: str, found: Measurements) -> None:
    with worker() as call:
        figures = call(CHECKS[name])
    found.figures |= figures
    print(f"  {name}:", ", ".join(f"{what} {number(value)}" for what, value in figures.items()))


def _machine() -> str:
    about = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", about.read_text()) if about.exists() else None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    software = f"Python {platform.python_version()}, JAX {version('jax')} and NumPy {version('numpy')}"
    return f"{cores} cores of {model[1] if model else platform.machine()}, with {software}"


def _parser() -> ArgumentParser:
    listing = f"jobs: {', '.join(JOBS)}. checks: {', '.join(CHECKS)}."
    parser = ArgumentParser("python -m benchmarks", description=__doc__, epilog=listing)
    add = parser.add_argument
    add("jobs", nargs="*", metavar="JOB", help="jobs or checks, by name or by a pattern such as 'cox*' (default: all)")
    add("--sizes", nargs="+", type=int, metavar="N", help="only these of each job's sizes")
    add("--interfaces", nargs="+", choices=[*INTERFACES, "peers"], help="only these")
    add("--report", action="store_true", help="rewrite the page and its plot, after running only the jobs named")
    add("--file", type=Path, default=HERE / "measurements.json", help="where the measurements are kept")
    add("--page", type=Path, default=HERE.parent / "docs/speed.md", help="the page to rewrite")
    return parser


if __name__ == "__main__":
    main()
