"""The unconstrained maximum of a model, and the reasons why there may be none."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from likelihoods.arrays import (
    Array,
    Flag,
    Number,
    any_true,
    divide,
    fixed,
    largest,
    namespace,
    pytree,
    select,
    traced,
    when,
)
from likelihoods.models.domains import Domain
from likelihoods.models.information import PROBES, Forcing, random_signs, unbounded_diagonal
from likelihoods.models.parameters import LogLikelihood, Parameters
from likelihoods.parameterisations.likelihood import Bounds, Expansion
from likelihoods.solvers.constrained import with_equalities
from likelihoods.solvers.equations import LinearEquations
from likelihoods.solvers.implicit import differentiable
from likelihoods.solvers.newton import OK, Effort, Iterate, newton
from likelihoods.solvers.structured import compiled_if_traced
from likelihoods.solvers.targets import Target
from likelihoods.status import Status, StatusCode, require, worst
from likelihoods.tolerances import (
    FLAT,
    GAIN_TO_BOUND,
    LAST_STEP_CURVED,
    RESOLVED,
    ROUND_OFF,
)

APPROACH, POLISH = Effort(200, 4e-4), Effort(200, LAST_STEP_CURVED)
STRIDE = 4.0
"""How many times further than elsewhere one step of the approach may go."""
LEAP = 20.0
"""The most that an entry grows in one step because it behaves as the rate of a count does."""
INFLATED = 1e10
"""A variance this many times the one that the other parameters would leave is not told from an infinite one."""
_NONE = np.zeros(0)


@pytree
class _Approach(Parameters):
    """Steps in the logarithms of the bounded entries, which cross orders of magnitude and never a bound.

    A negative slope counts as information, as it does in those logarithms (Coleman and Li's scaling). So does part of
    a positive one, or a tiny entry that must grow large would shorten the steps of all the rest.
    """

    def relaxed(self, x: Array) -> tuple[Expansion, Array, Array]:
        """The expansion, the Newton step, and which entries it leaves alone because they are as good as at zero."""

        def scaling(gradient: Array) -> Array:
            slope = self.reduced(x, gradient) * self.domain.bounded
            return divide(namespace(slope).maximum(-slope, slope / STRIDE), abs(x))

        expansion = self.expansion(x, scaling, Forcing(1e-4, 0.1, RESOLVED))
        step = expansion.solve(expansion.gradient[None])[0]
        vanished = (
            self.domain.bounded & (step < -0.3 * x) & (x * abs(self.reduced(x, expansion.gradient)) < GAIN_TO_BOUND)
        )
        return expansion, step, vanished

    def expand(self, x: Array, extra: Array | None = None) -> Expansion:
        expansion, step, vanished = self.relaxed(x)
        return Expansion(expansion.gradient, lambda _: (step * ~vanished)[None])

    def moved(self, x: Array, step: Array) -> Array:
        xp, bounded = namespace(x, step), self.domain.bounded
        share = divide(step * bounded, abs(x))
        # For a count's k log x - c x, the step tells how much of the maximum, k / c, is missing. So go straight there.
        missing = share.clip(0, 1) / (1 - share.clip(0, 1) / STRIDE)
        factor = xp.maximum(xp.exp(share), (share > 0) / (1 - missing).clip(min=1 / LEAP))
        moved = xp.where(bounded, x * factor, x + step)
        return select(xp.isfinite(moved).all(), self.domain.normalised(moved), x)  # to say where it ran to

    def relative_step(self, x: Array, step: Array) -> Array:
        # A long step is allowed, but must still show as large enough to need a line search.
        size = abs(super().relative_step(x, step))
        return -namespace(size).maximum(size / STRIDE, size.clip(max=0.5))


class Found(NamedTuple):
    """How a search ended."""

    steps: Number
    converged: Flag
    unbounded: Array
    """The entries in which the likelihood rises for ever."""
    undetermined: Array

    def status(
        self, names: Callable[[Array], str], remedy: str = "Drop or fix it, or try another start", doubt: str = ""
    ) -> StatusCode:
        """Refuse all but a maximum. `names` gives those of some marked entries, and `doubt` ends any refusal."""

        def unbounded() -> str:
            running = names(self.unbounded)
            return (
                f"the log likelihood has no maximum: it is monotone in {running}, so the estimate is infinite or on an "
                f"edge, and the search ends as {running} runs away. {remedy}{doubt}"
            )

        def undetermined() -> str:
            return (
                f"the log likelihood does not determine {names(self.undetermined)}: it is flat in some direction, or "
                f"level at a point that is no maximum. {remedy}{doubt}"
            )

        if namespace(self.converged) is np and self.converged and not any_true(self.unbounded | self.undetermined):
            return Status.OK
        failure = "Newton's method did not converge: the likelihood may have no maximum, or the start may be too far"
        return worst(
            require(~self.unbounded.any(), Status.UNIDENTIFIED, unbounded),
            require(~(self.undetermined.any() & self.converged), Status.UNIDENTIFIED, undetermined),
            require(self.converged, Status.UNCONVERGED, lambda: failure + doubt),
        )


def centred(
    log_likelihood: LogLikelihood,
    domain: Domain,
    parameters: Array,
    *,
    standardised: bool = False,
    closed: bool = False,
) -> Parameters:
    """The likelihood at `parameters`, in whose units an unbounded entry has ten standard errors, given the others.

    If they are `standardised`, no unit is far from one. If the domain is `closed`, constraints may drive entries onto
    their bounds.
    """
    point, still = fixed(parameters), fixed(log_likelihood)
    curvature = _curvature(still, domain, point)
    xp = namespace(parameters, curvature)
    unit = 10 * _error(curvature) + 1e-3 * abs(point)
    # With a round unit, a round hypothesis could put x at zero, where it has no scale.
    unit = xp.where(domain.bounded, 1.0, unit.clip(1 / np.e, np.e + abs(point)) if standardised else unit)
    x = xp.where(domain.bounded, parameters, 1 + (parameters - point) / unit)
    negligible = FLAT * (1 + abs(still.value(point)))
    likelihood = Parameters(log_likelihood, domain, point, unit, x, curvature * unit**2, negligible=negligible)
    if not closed:
        return likelihood
    return replace(likelihood, bounds=_bounds(fixed(likelihood), point, np.zeros(len(x), bool)), inactive_bounds=True)


def unconstrained(likelihood: Parameters, x: Array, effort: Effort) -> Iterate:
    return newton(likelihood, _no_equations(x), Target(_NONE, _NONE, _NONE), _iterate(x), effort)


def _no_equations(x: Array) -> LinearEquations:
    return LinearEquations(np.zeros((0, len(x))))


def _iterate(x: Array) -> Iterate:
    return Iterate(x, _NONE, np.zeros((0, 0)))


def implicit(likelihood: Parameters) -> Array:
    """Its `maximum`, with the derivative that the score equations give it."""
    return differentiable(likelihood, _no_equations(likelihood.maximum), _NONE, _iterate(likelihood.maximum))[0]


def _curvature(log_likelihood: LogLikelihood, domain: Domain, parameters: Array) -> Array:
    information = log_likelihood.derivatives(parameters)[1]
    if callable(information):
        return unbounded_diagonal(information, domain) + 0 * parameters
    return namespace(information).where(domain.bounded, 0.0, information.diagonal())


def _error(curvature: Array) -> Array:
    size = abs(curvature)
    return namespace(size).where((size > 0) & (size < np.inf), size, 1.0) ** -0.5


@compiled_if_traced
def maximum(
    log_likelihood: LogLikelihood, domain: Domain, start: Array, known: Array | None
) -> tuple[Parameters, Found]:
    """The likelihood at the maximum that is reached from `start`, as a function of whatever it depends on.

    A `known` maximiser has only to be checked. Neither it nor `start` may carry a derivative.
    """
    bounded, still, xp = domain.unbounded < len(start), fixed(log_likelihood), namespace(start)
    first_curvature = _curvature(still, domain, start)
    error = _error(first_curvature)
    unit = xp.where(domain.bounded, 1.0, xp.minimum(1 + abs(start), 1e3 * error))
    x = xp.where(domain.bounded, start, 1.0)
    limits = Bounds(0 * x, 1.0 * domain.bounded, x, 0 * x) if bounded else None
    approach = _Approach(still, domain, start, unit, x, first_curvature * unit**2, bounds=limits, negligible=0.0)
    if known is None:
        near = unconstrained(approach, x, APPROACH)
        _, step, vanished = approach.relaxed(near.x)
        short = largest(abs(approach.relative_step(near.x, step * ~vanished))) < APPROACH.last_step
        point = approach.parameters(select(short, approach.moved(near.x, step * ~vanished), near.x))
    else:
        near, vanished = Iterate(x, _NONE, _NONE, status=OK), domain.bounded & (known == 0)
        point = known + vanished * ROUND_OFF * start
    likelihood = centred(still, domain, point).face(xp.where(domain.bounded, point * ~vanished, 1.0))
    if bounded:
        doubtful = vanished | ((near.status != OK) & (point < start / 10))
        likelihood = replace(likelihood, bounds=_bounds(likelihood, start, doubtful), inactive_bounds=True)
        careful = replace(likelihood, negligible=0.0, forcing=likelihood.forcing._replace(absolute=RESOLVED))
        solved = with_equalities(careful, _no_equations(x), _NONE, np.zeros(0, bool), likelihood.maximum).solved
    else:  # on a curved ridge, any slope that is left would pass for curvature along it
        solved = unconstrained(replace(likelihood, negligible=0.0), likelihood.maximum, POLISH)
    likelihood = likelihood.face(select(solved.status == OK, solved.x, likelihood.maximum))
    if bounded:
        likelihood = replace(likelihood, bounds=_bounds(likelihood, start, likelihood.maximum == 0))
    # Far out, a slope can vanish in round-off. The curvature has then vanished too, against that at the start.
    before = first_curvature * likelihood.unit**2
    faded = when((abs(before) > 10 * abs(likelihood.curvature)).any(), lambda: ~_peaked(likelihood), np.False_)
    level, flat = _examined(likelihood, before * faded)
    settled = (solved.status == OK) & level & (abs(likelihood.terms(likelihood.maximum)[0]) < np.inf)
    growth = xp.log(divide(point, abs(start)) + ~domain.bounded)
    travel = abs(xp.where(domain.bounded, growth * ~(vanished & settled), (point - start) / xp.maximum(unit, error)))
    unbounded = (travel > xp.maximum(5.0, travel.max() / 20)) & (flat | ~settled)

    if traced(solved.x):
        likelihood = replace(likelihood, log_likelihood=log_likelihood)
        likelihood = replace(likelihood, maximum=implicit(likelihood))
    return likelihood, Found(near.steps + solved.steps, settled, unbounded, flat)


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
    gradient, solve, modification = likelihood.expansion(x, lambda _: curvature / INFLATED / 100, Forcing(1e-3, 1e-3))
    # On a bound, a slope that still shows at the scale of round-off is that of a logarithm.
    unit = xp.where(bounded, likelihood.just_inside(x), divide(1.0, curvature**0.5))
    slope = abs(likelihood.reduced(x, gradient)) * unit
    response = abs(solve(load[None])[0]) * curvature**0.5

    upturned = (likelihood.curvature < 0) & (likelihood.domain.unbounded <= PROBES)
    saddle = False if modification is None else modification(1 + 0 * x).any()
    inflated = response > xp.where(saddle, response.max() / 2, xp.maximum(INFLATED / 10, response.max() / 1e3))
    inflated |= ~xp.isfinite(response)  # a curvature that has all but vanished overflows the solve
    level = slope.max() < 1e-3 + 1e-9 * abs(likelihood.terms(x)[0])
    return level, free & (select(upturned.any(), upturned, inflated) | (curvature == 0))
