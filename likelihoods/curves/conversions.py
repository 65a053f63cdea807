"""The three coordinates of a discrete distribution: mass, hazard and survival, with S = Π(1 − h).

Each has one entry for each point of a support. The survival is the value just after the point.
"""

import jax.numpy as jnp
import numpy as np
from jax import lax

from likelihoods.arrays import Array, ArrayLike, Flag, append, fixed, namespace, prepend
from likelihoods.curves.curve import Curve, mass_curve, product_curve
from likelihoods.data.columns import check_rows, column
from likelihoods.data.tables import EventTable

# No conversion depends on where the points are.
_ANYWHERE = EventTable.without_counts(np.zeros(0), np.zeros(()), np.False_)


def hazard_to_mass(hazard: ArrayLike) -> Array:
    """pⱼ = hⱼ Πₖ₍ₖ<ⱼ₎ (1 − hₖ).

    >>> hazard_to_mass([0.5, 0.5, 1.0])
    array([0.5 , 0.25, 0.25])
    """
    return _from_hazard(hazard).mass


def hazard_to_survival(hazard: ArrayLike) -> Array:
    """Sⱼ = Πₖ₍ₖ≤ⱼ₎ (1 − hₖ).

    >>> hazard_to_survival([0.5, 0.5, 1.0])
    array([0.5 , 0.25, 0.  ])
    """
    return _from_hazard(hazard).levels[1:]


def mass_to_hazard(mass: ArrayLike) -> Array:
    """hⱼ = pⱼ / Sⱼ₋₁, or zero once no mass is left.

    >>> mass_to_hazard([0.5, 0.25, 0.25])
    array([0.5, 0.5, 1. ])
    """
    return _from_mass(mass).hazard


def mass_to_survival(mass: ArrayLike) -> Array:
    """Sⱼ = 1 − Σₖ₍ₖ≤ⱼ₎ pₖ.

    >>> mass_to_survival([0.5, 0.25, 0.25])
    array([0.5 , 0.25, 0.  ])
    """
    return _from_mass(mass).levels[1:]


def survival_to_mass(survival: ArrayLike) -> Array:
    """pⱼ = Sⱼ₋₁ − Sⱼ, starting from a survival of one.

    >>> survival_to_mass([0.5, 0.25, 0.0])
    array([0.5 , 0.25, 0.25])
    """
    return _from_survival(survival).mass


def survival_to_hazard(survival: ArrayLike) -> Array:
    """hⱼ = 1 − Sⱼ / Sⱼ₋₁, or zero once the survival is zero.

    >>> survival_to_hazard([0.5, 0.25, 0.0])
    array([0.5, 0.5, 1. ])
    """
    return _from_survival(survival).hazard


def step_curve(time: ArrayLike, mass: ArrayLike) -> Curve:
    """The curve with those masses. What they leave of one lies beyond every time.

    Parameters
    ----------
    time : array
        In ascending order. The last is the end of follow-up.
    mass : array
        One for each time.

    Examples
    --------
    >>> step_curve([1, 2, 4], [0.5, 0.25, 0.25]).survival([1, 3])
    array([0.5 , 0.25])
    """
    times = column("time", time).astype(float)
    if not len(times):
        raise ValueError("time is empty: a curve needs at least one")
    masses = column("mass", mass, len(times)).astype(float)
    ordered = namespace(times).isfinite(times) & (times >= prepend(-np.inf, times[:-1]))
    valid = check_rows("time", times, ordered, "times must be finite and ascending") & _check_masses(masses)
    leftover = leftover_mass(masses)
    leftover = leftover - fixed(leftover * (leftover <= _round_off(masses)))  # its slope says what moving mass gains
    table = EventTable.without_counts(times, times[-1], leftover > 0)
    return mass_curve(table, _nan_unless(valid, append(masses, leftover)))


def is_mass(mass: Array) -> Array:
    """Whether `mass` is nowhere negative and totals at most one, allowing for round-off."""
    return (mass >= 0).all() & (mass.sum() <= 1 + _round_off(mass))


def leftover_mass(mass: Array) -> Array:
    """1 − Σ mass. Round-off below zero is taken from the value, but not from the derivatives."""
    leftover = 1 - mass.sum()
    if namespace(leftover) is np:
        return np.maximum(leftover, 0)
    return leftover - lax.stop_gradient(jnp.minimum(leftover, 0))


def _round_off(values: Array) -> float:
    """What a sum of `values` may be out by: in double precision, from 4e-11 for a few up to 1.5e-8."""
    epsilon = float(jnp.finfo(values.dtype).eps)
    return np.clip(len(values) * epsilon, epsilon ** (2 / 3), epsilon ** (1 / 2)).item()


def _from_hazard(values: ArrayLike) -> Curve:
    hazard = column("hazard", values).astype(float)
    valid = check_rows("hazard", hazard, (hazard >= 0) & (hazard <= 1), "jumps must lie in [0, 1]")
    return product_curve(_ANYWHERE, _nan_unless(valid, hazard))


def _from_mass(values: ArrayLike) -> Curve:
    mass = column("mass", values).astype(float)
    return mass_curve(_ANYWHERE, _nan_unless(_check_masses(mass), append(mass, leftover_mass(mass))))


def _check_masses(mass: Array) -> Flag:
    good = (mass >= 0) & (mass.cumsum() <= 1 + _round_off(mass))
    return check_rows("mass", mass, good, "masses must not be negative, and must total at most one")


def _from_survival(values: ArrayLike) -> Curve:
    survival = column("survival", values).astype(float)
    levels = prepend(1.0, survival)
    masses = levels - append(survival, 0.0)
    good = (survival >= 0) & (masses[:-1] >= -_round_off(masses))
    valid = check_rows("survival", survival, good, "it must lie in [0, 1] and never rise")
    return mass_curve(_ANYWHERE, _nan_unless(valid, namespace(masses).where(masses < 0, 0, masses)))


def _nan_unless(valid: Flag, values: Array) -> Array:
    return namespace(valid, values).where(valid, values, np.nan)
