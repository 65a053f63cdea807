"""Where a curve may have mass, and whether mass at the event times was enough."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, Literal, TypeAlias

import numpy as np

from likelihoods.arrays import Array, ArrayLike, Flag, Number, all_true, join, largest, namespace, prepend
from likelihoods.curves.candidates import lifetimes_of, origin_of
from likelihoods.curves.curve import Coordinate, Curve
from likelihoods.data.causes import CompetingData
from likelihoods.data.columns import numbers
from likelihoods.data.observations import CensoredData
from likelihoods.data.ties import earliest_tie
from likelihoods.functionals.base import Functional
from likelihoods.functionals.linear import Term
from likelihoods.status import Status, require

Support: TypeAlias = Literal["anywhere", "events"] | ArrayLike | None
"""Once it is chosen, `None` is the event times, with a refusal where they are too few."""


def choose_support(support: Support, functionals: Sequence[Functional]) -> Support:
    """`support`, which is by default "anywhere" if all the functionals are bounded."""
    if support is None:
        return "anywhere" if all(functional.knots.bounded for functional in functionals) else None
    if isinstance(support, str):
        if support not in ("anywhere", "events"):
            raise ValueError(f'support must be "anywhere", "events" or an array of times, not {support!r}')
        return support
    times = numbers("support", support).ravel()
    require(namespace(times).isfinite(times).all(), Status.INVALID, lambda: "the times of support must be finite")
    return times


def is_anywhere(support: Support) -> bool:
    return isinstance(support, str) and support == "anywhere"


def on_events(support: Support) -> bool:
    return support is None or (isinstance(support, str) and support == "events")


def is_plain(sample: Any) -> bool:
    """Whether the maximum on its event times can be checked without listing the other candidates."""
    return type(sample) in (CensoredData, CompetingData) and isinstance(sample.event_table.events, np.ndarray)


def starts_at_zero(sample: Any) -> bool:
    """Whether it has no negative time, from which on other samples too may have mass."""
    return bool(sample.time.min() >= 0)


def fewest_at_risk(sample: Any) -> np.ndarray:
    """In the gap before each event, a lower bound on the number at risk wherever mass may be added unasked."""
    table = sample.event_table
    if not table.delayed:
        return table.at_risk
    entries: Any = lifetimes_of(sample).entries
    entered = entries.entered_before(table.time)
    entrants = entered - prepend(0.0, entered[:-1])
    fewest, highest = table.at_risk - entrants, prepend(0.0, table.survivors[:-1]) + entrants
    # The risk set is at its largest no earlier than the first gap in which it can be as large as at any event.
    first = (highest >= (most := largest(table.at_risk)) * (1 - 1e-9)).argmax()
    fewest[first] = max(fewest[first], most - (highest[first] - table.at_risk[first]))
    fewest[:first] = np.inf
    return fewest


def events_suffice(
    sample: Any, fewest: Array, curve: Curve, coordinate: Coordinate, terms: list[tuple[Array, Term]]
) -> Flag | bool:
    """Whether `curve`, the maximum on the event times with those multipliers for `terms`, is sure to be one anywhere.

    This bounds the gain from mass in each gap between events, which spares sorting the censorings. Each term is
    monotone in time, so within a gap it stays between its values at the two ends.
    """
    table, knots = sample.event_table, join([term.knots.every for _, term in terms])
    if len(table.time) == 0 or len(knots) == 0:
        return False
    first_knot, last_knot = knots[knots.argmin()], knots[knots.argmax()]
    if first_knot < table.time[(fewest < np.inf).argmax() if table.delayed else 0]:
        return False
    outlasting = np.inf
    if last_knot >= earliest_tie(table.time[-1]):
        present = sample.time >= earliest_tie(last_knot)
        present = present if sample.entry is None else present & (sample.entry < table.time[-1])
        outlasting = table.open_ended * (sample.weights @ present)
    if coordinate is Coordinate.HAZARD:
        pull = reduce(np.add, (row for own, term in terms for row in np.maximum(own[:, None] * term.rows, 0)))
        return pull[-1] < outlasting and pull[0] < fewest[0] and all_true(pull[:-1] < fewest[1:])

    origin = 0.0 if sample.time[sample.time.argmin()] >= 0 else origin_of(sample)
    falls = reduce(np.add, (_falls(own, term, table.time, origin) for own, term in terms)) * curve.levels
    gains = falls[:-1] if fewest is table.at_risk else falls[:-1] + (table.at_risk - fewest)
    return falls[-1] < outlasting and all_true(gains * curve.coordinates(Coordinate.HAZARD) < table.events)


def _falls(multipliers: np.ndarray, term: Term, time: np.ndarray, origin: Number) -> np.ndarray:
    """For each point and the leftover, the most by which the term of the Lagrangian is higher in the gap before."""
    rows = multipliers[:, None] * term.rows
    if term.knots.causes:  # the gap may take mass from the cause that counts, or from one that does not
        left = term.knots.every[:, None] - prepend(origin, time)
        highest = np.maximum(multipliers * term.scale, 0)[:, None] * (left >= 0 if term.knots.flat else left.clip(0))
        return (highest - rows).sum(axis=0)
    first = 0.0 if term.knots.flat else abs(multipliers * term.scale).sum() * (time[0] - origin)
    return prepend(first, reduce(np.add, np.maximum(rows[:, :-1] - rows[:, 1:], 0)))
