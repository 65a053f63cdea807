"""What a parametric family provides."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from likelihoods.arrays import Array, Number, namespace
from likelihoods.data.intervals import IntervalData
from likelihoods.data.observations import CensoredData
from likelihoods.models.parameters import Point
from likelihoods.regression.contributions import Rows
from likelihoods.regression.design import Design
from likelihoods.regression.likelihood import RegressionModel
from likelihoods.status import StatusCode

INTERCEPT = "Intercept"


class Solution(NamedTuple):
    """A maximum of `model`, which is at `parameters` and has the expansion `point`."""

    model: RegressionModel
    parameters: Array
    point: Point
    steps: Number
    status: StatusCode
    origin: Array = np.zeros(())
    unit: Array = np.ones(())
    """The family predicts from `origin + unit * model.coefficients(parameters)`, for the design's columns."""


class Family(ABC):
    """A cumulative hazard with a few parameters. Its predictions have a row for each subject in `columns`."""

    @abstractmethod
    def read(self, data: CensoredData | IntervalData, covariates: Any, formula: str | None) -> tuple[Rows, Design]:
        """The checked input."""

    @abstractmethod
    def solve(self, rows: Rows, design: Design) -> Solution: ...

    @abstractmethod
    def model(self, rows: Rows, design: Design, origin: Array, unit: Array) -> RegressionModel:
        """The model of a solution that has `origin` and `unit`, in the same parameters, for other input."""

    @abstractmethod
    def names(self, covariates: tuple[str, ...]) -> tuple[str, ...]: ...

    @abstractmethod
    def hazards(self, fitted: Array, columns: Array, time: Array) -> tuple[Array, Array]:
        """H and h at each of a vector of times."""

    @abstractmethod
    def inverse(self, fitted: Array, columns: Array, cumulative: Array) -> Array:
        """The first times at which H reaches each of a vector of values."""

    def given(self, model: RegressionModel) -> Self:
        """The family as it was when it made `model`."""
        return self

    def to_raw_columns(self, design: Design, size: int) -> Array:
        """The matrix from fitted values to the user's estimates, if the first are an intercept and the slopes."""
        xp, count = namespace(design.centre, design.scale), len(design.names)
        others = np.zeros(size - count - 1)
        shift = xp.concatenate([np.zeros(1), -design.centre / design.scale, others])
        return xp.diag(xp.concatenate([np.ones(1), 1 / design.scale, others + 1])) + np.eye(size, 1) * shift


def design_for(rows: Rows, covariates: Any, formula: str | None) -> Design:
    """The design, centred among the events. A censored outlier would leave them all but equal to the intercept."""
    design, events = Design.of(covariates, rows.weights, formula), rows.weights * (rows.right < np.inf)
    shift = design.columns @ events / events.sum()
    return replace(design, columns=design.columns - shift[:, None], centre=design.centre + shift * design.scale)


def with_intercept(columns: Array) -> Array:
    return namespace(columns).concatenate([np.ones((1, columns.shape[1])), columns])
