"""Several samples as one."""

from collections.abc import Sequence

from likelihoods.arrays import join
from likelihoods.data.observations import CensoredData
from likelihoods.data.tables import EventTable, event_rows, tabulate


def pooled_table(samples: Sequence[CensoredData]) -> EventTable:
    """The counts at the event times of all of `samples` together."""
    columns = zip(*((sample.time, sample.event, sample.weights) for sample in samples), strict=True)
    return event_rows(tabulate(*map(join, columns)))
