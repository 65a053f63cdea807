"""Hypotheses and intervals for quantiles, and for comparisons of them between samples."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from likelihoods.arrays import Array, T, append, fixed, join, namespace, select, traced, while_loop
from likelihoods.data.sample import Sample, of_scheme
from likelihoods.data.ties import just_after, latest_tie
from likelihoods.functionals.base import Constraint, Functional, Operation, Selection
from likelihoods.functionals.quantiles import Quantile, RocPoint, without_gradient
from likelihoods.inference.ladder import Costs, Ladder, TooFewPoints, settle
from likelihoods.inference.multistart import best_solution
from likelihoods.inference.problem import Problem
from likelihoods.inference.schemes import COUNTED, estimates_of, likelihoods_of
from likelihoods.inference.support import Support, is_anywhere, is_plain
from likelihoods.solvers.ends import interval_ends
from likelihoods.solvers.equations import LinearEquations
from likelihoods.status import Status, require, worst


class Setting(NamedTuple):
    samples: tuple[Sample, ...]
    form: str
    support: Support
    lazy: bool = False

    def search(self, run: Callable[["Setting"], T], *inputs: Any) -> T:
        """What `run` gives. With concrete `inputs` it first tries the event times alone, which usually do."""
        if is_anywhere(self.support) and all(map(is_plain, self.samples)) and not traced(inputs):
            with suppress(TooFewPoints):
                return run(self._replace(lazy=True))
        return run(self)


class Placed(NamedTuple):
    """A quantile of one of the samples."""

    quantile: Quantile
    sample: int

    def constraints(self, value: Array, sign: int) -> list[Constraint]:
        """θ is the quantile when F(θ−) ≤ q ≤ F(θ). It is at least θ by the first, and at most θ by the second."""
        sides = [(0.0, -1)] * (sign >= 0) + [(1.0, 1)] * (sign <= 0)
        return [Constraint(self.excess(value, share), np.zeros(()), side) for share, side in sides]

    def excess(self, value: Array, share: float = 0.5) -> Functional:
        """F − q at `value`. With half of any mass there, it stands for both of the `constraints`."""
        return self.quantile.excess(value, share).of(self.sample)

    def numbers(self) -> tuple[Array, Array]:
        return self.quantile.q, self.quantile.age

    def identity(self) -> Hashable:
        """What equal quantiles of one sample share. A traced one is equal only to itself."""
        q, age = self.numbers()
        return self if traced(q, age) else (self.sample, float(q), age if age is None else float(age))

    def ladder(self, setting: Setting) -> Ladder:
        sample = of_scheme(setting.samples[self.sample], "a comparison of quantiles", *COUNTED)
        # An age is a named time, at which mass may be added however few have entered.
        lazy = setting.lazy and (self.quantile.age is None or sample.entry is None)
        return Ladder(sample, self.quantile, setting.form, setting.support, lazy)


class Comparison(NamedTuple):
    """The `first` quantile minus the `second`, or over it."""

    first: Placed
    second: Placed
    ratio: bool = False

    def apply(self, first: Array, second: Array) -> Array:
        return first / second if self.ratio else first - second

    def first_from(self, second: Array, value: Array) -> Array:
        return second * value if self.ratio else second + value


class Roc(NamedTuple):
    cases: int
    threshold: Placed

    def comparison(self, rate: Array) -> Comparison:
        """The true positive rate is `rate` when the threshold is that upper quantile of the cases as well."""
        return Comparison(Placed(Quantile(1 - rate), self.cases), self.threshold)


def recognise(functional: Functional, samples: Sequence[int]) -> Placed | Comparison | Roc | None:
    """What `functional` says about quantiles. Any other use of one is refused for want of a gradient."""
    match functional:
        case Quantile():
            return Placed(functional, samples[0])
        case RocPoint() if samples[0] != samples[1]:
            return Roc(samples[0], Placed(functional.threshold, samples[1]))
        case Selection():
            return recognise(functional.inner, [samples[index] for index in functional.samples])
        case Operation(symbol="-" | "/"):
            first, second = recognise(functional.first, samples), recognise(functional.second, samples)
            if isinstance(first, Placed) and isinstance(second, Placed) and first.sample != second.sample:
                return Comparison(first, second, functional.symbol == "/")
    return None


def best_placement(
    setting: Setting, comparisons: Sequence[Comparison], values: Sequence[Array], sign: int
) -> tuple[list[Array], Array, Array]:
    """The most likely quantiles at which comparisons with one shared `second` take their `values`.

    They come with the shared one last, followed by what placing that one costs, and a status.
    """
    ladders = [part.ladder(setting) for part in (*(each.first for each in comparisons), comparisons[0].second)]
    status = worst(*(_check_ratio(each, ladders) for each in comparisons))
    values = [fixed(without_gradient(value)) for value in values]
    # No ratio of positive times is negative, and a negative one would turn the inequalities round.
    negative = [(value < 0) & each.ratio for each, value in zip(comparisons, values, strict=True)] + [False]
    values = [value.clip(min=0) if each.ratio else value for each, value in zip(comparisons, values, strict=True)]
    # The cost is a step function, so it is least where some quantile is at an event time, or all are past them.
    with np.errstate(all="ignore"):
        anchors = [
            each.apply(ladder.latest, value) for each, ladder, value in zip(comparisons, ladders, values, strict=False)
        ]
        shared = join([*anchors, ladders[-1].latest])
        places = [each.first_from(shared, value) for each, value in zip(comparisons, values, strict=True)] + [shared]
    xp = namespace(*places, *(ladder.estimate for ladder in ladders))
    # An infinite value leaves the other quantile free, so it stays at the event time that it came from.
    own = join([ladder.latest for ladder in ladders])
    places = [xp.where(xp.isnan(place), own, place) for place in places]
    places = [xp.where(never, -1.0, place) for never, place in zip(negative, places, strict=True)]
    signs = [sign] * len(comparisons) + [-sign]
    rungs = [ladder.rung_at(*rest) for ladder, *rest in zip(ladders, places, signs, strict=True)]

    def choose(costs: list[Costs]) -> tuple[tuple[Array, Array], list[Array]]:
        each = [xp.asarray(own.bounds)[rung] for own, rung in zip(costs, rungs, strict=True)]
        best = xp.argmin(sum(each))
        return (best, each[-1][best]), [xp.asarray(rung)[best] for rung in rungs]

    (best, cost), settled = settle(ladders, choose)
    return [place[best] for place in places], cost, worst(status, settled)


def _check_ratio(comparison: Comparison, ladders: Sequence[Ladder]) -> Array:
    if not comparison.ratio:
        return Status.OK
    not_positive = sum(
        ((ladder.earliest <= 0) & ladder.counted & append(ladder.table.events > 0, True)).sum() for ladder in ladders
    )
    return require(not_positive == 0, Status.INVALID, lambda: "a ratio of quantiles needs positive event times")


def quantile_ends(setting: Setting, subject: Placed | Comparison | Roc, cutoff: Array) -> tuple[Array, Array, Array]:
    """The least and greatest values whose statistic is at most `cutoff`, and a status."""
    ends: dict[type, Callable[..., Any]] = {Placed: _placed_end, Comparison: _comparison_end, Roc: _roc_end}

    def both(setting: Setting) -> list[tuple[Array, Array]]:
        return [ends[type(subject)](setting, subject, fixed(cutoff), side) for side in (-1, 1)]

    samples = setting.samples
    parts: Any = [subject] if isinstance(subject, Placed) else subject[:2]
    found = both(setting) if isinstance(subject, Roc) else setting.search(both, cutoff, *map(Placed.numbers, parts))
    (low, below), (high, above) = found
    return without_gradient(low, samples, cutoff), without_gradient(high, samples, cutoff), worst(below, above)


def _placed_end(setting: Setting, placed: Placed, cutoff: Array, side: int) -> tuple[Array, Array]:
    if not isinstance(setting.samples[placed.sample], COUNTED):
        return _bisected_end(setting, placed, cutoff, side), Status.OK
    ladder = placed.ladder(setting)
    ladder.rule_out_start(cutoff)

    def choose(costs: list[Costs]) -> tuple[Array, list[Array]]:
        slot = ladder.furthest(costs[0], cutoff, side)
        return _edge(ladder, slot, side), [ladder.rung_of(slot)]

    return settle([ladder], choose)


def _bisected_end(setting: Setting, placed: Placed, cutoff: Array, side: int) -> Array:
    """Bisect over the curve's times, where the likelihood gives a ladder no bounds to steer by."""
    (samples, form, support, _), quantile = setting, placed.quantile
    specifieds = likelihoods_of(samples, form, [placed.excess(np.array(np.inf))], support)
    curve = estimates_of(specifieds)[placed.sample]
    times = append(curve.time, np.inf if side > 0 else curve.last_time)

    def rejected(time: Array) -> bool:
        value = time - quantile.origin
        problem = Problem.on(samples, specifieds, [placed.excess(np.array(value), side < 0)], form, support)
        found = best_solution(problem, np.zeros(1), np.zeros(1), np.ones(1, bool), None)
        require(found.status != Status.UNCONVERGED, Status.UNCONVERGED, lambda: "a quantile's search did not converge")
        return found.status != Status.OK or found.statistic > cutoff

    outwards = times[quantile.position(curve) :: side]
    outwards = outwards if quantile.age is None else outwards[outwards > latest_tie(quantile.age)]
    end = outwards[bisect_left(outwards[1:], True, key=rejected)]
    if side > 0 and is_anywhere(support) and end > latest_tie(curve.last_time):
        return np.float64(np.inf)  # mass beyond the last time may lie however late
    # A place just after a left end or the age is reported at it.
    anchors = np.append(getattr(samples[placed.sample], "left", []), quantile.origin)
    anchors = anchors[(anchors <= end) & (end <= just_after(just_after(anchors)))]
    return anchors.max(initial=-np.inf if len(anchors) else end) - quantile.origin


