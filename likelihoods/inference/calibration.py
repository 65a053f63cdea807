"""The likelihood ratio's null distribution by resampling, for samples too small for its limit."""

from collections.abc import Sequence
from dataclasses import field, replace
from typing import Any

import numpy as np
from jax import lax

from likelihoods.arrays import STATIC, Array, fixed, namespace, pytree, select, traced
from likelihoods.charts import FORMS
from likelihoods.data.observations import CensoredData, censored
from likelihoods.functionals.base import Constraint
from likelihoods.inference.fits import solve
from likelihoods.inference.hypotheses import Statement
from likelihoods.inference.problem import choose_form
from likelihoods.randomness import check_count, draw_on_host, generator, seed_of
from likelihoods.status import Status, UnidentifiedError, require, worst

MAX_DRAWS = 500_000_000
"""The most resamples times rows."""


@pytree
class Bootstrap:
    seed: Array
    resamples: int = field(metadata=STATIC)

    def statistics(
        self, samples: tuple[CensoredData, ...], constraints: Sequence[Constraint], form: str | None
    ) -> tuple[Array, Array]:
        """The statistic in each resample for the values that the data estimate, and their status.

        A resample whose follow-up is too short for the functionals is NaN. The data would have been refused too.
        """
        rows = sum(len(sample.time) for sample in samples)
        if rows * self.resamples > MAX_DRAWS:
            raise ValueError(
                f"{self.resamples:,} resamples of {rows:,} rows is past the limit of {MAX_DRAWS:,} in all: "
                "a sample this large needs no calibration"
            )
        form = choose_form(form, [constraint.functional for constraint in constraints])
        estimates = tuple(map(FORMS[form].estimator, samples))
        samples = fixed(samples)
        centred = [replace(each, value=fixed(each.functional.evaluate(estimates))) for each in constraints]

        def one(weights: list[Array]) -> tuple[Array, Array]:
            redrawn = (censored(s.time, s.event, weights=w) for s, w in zip(samples, weights, strict=True))
            try:
                outcome = solve(tuple(redrawn), Statement(centred, centred), form)
            except UnidentifiedError:
                return np.nan, Status.UNIDENTIFIED
            return outcome.statistic, outcome.fit.status

        weights = [_redraw(self.seed, index, sample.weights, self.resamples) for index, sample in enumerate(samples)]
        if traced(weights, samples, [each.value for each in centred]):
            statistics, statuses = lax.map(one, weights, batch_size=self.resamples if rows < 2000 else 1)
        else:
            statistics, statuses = np.transpose([one(list(each)) for each in zip(*weights, strict=True)])
        return statistics, worst(
            require(~(statuses == Status.UNCONVERGED).any(), Status.UNCONVERGED, lambda: "a resample did not converge"),
            require(
                (statistics == statistics).mean() >= 0.5,
                Status.UNIDENTIFIED,
                lambda: "most resamples do not determine the functional: use an earlier time or horizon",
            ),
        )


def bootstrap(key: Array, resamples: int = 999) -> Bootstrap:
    """A `calibration` for `el_test` or `el_interval`: the bootstrap in place of the chi-square limit.

    Each sample's rows are redrawn with replacement, and the same JAX `key` gives the same answer.

    >>> import jax
    >>> data, calibration = lk.parse("3+, 6, 2.2, 8+, 12, 1, 9, 4"), bootstrap(jax.random.key(0), 199)
    >>> bool(lk.el_interval(data, lk.mean(), calibration=calibration).low < lk.el_interval(data, lk.mean()).low)
    True
    """
    return Bootstrap(seed_of(key), check_count("resamples", resamples))


def check_calibration(calibration: Any) -> Bootstrap:
    if not isinstance(calibration, Bootstrap):
        raise ValueError(f"calibration must be None or `bootstrap(key)`, not {calibration!r}")
    return calibration


def resampled_pvalue(statistics: Array, observed: Array) -> Array:
    """The share of `statistics` that are at least `observed`, counting `observed` among them."""
    as_large = (statistics >= observed * (1 - 1e-9) - 1e-12).sum()  # discrete data tie, up to round-off
    share = (1 + as_large) / (1 + (statistics == statistics).sum())
    return select(observed == np.inf, 0.0, share + 0 * select(observed == np.inf, 0.0, observed))


def resampled_cutoff(statistics: Array, level: Array) -> tuple[Array, Array]:
    """The largest statistic whose `resampled_pvalue` is above 1 − `level`, and whether there is one."""
    xp, usable = namespace(statistics, level), (statistics == statistics).sum()
    rank = xp.ceil(level * (usable + 1) - 1e-9).astype(int)

    def message() -> str:
        needed = np.ceil(level / (1 - level) - 1e-6)
        return f"{usable} usable resamples are too few: level = {level} needs at least {needed:.0f} resamples"

    status = require(rank <= usable, Status.INVALID, message)
    return xp.sort(statistics)[xp.maximum(rank, 1) - 1], status


def _redraw(seed: Array, sample: int, weights: Array, resamples: int) -> Array:
    """How often each row comes up in each resample."""

    def draw(seed: Array, weights: np.ndarray) -> np.ndarray:
        weights = np.nan_to_num(weights, nan=1.0)  # invalid traced data already have their status
        return generator(seed, sample).multinomial(max(1, round(weights.sum())), weights / weights.sum(), resamples)

    return draw_on_host(draw, (resamples, len(weights)), seed, weights)
