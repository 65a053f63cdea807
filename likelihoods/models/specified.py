"""A model with parameters, as the verbs take it."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from likelihoods.arrays import Array
from likelihoods.curves.curve import Coordinate
from likelihoods.functionals.base import Functional
from likelihoods.functionals.parameters import Parameter
from likelihoods.inference.schemes import Modelled, Specified
from likelihoods.parameterisations.likelihood import Likelihood


class OwnModel(Modelled):
    """A model that stands alone in a call."""

    instead: ClassVar[str] = "use `maximize`, `el_test`, `el_interval`, `wald_interval`, `el_profile` or `el_region`"

    @abstractmethod
    def specified(self, functionals: Sequence[Functional]) -> Specified: ...

    def together(self, subjects: Sequence[Any], functionals: Sequence[Functional]) -> Specified:
        if len(subjects) > 1:
            raise ValueError("a model cannot be listed with other models or samples: add the log likelihoods in one")
        return self.specified(functionals)

    @staticmethod
    def refuse_curves(functionals: Sequence[Functional], remedy: str) -> None:
        for functional in functionals:
            functional.check(1)
            for part, _ in functional.parts([0]):
                if not isinstance(part, Parameter):
                    raise ValueError(f"{part!r} is a functional of a curve, and this model has none: {remedy}")


@dataclass(eq=False)
class ModelLikelihood(Specified):
    parameters: Likelihood
    status: Array
    steps: Array
    has_curve: bool

    linear = False
    has_edges = True

    def __post_init__(self) -> None:
        self.estimates = self.parameters.curves(self.parameters.maximum)

    def likelihood(self, coordinate: Coordinate) -> Likelihood:
        return self.parameters
