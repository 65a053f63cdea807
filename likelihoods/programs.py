"""Users' functions as traced programs, which share compiled code when they read the same.

The function itself would be a wrong key for a cache: what it refers to can change between calls.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import field, replace
from functools import lru_cache, wraps
from typing import Any, ParamSpec, Self
from weakref import WeakKeyDictionary

import jax
import numpy as np
from jax.extend.core import Jaxpr, JaxprEqn, Literal, Primitive, Var

from likelihoods.arrays import STATIC, Array, T, pytree
from likelihoods.pickling import HoldsFunctions

P = ParamSpec("P")

KEPT = 64
"""How many compiled programs are kept. Each holds a few megabytes, and memory mappings, which can run out."""

_FACTORISATIONS = {value for value in vars(jax.lax.linalg).values() if isinstance(value, Primitive)}


def bounded_jit(function: Callable[P, T], **options: Any) -> Callable[P, T]:
    """`jax.jit` for arguments that hold a `Program`, of which there is no end: only the latest `KEPT` stay compiled."""
    settings = tuple(options.items())

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        leaves, structure = jax.tree.flatten((arguments, keywords))
        return _compiled(function, settings, structure, *[getattr(leaf, "shape", ()) for leaf in leaves])(*leaves)

    return call


@lru_cache(maxsize=KEPT)
def _compiled(function: Callable[..., Any], options: tuple[Any, ...], structure: Any, *shapes: Any) -> Any:
    """A function of its own for each entry, since JAX frees compiled code only with the function that it is for."""

    @wraps(function, assigned=["__name__"], updated=[])
    def flat(*leaves: Array) -> Any:
        arguments, keywords = jax.tree.unflatten(structure, leaves)
        return function(*arguments, **keywords)

    del flat.__wrapped__  # its signature is not that of `function`
    return jax.jit(flat, compiler_options=dict(options))


@jax.tree_util.register_static
class Program:
    """What a function computes from its argument and its constants."""

    def __init__(self, jaxpr: Jaxpr, differentiated: bool, scalars: tuple[tuple[int, int], ...] = ()):
        self.jaxpr, self.scalars = jaxpr, scalars
        # A custom derivative is a new function each time, so it counts only if it will be used.
        self.key = frozenset([(scalars, *_reading(jaxpr, "" if differentiated else "jvp_jaxpr_fun"))])

    @classmethod
    def trace(
        cls, function: Callable[[T], Any], argument: T, *, differentiated: bool, folded: bool = False
    ) -> tuple["Program", list[Array], Any]:
        """The program, its constants, and the shapes of its result.

        The constants are the arrays that `function` closes over, and then its scalars, in one vector for each type.
        So a changed scalar makes the same program, unless scalars are `folded` into it for the compiler to simplify.
        """
        closed, shapes = jax.make_jaxpr(lambda argument: function(argument), return_shape=True)(argument)
        jaxpr, vectors, scalars = (closed.jaxpr, [], ()) if folded else _without_literals(closed.jaxpr)
        return _first_equal(cls(jaxpr, differentiated, scalars)), [*closed.consts, *vectors], shapes

    def __call__(self, constants: list[Array], argument: object) -> list[Array]:
        count = len(self.jaxpr.constvars)
        scalars = [constants[count + vector][index] for vector, index in self.scalars]
        return jax.core.eval_jaxpr(self.jaxpr, constants[:count], *jax.tree.leaves(argument), *scalars)

    @property
    def largest_array(self) -> int:
        return max((getattr(each.aval, "size", 1) for step in self.jaxpr.eqns for each in step.outvars), default=1)

    @property
    def literals(self) -> list[Array]:
        """The scalars that are written into it."""
        atoms = [*(atom for step in self.jaxpr.eqns for atom in step.invars), *self.jaxpr.outvars]
        return [atom.val for atom in atoms if isinstance(atom, Literal)]

    @property
    def calls_lapack(self) -> bool:
        """Whether `vmap` would give LAPACK a batch."""
        return any(step.primitive in _FACTORISATIONS for step in _batched_steps(self.jaxpr))

    @property
    def draws_by_batch(self) -> bool:
        """Whether it has keys such as "rbg", with which `vmap` draws a whole batch's numbers from its first key."""
        return any(
            step.primitive is jax.lax.rng_bit_generator_p
            or any("rbg" in str(getattr(each.aval, "dtype", "")) for each in step.invars)
            for step in _batched_steps(self.jaxpr)
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Program) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)  # a frozenset remembers its hash


@lru_cache(maxsize=KEPT)
def _first_equal(program: Program) -> Program:
    """One object for equal programs, which every later cache then matches at once."""
    return program


