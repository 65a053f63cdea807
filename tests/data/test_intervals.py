import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import likelihoods as lk
from likelihoods.data.columns import RowError
from likelihoods.data.intervals import interval_censored

inf, nan = np.inf, np.nan


def innermost(*ends, **options):
    table = interval_censored(*ends, **options).table
    return list(zip(table.left, table.right, strict=True))


def test_the_table_on_paper():
    data = interval_censored([3, -inf, 4, 1, 6], [inf, 2, 4, 5, inf], weights=[1, 2, 3, 4, 5])
    table = data.table
    assert_array_equal([table.left, table.right], [[1, 4, 6], [2, 4, inf]])
    rows = sorted(zip(table.weights, table.first, table.stop, strict=True))
    assert rows == [(1, 1, 3), (2, 0, 1), (3, 1, 2), (4, 0, 2), (5, 2, 3)]
    assert_array_equal(data.event_times, [2, 4])
    assert_array_equal(data.left, [3, -inf, 4, 1, 6])
    assert (table.last_time, table.open_ended, table.entering) == (6, True, None)
    assert repr(data) == "IntervalData(rows=5, innermost=3)"


@pytest.mark.parametrize("nudge", [0, 1e-12, -1e-12])
def test_intervals_are_open_on_the_left_and_closed_on_the_right(nudge):
    two = 2 + nudge
    assert len(innermost([0, two], [2, 3])) == 2
    assert len(innermost([0, two], [2, two])) == 1
    assert len(innermost([2, two], [2, 3])) == 2
    ((left, right),) = innermost([two], [2])
    assert left == right


def test_an_entry_ends_an_interval():
    assert innermost([0, 3], [4, 5]) == [(3, 4)]
    assert innermost([0, 3], [4, 5], entry=[0, 2]) == [(0, 2), (3, 4)]
    assert_array_equal(interval_censored([0, 3], [4, 5], entry=[0, 2], weights=[2, 3]).table.entering, [2, 3])
    assert innermost([-inf], [4], entry=[1]) == [(1, 4)]


def test_rows_that_have_no_weight_or_say_nothing_leave_no_trace():
    assert innermost([0, 1, -inf], [3, 2, inf], weights=[1, 0, 1]) == [(0, 3)]
    assert innermost([0, 7], [3, inf], entry=[0, 7]) == [(0, 3)]
    assert len(interval_censored([-inf], [inf]).event_times) == 0


@pytest.mark.parametrize(
    ("left", "right", "options", "argument", "words"),
    [
        (3, 2, {}, "left", "above right"),
        (nan, 2, {}, "left", "-inf"),
        (1, None, {}, "right", "inf for a right end"),
        (1, nan, {}, "right", "inf for a right end"),
        (inf, inf, {}, "left", "is inf"),
        (-inf, -inf, {}, "right", "is -inf"),
        (1, 2, {"entry": [0, 1.5]}, "entry", "left end"),
        (2, 2, {"entry": [0, 2]}, "entry", "before"),
        (-inf, 2, {"entry": [0, 2]}, "entry", "before"),
        (1, 2, {"entry": [0, nan]}, "entry", "missing"),
        (1, 2, {"weights": [1, -1]}, "weights", "negative"),
    ],
)
def test_a_bad_row_is_named(left, right, options, argument, words):
    with pytest.raises(RowError, match=words) as caught:
        interval_censored([0, left], [1, right], **options)
    assert (caught.value.argument, caught.value.row) == (argument, 1)


def test_bad_columns_and_the_wrong_verb_are_refused():
    with pytest.raises(ValueError, match="empty"):
        interval_censored([], [])
    with pytest.raises(ValueError, match="right has length 1"):
        interval_censored([0, 1], [2])
    with pytest.raises(ValueError, match=r"interval-censored.*Turnbull"):
        lk.risk_table(interval_censored([0], [1]))


def test_the_data_are_a_private_immutable_pytree():
    left = np.array([0.0, 2.0])
    data = interval_censored(left, [1, inf])
    left[0] = -5
    assert data.left[0] == 0
    with pytest.raises(ValueError, match="read-only"):
        data.table.first[0] = 1
    assert_array_equal(jax.jit(lambda rows: rows.event_times)(data), [1])
    with pytest.raises(ValueError, match="support"):
        jax.jit(lambda ends: interval_censored(ends, ends).event_times)(left)


def test_conditioning_and_resampling():
    data = interval_censored([-inf, 2, 1, 2, 3], [1, 2, inf, 5, inf])
    later = data.given_survival_past(2)
    assert_array_equal(later.weights, [0, 0, 0, 1, 1])
    assert_array_equal(later.entry[3:], [2, 2])
    with pytest.raises(RowError, match=r"row 3.*unknown"):
        data.given_survival_past(4)
    with pytest.raises(ValueError, match="nobody"):
        data.given_survival_past(9)
    assert_array_equal(data.resampled(np.array([0, 3, 0, 0, 2])).event_times, [2])
