"""How a computation ends. A plain call raises; a traced one cannot, so it carries a status."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from functools import reduce
from typing import Any

import jax.numpy as jnp
import numpy as np
from typing_extensions import TypeAliasType

from likelihoods.arrays import Array, Flag, namespace, traced


class Status(IntEnum):
    """The outcome of a fit, test or interval, from the best to the worst."""

    OK = 0
    INFEASIBLE = 1
    """No curve meets the hypothesis. That is an answer: the statistic is `inf`."""
    UNCONVERGED = 2
    """The solver did not reach the maximum."""
    UNIDENTIFIED = 3
    """The answer depends on something that the data do not determine."""
    INVALID = 4
    """The input is not valid."""


StatusCode = TypeAliasType("StatusCode", int | Array)
"""A `Status` or its value, or under a transformation, an array of such values."""


class UnidentifiedError(ValueError):
    """The answer depends on something that the data do not determine."""


class ConvergenceError(RuntimeError):
    """A solver did not reach the maximum."""


ERRORS = {
    Status.UNCONVERGED: ConvergenceError,
    Status.UNIDENTIFIED: UnidentifiedError,
    Status.INVALID: ValueError,
}


class HasStatus:
    """The shorthands that every result has."""

    status: StatusCode

    @property
    def converged(self) -> Flag | bool:
        """Whether the status is `OK`."""
        return self.status == Status.OK

    @property
    def feasible(self) -> Flag | bool:
        """False when no curve meets the hypothesis."""
        return self.status != Status.INFEASIBLE


def require(holds: Flag | bool, otherwise: Status, message: Callable[[], str]) -> StatusCode:
    """Raise the error for `otherwise` unless `holds`. If `holds` is traced, return the status instead."""
    if namespace(holds) is jnp:
        return jnp.where(holds, Status.OK.value, otherwise.value)
    if not holds:
        raise ERRORS[otherwise](message())
    return Status.OK


def refuse_traced(name: str, *arguments: Any) -> None:
    """Refuse a transformation of a job whose loops and sizes depend on the values."""
    if traced(arguments):
        raise ValueError(f"{name} does not work under jit, vmap or grad: call it outside the transformation")


@contextmanager
def naming_group(label: Any) -> Iterator[None]:
    """Say which group an error is about."""
    try:
        yield
    except (ValueError, ConvergenceError) as error:
        if label is not None:
            error.add_note(f"group {label!r}")
        raise


def worst(*statuses: StatusCode) -> StatusCode:
    """The most serious of `statuses`."""
    if namespace(*statuses) is jnp:
        return reduce(jnp.maximum, statuses)
    status = max(statuses)
    return status if isinstance(status, Status) else Status(int(status))


def nan_unless_ok(status: StatusCode, value: Array) -> Array:
    """`value`, or NaN where `status` says that it is no answer."""
    xp = namespace(status, value)
    if xp is np and status == Status.OK:
        return value
    return xp.where(status == Status.OK, value, np.nan)[()]
