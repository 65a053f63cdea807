"""Hypotheses as the constraints that the solver takes."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from likelihoods.arrays import Array, namespace
from likelihoods.data.columns import number
from likelihoods.functionals.base import Constraint, Functional, Hypothesis, by_position
from likelihoods.functionals.hazards import as_hazard
from likelihoods.functionals.integrals import is_survival
from likelihoods.functionals.ordering import Ordering
from likelihoods.inference.quantiles import Comparison, Placed, Roc, best_placement, profiled, recognise
from likelihoods.models.protocol import Model
from likelihoods.status import Status, StatusCode, worst

Given: TypeAlias = Sequence[Hypothesis] | Hypothesis | None
"""Constraints that are known to hold."""


class Statement(NamedTuple):
    imposed: list[Constraint]
    """What the fit must meet."""
    tested: list[Constraint]
    """Constraints whose statistic has the same null distribution. They differ only for quantiles."""
    status: StatusCode = Status.OK
    slopes: dict[Constraint, Array] | None = None
    """For each constraint that was put on another scale, the derivative of its value in the user's."""


def lone_ordering(hypotheses: Sequence[Any], given: Sequence[Constraint]) -> Ordering | None:
    if not (len(hypotheses) == 1 and isinstance(hypotheses[0], Ordering)):
        return None
    if given:
        raise ValueError(f"`given` does not combine with {hypotheses[0]!r}")
    return hypotheses[0]


def constraints_of(hypotheses: Sequence[Any], samples: int) -> list[Constraint]:
    for hypothesis in hypotheses:
        if not isinstance(hypothesis, Hypothesis):
            raise ValueError(
                f"expected constraints such as `mean().equals(7)`, one to an argument, but got {hypothesis!r}"
            )
    return [each for hypothesis in hypotheses for each in hypothesis.constraints(samples)]


def given_constraints(data: Any, given: Any, samples: int) -> list[Constraint]:
    """The constraints of a call's `given`."""
    if given is None:
        return []
    listed = given if isinstance(given, list | tuple) else [given]
    for each in listed:
        if isinstance(each, Ordering):
            raise ValueError(f"`given` does not take {each!r}: bound `difference(survival_at(times))` instead")
        if not isinstance(each, Hypothesis):
            raise ValueError(f"given must be a list of constraints, such as `[mean().equals(7)]`, but it has {each!r}")
    return constraints_of(by_position(data, listed), samples)


def unvalued(functionals: Sequence[Functional]) -> list[Constraint]:
    """Equalities for `functionals`, whose values are yet to be chosen."""
    return [Constraint(each, np.zeros(()), 0) for each in functionals]


def specified(model: Model, constraints: Sequence[Constraint], form: str | None, support: Any, *others: Any) -> Model:
    """`model` with the options of a call that has those `constraints`, and `others` among its arguments."""
    values = [each.value for each in constraints]
    return model.specified([each.functional for each in constraints], form, support, *values, *others)


def state(model: Model, constraints: Sequence[Constraint]) -> Statement:
    """The smooth constraints that `constraints` come to in this model."""
    statement = Statement([], [])
    stand_ins: dict[Any, Functional] = {}
    slopes: dict[Constraint, Array] = {}
    for constraint in constraints:
        constraint.functional.check(model.sample_count)
        subject = recognise(constraint.functional, range(model.sample_count))
        if isinstance(subject, Comparison | Roc):
            return _state_comparisons(model, constraints)
        if isinstance(subject, Placed):
            value = number("the hypothesised value", constraint.value)
            statement.imposed.extend(subject.constraints(value, constraint.sign))
            # Several bounds on one quantile are bounds on one number.
            stand_in = stand_ins.setdefault(subject.identity(), subject.excess(value))
            statement.tested.append(Constraint(stand_in, np.zeros(()), -constraint.sign))
        else:
            if model.is_poisson and is_survival(constraint.functional):
                hazard, slope = _hazard_for(constraint.value)
                constraint = Constraint(as_hazard(constraint.functional), hazard, -constraint.sign)
                slopes[constraint] = slope
            statement.imposed.append(constraint)
            statement.tested.append(constraint)
    return statement._replace(slopes=slopes) if slopes else statement


def _hazard_for(survival: Array) -> tuple[Array, Array]:
    """−log `survival`, which is infinite unless that is positive, and its derivative."""
    xp, vanishes = namespace(survival), survival <= 0
    positive = xp.where(vanishes, 1.0, survival)
    return xp.where(vanishes, np.inf, -xp.log(positive)), -1 / positive


def _state_comparisons(model: Model, constraints: Sequence[Constraint]) -> Statement:
    """Quantiles that are compared have no value of their own, so give them their most likely ones."""
    comparisons, values, sign = [], [], constraints[0].sign
    for constraint in constraints:
        constraint.functional.check(model.sample_count)
        subject = recognise(constraint.functional, range(model.sample_count))
        value = number("the hypothesised value", constraint.value)
        comparison = subject.comparison(value) if isinstance(subject, Roc) else subject
        if isinstance(comparison, Comparison):
            comparisons.append(comparison)
            values.append(np.zeros(()) if isinstance(subject, Roc) else value)
    shared = comparisons[0].second
    parts = [each.first for each in comparisons] + [shared]
    separate = len({part.sample for part in parts}) == len(constraints) + 1
    if (
        not separate
        or any(each.second != shared for each in comparisons)
        or (any(each.sign for each in constraints) and len(constraints) > 1)
    ):
        raise ValueError(
            "a comparison of quantiles, or a `roc_point`, must be the only hypothesis; "
            "to compare a quantile in more than two samples, use `equal`"
        )
    comparable = model.estimated_curves([constraint.functional for constraint in constraints])[1]
    places, _, status = profiled(model, parts, lambda profile: best_placement(profile, comparisons, values, sign))
    signs = [sign] * len(comparisons) + [-sign]
    imposed = [one for part, at, side in zip(parts, places, signs, strict=True) for one in part.constraints(at, side)]
    *others, reference = (part.excess(place) for part, place in zip(parts, places, strict=True))
    return Statement(
        imposed, [Constraint(other - reference, np.zeros(()), -sign) for other in others], worst(comparable, status)
    )
