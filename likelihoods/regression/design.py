"""Covariates as checked columns on one scale, in which a value near 1e9 loses no digits."""

from dataclasses import field, replace
from typing import Any, Self

import numpy as np

from likelihoods.arrays import STATIC, Array, namespace, pytree
from likelihoods.data.columns import check_rows
from likelihoods.regression.covariates import Encoding, encode
from likelihoods.regression.products import gram_of, total_of
from likelihoods.solvers.dense import inverse_root
from likelihoods.status import Status, StatusCode, require, worst
from likelihoods.tolerances import COLLINEAR

MAX_COLUMNS = 2000


@pytree
class Design:
    columns: Array
    """One row for each covariate and one column for each subject, less `centre` and over `scale`."""
    centre: Array
    scale: Array
    correlation: Array
    status: StatusCode
    encoding: Encoding = field(metadata=STATIC)

    @classmethod
    def of(cls, covariates: Any, weights: Array, formula: str | None = None, *, about_median: bool = False) -> Self:
        """Check `covariates`, which may be `None`, against rows that have `weights`.

        The centre is the mean, or roughly the median, about which an outlier costs the other rows no digits.
        """
        if covariates is None and formula is None:
            return cls(np.zeros((0, len(weights))), np.zeros(0), np.ones(0), np.eye(0), Status.OK, Encoding(()))
        raw, encoding = encode(covariates, formula)
        if raw.shape[1] != len(weights):
            raise ValueError(
                f"covariates have {raw.shape[1]} rows but the data have {len(weights)}: give one for each, in order"
            )
        if len(raw) > MAX_COLUMNS:
            raise ValueError(f"there are {len(raw):,} covariates, which is past the limit of {MAX_COLUMNS:,}")
        xp, share = namespace(raw, weights), weights / weights.sum()
        with np.errstate(all="ignore"):
            centre = _rough_median(raw, share) if about_median else total_of(raw, share)
            columns = np.subtract(raw, centre[:, None], order="C") if xp is np else raw - centre[:, None]
            mean = total_of(columns, share)
            gram = gram_of(columns, share) - mean * mean[:, None]
            scale = xp.sqrt(gram.diagonal().clip(min=0))
        finite = xp.isfinite(scale).all()
        if xp is np and not finite:
            _check_finite(raw, encoding)
        varies = scale > 1e-14 * abs(centre)
        status = worst(
            require(finite, Status.INVALID, lambda: "the covariates are too large to add up"),
            require(varies.all() | ~finite, Status.UNIDENTIFIED, lambda: _constant(encoding.names[varies.argmin()])),
        )
        shrink = 1 / xp.where(varies, scale, 1.0)
        columns *= shrink[:, None]
        design = cls(columns, centre, scale, gram * shrink * shrink[:, None], status, encoding)
        return replace(design, status=worst(status, design.independent(gram)))

    @property
    def names(self) -> tuple[str, ...]:
        return self.encoding.names

    def standardise(self, covariates: Any) -> Array:
        """New subjects' covariates, laid out and scaled as `columns` are."""
        if covariates is None:
            if self.names:
                raise ValueError(f"give the subject's covariates: {', '.join(self.names)}")
            return np.zeros((0, 1))
        raw = self.encoding(covariates)
        _check_finite(raw, self.encoding)
        return (raw - self.centre[:, None]) / self.scale[:, None]

    def independent(self, gram: Array, among: str = "") -> StatusCode:
        """Refuse columns that are collinear in the inner product `gram`, such as an information matrix."""
        with np.errstate(all="ignore"):
            apart = inverse_root(gram).diagonal() ** 2 * gram.diagonal() < 1 / COLLINEAR if len(gram) > 1 else gram > 0

        def message() -> str:
            spread = np.sqrt(gram.diagonal().clip(min=1e-300))
            correlation = gram / np.outer(spread, spread)
            for last in range(len(gram)):
                slopes = np.linalg.solve(correlation[:last, :last], correlation[:last, last])
                if correlation[last, last] - slopes @ correlation[:last, last] < 10 * COLLINEAR:
                    break
            others = [self.names[index] for index in np.flatnonzero(abs(slopes) > 1e-5)]
            if not others:
                return _constant(self.names[last], among)
            return (
                f"covariate {self.names[last]!r} is collinear with {', '.join(map(repr, others))}{among}, so their "
                "coefficients are not determined: drop it"
            )

        return require((apart.ravel() & (gram.diagonal() > 0)).all(), Status.UNIDENTIFIED, message)


def _rough_median(raw: Array, share: Array) -> Array:
    """The median of 15 rows that are evenly spaced by weight."""
    xp = namespace(raw, share)
    rows = xp.searchsorted(share.cumsum(), np.arange(0.5, 15) / 15)
    return xp.sort(xp.asarray(raw)[:, rows])[:, 7]


def _check_finite(raw: Array, encoding: Encoding) -> None:
    for name, values in zip(encoding.names, raw, strict=True):
        check_rows(f"covariate {name!r}", values, namespace(values).isfinite(values), "covariates must be finite")


def _constant(name: str, among: str = "") -> str:
    return f"covariate {name!r} is constant{among}, so it is collinear with the model's own baseline: drop it"
