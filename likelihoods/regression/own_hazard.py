"""A user's own cumulative hazard as a family, with derivatives by autodiff."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np

from likelihoods.arrays import Array, ArrayLike, UserFunction, pytree, traced
from likelihoods.data.columns import numbers
from likelihoods.data.intervals import IntervalData
from likelihoods.data.observations import CensoredData
from likelihoods.forms.continuous import hazard_between
from likelihoods.models.maximum import maximum
from likelihoods.models.parameters import Point
from likelihoods.pickling import HoldsFunctions
from likelihoods.programs import Snapshot, bounded_jit
from likelihoods.regression.contributions import Contributions, Rows, Terms
from likelihoods.regression.covariates import Encoding, encode
from likelihoods.regression.design import Design
from likelihoods.regression.distributions import log_chance
from likelihoods.regression.families import Family, Solution
from likelihoods.regression.likelihood import RegressionLikelihood, RegressionModel, quoted
from likelihoods.solvers.equations import call_compiled
from likelihoods.solvers.implicit import differentiable_root
from likelihoods.solvers.roots import first_reaching
from likelihoods.status import Status, refuse_traced, require, worst


@dataclass(frozen=True, eq=False)
class _Cumulative(HoldsFunctions):
    """H(t, parameters, x), whether or not the user's function takes x."""

    function: Callable[..., Array]

    def __call__(self, time: Array, parameters: Array, x: Array) -> Array:
        value = self.function(time, parameters, x) if len(x) else self.function(time, parameters)
        if jnp.shape(value) != ():
            raise ValueError(f"cumulative_hazard must return one number, not the shape {jnp.shape(value)}")
        return value


@pytree
class _OwnModel(RegressionModel):
    standardised: ClassVar[bool] = False

    contributions: Contributions
    cumulative: Snapshot

    def expand(self, parameters: Array) -> Point:
        return call_compiled(_expand, replace(self, cumulative=self.cumulative.anonymous), parameters)

    def log_likelihood(self, parameters: Array) -> Array:
        def cumulative(time: Array, x: Array) -> Array:
            return self.cumulative(time, parameters, x)

        def hazard(terms: Terms, time: Array) -> Array:
            values = jax.vmap(cumulative)(time, terms.columns.T)
            return jnp.where(values >= 0, values, np.nan)

        def within(left: Array, right: Array, x: Array) -> Array:
            return hazard_between(lambda time: cumulative(time, x), left, right)

        (exits, entries, windows), value = self.contributions, jnp.zeros(())
        if exits:
            rate = jax.vmap(jax.grad(cumulative))(exits.time, exits.columns.T)
            value += exits.weights @ (jnp.log(jnp.where(exits.event, rate, 1)) - hazard(exits, exits.time))
        if entries:
            value += entries.weights @ hazard(entries, entries.time)
        if windows:
            assert windows.left is not None
            before = hazard(windows, windows.left)
            inside = jnp.where(windows.closed, jax.vmap(within)(windows.left, windows.time, windows.columns.T), before)
            value += windows.weights @ (log_chance(inside) - windows.closed * before)
        return jnp.where(value < np.inf, value, -np.inf)


@bounded_jit
def _expand(model: _OwnModel, parameters: Array) -> Point:
    return Point.by_autodiff(model.log_likelihood, parameters)


@dataclass(frozen=True)
class OwnHazard(Family):
    """The family that `own_hazard` makes."""

    cumulative: _Cumulative
    start: tuple[float, ...]
    labels: tuple[str, ...]
    snapshot: Snapshot | None = field(default=None, repr=False)
    """The function as it was at a fit, from which that predicts."""

    def names(self, covariates: tuple[str, ...]) -> tuple[str, ...]:
        return self.labels

    def to_raw_columns(self, design: Design, size: int) -> Array:
        return np.eye(size)

    def read(self, data: CensoredData | IntervalData, covariates: Any, formula: str | None) -> tuple[Rows, Design]:
        design, start = _raw_design(covariates, formula, len(data.weights)), np.array(self.start)
        self._check_arguments(len(design.names))
        snapshot, x = self._snapshot(design), design.columns[:, 0]
        self._check_indexes(snapshot, len(x))
        return Rows.of(data, call_compiled(_origin, snapshot.anonymous, start, x)), design

    def model(self, rows: Rows, design: Design, origin: Array, unit: Array) -> _OwnModel:
        return _OwnModel(rows.contributions(design.columns), self._fitted)

    def solve(self, rows: Rows, design: Design) -> Solution:
        start, weights = np.array(self.start), rows.weights
        model = _OwnModel(rows.contributions(design.columns), self._snapshot(design))
        likelihood = RegressionLikelihood(model, weight=weights.sum() / (weights != 0).sum())
        value, _, information = likelihood.expand(start)
        valid = require(abs(value + information.sum()) < np.inf, Status.INVALID, lambda: _BAD_START)
        best, found = maximum(likelihood, model.domain(len(start)), start, None)
        status = worst(rows.status, valid, found.status(partial(quoted, self.labels)))
        parameters = best.parameters(best.maximum)
        return Solution(model, parameters, model.expand(parameters), found.steps, status)

    def given(self, model: Any) -> Self:
        return replace(self, snapshot=model.cumulative)

    @property
    def _fitted(self) -> Snapshot:
        assert self.snapshot is not None
        return self.snapshot.anonymous

    def hazards(self, fitted: Array, columns: Array, time: Array) -> tuple[Array, Array]:
        return call_compiled(_hazards, self._fitted, fitted, columns, time)

    def inverse(self, fitted: Array, columns: Array, cumulative: Array) -> Array:
        return call_compiled(_inverse, self._fitted, fitted, columns, cumulative)

    def _snapshot(self, design: Design) -> Snapshot:
        try:
            return Snapshot.of(self.cumulative, np.zeros(()), np.array(self.start), np.zeros(len(design.names)))
        except TypeError as error:
            error.add_note("cumulative_hazard must use `jax.numpy`, and is given its parameters as one array, in order")
            raise

    def _check_indexes(self, snapshot: Snapshot, covariates: int) -> None:
        """Refuse an index past the end of an array, for which JAX would take the last entry."""
        known = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype) if traced(leaf) else leaf, snapshot)
        with jax.core.eval_context():
            error = _index_error(known.anonymous, np.zeros(()), np.array(self.start), np.zeros(covariates)).get()
        if error:
            raise ValueError(f"cumulative_hazard reads past the end of its parameters or covariates: {error}")

    def _check_arguments(self, covariates: int) -> None:
        try:
            inspect.signature(self.cumulative.function).bind(*range(3 if covariates else 2))
        except TypeError:
            needed = "(t, parameters, x) with covariates" if covariates else "(t, parameters) without covariates"
            raise ValueError(f"cumulative_hazard must take {needed}") from None


