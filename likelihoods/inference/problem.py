"""Data, functionals and a form, put into the terms of the structured solver."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise, starmap
from typing import Any, Self

import jax.numpy as jnp
import numpy as np

from likelihoods.arrays import Array, all_true, fixed, join, namespace, traced
from likelihoods.curves.curve import Coordinate, Curve
from likelihoods.data.observations import CensoredData, check_sample
from likelihoods.data.sample import Sample, Source, of_scheme
from likelihoods.functionals.base import Functional
from likelihoods.functionals.integrals import Integral
from likelihoods.functionals.linear import Linear
from likelihoods.inference.padded import PaddedEquations
from likelihoods.inference.schemes import (
    Bracketed,
    Counted,
    Specified,
    estimates_of,
    likelihoods_of,
    require_common_start,
)
from likelihoods.inference.support import Support, events_suffice, is_anywhere, is_plain, starts_at_zero
from likelihoods.parameterisations import FORMS, Independent, Likelihood
from likelihoods.remedies import option, worded
from likelihoods.solvers.barrier_path import whole
from likelihoods.solvers.equations import Equations, LinearEquations, RatioEquations, SmoothEquations
from likelihoods.solvers.fit import require_double_precision
from likelihoods.solvers.objectives import objective
from likelihoods.solvers.structured import compiled_if_traced
from likelihoods.solvers.system import covariance, independent_combinations, rank, variances
from likelihoods.status import Status, require, worst

Samples = Source | Sequence[Source] | dict[Any, Source]
"""One sample, or a list or dict of independent ones."""

# A concrete likelihood solves only for concrete rows, so a traced functional must take the likelihood along.
_variances, _covariance = compiled_if_traced(variances), compiled_if_traced(covariance)


def as_samples(data: Any, verb: str, schemes: tuple[type[Source], ...] = (CensoredData,)) -> tuple[Any, ...]:
    """`data` as a tuple of samples, each of one of the `schemes` that `verb` takes."""
    data = list(data.values()) if isinstance(data, dict) else data
    given = data if isinstance(data, list | tuple) and data else [data]
    return tuple(of_scheme(sample, verb, *schemes).for_solving() for sample in given)


def choose_form(form: str | None, functionals: Sequence[Functional]) -> str:
    """`form`, which is by default the functionals' own."""
    if form is None:
        own = frozenset().union(*(functional.forms for functional in functionals))
        if "poisson" in own and len(own) > 1:
            raise ValueError(
                worded(
                    "these functionals belong to different likelihoods, which give different answers: choose one with ",
                    option("form", "f"),
                    " or ",
                    option("form", "poisson"),
                )
            )
        return next(iter(own)) if len(own) == 1 else "f"
    if form not in FORMS:
        raise ValueError(f"form must be one of {', '.join(map(repr, FORMS))}, not {form!r}")
    return form


