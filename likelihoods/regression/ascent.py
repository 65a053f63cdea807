"""Newton's method for a smooth log likelihood with a few parameters, each on a scale of about one."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from likelihoods.arrays import Array, cond, namespace, select, while_loop
from likelihoods.solvers.dense import inverse_root
from likelihoods.status import Status, require, worst

MAX_STEPS = 200
LAST_STEP = 1e-8
"""A step this small is the last, and the information is not worth another look."""
NOISE = 1e-6
"""Steps this small that no longer shrink are round-off."""
FLAT = 1e-11
"""Steps that do not shrink, and would gain less than this share of the log likelihood, are on their way to infinity."""
LONGEST = 5.0
LEAP = 1e4
"""The number of such steps after which a slope that an outlier was hiding shows in the value."""
COLLAPSE = 1e-4
"""A step that leaves less than this share of some curvature has overshot, to where the derivatives are round-off."""

_DONE, _GOING, _ENDLESS = Status.OK.value, Status.UNCONVERGED.value, Status.UNIDENTIFIED.value


class Point(NamedTuple):
    """A log likelihood to second order."""

    value: Array
    gradient: Array
    information: Array


class Model(Protocol):
    def expand(self, parameters: Array) -> Point: ...


class Ascent(NamedTuple):
    parameters: Array
    point: Point
    step: Array
    """The next one, which points to infinity if that is where the maximum is."""
    steps: Array
    status: Array
    """`UNIDENTIFIED` if there is no maximum."""


class _Search(NamedTuple):
    ascent: Ascent
    size: Array
    """That of the whole Newton step."""
    leaping: Array


def ascend(model: Model, start: Array, point: Point | None = None, *, concave: bool = False) -> Ascent:
    """The maximum from `start`, whose expansion is `point` if that is known.

    Before a `concave` likelihood is said to have none, it is followed further and then tried far ahead.
    """

    def plan(parameters: Array, point: Point, steps: Array, previous: Array) -> _Search:
        step, definite = _newton_step(point)
        length, reach = abs(step), abs(parameters)
        size = 10 * (length / (10 + reach)).max(initial=0)
        stalled = size > previous / 2
        curved = point.information.diagonal().all()
        done = definite & curved & ((size < LAST_STEP) | (stalled & (size < NOISE)))
        flat = (step @ point.gradient < negligible(point)) & ((stalled & (size >= NOISE)) | ~curved)
        status = _GOING if concave else select(flat, _ENDLESS, _GOING)
        cut = 1 / (length / (LONGEST + reach.max(initial=0))).max(initial=1)
        step *= select(flat, LEAP, cut) if concave else cut
        return _Search(Ascent(parameters, point, step, steps, select(done, _DONE, status)), size, flat)

    def negligible(point: Point) -> Array:
        return FLAT / (100 if concave else 1) * (floor + abs(point.value))

    def advance(search: _Search) -> _Search:
        parameters, before, step, steps, status = search.ascent
        after = model.expand(parameters + step)
        better = select(
            search.leaping, after.value - before.value > 100 * negligible(before), _better(before, after, step)
        )
        status = select(search.leaping, _ENDLESS, status)
        shorter = Ascent(parameters, before, step / select(search.leaping, LEAP, 2.0), steps + 1, status)
        return select(better, plan(parameters + step, after, steps + 1, search.size), _Search(shorter, *search[1:]))

    def unfinished(search: _Search) -> Array:
        return (search.ascent.status == _GOING) & (search.ascent.steps < MAX_STEPS) & (search.size == search.size)

    with np.errstate(all="ignore"):
        point = model.expand(start) if point is None else point
        # A log likelihood may tend to zero, and small weights make everything small.
        floor = namespace(point.information).minimum(1, abs(point.information).max(initial=0))
        found = while_loop(unfinished, advance, plan(start, point, 0, np.inf)).ascent
        return found._replace(parameters=found.parameters + found.step * (found.status == Status.OK))


def _better(before: Point, after: Point, step: Array) -> Array:
    gain, size = after.value - before.value, abs(before.value)

    def levelling() -> Array:
        """Close to the top, the slope has more digits than the value."""
        return (abs(step @ after.gradient) < step @ before.gradient / 2) & (gain > -1e-9 * size)

    curved = (abs(after.information.diagonal()) >= COLLAPSE * abs(before.information.diagonal())).all()
    finite = namespace(gain).isfinite(after.value + after.information.sum())
    return cond(gain >= -1e-13 * size, lambda: np.True_, levelling) & curved & finite


def _newton_step(point: Point) -> tuple[Array, Array]:
    """The step, and whether the information is definite. If it is not, a ridge makes it so."""
    xp, information = namespace(*point), point.information

    def indefinite(state: tuple[Array, Array]) -> Array:
        return ~xp.isfinite(state[1].sum()) & (state[0] < 1e300)

    def stiffen(state: tuple[Array, Array]) -> tuple[Array, Array]:
        ridge = xp.maximum(4 * state[0], 1e-6 * abs(information).max(initial=0) + 1e-300)
        return ridge, _whitening(information + ridge * np.eye(len(information)))

    ridge, whitening = while_loop(indefinite, stiffen, (np.float64(0), _whitening(information)))
    return (whitening @ point.gradient) @ whitening, ridge == 0


def _whitening(information: Array) -> Array:
    return inverse_root(information).reshape(information.shape)


def covariance_at(point: Point) -> Array:
    """The inverse of the information."""
    whitening = _whitening(point.information)
    return whitening.T @ whitening


def reached(ascent: Ascent, names: Sequence[str], cause: str) -> Array:
    """The status of `ascent`. If it has no maximum, the error has the `names` that run away, and the usual `cause`."""

    def message() -> str:
        size = abs(ascent.step)
        running = " and ".join(repr(name) for name, own in zip(names, size, strict=True) if own > 0.05 * size.max())
        return f"the likelihood has no maximum: it is monotone in {running}, so the estimate is infinite. {cause}"

    def failure() -> str:
        furthest = names[abs(ascent.parameters).argmax()]
        return (
            f"Newton's method did not converge, and went furthest in {furthest!r}: "
            "the likelihood may be monotone in a combination of nearly collinear columns"
        )

    return worst(
        require(ascent.status != Status.UNIDENTIFIED, Status.UNIDENTIFIED, message),
        require(ascent.status != Status.UNCONVERGED, Status.UNCONVERGED, failure),
    )
