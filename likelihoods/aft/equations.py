"""Estimating equations as sums with one term for each event. Each sum falls as its parameter rises."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from math import comb
from typing import Literal

import numpy as np

from likelihoods.aft.ranking import Ranking
from likelihoods.aft.rows import Rows
from likelihoods.arrays import divide, tail_sums
from likelihoods.tolerances import NEGLIGIBLE, RANK, TIE_TOLERANCE

Planes = tuple[np.ndarray, np.ndarray]
"""The hyperplanes `offsets = parameters @ normals`, as normals in columns, and offsets."""


@dataclass(frozen=True, eq=False)
class Equation(ABC):
    rows: Rows

    @property
    def smooth(self) -> bool:
        """Whether the terms have no jumps in the parameters."""
        return False

    @property
    def stepwise(self) -> bool:
        """Whether the terms are constant on each piece into which `planes` cut the parameters."""
        return False

    @property
    def conic(self) -> bool:
        """Whether each term keeps its direction on a piece, so that the equations can be met on all of it or none."""
        return True

    @property
    def plateaus(self) -> bool:
        """Whether the statistic can level off far from the estimate, as a quantile leaves follow-up."""
        return False

    @abstractmethod
    def terms(self, parameters: np.ndarray) -> tuple[Ranking, np.ndarray]:
        """The ranked sample, and a column of terms for each of its rows, which is zero unless that is an event.

        `parameters` may be a batch, with one vector in each row. That is then the middle axis of the terms.
        """

    @abstractmethod
    def planes(self) -> Planes:
        """Where the terms jump or change sign."""

    @property
    def plane_count(self) -> int:
        return comb(len(self.rows.response), 2)

    def score(self, parameters: np.ndarray) -> np.ndarray:
        return self.terms(parameters)[1].sum(axis=1)

    def statistic(self, parameters: np.ndarray) -> float:
        ranking, terms = self.terms(parameters)
        return ranking.statistic(terms)

    def _residuals(self, parameters: np.ndarray, columns: np.ndarray) -> Ranking:
        return Ranking.of(self.rows.response - parameters @ columns, self.rows.event, self.rows.weights)

    def _ties(self, columns: np.ndarray) -> Planes:
        """Where two residuals are equal."""
        first, second = np.triu_indices(columns.shape[1], 1)
        return columns[:, first] - columns[:, second], self.rows.response[first] - self.rows.response[second]


@dataclass(frozen=True, eq=False)
class Rank(Equation):
    """A weighted log-rank statistic of the residuals, in the slopes alone."""

    weight: Literal["gehan", "logrank", "residual life"]
    """With the mean residual life, the equations are Buckley and James's."""

    @property
    def stepwise(self) -> bool:
        return self.weight != "residual life"

    def planes(self) -> Planes:
        return self._ties(self.rows.columns[1:])

    def terms(self, parameters: np.ndarray) -> tuple[Ranking, np.ndarray]:
        ranking = self._residuals(parameters, self.rows.columns[1:])
        return ranking, self.contrasts(ranking)

    def contrasts(self, ranking: Ranking) -> np.ndarray:
        """How far each event's covariates are below the mean of those at risk, times its weight."""
        columns, at_risk = self.rows.columns[1:].take(ranking.order, axis=1), ranking.at_tie(ranking.at_risk)
        expected = ranking.at_tie(tail_sums(columns * ranking.weights)) / at_risk
        contrasts, weights = expected - columns, ranking.weights * ranking.event
        # Where all who are at risk are alike, round-off would pass for a term of the other sign.
        contrasts *= abs(contrasts) > RANK * abs(expected)
        if self.weight == "residual life":
            to_come, survival = np.zeros(weights.shape), ranking.levels[..., 1:]
            to_come[..., :-1] = tail_sums(ranking.value * ranking.mass)[..., 1:]
            weights *= ranking.at_tie(divide(to_come - ranking.value * survival, survival), last=True)
        return contrasts * (weights * at_risk if self.weight == "gehan" else weights)


