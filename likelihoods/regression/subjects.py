"""Subjects under Cox's model, whose curves take constraints in the Poisson form of β and the baseline together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from likelihoods.arrays import Array, join
from likelihoods.curves.curve import Coordinate
from likelihoods.data.columns import number
from likelihoods.data.tables import EventTable
from likelihoods.forms.partial import Draws
from likelihoods.functionals.base import Functional
from likelihoods.inference.schemes import Modelled, Specified
from likelihoods.parameterisations.likelihood import Likelihood
from likelihoods.regression.ascent import ascend, reached
from likelihoods.regression.cox import SEPARATED, CoxFit
from likelihoods.regression.joint import CoxHazards, Predicted
from likelihoods.status import refuse_traced


@dataclass(frozen=True, eq=False)
class Subject(Modelled):
    """Someone with given covariates under a Cox fit, made by `subject`."""

    scheme: ClassVar[str] = "Cox-model"
    instead: ClassVar[str] = "use `maximize`, `el_test`, `el_interval` or `wald_interval`"
    form: ClassVar[str] = "poisson"

    fit: CoxFit
    columns: Array
    stratum: int
    offset: Array

    def together(self, subjects: Sequence[Any], functionals: Sequence[Functional]) -> Specified:
        if not all(isinstance(each, Subject) and each.fit is self.fit for each in subjects):
            raise ValueError("a subject of a Cox fit can be listed only with other subjects of the same fit")
        return _Joint(subjects)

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
    made = Subject(fit, fit.subject(covariates), fit.stratum_code(stratum), number("offset", offset))
    refuse_traced("a subject of a Cox fit", fit.parameters, made.columns, made.offset)
    if not np.isfinite(made.offset):
        raise ValueError(f"offset must be finite, not {made.offset}")
    return made


class _Joint(Specified):
    linear = False

    def __init__(self, subjects: Sequence[Subject]):
        fit = subjects[0].fit
        model = replace(fit.model, draws=Draws.of(fit.model.sets, "breslow"))
        ascent = ascend(model, fit.parameters)
        reached(ascent, fit.names, SEPARATED)
        log_risk = model.log_risk(ascent.parameters)
        # The baseline belongs to the greatest risk, so that none overflows.
        log_baseline = model.log_baseline(ascent.parameters) + log_risk.max()
        curves = []
        for each in subjects:
            start, stop = model.sets.starts[each.stratum : each.stratum + 2].tolist()
            ends = fit.last_time[each.stratum], fit.open_ended[each.stratum]
            table = EventTable(model.sets.time[start:stop], None, None, *ends)
            curves.append(Predicted(table, each.columns, each.offset - log_risk.max(), start))
        best = join([log_baseline, ascent.parameters])
        model = replace(model, offset=model.offset - log_risk.max())
        self.joint = CoxHazards(model, tuple(curves), best, np.ones(len(best)), fit.design.scale, fit.names)
        self.estimates = self.joint.curves(self.joint.maximum)

    def likelihood(self, coordinate: Coordinate) -> Likelihood:
        return self.joint
