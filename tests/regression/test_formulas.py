import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import likelihoods as lk
from likelihoods.regression.covariates import encode
from tests.samples import draw

ROWS = pd.DataFrame({"x": np.random.default_rng(0).normal(1, 2, 40), "k": np.arange(40) % 3, "g": list("aabc") * 10})


@pytest.mark.parametrize(
    "term",
    ["I(x - x.mean())", "I(x / x.max())", "I(x - np.min(x))", "I(x > x.median())", "C(x <= x.median())", "x.rank()",
     "x.cumsum()", "I(x.diff().fillna(0))", "x.clip(upper=x.quantile(0.95))", "x.where(x <= x.quantile(0.99), 0)",
     "C(np.digitize(x, np.quantile(x, [0.3, 0.7])))", "center(x.rank())", "g:I(x / x.std())", "np.gradient(x)",
     "I(k.groupby(k).transform('size'))", "bs(x - x.mean(), df=4)", "I(k - k.mean())", "I(x - x[0])"],
)  # fmt: skip
def test_a_term_that_reads_other_rows_serves_only_the_fitted_table(term):
    columns, encoding = encode(ROWS, f"np.exp(k) + {term}")
    for copy in pickle.loads(pickle.dumps(encoding)), encoding:
        np.testing.assert_allclose(copy(ROWS), columns, atol=1e-12)
        for new in ROWS[:1], ROWS[5:], ROWS[::-1]:
            with pytest.raises(ValueError, match=r"cannot predict.*term (?!np.exp).* depends on the other rows"):
                copy(new)


@pytest.mark.parametrize(
    "formula",
    ["center(x) * g", "scale(x) + I(x**2)", "poly(x, 3)", "bs(x, df=5)", "cr(x, df=3)", "C(x > 1)", "I(x > 1):g",
     "C(g, contr.sum) + x.clip(0, 2)", "C(k.map({0: 'a', 1: 'b', 2: 'b'}))", "I(g == 'a')", "scale(x + 1e9)",
     "C(np.digitize(x, [0, 2]))", "C(np.where(x > 0, 'up', 'down'))", "g + g:np.exp(x)", "bs(x, df=4):C(k)"],
)  # fmt: skip
def test_a_row_by_row_term_gives_new_rows_their_fitted_values(formula):
    columns, encoding = encode(ROWS, formula)
    for rows in slice(3, 4), slice(10, 30):
        np.testing.assert_allclose(encoding(ROWS[rows]), columns[:, rows], atol=1e-12)


def test_a_fit_is_right_even_if_it_cannot_predict():
    data = lk.censored(*draw(40, 0))
    fit = lk.cox(data, ROWS, formula="I(x - x.mean())")
    assert fit.coef == pytest.approx(lk.cox(data, ROWS.x).coef)
    with pytest.raises(ValueError, match="center"):
        fit.curve({"x": 1})


@pytest.mark.parametrize(
    "term",
    ["C(k.map({0: 'a', 1: 'b'}))", "k.map({0: 'a', 1: 'b'})", "C(k.where(k < 2))", "C(np.where(k < 2, g, None))",
     "x:C(np.sqrt(1 - k), contr.sum)", "C(g.where(k < 2))", "C([None if each == 2 else each for each in k])"],
)  # fmt: skip
def test_a_category_that_a_term_leaves_missing_is_refused(term):
    with pytest.raises(ValueError, match="is missing in row 2"):
        encode(ROWS, term)
    encoding = encode(ROWS[ROWS.k < 2], term)[1]
    with pytest.raises(ValueError, match=r"is missing|category that the fit has not"):
        encoding(ROWS[2:3])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, dict])
@pytest.mark.parametrize("word", ["unknown", "<5", "6O", "?", "1_2"])
def test_a_stray_word_does_not_make_numbers_categories(frame, word):
    rows = frame({"age": ["61", "48,5", word, "-1e2"]})
    for formula in None, "age", "I(age)", "Q('age')":
        with pytest.raises(ValueError, match=r"'age' is .* not a number, in row 2"):
            encode(rows, formula)
    assert len(encode(rows, "C(age)")[0]) == 3


def test_labels_may_be_numbers():
    for labels in pd.Categorical(["1", "2", "3a"]), ["1", "2", "3"], ["a", "b", "7"]:
        assert len(encode({"stage": labels})[0]) == 2
    assert len(encode(pl.DataFrame({"stage": ["1", "2", "3a"]}, {"stage": pl.Categorical}))[0]) == 2


def test_a_term_that_is_not_python_is_named():
    with pytest.raises(ValueError, match="formula cannot be read"):
        encode(ROWS, "I(x +* 2)")
