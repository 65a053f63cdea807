"""Users' columns and numbers as checked arrays."""

from datetime import timedelta
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from likelihoods.arrays import Array, Flag, all_true, as_floats, namespace
from likelihoods.remedies import option, worded
from likelihoods.status import Status, StatusCode, require


class RowError(ValueError):
    """A bad value in one row of one argument."""

    def __init__(self, argument: str, row: int, problem: str, remedy: str):
        super().__init__(argument, row, problem, remedy)
        self.argument, self.row, self.problem, self.remedy = argument, row, problem, remedy

    def __str__(self) -> str:
        return f"{self.argument} {self.problem} in row {self.row} (counting from 0): {self.remedy}"


def column(argument: str, values: Any, length: int | None = None) -> Array:
    """A private one-dimensional copy of `values`, as floats or booleans."""
    try:
        array: Array = np.asarray(values)
    except jax.errors.TracerArrayConversionError:
        array = jnp.asarray(values, float)
    except ValueError:
        raise ValueError(f"{argument} must be one column of values, but its rows differ in length") from None
    else:
        array = _numbers(argument, array)
    if array.ndim != 1:
        raise ValueError(f"{argument} must be one column of values, but its shape is {array.shape}")
    if length is not None and len(array) != length:
        raise ValueError(f"{argument} has length {len(array)} but the data have length {length}: give one per row")
    if np.ma.is_masked(values):
        return np.where(values.mask, np.nan, array)
    return array


def _numbers(argument: str, array: np.ndarray) -> np.ndarray:
    if array.dtype.kind == "b":
        return array.copy()
    if array.dtype.kind == "M":
        raise ValueError(f"{argument} holds dates: subtract each subject's start, which gives durations")
    if array.dtype.names or (array.dtype == object and array.size and type(array.flat[0]).__name__ == "CensoredData"):
        raise ValueError(f"{argument} must be one column: for these, use `from_sksurv` or `from_scipy`")
    if array.dtype.kind in "OUSc":
        numbers = [_number(argument, row, value) for row, value in enumerate(array.ravel().tolist())]
        return np.reshape(numbers, array.shape)
    return as_floats(array) if array.dtype.kind == "m" else array.astype(float)


def _number(argument: str, row: int, value: Any) -> float:
    try:
        return value / timedelta(days=1) if isinstance(value, timedelta) else float(value)
    except (TypeError, ValueError):
        remedy = "fill in or drop missing values, and give the rest as numbers"
        if argument == "event" and isinstance(value, str):
            remedy = worded("say which value is the event with ", option("event_value"))
        raise RowError(argument, row, f"is {value!r}", remedy) from None


def check_rows(argument: str, values: Array, good: Array, remedy: str) -> Flag:
    """Raise for the first row that is not `good`. Traced rows cannot raise, so return whether all are."""
    all_good = all_true(good)
    if namespace(all_good) is np and not all_good:
        row = int(good.argmin())
        if np.isnan(values[row]):
            raise RowError(argument, row, "is missing (NaN)", "fill it in or drop the row")
        raise RowError(argument, row, f"is {values[row]:g}", remedy)
    return all_good


def numbers(name: str, values: Any) -> Array:
    """One number or a vector of them, none of which is NaN."""
    try:
        array = as_floats(values)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a number, not {values!r}") from None
    if array.ndim > 1:
        raise ValueError(f"{name} must be a number or a vector, but its shape is {array.shape}")
    require(all_true(array == array), Status.INVALID, lambda: f"{name} is missing (NaN): give a number")
    return array


def number(name: str, value: Any) -> Array:
    array = numbers(name, value)
    if array.ndim:
        raise ValueError(f"{name} must be one number, but its shape is {array.shape}")
    return array


def probability(name: str, value: Any) -> tuple[Array, StatusCode]:
    """One number strictly between 0 and 1, and its status."""
    chance = number(name, value)
    inside = (chance > 0) & (chance < 1)
    return chance, require(inside, Status.INVALID, lambda: f"{name} must be between 0 and 1, as 0.95 is, not {chance}")
