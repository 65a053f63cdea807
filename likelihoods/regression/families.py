"""What a parametric family provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from likelihoods.arrays import Array, namespace
from likelihoods.data.intervals import IntervalData
from likelihoods.data.observations import CensoredData
from likelihoods.regression.ascent import Ascent, Model, Point, ascend
from likelihoods.regression.design import Design
from likelihoods.regression.spells import Rows
from likelihoods.status import Status

INTERCEPT = "Intercept"


class Solution(NamedTuple):
    """A maximum of `model`, which is at `parameters` and has the expansion `point`."""

    family: "Family"
    """The one that predicts."""
    model: Model
    parameters: Array
    point: Point
    steps: Array
    status: Array
    fitted: Array
    """The estimates for the design's columns, from which the family predicts."""
    unit: Array
    """The change in each of them for a change of one in its parameter."""


class Family(ABC):
    """A cumulative hazard with a few parameters. Its predictions have a row for each subject in `columns`."""

    @abstractmethod
    def read(self, data: CensoredData | IntervalData, covariates: Any, formula: str | None) -> tuple[Rows, Design]:
        """The checked input."""

    @abstractmethod
    def solve(self, rows: Rows, design: Design) -> Solution: ...

    @abstractmethod
    def model(self, rows: Rows, design: Design, fitted: Array, unit: Array) -> Model:
        """The model of a solution that has `fitted` and `unit`, in the same parameters, for other input."""

    @abstractmethod
    def names(self, covariates: tuple[str, ...]) -> tuple[str, ...]: ...

    @abstractmethod
    def hazards(self, fitted: Array, columns: Array, time: Array) -> tuple[Array, Array]:
        """H and h at each of a vector of times."""

    @abstractmethod
    def inverse(self, fitted: Array, columns: Array, cumulative: Array) -> Array:
        """The first times at which H reaches each of a vector of values."""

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


@dataclass(frozen=True)
class Mapped:
    """A log likelihood over `weight`, in other coordinates. Its information is exact where its gradient is zero."""

    expansion: Callable[[Array], Point]
    mapping: Callable[[Array], tuple[Array, Array]]
    """The old coordinates and their Jacobian."""
    weight: Array = 1.0

    def expand(self, parameters: Array) -> Point:
        old, jacobian = self.mapping(parameters)
        value, gradient, information = self.expansion(old)
        shrunk = jacobian / self.weight
        return Point(value / self.weight, gradient @ shrunk, jacobian.T @ information @ shrunk)


def ascend_in_units(model: Model, start: Array, unit: Array, weight: Array) -> Ascent:
    """`ascend`, for parameters whose scale is `unit` and a likelihood whose rows each weigh about `weight`."""
    jacobian = namespace(unit).diag(unit)
    found = ascend(Mapped(model.expand, lambda moved: (start + unit * moved, jacobian), weight), np.zeros(len(unit)))
    value, gradient, information = (weight * part for part in found.point)
    point = Point(value, gradient / unit, information / unit / unit[:, None])
    return found._replace(parameters=start + unit * found.parameters, point=point)


def persist(model: Model, found: Ascent, weights: Array) -> Ascent:
    """Go on to a maximum that is known to exist, since a search that stalls is then only in the wrong units."""
    for _ in range(8):
        unit = natural_unit(model.expand(found.parameters), weights.sum(), 1.0)
        again = ascend_in_units(model, found.parameters, unit, typical_weight(weights))
        found = again._replace(steps=found.steps + again.steps)
        if found.status == Status.OK and (natural_unit(found.point, weights.sum(), 1.0) > unit / 20).all():
            return found
    return found._replace(status=Status.UNCONVERGED)


def natural_unit(point: Point, total: Array, otherwise: Array) -> Array:
    """The change in each parameter that one of `total` subjects could detect, where the information tells."""
    with np.errstate(all="ignore"):
        unit = (total / abs(point.information.diagonal())) ** 0.5
    return np.where(np.isfinite(unit) & (unit > 0), unit, otherwise)


def typical_weight(weights: Array) -> Array:
    return weights.sum() / (weights != 0).sum()
