"""How often the 95% profile tests of accelerated failure time models accept the true coefficient, or are refused.

python -m benchmarks.aft_coverage [REPLICATES]
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from scipy.special import ndtr, ndtri

import likelihoods as lk

EFFECT = 0.5
VARIANCE = 1 + EFFECT**2
"""That of the log lifetime within an arm."""


class Design(NamedTuple):
    n: int
    label: str
    end: Callable[[np.ndarray], np.ndarray]
    """The end of follow-up, from a standard normal variable."""
    effect: float = EFFECT
    """That of treatment."""
    every: int = 2
    """One row in this many is treated."""
    tau: float | None = None

    def draw(self, key: jax.Array) -> tuple[lk.CensoredData, dict[str, np.ndarray]]:
        age, error, noise = np.asarray(jax.random.normal(key, (3, self.n)))
        treated = 1 * (np.arange(self.n) % self.every == 1)
        life, end = np.exp(self.effect * treated + EFFECT * (age - 0.5) + error), self.end(noise)
        return lk.censored(np.minimum(life, end), life <= end), {"treated": treated, "age": age}

    def truth(self) -> dict[str, float]:
        """The coefficients for the log time, or with a horizon those of the least-squares line for min(T, tau)."""
        if self.tau is None:
            return {"Intercept": -EFFECT / 2, "treated": self.effect, "age": EFFECT}
        centre, spread = np.array([0, self.effect]) - EFFECT / 2, np.sqrt(VARIANCE)
        standard = (np.log(self.tau) - centre) / spread
        early = np.exp(centre + VARIANCE / 2) * ndtr(standard - spread)  # E[T; T < tau] in each arm
        untreated, treated = early + self.tau * ndtr(-standard)
        return {"treated": treated - untreated, "age": EFFECT * early.mean()}


def lognormal(n: int, share: float, **options) -> Design:
    centre = -ndtri(share) * np.sqrt(1.25 * EFFECT**2 + 5)
    return Design(n, f"{share:.0%} censored", lambda noise: np.exp(centre + 2 * noise), **options)


def uniform(n: int, last: float, **options) -> Design:
    return Design(n, f"ends uniformly by {last:g}", lambda noise: last * ndtr(noise), **options)


def fixed(n: int, last: float, **options) -> Design:
    return Design(n, f"ends at {last:g}", lambda noise: np.full(n, last), **options)


def cell(design: Design, method: Callable, name: str, replicates: int) -> str:
    """Coverage among the answers, and in brackets the share refused."""
    horizon = {} if design.tau is None else {"tau": design.tau, "log_time": False}
    pvalues, refused, failed = [], 0, 0
    for key in jax.random.split(jax.random.key(design.n), replicates):
        try:
            pvalues.append(method(*design.draw(key), **horizon).test(name, value=design.truth()[name]).pvalue)
        except lk.UnidentifiedError:
            refused += 1
        except lk.ConvergenceError:
            failed += 1
    covered = f"{100 * np.mean(np.array(pvalues) > 0.05):.1f}" if pvalues else "none"
    return covered + bool(refused) * f" ({100 * refused / replicates:.1f})" + bool(failed) * f", {failed} failed"


def table(designs: list[Design], columns: dict[str, tuple[Callable, str]], replicates: int) -> None:
    print("\n| n | follow-up |", *(f"{heading} |" for heading in columns), "\n|--:|---|" + "--:|" * len(columns))
    for design in designs:
        label = design.label + (design.tau is not None) * f", `tau={design.tau}`"
        label += (design.effect != EFFECT) * f", 1 in {design.every} treated with effect {design.effect:g}"
        print(f"| {design.n:,} | {label} |", *(f"{cell(design, *each, replicates)} |" for each in columns.values()))
        sys.stdout.flush()


MEDIAN, EMPLIK = partial(lk.case_weighted, quantile=0.5), partial(lk.case_weighted, leftover="last")
LONG = [lognormal(100, 0.25), lognormal(100, 0.5), lognormal(1000, 0.5)]
SHORT = [fixed(100, 6), fixed(1000, 12), fixed(1000, 2), uniform(100, 4), uniform(1000, 4)]
RARE = uniform(200, 4, effect=2, every=10)
"""The treated rows' median is past follow-up, though that of all rows is not."""
HORIZONS = [fixed(100, 2, tau=2), uniform(100, 4, tau=2), uniform(100, 4, tau=3.5), uniform(1000, 4, tau=3)]

if __name__ == "__main__":
    count = int((sys.argv[1:] or [1000])[0])
    tail = {
        "least squares, treated": (lk.case_weighted, "treated"),
        "least squares, age": (lk.case_weighted, "age"),
        '`leftover="last"`, treated': (EMPLIK, "treated"),
        "median, treated": (MEDIAN, "treated"),
        "Buckley-James, treated": (lk.buckley_james, "treated"),
        "Buckley-James, intercept": (lk.buckley_james, "Intercept"),
    }
    table([lognormal(30, 0.25), *LONG, *SHORT, RARE], tail, count)
    table(HORIZONS, {name: (lk.case_weighted, name) for name in ("treated", "age")}, count)
    others = {
        "Gehan": (lk.rank_regression, "treated"),
        "log-rank": (partial(lk.rank_regression, weight="logrank"), "treated"),
        "Buckley-James, `martingale=False`": (partial(lk.buckley_james, martingale=False), "treated"),
    }
    table(LONG, others, count)
