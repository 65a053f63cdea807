"""The log likelihoods as unconstrained functions, for any optimiser to minimise.

Every form is searched through its hazards, in the coordinates that stabilise their variance:
h = sin²(x / 2√r) for a chance, and h = (x / 2√r)² for a Poisson rate, with r at risk. The Hessian at the
maximum is then the identity, and unlike with logits it does not flatten out far from there.
"""

from dataclasses import field, replace
from typing import Any

import jax
import numpy as np

from likelihoods.arrays import (
    STATIC,
    Array,
    ArrayLike,
    UserFunction,
    add_up,
    append,
    as_floats,
    bucket_size,
    join,
    namespace,
    pytree,
)
from likelihoods.curves.conversions import is_mass, leftover_mass
from likelihoods.curves.curve import Curve, exponential_curve, mass_curve
from likelihoods.curves.estimators import hazard_sum, product_limit
from likelihoods.curves.padding import require_unchanged, surely_padded
from likelihoods.curves.subsurvival import SubSurvival, joint_to_subsurvival, subsurvival_to_joint
from likelihoods.data.columns import check_rows
from likelihoods.data.observations import CensoredData, check_sample
from likelihoods.forms.hazards import binomial_form, poisson_form
from likelihoods.forms.masses import subsurvival_form
from likelihoods.forms.support import Counts, checked_pair, checked_parameters, counts_of, with_entrants
from likelihoods.forms.terms import event_terms, sum_log
from likelihoods.pickling import HoldsFunctions
from likelihoods.randomness import Key
from likelihoods.status import Status, nan_unless_ok, require

Penalty = UserFunction

HAZARD_FORMS = {"poisson": poisson_form, "binomial": binomial_form}
PAIRED_FORMS = ("subsurvival", "joint")
FORMS = ("f", *HAZARD_FORMS, *PAIRED_FORMS)


