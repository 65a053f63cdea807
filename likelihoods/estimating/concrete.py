"""The searches here are steered by Python, so they need concrete input."""

from likelihoods.data.observations import CensoredData
from likelihoods.data.sample import Source
from likelihoods.inference.arguments import Samples, as_samples
from likelihoods.models.nonparametric.schemes import RIGHT_CENSORED
from likelihoods.status import refuse_traced


def concrete_samples(data: Samples, caller: str, *others: type[Source]) -> tuple[CensoredData, ...]:
    samples = as_samples(data, caller, (*RIGHT_CENSORED, *others))
    refuse_traced(
        "a search with traced data", [sample.event_table for sample in samples if isinstance(sample, RIGHT_CENSORED)]
    )
    return samples
