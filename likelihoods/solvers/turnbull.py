"""Turnbull's estimate: the unconstrained maximum for interval-censored data.

In the jumps x ≥ 0 of −log S, a row adds w log(1 − exp(−Σ x over its intervals)), less w x for each that it is known
to have survived since its entry. Nobody survives the last, so its jump is infinite, and the rows that reach it
count only in that exposure.
"""

import jax
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from likelihoods.arrays import append, as_floats, prepend, tail_sums
from likelihoods.curves.curve import Curve
from likelihoods.data.intervals import IntervalData
from likelihoods.data.tables import emptied_message
from likelihoods.data.ties import count_through
from likelihoods.data.turnbull import IntervalTable, known_survival
from likelihoods.remedies import survival_past, worded
from likelihoods.solvers.fit import Fit, require_double_precision
from likelihoods.solvers.incidence import IncidenceMatrix
from likelihoods.solvers.jumps import Maximum, maximize_jumps
from likelihoods.status import Status, UnidentifiedError, refuse_traced
from likelihoods.tolerances import OPTIMALITY, ROUND_OFF


def turnbull(data: IntervalData) -> Fit:
    """The nonparametric maximum of the likelihood, with its optimality conditions checked in every interval.

    With delayed entry, neighbouring intervals can fit equally well. The last of them then takes the mass, and its left
    end reaches back to the first. Where nobody is at risk and no event can lie, the curve is flat, as Kaplan-Meier is.

    >>> from likelihoods.data.intervals import interval_censored
    >>> curve = turnbull(interval_censored([0, 1, 4, 3], [2, 3, 4, np.inf])).curve
    >>> curve.left, curve.time, curve.mass
    (array([1., 4.]), array([2., 4.]), array([0.5, 0.5]))
    """
    if not isinstance(data.left, np.ndarray) or data.table is None:
        refuse_traced("the maximum for interval-censored data", data)
        data = jax.tree.map(np.asarray, data)
    require_double_precision()
    table = data.turnbull_intervals
    size = len(table.right) - 1
    early = (table.stop <= size).nonzero()[0]
    incidence, weights = IncidenceMatrix(table.first, table.stop, size).rows(early), table.weights[early]
    survivors = tail_sums(np.bincount(table.first, table.weights, size + 1)[1:])
    if table.entering is None:
        found, left = maximize_jumps(incidence, weights, survivors, survivors), table.left
    else:
        found, left = _maximize_delayed(data, incidence, weights, survivors, tail_sums(table.entering[1:]))
    curve, value, residual = _curve(table, left, found.jumps), as_floats(found.value)[()], np.float64(found.residual)
    return Fit((curve,), value, np.zeros(0), found.steps, residual, Status.OK)


def _curve(table: IntervalTable, left: np.ndarray, jumps: np.ndarray) -> Curve:
    size, logs = len(table.time), -append(jumps, np.inf)
    levels, hazard = np.exp(prepend(0.0, logs.cumsum())[: size + 1]), -np.expm1(logs[:size])
    open_ended = np.bool_(table.open_ended)
    return Curve(table.time, hazard * levels[:-1], hazard, levels, table.last_time, open_ended, left=left[:size])


def _maximize_delayed(
    data: IntervalData, incidence: IncidenceMatrix, weights: np.ndarray, survivors: np.ndarray, waiting: np.ndarray
) -> tuple[Maximum, np.ndarray]:
    """The maximum when some of the `survivors` of each interval are `waiting` to enter, and the masses' left ends."""
    table, exposure = data.turnbull_intervals, survivors - waiting
    exposure *= exposure > np.maximum(table.weights.min() / 2, ROUND_OFF * waiting)
    covered = incidence.column_sums(np.ones(len(weights))) > 0
    _refuse_emptied(data, exposure == 0, covered)
    earliest, latest = _least_exposed(incidence, exposure, covered, ROUND_OFF * survivors)
    kept = np.zeros(incidence.size, bool)
    kept[latest] = True
    incidence = incidence.columns(kept)
    # The slopes are differences of sums over everyone who comes later, so they have those sums' round-off.
    found = maximize_jumps(incidence, weights, exposure[kept], (exposure + 1e-4 * waiting)[kept])
    _refuse_flat(incidence, found, table.right[latest])

    jumps, left = np.zeros(len(kept)), table.left.copy()
    jumps[kept] = found.jumps
    left[latest] = np.where(found.jumps > 0, left[earliest], left[latest])
    return found._replace(jumps=jumps), np.minimum.accumulate(left[::-1])[::-1]


def _least_exposed(
    incidence: IncidenceMatrix, exposure: np.ndarray, covered: np.ndarray, round_off: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Among neighbours that the same rows cover, only the least exposed can have mass: the first and last of those."""
    parted = np.zeros(incidence.size + 1, bool)
    parted[incidence.first] = parted[incidence.stop] = parted[0] = True
    starts, group = parted[:-1].nonzero()[0], parted[:-1].cumsum() - 1
    least = (covered & (exposure <= np.minimum.reduceat(exposure, starts)[group] + round_off)).nonzero()[0]
    changes = np.diff(group[least], prepend=-1, append=len(starts)) > 0
    return least[changes[:-1]], least[changes[1:]]


def _refuse_emptied(data: IntervalData, empty: np.ndarray, covered: np.ndarray) -> None:
    """Refuse an interval before the last in which an event can lie, and which nobody is known to have survived."""
    if not empty.any():
        return
    # Of the rows that reach the last interval, only the data say which had an event.
    time, bounded = data.turnbull_intervals.right, (data.weights > 0) & (data.right < np.inf)
    first, stop = (count_through(time, end[bounded]) for end in (known_survival(data.left, data.entry), data.right))
    spanned = IncidenceMatrix(first, stop, len(time)).column_sums(np.ones(len(first)))[:-1] > 0
    if (emptied := empty & (covered | spanned)).any():
        raise UnidentifiedError(emptied_message(time[:-1][emptied][-1]))


def _refuse_flat(incidence: IncidenceMatrix, found: Maximum, time: np.ndarray) -> None:
    """Refuse a maximum from which −log S can shift at some times and not others, at no cost in likelihood."""
    # An arc says that the shift at its head is at least that at its tail: a row's hazard is fixed, an empty
    # interval's cannot fall, and that of one with a negative slope cannot rise.
    empty, held = (found.jumps <= OPTIMALITY).nonzero()[0], (found.slope < -10 * OPTIMALITY).nonzero()[0]
    tails = np.concatenate([incidence.first, incidence.stop, empty, held + 1])
    heads = np.concatenate([incidence.stop, incidence.first, empty + 1, held])
    arcs = coo_array((np.ones(len(tails)), (tails, heads)), (incidence.size + 1, incidence.size + 1))
    count, part = connected_components(arcs, connection="strong")
    if count > 1:
        loose = time[part[1:] != part[:-1]]
        raise UnidentifiedError(
            worded(
                "with these entries many curves fit equally well, since the data do not say how the intervals that "
                f"end from {loose[0]:.12g} to {loose[-1]:.12g} share their hazard: round the times to a coarser grid, "
                "or condition on survival past them with ",
                survival_past("t"),
            )
        )
