"""A survival curve that is a step function."""

from collections.abc import Iterator
from dataclasses import field, replace
from enum import Enum, auto
from typing import Self

import numpy as np

from likelihoods.arrays import (
    Array,
    ArrayLike,
    Flag,
    append,
    as_floats,
    check_size,
    divide,
    gather,
    namespace,
    prepend,
    pytree,
    running_product,
    running_sums,
    tail_sums,
)
from likelihoods.curves.knots import Knots, support_points
from likelihoods.data.causes import NAME_CAUSES, cause_code
from likelihoods.data.tables import EventTable
from likelihoods.data.ties import count_before, count_through, just_after
from likelihoods.remedies import worded
from likelihoods.status import Status, StatusCode, nan_unless_ok, refuse_traced, require
from likelihoods.tabular import Table, Tabular, named
from likelihoods.tolerances import NEGLIGIBLE


class Coordinate(Enum):
    """A vector that determines a curve."""

    MASS = auto()
    """The mass at each time, and then the leftover."""
    HAZARD = auto()
    LOG_SURVIVAL = auto()
    """log(1 − h) at each time, with zero in place of −∞ for a jump of one."""


@pytree
class Curve(Tabular):
    """A right-continuous survival curve, with a drop of `mass` and a jump of `hazard` at each `time`.

    The curve of traced data has spare points at the end of follow-up, with no mass or hazard.
    """

    time: Array
    mass: Array
    hazard: Array
    levels: Array
    """The survival before the first time, and after each time."""
    last_time: Array
    """The end of follow-up."""
    open_ended: Flag
    """Whether someone was censored at `last_time`, so that the later hazard is unknown."""
    cause: Array | None = field(default=None, kw_only=True)
    """With competing risks, the cause of each mass and hazard. A time is repeated for each cause seen there."""
    left: Array | None = field(default=None, kw_only=True)
    """With interval censoring, each mass lies somewhere in (left, time], or at `time` if the two are equal."""
    coef: dict[str, Array] | None = field(default=None, kw_only=True)
    """For a model, or a subject of a Cox fit, the parameters that go with this curve."""

    @property
    def leftover(self) -> Array:
        """The mass beyond every time."""
        return self.levels[..., -1]

    def coordinates(self, coordinate: Coordinate) -> Array:
        if coordinate is Coordinate.MASS:
            return append(self.mass, self.leftover)
        # Tied causes follow one another, so that each takes its share of what the ones before have left.
        hazard = self.hazard if self.cause is None else divide(self.mass, self.levels[:-1])
        if coordinate is Coordinate.HAZARD:
            return hazard
        return namespace(hazard).log1p(-hazard * (hazard < 1))

    def survival(self, t: ArrayLike) -> Array:
        """S(t) = P(X > t), which stays flat past the last time. Inside an interval with mass it is refused."""
        return nan_unless_ok(self._identified(t), step_function(self.time, self.levels, t))

    def cumulative_hazard(self, t: ArrayLike) -> Array:
        """H(t), the sum of the hazard's jumps up to and including `t`."""
        return nan_unless_ok(self._identified(t), step_function(self.time, prepend(0.0, self.hazard.cumsum()), t))

    def incidence(self, t: ArrayLike, cause: int) -> Array:
        """P(X ≤ t, from `cause`), for a curve of competing risks."""
        own, status = self.from_cause(cause)
        return nan_unless_ok(status, step_function(self.time, prepend(0.0, (self.mass * own).cumsum()), t))

    @property
    def mass_by_cause(self) -> Array:
        """A row for each cause from 1 up, with its mass at each distinct time. A traced curve has no such shape."""
        self.from_cause(1)
        refuse_traced("mass_by_cause", self.time, self.cause)
        (time, column), row = np.unique(self.time, return_inverse=True), np.asarray(self.cause, int) - 1
        check_size("a row for each cause from 1 up", row.max(initial=0) + 1, len(time))
        position = np.full((row.max(initial=0) + 1, len(time)), len(row))
        position[row, column] = np.arange(len(row))
        return append(self.mass, 0.0)[position]

    def from_cause(self, cause: ArrayLike) -> tuple[Array, StatusCode]:
        """Which of the masses belong to `cause`, and whether that is a cause at all."""
        if self.cause is None:
            raise ValueError(worded("only competing risks have an incidence: ", NAME_CAUSES))
        code, status = cause_code(cause)
        return self.cause == code, status

    def bounds(self) -> tuple[Self, Self]:
        """The lowest and the highest of the curves that fit as well: each mass as early as it can be, or as late."""
        if self.left is None:
            return self, self
        earliest = namespace(self.left, self.time).minimum(just_after(self.left), self.time)
        return replace(self, time=earliest, left=None), replace(self, left=None)

    def placements(self, knots: Knots) -> Iterator[Self]:
        """Curves that fit as well, which between them put each mass at all of its `support_points`."""
        if self.left is not None:
            points = support_points(self.left, self.time, knots)
            last = points.searchsorted(self.time)
            first = prepend(0, last + 1)[:-1]
            for offset in range((last - first).max(initial=0)):
                yield replace(self, time=points[np.minimum(first + offset, last)], left=None)

    def survival_bounds(self, t: ArrayLike) -> tuple[Array, Array]:
        """The least and the greatest S(t), which differ inside an interval whose mass the data do not place."""
        lowest, highest = self.bounds()
        return lowest.survival(t), highest.survival(t)

    def _identified(self, t: ArrayLike) -> StatusCode:
        if (left := self.left) is None:
            return Status.OK
        low, high = self.survival_bounds(t)

        def message() -> str:
            worst = np.nanargmax(high - low)
            at = np.ravel(t)[worst]
            row = count_through(self.time, at)
            return (
                f"the data do not say where in ({left[row]:g}, {self.time[row]:g}] its mass lies, so S({at:g}) "
                f"may be anything from {low.flat[worst]:.4g} to {high.flat[worst]:.4g}: use `survival_bounds(t)`, "
                "or the two curves of `bounds()`"
            )

        return require(~(high - low > NEGLIGIBLE).any(), Status.UNIDENTIFIED, message)

    def _table(self) -> Table:
        columns = named(self, "time", "mass", "hazard")
        survival, batch = self.levels[..., 1:], self.time.shape[:-1]
        if self.left is not None:
            note = "Each mass lies somewhere in (left, time], and survival is at time."
            return Table(
                "Survival curve", {"left": self.left, **columns, "survival": survival}, notes=[note], batch=batch
            )
        if self.cause is None:
            numbers = [value for value in (self.coef or {}).values() if np.ndim(value) == len(batch)]
            columns |= {"cumulative_hazard": self.hazard.cumsum(-1), "survival": survival}
            return Table(
                "Survival curve",
                columns,
                {"coef": numbers},
                batch=batch,
            )
        incidence = np.zeros(self.mass.shape)
        for cause in np.unique(self.cause):
            np.copyto(incidence, (self.mass * (self.cause == cause)).cumsum(-1), where=self.cause == cause)
        # Causes that share a time share the survival after all of them.
        settled = np.where(np.diff(self.time, append=np.inf) > 0, survival, 0.0)
        survival = np.maximum.accumulate(settled[..., ::-1], axis=-1)[..., ::-1]
        columns = named(self, "time", "cause") | columns | {"incidence": incidence, "survival": survival}
        return Table("Curve of competing risks", columns, batch=batch)


