"""Conjugate gradients, for an information that is known only by its products."""

from collections.abc import Callable
from typing import NamedTuple

from likelihoods.arrays import Array, Number, select, while_loop

MAX_STEPS = 500


class _Search(NamedTuple):
    solution: Array
    direction: Array
    approximate: Array
    """The preconditioner's matrix times `direction`, which so needs no product with that matrix."""
    residual: Array
    square: Array
    """The residual's squared norm, in the metric of the preconditioner."""
    steps: Array | int


def conjugate_gradients(
    precondition: Callable[[Array], tuple[Array, Array]],
    product: Callable[[Array, Array], Array],
    rhs: Array,
    tolerance: Callable[[Array], Number],
) -> Array:
    """Solve information × step = rhs by projected conjugate gradients, among steps that keep some constraints' values.

    `precondition` solves that approximately, and also returns the right-hand side less the constraints' part of it.
    `product` multiplies a direction by the information, given its product with the preconditioner's matrix.
    `tolerance` gives the relative error to aim for from the first residual's squared norm.
    """

    def iterate(state: _Search) -> _Search:
        image = product(state.direction, state.approximate)
        curvature = state.direction @ image
        # Where the problem is not concave, go uphill once more and stop.
        length = select(curvature > 0, state.square / curvature, 1.0)
        preconditioned, residual = precondition(state.residual - length * image)
        square = select(curvature > 0, preconditioned @ residual, 0.0)
        ratio = square / state.square
        return _Search(
            state.solution + length * state.direction,
            preconditioned + ratio * state.direction,
            residual + ratio * state.approximate,
            residual,
            square,
            state.steps + 1,
        )

    direction, residual = precondition(rhs)
    start = _Search(0 * direction, direction, residual, residual, direction @ residual, 0)
    enough = tolerance(start.square) ** 2 * abs(start.square)
    return while_loop(lambda state: (state.square > enough) & (state.steps < MAX_STEPS), iterate, start).solution
