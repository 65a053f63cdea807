"""One code path for concrete and traced arrays.

Compiling costs a thousand solves, and every data set has a new shape. So concrete input runs on
NumPy, and the same code runs on `jax.numpy` when a transformation is tracing it.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields
from datetime import timedelta
from functools import reduce
from operator import add, attrgetter
from typing import Any, TypeVar, dataclass_transform, overload

import jax
import jax.numpy as jnp
import jax.scipy.special
import numpy as np
import numpy.typing
import scipy.special
from jax import lax
from jax.core import Tracer
from typing_extensions import TypeAliasType

# Named aliases, which `help` prints by name.
Array = TypeAliasType("Array", np.ndarray)
"""A NumPy array, a JAX array or a tracer. It is checked as NumPy's, whose interface the others share."""
Number = TypeAliasType("Number", Array | float)
"""An array, or a Python or NumPy number."""
Flag = TypeAliasType("Flag", Array | np.bool_)
"""An array of booleans, or one of NumPy's. Python's is left out, since its `~` is not negation."""
ArrayLike = TypeAliasType("ArrayLike", np.typing.ArrayLike)
"""What a user may give for an array, such as a list or a column of a data frame."""
UserFunction = TypeAliasType("UserFunction", Callable[..., Any])
"""A function that a user wrote, for NumPy's arrays or JAX's. What it returns is checked when it is called."""

T = TypeVar("T")

_TINY = np.array(1e-300)

MAX_NUMBERS = 250_000_000
"""Two gigabytes. A job holds several arrays of its largest size at once."""


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def pytree(cls: type[T]) -> type[T]:
    """Make `cls` an immutable dataclass that passes through JAX's transformations.

    `jax.tree_util.register_dataclass` gives equal structures to classes with as many fields, so that now and then
    one gets the code that was compiled for another.
    """
    made: Any = dataclass(frozen=True, eq=False)(cls)
    static = [each.name for each in fields(made) if each.metadata == STATIC]
    arrays = [each.name for each in fields(made) if each.metadata != STATIC]
    read = attrgetter(*arrays, *static, "__class__")  # a single name would give no tuple

    def flatten(node: T) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        values = read(node)
        return values[: len(arrays)], values[len(arrays) : -1]

    def flatten_with_keys(node: T) -> tuple[list[Any], tuple[Any, ...]]:
        children, settings = flatten(node)
        return list(zip(map(jax.tree_util.GetAttrKey, arrays), children, strict=True)), settings

    def unflatten(settings: tuple[Any, ...], children: Iterable[Any]) -> T:
        return made(**dict(zip(static + arrays, (*settings, *children), strict=True)))

    jax.tree_util.register_pytree_with_keys(made, flatten_with_keys, unflatten, flatten)
    return made


STATIC = {"static": True}
"""The metadata of a `pytree` field that is not an array."""


def traced(*trees: Any) -> bool:
    """Whether a JAX transformation is tracing any part of `trees`."""
    if len(trees) == 1 and isinstance(trees[0], np.ndarray | np.generic):
        return False
    return namespace(*jax.tree_util.tree_leaves(trees)) is jnp


def namespace(*arrays: object) -> Any:
    """`jax.numpy` if any of `arrays` is traced, and `numpy` otherwise."""
    for array in arrays:
        if isinstance(array, Tracer):
            return jnp
    return np


def special(*arrays: object) -> Any:
    """The special functions that go with `namespace(*arrays)`."""
    return scipy.special if namespace(*arrays) is np else jax.scipy.special


def fixed(tree: T) -> T:
    """`lax.stop_gradient`, which leaves concrete arrays as they are."""
    if not traced(tree):
        return tree
    return jax.tree.map(lambda leaf: lax.stop_gradient(leaf) if isinstance(leaf, Tracer) else leaf, tree)


def as_floats(values: Any) -> Array:
    """`values` as an array of floats, which is a NumPy array unless they are traced. Durations are in days."""
    if isinstance(values, Tracer):  # JAX takes long to word the error below
        return jnp.astype(values, float)
    try:
        array = np.asarray(values)
    except jax.errors.TracerArrayConversionError:
        return jnp.asarray(values, float)
    if array.dtype.kind == "m" or (array.dtype.kind == "O" and array.size and isinstance(array.flat[0], timedelta)):
        return np.asarray(array / np.timedelta64(1, "D") if array.dtype.kind == "m" else array / timedelta(1), float)
    if array.dtype.kind == "M":
        raise ValueError("a date is not a time: subtract the start, which gives a duration")
    return np.asarray(array, float)


