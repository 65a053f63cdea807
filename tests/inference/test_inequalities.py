"""Maxima under inequalities, and the chi-bar-square distribution of their tests."""

from collections import Counter

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binom, chi2

import likelihoods as lk
from likelihoods.inference import chi_bar
from likelihoods.inference.chi_bar import inequality_tail
from tests import independent
from tests.hard_problems import KINDS, Likelihood
from tests.samples import draw

DATA = lk.censored(*draw(30, 1))
OTHER = lk.censored(*draw(20, 2))
AREA = lk.restricted_mean(1.0)
ESTIMATE = AREA(lk.kaplan_meier(DATA))


def bound(functional, sign, value):
    return (functional.equals, functional.at_least, functional.at_most)[sign](value)


def mixture(statistic, weights):
    return chi2.sf(statistic, np.arange(1, len(weights))) @ weights[1:]


def tail_of_rows(statistic, rows, signs):
    """The tail for constraints on `rows` times a standard normal vector."""
    rows = np.array(rows, float)
    return inequality_tail(statistic, rows @ rows.T, np.array(signs))


def ordered_means(count):
    """Rows for `count` steps between successive means, and the known chances of each number of ties."""
    levels = np.ones(1)
    for size in range(2, count + 2):
        levels = np.convolve(levels, [1 - 1 / size, 1 / size])
    return np.diff(np.eye(count + 1), axis=0), levels[::-1]


