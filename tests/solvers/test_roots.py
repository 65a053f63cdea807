import numpy as np
import pytest

import likelihoods as lk
from likelihoods.solvers.roots import profile_limit, root_between, roots_between


def limit(statistic, **options):
    return profile_limit(lambda values: statistic(values[0]), np.zeros(1), np.ones(1), 4.0, **options)


def test_roots_are_found_where_newton_steps_alone_diverge_and_otherwise_end_at_the_bracket():
    roots = np.array([-77.0, -7, 0.5, 30, 99])
    found = roots_between(lambda x: (np.arctan(x - roots), 1 / (1 + (x - roots) ** 2)), np.zeros(5), -50.0, 50.0)
    singly = [root_between(lambda x, root=root: np.arctan(x - root), -50.0, 50.0) for root in roots]
    np.testing.assert_allclose([found, singly], [roots.clip(-50, 50)] * 2, rtol=1e-9)


@pytest.mark.parametrize("scale", [1e-3, 0.9, 1.0, 1.1, 1e3])
def test_a_profile_limit_does_not_need_a_good_standard_error(scale):
    assert limit(lambda x: (x / scale) ** 3) == pytest.approx(scale * np.cbrt(4), rel=1e-8)
    assert limit(lambda x: 3.999 * np.tanh(x / scale) ** 2) == np.inf


def test_a_profile_limit_stops_at_the_end_of_the_domain():
    assert 0.7 - 1e-9 < limit(lambda x: x**2 if x <= 0.7 else np.nan) <= 0.7


@pytest.mark.parametrize("jump", [10, np.inf])
def test_a_jump_past_the_cutoff_is_an_end_only_if_jumps_are_expected(jump):
    def statistic(x):
        return x**2 + (jump if x > 1 else 0)

    assert 1 - 1e-5 < limit(statistic, edge=1e-6, jumps=True) <= 1
    with pytest.raises(lk.ConvergenceError, match="jumps past its cut-off"):
        limit(statistic)
