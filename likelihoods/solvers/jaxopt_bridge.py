"""Maximum likelihood by a general optimiser from jaxopt, which is imported on first use."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from inspect import signature
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.sparse.linalg import cg

from likelihoods.arrays import Array, Number, as_floats, bucket_size, moving_as, namespace, traced
from likelihoods.curves.curve import Curve
from likelihoods.data.observations import CensoredData
from likelihoods.forms.support import Counts
from likelihoods.solvers import objectives
from likelihoods.solvers.fit import Fit, blank_unless_ok, require_double_precision
from likelihoods.solvers.objectives import Objective, Penalty
from likelihoods.status import Status, nan_unless_ok, require, worst
from likelihoods.tolerances import ITERATIVE_SOLVE, OPTIMISER_RESIDUAL, OPTIMISER_TARGET, ROUND_OFF

MAX_STEPS = 10_000


class Search(NamedTuple):
    """Where an optimiser stopped."""

    point: Array
    log_likelihood: Array
    steps: Number
    residual: Number


def maximize_with_jaxopt(
    data: CensoredData, form: str, solver: Any = "lbfgs", start: Any = None, penalty: Penalty | None = None
) -> Fit:
    """Maximise a form's log likelihood, less `penalty`, without the closed form.

    `solver` is "lbfgs", or a jaxopt solver's class, or a `functools.partial` of one. `start` is `None` for
    equal masses, a JAX key for random ones, or the form's curves or parameters.

    >>> maximize_with_jaxopt(lk.parse("3+, 6, 2.2, 8+, 12"), "f").curve.mass.round(8)
    array([0.2       , 0.26666667, 0.53333333])
    """
    require_double_precision()
    objective = objectives.objective(data, form, penalty=penalty)
    point = objective.start_at(start)
    search = _choose(solver)(objective, point)
    if not traced(search):
        search = Search(*(np.asarray(value)[()] for value in search))
    status = worst(
        require(
            ~namespace(objective.events).isnan(objective.events).any(), Status.INVALID, lambda: "the data are not valid"
        ),
        require(namespace(point).isfinite(point).all(), Status.INVALID, lambda: "start must be finite"),
        require(search.residual <= OPTIMISER_RESIDUAL, Status.UNCONVERGED, lambda: _failure(search)),
    )
    return Fit(
        curves=blank_unless_ok(status, _curves(objective, search.point)),
        log_likelihood=nan_unless_ok(status, search.log_likelihood),
        multipliers=np.zeros(0),
        steps=search.steps,
        residual=search.residual,
        status=status,
    )


def _curves(objective: Objective, maximum: Array) -> tuple[Curve, ...]:
    """The curves at the `maximum`, with derivatives that hold at weights of zero too.

    The coordinates are singular at a hazard of zero or one. With no penalty, the optimality conditions are not.
    """
    curves = objective.curves(maximum)
    if objective.penalty is not None or not traced(objective.events):
        return curves
    return tuple(
        replace(own, **{name: moving_as(vars(own)[name], vars(exact)[name]) for name in ("mass", "hazard", "levels")})
        for own, exact in zip(curves, objectives.closed_form(objective), strict=True)
    )


@cache
def import_jaxopt() -> Any:
    """jaxopt, without the warning that it gives on import, about which users can do nothing."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "JAXopt is no longer maintained", DeprecationWarning)
        import jaxopt
    return jaxopt


def _choose(solver: Any) -> Callable[[Objective, Array], Search]:
    if isinstance(solver, str) and solver == "lbfgs":
        return _search_with_lbfgs
    if not _is_solver_class(solver.func if isinstance(solver, partial) else solver):
        given = f"a {type(solver).__name__} already made" if hasattr(solver, "fun") else repr(solver)
        raise ValueError(
            "solver must be 'newton', 'lbfgs', or a jaxopt solver that is yet to be given its objective: "
            f"a class, or functools.partial(jaxopt.LBFGS, history_size=20), but not {given}"
        )
    return partial(_search_with, partial(solver))


def _is_solver_class(kind: Any) -> bool:
    if not (isinstance(kind, type) and hasattr(kind, "run")):
        return False
    return signature(kind).parameters.keys() >= {"fun", "tol", "maxiter"}


def _search_with(solver: partial, objective: Objective, start: Array) -> Search:
    """Run the user's solver. jaxopt's default tolerance is far too loose, so ours stands in for it."""
    if len(start) == 0:
        return Search(start, objective.log_likelihood(start), 0, 0.0)
    options = {"tol": OPTIMISER_TARGET / objective.residual(np.ones(len(start))), "maxiter": MAX_STEPS}
    point, state = solver(fun=objective, **options | solver.keywords).run(jnp.asarray(start))
    value, gradient = jax.jit(jax.value_and_grad(objective))(point)
    return Search(point, objective.log_likelihood(point), state.iter_num, _residual(objective, value, gradient))


