"""The statistic for some coefficients, with the others profiled out, and the hull of the values that it accepts."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, cast

import numpy as np

from likelihoods.aft.crossing import secant_slope
from likelihoods.aft.equations import CaseWeighted, Equation
from likelihoods.aft.search import MODERATE, Search
from likelihoods.data.observations import censored
from likelihoods.estimating.estimates import el_estimate
from likelihoods.estimating.likelihood import Profiled
from likelihoods.solvers.constrained import with_equalities
from likelihoods.solvers.ends import interval_ends
from likelihoods.solvers.equations import LinearEquations
from likelihoods.solvers.roots import profile_limit
from likelihoods.status import Status, UnidentifiedError
from likelihoods.tolerances import NEGLIGIBLE, PERTURBATION, ROUGH_GAIN, TIE_TOLERANCE

FAR = 1e4
"""An end beyond this many standard errors is infinite. Pieces are cut further out, so that unbounded ones show."""
FURTHER = (1.15, 1.4)
"""In a small sample, values this many times as far as an end that is not proved are tested too."""
ONE_VALLEY = 200
"""Beyond this many rows, least squares is searched for other valleys only if Newton's method fails."""
PROBES = 4
"""The most gaps between accepted values that are tested."""


class Hull(NamedTuple):
    low: float
    high: float
    connected: bool
    is_global: bool


@dataclass(frozen=True, eq=False)
class Estimate:
    equation: Equation
    parameters: np.ndarray

    @cached_property
    def errors(self) -> np.ndarray:
        """The root of the parameters' sandwich covariance, which only guides the searches."""
        equation, width = self.equation, 2 * self.equation.rows.rough_error()
        ranking, terms = equation.terms(self.parameters)
        inverse = np.linalg.inv(secant_slope(equation.score, self.parameters, width))
        variances, axes = np.linalg.eigh(inverse @ ranking.covariance(terms) @ inverse.T)
        if variances[-1] * equation.rows.weights.sum() < 1e-20:
            raise UnidentifiedError("the model fits the events exactly, so there is no error to base inference on")
        return axes * np.sqrt(variances.clip(min=1e-8 * variances[-1])) @ axes.T

    @cached_property
    def likelihood(self) -> Profiled | None:
        """The profile likelihood of least squares, unless the events leave some equation no variance."""
        ranking, _ = cast(CaseWeighted, self.equation).ranking, self.errors  # which refuse an exact fit
        # A row's time is its rank, by which g finds its covariates.
        ranks = censored(np.arange(len(ranking.order)), ranking.event, weights=ranking.weights)
        g = partial(_normal_equations, self.equation.rows.columns.take(ranking.order, axis=1), ranking.value)
        with suppress(UnidentifiedError):
            return el_estimate(ranks, g, self.parameters, leftover="last").likelihood
        return None


def _normal_equations(columns: np.ndarray, response: np.ndarray, ranks: np.ndarray, theta: np.ndarray) -> np.ndarray:
    rows = ranks.astype(int)
    own = columns.take(rows, axis=1)
    return (own * (response.take(rows) - theta @ own)).T


