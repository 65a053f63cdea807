"""Where a constrained curve of interval-censored data may have mass.

The innermost intervals hold the unconstrained maximum, but a constraint can draw mass to any time at which an event
may lie. So the table has each gap between two ends, each exact time, and what lies before or after them all.
"""

from dataclasses import replace

import numpy as np

from likelihoods.arrays import Array, append, prepend, tail_sums
from likelihoods.curves.knots import Knots, flattened, support_points
from likelihoods.data.intervals import IntervalData
from likelihoods.data.ties import count_before, count_through, just_after, just_before, latest_tie
from likelihoods.data.turnbull import IntervalTable, distinct_ranks, informative, known_survival
from likelihoods.parameterisations.intervals import IntervalMasses
from likelihoods.solvers.incidence import IncidenceMatrix
from likelihoods.solvers.turnbull import turnbull
from likelihoods.tolerances import RANK, ROUND_OFF

PINNED_SHARE = 0.1
"""The least share of some events that must be exact for them to count as pinned down."""


def interval_likelihood(data: IntervalData, knots: Knots, anywhere: bool, added: Array) -> IntervalMasses:
    """The likelihood of a curve with mass where the events may lie, and also `anywhere` or at the `added` times."""
    gaps, exact, bounded = _gaps(data)
    levels = prepend(1.0, turnbull(data).curve.bounds()[1].survival(gaps.right[:-1]))
    masses = levels - append(levels[1:], 0.0)
    incidence = IncidenceMatrix(gaps.first, gaps.stop, len(masses))
    point = np.bincount(gaps.first, gaps.weights * exact, len(masses))
    whole = _with_events(gaps, incidence, masses, point, bounded)
    at_risk = _at_risk(gaps, bounded)
    # Where nobody is at risk yet, the hazard is zero. Past a censored last time, the leftover is already free.
    reached = append(at_risk[:-1] > 0, not gaps.open_ended)

    ends = np.r_[data.left[data.weights > 0], data.right[data.weights > 0]]
    origin = ends[ends > -np.inf].min(initial=0.0)
    left: Array = np.where(point > 0, gaps.right, gaps.left)
    right = gaps.right.copy()
    if not (whole[0] and (knots.flat or data.turnbull_intervals.left[0] == -np.inf)):
        # A tiny mass that is free to go infinitely early would meet any mean.
        left[0] = min(origin, right[0]) if anywhere else right[0]
    if not gaps.open_ended:
        later = flattened([knots.every, added])
        right[-1] = just_after(later[later < np.inf].max(initial=float(gaps.last_time)))
    if anywhere:
        # With delayed entry, mass is added before the largest risk set only at the times that functionals name.
        risk_sets = at_risk * (right >= origin)
        start = (risk_sets >= risk_sets.max() * (1 - RANK)).argmax()
        if not whole[start] and gaps.left[start] < origin:
            left[start], added = max(left[start], origin), np.array([origin])
        whole[start:] |= reached[start:]
        added = flattened([added, *knots.times, *knots.bends, just_after(flattened(knots.times))])
        added = added[(added >= origin) & (added <= right[-1])]
    gap = count_before(right, added)
    added = np.where(right[gap] <= latest_tie(added), right[gap], added)[reached[gap]]
    return _on_support(replace(gaps, left=left, right=right), incidence, masses, whole, knots, added)


def _with_events(gaps: IntervalTable, incidence: IncidenceMatrix, masses: Array, point: Array, bounded: Array) -> Array:
    """The gaps where an event may lie, and any leftover. If exact times pin down all the mass, just their own."""
    with np.errstate(all="ignore"):
        expected = masses * incidence.column_sums(np.where(bounded, gaps.weights / incidence.row_sums(masses), 0))
    pinned = (point >= PINNED_SHARE * expected)[:-1].all()
    return append((point if pinned else incidence.column_sums(bounded))[:-1] > 0, gaps.open_ended)


def _at_risk(gaps: IntervalTable, bounded: Array) -> Array:
    """The weight of the rows that have entered before each gap, and may last into it."""
    size = len(gaps.right)
    leaving = np.bincount(np.where(bounded, gaps.stop, gaps.first), gaps.weights, size + 1)[1:]
    staying = tail_sums(leaving)
    at_risk = staying if gaps.entering is None else staying - tail_sums(append(gaps.entering[1:], 0.0))
    return at_risk * (at_risk > ROUND_OFF * staying)


