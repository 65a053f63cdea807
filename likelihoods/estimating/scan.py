"""Where the multistart begins: the valleys of the statistic along lines in θ, which are found by branch and bound."""

from functools import cache
from heapq import heappop, heappush
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space

from likelihoods.estimating.least_squares import least_squares, outside_hull
from likelihoods.estimating.likelihood import ERRORS, Profiled
from likelihoods.solvers.dense import inverse_root
from likelihoods.solvers.system import rank
from likelihoods.tolerances import NEGLIGIBLE, RANK, ROUND_OFF, SAME_STATISTIC

NODES = np.sort(np.outer([-1, 1], [0, 2, 8, 32, 256, 2**12, 2**16, 2**20]).ravel()[1:])
"""The first cuts of a line, in standard errors. Past the last, a value counts as infinite."""
SPACING = 0.15
"""How far the equations' means may move between points at which the statistic is found, in standard deviations."""
SWEPT = 16
"""The standard errors across which a plane is always swept."""
MAX_SEGMENTS = 4000
VALLEYS = 4
"""The most that become starts."""

Valleys = dict[bytes, float]
"""The statistic at each."""


class Starts(NamedTuple):
    starts: list[np.ndarray]
    """The lowest first."""
    infeasible: bool
    """Whether there is a proof that no θ is feasible."""


@np.errstate(all="ignore")
def valleys(profile: Profiled, centre: np.ndarray, directions: np.ndarray, ceiling: float | None) -> Starts:
    """Those that `directions` lead to from `centre`: on the line of one, or in the planes of pairs of several.

    They are all that may be below the `ceiling` of the statistic, or without one, all that may be the lowest.
    """
    search, directions = _Search(profile, ceiling, len(directions) > 1), directions / ERRORS
    found = {} if search.coarse else search.line(centre, directions[0])
    for index in range(len(directions) if len(directions) > 2 else len(directions) - 1):
        found |= search.plane(centre, directions[index], directions[index - 1])
    starts = map(np.frombuffer, sorted(found, key=found.__getitem__))
    determined = [start for start in starts if profile.moments.determined(profile.parameters(start))]
    return Starts(determined, search.infeasible)


@np.errstate(all="ignore")
def lowest(profile: Profiled, held: np.ndarray, targets: np.ndarray) -> Starts:
    """The valleys that may hold the least statistic with `held @ x = targets`."""
    moments, gap = profile.moments, targets - held @ profile.maximum
    shift, _, determined, _ = np.linalg.lstsq(held, gap)
    centre = profile.maximum + shift
    if determined == len(centre):
        statistic = profile.point(centre).statistic
        return Starts([centre] * bool(statistic < np.inf), statistic == np.inf)
    # The free parameters start from their regression on the others, if g is defined there.
    root = profile.root / profile.unit[:, None]
    regressed = profile.maximum + root @ np.linalg.lstsq(held @ root, gap)[0]
    centre = regressed if _defined(profile.rows(regressed)) else centre
    directions = null_space(held).T
    directions *= abs(directions) > ROUND_OFF
    starts, infeasible = valleys(profile, centre, directions, None)
    if starts or len(directions) == 1 or not _defined(profile.rows(centre)):
        return Starts(starts[:VALLEYS], infeasible)
    if any(_infeasible_alone(profile, centre, directions / ERRORS, index) for index in range(len(directions))):
        return Starts([], True)
    matched = least_squares(moments, profile.parameters(centre), held / profile.unit)
    centre = profile.vector(least_squares(moments, matched, held / profile.unit, any_curve=True))
    return Starts(valleys(profile, centre, directions, None).starts[:VALLEYS], False)


def _infeasible_alone(profile: Profiled, centre: np.ndarray, directions: np.ndarray, index: int) -> bool:
    """Whether the equations that only one of `directions` may change are infeasible all along it."""
    own, others = directions[index], np.exp(-np.arange(len(directions) - 1)) @ np.delete(directions, index, axis=0)
    pairs = [(profile.rows(centre + node * own), profile.rows(centre + node * (own + others))) for node in NODES]
    same = [(first == second).all(axis=1) for first, second in pairs if _defined(first + second)]
    kept, segments = np.all(same, axis=0)[:, None] & (len(same) > 1), list(pairwise(NODES))
    for _ in range(MAX_SEGMENTS):
        if not segments:
            return True
        left, right = segments.pop()
        three = [profile.rows(centre + node * own) * kept for node in (left, (left + right) / 2, right)]
        defined, short = list(map(_defined, three)), right - left < NEGLIGIBLE * (1 + abs(left))
        if not (outside_hull(profile.moments, *three) if all(defined) else short or not any(defined)):
            if short:
                break
            segments += [(left, (left + right) / 2), ((left + right) / 2, right)]
    return False


