"""The null distribution of a test of inequalities: a mixture of chi-squares.

In the limit the statistic is the squared length of a standard normal vector's projection on a cone, which has a
ray for each inequality and a line for each equality. The weight of χ² with k degrees of freedom is the chance
that the projection lies in a face of k dimensions.
"""

from collections.abc import Callable
from functools import partial
from itertools import combinations, product
from typing import Any, Self

import jax
import numpy as np
import scipy.linalg
import scipy.special
from scipy.special import roots_legendre

from likelihoods.arrays import Array, Number, fixed, namespace, pytree, select, special, traced
from likelihoods.solvers.roots import root_between
from likelihoods.tolerances import CONE_ANGLE

MOST_EXACT = 6
"""The most rays whose weights are integrated. Beyond that, faces are counted at `POINTS` fixed points."""
POINTS = 2**13
DIRECTIONS, ALLOWANCE = 2**11, 0.02
"""A `NestedLimit` averages over that many fixed directions, and a tail that is larger by that share is their error."""


def inequality_tail(statistic: Array, covariance: Array, signs: np.ndarray, stretch: Number = 1.0) -> Array:
    """The p-value of constraints that are equalities (sign 0), lower bounds (+1) and upper bounds (−1).

    It takes them all to bind. Where they cannot, those that do span a part of the same cone, so it is valid.
    A constraint with no variance counts for nothing.
    """
    weights = weights_on_host(lambda covariance: mixing_weights(covariance, signs), covariance)
    return mixture_tail(statistic, weights, stretch)


def mixture_tail(statistic: Array, weights: Array, stretch: Number = 1.0) -> Array:
    """P(χ² ≥ statistic), where χ² has k times `stretch` degrees of freedom with the chance `weights[k]`."""
    tails = chi_square_tail(statistic, stretch * np.arange(len(weights)))
    return select(statistic > 0, namespace(weights, tails).dot(weights[1:], tails[1:]), tails[0])


def chi_square_tail(statistic: Number, df: Number) -> Array:
    """P(χ² ≥ statistic). With no degrees of freedom, a finite statistic is zero."""
    if isinstance(statistic, float) and isinstance(df, np.integer) and statistic > 0 and df > 0:
        return scipy.special.chdtrc(float(df), statistic)
    # Outside the open half-line the tail is known, and the incomplete gamma function has no derivative.
    xp, inside = namespace(statistic, df), (statistic > 0) & (statistic < np.inf)
    tail = special(statistic, df).gammaincc(xp.maximum(df, 1) / 2, xp.where(inside, statistic / 2, 1.0))
    known = xp.where(statistic == statistic, 1.0 * (statistic < np.inf), np.nan)
    return xp.where(inside & (df > 0), tail, known)[()]


@pytree
class NestedLimit:
    """The limit of the statistic when given bounds bind: the difference of two squared projections on cones.

    That is a χ² with `dimension` degrees of freedom times one of `shares`, which belong to evenly spread directions.
    """

    shares: Array
    dimension: Number

    @classmethod
    def without_bounds(cls) -> Self:
        return cls(np.zeros(1), np.float64(0))

    @classmethod
    def of(cls, covariance: Array, signs: np.ndarray, given: int) -> Self:
        """For constraints as in `inequality_tail`, the first few of which are `given`."""
        found = _on_host(partial(_nested_shares, signs, given), (DIRECTIONS + 1,), covariance)
        return cls(found[:-1], found[-1])

    def tail(self, statistic: Number) -> Array:
        """P(limit ≥ statistic)."""
        xp, counted = namespace(statistic, self.shares), self.shares > 0
        tails = chi_square_tail(xp.asarray(statistic)[..., None] / xp.where(counted, self.shares, 1.0), self.dimension)
        return xp.where(statistic > 0, (tails * counted).mean(axis=-1), chi_square_tail(statistic, 1))[()]

    def pvalue(self, statistic: Number, slack: Number) -> Array:
        """The p-value whether the bounds bind or not, from the one if they are `slack`."""
        binding = (1 - ALLOWANCE) * self.tail(statistic)
        return namespace(binding, slack).where(binding > slack, binding, slack)[()]

    def cutoff(self, level: Number, slack: Number) -> Number:
        """The statistic whose `pvalue` is 1 − `level`, from the one if the bounds are `slack`."""

        def solve(limit: Self, level: float, slack: float) -> float:
            def excess(statistic: float) -> float:
                return 1 - level - limit.pvalue(statistic, 0.0)

            found = root_between(excess, float(slack), float(slack + 100 + 10 * limit.dimension))
            return found * (found > slack)

        if len(self.shares) == 1:
            return slack
        binding = _on_host(solve, (), self, level, slack)
        return select(binding > 0, binding, slack)


