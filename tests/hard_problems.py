"""Seeded hard hypotheses, and a judge that shares no code with the solver.

    python -m tests.hard_problems 10000 [delayed | anywhere]

A problem has 3 to 2,000 rows, up to 90% censoring, perhaps heavy ties and uneven weights, a time unit from
1e-9 to 1e9, and one to five constraints. Their values lie on the line from the estimate to a point on the
edge of the feasible set: well inside, within 1e-1 to 1e-6 of the edge on either side, or on it.
"""

import sys
from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linprog

import likelihoods as lk
from tests import sparse_problems

KINDS = [
    ("f", "mean"),
    ("f", "mean"),
    ("poisson", "mean"),
    ("poisson", "hazard"),
    ("binomial", "hazard"),
    ("binomial", "log survival"),
]


class Likelihood:
    """A form, written directly from the rows, in the coordinates x in which a kind of constraint is linear."""

    def __init__(self, time, event, weights, entry, form, kind):
        self.form, self.kind = form, kind
        self.time = np.unique(time[event])
        self.events = np.array([weights[event & (time == t)].sum() for t in self.time])
        self.survivors = np.array(
            [weights[(entry < t) & ((time > t) | ((time == t) & ~event))].sum() for t in self.time]
        )
        hazard = self.events / (self.events + self.survivors)
        self.free = np.full(len(hazard), True) if form == "poisson" else self.survivors > 0
        self.estimate = self.coordinates(np.exp(-hazard) if form == "poisson" else 1 - hazard, hazard)
        if kind == "mean":
            self.time, self.free = np.append(self.time, time.max()), self.estimate > 0

    def coordinates(self, surviving, hazard):
        if self.kind == "mean":
            levels = np.append(1, surviving.cumprod())
            return levels * np.append(-np.expm1(-hazard) if self.form == "poisson" else hazard, 1)
        return hazard if self.kind == "hazard" else np.log(np.where(self.free, surviving, 1))

    def of_curve(self, curve):
        if self.kind == "mean":
            return np.append(curve.mass, curve.leftover)
        if self.kind == "hazard":
            return curve.hazard
        with np.errstate(all="ignore"):
            from_levels = np.log(curve.levels[1:] / curve.levels[:-1])
            return np.where(self.free, np.where(curve.hazard < 0.5, np.log1p(-curve.hazard), from_levels), 0)

    def expand(self, x):
        """The log likelihood, its gradient, and a lower bound on the information of each coordinate."""
        d, s = self.events, self.survivors
        if self.kind == "mean":
            tails = x[::-1].cumsum()[::-1]
            before, after = tails[:-1], np.where(tails[1:] > 0, tails[1:], 1)
            drop = np.log1p(x[:-1] / after)
            if self.form == "poisson":
                value, slope = d * np.log(drop) - (d + s) * drop, d / drop - d - s
                gradient = np.append(slope / before, 0) - np.append(0, (slope * x[:-1] / before / after).cumsum())
            else:
                value, censored = d * np.log(x[:-1] / before) - s * drop, s - np.append((d + s)[1:], 0)
                gradient = np.append(d / x[:-1], 0) + np.append(0, (censored / after).cumsum())
            return value.sum(), gradient, np.append(d, max(s[-1], d[-1] * drop[-1] / 9)) / np.where(x > 0, x, 1) ** 2
        if self.form == "poisson":
            return (d * np.log(x) - (d + s) * x).sum(), d / x - d - s, d / x**2
        if self.kind == "hazard":
            rest = np.where(self.free, 1 - x, 1)
            return (d * np.log(x) + s * np.log(rest)).sum(), d / x - s / rest, d / x**2 + s / rest**2
        hazard = np.where(self.free, -np.expm1(x), 1)
        return (d * np.log(hazard) + s * x).sum(), s - d * np.exp(x) / hazard, d * (np.exp(x) + 1e-6) / hazard**2

    def supremum(self, row):
        if self.kind == "mean":
            return row[self.free].max()
        if self.kind == "hazard" and self.form == "binomial":
            return np.where(self.free, np.maximum(row, 0), row).sum()
        return np.inf if (row * self.estimate > 0).any() else 0.0


