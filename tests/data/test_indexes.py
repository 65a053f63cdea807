import pickle

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import likelihoods as lk

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {"time": 1 + rng.exponential(size=24), "event": 1, "x": rng.normal(size=24), "arm": np.arange(24) % 2, "start": 0}
)
MIXED = FRAME.sort_values("x")
DATA, CAUSES = lk.from_frame(FRAME), lk.competing_risks(FRAME.time, FRAME.arm + 1)

PAIRINGS = {
    "event": lambda other: lk.censored(FRAME.time, other.event),
    "weights": lambda other: lk.censored(FRAME.time.to_numpy(), FRAME.event, weights=other.time),
    "entry": lambda other: lk.competing_risks(FRAME.time, FRAME.arm, entry=other.start),
    "right": lambda other: lk.interval_censored(FRAME.start, other.time),
    "group": lambda other: lk.from_frame({"time": FRAME.time, "arm": other.arm}, event=None, group="arm"),
    "covariates": lambda other: lk.cox(DATA, other[["x"]]),
    "dict": lambda other: lk.cox(lk.censored(DATA.time), {"x": FRAME.x, "arm": other.arm}),
    "prediction": lambda other: lk.cox(DATA, FRAME[["x", "arm"]]).design.encoding({"x": FRAME.x, "arm": other.arm}),
    "strata": lambda other: lk.cox(lk.censored(DATA.time), FRAME.x, strata=other.arm),
    "cluster": lambda other: lk.cox(DATA, FRAME.x.to_numpy(), cluster=other.arm),
    "offset": lambda other: lk.cox(DATA, FRAME.x, offset=other.arm),
    "conditioned": lambda other: lk.cox(CAUSES.given_survival_past(1.1).one_cause(1), other.x),
    "any cause": lambda other: lk.cox(CAUSES.any_cause, other.x),
    "pickled": lambda other: lk.cox(pickle.loads(pickle.dumps(DATA)), other.x),
    "parametric": lambda other: lk.parametric(lk.interval_censored(FRAME.time, FRAME.time + 1), "weibull", other.x),
    "failure time": lambda other: lk.buckley_james(DATA, other.x),
    "partial": lambda other: lk.partial_loglik(other.x, DATA),
    "poisson": lambda other: lk.poisson_loglik(np.ones(24), DATA, log_risk=other.x),
}


@pytest.mark.parametrize("name", PAIRINGS)
def test_columns_whose_indexes_differ_are_refused(name):
    if name not in ("partial", "poisson"):  # they would only compile
        PAIRINGS[name](FRAME.copy())
    for other in MIXED, FRAME.set_axis(FRAME.index + 1):
        with pytest.raises(ValueError, match=r"the index of .* differs"):
            PAIRINGS[name](other)


def test_shuffled_filtered_and_grouped_frames_pair_with_themselves():
    arm = MIXED[MIXED.arm == 1]
    expected = lk.cox(lk.censored(arm.time.to_numpy()), arm.x.to_numpy()).coef
    for data in lk.from_frame(arm), lk.from_frame(MIXED, group="arm")[1]:
        assert_allclose(lk.cox(data, arm[["x"]]).coef, expected)
        with pytest.raises(ValueError, match="index"):
            lk.cox(data, arm.sort_index()[["x"]])


def test_a_file_pairs_with_its_table_under_any_labels_but_only_in_its_order(tmp_path):
    FRAME.to_csv(path := tmp_path / "rows.csv", index=False)
    table = lk.read_table(path)
    for data, rows in (lk.read(path), table), (lk.read(path, group="arm")["1"], table[table.arm == 1]):
        for same in rows, rows.set_index("time"), rows.reset_index(drop=True):
            assert_allclose(lk.cox(data, same.x).coef, lk.cox(data, rows.x.to_numpy()).coef)
        with pytest.raises(ValueError, match="index"):
            lk.cox(data, rows.x.sort_values())


def test_the_index_is_no_part_of_the_pytree():
    samples = DATA, lk.from_frame(MIXED), lk.censored(DATA.time)
    assert len(set(map(jax.tree.structure, samples))) == 1