@pytree
class Objective(HoldsFunctions):
    """A function of one vector, which may take any real values: a penalty minus a log likelihood."""

    tables: tuple[Counts, ...]
    """The counts at the event times, and then for a paired form at the censoring times."""
    form: str = field(metadata=STATIC)
    penalty: Penalty | None = field(metadata=STATIC)

    def __call__(self, x: ArrayLike, args: None = None) -> jax.Array:
        """The value to minimise. `args` is there because optimistix passes it."""
        penalty = 0.0 if self.penalty is None else self.penalty(*map(_as_penalised, self.curves(x), self.tables))
        if np.shape(penalty) != ():
            raise ValueError(f"penalty must return one number, not the shape {np.shape(penalty)}: sum it")
        return penalty - self.log_likelihood(x)

    def log_likelihood(self, x: ArrayLike) -> Array:
        """The log likelihood at `x`, without the penalty."""
        if self.form in HAZARD_FORMS:
            return HAZARD_FORMS[self.form](self.parameters(x), *self.tables)
        if self.form == "subsurvival":
            return subsurvival_form(self.parameters(x), self.tables)
        return add_up(map(_f_form, self.curves(x), self.tables))

    def parameters(self, x: ArrayLike) -> Any:
        """What the form's log likelihood takes: the hazards, the masses, or a pair of masses."""
        parameters = tuple(map(self._parameters_of, self.curves(x)))
        return parameters if self.form in PAIRED_FORMS else parameters[0]

    def curves(self, x: ArrayLike) -> tuple[Curve, ...]:
        """The curves at `x`: one, or (F, G) in the joint form, or (U₁, U₀) in the sub-survival form."""
        curve = _rate_curve if self.form == "poisson" else _chance_curve
        return _in_form(self, tuple(map(curve, self.tables, self._split(x))))

    @property
    def flat_start(self) -> Array:
        """The point with equal masses."""
        return self._start_with_shares(np.ones(len(self.events)))

    def random_start(self, key: Key) -> Array:
        """A point whose masses are drawn with a JAX `key`, and differ by up to a factor of ten."""
        size = len(self.events)
        draws = as_floats(jax.random.uniform(key, (bucket_size(size),)))[:size]
        return self._start_with_shares(0.2 * 10**draws)

    def start_at(self, start: Any) -> Array:
        """The point for a curve, a pair of curves or the form's parameters; for `None` flat, and for a key random."""
        if start is None:
            return self.flat_start
        if isinstance(start, jax.Array) and (
            jax.dtypes.issubdtype(start.dtype, jax.dtypes.prng_key) or start.dtype == np.uint32  # from PRNGKey
        ):
            return self.random_start(start)
        if isinstance(start, SubSurvival) and self.form == "subsurvival":
            start = start.event_mass, start.censoring_mass
        parts = checked_pair("events, censorings", start) if self.form in PAIRED_FORMS else (start,)
        parameters = [
            checked_parameters("start", self._parameters_of(part) if isinstance(part, Curve) else part, table)
            for part, table in zip(parts, self.tables, strict=True)
        ]
        return self._point(self._hazards(parameters))

    def residual(self, gradient: ArrayLike) -> Array:
        """The size of a gradient, free of scale: about the largest relative error left in a hazard."""
        return abs(as_floats(gradient) / _root(self.events)).max(initial=0.0)

    @property
    def events(self) -> Array:
        """The count behind each coordinate."""
        return join([table.events for table in self.tables])

    def _split(self, x: ArrayLike) -> list[Array]:
        point, sizes = as_floats(x), [len(table.time) for table in self.tables]
        if point.shape != (sum(sizes),):
            raise ValueError(f"x has shape {point.shape}, but this objective takes {sum(sizes)} coordinates")
        return namespace(point).split(point, sizes[:-1])

    def _parameters_of(self, curve: Curve) -> Array:
        return curve.hazard if self.form in HAZARD_FORMS else curve.mass

    def _hazards(self, parameters: list[Array]) -> list[Array]:
        if self.form in HAZARD_FORMS:
            return parameters
        if self.form != "subsurvival":
            return [
                mass_curve(table, append(mass, _checked_leftover(mass))).hazard
                for table, mass in zip(self.tables, parameters, strict=True)
            ]
        (events, censorings), (event_mass, censoring_mass) = self.tables, parameters
        leftover = _checked_leftover(join(parameters))
        observed = SubSurvival(events.time, event_mass, censorings.time, censoring_mass, leftover)
        return [curve.hazard for curve in subsurvival_to_joint(observed)]

    def _start_with_shares(self, shares: Array) -> Array:
        hazards = [
            mass_curve(table, append(share * (table.events > 0), table.open_ended)).hazard
            for table, share in zip(self.tables, self._split(shares), strict=True)
        ]
        return self._point(hazards)

    def _point(self, hazards: list[Array]) -> Array:
        return join([_coordinates(*pair, self.form == "poisson") for pair in zip(self.tables, hazards, strict=True)])


def objective(data: CensoredData, form: str = "f", *, penalty: Penalty | None = None) -> Objective:
    """Minus a log likelihood, as a plain unconstrained function for optax, optimistix or SciPy.

    `form` is "f", "poisson", "binomial", "subsurvival" or "joint". `penalty` is a differentiable function of
    the form's one or two curves, and is added. Begin at the result's `flat_start` or `random_start(key)`,
    and read the answer with its `curves(x)` or `parameters(x)`.

    >>> import jax, scipy.optimize
    >>> loss = objective(lk.parse("3+, 6, 2.2, 8+, 12"))
    >>> found = scipy.optimize.minimize(jax.jit(jax.value_and_grad(loss)), loss.flat_start, jac=True)
    >>> loss.parameters(found.x).round(3)
    array([0.2  , 0.267, 0.533])
    """
    if form not in FORMS:
        raise ValueError(f"form must be one of {', '.join(map(repr, FORMS))}, not {form!r}")
    if penalty is not None and not callable(penalty):
        raise ValueError("penalty must be a function of the curve, such as lambda c: (c.hazard**2).sum()")
    tables = [check_sample(data, "objective, like every general optimiser,").event_table]
    if form in PAIRED_FORMS:
        tables.append(data.censoring_table)
    counts = [counts_of(table) for table in tables]
    if form != "poisson":
        counts = [replace(each, events=nan_unless_ok(each.unbroken(), each.events)) for each in counts]
    if penalty is not None and data.padded:
        status = require_unchanged(
            "penalty",
            lambda trials: penalty(*(replace(trial.curve, cause=None) for trial in trials)),
            [(table, table.events != 0) for table in tables],
            surely_padded(data),
        )
        counts = [replace(each, events=nan_unless_ok(status, each.events)) for each in counts]
    if form == "subsurvival":
        counts = [with_entrants(each, data) for each in counts]
    return Objective(tuple(counts), form, penalty)


