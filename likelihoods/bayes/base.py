"""The prior's mean curve, from a function or a SciPy distribution, checked wherever it is used."""

from collections.abc import Callable
from dataclasses import field
from functools import partial
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from likelihoods.arrays import STATIC, Array, as_floats, bucket_size, namespace, prepend, pytree
from likelihoods.data.columns import check_rows, column
from likelihoods.data.observations import CensoredData
from likelihoods.data.tables import count_before, count_through, earliest_tie, latest_tie
from likelihoods.status import Status, nan_unless_ok, require, worst

OfTime = Callable[[Array], Array]

FAR = 1e100
"""Stands for infinity, where many formulas give NaN."""

UNDERFLOW = 1e-280
"""A survival below this counts as zero."""

ROUND_OFF = 1e-9
"""How far a survival function may rise, or leave [0, 1]."""

SMALLEST_JUMP = 1e-6
"""A smaller fall across tied times is taken to be continuous."""

MOST_ATOMS = 1 << 17
"""How many atoms of a SciPy distribution on the integers are listed."""


@pytree
class Base:
    """A survival function that jumps only at `atoms`. Traced values that are not valid are NaN."""

    function: OfTime = field(metadata=STATIC)
    pdf: OfTime | None = field(metadata=STATIC)
    atoms: Array
    origin: Array
    """Zero for a prior on positive times, whose formula need not hold before then, or else −∞."""
    last_time: Array

    def survival(self, time: Array) -> Array:
        """The values at times that ascend along the last axis."""
        values = self._evaluate(self._onto_atoms(time))
        return nan_unless_ok(_check_survival(time, values), _clip(values))

    def _onto_atoms(self, time: Array) -> Array:
        """A time that ties with an atom is not before it."""
        if not len(self.atoms):
            return time
        xp = namespace(time, self.atoms)
        return xp.maximum(time, xp.asarray(prepend(-np.inf, self.atoms))[count_through(self.atoms, time)])

    def _evaluate(self, time: Array) -> Array:
        xp, early = namespace(time, self.origin, self.last_time), time <= self.origin
        values = call("prior_survival", self.function, xp.where(early, self.last_time, xp.minimum(time, FAR)))
        return namespace(values).where(early, 1.0, values)

    def jump(self, time: Array) -> Array:
        """The mass at each of the ascending times."""
        declared = count_through(self.atoms, time) > count_before(self.atoms, time)
        drop = self._drop(time)
        hidden = ~declared & (drop > SMALLEST_JUMP)

        def message() -> str:
            return f"prior_survival jumps at time {time[hidden.argmax()]:.12g}, which is not among its `atoms`"

        return nan_unless_ok(require(~hidden.any(), Status.INVALID, message), drop * declared)

    def continuous_at(self, time: Array) -> Array:
        return (self._drop(time) <= SMALLEST_JUMP).all()

    def _drop(self, time: Array) -> Array:
        """The fall across the times that tie with each `time`."""
        xp = namespace(time)
        margin = 1e-300  # zero ties only with itself
        sides = self._evaluate(xp.stack([earliest_tie(time) - margin, latest_tie(time)], axis=-1))
        return sides[:, 0] - sides[:, 1]

    def density(self, time: Array, wanted: Array) -> Array:
        """The density where it is `wanted`, and one elsewhere, where it may not be finite."""
        time = namespace(time, wanted, self.last_time).where(wanted, time, self.last_time)
        values = call("prior_survival", self.pdf or partial(_density, self.function), time)
        return namespace(values, wanted).where(wanted, abs(values), 1.0)

    def spent(self) -> Array:
        """Whether the prior has no mass left at the end of follow-up."""
        return self.survival(self.last_time[None])[0] < UNDERFLOW

    def require_reach(self, data: CensoredData, time: Array) -> Array:
        """Refuse times at which neither the data nor the prior says anything."""
        late = (time > latest_tie(self.last_time)).any() & data.event_table.open_ended

        def message() -> str:
            return (
                f"prior_survival is zero, or underflows, at the censored last time {self.last_time:g}, so nothing "
                f"says what happens by t = {time.max():g}: use a prior with a longer tail, in the data's unit of time"
            )

        return require(~(self.spent() & late), Status.UNIDENTIFIED, message)


