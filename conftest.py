import numpy as np
import pytest

import likelihoods as lk


@pytest.fixture(autouse=True)
def _names_for_docstring_examples(doctest_namespace):
    doctest_namespace.update(lk=lk, np=np)
