"""The likelihoods in coordinates that make constraints linear and Newton steps cost linear time."""

from collections.abc import Callable
from typing import NamedTuple

from likelihoods.arrays import Array
from likelihoods.charts.chart import Chart
from likelihoods.charts.hazards import BinomialHazards, BinomialLogSurvival, PoissonHazards
from likelihoods.charts.masses import BinomialMasses, PoissonMasses
from likelihoods.charts.samples import Samples as Samples
from likelihoods.curves.candidates import Candidates
from likelihoods.curves.curve import Coordinate, Curve
from likelihoods.curves.estimators import hazard_sum, product_limit
from likelihoods.data.tables import EventTable


class Form(NamedTuple):
    """A likelihood: its unconstrained maximiser, and its charts."""

    estimator: Callable[[EventTable], Curve]
    charts: dict[Coordinate, Callable[[EventTable, Array, Candidates | None], Chart]]


_BINOMIAL = Form(
    product_limit,
    {
        Coordinate.MASS: BinomialMasses.of,
        Coordinate.HAZARD: BinomialHazards.of,
        Coordinate.LOG_SURVIVAL: BinomialLogSurvival.of,
    },
)
_POISSON = Form(hazard_sum, {Coordinate.MASS: PoissonMasses.of, Coordinate.HAZARD: PoissonHazards.of})
FORMS = {"f": _BINOMIAL, "poisson": _POISSON, "binomial": _BINOMIAL}
