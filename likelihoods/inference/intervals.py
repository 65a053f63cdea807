"""Empirical-likelihood confidence intervals."""

import jax
import numpy as np

from likelihoods.arrays import Array, namespace, select, special
from likelihoods.data.columns import probability
from likelihoods.data.intervals import IntervalData
from likelihoods.functionals.base import Constraint, Functional, by_position, check_functional
from likelihoods.functionals.hazards import as_hazard
from likelihoods.functionals.integrals import is_survival
from likelihoods.inference.calibration import Bootstrap, check_calibration, resampled_cutoff
from likelihoods.inference.early_risk import require_early_risk
from likelihoods.inference.given import Restricted, refuse_with_given
from likelihoods.inference.hypotheses import Given, given_constraints
from likelihoods.inference.limits import current_status_cutoff, has_current_status_limit
from likelihoods.inference.movable import require_movable
from likelihoods.inference.multistart import best_ends
from likelihoods.inference.problem import Problem, Samples, as_samples, choose_form, problems
from likelihoods.inference.quantiles import Setting, quantile_ends, recognise
from likelihoods.inference.results import Interval
from likelihoods.inference.schemes import ALL_SCHEMES, estimates_of, form_for, likelihoods_of, require_common_start
from likelihoods.inference.support import Support, choose_support
from likelihoods.solvers.ends import End
from likelihoods.solvers.fit import require_double_precision
from likelihoods.status import Status, nan_unless_ok, refuse_traced, require, worst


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
    samples, functional = as_samples(data, "el_interval", ALL_SCHEMES), by_position(data, functional)
    known = given_constraints(data, given, len(samples))
    functionals = [*(each.functional for each in known), check_functional(functional)]
    form = choose_form(form_for(samples, form), functionals)
    functional.check(len(samples))
    chosen = choose_support(support, functionals)
    quantile, status = normal_quantile(level)
    current_status = has_current_status_limit(samples, [Constraint(functional, 0.0, 0)], "el_interval", calibration)
    if any(isinstance(sample, IntervalData) for sample in samples):
        refuse_traced("inference from interval-censored data", level)

    if form == "poisson" and is_survival(functional):
        hazard = el_interval(
            samples, as_hazard(functional), level, form=form, support=support, given=known, calibration=calibration
        )
        return hazard.transformed(lambda end: namespace(end).exp(-end), falling=True)

    cutoff, resampled = current_status_cutoff(level) if current_status else quantile**2, None
    subject, held = recognise(functional, range(len(samples))), None
    if known:
        refuse_with_given(current_status, calibration)
        restricted = Restricted.about(samples, known, [functional], form, chosen)
        problem, final, held = _one_number(restricted.problem), True, restricted.held
        estimate, defined = restricted.estimate()[0], restricted.status
        cutoff = restricted.limit().cutoff(level, cutoff) + restricted.best.statistic
    elif subject is None:
        posed = problems(samples, [functional], form, chosen, quantile, *jax.tree.leaves(calibration))
        problem, final = next(posed)
        _one_number(problem)
        estimate, defined = problem.estimate()[0], problem.status
    else:
        specifieds = likelihoods_of(samples, form, [functional], "events")
        estimate = functional.evaluate(estimates_of(specifieds))
        followed = require(
            estimate == estimate, Status.UNIDENTIFIED, lambda: f"{functional!r} is past follow-up in both samples"
        )
        defined = worst(followed, require_common_start(samples, [functional]), *(each.status for each in specifieds))

    if calibration is not None:
        hypothesis = [Constraint(functional, estimate, 0)]
        resampled, sparse, drawn = check_calibration(calibration).statistics(samples, hypothesis, form, chosen)
        calibrated, enough = resampled_cutoff(resampled, level)
        cutoff = select(sparse & (cutoff > calibrated), cutoff, calibrated)
        status = worst(status, drawn, enough)

    if subject is None:
        (low, high), converged, ends = best_ends(problem, cutoff, held)
        if not (final or (converged and _events_suffice(problem, ends))):
            problem, _ = next(posed)
            (low, high), converged, _ = best_ends(problem, cutoff)
        moved = len(samples) == 1 and namespace(low, high) is np and low < high
        defined = worst(defined, Status.OK if moved else require_movable(problem))
        solved = require(
            converged,
            Status.UNCONVERGED,
            lambda: f"the Newton solver did not converge for the interval of {functional!r}",
        )
    else:
        low, high, solved = quantile_ends(Setting(samples, form, chosen), subject, cutoff)
    status = worst(status, defined, solved, require_early_risk(samples, [functional], support))
    estimate, low, high = (nan_unless_ok(status, value) for value in (estimate, low, high))
    if subject is None and any(map(np.ndim, functional.knots.times + functional.knots.bends)):  # a vector of one time
        estimate, low, high = (problem.shaped(namespace(value).ravel(value)) for value in (estimate, low, high))
    return Interval(estimate, low, high, level, status, resampled=resampled)


def _one_number(problem: Problem) -> Problem:
    if problem.sizes[-1] != 1:
        raise ValueError(f"an interval is for one number, but {problem.functionals[-1]!r} has {problem.sizes[-1]}")
    return problem


def _events_suffice(problem: Problem, ends: End | None) -> bool:
    if ends is None or not (ends.multipliers[0, 0] < 0 < ends.multipliers[1, 0] < np.inf):
        return False
    return all(map(problem.events_suffice, map(problem.likelihood.curves, ends.x), ends.multipliers))


def normal_quantile(level: float) -> tuple[Array, Array]:
    """The z with P(|Z| ≤ z) = `level`, and whether there is one."""
    chance, status = probability("level", level)
    return -special(chance).ndtri((1 - chance) / 2), status
