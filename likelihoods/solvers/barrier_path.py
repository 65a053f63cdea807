"""The maximum when some entries of x may lie on their bounds, as the mass at a time with no event may.

Most maxima leave those entries where the estimate has them, so that face is solved first, and one pass checks the KKT
conditions. If they fail, pseudo-counts hold every entry off its bound, and fall tenfold at each stage. Entries that
belong on their bounds then fall with them. As soon as it is clear which those are, that face is solved and checked.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from likelihoods.arrays import Array, Flag, Number, cond, divide, namespace, select, when, while_loop
from likelihoods.parameterisations import Likelihood
from likelihoods.parameterisations.barrier import Barrier
from likelihoods.solvers.equations import Equations
from likelihoods.solvers.newton import INFEASIBLE, OK, UNCONVERGED, Effort, Iterate
from likelihoods.tolerances import LAST_STEP_FACE, OPTIMALITY, RANK, ROUND_OFF

REDUCTION = 0.1
MAX_STAGES, PATIENCE = 40, 6
"""After `PATIENCE` stages a face is tried even if an entry is in doubt, as one with no multiplier always is."""
ON_PATH, ON_FACE = Effort(100, 0.1), Effort(25, LAST_STEP_FACE)
ON_FIRST_FACE = Effort(10, LAST_STEP_FACE)
"""For the face of an estimate with `inactive_bounds`, where steps jam if one of those has to become active."""

Solve = Callable[[Likelihood, Number, Iterate, Effort], Iterate]
"""From a likelihood, a relaxation (the share of the way from the target to the interior), a start, and an effort."""


class _Path(NamedTuple):
    latest: Iterate
    """The answer, or the start of the next solve."""
    inside: Iterate
    """The last point on the path."""
    stages: Array
    on_face: Array
    """Whether the next solve is one with no pseudo-counts."""
    met: Array
    """Whether some face has met a curved target."""
    done: Array


def within_bounds(
    likelihood: Likelihood,
    equations: Equations,
    solve: Solve,
    accepts: Callable[[Iterate, Array], Array],
    start: Iterate,
    effort: Effort,
    total: Number = np.inf,
    curved_target: bool = False,
) -> Iterate:
    """What `solve` would give if the likelihood's `bounds` were no obstacle to it.

    `accepts` says whether a solve is the answer: one that ended `INFEASIBLE`, on a face or not, or one that is as
    likely as any can be. The first pseudo-counts add up to at most `total`. The way from a `curved_target` to the
    interior may leave the values that can be met, so once a face has met it, a stage that fails is only skipped.
    """
    if (bounds := likelihood.bounds) is None:
        return solve(likelihood, 0.0, start, effort)
    xp = namespace(start.x, likelihood.maximum, total)
    counts, on_path = bounds.multipliers * bounds.distance(bounds.interior), ON_PATH
    if likelihood.inactive_bounds:  # a stage may then run all the way to an edge or a pole
        effort, on_path = ON_FIRST_FACE, ON_PATH._replace(steps=effort.steps)
    elif not likelihood.concave:
        # With late entry a curve can collapse cheaply, unless the first counts are about as many as the real ones.
        counts = 300 * counts
    first_share = xp.minimum(1.0, divide(total, counts.sum()))

    def advance(path: _Path) -> _Path:
        latest, share = path.latest, first_share * REDUCTION ** (path.stages + 1) * ~path.on_face
        own = select(path.on_face, select(path.stages == 0, effort, ON_FACE), on_path)
        plain = latest.x is likelihood.maximum and not likelihood.inactive_bounds
        stage = likelihood if plain else barrier_at(likelihood, equations, latest, share * counts)
        # In a batch, a member that is done must not hold the others up.
        own = own._replace(steps=own.steps * ~path.done)
        solved = solve(stage, share, Iterate(stage.maximum, latest.multipliers, latest.basis), own)
        solved = solved._replace(steps=solved.steps + latest.steps)
        converged, infeasible = solved.status == OK, (solved.status == INFEASIBLE) & ~path.met
        done = cond(converged & path.on_face, lambda: _optimal(likelihood, equations, solved), lambda: np.False_)
        # Entries that all but tie can fail that check, or stall the steps, with nothing to gain.
        late = path.on_face & ~done & (path.stages >= PATIENCE) & (solved.status != INFEASIBLE)
        left = first_share * REDUCTION**path.stages * counts.sum()
        closed = when(late, lambda: _gap_closed(likelihood, equations, solved, path.inside, left), np.False_)
        solved = solved._replace(status=select(closed, OK, solved.status))
        done |= when(closed | infeasible, lambda: accepts(solved, path.on_face), np.False_)

        moved = converged & ~path.on_face
        ratio = divide(bounds.distance(solved.x), bounds.distance(path.inside.x))
        stages = path.stages + ~path.on_face
        identified = ~((ratio > 0.25) & (ratio < 0.75)).any() | (stages >= PATIENCE)
        inside = select(moved, solved, path.inside)._replace(steps=solved.steps)
        on_face = inside._replace(x=xp.where((bounds.side != 0) & (ratio < 0.5), bounds.at, solved.x))
        failed = select(path.met, (solved.status != OK) & (stages >= PATIENCE), solved.status == UNCONVERGED)
        stuck = ~done & ~path.on_face & (failed | (stages >= MAX_STAGES))
        met = path.met | (converged & path.on_face & curved_target)
        following = select(moved & identified, on_face, inside)._replace(status=UNCONVERGED)
        return _Path(select(done, solved, following), inside, stages, moved & identified, met, done | stuck)

    inside = start._replace(x=likelihood.maximum + first_share * (bounds.interior - likelihood.maximum))
    first = _Path(start, inside, xp.zeros((), int), xp.ones((), bool), xp.zeros((), bool), xp.zeros((), bool))
    return while_loop(lambda path: ~path.done, advance, first).latest


def barrier_at(likelihood: Likelihood, equations: Equations, point: Iterate, counts: Array) -> Likelihood:
    """The face of `point`, with those pseudo-counts."""
    if likelihood.bounds is None:
        return likelihood
    return Barrier.at(likelihood, point.x, counts, abs(point.multipliers) @ abs(equations.linearise(point.x)[1]))


def interior(likelihood: Likelihood) -> Likelihood:
    """`likelihood` with every entry free to leave its bound."""
    return likelihood if likelihood.bounds is None else likelihood.face(likelihood.bounds.interior)


def reaches_edge(likelihood: Likelihood, row: Array) -> Array:
    """Whether `row @ x` attains its supremum with a finite likelihood, by putting entries on their bounds."""
    assert likelihood.bounds is not None
    bounds, everywhere = likelihood.bounds, interior(likelihood)
    loss = everywhere.from_edge(row)
    losing = bounds.side * loss < -RANK * abs(loss).max()
    x = likelihood.face(namespace(losing).where(losing, bounds.at, bounds.interior)).maximum
    return at_supremum(likelihood, row, x) & _finite(likelihood, x)


def at_supremum(likelihood: Likelihood, row: Array, x: Array) -> Array:
    """Whether no x, on any face, makes `row @ x` larger."""
    everywhere = interior(likelihood)
    loss = everywhere.from_edge(row)
    return everywhere.supremum(loss) - loss @ x <= RANK * abs(loss).max()


def can_gain(likelihood: Likelihood, x: Array, gradient: Array, round_off: Array) -> Array:
    """Whether moving some entry of `x` off its bound would raise a function with that `gradient`."""
    assert likelihood.bounds is not None
    bounds = likelihood.bounds
    return ((bounds.side * likelihood.reduced(x, gradient) > round_off) & (bounds.distance(x) == 0)).any()


def _optimal(likelihood: Likelihood, equations: Equations, solved: Iterate) -> Flag:
    """Whether the maximum on a face meets the KKT conditions of the entries that the face fixes."""
    assert likelihood.bounds is not None
    jacobian = equations.linearise(solved.x)[1]
    gradient = likelihood.expand(solved.x).gradient
    round_off = OPTIMALITY * (likelihood.bounds.multipliers + abs(gradient))
    round_off += ROUND_OFF * abs(solved.multipliers) @ abs(jacobian)
    optimal = ~can_gain(likelihood, solved.x, gradient + solved.multipliers @ jacobian, round_off)
    return optimal & _finite(likelihood, solved.x) if likelihood.inactive_bounds else optimal


def _finite(likelihood: Likelihood, x: Array) -> Array:
    """Whether `x` has any likelihood, which it need not once inactive bounds have become active."""
    return abs(likelihood.terms(x).sum()) < np.inf


def _gap_closed(likelihood: Likelihood, equations: Equations, solved: Iterate, inside: Iterate, counts: Array) -> Array:
    """Whether `solved` is the maximum, by the duality gap from a point on the path with `counts` in all."""
    terms, moved = likelihood.terms(solved.x), equations.values(inside.x) - equations.values(solved.x)
    gap = (likelihood.terms(inside.x) - terms).sum() + inside.multipliers @ moved + counts
    scale = 1 + (likelihood.terms(likelihood.maximum) - terms).sum()
    return abs(gap) + counts < select(solved.status == OK, OPTIMALITY, RANK) * scale
