"""Choosing a prior's parameters by maximising the marginal likelihood."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import MappingProxyType

import jax
import jax.numpy as jnp
import numpy as np

from likelihoods.arrays import Array, divide
from likelihoods.bayes.posterior import Posterior
from likelihoods.data.columns import number
from likelihoods.status import HasStatus, Status, StatusCode, require
from likelihoods.tabular import Table, Tabular, named
from likelihoods.tolerances import MARGINAL_GAIN

Loss = Callable[[Array], tuple[Array, Array]]
"""Minus the log likelihood, and its gradient, at a move from the start."""

RADIUS = 25.0
"""How far the search goes from its start, in the logarithm of each parameter."""


RESTARTS = 5


@dataclass(frozen=True, eq=False)
class PriorFit(HasStatus, Tabular):
    """The result of `empirical_bayes`."""

    parameters: Mapping[str, float]
    posterior: Posterior
    log_marginal_likelihood: float
    status: StatusCode

    def _table(self) -> Table:
        columns = {"name": list(self.parameters), "estimate": list(self.parameters.values())}
        return Table("Empirical Bayes prior", columns, named(self, "log_marginal_likelihood"))


def empirical_bayes(model: Callable[..., Posterior], /, **start: float) -> PriorFit:
    """Maximise the marginal likelihood of `model(**parameters)` over positive parameters, from `start`.

    `model` is differentiated, so a `prior_survival` with parameters needs `jax.numpy`. Where there is no maximum,
    a `ValueError` says so.

    >>> import jax.numpy as jnp
    >>> data = lk.parse("1, 1, 2, 3+, 4, 4, 7")
    >>> fit = empirical_bayes(lambda c: lk.dirichlet_posterior(data, lambda t: jnp.exp(-t / 4), c), c=1.0)
    >>> round(fit.parameters["c"], 2)
    4.01
    """
    names, origin = list(start), np.array([number(name, value) for name, value in start.items()])
    if not names or not (origin > 0).all():
        raise ValueError(f"give a positive start for each parameter by name, as in `concentration=5.0`, not {start}")
    if not np.isfinite(model(**start).log_marginal_likelihood()):
        raise ValueError(f"the prior rules out the data at the start {start}: start elsewhere")

    @jax.jit
    @jax.value_and_grad
    def loss(move: Array) -> Array:
        return -model(**dict(zip(names, origin * jnp.exp(move), strict=True))).log_marginal_likelihood()

    move = _find_peak(loss, names)
    parameters = dict(zip(names, (origin * np.exp(move)).tolist(), strict=True))
    value, slope = loss(move)
    status = require(
        abs(slope).max() < 1e-5 * (1 + abs(value)),
        Status.UNCONVERGED,
        lambda: f"the search stopped short of a smooth maximum, at {parameters}: try another start",
    )
    return PriorFit(MappingProxyType(parameters), model(**parameters), -float(value), status)


def _find_peak(loss: Loss, names: list[str]) -> np.ndarray:
    """A descent also stops where the likelihood levels off, so scan the whole range of each axis, and its own path."""
    move, steps = np.zeros(len(names)), np.arange(-RADIUS, RADIUS + 1)[:, None]
    for _ in range(RESTARTS):
        move = _descend(loss, move)
        lines = [np.where(axis, steps, move) for axis in np.eye(len(names))]
        lines.append(steps * divide(move, abs(move).max()))
        losses = np.array([[loss(point)[0] for point in line] for line in lines])
        gains = np.nan_to_num(float(loss(move)[0]) - losses, nan=-np.inf)
        if gains.max() < MARGINAL_GAIN:
            break
        move = np.concatenate(lines)[gains.argmax()]
    ways = [(f"{name} shrinks", f"{name} grows") for name in names] + [("the parameters move together",) * 2]
    if (level := gains[: len(names) + move.any(), [0, -1]] > -MARGINAL_GAIN).any():
        raise ValueError(
            f"the marginal likelihood has no maximum: it does not fall as {np.ravel(ways)[level.argmax()]}, so choose "
            "that by other means (untied uncensored data, for one, always favour a greater concentration)"
        )
    return move


def _descend(loss: Loss, move: np.ndarray) -> np.ndarray:
    from scipy.optimize import minimize

    worse = float(loss(move)[0]) + 1  # stands for an invalid prior, so that the line search backs away from it

    def finite(move: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = map(np.asarray, loss(move))
        usable = np.isfinite(value + slope.sum()) and abs(move).max() <= RADIUS
        return (float(value), slope) if usable else (worse, np.zeros(len(move)))

    return minimize(finite, move, jac=True, method="BFGS", options={"gtol": 1e-8}).x
