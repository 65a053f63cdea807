"""The posterior for any prior: that given the uncensored times alone, reweighted by Π S(censoring) / Π S(entry)."""

from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np
from scipy.special import softmax, xlogy

from likelihoods.arrays import Array, ArrayLike, UserFunction, append, as_floats, tail_sums
from likelihoods.bayes.draws import Draws, chunk_sizes
from likelihoods.bayes.entry import last_entry
from likelihoods.bayes.posterior import Posterior
from likelihoods.data.columns import numbers
from likelihoods.data.observations import CensoredData, check_sample
from likelihoods.data.ties import count_before
from likelihoods.randomness import as_key, check_count, seed_of
from likelihoods.status import Status, refuse_traced, require
from likelihoods.tabular import Table

Sampler = UserFunction

FEWEST_EFFECTIVE = 400
"""The effective sample size that leaves ten draws beyond each end of a 95% interval."""

FEWEST_BEHIND_SIZE = 200
"""The effective size of the squared weights, from which that size and every error are estimated."""


@dataclass(frozen=True, eq=False, repr=False)
class Reweighted(Draws):
    """Weighted draws of S(t), made by `reweighted_posterior`."""

    @property
    def effective_sample_size(self) -> float:
        """Kish's (Σw)² / Σw²: about how many exact draws these are worth."""
        return _effective_size(self.weights)

    def _table(self) -> Table:
        table = super()._table()
        return replace(table, summary={**table.summary, "effective_sample_size": self.effective_sample_size})


def reweighted_posterior(
    data: CensoredData,
    uncensored: Posterior | Sampler,
    t: ArrayLike,
    *,
    key: Any,
    draws: int = 20_000,
    with_entry: bool = False,
) -> Reweighted:
    """The posterior of S(`t`) under any prior, by importance sampling.

    `uncensored` is the posterior given the rows of `data` with an event, and no others: a `Posterior`, or a
    function `(key, times, draws)` that returns independent draws of S at the ascending `times`, one in each row.
    Weights too uneven to give an answer raise `ConvergenceError`.

    `with_entry` says that `uncensored` has also seen those rows' delayed entry. Without it their factors 1/S(entry)
    go into the weights, and the call is refused if that leaves them unbounded.

    >>> import jax
    >>> events = lk.dirichlet_posterior(lk.parse("2.2, 6, 12"), lambda t: np.exp(-t / 10), 2.0)
    >>> found = reweighted_posterior(lk.parse("3+, 6, 2.2, 8+, 12"), events, 7, key=jax.random.key(0))
    >>> float(found.mean.round(1)), found.effective_sample_size > 10_000
    (0.5, True)
    """
    refuse_traced("reweighted_posterior", data, uncensored, t, seed_of(key))
    censorings, wanted = check_sample(data, "reweighted_posterior").censoring_table, numbers("t", t)
    entry = np.full(len(data.time), -np.inf) if data.entry is None else data.entry
    late = (entry > -np.inf) & (data.weights > 0)
    seen = late & data.event & with_entry
    if isinstance(uncensored, Posterior):
        _check_seen(uncensored.process.data, seen.any())
    sample = uncensored.sample if isinstance(uncensored, Posterior) else uncensored
    if not callable(sample):
        raise ValueError(f"uncensored must be a posterior or a function (key, times, draws), not {uncensored!r}")
    knots, powers = _powers(censorings.time, censorings.events, entry[late & ~seen], data.weights[late & ~seen])
    times = np.union1d(knots, wanted)
    at_knots, at_wanted = times.searchsorted(knots), times.searchsorted(wanted)

    values, log_weights = [], []
    for chunk, size in enumerate(chunk_sizes(check_count("draws", draws), len(times))):
        survival = _checked(sample(jax.random.fold_in(as_key(key), chunk), times, size), (size, len(times)))
        values.append(survival.take(at_wanted, axis=1))
        log_weights.append(_log_weights(survival[:, at_knots], knots, powers))
    weights = _even_enough(np.concatenate(log_weights))
    return Reweighted(np.concatenate(values)[weights > 0], weights[weights > 0])


