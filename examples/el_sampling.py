"""An EL log likelihood as a term of a log density, which blackjax samples: weeks in remission on 6-MP."""

from pathlib import Path

import blackjax
import jax
import numpy as np

import likelihoods as lk

rows = np.genfromtxt(Path(__file__).with_name("leukemia.csv"), delimiter=",", names=True)
arm = rows[rows["group"] == 1]
treated = lk.censored(arm["time"], arm["event"])
weeks_in_remission = lk.restricted_mean(23)


def log_density(weeks):
    """A normal prior times the empirical likelihood, which is zero where no curve has that restricted mean."""
    log_prior = jax.scipy.stats.norm.logpdf(weeks, 15, 5)
    return log_prior - lk.el_test(treated, weeks_in_remission.equals(weeks)).statistic / 2


# The Langevin sampler follows the gradient, and rejects a proposal whose log density is -inf.
sampler = blackjax.mala(log_density, step_size=2.0)


def step(state, key):
    state, info = sampler.step(key, state)
    return state, (state.position, info.is_accepted)


@jax.jit
def run(key, start):
    return jax.lax.scan(step, sampler.init(start), jax.random.split(key, 5000))[1]


chain, accepted = (np.asarray(values)[500:] for values in run(jax.random.key(0), 15.0))
low, high = np.quantile(chain, [0.025, 0.975])
print(f"sampled:     {chain.mean():.1f} of 23 weeks ({low:.1f} to {high:.1f}), {accepted.mean():.0%} of moves accepted")

# With one parameter, the same density can be summed on a grid.
grid = np.linspace(5, 24, 400)
density = np.exp([log_density(weeks) for weeks in grid])
low, high = np.interp([0.025, 0.975], density.cumsum() / density.sum(), grid)
print(f"integrated:  {np.average(grid, weights=density):.1f} of 23 weeks ({low:.1f} to {high:.1f})")

interval = lk.el_interval(treated, weeks_in_remission)
print(f"EL interval: {interval.estimate:.1f} of 23 weeks ({interval.low:.1f} to {interval.high:.1f})")
