"""The hypothesis that one sample outlives another at every time."""

from dataclasses import dataclass

from likelihoods.functionals.base import Constraint, Hypothesis


def stochastically_larger() -> Hypothesis:
    """The hypothesis that the first of two samples has at least the second's survival, at all times.

    Both fitted curves lie on the pooled event times, since the second may need mass at an event time of the
    first. The hypothesis is never infeasible, and combines with no other.

    >>> fit = lk.maximize([lk.parse("1, 4, 5+"), lk.parse("2, 3, 5+")], stochastically_larger())
    >>> np.array([curve.survival([1, 2, 3, 4]) for curve in fit.curves]).round(3)
    array([[0.833, 0.833, 0.833, 0.417],
           [0.833, 0.556, 0.278, 0.278]])
    """
    return Ordering()


@dataclass(frozen=True)
class Ordering(Hypothesis):
    """Its constraints are as many as the event times, so it has a solver of its own."""

    def constraints(self, samples: int) -> tuple[Constraint, ...]:
        raise ValueError(
            f"{self!r} must be the only hypothesis: to combine an order with other constraints, "
            "impose it at chosen times with `difference(survival_at(times)).at_least(0)`"
        )

    def __repr__(self) -> str:
        return "stochastically_larger()"
