import os
import re
import shlex
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pytest
from scipy.stats import chi2

import likelihoods as lk
from likelihoods.cli import COMMANDS, main
from likelihoods.cli.study import round_times
from tests.samples import LEUKEMIA, leukemia

FOUR_EVENTS = "time,event\n1,1\n2,1\n3,1\n4,1\n"


def ends(interval):
    return [interval["estimate"], interval["low"], interval["high"]]


def test_fit_gives_the_hand_worked_maxima(saved, record):
    (group,) = record("fit", saved("time\n1\n2+\n3\n4+\n"))["groups"]
    product = np.log(1 / 4 * 3 / 4 * 3 / 8 * 3 / 8)
    expected = {"f": product, "poisson": np.log(1 / 4 * 1 / 2) - 2, "binomial": product}
    assert {form: fit["log_likelihood"] for form, fit in group["forms"].items()} == pytest.approx(expected)


def test_fit_on_the_leukemia_trial(record):
    treated, placebo = record("fit", LEUKEMIA, "--group group")["groups"]
    assert (treated["events"], placebo["events"]) == (9, 21)
    assert treated["survival"][1]["estimate"] == pytest.approx(18 / 21 * 16 / 17 * 14 / 15)
    assert placebo["restricted_mean"]["estimate"] == pytest.approx(182 / 21)
    for group in (treated, placebo):
        assert [interval["time"] for interval in group["survival"]] == [5, 10, 15, 20]
        assert group["restricted_mean"]["tau"] == 23
        for maximum in group["forms"].values():
            assert maximum["optimiser_distance"] < 1e-8
            assert maximum["gradient_residual"] < 1e-10


def test_fit_takes_times_a_horizon_and_a_level(record):
    treated, _ = record("fit", LEUKEMIA, "--group group --at 12 --tau 20 --level 0.8")["groups"]
    for found, functional in [
        (*treated["survival"], lk.survival_at(12)),
        (treated["restricted_mean"], lk.restricted_mean(20)),
    ]:
        assert ends(found) == pytest.approx(ends(vars(lk.el_interval(leukemia(1), functional, 0.8))))


def test_fit_report(report):
    words = " ".join(report("fit", LEUKEMIA, "--group group --at 10 40").split())
    assert "Group 1: 21 subjects, 9 events, followed to time 35" in words
    assert "survival at 10 0.753" in words
    assert "survival at 40 - - -" in words
    assert "past the end of follow-up" in words


@pytest.mark.parametrize(("rows", "survival"), [("2,0\n3,0\n", 1), ("3,0\n", 1), ("3,1\n", 0)])
def test_fit_with_no_events_or_one_row(saved, record, rows, survival):
    path = saved(f"time,event\n{rows}")
    (group,) = record("fit", path, "--support events")["groups"]
    assert group["forms"]["f"]["log_likelihood"] == 0
    assert ends(group["survival"][-1]) == [survival] * 3
    assert ends(group["restricted_mean"]) == [3] * 3
    (group,) = record("fit", path)["groups"]
    assert all(each["low"] < each["high"] for each in [*group["survival"], group["restricted_mean"]])


@pytest.mark.parametrize("horizon", [3e-7, 0.3, 1, 5.9, 6, 14.99, 15, 29.9, 1000, 1826])
def test_default_times_lie_within_follow_up(horizon):
    times = round_times(horizon)
    assert 3 <= len(times) <= 7
    assert horizon / 2 < times[-1] <= horizon


def test_a_survival_hypothesis_without_censoring_is_a_binomial_test(saved, record):
    (group,) = record("test", saved(FOUR_EVENTS), "--survival 2 0.25")["groups"]
    statistic = 2 * np.log(0.5**4 / (0.25**2 * 0.75**2))
    assert (group["statistic"], group["df"]) == (pytest.approx(statistic), 1)
    assert group["pvalue"] == pytest.approx(chi2.sf(statistic, 1))


@pytest.mark.parametrize(
    ("options", "constraints", "form"),
    [
        ("--mean 15 --leftover last", [lk.mean(leftover="last").equals(15)], None),
        ("--restricted-mean 20 12", [lk.restricted_mean(20).equals(12)], None),
        ("--cumulative-hazard 10 0.5", [lk.cumulative_hazard_at(10).equals(0.5)], None),
        ("--survival 10 0.5 --form poisson", [lk.survival_at(10).equals(0.5)], "poisson"),
        (
            "--survival 10 0.6 --survival 20 0.3",
            [lk.survival_at(10).equals(0.6), lk.survival_at(20).equals(0.3)],
            None,
        ),
    ],
)
def test_hypotheses_are_tested_jointly_in_each_group(record, options, constraints, form):
    groups = record("test", LEUKEMIA, f"--group group {options}")["groups"]
    expected = [lk.el_test(leukemia(group), *constraints, form=form).statistic for group in (1, 2)]
    assert [group["statistic"] for group in groups] == pytest.approx(expected)
    assert [group["df"] for group in groups] == [len(constraints)] * 2