def _on_support(
    gaps: IntervalTable, incidence: IncidenceMatrix, masses: Array, whole: Array, knots: Knots, added: Array
) -> IntervalMasses:
    """The likelihood with support points at the `added` times, and at those in the `whole` gaps that can be of use."""
    early, late = _useful_ends(gaps, masses, whole, knots)
    chosen = early | late
    left: Array = np.where(early, gaps.left, gaps.right)
    right = np.where(late, gaps.right, np.minimum(just_after(gaps.left), gaps.right))
    own = support_points(left[chosen], right[chosen], knots)
    gap = gaps.right.searchsorted(own)
    shares, added = masses[gap] / np.bincount(gap)[gap], np.unique(added)
    added = added[append(own, np.nan)[own.searchsorted(added)] != added]
    time, shares = np.insert(own, own.searchsorted(added), added), np.insert(shares, own.searchsorted(added), 0.0)

    kept, gap = chosen.copy(), gaps.right.searchsorted(added)
    kept[gap], left = True, np.where(chosen, left, np.inf)
    np.minimum.at(left, gap, added)
    return IntervalMasses.of(_among(replace(gaps, left=left), incidence, kept), time, shares)


def _useful_ends(gaps: IntervalTable, masses: Array, whole: Array, knots: Knots) -> tuple[Array, Array]:
    """Whether mass may be needed at the start of each of the `whole` gaps, and at its end. With both, anywhere in it.

    This is Turnbull's argument. Away from the knots, mass loses nothing by moving to the gap before unless a row
    opens between them, or to the gap after unless a row closes or enters.
    """
    if not knots.known:
        return whole, whole
    size, marks = len(whole), knots.every
    opens = (np.bincount(gaps.first, minlength=size) > 0) | ~prepend(False, whole[:-1])
    closes = (np.bincount(gaps.stop, minlength=size + 1)[1:] > 0) | ~append(whole[1:], False)
    if gaps.entering is not None:
        closes[:-1] |= gaps.entering[1:] > 0
    # A quantile's search has a knot at infinity, since it may try any time.
    last_knot = marks.max(initial=-np.inf)
    constant = (knots.flat and last_knot < np.inf) | (knots.bounded & (gaps.left > last_knot))
    needed = masses > 0
    around = np.concatenate([just_before(marks), marks, just_after(marks)])
    needed[count_before(gaps.right[:-1], around)] = True
    return whole & (needed | opens & (closes | ~constant)), whole & (needed | closes & (opens | ~constant))


def _gaps(data: IntervalData) -> tuple[IntervalTable, Array, Array]:
    """The table of all gaps, and which of its rows are exact and which have a finite right end."""
    table, used = data.turnbull_intervals, informative(data.left, data.right, data.entry) & (data.weights > 0)
    right, weights = data.right[used], data.weights[used]
    left, exact = known_survival(data.left, data.entry)[used], right <= latest_tie(data.left[used])
    left = np.where(exact, just_before(np.where(exact, left, 0)), left)
    entry = np.zeros(0) if data.entry is None else data.entry[used]
    times = distinct_ranks(np.concatenate([left, right, entry, table.left[:1], [-np.inf, np.inf]]))[0]
    ends = times[1:]
    stop = count_through(ends, right)
    first = np.minimum(count_through(ends, left), stop - 1)
    entering = (
        None if data.entry is None else np.bincount(np.minimum(count_through(ends, entry), first), weights, len(ends))
    )
    gaps = IntervalTable(times[:-1], ends, first, stop, weights, entering, table.last_time, table.open_ended)
    return gaps, exact, right < np.inf


def _among(table: IntervalTable, incidence: IncidenceMatrix, kept: Array) -> IntervalTable:
    first, stop, size = incidence.columns(kept)
    entering = None if table.entering is None else np.bincount(kept.cumsum() - kept, table.entering)[:size]
    return replace(table, left=table.left[kept], right=table.right[kept], first=first, stop=stop, entering=entering)
