"""The estimators of β in log T = xβ + ε, where the distribution of ε is unspecified."""

from functools import partial
from typing import Any, Literal

import numpy as np

from likelihoods.aft.calibration import ScaledF
from likelihoods.aft.crossing import zero_crossing
from likelihoods.aft.equations import BuckleyJames, CaseWeighted, Rank
from likelihoods.aft.results import AcceleratedFit
from likelihoods.aft.rows import Rows
from likelihoods.aft.tail import check_least_squares, check_quantile, intercept_refusal
from likelihoods.arrays import prepend
from likelihoods.data.columns import number, probability
from likelihoods.data.observations import CensoredData
from likelihoods.data.ties import latest_tie
from likelihoods.status import Status, UnidentifiedError, refuse_traced, require


def buckley_james(
    data: CensoredData,
    covariates: Any = None,
    *,
    formula: str | None = None,
    log_time: bool = True,
    martingale: bool = True,
    leftover: Literal["last"] | None = None,
) -> AcceleratedFit:
    """Least squares in which a censored residual is replaced by the Kaplan-Meier mean of the larger ones.

    The estimate is a zero crossing of Σ xᵢ (δᵢ eᵢ + (1 − δᵢ) Ê[ε | ε > eᵢ]), where e = y − xβ and y is the log
    time, or with `log_time=False` the time (Buckley and James, Biometrika, 1979). The intercept comes first.

    `martingale=False` gives the same estimate with emplik's test (Zhou and Li, J. Multivariate Analysis, 2008),
    which rejects too often under heavy censoring.

    If follow-up ends too early to determine the intercept, then `.coef` and inference on the intercept are refused,
    while `.slopes` and their tests and intervals remain. `leftover="last"` gives the intercept all the same, with a
    censored largest residual as an event, as emplik does.

    >>> data = lk.parse("5, 8, 12+, 9, 14, 20, 17+, 31, 26, 40+")
    >>> buckley_james(data, {"dose": [0, 0, 0, 1, 1, 1, 2, 2, 2, 2]}).coef.round(3)
    array([2.001, 0.724])
    """
    guarded, rows = _is_guarded(leftover), Rows.of("buckley_james", data, covariates, formula, log_time)
    equation, slopes = BuckleyJames(rows, martingale), rows.least_squares()[1:]
    if len(slopes):  # the covariates are centred, so their equations do not involve the intercept
        slopes = zero_crossing(lambda each: equation.score(prepend(0.0, each))[1:], slopes, rows.rough_error())
    intercept = equation.score(prepend(0.0, slopes))[0] / rows.weights.sum()
    refusal = intercept_refusal(rows, slopes) if guarded else None
    if refusal and not len(slopes):
        raise UnidentifiedError(refusal)
    # With no covariates, or with emplik's terms and no censoring, these are the equations of least squares.
    smooth = not len(slopes) or (rows.event.all() and not martingale)
    tested = CaseWeighted(rows, None, open_ended=False) if smooth else equation
    return AcceleratedFit.of(tested, prepend(intercept, slopes), refusal=refusal)


def rank_regression(
    data: CensoredData,
    covariates: Any,
    weight: Literal["gehan", "logrank"] = "gehan",
    *,
    formula: str | None = None,
    log_time: bool = True,
) -> AcceleratedFit:
    """The slopes at which a weighted log-rank test finds no link between the residuals and the covariates.

    The estimate is a zero crossing of Σ δᵢ φᵢ (xᵢ − x̄ᵢ), where x̄ᵢ is the mean over the residuals of at least eᵢ,
    and φᵢ is their number for "gehan" and one for "logrank" (Jin, Lin, Wei and Ying, Biometrika, 2003). Ranks do
    not determine an intercept. The test is Zhou's (Biometrika, 2005).

    >>> data = lk.parse("5, 8, 12+, 9, 14, 20, 17+, 31, 26, 40+")
    >>> rank_regression(data, {"dose": [0, 0, 0, 1, 1, 1, 2, 2, 2, 2]}).coef.round(3)
    array([0.689])
    """
    if weight not in ("gehan", "logrank"):
        raise ValueError(f'weight must be "gehan" or "logrank", not {weight!r}')
    rows = Rows.of("rank_regression", data, covariates, formula, log_time)
    if len(rows.names) == 1:
        raise ValueError("rank_regression needs covariates, since ranks do not determine an intercept")
    equation, width = Rank(rows, "gehan"), rows.rough_error()
    slopes = zero_crossing(equation.score, rows.least_squares(bound=2.0)[1:], width)
    if weight == "logrank":  # it may have several crossings, and the one to find is near Gehan's
        equation = Rank(rows, weight)
        slopes = zero_crossing(equation.score, slopes, width)
    return AcceleratedFit.of(equation, slopes)


