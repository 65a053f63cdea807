"""What users pass to the fits, tests and intervals, checked."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import chdtri

from likelihoods.arrays import Array, special
from likelihoods.data.columns import numbers, probability
from likelihoods.data.observations import CensoredData
from likelihoods.data.sample import Sample, Source, of_scheme
from likelihoods.models.nonparametric.model import Nonparametric
from likelihoods.models.protocol import Model
from likelihoods.status import StatusCode, refuse_traced

Samples = Source | Sequence[Source] | dict[Any, Source]
"""A model, one sample, or a list or dict of independent ones."""


def as_samples(data: Any, caller: str, schemes: tuple[type[Source], ...] = (CensoredData,)) -> tuple[Any, ...]:
    """`data` as a tuple of samples, each of one of the `schemes` that `caller` takes."""
    data = list(data.values()) if isinstance(data, dict) else data
    given = data if isinstance(data, list | tuple) and data else [data]
    return tuple(of_scheme(sample, caller, *schemes).for_solving() for sample in given)


def model_of(data: Samples, caller: str) -> Model:
    """The model that `data` stands for."""
    sources = as_samples(data, caller, (Sample, Model))
    for source in sources:
        if isinstance(source, Model):
            return source.listed(sources)
    return Nonparametric(sources)


def normal_quantile(level: float) -> tuple[Array, StatusCode]:
    """The z with P(|Z| ≤ z) = `level`, and whether there is one."""
    chance, status = probability("level", level)
    return -special(chance).ndtri((1 - chance) / 2), status


def cutoff_at(level: float, df: int) -> float:
    """The largest statistic that is not rejected at 1 − `level`."""
    return float(chdtri(df, 1 - probability("level", finite_numbers("level", level))[0]))


def finite_numbers(name: str, values: Any) -> np.ndarray:
    """One finite number, or a vector of them, for a search that is steered by Python."""
    refuse_traced(f"a search with traced {name}", values)
    array = numbers(name, values)
    if not (array.size and np.isfinite(array).all()):
        raise ValueError(f"{name} must be one or more finite numbers, not {values!r}")
    return array
