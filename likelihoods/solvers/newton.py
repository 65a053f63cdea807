"""Newton's method for the maximum of a likelihood under equality constraints."""

from typing import NamedTuple

import numpy as np

from likelihoods.arrays import (
    Array,
    Flag,
    Number,
    cond,
    divide,
    join,
    largest,
    namespace,
    select,
    traced,
    when,
    while_loop,
)
from likelihoods.parameterisations import Independent, Likelihood
from likelihoods.solvers.equations import Equations
from likelihoods.solvers.slack import Slack, Slackened
from likelihoods.solvers.system import System, variances
from likelihoods.solvers.targets import Level, Target
from likelihoods.status import Status, StatusCode
from likelihoods.tolerances import (
    INEXACT_STEP,
    LAST_STEP_CURVED,
    LAST_STEP_LINEAR,
    NOISE,
    RANK,
    ROUND_OFF,
    SHORTEST_STEP,
)

MAX_STEPS = 500
DIRECT_STEPS = 100
"""Late entry makes it cheap to chase a constraint by letting the curve collapse. These are too few for it to underflow,
which would pass for convergence."""
PROFILED_STEPS = 50
"""Enough to close in on a kink, and few enough for a stall to end soon when each step holds several solves."""
TO_BOUNDARY = 0.9
"""The most that one step may take of the distance to the boundary."""
STAGE_DOWN, STAGE_UP = 0.8, 4.0
"""The most that one stage towards a curved constraint may shrink or stretch a distance to the boundary."""
ROUND_STEPS, LAST_STEP_ROUND, PENALTY_GROWTH = 40, 1e-2, 10.0
"""A penalised maximum is only a start for the next, whose penalty is `PENALTY_GROWTH` times as high."""
ARRIVED, HOPELESS = 1e-3, 1e6
"""A penalty this small can give way to the exact constraint. One this many times the statistic will never be met."""

OK, INFEASIBLE, UNCONVERGED = Status.OK.value, Status.INFEASIBLE.value, Status.UNCONVERGED.value


class Effort(NamedTuple):
    steps: Number
    """The most that may be taken."""
    last_step: Number
    """A relative step this small is the last, since it leaves an error of about its square."""

    @classmethod
    def full(cls, equations: Equations) -> "Effort":
        return cls(MAX_STEPS, LAST_STEP_LINEAR if equations.linear else LAST_STEP_CURVED)


class Iterate(NamedTuple):
    x: Array
    multipliers: Array
    """Those of the Lagrangian ℓ + λ·(values − targets), or a certificate of infeasibility."""
    basis: Array
    """The combinations of the constraints that are imposed; see `System`."""
    steps: Number = 0
    status: StatusCode = UNCONVERGED


def newton(
    likelihood: Likelihood, equations: Equations, target: Target | Level, start: Iterate, effort: Effort
) -> Iterate:
    """Iterate until the maximum, a sign that there is none, or the end of the `effort`."""
    if likelihood.profiled:
        effort = effort._replace(steps=namespace(effort.steps).minimum(effort.steps, PROFILED_STEPS))
    if isinstance(target, Target) and not equations.linear:
        return _by_penalties(likelihood, equations, target, start, effort)
    if isinstance(target, Level) or likelihood.concave or likelihood.negligible is not None:
        return _iterate(likelihood, equations, target, start, *effort)
    brief = namespace(effort.steps).minimum(effort.steps, DIRECT_STEPS)
    direct = _iterate(likelihood, equations, target, start, brief, effort.last_step)
    if traced(direct.status) or direct.status != UNCONVERGED or effort.steps < DIRECT_STEPS:
        return direct
    # The curve has collapsed, so meet the target without the entries first.
    surrogate = likelihood.surrogate()
    warm = _iterate(surrogate, equations, target, start._replace(x=surrogate.maximum), *effort)
    if warm.status != OK:
        return warm
    return _iterate(likelihood, equations, target, warm._replace(status=UNCONVERGED, steps=1), *effort)


