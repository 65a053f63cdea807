"""Named coefficients, and the arguments and results that their tests and intervals share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from likelihoods.arrays import Array, ArrayLike, traced
from likelihoods.data.columns import numbers
from likelihoods.status import HasStatus, Status, refuse_traced, require
from likelihoods.tabular import Tabular


class Coefficients(HasStatus, Tabular):
    names: tuple[str, ...]
    estimates: Array
    parameters: Array

    @property
    def coef(self) -> Array:
        return self.estimates

    def _hypothesised(self, names: Sequence[Any], value: ArrayLike) -> tuple[np.ndarray, Array]:
        """The positions of `names`, and a value for each."""
        self._check_answered()
        rows, values = self._positions(names or self._covariates()), numbers("value", value)
        if values.shape not in [(), (len(rows),)] or not (traced(values) or np.isfinite(values).all()):
            raise ValueError(f"value must be one finite number, or one for each of the {len(rows)} coefficients")
        return rows, values + np.zeros(len(rows))

    def _hypothesis(self, names: Sequence[Any], value: ArrayLike) -> tuple[Array, Array]:
        """The same with each value's distance from its estimate, for a test that cannot be traced."""
        refuse_traced("a test of coefficients", self.parameters, value)
        rows, values = self._hypothesised(names, value)
        return rows, values - self.estimates[rows]

    def _check_single(self) -> None:
        if np.ndim(self.status):
            raise ValueError("this is a batch of fits: pick one with `jax.tree.map(lambda leaf: leaf[i], fits)`")

    def _check_answered(self) -> None:
        """Refuse a fit that came out of a transformation as a batch, or as a failure."""
        self._check_single()
        if traced(self.status):
            return
        status = Status(int(self.status))
        require(status == Status.OK, status, lambda: f"the fit is {status.name}: a plain call would say why")

    def _covariates(self) -> Sequence[str]:
        return self.names

    def _positions(self, names: Sequence[Any]) -> np.ndarray:
        for name in names:
            if name not in self.names and name not in range(len(self.names)):
                raise ValueError(f"there is no coefficient {name!r}: give a position, or one of {list(self.names)}")
        if not names:
            raise ValueError("the model has no covariates: name what to test")
        rows = [self.names.index(name) if isinstance(name, str) else int(name) for name in names]
        if len(set(rows)) < len(rows):
            raise ValueError(f"a coefficient is named twice in {list(names)}")
        return np.array(rows)
