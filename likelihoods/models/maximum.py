"""The unconstrained maximum of a model, and the reasons why there may be none."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from likelihoods.arrays import (
    Array,
    Flag,
    Number,
    all_true,
    any_true,
    cond,
    divide,
    fixed,
    largest,
    namespace,
    pytree,
    select,
    traced,
    when,
    while_loop,
)
from likelihoods.models.domains import Domain
from likelihoods.models.information import PROBES, Forcing, definite_solve, random_signs, unbounded_diagonal
from likelihoods.models.parameters import LogLikelihood, Parameters, Point
from likelihoods.models.protocol import Maximum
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
    LAST_STEP_LINEAR,
    RESOLVED,
    ROUND_OFF,
    RUNAWAY_STEP,
    STALLED,
    STATIONARY,
)

APPROACH, STANDARD = Effort(200, 4e-4), Effort(200, LAST_STEP_LINEAR)
POLISH = Effort(200, LAST_STEP_CURVED)
ROUNDS = 5
STRIDE = 4.0
"""How many times further than elsewhere one step of the approach may go."""
LEAP = 20.0
"""The most that an entry grows in one step because it looks like the rate of a count."""
INFLATED = 1e10
"""A variance this many times the one that the other parameters would leave is not told from an infinite one."""
_NONE = np.zeros(0)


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

        expansion = self.expansion(x, wish, Forcing(1e-4, 0.1, RESOLVED))
        step = expansion.solve(expansion.gradient[None])[0]
        spent = self.domain.bounded & (step < -0.3 * x) & (x * abs(self.reduced(x, expansion.gradient)) < GAIN_TO_BOUND)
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


@pytree
class _Standardised(Parameters):
    """The same for a few parameters on a scale of one, which are x itself."""

    def terms(self, x: Array) -> Array:
        return self.log_likelihood.value(x)[None]

    def expand(self, x: Array, extra: Array | None = None) -> Expansion:
        return self.scaled(x, *self.log_likelihood.derivatives(x))

    def scaled(self, x: Array, gradient: Array, information: Array) -> Expansion:
        if self.domain.unbounded < len(x):  # Coleman and Li's scaling, without which steps would jam against a bound
            information = information - namespace(x).diag(divide(gradient * (self.domain.bounded & (gradient < 0)), x))
        return Expansion(gradient, *definite_solve(information))

    def relative_step(self, x: Array, step: Array) -> Array:
        relative = -abs(step) / (2 + abs(x))
        return (
            relative
            if self.domain.unbounded == len(x)
            else namespace(x, step).where(self.domain.bounded, divide(step, x), relative)
        )


class Found(NamedTuple):
    """How a search ended."""

    steps: Number
    converged: Flag
    unbounded: Array
    """The entries in which the likelihood rises for ever."""
    undetermined: Array

    def status(self, names: Callable[[Array], str], remedy: str = "Drop or fix it, or try another start") -> StatusCode:
        """Refuse all but a maximum. `names` gives those of some marked entries."""

        def unbounded() -> str:
            running = names(self.unbounded)
            return (
                f"the log likelihood has no maximum: it is monotone in {running}, so the estimate is infinite or on an "
                f"edge, and the search ends as {running} runs away. {remedy}"
            )

        def undetermined() -> str:
            return (
                f"the log likelihood does not determine {names(self.undetermined)}: it is flat in some direction, or "
                f"level at a point that is no maximum. {remedy}"
            )

        if namespace(self.converged) is np and self.converged and not any_true(self.unbounded | self.undetermined):
            return Status.OK
        failure = "Newton's method did not converge: the likelihood may have no maximum, or the start may be too far"
        return worst(
            require(~self.unbounded.any(), Status.UNIDENTIFIED, unbounded),
            require(~(self.undetermined.any() & self.converged), Status.UNIDENTIFIED, undetermined),
            require(self.converged, Status.UNCONVERGED, lambda: failure),
        )


def maximum(
    log_likelihood: LogLikelihood,
    domain: Domain,
    start: Array,
    names: Callable[[Array], str],
    known: Array | None = None,
) -> Maximum:
    """The likelihood at the maximum that is reached from `start`, as a function of whatever it depends on.

    A `known` maximiser has only to be checked.
    """
    likelihood, found = _search(log_likelihood, domain, *fixed((start, known)))
    return Maximum(likelihood, found.steps, found.status(names))


class _Look(NamedTuple):
    """The Newton step from `x`, and the entries that are `flat` there, or `running` away with nothing to gain."""

    x: Array
    point: Point
    step: Array
    size: Array
    flat: Array
    running: Array
    steps: Number = 0
    rounds: Number = 0


@compiled_if_traced
def standard_maximum(
    log_likelihood: LogLikelihood, domain: Domain, start: Array, weight: Array
) -> tuple[Array, Point, Found]:
    """The maximum inside the domain, for a few parameters on a scale of one whose derivatives keep their digits.

    There is one just if Newton's steps shrink, so none of `maximum`'s probes are needed. `weight` is that of one row.
    The maximum has no derivative, and comes with the expansion there.
    """
    # A traced search looks at the start only for its value, and the rest is dead code.
    value, gradient, information = point = Point(log_likelihood.value(start), *log_likelihood.derivatives(start))
    negligible, size = FLAT * (weight + abs(value)), len(start)
    unused = np.zeros(0)
    likelihood = _Standardised(log_likelihood, domain, unused, unused, start, unused, negligible=negligible)
    xp, none = namespace(negligible), np.zeros(size, bool)

    def look(x: Array, last: _Look) -> _Look:
        value, gradient, information = point = log_likelihood.expand(x)
        _, solve, modification = likelihood.scaled(x, gradient, information)
        covariance, curvature = solve(np.eye(size)), information.diagonal()
        step, inflation = gradient.dot(covariance), covariance.diagonal() * curvature
        flat, moving = ~((curvature > 0) & (inflation < 1 / ROUND_OFF)), abs(likelihood.relative_step(x, step))
        if modification is not None:
            flat |= modification(np.ones(size)).any() & (inflation > inflation.max() / 20)

        def running() -> Array:
            length = abs(step / xp.where(domain.bounded, x, 1.0))
            own = (length > largest(length) / 20) & (largest(moving) > xp.maximum(RUNAWAY_STEP, last.size / 4))
            # Further out a slope vanishes in round-off, so only a gain shows that it was not running after all.
            return select(any_true(last.running) & (value - last.point.value < 100 * negligible), last.running, own)

        level = (step.dot(gradient) < 100 * negligible) & ((largest(moving) > RUNAWAY_STEP) | any_true(last.running))
        return _Look(x, point, step, largest(moving), flat, cond(level, running, lambda: none))

    def advance(last: _Look) -> _Look:
        near = _unconstrained(likelihood, last.x, STANDARD)
        rounds = select(near.status == OK, last.rounds + 1, ROUNDS)
        return look(near.x, last)._replace(steps=last.steps + near.steps, rounds=rounds)

    # An outlier can hide a slope for a few steps, so one search that ends where the likelihood is level proves nothing.
    blank = point if xp is np else Point(value, 0 * start, np.eye(size))
    first = _Look(start, blank, 0 * start, xp.asarray(np.inf), none, none)
    near = xp is np and all_true(abs(gradient) <= STALLED * information.diagonal())
    last = look(start, first) if near else first
    last = while_loop(lambda last: (last.size > STATIONARY) & (last.rounds < ROUNDS), advance, last)
    settled = last.size < RUNAWAY_STEP
    unbounded = last.running | last.flat & settled
    if xp is np and any_true(unbounded):  # which only words the error
        unbounded &= ~look(start, first).flat.any()
    found = Found(last.steps, settled | any_true(last.running), unbounded, last.flat | last.running)
    return last.x + last.step * (last.size < STALLED), last.point, found


@compiled_if_traced
def implicit_maximum(log_likelihood: LogLikelihood, domain: Domain, known: Array) -> Array:
    """A `known` maximum inside the domain, as a function of whatever the log likelihood depends on."""
    likelihood = Parameters(log_likelihood, domain, known, np.ones(len(known)), known, np.zeros(0))
    x = namespace(known).where(domain.bounded, known, 1.0)
    return likelihood.parameters(_implicit(replace(likelihood, maximum=x)))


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


def _unconstrained(likelihood: Parameters, x: Array, effort: Effort) -> Iterate:
    return newton(
        likelihood, _no_equations(x), Target(_NONE, _NONE, _NONE), Iterate(x, _NONE, np.zeros((0, 0))), effort
    )


def _no_equations(x: Array) -> LinearEquations:
    return LinearEquations(np.zeros((0, len(x))))


def _implicit(likelihood: Parameters) -> Array:
    solved = Iterate(likelihood.maximum, _NONE, np.zeros((0, 0)))
    return differentiable(likelihood, _no_equations(solved.x), _NONE, solved)[0]


def _curvature(log_likelihood: LogLikelihood, domain: Domain, parameters: Array) -> Array:
    information = log_likelihood.derivatives(parameters)[1]
    if callable(information):
        return unbounded_diagonal(information, domain) + 0 * parameters
    return namespace(information).where(domain.bounded, 0.0, information.diagonal())


def _error(curvature: Array) -> Array:
    size = abs(curvature)
    return namespace(size).where((size > 0) & (size < np.inf), size, 1.0) ** -0.5


@compiled_if_traced
def _search(
    log_likelihood: LogLikelihood, domain: Domain, start: Array, known: Array | None
) -> tuple[Parameters, Found]:
    bounded, still, xp = domain.unbounded < len(start), fixed(log_likelihood), namespace(start)
    first_curvature = _curvature(still, domain, start)
    error = _error(first_curvature)
    unit = xp.where(domain.bounded, 1.0, xp.minimum(1 + abs(start), 1e3 * error))
    x = xp.where(domain.bounded, start, 1.0)
    limits = Bounds(0 * x, 1.0 * domain.bounded, x, 0 * x) if bounded else None
    approach = _Approach(still, domain, start, unit, x, first_curvature * unit**2, bounds=limits, negligible=0.0)
    if known is None:
        near = _unconstrained(approach, x, APPROACH)
        _, step, spent = approach.relaxed(near.x)
        short = largest(abs(approach.relative_step(near.x, step * ~spent))) < APPROACH.last_step
        point = approach.parameters(select(short, approach.moved(near.x, step * ~spent), near.x))
    else:
        near, spent = Iterate(x, _NONE, _NONE, status=OK), domain.bounded & (known == 0)
        point = known + spent * ROUND_OFF * start
    likelihood = centred(still, domain, point).face(xp.where(domain.bounded, point * ~spent, 1.0))
    if bounded:
        doubtful = spent | ((near.status != OK) & (point < start / 10))
        likelihood = replace(likelihood, bounds=_bounds(likelihood, start, doubtful), inactive_bounds=True)
        careful = replace(likelihood, negligible=0.0, forcing=likelihood.forcing._replace(absolute=RESOLVED))
        solved = with_equalities(careful, _no_equations(x), _NONE, np.zeros(0, bool), likelihood.maximum).solved
    else:  # on a curved ridge, any slope that is left would pass for curvature along it
        solved = _unconstrained(replace(likelihood, negligible=0.0), likelihood.maximum, POLISH)
    likelihood = likelihood.face(select(solved.status == OK, solved.x, likelihood.maximum))
    if bounded:
        likelihood = replace(likelihood, bounds=_bounds(likelihood, start, likelihood.maximum == 0))
    # Far out, a slope can vanish in round-off. The curvature has then vanished too, against that at the start.
    before = first_curvature * likelihood.unit**2
    faded = when((abs(before) > 10 * abs(likelihood.curvature)).any(), lambda: ~_peaked(likelihood), np.False_)
    level, flat = _examined(likelihood, before * faded)
    settled = (solved.status == OK) & level & (abs(likelihood.terms(likelihood.maximum)[0]) < np.inf)
    growth = xp.log(divide(point, abs(start)) + ~domain.bounded)
    travel = abs(xp.where(domain.bounded, growth * ~(spent & settled), (point - start) / xp.maximum(unit, error)))
    unbounded = (travel > xp.maximum(5.0, travel.max() / 20)) & (flat | ~settled)

    if traced(solved.x):
        likelihood = replace(likelihood, log_likelihood=log_likelihood)
        likelihood = replace(likelihood, maximum=_implicit(likelihood))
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
    slope = abs(likelihood.reduced(x, gradient)) * xp.where(
        bounded, likelihood.just_inside(x), divide(1.0, curvature**0.5)
    )
    response = abs(solve(load[None])[0]) * curvature**0.5

    upturned = (likelihood.curvature < 0) & (likelihood.domain.unbounded <= PROBES)
    saddle = False if modification is None else modification(1 + 0 * x).any()
    inflated = response > xp.where(saddle, response.max() / 2, xp.maximum(INFLATED / 10, response.max() / 1e3))
    inflated |= ~xp.isfinite(response)  # a curvature that has all but vanished overflows the solve
    level = slope.max() < 1e-3 + 1e-9 * abs(likelihood.terms(x)[0])
    return level, free & (select(upturned.any(), upturned, inflated) | (curvature == 0))
