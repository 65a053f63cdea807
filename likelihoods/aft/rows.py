"""Checked responses and covariates, in units in which every coefficient is on a scale of one."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from likelihoods.data.columns import check_rows
from likelihoods.data.observations import check_sample
from likelihoods.data.ties import count_through, latest_tie
from likelihoods.regression.design import Design
from likelihoods.regression.families import INTERCEPT
from likelihoods.solvers.fit import require_double_precision
from likelihoods.status import UnidentifiedError, refuse_traced


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows that have weight. The user's coefficients are `origin + basis @ parameters`, intercept first."""

    response: np.ndarray
    """Less its median, and over the range of its middle 80%."""
    event: np.ndarray
    """With a horizon, a row that is followed to it is complete, and so counts as an event."""
    beyond: np.ndarray
    """Whether the lifetime is known to exceed the largest response."""
    weights: np.ndarray
    columns: np.ndarray
    """A row of ones, and then the covariates, made orthonormal."""
    names: tuple[str, ...]
    origin: np.ndarray
    basis: np.ndarray

    @classmethod
    def of(
        cls, caller: str, data: Any, covariates: Any, formula: str | None, log_time: bool, tau: float = np.inf
    ) -> Self:
        require_double_precision()
        data = check_sample(data, caller)
        refuse_traced(caller, data.time, data.event, data.weights)
        if data.entry is not None:
            raise ValueError(f"{caller} does not take delayed entry: use `cox` or `parametric`")
        data.check_aligned(covariates=covariates)
        design = Design.of(covariates, data.weights, formula)
        refuse_traced(caller, design.columns)
        kept = np.asarray(data.weights) > 0
        if log_time:
            remedy = "its logarithm needs a positive time; `log_time=False` models the times as they are"
            check_rows("time", data.time, (data.time > 0) | ~kept, remedy)
        time, event, weights = (np.asarray(each)[kept] for each in (data.time, data.event, data.weights))
        columns, share = design.columns.compress(kept, axis=1), weights / weights.sum()
        distinct = np.asarray(data.table.time)
        time = distinct[count_through(distinct, time) - 1]
        beyond = ~event & (time == time.max())
        if tau < np.inf and (complete := latest_tie(time) >= tau).any():
            beyond = complete & ~(event & (time <= latest_tie(tau)))
            time, event = np.where(complete, tau, time), event | complete
        _check_events(design, columns.compress(event, axis=1))

        response = np.log(time) if log_time else time
        # An outlier must not set the scale of the tolerances.
        low, centre, high = np.quantile(response, [0.1, 0.5, 0.9], weights=weights, method="inverted_cdf")
        spread = high - low or np.ptp(response) or 1.0
        whitening = np.linalg.inv(np.linalg.cholesky((columns * share) @ columns.T))
        basis = np.eye(len(columns) + 1)
        basis[1:, 1:] = whitening.T / design.scale[:, None]
        basis[0, 1:] = -design.centre @ basis[1:, 1:]
        return cls(
            (response - centre) / spread,
            event,
            beyond,
            weights,
            np.vstack([np.ones(len(time)), whitening @ columns]),
            (INTERCEPT, *design.names),
            centre * np.eye(len(basis))[0],
            spread * basis,
        )

    def least_squares(self, bound: float = np.inf) -> np.ndarray:
        """The fit that ignores censoring, with the responses cut to within `bound` of their median."""
        return self.columns @ (self.weights * self.response.clip(-bound, bound)) / self.weights.sum()

    def rough_error(self) -> float:
        """About the size of a parameter's standard error."""
        residual = self.response - self.least_squares() @ self.columns
        spread = min(np.sqrt(residual**2 @ self.weights / self.weights.sum()), 1.0)
        return max(spread / np.sqrt(max(self.weights @ self.event, self.event.sum())), 1e-6)


def _check_events(design: Design, columns: np.ndarray) -> None:
    """Censored rows bound a coefficient from one side only, so the events alone must determine it."""
    covariates, events = columns.shape
    if events < covariates + 2:
        raise UnidentifiedError(
            f"too few events: {events} rows have one, but {covariates} covariate{'s' * (covariates != 1)} and the "
            f"error distribution need at least {covariates + 2}"
        )
    moved = columns - columns[:, :1]  # so that a constant is exactly zero
    moved -= moved.mean(axis=1, keepdims=True)
    design.independent(moved @ moved.T, " among the rows with an event")
