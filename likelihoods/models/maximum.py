"""The unconstrained maximum of a model, and the reasons why there may be none."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from likelihoods.arrays import Array, divide, fixed, namespace, pytree, select, traced
from likelihoods.models.domains import Domain
from likelihoods.models.information import probed_diagonal, random_signs
from likelihoods.models.parameters import LogLikelihood, Parameters
from likelihoods.parameterisations.likelihood import Bounds, Expansion
from likelihoods.solvers.constrained import with_equalities
from likelihoods.solvers.equations import LinearEquations
from likelihoods.solvers.implicit import differentiable
from likelihoods.solvers.newton import OK, UNCONVERGED, Effort, Iterate, newton
from likelihoods.solvers.structured import compiled_if_traced
from likelihoods.solvers.targets import Target
from likelihoods.status import Status, require, worst

APPROACH = Effort(200, 4e-4)
STRIDE = 4.0
"""How many times further than elsewhere one step of the approach may go."""
LEAP = 20.0
"""The most that an entry grows in one step because it looks like the rate of a count."""
SPENT = 1e-7
"""An entry on its way to zero is as good as there once the log likelihood has less than this to gain from it."""
INFLATED = 1e10
"""A variance this many times the one that the other parameters would leave is not told from an infinite one."""
PROBES = 16


@pytree
class _Approach(Parameters):
    """The same with steps in the logarithms of the bounded entries, which cross orders of magnitude and never a bound.

    An entry's wish to fall counts as information, as it does in those logarithms (Coleman and Li's scaling). So does
    part of a wish to rise, or a speck that wants to be large would shorten the steps of all the rest.
    """

    def relaxed(self, x: Array) -> tuple[Expansion, Array, Array]:
        """The expansion, the Newton step, and which entries it leaves alone because they are as good as at zero."""

        def wish(gradient: Array) -> Array:
            slope = self.reduced(x, gradient) * self.domain.bounded
            return divide(namespace(slope).maximum(-slope, slope / STRIDE), abs(x))

        expansion = self.expansion(x, wish, lambda energy: (abs(energy) ** 0.5 / 10).clip(1e-3, 0.1))
        step = expansion.solve(expansion.gradient[None])[0]
        spent = self.domain.bounded & (step < -0.3 * x) & (x * abs(self.reduced(x, expansion.gradient)) < SPENT)
        return expansion, step, spent

    def expand(self, x: Array, extra: Array | None = None) -> Expansion:
        expansion, step, spent = self.relaxed(x)
        return Expansion(expansion.gradient, lambda _: (step * ~spent)[None])

    def moved(self, x: Array, step: Array) -> Array:
        xp, bounded = namespace(x, step), self.domain.bounded
        share = divide(step * bounded, abs(x))
        # For a count's k log x - c x, the step tells how much of the maximum, k / c, is missing. So go straight there.
        missing = share.clip(0, 1) / (1 - share.clip(0, 1) / STRIDE)
        factor = xp.maximum(xp.exp(share), (share > 0) / (1 - missing).clip(min=1 / LEAP))
        moved = xp.where(bounded, x * factor, x + step)
        return select(xp.isfinite(moved).all(), self.domain.normalised(moved), x)  # to say where it ran to

    def relative_step(self, x: Array, step: Array) -> Array:
        # A stride is allowed, but not taken on trust: it must still show as large enough to need a line search.
        size = abs(super().relative_step(x, step))
        return -namespace(size).maximum(size / STRIDE, size.clip(max=0.5))


class Found(NamedTuple):
    likelihood: Parameters
    steps: Array
    status: Array
    unbounded: Array
    """The entries in which the likelihood rises for ever."""
    undetermined: Array


def maximum(log_likelihood: LogLikelihood, domain: Domain, start: Array, names: Callable[[Array], str]) -> Found:
    """The likelihood at the maximum that is reached from `start`, as a function of whatever it depends on."""
    found = _search(log_likelihood, domain, fixed(start))

    def unbounded() -> str:
        return (
            f"the log likelihood has no maximum from this start: it keeps rising as {names(found.unbounded)} runs away"
        )

    def undetermined() -> str:
        return (
            f"the log likelihood does not determine {names(found.undetermined)}: it is flat in some direction, or "
            "level at a point that is no maximum. Fix or drop a parameter, or move the start"
        )

    status = worst(
        require(~found.unbounded.any(), Status.UNIDENTIFIED, unbounded),
        require(~found.undetermined.any() | (found.status != OK), Status.UNIDENTIFIED, undetermined),
        require(found.status == OK, Status.UNCONVERGED, lambda: "the maximum was not found: try another start"),
    )
    return found._replace(status=status)


def centred(log_likelihood: LogLikelihood, domain: Domain, parameters: Array) -> Parameters:
    """The likelihood at `parameters`, in whose units an unbounded entry has ten standard errors, given the others."""
    xp, point = namespace(parameters), fixed(parameters)
    curvature = _curvature(fixed(log_likelihood), domain, point)
    unit = xp.where(domain.bounded, 1.0, 10 * _error(curvature) + 1e-3 * abs(point))
    x = namespace(parameters, unit).where(domain.bounded, parameters, 1 + (parameters - point) / unit)
    return Parameters(log_likelihood, domain, point, unit, x, curvature * unit**2)


def _curvature(log_likelihood: LogLikelihood, domain: Domain, parameters: Array) -> Array:
    information = log_likelihood.derivatives(parameters)[1]
    if callable(information):
        return probed_diagonal(information, ~domain.bounded, 1.0, min(PROBES, domain.unbounded)) + 0 * parameters
    return namespace(information).where(domain.bounded, 0.0, information.diagonal())


def _error(curvature: Array) -> Array:
    size = abs(curvature)
    return namespace(size).where((size > 0) & (size < np.inf), size, 1.0) ** -0.5


@compiled_if_traced
def _search(log_likelihood: LogLikelihood, domain: Domain, start: Array) -> Found:
    bounded, still, xp = domain.unbounded < len(start), fixed(log_likelihood), namespace(start)
    zero, none = np.zeros(0), LinearEquations(np.zeros((0, len(start))))
    first_curvature = _curvature(still, domain, start)
    error = _error(first_curvature)
    unit = xp.where(domain.bounded, 1.0, xp.minimum(1 + abs(start), 1e3 * error))
    x = xp.where(domain.bounded, start, 1.0)
    limits = Bounds(0 * x, 1.0 * domain.bounded, x, 0 * x) if bounded else None
    approach = _Approach(still, domain, start, unit, x, first_curvature * unit**2, bounds=limits)
    near = newton(approach, none, Target(zero, zero, zero), Iterate(x, zero, np.zeros((0, 0))), APPROACH)

    _, _, spent = approach.relaxed(near.x)
    point = approach.parameters(near.x)
    likelihood = centred(still, domain, point).face(xp.where(domain.bounded, point * ~spent, 1.0))
    if bounded:
        doubtful = spent | ((near.status != OK) & (point < start / 10))
        likelihood = replace(likelihood, bounds=_bounds(likelihood, start, doubtful), loose=True)
    solved = with_equalities(likelihood, none, zero, np.zeros(0, bool), likelihood.maximum).solved
    likelihood = likelihood.face(select(solved.status == OK, solved.x, likelihood.maximum))
    if bounded:
        likelihood = replace(likelihood, bounds=_bounds(likelihood, start, likelihood.maximum == 0))
    # Far out, a slope can vanish in round-off. The curvature has then vanished too, against that at the start.
    level, flat = _examined(likelihood, first_curvature * likelihood.unit**2 * ~_peaked(likelihood))
    settled = (solved.status == OK) & level & (abs(likelihood.terms(likelihood.maximum)[0]) < np.inf)
    growth = xp.log(divide(point, abs(start)) + ~domain.bounded)
    travel = abs(xp.where(domain.bounded, growth * ~(spent & settled), (point - start) / xp.maximum(unit, error)))
    unbounded = (travel > xp.maximum(5.0, travel.max() / 20)) & (flat | ~settled)

    if traced(solved.x):
        likelihood = replace(likelihood, log_likelihood=log_likelihood)
        likelihood = replace(
            likelihood, maximum=differentiable(likelihood, none, zero, solved._replace(x=likelihood.maximum))[0]
        )
    return Found(likelihood, near.steps + solved.steps, select(settled, OK, UNCONVERGED), unbounded, flat)


def _bounds(likelihood: Parameters, start: Array, low: Array) -> Bounds:
    """The entries that are `low` say nothing of their scale, which then comes from the `start`."""
    x, bounded = likelihood.maximum, likelihood.domain.bounded
    xp, on_bound = namespace(x), bounded & low
    interior = likelihood.domain.normalised(xp.where(on_bound, start / 10, x))
    slope = abs(likelihood.reduced(x, likelihood.expand(x).gradient)) if traced(x) or on_bound.any() else 0.0
    return Bounds(0 * x, 1.0 * bounded, interior, xp.maximum(slope * on_bound, divide(0.1 * bounded, abs(interior))))


def _peaked(likelihood: Parameters) -> Array:
    """Whether the likelihood falls alike on both sides of `maximum`, a small part of a standard error away."""
    x, real = likelihood.maximum, ~likelihood.domain.bounded
    step = 0.03 * real * random_signs(len(x)) * _error(likelihood.curvature * likelihood.domain.unbounded)
    top = likelihood.terms(x)[0]
    ahead, behind = (top - likelihood.terms(x + side * step)[0] for side in (1, -1))
    return (abs(ahead - behind) < (ahead + behind) / 2) & (ahead + behind < 1)


def _examined(likelihood: Parameters, curvature: Array) -> tuple[Array, Array]:
    """Whether the likelihood is level at `maximum`, and the entries in which it is flat, against `curvature`."""
    x, free, bounded = likelihood.maximum, likelihood.free, likelihood.domain.bounded
    xp = namespace(x, curvature)
    curvature = xp.where(bounded, divide(free, x * x), xp.maximum(abs(curvature), abs(likelihood.curvature)))
    # The few entries with no bound must not be lost among a curve's many jumps.
    share = xp.where(bounded, bounded.sum(), (~bounded).sum()).clip(min=1) ** -0.5
    load = (random_signs(len(x)) + np.sin(np.arange(len(x))) / 2) * share * curvature**0.5
    gradient, solve, surplus = likelihood.expansion(x, lambda _: curvature / INFLATED / 100, lambda _: 1e-3)
    # On a bound, a slope that still shows at the scale of round-off is that of a logarithm.
    slope = abs(likelihood.reduced(x, gradient)) * xp.where(
        bounded, likelihood.just_inside(x), divide(1.0, curvature**0.5)
    )
    response = abs(solve(load[None])[0]) * curvature**0.5

    upturned = (likelihood.curvature < 0) & (likelihood.domain.unbounded <= PROBES)
    saddle = False if surplus is None else surplus(1 + 0 * x).any()
    inflated = response > xp.where(saddle, response.max() / 2, xp.maximum(INFLATED / 10, response.max() / 1e3))
    inflated |= ~xp.isfinite(response)  # a curvature that has all but vanished overflows the solve
    level = slope.max() < 1e-3 + 1e-9 * abs(likelihood.terms(x)[0])
    return level, free & (select(upturned.any(), upturned, inflated) | (curvature == 0))