class _Search:
    """A `coarse` one is of planes. It takes longer strides, and looks for no narrow gap in what is infeasible."""

    def __init__(self, profile: Profiled, ceiling: float | None, coarse: bool):
        self.profile, self.ceiling, self.coarse = profile, ceiling, coarse
        self.least, self.rank, self.infeasible = np.inf, 0, False
        self.spacing = SPACING * (1 + coarse)
        self.spread = (profile.moments.masses @ profile.moments.masses) ** -0.5
        """About a standard deviation, in standard errors."""

    @property
    def bound(self) -> float:
        return self.least * (self.least > SAME_STATISTIC) if self.ceiling is None else self.ceiling

    def plane(self, centre: np.ndarray, across: np.ndarray, along: np.ndarray) -> Valleys:
        """Those of parallel lines that are lower than their neighbours."""
        lines = {0.0: self.line(centre, along)}
        for side in -1, 1:
            node, origin, going = 0.0, centre, self.bound > 0
            while going and abs(node) < NODES[-1]:
                step = side * self.spacing * max(self.spread / 2, 1.5 * abs(node))
                found = lines[node := node + step] = self.line(origin := origin + step * across, along)
                origin = np.frombuffer(min(found, key=found.__getitem__)) if found else origin
                # A small sample may have another valley past a ridge, or past a stretch that is infeasible.
                going = abs(node) < SWEPT or min(found.values(), default=np.inf) < 2 * self.bound
        bottoms = _minima({node: min(found.values(), default=np.inf) for node, found in lines.items()})
        return {x: height for node in bottoms for x, height in lines[node].items()}

    def line(self, centre: np.ndarray, direction: np.ndarray) -> Valleys:
        """The best segment is halved first, until it is short, above the bound, or proved to be infeasible."""
        profile, moments, likelihood = self.profile, self.profile.moments, self.profile.moments.likelihood
        solve = likelihood.expand(moments.masses).solve
        heights: dict[float, float] = {}

        def rows(node: float) -> np.ndarray:
            return profile.rows(centre + node * direction)

        @cache
        def score(node: float) -> np.ndarray:
            """The equations' means in standard errors, whose sum of squares is Wald's statistic."""
            own = rows(node)
            means, varying = own @ moments.masses, likelihood.varying_part(own)
            covariance = varying @ solve(varying).T
            return inverse_root(covariance + RANK * np.diag(covariance.diagonal() + means**2)) @ means

        def height(node: float) -> float:
            if node not in heights:
                point = profile.point(centre + node * direction)
                # An equation that has vanished, as a redescending one does far out, is not met but lost.
                self.rank = self.rank or int(rank(point.basis))
                heights[node] = (
                    np.nan if point.statistic < np.inf and rank(point.basis) < self.rank else point.statistic
                )
                self.least = np.fmin(self.least, heights[node])
            return heights[node]

        def add(left: float, right: float) -> None:
            """Queue a segment by how near to zero its scores may come, allowing for a path that bends."""
            ends = [end for end in (score(left), score(right)) if not np.isnan(end).any()]
            if ends:
                chord = ends[-1] - ends[0]
                nearest = ends[0] - np.clip(ends[0] @ chord / (chord @ chord + 1e-300), -1, 0) * chord
                distance, length = (nearest @ nearest) ** 0.5, (chord @ chord) ** 0.5 if len(ends) == 2 else np.inf
                short = length < self.spacing * max(self.spread, distance)
                heappush(queue, (max(distance - length / 4, distance / 2 * (len(ends) - 1)), left, right, short))

        def infeasible(left: float, right: float) -> bool:
            three = [rows(node) for node in (left, (left + right) / 2, right)]
            return all(map(_defined, three)) and outside_hull(moments, *three)

        queue: list[tuple[float, float, float, bool]] = []
        if self.least == np.inf:
            height(0)
        for left, right in pairwise(NODES if self.bound > 0 else []):
            add(left, right)
        for _ in range(MAX_SEGMENTS // (40 if self.coarse else 1)):
            # By self-concordance, the statistic at a Wald distance of w is at least 2(w − log(1 + w)).
            if not queue or queue[0][0] >= self.bound / 2 + self.bound**0.5:
                break
            _, left, right, short = heappop(queue)
            done = short and ((height(left), height(right)) != (np.inf, np.inf) or self.coarse)
            done = done or ((short or self.least == np.inf) and infeasible(left, right))
            if not done and right - left > (1e-3 if self.coarse else NEGLIGIBLE) * (1 + abs(left)):
                add(left, (left + right) / 2)
                add((left + right) / 2, right)
        self.infeasible = not (self.coarse or queue) and all(each == np.inf for each in heights.values())
        return {(centre + node * direction).tobytes(): heights[node] for node in _minima(heights)}


def _defined(rows: np.ndarray) -> bool:
    return not np.isnan(rows[0, 0])


def _minima(heights: dict[float, float]) -> list[float]:
    """The nodes that are lower than their neighbours."""
    nodes = sorted(heights)
    line = np.fmin([np.inf, *map(heights.__getitem__, nodes), np.inf], np.inf)
    return [
        node for node, *three in zip(nodes, line, line[1:], line[2:], strict=False) if three[0] > three[1] <= three[2]
    ]
