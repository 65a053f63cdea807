"""Which limiting distribution the likelihood ratio of interval-censored data has, if any is known."""

from collections.abc import Sequence

import numpy as np

from likelihoods.arrays import Array, Number
from likelihoods.data.intervals import IntervalData
from likelihoods.data.sample import Sample
from likelihoods.data.ties import count_through, latest_tie
from likelihoods.data.turnbull import distinct_ranks, known_survival
from likelihoods.functionals.base import Constraint
from likelihoods.functionals.integrals import is_survival
from likelihoods.functionals.quantiles import Quantile
from likelihoods.models.protocol import Limit
from likelihoods.remedies import Message, worded
from likelihoods.solvers.gaps import PINNED_SHARE

REPEATS = 5
"""A cell that this many rows cover alone is a class of grouped data, which pins them down as an exact time does."""

_QUANTILES = {
    0.99: 8.74e-05,
    0.95: 0.00248,
    0.9: 0.0101,
    0.8: 0.0408,
    0.7: 0.0931,
    0.6: 0.171,
    0.5: 0.28,
    0.4: 0.431,
    0.3: 0.647,
    0.2: 0.982,
    0.15: 1.23,
    0.1: 1.6,
    0.05: 2.27,
    0.025: 2.97,
    0.01: 3.89,
    0.005: 4.57,
    0.001: 6.37,
}
"""Upper quantiles of Banerjee and Wellner's (2001) limit, from `python -m benchmarks.current_status`."""
_ROOTS, _LOG_TAILS = np.sqrt([0.0, *_QUANTILES.values()]), np.log([1.0, *_QUANTILES])


def interval_limit(
    samples: Sequence[Sample], constraints: Sequence[Constraint], caller: str, calibration: object
) -> Limit | None:
    """`None` if the chi-square limit holds, or else Banerjee and Wellner's. Otherwise `caller` is refused."""
    coarse = [sample for sample in samples if isinstance(sample, IntervalData) and not _regular(sample)]
    if not coarse:
        return None
    alone = len(samples) == len(constraints) == 1 and calibration is None
    if alone and _at_one_time(constraints[0]) and _current_status(coarse[0]):
        return Limit(current_status_tail, current_status_cutoff)
    raise ValueError(
        worded(
            f"{caller} does not take these interval-censored data: under {PINNED_SHARE:.0%} of their events are exact, "
            "so the estimate converges as the cube root of n and neither the chi-square limit nor the bootstrap holds. "
            "The limit is known only for ",
            Message.of("`survival_at(t)` or a `quantile`", "--survival or a --quantile"),
            " of one sample of current-status data with few tied times. ",
            Message.of(
                "`maximize` still takes constraints, and `parametric` gives intervals",
                "`likelihoods fit` still gives the estimate",
            ),
        )
    )


def current_status_tail(statistic: Array) -> Array:
    """P(D ≥ statistic). Past the table, its logarithm goes on in a straight line."""
    (before, last), (higher, lowest) = _ROOTS[[-3, -1]] ** 2, _LOG_TAILS[[-3, -1]]
    beyond = max(statistic - last, 0) * (lowest - higher) / (last - before)
    return np.exp(np.interp(np.sqrt(statistic), _ROOTS, _LOG_TAILS) + beyond)


def current_status_cutoff(level: Number) -> Array:
    """The inverse of `current_status_tail` at 1 − `level`."""
    (before, last), (higher, lowest) = _ROOTS[[-3, -1]] ** 2, _LOG_TAILS[[-3, -1]]
    beyond = min(np.log1p(-level) - lowest, 0) * (last - before) / (lowest - higher)
    return np.interp(-np.log1p(-level), -_LOG_TAILS, _ROOTS) ** 2 + beyond


def _regular(data: IntervalData) -> bool:
    """Whether the estimate converges as the square root of n."""
    table, count = data.turnbull_intervals, len(data.turnbull_intervals.right)
    own = np.bincount(table.first, table.weights * (table.stop - table.first == 1), count)
    grouped = table.left < table.right
    grouped[[0, -1]] = False  # rows that are censored on one side cover the outermost cells alone too
    pinned = data.weights @ (data.right <= latest_tie(data.left)) + own @ (grouped & (own >= REPEATS))
    # A few inspection times that are each shared by many leave a model with few parameters (Tang et al. 2012).
    few_times = len(_inspections(data)) ** 3 <= table.weights.sum()
    return few_times or pinned >= PINNED_SHARE * (data.weights @ (data.right < np.inf)) or _life_table(data)


def _life_table(data: IntervalData) -> bool:
    """Whether the events fall in several classes that do not overlap."""
    bounded = (data.weights > 0) & (data.right < np.inf)
    left, right = known_survival(data.left, data.entry)[bounded], data.right[bounded]
    ends = distinct_ranks(right)[0]
    return len(ends) > 1 and bool((count_through(ends, right) - count_through(ends, left) <= 1).all())


def _inspections(data: IntervalData) -> np.ndarray:
    """The distinct finite ends, but for the origin that left-censored rows start from."""
    left, right = data.left[data.weights > 0], data.right[data.weights > 0]
    return np.union1d(left[left > left.min()], right[right < np.inf])


def _current_status(data: IntervalData) -> bool:
    """Whether each subject was seen once, at times that are distinct enough to count as continuous."""
    used = data.weights > 0
    once = (data.right == np.inf) | (data.left == data.left[used].min())
    return data.entry is None and once[used].all() and len(_inspections(data)) ** 1.5 >= data.weights.sum()


def _at_one_time(constraint: Constraint) -> bool:
    functional = constraint.functional
    survival = is_survival(functional) and np.size(functional.argument) == 1
    return constraint.sign == 0 and (survival or (isinstance(functional, Quantile) and functional.age is None))
