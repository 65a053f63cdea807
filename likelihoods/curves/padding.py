"""Whether a user's function would be changed by spare points.

Traced data have them, and how many is not known while tracing, so they cannot be cut off. Other data are given them so
as to share compiled code. The function is tried on made-up samples of every scale of time, with and without them.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial, reduce
from hashlib import blake2b
from operator import or_
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from likelihoods.arrays import Array, Flag, Number, as_floats, namespace, pytree, tail_sums, traced
from likelihoods.curves.curve import Curve
from likelihoods.curves.estimators import product_limit
from likelihoods.data.observations import CensoredData
from likelihoods.data.tables import EventTable
from likelihoods.data.ties import latest_tie
from likelihoods.programs import Program, bounded_jit
from likelihoods.status import Status, StatusCode, require

TRIALS, POINTS = 128, 24


@pytree
class Vetted(Curve):
    """A curve whose spare points are known not to matter, or are being tried, so that nothing need check them."""


class Trial(NamedTuple):
    """A made-up sample, which also has causes."""

    table: EventTable
    curve: Curve

    def curve_like(self, real: Curve) -> Curve:
        return replace(self.curve, cause=None if real.cause is None else self.curve.cause, coef=real.coef)


class Spare(NamedTuple):
    """Something about the two kinds of spare point."""

    trailing: Flag
    """Those that follow all the real ones, within follow-up."""
    scattered: Flag
    """The rest, which only events of weight zero make."""


def require_unchanged(
    name: str,
    function: Callable[[Sequence[Trial]], Array],
    points: Sequence[tuple[EventTable | Curve, Array]],
    certain: bool = False,
) -> StatusCode:
    """Refuse a `function` of one trial for each of `points` if it notices spare ones of a kind that they have.

    Each of `points` comes with which are real. If it is `certain` that some are spare, even traced ones raise.
    """
    kinds = [_kinds(*each) for each in points]
    present = Spare(*(reduce(or_, each) for each in zip(*kinds, strict=True)))
    if not traced(present) and not any(present):
        return Status.OK
    noticed = _noticed(function, len(points))
    if not any(noticed):
        return Status.OK
    changed = (present.trailing & noticed.trailing) | (present.scattered & noticed.scattered)
    return require(False if certain and noticed.trailing else ~changed, Status.INVALID, partial(_changed, name))


def refuse_if_noticed(name: str, function: Callable[[Sequence[Trial]], Array], samples: int) -> None:
    """`require_unchanged` where there will be spare points of both kinds, as in traced resamples."""
    require(not any(_noticed(function, samples)), Status.INVALID, partial(_changed, name))


def ignores_trailing(
    function: Callable[[Sequence[Curve]], Array], curves: Sequence[Curve], program: Program, constants: list[Array]
) -> bool:
    """Whether `function` is the same for any curves as for those curves padded to the lengths of `curves`.

    The answer is remembered for its `program` and `constants` on `curves`, which say what it now computes.
    """
    known = _verdict(program, *(blake2b(np.asarray(each).tobytes()).digest() for each in constants))

    def with_and_without(trials: Sequence[Trial]) -> Array:
        values = []
        for own in (trials[: len(curves)], trials[len(curves) :]):
            bare = [Vetted(**vars(each)) for each in map(Trial.curve_like, own, curves)]
            padded = [_lengthened(each, len(real.time)) for each, real in zip(bare, curves, strict=True)]
            values += [function(bare), function(padded)]
        return jnp.stack(values)

    if not known:
        # With only two points, a function of the first few meets spare ones too.
        trials = [_trials(sample, None, points) for points in (POINTS, 2) for sample in range(len(curves))]
        values = _tried(with_and_without, trials)
        if values is None:
            known.append(False)
        else:
            bare, padded = np.moveaxis(values.reshape(TRIALS, 2, 2, -1), 2, 0)
            known.append(np.isfinite(bare[:, 0]).all(axis=1).any() and _agree(padded, bare))
    return known[0]


@lru_cache(maxsize=256)
def _verdict(program: Program, *digests: bytes) -> list[bool]:
    """A place for the answer, which keeps neither the function nor its data alive."""
    return []


def _lengthened(curve: Curve, length: int) -> Curve:
    def extended(values: Array, spare: Number = 0.0) -> Array:
        return jnp.concatenate([values, jnp.full(length - len(curve.time), spare)])

    time, levels = extended(curve.time, curve.last_time), extended(curve.levels, curve.leftover)
    cause = None if curve.cause is None else extended(curve.cause)
    return replace(
        curve, time=time, mass=extended(curve.mass), hazard=extended(curve.hazard), levels=levels, cause=cause
    )


def _agree(padded: np.ndarray, bare: np.ndarray) -> bool:
    slack = np.finfo(bare.dtype).eps ** 0.6
    return np.allclose(padded, bare, rtol=slack * 10, atol=slack / 100, equal_nan=True)


def _changed(name: str) -> str:
    return (
        f"{name} would be changed by the padding of traced data, whose spare points have no events, mass or hazard: "
        "make the data outside the transformation, or trace only their weights and keep those positive, or write "
        "it so that such points count for nothing, as they do in `curve.survival(t)` and in sums over the masses"
    )


def surely_padded(data: CensoredData) -> bool:
    """Whether the event table has a point for each row, though not every row need be an event."""
    shaped_by_tracing = data.padded and traced(data.time > 0, data.event)
    return shaped_by_tracing and (traced(data.event) or not np.all(data.event))


def _kinds(points: EventTable | Curve, real: Array) -> Spare:
    xp = namespace(points.time, points.last_time, real)
    trailing = (tail_sums(xp.asarray(real, int)) == 0) & (points.time <= latest_tie(points.last_time))
    return Spare(trailing.any(), (~real & ~trailing).any())


def _noticed(function: Callable[[Sequence[Trial]], Array], samples: int) -> Spare:
    """Which kinds of spare point change `function`. One that cannot be tried is taken to notice both."""
    bare, trailing, scattered = (
        _tried(function, [_trials(sample, kind) for sample in range(samples)]) for kind in (None, *Spare._fields)
    )
    if bare is None:
        return Spare(np.True_, np.True_)
    telling = np.isfinite(bare).all(axis=1)
    # Where no mass is left over, a function of what is left may be all round-off.
    open_ended = telling & _trials(0, None).table.open_ended
    telling = open_ended if open_ended.any() else telling

    def differs(padded: np.ndarray | None) -> bool:
        if padded is None or padded.shape != bare.shape or not telling.any():
            return True
        return not _agree(padded[telling], bare[telling])

    return Spare(np.bool_(differs(trailing)), np.bool_(differs(scattered)))


def _tried(function: Callable[[Sequence[Trial]], Array], trials: list[Trial]) -> np.ndarray | None:
    """The values in each trial, or `None` if `function` does not take that number of points."""
    try:
        first = jax.tree.map(lambda leaf: leaf[0], trials)
        program, constants, _ = Program.trace(lambda each: as_floats(function(each)), first, differentiated=False)
    except (TypeError, ValueError, IndexError):
        return None
    with jax.core.eval_context():
        known = [None if traced(each) else each for each in constants]
        sizes = np.random.default_rng(0).uniform(size=(TRIALS, len(known)))
        sizes *= np.where(np.arange(TRIALS) % 8 < 4, 1, trials[0].table.last_time)[:, None]
        return np.asarray(_run(program, known, sizes, trials))


@partial(bounded_jit, xla_backend_optimization_level=0)
def _run(program: Program, known: list[Array | None], sizes: Array, trials: list[Trial]) -> Array:
    def made_up(like: Any, size: Array) -> Array:
        """Numbers in place of traced ones that the function refers to."""
        if not jnp.issubdtype(like.dtype, jnp.floating):
            return jnp.ones(like.shape, like.dtype)
        return (size * jnp.linspace(0.5, 1, like.size).reshape(like.shape)).astype(like.dtype)

    def one(arguments: tuple[Array, list[Trial]]) -> Array:
        variables, (own, trial) = program.jaxpr.constvars, arguments
        constants = [made_up(variables[i].aval, own[i]) if each is None else each for i, each in enumerate(known)]
        return program(constants, trial)[0].ravel()

    return jax.lax.map(one, (sizes, trials))


@cache
def _trials(sample: int, kind: str | None, points: int = POINTS) -> Trial:
    """A batch of samples, with spare points of that `kind`. Samples differ, so that nothing cancels between them."""
    rng, trials = np.random.default_rng(sample), []
    # Each spare point is at a fraction of follow-up, from 0 to 1.
    fractions = {
        None: [],
        "trailing": [0.97] + [1.0] * (sample + 1),
        "scattered": [0.005, 0.3, 0.7] + [1.1] * (sample + 1),
    }
    for index, scale in enumerate(np.geomspace(1e-3, 1e12, TRIALS)):
        open_ended, start = index % 2 == 0, -scale * (index % 4 == 3 or index % 8 == 2)
        own = np.append(rng.uniform(0.01, 0.95, points - 1), 0.95 if open_ended else 1.0)
        spare = np.maximum(fractions[kind], own[-1] * (kind == "trailing"))
        fraction, events = np.r_[own, spare], np.r_[rng.uniform(1, 2, points), 0 * spare]
        order = fraction.argsort(kind="stable")
        fraction, events = fraction[order], events[order]
        at_risk = tail_sums(events) + 3.0 * (open_ended & (fraction < 1))
        table = EventTable(start + (scale - start) * fraction, at_risk, events, scale, np.bool_(open_ended))
        cause = np.where(order < points, order % 4 + 1.0, 1.0 * (kind == "scattered"))
        trials.append(Trial(table, replace(product_limit(table), cause=cause)))
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trials)
