"""A posterior that is neutral to the right: everything about S(t) follows from its independent ratios."""

from collections.abc import Iterable
from typing import NamedTuple, NoReturn, Protocol

import jax
import numpy as np

from likelihoods.arrays import (
    Array,
    ArrayLike,
    as_floats,
    bucket_size,
    check_size,
    join,
    namespace,
    prepend,
    pytree,
    running_product,
    traced,
)
from likelihoods.bayes.counts import distinct, merge
from likelihoods.bayes.limits import HIGHEST_LEVEL, CredibleLimits, envelope, product_quantiles
from likelihoods.bayes.ratios import Ratios, draw_products, take
from likelihoods.data.columns import number
from likelihoods.data.observations import CensoredData
from likelihoods.data.ties import count_through
from likelihoods.randomness import Key, check_count, draw_on_host, generator, seed_of
from likelihoods.status import HasStatus, Status, StatusCode, nan_unless_ok, refuse_traced, require, worst
from likelihoods.tabular import Table, Tabular, named


class Beta(NamedTuple):
    """Beta(a, b), with mean a/(a + b). A zero b is the constant one, and a zero a the constant zero."""

    a: Array
    b: Array


class _BetaParameters(NamedTuple):
    time: Array
    continuous: Beta
    """S(tⱼ−)/S(tⱼ₋₁)."""
    jump: Beta
    """S(tⱼ)/S(tⱼ−)."""


class BetaParameters(Tabular, _BetaParameters):
    """The independent ratios, `continuous` and then `jump`, that lead up to each `time` from the one before."""

    __slots__ = ()

    def _table(self) -> Table:
        ratios = named(self, "continuous", "jump")
        columns = {
            f"{ratio}_{name}": values for ratio, beta in ratios.items() for name, values in beta._asdict().items()
        }
        return Table("Beta distributions of the posterior's ratios", {"time": self.time, **columns})


class Process(Protocol):
    """A prior together with data, as a pytree."""

    @property
    def data(self) -> CensoredData: ...

    def knots(self) -> Array:
        """The ascending times that no ratio may span."""

    def ratios(self, grid: Array) -> Ratios:
        """The ratios between neighbours along the last axis, which have no knot between them."""

    def jump_times(self) -> Array: ...

    def require_known(self, time: Array) -> StatusCode:
        """Refuse times at which the posterior is not determined."""

    def beta_parameters(self) -> BetaParameters: ...

    def log_marginal_likelihood(self) -> Array: ...


