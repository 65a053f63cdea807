"""One sample's likelihood as the solver takes it, for each censoring scheme."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from likelihoods.arrays import Array, traced
from likelihoods.charts import FORMS, Chart
from likelihoods.curves.curve import Coordinate, Curve
from likelihoods.curves.places import Knots
from likelihoods.data.causes import CompetingData
from likelihoods.data.intervals import IntervalData
from likelihoods.data.observations import CensoredData
from likelihoods.data.sample import Source, of_scheme
from likelihoods.data.tables import EventTable
from likelihoods.functionals.base import Functional
from likelihoods.functionals.integrands import UNBOUNDED_START
from likelihoods.solvers.equations import Equations, SmoothEquations
from likelihoods.solvers.fading import interval_chart
from likelihoods.solvers.gaps import constrained_cells
from likelihoods.status import Status, refuse_traced, require, worst

COUNTED = (CensoredData, CompetingData)
"""The schemes that come down to numbers at risk and events."""


class Modelled(Source, ABC):
    """Someone under a fitted model, who stands in for a sample, and shares the likelihood with any others."""

    @abstractmethod
    def together(self, subjects: Sequence[Any]) -> "Likelihood": ...


ALL_SCHEMES = (*COUNTED, IntervalData, Modelled)


class Likelihood(ABC):
    estimates: tuple[Curve, ...]
    """The unconstrained maximiser, on the points where a constrained one may have mass."""
    linear = True
    """Whether its charts are coordinates of the curves."""
    status: Array = Status.OK

    @abstractmethod
    def chart(self, coordinate: Coordinate) -> Chart: ...

    def accepts(self, coordinates: set[Coordinate], equations: Equations) -> Array:
        """Refuse functionals of `coordinates` that the scheme does not determine."""
        return Status.OK

    def reported(self, curve: Curve, gradients: Array) -> Curve:
        """A solution as the user sees it, given the constraints' `gradients` there."""
        return curve


def likelihoods_of(samples: Sequence[Any], form: str, functionals: Sequence[Functional]) -> tuple[Likelihood, ...]:
    """Independent likelihoods, whose curves are one for each of `samples`."""
    for sample in samples:
        if isinstance(sample, Modelled):
            return (sample.together(samples),)
        if form == "poisson":
            of_scheme(sample, "the Poisson form", CensoredData)
    return tuple(
        Bracketed(sample, functionals) if isinstance(sample, IntervalData) else Counted(sample.event_table, form)
        for sample in samples
    )


def estimates_of(likelihoods: Sequence[Likelihood]) -> tuple[Curve, ...]:
    return tuple(curve for each in likelihoods for curve in each.estimates)


def form_for(samples: Sequence[Any], form: str | None) -> str | None:
    """`form`, unless a model leaves no choice."""
    if not isinstance(samples[0], Modelled):
        return form
    if form not in (None, "poisson"):
        raise ValueError(f"a subject of a Cox fit has only the Poisson form, not form={form!r}")
    return "poisson"


class Counted(Likelihood):
    def __init__(self, table: EventTable, form: str):
        self.table, self.form = table.events_first(), FORMS[form]
        self.estimate = self.form.estimator(self.table)
        self.estimates = (self.estimate,)
        if traced(self.estimate.levels):
            total = table.at_risk.sum()
            valid = require(total == total, Status.INVALID, lambda: "the data are not valid")
            self.status = valid if form == "poisson" else worst(valid, self.table.unbroken())

    def chart(self, coordinate: Coordinate) -> Chart:
        return self.form.charts[coordinate](self.table, self.estimate.coordinates(coordinate))


class Bracketed(Likelihood):
    def __init__(self, sample: IntervalData, functionals: Sequence[Functional]):
        knots = reduce(Knots.joined, (functional.knots for functional in functionals), Knots(flat=True))
        refuse_traced("inference from interval-censored data", knots)
        self.masses = interval_chart(*constrained_cells(sample, knots.flat), knots)
        self.estimates = self.masses.curves(self.masses.maximum)

    def chart(self, coordinate: Coordinate) -> Chart:
        self._in_masses({coordinate})
        return self.masses

    def accepts(self, coordinates: set[Coordinate], equations: Equations) -> Array:
        self._in_masses(coordinates)
        refuse_traced("inference from interval-censored data", equations)
        leaves = [] if isinstance(equations, SmoothEquations) else vars(equations).values()
        return require(all(np.isfinite(each).all() for each in leaves), Status.UNIDENTIFIED, UNBOUNDED_START.__str__)

    def reported(self, curve: Curve, gradients: Array) -> Curve:
        return self.masses.unplaced(curve, gradients)

    @staticmethod
    def _in_masses(coordinates: set[Coordinate]) -> None:
        if coordinates != {Coordinate.MASS}:
            raise ValueError(
                "a functional of the hazard does not take interval-censored data, which do not say how many jumps "
                "an interval holds: use `survival_at`, `mean` or another functional of the masses"
            )
