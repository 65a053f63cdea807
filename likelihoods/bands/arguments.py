"""Checks of the arguments that inference on whole curves shares."""

from typing import Any

from likelihoods.data.columns import number
from likelihoods.data.observations import CensoredData
from likelihoods.inference.arguments import as_samples


def several_samples(samples: Any, caller: str) -> tuple[CensoredData, ...]:
    checked = as_samples(samples, caller)
    if len(checked) < 2:
        raise ValueError("samples must be a list of two or more samples to compare, but there is only one")
    return checked


def time_range(start: float | None, end: float | None) -> tuple[float, float]:
    """The range that was asked for, which is infinite where no end was given."""
    first = -float("inf") if start is None else float(number("start", start))
    last = float("inf") if end is None else float(number("end", end))
    if first > last:
        raise ValueError(f"start = {first:g} is after end = {last:g}")
    return first, last