def _nested_shares(signs: np.ndarray, given: int, covariance: np.ndarray) -> np.ndarray:
    """The fields of a `NestedLimit`, end to end."""
    from scipy.optimize import nnls
    from scipy.stats.qmc import MultivariateNormalQMC

    varies = (covariance.diagonal() > 0) & np.isfinite(covariance).all()
    known, signs = (np.arange(len(signs)) < given)[varies], signs[varies]
    if not (known & (signs != 0)).any():
        return np.zeros(DIRECTIONS + 1)
    normals = _unit_normals(covariance[np.ix_(varies, varies)])
    lines = _span(normals[known & (signs == 0)])
    normals = normals - normals @ lines.T @ lines
    left = np.linalg.norm(normals, axis=1) > CONE_ANGLE
    if not (left & known).any():
        return np.zeros(DIRECTIONS + 1)
    normals = normals @ _span(normals[left]).T
    points = MultivariateNormalQMC(np.zeros(normals.shape[1]), seed=0).random(DIRECTIONS)
    points /= np.linalg.norm(points, axis=1, keepdims=True)

    def squared_distances(rows: np.ndarray) -> np.ndarray:
        rays = np.concatenate([normals[rows & (signs >= 0)], -normals[rows & (signs <= 0)]])
        priced, padded = _priced(rays), np.pad(points, ((0, 0), (0, len(rays))))
        return np.array([nnls(priced, point)[1] for point in padded]) ** 2

    shares = squared_distances(left & known) - squared_distances(left)
    return np.append(shares * (shares > CONE_ANGLE), normals.shape[1])


def _on_host(compute: Callable[..., Any], shape: tuple[int, ...], *arguments: Any) -> Array:
    """Work whose shapes depend on the values. Traced input calls back to NumPy, and has no derivative."""

    def plain(*arguments: Any) -> np.ndarray:
        return np.asarray(compute(*jax.tree.map(np.asarray, arguments)), float)

    if not traced(arguments):
        return plain(*arguments)[()]
    return jax.pure_callback(plain, jax.ShapeDtypeStruct(shape, float), *fixed(arguments), vmap_method="sequential")


def weights_on_host(weigh: Callable[[np.ndarray], np.ndarray], spread: Array) -> Array:
    """The weights, for 0 to `len(spread)` degrees of freedom, that `weigh` finds from variances or a covariance."""
    size = len(spread) + 1

    def padded(spread: Array) -> np.ndarray:
        weights = weigh(spread) if np.isfinite(spread).all() else np.full(size, np.nan)
        return np.pad(weights, (0, size - len(weights)))

    return _on_host(padded, (size,), spread)


