"""Functionals of independent samples, in the coordinates in which they are linear."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any, Self

import numpy as np

from likelihoods.arrays import Array, Flag, all_true, join
from likelihoods.curves.curve import Coordinate, Curve
from likelihoods.data.observations import check_sample
from likelihoods.data.ties import latest_tie
from likelihoods.functionals.base import Functional
from likelihoods.functionals.linear import Linear
from likelihoods.models.nonparametric.movable import require_movable
from likelihoods.models.nonparametric.schemes import Scheme, require_common_start
from likelihoods.models.nonparametric.support import Support, events_suffice, is_anywhere
from likelihoods.models.problem import Problem, not_finite, require_smooth, smooth_equations
from likelihoods.parameterisations import FORMS, Independent, Likelihood
from likelihoods.solvers.equations import Equations, LinearEquations, RatioEquations
from likelihoods.solvers.fit import require_double_precision
from likelihoods.solvers.objectives import objective
from likelihoods.status import Status, StatusCode, require, worst


@dataclass(frozen=True, eq=False)
class SampleProblem(Problem):
    schemes: tuple[Scheme, ...]
    form: str
    support: Support
    coordinate: Coordinate
    linear: Sequence[Linear]

    @classmethod
    def on(
        cls,
        schemes: tuple[Scheme, ...],
        functionals: Sequence[Functional],
        form: str,
        support: Support,
        provisional: bool = False,
    ) -> Self:
        require_double_precision()
        estimates = tuple(each.estimate for each in schemes)
        for functional in functionals:
            functional.check(len(schemes))
        parts = [functional.linear(estimates) for functional in functionals]
        linear = [part for part in parts if part]
        comparable = require_common_start([each.sample for each in schemes], functionals)
        status = worst(comparable, *(each.status for each in schemes), *(part.status for part in linear))

        # Linear constraints make the problem concave, so look for the coordinate in which they all are.
        wanted = {part.coordinate if part else Coordinate.MASS for part in parts} or {Coordinate.MASS}
        coordinate = next((own for own in FORMS[form].coordinates if own in wanted), Coordinate.HAZARD)
        likelihood = joint_likelihood(schemes, coordinate)
        if len(linear) == len(parts) and wanted <= {coordinate}:
            equations = _linear_equations(linear, estimates, len(likelihood.maximum))
            offsets = join([part.added for part in linear] or [np.zeros(0)])
            sizes = tuple(len(part.offset) for part in linear)
        else:
            equations, sizes = smooth_equations(functionals, likelihood)
            offsets = np.zeros(sum(sizes))
            # A value that is flat on the event times may not be so once mass can lie elsewhere.
            opaque = np.repeat([part is None and not provisional for part in parts], sizes)
            status = worst(status, require_smooth(functionals, estimates, likelihood, equations, opaque))
        defined = require(all_true(offsets == offsets), Status.UNIDENTIFIED, lambda: not_finite(functionals))
        status = worst(status, defined, *(each.accepts(wanted, equations) for each in schemes))
        general = functionals, likelihood, estimates, equations, offsets, sizes, 0, status
        return cls(*general, schemes, form, support, coordinate, linear, provisional=provisional)

    def about(self, functionals: Sequence[Functional]) -> Self:
        return self.on(self.schemes, functionals, self.form, self.support)

    def blocks(self) -> list[slice]:
        """Where each sample lies in the vector."""
        return self.likelihood.slices if isinstance(self.likelihood, Independent) else [slice(None)]

    def point(self, curves: Iterable[Curve]) -> Array:
        """The vector for one curve of each sample."""
        return join([curve.coordinates(self.coordinate) for curve in curves])

    def suffices(self, curves: Sequence[Curve], multipliers: Array) -> bool:
        weighted, weights = [], (multipliers, multipliers)
        if isinstance(self.equations, RatioEquations):
            weights = self.equations.linear_multipliers(self.point(curves), multipliers)
        for part, stop in zip(self.linear, accumulate(self.sizes), strict=True):
            own = slice(stop - len(part.offset), stop)
            weighted += [(weights[0][own], term) for term in part.terms]
            weighted += [(weights[1][own], term) for term in part.denominator.terms] if part.denominator else []
        for index, (scheme, curve) in enumerate(zip(self.schemes, curves, strict=True)):
            terms = [each for each in weighted if each[1].sample == index]
            if terms and not events_suffice(scheme.sample, scheme.fewest, curve, self.coordinate, terms):
                return False
        return True

    def starting_point(self, start: Any) -> Array:
        starts = [start] if len(self.schemes) == 1 else start
        if not isinstance(starts, list | tuple) or len(starts) != len(self.schemes):
            raise ValueError(f"start must be a list of {len(self.schemes)} starts, one for each sample")
        losses = (objective(check_sample(each.sample, "`start`"), self.form) for each in self.schemes)
        curves = [loss.curves(loss.start_at(own))[0] for loss, own in zip(losses, starts, strict=True)]
        return join([each.point(curve, self.coordinate) for each, curve in zip(self.schemes, curves, strict=True)])

    def require_movable(self, idle: Flag = np.False_) -> StatusCode:
        restricted = self.support is None or (
            is_anywhere(self.support) and any(each.restricted for each in self.schemes)
        )
        if not (self.sizes and restricted):
            return Status.OK
        return require_movable(self, [each.sample for each in self.schemes], self.blocks(), self.support, idle)

    def reported(self, curves: tuple[Curve, ...]) -> tuple[Curve, ...]:
        def gradients(index: int) -> Array:
            return self.equations.linearise(self.point(curves))[1][:, self.blocks()[index]]

        return tuple(each.reported(curves[i], partial(gradients, i)) for i, each in enumerate(self.schemes))

    def reported_limit(self, sample: int, time: Array, side: int) -> Array:
        if side > 0 and is_anywhere(self.support) and time > latest_tie(self.estimates[sample].last_time):
            return np.array(np.inf)  # mass beyond the last time may lie however late
        return self.schemes[sample].reported_time(time)


def joint_likelihood(schemes: Sequence[Scheme], coordinate: Coordinate) -> Likelihood:
    parts = tuple(each.likelihood(coordinate) for each in schemes)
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
