"""Seeded problems that are not concave, judged by SLSQP from many starts on a likelihood written from the rows.

python -m tests.search_problems 200 [kind ...]

With no kind, that many samples of 12 also go through `jit(vmap(...))`, which must give what plain calls do.
"""

import sys
from collections import Counter
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import minimize

import likelihoods as lk

CUTOFF = 3.841458820694124


class Case(NamedTuple):
    data: object
    functional: object
    start: np.ndarray
    """The estimate, in the judge's own unrestricted parameters."""
    log_likelihood: object
    value: object
    """These two take a matrix of those parameters, which may be complex, and give a number for each row."""
    options: dict = {}  # noqa: RUF012


def rows(rng, entry=False, last_is_event=True):
    size = int(rng.integers(8, 61) if rng.random() < 0.3 else rng.integers(8, 21))
    life = rng.lognormal(1.5, rng.choice([0.5, 1.0]), size)
    time = np.minimum(life, rng.lognormal(rng.choice([2.0, 3.0, 9.0]), 1.0, size))
    event = (time == life) | (last_is_event & (time == time.max()))
    time = np.ceil(time) if rng.random() < 0.5 else time
    event |= last_is_event & (time == time.max())
    late = np.floor(time * rng.random(size) * (rng.random(size) < 0.7) * 8) / 8 if entry else None
    return time, event, late


def product_limit(time, event, entry):
    """The event times, the logits of the estimate's free hazards, their likelihood, and their masses."""
    times = np.unique(time[event])
    events = (event & (time == times[:, None])).sum(axis=1)
    survivors = ((time >= times[:, None]) & ((0 if entry is None else entry) < times[:, None])).sum(axis=1) - events
    events, survivors = events[:-1], survivors[:-1]

    def masses(x):
        levels = np.cumprod(np.column_stack([np.ones(len(x)), 1 / (1 + np.exp(x))]), axis=1)
        return levels - np.column_stack([levels[:, 1:], np.zeros(len(x))])

    return (
        times,
        np.log(events / survivors),
        lambda x: x @ events - np.log(1 + np.exp(x)) @ (events + survivors),
        masses,
    )


def moment_functional(combine, count):
    means = [lk.mean(lambda t, power=power: (t / 10) ** power) for power in range(1, count + 1)]
    return lk.functional(lambda curve: combine(*(mean(curve) for mean in means)))


def of_moments(name, combine, count):
    functional = moment_functional(combine, count)

    def case(rng):
        time, event, entry = rows(rng, name.endswith("entry"))
        times, start, log_likelihood, masses = product_limit(time, event, entry)
        powers = (times[:, None] / 10) ** np.arange(1, count + 1)
        data = lk.censored(time, event, entry=entry)
        return Case(data, functional, start, log_likelihood, lambda x: combine(*(masses(x) @ powers).T))

    return case


def mean_with_entry(rng):
    time, event, entry = rows(rng, True)
    times, start, log_likelihood, masses = product_limit(time, event, entry)
    data = lk.censored(time, event, entry=entry)
    return Case(data, lk.mean(), start, log_likelihood, lambda x: masses(x) @ times, {"support": "events"})


def gini(rng):
    """Its Hessian has full rank."""
    time, event, _ = rows(rng)
    times, start, log_likelihood, masses = product_limit(time, event, None)

    def ratio(mass, time):
        return (mass @ abs(time[:, None] - time) * mass).sum(axis=-1) / (2 * mass @ time)

    functional = lk.functional(lambda curve: ratio(curve.mass, curve.time))
    return Case(lk.censored(time, event), functional, start, log_likelihood, lambda x: ratio(masses(x), times))


def cox_subject(rng):
    time, event, _ = rows(rng)
    z, times = rng.normal(size=len(time)) - 0.7 * np.log(time / 5), np.unique(time[event])
    fit, own, tau = lk.cox(lk.censored(time, event), z, ties="breslow"), rng.normal(), np.quantile(time, 0.8)
    at_risk, events = time >= times[:, None], (event & (time == times[:, None])).sum(axis=1)
    widths = np.diff(np.minimum(np.append(times, tau), tau))

    def log_likelihood(x):
        expected = np.exp(x[:, 1:]) * (np.exp(x[:, :1] * z) @ at_risk.T)
        return x[:, 1:] @ events + x[:, 0] * z[event].sum() - expected.sum(axis=1)

    def area(x):
        return min(times[0], tau) + np.exp(-np.exp(x[:, 1:] + x[:, :1] * own).cumsum(axis=1)) @ widths

    start = np.append(fit.coef, np.log(events / (at_risk @ np.exp(fit.coef * z))))
    return Case(lk.subject(fit, [own]), lk.restricted_mean(tau), start, log_likelihood, area)


def cauchy(rng):
    """A user's model with heavy tails, whose location can have several maxima at a small scale."""
    y = rng.standard_cauchy(rng.choice([8, 15, 30]))

    def log_likelihood(location, log_scale, xp=np):
        return (log_scale - xp.log(xp.exp(2 * log_scale) + (y - location) ** 2)).sum(axis=-1)

    model = lk.model(lambda p: log_likelihood(p["at"], p["log_scale"], jnp), {"at": np.median(y), "log_scale": 0.0})
    start, weights = np.array(list(lk.maximize(model).parameters.values())), rng.choice([0.0, 1.0, 3.0])
    functional = lk.parameter(lambda p: weights * p["at"] + jnp.exp(p["log_scale"]))
    return Case(
        model,
        functional,
        start,
        lambda x: log_likelihood(x[:, :1], x[:, 1:]),
        lambda x: weights * x[:, 0] + np.exp(x[:, 1]),
    )


