"""A regression's own likelihood, for the verbs that take any model."""

from dataclasses import field
from typing import Any

import jax

from likelihoods.arrays import STATIC, Array, pytree, traced
from likelihoods.curves.curve import Curve, parameters_alone
from likelihoods.models.parameters import LogLikelihood


@pytree
class FittedLikelihood(LogLikelihood):
    """`model`, whose estimates are `origin + basis @ parameters`."""

    model: Any
    origin: Array
    basis: Array
    names: tuple[str, ...] = field(metadata=STATIC)

    def value(self, parameters: Array) -> Array:
        return self.model.expand(parameters).value

    def derivatives(self, parameters: Array) -> tuple[Array, Array]:
        _, gradient, information = self.model.expand(parameters)
        # A family may damp its information away from the maximum, which would bias an implicit derivative.
        return gradient, -jax.hessian(self.value)(parameters) if traced(gradient) else information

    def curve(self, parameters: Array) -> Curve:
        return parameters_alone(dict(zip(self.names, self.origin + self.basis @ parameters, strict=True)))
