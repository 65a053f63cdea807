"""The search over parameters for a statistic that jumps, in coordinates z where it is about a constant plus |z|².

The jumps lie on hyperplanes, which cut the space into pieces: cells, and the faces between them. Every piece touches
a vertex, and has a point that is on, or a hair to either side of, each of some hyperplanes that meet there.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, product
from math import comb

import numpy as np

from likelihoods.aft.dual import dual_statistics
from likelihoods.aft.equations import Equation, Planes
from likelihoods.arrays import Array, divide
from likelihoods.tolerances import NEGLIGIBLE, ROUGH_GAIN, ROUND_OFF, TIE_TOLERANCE

WIDEST, FINEST = 1 / 2, 1 / 32
"""The spans of the stencils, in standard errors."""
MOST_TERMS = 5e6
"""The most pieces × rows that are enumerated, which takes about a second."""
MODERATE = 60
"""Beyond this many rows the jumps matter less and less, and the work falls in proportion."""
MOST_PLANES = 50_000
"""More hyperplanes than this are not listed."""
CHUNK = 2**15
"""About how many terms are computed at once."""
VALLEYS = 4
"""From how many of its best pieces a smooth statistic is descended."""
KEPT = 24
"""How many of the best points a multistart goes on from."""


@dataclass(eq=False)
class Search:
    """The points z met so far, at the parameters `origin + axes @ z`, whose statistics are low enough to matter."""

    equation: Equation
    origin: np.ndarray
    axes: np.ndarray
    cutoff: float = 0.0
    """If given, statistics well above it do not matter. Otherwise, only the `KEPT` least do."""
    hair: float = 20 * TIE_TOLERANCE
    """How far a residual is moved to break a tie."""
    walls: tuple[float, ...] = ()
    """Values of the first coordinate at which the pieces are cut too."""
    points: np.ndarray = field(init=False)
    statistics: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        self.size, self.rows = self.axes.shape[1], len(self.equation.rows.response)
        self.points, self.statistics = np.zeros((0, self.size)), np.zeros(0)
        self.allowance = MOST_TERMS / self.rows * min(1, MODERATE / self.rows)

    def visit(self, points: np.ndarray, exact: bool = False) -> np.ndarray:
        """The statistics at `points`. Unless they must be `exact`, those that do not matter are `inf`."""
        found, least = [np.zeros(0)], self.statistics
        for chunk in self._chunks(points):
            least = np.unique(np.append(least, found[-1][found[-1] < np.inf]).round(7))[:KEPT]
            ceiling = np.inf if exact else 1.3 * self.cutoff or (least[-1] if len(least) == KEPT else np.inf)
            found.append(dual_statistics(*self.equation.terms(chunk), ceiling))
        statistics = np.fmin(np.concatenate(found), np.inf)
        self.points = np.concatenate([self.points, points[statistics < np.inf]])
        self.statistics = np.append(self.statistics, statistics[statistics < np.inf])
        return statistics

    def descend(self, point: np.ndarray) -> np.ndarray:
        """The lowest point met by Newton steps from differences over a shrinking stencil (implicit filtering).

        Wide differences see the trend through the jumps, and narrow ones pick out a low step.
        """
        (value,), width = self.visit(point[None], exact=True), WIDEST
        while width >= FINEST and value < np.inf:
            trials = point + width * np.vstack([np.eye(self.size), -np.eye(self.size)])
            values, slight = self.visit(trials, exact=True), ROUGH_GAIN * (1 + value)
            if np.isfinite(values).all():
                if abs(values - value - width**2).max() < slight:
                    break  # this is the bottom of a bowl whose jumps are too small to matter
                up, down = values.reshape(2, -1)
                newton = point + width * (down - up) / (2 * np.maximum(up + down - 2 * value, width**2))
                trials, values = np.vstack([trials, newton]), np.append(values, self.visit(newton[None], exact=True))
            if values.min() >= value - slight:
                width /= 2
            if values.min() < value:
                point, value = trials[values.argmin()], values.min()
        return point

    def enumerate(self, centre: np.ndarray) -> bool:
        """Visit every piece, if they are few enough, and say whether they were."""
        if not self._has_at_most(self.allowance):
            return False
        points = self._pieces(centre)
        if not self.equation.smooth:
            self.visit(points)
            return True
        # A smooth statistic may be infinite at the corners of a piece, so go halfway in to the next hyperplane.
        normals, offsets = self._planes
        corners = points.reshape(-1, 3**self.size, self.size)
        vertices, moves = corners[:, :1], corners[:, 1:] - corners[:, :1]
        gaps = offsets - vertices @ normals.T
        rates = moves @ normals.T / np.where(abs(gaps) > self.hair, gaps, np.inf)
        points = (vertices + moves / (2 * rates.max(axis=2, keepdims=True).clip(min=self.hair))).reshape(-1, self.size)
        for point in points[self.visit(points).argsort()[:VALLEYS]]:
            self.descend(point)
        return True

    def multistart(
        self, centre: np.ndarray, radius: float, loss: Callable[[], np.ndarray], enough: float = -np.inf
    ) -> None:
        """Scatter points about `centre`, then ever closer to those of least `loss`, and try the pieces next to them."""
        if not self.listed:
            return
        random, share = np.random.default_rng(0), int(min(self.allowance, MOST_TERMS / MODERATE) / 160)

        def best(count: int) -> np.ndarray:
            order = np.unique(loss().round(7), return_index=True)[1]
            return self.points[order[:count]] if len(order) else centre[None]

        def scatter(centres: np.ndarray, count: int, nearest: float, furthest: float) -> None:
            lengths = np.geomspace(nearest, furthest, count)[:, None] / np.sqrt(self.size)
            chosen = (len(centres) * random.random(count) ** 2).astype(int)
            points = centres[chosen] + lengths * random.standard_normal((count, self.size))
            points[::2] = self._onto_planes(points[::2], random.integers(-1, 2, len(points[::2])))
            self.visit(points)

        if scattered := share >= KEPT:
            scatter(centre[None], 5 * share, 0.2, radius)
            for length in np.geomspace(1, 0.02 if self.equation.stepwise else 2e-4, 10):
                if (loss() <= enough).any():
                    return
                scatter(best(KEPT), share, length / 4, length)
        pieces = max(share, min(self.allowance / 6, 200))
        if planes := sum(self._count(count) <= pieces for count in range(self.size, int(pieces))):
            for count in (4, 1, 1) if scattered else (1,):
                self.visit(np.concatenate([self._pieces(point, self.size + planes - 1) for point in best(count)]))

    def proves_infeasible(self) -> bool:
        """Whether every piece has a certificate, which depends on the directions of the terms alone.

        Pieces that have none are visited between their corners, where no term is near zero.
        """
        if not (self.equation.conic and self._has_at_most(4 * MOST_TERMS / self.rows)):
            return False
        points, feasible = self._pieces(np.zeros(self.size)), []
        for ranking, terms in map(self.equation.terms, self._chunks(points)):
            lengths = np.linalg.norm(terms, axis=0)
            scales = divide(ranking.weights * (lengths > ROUND_OFF * lengths.max(axis=-1, keepdims=True)), lengths)
            feasible.extend(dual_statistics(ranking, terms * scales, np.inf) != np.inf)
        corners = points[feasible][: 4 * KEPT]
        self.visit(np.reshape(corners[:, None] + corners, (-1, self.size)) / 2)
        return len(corners) == 0

    def _chunks(self, points: np.ndarray) -> list[np.ndarray]:
        step = CHUNK // self.rows + 1
        return [self.origin + points[start : start + step] @ self.axes.T for start in range(0, len(points), step)]

    @cached_property
    def _planes(self) -> Planes:
        """The distinct hyperplanes in z, with their normals in rows."""
        normals, offsets = self.equation.planes()
        normals, offsets = normals.T @ self.axes, offsets - self.origin @ normals
        normals = np.vstack([normals, np.outer(np.ones(len(self.walls)), np.eye(self.size)[0])])
        offsets, lengths = np.append(offsets, self.walls), np.linalg.norm(normals, axis=1)
        order = lengths.argsort()  # of equal planes, a hair from the one with the shortest normal is off them all
        order = order[lengths[order] > NEGLIGIBLE * abs(self.axes).max()]
        scaled = np.column_stack([normals, offsets])[order] / lengths[order, None]
        scaled *= np.sign(scaled[:, :-1] @ np.pi ** np.arange(self.size))[:, None]
        order = order[np.unique(scaled.round(10), axis=0, return_index=True)[1]]
        return normals[order], offsets[order]

    def _has_at_most(self, pieces: float) -> bool:
        return self._count(self.size) <= pieces and self.listed and self._count(len(self._planes[1])) <= pieces

    @property
    def listed(self) -> bool:
        """Whether the hyperplanes are few enough to list. Otherwise the jumps are slight."""
        return self.equation.plane_count <= MOST_PLANES

    def _count(self, planes: int) -> int:
        return comb(planes, self.size) * 3**self.size

    def _onto_planes(self, points: np.ndarray, sides: np.ndarray) -> np.ndarray:
        """Each point moved to its nearest hyperplane, or a hair to one side, where no random point would fall."""
        normals, offsets = self._planes
        squares = (normals**2).sum(axis=1)
        gaps = offsets - points @ normals.T
        nearest = (gaps**2 / squares).argmin(axis=1)
        moves = gaps[np.arange(len(points)), nearest] + self.hair * sides
        return points + (moves / squares[nearest])[:, None] * normals[nearest]

    def _pieces(self, centre: np.ndarray, planes: int | None = None) -> np.ndarray:
        """A point of each piece at each vertex of the `planes` nearest to `centre`, or of all, the nearest first."""
        normals, offsets = self._planes
        lengths = np.linalg.norm(normals, axis=1)
        nearest = (abs(offsets - normals @ centre) / lengths).argsort()[:planes]
        meeting: Array = np.fromiter(combinations(nearest, self.size), np.dtype((int, (self.size,))))
        meeting = meeting[abs(np.linalg.det(normals[meeting])) > NEGLIGIBLE * lengths[meeting].prod(axis=1)]
        sides = self.hair * np.array(list(product([0, -1, 1], repeat=self.size))).T
        points = np.linalg.solve(normals[meeting], offsets[meeting][..., None] + sides).swapaxes(1, 2)
        return points[np.linalg.norm(points[:, 0] - centre, axis=1).argsort()].reshape(-1, self.size)