def _check_seen(seen: CensoredData, with_entry: bool) -> None:
    if seen.table.censored.any():
        raise ValueError("uncensored has seen censored rows, which would count twice: build it from the events alone")
    if (last_entry(seen) > -np.inf) != with_entry:
        raise ValueError(
            "uncensored must have seen the delayed entry of the rows with an event if `with_entry` is true, "
            "and none otherwise: each entry must count once"
        )


def _powers(censoring: Array, censored: Array, entry: Array, entering: Array) -> tuple[np.ndarray, np.ndarray]:
    """The times of censoring or entry, and the power in the weight of the ratio of S that leads up to each."""
    knots, order = np.union1d(censoring, entry), entry.argsort()
    staying = tail_sums(append(censored, 0.0))[count_before(censoring, knots)]
    waiting = tail_sums(append(entering[order], 0.0))[count_before(entry[order], knots)]
    return knots, np.where(np.isclose(staying, waiting, rtol=1e-10, atol=0), 0.0, staying - waiting)


def _log_weights(survival: np.ndarray, knots: np.ndarray, powers: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore", divide="ignore"):
        ratios = np.minimum(survival / np.c_[np.ones(len(survival)), survival][:, :-1], 1.0)
    # No check of the weights themselves can show an infinite variance, so refuse all that have no bound.
    unbounded = (powers < 0) & (ratios < 1).any(axis=0)
    require(
        not unbounded.any(),
        Status.UNIDENTIFIED,
        lambda: (
            f"reweighted_posterior cannot be trusted with this delayed entry: from time {knots[unbounded][0]:g} on, "
            "more rows enter than are censored, so the factors 1/S(entry) leave the weights unbounded, and their "
            "variance may be infinite. Let `uncensored` see the entry of the rows with an event and pass "
            "`with_entry=True`, or use a conjugate posterior such as `dirichlet_posterior`"
        ),
    )
    terms = xlogy(powers, ratios)
    logs = np.where((terms == -np.inf).any(axis=1), -np.inf, terms[:, powers > 0].sum(axis=1))
    require(
        not np.isnan(logs).any(),
        Status.UNIDENTIFIED,
        lambda: (
            "reweighted_posterior cannot weigh draws of S that are zero, or underflow, by an entry time: "
            "use a prior with a longer tail, or a conjugate posterior such as `dirichlet_posterior`"
        ),
    )
    return logs


def _checked(drawn: Array, shape: tuple[int, int]) -> np.ndarray:
    survival = as_floats(drawn)
    if survival.shape != shape:
        raise ValueError(f"uncensored must return the shape (draws, len(times)) = {shape}, not {survival.shape}")
    require(
        survival.min() >= 0 and (np.diff(survival, prepend=1.0) <= 1e-9).all(),
        Status.INVALID,
        lambda: "uncensored must return survival curves: every row lies between 0 and 1, and never rises",
    )
    return survival


def _even_enough(log_weights: np.ndarray) -> np.ndarray:
    """The weights, if enough draws share them."""
    remedy = (
        "raise `draws`, or use a conjugate posterior such as `dirichlet_posterior`, which is exact, or MCMC "
        "on the whole likelihood. The draws needed grow exponentially with the number of censored rows"
    )
    require(
        log_weights.max() > -np.inf,
        Status.UNCONVERGED,
        lambda: f"the effective sample size is 0, as no draw survives past every censoring time: {remedy}",
    )
    weights = softmax(log_weights)
    size, behind = _effective_size(weights), _effective_size(weights**2)
    found = f"the effective sample size is {size:.0f} of {len(weights)} draws"
    require(size >= FEWEST_EFFECTIVE, Status.UNCONVERGED, lambda: f"{found}, below {FEWEST_EFFECTIVE}: {remedy}")
    # A size that rests on a few large weights is too high whenever still larger ones have yet to be drawn.
    require(
        behind >= FEWEST_BEHIND_SIZE,
        Status.UNCONVERGED,
        lambda: f"{found}, but that figure rests on about {behind:.0f} of them, and cannot be trusted: {remedy}",
    )
    return weights


def _effective_size(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))
