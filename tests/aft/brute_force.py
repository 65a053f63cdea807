"""Seeded problems, and their profile statistics by brute force, with none of the library's code.

`python -m tests.aft.brute_force FIRST STOP` compares the library with it on those seeds.
"""

import sys
from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear
from scipy.stats import chi2

import likelihoods as lk

CUTOFF = chi2.isf(0.05, 1)
KINDS = [(method, free) for method in ("median", "gehan", "logrank", "buckley-james") for free in (1, 2)]


class Problem(NamedTuple):
    """The coefficient of the first column of `x` is tested. For a median, the last column is ones."""

    method: str
    y: np.ndarray
    event: np.ndarray
    x: np.ndarray
    value: float

    @classmethod
    def draw(cls, seed, most=60):
        rng, (method, free) = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
        most = most if free == 1 or method == "median" else min(most, 16)  # the pieces grow as n⁴
        n = int(8 * ((most + 1) / 8) ** rng.random())
        x = np.column_stack([np.arange(n) % 2, rng.normal(size=(n, free))])
        x[:, 0] = x[:, 0] if rng.random() < 0.6 else rng.normal(size=n)
        life = x @ np.full(free + 1, 0.5) + rng.standard_t(4, n)
        end = rng.normal(rng.choice([1.0, 2.5, 99]), 2, n)
        y, event = np.minimum(life, end), life <= end
        if rng.random() < 0.3:
            y, x = (4 * y).round() / 4, (2 * x).round() / 2
        x[:, -1] = 1 if method == "median" else x[:, -1]
        return cls(method, y, event, x, rng.choice([0.0, 0.5 + rng.normal() * 4 / n**0.5]))

    def fit(self):
        data = lk.censored(self.y, self.event)
        if self.method == "median":
            return lk.case_weighted(data, self.x[:, :-1], 0.5, log_time=False, leftover="last")
        if self.method == "buckley-james":
            return lk.buckley_james(data, self.x, log_time=False)
        return lk.rank_regression(data, self.x, self.method, log_time=False)

    def pieces(self, y, x):
        """Residuals in every piece of the line or plane of coefficients of `x`, and those coefficients."""
        if self.method == "median":
            normals, offsets = (each[self.event | (self.y == self.y.max())] for each in (x, y))
        else:
            first, second = np.triu_indices(len(y), 1)
            normals, offsets = x[first] - x[second], y[first] - y[second]
        shares = [1e-6, 0.25, 0.5, 0.75, 1 - 1e-6] if self.method == "buckley-james" and x.shape[1] == 1 else [0.5]

        def along(point, direction):
            rates = normals @ direction
            cuts = np.unique(((offsets - normals @ point)[abs(rates) > 1e-9] / rates[abs(rates) > 1e-9]).round(12))
            ends = np.r_[cuts[0] - 1, cuts, cuts[-1] + 1]
            between = (ends[:-1] + np.outer(shares, np.diff(ends))).ravel()
            return (point + np.outer(each, direction) for each in (cuts, between))

        points = list(along(np.zeros(1), np.ones(1))) if x.shape[1] == 1 else []
        for *normal, offset in np.unique(np.c_[normals, offsets], axis=0) if x.shape[1] == 2 else []:
            if (length := np.hypot(*normal)) > 0:
                across = np.array(normal) / length
                corners, sides = along(across * offset / length, across[::-1] * [1, -1])
                points += [corners, sides, sides + 1e-7 * across, sides - 1e-7 * across]
        points = np.concatenate(points)
        return y - points @ x.T, points

    def moments(self, residuals):
        """The events, those that outlive each censored row, their masses, and the g whose mean is to be zero."""
        values = self.y[None] if self.method == "median" else residuals
        gaps = values[:, None, :] - values[:, :, None]
        at_risk, later = gaps > -1e-9, gaps > 1e-9
        event = self.event | ~later.any(2)
        count, tied = at_risk.sum(2), (at_risk & ~later & event[:, None]).sum(2)
        earlier = later.swapaxes(1, 2) * event[:, None]
        before = np.exp(earlier @ (np.log((1 - tied / count).clip(1e-300)) / tied.clip(1))[..., None])[..., 0]
        mass = event * before / count
        if self.method == "median":
            signs = self.signs(residuals, mass[0])
            shared = (event, later & ~event[..., None], mass)
            return *(each.repeat(len(signs), 0) for each in shared), signs[..., None] * self.x * event[..., None]
        weight = {"gehan": count, "logrank": 1.0}.get(self.method)
        if weight is None:
            weight = (gaps * later * mass[:, None]).sum(2) / (later * mass[:, None]).sum(2).clip(1e-300)
        terms = (self.x - at_risk @ self.x / count[..., None]) * (event * weight)[..., None]
        return event, later & ~event[..., None], mass, terms * (abs(terms) > 1e-12) / (mass + ~event)[..., None]

    def signs(self, residuals, mass):
        signs = np.sign(residuals) * (abs(residuals) > 1e-9) / 2
        columns = np.linalg.qr(self.x)[0].T * mass * len(mass)
        for sign in signs:
            if (on := (sign == 0) & (mass > 0)).any():
                alike = (self.x[on, None] == np.unique(self.x[on], axis=0)).all(2)
                sign[on] = alike @ lsq_linear(columns[:, on] @ alike, -columns @ sign, (-0.5, 0.5), method="bvls").x
                if np.linalg.matrix_rank(self.x[on]) == on.sum():
                    sign[on] = np.where(sign[on] < -1e-9, -0.5, 0.5)
        return signs

    def statistics(self, residuals, ceiling):
        """Each statistic that is below `ceiling`, by EM. Owen's statistic for the terms is a lower bound."""
        found = []
        for part in np.array_split(residuals, 1 + residuals.size * len(self.y) // 10**6):
            event, later, mass, g = self.moments(part)
            bound = 2 * (event * np.log(denominators(g * mass[..., None], 1.0 * event, ceiling))).sum(1)
            event, later, mass, g = (each[bound < ceiling] for each in (event, later, mass, g))

            def log_likelihood(p, event=event, later=later):
                return np.log(np.where(event, p, (later @ p[..., None])[..., 0])).sum(1)

            p, before = mass, 0
            while abs(log_likelihood(p) - before).max(initial=0) > 1e-8:
                before = log_likelihood(p)
                weights = event + p * (later / ((later @ p[..., None]) + event[..., None])).sum(1)
                p = weights / denominators(g, weights, np.inf) / len(self.y)
            found.append(np.full(len(part), np.inf))
            found[-1][bound < ceiling] = 2 * (log_likelihood(mass) - log_likelihood(p))
        return np.concatenate(found)

    def profile(self, value, ceiling):
        residuals, _ = self.pieces(self.y - value * self.x[:, 0], self.x[:, 1:])
        return self.statistics(residuals, ceiling).min()


def denominators(g, weights, ceiling):
    """1 + λ·g at the maximum of Σ weight × log(1 + λ·g), or where that has passed half of `ceiling`."""
    found, going = np.ones(weights.shape), np.arange(len(g))
    for _ in range(500):
        scaled, weight = g[going] / found[going, :, None], weights[going, :, None]
        normal = scaled.swapaxes(1, 2) @ (weight * scaled)
        step = (scaled @ np.linalg.pinv(normal, 1e-13) @ (weight * scaled).sum(1)[..., None])[..., 0]
        found[going] *= 1 + step / (1 + (-step).max(1, initial=0))[:, None]
        going = going[(abs(step).max(1) > 1e-7) & (2 * (weights[going] * np.log(found[going])).sum(1) < ceiling)]
        if not len(going):
            break
    return found


def faults(problem):
    """Where the library falls short. A statistic beyond 25 is only checked to be so."""
    fit, found = problem.fit(), []
    test = fit.test("x0", value=problem.value)
    least = problem.profile(problem.value, min(test.statistic + 0.01, 25))
    if test.statistic > least + 1e-4:
        found.append(f"statistic too large: {test.statistic:.5f} for {least:.5f}")
    if min(least, 25) > test.statistic + 1e-4 and problem.method != "buckley-james":  # whose pieces are only sampled
        found.append(f"statistic too small: {test.statistic:.5f} for {least:.5f}")
    if problem.x.shape[1] == 2:
        interval = fit.interval("x0")
        width = min(interval.high - interval.low, 10)
        for end, side in ((interval.low, -1), (interval.high, 1)):
            outside = end + side * width * np.array([1e-3, 0.01, 0.03, 0.1, 0.5] * int(np.isfinite(end)))
            if accepted := [each for each in outside if problem.profile(each, CUTOFF) < CUTOFF]:
                found.append(f"interval short: by {abs(accepted[-1] - end) / width:.3f} of its width")
            checked = np.isfinite(end) and problem.method != "buckley-james"
            if checked and min(problem.profile(end - side * gap, CUTOFF) for gap in (0, 1e-5)) > CUTOFF + 0.01:
                found.append(f"interval long: {end:.5f}")
    return found


if __name__ == "__main__":
    counts = Counter()
    for seed in range(*map(int, sys.argv[1:])):
        try:
            found = faults(problem := Problem.draw(seed))
        except (lk.UnidentifiedError, lk.ConvergenceError) as error:
            found = [f"{type(error).__name__}: {error}"]
        counts.update((*KINDS[seed % len(KINDS)], each) for each in {each.split(":")[0] for each in found or ["right"]})
        if found:
            print(seed, problem.method, problem.x.shape, *found, flush=True)
    print(*(f"{count:4} {kind}" for kind, count in sorted(counts.items())), sep="\n")