def mixing_weights(covariance: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """The chance of each number of degrees of freedom, from zero up."""
    varies = covariance.diagonal() > 0
    normals, signs = _unit_normals(covariance[np.ix_(varies, varies)]), signs[varies]
    lines, rays = _split_off_lines(np.concatenate([normals[signs >= 0], -normals[signs <= 0]]))
    rays = _edges(rays)
    exact = len(rays) <= MOST_EXACT and len(_span(rays)) == len(rays)
    return np.append(np.zeros(lines), _integrated_weights(rays @ rays.T) if exact else _counted_weights(rays))


def _unit_normals(covariance: np.ndarray) -> np.ndarray:
    """Rows whose products are the correlations."""
    variances, axes = np.linalg.eigh(_correlation(covariance))
    return (axes * np.sqrt(variances * (variances > CONE_ANGLE**2))) @ axes.T


def _correlation(covariance: np.ndarray) -> np.ndarray:
    deviations = np.sqrt(covariance.diagonal(0, -2, -1))
    return covariance / deviations[..., None] / deviations[..., None, :]


def _split_off_lines(rays: np.ndarray) -> tuple[int, np.ndarray]:
    """The dimension of the largest subspace in a cone, and unit rays for what is at right angles to it."""
    two_sided = np.array([_in_cone(-ray, rays) for ray in rays], bool)
    lines = _span(rays[two_sided])
    rest = rays[~two_sided] - rays[~two_sided] @ lines.T @ lines
    return len(lines), rest / np.linalg.norm(rest, axis=1, keepdims=True)


def _edges(rays: np.ndarray) -> np.ndarray:
    """`rays` without those that the others imply."""
    for index in reversed(range(len(rays))):
        others = np.delete(rays, index, axis=0)
        if _in_cone(rays[index], others):
            rays = others
    return rays


def _span(rows: np.ndarray) -> np.ndarray:
    return scipy.linalg.orth(rows.T, CONE_ANGLE).T


def _in_cone(direction: np.ndarray, rays: np.ndarray) -> bool:
    from scipy.optimize import nnls

    return len(rays) > 0 and float(nnls(_priced(rays), np.pad(direction, (0, len(rays))))[1]) < CONE_ANGLE


def _priced(rays: np.ndarray) -> np.ndarray:
    """Without a small price on their lengths, two opposite rays could reach anywhere by their round-off."""
    return np.concatenate([rays.T, 1e-10 * np.eye(len(rays))])


def _integrated_weights(products: np.ndarray) -> np.ndarray:
    """A face holds the projection when its rays have positive shares, and no other ray would add to them."""
    weights = np.zeros(len(products) + 1)
    for chosen in product([False, True], repeat=len(products)):
        face = np.array(chosen, bool)
        shares = np.linalg.inv(products[np.ix_(face, face)])
        weights[face.sum()] += _orthant(shares) * _orthant(_given_zero(products, face))
    return weights


def _given_zero(covariance: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The covariance of the other normal variables, given the `known` ones."""
    own, other = covariance[..., known, :], covariance[..., ~known, :]
    return other[..., ~known] - other[..., known] @ np.linalg.solve(own[..., known], own[..., ~known])


def _orthant(covariance: np.ndarray) -> np.ndarray:
    """The chance that centred normal variables are all positive, for each of a stack of covariances.

    Grow the correlations from zero. The chance's slope in the arcsine of one of them is 1/2π times the same
    chance for the other variables, given that pair. Up to three variables it is constant: the closed form.
    """
    size, correlation = covariance.shape[-1], _correlation(covariance)
    chance = np.full(covariance.shape[:-2], 0.5**size)
    for pair in combinations(range(size), 2):
        angle = np.arcsin(correlation[..., *pair].clip(-1, 1))
        slope = 0.5 ** (size - 2)
        if size > 3:
            share = angle[..., None, None, None] / np.pi
            nodes = _NODES[:, None, None]
            grown = nodes * np.sinc(nodes * share) / np.sinc(share)  # sin(node angle) / sin(angle), even at zero
            path = grown * correlation[..., None, :, :] + (1 - grown) * np.eye(size)
            slope = _orthant(_given_zero(path, np.isin(range(size), pair))) @ _NODE_WEIGHTS
        chance += angle * slope / (2 * np.pi)
    return chance.clip(0)


def _quadrature(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes in (0, 1) and their weights. They crowd towards one, where a correlation may be nearly singular."""
    roots, weights = roots_legendre(count)
    gap = (1 - roots) / 2
    return 1 - gap**2, weights * gap


_NODES, _NODE_WEIGHTS = _quadrature(16)


def _counted_weights(rays: np.ndarray) -> np.ndarray:
    from scipy.optimize import nnls
    from scipy.stats.qmc import MultivariateNormalQMC

    points = MultivariateNormalQMC(np.zeros(rays.shape[1]), seed=0).random(POINTS)
    return np.bincount([np.count_nonzero(nnls(rays.T, point)[0] > 1e-9) for point in points]) / POINTS