def closed_form(objective: Objective) -> tuple[Curve, ...]:
    """The curves at which `objective` would be least with no penalty."""
    estimate = hazard_sum if objective.form == "poisson" else product_limit
    return _in_form(objective, tuple(map(estimate, objective.tables)))


def _in_form(objective: Objective, curves: tuple[Curve, ...]) -> tuple[Curve, ...]:
    if objective.form != "subsurvival":
        return curves
    observed = joint_to_subsurvival(*curves)
    masses = append(observed.event_mass, 0.0), append(observed.censoring_mass, 0.0)
    return tuple(map(mass_curve, objective.tables, masses))


def _as_penalised(curve: Curve, table: Counts) -> Curve:
    """`curve`, with constants at any spare points, where a slope such as that of √h may be infinite."""
    if namespace(table.events) is np:
        return curve
    mass, hazard = (namespace(table.events).where(table.events == 0, 0.0, each) for each in (curve.mass, curve.hazard))
    return replace(curve, mass=mass, hazard=hazard)


def _f_form(curve: Curve, table: Counts) -> Array:
    """`f_form`, with the curve's own survival: 1 − Σ mass has too few digits for a light last subject."""
    return event_terms(table, curve.mass) + sum_log(table.censored, curve.levels[1:])


def _rate_curve(table: Counts, x: Array) -> Curve:
    return exponential_curve(table, (table.events > 0) * (x / _scale(table)) ** 2)


def _chance_curve(table: Counts, x: Array) -> Curve:
    xp = namespace(x, table.events)
    hazard = table.uncertain * xp.sin(x / _scale(table)) ** 2
    certain = (table.events > 0) & ~table.uncertain
    # A sum of logarithms keeps more digits than `product_curve`, and its derivative compiles sooner.
    curve = exponential_curve(table, xp.where(certain, np.inf, -xp.log1p(-hazard)))
    return replace(curve, hazard=hazard + certain)


def _coordinates(table: Counts, hazard: Array, poisson: bool) -> Array:
    """The inverse of `_rate_curve` or `_chance_curve`. A traced `hazard` that is not valid gives NaN."""
    free, limit = (table.events > 0, np.inf) if poisson else (table.uncertain, 1.0)
    remedy = "the likelihood must be positive there, so leave some mass for every observation"
    valid = check_rows("start's hazard", hazard, ~free | ((hazard > 0) & (hazard < limit)), remedy)
    xp = namespace(hazard, free)
    root = xp.where(valid, xp.where(free, hazard, 0.0), np.nan) ** 0.5
    return _scale(table) * (root if poisson else xp.arcsin(root))


def _checked_leftover(mass: Array) -> Array:
    valid = is_mass(mass)
    require(valid, Status.INVALID, lambda: "start's masses must not be negative, and must total at most one")
    return namespace(mass).where(valid, leftover_mass(mass), np.nan)


def _scale(table: Counts) -> Array:
    return 2 * _root(table.at_risk)


def _root(count: Array) -> Array:
    """The square root, or one for a spare row."""
    return (count + (count == 0)) ** 0.5
