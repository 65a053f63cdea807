"""The maximum for two samples when the upper one's survival must be at least the lower one's.

Let a sample's *drops* be those of log S. The upper sample's must never add up to more than the lower's, and
the multipliers of these constraints, summed from each time on, act as subjects that the lower sample lends to
the upper: the hazards are d/(r + loan) and d/(r − loan). The best loan is an isotonic problem. It never rises
with time, and wherever it falls the two curves meet. So it is never more than the fewest that the lower sample
has had to lend, which with delayed entry may have been long before.
"""

from dataclasses import field, replace
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from likelihoods.arrays import STATIC, Array, append, divide, fixed, namespace, prepend, pytree, traced, while_loop
from likelihoods.curves.curve import Curve, exponential_curve
from likelihoods.data.tables import EventTable
from likelihoods.data.ties import earliest_tie
from likelihoods.groups import max_by, sum_by
from likelihoods.parameterisations.likelihood import binomial_terms, poisson_terms
from likelihoods.solvers.implicit import differentiable_root
from likelihoods.solvers.structured import compiled_if_traced

HALVINGS = 64
ROUND_OFF = 1e-13
"""Relative differences below this count as none, so that curves which only touch have a statistic of zero."""


@pytree
class Lifetimes:
    """One sample's likelihood on the pooled times, as a function of its drops."""

    table: EventTable
    poisson: bool = field(metadata=STATIC)

    @property
    def exposed(self) -> Array:
        """Those who pay for a drop."""
        return self.table.at_risk if self.poisson else self.table.survivors

    @property
    def unwatched(self) -> Array:
        """Where nobody is at risk but some are still to enter. The hazard there is zero."""
        return (self.table.at_risk == 0) & (self.table.time < earliest_tie(self.table.last_time))

    @property
    def lendable(self) -> Array:
        """The loan at which a drop costs nothing. No loan buys one where the hazard must be zero."""
        return namespace(self.exposed).where(self.unwatched, np.inf, self.exposed)

    def drops(self, borrowed: Array) -> Array:
        """The best drops with `borrowed` more subjects. Zero stands in for an infinite one, where nobody is left."""
        exposed = self.exposed + borrowed
        odds = divide(self.table.events * (exposed > 0), exposed)
        return odds if self.poisson else namespace(odds).log1p(odds)

    def curve(self, drops: Array) -> Curve:
        if self.poisson:
            return exponential_curve(self.table, drops)
        xp = namespace(drops)
        drops = xp.where((self.table.events > 0) & (drops == 0), np.inf, drops)
        return replace(exponential_curve(self.table, drops), hazard=-xp.expm1(-drops))

    def terms(self, drops: Array) -> Array:
        hazard = self.curve(drops).hazard
        return poisson_terms(self.table, hazard) if self.poisson else binomial_terms(self.table, hazard, -drops)


class OrderedSolution(NamedTuple):
    curves: tuple[Curve, Curve]
    log_likelihood: Array
    statistic: Array
    multipliers: Array
    """Those of S₁(t) − S₂(t) ≥ 0 at each time."""
    residual: Array


@compiled_if_traced
def ordered_solution(upper: Lifetimes, lower: Lifetimes) -> OrderedSolution:
    loan = _best_loan(upper, lower)
    xp = namespace(loan)
    upper_drops, lower_drops = upper.drops(loan), lower.drops(-loan)
    # Where a drop is free, the lower curve takes just enough of one to stay below the upper until the next.
    shortfall = xp.maximum.accumulate(prepend(0.0, upper_drops - lower_drops).cumsum())
    free = _all_lent(lower, loan)
    stretch = _runs(1.0 * free.cumsum())
    lower_drops += _run_totals(xp.diff(shortfall) * (loan > 0), stretch)[stretch] * free

    terms = upper.terms(upper_drops) + lower.terms(lower_drops)
    best = upper.terms(upper.drops(0.0)) + lower.terms(lower.drops(0.0))
    statistic = xp.maximum(2 * (best - terms).sum(), 0) * loan.any()
    curves = upper.curve(upper_drops), lower.curve(lower_drops)
    multipliers = divide(loan - append(loan, 0.0)[1:], curves[0].levels[1:])
    residual = abs((upper_drops - lower_drops).cumsum() * (multipliers > 0)).max(initial=0)
    return OrderedSolution(curves, terms.sum(), statistic, multipliers, residual)


def _best_loan(upper: Lifetimes, lower: Lifetimes) -> Array:
    """The loan at each time, as a differentiable function of the counts."""
    loan = _bisect(fixed(upper), fixed(lower))
    if not traced(loan):
        return loan
    # Each run of equal loans is one unknown. It is zero, or all there is to lend, or what makes the curves meet.
    run, all_lent = _runs(loan), _all_lent(lower, loan)

    def imbalance(loans: Array) -> Array:
        overdrawn = _run_totals((loans[run] - lower.exposed) * all_lent, run)
        gap = _run_totals(upper.drops(loans[run]) - lower.drops(-loans[run]), run)
        return jnp.where(_run_maxima(1.0 * all_lent, run) > 0, overdrawn, gap)

    return differentiable_root(imbalance, _run_maxima(loan, run).clip(0))[run] * (loan > 0)


def _all_lent(lower: Lifetimes, loan: Array) -> Array:
    """Where the lower sample has lent everyone at risk, so that a drop with no event costs it nothing."""
    return (lower.table.events == 0) & (loan > 0) & (loan >= lower.lendable * (1 - ROUND_OFF))


def _bisect(upper: Lifetimes, lower: Lifetimes) -> Array:
    """Find one more binary digit of every loan in each pass.

    Among the times that agree so far, those that need more are the first few: up to where, on that larger
    loan, the upper curve is still furthest below the lower.
    """
    xp, position = namespace(upper.exposed, lower.exposed), np.arange(len(upper.exposed))
    limit = xp.minimum.accumulate(lower.lendable)

    def refine(state: tuple[Array, Array]) -> tuple[Array, Array]:
        loan, digits = state
        run, trial = _runs(loan), loan + limit.max(initial=0) * 0.5 ** (digits + 1)
        affordable = trial < limit
        gaps = (upper.drops(trial) - lower.drops(-trial) * (1 + ROUND_OFF)) * affordable
        behind = gaps.cumsum()
        furthest = behind == _run_maxima(behind, run)[run]
        first = -_run_maxima(xp.where(furthest, -position, -np.inf), run)[run]
        needy = (position <= first) & (_run_totals(gaps * (position <= first), run)[run] > 0)
        return xp.where(needy & affordable, trial, loan), digits + 1

    return while_loop(lambda state: state[1] < HALVINGS, refine, (xp.zeros(len(position)), xp.zeros(())))[0]


def _runs(values: Array) -> Array:
    """The number of the run of equal `values` that each is in."""
    return (values != prepend(np.nan, values)[:-1]).cumsum() - 1


def _run_totals(values: Array, run: Array) -> Array:
    return sum_by(run, values, len(run))


def _run_maxima(values: Array, run: Array) -> Array:
    return max_by(run, values, len(run), -np.inf)