class TestMaximum:
    def test_a_slack_bound_changes_nothing(self):
        test = lk.el_test(DATA, AREA.at_least(ESTIMATE - 0.1))
        assert (test.statistic, test.pvalue, test.fit.multipliers[0]) == (0, 1, 0)

    @pytest.mark.parametrize("sign", [1, -1])
    def test_a_binding_bound_is_an_equality_with_half_the_pvalue(self, sign):
        value = ESTIMATE + 0.1 * sign
        one_sided, two_sided = lk.el_test(DATA, bound(AREA, sign, value)), lk.el_test(DATA, AREA.equals(value))
        assert_allclose([one_sided.statistic, one_sided.pvalue], [two_sided.statistic, two_sided.pvalue / 2])
        assert_allclose(one_sided.fit.multipliers, two_sided.fit.multipliers)

    def test_a_range_binds_at_its_nearer_end(self):
        test = lk.el_test(DATA, AREA.at_least(ESTIMATE - 0.3), AREA.at_most(ESTIMATE - 0.1))
        end = lk.el_test(DATA, AREA.equals(ESTIMATE - 0.1))
        assert_allclose([test.statistic, test.pvalue], [end.statistic, end.pvalue])
        assert_allclose(test.fit.multipliers, [0, end.fit.multipliers[0]])

    @pytest.mark.parametrize("idle", [AREA.at_most(np.inf), lk.survival_at(0.5).at_least(-np.inf)], ids=repr)
    def test_an_infinite_bound_is_slack(self, idle):
        binding = AREA.at_least(ESTIMATE + 0.1)
        assert_allclose(lk.maximize(DATA, idle, binding).multipliers, [0, *lk.maximize(DATA, binding).multipliers])
        assert_allclose(lk.el_test(DATA, idle, binding).pvalue, lk.el_test(DATA, binding).pvalue)

    @pytest.mark.parametrize("idle", [AREA.at_least(0.1), lk.survival_at(-1).at_most(1)], ids=repr)
    def test_redundant_and_constant_bounds_count_for_nothing(self, idle):
        binding = AREA.at_least(ESTIMATE + 0.1)
        test, alone = lk.el_test(DATA, idle, binding), lk.el_test(DATA, binding)
        assert_allclose([test.statistic, test.pvalue], [alone.statistic, alone.pvalue])
        assert test.fit.multipliers[0] == 0

    @pytest.mark.parametrize(
        "constraints",
        [
            [AREA.at_least(0.7), AREA.at_most(0.6)],
            [AREA.equals(0.6), AREA.at_least(0.7)],
            [AREA.at_least(1.0)],
            [AREA.at_least(np.inf)],
            [lk.survival_at(-1).at_most(0.9)],
            [lk.survival_at(0.5).at_most(0.4), lk.survival_at(1.0).at_least(0.5)],
        ],
        ids=repr,
    )
    def test_contradictions_are_infeasible(self, constraints):
        test = lk.el_test(DATA, *constraints)
        assert (test.statistic, test.pvalue, test.feasible) == (np.inf, 0, False)

    def test_a_bound_far_out_where_the_likelihood_is_flat(self):
        fit = lk.maximize(lk.parse("1, 1+, 1+, 1+"), lk.log_survival_integral(lambda t: t <= 1).at_most(-11))
        assert_allclose(fit.curve.leftover, np.exp(-11), rtol=1e-10)
        assert_allclose(fit.multipliers, 1 / np.expm1(11) - 3, rtol=1e-6)

    @pytest.mark.parametrize(("form", "kind"), sorted(set(KINDS)))
    def test_random_bounds_meet_the_optimality_conditions(self, form, kind):
        seen = Counter()
        for seed in range(40):
            rng = np.random.default_rng(seed)
            time, event = draw(rng.choice([8, 30, 200]), seed, ties=seed % 3 == 0)
            model = Likelihood(time, event, np.ones(len(time)), -np.inf, form, kind)
            # Steps at random times repeat, and some other curve meets the bounds, many of them only just.
            times, signs = rng.uniform(0, model.time[-1], (40, 1)), rng.choice([-1, 0, 1], 40, p=[0.48, 0.04, 0.48])
            rows = (model.time <= times) * model.free * 10.0 ** rng.integers(-6, 7, (40, 1))
            other = model.estimate * rng.uniform(0.1, 1, len(model.time))
            other /= other.sum() if kind == "mean" else 1
            values = rows @ other - signs * abs(rows @ other) * rng.choice([0, 0.05], 40)

            constraints = map(bound, (integral(kind, model.time, row) for row in rows), signs, values)
            fit = lk.maximize(lk.censored(time, event), *constraints, form=form)
            x, multipliers = model.of_curve(fit.curve), fit.multipliers
            gap, allowed = rows @ x - values, 1e-9 * abs(values)
            assert (signs * gap >= -allowed).all()
            assert (abs(gap) <= allowed)[(multipliers != 0) | (signs == 0)].all()
            assert (signs * multipliers >= 0).all()
            _, gradient, information = model.expand(x)
            force = gradient + multipliers @ rows
            force -= force @ x if kind == "mean" else 0
            assert (force[model.free] ** 2 / information[model.free]).sum() < 1e-12
            seen.update(binding=np.count_nonzero(multipliers), slack=(signs * gap > allowed).sum())
        assert min(seen.values()) > 100

    def test_ratios_and_differences_of_two_samples(self):
        constraints = (
            lk.ratio(AREA).at_least(1.3),
            lk.difference(lk.survival_at(0.5)).at_most(0.05),
            AREA.of(1).at_most(1),
        )

        def slack(first, second):
            ratio = first.restricted_mean(1) / second.restricted_mean(1)
            return np.array([ratio - 1.3, 0.05 - first.survival(0.5) + second.survival(0.5)])

        test = lk.el_test([DATA, OTHER], *constraints)
        assert_allclose(test.statistic, independent.statistic([DATA, OTHER], positive=slack), rtol=1e-7)
        assert np.sign(test.fit.multipliers).tolist() == [1, -1, 0]

    def test_curved_bounds_beside_an_equality(self):
        odds = lk.functional(lambda curve: curve.survival(0.3) / (1 - curve.survival(0.3)))
        constraints = odds.at_least(6), lk.cumulative_hazard_at(1.0).at_least(0.1), AREA.equals(0.6)
        expected = independent.statistic(
            DATA, zero=lambda model: model.restricted_mean(1) - 0.6, positive=lambda model: model.survival(0.3) - 6 / 7
        )
        test = lk.el_test(DATA, *constraints, form="f")
        assert_allclose(test.statistic, expected, rtol=1e-7)
        assert np.sign(test.fit.multipliers).tolist() == [1, 0, -1]

    @pytest.mark.parametrize("seed", range(5))
    def test_row_order_repeats_and_the_time_unit_do_not_matter(self, seed):
        rng, (time, event) = np.random.default_rng(seed), draw(40, seed)
        weights = rng.integers(0, 4, 40)
        rows = rng.permutation(np.repeat(np.arange(40), weights))

        def run(data, unit):
            times = np.linspace(0.1, 1, 8)
            floor = lk.survival_at(unit * times).at_least(np.exp(-0.5 * times))
            test = lk.el_test(data, floor, lk.restricted_mean(unit).at_most(0.9 * unit))
            return test.statistic, test.pvalue

        expected = run(lk.censored(time, event, weights=weights), 1.0)
        assert_allclose(run(lk.censored(1e8 * time[rows], event[rows]), 1e8), expected, rtol=1e-7)


