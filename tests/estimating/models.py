"""Estimating equations that the tests share, and their profile statistic by a general-purpose optimiser."""

import numpy as np
from scipy.optimize import minimize

import likelihoods as lk
from tests.independent import Model
from tests.samples import draw


def location(t, theta):
    return t - theta


def mean_and_variance(t, theta):
    return np.column_stack([t - theta[0], (t - theta[0]) ** 2 - theta[1]])


def exponential(t, theta):
    """Two moments of an exponential lifetime with mean theta."""
    return np.column_stack([t - theta, t**2 - 2 * theta**2])


def gamma(t, theta):
    """Three moments of a gamma lifetime, from its shape and scale."""
    shape, scale = theta
    return np.column_stack([t / scale - shape, (t / scale) ** 2 - shape * (shape + 1), scale * (shape - 1) / t - 1])


def sample(size, seed, unit=1.0, **options):
    """Censored data whose last time is an event."""
    time, event = draw(size, seed, **options)
    return lk.censored(time * unit, event | (time == time.max()))


def optimised(data, g, start, held=(), form="f"):
    """The least statistic over the curve and the parameters that are not `held` at their start, and those."""
    model, start = Model(data, form), np.atleast_1d(np.asarray(start, float))
    free = np.setdiff1d(np.arange(len(start)), held)
    cut = len(model.start)

    def theta(x):
        values = start.copy()
        values[free] = x[cut:]
        return values.squeeze()

    def equations(x):
        levels = model.at(x[:cut]).levels
        return np.append(-np.diff(levels), levels[-1]) @ g(np.append(model.time, model.last), theta(x))

    def loss(x):
        return -model.at(x[:cut]).log_likelihood()

    first = np.concatenate([model.start, start[free]])
    constraints, options = {"type": "eq", "fun": equations}, {"ftol": 1e-13, "maxiter": 2000}
    found = minimize(loss, first, jac="3-point", method="SLSQP", constraints=constraints, options=options)
    assert found.success, found.message
    return 2 * (found.fun - loss(first)), theta(found.x)