@dataclass(frozen=True, eq=False)
class Problem:
    """A likelihood and some functionals, whose values are `equations.values(x) + offsets`."""

    samples: tuple[Sample, ...]
    specifieds: tuple[Specified, ...]
    functionals: Sequence[Functional]
    form: str
    estimates: tuple[Curve, ...]
    coordinate: Coordinate
    likelihood: Likelihood
    equations: Equations
    offsets: Array
    sizes: tuple[int, ...]
    """The number of values of each functional."""
    linear: Sequence[Linear]
    support: Support
    status: Array

    @classmethod
    def of(
        cls, samples: tuple[Sample, ...], functionals: Sequence[Functional], form: str | None, support: Support
    ) -> Self:
        """`support` must have been chosen."""
        require_double_precision()
        form = choose_form(form, functionals)
        return cls.on(samples, likelihoods_of(samples, form, functionals, support), functionals, form, support)

    @classmethod
    def on(
        cls,
        samples: tuple[Sample, ...],
        specifieds: tuple[Specified, ...],
        functionals: Sequence[Functional],
        form: str,
        support: Support,
    ) -> Self:
        estimates = estimates_of(specifieds)
        for functional in functionals:
            functional.check(len(samples))
        parts = [functional.linear(estimates) for functional in functionals]
        linear = [part for part in parts if part]
        status = worst(*(each.status for each in specifieds), *(part.status for part in linear))
        status = worst(status, require_common_start(samples, functionals))

        # Linear constraints make the problem concave, so look for the coordinate in which they all are.
        wanted = {part.coordinate if part else Coordinate.MASS for part in parts} or {Coordinate.MASS}
        coordinate = next((own for own in FORMS[form].coordinates if own in wanted), Coordinate.HAZARD)
        likelihood = _joint_likelihood(specifieds, coordinate)
        if len(linear) == len(parts) and wanted <= {coordinate} and (specifieds[0].linear or not parts):
            equations = _linear_equations(linear, estimates, len(likelihood.maximum))
            offsets = join([part.added for part in linear] or [np.zeros(0)])
            sizes = tuple(len(part.offset) for part in linear)
        else:
            equations, sizes = _smooth_equations(functionals, likelihood)
            offsets = np.zeros(sum(sizes))
            opaque = np.repeat([part is None for part in parts], sizes)
            status = worst(status, _check_smooth(functionals, estimates, likelihood, equations, opaque))
        defined = require(all_true(offsets == offsets), Status.UNIDENTIFIED, lambda: _not_finite(functionals))
        status = worst(status, defined, *(each.accepts(wanted, equations) for each in specifieds))
        posed = coordinate, likelihood, equations, offsets, sizes, linear
        return cls(samples, specifieds, functionals, form, estimates, *posed, support, status)

    def likelihood_in(self, coordinate: Coordinate) -> Likelihood:
        return _joint_likelihood(self.specifieds, coordinate)

    @property
    def has_hazards(self) -> bool:
        """Whether the likelihood can also be written in hazards."""
        return set(map(type, self.specifieds)) == {Counted}

    @property
    def bracketed(self) -> bool:
        """Whether a sample is interval-censored."""
        return Bracketed in map(type, self.specifieds)

    def reported(self, curves: tuple[Curve, ...]) -> tuple[Curve, ...]:
        """The curves of a solution as the user sees them."""
        if not (self.bracketed or self.likelihood.bounds):
            return curves

        def gradients(index: int) -> Array:
            return self.equations.linearise(self.point(curves))[1][:, self.blocks()[index]]

        return tuple(each.reported(curves[i], partial(gradients, i)) for i, each in enumerate(self.specifieds))

    def blocks(self) -> list[slice]:
        """Where each likelihood lies in the likelihood's vector."""
        parts = self.likelihood.parts if isinstance(self.likelihood, Independent) else [self.likelihood]
        return list(starmap(slice, pairwise(accumulate((len(likelihood.maximum) for likelihood in parts), initial=0))))

    def events_suffice(self, curves: Sequence[Curve], multipliers: Array) -> bool:
        """Whether a maximum on the event times is sure to be one over every distribution."""
        weighted, weights = [], (multipliers, multipliers)
        if isinstance(self.equations, RatioEquations):
            weights = self.equations.linear_multipliers(self.point(curves), multipliers)
        for part, stop in zip(self.linear, accumulate(self.sizes), strict=True):
            own = slice(stop - len(part.offset), stop)
            weighted += [(weights[0][own], term) for term in part.terms]
            weighted += [(weights[1][own], term) for term in part.denominator.terms] if part.denominator else []
        for index, (sample, curve) in enumerate(zip(self.samples, curves, strict=True)):
            terms = [each for each in weighted if each[1].sample == index]
            if terms and not events_suffice(sample, curve, self.coordinate, terms):
                return False
        return True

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
        return rank(independent_combinations(whole(likelihood), jacobian, np.ones(len(jacobian), bool))[0])

    def jacobian(self) -> Array:
        return self.equations.linearise(self.likelihood.maximum)[1]

    def point(self, curves: Iterable[Curve]) -> Array:
        """The likelihood's vector for one curve of each sample."""
        return join([curve.coordinates(self.coordinate) for curve in curves])

    def starting_point(self, start: Any) -> Array:
        """The likelihood's vector for `maximize`'s `start`."""
        if start is None:
            return self.likelihood.maximum
        starts = [start] if len(self.samples) == 1 else start
        if not isinstance(starts, list | tuple) or len(starts) != len(self.samples):
            raise ValueError(f"start must be a list of {len(self.samples)} starts, one for each sample")
        losses = (objective(check_sample(sample, "`start`"), self.form) for sample in self.samples)
        curves = [loss.curves(loss.start_at(own))[0] for loss, own in zip(losses, starts, strict=True)]
        return join([each.point(curve, self.coordinate) for each, curve in zip(self.specifieds, curves, strict=True)])

    @property
    def curved_in_masses(self) -> bool:
        return isinstance(self.equations, SmoothEquations) and self.coordinate is Coordinate.MASS

    def in_hazards(self) -> Self:
        """The same problem in other coordinates, which suit a functional that drives hazards towards one."""
        likelihood = self.likelihood_in(Coordinate.HAZARD)
        equations, _ = _smooth_equations(self.functionals, likelihood)
        return replace(self, coordinate=Coordinate.HAZARD, likelihood=likelihood, equations=equations)