def variation(first, second):
    return (second - first**2) ** 0.5 / first


def skewness(first, second, third):
    return (third - 3 * first * second + 2 * first**3) / (second - first**2) ** 1.5


def kurtosis(first, second, third, fourth):
    return (fourth - 4 * first * third + 6 * first**2 * second - 3 * first**4) / (second - first**2) ** 2


KINDS = {
    "variation": of_moments("variation", variation, 2),
    "skewness": of_moments("skewness", skewness, 3),
    "kurtosis": of_moments("kurtosis", kurtosis, 4),
    "gini": gini,
    "mean_with_entry": mean_with_entry,
    "variation_with_entry": of_moments("variation_with_entry", variation, 2),
    "cox_subject": cox_subject,
    "cauchy": cauchy,
}


def _with_slope(function):
    def slope(x):
        return function(x + 1e-30j * np.eye(len(x))).imag / 1e-30

    return lambda x: function(x[None])[0], slope


@np.errstate(all="ignore")
def least(case, loss, slack, kind, rng, starts=16):
    """The least `loss` that SLSQP finds where `slack` is zero, or for the `kind` "ineq" positive."""
    (value, slope), (held, held_slope), size = _with_slope(loss), _with_slope(slack), len(case.start)
    moves = rng.normal(size=(starts, size)) * rng.choice([0.3, 1.0], (starts, 1))
    moves[::2, :] += 2.5 * np.eye(size)[rng.permutation(max(size, starts))[: starts // 2] % size]
    moves[0], best = 0, np.inf
    for start in case.start + moves:
        constraint = {"type": kind, "fun": held, "jac": held_slope}
        x = minimize(
            value, start, jac=slope, method="SLSQP", constraints=constraint, tol=1e-9, options={"maxiter": 60}
        ).x
        if abs(x).max() < 30 and (held(x) > -1e-7 if kind == "ineq" else abs(held(x)) < 1e-7):
            best = np.fmin(best, value(x))
    return best


def problem(kind, seed):
    """A case, a value that some curve has, the least statistic found for it, and the furthest value on its side."""
    rng = np.random.default_rng([seed, list(KINDS).index(kind)])
    while True:
        try:
            with np.errstate(all="raise"):
                case = KINDS[kind](rng)
            if len(case.start) > 3 or kind == "cauchy":
                break
        except (ValueError, FloatingPointError):  # such as a risk set that empties
            pass
    top = case.log_likelihood(case.start[None])
    around = case.value(case.start + rng.normal(size=(40, len(case.start))) * rng.choice([0.4, 0.8]))
    side, spread = rng.choice([-1, 1]), around.std()
    value = side * np.sort(side * around)[rng.choice([-1, -1, -3])]

    def statistic(x):
        return 2 * (top - case.log_likelihood(x))

    def judge():
        lowest = least(case, statistic, lambda x: (case.value(x) - value) / spread, "eq", rng)
        furthest = least(case, lambda x: -side * case.value(x) / spread, lambda x: CUTOFF - statistic(x), "ineq", rng)
        return lowest, -side * spread * furthest

    return case, value, side, spread, judge


def faults(case, value, side, spread, judged):
    """What is wrong with the test, and with that end of the interval."""
    found = []
    try:
        test = lk.el_test(case.data, case.functional.equals(value), **case.options)
        found += ["statistic too large"] * bool(test.statistic > judged[0] + 1e-4)
        interval = lk.el_interval(case.data, case.functional, **case.options)
        end = interval.high if side > 0 else interval.low
        found += ["interval short"] * bool(side * (judged[1] - end) > 1e-4 * spread)
    except lk.ConvergenceError:
        found.append("unconverged")
    return found


def run(kind, seed):
    *posed, judge = problem(kind, seed)
    return faults(*posed, judge())


def batch_differences(count, name, combine, moments):
    """For each sample, how far a batch's statistic and limits are from those of plain calls."""
    rng, functional = np.random.default_rng(0), moment_functional(combine, moments)
    time = np.sort(rng.lognormal(1.5, 1.0, (count, 12)))
    event = (rng.random(time.shape) < 0.8) | (np.arange(12) == 11)
    entry = time * rng.random(time.shape) * (rng.random(time.shape) < 0.5) * (np.arange(12) < 11)

    def answers(time, event, entry, value):
        data = lk.censored(time, event, entry=entry if name.endswith("entry") else None)
        interval = lk.el_interval(data, functional, support="events")
        return lk.el_test(data, functional.equals(value), support="events").statistic, interval.low, interval.high

    estimates = np.array([functional(lk.kaplan_meier(lk.censored(*own))) for own in zip(time, event, strict=True)])
    inputs = time, event, entry, estimates * rng.choice([0.6, 0.75, 1.2], count)
    batch = np.transpose(jax.jit(jax.vmap(answers))(*inputs))
    plain = np.array([answers(*own) for own in zip(*inputs, strict=True)])
    return abs(np.subtract(batch, plain, out=np.zeros(plain.shape), where=batch != plain)).max(axis=1)


if __name__ == "__main__":
    for kind in sys.argv[2:] or KINDS:
        found = {seed: each for seed in range(int(sys.argv[1])) if (each := run(kind, seed))}
        print(kind, dict(Counter(fault for each in found.values() for fault in each)), list(found))
    for batch in [] if sys.argv[2:] else [("skewness", skewness, 3), ("variation_with_entry", variation, 2)]:
        differences = batch_differences(int(sys.argv[1]), *batch)
        print(batch[0], "in a batch differs by more than 1e-6 in", np.flatnonzero(~(differences <= 1e-6)))
