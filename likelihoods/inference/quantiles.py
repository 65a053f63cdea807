"""Hypotheses and intervals for quantiles, and for comparisons of them between samples."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from likelihoods.arrays import Array, Number, T, append, fixed, join, namespace, select, traced, while_loop
from likelihoods.data.ties import anchored, latest_tie
from likelihoods.functionals.base import Constraint, Functional, Operation, Selection
from likelihoods.functionals.quantiles import Quantile, RocPoint, without_gradient
from likelihoods.inference.solving import best_solution
from likelihoods.models.nonparametric.quantile_profile import QuantileProfile, Statistics, TooFewPoints, settle
from likelihoods.models.protocol import Model
from likelihoods.solvers.ends import interval_ends
from likelihoods.solvers.equations import LinearEquations
from likelihoods.status import Status, StatusCode, refuse_traced, require, worst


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

    def identity(self) -> Hashable:
        """What equal quantiles of one sample share. A traced one is equal only to itself."""
        q, age = self.quantile.q, self.quantile.age
        return self if traced(q, age) else (self.sample, float(q), age if age is None else float(age))


Profiles = Callable[[Placed], QuantileProfile]


def _profile(model: Model, provisional: bool, part: Placed) -> QuantileProfile:
    return model.quantile_profile(part.sample, part.quantile, provisional)


def profiled(model: Model, parts: Sequence[Placed], run: Callable[[Profiles], T]) -> T:
    """What `run` gives from the profiles of `parts`. Provisional ones, which usually do, are tried first."""

    def attempt(provisional: bool) -> T:
        return run({part: _profile(model, provisional, part) for part in parts}.__getitem__)

    if not traced([(part.quantile.q, part.quantile.age) for part in parts]):
        with suppress(TooFewPoints):
            return attempt(True)
    return attempt(False)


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

    def comparison(self, rate: Number) -> Comparison:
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
    profile_of: Profiles, comparisons: Sequence[Comparison], values: Sequence[Array], sign: int
) -> tuple[list[Array], Array, StatusCode]:
    """The most likely quantiles at which comparisons with one shared `second` take their `values`.

    They come with the shared one last, followed by what placing that one known, and a status.
    """
    profiles = [profile_of(part) for part in (*(each.first for each in comparisons), comparisons[0].second)]
    status = worst(*(_check_ratio(each, profiles) for each in comparisons))
    values = [fixed(without_gradient(value)) for value in values]
    # No ratio of positive times is negative, and a negative one would turn the inequalities round.
    negative = [(value < 0) & each.ratio for each, value in zip(comparisons, values, strict=True)] + [False]
    values = [value.clip(min=0) if each.ratio else value for each, value in zip(comparisons, values, strict=True)]
    # The cost is a step function, so it is least where some quantile is at an event time, or all are past them.
    with np.errstate(all="ignore"):
        anchors = [
            each.apply(profile.latest, value)
            for each, profile, value in zip(comparisons, profiles, values, strict=False)
        ]
        shared = join([*anchors, profiles[-1].latest])
        places = [each.first_from(shared, value) for each, value in zip(comparisons, values, strict=True)] + [shared]
    xp = namespace(*places, *(profile.estimate for profile in profiles))
    # An infinite value leaves the other quantile free, so it stays at the event time that it came from.
    own = join([profile.latest for profile in profiles])
    places = [xp.where(xp.isnan(place), own, place) for place in places]
    places = [xp.where(never, -1.0, place) for never, place in zip(negative, places, strict=True)]
    signs = [sign] * len(comparisons) + [-sign]
    indices = [profile.index_at(place, sign) for profile, place, sign in zip(profiles, places, signs, strict=True)]

    def choose(known: list[Statistics]) -> tuple[tuple[Array, Array], list[Array]]:
        each = [xp.asarray(own.bounds)[index] for own, index in zip(known, indices, strict=True)]
        best = xp.argmin(sum(each))
        return (best, each[-1][best]), [xp.asarray(index)[best] for index in indices]

    (best, cost), settled = settle(profiles, choose)
    return [place[best] for place in places], cost, worst(status, settled)


def _check_ratio(comparison: Comparison, profiles: Sequence[QuantileProfile]) -> StatusCode:
    if not comparison.ratio:
        return Status.OK
    not_positive = sum(
        ((profile.earliest <= 0) & profile.counted & append(profile.table.events > 0, True)).sum()
        for profile in profiles
    )
    return require(not_positive == 0, Status.INVALID, lambda: "a ratio of quantiles needs positive event times")


def quantile_ends(model: Model, subject: Placed | Comparison | Roc, cutoff: Array) -> tuple[Array, Array, StatusCode]:
    """The least and greatest values whose statistic is at most `cutoff`, and a status."""

    def both(end: Callable[..., tuple[Array, StatusCode]], source: Profiles | Model) -> list[tuple[Array, StatusCode]]:
        return [end(source, subject, fixed(cutoff), side) for side in (-1, 1)]

    if isinstance(subject, Roc):
        found = both(_roc_end, partial(_profile, model, False))
    elif isinstance(subject, Comparison):
        found = profiled(model, subject[:2], partial(both, _comparison_end))
    elif not model.profiles_quantiles(subject.sample):
        found = both(_bisected_end, model)
    else:
        found = profiled(model, [subject], partial(both, _placed_end))
    (low, below), (high, above) = found
    sources = model.estimated_curves([])[0] if traced(low, high) else ()
    return without_gradient(low, sources, cutoff), without_gradient(high, sources, cutoff), worst(below, above)


def _placed_end(profile_of: Profiles, placed: Placed, cutoff: Array, side: int) -> tuple[Array, StatusCode]:
    profile = profile_of(placed)
    profile.rule_out_start(cutoff)

    def choose(known: list[Statistics]) -> tuple[Array, list[Array]]:
        slot = profile.furthest(known[0], cutoff, side)
        return _edge(profile, slot, side), [profile.index_of(slot)]

    return settle([profile], choose)


def _bisected_end(model: Model, placed: Placed, cutoff: Array, side: int) -> tuple[Array, StatusCode]:
    """Bisect over the curve's times, where the model gives no bounds on the statistic to steer by."""
    quantile, widest = placed.quantile, model.problem([placed.excess(np.array(np.inf))])
    curve = widest.estimates[placed.sample]
    refuse_traced("an interval for a quantile of this model", curve, cutoff, quantile.q, quantile.age)
    times = append(curve.time, np.inf if side > 0 else curve.last_time)

    def rejected(time: Array) -> bool:
        problem = widest.about([placed.excess(np.array(time - quantile.origin), side < 0)])
        found = best_solution(problem, np.zeros(1), np.zeros(1), np.ones(1, bool), None)
        require(found.status != Status.UNCONVERGED, Status.UNCONVERGED, lambda: "a quantile's search did not converge")
        return bool(found.status != Status.OK or found.statistic > cutoff)

    outwards = times[quantile.position(curve) :: side]
    outwards = outwards if quantile.age is None else outwards[outwards > latest_tie(quantile.age)]
    end = widest.reported_limit(placed.sample, outwards[bisect_left(outwards[1:], True, key=rejected)], side)
    return anchored(end, np.atleast_1d(quantile.origin)) - quantile.origin, Status.OK


