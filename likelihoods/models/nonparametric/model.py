"""The model that a sample, or a list of independent ones, stands for."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NoReturn, Self

import numpy as np

from likelihoods.arrays import Array, Flag, fixed, traced
from likelihoods.curves.curve import Coordinate, Curve
from likelihoods.data.causes import CompetingData, competing_risks
from likelihoods.data.intervals import IntervalData
from likelihoods.data.observations import censored
from likelihoods.data.sample import of_scheme
from likelihoods.functionals.base import Constraint, Functional, Operation
from likelihoods.functionals.integrals import Integral
from likelihoods.functionals.quantiles import Quantile
from likelihoods.models.nonparametric.early_risk import require_early_risk
from likelihoods.models.nonparametric.influence import row_derivatives
from likelihoods.models.nonparametric.limits import interval_limit
from likelihoods.models.nonparametric.movable import unmoved
from likelihoods.models.nonparametric.problem import SampleProblem, joint_likelihood
from likelihoods.models.nonparametric.quantile_profile import QuantileProfile
from likelihoods.models.nonparametric.schemes import RIGHT_CENSORED, require_common_start, schemes_of
from likelihoods.models.nonparametric.support import (
    Support,
    choose_support,
    is_anywhere,
    is_plain,
    on_events,
    starts_at_zero,
)
from likelihoods.models.protocol import Limit, Maximum, Model
from likelihoods.parameterisations import FORMS
from likelihoods.remedies import option, worded
from likelihoods.solvers.equations import SmoothEquations
from likelihoods.solvers.fit import Fit
from likelihoods.solvers.turnbull import turnbull
from likelihoods.status import StatusCode, UnidentifiedError, refuse_traced, worst


@dataclass(frozen=True, eq=False)
class Nonparametric(Model):
    """Any distribution for each of `samples`, with its mass on `support`."""

    samples: tuple[Any, ...]
    form: str = "f"
    support: Support = "events"
    plain: bool = False
    """Whether mass may lie anywhere, but a maximum on the event times can be checked without listing the others."""

    def maximum(self) -> Maximum:
        schemes = schemes_of(self.samples, self.form, [], self.support)
        return Maximum(joint_likelihood(schemes, Coordinate.MASS), 0, worst(*(each.status for each in schemes)))

    @property
    def sample_count(self) -> int:
        return len(self.samples)

    def specified(self, functionals: Sequence[Functional], form: str | None, support: Any, *values: Any) -> Self:
        support = choose_support(support, functionals)
        if not self.has_covariance:
            refuse_traced("inference from interval-censored data", values)
        plain = is_anywhere(support) and all(map(is_plain, self.samples)) and not traced(values)
        return type(self)(self.samples, choose_form(form, functionals), support, plain)

    def refuse(self, caller: str) -> NoReturn:
        for sample in self.samples:
            of_scheme(sample, caller, *RIGHT_CENSORED)
        super().refuse(caller)

    def estimated_curves(self, functionals: Sequence[Functional]) -> tuple[tuple[Curve, ...], StatusCode]:
        schemes = schemes_of(self.samples, self.form, functionals, "events")
        status = worst(require_common_start(self.samples, functionals), *(each.status for each in schemes))
        return tuple(each.estimate for each in schemes), status

    def problem(self, functionals: Sequence[Functional]) -> SampleProblem:
        return self._problem_on(self.support, functionals)

    def problems(self, functionals: Sequence[Functional]) -> Iterator[SampleProblem]:
        if self.plain and (len(self.samples) == 1 or all(map(starts_at_zero, self.samples))):
            parts = (part for each in functionals for part, _ in each.parts(range(len(self.samples))))
            for functional in functionals:
                functional.check(len(self.samples))
            if all(isinstance(part, Integral) and part.knots.bounded for part in parts):
                problem = self._problem_on("events", functionals, provisional=True)
                if not (isinstance(problem.equations, SmoothEquations) or traced(problem.equations)):
                    yield problem
        yield self.problem(functionals)

    def _problem_on(
        self, support: Support, functionals: Sequence[Functional], provisional: bool = False
    ) -> SampleProblem:
        schemes = schemes_of(self.samples, self.form, functionals, support)
        return SampleProblem.on(schemes, functionals, self.form, support, provisional)

    def unconstrained_fit(self) -> Fit | None:
        alone = len(self.samples) == 1 and isinstance(self.samples[0], IntervalData)
        return turnbull(self.samples[0]) if alone and not self.is_poisson else None

    def profiles_quantiles(self, sample: int) -> bool:
        return isinstance(self.samples[sample], RIGHT_CENSORED)

    def quantile_profile(self, sample: int, quantile: Quantile, provisional: bool) -> QuantileProfile:
        data = of_scheme(self.samples[sample], "a comparison of quantiles", *RIGHT_CENSORED)
        # An age is a named time, at which mass may be added however few have entered.
        provisional &= self.plain and (quantile.age is None or data.entry is None)
        return QuantileProfile(data, quantile, self.form, self.support, provisional)

    @property
    def is_poisson(self) -> bool:
        return self.form == "poisson"

    @property
    def has_boundary(self) -> bool:
        return False

    @property
    def has_covariance(self) -> bool:
        return IntervalData not in map(type, self.samples)

    def limit(self, constraints: Sequence[Constraint], caller: str, calibration: object) -> Limit | None:
        return interval_limit(self.samples, constraints, caller, calibration)

    def require_evidence(self, functionals: Sequence[Functional]) -> StatusCode:
        return require_early_risk(self.samples, functionals, self.support)

    def row_weights(self, caller: str) -> list[Array]:
        return [sample.weights for sample in self.samples]

    def reweighted(self, weights: Sequence[Array]) -> Self:
        def reweighted(sample: Any, own: Array) -> Any:
            if isinstance(sample, CompetingData):
                return competing_risks(sample.time, sample.cause, entry=sample.entry, weights=own)
            return censored(sample.time, sample.event, entry=sample.entry, weights=own)

        return replace(self, samples=tuple(map(reweighted, self.samples, weights)), plain=False)

    def influence(self, functional: Functional) -> list[Array] | None:
        """It compiles nothing. But a row with no weight has no place in the table, and a flat function no problem."""
        if all(sample.weights.all() for sample in self.samples):
            with suppress(UnidentifiedError):
                return row_derivatives(self.problem([functional]))
        return None

    def resampled(self, counts: Sequence[Array]) -> Self:
        samples = tuple(sample.resampled(own) for sample, own in zip(self.samples, counts, strict=True))
        # A resample that cannot move a value is far from the data, and no reason to refuse.
        support = "events" if self.support is None else self.support
        return type(self)(samples, self.form, support, self.plain and all(map(is_plain, samples)))

    def without_derivatives(self) -> Self:
        return replace(self, samples=fixed(self.samples))

    def resampled_constraints(
        self, constraints: list[Constraint], asked: Sequence[Functional]
    ) -> tuple[list[Constraint], Flag]:
        """A resample has events only where the data do, so it understates the error of a value that they can't move."""
        if not self.has_covariance:
            self._require_placed(asked)
        if on_events(self.support):
            return constraints, np.False_
        problem = self._problem_on("events", [each.functional for each in constraints], provisional=True)
        sparse = unmoved(problem, self.samples, problem.blocks(), problem.likelihood).any()
        return [_multiplied_out(each, problem.estimates) for each in constraints], sparse

    def _require_placed(self, functionals: Sequence[Functional]) -> None:
        """Refuse an estimate that is a range, since resamples would meet its middle at no cost."""
        pairs = zip(self.samples, self.estimated_curves(functionals)[0], strict=True)
        curves = [turnbull(sample).curve if isinstance(sample, IntervalData) else own for sample, own in pairs]
        for functional in functionals:
            try:
                functional(*curves)
            except UnidentifiedError:
                raise UnidentifiedError(
                    f"the bootstrap needs one estimate, but {functional!r} depends on where in its interval a mass "
                    "lies: leave out `calibration`"
                ) from None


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


def _multiplied_out(constraint: Constraint, estimates: Sequence[Curve]) -> Constraint:
    """A constraint on a ratio without its division, which a resample with no denominator can meet by adding mass."""
    ratio = constraint.functional
    if not (isinstance(ratio, Operation) and ratio.symbol == "/"):
        return constraint
    excess = (ratio.first - ratio.second * constraint.value) / fixed(ratio.second.evaluate(estimates))
    return Constraint(excess, 0 * constraint.value, constraint.sign)
