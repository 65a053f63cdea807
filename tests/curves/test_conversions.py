from itertools import permutations

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import likelihoods as lk
from tests.samples import draw

PAIRS = list(permutations(["mass", "hazard", "survival"], 2))
WITH_LEFTOVER = {"mass": [0.2, 0, 0.4], "hazard": [0.2, 0, 0.5], "survival": [0.8, 0.8, 0.4]}
ENDING_EARLY = {"mass": [0.25, 0.75, 0], "hazard": [0.25, 1, 0], "survival": [0.75, 0, 0]}


@pytest.mark.parametrize(("source", "target"), PAIRS)
def test_conversions_on_paper_both_plain_and_traced(source, target):
    convert = getattr(lk, f"{source}_to_{target}")
    for law in (WITH_LEFTOVER, ENDING_EARLY):
        assert_allclose(convert(law[source]), law[target], atol=1e-15)
        assert_allclose(jax.jit(convert)(np.array(law[source])), law[target], atol=1e-15)
    assert len(convert([])) == 0
    assert np.isnan(jax.jit(convert)(np.array([0.5, -0.1, 0.1]))).all()


def test_round_off_in_a_total_of_one_gives_no_hazard_above_one():
    mass = lk.kaplan_meier(lk.censored(draw(1000, 0)[0])).mass * (1 + 1e-13)
    assert_allclose(lk.mass_to_hazard(mass), 1 / np.arange(1000, 0, -1), rtol=1e-12)
    assert lk.mass_to_hazard(mass)[-1] == 1


def test_survival_keeps_its_derivative_at_a_total_of_one():
    jacobian = jax.jit(jax.jacobian(lk.mass_to_survival))(np.array([0.5, 0.5 + 1e-15]))
    assert_allclose(jacobian, [[-1, 0], [-1, -1]])


@pytest.mark.parametrize(
    ("convert", "values", "message"),
    [
        (lk.hazard_to_mass, [0.5, 1.5], "hazard is 1.5 in row 1"),
        (lk.mass_to_hazard, [0.5, 0.6], "total at most one"),
        (lk.mass_to_survival, [-0.1], "not be negative"),
        (lk.survival_to_mass, [0.5, 0.6], "never rise"),
        (lk.survival_to_hazard, [np.nan], "missing"),
        (lk.hazard_to_survival, [[0.5]], "one column"),
    ],
)
def test_bad_values_are_named(convert, values, message):
    with pytest.raises(ValueError, match=message):
        convert(values)
