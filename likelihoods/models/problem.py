"""A likelihood and some functionals, in the terms of the solver."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import jax.numpy as jnp
import numpy as np

from likelihoods.arrays import Array, Flag, Number, fixed, namespace
from likelihoods.curves.curve import Curve
from likelihoods.functionals.base import Functional
from likelihoods.functionals.parameters import Parameter
from likelihoods.models.padded import PaddedEquations
from likelihoods.parameterisations import Likelihood
from likelihoods.remedies import option, worded
from likelihoods.solvers.barrier_path import interior
from likelihoods.solvers.equations import Equations, LinearEquations, SmoothEquations
from likelihoods.solvers.fit import require_double_precision
from likelihoods.solvers.multistart import is_concave
from likelihoods.solvers.structured import Solution, compiled_if_traced
from likelihoods.solvers.system import covariance, independent_combinations, rank, variances
from likelihoods.status import Status, StatusCode, require, worst

# A concrete likelihood solves only for concrete rows, so a traced functional must take the likelihood along.
_variances, _covariance = compiled_if_traced(variances), compiled_if_traced(covariance)


@dataclass(frozen=True, eq=False)
class Problem:
    """The values of `functionals` are `equations.values(x) + offsets`, where x is the vector of `likelihood`."""

    functionals: Sequence[Functional]
    likelihood: Likelihood
    estimates: tuple[Curve, ...]
    equations: Equations
    offsets: Array
    sizes: tuple[int, ...]
    """The number of values of each functional."""
    steps: Number
    """Those that the unconstrained maximum took."""
    status: StatusCode
    provisional: bool = field(default=False, kw_only=True)
    """Whether it leaves out parameters that are seldom needed, such as masses off the event times."""

    @staticmethod
    def of(functionals: Sequence[Functional], likelihood: Likelihood, steps: Number, status: StatusCode) -> "Problem":
        """For any functionals, by autodiff."""
        require_double_precision()
        estimates = likelihood.curves(likelihood.maximum)
        if not functionals:
            none = LinearEquations(np.zeros((0, len(likelihood.maximum))))
            return Problem(functionals, likelihood, estimates, none, np.zeros(0), (), steps, status)
        require_curves(functionals, estimates)
        if likelihood.bounds is not None:  # the estimate may leave no mass past the last time where other curves do
            status = worst(status, _require_defined(functionals, likelihood.curves(interior(likelihood).maximum)))
        parts = [functional.linear(estimates) for functional in functionals]
        equations, sizes = smooth_equations(functionals, likelihood)
        opaque = np.repeat([part is None for part in parts], sizes)
        smooth = require_smooth(functionals, estimates, likelihood, equations, opaque)
        status = worst(status, smooth, *(part.status for part in parts if part))
        return Problem(functionals, likelihood, estimates, equations, np.zeros(sum(sizes)), sizes, steps, status)

    def about(self, functionals: Sequence[Functional]) -> "Problem":
        """The same likelihood, with other functionals."""
        return self.of(functionals, self.likelihood, self.steps, self.status)

    @property
    def is_concave(self) -> bool:
        """Whether any local maximum under constraints on its values is global."""
        return is_concave(self.likelihood, self.equations)

    def suffices(self, curves: Sequence[Curve], multipliers: Array) -> bool:
        """Whether a maximum of a `provisional` problem is sure to be one of the whole."""
        return True

    def starting_point(self, start: Any) -> Array:
        """The vector for `maximize`'s `start`."""
        raise ValueError("a model has its own start: leave out `start`")

    def starts(self, targets: Array, signs: np.ndarray, active: Array) -> list[Array] | Solution:
        """Where the search for a constrained maximum starts, or that maximum if the model knows it.

        The solver adds starts of its own where it needs them.
        """
        return [self.likelihood.maximum]

    def other_maxima(self, cutoff: Array) -> list[Array]:
        """Local maxima whose statistic is below `cutoff`, about each of which an interval may have another piece."""
        return []

    def require_movable(self, idle: Flag = np.False_) -> StatusCode:
        """Refuse a value that only seems to be known exactly. The answer does not rest on those that are `idle`."""
        return Status.OK

    def reported(self, curves: tuple[Curve, ...]) -> tuple[Curve, ...]:
        """The curves of a solution as the user sees them."""
        return curves if has_times(curves[0]) else ()

    def reported_limit(self, sample: int, time: Array, side: int) -> Array:
        """The same for a quantile's lower (`side` −1) or upper (+1) limit, which is at a `time` of that curve."""
        return time

    def estimate(self) -> Array:
        """The functionals' values at the unconstrained maximum."""
        return self.equations.values(self.likelihood.maximum) + self.offsets

    def shaped(self, values: Array) -> Array:
        """One for each value of the last functional, as a number if that is what it gives."""
        if isinstance(self.equations, PaddedEquations):
            return values if self.equations.shapes[-1] or len(values) > 1 else values[0]
        return values[0] if len(values) == 1 and np.ndim(self.functionals[-1].evaluate(self.estimates)) == 0 else values

    def variances(self) -> Array:
        """The diagonal of `covariance`."""
        return _variances(self.likelihood, self.likelihood.maximum, self.jacobian())

    def covariance(self) -> Array:
        """The functionals' covariance by the delta method."""
        return _covariance(self.likelihood, self.likelihood.maximum, self.jacobian())

    def rank(self) -> Array:
        """The number of independent values."""
        jacobian = self.jacobian()
        likelihood, jacobian = fixed((self.likelihood, jacobian))
        return rank(independent_combinations(interior(likelihood), jacobian, np.ones(len(jacobian), bool))[0])

    def jacobian(self) -> Array:
        return self.equations.linearise(self.likelihood.maximum)[1]


