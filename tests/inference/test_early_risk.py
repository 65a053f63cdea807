"""A thin early risk set is refused where the hazard that it missed would matter, and only there."""

import re

import jax
import numpy as np
import pytest

import likelihoods as lk
from likelihoods.cli import main
from likelihoods.models.nonparametric.early_risk import _may_be_thin, _missed_hazard
from tests.samples import draw

SIZE = 100
LIFE, EVENT = draw(SIZE, 0)


def waiting(wait):
    """The rows of one subject who enters at zero, and of the rest, who enter after `wait`."""
    entry = wait * (np.arange(SIZE) > 0)
    return np.append(3.0, LIFE[1:]) + entry, EVENT, entry


def sample(time, event, entry):
    return lk.censored(time, event, entry=entry)


LONE, SURVIVAL = sample(*waiting(0.5)), lk.survival_at(1)
VERBS = {
    "interval": lambda data: lk.el_interval(data, SURVIVAL),
    "hazard": lambda data: lk.el_interval(data, lk.cumulative_hazard_at(1)),
    "median": lambda data: lk.el_interval(data, lk.quantile(0.5)),
    "test": lambda data: lk.el_test(data, lk.restricted_mean(1).equals(0.8)),
    "given": lambda data: lk.el_test(data, SURVIVAL.equals(0.5), given=[lk.survival_at(2).equals(0.2)]),
    "two samples": lambda data: lk.el_test([data, data], lk.equal(SURVIVAL)),
    "region": lambda data: lk.el_region(data, lk.survival_at([1, 2]), vertices=4),
    "pointwise": lk.el_pointwise,
    "band": lambda data: lk.el_band(data, key=0, resamples=99),
}


@pytest.mark.parametrize("verb", VERBS.values(), ids=VERBS)
def test_a_lone_first_entrant_is_refused_with_a_remedy_that_works(verb):
    with pytest.raises(lk.UnidentifiedError, match=re.escape("given_survival_past(0.5)")):
        verb(LONE)
    verb(LONE.given_survival_past(0.5))


def test_the_event_times_and_the_estimate_are_still_given():
    assert lk.el_interval(LONE, SURVIVAL, support="events").estimate == pytest.approx(SURVIVAL(lk.maximize(LONE).curve))


def test_a_short_wait_matters_only_early():
    data = sample(*waiting(0.12))
    with pytest.raises(lk.UnidentifiedError, match="too few are at risk"):
        lk.el_pointwise(data, times=[0.15])
    assert lk.el_pointwise(data, times=[2.5]).converged


@pytest.mark.parametrize("seed", range(10))
def test_steady_entry_is_answered(seed):
    life, event = draw(SIZE, seed)
    entry = np.random.default_rng([seed, 1]).uniform(0, 1, SIZE)
    assert lk.el_pointwise(sample(entry + life, event, entry)).converged


def test_a_batch_is_refused_as_plain_calls_are():
    def test(*rows):
        return lk.el_test(sample(*rows), lk.hazard_integral(lambda t: t <= 1).equals(0.7))

    tests = jax.jit(jax.vmap(test))(*map(np.array, zip(waiting(0.5), waiting(0.01), strict=True)))
    assert list(tests.status) == [lk.Status.UNIDENTIFIED, lk.Status.OK]
    np.testing.assert_allclose(tests.pvalue, [np.nan, test(*waiting(0.01)).pvalue])


def test_the_report_names_the_option(tmp_path, capsys):
    path = tmp_path / "rows.csv"
    np.savetxt(path, np.transpose(waiting(0.5)), "%g", ",", header="time,event,entry", comments="")
    assert main(["fit", str(path), "--entry", "entry"]) == 2
    assert "--given-survival-past 0.5" in capsys.readouterr().err


def test_the_check_is_skipped_only_where_no_hazard_can_be_missed():
    skipped = 0
    for seed in range(300):
        rng = np.random.default_rng(seed)
        n = rng.choice([5, 30, 200])
        time = np.ceil(rng.exponential(1, n) * (grain := rng.choice([10, 1e6]))) / grain
        entry = time * rng.uniform(rng.choice([0, 0.6]), 0.99, n) * (rng.random(n) > rng.uniform(0, 0.4))
        weights = rng.choice([0.2, 1, 3], n) if seed % 2 else None
        data = lk.censored(time, rng.random(n) < rng.random(), entry=entry, weights=weights)
        if not _may_be_thin(data):
            skipped += 1
            assert _missed_hazard(data, np.linspace(0, time.max(), 200))[1].max() < 1e-12
    assert 50 < skipped < 250
