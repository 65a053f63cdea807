"""Whether enough were at risk soon after the first entry to say how far the curve fell there.

No mass is added to a thin early risk set, so a stretch with no event counts as one with no hazard, however few saw it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from likelihoods.arrays import Array, Number, append, divide, fixed, join, namespace, prepend, traced
from likelihoods.curves.candidates import lifetimes_of, origin_of
from likelihoods.data.observations import CensoredData
from likelihoods.data.pooling import at_risk_of
from likelihoods.data.ties import count_before, count_through, just_after, just_before
from likelihoods.functionals.base import Functional
from likelihoods.models.nonparametric.schemes import RIGHT_CENSORED
from likelihoods.models.nonparametric.support import Support, is_anywhere
from likelihoods.remedies import survival_past, worded
from likelihoods.status import Status, StatusCode, require, worst

FIRST_EVENTS = 10
"""Those that give the early hazard rate."""
JUMPS = 4
"""With few events the standard error is too small, so the margin has this many jumps of the curve too."""


def require_early_risk(samples: Sequence[Any], functionals: Sequence[Functional], support: Support) -> StatusCode:
    """`require_seen_until` the times that `functionals` name. For one that names none, that is the middle event."""
    statuses: list[StatusCode] = [Status.OK]
    for index, sample in enumerate(samples):
        if isinstance(sample, RIGHT_CENSORED) and _may_be_thin(data := lifetimes_of(sample)):
            parts = (part for functional in functionals for part in functional.parts(range(len(samples))))
            named = [part.knots.every for part, taken in parts if index in taken]
            times = [
                own if len(own) else _time_of_event(data, data.event_table.events.sum() / 2)[None] for own in named
            ]
            statuses += [require_seen_until(data, join(times), support)] if times else []
    return worst(*statuses)


def _may_be_thin(data: CensoredData) -> bool:
    """False if the first risk set is full at any time: by the margin's jumps until more enter, then by its error."""
    table, entries = data.event_table, data.entries
    if entries is None or traced(table.at_risk):
        return entries is not None
    first, everyone = entries.entered_before(np.array([just_after(entries.time[0]), np.inf]))
    if everyone <= JUMPS * first:
        return False
    early = entries.entered_before(table.time) <= JUMPS * first
    return first**2 * (early @ (table.events / table.at_risk**2)) < 1


def require_seen_until(data: CensoredData, time: Array, support: Support) -> StatusCode:
    """Refuse if a thin early risk set may have missed hazard that matters at any `time`.

    It does if it exceeds H's margin of error then or just before an earlier event, and is above half of it then.
    """
    if data.entries is None or not (support is None or is_anywhere(support)):
        return Status.OK
    data, time = fixed(data) if traced(data.event_table) else data, fixed(time)  # to flatten data makes all its tables
    table = data.event_table
    margin, missed, filled = _missed_hazard(data, join([just_before(table.time), time]))
    xp, count = namespace(missed), len(table.time)
    missed = xp.where((missed > margin) & join([table.events > 0, np.ones(len(time), bool)]), missed, 0.0)
    earlier = xp.maximum.accumulate(prepend(0.0, missed[:count]))[count_through(table.time, time)]
    matters = xp.maximum(earlier, missed[count:]) > margin[count:] / 2

    def message() -> str:
        enough = filled[missed > 0].max()
        return worded(
            f"too few are at risk between the first entry and {enough:.12g} to show how far the curve falls there: "
            "condition on survival past that stretch with ",
            survival_past(f"{enough:.12g}"),
        )

    return require(~matters.any(), Status.UNIDENTIFIED, message)


def _missed_hazard(data: CensoredData, time: Array) -> tuple[Array, Array, Array]:
    """At each `time`: H's margin of error, the hazard that may have been missed, and when the risk set was filled.

    It is full once an event in it would move H by less than the margin. Until then, time counts by the share lacking.
    """
    assert data.entries is not None
    table, entries = data.event_table, data.entries.time
    at_risk = at_risk_of(data, just_after(entries))
    xp = namespace(at_risk, time, table.events)
    most, starts = xp.maximum.accumulate(xp.asarray(at_risk)), xp.maximum(entries, origin_of(data))
    variance = xp.asarray(prepend(0.0, divide(table.events, table.at_risk**2).cumsum()))
    largest = prepend(0.0, most)[count_before(entries, time)]
    margin = xp.sqrt(variance[count_through(table.time, time)]) + JUMPS / largest.clip(min=1e-100)
    full, steps = xp.searchsorted(most, 1 / margin), xp.diff(starts)
    waited, watched = (prepend(0.0, (steps * each[:-1]).cumsum())[full] for each in (most > 0, most))
    return margin, _early_rate(data) * (waited - margin * watched), starts[full]


def _early_rate(data: CensoredData) -> Array:
    """The first events over the time at risk until then."""
    assert data.entry is not None
    table = data.event_table
    end = _time_of_event(data, FIRST_EVENTS)
    xp = namespace(end, data.time, data.entry, data.weights)
    exposure = data.weights @ (xp.minimum(data.time, end) - xp.maximum(data.entry, origin_of(data))).clip(min=0)
    return table.events @ (table.time <= end) / exposure.clip(min=1e-100)


def _time_of_event(data: CensoredData, count: Number) -> Array:
    """When the events come to `count`, or else the end of follow-up."""
    table = data.event_table
    xp = namespace(table.time, table.events, table.last_time)
    return append(xp.where(table.events.cumsum() >= count * (1 - 1e-9), table.time, np.inf), table.last_time).min()
