"""Values that depend on a sample, but that no curve on its support can move."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from likelihoods.arrays import Array, Flag, append, fixed, join, namespace, select
from likelihoods.curves.curve import Curve, mass_curve
from likelihoods.data.tables import EventTable
from likelihoods.data.ties import just_after
from likelihoods.functionals.base import Functional
from likelihoods.models.nonparametric.support import Support
from likelihoods.models.problem import Problem
from likelihoods.parameterisations import Likelihood
from likelihoods.remedies import Message, option, worded
from likelihoods.solvers.barrier_path import interior
from likelihoods.status import Status, StatusCode, require

_PROBES = np.r_[np.linspace(0, 1, 240), np.geomspace(1.01, 1e6, 16)]
"""Where a functional is offered mass to see whether it depends on a curve, in multiples of follow-up."""


def unmoved(problem: Problem, samples: Sequence[Any], blocks: Sequence[slice], likelihood: Likelihood) -> Array:
    """For each sample and value, whether the value depends on it, but is constant on that face."""
    x, jacobian = fixed((abs(likelihood.maximum), problem.jacobian()))
    varying, size = abs(fixed(likelihood).varying_part(jacobian)) * x, abs(jacobian) * x
    still = [varying[:, own].sum(axis=1) <= 1e-12 * size[:, own].sum(axis=1) for own in blocks]
    if namespace(*still) is np and not np.any(still):
        return np.array(still)

    def depends(index: int, functional: Functional, size: int) -> Array:
        if not any(index in own for _, own in functional.parts(range(len(samples)))):
            return np.zeros(size, bool)
        return _depends_on(functional, fixed(problem.estimates), index, samples[index]) & np.ones(size, bool)

    sized = list(zip(problem.functionals, problem.sizes, strict=True))
    rows = [own & join([depends(index, *each) for each in sized]) for index, own in enumerate(still)]
    return namespace(*rows).array(rows)


def require_movable(
    problem: Problem, samples: Sequence[Any], blocks: Sequence[slice], support: Support, idle: Flag
) -> StatusCode:
    """Refuse a value that the default support pins, since its interval would have no width from that sample."""
    pinned = unmoved(problem, samples, blocks, interior(problem.likelihood)) & (abs(problem.offsets) < np.inf) & ~idle

    def message() -> str:
        sample, value = np.argwhere(pinned)[0]
        functional = problem.functionals[np.cumsum(problem.sizes).searchsorted(value, side="right")]
        whose = f"sample {sample}" if len(samples) > 1 else "the data"
        wider = '`support="anywhere"` if it is bounded, or ' * (support is None)
        other = "ask for --restricted-mean" if wider else "ask about a time at which somebody is at risk"
        remedy = Message.of(f"give {wider}the times that may have mass as `support=`", other)
        return worded(
            f"{functional!r} is the same for every curve on the event times of {whose}, so it would seem to be "
            "known exactly: ",
            remedy,
            "; ",
            option("support", "events"),
            " accepts that",
        )

    return require(~pinned.any(), Status.UNIDENTIFIED, message)


def _depends_on(functional: Functional, estimates: Sequence[Curve], moved: int, sample: Any) -> Array:
    """For each of its values, whether it changes when the curve `moved` is spread over all of follow-up."""
    spread = [_spread(curve, sample) if index == moved else curve for index, curve in enumerate(estimates)]
    try:
        with np.errstate(all="ignore"):
            before, after = (fixed(functional.evaluate(curves)) for curves in (estimates, spread))
            return namespace(before, after).ravel(
                ~(abs(after - before) <= 1e-9 * (abs(before) + abs(after)).clip(max=1e300)) & (after != before)
            )
    except ValueError:  # it is not even defined there
        return np.ones(1, bool)


def _spread(curve: Curve, sample: Any) -> Curve:
    """A curve with mass wherever the sample's could have some: from its first entry on, or else from zero."""
    xp, entry = namespace(curve.time, curve.levels, curve.last_time), getattr(sample, "entry", None)
    start = xp.minimum(curve.time.min(initial=0.0), curve.last_time - abs(curve.last_time))
    if entry is not None:
        start = namespace(start, entry).maximum(start, just_after(entry.min()))
    time = start + (curve.last_time - start + (curve.last_time == start)) * _PROBES
    time = select(curve.leftover > 0, namespace(time).minimum(time, curve.last_time), time)
    cause = None if curve.cause is None else 1 + np.arange(len(time)) % (curve.cause.max(initial=1) + 1)
    masses = append(np.ones(len(time)), len(time) * curve.leftover / 3)
    return mass_curve(EventTable.without_counts(time, time[-1], curve.open_ended, cause), masses / masses.sum())
