"""The unconstrained maximisers, in closed form."""

from dataclasses import replace

from likelihoods.arrays import Array, divide, namespace, prepend, traced
from likelihoods.curves.curve import Curve, exponential_curve, product_curve
from likelihoods.data.causes import CompetingData
from likelihoods.data.observations import CensoredData, check_sample
from likelihoods.data.sample import of_scheme
from likelihoods.data.tables import EventTable
from likelihoods.data.ties import count_before
from likelihoods.status import nan_unless_ok


def empirical_hazard(table: EventTable) -> Array:
    """Events over the number at risk, which maximises every form."""
    return divide(table.events, table.at_risk)


def product_limit(table: EventTable) -> Curve:
    curve = product_curve(table, nan_unless_ok(table.unbroken(), empirical_hazard(table)))
    return _with_late_events(curve, table) if traced(table.events) else curve


def _with_late_events(curve: Curve, table: EventTable) -> Curve:
    """`curve`, with the derivatives in the weights of events that come after it reaches zero.

    Their hazard is 0/0, but for each unit of weight they would take as much mass as the last events do.
    """
    xp, emptied = namespace(table.events), (table.events > 0) & (table.survivors == 0)
    each = divide(curve.levels[:-1] * emptied, table.at_risk).sum()
    late = each * table.events * (emptied.cumsum() > emptied)
    curve = replace(curve, mass=curve.mass + late, levels=curve.levels - prepend(0.0, late).cumsum())
    if table.cause is None:
        return curve
    reaching = xp.asarray(curve.levels)[count_before(table.time, table.time)]
    return replace(curve, hazard=curve.hazard + divide(late, reaching))


def hazard_sum(table: EventTable) -> Curve:
    return exponential_curve(table, empirical_hazard(table))


def kaplan_meier(data: CensoredData) -> Curve:
    """The Kaplan-Meier curve, S = Π(1 − d/r), which maximises the F-form and the binomial form.

    >>> kaplan_meier(lk.parse("3+, 6, 2.2, 8+, 12")).survival([2, 3, 12])
    array([1. , 0.8, 0. ])
    """
    return product_limit(check_sample(data, "kaplan_meier").event_table)


def nelson_aalen(data: CensoredData) -> Curve:
    """The Nelson-Aalen curve, H = Σ d/r and S = exp(−H), which maximises the Poisson form.

    >>> nelson_aalen(lk.parse("1, 2+, 3, 4+")).cumulative_hazard([1, 3])
    array([0.25, 0.75])
    """
    return hazard_sum(check_sample(data, "nelson_aalen").event_table)


def aalen_johansen(data: CompetingData) -> Curve:
    """The Aalen-Johansen curve, which maximises the sub-survival likelihood of competing risks.

    Its `survival` is from all causes, and its `incidence(t, cause)` is P(X ≤ t, from that cause).

    >>> aalen_johansen(lk.competing_risks([1, 2, 3, 4], [1, 0, 2, 1])).incidence([1, 4], cause=1)
    array([0.25 , 0.625])
    """
    return product_limit(of_scheme(data, "aalen_johansen", CompetingData).event_table)


def censoring_distribution(data: CensoredData) -> Curve:
    """The reverse Kaplan-Meier curve 1 − G, with hazard c/(r − d) at each censoring time.

    >>> censoring_distribution(lk.parse("2, 1+, 1, 3+, 2+, 2")).hazard
    array([0.2, 0.5, 1. ])
    """
    return product_limit(check_sample(data, "censoring_distribution").censoring_table)
