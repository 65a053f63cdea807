"""What the Newton solver needs to know about a likelihood."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import jax
import numpy as np

from likelihoods.arrays import Array, Number, bucket_size, namespace
from likelihoods.curves.curve import Curve
from likelihoods.data.tables import EventTable

SHORTEST_PADDED = 256
"""The least padded length. Up to here a compiled call costs little more than its dispatch."""

Curvature = Callable[[Array], Array] | None
"""The product of a direction with a Hessian, unless that is zero."""


class Expansion(NamedTuple):
    """A log likelihood to second order."""

    gradient: Array
    solve: Callable[[Array], Array]
    """Multiplies rows by the inverse of the information, or of a modified one that is definite and quick to invert."""
    modification: Curvature = None
    """The product with the modified information less the true one."""


class Bounds(NamedTuple):
    """The entries of x that may lie on the edge of their range, such as the mass at a time with no event."""

    at: Array
    side: Array
    """+1 where an entry is at least `at`, −1 where it is at most that, and 0 where it has no such bound."""
    interior: Array
    """An x that is on none of the bounds."""
    multipliers: Array
    """Roughly: what the log likelihood loses for each unit that an entry moves off its bound."""

    def distance(self, x: Array) -> Array:
        return self.side * (x - self.at)


class Likelihood(ABC):
    """A log likelihood of a vector x, which ranges over the inside of a polyhedron.

    Some entries of x may be fixed, such as the padding of traced data or a last hazard of one. So is any that
    `maximum` has on one of its `bounds`, until a `face` frees it.
    A *row* is a linear function of x; methods that take rows take a matrix of them.
    """

    maximum: Array
    """The unconstrained maximiser."""
    bounds: Bounds | None = None
    inactive_bounds: bool = False
    """Whether `maximum` may have entries off their `bounds`, which a constraint can then make active."""
    negligible: Number | None = None
    """If its curvature may change or vanish anywhere, the gain at which steps end though they do not shrink.

    Nuisance parameters may then run away under a hypothesis, and the likelihood's limit there is the answer.
    """

    profiled: ClassVar[bool] = False
    """Whether each value takes a solve of its own. Its searches are then short, and its model finds their starts."""

    def face(self, x: Array) -> "Likelihood":
        """The same, in which just those entries that `x` has on their bounds stay there. Its `maximum` is a start."""
        return self

    def weightless_events(self) -> Array | None:
        """For each entry whose events have no weight, and so fix it at zero, a count that is too small to matter."""
        return None

    def with_events(self, counts: Array, maximum: Array) -> "Likelihood":
        """The likelihood with that many more events at each entry, whose maximum is then `maximum`."""
        return self

    def moved(self, x: Array, step: Array) -> Array:
        return x + step

    def reduced(self, x: Array, gradient: Array) -> Array:
        """What `gradient` gains as each entry rises from `x`, with the others making way as they must."""
        return gradient

    @property
    def concave(self) -> bool:
        """Whether it is, and so regular that a step which keeps within the domain needs no line search."""
        return True

    @property
    def unimodal(self) -> bool:
        """Whether it is concave, regular or not."""
        return self.concave

    def surrogate(self) -> "Likelihood":
        """A concave likelihood of the same vector. Its `maximum` is only a start."""
        return self

    @abstractmethod
    def terms(self, x: Array) -> Array:
        """The terms of the log likelihood."""

    @abstractmethod
    def expand(self, x: Array, extra: Array | None = None) -> Expansion:
        """The expansion at `x`. A likelihood with `bounds` adds any `extra` to the diagonal of its information."""

    @abstractmethod
    def relative_step(self, x: Array, step: Array) -> Array:
        """The relative change that `step` makes in each distance from `x` to the boundary."""

    @abstractmethod
    def supremum(self, row: Array) -> Array:
        """The least upper bound of `row @ x`."""

    @abstractmethod
    def varying_part(self, rows: Array) -> Array:
        """`rows` less the part whose value is the same for every x."""

    @abstractmethod
    def curves(self, x: Array) -> tuple[Curve, ...]:
        """The curve of each sample."""

    def padded(self) -> "tuple[Likelihood, Array] | None":
        """If there is one, a likelihood with the same `curves` but for spare points, and which of its entries are real.

        It has one of a few lengths, so that functions of its curves share compiled code. Only its `curves` are used.
        """
        return None

    def centred(self, rows: Array, values: Array) -> tuple[Array, Array]:
        """The equations `rows @ x = values`, written so as to keep the most digits near the boundary."""
        return rows, values

    def from_edge(self, row: Array) -> Array:
        """`row` less a constant, chosen to keep the most digits near its supremum."""
        return row


def with_spare_rows(likelihood: Any) -> tuple[Likelihood, Array]:
    """`Likelihood.padded` for one whose arrays all go by the rows of its `table`. The spare ones end follow-up."""
    table, count = likelihood.table, len(likelihood.table.time)
    spare = bucket_size(count, SHORTEST_PADDED) - count

    def longer(values: Array) -> Array:
        if not getattr(values, "ndim", 0):
            return np.asarray(values)
        return np.concatenate([values[:count], np.zeros(spare, values.dtype), values[count:]])

    padded = jax.tree.map(longer, replace(likelihood, bounds=None))
    padded.table.time[count:] = table.time.max(initial=table.last_time)
    return padded, longer(np.ones(len(likelihood.maximum), bool))


def poisson_terms(table: EventTable, hazard: Array) -> Array:
    return _event_terms(table, hazard) - table.at_risk * hazard


def binomial_terms(table: EventTable, hazard: Array, log_surviving: Array) -> Array:
    return _event_terms(table, hazard) + table.survivors * log_surviving


def weightless_events(table: EventTable, bounds: Bounds | None) -> Array:
    """`Likelihood.weightless_events` for the rows of a table at which someone is at risk."""
    return 1e-10 * table.at_risk * (table.events == 0) * (bounds is None or bounds.side[: len(table.time)] == 0)


def _event_terms(table: EventTable, hazard: Array) -> Array:
    return table.events * namespace(hazard).log(hazard + (table.events == 0))