def _edge(ladder: Ladder, slot: Array, side: int) -> Array:
    times = ladder.latest if side > 0 else ladder.earliest
    return namespace(times, slot).asarray(times)[slot]


def _comparison_end(setting: Setting, comparison: Comparison, cutoff: Array, side: int) -> tuple[Array, Array]:
    first, second = ladders = [part.ladder(setting) for part in comparison[:2]]
    for ladder in ladders:
        ladder.rule_out_start(cutoff)

    def choose(costs: list[Costs]) -> tuple[Array, list[Array]]:
        # Each slot of the second quantile leaves a budget for moving the first.
        budget = cutoff - costs[1].bounds[second.rung_of(second.slots)]
        slots = first.furthest(costs[0], budget, side)
        xp = namespace(slots)
        with np.errstate(all="ignore"):
            values = comparison.apply(_edge(first, slots, side), _edge(second, second.slots, -side))
        best = xp.argmax(xp.where(budget >= 0, xp.nan_to_num(side * values), -np.inf))
        return values[best], [first.rung_of(slots[best]), second.rung_of(best)]

    value, status = settle(ladders, choose)
    return value, worst(status, _check_ratio(comparison, ladders))


def _roc_end(setting: Setting, roc: Roc, cutoff: Array, side: int) -> tuple[Array, Array]:
    """Take the best threshold for a rate, then the furthest rate for that threshold, until neither moves."""
    cases = roc.comparison(0.5).first.ladder(setting)

    def push(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        rate = state[0]
        # Look just beyond, since a threshold before the cases' first event allows a rate of one and no other.
        (_, threshold), cost, placed = best_placement(setting, [roc.comparison(rate + side * 1e-8)], [0.0], 0)
        row, _ = Quantile(0.0).excess_row(float(side < 0), threshold, cases.curve)
        xp = namespace(cost, cutoff)
        ends, solved, *_ = interval_ends(
            cases.likelihood, LinearEquations(1 - row[None]), xp.maximum(cutoff - cost, 1e-12)
        )
        end = select(cost <= cutoff, ends[int(side > 0)], rate)
        status = require((solved == Status.OK).all(), Status.UNCONVERGED, lambda: "the ROC interval did not converge")
        return select(side * (end - rate) > 0, end, rate), side * (end - rate), worst(placed, status)

    controls = roc.threshold.ladder(setting)
    start = cases.curve.survival(_edge(controls, controls.estimate, -1))
    rate, _, status = while_loop(lambda state: (state[1] > 1e-9) & (state[2] == 0), push, push((start, 1.0, 0)))
    return rate, status
