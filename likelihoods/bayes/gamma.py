"""The gamma process prior for −log S.

Its posterior jump at an event has the density x⁻¹ exp(−bx) (1 − exp(−x))ᵈ, where b is the concentration plus the
survivors. Since (1 − exp(−x))/x is the mean of exp(−ux) over u in (0, 1), the jump's ratio exp(−x) is a mixture of
Beta(a, d) over a in (b, b + 1), with weights B(a, d). That gives exact draws, and moments by a short quadrature.
"""

from typing import Any

import numpy as np
import scipy.special

from likelihoods.arrays import Array, ArrayLike, namespace, prepend, pytree, special
from likelihoods.bayes.base import Base, as_base
from likelihoods.bayes.counts import Counts, merge
from likelihoods.bayes.entry import entry_times
from likelihoods.bayes.posterior import BetaParameters, Posterior
from likelihoods.bayes.ratios import draw_beta, log_rising
from likelihoods.data.columns import number
from likelihoods.data.observations import CensoredData, check_sample
from likelihoods.status import Status, StatusCode, require
from likelihoods.tolerances import UNDERFLOW

LEAST_CONCENTRATION = 1e-12
"""Down to this, the quadrature keeps about ten digits."""

_NODES, _WEIGHTS = scipy.special.roots_sh_legendre(32)


@pytree
class GammaRatios:
    """exp(−Gamma(shape, rate + events)), times the ratio of the jump if there are events."""

    mean: Array
    dispersion: Array
    shape: Array
    rate: Array
    events: Array

    @classmethod
    def of(cls, shape: Array, rate: Array, events: Array) -> "GammaRatios":
        xp = namespace(shape, rate, events)
        _, mean, dispersion = _jump_moments(rate, events)
        step = 1 / (rate + events)
        spread = shape * xp.log1p(step**2 / (1 + 2 * step))
        dispersion = xp.expm1(xp.minimum(spread + xp.log1p(dispersion), 700.0))
        return cls(mean * xp.exp(-shape * xp.log1p(step)), dispersion, shape, rate, events)

    def log_moment(self, power: np.ndarray) -> np.ndarray:
        logs, jumps = -self.shape * scipy.special.log1p(power / (self.rate + self.events)), self.events > 0
        a, events = _component(self.rate[jumps, None], _NODES), self.events[jumps, None]
        weights = scipy.special.softmax(np.log(_WEIGHTS) + _tilt(a, events), axis=-1)
        moments = np.exp(log_rising(a, events) - log_rising(a + power[..., None], events))
        logs[..., jumps] += np.log((weights * moments).sum(-1) + 1e-300)
        return logs

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        ratios = np.exp(-rng.standard_gamma(self.shape, shape) / (self.rate + self.events))
        if (jumps := self.events[:, 0] > 0).any():
            rate, events = self.rate[jumps], self.events[jumps]
            a = _draw_components(rng, rate, events, shape[1])
            ratios[jumps] *= draw_beta(rng, a, events, a.shape)
        return ratios


def _component(rate: Array, position: Array) -> Array:
    """The a of the mixture at a position in (0, 1). On this logarithmic scale one event has even weights."""
    xp = namespace(rate)
    return rate * xp.exp(position * xp.log1p(1 / rate))


def _tilt(a: Array, events: Array) -> Array:
    """The log weight of a position, log(a B(a, d) / Γ(d)), which is monotone."""
    return namespace(a).log(a) - log_rising(a, events)


