"""A log likelihood that a user writes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial

from likelihoods.arrays import STATIC, Array, UserFunction, fixed, join, pytree, traced
from likelihoods.curves.curve import Curve, parameters_alone
from likelihoods.functionals.parameters import written_in_jax
from likelihoods.models.domains import Layout
from likelihoods.models.maximum import maximum
from likelihoods.models.parameters import LogLikelihood, remembered
from likelihoods.models.protocol import Maximum, Model
from likelihoods.pickling import HoldsFunctions
from likelihoods.programs import Program
from likelihoods.solvers.equations import SmoothEquations, call_compiled
from likelihoods.solvers.fit import require_double_precision
from likelihoods.status import Status, StatusCode, require, worst

DENSE = 300
"""With more entries than this, the information is never formed."""


def model(
    log_likelihood: UserFunction,
    parameters: Mapping[str, Any],
    *,
    curve: UserFunction | None = None,
    maximum: Mapping[str, Any] | None = None,
    solve: UserFunction | None = None,
) -> Model:
    """A model of your own, which `maximize`, the tests, intervals, profiles and regions take in place of data.

    Parameters
    ----------
    log_likelihood : callable
        From a dict of parameters to one number, in `jax.numpy`. It closes over its data, as they are now.
    parameters : dict
        A starting value for each parameter: a number or an array, which is unrestricted, or one that `positive`,
        `probability` or `simplex` has given a domain. The maximum is the one that is reached from there.
    curve : callable, optional
        From the dict of parameters to a `step_curve`. With it, every functional of a curve applies.
    maximum : dict, optional
        The maximiser, if it has a closed form. It may be on the boundary. It is checked, and takes the search's place.
    solve : callable, optional
        `solve(p, score)` gives the inverse of the information at `p` times `score`, in `jax.numpy`. All three are dicts
        of the same shapes. It preconditions the solves of a large model, so a positive definite approximation will do.

    Returns
    -------
    Model
        Its functionals are `parameter` and, with `curve`, those of curves.

    Examples
    --------
    >>> import jax.numpy as jnp
    >>> coin = model(lambda p: 7 * jnp.log(p["q"]) + 13 * jnp.log1p(-p["q"]), {"q": lk.probability(0.5)})
    >>> interval = lk.el_interval(coin, lk.parameter("q"))
    >>> print(f"{interval.estimate:.2f} ({interval.low:.3f}, {interval.high:.3f})")
    0.35 (0.168, 0.568)
    """
    require_double_precision()
    layout, start, status = Layout.of(parameters)
    known, valid = (None, Status.OK) if maximum is None else layout.point("maximum", maximum)
    made = UserModel(log_likelihood, curve, solve, layout, start, known, worst(status, valid))
    made.checked  # noqa: B018
    return made


@dataclass(frozen=True, eq=False)
class UserModel(Model, HoldsFunctions):
    """A log likelihood and its parameters, made by `model`."""

    log_likelihood: UserFunction
    curve: UserFunction | None
    solve: UserFunction | None
    layout: Layout
    start: Array
    known: Array | None
    """The maximiser, if the user gave it."""
    status: StatusCode

    @cached_property
    def checked(self) -> tuple["_Traced", StatusCode]:
        """The functions as they read now, and whether the search can start."""
        function = _Traced.of(self)
        value, gradient = function.linearised(self.start)
        infinite = ~(abs(gradient[0]) < np.inf)

        def message() -> str:
            if not np.isfinite(value[0]):
                return (
                    f"the log likelihood is {value[0]} at the start, and must be finite: check the starts and domains"
                )
            return (
                f"the log likelihood's gradient in {self.layout.names(infinite)} is not finite at the start: `where` "
                "does not hide a NaN or an infinity from a gradient, so make its arguments safe in every row"
            )

        finite = require((abs(value[0]) < np.inf) & ~infinite.any(), Status.INVALID, message)
        return function, worst(self.status, finite, self._require_finite_maximum(function))

    def _require_finite_maximum(self, function: "_Traced") -> StatusCode:
        if self.known is None:
            return Status.OK
        value = function.value(self.known)
        on_bound = (self.layout.domain.bounded & (self.known == 0)).any()  # where 0 · log 0 is NaN, but has a limit
        return require(
            (abs(value) < np.inf) | (on_bound & (value != value)),
            Status.INVALID,
            lambda: f"the log likelihood is {value} at `maximum`, and must be finite: correct it, or leave it out",
        )

    def maximum(self) -> Maximum:
        if "_fitted" in vars(self):
            return vars(self)["_fitted"]
        function, valid = self.checked
        try:
            likelihood, found = maximum(function, self.layout.domain, *fixed((self.start, self.known)))
        except NotImplementedError as error:
            raise ValueError(
                f"log_likelihood has no second derivative in JAX ({error}): write that term in another way"
            ) from error
        doubt = "" if self.solve is None else ". Or `solve` may be far from the inverse of the information"
        fitted = Maximum(likelihood, found.steps, worst(valid, found.status(self.layout.names, doubt=doubt)))
        if not traced(likelihood, found):  # a tracer that was kept could outlive its transformation
            vars(self)["_fitted"] = fitted
        return fitted

    def penalised(self, penalty: UserFunction) -> Self:
        return replace(
            self, log_likelihood=lambda p: self.log_likelihood(p) - _number("penalty", penalty, p), known=None
        )

    def __repr__(self) -> str:
        entries = (f"{name}: {kind}{list(shape) or ''}" for name, kind, shape in self.layout.entries)
        return f"Model({', '.join(entries)})"

    def __reduce__(self) -> tuple[Any, ...]:
        """A traced program cannot be pickled, so the copy traces its functions again."""
        return object.__new__, (type(self),), replace(self).__getstate__()


def _called(name: str, function: UserFunction, parameters: dict[str, Array]) -> Any:
    if not callable(function):
        raise ValueError(f"{name} must be a function of the dict of parameters, not {function!r}")
    with written_in_jax(name):
        return function(parameters)


def _number(name: str, function: UserFunction, parameters: dict[str, Array]) -> Array:
    result = _called(name, function, parameters)
    if result is None or np.shape(result):
        found = "None" if result is None else f"the shape {np.shape(result)}: sum it"
        raise ValueError(f"{name} must return one number, not {found}")
    return jnp.asarray(result, float)


def _information_product(log_likelihood: SmoothEquations, parameters: Array, direction: Array) -> Array:
    product = log_likelihood.curvature(parameters, -np.ones(1))
    assert product is not None
    return product(direction)


def _solved(solve: SmoothEquations, parameters: Array, score: Array) -> Array:
    return solve.values(jnp.concatenate([parameters, score]))


@pytree
class _Traced(LogLikelihood):
    log_likelihood: SmoothEquations
    constants: list[Array]
    program: Program = field(metadata=STATIC)
    structure: Any = field(metadata=STATIC)
    """`program` and its `constants` give the leaves of the curve, and this puts them together."""
    solve: SmoothEquations | None
    """From the parameters and a score, end to end, to a step."""

    @classmethod
    def of(cls, model: UserModel) -> Self:
        def value(x: Array) -> Array:
            return _number("log_likelihood", model.log_likelihood, model.layout.parameters(x))[None]

        def curve(x: Array) -> Curve:
            parameters = model.layout.parameters(x)
            own = None if model.curve is None else _called("curve", model.curve, parameters)
            if not (model.curve is None or isinstance(own, Curve)):
                raise ValueError(f"curve must return a `step_curve`, not a {type(own).__name__}")
            return parameters_alone(parameters, own)

        def step(both: Array) -> Array:
            x, score = jnp.split(both, 2)
            parameters, solve = model.layout.parameters(x), model.solve
            (own,) = jax.linear_transpose(model.layout.step, parameters)(score)
            assert solve is not None
            found = _called("solve", lambda p: solve(p, own), parameters)
            model.layout.check_shapes("what solve returns", found)
            return model.layout.step(found)

        equations = SmoothEquations.trace(value, model.start)
        solve = None if model.solve is None else SmoothEquations.trace(step, join([model.start, model.start]))
        program, constants, shapes = Program.trace(curve, model.start, differentiated=True)
        # NumPy's arrays would be copied to the device at every step, and could change under the model.
        with jax.core.eval_context():
            equations = jax.tree.map(lambda leaf: leaf if traced(leaf) else jnp.array(leaf), equations)
        return cls(equations, constants, program, jax.tree.structure(shapes), solve)

    def value(self, parameters: Array) -> Array:
        if traced(self, parameters):
            return self.log_likelihood.values(parameters)[0]
        return self.linearised(parameters)[0][0]

    @remembered
    def linearised(self, parameters: Array) -> tuple[Array, Array]:
        """The value and the gradient."""
        return self.log_likelihood.linearise(parameters)

    def derivatives(self, parameters: Array) -> tuple[Array, Array | Callable[[Array], Array]]:
        gradient = self.linearised(parameters)[1][0]
        if len(parameters) <= DENSE:
            return gradient, -self.log_likelihood.hessian(parameters, np.ones(1))
        return gradient, Partial(_information_product, self.log_likelihood, parameters)

    def preconditioner(self, parameters: Array) -> Callable[[Array], Array] | None:
        return None if self.solve is None else Partial(_solved, self.solve, parameters)

    def curve(self, parameters: Array) -> Curve:
        return self.structure.unflatten(call_compiled(self.program, self.constants, parameters))
