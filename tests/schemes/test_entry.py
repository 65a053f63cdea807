import jax
import jax.numpy as jnp
import numpy as np
import pytest

import likelihoods as lk
from tests import independent
from tests.entrants import BROKEN, GAP, counts, entering, split
from tests.samples import draw

SMALL = lk.censored([2, 3, 5, 6, 6], [1, 0, 1, 1, 0], entry=[0, 0, 2, 1, 5])
"""Three are at risk at 2, since the one who enters then is not; then two at 5, and two at 6."""


def test_a_subject_is_at_risk_after_entry_and_up_to_exit():
    assert lk.risk_table(SMALL).at_risk.tolist() == [3, 3, 2, 2]
    np.testing.assert_allclose(lk.kaplan_meier(SMALL).survival([2, 5, 6]), [2 / 3, 1 / 3, 1 / 6])
    np.testing.assert_allclose(lk.nelson_aalen(SMALL).hazard, [1 / 3, 1 / 2, 1 / 2])
    np.testing.assert_allclose(lk.censoring_distribution(SMALL).hazard, [1 / 3, 1])


@pytest.mark.parametrize("size", [30, 40_000])
def test_risk_sets_match_a_direct_count(size):
    time, event = draw(size, 1)
    data = lk.censored(time, event, entry=time * np.random.default_rng(2).random(size))
    some = slice(None, None, 1 + size // 100)
    assert data.event_table.at_risk[some].tolist() == counts(data, data.event_times[some])[1].tolist()


def test_each_likelihood_divides_by_the_chance_of_reaching_entry():
    hazard, risk = np.array([0.2, 0.3, 0.4]), np.array([1.0, 2, 3, 4, 5])
    chance = np.log(0.2 * 0.8 * 0.3 * (0.8 * 0.7 * 0.4) * 0.6)
    assert lk.f_form_loglik(lk.hazard_to_mass(hazard), SMALL) == pytest.approx(chance)
    assert lk.binomial_loglik(hazard, SMALL) == pytest.approx(chance)
    assert lk.binomial_loglik(np.tile(hazard, (5, 1)), SMALL) == pytest.approx(chance)
    assert lk.binomial_loglik([0, 0.2, 0.3, 0, 0.4], SMALL, support=[1, 2, 5, 5.5, 6]) == pytest.approx(chance)
    poisson = np.log(0.2 * 0.3 * 3 * 0.4 * 4) - risk @ [0.2, 0.2, 0.3, 0.9, 0.4]
    assert lk.poisson_loglik(hazard, SMALL, log_risk=np.log(risk)) == pytest.approx(poisson)
    assert lk.poisson_loglik(np.outer(risk, hazard), SMALL) == pytest.approx(poisson)
    exposure = (SMALL.time**2 - SMALL.entry**2).sum()
    assert lk.continuous_loglik(lambda t: t**2, SMALL) == pytest.approx(np.log(4 * 10 * 12) - exposure)
    observed = np.log(0.1 * 0.2 * 0.15 * 0.05 * 0.25 / (0.9 * 0.65))
    assert lk.subsurvival_loglik(([0.1, 0.2, 0.15], [0.05, 0.25]), SMALL) == pytest.approx(observed)


@pytest.mark.parametrize("form", ["f", "poisson", "binomial", "joint", "subsurvival"])
def test_the_closed_forms_are_stationary_and_an_optimiser_finds_them(form):
    pair = lk.kaplan_meier(SMALL), lk.censoring_distribution(SMALL)
    known = {"poisson": lk.nelson_aalen(SMALL), "joint": pair, "subsurvival": lk.empirical_subsurvival(SMALL)}
    check = lk.check_stationarity(known.get(form, pair[0]), SMALL, form)
    assert check.residual < 1e-12
    assert lk.maximize(SMALL, form=form, solver="lbfgs").log_likelihood == pytest.approx(check.log_likelihood)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("form", ["f", "poisson"])
def test_an_interval_ends_where_an_independent_optimiser_puts_the_cutoff(seed, form):
    data = entering(14, seed)
    tau = data.time.max()
    interval = lk.el_interval(data, lk.restricted_mean(tau), form=form, support="events")
    for end in interval.low, interval.high:
        statistic = independent.statistic(data, lambda model, end=end: model.restricted_mean(tau) - end, form=form)
        assert statistic == pytest.approx(3.841458820694, rel=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_splitting_follow_up_changes_nothing(seed):
    def answers(data):
        mean, middle = lk.restricted_mean(1.5), np.median(data.event_times)
        intervals = [lk.el_interval(data, each) for each in (mean, lk.quantile(0.4), lk.cumulative_hazard_at(middle))]
        return [
            *lk.kaplan_meier(data).levels,
            *(end for each in intervals for end in (each.low, each.high)),
            lk.el_test(data, mean.at_least(1.2), lk.survival_at(middle).equals(0.5)).pvalue,
            lk.wald_interval(data, mean).standard_error,
        ]

    data = entering(40, seed) if seed else lk.censored(*draw(40, seed))
    np.testing.assert_allclose(answers(split(data, seed)), answers(data), rtol=1e-8)


@pytest.mark.parametrize("seed", [5, 10, 26, 38, 41, 53])
def test_residual_life_does_not_depend_on_what_came_before(seed):
    # Entry makes it cheap to let the survival to that age collapse, which seems to meet any such constraint.
    data = entering(30, seed)
    as_intervals = lk.interval_censored(
        data.time, np.where(data.event, data.time, np.inf), entry=data.entry, weights=data.weights
    )
    for functional in lk.median_residual_life(0.5), lk.mean_residual_life(0.5, 2):
        found = [lk.el_interval(each, functional) for each in (data.given_survival_past(0.5), data, as_intervals)]
        np.testing.assert_allclose([(each.low, each.high) for each in found], [(found[0].low, found[0].high)] * 3)


def test_greenwood_holds_when_one_subject_is_followed_by_a_crowd():
    data = lk.censored([1, 2, 3, 4, 5], [1, 0, 1, 1, 0], entry=[0, 0, 1.5, 1.5, 1.5], weights=[1, 1, 1, 1, 1e9])
    variance = sum(1 / (r * (r - 1)) for r in (2, 1e9 + 2, 1e9 + 1))
    assert lk.wald_interval(data, lk.survival_at(4)).standard_error == pytest.approx(variance**0.5 / 2)


def test_a_curve_that_reaches_zero_early_is_refused_and_conditioning_is_offered():
    for weights in None, [0.1, 0.2, 0.3, 0.7, 0.1]:
        data = lk.censored(BROKEN.time, BROKEN.event, entry=BROKEN.entry, weights=weights)
        for verb in lk.kaplan_meier, lk.maximize, lk.objective, lambda data: lk.el_interval(data, lk.quantile(0.5)):
            with pytest.raises(lk.UnidentifiedError, match=r"at risk after time 2,.*given_survival_past\(2\)"):
                verb(data)
    np.testing.assert_allclose(lk.kaplan_meier(BROKEN.given_survival_past(2)).survival([4, 5, 6]), [1, 2 / 3, 1 / 3])
    np.testing.assert_allclose(lk.nelson_aalen(BROKEN).hazard, [1 / 2, 1, 1 / 3, 1 / 2])
    assert lk.kaplan_meier(GAP).survival(5) == pytest.approx(2 / 3)
    with pytest.raises(ValueError, match="nobody is followed past"):
        BROKEN.given_survival_past(7)


def test_resamples_whose_risk_set_empties_still_have_a_statistic():
    data, survival = entering(60, 36), lk.survival_at(1.5)
    calibrated = lk.el_interval(data, survival, calibration=lk.bootstrap(jax.random.key(0), 99))
    assert np.isfinite(calibrated.resampled).all()
    assert 0.3 < np.median(calibrated.resampled) < 1.5


def test_weights_can_be_differentiated_with_tied_times():
    def survival(weights):
        return lk.kaplan_meier(lk.censored(SMALL.time, SMALL.event, entry=SMALL.entry, weights=weights)).survival(2)

    np.testing.assert_allclose(jax.grad(survival)(np.ones(5)), np.array([-2, 1, 0, 1, 0]) / 9, atol=1e-15)


def test_traced_entries_give_the_same_answers_or_a_status():
    @jax.jit
    def test(entry, value):
        result = lk.el_test(lk.censored(SMALL.time, SMALL.event, entry=entry), lk.restricted_mean(6).equals(value))
        return result.statistic, result.status

    for value in 2.2, 4.0, 5.9:
        plain = lk.el_test(SMALL, lk.restricted_mean(6).equals(value))
        assert test(SMALL.entry, value)[0] == pytest.approx(plain.statistic, rel=1e-9)
    assert test(jnp.array([0, 2.5, 2, 2, 5]), 4.0)[1] == lk.Status.UNIDENTIFIED
    assert test(jnp.array([2.0, 0, 2, 1, 5]), 4.0)[1] == lk.Status.INVALID
    slope = jax.grad(lambda value: lk.el_test(SMALL, lk.restricted_mean(6).equals(value)).statistic)(5.9)
    assert slope == pytest.approx(2 * plain.fit.multipliers[0])


@pytest.mark.parametrize("entry", [[0, 3], [0, 3 * (1 - 1e-12)], [0, 4], [0, np.nan], [0, np.inf]])
def test_entry_that_is_not_before_exit_names_the_row(entry):
    with pytest.raises(ValueError, match=r"entry is .* in row 1"):
        lk.censored([2, 3], entry=entry)
