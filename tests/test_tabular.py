"""Every result prints as a small table, in text and in HTML, and converts to a data frame."""

import inspect
import time
import typing
from dataclasses import replace
from functools import cache
from xml.etree import ElementTree

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats

import likelihoods as lk
from likelihoods.models.domains import Start
from likelihoods.models.protocol import Model
from likelihoods.tabular import Table, Tabular, table_of

NOT_RESULTS = {
    lk.Maximum,
    lk.Bootstrap,
    lk.Functional,
    lk.Hypothesis,
    lk.Objective,
    lk.Status,
    lk.Subject,
    Model,
    Start,
}
DATA_CLASSES = (lk.CensoredData, lk.CompetingData, lk.IntervalData)

DATA = lk.parse("5, 8, 12+, 9, 14, 20, 17+, 31, 26, 40")
OTHER = lk.parse("1, 2, 4, 5+, 5, 7, 10, 22")
DOSE = {"dose": [0, 1, 0, 0, 2, 1, 2, 1, 2, 2]}


def prior(t):
    return np.exp(-t / 20)


@cache
def examples():
    key = np.zeros(2, np.uint32)
    causes = lk.competing_risks([1, 2, 2, 3, 4], [1, 1, 2, 0, 2])
    intervals = lk.interval_censored([0, 1, 2, 5], [2, 3, 4, np.inf])
    estimate = lk.el_estimate(DATA, lambda t, theta: t - theta, 15.0)
    posterior = lk.dirichlet_posterior(DATA, prior, 1.0)
    cox, interval = lk.cox(DATA, DOSE), lk.el_interval(DATA, lk.mean())
    study = lk.Simulation(stacked(interval), np.zeros(3, int))
    draws, weights = np.arange(8.0), np.full(8, 1 / 8)
    return {
        "data": DATA,
        "wald test": cox.wald_test(),
        "causes": causes,
        "intervals": intervals,
        "curve": lk.kaplan_meier(DATA),
        "curve with causes": lk.aalen_johansen(causes),
        "curve with intervals": lk.maximize(intervals).curve,
        "risk table": lk.risk_table(DATA),
        "sub-survival": lk.empirical_subsurvival(DATA),
        "fit": lk.maximize([DATA, OTHER], lk.difference(lk.mean()).equals(5.0)),
        "test": lk.el_test(DATA, lk.mean().equals(15.0)),
        "interval": interval,
        "wald": lk.wald_interval(DATA, lk.mean()),
        "pointwise": lk.el_pointwise(DATA),
        "band": lk.el_band(DATA, key=key, resamples=100),
        "curve test": lk.el_supremum_test([DATA, OTHER], key=key, resamples=100),
        "log-rank": lk.logrank_test([DATA, OTHER]),
        "estimate": estimate,
        "parameter test": estimate.test(15.0),
        "profile": lk.el_profile(DATA, lk.mean(), [1.0, 15.0, 20.0]),
        "region": lk.el_region(DATA, [lk.mean(), lk.survival_at(10)], vertices=8),
        "stationarity": lk.Stationarity(np.True_, np.float64(1e-16), np.zeros(8), np.float64(-17.5)),
        "posterior": posterior,
        "gamma posterior": lk.gamma_posterior(DATA, prior, 1.0),
        "beta posterior": lk.beta_posterior(DATA, DATA.event_times, 0.1, 1.0),
        "limits": posterior.credible_interval([10, 20]),
        "beta parameters": posterior.beta_parameters(),
        "prior": lk.PriorFit({"concentration": 2.5}, posterior, -30.25, lk.Status.OK),
        "draws": lk.FunctionalDraws(draws, weights, np.float64(0.01)),
        "reweighted": lk.Reweighted(np.c_[draws, draws**2], weights),
        "cox": cox,
        "coefficient test": cox.test(),
        "coefficient intervals": cox.wald_interval(),
        "parametric": lk.parametric(DATA, "weibull", DOSE),
        "failure time": lk.buckley_james(DATA, DOSE),
        "simulation": study,
        "mixed simulation": lk.Simulation({"el": study.results, "pair": np.ones((3, 2))}, np.array([0, 2, 0])),
        "rate": study.coverage(20.0),
    }


def stacked(result):
    """A batch of three, as `vmap` would make it."""
    return jax.tree.map(lambda leaf: np.stack([leaf] * 3), result)


def classes_in(annotation):
    if isinstance(annotation, type) and annotation.__module__.startswith("likelihoods"):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from classes_in(argument)


def test_every_public_result_class_has_an_example():
    found = set()
    for public in (getattr(lk, name) for name in lk.__all__):
        found.update(classes_in(inspect.signature(public).return_annotation if inspect.isfunction(public) else public))
    arguments = (Exception, lk.Functional, lk.Hypothesis, lk.regression.families.Family)
    results = {each for each in found - NOT_RESULTS if not issubclass(each, arguments)}
    assert len(results) >= 30
    assert results - {type(example) for example in examples().values()} == set()


def test_every_result_is_a_small_table_with_a_frame():
    for name, result in examples().items():
        text, frame = repr(result), result.to_frame()
        assert isinstance(result, DATA_CLASSES) != (text == table_of(result).text()), name
        assert len(text.splitlines()) <= 26, name
        assert max(map(len, text.splitlines())) <= 100, name
        assert not any(word in text for word in ["np.", "array(", "nan", "status"][: 4 - ("simulation" in name)]), name
        page = ElementTree.fromstring(result._repr_html_())
        assert len(page.findall("table/tbody/tr")) == len(frame) > 0, name
        assert all(column.isidentifier() for column in frame.columns), name
        assert result.to_frame("polars").to_dict(as_series=False) == frame.to_dict("list"), name


