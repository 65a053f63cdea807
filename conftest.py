import jax
import numpy as np
import pytest

import likelihoods as lk

# Compiling is most of the tests' time, and their arrays are small.
jax.config.update("jax_disable_most_optimizations", True)


@pytest.fixture(autouse=True)
def _names_for_docstring_examples(doctest_namespace):
    doctest_namespace.update(lk=lk, np=np)