def while_loop(proceed: Callable[[T], Flag | bool], step: Callable[[T], T], state: T) -> T:
    """`lax.while_loop`, run by Python for as long as the condition is concrete."""
    while not isinstance(more := proceed(state), Tracer):
        if not more:
            return state
        state = step(state)
    return lax.while_loop(proceed, step, state)


def repeat(count: int, step: Callable[[int, T], T], state: T, *inputs: object) -> T:
    """`lax.fori_loop`, which is run by Python unless the `inputs` of `step` are traced."""
    if traced(inputs):
        return lax.fori_loop(0, count, step, state)
    for index in range(count):
        state = step(index, state)
    return state


def scan(step: Callable[[Any, Any], tuple[Any, Any]], carry: Any, columns: tuple[Array, ...]) -> Any:
    """The outputs of `lax.scan`, which is run by Python, slowly, for concrete input."""
    if traced(carry, columns):
        return lax.scan(step, carry, columns)[1]
    outputs = []
    for row in zip(*columns, strict=True):
        carry, output = step(carry, row)
        outputs.append(output)
    return np.transpose(outputs)


def cond(condition: Flag | bool, if_true: Callable[[], T], if_false: Callable[[], T]) -> T:
    """`lax.cond`, decided by Python when the condition is concrete."""
    if isinstance(condition, Tracer):
        return lax.cond(condition, if_true, if_false)
    return if_true() if condition else if_false()


@overload
def when(condition: Flag | bool, compute: Callable[[], Array | np.generic], otherwise: np.generic) -> Array: ...
@overload
def when(condition: Flag | bool, compute: Callable[[], T], otherwise: T) -> T: ...
def when(condition: Flag | bool, compute: Callable[[], Any], otherwise: Any) -> Any:
    """`cond` for rare work with no derivative. A batch skips it unless a member needs it, where `cond` never would."""
    if not isinstance(condition, Tracer):
        return compute() if condition else otherwise
    # Under `vmap` a loop that runs at most once would do too, but XLA hoists the work out of it.
    return lax.cond(_in_batch(condition), lambda: select(condition, compute(), otherwise), lambda: otherwise)


_in_batch = jax.custom_batching.custom_vmap(lambda condition: condition)
"""Whether a condition holds for any member of a batch."""
_in_batch.def_vmap(lambda size, batched, conditions: (_in_batch(conditions.any()), False))


@overload
def select(condition: Flag | bool, if_true: Number | Flag, if_false: Number | Flag) -> Array: ...
@overload
def select(condition: Flag | bool, if_true: T, if_false: T) -> T: ...
def select(condition: Flag | bool, if_true: Any, if_false: Any) -> Any:
    """`where` with a scalar condition, over whole pytrees."""
    if isinstance(condition, Tracer):
        return jax.tree.map(lambda yes, no: jnp.where(condition, yes, no), if_true, if_false)
    return if_true if condition else if_false


def sort_order(values: Array) -> Array:
    """`argsort`. XLA sorts bare integers far faster on a CPU, so traced doubles go by two sorts of half their bits."""
    if not isinstance(values, Tracer) or values.dtype != np.float64:
        return values.argsort()
    bits = lax.bitcast_convert_type(lax.stop_gradient(values), np.int64)
    keys = bits ^ ((bits >> 63) & np.iinfo(np.int64).max)  # in the order of the floats
    low, position = 2**32 - 1, jnp.arange(len(values))
    by_low = jnp.sort((((keys & low) - 2**31) << 32) | position) & low
    return by_low[jnp.sort((keys[by_low] & ~low) | position) & low]


def all_true(mask: Flag) -> Flag:
    """`mask.all()`, without the cost of NumPy's reductions, which is most of it for a short array."""
    if isinstance(mask, np.ndarray):
        return np.True_ if np.count_nonzero(mask) == mask.size else np.False_
    return mask if isinstance(mask, np.bool_) else mask.all()