def _jump_moments(rate: Array, events: Array) -> tuple[Array, Array, Array]:
    """The log of the mixture's total weight over Γ(d), and the mean and dispersion of its ratio."""
    xp = namespace(rate, events)
    b, d = rate[..., None], events[..., None]
    top, centre = _tilt(b, d), b / (b + d)
    total = first = second = 0.0
    for nodes in np.array_split(np.arange(len(_NODES)), min(len(_NODES), 1 + rate.size // 10_000)):  # bounds memory
        a = _component(b, _NODES[nodes])
        weight = _WEIGHTS[nodes] * xp.exp(_tilt(a, d) - top)
        offset, variance = (a - b) * d / ((a + d) * (b + d)), a * d / ((a + d) ** 2 * (a + d + 1))
        total, first = total + weight.sum(-1), first + (weight * offset).sum(-1)
        second = second + (weight * (offset**2 + variance)).sum(-1)
    mean = centre[..., 0] + first / total
    log_total = top[..., 0] + xp.log(total * xp.log1p(1 / rate))
    return log_total, mean, (second / total - (first / total) ** 2) / mean**2


def _draw_components(rng: np.random.Generator, rate: np.ndarray, events: np.ndarray, draws: int) -> np.ndarray:
    """The a of the mixture, by rejection, for columns of `rate` and `events`."""
    a = _component(rate, rng.random((len(rate), draws)))
    bound = np.maximum(_tilt(rate, events), _tilt(rate + 1, events))
    row, draw = np.broadcast_to(events != 1, a.shape).nonzero()
    while len(row):
        rejected = rng.exponential(size=len(row)) < bound[row, 0] - _tilt(a[row, draw], events[row, 0])
        row, draw = row[rejected], draw[rejected]
        a[row, draw] = _component(rate[row, 0], rng.random(len(row)))
    return a


@pytree
class GammaProcess:
    data: CensoredData
    counts: Counts
    base: Base
    concentration: Array

    def knots(self) -> Array:
        return merge(self.counts.time, entry_times(self.data))

    def ratios(self, grid: Array) -> GammaRatios:
        survivors, events = self.counts.between(grid)
        survival = self.base.survival(grid)
        xp = namespace(survival)
        gone = survival < UNDERFLOW
        hazard = abs(xp.diff(xp.log(xp.where(gone, 1.0, survival))))
        shape = xp.where(gone[..., 1:], 1e100, hazard) * self._shape_per_hazard()
        return GammaRatios.of(shape, self.concentration + survivors, events)

    def _shape_per_hazard(self) -> Array:
        """This makes the base the prior mean of S, as it is for the other priors."""
        return 1 / namespace(self.concentration).log1p(1 / self.concentration)

    def jump_times(self) -> Array:
        return self.data.event_times

    def require_known(self, time: Array) -> StatusCode:
        return self.base.require_valid(time)

    def beta_parameters(self) -> BetaParameters:
        raise ValueError("beta_parameters does not apply to a gamma process, whose ratios are not Beta")

    def log_marginal_likelihood(self) -> Array:
        time = self.knots()
        grid = prepend(-np.inf, time)
        ratios, at_risk = self.ratios(grid), sum(self.counts.between(grid))
        xp, seen = namespace(ratios.mean), ratios.events > 0
        intensity = self.base.density(time, seen) / self.base.survival(time) * self._shape_per_hazard()
        events = xp.where(seen, ratios.events, 1.0)
        jumps = xp.log(intensity) + special(events).gammaln(events) + _jump_moments(ratios.rate, events)[0]
        return (xp.where(seen, jumps, 0.0) - ratios.shape * xp.log1p(at_risk / self.concentration)).sum()


def gamma_posterior(data: CensoredData, prior_survival: Any, concentration: ArrayLike) -> Posterior:
    """The posterior when −log S is a gamma process with the rate `concentration`, and E[S] is `prior_survival`.

    The prior must be continuous, and positive throughout follow-up.

    >>> gamma_posterior(lk.parse("1, 2+, 3"), lambda t: np.exp(-t / 2), 4.0).mean([1, 3]).round(4)
    array([0.6422, 0.2469])
    """
    counts = Counts.of(check_sample(data, "gamma_posterior"))
    base, valid = as_base(prior_survival, None, data, counts.time)
    rate = number("concentration", concentration)
    table = data.event_table
    positive = ~base.exhausted(table.last_time)
    continuous = not len(base.atoms) and base.continuous_at(table.time)
    statuses = (
        require(
            (rate >= LEAST_CONCENTRATION) & (rate < np.inf),
            Status.INVALID,
            lambda: f"concentration must be finite and at least {LEAST_CONCENTRATION:g}, not {rate:g}",
        ),
        require(
            continuous,
            Status.INVALID,
            lambda: "prior_survival jumps, but a gamma process needs a continuous one: use `beta_stacy_posterior`",
        ),
        require(
            positive,
            Status.INVALID,
            lambda: f"prior_survival is zero, or underflows, by the last time {table.last_time:g}: lengthen its tail",
        ),
    )
    return Posterior.of(GammaProcess(data, counts, base, rate), valid, *statuses)