def problems(
    samples: tuple[Sample, ...], functionals: Sequence[Functional], form: str | None, support: Support, *values: Array
) -> Iterator[tuple[Problem, bool]]:
    """The problems to solve in turn, and whether each is final. Otherwise it is if its `events_suffice`.

    Mass is seldom needed off the event times, and a plain call can usually show that without listing the others.
    """
    if is_anywhere(support) and all(map(is_plain, samples)) and namespace(*values) is np:
        for functional in functionals:
            functional.check(len(samples))
        parts = [part for each in functionals for part, _ in each.parts(range(len(samples)))]
        own_origins = len(samples) == 1 or all(map(starts_at_zero, samples))
        if own_origins and all(isinstance(part, Integral) and part.knots.bounded for part in parts):
            problem = Problem.of(samples, functionals, form, "events")
            if not (isinstance(problem.equations, SmoothEquations) or traced(problem.equations)):
                yield problem, False
    yield Problem.of(samples, functionals, form, support), True


def _joint_likelihood(specifieds: tuple[Specified, ...], coordinate: Coordinate) -> Likelihood:
    parts = tuple(each.likelihood(coordinate) for each in specifieds)
    return parts[0] if len(parts) == 1 else Independent.of(parts)


def _linear_equations(parts: Sequence[Linear], estimates: tuple[Curve, ...], length: int) -> Equations:
    rows = join([part.matrix(part.terms, estimates) for part in parts] or [np.zeros((0, length))], axis=0)
    if not any(part.denominator for part in parts):
        return LinearEquations(rows)
    denominators = join(
        [part.matrix(part.denominator.terms if part.denominator else (), estimates) for part in parts], axis=0
    )
    constants = join([part.denominator.offset if part.denominator else np.ones(len(part.offset)) for part in parts])
    intercepts = join([part.offset if part.denominator else np.zeros(len(part.offset)) for part in parts])
    return RatioEquations(rows, denominators, constants, intercepts)


def _smooth_equations(functionals: Sequence[Functional], likelihood: Likelihood) -> tuple[Equations, tuple[int, ...]]:
    if padded := PaddedEquations.of(functionals, likelihood):
        return padded, tuple(map(math.prod, padded.shapes))
    sizes: list[int] = []

    def values(x: Array) -> Array:
        curves = likelihood.curves(x)
        parts = [jnp.ravel(functional.evaluate(curves)).astype(float) for functional in functionals]
        sizes.extend(map(len, parts))
        return jnp.concatenate(parts)

    return SmoothEquations.trace(values, likelihood.maximum), tuple(sizes)


def _check_smooth(
    functionals: Sequence[Functional],
    estimates: tuple[Curve, ...],
    likelihood: Likelihood,
    equations: Equations,
    opaque: Array,
) -> Array:
    """Refuse functionals that Newton steps cannot start from."""
    values, jacobian = equations.linearise(likelihood.maximum)
    xp = namespace(values)

    def why_not_finite() -> str:
        for functional in functionals:
            functional.evaluate(estimates)  # on concrete curves, a refusal raises with its own reason
        return _not_finite(functionals)

    def why_flat() -> str:
        return worded(
            f"{_names(functionals)} has no gradient at the unconstrained maximum, so the chi-square limit does "
            "not hold: a functional must change smoothly with the curve (for a quantile, use `quantile`; "
            "if there are no events where it looks, give ",
            option("support", "anywhere"),
            ")",
        )

    finite = require(xp.isfinite(values).all() & xp.isfinite(jacobian).all(), Status.UNIDENTIFIED, why_not_finite)
    x = abs(whole(likelihood).maximum)
    varies = abs(whole(likelihood).varying_part(jacobian)) @ x > 1e-12 * (abs(jacobian) @ x + abs(values))
    return worst(finite, require((varies | ~opaque).all(), Status.UNIDENTIFIED, why_flat))


def _not_finite(functionals: Sequence[Functional]) -> str:
    return f"{_names(functionals)} or its gradient is not finite at the unconstrained maximum"


def _names(functionals: Sequence[Functional]) -> str:
    return " or ".join(map(repr, functionals))
