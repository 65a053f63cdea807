"""The test statistic as a function of the hypothesised values, which is all that profiles and regions need."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np
from scipy.special import chdtri

from likelihoods.data.columns import probability
from likelihoods.data.observations import CensoredData
from likelihoods.estimating.concrete import finite_numbers
from likelihoods.functionals.base import Constraint, Functional
from likelihoods.inference.fits import solve
from likelihoods.inference.hypotheses import state
from likelihoods.inference.schemes import form_for
from likelihoods.inference.support import Support, choose_support
from likelihoods.status import ConvergenceError

Surface = Callable[[np.ndarray], float]
"""The statistic for a vector of values, or NaN if they are outside the model's domain."""

UNBOUNDED = 1e6
"""A value this many standard errors away that is not rejected counts as infinite."""


def functional_surface(
    samples: tuple[CensoredData, ...],
    functionals: Sequence[Functional],
    form: str | None,
    support: Support,
    given: Sequence[Constraint] = (),
    floor: float = 0.0,
) -> Surface:
    """The statistic for all the values of one functional, or for one value of each of several.

    `floor` is the statistic of the `given` constraints alone.
    """
    support = choose_support(support, [*functionals, *(each.functional for each in given)])
    return partial(_statistic, samples, functionals, form, support, given, floor)


def _statistic(
    samples: tuple[CensoredData, ...],
    functionals: Sequence[Functional],
    form: str | None,
    support: Support,
    given: Sequence[Constraint],
    floor: float,
    values: np.ndarray,
) -> float:
    parts = np.split(values, len(functionals))
    asked = [Constraint(each, part.squeeze(), 0) for each, part in zip(functionals, parts, strict=True)]
    form = form_for(samples, form)
    outcome = solve(samples, state(samples, [*given, *asked], form, support), form, support)
    return max(float(outcome.statistic) - floor, 0.0) if outcome.fit.feasible else np.nan


def cutoff_at(level: float, df: int) -> float:
    """The largest statistic that is not rejected at 1 − `level`."""
    return float(chdtri(df, 1 - probability("level", finite_numbers("level", level))[0]))


def profile_limit(
    surface: Surface, estimate: np.ndarray, direction: np.ndarray, cutoff: float, edge: float = 1e-10
) -> float:
    """How many times `direction` leads from `estimate` to where the statistic is `cutoff`, or the domain ends.

    `direction` should be about one standard error long. The end of the domain is found to a relative `edge`.
    """
    from scipy.optimize import brentq

    failures: list[ConvergenceError] = []
    undefined: list[float] = []

    @cache
    def excess(distance: float) -> float:
        try:
            statistic = surface(estimate + distance * direction) if distance else 0.0
        except ConvergenceError as error:  # an overshoot need not spoil the search, whose end is checked
            failures.append(error)
            statistic = np.inf
        if np.isnan(statistic):
            undefined.append(distance)
        return np.fmin(np.sqrt(statistic / cutoff), 10.0) - 1  # nearly linear in the distance

    inside, outside = 0.0, np.sqrt(cutoff)
    while excess(outside) < 0:
        inside, outside = outside, 2 * outside
        if inside > UNBOUNDED:
            return np.inf
    while outside in undefined:
        if outside - inside <= edge * (1 + outside):
            return inside
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if excess(middle) < 0 else (inside, middle)
    distance = brentq(excess, inside, outside, xtol=1e-12, rtol=1e-10)
    if abs(excess(distance)) < 1e-5 or np.isclose(undefined, distance, rtol=1e-8).any():
        return distance
    if failures:
        raise failures[-1]
    raise ConvergenceError(
        f"the statistic jumps past its cut-off at {estimate + distance * direction}, as it does when the likelihood "
        "has several maxima over the other parameters: look at the profile, or try a lower level"
    )
