"""Several samples as one."""

from collections.abc import Sequence

import numpy as np

from likelihoods.arrays import Array, append, join, namespace, tail_sums
from likelihoods.data.entries import Entries
from likelihoods.data.observations import CensoredData, censored
from likelihoods.data.tables import EventTable, event_rows, tabulate
from likelihoods.data.ties import count_before
from likelihoods.tolerances import NEGLIGIBLE


def pooled_table(samples: Sequence[CensoredData]) -> EventTable:
    """The counts at the event times of all of `samples` together."""
    time, event, weights = (join([getattr(one, name) for one in samples]) for name in ("time", "event", "weights"))
    table = event_rows(tabulate(time, event, weights))
    if all(one.entry is None for one in samples):
        return table
    entry = join([np.full(len(one.time), -np.inf) if one.entry is None else one.entry for one in samples])
    return Entries.of(entry, weights).delay_events(table)


def at_risk_of(sample: CensoredData, time: Array) -> Array:
    """The weight that one sample has at risk at any times."""
    table = sample.table
    remaining = tail_sums(append(table.events + table.censored, 0.0))
    staying = namespace(remaining, time).take(remaining, count_before(table.time, time))
    return staying if sample.entries is None else sample.entries.present(staying, time)


def on_shared_follow_up(samples: Sequence[CensoredData]) -> tuple[Sequence[CensoredData], float]:
    """`samples`, with each event made a censoring if some sample then has almost nobody at risk, but more to enter.

    Its curve can then hardly fall, so such events would set apart the curves of equal distributions. The second result
    is their total weight.
    """
    delayed = [each for each in samples if each.entry is not None]
    if not delayed:
        return samples, 0.0
    shared, unmatched = [], 0.0
    for one in samples:
        alone = one.event & np.any([_awaited(each, one.time) for each in delayed], axis=0)
        shared.append(censored(one.time, one.event & ~alone, entry=one.entry, weights=one.weights))
        unmatched += one.weights @ alone
    return shared, unmatched


def _awaited(sample: CensoredData, time: Array) -> Array:
    """Where an event's jump, 1/r, would dwarf the error 1/√R that goes with the largest risk set still to come."""
    exits, now = sample.table.time, at_risk_of(sample, time)
    to_come = np.maximum.accumulate(append(at_risk_of(sample, exits), 0.0)[::-1])[::-1]
    return now * np.maximum(now, 2) < to_come[count_before(exits, time)] * (1 - NEGLIGIBLE)
