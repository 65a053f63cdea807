"""Log-sum-exp over risk sets, for any log risk, and the means and covariances that those risks weigh.

Every sum is held as `mass * exp(peak)`, where the peak is the largest log risk in it and has no derivative.
"""

from typing import Self

import jax
import jax.numpy as jnp
import numpy as np

from likelihoods.arrays import Array, divide, fixed, join, namespace, pytree, repeat, traced
from likelihoods.forms.risk_sets import Spans
from likelihoods.groups import max_by, pick, sum_by


@pytree
class LogSumExp:
    """The total risk of the rows that cover each point of `spans`, summed as in `Spans.totals`.

    Each step merges parts into blocks: the first halves of the blocks before, their second halves, and the rows.
    """

    spans: Spans
    peak: Array
    mass: Array
    shares: Array
    """For each step, each part's share of its block."""

    @classmethod
    def of(cls, spans: Spans, log_risk: Array, weights: Array) -> Self:
        xp = jnp if traced(spans, log_risk, weights) else np
        own_peak = fixed(log_risk)
        own_mass = weights * xp.exp(log_risk - own_peak)
        lowest = xp.finfo(own_mass.dtype).min
        own_peak = xp.where(weights == 0, lowest, own_peak.astype(own_mass.dtype))

        def merge(blocks: tuple[Array, Array], step: int) -> tuple[tuple[Array, Array], Array]:
            block, peaks = _destinations(spans, step), _parts(blocks[0], own_peak)
            peak = max_by(block, peaks, spans.size + 1, lowest)
            masses = _parts(blocks[1], own_mass) * xp.exp(peaks - peak[block])
            mass = sum_by(block, masses, spans.size)
            return (peak[:-1], mass), divide(masses * (block < spans.size), pick(mass, block))

        blocks = xp.full(spans.size, lowest), xp.zeros(spans.size, own_mass.dtype)
        if xp is jnp:
            blocks, shares = jax.lax.scan(merge, blocks, jnp.arange(spans.levels))
        else:
            shares = np.empty((spans.levels, 2 * spans.size + len(log_risk)))
            for step in range(spans.levels):
                blocks, shares[step] = merge(blocks, step)
        return cls(spans, *blocks, shares)

    @classmethod
    def nested(cls, spans: Spans, log_risk: Array, weights: Array) -> Self:
        """`of` for spans that all start at the first point. It is several times faster, but gives no `shares`."""
        size, last = spans.size, spans.stop - 1
        own = cls.of(Spans(last, last + (last >= 0), size, 1), log_risk, weights)
        xp = namespace(own.peak, own.mass)
        peak = xp.maximum.accumulate(own.peak[::-1])[::-1]

        def double(level: int, mass: Array) -> Array:
            ahead = (xp.arange(size) + (1 << level)).clip(max=size)
            return mass + pick(mass, ahead) * xp.exp((pick(peak, ahead) - peak).clip(max=0))

        return cls(spans, peak, repeat(spans.levels, double, own.mass * xp.exp(own.peak - peak), own), np.zeros(0))

    def moments(self, values: Array, counts: Array) -> tuple[Array, Array]:
        """The mean of (p, n) `values` at each point, and the sum of their covariances times `counts`.

        The covariances are sums of squares about each block's own mean, so that an outlier costs no digits.
        """
        xp, size, levels = jnp if traced(self, values, counts) else np, self.spans.size, self.spans.levels

        def weigh(level: int, table: Array) -> Array:
            parts = self._share_out(table[level], levels - 1 - level)
            above = parts[:size] + parts[size : 2 * size]
            if xp is jnp:
                return jnp.asarray(table).at[level + 1].set(above)
            table[level + 1] = above
            return table

        by_level = repeat(levels, weigh, xp.vstack([counts, xp.zeros((levels, size))]), self, values, counts)

        def merge(step: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
            block, parts = _destinations(self.spans, step), _parts(state[0], values)
            means = sum_by(block, parts * xp.asarray(self.shares)[step], size)
            parts -= pick(means, block)
            parts *= xp.sqrt(self._share_out(by_level[levels - 1 - step], step))
            return means, state[1] + parts @ parts.T

        start = np.zeros((len(values), size)), np.zeros((len(values), len(values)))
        return repeat(levels, merge, start, self, values, counts)

    def spread(self, amounts: Array) -> Array:
        """From (..., size) amounts at the points to (..., n) sums of each row's share of them."""
        size, levels = self.spans.size, self.spans.levels

        def share_out(level: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
            parts = self._share_out(state[0], levels - 1 - level)
            return parts[..., :size] + parts[..., size : 2 * size], state[1] + parts[..., 2 * size :]

        start = amounts, np.zeros((*amounts.shape[:-1], len(self.spans.stop)))
        return repeat(levels, share_out, start, self, amounts)[1]

    def _share_out(self, amounts: Array, step: int) -> Array:
        return pick(amounts, _destinations(self.spans, step)) * namespace(step).asarray(self.shares)[step]


def _parts(blocks: Array, rows: Array) -> Array:
    return join([blocks, blocks, rows])


def _destinations(spans: Spans, step: int) -> Array:
    level, points = spans.levels - 1 - step, np.arange(spans.size)
    return join([points, (points + (1 << level)).clip(max=spans.size), spans.blocks(level)])