class TestBoundsWithNoEvents:
    NONE, LATE = lk.parse("5+, 6+, 7+, 8+, 9+"), lk.parse("5, 6, 7+, 8, 9")

    @pytest.mark.parametrize(
        ("data", "constraint", "survival"),
        [
            (NONE, lk.survival_at(4).at_most(0.9), 0.9),
            (LATE, lk.survival_at(4).at_most(0.9), 0.9),
            (LATE, lk.cumulative_hazard_at(4).at_least(0.1), np.exp(-0.1)),
            (NONE, lk.quantile(0.1).at_most(4), 0.9),
            (LATE, lk.quantile(0.1).at_most(4), 0.9),
        ],
    )
    def test_one_has_half_the_binomial_pvalue(self, data, constraint, survival):
        assert_allclose(lk.el_test(data, constraint).pvalue, chi2.sf(-10 * np.log(survival), 1) / 2)

    def test_one_adds_to_an_equality_in_plain_and_traced_calls(self):
        def run(weights):
            data = lk.censored(self.LATE.time, self.LATE.event, weights=weights)
            return lk.el_test(data, lk.survival_at(4).at_most(0.8), lk.survival_at(6).equals(0.3))

        for test in run(np.ones(5)), jax.jit(run)(np.ones(5)):
            assert_allclose(test.pvalue, mixture(test.statistic, np.array([0, 0.5, 0.5])))

    def test_opposed_bounds_with_no_event_between_them_are_not_a_range(self):
        test = lk.el_test(self.LATE, lk.survival_at(5.2).at_least(0.9), lk.survival_at(5.8).at_most(0.6))
        assert_allclose(test.pvalue, mixture(test.statistic, np.array([0, 0.5, 0.5])), rtol=1e-3)


def hazards_between(edges):
    return lk.hazard_integral(lambda t: (edges[:-1] < t[:, None]) & (t[:, None] <= edges[1:]))


