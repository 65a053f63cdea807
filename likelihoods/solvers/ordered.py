"""The maximum for two samples when the upper one's survival must be at least the lower one's.

Let a sample's *drops* be those of log S. The upper sample's must never add up to more than the lower's, and
the multipliers of these constraints, summed from each time on, act as subjects that the lower sample lends to
the upper: the hazards are d/(r + loan) and d/(r − loan). The best loan is an isotonic problem. It never rises
with time, and wherever it falls the two curves meet.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from likelihoods.arrays import Array, divide, fixed, namespace, prepend, traced, while_loop
from likelihoods.forms.support import totals_by_point
from likelihoods.solvers.implicit import differentiable_root

HALVINGS = 64
TOUCHING = 1e-13
"""Curves whose logarithms differ by less than this, relatively, do not cross."""


class Exposure(NamedTuple):
    """One sample's counts on the pooled times."""

    events: Array
    exposed: Array
    """Those who pay for a drop: all at risk in the Poisson form, and the survivors in the others."""
    poisson: bool

    def drops(self, gain: Array) -> Array:
        """The best drops with `gain` more subjects, and zero where that leaves nobody."""
        exposed = self.exposed + gain
        odds = divide(self.events * (exposed > 0), exposed)
        return odds if self.poisson else namespace(odds).log1p(odds)


def best_loan(upper: Exposure, lower: Exposure) -> Array:
    """The loan at each time, as a differentiable function of the counts."""
    loan = _bisect(fixed(upper), fixed(lower))
    if not traced(loan):
        return loan
    # Each run of equal loans is one unknown, which is zero, or all there is to lend, or makes the curves meet.
    run = _runs(loan)
    exhausted = _run_totals(1.0 * all_lent(fixed(lower), loan), run)
    known = _run_totals(lower.exposed * all_lent(fixed(lower), loan), run)

    def imbalance(loans: Array) -> Array:
        gap = _run_totals(upper.drops(loans[run]) - lower.drops(-loans[run]), run)
        return jnp.where(exhausted > 0, loans * exhausted - known, gap)

    return differentiable_root(imbalance, _run_maxima(loan, run).clip(0))[run] * (loan > 0)


def all_lent(lower: Exposure, loan: Array) -> Array:
    """Where the lower sample has lent everyone at risk, so that a drop with no event costs it nothing."""
    return (lower.events == 0) & (loan > 0) & (loan >= lower.exposed * (1 - TOUCHING))


def _bisect(upper: Exposure, lower: Exposure) -> Array:
    """Find one more binary digit of every loan in each pass.

    Among the times that agree so far, those that need more are the first few: up to where, on that larger
    loan, the upper curve is still furthest below the lower.
    """
    xp, position = namespace(*upper, *lower), np.arange(len(upper.events))

    def refine(state: tuple[Array, Array]) -> tuple[Array, Array]:
        loan, digits = state
        run, trial = _runs(loan), loan + lower.exposed.max(initial=0) * 0.5 ** (digits + 1)
        affordable = trial < lower.exposed
        gaps = (upper.drops(trial) - lower.drops(-trial) * (1 + TOUCHING)) * affordable
        behind = gaps.cumsum()
        furthest = behind == _run_maxima(behind, run)[run]
        first = -_run_maxima(xp.where(furthest, -position, -np.inf), run)[run]
        needy = (position <= first) & (_run_totals(gaps * (position <= first), run)[run] > 0)
        return xp.where(needy & affordable, trial, loan), digits + 1

    return while_loop(lambda state: state[1] < HALVINGS, refine, (0 * lower.exposed, xp.zeros(())))[0]


def _runs(values: Array) -> Array:
    """The number of the run of equal `values` that each is in."""
    return (values != prepend(np.nan, values)[:-1]).cumsum() - 1


def _run_totals(values: Array, run: Array) -> Array:
    return totals_by_point(values, run + 1, len(run))


def _run_maxima(values: Array, run: Array) -> Array:
    if namespace(values, run) is jnp:
        return jax.ops.segment_max(values, run, len(run), indices_are_sorted=True)
    maxima = np.full(len(run), -np.inf)
    np.maximum.at(maxima, run, values)
    return maxima
