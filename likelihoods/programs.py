"""Users' functions as traced programs, which share compiled code when they read the same.

The function itself would be a wrong key for a cache: what it refers to can change between calls.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import field, replace
from typing import Any, Self

import jax
import numpy as np
from jax.extend.core import Jaxpr, JaxprEqn, Literal, Primitive

from likelihoods.arrays import STATIC, Array, pytree
from likelihoods.pickling import HoldsFunctions

_FACTORISATIONS = {value for value in vars(jax.lax.linalg).values() if isinstance(value, Primitive)}


class Program:
    def __init__(self, jaxpr: Jaxpr, differentiated: bool):
        # A custom derivative is a new function each time, so it counts only if it will be used.
        self.jaxpr, self.key = jaxpr, tuple(_reading(jaxpr, "" if differentiated else "jvp_jaxpr_fun"))

    @classmethod
    def trace(
        cls, function: Callable[[Array], Any], argument: Array, *, differentiated: bool
    ) -> tuple[Self, list[Array], Any]:
        """The program, the arrays that `function` closes over, and the shapes of its result."""
        closed, shapes = jax.make_jaxpr(lambda argument: function(argument), return_shape=True)(argument)
        return cls(closed.jaxpr, differentiated), list(closed.consts), shapes

    def __call__(self, constants: list[Array], argument: Array) -> list[Array]:
        return jax.core.eval_jaxpr(self.jaxpr, constants, *jax.tree.leaves(argument))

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
        return hash(self.key)


@pytree
class Snapshot(HoldsFunctions):
    """A function with one array as its result, as it was when traced, whatever becomes of what it refers to."""

    function: Callable[..., Array] = field(metadata=STATIC)
    arguments: tuple[jax.ShapeDtypeStruct, ...] = field(metadata=STATIC)
    program: Program | None = field(metadata=STATIC)
    """`None` if it was lost in a pickle."""
    constants: list[Array]

    @classmethod
    def of(cls, function: Callable[..., Array], *arguments: Array) -> Self:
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
        return (
            tuple(_reading(inner, ignored)) if isinstance(inner, Jaxpr) and not getattr(value, "consts", ()) else value
        )

    for equation in jaxpr.eqns:
        settings = tuple((key, setting(value)) for key, value in equation.params.items() if key != ignored)
        yield equation.primitive, settings, tuple(map(name, equation.invars))
        for variable in equation.outvars:
            names[variable] = len(names)
    yield tuple(map(name, jaxpr.outvars))
