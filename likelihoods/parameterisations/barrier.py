"""A likelihood with pseudo-counts, which keep the entries of x off their bounds."""

from dataclasses import replace
from typing import Self

import numpy as np

from likelihoods.arrays import Array, Number, append, divide, namespace, pytree, when
from likelihoods.curves.curve import Curve
from likelihoods.parameterisations.likelihood import Bounds, Expansion, Likelihood
from likelihoods.tolerances import DAMPING


@pytree
class Barrier(Likelihood):
    """A face of a likelihood, plus Σ count · log(distance to the bound), which is zero at the start, `maximum`."""

    likelihood: Likelihood
    limits: Bounds
    counts: Array
    damping: Array
    """Pseudo-counts that enter only the information, and so do not move the maximum."""
    maximum: Array

    @classmethod
    def at(cls, likelihood: Likelihood, x: Array, counts: Array, gradient: Number) -> Self:
        """On the face of `x`. `gradient` is the size of the constraints' terms in the Lagrangian's gradient."""
        assert likelihood.bounds is not None
        face, bounds = likelihood.face(x), likelihood.bounds
        return cls(
            face, bounds, counts, DAMPING * (bounds.multipliers + gradient / 10) * bounds.distance(x), face.maximum
        )

    @property
    def concave(self) -> bool:
        return self.likelihood.concave

    @property
    def negligible(self) -> Number | None:  # type: ignore[override]
        return self.likelihood.negligible

    def surrogate(self) -> Likelihood:
        surrogate = self.likelihood.surrogate()
        return replace(self, likelihood=surrogate, maximum=surrogate.maximum)

    def terms(self, x: Array) -> Array:
        def added() -> Array:
            xp = namespace(x, self.counts, self.maximum)
            growth = divide(self.limits.distance(x), self.limits.distance(self.maximum))
            return self.counts @ xp.log(xp.where(self.counts > 0, growth, 1.0)) - self._linear_term() @ (
                x - self.maximum
            )

        return append(self.likelihood.terms(x), when(self.counts.any(), added, np.float64(0)))

    def _linear_term(self) -> Array:
        """It vanishes with the counts. Without it, an entry that costs nothing would run away."""
        return self.limits.side * divide(self.counts, self.limits.distance(self.limits.interior))

    def expand(self, x: Array, extra: Array | None = None) -> Expansion:
        gap = x - self.limits.at
        own = self.likelihood.expand(x, divide(divide(self.counts + self.damping, gap), gap))
        return own._replace(gradient=own.gradient + divide(self.counts, gap) - self._linear_term())

    def moved(self, x: Array, step: Array) -> Array:
        # Where the information is slight a step is a difference of large terms, whose round-off can leave the simplex.
        return self.likelihood.face(x + step).maximum

    def relative_step(self, x: Array, step: Array) -> Array:
        return self.likelihood.relative_step(x, step)

    def supremum(self, row: Array) -> Array:
        return self.likelihood.supremum(row)

    def varying_part(self, rows: Array) -> Array:
        return self.likelihood.varying_part(rows)

    def centred(self, rows: Array, values: Array) -> tuple[Array, Array]:
        return self.likelihood.centred(rows, values)

    def from_edge(self, row: Array) -> Array:
        return self.likelihood.from_edge(row)

    def curves(self, x: Array) -> tuple[Curve, ...]:
        return self.likelihood.curves(x)
