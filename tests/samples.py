"""Data that the tests share."""

from contextlib import contextmanager
from pathlib import Path

import jax
import numpy as np

import likelihoods as lk

LEUKEMIA = Path(__file__).parents[1] / "examples" / "leukemia.csv"

FIVE = "3+, 6, 2.2, 8+, 12"
TIED = "2, 1+, 1, 3+, 2+, 2"


def leukemia(group=None):
    rows = np.genfromtxt(LEUKEMIA, delimiter=",", names=True)
    rows = rows if group is None else rows[rows["group"] == group]
    return lk.censored(rows["time"], rows["event"])


def draw(shape, seed, *, ties=False):
    """Exp(1) lifetimes, censored by exponential times with mean 2."""
    rng = np.random.default_rng(seed)
    life, censor = rng.exponential(1.0, shape), rng.exponential(2.0, shape)
    if ties:
        life, censor = np.ceil(life * 4) / 4, np.ceil(censor * 4) / 4
    return np.minimum(life, censor), life <= censor


@contextmanager
def compilations():
    """A list that gains an entry for each program that is compiled."""
    seen = []

    def listen(event, seconds, **details):
        if event.endswith("backend_compile_duration"):
            seen.append(details)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield seen
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
