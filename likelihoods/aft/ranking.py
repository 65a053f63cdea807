"""Residuals or responses in order, with their Kaplan-Meier curve and its empirical likelihood."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from likelihoods.arrays import tail_sums
from likelihoods.curves.curve import Coordinate, Curve
from likelihoods.data.tables import EventTable
from likelihoods.models.nonparametric.schemes import RightCensored
from likelihoods.parameterisations import Likelihood
from likelihoods.solvers.equations import LinearEquations
from likelihoods.solvers.structured import constrained_maximum
from likelihoods.status import Status, require
from likelihoods.tolerances import TIE_TOLERANCE


@dataclass(frozen=True, eq=False)
class Ranking:
    """Rows in ascending order, with events first at a tie. The largest value counts as an event.

    Each event has a mass of its own, since tied ones may differ in their covariates. The rows lie along the last
    axis, so that one ranking may hold a batch of them. The `curve` and what follows it are for a single one.
    """

    order: np.ndarray
    value: np.ndarray
    weights: np.ndarray
    event: np.ndarray
    tie_start: np.ndarray
    """The position, in the flattened batch, of the first row that is tied with each."""
    tied: bool

    @classmethod
    def of(cls, value: np.ndarray, event: np.ndarray, weights: np.ndarray) -> Self:
        """Rank values that are on a scale of one."""
        order, start = value.argsort(), np.arange(value.size).reshape(value.shape)
        value, new = value.take(order + start[..., :1]), np.ones(value.shape, bool)
        new[..., 1:] = value[..., 1:] - value[..., :-1] > TIE_TOLERANCE
        if tied := not new.all():
            start = np.maximum.accumulate(start * new, axis=-1)
            order = order.take((2 * start + ~event.take(order)).argsort(axis=None, kind="stable")).reshape(value.shape)
        return cls(order, value, weights.take(order), event.take(order) | (start == start[..., -1:]), start, tied)

    def at_tie(self, values: np.ndarray, last: bool = False) -> np.ndarray:
        """`values` at the first, or `last`, of the rows that are tied with each."""
        if not self.tied:
            return values
        start = self.tie_start
        rows = start.ravel().searchsorted(start, side="right") - 1 if last else start
        return values.reshape(*values.shape[: -start.ndim], start.size).take(rows, axis=-1)

    @cached_property
    def at_risk(self) -> np.ndarray:
        return tail_sums(self.weights)

    @cached_property
    def levels(self) -> np.ndarray:
        """The Kaplan-Meier survival before the first row, and after each."""
        levels = np.ones((*self.value.shape[:-1], self.value.shape[-1] + 1))
        np.cumprod(1 - self.weights * self.event / self.at_risk, axis=-1, out=levels[..., 1:])
        return levels

    @cached_property
    def mass(self) -> np.ndarray:
        return self.levels[..., :-1] * self.weights * self.event / self.at_risk

    @cached_property
    def events(self) -> np.ndarray:
        """The positions of the events."""
        return self.event.nonzero()[0]

    @cached_property
    def likelihood(self) -> RightCensored:
        value, at_risk, weights = (each.take(self.events) for each in (self.value, self.at_risk, self.weights))
        return RightCensored(None, EventTable(value, at_risk, weights, value[-1], np.False_), "f")

    @property
    def curve(self) -> Curve:
        """The Kaplan-Meier curve, with a point for each event."""
        return self.likelihood.estimate

    def statistic(self, terms: np.ndarray) -> float:
        """−2 log of the likelihood ratio for Σ termⱼ pⱼ / p̂ⱼ = 0, where p̂ is the Kaplan-Meier mass."""
        likelihood, rows = self._constraints(terms)
        targets, active = np.zeros(len(rows)), np.ones(len(rows), bool)
        solution = constrained_maximum(likelihood, LinearEquations(rows), targets, None, active, likelihood.maximum)
        require(solution.status != Status.UNCONVERGED, Status.UNCONVERGED, lambda: "the Newton solver did not converge")
        return float(solution.statistic) if solution.status == Status.OK else np.inf

    @np.errstate(divide="ignore")
    def covariance(self, terms: np.ndarray) -> np.ndarray:
        """That of the sum of `terms`, as the likelihood sees it."""
        likelihood, rows = self._constraints(terms)
        rows = likelihood.varying_part(rows)
        return rows @ likelihood.expand(likelihood.maximum).solve(rows).T

    def _constraints(self, terms: np.ndarray) -> tuple[Likelihood, np.ndarray]:
        rows = np.zeros((len(terms), len(self.events) + 1))  # the last is the leftover, which has no mass
        np.divide(terms.take(self.events, axis=1), self.curve.mass, out=rows[:, :-1])
        return self.likelihood.likelihood(Coordinate.MASS), rows