def _search_with_lbfgs(objective: Objective, start: Array) -> Search:
    if objective.penalty is not None or traced(objective, start):
        # A penalty must see no spare rows, and must be traced afresh in case what it refers to has changed.
        return jax.jit(lambda start: _lbfgs(objective, start))(start)
    sizes = [len(table.time) for table in objective.tables]
    size = bucket_size(max(sizes))
    real = np.concatenate([np.arange(size) < length for length in sizes])
    padded_start = np.zeros(len(real))
    padded_start[real] = start
    padded = replace(objective, tables=tuple(_pad(table, size) for table in objective.tables))
    search = _compiled_lbfgs(padded, padded_start)
    return search._replace(point=as_floats(search.point)[real])


def _pad(table: Counts, size: int) -> Counts:
    """`table` with spare rows like those of traced data, which count for nothing."""
    spare = (0, size - len(table.time))
    time = np.pad(table.time, spare, constant_values=table.last_time)
    return replace(table, time=time, at_risk=np.pad(table.at_risk, spare), events=np.pad(table.events, spare))


def _lbfgs(objective: Objective, start: Array) -> Search:
    """L-BFGS, whose answer is differentiated through its zero gradient and not through the steps."""
    point, (steps, residual) = lax.custom_root(
        jax.grad(objective),
        start,
        lambda _, start: _descend(objective, start),
        _solve_linear,
        has_aux=True,
    )
    return Search(point, objective.log_likelihood(point), steps.astype(int), residual)


_compiled_lbfgs = jax.jit(_lbfgs)


def _solve_linear(hessian: Callable[[Array], Array], vector: Array) -> Array:
    # `cg` alone cannot be transposed, since its tolerance depends on `vector`.
    return lax.custom_linear_solve(hessian, vector, lambda *system: cg(*system, tol=ITERATIVE_SOLVE)[0], symmetric=True)


def lbfgs_iterates(objective: Objective, start: Array) -> Iterator[Array]:
    """`start`, and then the point after each step of the search that `solver="lbfgs"` makes."""
    require_double_precision()
    yield start
    if len(start):
        begin, unfinished, advance = map(jax.jit, _lbfgs_loop(objective))
        step = begin(start)
        while unfinished(step):
            step = advance(step)
            yield step.params


def _descend(objective: Objective, start: Array) -> tuple[Array, tuple[Array, Array]]:
    begin, unfinished, advance = _lbfgs_loop(objective)
    # `run` would stop on a norm that depends on the weights' scale, and would compile each step twice.
    point, state = lax.while_loop(unfinished, advance, begin(start))
    # The count is a float because `custom_root` cannot pass an integer through differentiation.
    return point, (state.iter_num.astype(float), _residual(objective, state.value, state.grad))


def _lbfgs_loop(objective: Objective) -> tuple[Callable[[Any], Any], ...]:
    """The first step of L-BFGS from a start, whether it goes on from a step, and the next step."""
    jaxopt, both = import_jaxopt(), jax.jit(jax.value_and_grad(objective))
    lbfgs = partial(jaxopt.LBFGS, both, value_and_grad=True)

    def unfinished(step: Any) -> Array:
        state = step.state
        return (_residual(objective, state.value, state.grad) > OPTIMISER_TARGET) & (state.iter_num < MAX_STEPS)

    def advance(step: Any) -> Any:
        # Values stop telling points apart long before gradients do, so a rise within round-off passes.
        round_off = ROUND_OFF * (abs(step.state.value) + objective.events.sum())
        halving = jaxopt.BacktrackingLineSearch(
            both, value_and_grad=True, condition="armijo", decrease_factor=0.5, tol=round_off
        )
        return lbfgs(linesearch=halving, linesearch_init="max").update(*step)

    return lambda start: jaxopt.OptStep(start, lbfgs().init_state(start)), unfinished, advance


def _residual(objective: Objective, value: Array, gradient: Array) -> Array:
    """NaN outside the parameter space, where a log likelihood's gradient means nothing."""
    return jnp.where(jnp.isfinite(value), objective.residual(gradient), np.nan)


def _failure(search: Search) -> str:
    if not np.isfinite(search.residual):
        return (
            f"the objective or its gradient is not finite after {search.steps} steps: "
            "check that any penalty is finite and differentiable, or try another start or solver"
        )
    return (
        f"the optimiser stopped after {search.steps} steps with a gradient residual of {search.residual:.1e}, "
        f"above {OPTIMISER_RESIDUAL:.0e}: give your own solver a lower tol or a higher maxiter, or soften any penalty"
    )
