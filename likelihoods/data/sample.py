"""What the data of every censoring scheme share: weights, delayed entry, and the refusal of the wrong scheme."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Self

import jax
import numpy as np

from likelihoods.arrays import Array, ArrayLike, Flag, T, namespace, traced
from likelihoods.data.columns import check_rows, column
from likelihoods.data.indexes import shared_index
from likelihoods.data.ties import latest_tie
from likelihoods.remedies import worded
from likelihoods.tabular import Table, Tabular, named

NO_FIXED_TIMES = (
    "data made from traced arrays have no fixed number of distinct times: "
    "pass `support`, or make the data outside the transformation"
)

_ONE = np.float64(1).tobytes()


class Source:
    """What `maximize`, tests and intervals take as their data."""

    scheme: ClassVar[str]
    instead: ClassVar[str]
    """What to suggest when a function does not take this scheme."""

    def for_solving(self) -> Self:
        """The same, in the kind of arrays that its solver works on."""
        return self


class Sample(Source, Tabular, ABC):
    """One sample. Its columns are in input order, and `entry` is `None` if all are at risk from the start."""

    row_index: Any = None
    """The pandas index of its columns. It is no part of the pytree, so transformations neither see nor keep it."""

    if TYPE_CHECKING:  # fields of some samples, and properties of others

        @property
        def weights(self) -> Array: ...
        @property
        def entry(self) -> Array | None: ...

    def indexed_by(self, index: Any) -> Self:
        """This sample, which has just been made, with its `row_index`."""
        if index is not None:
            vars(self)["row_index"] = index
        return self

    def check_aligned(self, **columns: Any) -> None:
        """Refuse pandas `columns` whose index is not that of these rows, or of each other."""
        shared_index(columns, self.row_index)

    @abstractmethod
    def given_survival_past(self, t: ArrayLike) -> Self:
        """The same rows as evidence on the lifetime given that it exceeds `t`.

        Everyone enters at `t` or later, and those who leave by then get a weight of zero.
        """

    @abstractmethod
    def resampled(self, counts: Array) -> Self:
        """The same rows with `counts` as their weights, in which whatever these data determine is still determined."""

    def _rows(self, *names: str) -> Table:
        """The table of the columns `names`, with the entry times and the weights."""
        columns = named(self, *["entry"] * (self.entry is not None), *names, "weights")
        return Table(f"{self.scheme.capitalize()} data", columns, batch=self.weights.shape[:-1])

    def _entering_at(self, t: Array, stays: Array) -> dict[str, Array]:
        """The `entry` and `weights` that keep only the rows that `stay` past `t`."""
        xp, weights = namespace(t, stays, self.entry), self.weights * stays
        if not traced(weights) and not weights.any():
            raise ValueError(f"nobody is followed past t = {t:g}: condition on survival past an earlier time")
        entry = -np.inf if self.entry is None else self.entry
        return {"entry": xp.where(stays | xp.isnan(t), xp.maximum(entry, t), entry), "weights": weights}


def of_scheme(data: Any, caller: str, *schemes: type[Source]) -> Any:
    """`data`, which must be one sample of one of `schemes`."""
    if isinstance(data, schemes):
        return data
    if isinstance(data, Source):
        raise ValueError(worded(f"{caller} does not take {data.scheme} data: ", data.instead))
    raise ValueError(f"data must be one sample, such as `censored` or `parse` makes, not a {type(data).__name__}")


def optional_column(argument: str, values: Any, length: int) -> Array | None:
    return None if values is None else column(argument, values, length).astype(float, copy=False)


def unit_weights(length: int) -> np.ndarray:
    """A view of one number, which takes no memory."""
    return np.ndarray((length,), float, _ONE, strides=0)


def check_weights(weights: Array | None) -> Flag:
    if weights is None:
        return np.True_
    remedy = "weights count rows, so they must be finite and not negative"
    valid, some = check_rows("weights", weights, (weights >= 0) & (weights < np.inf), remedy), weights.any()
    if not traced(some) and not some:
        raise ValueError("weights are all zero: there are no observations")
    return valid & some


def check_entry(entry: Array | None, leaving: Array) -> Flag:
    if entry is None:
        return np.True_
    remedy = "a subject is at risk on (entry, time], so must enter before leaving; drop a row with no time at risk"
    return check_rows("entry", entry, latest_tie(entry) < leaving, remedy)


def read_only(tree: T) -> T:
    for leaf in jax.tree_util.tree_leaves(tree):
        if isinstance(leaf, np.ndarray):
            leaf.setflags(write=False)
    return tree
