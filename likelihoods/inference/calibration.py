"""Null distributions of the likelihood ratio other than its large-sample limit."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from likelihoods.arrays import Array
from likelihoods.data.observations import CensoredData
from likelihoods.functionals.base import Functional, Hypothesis


class Calibration(ABC):
    """What `el_test` and `el_interval` take as `calibration`. Each method also returns a status."""

    @abstractmethod
    def pvalue(
        self, samples: tuple[CensoredData, ...], hypotheses: Sequence[Hypothesis], form: str | None, statistic: Array
    ) -> tuple[Array, Array]:
        """The chance of a statistic at least this large."""

    @abstractmethod
    def cutoff(
        self, samples: tuple[CensoredData, ...], functional: Functional, form: str | None, level: Array
    ) -> tuple[Array, Array]:
        """The largest statistic that is not rejected at 1 − `level`, which may be `inf`."""
