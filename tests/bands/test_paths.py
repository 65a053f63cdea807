import numpy as np
import pytest

import likelihoods as lk
from likelihoods.bands.paths import BLOCK, paths
from likelihoods.solvers.roots import roots_between
from tests.samples import draw


@pytest.mark.parametrize("spread", [0, 3], ids=["unweighted", "six decades of weights"])
@pytest.mark.parametrize("ties", [False, True])
def test_paths_match_direct_sums_for_near_and_far_multipliers(ties, spread):
    rng = np.random.default_rng(0)
    table = lk.censored(*draw(1200, 1, ties=ties), weights=10 ** rng.uniform(-spread, spread, 1200)).event_table
    rows = np.sort(rng.integers(table.uncertain.sum(), size=2 * BLOCK + 7))
    tilts = rng.choice([-1, 1], len(rows)) * np.exp(rng.uniform(-4, 3, len(rows)))
    blocks = paths(table, rows, table.at_risk[0] * np.exp(tilts.max()))
    found = [
        (*block.depth(own), block.statistic(own))
        for block, own in zip(blocks, np.split(tilts, [BLOCK, 2 * BLOCK]), strict=True)
    ]

    def direct(row, tilt):
        d, s = table.events[: row + 1], table.survivors[: row + 1]
        tilted = s - s[-1] + s[-1] * np.exp(tilt)
        multiplier = s[-1] * np.expm1(tilt)
        slope = -s[-1] * np.exp(tilt) * (d / tilted / (tilted + d)).sum()

        def weighted_log(count, tilted):
            return count * (np.log(tilted / count) if tilt < -1 else np.log1p(multiplier / count))

        return np.log1p(d / tilted).sum(), slope, 2 * (weighted_log(s + d, tilted + d) - weighted_log(s, tilted)).sum()

    expected = np.array([direct(row, tilt) for row, tilt in zip(rows, tilts, strict=True)]).T
    # The table's own counts are rounded at 1e-16 of the total weight.
    np.testing.assert_allclose(np.hstack(found), expected, rtol=1e-8 if spread else 1e-10)


def test_a_point_on_a_path_is_the_general_solvers_fit():
    data = lk.censored(*draw(60, 2))
    rows = np.array([0, 5, 5, 20, 30])
    (block,) = paths(data.event_table, rows, 1e4)
    survival = np.array([0.2, 0.999, 1e-4, 0.5, 0.9])
    found = block.statistic(block.tilt_at(-np.log(survival)))
    hypotheses = [lk.survival_at(t).equals(value) for t, value in zip(data.event_times[rows], survival, strict=True)]
    np.testing.assert_allclose(found, [lk.el_test(data, each).statistic for each in hypotheses], rtol=1e-10)


def test_a_search_that_fails_raises():
    with pytest.raises(lk.ConvergenceError):
        roots_between(lambda x: (x * np.nan, x), np.zeros(1), -1.0, 1.0)
