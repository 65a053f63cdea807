import pytest
from numpy.testing import assert_array_equal

import likelihoods as lk


@pytest.mark.parametrize(
    "text", ["3+, 6, 2.2", "3+,6,2.2", "3+ 6 2.2", "3+; 6; 2.2;", " 3 +\n6\t2.2\n", "3.+, +6, 22e-1,"]
)
def test_separators_and_spellings(text):
    data = lk.parse(text)
    assert_array_equal([data.time, data.event], [[3, 6, 2.2], [0, 1, 1]])


def test_signs_and_exponents_are_not_censoring_marks():
    data = lk.parse("-1+, 1e+2, 1e+2+, .5")
    assert_array_equal([data.time, data.event], [[-1, 100, 100, 0.5], [0, 1, 0, 1]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("1, , 2", "missing in row 1"),
        ("1, 2++", r"'2\+\+' in row 1"),
        ("1, 2-", "'2-' in row 1"),
        ("1, nan", "'nan' in row 1"),
        ("1e999", "finite"),
        ("2,5; 3,1+", "ambiguous"),
        ("1,200+, 950", "ambiguous"),
        (["1", "2+"], "must be a string"),
    ],
)
def test_bad_text_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        lk.parse(text)
