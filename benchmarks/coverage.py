"""How often 95% intervals and bands cover the truth.

python -m benchmarks.coverage [REPLICATES]
"""

import sys
from collections import Counter
from collections.abc import Callable

import jax
import numpy as np

import likelihoods as lk
from benchmarks.rows import draw

SIZES = 20, 50, 200
RESAMPLES = 99
STRETCH = 1.5
"""The first of two samples has all of its times multiplied by this."""

# Each functional, with its true value and its number of samples.
TARGETS = {
    "S(1)": (lk.survival_at(1), np.exp(-1), 1),
    "median": (lk.quantile(0.5), np.log(2), 1),
    "restricted mean to 1.5": (lk.restricted_mean(1.5), -np.expm1(-1.5), 1),
    "ratio of restricted means to 1": (
        lk.ratio(lk.restricted_mean(1)),
        STRETCH * np.expm1(-1 / STRETCH) / np.expm1(-1),
        2,
    ),
}
ENTRIES = {
    "entering from 0 to 1": lambda rng, shape: rng.uniform(0, 1, shape),
    "one entering 0.5 before the rest": lambda rng, shape: 0.5 * (np.indices(shape)[1] > 0),
    "one entering 0.1 before the rest": lambda rng, shape: 0.1 * (np.indices(shape)[1] > 0),
    "three entering 0.5 before the rest": lambda rng, shape: 0.5 * (np.indices(shape)[1] > 2),
}


def interval_covers(method: str, name: str) -> Callable:
    functional, truth, _ = TARGETS[name]
    if (method, name) == ("Wald", "median"):
        # A median has no gradient. Its Wald interval is the times at which S(t) may be one half.
        functional, truth = lk.survival_at(truth), 0.5

    def covers(key: jax.Array, time: jax.Array, event: jax.Array) -> tuple[jax.Array, jax.Array]:
        stretches = [STRETCH, 1][-len(time) :]
        samples = [lk.censored(t * stretch, e) for t, e, stretch in zip(time, event, stretches, strict=True)]
        if method == "Wald":
            interval = lk.wald_interval(samples, functional)
        else:
            calibration = lk.bootstrap(key, RESAMPLES) if method == "calibrated EL" else None
            interval = lk.el_interval(samples, functional, calibration=calibration)
        return (interval.low <= truth) & (truth <= interval.high), interval.status

    return covers


def intervals(method: str, name: str, n: int, replicates: int) -> tuple[np.ndarray, np.ndarray]:
    covers, rows = interval_covers(method, name), draw((replicates, TARGETS[name][2], n), seed=n)
    keys = jax.random.split(jax.random.key(n), replicates)
    if method == "calibrated EL":  # only resampling repays the compiling
        return jax.jit(lambda *each: jax.lax.map(lambda one: covers(*one), each))(keys, *rows)
    return one_by_one(covers, keys, *rows)


def one_by_one(covers: Callable, *columns: np.ndarray) -> np.ndarray:
    def answer(*row: np.ndarray) -> tuple[bool, lk.Status]:
        try:
            return covers(*row)
        except lk.UnidentifiedError:
            return False, lk.Status.UNIDENTIFIED

    return np.transpose(list(map(answer, *columns)))


def band_covers(key: jax.Array, time: np.ndarray, event: np.ndarray, entry: np.ndarray | None = None) -> tuple:
    band = lk.el_band(lk.censored(time, event, entry=entry), key=key)
    # The truth falls between the band's steps, so it must be inside at both ends of each.
    steps = np.append(band.time, band.end) - (0 if entry is None else entry.min())
    return ((np.exp(-steps[:-1]) <= band.high) & (band.low <= np.exp(-steps[1:]))).all(), band.status


def point_covers(_: jax.Array, time: np.ndarray, event: np.ndarray, entry: np.ndarray) -> tuple:
    limits = lk.el_pointwise(lk.censored(time, event, entry=entry), times=1.0)
    return limits.low <= np.exp(entry.min() - 1) <= limits.high, limits.status


def curves(covers: Callable, n: int, replicates: int, entries: Callable | None = None) -> np.ndarray:
    keys, (time, event) = jax.random.split(jax.random.key(n), replicates), draw((replicates, n), seed=n)
    if entries is None:
        return one_by_one(covers, keys, time, event)
    entry = entries(np.random.default_rng(0), time.shape)
    return one_by_one(covers, keys, entry + time, event, entry)


def cell(covered: np.ndarray, statuses: np.ndarray) -> str:
    """The coverage in percent among the answers, its Monte Carlo error, and the count of each other status."""
    covered, statuses = np.asarray(covered), np.asarray(statuses)
    answers = covered[statuses == lk.Status.OK]
    others = Counter(lk.Status(status).name.lower() for status in statuses[statuses != lk.Status.OK])
    counts = "".join(f", {count} {status}" for status, count in others.items())
    if len(answers) == 0:
        return f"none{counts}"
    share = answers.mean()
    return f"{100 * share:.1f} ± {100 * np.sqrt(share * (1 - share) / len(answers)):.1f}{counts}"


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 2000
    print("| target | method |", *(f"n = {n} |" for n in SIZES), "\n|---|---|---|---|---|")
    for target in TARGETS:
        for way in "EL", "calibrated EL", "Wald":
            print(f"| {target} | {way} |", *(f"{cell(*intervals(way, target, n, count))} |" for n in SIZES), flush=True)
    print("| the curve | EL band |", *(f"{cell(*curves(band_covers, n, count))} |" for n in SIZES), flush=True)
    for how, entries in ENTRIES.items():
        for target, way, covers in ("the curve", "EL band", band_covers), ("S(1)", "EL", point_covers):
            cells = (f"{cell(*curves(covers, n, count, entries))} |" for n in SIZES)
            print(f"| {target}, {how} | {way} |", *cells, flush=True)
