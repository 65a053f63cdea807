"""One sample's nonparametric likelihood, under each censoring scheme."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from itertools import starmap
from typing import Any

import numpy as np

from likelihoods.arrays import Array, append, as_floats, join, namespace, traced
from likelihoods.curves.candidates import Candidates, anywhere, at_times, origin_of
from likelihoods.curves.curve import Coordinate, Curve
from likelihoods.curves.knots import Knots
from likelihoods.data.causes import CompetingData
from likelihoods.data.intervals import IntervalData
from likelihoods.data.observations import CensoredData
from likelihoods.data.sample import of_scheme
from likelihoods.data.tables import EventTable
from likelihoods.data.ties import anchored, latest_tie
from likelihoods.functionals.base import Functional
from likelihoods.functionals.integrands import UNBOUNDED_START
from likelihoods.models.nonparametric.support import Support, fewest_at_risk, is_anywhere, on_events
from likelihoods.parameterisations import FORMS, Likelihood
from likelihoods.remedies import survival_past, worded
from likelihoods.solvers.equations import Equations, SmoothEquations
from likelihoods.solvers.gaps import interval_likelihood
from likelihoods.status import Status, StatusCode, refuse_traced, require, worst

RIGHT_CENSORED = (CensoredData, CompetingData)
"""The data that come down to numbers at risk and events."""
GRID = 256


class Scheme(ABC):
    sample: Any
    estimate: Curve
    """The NPMLE, on the points where a constrained maximum may have mass."""
    status: StatusCode = Status.OK

    @abstractmethod
    def likelihood(self, coordinate: Coordinate) -> Likelihood: ...

    @cached_property
    def fewest(self) -> Array:
        """`fewest_at_risk`, which both ends of an interval ask for."""
        return fewest_at_risk(self.sample)

    @property
    def restricted(self) -> bool:
        """Whether there are times that get no mass even if it may lie anywhere."""
        return True

    def accepts(self, coordinates: set[Coordinate], equations: Equations) -> StatusCode:
        """Refuse functionals of `coordinates` that the scheme does not determine."""
        return Status.OK

    def point(self, curve: Curve, coordinate: Coordinate) -> Array:
        """The likelihood's vector for a curve on the event times."""
        return curve.coordinates(coordinate)

    @abstractmethod
    def reported(self, curve: Curve, gradients: Callable[[], Array]) -> Curve:
        """A solution as the user sees it, given a way to the constraints' `gradients` there."""

    def reported_time(self, time: Array) -> Array:
        return time


class RightCensored(Scheme):
    def __init__(self, sample: Any, table: EventTable, form: str, candidates: Candidates | None = None):
        self.sample, self.table, self.form, self.candidates = sample, table, FORMS[form], candidates
        self.estimate = self.form.estimator(table)
        if traced(self.estimate.levels):
            total = table.at_risk.sum()
            valid = require(total == total, Status.INVALID, lambda: "the data are not valid")
            self.status = valid if form == "poisson" else worst(valid, table.unbroken())

    def likelihood(self, coordinate: Coordinate) -> Likelihood:
        return self.form.coordinates[coordinate](self.table, self.estimate.coordinates(coordinate), self.candidates)

    @property
    def restricted(self) -> bool:
        return self.sample.entry is not None

    def point(self, curve: Curve, coordinate: Coordinate) -> Array:
        x = curve.coordinates(coordinate)
        return x if self.candidates is None else self.candidates.spaced(x, len(curve.time))

    def reported(self, curve: Curve, gradients: Callable[[], Array]) -> Curve:
        return curve if self.candidates is None else self.candidates.without_unused(curve)


