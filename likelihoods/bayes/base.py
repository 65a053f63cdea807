"""The prior's mean curve, from a function or a SciPy distribution, checked wherever it is used."""

from dataclasses import field
from functools import partial
from typing import Any

import jax
import numpy as np

from likelihoods.arrays import (
    STATIC,
    Array,
    ArrayLike,
    Number,
    UserFunction,
    as_floats,
    bucket_size,
    namespace,
    prepend,
    pytree,
    traced,
)
from likelihoods.bayes.entry import last_entry, require_reached
from likelihoods.data.columns import check_rows, column
from likelihoods.data.observations import CensoredData
from likelihoods.data.ties import count_before, count_through, latest_tie
from likelihoods.pickling import HoldsFunctions
from likelihoods.status import Status, StatusCode, nan_unless_ok, require, worst
from likelihoods.tolerances import DENSITY_ERROR, PRIOR_ERROR, SMALLEST_JUMP, TIE_TOLERANCE, UNDERFLOW

OfTime = UserFunction

FAR = 1e100
"""Stands for infinity, where many formulas give NaN."""


BEFORE_ZERO = -1e-300
"""Zero ties only with itself, so this is an earlier time."""


MOST_ATOMS = 1 << 17
"""How many atoms of a SciPy distribution on the integers are listed, besides those in the data."""


@pytree
class Base(HoldsFunctions):
    """A survival function that jumps only at `atoms`. Traced values that are not valid are NaN."""

    function: OfTime = field(metadata=STATIC)
    pdf: OfTime | None = field(metadata=STATIC)
    atoms: Array
    origin: Array
    """The survival is one up to this time, whatever the formula says."""
    far: Number
    """The time that stands for infinity."""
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
        xp, early = namespace(time, self.origin, self.far, self.last_time), time <= self.origin
        safe = xp.where(early, self.last_time, xp.where(time >= FAR, self.far, time))
        values = call("prior_survival", self.function, safe)
        return namespace(values).where(early, 1.0, values)

    def jump(self, time: Array) -> Array:
        """The mass at each of the ascending times."""
        declared = count_through(self.atoms, time) > count_before(self.atoms, time)
        before, after = self._sides(time)
        drop = before - after
        hidden = ~declared & (drop > SMALLEST_JUMP)
        if len(self.atoms):
            # A listed time may have no mass. Unlike a jump, a continuous fall grows with the window.
            earlier, later = self._sides(time, width=10)
            declared = declared & (drop > (earlier - later) / 2) & (drop > 1e-14 * before)

        def message() -> str:
            return f"prior_survival jumps at time {time[hidden.argmax()]:.12g}, which is not among its `atoms`"

        return nan_unless_ok(require(~hidden.any(), Status.INVALID, message), drop * declared)

    def continuous_at(self, time: Array) -> Array:
        before, after = self._sides(time)
        return (before - after <= SMALLEST_JUMP).all()

    def _sides(self, time: Array, width: float = 1) -> Array:
        """The values before and after the times that tie with each `time`, or a window `width` times as wide."""
        xp = namespace(time)
        margin = xp.copysign(width * TIE_TOLERANCE, time)
        return self._evaluate(xp.stack([time * (1 - margin) + BEFORE_ZERO, time * (1 + margin)]))

    def density(self, time: Array, wanted: Array) -> Array:
        """The density where it is `wanted`, and one elsewhere, where it may not be finite."""
        time = namespace(time, wanted, self.last_time).where(wanted, time, self.last_time)
        values = call("prior_survival", self.pdf or partial(_density, self.function), time)
        values = namespace(values, wanted).where(wanted, abs(values), 1.0)
        lost = values != values

        def message() -> str:
            return (
                f"the density of prior_survival at time {time[lost.argmax()]:g} is undefined, or lost in round-off: "
                "write the function with `jax.numpy`, or give a frozen SciPy distribution itself"
            )

        return nan_unless_ok(require(~lost.any(), Status.INVALID, message), values)

    def exhausted(self, time: Array) -> Array:
        """Whether the prior has no mass left after one time."""
        return self.survival(time[None])[0] < UNDERFLOW

    def require_valid(self, time: Array) -> StatusCode:
        """Refuse a function that is no survival function across `time`, which may come in any order."""
        values = self.survival(namespace(time).sort(time.ravel()))
        return require((values == values).all(), Status.INVALID, str)

    def require_covered(self, data: CensoredData, time: Array) -> StatusCode:
        """Refuse times at which neither the data nor the prior says anything."""
        late = (time > latest_tie(self.last_time)).any() & data.event_table.open_ended

        def message() -> str:
            return (
                f"prior_survival is zero, or underflows, at the censored last time {self.last_time:g}, so nothing "
                f"says what happens by t = {time.max():g}: use a prior with a longer tail, in the data's unit of time"
            )

        return require(~(self.exhausted(self.last_time) & late), Status.UNIDENTIFIED, message)


