"""The null distribution of a case-weighted statistic when a few heavy rows carry much of the variance."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from scipy.special import fdtrc, ndtr, stdtrit

from likelihoods.aft.equations import CaseWeighted
from likelihoods.status import UnidentifiedError

FEW_EVENTS = 8
"""The truth lies outside the range of k events with a chance of 2¹⁻ᵏ, or more if the longer lives are censored."""


class ScaledF(NamedTuple):
    """`scale` × `df` × F(`df`, `residual_df`), a distribution that tends to chi-square as the rows grow in number."""

    scale: float
    df: int
    residual_df: float
    events: float
    """About how many events each tested direction rests on, whatever their weights."""

    @classmethod
    def of(cls, equation: CaseWeighted, parameters: np.ndarray, contrasts: np.ndarray) -> Self:
        """For a test of `contrasts @ parameters`.

        A heavy row draws the fit to itself and so hides its own error: `scale` is the variance from residuals with
        each row left out, over that from the fitted ones. A variance that rests on few rows is itself uncertain:
        `residual_df` is Satterthwaite's, from the fourth powers of the rows' influences.
        """
        (columns, _, mass), ranking = equation.cases, equation.ranking
        copies, df = ranking.weights.take(ranking.events).clip(min=1), len(contrasts)
        inverse = np.linalg.inv((columns * mass) @ columns.T)
        contrasts = np.linalg.qr(contrasts.T)[0].T
        unweighted = contrasts @ np.linalg.solve((columns * copies) @ columns.T, columns * np.sqrt(copies))
        events, contrasts = df / (_shares(unweighted) ** 2 / copies).sum(), contrasts @ inverse
        kept = 1 - mass / copies * (columns * (inverse @ columns)).sum(axis=0)
        if (abs(contrasts @ (columns * mass)[:, kept < 1e-9]) > 1e-9).any():
            raise UnidentifiedError(
                "one uncensored row alone determines a coefficient, so its error is unknown: merge or drop its category"
            )
        fitted = contrasts @ columns * mass * equation.residuals(parameters, split=True) / np.sqrt(copies)
        kept = kept.clip(min=1e-9)
        shares = _shares(fitted / kept)
        if not shares.any():  # an exact fit, where the statistic is zero or infinite
            return cls(1.0, df, df, events)
        scale = np.average(kept**-2, weights=_shares(fitted))
        return cls(scale, df, df * (df + 2) / (3 * (shares**2 / copies).sum()), events)

    def check_impossible(self, statistic: Callable[[], float]) -> None:
        """Refuse to reject a value only because it is out of the range of a few events."""
        if self.events < FEW_EVENTS and statistic() == np.inf:
            raise UnidentifiedError(
                f"the answer rests on about {self.events:.0f} events, whose range may miss the truth when others are "
                "censored: merge rare categories, drop a covariate, or use `rank_regression`"
            )

    def tail(self, statistic: float) -> float:
        return fdtrc(self.df, self.residual_df, max(statistic, 0) / (self.scale * self.df))

    def root(self, normal: float) -> float:
        """With one degree of freedom, the signed root of the statistic that is as rare as the deviate `normal`."""
        return -np.sign(normal) * np.sqrt(self.scale) * stdtrit(self.residual_df, ndtr(-abs(normal)))


def _shares(influences: np.ndarray) -> np.ndarray:
    """Each row's part in the variance, summed over the directions that have any."""
    return (influences * (np.linalg.pinv(influences @ influences.T, hermitian=True) @ influences)).sum(axis=0)
