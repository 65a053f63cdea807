"""Comparisons between independent samples."""

from dataclasses import dataclass

from likelihoods.functionals.base import Constraint, Functional, Hypothesis, Operation, check_functional


def difference(functional: Functional) -> Functional:
    """The value of `functional` in the first of two samples, minus that in the second.

    >>> curves = [lk.kaplan_meier(lk.parse(times)) for times in ("2, 4, 9", "1, 3")]
    >>> float(difference(lk.mean())(*curves).round(9))
    3.0
    """
    return Operation(check_functional(functional).of(0), "-", functional.of(1), 2, f"difference({functional!r})")


def ratio(functional: Functional) -> Functional:
    """The value of `functional` in the first of two samples, over that in the second.

    >>> curves = [lk.kaplan_meier(lk.parse(times)) for times in ("2, 4, 9", "1, 3")]
    >>> float(ratio(lk.mean())(*curves).round(9))
    2.5
    """
    return Operation(check_functional(functional).of(0), "/", functional.of(1), 2, f"ratio({functional!r})")


def equal(functional: Functional) -> Hypothesis:
    """The hypothesis that `functional` has the same value in all of a list of samples.

    >>> samples = [lk.parse(times) for times in ("2, 4, 9", "1, 3, 7", "3, 5+, 6")]
    >>> int(lk.el_test(samples, equal(lk.restricted_mean(6))).df)
    2
    """
    return Equal(check_functional(functional))


@dataclass(frozen=True)
class Equal(Hypothesis):
    functional: Functional

    def constraints(self, samples: int) -> tuple[Constraint, ...]:
        if samples < 2:
            raise ValueError("`equal` compares samples: give a list of two or more")
        differences = (self.functional.of(other) - self.functional.of(0) for other in range(1, samples))
        return tuple(one for each in differences for one in each.equals(0).constraints(samples))