@dataclass(frozen=True, eq=False)
class Profile:
    """The statistic as a function of the shift in `contrasts @ parameters` from the estimate."""

    estimate: Estimate
    contrasts: np.ndarray

    @cached_property
    def axes(self) -> np.ndarray:
        """Independent moves of one standard error. To first order, the first few are the best for the contrasts."""
        errors = self.estimate.errors
        return errors @ np.linalg.qr((self.contrasts @ errors).T, mode="complete")[0]

    def minimum(self, shift: np.ndarray, enough: float = 0.0) -> tuple[float, bool]:
        """The least statistic found, or one that is low `enough`, and whether it is proved to be the least."""
        equation, parameters, held = self.estimate.equation, self.estimate.parameters, len(shift)
        if held == len(parameters):
            return equation.statistic(parameters + np.linalg.solve(self.contrasts, shift)), True
        distance = np.linalg.solve(self.contrasts @ self.axes[:, :held], shift)  # in standard errors
        path, radius = self.axes[:, :held] @ distance, max(3, float(np.linalg.norm(distance)))
        search = Search(equation, parameters + path, self.axes[:, held:], enough)
        centre, proved = search.descend(self._valley(search, path, 3 / radius if equation.plateaus else 1.0)), False
        if not (search.statistics <= enough).any():
            proved = search.enumerate(centre) and equation.stepwise
            if not proved:
                search.multistart(centre, radius, lambda: search.statistics, enough)
        if len(search.points) == 0 and not enough:
            proved = search.proves_infeasible()
            if len(search.points):
                search.multistart(centre, radius, lambda: search.statistics)
        if len(search.points) == 0:
            return np.inf, proved
        statistic = self._bottom(shift, search.origin + search.axes @ search.points[search.statistics.argmin()])
        return statistic, proved and statistic < np.inf

    def _bottom(self, shift: np.ndarray, start: np.ndarray) -> float:
        """The answer, from the best parameters that the search met."""
        return self.estimate.equation.statistic(start)

    def _valley(self, search: Search, path: np.ndarray, stride: float) -> np.ndarray:
        """A start for `search`. Where the end of `path` is impossible, the least statistic is followed out to it.

        A long leap could land on a plateau, so the first is a share `stride` of the way, and the rest double it.
        """
        reached, share, bend = 0.0, stride, np.zeros(search.size)
        while share - reached > stride / 128:
            stage = Search(search.equation, self.estimate.parameters + share * path, search.axes)
            if stage.visit(share * bend[None])[0] == np.inf:
                share = (reached + share) / 2
            elif share == 1:
                break
            else:
                reached, share, bend = share, min(max(2 * share, stride), 1.0), stage.descend(share * bend) / share
        return bend

    def hull(self, cutoff: float) -> Hull:
        """The extreme shifts of one contrast whose statistic is at most `cutoff`."""
        equation, (error,) = self.estimate.equation, self.contrasts @ self.axes[:, 0]
        axes, error, root = self.axes * np.sign(error), abs(error), np.sqrt(cutoff)
        search = Search(equation, self.estimate.parameters, axes, cutoff, 1e3 * TIE_TOLERANCE, (-2 * FAR, 2 * FAR))
        complete = search.enumerate(np.zeros(search.size)) and equation.stepwise
        edge = NEGLIGIBLE if equation.smooth or search.size == 1 else ROUGH_GAIN

        tested: dict[float, float] = {}

        def statistic(at: float) -> float:
            if at not in tested:
                tested[at] = self.minimum(np.array([at * error]), cutoff)[0]
            # With slight jumps there is no plateau to fear, so a statistic this near the cut-off is at the end.
            return cutoff if not search.listed and abs(tested[at] / cutoff - 1) < 2 * edge else tested[at]

        def end(side: float) -> float:
            def loss() -> np.ndarray:  # a point that is only just rejected may be next to one that is not
                return 4 * np.sqrt(search.statistics.clip(min=cutoff)) - side * search.points[:, 0]

            if not complete:
                search.multistart(side * root * np.eye(search.size)[0], 5, loss)
            inside = (side * search.points[search.statistics <= cutoff, 0]).max(initial=0)
            if inside > FAR or complete:
                return side * (inside if inside <= FAR else np.inf)
            # The test has one free coefficient fewer, so it may find what this search did not.
            trials = inside * np.array([1 + edge, *FURTHER * (search.rows <= MODERATE)]) if inside else [root]
            accepted = [trial for trial in trials if not inside or statistic(side * trial) <= cutoff]
            if not accepted:
                return side * inside
            step = side * accepted[-1] / root  # so that the search begins there
            return step * profile_limit(
                lambda at: statistic(at[0]), np.zeros(1), np.array([step]), cutoff, edge, jumps=True
            )

        low, high = end(-1), end(1)
        inner = [*(at for at in tested if low < at < high), *_gaps(search, cutoff)]
        return Hull(low * error, high * error, all(statistic(at) <= cutoff for at in inner), complete)


class SmoothProfile(Profile):
    """That of least squares. The shared solver finds the bottom of a valley, which in a small sample is sought."""

    @property
    def one_valley(self) -> bool:
        return len(self.estimate.equation.rows.response) > ONE_VALLEY

    def minimum(self, shift: np.ndarray, enough: float = 0.0) -> tuple[float, bool]:
        free = len(shift) < len(self.estimate.parameters)
        if free and self.one_valley and (found := self._settled(shift, self.estimate.parameters)) < np.inf:
            return found, False
        return super().minimum(shift, enough)

    def _bottom(self, shift: np.ndarray, start: np.ndarray) -> float:
        return min(self._settled(shift, start), super()._bottom(shift, start))

    def _settled(self, shift: np.ndarray, start: np.ndarray) -> float:
        """The local minimum that Newton's method reaches from the parameters `start`, or `inf`."""
        if not (likelihood := self.estimate.likelihood):
            return np.inf
        rows, imposed = self.contrasts * likelihood.unit, np.ones(len(shift), bool)
        targets = shift + rows @ likelihood.vector(self.estimate.parameters)
        with np.errstate(all="ignore"):
            solved = with_equalities(
                likelihood, LinearEquations(rows), targets, imposed, likelihood.vector(start)
            ).solved
        return float(likelihood.excess(solved.x)) if solved.status == Status.OK else np.inf

    def hull(self, cutoff: float) -> Hull:
        if likelihood := self.estimate.likelihood:
            rows, single = self.contrasts * likelihood.unit, len(self.estimate.parameters) == 1
            ends = interval_ends(likelihood, LinearEquations(rows), np.asarray(cutoff))
            low, high = ends.value - rows @ likelihood.vector(self.estimate.parameters)
            beyond = np.outer([low, high], [1 + ROUGH_GAIN, *FURTHER]).reshape(-1, 1)
            rejected = (single or self.one_valley or self.minimum(each, cutoff)[0] > cutoff for each in beyond)
            if (ends.status == Status.OK).all() and -np.inf < low < 0 < high < np.inf and all(rejected):
                return Hull(low, high, True, single)
        return super().hull(cutoff)


def _gaps(search: Search, cutoff: float) -> np.ndarray:
    """The middles of the widest gaps in the first coordinate of the accepted points, which no neighbour bridges."""
    points = search.points[search.statistics <= cutoff]
    points = points[points[:, 0].argsort()]
    widths = np.diff(points[:, 0])
    gaps = widths.argsort()[::-1][: min((widths > PERTURBATION).sum(), int(search.allowance / 100))]
    middles = points[gaps, 0] + widths[gaps] / 2
    trials = np.array([points[gaps], points[gaps + 1], (points[gaps] + points[gaps + 1]) / 2])
    trials[..., 0] = middles
    return middles[(search.visit(np.concatenate(trials)).reshape(3, -1) > cutoff).all(axis=0)][:PROBES]
