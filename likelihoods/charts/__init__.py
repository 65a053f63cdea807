"""The likelihoods in coordinates that make constraints linear and Newton steps cost linear time."""

from collections.abc import Callable
from typing import NamedTuple

from likelihoods.arrays import Array
from likelihoods.charts.chart import Chart
from likelihoods.charts.hazards import BinomialHazards, BinomialLogSurvival, PoissonHazards
from likelihoods.charts.masses import BinomialMasses, PoissonMasses
from likelihoods.charts.samples import Samples
from likelihoods.curves.curve import Coordinate, Curve
from likelihoods.curves.estimators import kaplan_meier, nelson_aalen
from likelihoods.data.observations import CensoredData
from likelihoods.data.tables import EventTable


class Form(NamedTuple):
    """A likelihood: its unconstrained maximiser, and its charts."""

    estimator: Callable[[CensoredData], Curve]
    charts: dict[Coordinate, Callable[[EventTable, Array], Chart]]

    def chart(self, samples: tuple[CensoredData, ...], estimates: tuple[Curve, ...], coordinate: Coordinate) -> Chart:
        """The likelihood of independent `samples` as a function of `coordinate`."""
        charts = tuple(
            self.charts[coordinate](sample.event_table, estimate.coordinates(coordinate))
            for sample, estimate in zip(samples, estimates, strict=True)
        )
        return charts[0] if len(charts) == 1 else Samples.of(charts)


_BINOMIAL = Form(
    kaplan_meier,
    {
        Coordinate.MASS: BinomialMasses.of,
        Coordinate.HAZARD: BinomialHazards.of,
        Coordinate.LOG_SURVIVAL: BinomialLogSurvival.of,
    },
)
_POISSON = Form(nelson_aalen, {Coordinate.MASS: PoissonMasses.of, Coordinate.HAZARD: PoissonHazards.of})
FORMS = {"f": _BINOMIAL, "poisson": _POISSON, "binomial": _BINOMIAL}
