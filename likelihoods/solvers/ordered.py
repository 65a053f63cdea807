"""The maximum for two samples when the upper one's survival must be at least the lower one's.

The upper sample's jumps of −log S must never add up to more than the lower's. The multipliers of these constraints,
summed from each time on, shift the numbers at risk: the hazards are d/(r + shift) and d/(r − shift). The best shift is
an isotonic problem. It never rises with time, and wherever it falls the two curves meet. So it is never more than the
fewest that the lower sample has had at risk, which with delayed entry may have been long before.
"""

from dataclasses import field, replace
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from likelihoods.arrays import (
    STATIC,
    Array,
    Number,
    append,
    divide,
    fixed,
    namespace,
    prepend,
    pytree,
    traced,
    while_loop,
)
from likelihoods.curves.curve import Curve, exponential_curve
from likelihoods.data.tables import EventTable
from likelihoods.data.ties import earliest_tie
from likelihoods.groups import max_by, sum_by
from likelihoods.parameterisations.likelihood import binomial_terms, poisson_terms
from likelihoods.solvers.implicit import differentiable_root
from likelihoods.solvers.structured import compiled_if_traced
from likelihoods.tolerances import ROUND_OFF

HALVINGS = 64


@pytree
class Lifetimes:
    """One sample's likelihood on the pooled times, as a function of its jumps."""

    table: EventTable
    poisson: bool = field(metadata=STATIC)

    @property
    def exposed(self) -> Array:
        """The coefficient of minus each jump in the log likelihood."""
        return self.table.at_risk if self.poisson else self.table.survivors

    @property
    def none_at_risk(self) -> Array:
        """Where nobody is at risk but some are still to enter. The hazard there is zero."""
        return (self.table.at_risk == 0) & (self.table.time < earliest_tie(self.table.last_time))

    @property
    def largest_shift(self) -> Array:
        """The shift at which a jump costs nothing. There is none where the hazard must be zero."""
        return namespace(self.exposed).where(self.none_at_risk, np.inf, self.exposed)

    def jumps(self, shift: Number) -> Array:
        """The best jumps with `shift` more at risk. Zero stands in for an infinite one, where nobody is left."""
        exposed = self.exposed + shift
        odds = divide(self.table.events * (exposed > 0), exposed)
        return odds if self.poisson else namespace(odds).log1p(odds)

    def curve(self, jumps: Array) -> Curve:
        if self.poisson:
            return exponential_curve(self.table, jumps)
        xp = namespace(jumps)
        jumps = xp.where((self.table.events > 0) & (jumps == 0), np.inf, jumps)
        return replace(exponential_curve(self.table, jumps), hazard=-xp.expm1(-jumps))

    def terms(self, jumps: Array) -> Array:
        hazard = self.curve(jumps).hazard
        return poisson_terms(self.table, hazard) if self.poisson else binomial_terms(self.table, hazard, -jumps)


class OrderedSolution(NamedTuple):
    curves: tuple[Curve, Curve]
    log_likelihood: Array
    statistic: Array
    multipliers: Array
    """Those of S₁(t) − S₂(t) ≥ 0 at each time."""
    residual: Array


@compiled_if_traced
def ordered_solution(upper: Lifetimes, lower: Lifetimes) -> OrderedSolution:
    shift = _best_shift(upper, lower)
    xp = namespace(shift)
    upper_jumps, lower_jumps = upper.jumps(shift), lower.jumps(-shift)
    # Where a jump is free, the lower curve takes just enough of one to stay below the upper until the next.
    shortfall = xp.maximum.accumulate(prepend(0.0, upper_jumps - lower_jumps).cumsum())
    free = _at_bound(lower, shift)
    stretch = _blocks(1.0 * free.cumsum())
    lower_jumps += _block_totals(xp.diff(shortfall) * (shift > 0), stretch)[stretch] * free

    terms = upper.terms(upper_jumps) + lower.terms(lower_jumps)
    best = upper.terms(upper.jumps(0.0)) + lower.terms(lower.jumps(0.0))
    statistic = xp.maximum(2 * (best - terms).sum(), 0) * shift.any()
    curves = upper.curve(upper_jumps), lower.curve(lower_jumps)
    multipliers = divide(shift - append(shift, 0.0)[1:], curves[0].levels[1:])
    residual = abs((upper_jumps - lower_jumps).cumsum() * (multipliers > 0)).max(initial=0)
    return OrderedSolution(curves, terms.sum(), statistic, multipliers, residual)


def _best_shift(upper: Lifetimes, lower: Lifetimes) -> Array:
    """The shift at each time, as a differentiable function of the counts."""
    shift = _bisect(fixed(upper), fixed(lower))
    if not traced(shift):
        return shift
    # Each block of equal shifts is one unknown. It is zero, or at its bound, or what makes the curves meet.
    block, at_bound = _blocks(shift), _at_bound(lower, shift)

    def imbalance(shifts: Array) -> Array:
        excess = _block_totals((shifts[block] - lower.exposed) * at_bound, block)
        gap = _block_totals(upper.jumps(shifts[block]) - lower.jumps(-shifts[block]), block)
        return jnp.where(_block_maxima(1.0 * at_bound, block) > 0, excess, gap)

    return differentiable_root(imbalance, _block_maxima(shift, block).clip(0))[block] * (shift > 0)


def _at_bound(lower: Lifetimes, shift: Array) -> Array:
    """Where the shift is the lower sample's whole risk set, so that a jump with no event costs it nothing."""
    return (lower.table.events == 0) & (shift > 0) & (shift >= lower.largest_shift * (1 - ROUND_OFF))


def _bisect(upper: Lifetimes, lower: Lifetimes) -> Array:
    """Find one more binary digit of every shift in each pass.

    Among the times that agree so far, those that need more are the first few: up to where, on that larger
    shift, the upper curve is still furthest below the lower.
    """
    xp, position = namespace(upper.exposed, lower.exposed), np.arange(len(upper.exposed))
    limit = xp.minimum.accumulate(lower.largest_shift)

    def refine(state: tuple[Array, Array]) -> tuple[Array, Array]:
        shift, digits = state
        block, trial = _blocks(shift), shift + limit.max(initial=0) * 0.5 ** (digits + 1)
        feasible = trial < limit
        # Curves that only touch must have a statistic of zero, whatever their round-off.
        gaps = (upper.jumps(trial) - lower.jumps(-trial) * (1 + ROUND_OFF)) * feasible
        behind = gaps.cumsum()
        furthest = behind == _block_maxima(behind, block)[block]
        first = -_block_maxima(xp.where(furthest, -position, -np.inf), block)[block]
        raised = (position <= first) & (_block_totals(gaps * (position <= first), block)[block] > 0)
        return xp.where(raised & feasible, trial, shift), digits + 1

    return while_loop(lambda state: state[1] < HALVINGS, refine, (xp.zeros(len(position)), xp.zeros(())))[0]


def _blocks(values: Array) -> Array:
    """The number of the block of equal `values` that each is in."""
    return (values != prepend(np.nan, values)[:-1]).cumsum() - 1


def _block_totals(values: Array, block: Array) -> Array:
    return sum_by(block, values, len(block))


def _block_maxima(values: Array, block: Array) -> Array:
    return max_by(block, values, len(block), -np.inf)
