"""Seeded small problems, judged against dense grids of θ with EM inside, which use no code of the library's.

`python -m tests.estimating.grids 0 400` counts the faults of each kind among that range of seeds.
"""

import sys
import time
from collections import Counter

import numpy as np
from scipy.stats import chi2

import likelihoods as lk

CUTOFF = chi2.isf(0.05, 1)
TIME, SQUARE, POSITIVE, SKEW = range(4)
FAMILIES = {
    "exponential": (lambda t, m: [t - m, t**2 - 2 * m**2], [TIME]),
    "poisson": (lambda t, m: [t - m, (t - m) ** 2 - m], [TIME]),
    "symmetric": (lambda t, m: [t - m, (t - m) ** 3], [TIME]),
    "kinked": (lambda t, m: [t - m, abs(t - m) - 0.55 * m], [TIME]),
    "variance": (lambda t, m, v: [t - m, (t - m) ** 2 - v], [TIME, SQUARE]),
    "gamma": (lambda t, a, s: [t - a * s, t**2 - a * (a + 1) * s**2], [POSITIVE, POSITIVE]),
    "gamma, 3 moments": (lambda t, a, s: [t - a * s, t**2 - a * (a + 1) * s**2, s * (a - 1) / t - 1], [POSITIVE] * 2),
    "no skew": (lambda t, m, v: [t - m, (t - m) ** 2 - v, (t - m) ** 3], [TIME, SQUARE]),
    "deviation": (lambda t, m, d: [t - m, abs(t - m) - d], [TIME, POSITIVE]),
    "skewness": (lambda t, m, v, k: [t - m, (t - m) ** 2 - v, (t - m) ** 3 - k * v**1.5], [TIME, SQUARE, SKEW]),
}


def problem(seed):
    """A family's name, and a sample of 8 to 60 rows that may be tied or censored, whose last time is an event."""
    rng = np.random.default_rng(seed)
    size = round(8 * 7.5 ** rng.random())
    life = rng.gamma(shape := rng.choice([1.5, 3.0, 8.0]), 4 / shape, size)
    censor = rng.exponential(rng.choice([12.0, 1e9]), size)
    times = np.minimum(life, censor)
    times = np.ceil(times) if rng.random() < 0.3 else times
    return list(FAMILIES)[seed % len(FAMILIES)], times, (life <= censor) | (times == times.max())


def statistics(times, event, equations, thetas):
    """An upper bound on the statistic at each row of `thetas`, which is `inf` unless EM ends on a feasible curve."""
    support, events = np.unique(times[event], return_counts=True)
    later = 1.0 * (support > times[~event][:, None])
    with np.errstate(all="ignore"):
        g = np.stack(np.broadcast_arrays(*equations(support, *thetas.T[:, :, None])), axis=-1)
        g /= abs(g).max(axis=1, keepdims=True)
        found = np.full(len(thetas), np.inf)
        kept = np.flatnonzero(((g.min(axis=1) < 0) & (g.max(axis=1) > 0)).all(axis=1))

        def weights(mass):
            return events + mass * ((1 / (mass @ later.T)) @ later)

        def log_likelihood(mass):
            return np.log(mass) @ events + np.log(mass @ later.T).sum(axis=-1)

        free = np.full(len(support), 1 / len(support))
        for _ in range(300):
            free = weights(free) / len(times)
        g, mass, scale = g[kept], np.tile(free, (len(kept), 1)), np.ones((len(kept), len(support)))
        for step in range(150):  # a damped Newton step in the dual for each E step
            w = weights(mass / mass.sum(axis=1, keepdims=True)) if step > 8 else weights(free)
            gradient = ((w / scale)[:, None] @ g)[:, 0]
            hessian = (g * (w / scale**2)[..., None]).mT @ g + 1e-30 * np.eye(g.shape[-1])
            move = (g @ np.linalg.solve(hessian * (1 + 1e-13 * np.eye(g.shape[-1])), gradient[..., None]))[..., 0]
            scale = scale + move / np.maximum(1, (-move / scale).max(axis=1, keepdims=True) / 0.7)
            before, mass = mass, w / scale / len(times)
            total = mass.sum(axis=1)
            met = (abs((mass[:, None] @ g)[:, 0]).max(axis=1) < 1e-9) & (abs(total - 1) < 1e-6)
            found[kept[met]] = 2 * (log_likelihood(free) - log_likelihood(mass[met] / total[met, None]))
            going = (scale.max(axis=1) < 1e7) & ((step < 10) | (abs(mass / before - 1).max(axis=1) > 1e-10))
            kept, g, mass, scale = kept[going], g[going], mass[going], scale[going]
            if not len(kept):
                break
    return found