def _raw_design(covariates: Any, formula: str | None, length: int) -> Design:
    """The covariates as they are, since only the user's function knows how they act."""
    raw, encoding = np.zeros((0, length)), Encoding(())
    if covariates is not None or formula is not None:
        raw, encoding = encode(covariates, formula)
    if raw.shape[1] != length:
        raise ValueError(f"covariates have {raw.shape[1]} rows but the data have {length}: give one for each, in order")
    design = Design(raw, np.zeros(len(raw)), np.ones(len(raw)), np.eye(len(raw)), Status.OK, encoding)
    return replace(design, columns=design.standardise(covariates)) if len(raw) else design


def _on_grid(function: Callable[[Array, Array], Any], columns: Array, values: Array) -> Any:
    return jax.vmap(jax.vmap(function, (0, None)), (None, 1))(values, columns)


def _index_error(cumulative: Snapshot, *arguments: Array) -> Any:
    from jax.experimental import checkify

    return checkify.checkify(cumulative.__call__, checkify.index_checks)(*arguments)[0]


@bounded_jit
def _origin(cumulative: Snapshot, parameters: Array, x: Array) -> Array:
    """Where lifetimes start."""
    return jnp.where(cumulative(jnp.zeros(()), parameters, x) > 0, -np.inf, 0.0)


def _since_origin(cumulative: Snapshot, parameters: Array, time: Array, x: Array) -> Array:
    """H, which is zero before time zero if it is zero there."""
    return jnp.where((time <= 0) & ~(cumulative(jnp.zeros(()), parameters, x) > 0), 0, cumulative(time, parameters, x))


@bounded_jit
def _hazards(cumulative: Snapshot, parameters: Array, columns: Array, times: Array) -> tuple[Array, Array]:
    def both(time: Array, x: Array) -> tuple[Array, Array]:
        value = _since_origin(cumulative, parameters, time, x)
        return value, jnp.where((time < 0) & (value == 0), 0, jax.grad(cumulative)(time, parameters, x))

    return _on_grid(both, columns, times)


@bounded_jit
def _inverse(cumulative: Snapshot, parameters: Array, columns: Array, values: Array) -> Array:
    def root(value: Array, x: Array) -> Array:
        found = first_reaching(lambda time: _since_origin(cumulative, parameters, time, x), value)
        return differentiable_root(lambda at: cumulative(at, parameters, x) - value, found)

    return _on_grid(root, columns, values)


def own_hazard(cumulative_hazard: UserFunction, start: ArrayLike | Mapping[str, float]) -> OwnHazard:
    """The family with S(t) = exp(−`cumulative_hazard(t, parameters)`), for `parametric`.

    The function is written in `jax.numpy` for one time, and with covariates it takes one subject's as a third
    argument. `parameters` is a vector, of any scale, whose search begins at `start`. A dict names its entries.

    >>> fit = lk.parametric(lk.parse("1, 2, 3+, 6"), own_hazard(lambda t, rate: rate[0] * t, {"rate": 1.0}))
    >>> fit.names, fit.coef.round(6)
    (('rate',), array([0.25]))
    """
    if not callable(cumulative_hazard):
        raise ValueError("cumulative_hazard must be a function, such as lambda t, p: (t / p[0]) ** p[1]")
    refuse_traced("own_hazard", start)
    values = np.ravel(numbers("start", list(start.values()) if isinstance(start, Mapping) else start))
    if len(values) == 0 or not np.isfinite(values).all():
        raise ValueError("start must have a finite number for each parameter")
    labels = start if isinstance(start, Mapping) else (f"p{index}" for index in range(len(values)))
    return OwnHazard(_Cumulative(cumulative_hazard), tuple(values.tolist()), tuple(map(str, labels)))


_BAD_START = (
    "the log likelihood or its derivatives are not finite at start: give a start at which the cumulative hazard is "
    "finite, not negative, and rising at each event"
)
