"""Compare groups: the log-rank test, tests of whole curves, and differences and ratios."""

from argparse import ArgumentParser, Namespace
from contextlib import suppress
from typing import Any

import likelihoods as lk
from likelihoods.cli.arguments import add_form, add_level, add_seed, add_support
from likelihoods.cli.figure import Panel
from likelihoods.cli.output import Record, chi_square, ends, heading, interval_table, table
from likelihoods.cli.quantities import Asked, add_quantities, ask, asked
from likelihoods.cli.study import OPTIONAL_COLUMNS, Group, Study
from likelihoods.status import naming_group

COLUMNS = OPTIONAL_COLUMNS
EXAMPLE = "likelihoods compare examples/leukemia.csv --group group --reference 2 --restricted-mean 20"
PLOT = "the curves"
CURVE_TESTS = {"logrank": "log-rank", "el_integral": "EL integral", "el_supremum": "EL supremum"}
UNMATCHED = "Events that the EL tests of curves take as censorings, while a group had almost nobody at risk: {:g}."
NO_RATIO = "Left out, since the reference group's value is zero or not known: the ratio of the {}."
CONTRASTS = {"difference": "minus", "ratio": "over"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--reference", metavar="LABEL", help="the group to set the others against (default: the first)")
    add_level(parser)
    add_form(parser)
    add_support(parser)
    add_seed(parser)
    add_quantities(parser, "Each may be repeated. The default is the restricted mean to the shortest follow-up.")


def run(study: Study, options: Namespace) -> tuple[Record, list[Panel]]:
    if len(study.groups) < 2:
        raise ValueError("there is only one group: name a column with two or more labels with --group")
    reference = _reference(study, options.reference)
    study.each(lk.maximize)  # so that a meaningless curve is refused with its group
    quantities = asked(options) or [ask("restricted-mean", study.horizon)]
    record = {
        "level": options.level,
        "reference": reference.label,
        "groups": [group.summary() for group in study.groups],
        "tests": _curve_tests([group.data for group in study.groups], options),
        "quantities": [_compare(study, reference, quantity, options) for quantity in quantities],
    }
    return record, [
        Panel("", lambda ax: lk.plot_survival(study.titled, level=options.level, support=options.support, ax=ax))
    ]


def _reference(study: Study, label: str | None) -> Group:
    for group in study.groups:
        if label in (None, group.label):
            return group
    labels = ", ".join(repr(group.label) for group in study.groups)
    raise ValueError(f"there is no group {label!r}, only {labels}: give one of those as --reference")


def _curve_tests(samples: list[Any], options: Namespace) -> Record:
    """`None` for a test that the data do not allow, which should not hide the rest."""
    tests: Record = dict.fromkeys(CURVE_TESTS)
    if options.left:
        return tests
    if options.cause:
        samples = [data.any_cause for data in samples]
    with suppress(lk.UnidentifiedError):
        tests["logrank"] = chi_square(lk.logrank_test(samples))
        for name, function in [("el_integral", lk.el_integral_test), ("el_supremum", lk.el_supremum_test)]:
            test = function(samples, key=options.key, support=options.support)
            tests[name] = {"statistic": float(test.statistic), "pvalue": float(test.pvalue)}
            if test.unmatched_events:
                tests[name]["unmatched_events"] = float(test.unmatched_events)
    return tests


def _compare(study: Study, reference: Group, quantity: Asked, options: Namespace) -> Record:
    chosen = {"form": options.form, "support": options.support}

    def contrasts(group: Group) -> Record:
        def interval(contrast: lk.Functional) -> Record:
            return ends(lk.el_interval([group.data, reference.data], contrast, options.level, **chosen))

        with naming_group(group.label):
            found = {"group": group.label, "difference": interval(lk.difference(quantity.functional)), "ratio": None}
            with suppress(lk.UnidentifiedError):
                found["ratio"] = interval(lk.ratio(quantity.functional))
        return found

    samples = [group.data for group in study.groups]
    equal = lk.el_test(samples, lk.equal(quantity.functional), **chosen)
    return {
        "quantity": quantity.name,
        "equal": chi_square(equal) | {"feasible": bool(equal.feasible)},
        "contrasts": [contrasts(group) for group in study.groups if group is not reference],
    }


def describe(record: Record) -> list[str]:
    curves, quantities = record["tests"], record["quantities"]
    tests = [{"equal in all groups": f"curves, {CURVE_TESTS[name]}"} | test for name, test in curves.items() if test]
    tests += [{"equal in all groups": each["quantity"]} | each["equal"] for each in quantities]
    absent = ", ".join(CURVE_TESTS[name] for name, test in curves.items() if not test)
    notes = [f"Left out, for want of exact event times at which the curves overlap: {absent}."] * bool(absent)
    if unmatched := (curves["el_supremum"] or {}).get("unmatched_events"):
        notes.append(UNMATCHED.format(unmatched))
    intervals = [
        {"quantity": each["quantity"], "groups": f"{pair['group']} {word} {record['reference']}"} | pair[name]
        for each in quantities
        for pair in each["contrasts"]
        for name, word in CONTRASTS.items()
        if pair[name]
    ]
    undefined = [each["quantity"] for each in quantities if not all(pair["ratio"] for pair in each["contrasts"])]
    return [
        "\n".join(map(heading, record["groups"])),
        table(tests, "equal in all groups", "statistic", "df", "pvalue", notes=notes),
        interval_table(intervals, record["level"], "groups", "estimate"),
        *map(NO_RATIO.format, undefined),
    ]