def axis(kind, times, count):
    span = np.ptp(times)
    if kind in (TIME, SKEW):
        return np.linspace(*((times.min(), times.max()) if kind == TIME else (-4, 5)), count)
    return np.geomspace(*((span**2 / 1000, span**2 / 4) if kind == SQUARE else (0.02, 100)), count)


def least(times, event, equations, axes):
    """The least statistic on a grid, which closes in on its best point; and the first grid, with its statistics."""
    best, first = np.inf, None
    for _ in range(4):
        thetas = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
        found = statistics(times, event, equations, thetas)
        best, first = min(best, found.min()), first or (thetas, found)
        at = np.unravel_index(found.argmin(), list(map(len, axes)))
        axes = [
            np.unique(np.linspace(a[max(i - 2, 0)], a[min(i + 2, len(a) - 1)], 21))
            for a, i in zip(axes, at, strict=True)
        ]
        if best == np.inf:
            break
    return best, *first


def faults(seed, least=least):
    """The kinds of fault in an estimate, an interval for one of its parameters, and tests in and around that."""
    name, times, event = problem(seed)
    equations, kinds = FAMILIES[name]
    position = (seed // len(FAMILIES)) % len(kinds) if len(kinds) < 3 else 2

    def axes(held=None):
        count = {0: 1, 1: 500, 2: 60, 3: 16}[len(kinds) - (held is not None)]
        return [
            np.array([held]) if held is not None and j == position else axis(kind, times[event], count)
            for j, kind in enumerate(kinds)
        ]

    def attempt(what, call):
        started = time.process_time()
        try:
            return call()
        except lk.ConvergenceError:
            found.append(f"{what}: unconverged")
        finally:
            found.extend([f"{what}: slow"] * (time.process_time() - started > 1.5))

    def g(t, theta):
        return np.column_stack(equations(t, *theta))

    found, start = [], [{TIME: 4.0, SKEW: 0.0}.get(kind, 2.0) for kind in kinds]
    floor, thetas, grid = least(times, event, equations, axes())
    try:
        fit = attempt("estimate", lambda: lk.el_estimate(lk.censored(times, event), g, start))
    except lk.UnidentifiedError:  # too few distinct event times
        return ["refused"] * (len(np.unique(times[event])) > 4)
    if fit is None or not fit.feasible:
        return found + ["estimate: missed a feasible theta"] * bool(floor < np.inf)
    found += ["estimate: too large"] * bool(fit.overidentification.statistic > floor + 1e-4)
    floor, centre, error = fit.overidentification.statistic, fit.estimate[position], fit.standard_error[position]
    for value in centre + error * np.array([-3.1, -1.3, 1.7, 4.3]):
        expected = least(times, event, equations, axes(float(f"{value:.3g}")))[0] - floor
        if test := attempt(
            "test" + ", none feasible on the grid" * bool(expected == np.inf),
            lambda v=value: fit.test(float(f"{v:.3g}"), position),
        ):
            found += ["test: too large" if test.feasible else "test: not infeasible"] * bool(
                test.statistic > expected + 1e-4
            )
    if interval := attempt("interval", lambda: fit.interval(position)):
        accepted = thetas[grid < floor + CUTOFF - 1e-4, position]
        ends = [end for end in (interval.low, interval.high) if np.isfinite(end)]
        at_ends = np.array([least(times, event, equations, axes(float(f"{end:.7g}")))[0] - floor for end in ends])
        short = ((accepted < interval.low) | (accepted > interval.high)).any() or (at_ends < CUTOFF - 1e-3).any()
        found += ["interval: short"] * bool(short)
        if len(kinds) == 1:
            inside = grid[(interval.low < thetas[:, 0]) & (thetas[:, 0] < interval.high)] - floor
            found += ["interval: pieces"] * bool(interval.connected == (inside > CUTOFF + 1e-4).any())
        tests = [attempt("end", lambda end=end: fit.test(end, position)) for end in ends]
        found += [
            "interval: an end is not at the cut-off" for test in tests if test and abs(test.statistic - CUTOFF) > 1e-4
        ]
    return found


if __name__ == "__main__":
    print(Counter((problem(seed)[0], kind) for seed in range(*map(int, sys.argv[1:])) for kind in set(faults(seed))))
