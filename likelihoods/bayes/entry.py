"""The times at which subjects enter, and whether a prior lets them."""

from dataclasses import replace

import numpy as np

from likelihoods.arrays import Array, namespace, traced
from likelihoods.bayes.counts import distinct
from likelihoods.data.observations import CensoredData
from likelihoods.data.tables import EventTable
from likelihoods.status import Status, StatusCode, require


def entry_times(data: CensoredData) -> Array:
    """The distinct times of entry, ascending. Traced ones repeat, and include those of rows with no weight."""
    if (entries := data.entries) is None:
        return np.empty(0)
    if traced(entries):
        return entries.time
    time = np.asarray(entries.time if entries.weights is None else entries.time[entries.weights > 0])
    return distinct(time[time.searchsorted(-np.inf, side="right") :])


def last_entry(data: CensoredData) -> Array:
    """The latest time of entry, or −∞."""
    if data.entry is None:
        return np.array(-np.inf)
    return namespace(data.entry, data.weights).max(data.entry, where=data.weights > 0, initial=-np.inf)


def require_reached(reached: Array, entry: Array, cause: str, remedy: str) -> StatusCode:
    """Refuse a prior under which nobody lives to enter, since a row's likelihood is conditional on that."""
    return require(
        reached,
        Status.INVALID,
        lambda: f"{cause} by time {entry:g}, so the prior gives no chance of surviving to that entry time: {remedy}",
    )


def require_bridged(table: EventTable, weight: Array) -> StatusCode:
    """Refuse a risk set that empties where the prior has no `weight`, which leaves only Kaplan-Meier."""
    return replace(table, at_risk=table.at_risk + (weight > 0)).unbroken() if table.delayed else Status.OK
