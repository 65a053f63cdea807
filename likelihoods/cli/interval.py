"""Give empirical-likelihood confidence intervals in each group."""

from argparse import ArgumentParser, Namespace
from functools import partial
from typing import Any

import likelihoods as lk
from likelihoods.cli.arguments import add_form, add_level, add_support
from likelihoods.cli.figure import Panel
from likelihoods.cli.output import Record, ends, heading, interval_table
from likelihoods.cli.quantities import Asked, add_quantities, ask, asked
from likelihoods.cli.study import OPTIONAL_COLUMNS, Study

COLUMNS = OPTIONAL_COLUMNS
EXAMPLE = "likelihoods interval examples/leukemia.csv --group group --median --restricted-mean 20"
PLOT = "each profile of the likelihood ratio"


def add_arguments(parser: ArgumentParser) -> None:
    add_level(parser)
    add_form(parser)
    add_support(parser)
    add_quantities(parser, "Each may be repeated. The default is the median.")


def run(study: Study, options: Namespace) -> tuple[Record, list[Panel]]:
    quantities = asked(options) or [ask("median")]

    def interval(data: Any, quantity: Asked) -> Record:
        return {"quantity": quantity.name} | ends(
            lk.el_interval(data, quantity.functional, options.level, form=options.form, support=options.support)
        )

    def draw(data: Any, quantity: Asked, ax: Any) -> None:
        if isinstance(data, lk.IntervalData):
            raise ValueError("this plot does not take interval-censored data: leave out --plot")
        profile = lk.el_profile(data, quantity.functional, form=options.form, support=options.support)
        lk.plot_profile(profile, level=options.level, ax=ax, xlabel=quantity.name)

    found = study.each(lambda data: {"intervals": [interval(data, each) for each in quantities]})
    panels = [Panel(title, partial(draw, data, each)) for title, data in study.titled.items() for each in quantities]
    return {"level": options.level, "groups": study.records(found)}, panels


def describe(record: Record) -> list[str]:
    return [
        interval_table(each["intervals"], record["level"], "estimate", above=heading(each)) for each in record["groups"]
    ]