def test_weights_count_as_repeated_rows(saved, record):
    (weighted,) = record("test", saved("time,n\n1,2\n2+,1\n4,1\n"), "--weights n --mean 2")["groups"]
    (repeated,) = record("test", saved("time\n1\n1\n2+\n4\n"), "--mean 2")["groups"]
    assert weighted == pytest.approx(repeated | {"rows": 3})


def test_an_impossible_hypothesis_is_an_answer(saved, record, report):
    path = saved(FOUR_EVENTS)
    (group,) = record("test", path, "--mean 9")["groups"]
    assert (group["statistic"], group["pvalue"], group["feasible"]) == (None, 0, False)
    assert report("test", path, "--mean 9").split()[-3:] == ["inf", "1", "0"]


@pytest.mark.parametrize(
    ("options", "phrases"),
    [
        ("", ["give a hypothesis", "--survival"]),
        ("--group group --mean 15", ["group '1'", "--restricted-mean", "--leftover last"]),
        ("--survival 40 0.2", ["35"]),
        ("--survival 10 0.5 --cumulative-hazard 20 1", ["--form"]),
    ],
)
def test_remedies_are_worded_for_the_command_line(refusal, options, phrases):
    message = refusal("test", LEUKEMIA, options)
    assert [phrase for phrase in phrases if phrase not in message] == []
    assert "`" not in message


def test_labels_stay_text(saved, record, report):
    label = "007 {0} %s\x1b[2J\nGroup 2"
    path = saved(f'time,event,arm\n1,1,"{label}"\n3,1,"{label}"\n')
    assert record("test", path, "--group arm --mean 2")["groups"][0]["group"] == label
    assert f"Group {repr(label)[1:-1]}: 2 subjects" in report("test", path, "--group arm --mean 2")


@pytest.mark.parametrize(
    ("arguments", "status", "phrase"),
    [
        ("fit --help", 0, "--tau"),
        ("test --help", 0, "--restricted-mean TAU VALUE"),
        ("fit data.csv --level 95", 2, "write 95% as 0.95"),
        *((f"{name} --help", 0, command.EXAMPLE) for name, command in COMMANDS.items()),
        ("fit data.csv --plot data.csv", 2, "must end in one of .png"),
        ("compare data.csv --seed -1", 2, "is not between 0 and"),
        ("posterior data.csv --concentration 0", 2, "is not positive"),
        ("test data.csv --mean nan", 2, "not a finite number"),
    ],
)
def test_help_and_bad_options(capsys, arguments, status, phrase):
    with pytest.raises(SystemExit) as stop:
        main(arguments.split())
    assert stop.value.code == status
    assert phrase in "".join(capsys.readouterr())


def test_a_closed_pipe_is_no_error(monkeypatch):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert main(["test", str(LEUKEMIA), "--survival", "10", "0.5"]) == 0


def test_the_package_runs_as_a_program():
    printed = subprocess.check_output([sys.executable, "-m", "likelihoods", "--version"], text=True)
    assert printed == f"likelihoods {version('likelihoods')}\n"


def test_a_negative_number_with_an_exponent_is_a_value(saved, record):
    (group,) = record("test", saved("time\n-3\n-1\n"), "--all-events --mean -2e0")["groups"]
    assert group["statistic"] == pytest.approx(0)


ROOT = LEUKEMIA.parents[1]
IN_MANUAL = re.findall(r"^(?:\$ )?(likelihoods \w+ examples/.*)", (ROOT / "docs/command-line.md").read_text(), re.M)


@pytest.mark.parametrize("line", sorted({*IN_MANUAL, *(command.EXAMPLE for command in COMMANDS.values())}))
def test_the_examples_in_the_manual_and_the_help_run(line, tmp_path, monkeypatch, capsys):
    _, command, path, *options = shlex.split(line)
    monkeypatch.chdir(tmp_path)
    assert main([command, str(ROOT / path), *options]) == 0
    assert "nan" not in capsys.readouterr().out.split()


def test_light_commands_compile_nothing_and_import_no_more_than_they_need():
    script = f"""
import sys, jax
from likelihoods.cli import main
jax.config.update("jax_log_compiles", True)
for command in ["test --survival 10 0.5", "interval", "compare", "posterior"]:
    assert main([*command.split(), "--group", "group", "--time", "time", {str(LEUKEMIA)!r}]) == 0
assert main(["cox", {str(LEUKEMIA)!r}, "--covariates", "group"]) == 0
assert not {{"matplotlib", "pandas", "openpyxl", "jaxopt"}} & set(sys.modules)
"""
    assert (
        "Compiling"
        not in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr
    )
