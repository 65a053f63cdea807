"""Fit Cox's proportional hazards model."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import Any

import numpy as np

import likelihoods as lk
from likelihoods.cli.arguments import add_level
from likelihoods.cli.figure import Panel
from likelihoods.cli.output import Record, chi_square, heading, plain, table
from likelihoods.cli.study import Study
from likelihoods.files import cells
from likelihoods.files.table import Column

COLUMNS = ("cause",)
EXAMPLE = "likelihoods cox examples/leukemia.csv --categorical group"
PLOT = "the hazard ratios"
MAX_CATEGORIES = 100
FIGURES = ("coef", "standard_error", "hazard_ratio", "low", "high")


def add_arguments(parser: ArgumentParser) -> None:
    add_level(parser)
    add = parser.add_argument_group("the model").add_argument
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "COLUMN"}
    add("--covariates", **several, help="numbers, or words, which are categories")
    add("--categorical", **several, help="covariates that are categories even if they are numbers")
    add("--strata", action="append", default=[], metavar="COLUMN", help="labels with their own baselines; repeatable")
    add("--cluster", metavar="COLUMN", help="labels of dependent rows, for robust standard errors")
    add("--robust", action="store_true", help="robust standard errors, with each row on its own")
    add("--ties", choices=["efron", "breslow"], default="efron", help="the rule for tied times (default: efron)")
    add("--of-cause", type=int, metavar="CAUSE", help="with --cause, the one whose hazard is modelled")


def other_columns(options: Namespace) -> list[str]:
    return [name for name in [*options.covariates, *options.categorical, *options.strata, options.cluster] if name]


def run(study: Study, options: Namespace) -> tuple[Record, list[Panel]]:
    if not options.covariates + options.categorical:
        raise ValueError("name the covariates with --covariates or --categorical")
    if (options.cause is None) != (options.of_cause is None):
        raise ValueError("give both --cause and --of-cause, or neither")
    file, (group,) = study.table, study.groups
    categorical = {file[name].name: _categories(file[name]) for name in options.categorical}
    columns = [file[name] for name in options.covariates if file[name].name not in categorical]
    fit = lk.cox(
        group.data.one_cause(options.of_cause) if options.cause else group.data,
        {column.name: _covariate(column, options.decimal) for column in columns} | categorical,
        ties=options.ties,
        strata=cells.combinations([file[name] for name in options.strata])[1] if options.strata else None,
        cluster=cells.categories(file[options.cluster])[1] if options.cluster else None,
        robust=options.robust,
    )
    summary = replace(group, whole=group.whole and not options.cluster).summary()
    if options.cause:
        (modelled,) = (each for each in summary["causes"] if each["cause"] == options.of_cause)
        summary |= {"events": modelled["events"], "causes": [modelled]}
    record = {
        "level": options.level,
        "groups": [summary],
        "ties": options.ties,
        "robust": fit.robust,
        "log_likelihood": float(fit.log_likelihood),
        "test": chi_square(fit.test()),
        "coefficients": _coefficients(fit, options.level),
    }
    return record, [Panel("", lambda ax: lk.plot_coefficients(fit, level=options.level, ax=ax))]


def _covariate(column: Column, decimal: str | None) -> np.ndarray:
    """One stray word among numbers must not turn them into categories."""
    cells.refuse_missing(column)
    numeric = cells.numeric(column)
    if not numeric.any():
        return _categories(column)
    column.refuse(~numeric, "is not a number, as other cells are: correct it, or name the column in --categorical")
    values = cells.numbers(column, decimal)
    column.refuse(np.isinf(values), "is not finite: correct it or drop the row")
    return values


def _categories(column: Column) -> Any:
    import pandas as pd

    too_many = f"is one category more than the limit of {MAX_CATEGORIES}: merge some, or use --strata"
    column.refuse(cells.categories(column)[1] >= MAX_CATEGORIES, too_many)
    return pd.Categorical(column.cells.astype(object))


def _coefficients(fit: lk.CoxFit, level: float) -> list[Record]:
    interval = fit.interval(level=level)
    with np.errstate(over="ignore"):
        figures = np.column_stack([fit.coef, fit.standard_error, *np.exp([fit.coef, interval.low, interval.high])])
    return [
        {"name": name, **dict(zip(FIGURES, row, strict=True)), "pvalue": float(fit.test(name).pvalue)}
        for name, row in zip(fit.names, figures.tolist(), strict=True)
    ]


def describe(record: Record) -> list[str]:
    method = "robust standard errors" if record["robust"] else "the partial likelihood ratio"
    return [
        table(record["coefficients"], "name", *FIGURES, "pvalue", above=heading(record["groups"][0])),
        table([record["test"]], *record["test"], above="Hypothesis: every coefficient is zero"),
        f"The hazard ratios' {plain(100 * record['level'])}% intervals, and the tests, are from {method}.",
    ]