@pytree
class Posterior(HasStatus, Tabular):
    """The posterior distribution of a survival curve S. Times may come in any order, and S is right-continuous."""

    process: Process
    knots: Array
    """−∞, and then the process's knots."""
    means: Array
    """E[S] at each knot."""
    spreads: Array
    """log(E[S²] / E[S]²) at each knot, which sums over ratios and gives the variance without cancellation."""
    status: StatusCode

    @classmethod
    def of(cls, process: Process, *statuses: StatusCode) -> "Posterior":
        knots = prepend(-np.inf, process.knots())
        blocks = [(ratios.mean, ratios.dispersion) for ratios in _ratios_in_blocks(process, knots)]
        mean, dispersion = map(join, zip(*blocks, strict=True))
        means = running_product(mean)
        spreads = prepend(0.0, namespace(dispersion).log1p(dispersion)).cumsum()
        valid = require(spreads[-1] == spreads[-1], Status.INVALID, lambda: "the prior or the data hold NaN")
        return cls(process, knots, means, spreads, worst(valid, *statuses))

    @property
    def jump_times(self) -> Array:
        """The ascending times at which S has a fixed jump: the event times and the prior's atoms."""
        return distinct(self.process.jump_times())

    def mean(self, t: ArrayLike) -> Array:
        """E[S(t)], which for a Dirichlet prior is the Susarla-Van Ryzin estimator."""
        return self._moments(as_floats(t))[0]

    def variance(self, t: ArrayLike) -> Array:
        """Var[S(t)]."""
        mean, excess = self._moments(as_floats(t))
        return mean * excess

    def covariance(self, t: ArrayLike) -> Array:
        """The matrix of Cov[S(tᵢ), S(tⱼ)]."""
        time = as_floats(t).ravel()
        check_size("this covariance", len(time), len(time))
        mean, excess = self._moments(time)
        ordered = excess[:, None] * mean
        return namespace(ordered).where(time[:, None] <= time, ordered, ordered.T)

    def sample(self, key: Key, t: ArrayLike, draws: int) -> Array:
        """Exact joint draws of S(t), with the shape (draws, len(t)).

        >>> import jax
        >>> posterior = lk.dirichlet_posterior(lk.parse("1, 2+, 3"), lambda t: np.exp(-t / 2), 1.0)
        >>> posterior.sample(jax.random.key(0), [1.5, 4], 1000).shape
        (1000, 2)
        """
        time, draws = as_floats(t), check_count("draws", draws)
        check_size("these draws", draws, time.size)
        status = self._check(time)
        ratios, counts = self._chain(time.ravel())
        leaves, structure = jax.tree.flatten(_without_derivative(ratios) if traced(ratios) else ratios)

        def draw(seed: Array, counts: np.ndarray, *leaves: np.ndarray) -> np.ndarray:
            return draw_products(generator(seed), jax.tree.unflatten(structure, leaves), counts, draws)

        values = draw_on_host(draw, (draws, time.size), seed_of(key), counts, *leaves)
        return nan_unless_ok(status, values.reshape(draws, *time.shape))

    def credible_interval(self, t: ArrayLike, level: float = 0.95) -> CredibleLimits:
        """Equal-tailed limits for each S(t), computed without random numbers.

        >>> posterior = lk.dirichlet_posterior(lk.parse("1, 2+, 3, 4"), lambda t: np.exp(-t / 2), 1.0)
        >>> np.round(posterior.credible_interval(3.5), 3)
        array([0.021, 0.788])
        """
        time, level = self._for_limits("credible_interval", t, level)
        ratios, counts = self._chain(time.ravel())
        tails = np.array([1 - level, 1 + level]) / 2
        limits = [product_quantiles(take(ratios, np.s_[:count]), tails) for count in counts]
        return CredibleLimits(*np.reshape(np.transpose(limits), (2, *time.shape)))

    def credible_band(self, key: Key, t: ArrayLike, level: float = 0.95, *, draws: int = 10_000) -> CredibleLimits:
        """Limits that hold S at all of the times `t` at once, with probability `level`, from exact draws."""
        time, level = self._for_limits("credible_band", t, level, key)
        limits = envelope(self.sample(key, time.ravel(), draws), level)
        return CredibleLimits(*np.reshape(limits, (2, *time.shape)))

    def beta_parameters(self) -> BetaParameters:
        """The Beta distributions of the ratios, at every time of exit or entry, and every atom or step of the prior."""
        refuse_traced("beta_parameters", self)
        return self.process.beta_parameters()

    def log_marginal_likelihood(self) -> Array:
        """The log probability of the data under the prior, with a density for each event time that is not an atom.

        Each row is conditional on survival to its entry. The result is differentiable in the prior's parameters,
        and `empirical_bayes` maximises it.
        """
        with np.errstate(divide="ignore"):
            return nan_unless_ok(self.status, self.process.log_marginal_likelihood())

    def _for_limits(self, name: str, t: ArrayLike, level: float, *others: Key) -> tuple[np.ndarray, float]:
        time = as_floats(t)
        refuse_traced(name, self, time, level, others, self._check(time))
        if not 0 < number("level", level) <= HIGHEST_LEVEL:
            raise ValueError(f"level must be above 0 and at most {HIGHEST_LEVEL}, as 0.95 is, not {level}")
        return time, float(level)

    def _check(self, time: Array) -> StatusCode:
        given = require((time == time).all(), Status.INVALID, lambda: "t is missing (NaN)")
        return worst(self.status, given, self.process.require_known(time))

    def _moments(self, time: Array) -> tuple[Array, Array]:
        """The mean, and the variance over the mean."""
        status = self._check(time)
        xp = namespace(time, self.knots, self.means, self.spreads)
        knot = count_through(self.knots, time) - 1
        start, mean, spread = (xp.asarray(values)[knot] for values in (self.knots, self.means, self.spreads))
        last = self.process.ratios(xp.stack([start, xp.where(time < start, start, time)], axis=-1))
        xp = namespace(spread, last.mean)
        mean, spread = mean * last.mean[..., 0], spread + xp.log1p(last.dispersion[..., 0])
        # The spread is at most −log(mean), so it is cut only where the mean underflows.
        return nan_unless_ok(status, mean), nan_unless_ok(status, mean * xp.expm1(xp.minimum(spread, 700.0)))

    def _chain(self, time: Array) -> tuple[Ratios, Array]:
        """Consecutive ratios, and how many of them multiply to S at each time."""
        if traced(self.knots, time):
            grid = merge(self.knots, namespace(time).sort(time))
        else:
            grid = merge(self.knots[: count_through(self.knots, time.max(initial=-np.inf))], np.unique(time))
        return self.process.ratios(grid), count_through(grid, time) - 1

    def _table(self) -> Table:
        title = "Posterior of survival"
        if np.ndim(self.status) or self.process.data.padded:
            # These have no list of jump times, but know their moments at the knots.
            time, mean, spread = (values[..., 1:] for values in (self.knots, self.means, self.spreads))
            deviation = mean * np.sqrt(np.expm1(spread.clip(0, 700)))
            return Table(title, {"time": time, "mean": mean, "standard_deviation": deviation})
        time = self.jump_times
        moments = {
            "mean": lambda rows: self.mean(time[rows]),
            "standard_deviation": lambda rows: np.sqrt(self.variance(time[rows])),
        }
        return Table(title, {"time": time, **moments})


def _ratios_in_blocks(process: Process, grid: Array) -> Iterable[Ratios]:
    """The ratios of a long concrete grid come in a few parts, so that the temporaries of each stay in the cache."""
    size = bucket_size(max(len(grid) // 32, 1 << 15))
    if len(grid) <= size or traced(process.ratios(grid[:2])):
        return [process.ratios(grid)]
    return (process.ratios(grid[start : start + size]) for start in range(0, len(grid) - 1, size - 1))


@jax.custom_jvp
def _without_derivative(ratios: Ratios) -> Ratios:
    return ratios


@_without_derivative.defjvp
def _refuse_derivative(*_: object) -> NoReturn:
    raise ValueError("sample does not work under grad: differentiate `mean`, `variance` or `covariance` instead")


def require_proper(name: str, weight: Array, at_risk: Array) -> StatusCode:
    """Refuse a marginal likelihood where the prior's weight is zero, since that is only a limit of priors."""
    message = f"{name} is zero, so the prior is improper and has no marginal likelihood: make it positive"
    return require(((weight > 0) | (at_risk == 0)).all(), Status.INVALID, lambda: message)
