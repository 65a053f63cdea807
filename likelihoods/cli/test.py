"""Test hypotheses jointly, in each group, by the empirical likelihood ratio."""

from argparse import ArgumentParser, Namespace
from functools import partial
from typing import Any

import likelihoods as lk
from likelihoods.cli.arguments import add_form, add_support
from likelihoods.cli.figure import Panel
from likelihoods.cli.output import Record, chi_square, heading, plain, table
from likelihoods.cli.quantities import QUANTITIES, add_quantities, asked
from likelihoods.cli.study import OPTIONAL_COLUMNS, Study

COLUMNS = OPTIONAL_COLUMNS
EXAMPLE = "likelihoods test examples/leukemia.csv --group group --survival 10 0.5 --restricted-mean 20 12"
PLOT = "each constrained curve beside the free one"


def add_arguments(parser: ArgumentParser) -> None:
    add_form(parser)
    add_support(parser)
    add_quantities(parser, "Give one or more. Each may be repeated.", valued=True)


def run(study: Study, options: Namespace) -> tuple[Record, list[Panel]]:
    if not (hypotheses := asked(options)):
        raise ValueError(f"give a hypothesis to test, with any of --{', --'.join(QUANTITIES)}")
    constraints = [each.functional.equals(each.value) for each in hypotheses]
    tests = study.each(lambda data: lk.el_test(data, *constraints, form=options.form, support=options.support))
    record = {
        "hypotheses": [{"quantity": each.name, "value": each.value} for each in hypotheses],
        "groups": study.records([chi_square(test) | {"feasible": bool(test.feasible)} for test in tests]),
    }
    groups = zip(study.titled.items(), tests, strict=True)
    return record, [Panel(title, partial(_draw, test, data)) for (title, data), test in groups]


def _draw(test: lk.RatioTest, data: Any, ax: Any) -> None:
    if test.feasible:
        lk.plot_constrained(test.fit, data, ax=ax)
    else:
        lk.plot_survival(data, limits=False, ax=ax, xlabel="Time\nNo curve meets the hypothesis.")


def describe(record: Record) -> list[str]:
    claims = [f"{each['quantity']} = {plain(each['value'])}" for each in record["hypotheses"]]
    return [f"Hypothesis: {' and '.join(claims)}", *map(_describe_test, record["groups"])]


def _describe_test(group: Record) -> str:
    row = {"-2 log likelihood ratio": group["statistic"], "df": group["df"], "pvalue": group["pvalue"]}
    return table([row], *row, above=heading(group))