def parameters_alone(parameters: dict[str, Array], curve: Curve | None = None) -> Curve:
    """`curve` with `parameters`. A model with no curve gives functionals an empty one, which ends before it starts."""
    none = np.zeros(0)
    return replace(curve or Curve(none, none, none, np.ones(1), np.array(-np.inf), np.True_), coef=parameters)


def step_function(time: Array, levels: Array, t: ArrayLike) -> Array:
    """At `t`, the function that starts at `levels[0]` and moves to the next level at each `time`."""
    at = as_floats(t)
    xp = namespace(time, levels, at)
    return xp.where(xp.isnan(at), np.nan, xp.asarray(levels)[count_through(time, at)])[()]


def product_curve(table: EventTable, hazard: Array, surviving: Array | None = None) -> Curve:
    """The curve with S = Π(1 − h). Give `surviving`, 1 − h, if it is known to more digits than that."""
    levels = running_product(1 - hazard if surviving is None else surviving)
    return _curve(table, hazard * levels[:-1], hazard, levels)


def exponential_curve(table: EventTable, hazard: Array) -> Curve:
    """The curve with S = exp(−H), as in the Poisson form."""
    xp = namespace(hazard)
    levels = xp.exp(running_sums(prepend(0.0, -hazard)))
    mass = -xp.expm1(-hazard) * levels[:-1]
    return _curve(table, mass, hazard, levels)


def mass_curve(table: EventTable, masses: Array) -> Curve:
    """The curve with S = Π(1 − h) that has `masses`: one for each time, and then the leftover."""
    levels = tail_sums(masses)
    hazard = divide(masses[:-1], levels[:-1])
    return _curve(table, masses[:-1], hazard, levels)


def _curve(table: EventTable, mass: Array, hazard: Array, levels: Array) -> Curve:
    if table.cause is not None:
        # Each cause's hazard is its share of all who reached that time.
        reached = count_before(table.time, table.time)
        hazard = divide(mass, gather(levels, reached))
    # Times are known when only weights are traced, but NumPy's could not be looked up at a traced position.
    time = table.time if (xp := namespace(table.events)) is np else xp.asarray(table.time)
    return Curve(time, mass, hazard, levels, table.last_time, table.open_ended, cause=table.cause)
