"""Estimate each group's curve, with intervals, and check the maxima of the three likelihoods."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np

import likelihoods as lk
from likelihoods.cli.arguments import add_level, add_support, add_times, number
from likelihoods.cli.figure import Panel
from likelihoods.cli.output import (
    ENDS,
    FORM_NAMES,
    Record,
    ends,
    heading,
    interval_table,
    table,
)
from likelihoods.cli.quantities import named
from likelihoods.cli.study import OPTIONAL_COLUMNS, Study
from likelihoods.models.nonparametric.early_risk import require_early_risk
from likelihoods.solvers.gaps import PINNED_SHARE

COLUMNS = OPTIONAL_COLUMNS
EXAMPLE = "likelihoods fit examples/leukemia.csv --group group --at 10 20"
PLOT = "the curves"
FEW_TIMES = 5000
"""Up to this many event times, optimising the compiled code costs more time than it saves."""
LEGEND = """\
optimiser distance: the largest gap in survival between jaxopt's maximum and the closed form.
gradient residual: how far the closed form is from a stationary point.
The intervals are from the empirical likelihood ratio in the F-form."""
BOUNDS = f"""\
These bound Turnbull's estimate of survival, and are not confidence intervals.
Those need {PINNED_SHARE:.0%} of the events to be exact, or current-status data, or else `parametric` in Python."""


def add_arguments(parser: ArgumentParser) -> None:
    add_times(parser)
    parser.add_argument("--tau", type=number, help="the restricted mean's horizon (default: the shortest follow-up)")
    add_level(parser)
    add_support(parser)


def run(study: Study, options: Namespace) -> tuple[Record, list[Panel]]:
    times = options.at or study.default_times
    tau = study.horizon if options.tau is None else options.tau
    fits = study.each(lambda data: _turnbull(data, times) if options.left else _fit(data, times, tau, options))
    panel = Panel("", lambda ax: lk.plot_survival(study.titled, level=options.level, support=options.support, ax=ax))
    return {"level": options.level, "groups": study.records(fits)}, [panel]


def _fit(data: Any, times: list[float], tau: float, options: Namespace) -> Record:
    record = {
        "survival": [{"time": time} | _interval(data, lk.survival_at(time), options) for time in times],
        "restricted_mean": {"tau": tau} | _interval(data, lk.restricted_mean(tau), options),
    }
    if isinstance(data, lk.CompetingData):
        incidence = [
            {"time": time, "cause": int(cause)} | _interval(data, lk.incidence_at(time, cause), options)
            for cause in np.unique(data.cause[data.event])
            for time in times
        ]
        return record | {"incidence": incidence}
    with _quick_compiling(len(data.event_times) <= FEW_TIMES):
        return record | {"forms": {form: _maximum(data, form) for form in FORM_NAMES}}


@contextmanager
def _quick_compiling(wanted: bool) -> Iterator[None]:
    flag = "jax_disable_most_optimizations"
    before = jax.config.read(flag)
    jax.config.update(flag, before or wanted)
    try:
        yield
    finally:
        jax.config.update(flag, before)


def _turnbull(data: lk.IntervalData, times: list[float]) -> Record:
    fit = lk.maximize(data)
    bounds = zip(times, *(each.tolist() for each in fit.curve.survival_bounds(times)), strict=True)
    return {
        "survival_bounds": [{"time": time, "least": least, "greatest": greatest} for time, least, greatest in bounds],
        "log_likelihood": float(fit.log_likelihood),
    }


def _interval(data: Any, functional: lk.Functional, options: Namespace) -> Record:
    try:
        return ends(lk.el_interval(data, functional, options.level, support=options.support))
    except lk.UnidentifiedError:
        # One group's short follow-up should not hide the others' answers, but a meaningless curve is refused.
        lk.maximize(data)
        require_early_risk([data], [functional], options.support)
        return dict.fromkeys(ENDS)


def _maximum(data: lk.CensoredData, form: str) -> Record:
    exact = lk.maximize(data, form=form)
    found = lk.maximize(data, form=form, solver="lbfgs")
    return {
        "log_likelihood": float(exact.log_likelihood),
        "optimiser_distance": float(np.abs(np.subtract(found.curve.levels, exact.curve.levels)).max()),
        "gradient_residual": float(lk.check_stationarity(exact.curve, data, form=form).residual),
    }


def describe(record: Record) -> list[str]:
    groups = record["groups"]
    if "survival_bounds" in groups[0]:
        return [
            *(table(each["survival_bounds"], "time", "least", "greatest", above=heading(each)) for each in groups),
            BOUNDS,
        ]
    parts = []
    for group in groups:
        parts.append(interval_table(_named_intervals(group), record["level"], "estimate", above=heading(group)))
        if maxima := [{"form": FORM_NAMES[form]} | maximum for form, maximum in group.get("forms", {}).items()]:
            parts.append(table(maxima, *maxima[0]))
    return parts + [LEGEND] * ("forms" in groups[0])


def _named_intervals(group: Record) -> list[Record]:
    return [
        *(named(each, "survival", "time") for each in group["survival"]),
        named(group["restricted_mean"], "restricted-mean", "tau"),
        *(named(each, "incidence", "time", "cause") for each in group.get("incidence", [])),
    ]
