"""Empirical-likelihood confidence intervals."""

from typing import Any

import numpy as np

from likelihoods.arrays import Array, namespace, select
from likelihoods.functionals.base import Functional, by_position, check_functional
from likelihoods.functionals.hazards import as_hazard
from likelihoods.functionals.integrals import is_survival
from likelihoods.inference.arguments import Samples, model_of, normal_quantile
from likelihoods.inference.calibration import Bootstrap, check_calibration, resampled_cutoff
from likelihoods.inference.given import Restricted, refuse_with_given
from likelihoods.inference.hypotheses import Given, given_constraints, specified, unvalued
from likelihoods.inference.quantiles import quantile_ends, recognise
from likelihoods.inference.results import Interval
from likelihoods.inference.solving import best_ends
from likelihoods.models.nonparametric.support import Support
from likelihoods.models.problem import Problem, require_curves
from likelihoods.models.protocol import Model
from likelihoods.solvers.ends import End
from likelihoods.solvers.fit import require_double_precision
from likelihoods.status import Status, StatusCode, nan_unless_ok, require, worst


def el_interval(
    data: Samples,
    functional: Functional,
    level: float = 0.95,
    *,
    form: str | None = None,
    support: Support = None,
    given: Given = None,
    calibration: Bootstrap | None = None,
) -> Interval:
    """The values of `functional` that `el_test`, with the same options, does not reject at 1 − `level`.

    With `given`, a list of constraints that are known to hold, the estimate is the one under them.

    >>> interval = el_interval(lk.parse("3+, 6, 2.2, 8+, 12"), lk.restricted_mean(10))
    >>> print(f"{interval.estimate:.3f} ({interval.low:.3f}, {interval.high:.3f})")
    7.373 (4.354, 9.467)
    """
    require_double_precision()
    model, functional = model_of(data, "el_interval"), check_functional(by_position(data, functional))
    known = given_constraints(data, given, model.sample_count)
    functional.check(model.sample_count)
    quantile, status = normal_quantile(level)
    limit = model.limit(unvalued([functional]), "el_interval", calibration)
    model = specified(model, known + unvalued([functional]), form, support, quantile, calibration)
    if model.is_poisson and is_survival(functional):
        options: Any = {"form": "poisson", "support": support, "given": known, "calibration": calibration}
        hazard = el_interval(data, as_hazard(functional), level, **options)
        return hazard.transformed(lambda end: namespace(end).exp(-end), falling=True)

    cutoff, resampled = limit.cutoff(level) if limit else quantile**2, None
    subject, held = recognise(functional, range(model.sample_count)), None
    if known:
        refuse_with_given(limit, calibration)
        restricted = Restricted.about(model, known, [functional])
        problem, held = _one_number(restricted.problem), restricted.held
        estimate, defined = restricted.estimate()[0], restricted.status
        cutoff = restricted.limit().cutoff(level, cutoff) + restricted.best.statistic
    elif subject is None:
        problem = _one_number(next(problems := model.problems([functional])))
        estimate, defined = problem.estimate()[0], problem.status
    else:
        estimate, defined = _quantile_estimate(model, functional)

    if calibration is not None:
        resampled, sparse, drawn = check_calibration(calibration).statistics(model, unvalued([functional]))
        calibrated, enough = resampled_cutoff(resampled, level)
        cutoff = select(sparse & (cutoff > calibrated), cutoff, calibrated)
        status = worst(status, drawn, enough)

    if subject is None:
        ends = best_ends(problem, cutoff, held)
        if problem.provisional and not (ends.converged and _suffice(problem, ends.maxima)):
            ends = best_ends(problem := next(problems), cutoff)
        low, high, converged, connected, _ = ends
        is_global = np.bool_(problem.is_concave)
        moved = model.sample_count == 1 and namespace(low, high) is np and low < high
        defined = worst(defined, Status.OK if moved else problem.require_movable())
        solved = require(
            converged,
            Status.UNCONVERGED,
            lambda: f"the Newton solver did not converge for the interval of {functional!r}",
        )
    else:
        low, high, solved = quantile_ends(model, subject, cutoff)
        connected, is_global = np.True_, np.bool_(model.profiles_quantiles(0))
    status = worst(status, defined, solved, model.require_evidence([functional]))
    estimate, low, high = (nan_unless_ok(status, value) for value in (estimate, low, high))
    if subject is None and any(map(np.ndim, functional.knots.times + functional.knots.bends)):  # a vector of one time
        estimate, low, high = (problem.shaped(namespace(value).ravel(value)) for value in (estimate, low, high))
    return Interval(estimate, low, high, level, status, resampled=resampled, connected=connected, is_global=is_global)


def point_estimate(model: Model, functional: Functional, restricted: Restricted | None) -> Array:
    """The estimate of `el_interval` for a `specified` model, with the same refusals, but no search for the ends."""
    functional.check(model.sample_count)
    if restricted:
        _one_number(restricted.problem)
        estimate = restricted.estimate()[0]
    elif model.is_poisson and is_survival(functional):
        return namespace(hazard := point_estimate(model, as_hazard(functional), None)).exp(-hazard)
    elif recognise(functional, range(model.sample_count)) is None:
        estimate = _one_number(next(model.problems([functional]))).estimate()[0]
    else:
        estimate = _quantile_estimate(model, functional)[0]
    model.require_evidence([functional])
    return estimate


def _quantile_estimate(model: Model, functional: Functional) -> tuple[Array, StatusCode]:
    curves, defined = model.estimated_curves([functional])
    require_curves([functional], curves)
    estimate = functional.evaluate(curves)
    followed = require(
        estimate == estimate, Status.UNIDENTIFIED, lambda: f"{functional!r} is past follow-up in both samples"
    )
    return estimate, worst(followed, defined)


def _one_number(problem: Problem) -> Problem:
    if problem.sizes[-1] != 1:
        raise ValueError(f"an interval is for one number, but {problem.functionals[-1]!r} has {problem.sizes[-1]}")
    return problem


def _suffice(problem: Problem, ends: End | None) -> bool:
    if ends is None or not (ends.multipliers[0, 0] < 0 < ends.multipliers[1, 0] < np.inf):
        return False
    return all(map(problem.suffices, map(problem.likelihood.curves, ends.x), ends.multipliers))
