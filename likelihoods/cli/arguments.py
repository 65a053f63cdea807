"""Options that commands share, and the kinds of value that they take. Argparse names a function that refuses one."""

import math
from argparse import Action, ArgumentError, ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

import numpy as np

from likelihoods.cli.output import FORM_NAMES

IMAGE_FORMATS = (".png", ".pdf", ".svg")


class Once(Action):
    """An option with one value. Argparse's own action would drop all but the last."""

    def __call__(self, parser: ArgumentParser, namespace: Namespace, values: Any, option: str | None = None) -> None:
        given = vars(namespace).setdefault("given", set())
        if self.dest in given:
            raise ArgumentError(self, "is repeated, but takes one value: give it once")
        given.add(self.dest)
        setattr(namespace, self.dest, values)


def number(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ArgumentTypeError(f"{text} is not a finite number")
    return value


def positive(text: str) -> float:
    if (value := number(text)) <= 0:
        raise ArgumentTypeError(f"{text} is not positive")
    return value


def level(text: str) -> float:
    if not 0 < (value := float(text)) < 1:
        raise ArgumentTypeError(f"{text} is not between 0 and 1: write 95% as 0.95")
    return value


def seed(text: str) -> np.ndarray:
    """The bits of `jax.random.key(seed)`, which would compile a program to make them."""
    if not 0 <= (value := int(text)) < 2**32:
        raise ArgumentTypeError(f"{text} is not between 0 and {2**32 - 1}")
    return np.array([0, value], np.uint32)


def image(text: str) -> Path:
    if (path := Path(text)).suffix.lower() not in IMAGE_FORMATS:
        raise ArgumentTypeError(f"{text!r} must end in one of {', '.join(IMAGE_FORMATS)}")
    return path


def add_level(parser: ArgumentParser) -> None:
    parser.add_argument("--level", type=level, default=0.95, help="the level of the intervals (default: 0.95)")


def add_seed(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--seed", dest="key", metavar="SEED", type=seed, default="0", help="for random draws (default: 0)"
    )


def add_form(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--form", choices=FORM_NAMES, help="the likelihood (default: poisson for a hazard, otherwise f)"
    )


def add_support(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--support",
        choices=("anywhere", "events"),
        help="where a curve may have mass (default: anywhere, but events for --mean)",
    )


def add_times(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--at",
        type=number,
        nargs="+",
        action="extend",
        metavar="TIME",
        help="the times for survival (default: round times within every group's follow-up)",
    )
