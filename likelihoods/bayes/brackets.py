"""The least and the most that a functional can be, on paths that are known only at the points of a grid."""

from collections.abc import Callable, Sequence
from itertools import product

import jax
import jax.numpy as jnp
import numpy as np

from likelihoods.arrays import Array, Number, append, namespace
from likelihoods.bayes.grid import Grid, hazards
from likelihoods.curves.curve import Coordinate, Curve
from likelihoods.data.ties import count_through, latest_tie
from likelihoods.functionals.base import ON_VALUES, Constant, Functional, Operation, Selection
from likelihoods.functionals.integrals import Integral
from likelihoods.functionals.integrands import Integrand, past_follow_up
from likelihoods.functionals.outliving import Outliving
from likelihoods.functionals.quantiles import Quantile
from likelihoods.remedies import Message, worded
from likelihoods.status import Status, UnidentifiedError, require
from likelihoods.tolerances import QUANTILE_LEVEL

Bracket = Callable[[Sequence[np.ndarray]], tuple[np.ndarray, np.ndarray]]
"""From draws on each sample's grid to the low and high values, with the draws along the last axis."""

FAR = 1e-12
"""The far tail starts where the mean survival has fallen by this factor since the last landmark."""


def named_times(functional: Functional, end: Number = np.inf) -> np.ndarray:
    """The times that `functional` names, with `inf` if it may look past them. A mean that stops by `end` names that."""
    match functional:
        case Selection():
            return named_times(functional.inner, end)
        case Constant():
            return np.zeros(0)
        case Operation():
            return np.r_[named_times(functional.first, end), named_times(functional.second, end)]
        case Integral() if not callable(functional.argument):
            return namespace(functional.argument).ravel(functional.argument)
        case Integral(coordinate=Coordinate.MASS) if end < np.inf and _constant_from(end, functional.argument):
            return np.array([end])
        case Quantile():
            return np.r_[functional.origin, np.inf]
        case Outliving():
            return np.ravel(functional.tau)
    return np.array([np.inf])


def _constant_from(end: Number, g: Integrand) -> bool:
    none = np.empty(0)
    try:
        past_follow_up(g, Curve(none, none, none, np.ones(1), np.array(end), np.False_))
    except UnidentifiedError:
        return False
    return True


def bracket_for(functional: Functional, grids: Sequence[Grid]) -> Bracket:
    match functional:
        case Selection():
            inner = bracket_for(functional.inner, [grids[index] for index in functional.samples])
            return lambda paths: inner([paths[index] for index in functional.samples])
        case Constant():
            return lambda _: (functional.value[..., None],) * 2
        case Operation():
            return _pair(functional, grids)
        case Integral():
            return _integral(functional, grids[0])
        case Quantile():
            return _quantile(functional, grids[0])
        case Outliving():
            return _outliving(functional, *grids)
    return _any_function(functional, grids)


def _extremes(corners: Sequence[Array] | Array) -> tuple[np.ndarray, np.ndarray]:
    return np.min(corners, axis=0), np.max(corners, axis=0)


