"""The chance that a subject from one sample outlives a subject from another."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from likelihoods.arrays import Array, ArrayLike, namespace
from likelihoods.curves.curve import Curve
from likelihoods.data.columns import number
from likelihoods.data.ties import latest_tie
from likelihoods.functionals.base import Functional
from likelihoods.status import Status, StatusCode, nan_unless_ok, require


def outliving(tau: ArrayLike = np.inf) -> Functional:
    """P(X₁ > X₂ and X₂ ≤ `tau`) = ∫ S₁ dF₂ up to `tau`, for independent subjects of two samples. Ties do not count.

    >>> curves = [lk.kaplan_meier(lk.parse(times)) for times in ("2, 4, 9, 10", "1, 4")]
    >>> float(outliving()(*curves))
    0.75
    """
    return Outliving(number("tau", tau))


@dataclass(frozen=True, eq=False)
class Outliving(Functional):
    tau: Array

    def accepts(self, samples: int) -> bool:
        return samples == 2

    def evaluate(self, curves: Sequence[Curve]) -> Array:
        first, second = curves
        value = (first.survival(second.time) * (second.time <= latest_tie(self.tau))) @ second.mass
        return nan_unless_ok(self._known(first, second), value)

    def limits(self, curves: Sequence[Curve]) -> tuple[Array, Array]:
        return np.zeros(()), np.ones(())

    def _known(self, first: Curve, second: Curve) -> StatusCode:
        """Whether every pair is ranked before the leftover mass of either curve begins."""
        xp = namespace(first.leftover, second.leftover, first.last_time, second.last_time)
        end = xp.minimum(*(xp.where(curve.leftover > 0, curve.last_time, np.inf) for curve in (first, second)))
        return require(
            (self.tau <= latest_tie(end)) | (first.survival(end) * second.survival(end) == 0),
            Status.UNIDENTIFIED,
            lambda: f"{self!r} depends on where the leftover mass lies beyond {end:g}: use `outliving({end:g})`",
        )

    def __repr__(self) -> str:
        return f"outliving({self.tau})"
