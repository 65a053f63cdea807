import jax
import numpy as np
import pytest

import likelihoods as lk
from likelihoods.cli import main
from likelihoods.plots.at_risk import _count
from tests.samples import LEUKEMIA, leukemia

CAUSES = "time,why,arm\n1,1,a\n2,0,a\n3,2,a\n4,1,a\n1,2,b\n2,1,b\n3,1,b\n5,0,b\n"
INTERVALS = "from,to,arm\n,1,a\n2,2,a\n2,4,a\n5,,a\n1,1,b\n3,3,b\n3,6,b\n7,,b\n"
PATIENTS = (
    "time,event,Age,sex,site\n1,1,70,m,x\n2,1,51,f,y\n3,0,62,m,x\n4,1,66,f,x\n5,1,40,m,y\n6,1,58,f,y\n7,0,45,m,x\n"
)


def ends(interval):
    interval = interval if isinstance(interval, dict) else vars(interval)
    return [float(interval[end]) for end in ("estimate", "low", "high")]


def test_intervals(record):
    treated, placebo = record("interval", LEUKEMIA, "--group group --restricted-mean 20 --median --level 0.9")["groups"]
    mean, median = placebo["intervals"]
    assert ends(mean) == pytest.approx(ends(lk.el_interval(leukemia(2), lk.restricted_mean(20), 0.9)))
    assert (median["quantity"], median["estimate"]) == ("median", 8)
    assert treated["intervals"][1]["high"] is None


def test_compare_sets_each_group_against_the_reference(record):
    found = record("compare", LEUKEMIA, "--group group --reference 2 --survival 10 --seed 7")
    samples, (quantity,) = [leukemia(1), leukemia(2)], found["quantities"]
    assert found["tests"]["logrank"]["statistic"] == pytest.approx(16.793, abs=1e-3)
    assert found["tests"]["el_supremum"]["pvalue"] == lk.el_supremum_test(samples, key=jax.random.key(7)).pvalue
    (contrast,) = quantity["contrasts"]
    assert contrast["difference"]["estimate"] == pytest.approx(18 / 21 * 16 / 17 * 14 / 15 - 8 / 21)
    assert ends(contrast["ratio"]) == pytest.approx(ends(lk.el_interval(samples, lk.ratio(lk.survival_at(10)))))


def test_curves_that_do_not_overlap_still_have_a_log_rank_test(saved, report):
    text = report("compare", saved("time,arm\n1,a\n2,a\n3+,a\n4,b\n5,b\n6+,b\n"), "--group arm")
    assert "curves, log-rank" in text
    assert "overlap: EL integral, EL supremum" in text


def test_cox_on_the_leukemia_trial(record):
    (placebo,) = record("cox", LEUKEMIA, "--categorical group")["coefficients"]
    assert [placebo["coef"], placebo["standard_error"]] == pytest.approx([1.5721, 0.4124], abs=1e-4)
    assert np.log([placebo["low"], placebo["high"]]) == pytest.approx([0.795, 2.431], abs=1e-3)


def test_cox_takes_numbers_words_and_clusters(saved, record):
    path = saved(PATIENTS)
    found, rows = record("cox", path, "--covariates age sex --strata site --robust"), lk.read_table(path)
    fit = lk.cox(lk.read(path), rows[["Age", "sex"]], strata=rows["site"], robust=True)
    assert {each["name"]: each["standard_error"] for each in found["coefficients"]} == pytest.approx(
        dict(zip(fit.names, fit.standard_error, strict=True))
    )


def test_the_posterior_mean_without_censoring_is_a_weighted_average(saved, record):
    options = "--all-events --at 2 --prior-mean 2 --concentration 3 --restricted-mean 2"
    (group,) = record("posterior", saved("time\n1\n3\n"), options)["groups"]
    assert group["survival"][0]["mean"] == pytest.approx((3 / np.e + 1) / 5)
    assert group["quantities"][0]["mean"] == pytest.approx((3 * 2 * (1 - 1 / np.e) + 1 + 2) / 5, abs=0.02)


