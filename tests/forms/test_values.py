"""The discrete log likelihoods' values, inside their spaces and outside."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import likelihoods as lk
from tests.forms.textbook import FORMS, LOGLIKS, PAIRED, Problem, weighted_sample
from tests.samples import FIVE, TIED


@pytest.mark.parametrize(
    ("form", "parameters", "likelihood"),
    [
        ("f", [0.2, 0.3], 0.2 * 0.8 * 0.3**2 * 0.5**2),
        ("poisson", [0.2, 0.3], 0.2 * 0.3**2 * np.exp(-6 * 0.2 - 4 * 0.3)),
        ("binomial", [0.2, 0.3], 0.2 * 0.8**5 * 0.3**2 * 0.7**2),
        ("subsurvival", ([0.2, 0.3], [0.1, 0.15, 0.25]), 0.2 * 0.3**2 * 0.1 * 0.15 * 0.25),
        # The event at 1 comes before any censoring, and those at 2 have escaped only the censoring at 1.
        ("joint", ([0.2, 0.3], [0.1, 0.2, 0.4]), 0.2 * (0.8 * 0.1) * (0.9 * 0.3) ** 2 * 0.5**2 * 0.2 * 0.4),
    ],
)
def test_tied_case_on_paper(form, parameters, likelihood):
    assert_allclose(LOGLIKS[form](parameters, lk.parse(TIED)), np.log(likelihood), rtol=1e-14)


def test_binomial_is_the_f_form_in_other_coordinates():
    data, hazard = lk.parse(TIED), [0.35, 0.6]
    mass = lk.hazard_to_mass(hazard)
    assert_allclose(lk.binomial_loglik(hazard, data), lk.f_form_loglik(mass, data), rtol=1e-14)


def test_joint_is_the_subsurvival_form_in_other_coordinates():
    data, other = lk.parse(TIED), lk.parse("1, 1, 1+, 2, 2+, 2+, 2+, 3+")
    lifetime, censoring = lk.kaplan_meier(other), lk.censoring_distribution(other)
    observed = lk.joint_to_subsurvival(lifetime, censoring)
    assert_allclose(
        lk.joint_loglik((lifetime.mass, censoring.mass), data),
        lk.subsurvival_loglik((observed.event_mass, observed.censoring_mass), data),
        rtol=1e-14,
    )


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("bad", [-0.1, 0.0, np.inf, -np.inf, np.nan])
def test_outside_the_space_is_minus_infinity(form, bad):
    problem = Problem(form, lk.parse(TIED))
    x = problem.inner_point(0)
    x[1] = bad
    value, gradient = jax.value_and_grad(problem.loglik)(x)
    assert value == -np.inf
    assert np.isfinite(gradient).all()


def test_upper_bounds():
    five, tied = lk.parse(FIVE), lk.parse(TIED)
    assert lk.f_form_loglik([0.5, 0.4, 0.1 + 1e-9], five) == -np.inf
    assert lk.f_form_loglik([0.5, 0.5], tied) == -np.inf  # nothing is left for the censored
    assert lk.binomial_loglik([0.2, 0.3, 1.01], five) == -np.inf
    assert lk.binomial_loglik([0.2, 1.0], tied) == -np.inf
    assert lk.subsurvival_loglik(([0.3, 0.3], [0.2, 0.2, 0.2]), tied) == -np.inf
    assert lk.joint_loglik(([0.3, 0.3], [0.4, 0.4, 0.4]), tied) == -np.inf
    assert_allclose(lk.poisson_loglik([1.0, 2.0], tied), 2 * np.log(2) - 14)


def test_negative_mass_is_outside_even_at_a_point_with_no_event():
    assert lk.f_form_loglik([0.5, -0.1], lk.parse("1"), support=[1, 2]) == -np.inf


def test_a_tiny_tail_keeps_its_digits():
    value = lk.f_form_loglik([0.25, 0.75, 1e-30], lk.parse("1, 2, 2+, 3"))
    assert_allclose(value, np.log(0.25 * 0.75 * 1e-60), rtol=1e-14)


@pytest.mark.parametrize("form", ["f", "poisson", "binomial"])
@pytest.mark.parametrize("support", [[1, 3], [0.5, 2], [3, 4], [0, 1]])
def test_an_event_off_the_support_is_impossible(form, support):
    assert LOGLIKS[form]([0.2, 0.3], lk.parse(TIED), support=support) == -np.inf


@pytest.mark.parametrize("form", PAIRED)
def test_a_censoring_off_its_support_is_impossible(form):
    masses = [0.1, 0.1], [0.1, 0.1, 0.1]
    assert LOGLIKS[form](masses, lk.parse(TIED), censoring_support=[1, 2, 4]) == -np.inf


def test_a_row_of_weight_zero_may_be_off_the_support():
    data = lk.censored([1, 1.5, 2], weights=[1, 0, 1])
    assert_allclose(lk.f_form_loglik([0.2, 0.3], data, support=[1, 2]), np.log(0.06))


def test_the_support_matches_times_up_to_round_off():
    data = lk.censored([0.1 + 0.2, 0.3, 0.7], [1, 0, 1])
    for support in ([0.3, 0.7], [0.1 + 0.2, 0.1 * 7]):
        assert_allclose(lk.f_form_loglik([0.2, 0.3], data, support=support), np.log(0.2 * 0.8 * 0.3))


@pytest.mark.parametrize("form", ["f", "poisson", "binomial"])
def test_a_sample_with_no_event_has_no_parameters(form):
    data = lk.parse("1+, 2+")
    assert LOGLIKS[form]([], data) == LOGLIKS[form]([], data, support=[]) == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data: lk.f_form_loglik([0.1, 0.1], data, support=[2, 1]), "support is 1 in row 1.*ascending"),
        (lambda data: lk.poisson_loglik([0.1, 0.1], data, support=[1, 1 + 1e-12]), "distinct"),
        (lambda data: lk.poisson_loglik([0.1, 0.1], data, support=[1, np.nan]), "support is missing"),
        (lambda data: lk.poisson_loglik([0.1, 0.1], data, support=[[1, 2]]), "one column"),
        (lambda data: lk.f_form_loglik([0.1], data), r"mass has shape \(1,\) but its support has length 2"),
        (lambda data: lk.f_form_loglik(np.full((6, 2), 0.1), data), "mass has shape"),
        (lambda data: lk.binomial_loglik(np.full((5, 2), 0.1), data), "each of the 6 subjects"),
        (lambda data: lk.poisson_loglik([0.1, 0.1], data, log_risk=[0.0]), "log_risk has length 1"),
        (lambda data: lk.f_form_loglik(lk.kaplan_meier(data), data), "array of numbers, not this Curve"),
        (lambda data: lk.f_form_loglik([0.1, 0.1], [data]), "data must be one sample"),
        (lambda data: lk.joint_loglik(np.ones(5), data), r"pair \(f_mass, g_mass\)"),
        (lambda data: lk.subsurvival_loglik(([0.1, 0.1], [0.1]), data), "censoring_mass has shape"),
        (lambda data: lk.joint_loglik(([0.1, 0.1], []), data, censoring_support=[3, 2]), "censoring_support"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(lk.parse(TIED))


class TestSubjectsThatDiffer:
    data = weighted_sample(1, n=12)
    support = np.arange(1, 21) / 4
    rng = np.random.default_rng(1)
    hazards, log_risk = rng.uniform(0.05, 0.3, (12, 20)), rng.normal(size=12)

    def one_at_a_time(self, form, hazards):
        rows = zip(self.data.time, self.data.event, self.data.weights, hazards, strict=True)
        return sum(
            weight * Problem(form, lk.censored([time], [event]), self.support).by_hand(hazard)[0]
            for time, event, weight, hazard in rows
        )

    @pytest.mark.parametrize("form", ["poisson", "binomial"])
    def test_a_hazard_for_each_subject(self, form):
        value = LOGLIKS[form](self.hazards, self.data, support=self.support)
        assert_allclose(value, self.one_at_a_time(form, self.hazards), rtol=1e-13)

    @pytest.mark.parametrize("baseline", [hazards[0], hazards], ids=["shared", "own"])
    def test_log_risk_multiplies_the_hazard(self, baseline):
        value = lk.poisson_loglik(baseline, self.data, support=self.support, log_risk=self.log_risk)
        expected = self.one_at_a_time("poisson", baseline * np.exp(self.log_risk)[:, None])
        assert_allclose(value, expected, rtol=1e-13)

    def test_the_score_in_log_risk_is_the_martingale_residual(self):
        data, log_risk = lk.parse(TIED), np.log([1.0, 2, 3, 4, 5, 6])
        score = jax.grad(lambda eta: lk.poisson_loglik([0.1, 0.2], data, log_risk=eta))(log_risk)
        assert_allclose(score, [1 - 0.3, -0.2, 1 - 0.3, -1.2, -1.5, 1 - 1.8], rtol=1e-13)

    @pytest.mark.parametrize("bad", [1e3, np.inf, np.nan])
    def test_a_risk_that_overflows_is_outside_unless_it_has_no_weight(self, bad):
        def loglik(weight):
            data = lk.censored([1, 2], weights=[1, weight])
            return lk.poisson_loglik([1.0, 1.0], data, support=[1, 2], log_risk=[0, bad])

        assert (loglik(1), loglik(0)) == (-np.inf, -1)
