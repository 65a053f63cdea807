"""Evaluating a user's function of time, and refusing what depends on the time past follow-up."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from likelihoods.arrays import (
    Array,
    Flag,
    UserFunction,
    all_true,
    any_true,
    as_floats,
    bucket_size,
    fixed,
    namespace,
    prepend,
    select,
    traced,
)
from likelihoods.curves.curve import Curve
from likelihoods.data.ties import latest_tie
from likelihoods.remedies import Message, option, worded
from likelihoods.status import Status, StatusCode, require, worst

Integrand = UserFunction

UNBOUNDED_START = (
    "the data do not say how early the mass before the first time lies: "
    "give left-censored rows the earliest possible time, such as 0, as their left end"
)

_PROBES = np.r_[np.geomspace(1e-9, 5e-3, 23), np.linspace(0.01, 8, 800), np.geomspace(8.1, 1e12, 200)]
"""Where to look at an integrand past the last time, in multiples of the length of follow-up."""


def check_integrand(g: Any) -> None:
    if not callable(g):
        raise ValueError(f"g must be a function of an array of times, such as `lambda t: t <= 5`, not {g!r}")


def at_times(g: Integrand, time: Array) -> tuple[Array, StatusCode]:
    """`g` at each time along the last axis, and whether it is finite at them all."""
    count = len(time)
    if namespace(time) is np:
        # A `g` that uses `jax.numpy` compiles for each length, so there are only a few lengths.
        padded = np.empty(bucket_size(count))
        padded[:count], padded[count:] = time, time[-1] if count else 1.0
        rows = _call(g, padded)[..., :count]
    else:
        rows = _call(g, time)
    xp = namespace(rows)
    finite = xp.isfinite(rows)

    def message() -> str:
        at = time[finite.reshape(-1, count).all(axis=0).argmin()]
        return f"g is not finite at time {at:.12g}" + f", and {UNBOUNDED_START}" * bool(at == -np.inf)

    return rows, require(all_true(finite), Status.INVALID, message)


def times_for(g: Integrand, curve: Curve) -> Array:
    """The curve's times. A traced one keeps those of rows with no weight, at which `g` need not be finite."""
    if not traced(curve.hazard) or not len(curve.time):
        return curve.time
    rows = fixed(_call(g, curve.time))
    finite = namespace(rows).isfinite(rows).reshape(-1, len(curve.time)).all(axis=0)
    if not traced(finite) and finite.all():
        return curve.time
    return jnp.where(finite | (curve.hazard != 0), curve.time, jnp.take(curve.time, curve.mass.argmax()))


def _call(g: Integrand, time: Array) -> Array:
    try:
        with np.errstate(all="ignore"):
            values = as_floats(g(time))
    except (TypeError, ValueError) as error:
        error.add_note(
            "g is given a whole array of times: use `where` and `minimum` in place of `if` and `min`, "
            "from `jax.numpy` under a transformation"
        )
        raise
    if values.ndim == 0:
        return values + np.zeros(len(time))
    if values.ndim > 2 or len(values) != len(time):
        raise ValueError(
            "g must return one value for each time, or one column for each of several constraints "
            f"(use `column_stack`), but {len(time)} times gave the shape {values.shape}"
        )
    return values.T


def past_follow_up(g: Integrand, curve: Curve) -> tuple[Array, StatusCode]:
    """A time that stands for the leftover mass, and whether `g` is the same wherever that mass lies."""
    placed = curve.leftover == 0
    if namespace(placed) is np and placed:
        return curve.last_time, Status.OK
    first = abs(curve.time[:1]).sum()
    span = abs(curve.last_time) + select(first < np.inf, first, 0.0)
    probes = curve.last_time + (span + (span == 0)) * _PROBES
    place = select(curve.open_ended, probes[0], curve.last_time)
    values = _call(g, prepend(place, probes))
    if namespace(values, placed) is np and (values == values[..., :1]).all():
        return place, Status.OK
    # Far out, a product such as exp(t) * (t < 5) overflows to NaN, which says nothing either way.
    with np.errstate(invalid="ignore"):
        varies = (abs(values - values[..., :1]) > 1e-12 * abs(values[..., :1])).any()

    def message() -> str:
        return worded(
            f"this mean depends on where the leftover mass of {curve.leftover:.3g} lies beyond the last time, "
            f"{curve.last_time:g}, which the data do not say: use ",
            Message.of("`restricted_mean(tau)`, a g that has levelled off by then", "--restricted-mean"),
            ", or ",
            option("leftover", "last"),
            " to put that mass at the last time",
        )

    return place, require(placed | ~varies, Status.UNIDENTIFIED, message)


def within_follow_up(name: str, time: Array, curve: Curve, unknown_later: Flag) -> StatusCode:
    """Refuse a time past the end of follow-up, if the curve is `unknown_later`."""

    def message() -> str:
        return worded(
            f"{name} = {time.max():g} is past the last follow-up time, {curve.last_time:g}, and the data do not "
            "say where the leftover mass lies: ",
            Message.of(
                f"use a {name} of at most that, as in `restricted_mean({curve.last_time:g})`, "
                'or `mean(g, leftover="last")` to put that mass at the last time',
                "use a time of at most that",
            ),
        )

    late = any_true(time > latest_tie(curve.last_time))
    given = require(all_true(time == time), Status.INVALID, lambda: f"{name} is missing (NaN)")
    return worst(given, require(~(late & unknown_later), Status.UNIDENTIFIED, message))