def has_times(curve: Curve) -> bool:
    """False for what functionals see of a model that has parameters alone."""
    return curve.coef is None or len(curve.time) > 0


def require_curves(functionals: Sequence[Functional], curves: Sequence[Curve]) -> None:
    for functional in functionals:
        functional.check(len(curves))
        for part, taken in functional.parts(range(len(curves))):
            if not (isinstance(part, Parameter) or all(has_times(curves[index]) for index in taken)):
                raise ValueError(
                    f"{part!r} is a functional of a curve, and this model has none: use `parameter` or `coefficient`, "
                    "give `model` a `curve`, or for a Cox fit take a `subject`"
                )


def _require_defined(functionals: Sequence[Functional], curves: Sequence[Curve]) -> StatusCode:
    parts = (each for functional in functionals for each in functional.parts(range(len(curves))))
    linear = [part.linear([curves[index] for index in taken]) for part, taken in parts]
    return worst(Status.OK, *(part.status for part in linear if part))


def smooth_equations(functionals: Sequence[Functional], likelihood: Likelihood) -> tuple[Equations, tuple[int, ...]]:
    if padded := PaddedEquations.of(functionals, likelihood):
        return padded, tuple(map(math.prod, padded.shapes))
    sizes: list[int] = []

    def values(x: Array) -> Array:
        curves = likelihood.curves(x)
        parts = [jnp.ravel(functional.evaluate(curves)).astype(float) for functional in functionals]
        sizes.extend(map(len, parts))
        return jnp.concatenate(parts)

    return SmoothEquations.trace(values, likelihood.maximum), tuple(sizes)


def require_smooth(
    functionals: Sequence[Functional],
    estimates: tuple[Curve, ...],
    likelihood: Likelihood,
    equations: Equations,
    opaque: Array,
) -> StatusCode:
    """Refuse functionals that Newton steps cannot start from."""
    values, jacobian = equations.linearise(likelihood.maximum)
    xp = namespace(values)

    def why_not_finite() -> str:
        for functional in functionals:
            functional.evaluate(estimates)  # on concrete curves, a refusal raises with its own reason
        return not_finite(functionals)

    def why_flat() -> str:
        return worded(
            f"{_names(functionals)} has no gradient at the unconstrained maximum, so the chi-square limit does "
            "not hold: a functional must change smoothly with the curve (for a quantile, use `quantile`; "
            "if there are no events where it looks, give ",
            option("support", "anywhere"),
            ")",
        )

    finite = require(xp.isfinite(values).all() & xp.isfinite(jacobian).all(), Status.UNIDENTIFIED, why_not_finite)
    x = abs(interior(likelihood).maximum)
    varies = abs(interior(likelihood).varying_part(jacobian)) @ x > 1e-12 * (abs(jacobian) @ x + abs(values))
    return worst(finite, require((varies | ~opaque).all(), Status.UNIDENTIFIED, why_flat))


def not_finite(functionals: Sequence[Functional]) -> str:
    return f"{_names(functionals)} or its gradient is not finite at the unconstrained maximum"


def _names(functionals: Sequence[Functional]) -> str:
    return " or ".join(map(repr, functionals))