def _edge(profile: QuantileProfile, slot: Array, side: int) -> Array:
    times = profile.latest if side > 0 else profile.earliest
    return namespace(times, slot).asarray(times)[slot]


def _comparison_end(profile_of: Profiles, comparison: Comparison, cutoff: Array, side: int) -> tuple[Array, StatusCode]:
    first, second = profiles = [profile_of(part) for part in comparison[:2]]
    for profile in profiles:
        profile.rule_out_start(cutoff)

    def choose(known: list[Statistics]) -> tuple[Array, list[Array]]:
        # Each slot of the second quantile leaves a budget for moving the first.
        budget = cutoff - known[1].bounds[second.index_of(second.slots)]
        slots = first.furthest(known[0], budget, side)
        xp = namespace(slots)
        with np.errstate(all="ignore"):
            values = comparison.apply(_edge(first, slots, side), _edge(second, second.slots, -side))
        best = xp.argmax(xp.where(budget >= 0, xp.nan_to_num(side * values), -np.inf))
        return values[best], [first.index_of(slots[best]), second.index_of(best)]

    value, status = settle(profiles, choose)
    return value, worst(status, _check_ratio(comparison, profiles))


def _roc_end(profile_of: Profiles, roc: Roc, cutoff: Array, side: int) -> tuple[Array, StatusCode]:
    """Take the best threshold for a rate, then the furthest rate for that threshold, until neither moves."""
    cases = profile_of(roc.comparison(0.5).first)

    def push(state: tuple[Array, Number, StatusCode]) -> tuple[Array, Number, StatusCode]:
        rate = state[0]
        # Look just beyond, since a threshold before the cases' first event allows a rate of one and no other.
        (_, threshold), cost, placed = best_placement(
            profile_of, [roc.comparison(rate + side * 1e-8)], [np.zeros(())], 0
        )
        row, _ = Quantile(0.0).excess_row(float(side < 0), threshold, cases.curve)
        xp = namespace(cost, cutoff)
        ends, solved, *_ = interval_ends(
            cases.likelihood, LinearEquations(1 - row[None]), xp.maximum(cutoff - cost, 1e-12)
        )
        end = select(cost <= cutoff, ends[int(side > 0)], rate)
        status = require((solved == Status.OK).all(), Status.UNCONVERGED, lambda: "the ROC interval did not converge")
        return select(side * (end - rate) > 0, end, rate), side * (end - rate), worst(placed, status)

    controls = profile_of(roc.threshold)
    start = cases.curve.survival(_edge(controls, controls.estimate, -1))
    rate, _, status = while_loop(lambda state: (state[1] > 1e-9) & (state[2] == 0), push, push((start, 1.0, 0)))
    return rate, status