class IntervalCensored(Scheme):
    def __init__(self, sample: IntervalData, knots: Knots | None, support: Support):
        if knots is None:
            knots, support = Knots(flat=True), "events"
        added = np.zeros(0) if on_events(support) or is_anywhere(support) else support
        refuse_traced("inference from interval-censored data", knots, added)
        self.masses = interval_likelihood(sample, knots, is_anywhere(support), np.asarray(added))
        self.sample, (self.estimate,) = sample, self.masses.curves(self.masses.maximum)

    def likelihood(self, coordinate: Coordinate) -> Likelihood:
        self._in_masses({coordinate})
        return self.masses

    def accepts(self, coordinates: set[Coordinate], equations: Equations) -> StatusCode:
        self._in_masses(coordinates)
        refuse_traced("inference from interval-censored data", equations)
        leaves = [] if isinstance(equations, SmoothEquations) else vars(equations).values()
        return require(all(np.isfinite(each).all() for each in leaves), Status.UNIDENTIFIED, UNBOUNDED_START.__str__)

    def reported(self, curve: Curve, gradients: Callable[[], Array]) -> Curve:
        return self.masses.merged(curve, gradients())

    def reported_time(self, time: Array) -> Array:
        return anchored(time, self.sample.left)

    @staticmethod
    def _in_masses(coordinates: set[Coordinate]) -> None:
        if coordinates != {Coordinate.MASS}:
            raise ValueError(
                "a functional of the hazard does not take interval-censored data, which do not say how many jumps "
                "an interval holds: use `survival_at`, `mean` or another functional of the masses"
            )


def schemes_of(
    samples: Sequence[Any], form: str, functionals: Sequence[Functional], support: Support
) -> tuple[Scheme, ...]:
    """That of each of `samples`, with the points of that `support` that `functionals` could need."""

    def scheme(index: int, sample: Any) -> Scheme:
        if form == "poisson":
            of_scheme(sample, "the Poisson form", CensoredData)
        if isinstance(sample, IntervalData):
            return IntervalCensored(sample, _knots_in(samples, index, functionals), support)
        if on_events(support) or (knots := _knots_in(samples, index, functionals)) is None:
            return RightCensored(sample, sample.event_table, form)
        if is_anywhere(support):
            # What happened in one sample could have in another, however early.
            origin = join([origin_of(each)[None] for each in samples if isinstance(each, RIGHT_CENSORED)]).min()
            tried = knots if knots.known else _on_grid(knots, samples)
            table, candidates = anywhere(sample, tried, form == "poisson", origin)
        else:
            table, candidates = at_times(sample, as_floats(support), knots)
        made = RightCensored(sample, table, form, candidates)
        made.estimate = candidates.limit(made.estimate, knots)
        return made

    return tuple(starmap(scheme, enumerate(samples)))


def _knots_in(samples: Sequence[Any], index: int, functionals: Sequence[Functional]) -> Knots | None:
    """Those of whatever takes that sample, if anything does."""
    parts = (part for functional in functionals for part in functional.parts(range(len(samples))))
    knots = [part.knots for part, taken in parts if index in taken]
    return reduce(Knots.joined, knots) if knots else None


def _on_grid(knots: Knots, samples: Sequence[Any]) -> Knots:
    """For a function whose knots are unknown, equal steps through the longest follow-up, and every event time."""
    tables = [sample.event_table for sample in samples if isinstance(sample, RIGHT_CENSORED)]
    ends = join([append(table.time, table.last_time) for table in tables])
    start = ends.min(initial=0.0)
    return knots._replace(tried=(*knots.tried, ends, start + (ends.max() - start) * np.linspace(0, 1, GRID + 1)))


def require_common_start(samples: Sequence[Any], functionals: Sequence[Functional]) -> StatusCode:
    """Refuse to compare samples if one has an event before another has anybody at risk."""
    if len(samples) < 2 or all(getattr(sample, "entry", None) is None for sample in samples):
        return Status.OK
    taken = [{index for _, own in each.parts(range(len(samples))) for index in own} for each in functionals]
    compared = [samples[index] for index in set().union(*(own for own in taken if len(own) > 1))]
    if not any(sample.entry is not None for sample in compared):
        return Status.OK

    def earliest(sample: Any, time: Array, counted: Array | bool = True) -> Array:
        return namespace(time, counted, sample.weights).where(counted & (sample.weights > 0), time, np.inf).min()

    entries = [earliest(sample, sample.entry) for sample in compared if sample.entry is not None]
    events = [
        earliest(one, *((one.time, one.event) if isinstance(one, RIGHT_CENSORED) else (one.right,))) for one in compared
    ]
    xp = namespace(*entries, *events)
    start, first = xp.array(entries).max(), xp.array(events).min()
    return require(
        first > latest_tie(start),
        Status.UNIDENTIFIED,
        lambda: worded(
            f"one sample has an event at {first:.12g}, but another has nobody at risk until after {start:.12g}, so "
            "their curves are conditional on different times: condition them all on one, with ",
            survival_past(f"{start:.12g}"),
            " or later",
        ),
    )
