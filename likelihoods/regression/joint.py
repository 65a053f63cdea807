"""Cox's full likelihood: the Poisson form in the baseline's jumps and the coefficients together."""

from dataclasses import field, replace

import numpy as np

from likelihoods.arrays import STATIC, Array, divide, join, namespace, pytree
from likelihoods.curves.curve import Curve, exponential_curve
from likelihoods.data.tables import EventTable
from likelihoods.groups import pick
from likelihoods.parameterisations.likelihood import Expansion, Likelihood
from likelihoods.regression.cox_model import CoxModel
from likelihoods.solvers.dense import inverse_root


@pytree
class Predicted:
    table: EventTable
    points: Array
    """Which of the baseline's jumps is at each of its times."""
    columns: Array
    offset: Array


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

    def _split(self, x: Array) -> tuple[Array, Array, Array]:
        """The logarithms of the jumps, the jumps, and β. Traced data have spare times, whose jumps stay at zero."""
        xp, events = namespace(x, self.best), self.model.sets.events
        log_jumps, parameters = xp.split(self.best + (x - 1), [len(events)])
        return log_jumps, xp.exp(log_jumps) * (events > 0), parameters

    def _observed(self) -> Array:
        return self.model.weights * (self.model.sets.own < len(self.model.sets.time))

    def terms(self, x: Array) -> Array:
        (log_jumps, jumps, parameters), sets, xp = self._split(x), self.model.sets, namespace(x, self.best)
        log_risk = self.model.log_risk(parameters)
        expected = jumps * sets.totals(self.model.weights * xp.exp(log_risk))
        return sets.events * log_jumps + sets.event_totals(self.model.weights * log_risk) - expected

    def expand(self, x: Array, extra: Array | None = None) -> Expansion:
        (_, jumps, parameters), sets, xp = self._split(x), self.model.sets, namespace(x, self.best)
        columns, seen = self.model.columns, sets.events > 0
        risk = self.model.weights * xp.exp(self.model.log_risk(parameters))
        total = sets.totals(risk)
        by_time, by_row = jumps * total, risk * sets.accumulate(jumps)
        means = sets.totals(columns * risk) * divide(seen, total)
        # The jumps' own information is diagonal, and taking it out leaves that of the partial likelihood.
        partial = (columns * by_row) @ columns.T - (means * by_time) @ means.T
        whitening = inverse_root(partial)

        def solve(rows: Array) -> Array:
            on_jumps, on_parameters = rows[:, : len(jumps)], rows[:, len(jumps) :]
            change = (on_parameters - on_jumps @ means.T) @ whitening.T @ whitening
            return join([on_jumps * divide(seen, by_time) - change @ means, change])

        return Expansion(join([sets.events - by_time, columns @ (self._observed() - by_row)]), solve)

    def relative_step(self, x: Array, step: Array) -> Array:
        return step

    def supremum(self, row: Array) -> Array:
        return namespace(row).where(row.any(), np.inf, 0.0)

    def varying_part(self, rows: Array) -> Array:
        return rows * join([self.model.sets.events > 0, np.ones(len(self.names), bool)])

    def curves(self, x: Array) -> tuple[Curve, ...]:
        (log_jumps, _, parameters), xp = self._split(x), namespace(x, self.best)
        coef = dict(zip(self.names, parameters / self.scale, strict=True))

        def curve(own: Predicted) -> Curve:
            log_hazard = pick(log_jumps, own.points) + parameters @ own.columns + own.offset
            seen = pick(self.model.sets.events, own.points) > 0
            return replace(exponential_curve(own.table, xp.exp(xp.where(seen, log_hazard, -np.inf))), coef=coef)

        return tuple(map(curve, self.subjects))
