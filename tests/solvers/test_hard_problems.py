from dataclasses import replace

import numpy as np
import pytest

import likelihoods as lk
from tests import hard_problems, sparse_problems


@pytest.mark.parametrize("first", range(0, 1000, 100))
def test_hard_problems_pass_the_judge(first):
    assert {seed: fault for seed in range(first, first + 100) if (fault := hard_problems.run(seed)[1])} == {}


def test_hard_problems_with_delayed_entry_pass_the_judge():
    assert {seed: fault for seed in range(200) if (fault := hard_problems.run(seed, delayed=True)[1])} == {}


def test_the_judge_rejects_a_feasible_curve_that_is_not_the_maximum():
    problems = map(hard_problems.problem, range(100))
    problem = next(p for p in problems if p.place == "inside" and p.likelihood.kind == "mean" and p.rows.shape[1] > 20)
    form, time = problem.likelihood.form, problem.data.event_times[9]
    test = lk.el_test(problem.data, problem.constraints(), form=form)
    nudge = lk.survival_at(time).equals(test.fit.curve.survival(time) * (1 - 1e-4))
    assert (
        hard_problems.fault(problem, lk.el_test(problem.data, problem.constraints(), nudge, form=form)) == "not optimal"
    )
    assert hard_problems.fault(problem, replace(test, statistic=test.statistic + 1e-3)) == "wrong statistic"


@pytest.mark.parametrize("first", range(0, 1000, 250))
def test_hard_problems_over_every_distribution_pass_the_judge(first):
    seeds = range(first, first + 250)
    assert {seed: fault for seed in seeds if (fault := hard_problems.run(seed, anywhere=True)[1])} == {}


def test_the_judge_of_every_distribution_rejects_the_maximum_on_the_event_times():
    rows = np.array([1.0, 2, 3, 4, 5]), np.array([True, False, False, False, False]), np.ones(5)
    grid = sparse_problems.Grid(rows, np.array([0, 1, 2, 3, 4, 4.5, 5]), "f", "mean")
    problem = sparse_problems.Problem(rows, grid, [(lk.survival_at, 4.5)], np.array([0.2]), "inside")
    assert sparse_problems.fault(problem, problem.test()) is None
    narrow = lk.el_test(lk.censored(*rows[:2]), lk.survival_at(4.5).equals(0.2), support="events")
    assert sparse_problems.fault(problem, narrow) == "not optimal"