@dataclass
class Problem:
    data: lk.CensoredData
    likelihood: Likelihood
    rows: np.ndarray
    values: np.ndarray
    normal: np.ndarray
    """The direction in which the values approach the edge."""
    place: str

    def constraints(self):
        times = self.likelihood.time

        def g(t):
            return self.rows[:, np.searchsorted(times, t).clip(max=len(times) - 1)].T

        if self.likelihood.kind != "mean":
            integral = lk.hazard_integral if self.likelihood.kind == "hazard" else lk.log_survival_integral
            return integral(g).equals(self.values)
        return lk.mean(g, leftover="last").equals(self.values)

    def test(self):
        return lk.el_test(self.data, self.constraints(), form=self.likelihood.form, support="events")


def rows_of_data(rng):
    n = int(np.exp(rng.uniform(np.log(3), np.log(2001))))
    life, censor = rng.weibull(rng.uniform(0.5, 3), n), rng.exponential(1, n)
    censor *= np.quantile(life / censor, 1 - rng.uniform(0, 0.9))
    if rng.random() < 0.4:
        ticks = rng.choice([2, 5, 20])
        life, censor = np.ceil(life * ticks) / ticks, np.ceil(censor * ticks) / ticks
    event = life <= censor
    event[rng.integers(n)] = True
    weights = [np.ones(n), np.ones(n), rng.uniform(0, 2, n), np.exp(rng.normal(0, 2, n))][rng.integers(4)]
    # Rounding leaves no near ties, which the judge would have to merge.
    return np.array([float(f"{t:.8g}") for t in np.minimum(life, censor)]), event, weights


def integrand(rng, time, unit):
    at, t = rng.choice(time), time / unit
    choices = [np.minimum(time, at), time > at, time <= at, np.sin(9 * rng.random() * t), time**2, np.exp(-t)]
    return choices[rng.integers(len(choices))]


def edge_point(rng, likelihood, rows):
    """A point on the boundary of the domain, and the outward normal of its values if they are on the edge too."""
    estimate, free = likelihood.estimate, likelihood.free
    size = abs(rows).max(axis=1) + ~rows.any(axis=1)
    normal = rng.normal(size=len(rows)) * (rng.random(len(rows)) < 0.8) / size
    row, spread = normal @ rows, rng.random(len(estimate))
    if likelihood.kind == "mean":
        if rng.random() < 0.5:  # the middle of a face, found by walking from the estimate in a random direction
            scaled = np.vstack([rows / size[:, None], np.ones(len(free))])[:, free]
            centre = scaled @ estimate[free]
            direction = (scaled - centre[:, None]) @ rng.normal(size=free.sum())
            walk = linprog(np.append(np.zeros(free.sum()), -1), A_eq=np.c_[scaled, -direction], b_eq=centre)
            if walk.success:
                spread[free], spread[~free] = walk.x[:-1].clip(min=0), 0
                return spread / spread.sum(), walk.eqlin.marginals[:-1] / size
        spread *= free & (row == row[free].max())
        return spread / spread.sum(), normal
    if likelihood.kind == "hazard" and likelihood.form == "binomial":
        return np.where(free, np.where(row == 0, spread, row > 0), estimate), normal
    k = rng.integers(len(rows))
    point = estimate * (spread < rng.choice([0.01, 0.3])) * 10 ** rng.uniform(-1, 1) * (rows[k] == 0)
    return point, -np.sign(estimate.sum()) * np.eye(len(rows))[k] / size


def entries(rng, time, event):
    """Entry times, often shared, with one subject who stays throughout so that the risk set never empties."""
    earlier = np.append(-np.inf, np.unique(time))
    entry = earlier[(np.searchsorted(earlier, time) * rng.random(len(time)) ** rng.choice([0.2, 1, 3])).astype(int)]
    entry[np.lexsort((~event, time))[-1]] = -np.inf
    return entry


