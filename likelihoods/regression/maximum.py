"""A regression's unconstrained maximum, and its derivative."""

from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np

from likelihoods.arrays import (
    Array,
    Number,
    T,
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
    while_loop,
)
from likelihoods.models.domains import Domain
from likelihoods.models.information import definite_solve
from likelihoods.models.maximum import Found, implicit, unconstrained
from likelihoods.models.parameters import LogLikelihood, Parameters, Point
from likelihoods.parameterisations.likelihood import Expansion
from likelihoods.regression.likelihood import RegressionLikelihood, RegressionModel
from likelihoods.solvers.newton import OK, Effort
from likelihoods.solvers.structured import compiled_if_traced
from likelihoods.tolerances import FLAT, LAST_STEP_LINEAR, ROUND_OFF, RUNAWAY_STEP, STALLED, STATIONARY

STANDARD = Effort(200, LAST_STEP_LINEAR)
ROUNDS = 5
"""How often the search may resume from a point whose Newton step is not yet negligible."""


@pytree
class _Standardised(Parameters):
    """A few parameters on a scale of one, which are x itself."""

    log_likelihood: RegressionLikelihood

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
        if self.domain.unbounded == len(x):
            return relative
        return namespace(x, step).where(self.domain.bounded, divide(step, x), relative)


class _Step(NamedTuple):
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
    log_likelihood: RegressionLikelihood, domain: Domain, start: Array, weight: Array
) -> tuple[Array, Point, Found]:
    """The maximum inside the domain, for a few parameters on a scale of one whose derivatives keep their digits.

    There is one just if Newton's steps shrink, so none of `maximum`'s probes are needed. `weight` is that of one row.
    The maximum has no derivative, and comes with the expansion there.
    """
    # A traced search needs only the value at the start, and the rest is dead code.
    value, gradient, information = point = Point(log_likelihood.value(start), *log_likelihood.derivatives(start))
    negligible, size = FLAT * (weight + abs(value)), len(start)
    unused = np.zeros(0)
    likelihood = _Standardised(log_likelihood, domain, unused, unused, start, unused, negligible=negligible)
    xp, none = namespace(negligible), np.zeros(size, bool)

    def examine(x: Array, last: _Step) -> _Step:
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
        return _Step(x, point, step, largest(moving), flat, cond(level, running, lambda: none))

    def advance(last: _Step) -> _Step:
        near = unconstrained(likelihood, last.x, STANDARD)
        rounds = select(near.status == OK, last.rounds + 1, ROUNDS)
        return examine(near.x, last)._replace(steps=last.steps + near.steps, rounds=rounds)

    # An outlier can hide a slope for a few steps, so one search that ends where the likelihood is level proves nothing.
    blank = point if xp is np else Point(value, 0 * start, np.eye(size))
    first = _Step(start, blank, 0 * start, xp.asarray(np.inf), none, none)
    near = xp is np and all_true(abs(gradient) <= STALLED * information.diagonal())
    last = examine(start, first) if near else first
    last = while_loop(lambda last: (last.size > STATIONARY) & (last.rounds < ROUNDS), advance, last)
    settled = last.size < RUNAWAY_STEP
    unbounded = last.running | last.flat & settled
    if xp is np and any_true(unbounded):  # which only words the error
        unbounded &= ~examine(start, first).flat.any()
    found = Found(last.steps, settled | any_true(last.running), unbounded, last.flat | last.running)
    return last.x + last.step * (last.size < STALLED), last.point, found


def for_search(tree: T) -> T:
    """`tree` with no derivative. Outside `jit` and `vmap` that leaves NumPy arrays, so the search compiles nothing."""
    if not traced(tree):
        return tree
    return jax.tree.map(lambda leaf: leaf if traced(leaf) else np.asarray(leaf)[()], fixed(tree))


def differentiable_maximum(model: RegressionModel, parameters: Array) -> Array:
    """The known maximum of `model`, as a function of whatever that depends on."""
    return _implicit_maximum(RegressionLikelihood(model), model.domain(len(parameters)), fixed(parameters))


@compiled_if_traced
def _implicit_maximum(log_likelihood: LogLikelihood, domain: Domain, known: Array) -> Array:
    likelihood = Parameters(log_likelihood, domain, known, np.ones(len(known)), known, np.zeros(0))
    x = namespace(known).where(domain.bounded, known, 1.0)
    return likelihood.parameters(implicit(replace(likelihood, maximum=x)))
