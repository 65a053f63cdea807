"""Whether the mass that censoring leaves at or past the largest value is too much for an estimate to ignore."""

import numpy as np

from likelihoods.aft.equations import CaseWeighted
from likelihoods.aft.ranking import Ranking
from likelihoods.aft.rows import Rows
from likelihoods.status import Status, require
from likelihoods.tolerances import TIE_TOLERANCE

MEAN_LIMIT, QUANTILE_LIMIT = 1.0, 1.5
"""How many standard errors the tail may be worth. `benchmarks.aft_coverage` checks both."""


def check_least_squares(equation: CaseWeighted, parameters: np.ndarray) -> None:
    """Refuse a fit that would move too far if the tail lay one standard deviation further out."""
    rows, (columns, response, mass) = equation.rows, equation.cases
    tail, spread, error = _tail(rows, equation.ranking, rows.columns), 1.0, 1.0
    if rows.beyond.any():  # the covariates do not explain the part of a lifetime that was cut off
        spread, error = (np.sqrt(mass @ (response - fit) ** 2) for fit in (mass @ response, parameters @ columns))
    require(
        _worth(rows, tail) * spread <= MEAN_LIMIT * error and error > 0,
        Status.UNIDENTIFIED,
        lambda: (
            f"follow-up ends too early for least squares: the coefficients depend on a leftover mass of {tail[0]:.3g} "
            "whose times the data do not give. Use `tau=` for the mean up to a time that many rows reach, a "
            '`quantile=`, `rank_regression`, or `leftover="last"` to put that mass at the last time'
        ),
    )


def check_quantile(equation: CaseWeighted, parameters: np.ndarray) -> None:
    """Refuse a plane that leaves follow-up, or that leans on the covariates of a single late row."""
    rows = equation.rows
    require(
        (parameters @ rows.columns[:, rows.beyond] <= rows.response.max() + TIE_TOLERANCE).all(),
        Status.UNIDENTIFIED,
        lambda: (
            f"for some rows, quantile {equation.quantile:g} lies past the end of follow-up, or past tau: choose a "
            'lower one, or use `rank_regression`, or `leftover="last"` to count the last times as events'
        ),
    )
    inherited = _inherited(rows, equation.ranking, rows.columns) * _one_row(equation.ranking)
    require(
        _worth(rows, inherited) <= QUANTILE_LIMIT,
        Status.UNIDENTIFIED,
        lambda: (
            f"too few rows reach the end of follow-up: the last stands for censored rows with a mass of "
            f"{inherited[0]:.3g}, whose covariates it cannot represent. Use `tau=` with a time that many rows reach, "
            'past the quantiles of interest, or `leftover="last"` to accept that weight'
        ),
    )


def intercept_refusal(rows: Rows, slopes: np.ndarray) -> str | None:
    """Why the mean of the residuals is not determined, by the rule for least squares, or `None` if it is."""
    ranking = Ranking.of(rows.response - slopes @ rows.columns[1:], rows.event, rows.weights)
    tail = _tail(rows, ranking, rows.columns[:1])
    if _worth(rows, tail) <= MEAN_LIMIT:
        return None
    return (
        f"follow-up ends too early for the intercept: it depends on a leftover mass of {tail[0]:.3g} whose residuals "
        "the data do not give. Any slopes are valid: use `.slopes`, and name them in `.test` and `.interval`. "
        '`leftover="last"` puts that mass at the largest residual'
    )


def _tail(rows: Rows, ranking: Ranking, columns: np.ndarray) -> np.ndarray:
    """The sum of `columns` over the censored rows, each with the mass that it has past the largest value.

    If that value is an event, none is left over, but only by luck: the mass that one such event inherits is used.
    """
    last = ranking.order[ranking.tie_start[-1] :]
    last = last[~rows.event[last]]
    heirs = rows.weights[last].sum() or _one_row(ranking)
    return heirs * _inherited(rows, ranking, columns) + columns[:, last] @ rows.weights[last] / rows.weights.sum()


def _inherited(rows: Rows, ranking: Ranking, columns: np.ndarray) -> np.ndarray:
    """The sum of `columns` over earlier censored rows, each with the mass it hands to a unit of weight at the end."""
    censored = ~ranking.event
    handed = ranking.weights[censored] / ranking.levels[:-1][censored]
    share = ranking.mass[-1] / (ranking.weights[-1] * rows.weights.sum())
    return columns.take(ranking.order[censored], axis=1) @ handed * share


def _one_row(ranking: Ranking) -> float:
    """The weight of one row at the largest value, where weights count as repeats."""
    return min(ranking.weights[ranking.tie_start[-1] :].sum(), 1.0)


def _worth(rows: Rows, tail: np.ndarray) -> float:
    """The most that adding one to the responses in `tail` moves any contrast of coefficients, in standard errors.

    Those are for errors of variance one and no censoring, since a heavy tail must not excuse itself by its own noise.
    """
    return float(np.linalg.norm(tail) * np.sqrt(max(rows.weights.sum(), len(rows.weights))))
