import jax
import pytest

import likelihoods as lk


@pytest.fixture
def key():
    return jax.random.key(0)


@pytest.fixture
def arms():
    """Three samples with ties within and between them, each of which ends in an event."""
    return [
        lk.parse("3, 5, 5+, 8, 9+, 12, 14, 17+, 20, 21, 25, 30"),
        lk.parse("2, 4, 5, 6+, 8, 10, 11+, 13, 16, 19, 22+, 28"),
        lk.parse("1, 2, 3, 3, 6+, 7, 7, 9, 10, 15+, 18, 24"),
    ]
