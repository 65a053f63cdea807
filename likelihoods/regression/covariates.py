"""Users' covariates, from arrays, data frames and formulas, as named columns of numbers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from likelihoods.arrays import Array, as_floats, namespace
from likelihoods.data.columns import column
from likelihoods.data.indexes import shared_index
from likelihoods.regression.formulas import Formula, check_present, is_category

NEEDS_NAMES = "a formula, and a fit with categories, needs named covariates: give a data frame or a dict"


@dataclass(frozen=True)
class Encoding:
    """How covariates become columns, so that new subjects can be given in the same way."""

    names: tuple[str, ...]
    formula: Formula | None = None
    """`None` unless there is a formula or a category."""

    def __hash__(self) -> int:
        return hash(self.names)

    def __call__(self, covariates: Any) -> Array:
        """The columns for one subject or several, with one row for each covariate."""
        inputs = self.names if self.formula is None else self.formula.levels
        if hasattr(covariates, "iloc") and np.ndim(covariates) == 1 and set(inputs) <= set(map(str, covariates.index)):
            covariates = covariates.to_dict()  # one row of a pandas frame
        frame = _as_frame(covariates)
        if self.formula is not None:
            if frame is None:
                raise ValueError(NEEDS_NAMES)
            return self.formula(frame)
        if frame is None:
            rows = _matrix(covariates)
            rows = rows.T if as_floats(covariates).ndim < 2 and len(self.names) > 1 else rows
            if len(rows) != len(self.names):
                raise ValueError(f"covariates must have {len(self.names)} columns, as in the fit, not {len(rows)}")
            return rows
        check_present(self.names, frame)
        return _stack({name: frame[name] for name in self.names})


def encode(covariates: Any, formula: str | None = None) -> tuple[Array, Encoding]:
    """The columns, with one row for each covariate, and their encoding. There is no constant among them."""
    frame = _as_frame(covariates)
    if frame is None and formula is None:
        rows = _matrix(covariates)
        return rows, Encoding(tuple(f"x{index}" for index in range(len(rows))))
    if frame is None:
        raise ValueError(NEEDS_NAMES)
    if formula is None and not any(map(is_category, frame.values())):
        return _stack(frame), Encoding(tuple(frame))
    rows, names, fitted = Formula.fitted(formula, frame)
    return rows, Encoding(names, fitted)


def _as_frame(covariates: Any) -> dict[str, Any] | None:
    """The named columns, or `None` for a bare array."""
    if isinstance(covariates, Mapping):
        shared_index({"covariates": covariates})
        return {str(name): values if np.ndim(values) else [values] for name, values in covariates.items()}
    if isinstance(covariates, np.ndarray) and covariates.dtype.names:
        return {name: covariates[name].ravel() for name in covariates.dtype.names}
    if isinstance(covariates, np.ndarray | jax.Array | list | tuple) or np.isscalar(covariates):
        return None
    import narwhals

    if len(names := list(getattr(covariates, "columns", []))) > len(set(names)):
        raise ValueError(f"covariates have two columns named {max(names, key=names.count)!r}: rename one")
    frame = narwhals.from_native(covariates, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(frame, narwhals.Series):
        return {str(frame.name or "x0"): covariates}
    if not isinstance(frame, narwhals.DataFrame):
        raise ValueError(f"covariates must be an array, a data frame or a dict, not a {type(covariates).__name__}")
    return {str(series.name): series.to_native() for series in frame.iter_columns()}


def _matrix(covariates: Any) -> Array:
    try:
        array = as_floats(covariates)
    except (TypeError, ValueError):
        raise ValueError(
            "covariates must be numbers, with a row for each subject: give categories in a data frame or a dict"
        ) from None
    if array.ndim > 2:
        raise ValueError(f"covariates must have a row for each subject, but their shape is {array.shape}")
    if np.ma.is_masked(covariates):
        array = np.where(covariates.mask, np.nan, array)
    return namespace(array).atleast_2d(array.T)


def _stack(frame: dict[str, Any]) -> Array:
    columns = [column(f"covariate {name!r}", values).astype(float, copy=False) for name, values in frame.items()]
    if len({len(each) for each in columns}) != 1:
        raise ValueError("covariates must be one or more columns of the same length")
    return namespace(*columns).stack(columns)
