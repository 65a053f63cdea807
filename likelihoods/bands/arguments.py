"""Checks of the arguments that inference on whole curves shares."""

from typing import Any

from likelihoods.arrays import traced
from likelihoods.data.observations import CensoredData
from likelihoods.functionals.base import number
from likelihoods.inference.problem import as_samples


def refuse_traced(name: str, *arguments: Any) -> None:
    if traced(arguments):
        raise ValueError(
            f"{name} does not work under jit, vmap or grad, because the sizes of its arrays depend on the data: "
            "call it outside the transformation, or use `el_interval` or `el_test` with `survival_at(t)` inside"
        )


def several_samples(samples: Any) -> tuple[CensoredData, ...]:
    checked = as_samples(samples)
    if len(checked) < 2:
        raise ValueError("samples must be a list of two or more samples to compare, but there is only one")
    return checked


def time_range(start: float | None, end: float | None) -> tuple[float, float]:
    """The range that was asked for, which is infinite where no end was given."""
    first = -float("inf") if start is None else number("start", start)[()]
    last = float("inf") if end is None else number("end", end)[()]
    if first > last:
        raise ValueError(f"start = {first:g} is after end = {last:g}")
    return first, last