def problem(seed, delayed=False):
    rng = np.random.default_rng(seed)
    time, event, weights = rows_of_data(rng)
    unit = 10 ** rng.uniform(-9, 9)
    entry = entries(rng, time, event) * unit if delayed else np.full(len(time), -np.inf)
    likelihood = Likelihood(time * unit, event, weights, entry, *KINDS[rng.integers(len(KINDS))])
    rows = np.array([integrand(rng, likelihood.time, unit) for _ in range(rng.integers(1, 6))], float)
    if likelihood.kind == "mean" and likelihood.time[-1] == likelihood.time[-2]:
        rows[:, -1] = rows[:, -2]
    if likelihood.kind == "log survival":
        rows *= likelihood.free
    point, normal = edge_point(rng, likelihood, rows)
    place, near = rng.choice(["inside", "near", "past", "on"]), 10 ** -rng.uniform(1, 6)
    row = normal @ rows
    travel = row @ (point - likelihood.estimate)
    on_edge = travel > 1e-3 * abs(normal) @ abs(rows).max(axis=1)
    if not (on_edge and likelihood.supremum(row) - row @ point < 1e-14) and place in ("past", "on"):
        place = "near"
    back = {"inside": rng.uniform(0.1, 1), "near": near, "past": -near, "on": 0}[place]
    values = rows @ (point + back * (likelihood.estimate - point))
    data = lk.censored(time * unit, event, weights=weights, entry=entry if delayed else None)
    return Problem(data, likelihood, rows, values, normal, str(place))


def fault(problem, test):
    """What is wrong with `test` as the answer to `problem`, or `None`."""
    likelihood, rows, values = problem.likelihood, problem.rows, problem.values
    if not test.feasible:
        excess = problem.normal @ values - likelihood.supremum(problem.normal @ rows)
        round_off = 1e-14 * (1 + abs(problem.normal) @ abs(values))
        proved = problem.place in ("past", "on") and excess > -round_off
        return None if proved and test.statistic == np.inf and test.pvalue == 0 else "infeasible without proof"
    if problem.place in ("past", "on"):
        return "a finite answer to an impossible hypothesis"

    x, free = likelihood.of_curve(test.fit.curve), likelihood.free
    if likelihood.kind == "mean":
        rows, values = np.vstack([rows, np.ones(len(x))]), np.append(values, 1)
    if not (x * likelihood.estimate > 0)[free].all():
        return "outside the domain"
    if (abs(rows @ x - values) > 1e-9 * (abs(rows) @ abs(x) + abs(values))).any():
        return "constraint not met"
    value, gradient, information = likelihood.expand(x)
    statistic = 2 * (likelihood.expand(likelihood.estimate)[0] - value)
    if not np.isclose(test.statistic, statistic, rtol=1e-7, atol=1e-8):
        return "wrong statistic"
    # The part of the gradient that no multipliers explain bounds what a better curve could gain.
    scale = information[free] ** -0.5
    columns, gradient = (rows[:, free] * scale).T, gradient[free] * scale
    columns = columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-300)
    unexplained = gradient - columns @ np.linalg.lstsq(columns, gradient, rcond=1e-15)[0]
    return None if unexplained @ unexplained < 1e-9 * (1 + statistic) else "not optimal"


def run(seed, delayed=False, anywhere=False):
    """The kind of problem, its fault if any, and the solver's steps."""
    case = sparse_problems.problem(seed, rows_of_data) if anywhere else problem(seed, delayed)
    try:
        test = case.test()
    except lk.ConvergenceError:
        return case.place, "unconverged", 0
    return case.place, (sparse_problems.fault if anywhere else fault)(case, test), test.fit.steps


if __name__ == "__main__":
    options = "delayed" in sys.argv, "anywhere" in sys.argv
    places, faults, steps = zip(*(run(seed, *options) for seed in range(int(sys.argv[1]))), strict=True)
    print("problems:", dict(Counter(places)))
    print("steps: median {:g}, 99th percentile {:g}, most {:g}".format(*np.percentile(steps, [50, 99, 100])))
    print("faults:", {seed: found for seed, found in enumerate(faults) if found} or "none")
    sys.exit(any(faults))
