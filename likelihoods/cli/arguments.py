"""The kinds of number that options take. Argparse names the function when it refuses a value."""

import math
from argparse import ArgumentTypeError


def number(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ArgumentTypeError(f"{text} is not a finite number")
    return value


def level(text: str) -> float:
    if not 0 < (value := float(text)) < 1:
        raise ArgumentTypeError(f"{text} is not between 0 and 1: write 95% as 0.95")
    return value
