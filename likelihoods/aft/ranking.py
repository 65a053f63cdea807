"""Residuals or responses in order, with their Kaplan-Meier curve and its empirical likelihood."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from likelihoods.arrays import prepend, tail_sums
from likelihoods.curves.curve import Coordinate, Curve
from likelihoods.data.tables import EventTable
from likelihoods.data.ties import TIE_TOLERANCE
from likelihoods.models.nonparametric.schemes import RightCensored
from likelihoods.parameterisations import Likelihood
from likelihoods.solvers.equations import LinearEquations
from likelihoods.solvers.structured import constrained_maximum
from likelihoods.status import Status, require


@dataclass(frozen=True, eq=False)
class Ranking:
    """Rows in ascending order, with events first at a tie. The largest value counts as an event.

    Each event has a mass of its own, since tied ones may differ in their covariates.
    """

    order: np.ndarray
    value: np.ndarray
    weights: np.ndarray
    event: np.ndarray
    events: np.ndarray
    """The positions of the events."""
    tie_start: np.ndarray
    """For each event, the position of the first row that is tied with it."""

    @classmethod
    def of(cls, value: np.ndarray, event: np.ndarray, weights: np.ndarray) -> Self:
        """Rank values that are on a scale of one."""
        order = value.argsort()
        value, start = value.take(order), np.arange(len(order))
        new = prepend(True, value[1:] - value[:-1] > TIE_TOLERANCE)
        if not new.all():
            start = np.maximum.accumulate(start * new)
            order = order.take((2 * start + ~event.take(order)).argsort(kind="stable"))
        event = event.take(order)
        event[start[-1] :] = True
        events = event.nonzero()[0]
        return cls(order, value, weights.take(order), event, events, start.take(events))

    @cached_property
    def likelihood(self) -> RightCensored:
        value, at_risk, weights = (
            each.take(self.events) for each in (self.value, tail_sums(self.weights), self.weights)
        )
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
        np.divide(terms, self.curve.mass, out=rows[:, :-1])
        return self.likelihood.likelihood(Coordinate.MASS), rows
