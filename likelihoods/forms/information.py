"""The dense Hessian of a log likelihood, where that can fit."""

from typing import Any

import jax

from likelihoods.arrays import Array, ArrayLike, UserFunction, as_floats, check_size


def observed_information(log_likelihood: UserFunction, parameters: ArrayLike, *data: Any, **options: Any) -> Array:
    """Minus the Hessian of `log_likelihood(parameters, *data, **options)`, by autodiff.

    One that cannot fit is refused before `jax.hessian` would try. `wald_interval` needs none.

    >>> np.asarray(observed_information(lk.poisson_loglik, [0.5, 1.0], lk.parse("1, 2")))
    array([[4., 0.],
           [0., 1.]])
    """
    point = as_floats(parameters)
    check_size("a dense Hessian", point.size, point.size)
    return jax.jit(jax.hessian(lambda point: -log_likelihood(point, *data, **options)))(point)
