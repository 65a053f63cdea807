import numpy as np
import pytest

import likelihoods as lk
from tests.samples import leukemia


@pytest.mark.parametrize("tau", [np.inf, 4])
def test_without_censoring_it_counts_pairs(tau):
    first, second = np.array([2, 4, 4, 9]), np.array([1, 4, 7, 12])
    curves = [lk.kaplan_meier(lk.censored(times)) for times in (first, second)]
    assert lk.outliving(tau)(*curves) == pytest.approx(((first[:, None] > second) & (second <= tau)).mean())


def test_two_leftover_masses_cannot_be_ranked():
    curves = [lk.kaplan_meier(lk.parse(times)) for times in ("2, 6+", "1, 5+")]
    with pytest.raises(lk.UnidentifiedError, match=r"use `outliving\(5\)`"):
        lk.outliving()(*curves)
    assert lk.outliving(5)(*curves) == pytest.approx(0.5)


def test_its_interval_inverts_its_test():
    arms = [leukemia(1), leukemia(2)]
    low = lk.el_interval(arms, lk.outliving()).low
    assert lk.el_test(arms, lk.outliving().equals(low)).pvalue == pytest.approx(0.05)
