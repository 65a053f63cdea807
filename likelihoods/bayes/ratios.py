"""The independent ratios S(later)/S(earlier) whose product is a posterior curve."""

from typing import Any, Protocol

import jax
import numpy as np
import scipy.special

from likelihoods.arrays import Array, T, divide, namespace, pytree

BLOCK = 1 << 15
"""How many random ratios to hold at once."""

UNSEEN = 45.0
"""A fall of exp(−this) is lost in the round-off of a ratio."""


class Ratios(Protocol):
    """A pytree of arrays with one entry for each ratio."""

    @property
    def mean(self) -> Array: ...

    @property
    def dispersion(self) -> Array:
        """The variance over the squared mean."""

    def log_moment(self, power: np.ndarray) -> np.ndarray:
        """log E[ratio^power], for complex powers with a positive real part."""

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray: ...


@pytree
class BetaRatios:
    """Beta(mean × precision, hazard × precision). Zero precision is the limit, which is zero or one."""

    mean: Array
    hazard: Array
    """1 − mean, with its own digits."""
    precision: Array

    @classmethod
    def updated(cls, kept: Array, lost: Array, weight: Array, survivors: Array, events: Array) -> "BetaRatios":
        """Beta(weight × kept + survivors, weight × lost + events)."""
        xp = namespace(kept, lost, weight, survivors, events)
        # With nobody at risk the weight cancels from the mean, which therefore has a limit at zero weight.
        observed = survivors + events > 0
        scale = xp.where(observed, weight, 1.0)
        if namespace(survivors, events) is not np:  # counts of zero still have derivatives
            survivors, events = (divide(count, xp.where(observed, 1.0, weight)) for count in (survivors, events))
        a, b = scale * kept + survivors, scale * lost + events
        total = a + b
        return cls(divide(a, total), divide(b, total), xp.where(observed, total, weight * total))

    @property
    def dispersion(self) -> Array:
        return divide(self.hazard * (self.mean > 0), self.mean * (self.precision + 1))

    @property
    def parameters(self) -> tuple[np.ndarray, np.ndarray]:
        precision = np.maximum(self.precision, 1e-100)  # as good as the limit
        return np.maximum(self.mean * precision, 1e-300), np.maximum(self.hazard * precision, 1e-300)

    def log_moment(self, power: np.ndarray) -> np.ndarray:
        a, b = self.parameters
        # The moment is symmetric in b and the power, and cancels least when the smaller is the number of steps.
        swap = abs(power) < b
        steps, shift = np.where(swap, power, b), np.where(swap, b, power)
        return log_rising(a, steps) - log_rising(a + shift, steps)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        (a, b), ratios = self.parameters, np.empty(shape)
        slight = b[:, 0] <= 1 / UNSEEN
        for rows in filter(np.any, (slight, ~slight)):  # apart, since the slight ones are quicker to draw
            ratios[rows] = draw_beta(rng, a[rows], b[rows], (rows.sum(), shape[1]))
        return ratios * (self.mean > 0)


def draw_beta(rng: np.random.Generator, a: np.ndarray, b: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Draws as a ratio of gammas. For a small x, Gamma(x) is Gamma(x + 1) × Uniform^(1/x)."""
    if a.min() < 1:  # both gammas may underflow, so draw their logarithms
        log_kept, log_lost = (
            np.log(rng.standard_gamma(x + 1, shape)) - rng.exponential(size=shape) / x for x in (a, b)
        )
        return scipy.special.expit(log_kept - log_lost)
    if b.max() > 1 / UNSEEN:
        kept = rng.standard_gamma(a, shape)
        return kept / (kept + rng.standard_gamma(b, shape))
    # Between events, the uniform alone shows that most ratios round to one.
    uniform, ratios = rng.random(shape), np.ones(shape)
    falls = np.flatnonzero(uniform > np.exp(-UNSEEN * b))
    a, b, uniform = (np.broadcast_to(values, shape).ravel()[falls] for values in (a, b, uniform))
    kept = rng.standard_gamma(a)
    ratios.ravel()[falls] = kept / (kept + rng.standard_gamma(b + 1) * np.exp(np.log(uniform) / b))
    return ratios


def draw_products(rng: np.random.Generator, ratios: Ratios, counts: np.ndarray, draws: int) -> np.ndarray:
    """Joint draws of the product of the first so many ratios, with one column for each of `counts`."""
    products, level = np.ones((len(counts), draws)), np.ones(draws)
    rows, done = max(1, BLOCK // draws), 0
    for column in np.argsort(counts):
        for start in range(done, counts[column], rows):
            block = take(ratios, np.s_[start : min(start + rows, counts[column]), None])
            level *= block.draw(rng, (len(block.mean), draws)).prod(axis=0)
        products[column], done = level, counts[column]
    return products.T


def take(ratios: T, index: Any) -> T:
    return jax.tree.map(lambda leaf: leaf[index], ratios)


def log_rising(x: Array, steps: Array) -> Array:
    """log Γ(x + steps) − log Γ(x), which keeps its digits when x is large. Concrete input may be complex."""
    xp, large = namespace(x, steps), abs(x) > 100
    if xp is np and large.all():
        return _stirling(x, steps)
    log_gamma = scipy.special.loggamma if xp is np else jax.scipy.special.gammaln
    near = xp.where(large | ((steps == 0) & (abs(x) < 1e-100)), 1.0, x)
    exact = log_gamma(near + steps) - log_gamma(near)
    return (
        exact if xp is np and not large.any() else xp.where(large, _stirling(xp.where(large, x, 100.0), steps), exact)
    )


def _stirling(x: Array, steps: Array) -> Array:
    xp = namespace(x, steps)
    log1p = scipy.special.log1p if xp is np else xp.log1p  # NumPy's loses the digits of a complex number
    first, last = 1 / x, 1 / (x + steps)
    leading = (x - 0.5) * log1p(steps * first) + steps * (xp.log(x + steps) - 1)
    return leading + (last - first) / 12 - (last**3 - first**3) / 360
