"""Test hypotheses jointly, in each group, by the empirical likelihood ratio."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import NamedTuple

import likelihoods as lk
from likelihoods.cli.arguments import number
from likelihoods.cli.groups import Group, naming_group
from likelihoods.cli.output import FORM_NAMES, Record, aligned, heading, plain

EXAMPLE = "likelihoods test examples/leukemia.csv --group group --survival 10 0.5 --restricted-mean 20 12"


class Quantity(NamedTuple):
    """Something to test. Its option takes the functional's `parameters`, and then the value."""

    functional: Callable[..., lk.Functional]
    wording: str
    parameters: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    """The other options that the functional takes, as keywords."""


QUANTITIES = {
    "mean": Quantity(lk.mean, "mean", options=("leftover",)),
    "restricted-mean": Quantity(lk.restricted_mean, "restricted mean to {}", ("TAU",)),
    "survival": Quantity(lk.survival_at, "survival at {}", ("TIME",)),
    "cumulative-hazard": Quantity(lk.cumulative_hazard_at, "cumulative hazard at {}", ("TIME",)),
}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("hypotheses", "Give one or more. Each may be repeated.").add_argument
    for name, quantity in QUANTITIES.items():
        add(
            f"--{name}",
            dest=name,
            type=number,
            nargs=len(quantity.parameters) + 1,
            action="append",
            metavar=(*quantity.parameters, "VALUE"),
            help=f"the {quantity.wording.format(*quantity.parameters)} is VALUE",
        )
    add = parser.add_argument_group("method").add_argument
    add("--form", choices=FORM_NAMES, help="the likelihood (default: poisson for a hazard, otherwise f)")
    add("--leftover", choices=["last"], help="for --mean, put the mass beyond a censored last time at it")


def run(groups: list[Group], options: Namespace) -> Record:
    hypotheses, constraints = [], []
    for name, quantity in QUANTITIES.items():
        keywords = {option: getattr(options, option) for option in quantity.options}
        for *parameters, value in getattr(options, name) or []:
            hypotheses.append({"quantity": quantity.wording.format(*map(plain, parameters)), "value": value})
            constraints.append(quantity.functional(*parameters, **keywords).equals(value))
    if not constraints:
        raise ValueError(f"give a hypothesis to test, with any of --{', --'.join(QUANTITIES)}")
    return {"hypotheses": hypotheses, "groups": [_test(group, constraints, options.form) for group in groups]}


def _test(group: Group, constraints: list[lk.Hypothesis], form: str | None) -> Record:
    with naming_group(group.label):
        test = lk.el_test(group.data, *constraints, form=form)
    return group.summary() | {
        "statistic": float(test.statistic),
        "df": int(test.df),
        "pvalue": float(test.pvalue),
        "feasible": bool(test.feasible),
    }


def describe(record: Record) -> str:
    claims = [f"{each['quantity']} = {plain(each['value'])}" for each in record["hypotheses"]]
    return "\n\n".join([f"Hypothesis: {' and '.join(claims)}", *map(_describe_test, record["groups"])])


def _describe_test(group: Record) -> str:
    rows = [
        ["-2 log likelihood ratio", f"{group['statistic']:z.4f}"],
        ["degrees of freedom", str(group["df"])],
        ["p-value", f"{group['pvalue']:.4g}"],
    ]
    lines = [heading(group), aligned(rows)]
    if not group["feasible"]:
        lines.append("  No curve with its jumps at these event times can meet the hypothesis.")
    return "\n".join(lines)
