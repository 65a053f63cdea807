"""A check by autodiff that parameters meet the first-order conditions for a maximum."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np

from likelihoods.arrays import Array, ArrayLike, append, as_floats, bucket_size, divide, namespace, pytree
from likelihoods.curves.conversions import leftover_mass
from likelihoods.curves.curve import Curve
from likelihoods.curves.subsurvival import SubSurvival
from likelihoods.data.causes import CompetingData
from likelihoods.data.observations import CensoredData, check_sample
from likelihoods.forms.causes import by_cause
from likelihoods.forms.hazards import binomial_form, poisson_form
from likelihoods.forms.masses import f_form, joint_form, subsurvival_form
from likelihoods.forms.support import (
    Counts,
    censoring_counts,
    censorings_on,
    checked_pair,
    checked_parameters,
    lifetime_counts,
    lifetimes_on,
    with_entrants,
)
from likelihoods.tabular import Table, Tabular, named

_HAZARDS = {"poisson": poisson_form, "binomial": binomial_form}
_SINGLE = {"f": f_form} | _HAZARDS
_PAIRED: dict[str, Callable[..., Array]] = {"joint": joint_form, "subsurvival": subsurvival_form}


@pytree
class Stationarity(Tabular):
    """How far some parameters are from the maximum of a likelihood."""

    stationary: Array
    """Whether `residual` is within the tolerance."""
    residual: Array
    """The largest violation of the KKT conditions, over the number at risk for a hazard, or over n for a mass."""
    gradient: Any
    """The gradient of the log likelihood, shaped like its parameters."""
    log_likelihood: Array

    def _table(self) -> Table:
        columns = named(self, "stationary", "residual", "log_likelihood")
        return Table("Stationarity check", columns, batch=np.shape(self.residual))


def check_stationarity(
    fitted: Any,
    data: CensoredData | CompetingData,
    form: str = "f",
    *,
    support: ArrayLike | None = None,
    censoring_support: ArrayLike | None = None,
    tolerance: float = 1e-6,
) -> Stationarity:
    """Check by autodiff that `fitted` maximises a likelihood, with no constraint. No form has another stationary point.

    `form` is "f", "poisson", "binomial", "joint" or "subsurvival". `fitted` is the parameters of that log
    likelihood, or what carries its own support: a curve, a pair of curves, or a `SubSurvival`.
    For competing risks, "f" is "subsurvival".

    A hazard's gradient must be zero. A mass's must be level, at zero if any mass is left over. At a
    bound (no mass or hazard, or a binomial jump of one) it may point outwards instead. Where the
    likelihood is `-inf`, the residual is `inf`.

    >>> data = lk.parse("3+, 6, 2.2, 8+, 12")
    >>> print(check_stationarity(lk.kaplan_meier(data), data).stationary)
    True
    >>> print(check_stationarity([0.2, 0.3, 1.0], data, "poisson").residual.round(3))
    0.111
    """
    if form not in _SINGLE | _PAIRED:
        raise ValueError(f"form must be one of {', '.join(map(repr, _SINGLE | _PAIRED))}, not {form!r}")
    if isinstance(data, CompetingData) and form in ("f", "subsurvival"):
        return _check_causes(fitted, data, support, tolerance)
    parts, own_times = zip(*_split(fitted, form), strict=True)
    data = check_sample(data, f"check_stationarity with form={form!r}")
    counts = _count(data, own_times, support, censoring_support)
    if form == "subsurvival":
        counts = tuple(with_entrants(each, data) for each in counts)
    values = tuple(checked_parameters("fitted", part, c) for part, c in zip(parts, counts, strict=True))
    return _check(form, values, counts, data.weights.sum(), tolerance)


def _check_causes(fitted: Any, data: CompetingData, support: ArrayLike | None, tolerance: float) -> Stationarity:
    if isinstance(fitted, Curve):
        fitted, support = fitted.mass_by_cause, np.unique(fitted.time)
    mass, counts = by_cause(fitted, data, lifetime_counts(data.any_cause, support))
    checked = _check("f", (mass,), (counts,), data.weights.sum(), tolerance)
    return replace(checked, gradient=checked.gradient.reshape(-1, len(fitted)).T)


def _check(
    form: str, values: tuple[Array, ...], counts: tuple[Counts, ...], size: Array, tolerance: float
) -> Stationarity:
    value, gradients = _differentiate(form, values, counts)
    with np.errstate(invalid="ignore"):  # infinite parameters
        violations = _violations(form, tuple(map(as_floats, values)), gradients, counts, size)
    xp = namespace(value, *violations)
    residual = xp.where(xp.isfinite(value), xp.concatenate(violations).max(initial=0.0), -value)[()]
    gradient = gradients if form in _PAIRED else gradients[0]
    return Stationarity(residual <= tolerance, residual, gradient, value)


def _split(fitted: Any, form: str) -> list[tuple[Any, Array | None]]:
    """The parameters for the lifetimes and any for the censorings, with their own times if they have any."""
    if form == "subsurvival" and isinstance(fitted, SubSurvival):
        return [(fitted.event_mass, fitted.event_times), (fitted.censoring_mass, fitted.censoring_times)]
    parts = checked_pair("lifetime, censoring", fitted) if form in _PAIRED else (fitted,)
    if form == "subsurvival" or not all(isinstance(part, Curve) for part in parts):
        return [(part, None) for part in parts]
    return [(curve.hazard if form in _HAZARDS else curve.mass, curve.time) for curve in parts]


def _count(
    data: CensoredData, own_times: tuple[Array, ...], support: Any, censoring_support: Any
) -> tuple[Counts, ...]:
    if own_times[0] is None:
        if len(own_times) == 1:
            return (lifetime_counts(data, support),)
        return lifetime_counts(data, support), censoring_counts(data, censoring_support)
    if support is not None or censoring_support is not None:
        raise ValueError("fitted has its own times: give a support only with bare parameters")
    # Unchecked, since the curves of traced data repeat their last time.
    return tuple(on(data, times) for on, times in zip((lifetimes_on, censorings_on), own_times, strict=False))


def _differentiate(form: str, values: tuple[Array, ...], counts: tuple[Counts, ...]) -> tuple[Array, Any]:
    """The log likelihood and its gradient, on padded arrays so that data of like size share a compilation."""
    padded = [replace(c, time=np.zeros(0), **jax.tree.map(_pad, _columns(c))) for c in counts]
    value, gradients = _value_and_grad(form, tuple(map(_pad, values)), tuple(padded))
    return as_floats(value)[()], tuple(as_floats(g)[: len(v)] for g, v in zip(gradients, values, strict=True))


def _columns(counts: Counts) -> dict[str, Any]:
    return {"at_risk": counts.at_risk, "events": counts.events, "entrants": counts.entrants}


def _pad(values: Array) -> Array:
    size = bucket_size(len(values) + 1)
    return namespace(values).pad(values, (0, size - len(values)))


@partial(jax.jit, static_argnums=0)
def _value_and_grad(form: str, values: tuple[Array, ...], counts: tuple[Counts, ...]) -> tuple[Array, Any]:
    if form in _PAIRED:
        return jax.value_and_grad(_PAIRED[form])(values, counts)
    value, gradient = jax.value_and_grad(_SINGLE[form])(values[0], counts[0])
    return value, (gradient,)


def _violations(form: str, values: Any, gradients: Any, counts: tuple[Counts, ...], size: Array) -> list[Array]:
    """The scaled gradient, cut to the room left before any bound on which the maximum could lie."""
    blocks = list(zip(values, gradients, counts, strict=True))
    if form in _HAZARDS:
        return [_hazard_violation(*blocks[0], capped=form == "binomial")]
    if form == "subsurvival":
        xp = namespace(*gradients)
        seen = xp.concatenate([c.events for c in counts])
        return [_mass_violation(xp.concatenate(values), xp.concatenate(gradients) / size, append(seen, 0.0))]
    # The leftover mass is needed by whoever outlives the last point.
    return [_mass_violation(p, g / size, append(c.events, c.survivors[-1:].sum())) for p, g, c in blocks]


def _hazard_violation(hazard: Array, gradient: Array, counts: Counts, *, capped: bool) -> Array:
    xp = namespace(hazard, gradient)
    room_below = xp.where(counts.events > 0, np.inf, hazard)
    room_above = xp.where(capped & (counts.survivors == 0), 1 - hazard, np.inf)
    return abs(xp.clip(divide(gradient, counts.at_risk), -room_below, room_above))


def _mass_violation(mass: Array, gradient: Array, needed_by: Array) -> Array:
    """With the leftover as one more mass, whose gradient is zero, the total is one and the gradient level."""
    xp = namespace(mass, gradient)
    excess = append(gradient, 0.0) - (mass * gradient).sum()
    room_below = xp.where(needed_by > 0, np.inf, append(mass, leftover_mass(mass)))
    return abs(xp.maximum(excess, -room_below))