def _pair(pair: Operation, grids: Sequence[Grid]) -> Bracket:
    first, second = bracket_for(pair.first, grids), bracket_for(pair.second, grids)
    combine = ON_VALUES[pair.symbol]

    def bracket(paths: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        left, right = first(paths), second(paths)
        require(
            pair.symbol != "/" or ((right[0] != 0) | (right[1] != 0)).all(),
            Status.UNIDENTIFIED,
            lambda: f"{pair!r} is not defined: its denominator is zero, or underflows, in some posterior draws",
        )
        with np.errstate(all="ignore"):
            return _extremes([combine(a, b) for a, b in product(left, right)])

    return bracket


def _integral(integral: Integral, grid: Grid) -> Bracket:
    # The weights depend on the times alone. Their own refusals are about follow-up, which posteriors outlast.
    nothing = np.zeros(len(grid.mean))
    ends = (
        Curve(time, nothing[1:], nothing[1:], nothing, grid.late[-1], np.False_) for time in (grid.early, grid.late)
    )
    least, most = _extremes([integral.weigh(integral.argument, curve)[0] for curve in ends])
    _check_tail(integral, most, grid)
    size = np.maximum(abs(least), abs(most))
    used = np.atleast_2d(size).any(axis=0)

    def bracket(paths: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        (levels,) = paths
        if integral.coordinate is Coordinate.MASS:
            mass = -np.diff(levels, append=0.0).T
            return least @ mass, most @ mass
        if integral.coordinate is Coordinate.HAZARD:
            hazard, unseen = hazards(levels).T, grid.unseen_hazard(levels).T
            return least @ hazard + least.clip(max=0) @ unseen, most @ hazard + most.clip(min=0) @ unseen
        before, after = levels[:, :-1][:, used].T, levels[:, 1:][:, used].T
        require(
            after.all(),
            Status.UNIDENTIFIED,
            lambda: (
                f"{integral!r} has no finite posterior: some draws of S are zero, or underflow, where g is not "
                "zero. Use a g that is zero past the last follow-up time"
            ),
        )
        logs = np.log(after / before)
        return most[..., used] @ logs, least[..., used] @ logs

    return bracket


def _check_tail(integral: Integral, rows: np.ndarray, grid: Grid) -> None:
    """Refuse an integral whose mean gains from the far tail, which is too rare for any draw to show."""
    if integral.coordinate is Coordinate.MASS:
        terms = abs(np.diff(rows)) * grid.mean[1:]  # by parts, so that a g that has levelled off adds nothing
    else:
        terms = abs(rows) * grid.mean_hazard
    far = grid.mean[1:] < FAR * grid.mean[grid.tail]
    far[-10:] |= not grid.closed
    require(
        ((terms * far)[..., grid.tail :].sum(-1) <= 1e-3 * terms[..., grid.tail :].sum(-1)).all(),
        Status.UNIDENTIFIED,
        lambda: worded(
            f"the posterior mean of {integral!r} does not exist, or rests on the prior's far tail: use ",
            Message.of("`restricted_mean(tau)`, `cumulative_hazard_at(t)`, a g that stops", "--restricted-mean"),
            ", or a prior with a lighter tail",
        ),
    )


def _quantile(quantile: Quantile, grid: Grid) -> Bracket:
    start = 0 if quantile.age is None else count_through(grid.late, quantile.age)
    early, late = (append(time, np.inf) - quantile.origin for time in (grid.early, grid.late))

    def bracket(paths: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        (levels,) = paths
        alive = levels[:, start, None]
        require(alive.all(), Status.UNIDENTIFIED, lambda: f"in some draws nobody survives past the age {quantile.age}")
        cell = (levels[:, 1:] > (1 - quantile.q) * alive * (1 + QUANTILE_LEVEL)).sum(axis=1)
        return early[cell], late[cell]

    return bracket


def _outliving(outliving: Outliving, first: Grid, second: Grid) -> Bracket:
    counted = second.late <= latest_tie(outliving.tau)
    worst, best = count_through(first.early, second.late), count_through(first.late, second.early)

    def bracket(paths: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        mass = -np.diff(paths[1]) * counted
        return (paths[0][:, worst] * mass).sum(axis=1), (paths[0][:, best] * mass).sum(axis=1)

    return bracket


def _any_function(functional: Functional, grids: Sequence[Grid]) -> Bracket:
    """Its values when each curve drops as early or as late as it can. They bound it if it is monotone in each."""

    @jax.jit
    @jax.vmap
    def corners(paths: list[tuple[Array, Array, Array]]) -> Array:
        choices = (
            (grid.curve(grid.early, levels, most), grid.curve(grid.late, levels, least))
            for grid, (levels, least, most) in zip(grids, paths, strict=True)
        )
        return jnp.stack([functional.evaluate(curves) for curves in product(*choices)])

    def bracket(paths: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        with_hazards = [
            (levels, least := hazards(levels), least + grid.unseen_hazard(levels))
            for grid, levels in zip(grids, paths, strict=True)
        ]
        return _extremes(np.moveaxis(np.asarray(corners(with_hazards)), 0, -1))

    return bracket
