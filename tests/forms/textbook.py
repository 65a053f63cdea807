"""The likelihoods and their derivatives, one subject at a time, sharing no code with the library.

Every discrete form is Σ w log(a + b·x) + c·x in its parameters x, so its derivatives are known exactly.
"""

from dataclasses import dataclass

import numpy as np

import likelihoods as lk
from tests.samples import draw

FORMS = ("f", "poisson", "binomial", "joint", "subsurvival")
PAIRED = ("joint", "subsurvival")
LOGLIKS = {
    "f": lk.f_form_loglik,
    "poisson": lk.poisson_loglik,
    "binomial": lk.binomial_loglik,
    "joint": lk.joint_loglik,
    "subsurvival": lk.subsurvival_loglik,
}


def closed_form(form, data):
    if form == "subsurvival":
        return lk.empirical_subsurvival(data)
    if form == "joint":
        return lk.kaplan_meier(data), lk.censoring_distribution(data)
    return lk.nelson_aalen(data) if form == "poisson" else lk.kaplan_meier(data)


def parameters(form, fitted):
    if form == "subsurvival":
        return fitted.event_mass, fitted.censoring_mass
    if form == "joint":
        return fitted[0].mass, fitted[1].mass
    return fitted.mass if form == "f" else fitted.hazard


def weighted_sample(seed, n=40):
    """Ties, and fractional weights of which some are zero."""
    weights = np.random.default_rng(seed).uniform(-0.4, 2, n).clip(0)
    return lk.censored(*draw(n, seed, ties=True), weights=weights)


@dataclass
class Problem:
    """One form of one sample, as a function of one flat vector."""

    form: str
    data: lk.CensoredData
    support: np.ndarray | None = None
    censoring_support: np.ndarray | None = None

    @property
    def points(self):
        lifetimes = self.data.event_times if self.support is None else self.support
        censorings = self.data.censoring_times if self.censoring_support is None else self.censoring_support
        return lifetimes, (censorings if self.form in PAIRED else np.empty(0))

    def inner_point(self, seed):
        mass = np.random.default_rng(seed).uniform(1, 2, sum(map(len, self.points)))
        return 0.9 * mass / mass.sum()

    def maximiser(self):
        return np.hstack(parameters(self.form, closed_form(self.form, self.data)))

    def loglik(self, x):
        """The library's value."""
        if self.form not in PAIRED:
            return LOGLIKS[self.form](x, self.data, support=self.support)
        split = len(self.points[0])
        supports = {"support": self.support, "censoring_support": self.censoring_support}
        return LOGLIKS[self.form]((x[:split], x[split:]), self.data, **supports)

    def by_hand(self, x):
        """The value, the score and the Hessian."""
        value, score, hessian = 0.0, np.zeros(len(x)), np.zeros((len(x), len(x)))
        for time, event, weight in zip(self.data.time, self.data.event, self.data.weights, strict=True):
            if weight == 0:
                continue
            factors, linear = self._subject(time, event)
            value, score = value + weight * linear @ x, score + weight * linear
            for constant, slope in factors:
                chance = constant + slope @ x
                value += weight * np.log(chance)
                score += weight * slope / chance
                hessian -= weight * np.outer(slope, slope) / chance**2
        return value, score, hessian

    def _subject(self, time, event):
        """The pairs (a, b) and the vector c."""
        points = np.concatenate(self.points)
        in_f = np.arange(len(points)) < len(self.points[0])
        at, through, before = 1.0 * (points == time), 1.0 * (points <= time), 1.0 * (points < time)
        none = np.zeros(len(points))
        if self.form == "poisson":
            return [(0, at)] if event else [], -through
        if self.form == "binomial":
            survived = [(1, -unit) for unit in np.eye(len(points))[(before if event else through) > 0]]
            return survived + ([(0, at)] if event else []), none
        f_factor = (0, at * in_f) if event else (1, -through * in_f)
        g_factor = (1, -before * ~in_f) if event else (0, at * ~in_f)
        observed = [f_factor] if event else [g_factor]
        return {"f": [f_factor], "joint": [f_factor, g_factor], "subsurvival": observed}[self.form], none