def case_weighted(
    data: CensoredData,
    covariates: Any = None,
    quantile: float | None = None,
    *,
    formula: str | None = None,
    log_time: bool = True,
    tau: float | None = None,
    leftover: Literal["last"] | None = None,
) -> AcceleratedFit:
    """Least squares, or regression for a `quantile`, with the Kaplan-Meier masses p̂ of the times as weights.

    The estimate minimises Σ p̂ᵢ ρ(yᵢ − xᵢβ), where ρ(e) is e², or e (q − [e < 0]) for the quantile q. The intercept
    comes first. The errors' distribution may vary with the covariates, but the censoring must not. The test is that of
    Zhou, Kim and Bathke (Statistica Sinica, 2012). Under censoring it follows a scaled F, for the heavy weights.

    A fit that depends on lifetimes past the end of follow-up is refused. With a horizon `tau`, the time is
    min(T, tau), and a row followed to `tau` is complete: with `log_time=False`, least squares is then regression for
    the restricted mean. `leftover="last"` gives emplik's numbers instead: a censored last time counts as an event,
    the tail is not checked, and the distribution is chi-square.

    >>> data, dose = lk.parse("5, 8, 12+, 9, 14, 20, 17+, 31, 26, 40+"), {"dose": [0, 0, 0, 1, 1, 1, 2, 2, 2, 2]}
    >>> case_weighted(data, dose, tau=30, log_time=False).coef.round(3)
    array([ 5.109, 11.461])
    >>> case_weighted(data, dose, leftover="last").coef.round(3)
    array([1.849, 0.807])
    """
    refuse_traced("case_weighted", quantile, tau)
    guarded, horizon = _is_guarded(leftover), _horizon(tau, log_time)
    share = None if quantile is None else float(probability("quantile", quantile)[0])
    rows = Rows.of("case_weighted", data, covariates, formula, log_time, horizon)
    equation, last = CaseWeighted(rows, share, open_ended=guarded), data.table.time[-1]
    reached = horizon <= latest_tie(last)
    require(
        tau is None or reached or not (guarded and rows.beyond.any()),
        Status.UNIDENTIFIED,
        lambda: (
            f"tau = {horizon:g} is past the last follow-up time, {last:g}, and the data do not say where the leftover "
            'mass lies: use a tau of at most that, or `leftover="last"` to put that mass at the last time'
        ),
    )
    columns, response, mass = equation.cases
    if share is None:
        parameters = np.linalg.lstsq((columns * mass**0.5).T, response * mass**0.5)[0]
        if guarded and not reached:
            check_least_squares(equation, parameters)
    else:  # lower bounds are raised, so that a plane which rests on them is seen to leave follow-up
        parameters = _quantile_plane(columns, response + equation.beyond, mass, share)
        if guarded:
            check_quantile(equation, parameters)
    weighted = guarded and not rows.event.all()  # complete rows keep Owen's test
    return AcceleratedFit.of(equation, parameters, partial(ScaledF.of, equation, parameters) if weighted else None)


def _is_guarded(leftover: str | None) -> bool:
    if leftover not in (None, "last"):
        raise ValueError(f'leftover must be None or "last", not {leftover!r}')
    return leftover is None


def _horizon(tau: float | None, log_time: bool) -> float:
    if tau is None:
        return np.inf
    horizon = number("tau", tau)
    if not np.isfinite(horizon) or (log_time and horizon <= 0):
        raise ValueError(f"tau must be a finite time, which is positive unless `log_time=False`, not {tau!r}")
    return float(horizon)


def _quantile_plane(columns: np.ndarray, response: np.ndarray, mass: np.ndarray, share: float) -> np.ndarray:
    """Weighted quantile regression, as the multipliers of its dual program, which has one equation a coefficient."""
    from scipy.optimize import linprog

    # Where several planes fit as well, the choice must not depend on how the rows were ordered or repeated.
    points, which = np.unique(np.vstack([response, columns]), axis=1, return_inverse=True)
    bounds: Any = np.outer(np.bincount(which.ravel(), mass) * points.shape[1], [share - 1, share])
    options: Any = {"presolve": False, "dual_feasibility_tolerance": 1e-10}
    solved = linprog(-points[0], A_eq=points[1:], b_eq=np.zeros(len(columns)), bounds=bounds, options=options)
    require(solved.success, Status.UNCONVERGED, lambda: f"the quantile regression failed: {solved.message}")
    return -solved.eqlin.marginals
