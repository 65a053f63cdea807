"""The searches here are steered by Python, so they need concrete input."""

from typing import Any

import numpy as np

from likelihoods.data.columns import numbers
from likelihoods.data.observations import CensoredData
from likelihoods.data.sample import Source
from likelihoods.inference.problem import Samples, as_samples
from likelihoods.inference.schemes import COUNTED
from likelihoods.status import refuse_traced


def concrete_samples(data: Samples, caller: str, *others: type[Source]) -> tuple[CensoredData, ...]:
    samples = as_samples(data, caller, (*COUNTED, *others))
    refuse_traced(
        "a search with traced data", [sample.event_table for sample in samples if isinstance(sample, COUNTED)]
    )
    return samples


def finite_numbers(name: str, values: Any) -> np.ndarray:
    """One finite number, or a vector of them."""
    refuse_traced(f"a search with traced {name}", values)
    array = numbers(name, values)
    if not (array.size and np.isfinite(array).all()):
        raise ValueError(f"{name} must be one or more finite numbers, not {values!r}")
    return array