class _Path(NamedTuple):
    """A path of maxima in which missing the target is penalised more and more."""

    state: Iterate
    inverse_weight: Array
    """The variance of each constraint's slack in the next round, over that of its value at the start."""
    penalty: Number
    exact: Flag | bool
    """Whether to try without slack first."""


def _by_penalties(
    likelihood: Likelihood, equations: Equations, target: Target, start: Iterate, effort: Effort
) -> Iterate:
    """Go straight for a curved target, and if that fails, follow a quadratic penalty whose weight rises.

    The values that curves can take need not be convex, so the straight way may leave them. Penalised maxima
    go round, and stop short only where the distance to the target is least.
    """
    xp, length = namespace(start.x, target.values, target.start), len(start.x)

    def met(state: Iterate) -> Array:
        # On the edge, steps can settle just because the value has rounded to its target.
        return (state.status == OK) & (NOISE * abs(state.multipliers) @ target.size < 1)

    if xp is np:  # traced code goes straight with an idle slack, so as to compile one loop
        limit = min(start.steps + ROUND_STEPS, effort.steps)
        if met(direct := _iterate(likelihood, equations, target, start, limit, effort.last_step)):
            return direct
        start = start._replace(steps=direct.steps)
    slackened, best = Slackened(equations, length), likelihood.terms(likelihood.maximum)
    variance = variances(likelihood, start.x, equations.linearise(start.x)[1]) * start.basis.any(axis=0)
    distance = divide((target.values - target.start) ** 2 * (variance > 0), variance).sum()

    def cost(x: Array) -> Array:
        return 1 + 2 * abs((best - likelihood.terms(x)).sum())

    def advance(path: _Path) -> _Path:
        slack = Slack(np.zeros(len(variance)), select(path.exact, 0.0, path.inverse_weight) * variance)
        gap = (target.values - equations.values(path.state.x)) * (slack.variance > 0)
        state = path.state._replace(x=join([path.state.x, gap]))
        limit = xp.minimum(state.steps + ROUND_STEPS, effort.steps)
        last_step = select(path.exact, effort.last_step, LAST_STEP_ROUND)
        state = _iterate(Independent.of((likelihood, slack)), slackened, target, state, limit, last_step)
        state, converged = state._replace(x=state.x[:length]), state.status == OK
        tried = path._replace(state=select(met(state), state, path.state._replace(steps=state.steps)), exact=False)

        # The distances to go and gone, weighted by the multipliers.
        values, sizes = equations.values(state.x), abs(state.multipliers)
        left, gone = state.multipliers @ (target.values - values), sizes @ abs(values - target.start)
        stalled = xp.minimum(left, gone) > HOPELESS * cost(state.x)
        # The penalty falls as its weight rises near a target that can be met, and stays level near one on the edge.
        falling = left < 2 * path.penalty / PENALTY_GROWTH
        on_edge = (left > ARRIVED) & ~falling & (left < ROUND_OFF * (gone + sizes @ target.size))
        arrived = converged & falling & (left < ARRIVED)
        state = state._replace(status=select(converged & (stalled | on_edge), INFEASIBLE, UNCONVERGED))
        return select(path.exact, tried, _Path(state, path.inverse_weight / PENALTY_GROWTH**converged, left, arrived))

    first = _Path(_rolled(start), distance / (PENALTY_GROWTH * cost(start.x)), 0.0, xp is not np)
    return while_loop(lambda path: _unfinished(path.state, effort.steps), advance, first).state


def _unfinished(state: Iterate, limit: Number) -> Flag | bool:
    return (state.status == UNCONVERGED) & (state.steps < limit)


def _rolled(start: Iterate) -> Iterate:
    """With a concrete count of steps, the first would be traced and compiled apart from the loop."""
    xp = namespace(start.x, start.basis)
    return start if xp is np else start._replace(steps=start.steps + xp.zeros((), int))