class TestManyBounds:
    @pytest.mark.parametrize(("count", "events", "stretch"), [(6, 1, 1), (7, 1, 1.7), (7, 4, 1.35), (7, 49, 1.1)])
    @pytest.mark.parametrize("tied", [False, True])
    def test_few_events_for_each_add_degrees_of_freedom(self, monkeypatch, count, events, stretch, tied):
        monkeypatch.setattr(chi_bar, "MOST_EXACT", 0)
        monkeypatch.setattr(chi_bar, "POINTS", 2**9)
        time = np.arange(1, 20 * events + 1) / events  # the later events must not count
        data, hazards = lk.censored(np.ceil(time) if tied else time), hazards_between(np.arange(count + 1))
        test = lk.el_test(data, hazards.at_most(hazards(lk.nelson_aalen(data)) * np.exp(-(events**-0.5))))
        degrees = np.arange(1, count + 1)
        expected = chi2.sf(test.statistic, stretch * degrees) @ binom.pmf(degrees, count, 0.5)
        assert_allclose(test.pvalue, expected, rtol=0.03)

    def test_a_bound_at_every_event_keeps_the_size(self, monkeypatch):
        monkeypatch.setattr(chi_bar, "POINTS", 2**6)

        def rejects(seed):
            data = lk.censored(*draw(30, seed))
            edges = np.append(0, data.event_times)
            return lk.el_test(data, hazards_between(edges).at_most(np.diff(edges))).pvalue < 0.05

        assert np.mean(list(map(rejects, range(150)))) < 0.1  # the limit alone gives about 0.4

    def test_ceilings_before_the_first_event_keep_the_size(self, monkeypatch):
        monkeypatch.setattr(chi_bar, "POINTS", 2**6)
        times = np.linspace(0.02, 0.4, 10)
        ceilings = lk.survival_at(times).at_most(np.exp(-times))
        assert np.mean([lk.el_test(lk.censored(*draw(30, seed)), ceilings).pvalue < 0.05 for seed in range(50)]) < 0.1

    def test_traced_and_bootstrap_calls_have_the_same_allowance(self):
        times = DATA.event_times[:7]

        def pvalue(floors, **options):
            return lk.el_test(DATA, lk.survival_at(times).at_least(floors), support="events", **options).pvalue

        floors = lk.kaplan_meier(DATA).survival(times) ** 0.3
        assert_allclose(jax.jit(pvalue)(floors), pvalue(floors), rtol=1e-3)
        assert pvalue(floors, calibration=lk.bootstrap(jax.random.key(0), 19)) >= pvalue(floors)


def integral(kind, times, row):
    """The functional of that `kind` whose integrand is `row` at `times`."""

    def g(t):
        return row[np.searchsorted(times, t).clip(max=len(times) - 1)]

    if kind == "mean":
        return lk.mean(g, leftover="last")
    return lk.hazard_integral(g) if kind == "hazard" else lk.log_survival_integral(g)


class TestTransformations:
    TIMES = np.array([0.3, 0.6, 1.0])

    def run(self, floors, data=DATA):
        return lk.el_test(data, lk.survival_at(self.TIMES).at_least(floors), AREA.at_most(0.85))

    def test_a_batch_of_hypotheses_agrees_with_plain_calls(self):
        floors = np.array([[0.1, 0.1, 0.1], [0.9, 0.1, 0.6], [0.9, 0.8, -np.inf], [0.99, 0.99, 0.9]])
        batch = jax.jit(jax.vmap(self.run))(floors)
        assert batch.feasible.tolist() == [True, True, True, False]
        for member, test in enumerate(map(self.run, floors)):
            assert_allclose([batch.statistic[member], batch.pvalue[member]], [test.statistic, test.pvalue])
            assert_allclose(batch.fit.multipliers[member], test.fit.multipliers, rtol=1e-7)

    def test_derivatives_in_the_bounds(self):
        def results(floors):
            test = self.run(floors)
            return test.statistic, test.pvalue

        floors = np.array([0.9, 0.1, 0.6])
        of_statistic, of_pvalue = jax.jit(jax.jacrev(results))(floors)
        assert_allclose(of_statistic, 2 * self.run(floors).fit.multipliers[:3], rtol=1e-7)
        differences = [results(floors + step)[1] - results(floors - step)[1] for step in 1e-6 * np.eye(3)]
        assert_allclose(of_pvalue, np.array(differences) / 2e-6, rtol=1e-6)


