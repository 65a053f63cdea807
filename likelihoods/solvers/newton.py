"""Newton's method for the maximum of a chart's likelihood under equality constraints."""

from typing import NamedTuple

import numpy as np

from likelihoods.arrays import Array, cond, namespace, select, while_loop
from likelihoods.charts import Chart
from likelihoods.solvers.equations import Equations, LinearEquations
from likelihoods.solvers.goals import Level, Target
from likelihoods.solvers.system import System
from likelihoods.status import Status

MAX_STEPS = 500
TO_BOUNDARY = 0.9
"""The most that one step may take of the distance to the boundary."""
STAGE_DOWN, STAGE_UP = 0.8, 4.0
"""The most that one stage towards a curved constraint may shrink or stretch a distance to the boundary."""
LAST_STEP_LINEAR, LAST_STEP_CURVED = 3e-5, 1e-7
"""A relative step this small is the last, since it leaves an error of about its square."""

OK, INFEASIBLE, UNCONVERGED = Status.OK.value, Status.INFEASIBLE.value, Status.UNCONVERGED.value


class Iterate(NamedTuple):
    x: Array
    multipliers: Array
    """Those of the Lagrangian ℓ + λ·(values − targets), or the proof that a problem is infeasible."""
    basis: Array
    """The combinations of the constraints that are imposed; see `System`."""
    steps: Array = 0
    status: Array = UNCONVERGED


def newton(chart: Chart, equations: Equations, goal: Target | Level, start: Iterate) -> Iterate:
    """Iterate until the maximum, a proof that there is none, or `MAX_STEPS`."""

    def unfinished(state: Iterate) -> Array:
        return (state.status == UNCONVERGED) & (state.steps < MAX_STEPS)

    return while_loop(unfinished, lambda state: _advance(chart, equations, goal, state), start)


def _advance(chart: Chart, equations: Equations, goal: Target | Level, state: Iterate) -> Iterate:
    x, linear = state.x, isinstance(equations, LinearEquations)
    here = System.at(chart, equations, x, state.multipliers, state.basis)
    shift = goal.shift(chart, here)
    if not linear:
        # Curvature comes from the multipliers, which mean something only near a solution. So go in stages.
        asked = chart.strain(x, here.move(shift))
        shift = shift / namespace(asked).maximum(-asked / STAGE_DOWN, asked / STAGE_UP).max(initial=1)
    step, change = here.step(shift, equations.curvature(x, state.multipliers), 1e-6)
    # Where the likelihood is flat, a small step with a large change is a difference that has lost its digits.
    settled = change @ change < 1
    change = change @ here.basis

    strain = chart.strain(x, step)
    shrink = -strain.min(initial=0)
    size = abs(strain).max(initial=0)
    status = select(settled & (size < (LAST_STEP_LINEAR if linear else LAST_STEP_CURVED)), OK, UNCONVERGED)
    steps = select(size < np.inf, state.steps + 1, MAX_STEPS)

    def taking(step: Array, change: Array) -> Iterate:
        return Iterate(x + step, state.multipliers + change, here.basis, steps, status)

    def with_care() -> Iterate:
        length = TO_BOUNDARY / namespace(shrink).maximum(shrink, TO_BOUNDARY)
        if not linear:
            length = _backtrack(chart, equations, here, shift, step, length)
        refuted, proof = goal.refutation(chart, here, state.multipliers + change)
        return select(refuted, Iterate(x, proof, here.basis, steps, INFEASIBLE), taking(length * step, length * change))

    return cond(shrink > TO_BOUNDARY if linear else size > 0.01, with_care, lambda: taking(step, change))


def _backtrack(chart: Chart, equations: Equations, here: System, shift: Array, step: Array, length: Array) -> Array:
    """Halve `length` until the step improves the likelihood less an exact penalty for the constraints."""
    norm = namespace(step).linalg.norm
    before = chart.terms(here.x)
    price = 2 * (norm(here.work(here.gradient)) + norm(shift))

    def too_long(length: Array) -> Array:
        trial = here.x + length * step
        unmet = norm(shift - here.basis @ (equations.values(trial) - here.values))
        gain = (chart.terms(trial) - before).sum() + price * (norm(shift) - unmet)
        return ~(gain > 0) & (length > 1e-20)

    return while_loop(too_long, lambda length: length / 2, length)
