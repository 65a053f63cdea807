"""The command line: files in, reports out."""

import io
import os
import re
import sys
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Sequence
from importlib.metadata import version

import likelihoods as lk
from likelihoods.cli import compare, cox, figure, fit, interval, posterior, study, test
from likelihoods.cli.arguments import Once, image
from likelihoods.cli.output import as_json
from likelihoods.remedies import Message
from likelihoods.tabular import printable

COMMANDS = {"fit": fit, "test": test, "interval": interval, "compare": compare, "cox": cox, "posterior": posterior}
"""A command is a module with `add_arguments`; `run`, which makes a record and the panels of a plot; `describe`,
which words the record as paragraphs; the optional `COLUMNS` that it takes; and an `EXAMPLE` and `PLOT` for its help.
`other_columns` names any more columns that it reads."""

SOLVER_FAILED, BAD_INPUT = 1, 2


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label may have letters that the terminal has not
    options = _parser().parse_args(arguments)
    command = COMMANDS[options.command]
    try:
        found = study.read_study(options, command.other_columns(options) if hasattr(command, "other_columns") else [])
        record, panels = command.run(found, options)
        if options.plot:
            figure.save(panels, options.plot)
    except (OSError, ValueError, lk.ConvergenceError) as error:
        path = getattr(error, "filename", None) or options.file
        print(f"likelihoods: {path}: {printable(_message(error))}", file=sys.stderr)
        return SOLVER_FAILED if isinstance(error, lk.ConvergenceError) else BAD_INPUT
    if found.table.header.line > 1:
        print(f"note: skipped everything above the header on {found.table.place}", file=sys.stderr)
    try:
        print(as_json(record) if options.json else "\n\n".join(command.describe(record)), flush=True)
    except BrokenPipeError:
        # A reader such as `head` has seen enough. Python flushes again on exit, so give it somewhere to.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


def _message(error: Exception) -> str:
    carried = error.args[0] if error.args else None
    text = carried.command_line if isinstance(carried, Message) else getattr(error, "strerror", None) or str(error)
    return ": ".join([*getattr(error, "__notes__", []), text])


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="likelihoods",
        description="Likelihood inference for censored data.",
        epilog="Each command has its own --help, with an example.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('likelihoods')}")
    commands = parser.add_subparsers(dest="command", required=True, title="commands")
    for name, command in COMMANDS.items():
        subparser = commands.add_parser(
            name,
            help=command.__doc__,
            description=f"{command.__doc__}\n\nexample: {command.EXAMPLE}",
            usage="%(prog)s FILE [options]",
            formatter_class=RawDescriptionHelpFormatter,
        )
        # Before Python 3.14, argparse takes -2e0 for an option, and has no public way to change that.
        subparser._negative_number_matcher = re.compile(r"-\.?\d")
        subparser.register("action", None, Once)
        subparser.add_argument("--json", action="store_true", help="print JSON instead of a report")
        subparser.add_argument("--plot", type=image, metavar="FILE", help=f"save {command.PLOT} as PNG, PDF or SVG")
        command.add_arguments(subparser)
        study.add_arguments(subparser, command.COLUMNS)
    return parser
