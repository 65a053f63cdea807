"""Random samples under each censoring scheme."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from likelihoods.arrays import Array, ArrayLike, UserFunction, as_floats, check_size, namespace, while_loop
from likelihoods.data.causes import CompetingData, competing_risks
from likelihoods.data.intervals import IntervalData, interval_censored
from likelihoods.data.observations import CensoredData, censored
from likelihoods.randomness import Key, as_key, check_count, seed_of
from likelihoods.status import Status, require

Times = UserFunction | ArrayLike
"""A sampler that takes a key and a shape, as `jax.random.exponential` does; or fixed times."""

MAX_REDRAWS = 1000


def draw_censored(
    key: Key, size: int, lifetime: Times, censoring: Times = np.inf, *, entry: Times | None = None
) -> CensoredData:
    """`size` right-censored rows. Times come from a sampler such as `jax.random.exponential`, or are fixed.

    With `entry`, those who do not live to enter are replaced, and `censoring` counts from entry.

    >>> import jax
    >>> data = draw_censored(jax.random.key(0), 100, jax.random.exponential, censoring=2.0)
    >>> len(data.time), float(data.time.max())
    (100, 2.0)
    """
    lifetimes, starts, key = _entrants(key, size, [lifetime], entry)
    end = _from_entry(_draw("censoring", censoring, key, (size,)), starts)
    return censored(namespace(lifetimes, end).minimum(lifetimes[0], end), lifetimes[0] <= end, entry=starts)


def draw_competing_risks(
    key: Key, size: int, lifetimes: Sequence[Times], censoring: Times = np.inf, *, entry: Times | None = None
) -> CompetingData:
    """`size` rows, each of which ends at the first of independent `lifetimes`, one for each cause, or is censored.

    >>> import jax
    >>> draw_competing_risks(jax.random.key(0), 100, [jax.random.exponential, jax.random.uniform])
    CompetingData(rows=100, events=100)
    """
    if not isinstance(lifetimes, list | tuple) or not lifetimes:
        raise ValueError("lifetimes must be a list of samplers, one for each cause")
    latent, starts, key = _entrants(key, size, lifetimes, entry)
    life, end = latent.min(axis=0), _from_entry(_draw("censoring", censoring, key, (size,)), starts)
    cause = (latent.argmin(axis=0) + 1) * (life <= end)
    return competing_risks(namespace(life, end).minimum(life, end), cause, entry=starts)


def draw_interval_censored(
    key: Key, size: int, lifetime: Times, gap: Times, visits: int = 1, *, exact: float = 0.0, entry: Times | None = None
) -> IntervalData:
    """`size` rows that are seen at `visits` times, which follow time zero or entry at independent gaps.

    One visit gives current-status data. An event before the last visit is exact with the chance `exact`.

    >>> import jax
    >>> draw_interval_censored(jax.random.key(0), 100, jax.random.exponential, gap=0.5, visits=4).event_times
    array([0.5, 1. , 1.5, 2. ])
    """
    (life,), starts, key = _entrants(key, size, [lifetime], entry)
    for_gaps, for_exact = jax.random.split(key)
    times = _from_entry(_draw("gap", gap, for_gaps, (check_count("visits", visits), size)).cumsum(axis=0), starts)
    known = (_draw("exact", jax.random.uniform, for_exact, (size,)) < exact) & (life <= times[-1])
    return _between(life, times, known, starts)


def draw_doubly_censored(key: Key, size: int, lifetime: Times, start: Times, length: Times) -> IntervalData:
    """`size` rows that are watched from `start` for a `length` of time: exact within that, and censored outside it.

    >>> import jax
    >>> data = draw_doubly_censored(jax.random.key(0), 100, jax.random.exponential, start=0.5, length=1.0)
    >>> float(data.right.min()), float(data.left.max())
    (0.5, 1.5)
    """
    (life,), _, key = _entrants(key, size, [lifetime], None)
    for_start, for_length = jax.random.split(key)
    opens = _draw("start", start, for_start, (size,))
    closes = opens + _draw("length", length, for_length, (size,))
    return _between(life, namespace(opens, closes).stack([opens, closes]), (opens < life) & (life <= closes), None)


def _between(life: Array, visits: Array, known: Array, entry: Array | None) -> IntervalData:
    """Each lifetime where it is `known`, and otherwise the visits on each side of it. Lifetimes start at zero."""
    xp, before = namespace(life, visits, known), visits < life
    left = xp.where(before, visits, 0.0 if entry is None else entry).max(axis=0)
    right = xp.where(before, np.inf, visits).min(axis=0)
    return interval_censored(xp.where(known, life, left), xp.where(known, life, right), entry=entry)


def _entrants(key: Key, size: int, samplers: Sequence[Times], entry: Times | None) -> tuple[Array, Array | None, Array]:
    """A row of lifetimes for each sampler and the entries, of subjects who live to enter; and a fresh key."""
    seed_of(key)
    shape, (key, fresh) = (check_count("size", size),), jax.random.split(as_key(key))

    def draw(attempt: int) -> Array:
        """The entries, if there are any, and then the lifetimes."""
        keys = jax.random.split(jax.random.fold_in(key, attempt), len(samplers) + 1)
        rows = [_draw("lifetime", sampler, keys[index], shape) for index, sampler in enumerate(samplers)]
        rows = rows if entry is None else [_draw("entry", entry, keys[-1], shape), *rows]
        return namespace(*rows).stack(rows)

    def missed(rows: Array) -> Array:
        return rows[1:].min(axis=0) <= rows[0]

    def redraw(state: tuple[Array, int]) -> tuple[Array, int]:
        rows, others = state[0], draw(state[1])
        return namespace(rows, others).where(missed(rows), others, rows), state[1] + 1

    if entry is None:
        return draw(0), None, fresh
    rows, _ = while_loop(lambda state: missed(state[0]).any() & (state[1] < MAX_REDRAWS), redraw, (draw(0), 1))
    require(~missed(rows).any(), Status.INVALID, lambda: f"some subjects did not live to enter in {MAX_REDRAWS} draws")
    return rows[1:], rows[0], fresh


def _from_entry(time: Array, entry: Array | None) -> Array:
    return time if entry is None else entry + time


def _draw(name: str, sampler: Any, key: Key, shape: tuple[int, ...]) -> Array:
    check_size(f"a draw of {name}", *shape)
    try:
        values = as_floats(sampler(key, shape) if callable(sampler) else sampler)
    except TypeError as error:
        raise ValueError(
            f"{name} must be fixed times or a function of a key and a shape, "
            "such as `lambda key, shape: jax.random.gamma(key, 2.0, shape)`"
        ) from error
    if values.shape not in ([shape] if callable(sampler) else [(), shape[-1:], shape]):
        raise ValueError(f"{name} must give the shape {shape} that it is asked for, or be fixed, not {values.shape}")
    return namespace(values).broadcast_to(values, shape)