def any_true(mask: Flag) -> Flag:
    """`mask.any()`, likewise."""
    if isinstance(mask, np.ndarray):
        return np.True_ if np.count_nonzero(mask) else np.False_
    return mask if isinstance(mask, np.bool_) else mask.any()


def largest(values: Array) -> Array:
    """`values.max(initial=0)` for a vector with no negative entry, likewise."""
    return values[values.argmax()] if isinstance(values, np.ndarray) and len(values) else values.max(initial=0)


def add_up(parts: Iterable[Array]) -> Array:
    """The `sum` of one array or more."""
    return reduce(add, parts)


def running_sums(values: Array) -> Array:
    """`cumsum` along the last axis, without the cost of NumPy's wrapper, which is half of it for a short array."""
    return np.add.accumulate(values, -1) if isinstance(values, np.ndarray) else values.cumsum(-1)


def tail_sums(values: Array) -> Array:
    """The sum of each entry and all later ones, in which small tails keep their digits."""
    return running_sums(values[..., ::-1])[..., ::-1]


def gather(values: Array, at: Array) -> Array:
    """`values[at]`, even if only `at` is traced, which a NumPy array would refuse."""
    return namespace(values, at).asarray(values)[at]


def prepend(first: Number | Flag, values: Array) -> Array:
    if namespace(first, values) is jnp:
        return jnp.concatenate([jnp.array([first], values.dtype), values])
    both = np.empty(len(values) + 1, values.dtype)
    both[0], both[1:] = first, values
    return both


def append(values: Array, last: Number | Flag) -> Array:
    if namespace(values, last) is jnp:
        return jnp.concatenate([values, jnp.array([last], values.dtype)])
    both = np.empty(len(values) + 1, values.dtype)
    both[:-1], both[-1] = values, last
    return both


def join(parts: Sequence[Array], axis: int = -1) -> Array:
    """`parts` end to end. A single one is not copied."""
    return parts[0] if len(parts) == 1 else namespace(*parts).concatenate(parts, axis=axis)


def check_size(what: str, *shape: int) -> None:
    """Refuse an array that would not fit, before anything of its size is made."""
    if math.prod(shape) > MAX_NUMBERS:
        size = " × ".join(f"{length:,}" for length in shape)
        raise ValueError(f"{what} would take {size} numbers, which is past the limit of {MAX_NUMBERS:,} in one array")


def bucket_size(size: int, least: int = 1024) -> int:
    """One of a few lengths that hold `size` entries, so that data sets share compiled code."""
    return max(least, 1 << (size - 1).bit_length())


def running_product(factors: Array) -> Array:
    """One, and then the `cumprod` of factors that are not negative. JAX's takes seconds to compile a derivative."""
    factors = prepend(1.0, factors)
    if namespace(factors) is np:
        return np.multiply.accumulate(factors, out=factors)
    zero = factors == 0
    zeros = zero.cumsum()
    product = jnp.exp(jnp.log(jnp.where(zero, 1, factors)).cumsum())
    return product * jnp.where(zeros == 0, 1, (zeros == 1) * jnp.where(zero, factors, 0).cumsum())


def divide(numerator: Number, denominator: Number) -> Array:
    """A ratio whose numerator is zero wherever its denominator is: 0/0 is 0, with a finite derivative."""
    if not (isinstance(numerator, Tracer) or isinstance(denominator, Tracer)):
        return numerator / (denominator + _TINY)  # the same values, in fewer passes
    return _shared_quotient(1.0 * numerator, 1.0 * denominator + (denominator == 0))


# JAX's own derivative squares the denominator, which underflows when that is tiny.
_quotient: jax.custom_jvp[Array] = jax.custom_jvp(lambda n, d: n / d)
_quotient.defjvps(lambda dn, q, n, d: dn / d, lambda dd, q, n, d: -q * (dd / d))
# Under `jit` its rule is one object each time, so that programs which use it can share compiled code.
_shared_quotient = jax.jit(_quotient)


moving_as: jax.custom_jvp[Any] = jax.custom_jvp(lambda value, motion: value)
"""`value`, with the derivative of `motion`. Unless it is differentiated, `motion` is dead code and costs nothing."""
moving_as.defjvp(lambda primals, tangents: (moving_as(*primals), tangents[1]))
