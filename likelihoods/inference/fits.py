"""Maximum likelihood, with or without constraints."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from likelihoods.arrays import Array, namespace, select, traced
from likelihoods.curves.curve import Curve
from likelihoods.data.observations import CensoredData
from likelihoods.functionals.base import Constraint, Hypothesis
from likelihoods.inference.problem import Problem, Samples, as_samples
from likelihoods.solvers.fit import Fit
from likelihoods.solvers.structured import constrained_maximum
from likelihoods.status import Status, nan_unless_ok, require, worst


def maximize(
    data: Samples,
    *constraints: Hypothesis,
    form: str | None = None,
    solver: Any = "newton",
    start: Any = None,
    penalty: Callable[..., Array] | None = None,
) -> Fit:
    """The curve of greatest likelihood among those that meet `constraints`."""
    samples = as_samples(data)
    if solver != "newton":
        from likelihoods.solvers.jaxopt_bridge import maximize_with_jaxopt

        return maximize_with_jaxopt(samples[0], form or "f", solver, start, penalty)
    return solve(samples, expand(constraints, len(samples)), form).fit


def expand(hypotheses: Sequence[Any], samples: int) -> tuple[Constraint, ...]:
    """The constraints that `hypotheses` put on that many samples."""
    for hypothesis in hypotheses:
        if not isinstance(hypothesis, Hypothesis):
            raise ValueError(
                f"expected constraints such as `mean().equals(7)`, one to an argument, but got {hypothesis!r}"
            )
    return tuple(constraint for hypothesis in hypotheses for constraint in hypothesis.constraints(samples))


class Outcome(NamedTuple):
    """A fit, with what a test needs besides."""

    fit: Fit
    statistic: Array
    rank: Array
    problem: Problem
    signs: np.ndarray


def solve(samples: tuple[CensoredData, ...], constraints: Sequence[Constraint], form: str | None) -> Outcome:
    """Maximise with the structured Newton solver."""
    problem = Problem.of(samples, [constraint.functional for constraint in constraints], form)
    values = _values(constraints, problem.sizes)
    signs = np.array([constraint.sign for constraint in constraints], int).repeat(problem.sizes)
    targets, active, status = _targets(values, signs, problem)
    solution = constrained_maximum(
        problem.chart,
        problem.equations,
        targets,
        signs if signs.any() else None,
        active,
        problem.chart.maximum,
    )
    converged = require(
        solution.status != Status.UNCONVERGED,
        Status.UNCONVERGED,
        lambda: f"the Newton solver did not converge for {', '.join(map(repr, constraints))}",
    )
    status = worst(problem.status, status, converged, solution.status)
    impossible = status == Status.INFEASIBLE
    fit = Fit(
        tuple(_blank_unless_ok(status, curve) for curve in solution.curves),
        select(impossible, -np.inf, nan_unless_ok(status, solution.log_likelihood)),
        nan_unless_ok(status, solution.multipliers),
        solution.steps,
        nan_unless_ok(status, solution.residual),
        status,
    )
    statistic = select(impossible, np.inf, nan_unless_ok(status, solution.statistic))
    return Outcome(fit, statistic, solution.rank, problem, signs)


def _values(constraints: Sequence[Constraint], sizes: Sequence[int]) -> Array:
    """The hypothesised value of each number that the constraints' functionals give."""
    parts = [np.zeros(0)]
    for constraint, size in zip(constraints, sizes, strict=True):
        if constraint.value.shape not in ((), (size,)):
            raise ValueError(
                f"{constraint.functional!r} has {size} value{'s' * (size != 1)}, "
                f"but the hypothesis has length {len(constraint.value)}"
            )
        parts.append(constraint.value + np.zeros(size))
    return namespace(*parts).concatenate(parts)


def _targets(values: Array, signs: np.ndarray, problem: Problem) -> tuple[Array, Array, Array]:
    """The solver's targets, which of them it needs, and the status of the rest: those with an infinity."""
    xp = namespace(values, problem.offsets)
    finite = xp.isfinite(values) & (problem.offsets == 0)
    if xp is np and finite.all():
        return values, finite, Status.OK
    holds = (values == problem.offsets) | (signs == xp.where(problem.offsets > values, 1, -1))
    status = xp.where((finite | holds).all(), Status.OK.value, Status.INFEASIBLE.value)
    return (
        xp.where(finite, values, 0.0),
        finite,
        worst(status, xp.where(xp.isnan(values).any(), Status.INVALID.value, 0)),
    )


def _blank_unless_ok(status: Array, curve: Curve) -> Curve:
    if not traced(status) and status == Status.OK:
        return curve
    return replace(
        curve, **{name: nan_unless_ok(status, getattr(curve, name)) for name in ("mass", "hazard", "levels")}
    )
