"""Cox's model as a likelihood: the Poisson form in the baseline's jumps and the coefficients together."""

from dataclasses import field, replace

import numpy as np

from likelihoods.arrays import STATIC, Array, join, namespace, pytree
from likelihoods.curves.curve import Curve, exponential_curve
from likelihoods.data.tables import EventTable
from likelihoods.parameterisations.likelihood import Expansion, Likelihood
from likelihoods.regression.cox_model import CoxModel
from likelihoods.solvers.dense import inverse_root


@pytree
class Predicted:
    table: EventTable
    columns: Array
    offset: Array
    start: int = field(metadata=STATIC)
    """Where its stratum's jumps begin."""


@pytree
class CoxHazards(Likelihood):
    """The Poisson form in the logarithms of the baseline's jumps and then β, in which it is concave.

    Each entry of x is one more than its distance from `best`, which gives them all a size of one.
    """

    model: CoxModel
    subjects: tuple[Predicted, ...]
    best: Array
    maximum: Array
    scale: Array
    names: tuple[str, ...] = field(metadata=STATIC)

    def _split(self, x: Array) -> list[Array]:
        return namespace(x, self.best).split(self.best + (x - 1), [len(self.model.sets.time)])

    def _observed(self) -> Array:
        return self.model.weights * (self.model.sets.own < len(self.model.sets.time))

    def terms(self, x: Array) -> Array:
        (log_jumps, parameters), sets, xp = self._split(x), self.model.sets, namespace(x, self.best)
        log_risk = self.model.log_risk(parameters)
        expected = xp.exp(log_jumps) * sets.totals(self.model.weights * xp.exp(log_risk))
        return sets.events * log_jumps + sets.event_totals(self.model.weights * log_risk) - expected

    def expand(self, x: Array, extra: Array | None = None) -> Expansion:
        (log_jumps, parameters), sets, xp = self._split(x), self.model.sets, namespace(x, self.best)
        columns, jumps = self.model.columns, xp.exp(log_jumps)
        risk = self.model.weights * xp.exp(self.model.log_risk(parameters))
        total = sets.totals(risk)
        by_time, by_row, means = jumps * total, risk * sets.accumulate(jumps), sets.totals(columns * risk) / total
        # The jumps' own information is diagonal, and taking it out leaves that of the partial likelihood.
        partial = (columns * by_row) @ columns.T - (means * by_time) @ means.T
        whitening = inverse_root(partial).reshape(partial.shape)

        def solve(forces: Array) -> Array:
            on_jumps, on_parameters = forces[:, : len(jumps)], forces[:, len(jumps) :]
            change = (on_parameters - on_jumps @ means.T) @ whitening.T @ whitening
            return join([on_jumps / by_time - change @ means, change])

        return Expansion(join([sets.events - by_time, columns @ (self._observed() - by_row)]), solve)

    def relative_step(self, x: Array, step: Array) -> Array:
        return step

    def supremum(self, row: Array) -> Array:
        return namespace(row).where(row.any(), np.inf, 0.0)

    def varying_part(self, rows: Array) -> Array:
        return rows

    def curves(self, x: Array) -> tuple[Curve, ...]:
        (log_jumps, parameters), xp = self._split(x), namespace(x, self.best)
        coef = dict(zip(self.names, parameters / self.scale, strict=True))

        def curve(own: Predicted) -> Curve:
            log_hazard = log_jumps[own.start : own.start + len(own.table.time)] + parameters @ own.columns + own.offset
            return replace(exponential_curve(own.table, xp.exp(log_hazard)), coef=coef)

        return tuple(map(curve, self.subjects))
