"""Random numbers from a JAX key, drawn by NumPy: JAX's samplers are slow on a CPU, and compile for each shape."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import jax
import numpy as np
from typing_extensions import TypeAliasType

from likelihoods.arrays import Array, as_floats, traced

Key = TypeAliasType("Key", jax.Array | Array | int)
"""A JAX key, or a whole number that stands for one."""

MAX_COUNT = 100_000_000


def as_key(key: Any) -> Array:
    return jax.random.key(int(key)) if isinstance(key, Integral) and not isinstance(key, bool) else key


def seed_of(key: Any) -> Array:
    """The bits of one JAX key."""
    try:
        seed = jax.random.key_data(as_key(key))
    except TypeError:
        raise ValueError(f"key must be a JAX key or a whole number, such as 0, not {key!r}") from None
    if seed.ndim != 1:
        raise ValueError(f"key must be one JAX key, but it is an array of shape {seed.shape[:-1]}")
    return seed


def check_count(name: str, count: Any) -> int:
    if not isinstance(count, Integral) or count < 1:
        raise ValueError(f"{name} must be a positive whole number, not {count!r}")
    if int(count) > MAX_COUNT:
        raise ValueError(f"{name} = {count:,} is past the limit of {MAX_COUNT:,}")
    return int(count)


def generator(seed: Array, stream: int = 0) -> np.random.Generator:
    """One of the independent streams of a concrete `seed`."""
    return np.random.default_rng([*np.asarray(seed), stream])


def draw_on_host(draw: Callable[..., np.ndarray], shape: tuple[int, ...], seed: Array, *arrays: Array) -> Array:
    """`draw(seed, *arrays)`, which gives floats of that `shape`, with the same result whether traced or not."""

    def call(seed: Array, *arrays: Array) -> np.ndarray:
        return as_floats(draw(seed, *map(np.asarray, arrays)))

    if not traced(seed, arrays):
        return call(seed, *arrays)
    return jax.pure_callback(call, jax.ShapeDtypeStruct(shape, float), seed, *arrays, vmap_method="sequential")