def as_base(prior_survival: Any, atoms: ArrayLike | None, data: CensoredData, exits: Array) -> tuple[Base, StatusCode]:
    """A user's prior, and whether it is a survival function over `exits`, the distinct times of `data`."""
    first, last = exits[0], data.event_table.last_time
    function, pdf = prior_survival, None
    if hasattr(prior_survival, "sf"):
        if atoms is not None:
            raise ValueError("atoms must be left out when prior_survival is a SciPy distribution, which has its own")
        function, pdf, atoms = _from_scipy(prior_survival, exits)
    elif not callable(prior_survival):
        raise ValueError(
            "prior_survival must be a function of an array of times, such as `lambda t: jnp.exp(-t / 10)`, "
            f"or a frozen SciPy distribution, not {prior_survival!r}"
        )
    atoms = column("atoms", [] if atoms is None else atoms).astype(float)
    finite = check_rows("atoms", atoms, namespace(atoms).isfinite(atoms), "atoms must be finite times")
    at_zero = call("prior_survival", function, np.zeros(1))[0]
    origin = _origin(function, at_zero, atoms, first)
    far = _levelled_off(function) if traced(at_zero) else FAR
    base = Base(function, pdf, namespace(atoms).sort(atoms), origin, far, last)
    follow_up = namespace(first, last).linspace(namespace(first).minimum(first, 0.0), last, 256)
    status = worst(require(finite, Status.INVALID, str), base.require_valid(follow_up))
    if data.entries is None:
        return base, status
    entry, remedy = last_entry(data), "use a prior with a longer tail, in the data's unit of time"
    return base, worst(
        status, require_reached(~base.exhausted(entry), entry, "prior_survival is zero, or underflows,", remedy)
    )


def _origin(function: OfTime, at_zero: Array, atoms: Array, first: Array) -> Array:
    """Where a prior for lifetimes starts, since its formula need not hold at negative times. For others it is −∞."""
    listed = (atoms == 0).any()
    far_back = call("prior_survival", function, namespace(listed).where(listed, -FAR, 0.0)[None])[0]
    xp = namespace(at_zero, far_back, first)
    whole = (abs(at_zero - 1) <= PRIOR_ERROR) | xp.isnan(at_zero)
    starts_with_atom = listed & ~(abs(far_back - 1) <= PRIOR_ERROR)
    return xp.select([first < 0, whole, starts_with_atom], [-np.inf, 0.0, BEFORE_ZERO], -np.inf)


def _levelled_off(function: OfTime) -> Array:
    """An early time with the value that `function` has at `FAR`, where overflow makes many derivatives NaN."""
    grid = np.geomspace(1 / FAR, FAR, 1000)
    values = call("prior_survival", function, grid)
    falling = values[:-1] != values[-1]
    return (falling * grid[1:]).max(initial=grid[0])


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


def _check_survival(time: Array, values: Array) -> StatusCode:
    inside = (values >= -PRIOR_ERROR) & (values <= 1 + PRIOR_ERROR)
    rises = values[..., 1:] > values[..., :-1] + PRIOR_ERROR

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
        return _differences(survival, time)


def _differences(survival: OfTime, time: np.ndarray) -> np.ndarray:
    """The density of a function in NumPy, or NaN where round-off or the step decides it."""
    level, epsilon = survival(time), np.finfo(float).eps
    share = (np.cbrt(epsilon / abs(1 - level)) / 5).clip(1e-5, 1e-2)  # near one, a short step leaves no digits
    step = np.where(time == 0, 1e-7 * (abs(time).max() or 1), share * abs(time))
    back = step * (time != 0)  # the formula need not hold before zero
    fine, coarse = ((survival(time - k * back) - survival(time + k * step)) / (k * (back + step)) for k in (1, 2))
    error = abs(fine - coarse) + epsilon * level / step
    return np.where(error <= DENSITY_ERROR * fine, fine, np.nan)


def _from_scipy(distribution: Any, observed: Array) -> tuple[OfTime, OfTime, ArrayLike]:
    """The survival function, the density and the atoms. A mass too small to show in the first serves as the second."""
    try:
        low, high = distribution.support()
    except jax.errors.JAXTypeError:
        raise ValueError(
            "prior_survival is a SciPy distribution, whose parameters cannot vary under jit, vmap, grad or "
            "`empirical_bayes`: write it with `jax.numpy`, as in `lambda t: jnp.exp(-t / scale)`"
        ) from None
    except TypeError:
        raise ValueError("prior_survival must be frozen with its parameters, as `stats.gamma(2)` is") from None
    if np.ndim(low) or np.isnan(low):
        raise ValueError("prior_survival must be one SciPy distribution with valid parameters")

    def survival(time: Array) -> Array:
        return distribution.sf(np.where(time < FAR, time, np.inf))

    if hasattr(distribution, "pdf"):
        return survival, distribution.pdf, []
    if (points := getattr(getattr(distribution, "dist", distribution), "xk", None)) is not None:
        return survival, distribution.pmf, points - points[0] + low
    start = low if np.isfinite(low) else distribution.ppf(1e-16)
    lattice = start + np.arange(min(high - start + 1, MOST_ATOMS))
    lattice = np.union1d(lattice, start + np.round(observed[count_through(observed, lattice[-1]) :] - start))

    def steps(time: Array) -> Array:
        point = start + np.floor(time - start)  # some of SciPy's formulas hold only on the lattice
        return survival(point - (point > time))

    return steps, distribution.pmf, lattice[distribution.pmf(lattice) > 0]