def test_the_default_prior_has_the_time_at_risk_per_event(saved, record):
    found = record("posterior", saved("time,in\n4,1\n6+,0\n9,5\n"), "--entry in --given-survival-past 2 --at 2")
    assert found["prior"]["mean"] == (2 + 4 + 4) / 2
    assert found["groups"][0]["survival"][0]["mean"] == 1


def test_competing_risks(saved, record):
    path = saved(CAUSES)
    first, _ = record("fit", path, "--cause why --group arm --at 4")["groups"]
    assert [(each["cause"], each["estimate"]) for each in first["incidence"]] == [(1, 0.625), (2, 0.375)]
    (quantity,) = record("compare", path, "--cause why --group arm --incidence 3 1")["quantities"]
    assert quantity["contrasts"][0]["difference"]["estimate"] == pytest.approx(0.5 - 0.25)
    (arm,) = record("cox", path, "--cause why --of-cause 2 --covariates arm")["coefficients"]
    assert arm["coef"] == pytest.approx(lk.cox(lk.read(path, cause="why").one_cause(2), [0] * 4 + [1] * 4).coef[0])


def test_interval_censoring(saved, record, report):
    path, options = saved(INTERVALS), "--left from --right to --group arm"
    first, _ = record("fit", path, f"{options} --at 3")["groups"]
    assert first["survival_bounds"] == [pytest.approx({"time": 3, "least": 0.25, "greatest": 0.5})]
    text = report("fit", path, options)
    assert "Turnbull" in text
    assert "use `likelihoods interval`" not in text
    assert "survival at 2" in report("compare", path, f"{options} --survival 2")


@pytest.mark.parametrize(
    ("command", "content", "options", "message"),
    [
        ("compare", PATIENTS, "", "only one group"),
        ("compare", PATIENTS, "--group sex --reference w", "only 'm', 'f'"),
        ("interval", PATIENTS, "--incidence 3 1", "with --cause"),
        ("cox", PATIENTS, "", "--covariates"),
        ("cox", PATIENTS, "--covariates weight", "there is no column 'weight'"),
        ("cox", PATIENTS.replace("51", "5l"), "--covariates age", "line 3, column 'Age': '5l' is not a number"),
        ("cox", PATIENTS.replace("2,1,51,f", "2,1,51,NA"), "--covariates sex", "line 3, column 'sex': 'NA' marks"),
        ("cox", CAUSES, "--cause why --covariates arm", "--of-cause"),
        ("cox", PATIENTS.replace("51,f", "51,M"), "--categorical sex", "'M' is another spelling of 'm'"),
        ("cox", PATIENTS.replace("f,y", "f,X"), "--covariates age --strata site", "'X' is another spelling of 'x'"),
        ("posterior", "time\n1+\n", "", "give --prior-mean"),
        ("fit", "time,why,in\n1,1,0\n3,2,2\n", "--cause why --entry in", "--given-survival-past 1"),
    ],
)
def test_refusals(saved, refusal, command, content, options, message):
    assert message in refusal(command, saved(content), options)


@pytest.mark.parametrize(
    "arguments",
    [
        "fit --group arm --cause why",
        "test --group arm --restricted-mean 3 1.2",
        "interval --group arm --restricted-mean 3",
        "compare --group arm",
        "cox --covariates arm",
        "posterior --group arm",
    ],
)
def test_plots_keep_labels_as_text(saved, report, tmp_path, arguments):
    label = r"z$\oops$"  # as a formula, this would raise
    path = saved(CAUSES.replace(",b", f",{label}"))
    command, options = arguments.split(" ", 1)
    events = "" if "--cause" in options else "--all-events"
    report(command, path, f"{options} {events} --plot {tmp_path / 'plot.svg'}")
    assert "oops" in (tmp_path / "plot.svg").read_text()


def test_a_plot_that_cannot_be_saved_is_named(tmp_path, capsys):
    assert main(["interval", str(LEUKEMIA), "--plot", str(tmp_path / "absent" / "plot.png")]) == 2
    assert "plot.png: No such file" in capsys.readouterr().err


LATE = "time,in\n810,800\n820,800\n830,805\n840,805\n850+,805\n"


