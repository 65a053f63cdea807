"""The F-form log likelihood of interval-censored data."""

import jax
import jax.numpy as jnp

from likelihoods.arrays import Array, ArrayLike, append, namespace, prepend, pytree, tail_sums
from likelihoods.curves.conversions import is_mass, leftover_mass
from likelihoods.data.intervals import IntervalData
from likelihoods.data.ties import count_before, count_through, latest_tie
from likelihoods.data.turnbull import informative, known_survival
from likelihoods.forms.support import checked_parameters, checked_support
from likelihoods.forms.terms import confine, sum_log
from likelihoods.groups import range_sums, totals_by_point


@pytree
class Coverage:
    """The points, from `first` to `stop - 1`, that each row covers. The leftover is one more point."""

    time: Array
    first: Array
    stop: Array
    weights: Array
    entering: Array | None
    """The weight of the rows for which each point is the first after their entry."""


def interval_loglik(mass: ArrayLike, data: IntervalData, support: ArrayLike | None = None) -> Array:
    """Σ log P(left < X ≤ right) − log S(entry), where an exact time has the mass at that time.

    F has `mass` at each point of `support`, by default `data.event_times`, and what is left over lies
    beyond every time. A negative mass, a total above one or an interval without mass gives `-inf`.

    >>> print(np.exp(interval_loglik([0.5, 0.25], lk.interval_censored([0, 4, 3], [2, 4, np.inf]))).round(6))
    0.0625
    """
    coverage = _coverage(data, data.event_times if support is None else checked_support("support", support))
    return interval_form(checked_parameters("mass", mass, coverage), coverage)


@jax.jit
def interval_form(mass: Array, coverage: Coverage) -> Array:
    mass, barrier = confine(mass, is_mass(mass))
    masses = append(mass, leftover_mass(mass))
    value = sum_log(coverage.weights.astype(mass.dtype), _range_totals(masses, coverage.first, coverage.stop))
    if coverage.entering is not None:
        value += sum_log(-coverage.entering.astype(mass.dtype), tail_sums(masses))
    return value + barrier


def _range_totals(masses: Array, first: Array, stop: Array) -> Array:
    """`range_sums`, which are exact for a single mass and for none."""
    totals = jnp.where(stop == first + 1, masses[first], range_sums(masses, first, stop))
    # The sums are not formed in order, so round-off could pass for mass.
    occupied = prepend(0, (masses > 0).cumsum())
    return jnp.where(occupied[stop] > occupied[first], totals, 0)


def _coverage(data: IntervalData, points: Array) -> Coverage:
    xp = namespace(points, data.left, data.right, data.entry, data.weights)
    left, right = known_survival(data.left, data.entry), data.right
    exact = right <= latest_tie(left)
    left, right = left.astype(points.dtype), right.astype(points.dtype)
    first = xp.where(exact, count_before(points, right), count_through(points, left))
    stop = count_through(points, right) + (right == xp.inf)
    weights = data.weights * informative(data.left, data.right, data.entry)
    weights = xp.where(xp.isnan(points).any(), xp.nan, weights)
    if data.entry is None:
        return Coverage(points, first, stop, weights, None)
    missed = count_through(points, data.entry.astype(points.dtype))
    return Coverage(points, first, stop, weights, totals_by_point(weights, missed + 1, len(points) + 1))
