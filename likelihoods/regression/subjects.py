"""Subjects under Cox's model, whose curves take constraints in the Poisson form of β and the baseline together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from likelihoods.arrays import Array, ArrayLike, Flag, fixed, join, namespace, traced
from likelihoods.data.columns import number
from likelihoods.forms.partial import Draws
from likelihoods.functionals.base import Functional
from likelihoods.models.problem import Problem
from likelihoods.models.protocol import Maximum, Model
from likelihoods.regression.cox import CoxFit, maximise
from likelihoods.regression.joint import CoxHazards, Predicted
from likelihoods.regression.maximum import differentiable_maximum, for_search
from likelihoods.status import Status, StatusCode, require, worst


@dataclass(frozen=True, eq=False)
class Subject(Model):
    """Someone with given covariates under a Cox fit, made by `subject`."""

    scheme: ClassVar[str] = "Cox-model"

    fit: CoxFit
    columns: Array
    stratum: int
    offset: Array
    status: StatusCode

    def maximum(self) -> Maximum:
        return _Subjects([self]).maximum()

    def listed(self, subjects: Sequence[Any]) -> Model:
        if not all(isinstance(each, Subject) and each.fit is self.fit for each in subjects):
            raise ValueError("a subject of a Cox fit can be listed only with other subjects of the same fit")
        return _Subjects(subjects)

    def __repr__(self) -> str:
        values = self.fit.design.centre + self.fit.design.scale * self.columns
        return f"Subject({', '.join(f'{name}={value:g}' for name, value in zip(self.fit.names, values, strict=True))})"


def subject(fit: CoxFit, covariates: Any = None, *, stratum: Any = None, offset: ArrayLike = 0.0) -> Subject:
    """Someone under a Cox `fit`, to stand in place of a sample in `maximize`, `el_test` and the intervals.

    Functionals then refer to that subject's curve, and the likelihood is the Poisson form in the coefficients and
    every jump of the baseline, so ties are Breslow's. A list of subjects shares them.

    >>> fit = lk.cox(lk.parse("1, 2, 3, 4+, 5, 6+"), {"treated": [0, 1, 0, 1, 1, 0]})
    >>> interval = lk.el_interval(subject(fit, {"treated": 1}), lk.survival_at(3))
    >>> print(f"{interval.estimate:.3f} ({interval.low:.3f}, {interval.high:.3f})")
    0.556 (0.131, 0.915)
    """
    if not isinstance(fit, CoxFit):
        raise ValueError(f"fit must be the result of `cox`, not a {type(fit).__name__}")
    if fit.robust:
        raise ValueError("the likelihood ratio does not hold for a robust fit: refit without `robust` and `cluster`")
    shift = number("offset", offset)
    finite = require(abs(shift) < np.inf, Status.INVALID, lambda: f"offset must be finite, not {shift}")
    return Subject(fit, fit.subject(covariates), fit.stratum_code(stratum), shift, finite)


class _Checked(Problem):
    def require_movable(self, idle: Flag = np.False_) -> StatusCode:
        return require(
            (self.jacobian().any(axis=1) | idle).all(),
            Status.UNIDENTIFIED,
            lambda: (
                f"{' or '.join(map(repr, self.functionals))} is the same for every curve on the event times, so it "
                'would seem to be known exactly: ask for another; support="events" accepts that'
            ),
        )


@dataclass(frozen=True, eq=False)
class _Subjects(Model):
    scheme: ClassVar[str] = Subject.scheme

    subjects: Sequence[Subject]
    checked: bool = True

    @property
    def sample_count(self) -> int:
        return len(self.subjects)

    @property
    def is_poisson(self) -> bool:
        return True

    @property
    def has_boundary(self) -> bool:
        return False

    def specified(self, functionals: Sequence[Functional], form: str | None, support: Any, *values: Any) -> Model:
        super().specified(functionals, form, support)
        return replace(self, checked=support is None)

    def problem(self, functionals: Sequence[Functional]) -> Problem:
        problem = super().problem(functionals)
        return _Checked(**vars(problem)) if self.checked else problem

    def maximum(self) -> Maximum:
        return self._joint

    @cached_property
    def _joint(self) -> Maximum:
        subjects, fit = self.subjects, self.subjects[0].fit
        model = replace(fit.model, draws=Draws.of(fit.model.sets, "breslow"))
        with np.errstate(all="ignore"):
            parameters, _, _, status = maximise(*for_search((model, fit.design)))
            if traced(model):
                parameters = differentiable_maximum(model, parameters)
            # The baseline belongs to the greatest risk, so that none overflows.
            highest = fixed(model.log_risk(parameters).max())
            model = replace(model, offset=model.offset - highest)
            best = join([model.log_baseline(parameters), parameters])
        curves = tuple(Predicted(*fit._points(each.stratum), each.columns, each.offset - highest) for each in subjects)
        joint = CoxHazards(model, curves, best, namespace(best).ones(len(best)), fit.design.scale, fit.names)
        return Maximum(joint, 0, worst(fit.status, status, *(each.status for each in subjects)))