@pytest.mark.parametrize(("options", "start"), [("", 800), ("--given-survival-past 815", 815)])
def test_the_default_prior_and_times_start_with_follow_up(saved, record, report, options, start):
    path, options = saved(LATE), f"--entry in {options}"
    (group,) = record("posterior", path, f"{options} --median")["groups"]
    assert 815 < group["quantities"][0]["mean"] < 860
    assert f"The prior starts at time {start}" in report("posterior", path, options)
    for each in (group, *record("fit", path, options)["groups"]):
        assert start < each["survival"][0]["time"] < each["survival"][-1]["time"] <= 850


def test_compare_refuses_groups_that_start_apart(saved, report, refusal):
    rows = "time,in,arm\n1,0,a\n2,0,a\n4,0,a\n6,0,a\n9+,0,a\n5,3,b\n7,3,b\n9+,3,b\n"
    assert "with --given-survival-past 3 or later" in refusal("compare", saved(rows), "--group arm --entry in")
    assert "a minus b" in report("compare", saved(rows), "--group arm --entry in --given-survival-past 3 --reference b")


def test_compare_counts_the_events_while_a_group_has_nobody_at_risk(saved, report):
    rows = "time,in,arm\n1,0,a\n2,0,a\n4,0,a\n6,0,a\n9+,0,a\n0.5+,0,b\n5,3,b\n7,3,b\n9+,3,b\n"
    assert "a group had almost nobody at risk: 2." in report("compare", saved(rows), "--group arm --entry in")


def test_compare_takes_a_group_with_no_events(saved, record):
    path, options = saved("time,n,arm\n9+,5,a\n1,10,b\n9+,90,b\n"), "--group arm --weights n --survival 5"
    assert record("compare", path, options)["quantities"][0]["equal"]["pvalue"] == pytest.approx(0.311, abs=1e-3)
    assert not record("compare", path, f"{options} --support events")["quantities"][0]["equal"]["feasible"]


@pytest.mark.parametrize(("command", "options"), [("test", "--survival 5 0.9"), ("interval", "--survival 5")])
def test_the_support_reaches_tests_and_intervals(record, command, options):
    (default, _), (anywhere, _), (events, _) = (
        record(command, LEUKEMIA, f"--group group {options} {support}")["groups"]
        for support in ("", "--support anywhere", "--support events")
    )
    assert default == anywhere != events


def test_a_mean_that_the_events_cannot_move_is_refused_in_the_options_words(saved, refusal):
    assert refusal("interval", saved("time,event\n3,1\n"), "--mean").endswith(
        "ask for --restricted-mean; --support events accepts that"
    )


def test_millions_at_risk_are_shortened():
    assert list(map(_count, [12_345, 1_234_567, 123_456_789, 2e9])) == ["12,345", "1.2M", "123M", "2.0B"]


def test_a_ratio_that_is_not_defined_does_not_hide_the_difference(record, report):
    options = "--group group --reference 2 --survival 23"
    (contrast,) = record("compare", LEUKEMIA, options)["quantities"][0]["contrasts"]
    assert contrast["ratio"] is None
    assert contrast["difference"]["estimate"] == pytest.approx(lk.kaplan_meier(leukemia(1)).survival(23))
    assert "the ratio of the survival at 23" in report("compare", LEUKEMIA, options)


@pytest.mark.parametrize(
    ("command", "options", "remedy"),
    [
        ("interval", "--time right --cause cause --cumulative-hazard 3", "ask for --incidence"),
        ("interval", "--left left --right right --cumulative-hazard 3", "such as --survival"),
        ("interval", "--left left --right right --plot {}/profile.png", "leave out --plot"),
        ("compare", "--left left --right right --group cause --median", "such as --survival"),
    ],
)
def test_a_scheme_that_a_job_does_not_take_gets_a_remedy_in_options(saved, refusal, tmp_path, command, options, remedy):
    path = saved("left,right,cause\n1,2,1\n2,4,2\n3,3,2\n4,4,1\n5,5,1\n")
    assert remedy in refusal(command, path, options.format(tmp_path))