def test_a_batch_has_rows_for_each_member():
    for name, result in examples().items():
        if jax.tree.leaves(result)[0] is not result and not isinstance(result, tuple | lk.Rate):
            frame = stacked(result).to_frame()
            assert set(frame["member"]) == {0, 1, 2}, name
            if not isinstance(result, lk.Fit | lk.Posterior):
                single = result.to_frame()
                assert frame[frame["member"] == 2][single.columns].reset_index(drop=True).equals(single), name


def test_leaves_that_are_not_numbers_still_print():
    def abstract(leaf):
        return jax.ShapeDtypeStruct(np.shape(leaf), float)

    for result in examples().values():
        for change in [lambda _: None, np.shape, abstract, lambda _: "<b>", lambda _: object(), lambda _: 0.0]:
            if isinstance(mapped := jax.tree.map(change, result), Tabular):
                assert repr(mapped)
                assert "<b>" not in mapped._repr_html_()
    assert repr(jax.tree.map(np.shape, examples()["wald"])).startswith("WaldInterval(estimate=(), ")


def test_traced_results_print_their_shapes_and_have_no_frame():
    def look(result):
        assert "traced" in repr(result).lower() or "Tracer" in repr(result)
        assert result._repr_html_().startswith("<pre")
        with pytest.raises(ValueError, match="to_frame does not work under jit"):
            result.to_frame()

    for result in examples().values():
        if jax.tree.leaves(result)[0] is not result:
            jax.eval_shape(look, result)


def test_printing_jax_arrays_compiles_nothing(caplog):
    results = [jax.device_put(examples()[name]) for name in ["curve", "cox", "band", "profile", "posterior"]]
    with jax.log_compiles():
        texts = list(map(repr, results))
    assert "Compiling" not in caplog.text
    assert texts == [repr(examples()[name]) for name in ["curve", "cox", "band", "profile", "posterior"]]


def test_a_status_is_shown_in_words_unless_it_is_ok():
    assert repr(lk.el_test(DATA, lk.mean().equals(100.0))).endswith("Infeasible: no curve meets the hypothesis.")
    batch = replace(stacked(examples()["wald"]), status=np.array([0, 2, 0]))
    assert repr(batch).endswith("UNCONVERGED: 1 of 3")
    assert list(batch.to_frame()["status"]) == ["OK", "UNCONVERGED", "OK"]


def test_cox_columns_are_walds():
    fit = examples()["cox"]
    (row,) = fit.to_frame().itertuples()
    limits = fit.wald_interval("dose")
    assert (row.name, row.coef, row.hazard_ratio) == ("dose", fit.coef[0], fit.hazard_ratio[0])
    assert [row.low, row.high] == pytest.approx(np.exp([limits.low, limits.high]))
    assert row.pvalue == pytest.approx(2 * scipy.stats.norm.sf(abs(row.coef / row.standard_error)))
    assert list(fit.interval().to_frame()["name"]) == ["dose"]


def test_tied_causes_agree_with_the_curve():
    curve = examples()["curve with causes"]
    for row in curve.to_frame().itertuples():
        assert row.survival == curve.survival(row.time)
        assert row.incidence == pytest.approx(curve.incidence(row.time, row.cause))


def test_a_long_table_is_cut_and_its_frame_is_not():
    curve = lk.kaplan_meier(lk.censored(np.arange(1e6)))
    start = time.process_time()
    text = repr(curve)
    assert time.process_time() - start < 0.5
    assert len(text.splitlines()) == 14
    assert "(1,000,000 rows)" in text
    np.testing.assert_array_equal(curve.to_frame()["mass"], curve.mass)


def test_names_stay_text():
    name = "<b>&\x1b[2J\n\u202e"
    fit = lk.cox(DATA, {name: DOSE["dose"]})
    assert all(line.isprintable() for line in repr(fit).split("\n"))
    assert ElementTree.fromstring(fit._repr_html_()).find("table/tbody/tr/td").text == r"<b>&\x1b[2J\n\u202e"
    assert fit.to_frame()["name"][0] == name


@pytest.mark.parametrize(
    ("name", "values", "cells"),
    [
        ("x", [21.0, 3.0], ["21", "3"]),
        ("x", [0.5, 0.25, -0.0], ["0.50", "0.25", "0.00"]),
        ("x", [0.123456, 1e-9, np.inf, None], ["0.1235", "1e-09", "inf"]),
        ("x", [2020.25, 2020.5], ["2020", "2020"]),
        ("time", [2020.25, 2020.5], ["2020.2", "2020.5"]),
        ("x", np.asarray(jnp.array([0.1], jnp.float32)), ["0.1"]),
    ],
)
def test_numbers_are_short(name, values, cells):
    assert Table("", {name: values}).text().split() == [name, *cells]


def test_a_result_with_no_rows_prints():
    assert repr(lk.kaplan_meier(lk.parse("1+, 2+"))).endswith("(0 rows)")


def test_credible_limits_are_still_a_pair():
    low, high = limits = examples()["limits"]
    assert limits.low is low
    assert limits.high is high
    assert type(jax.tree.map(np.round, limits)) is lk.CredibleLimits
