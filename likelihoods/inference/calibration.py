"""The likelihood ratio's null distribution by resampling, for samples too small for its limit."""

from collections.abc import Sequence
from dataclasses import field, replace
from functools import partial
from typing import Any

import numpy as np
from jax import lax

from likelihoods.arrays import STATIC, Array, Flag, Number, fixed, namespace, pytree, select, traced
from likelihoods.functionals.base import Constraint
from likelihoods.functionals.smooth import Smooth
from likelihoods.inference.fits import solve
from likelihoods.inference.hypotheses import Statement, state
from likelihoods.inference.inequalities import FEW
from likelihoods.models.protocol import Model
from likelihoods.randomness import Key, check_count, draw_on_host, generator, seed_of
from likelihoods.replicates import in_chunks
from likelihoods.status import Status, StatusCode, UnidentifiedError, require, worst

CHUNK = 200_000
"""About how many rows are resampled at once."""
MAX_DRAWS = 100_000_000
"""The most resamples times rows."""
MAX_WEIGHT = 1e15
"""The greatest total weight of a sample."""


@pytree
class Bootstrap:
    seed: Array
    resamples: int = field(metadata=STATIC)

    def statistics(self, model: Model, constraints: Sequence[Constraint]) -> tuple[Array, Flag, StatusCode]:
        """The statistic in each resample, with the data's estimates as the constraints' values.

        It comes with whether the data are too sparse for them to be trusted alone, and a status. They are with many
        bounds, whose skewness a resample understates.
        """
        own = fixed(model.row_weights("the bootstrap"))
        rows = sum(map(len, own))
        if rows * self.resamples > MAX_DRAWS:
            raise ValueError(
                f"{self.resamples:,} resamples of {rows:,} rows is past the limit of {MAX_DRAWS:,} in all: "
                "a sample this large needs no calibration"
            )
        functionals = [constraint.functional for constraint in constraints]
        model = model.without_derivatives()
        estimates = model.estimated_curves(functionals)[0]

        def centred(constraints: Sequence[Constraint]) -> list[Constraint]:
            return [replace(each, value=fixed(each.functional.evaluate(estimates))) for each in constraints]

        constraints = centred(constraints)
        defined = require(
            sum((each.value != each.value).sum() for each in constraints) == 0,
            Status.UNIDENTIFIED,
            lambda: "the bootstrap needs an estimate, but both quantiles are past follow-up",
        )
        # A quantile's estimate is an event time, whose atom would make it too easy to accept.
        smooth, sparse = model.resampled_constraints(centred(state(model, constraints).tested), functionals)
        sparse = sparse | np.bool_(sum(np.size(each.value) for each in smooth if each.sign) > FEW)

        def one(counts: Sequence[Array]) -> tuple[Number, StatusCode]:
            try:
                outcome = solve(model.resampled(counts), Statement(smooth, smooth))
            except UnidentifiedError:
                return np.inf, Status.OK
            # A resample in which a ratio has no denominator is as far from the data as any can be.
            return select(outcome.fit.status == Status.UNIDENTIFIED, np.inf, outcome.statistic), outcome.fit.status

        if traced(self.seed, own, estimates, [each.value for each in smooth]):
            for part, taken in (part for each in functionals for part in each.parts(range(len(own)))):
                if isinstance(part, Smooth):
                    part.refuse_padding([estimates[index] for index in taken])
            weights = [
                draw_on_host(partial(_redraw_all, index, self.resamples), (self.resamples, len(each)), self.seed, each)
                for index, each in enumerate(own)
            ]
            statistics, statuses = lax.map(one, weights, batch_size=min(self.resamples, 1 + CHUNK // rows))
        else:
            streams = [generator(self.seed, index) for index in range(len(own))]

            def run(chunk: range) -> np.ndarray:
                weights = (_redraw(stream, len(chunk), each) for stream, each in zip(streams, own, strict=True))
                return np.array(list(map(one, zip(*weights, strict=True))))

            statistics, statuses = in_chunks(run, range(self.resamples), min(100, 1 + CHUNK // rows)).T
        solved = ~(statuses == Status.UNCONVERGED).any()
        return (
            statistics,
            sparse,
            worst(defined, require(solved, Status.UNCONVERGED, lambda: "a resample did not converge")),
        )


def bootstrap(key: Key, resamples: int = 999) -> Bootstrap:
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
    share = (1 + as_large) / (1 + len(statistics))
    return select(observed == observed, share * (observed < np.inf), np.nan)


def resampled_cutoff(statistics: Array, level: Number) -> tuple[Array, StatusCode]:
    """The largest statistic whose `resampled_pvalue` is above 1 − `level`, and whether there is one."""
    rank = namespace(level).ceil(level * (len(statistics) + 1) - 1e-9).clip(min=1).astype(int)

    def message() -> str:
        needed = np.ceil(level / (1 - level) - 1e-6)
        return f"{len(statistics)} resamples are too few: level = {level} needs at least {needed:.0f} resamples"

    status = require(rank <= len(statistics), Status.INVALID, message)
    return namespace(statistics, rank).sort(statistics)[rank - 1], status


def _redraw(stream: np.random.Generator, resamples: int, weights: np.ndarray) -> np.ndarray:
    """How often each row comes up in each resample."""
    weights = np.nan_to_num(weights, nan=1.0)  # invalid traced data already have their status
    if weights.sum() > MAX_WEIGHT:
        raise ValueError(f"weights total {weights.sum():g}, which is past the bootstrap's limit of {MAX_WEIGHT:g}")
    return 1.0 * stream.multinomial(max(1, round(weights.sum())), weights / weights.sum(), resamples)


def _redraw_all(stream: int, resamples: int, seed: Array, weights: np.ndarray) -> np.ndarray:
    return _redraw(generator(seed, stream), resamples, weights)
