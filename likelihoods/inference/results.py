"""What tests and intervals return."""

from dataclasses import field, replace
from typing import Self

import numpy as np

from likelihoods.arrays import STATIC, Array, Flag, Number, UserFunction, pytree
from likelihoods.solvers.fit import Fit
from likelihoods.status import HasStatus, StatusCode
from likelihoods.tabular import Table, Tabular, named


@pytree
class TestResult(HasStatus, Tabular):
    """What every test returns. Some add what is particular to them."""

    statistic: Array
    """For a likelihood ratio, −2 times its logarithm."""
    pvalue: Array
    df: Number | None
    """The number of independent constraints, or `None` if whole curves are compared."""
    status: StatusCode
    is_global: Flag = field(default=np.True_, kw_only=True)
    """Whether the statistic is proved to come from global maxima. Otherwise they are the best that were found."""
    title: str = field(default="Likelihood-ratio test", kw_only=True, metadata=STATIC)

    def _table(self) -> Table:
        return Table(self.title, named(self, "statistic", *["df"] * (self.df is not None), "pvalue"))


@pytree
class RatioTest(TestResult):
    """The result of `el_test`, and of a fit's `test`."""

    fit: Fit
    """The maximum under the hypothesis."""
    resampled: Array | None = field(default=None, kw_only=True)
    """With a bootstrap, the statistic in each resample."""

    @property
    def estimate(self) -> Array:
        """The θ of estimating equations, at the maximum under the hypothesis."""
        if "theta" not in (parameters := self.fit.parameters or {}):
            raise AttributeError("only a test of estimating equations has `.estimate`: use `.fit`")
        return parameters["theta"]

    def _table(self) -> Table:
        notes = [] if self.resampled is None else [f"The p-value is from {self.resampled.shape[-1]:,} resamples."]
        return replace(super()._table(), notes=notes)


@pytree
class Interval(HasStatus, Tabular):
    """The result of `el_interval`."""

    estimate: Array
    low: Array
    high: Array
    level: Number
    status: StatusCode
    resampled: Array | None = field(default=None, kw_only=True)
    """With a bootstrap, the statistic in each resample."""
    connected: Flag = field(default=np.True_, kw_only=True)
    """False if the values that are not rejected were found to come in pieces, or to pass through infinity."""
    is_global: Flag = field(default=np.True_, kw_only=True)
    """Whether its ends are proved to be the furthest. Otherwise they are the furthest that were found."""
    names: tuple[str, ...] | None = field(default=None, kw_only=True, metadata=STATIC)
    """Those of the coefficients, when there is an interval for each."""

    def _table(self) -> Table:
        names = {} if self.names is None or np.ndim(self.low) == np.ndim(self.status) else {"name": list(self.names)}
        notes = [] if self.resampled is None else [f"The cut-off is from {self.resampled.shape[-1]:,} resamples."]
        notes += [] if np.all(self.connected) else ["Some values between the limits may be rejected."]
        return Table("Confidence interval", names | named(self, "estimate", "low", "high"), named(self, "level"), notes)

    def transformed(self, function: UserFunction, *, falling: bool = False) -> Self:
        """The interval for a monotone `function` of the same quantity."""
        low, high = (self.high, self.low) if falling else (self.low, self.high)
        return replace(self, estimate=function(self.estimate), low=function(low), high=function(high))
