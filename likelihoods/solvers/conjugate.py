"""Conjugate gradients, for an information that is known only by its products."""

from collections.abc import Callable
from typing import NamedTuple

from likelihoods.arrays import Array, Number, select, while_loop

MAX_STEPS = 500


class _Search(NamedTuple):
    step: Array
    direction: Array
    pushed: Array
    """The preconditioner's matrix times `direction`, which so needs no product with that matrix."""
    residual: Array
    energy: Array
    steps: Array


def conjugate_gradients(
    respond: Callable[[Array], tuple[Array, Array]],
    product: Callable[[Array, Array], Array],
    force: Array,
    tolerance: Callable[[Array], Number],
) -> Array:
    """Solve information × step = force, among the steps that keep some constraints' values.

    `respond` is the preconditioner: it solves that with a stand-in, and also returns the part of the force that the
    constraints do not take up. `product` multiplies a direction by the information, given its product with the
    stand-in. `tolerance` gives the relative error to aim for from the first response's energy.
    """

    def iterate(state: _Search) -> _Search:
        image = product(state.direction, state.pushed)
        bending = state.direction @ image
        # Where the problem is not concave, go uphill once more and stop.
        length = select(bending > 0, state.energy / bending, 1.0)
        response, residual = respond(state.residual - length * image)
        energy = select(bending > 0, response @ residual, 0.0)
        carry = energy / state.energy
        return _Search(
            state.step + length * state.direction,
            response + carry * state.direction,
            residual + carry * state.pushed,
            residual,
            energy,
            state.steps + 1,
        )

    direction, residual = respond(force)
    start = _Search(0 * direction, direction, residual, residual, direction @ residual, 0)
    enough = tolerance(start.energy) ** 2 * abs(start.energy)
    return while_loop(lambda state: (state.energy > enough) & (state.steps < MAX_STEPS), iterate, start).step
