"""Seeded hard hypotheses over every distribution, and a judge that shares no code with the solver.

The rows are those of `hard_problems`. The constraints are one to five built-in functionals, at times that may be
before, between, at or after the events. The judge offers mass at far more times than the solver does.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linprog

import likelihoods as lk

KINDS = [("f", "mean"), ("f", "mean"), ("poisson", "mean"), ("poisson", "hazard"), ("binomial", "hazard")]
AFTER = 1 + 2e-10


class Grid:
    """A form on given times, in masses or hazards. A binomial hazard where there is no event is spread thin."""

    def __init__(self, rows, time, form, kind):
        (seen, event, weights), self.form, self.kind, self.time = rows, form, kind, time
        order = seen.argsort()
        later = np.append(weights[order][::-1].cumsum()[::-1], 0)
        self.events = np.bincount(time.searchsorted(seen[event]), weights[event], len(time))
        tied = np.bincount(time.searchsorted(seen[~event]), weights[~event], len(time))
        self.survivors = later[seen[order].searchsorted(time, "right")] + tied
        hazard = self.events / np.maximum(self.events + self.survivors, 1e-300)
        self.estimate = hazard
        if kind == "mean":
            chance = -np.expm1(-hazard) if form == "poisson" else hazard
            self.estimate = np.append(1, (1 - chance).cumprod()) * np.append(chance, 1)

    def rows(self, functionals):
        time = np.append(self.time, np.inf) if self.kind == "mean" else self.time
        weigh = {lk.survival_at: np.greater, lk.restricted_mean: np.minimum, lk.cumulative_hazard_at: np.less_equal}
        return np.array([weigh[make](time, at) for make, at in functionals], float)

    def expand(self, x):
        """The log likelihood and its gradient."""
        d, s = self.events, self.survivors

        def over(a, b):
            return a / np.where(a == 0, 1, b)

        def log(count, value):
            return count @ np.log(np.where(count > 0, value, 1))

        if self.kind == "hazard" and self.form == "poisson":
            return log(d, x) - (d + s) @ x, over(d, x) - d - s
        if self.kind == "hazard":
            rest = np.where(d > 0, 1 - x, 1)
            return log(d, x) + log(s, rest) - (s * (d == 0)) @ x, over(d, x) - over(s, rest)
        tails = x[::-1].cumsum()[::-1]
        before, after = tails[:-1], tails[1:]
        censored = s - np.append((d + s)[1:], 0)
        censored *= censored > 1e-13 * s
        if self.form == "f":
            gradient = np.append(over(d, x[:-1]), 0) + np.append(0, over(censored, after).cumsum())
            return log(d, x[:-1] / x.sum()) + log(censored, after / x.sum()), gradient
        drop = np.log1p(x[:-1] / after)
        slope = over(d, drop) - d - s
        gradient = np.append(slope / before, 0) - np.append(0, (slope * x[:-1] / before / after).cumsum())
        return log(d, drop) - (d + s) @ drop, gradient


@dataclass
class Problem:
    rows: tuple
    grid: Grid
    functionals: list
    values: np.ndarray
    place: str

    def test(self):
        data = lk.censored(*self.rows[:2], weights=self.rows[2])
        constraints = (make(at).equals(value) for (make, at), value in zip(self.functionals, self.values, strict=True))
        return lk.el_test(data, *constraints, form=self.grid.form)


def problem(seed, rows_of_data):
    rng = np.random.default_rng(seed)
    time, event, weights = rows_of_data(rng)
    time = time * 10 ** rng.uniform(-9, 9)
    form, kind = KINDS[rng.integers(len(KINDS))]
    if form != "f" or rng.random() < 0.3:
        event &= rng.random(len(time)) > rng.choice([0, 0.9, 1])
    last = time.max() * (1.3 if form == "f" and event[time == time.max()].all() else 1)
    makers = [lk.survival_at, lk.restricted_mean] if kind == "mean" else [lk.cumulative_hazard_at]
    makers = [lk.restricted_mean] if (form, kind) == ("poisson", "mean") else makers
    functionals = [
        (rng.choice(makers), rng.choice([rng.choice(time), last * rng.random(), last * rng.random() ** 4, last]))
        for _ in range(rng.integers(1, 6))
    ]
    marks = np.unique(np.r_[0, time, [at for _, at in functionals]])
    points = np.unique(np.r_[marks, marks * AFTER, (marks[1:] + marks[:-1]) / 2])
    grid = Grid((time, event, weights), points if last > time.max() else points[points <= last], form, kind)
    rows, spread = grid.rows(functionals), rng.random(len(grid.estimate))

    # A point on the edge, with the outward normal there: a face of the simplex, or where one hazard sum is zero.
    if kind == "mean":
        normal = rng.normal(size=len(rows)) * (rng.random(len(rows)) < 0.8) / (rows.max(axis=1) + ~rows.any(axis=1))
        row = normal @ rows
        # Of places that the tie tolerance alone tells apart, take the later, which the earlier is the limit of.
        highest = row >= row.max() - 1e-9 * abs(row).max()
        point = spread**20 * (
            highest & ~np.append(highest[1:] & (np.diff(grid.time, append=np.inf) < 1e-9 * grid.time), False)
        )
        point = point if point.any() else highest * 1.0
        point /= point.sum()
    else:
        k = rng.integers(len(rows))
        point = (spread < rng.choice([0.01, 0.3])) * spread * 10 ** rng.uniform(-1, 1) * (rows[k] == 0)
        point *= (grid.events + grid.survivors > 0) * (form == "poisson" or grid.events == 0) / len(point) ** 0.5
        row = -rows[k]
    place, near = rng.choice(["inside", "near", "past", "on"]), 10 ** -rng.uniform(1, 6)
    on_edge = kind == "hazard" or row.max() - row @ point < 1e-15 * abs(row).max()
    if place in ("past", "on") and not (on_edge and row @ (point - grid.estimate) > 1e-3 * abs(row).max()):
        place = "near"
    back = {"inside": rng.uniform(0.1, 1), "near": near, "past": -near, "on": 0}[place]
    return Problem(
        (time, event, weights), grid, functionals, rows @ (point + back * (grid.estimate - point)), str(place)
    )


def fault(problem, test):
    """What is wrong with `test` as the answer to `problem`, or `None`."""
    if problem.place in ("past", "on"):
        return None if test.statistic == np.inf else "a finite answer to an impossible hypothesis"
    if not test.feasible:
        return "infeasible, though a curve is known"
    curve, (form, kind) = test.fit.curve, (problem.grid.form, problem.grid.kind)
    time = np.where(np.diff(curve.time, append=np.inf) > 0, curve.time, curve.time * (1 - 1e-13))
    grid = Grid(problem.rows, np.union1d(problem.grid.time, time), form, kind)
    x = np.bincount(grid.time.searchsorted(time), curve.mass if kind == "mean" else curve.hazard, len(grid.time))
    x = np.append(x, curve.leftover) if kind == "mean" else x
    rows, values = grid.rows(problem.functionals), problem.values
    if (x < 0).any() or (kind == "mean" and abs(x.sum() - 1) > 1e-9):
        return "outside the domain"
    if (abs(rows @ x - values) > 1e-9 * (abs(rows) @ x + abs(values)) + 1e-13 * rows.max(axis=1)).any():
        return "constraint not met"
    value, gradient = grid.expand(x)
    if not np.isclose(test.statistic, 2 * (grid.expand(grid.estimate)[0] - value), rtol=1e-7, atol=1e-7):
        return "wrong statistic"
    # The KKT conditions: the Lagrangian is level where there is mass, and falls elsewhere.
    multipliers, at_one = test.fit.multipliers, np.zeros(len(x), bool)
    size = abs(gradient) + problem.rows[2].sum() + 1e-2 * abs(multipliers) @ rows.max(axis=1)
    if kind == "mean":
        gradient, rows = gradient - gradient @ x, rows - values[:, None]
    elif form == "binomial":
        at_one = (x == 1) & (grid.events > 0)
    sides = np.r_[np.flatnonzero(~at_one), np.flatnonzero(x > 0)]
    signs = np.where(np.arange(len(sides)) < (~at_one).sum(), 1, -1) / size[sides]
    unmet = signs * (gradient + multipliers @ rows)[sides]
    if unmet.max() > 1e-6:  # where a mass is about to enter they are not unique, so look for others
        effects = signs * rows[:, sides]
        effects /= abs(effects).max(axis=1, keepdims=True) + 1e-300
        cost, matrix = np.append(np.zeros(len(rows)), 1), np.c_[effects.T, -np.ones(len(sides))]
        found = linprog(cost, matrix, -unmet / unmet.max(), bounds=[(None, None)] * len(rows) + [(0, None)])
        unmet = unmet + unmet.max() * found.x[:-1] @ effects
    return None if unmet.max() <= 1e-6 else "not optimal"
