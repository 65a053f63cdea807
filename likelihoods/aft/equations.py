"""Estimating equations as sums with one term for each event. Each sum falls as its parameter rises."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from likelihoods.aft.ranking import Ranking
from likelihoods.aft.rows import Rows
from likelihoods.arrays import append, divide, tail_sums
from likelihoods.data.ties import TIE_TOLERANCE


@dataclass(frozen=True, eq=False)
class Equation(ABC):
    rows: Rows

    @property
    def smooth(self) -> bool:
        """Whether the terms have no jumps in the parameters."""
        return False

    @property
    def plateaus(self) -> bool:
        """Whether the statistic can level off far from the estimate, as a quantile leaves follow-up."""
        return False

    @abstractmethod
    def terms(self, parameters: np.ndarray) -> tuple[Ranking, np.ndarray]:
        """The ranked sample, and a column of terms for each of its events."""

    def score(self, parameters: np.ndarray) -> np.ndarray:
        return self.terms(parameters)[1].sum(axis=1)

    def statistic(self, parameters: np.ndarray) -> float:
        ranking, terms = self.terms(parameters)
        return ranking.statistic(terms)

    def _residuals(self, parameters: np.ndarray, columns: np.ndarray) -> tuple[Ranking, np.ndarray]:
        """The ranked residuals, and the weighted columns in their order."""
        ranking = Ranking.of(self.rows.response - parameters @ columns, self.rows.event, self.rows.weights)
        return ranking, columns.take(ranking.order, axis=1) * ranking.weights


@dataclass(frozen=True, eq=False)
class BuckleyJames(Equation):
    """Least squares in which each censored row is shared among the events with larger residuals."""

    martingale: bool
    """Whether to split the same sum into terms that each have mean zero, given the smaller residuals."""

    @property
    def smooth(self) -> bool:
        return (bool(self.rows.event.all()) and not self.martingale) or len(self.rows.columns) == 1

    def terms(self, parameters: np.ndarray) -> tuple[Ranking, np.ndarray]:
        ranking, columns = self._residuals(parameters, self.rows.columns)
        curve, censored = ranking.curve, ~ranking.event
        if self.martingale:
            later = ranking.tie_start.searchsorted(ranking.tie_start, side="right")
            to_come = divide(append(tail_sums(curve.time * curve.mass), 0.0), curve.levels).take(later)
            slopes = _contrasts(ranking, columns[1:])[0] * (to_come - curve.time) * (later < len(later))
            return ranking, np.vstack([curve.time * curve.mass * ranking.weights.sum(), slopes])
        survival = curve.levels.take(ranking.event.cumsum() - ranking.event)
        inherited = (columns * (censored / survival)).cumsum(axis=1).take(ranking.events, axis=1)
        return ranking, curve.time * (columns.take(ranking.events, axis=1) + inherited * curve.mass)


@dataclass(frozen=True, eq=False)
class Rank(Equation):
    """The log-rank statistic of the residuals, or Gehan's."""

    gehan: bool

    def terms(self, parameters: np.ndarray) -> tuple[Ranking, np.ndarray]:
        ranking, columns = self._residuals(parameters, self.rows.columns[1:])
        terms, at_risk = _contrasts(ranking, columns)
        return ranking, terms * at_risk if self.gehan else terms


def _contrasts(ranking: Ranking, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far each event's weighted columns are below the mean of those at risk, and the number at risk."""
    at_risk = tail_sums(ranking.weights).take(ranking.tie_start)
    expected = tail_sums(columns).take(ranking.tie_start, axis=1) * (ranking.weights.take(ranking.events) / at_risk)
    contrasts = expected - columns.take(ranking.events, axis=1)
    # Where all who are at risk are alike, round-off would pass for a term of the other sign.
    return contrasts * (abs(contrasts) > 1e-12 * abs(expected)), at_risk


@dataclass(frozen=True, eq=False)
class CaseWeighted(Equation):
    """Least squares or quantile regression on the events, weighted by the Kaplan-Meier masses of the responses."""

    quantile: float | None
    open_ended: bool
    """Whether rows that outlive the largest response may lie anywhere past it, rather than at it."""

    @property
    def smooth(self) -> bool:
        return self.quantile is None

    @property
    def plateaus(self) -> bool:
        return self.quantile is not None and bool(self.beyond.any())

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking.of(self.rows.response, self.rows.event, self.rows.weights)

    @cached_property
    def cases(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The events' columns, responses and masses."""
        ranking = self.ranking
        return self.rows.columns.take(ranking.order[ranking.events], axis=1), ranking.curve.time, ranking.curve.mass

    @cached_property
    def beyond(self) -> np.ndarray:
        """The cases whose response is only a lower bound."""
        return self.rows.beyond.take(self.ranking.order[self.ranking.events]) & self.open_ended

    def terms(self, parameters: np.ndarray) -> tuple[Ranking, np.ndarray]:
        columns, response, mass = self.cases
        residual = response - parameters @ columns
        return self.ranking, columns * (mass * (residual if self.quantile is None else self._signs(residual)))

    def _signs(self, residual: np.ndarray) -> np.ndarray:
        """q above the plane and q − 1 below. On it, whatever between the two best balances the equation.

        A case whose lower bound is below the plane may be on either side too.
        """
        assert self.quantile is not None
        on_plane = (abs(residual) <= TIE_TOLERANCE) | (self.beyond & (residual < 0))
        signs = (self.quantile - (residual < 0)) * ~on_plane
        if on_plane.any():
            from scipy.optimize import lsq_linear

            columns, _, mass = self.cases
            points, which = np.unique(columns[:, on_plane], axis=1, return_inverse=True)
            pooled, unit = np.bincount(which.ravel(), mass[on_plane]), mass[on_plane].sum()
            bounds = (self.quantile - 1, self.quantile)
            balanced = lsq_linear(points * pooled / unit, -columns @ (mass * signs) / unit, bounds, method="bvls")
            signs[on_plane] = balanced.x[which.ravel()]
        return signs
