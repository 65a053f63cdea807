"""Samples from data frames, and from other libraries' containers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from likelihoods.data.causes import competing_risks
from likelihoods.data.columns import RowError
from likelihoods.data.indexes import shared_index
from likelihoods.data.intervals import IntervalData, interval_censored
from likelihoods.data.labels import Labels, declared_order
from likelihoods.data.observations import CensoredData, censored
from likelihoods.status import naming_group


def from_frame(
    frame: Any,
    *,
    time: str = "time",
    event: str | None = "event",
    event_value: Any = None,
    entry: str | None = None,
    weights: str | None = None,
    group: str | None = None,
    left: str | None = None,
    right: str | None = None,
    cause: str | None = None,
) -> Any:
    """A sample from the named columns of a pandas or Polars frame, or with `group`, a dict of them by label.

    The columns go to `censored`; or, given `left` and `right`, to `interval_censored`; or, given `cause`, to
    `competing_risks`. `event=None` means that every event was seen. Groups are in their declared or sorted order.

    >>> frame = {"weeks": [6, 9, 1, 4], "status": ["ill", "well", "ill", "ill"], "arm": ["b", "b", "a", "a"]}
    >>> from_frame(frame, time="weeks", event="status", event_value="ill", group="arm")
    {'a': CensoredData(rows=2, events=2), 'b': CensoredData(rows=2, events=1)}
    """
    if (left is None) != (right is None) or (left is not None and cause is not None):
        raise ValueError("give both left and right for interval-censored data, or cause for competing risks")
    if event_value is not None and (event is None or left is not None or cause is not None):
        raise ValueError("event_value needs an event column, which intervals and causes do not have")
    make: Any = interval_censored if left is not None else censored if cause is None else competing_risks
    own = {"left": left, "right": right} if left is not None else {"time": time, "cause": cause}
    names = own | ({"event": event} if make is censored else {}) | {"entry": entry, "weights": weights}
    columns, options = _columns(frame), {} if event_value is None else {"event_value": event_value}
    given = {argument: _named(columns, argument, name) for argument, name in names.items() if name is not None}
    try:
        everyone = make(**given, **options)
    except RowError as error:
        plus = error.argument == "time" and error.problem.endswith("+'")
        remedy = "for the plus notation, use `parse`, or `read` on the file" if plus else error.remedy
        raise RowError(f"column {names[error.argument]!r}", error.row, error.problem, remedy) from None
    if group is None:
        return everyone
    labels = Labels.of(f"column {group!r}", _named(columns, "group", group), len(everyone.weights))
    samples, index = {}, shared_index({f"column {group!r}": columns[group]}, everyone.row_index)
    for label, rows in _groups(labels, columns[group]):
        with naming_group(label):
            sample = make(**{argument: getattr(everyone, argument)[rows] for argument in given})
        samples[label] = sample.indexed_by(None if index is None else index[rows])
    return samples


def _columns(frame: Any) -> Mapping[Any, Any]:
    if isinstance(frame, Mapping):
        return frame
    import narwhals

    try:
        table = narwhals.from_native(frame, eager_only=True, pass_through=True)
    except narwhals.exceptions.DuplicateError:
        names = list(frame.columns)
        repeated = max(names, key=names.count)
        raise ValueError(f"{names.count(repeated)} columns are named {repeated!r}: rename all but one") from None
    if not isinstance(table, narwhals.DataFrame):
        raise ValueError(f"frame must be a data frame in memory or a dict of columns, not a {type(frame).__name__}")
    return {series.name: series.to_native() for series in table.iter_columns()}


def _named(columns: Mapping[Any, Any], argument: str, name: str) -> Any:
    if not isinstance(name, str | int) or name not in columns:
        raise ValueError(f"the frame has no column {name!r}: give {argument}= one of {list(columns)}")
    return columns[name]


def _groups(labels: Labels, values: Any) -> list[tuple[Any, np.ndarray]]:
    names, declared = list(labels.names or ()), declared_order(values)
    rows = np.split(labels.codes.argsort(kind="stable"), np.bincount(labels.codes).cumsum()[:-1])
    place = declared.index if declared else lambda name: (isinstance(name, str), name)
    return sorted(zip(names, rows, strict=True), key=lambda pair: place(pair[0]))


def from_scipy(data: Any) -> CensoredData | IntervalData:
    """A sample from a `scipy.stats.CensoredData`, whose rows are in SciPy's order: exact, left, right, interval.

    >>> import scipy.stats
    >>> from_scipy(scipy.stats.CensoredData.right_censored([3, 6, 8], [True, False, False])).event
    array([ True,  True, False])
    """
    import scipy.stats

    if not isinstance(data, scipy.stats.CensoredData):
        raise ValueError(f"data must be a scipy.stats.CensoredData, not a {type(data).__name__}")
    exact, before, after, within = (getattr(data, f"_{kind}") for kind in ("uncensored", "left", "right", "interval"))
    if len(before) + len(within) == 0:
        return censored(np.r_[exact, after], np.arange(len(data)) < len(exact))
    left = np.r_[exact, np.full(len(before), -np.inf), after, within[:, 0]]
    return interval_censored(left, np.r_[exact, before, np.full(len(after), np.inf), within[:, 1]])


def from_sksurv(outcome: Any) -> CensoredData:
    """A sample from scikit-survival's structured array, whose first field is true for an event and second is time.

    >>> from_sksurv(np.array([(True, 3.0), (False, 6.0)], dtype=[("status", bool), ("days", float)])).event
    array([ True, False])
    """
    fields: Any = getattr(getattr(outcome, "dtype", None), "names", None) or ()
    if len(fields) != 2 or outcome.dtype[0].kind != "b":
        raise ValueError("outcome must be a structured array of two fields: a boolean event, and then a time")
    return censored(outcome[fields[1]], outcome[fields[0]])
