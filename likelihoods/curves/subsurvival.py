"""The distribution of what is observed, (T, δ), and its link to those of the lifetime and the censoring."""

import numpy as np

from likelihoods.arrays import Array, ArrayLike, Number, append, gather, join, namespace, pytree, tail_sums
from likelihoods.curves.curve import Curve, step_function
from likelihoods.curves.estimators import product_limit
from likelihoods.data.observations import CensoredData, check_sample
from likelihoods.data.tables import EventTable
from likelihoods.data.ties import count_before, earliest_tie
from likelihoods.tabular import Table, Tabular, named


@pytree
class SubSurvival(Tabular):
    """U₁ and U₀, which drop by `event_mass` and `censoring_mass` at their own ascending times."""

    event_times: Array
    event_mass: Array
    censoring_times: Array
    censoring_mass: Array
    leftover: Number = 0.0
    """The chance of neither outcome at any time, which is in neither U₁ nor U₀. Data leave none."""

    def uncensored(self, t: ArrayLike) -> Array:
        """U₁(t) = P(T > t, δ = 1)."""
        return step_function(self.event_times, _levels(self.event_mass), t)

    def censored(self, t: ArrayLike) -> Array:
        """U₀(t) = P(T > t, δ = 0)."""
        return step_function(self.censoring_times, _levels(self.censoring_mass), t)

    def peterson_bounds(self, t: ArrayLike) -> tuple[Array, Array]:
        """U₁(t) + U₀(t) ≤ S(t) ≤ U₁(t) + U₀(−∞), whatever the dependence of lifetime and censoring.

        The censored die at once in the lower bound, and never in the upper.

        >>> np.array(empirical_subsurvival(lk.parse("1, 2+, 3, 4")).peterson_bounds(3))
        array([0.25, 0.5 ])
        """
        certain = self.uncensored(t) + self.leftover
        return certain + self.censored(t), certain + self.censoring_mass.sum()

    def _table(self) -> Table:
        time, mass = join([self.event_times, self.censoring_times]), join([self.event_mass, self.censoring_mass])
        order = time.argsort(axis=-1, kind="stable")
        time, mass = (np.take_along_axis(values, order, -1) for values in (time, mass))
        columns = {"time": time, "event": order < self.event_times.shape[-1], "mass": mass}
        summary = named(self, "leftover") if np.any(self.leftover) else {}
        return Table("Sub-survival masses", columns, summary, batch=time.shape[:-1])


def empirical_subsurvival(data: CensoredData) -> SubSurvival:
    """The shares of the sample with an event after t, and censored after t. They maximise their likelihood.

    With delayed entry, each row counts for all those like it who left too early to be seen.

    >>> empirical_subsurvival(lk.parse("1, 2+, 3, 4")).uncensored([0, 1, 4])
    array([0.75, 0.5 , 0.  ])
    """
    events, censorings = check_sample(data, "empirical_subsurvival").event_table, data.censoring_table
    if events.delayed:
        return joint_to_subsurvival(product_limit(events), product_limit(censorings))
    size = data.weights.sum()
    return SubSurvival(events.time, events.events / size, censorings.time, censorings.events / size)


def joint_to_subsurvival(lifetime: Curve, censoring: Curve) -> SubSurvival:
    """What is observed of independent F and G: −dU₁(t) = (1 − G(t−)) dF(t) and −dU₀(t) = S(t) dG(t).

    >>> data = lk.parse("1, 1+, 2, 3+")
    >>> joint_to_subsurvival(lk.kaplan_meier(data), lk.censoring_distribution(data)).event_mass
    array([0.25, 0.25])
    """
    uncensored = gather(censoring.levels, count_before(censoring.time, lifetime.time))
    return SubSurvival(
        lifetime.time,
        lifetime.mass * uncensored,
        censoring.time,
        censoring.mass * lifetime.survival(censoring.time),
        lifetime.leftover * censoring.leftover,
    )


def subsurvival_to_joint(observed: SubSurvival) -> tuple[Curve, Curve]:
    """The independent F and G behind U₁ and U₀, for as long as U₁ + U₀ > 0.

    F has the hazard −dU₁(t) / (U₁(t−) + U₀(t−)). Events come first at a tie, so G has the hazard
    −dU₀(t) / (U₁(t) + U₀(t−)).

    >>> lifetime, censoring = subsurvival_to_joint(empirical_subsurvival(lk.parse("1, 1+, 2, 3+")))
    >>> lifetime.hazard
    array([0.25, 0.5 ])
    """
    if not isinstance(observed, SubSurvival):
        raise ValueError(f"expected what `empirical_subsurvival` gives, not a {type(observed).__name__}")
    event_times, censoring_times = observed.event_times, observed.censoring_times
    u1, u0 = _levels(observed.event_mass), _levels(observed.censoring_mass)
    last_event = _last(event_times, observed.event_mass)
    last_censoring = _last(censoring_times, observed.censoring_mass)
    last_time = namespace(last_event, last_censoring).maximum(last_event, last_censoring)
    ends_censored = last_censoring >= earliest_tie(last_event)

    def curve(time: Array, mass: Array, at_risk: Array, open_ended: Array) -> Curve:
        at_risk, open_ended = at_risk + observed.leftover, open_ended | (observed.leftover > 0)
        return product_limit(EventTable(time, at_risk, mass, last_time, open_ended))

    risk_of_event = u1[:-1] + gather(u0, count_before(censoring_times, event_times))
    risk_of_censoring = u0[:-1] + observed.uncensored(censoring_times)
    return (
        curve(event_times, observed.event_mass, risk_of_event, ends_censored),
        curve(censoring_times, observed.censoring_mass, risk_of_censoring, ~ends_censored),
    )


def _levels(mass: Array) -> Array:
    """A sub-survival function before its first time, and after each time."""
    return tail_sums(append(mass, 0.0))


def _last(time: Array, mass: Array) -> Array:
    """The last time that has mass."""
    return namespace(time, mass).where(mass > 0, time, -np.inf).max(initial=-np.inf)