@dataclass(frozen=True, eq=False)
class BuckleyJames(Equation):
    """Least squares in which each censored row is shared among the events with larger residuals."""

    martingale: bool
    """Whether to split the same sum into terms that each have mean zero, given the smaller residuals."""

    @property
    def conic(self) -> bool:
        return not self.martingale

    @property
    def slopes(self) -> Rank:
        """The martingale terms of the slopes, in which the intercept has no part."""
        return Rank(self.rows, "residual life")

    def planes(self) -> Planes:
        normals, offsets = self._ties(self.rows.columns)
        return np.hstack([normals, self.rows.columns]), np.hstack([offsets, self.rows.response])

    def terms(self, parameters: np.ndarray) -> tuple[Ranking, np.ndarray]:
        ranking = self._residuals(parameters, self.rows.columns)
        if self.martingale:
            mean = ranking.value * ranking.mass * self.rows.weights.sum()
            return ranking, np.concatenate([mean[None], self.slopes.contrasts(ranking)])
        columns = self.rows.columns.take(ranking.order, axis=1) * ranking.weights
        inherited = (columns * (~ranking.event / ranking.levels[..., :-1])).cumsum(axis=-1)
        return ranking, ranking.value * (columns * ranking.event + inherited * ranking.mass)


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
    def stepwise(self) -> bool:
        return self.quantile is not None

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

    def planes(self) -> Planes:
        return self.cases[:2]

    @property
    def plane_count(self) -> int:
        return len(self.ranking.events)

    def terms(self, parameters: np.ndarray) -> tuple[Ranking, np.ndarray]:
        weights = np.zeros((*parameters.shape[:-1], len(self.rows.response)))
        weights[..., self.ranking.events] = self.cases[2] * self.residuals(parameters)
        return self.ranking, np.einsum("ji,...i->j...i", self._ordered_columns, weights)

    @cached_property
    def _ordered_columns(self) -> np.ndarray:
        return self.rows.columns.take(self.ranking.order, axis=1)

    def residuals(self, parameters: np.ndarray, split: bool = False) -> np.ndarray:
        """Those of the cases. For a quantile they are signs: q above the plane, and q − 1 below.

        Cases on the plane, or whose lower bound is below it, have the signs between those that best balance the
        equation. A plane can pass through independent rows, which is no sign of an atom, so unless they may be
        `split` those go wholly to the nearer side.
        """
        (columns, response, mass), q = self.cases, self.quantile
        residual = response - parameters @ columns
        if q is None:
            return residual
        on_plane = np.atleast_2d((abs(residual) <= TIE_TOLERANCE) | (self.beyond & (residual < 0)))
        signs = (q - (residual < 0)) * ~on_plane
        members, cases = np.flatnonzero(on_plane.any(axis=1)), np.flatnonzero(on_plane.any(axis=0))
        if len(members):
            block, own = np.ix_(members, cases), columns[:, cases]
            chosen = on_plane[block]
            balanced = _balancing(own, mass[cases], (signs[members] * mass) @ columns.T, chosen, q)
            copies = self.ranking.weights[self.ranking.events[cases]].clip(min=1) + self.beyond[cases]
            whole = (chosen @ copies == np.linalg.matrix_rank(_products(own, chosen), RANK, True)) & (not split)
            signs[block] += np.where(whole[:, None] & chosen, q - (balanced < q - 0.5 - NEGLIGIBLE), balanced)
        return signs.reshape(residual.shape)


def _products(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Σ weight × column × columnᵀ, for each row of `weights`."""
    return np.tensordot(weights, columns[:, None] * columns, (1, 2))


def _balancing(
    columns: np.ndarray, mass: np.ndarray, imbalance: np.ndarray, chosen: np.ndarray, q: float
) -> np.ndarray:
    """The signs in [q − 1, q] of the `chosen` cases that minimise |imbalance + Σ mass × sign × column|.

    This is Stark and Parker's bounded-variable least squares, for a batch, which SciPy's `lsq_linear` does not take.
    """
    signs, free, careful = np.zeros(chosen.shape), chosen.copy(), np.zeros((len(chosen), 1), bool)
    going = np.arange(len(chosen))

    def unbalanced(signs: np.ndarray) -> np.ndarray:
        return imbalance[going] + (signs * mass) @ columns.T

    for _ in range(4 * len(mass)):
        sign, moves = signs[going], free[going]
        inverse = np.linalg.pinv(_products(columns, moves * mass), RANK, hermitian=True)
        step = -np.einsum("bij,bj->bi", inverse, unbalanced(sign)) @ columns * moves
        room = (abs(q - (step < 0) - sign) + (step == 0)) / (abs(step) + RANK)
        blocked = (nearest := room.min(axis=1, keepdims=True)) < 1
        # The first steps fix every sign that leaves its range. Once one has been released, they stop at the first.
        share = np.where(careful[going] & blocked, nearest, 1.0)
        signs[going] = sign = (sign + share * step).clip(q - 1, q)
        moves &= room > share
        pull = unbalanced(sign) @ columns * np.sign(sign) * (chosen[going] & ~moves & ~blocked)
        released = (pull > RANK) & (pull >= pull.max(axis=1, keepdims=True) - RANK)
        free[going], careful[going] = moves | released, careful[going] | ~blocked
        if not len(going := going[(blocked | released).any(axis=1)]):
            break
    return signs
