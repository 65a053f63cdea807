"""The likelihoods in coordinates that make constraints linear and Newton steps cost linear time."""

from collections.abc import Callable
from typing import NamedTuple

from likelihoods.arrays import Array
from likelihoods.curves.candidates import Candidates
from likelihoods.curves.curve import Coordinate, Curve
from likelihoods.curves.estimators import hazard_sum, product_limit
from likelihoods.data.tables import EventTable
from likelihoods.parameterisations.hazards import BinomialHazards, BinomialLogSurvival, PoissonHazards
from likelihoods.parameterisations.independent import Independent as Independent
from likelihoods.parameterisations.likelihood import Likelihood
from likelihoods.parameterisations.masses import BinomialMasses, PoissonMasses


class Form(NamedTuple):
    """A likelihood: its unconstrained maximiser, and its parameterisations."""

    estimator: Callable[[EventTable], Curve]
    coordinates: dict[Coordinate, Callable[[EventTable, Array, Candidates | None], Likelihood]]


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