def _without_literals(jaxpr: Jaxpr) -> tuple[Jaxpr, list[np.ndarray], tuple[tuple[int, int], ...]]:
    """`jaxpr` with further arguments for its scalars, their values by type, and where each is among those."""
    by_type: dict[np.dtype, list[Any]] = {}
    places: dict[Var, tuple[int, int]] = {}

    def lifted(atom: Any) -> Any:
        kind = atom.aval
        if not isinstance(atom, Literal) or kind.shape or kind.dtype.kind not in "biufc":
            return atom
        values, variable = by_type.setdefault(kind.dtype, []), Var(kind)
        places[variable] = list(by_type).index(kind.dtype), len(values)
        values.append(atom.val)
        return variable

    steps = [step.replace(invars=list(map(lifted, step.invars))) for step in jaxpr.eqns]
    results, names = list(map(lifted, jaxpr.outvars)), jaxpr.debug_info.with_unknown_names()
    general = jaxpr.replace(eqns=steps, invars=[*jaxpr.invars, *places], outvars=results, debug_info=names)
    return general, [np.array(values, kind) for kind, values in by_type.items()], tuple(places.values())


@pytree
class Snapshot(HoldsFunctions):
    """A function with one array as its result, as it was when traced, whatever becomes of what it refers to."""

    function: Callable[..., Any] = field(metadata=STATIC)
    arguments: tuple[jax.ShapeDtypeStruct, ...] = field(metadata=STATIC)
    program: Program | None = field(metadata=STATIC)
    """`None` if it was lost in a pickle."""
    constants: list[Array]

    @classmethod
    def of(cls, function: Callable[..., Array], *arguments: Array | jax.ShapeDtypeStruct) -> Self:
        shapes = tuple(jax.ShapeDtypeStruct(each.shape, each.dtype) for each in arguments)
        program, constants, _ = Program.trace(lambda values: function(*values), shapes, differentiated=True)
        return cls(function, shapes, program, [np.array(c) if isinstance(c, np.ndarray) else c for c in constants])

    def __call__(self, *arguments: Array) -> Array:
        if self.program is None:
            raise ValueError(
                "something that the function refers to changed between the fit and its unpickling: "
                "bind such values to the function, with `functools.partial` or a default argument"
            )
        return self.program(self.constants, arguments)[0]

    @property
    def anonymous(self) -> Self:
        """Without the function, which only a pickle needs, so that any that reads the same shares compiled code."""
        return replace(self, function=type(self))

    def __reduce__(self) -> tuple[Any, ...]:
        """A program cannot be pickled, so the function is traced again, and must read as it did."""
        return _retraced, (replace(self, program=None).__getstate__(), self._text())

    def _text(self) -> str | None:
        return None if self.program is None else re.sub(r" at 0x\w+", "", str(self.program.jaxpr))


def _retraced(state: Any, text: str | None) -> Snapshot:
    lost = Snapshot.__new__(Snapshot)
    lost.__setstate__(state)
    again = Snapshot.of(lost.function, *lost.arguments)
    return replace(lost, program=again.program) if again._text() == text else lost


def _batched_steps(jaxpr: Jaxpr) -> Iterator[JaxprEqn]:
    """The steps at any depth, but for those that have a rule of their own for `vmap`."""
    for step in jaxpr.eqns:
        if step.primitive.name != "custom_vmap_call":
            yield step
            for leaf in jax.tree.leaves(step.params):
                if isinstance(inner := getattr(leaf, "jaxpr", leaf), Jaxpr):
                    yield from _batched_steps(inner)


_READINGS: WeakKeyDictionary[Jaxpr, dict[str, Any]] = WeakKeyDictionary()
"""Those of inner programs, which are mostly `jax.numpy`'s own and the same objects in every trace."""


def _reading(jaxpr: Jaxpr, ignored: str) -> Iterator[Any]:
    """All that determines what `jaxpr` computes. What it cannot read, such as a callback, compares by identity."""
    names = {variable: index for index, variable in enumerate([*jaxpr.constvars, *jaxpr.invars])}
    yield tuple(variable.aval for variable in names)

    def name(atom: Any) -> Any:
        return (atom.aval, np.asarray(atom.val).tobytes()) if isinstance(atom, Literal) else names[atom]

    def setting(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(setting, value))
        inner = getattr(value, "jaxpr", value)
        if not isinstance(inner, Jaxpr) or getattr(value, "consts", False):
            return value
        if ignored not in (known := _READINGS.setdefault(inner, {})):
            known[ignored] = frozenset([tuple(_reading(inner, ignored))])
        return known[ignored]

    for equation in jaxpr.eqns:
        settings = tuple((key, setting(value)) for key, value in equation.params.items() if key != ignored)
        yield equation.primitive, settings, tuple(map(name, equation.invars))
        for variable in equation.outvars:
            names[variable] = len(names)
    yield tuple(map(name, jaxpr.outvars))