class TestTail:
    @pytest.mark.parametrize("correlation", [-0.999999, -0.5, 0, 0.8, 0.999999])
    def test_two_bounds_have_a_closed_form(self, correlation):
        both = np.arccos(correlation) / (2 * np.pi)
        covariance = np.array([[1, -correlation], [-correlation, 1]]) * np.outer([1e-9, 1e12], [1e-9, 1e12])
        expected = mixture(5.0, np.array([0.5 - both, 0.5, both]))
        assert_allclose(inequality_tail(5.0, covariance, np.array([1, -1])), expected, rtol=1e-9)

    @pytest.mark.parametrize("count", range(1, 7))
    @pytest.mark.parametrize("statistic", [0.5, 8.0, 200.0])
    def test_up_to_six_bounds_are_exact(self, count, statistic):
        rows, weights = ordered_means(count)
        assert_allclose(tail_of_rows(statistic, rows, [1] * count), mixture(statistic, weights), rtol=1e-11)

    @pytest.mark.parametrize(("statistic", "tolerance"), [(20.0, 0.02), (70.0, 0.15)])
    def test_many_bounds_are_close(self, statistic, tolerance):
        for rows, weights in ordered_means(12), (np.eye(20), binom.pmf(range(21), 20, 0.5)):
            assert_allclose(tail_of_rows(statistic, rows, [1] * len(rows)), mixture(statistic, weights), rtol=tolerance)

    @pytest.mark.parametrize(
        ("rows", "signs", "weights"),
        [
            pytest.param([[1, 0], [3, 0]], [1, 1], [0.5, 0.5], id="repeated"),
            pytest.param([[1, 0], [1, 0]], [1, -1], [0, 1], id="range"),
            pytest.param([[1, 0], [0, 0]], [1, 0], [0.5, 0.5], id="constant"),
            pytest.param([[0, 0]], [1], [1], id="only constant"),
            pytest.param([[1, 0], [1, 1], [0, 1]], [1, 1, 1], [0.25, 0.5, 0.25], id="implied"),
            pytest.param([[1, 0], [1, 1], [0, 1]], [1, -1, 1], [0, 0, 1], id="triangle"),
            pytest.param([[1, 0], [2, 0], [1, 1]], [0, 0, 0], [0, 0, 1], id="equalities"),
            pytest.param([[1, 0], [2, 0], [1, 1]], [0, 1, -1], [0, 0.5, 0.5], id="equality and bounds"),
        ],
    )
    def test_singular_covariances(self, rows, signs, weights):
        assert_allclose(tail_of_rows(3.0, rows, signs), mixture(3.0, np.array(weights)))

    def test_a_cone_with_more_edges_than_dimensions(self):
        # Over a square: neighbouring edges are 60° apart, and neighbouring faces' normals have the cosine 1/3.
        rows = [[1, 0, 1], [0, 1, 1], [-1, 0, 1], [0, -1, 1]]
        faces, edges = 1 / 3, np.arccos(1 / 3) / np.pi
        expected = mixture(6.0, np.array([0.5 - faces, edges, faces, 0.5 - edges]))
        assert_allclose(tail_of_rows(6.0, rows, [1] * 4), expected, rtol=0.01)

    def test_the_ends_of_the_range(self):
        def tail(statistic, covariance):
            return inequality_tail(statistic, covariance, np.array([1, 0]))

        statistics, expected = np.array([0, np.inf, np.nan]), [1, 0, np.nan]
        assert_allclose([tail(statistic, np.eye(2)) for statistic in statistics], expected)
        assert_allclose(jax.jit(jax.vmap(tail, (0, None)))(statistics, np.eye(2)), expected)
        assert jax.grad(tail)(0.0, np.eye(2)) == 0
        assert np.isnan(tail(1.0, np.full((2, 2), np.nan)))

    def test_the_size_is_near_its_level_when_every_bound_binds(self):
        times = np.array([0.3, 0.6, 1.0])
        truth = lk.survival_at(times).at_least(np.exp(-times))
        rejected = [lk.el_test(lk.censored(*draw(100, seed)), truth).pvalue < 0.05 for seed in range(1000)]
        assert 0.03 < np.mean(rejected) < 0.07
