"""Maximise the three likelihoods, and give intervals for survival and the restricted mean."""

import math
from argparse import ArgumentParser, Namespace

import numpy as np

import likelihoods as lk
from likelihoods.cli.arguments import level, number
from likelihoods.cli.groups import Group, naming_group
from likelihoods.cli.output import FORM_NAMES, Record, aligned, heading, plain

EXAMPLE = "likelihoods fit examples/leukemia.csv --group group --at 10 20"
ENDS = ("estimate", "low", "high")
LEGEND = """\
optimiser distance: the largest gap in survival between jaxopt's maximum and the closed form.
gradient residual: how far the closed form is from a stationary point.
The intervals are from the empirical likelihood ratio in the F-form."""


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("intervals").add_argument
    add(
        "--at",
        type=number,
        nargs="+",
        action="extend",
        metavar="TIME",
        help="the times for survival (default: round times within every group's follow-up)",
    )
    add("--tau", type=number, help="the restricted mean's horizon (default: the shortest group's follow-up)")
    add("--level", type=level, default=0.95, help="the confidence level (default: 0.95)")


def run(groups: list[Group], options: Namespace) -> Record:
    horizon = min(group.last_time for group in groups)
    times = options.at or round_times(horizon)
    tau = horizon if options.tau is None else options.tau
    return {"level": options.level, "groups": [_fit(group, times, tau, options.level) for group in groups]}


def round_times(horizon: float) -> list[float]:
    """From three to seven evenly spaced round times, up to `horizon`.

    >>> round_times(23), round_times(0.35)
    ([5.0, 10.0, 15.0, 20.0], [0.1, 0.2, 0.3])
    """
    if horizon <= 0:
        return [horizon]
    exponent = math.floor(math.log10(horizon / 3))
    step = 5 if 15 * 10.0**exponent <= horizon else 2 if 6 * 10.0**exponent <= horizon else 1
    times = (float(f"{count * step}e{exponent}") for count in range(1, 8))
    return [time for time in times if time <= horizon]


def _fit(group: Group, times: list[float], tau: float, level: float) -> Record:
    data = group.data
    with naming_group(group.label):
        return group.summary() | {
            "survival": [{"time": time} | _interval(data, lk.survival_at(time), level) for time in times],
            "restricted_mean": {"tau": tau} | _interval(data, lk.restricted_mean(tau), level),
            "forms": {form: _maximum(data, form) for form in FORM_NAMES},
        }


def _interval(data: lk.CensoredData, functional: lk.Functional, level: float) -> Record:
    try:
        interval = lk.el_interval(data, functional, level)
    except lk.UnidentifiedError:
        # One group's short follow-up should not hide the others' answers.
        return dict.fromkeys(ENDS)
    return {end: float(getattr(interval, end)) for end in ENDS}


def _maximum(data: lk.CensoredData, form: str) -> Record:
    exact = lk.maximize(data, form=form)
    found = lk.maximize(data, form=form, solver="lbfgs")
    return {
        "log_likelihood": float(exact.log_likelihood),
        "optimiser_distance": float(np.abs(np.subtract(found.curve.levels, exact.curve.levels)).max()),
        "gradient_residual": float(lk.check_stationarity(exact.curve, data, form=form).residual),
    }


def describe(record: Record) -> str:
    parts = []
    for group in record["groups"]:
        parts += [heading(group), _describe_maxima(group), _describe_intervals(group, record["level"])]
    return "\n\n".join([*parts, LEGEND])


def _describe_maxima(group: Record) -> str:
    rows = [["form", "log likelihood", "optimiser distance", "gradient residual"]]
    for form, maximum in group["forms"].items():
        checks = [f"{maximum[check]:.1e}" for check in ("optimiser_distance", "gradient_residual")]
        rows.append([FORM_NAMES[form], f"{maximum['log_likelihood']:z.6f}", *checks])
    return aligned(rows)


def _describe_intervals(group: Record, level: float) -> str:
    mean = group["restricted_mean"]
    named = [(f"survival at {plain(interval['time'])}", interval) for interval in group["survival"]]
    named.append((f"restricted mean to {plain(mean['tau'])}", mean))
    rows = [["", "estimate", f"{plain(100 * level)}% low", "high"]]
    for name, interval in named:
        rows.append([name, *("-" if interval[end] is None else _figure(interval[end]) for end in ENDS)])
    lines = [aligned(rows)]
    if any(interval["estimate"] is None for _, interval in named):
        lines.append("  A dash marks a time past the end of follow-up, where the data say nothing.")
    if any(interval["low"] is not None and interval["low"] == interval["high"] for _, interval in named):
        lines.append("  An interval of no width means that there are too few events, not that it is certain.")
    return "\n".join(lines)


def _figure(value: float) -> str:
    """Four decimals, unless that would lose a small value's digits."""
    return f"{value:.3e}" if 0 < abs(value) < 0.01 else f"{value:z.4f}"
