"""Conjugate gradients for the curvature that nonlinear constraints add to a Newton system."""

from collections.abc import Callable
from typing import NamedTuple

from likelihoods.arrays import Array, select, while_loop

MAX_STEPS = 200


class _Search(NamedTuple):
    step: Array
    direction: Array
    pushed: Array
    """The information times `direction`, which so needs no product with the information."""
    residual: Array
    energy: Array
    steps: Array


def curved_response(
    respond: Callable[[Array], tuple[Array, Array]], curvature: Callable[[Array], Array], force: Array, tolerance: float
) -> Array:
    """Solve (information − curvature) step = force, among the steps that keep the constraints' values.

    `respond` is the preconditioner: it solves that without the curvature, and also returns the part of the
    force that the constraints do not take up.
    """

    def iterate(state: _Search) -> _Search:
        image = state.pushed - curvature(state.direction)
        bending = state.direction @ image
        length = state.energy / bending
        response, residual = respond(state.residual - length * image)
        energy = response @ residual
        carry = energy / state.energy
        advanced = _Search(
            state.step + length * state.direction,
            response + carry * state.direction,
            residual + carry * state.pushed,
            residual,
            energy,
            state.steps + 1,
        )
        # Where the problem is not concave, go uphill once more and stop.
        stopped = state._replace(step=state.step + state.direction, energy=0 * energy)
        return select(bending > 0, advanced, stopped)

    direction, residual = respond(force)
    start = _Search(0 * direction, direction, residual, residual, direction @ residual, 0)
    enough = tolerance**2 * abs(start.energy)
    return while_loop(lambda state: (state.energy > enough) & (state.steps < MAX_STEPS), iterate, start).step