def _iterate(
    likelihood: Likelihood,
    equations: Equations,
    target: Target | Level,
    start: Iterate,
    limit: Number,
    last_step: Number,
) -> Iterate:
    """The Newton loop."""
    convex = equations.linear and likelihood.concave
    trusted = TO_BOUNDARY if convex else 0.3 if equations.linear and likelihood.negligible is None else 0.01

    def advance(state: Iterate) -> Iterate:
        x, multipliers, basis, steps, _ = state
        here = System.at(likelihood, equations, x, multipliers, basis)
        shift = target.shift(likelihood, here)
        if not equations.linear or (len(shift) and likelihood.negligible is not None):
            # Curvature comes from the multipliers, which mean something only near a solution. So go in stages.
            # So too where a profile levels off, or cutting the whole step would leave none for the nuisance parameters.
            asked = likelihood.relative_step(x, here.normal_step(shift))
            shift = shift / namespace(asked).maximum(-asked / STAGE_DOWN, asked / STAGE_UP).max(initial=1)
        step, change = here.step(shift, equations.curvature(x, multipliers), INEXACT_STEP)
        relative_step = likelihood.relative_step(x, step)
        size, updated = largest(abs(relative_step)), multipliers + change.dot(here.basis)
        remaining = size
        if likelihood.negligible is not None:
            # Units are only a guess: a step that gains much is not short, and one that gains nothing is not long.
            gain = abs(step.dot(here.gradient))
            size = select((gain + shift.dot(shift) > trusted) & (size < trusted), 2 * trusted, size)
            exhausted = (gain < likelihood.negligible) | (size < last_step)
            remaining = cond(
                exhausted, lambda: largest(abs(likelihood.relative_step(x, here.normal_step(shift)))), lambda: size
            )
        # Where the likelihood is flat, a small step with a large change is a difference that has lost its digits.
        status = select((remaining < last_step) & (change.dot(change) < 1), OK, UNCONVERGED)
        steps = select(size < np.inf, steps + 1, limit)

        def damped() -> tuple[Array, Array, Number, Array]:
            length = TO_BOUNDARY / -relative_step.min(initial=-TO_BOUNDARY)
            length = length if convex else _line_search(likelihood, equations, here, shift, step, length)
            infeasible, certificate = target.certificate(likelihood, here, updated, length)
            # Without curvature the multipliers only keep the gradient small, for which the latest are the best.
            kept = updated if equations.linear else multipliers + length * change @ here.basis
            # A line search that has failed would fail again. Where the curvature has vanished, a step is vast until it
            # is cut, which is no failure.
            failed = length * (1.0 if likelihood.negligible is None else 1 + size) <= RANK
            taken, kept = select(infeasible, (0 * x, certificate), (length * step, kept))
            ended = select(infeasible, INFEASIBLE, status)
            return taken, kept, steps if convex else select(failed & (ended == UNCONVERGED), limit, steps), ended

        taken, updated, steps, status = when(size > trusted, damped, (step, updated, steps, status))
        return Iterate(likelihood.moved(x, taken), updated, here.basis, steps, status)

    return while_loop(lambda state: _unfinished(state, limit), advance, _rolled(start))


def _line_search(
    likelihood: Likelihood, equations: Equations, here: System, shift: Array, step: Array, length: Array
) -> Array:
    """Halve `length` until the step improves the merit function, the likelihood less an exact penalty."""

    def norm(vector: Array) -> Array:
        return vector.dot(vector) ** 0.5

    before, gradient, distance = likelihood.terms(here.x), here.expansion.gradient, norm(shift)
    penalty = 2 * (norm(here.slopes(gradient)) + distance)
    if not likelihood.concave:  # the modified information may have misjudged what the shift costs
        penalty += 2 * divide((-gradient @ step).clip(min=0), distance + RANK)
    # Round-off hides the gain from moving a tiny mass.
    noise = NOISE * (abs(before).sum() + penalty * norm(abs(here.basis) @ abs(here.values)))
    noise += 0.0 if likelihood.negligible is None else likelihood.negligible

    shortest = SHORTEST_STEP * (1.0 if likelihood.negligible is None else length)

    def too_long(length: Array) -> Array:
        trial = likelihood.moved(here.x, length * step)
        unmet = norm(shift - here.basis @ (equations.values(trial) - here.values))
        gain = (likelihood.terms(trial) - before).sum() + penalty * (distance - unmet)
        return ~(gain > -noise) & (length > shortest)

    return while_loop(too_long, lambda length: length / 2, length)
