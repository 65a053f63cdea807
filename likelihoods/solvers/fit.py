"""What every solver returns, and what every solver needs."""

from dataclasses import field, replace
from functools import partial

import jax
import numpy as np

from likelihoods.arrays import Array, Flag, Number, namespace, pytree
from likelihoods.curves.curve import Curve
from likelihoods.status import HasStatus, Status, StatusCode, nan_unless_ok
from likelihoods.tabular import Table, Tabular, named


@pytree
class Fit(HasStatus, Tabular):
    """A maximum of the likelihood."""

    curves: tuple[Curve, ...]
    log_likelihood: Array
    multipliers: Array
    """For each constraint, half the derivative of the test statistic in the constraint's value."""
    steps: Number
    residual: Number
    """What the solver left unmet: the constraints' relative error, or a general optimiser's gradient."""
    status: StatusCode
    parameters: dict[str, Array] | None = field(default=None, kw_only=True)
    """Those of a model or a regression, by name."""
    is_global: Flag = field(default=np.True_, kw_only=True)
    """Whether the maximum is proved to be global, as in a concave problem. Otherwise it is the best that was found."""

    @property
    def curve(self) -> Curve:
        """The curve of a fit that has only one."""
        if len(self.curves) != 1:
            raise ValueError(
                f"this fit has {len(self.curves)} curves: use `.{'curves' if self.curves else 'parameters'}`"
            )
        return self.curves[0]

    def _table(self) -> Table:
        title = "Maximum of the likelihood"
        if np.ndim(self.status):
            return Table(title, named(self, "log_likelihood", "steps", "residual"))
        if not self.curves:
            rows = [
                (name + "".join(f"[{i}]" for i in at), value)
                for name, each in (self.parameters or {}).items()
                for at, value in np.ndenumerate(each)
            ]
            listed = dict(zip(("parameter", "value"), map(list, zip(*rows, strict=True)), strict=True))
            return Table(title, listed, named(self, "log_likelihood", "multipliers"))
        parts = [curve._table().columns for curve in self.curves]
        shared = [name for name in parts[0] if all(name in part for part in parts)]
        columns = {name: np.concatenate([part[name] for part in parts]) for name in shared}
        if len(parts) > 1:
            columns = {"curve": np.arange(len(parts)).repeat([len(part["time"]) for part in parts]), **columns}
        short = {name: np.ravel(each) for name, each in (self.parameters or {}).items() if np.size(each) <= 10}
        return Table(title, columns, short | named(self, "log_likelihood", "multipliers"))


def blank_unless_ok(status: StatusCode, curves: tuple[Curve, ...]) -> tuple[Curve, ...]:
    """`curves`, or curves of NaN where `status` says that they are no answer."""
    if namespace(status) is np and status == Status.OK:
        return curves
    numbers, blank = ("mass", "hazard", "levels", "coef"), partial(nan_unless_ok, status)
    return tuple(
        replace(curve, **{name: jax.tree.map(blank, getattr(curve, name)) for name in numbers}) for curve in curves
    )


def require_double_precision() -> None:
    if not jax.config.read("jax_enable_x64"):
        raise ValueError(
            "the solvers need JAX's 64-bit mode: unset JAX_ENABLE_X64, set it to 1, "
            "or call jax.config.update('jax_enable_x64', True)"
        )