def as_base(prior_survival: Any, atoms: ArrayLike | None, data: CensoredData) -> tuple[Base, Array]:
    """A user's prior, and whether it is a survival function over the follow-up of `data`."""
    first, last = data.table.time[0], data.event_table.last_time
    function, pdf = prior_survival, None
    if hasattr(prior_survival, "sf"):
        if atoms is not None:
            raise ValueError("atoms must be left out when prior_survival is a SciPy distribution, which has its own")
        function, pdf, atoms = _from_scipy(prior_survival)
    elif not callable(prior_survival):
        raise ValueError(
            "prior_survival must be a function of an array of times, such as `lambda t: jnp.exp(-t / 10)`, "
            f"or a frozen SciPy distribution, not {prior_survival!r}"
        )
    atoms = column("atoms", [] if atoms is None else atoms).astype(float)
    finite = check_rows("atoms", atoms, namespace(atoms).isfinite(atoms), "atoms must be finite times")
    at_zero = call("prior_survival", function, np.zeros(1))[0]
    xp = namespace(first, at_zero)
    origin = xp.where((first >= 0) & ((at_zero == 1) | xp.isnan(at_zero)), 0.0, -np.inf)
    base = Base(function, pdf, namespace(atoms).sort(atoms), origin, last)
    values = base.survival(namespace(first).linspace(namespace(first).minimum(first, 0.0), last, 256))
    return base, require(finite & (values == values).all(), Status.INVALID, str)


def call(name: str, function: OfTime, time: Array) -> Array:
    """A user's function at an array of times, padded so that one written in `jax.numpy` compiles little."""
    flat = time.ravel()
    if namespace(time) is np:
        flat = np.full(bucket_size(time.size), flat[-1] if time.size else 1.0)
        flat[: time.size] = time.ravel()
    try:
        with np.errstate(all="ignore"):
            values = as_floats(function(flat))
    except (TypeError, ValueError) as error:
        error.add_note(f"{name} is given a whole array of times, and needs `jax.numpy` under a transformation")
        raise
    if values.shape != flat.shape:
        raise ValueError(f"{name} must return one value for each time, but {len(flat)} gave the shape {values.shape}")
    return values[: time.size].reshape(time.shape)


def _clip(values: Array) -> Array:
    """Remove round-off. Unlike `clip`, this keeps the whole derivative at the limits."""
    xp = namespace(values)
    return values.clip(0, 1) if xp is np else xp.where(values < 0, 0.0, xp.where(values > 1, 1.0, values))


def _check_survival(time: Array, values: Array) -> Array:
    inside = (values >= -ROUND_OFF) & (values <= 1 + ROUND_OFF)
    rises = values[..., 1:] > values[..., :-1] + ROUND_OFF

    def outside() -> str:
        at = inside.argmin()
        return f"prior_survival is {values.flat[at]:g} at time {time.flat[at]:g}, but a survival function is in [0, 1]"

    def rising() -> str:
        return (
            f"prior_survival increases before time {time[..., 1:].flat[rises.argmax()]:g}, so it is not a survival "
            "function: give P(X > t), which is one minus the distribution function"
        )

    return worst(require(inside.all(), Status.INVALID, outside), require(~rises.any(), Status.INVALID, rising))


def _density(survival: OfTime, time: Array) -> Array:
    try:
        return -jax.jvp(survival, (time,), (np.ones(time.shape),))[1]
    except (jax.errors.TracerArrayConversionError, jax.errors.ConcretizationTypeError):
        # A function in NumPy has only differences, which at time zero look forward.
        step = 1e-5 * np.where(time == 0, 1e-2 * abs(time).max() or 1e-2, abs(time))
        start = np.where(time == 0, 0.0, time - step)
        return (survival(start) - survival(time + step)) / (time + step - start)


def _from_scipy(distribution: Any) -> tuple[OfTime, OfTime, ArrayLike]:
    """The survival function, the density and the atoms."""
    try:
        low, high = distribution.support()
    except TypeError:
        raise ValueError("prior_survival must be frozen with its parameters, as `stats.gamma(2)` is") from None
    if np.ndim(low) or np.isnan(low):
        raise ValueError("prior_survival must be one SciPy distribution with valid parameters")

    def survival(time: Array) -> Array:
        return distribution.sf(np.where(time < FAR, time, np.inf))

    if hasattr(distribution, "pdf"):
        return survival, distribution.pdf, []
    if (points := getattr(getattr(distribution, "dist", distribution), "xk", None)) is not None:
        return survival, np.zeros_like, points - points[0] + low
    start = low if np.isfinite(low) else distribution.ppf(1e-16)
    lattice = start + np.arange(min(high - start + 1, MOST_ATOMS))

    def steps(time: Array) -> Array:
        point = start + np.floor(time - start)  # some of SciPy's formulas hold only on the lattice
        return survival(point - (point > time))

    return steps, np.zeros_like, lattice[distribution.pmf(lattice) > 0]
