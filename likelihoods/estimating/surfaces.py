"""The test statistic as a function of the hypothesised values, which is all that profiles and regions need."""

from collections.abc import Sequence
from functools import partial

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
from likelihoods.solvers.roots import Surface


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
