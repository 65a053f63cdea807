import io
import sys

import numpy as np
import pandas as pd
import pytest

import likelihoods as lk
from likelihoods.cli import main

rng = np.random.default_rng(0)
ROWS = pd.DataFrame({"time": np.arange(1, 25), "event": [1, 1, 0] * 8, "x": rng.normal(size=24).round(2)})
ROWS = ROWS.assign(a=[1, 2] * 12, b=list("ffmm") * 6, why=[1, 2, 0, 1, 1, 0] * 4, w=2.5, since=ROWS.time // 4)


@pytest.fixture
def path(saved):
    return saved(ROWS.to_csv(index=False))


def test_repeated_strata_and_groups_are_crossed(path, record):
    fit = lk.cox(lk.from_frame(ROWS), ROWS.x, strata=list(zip(ROWS.a, ROWS.b, strict=True)))
    (found,) = record("cox", path, "--covariates x --strata a --strata b")["coefficients"]
    assert found["coef"] == pytest.approx(fit.coef[0])
    groups = record("interval", path, "--group a --group b")["groups"]
    assert [each["group"] for each in groups] == ["1, f", "2, f", "1, m", "2, m"]
    assert [each["last_time"] for each in groups] == [21, 22, 23, 24]


def test_combinations_that_would_share_a_label_are_refused(saved, refusal):
    path = saved('time,event,a,b\n1,1,"x, y",z\n2,1,x,"y, z"\n')
    assert "line 2, column 'a': 'x, y' has a comma" in refusal("interval", path, "--group a --group b")


@pytest.mark.parametrize(
    ("command", "option"),
    [("cox", "--cluster a"), ("cox", "--ties efron"), ("fit", "--weights w"), ("fit", "--tau 2"), ("fit", "--cause a"),
     ("compare", "--reference 1"), ("compare", "--seed 1"), ("interval", "--level 0.95"), ("test", "--time x")],
)  # fmt: skip
def test_an_option_with_one_value_is_refused_if_repeated(path, capsys, command, option):
    with pytest.raises(SystemExit, match="2"):
        main([command, str(path), *option.split() * 2])
    assert f"{option.split()[0]}: is repeated" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "options", "counts", "subjects"),
    [
        ("interval", "", "24 subjects, 16 events", 24),
        ("interval", "--given-survival-past 3", "21 subjects, 14 events", 21),
        ("interval", "--weights w", "24 rows of total weight 60, 40 weighted events", 60),
        ("interval", "--entry since", "24 rows, 16 events", None),
        ("interval", "--cause why", "24 subjects, 16 events (12 of cause 1, 4 of cause 2)", 24),
        ("cox", "--covariates x --cause why --of-cause 2", "24 subjects, 4 events of cause 2", 24),
        ("cox", "--covariates x --cluster a", "24 rows, 16 events", None),
    ],
)
def test_headings_say_what_they_count(path, report, record, command, options, counts, subjects):
    assert f"All rows: {counts}, followed to time 24" in report(command, path, options)
    assert record(command, path, options)["groups"][0]["subjects"] == subjects


@pytest.mark.parametrize(("encoding", "label"), [("ascii", r"\xe9\u03b1"), ("cp1252", r"é\u03b1"), ("utf-8", "éα")])
def test_output_in_any_encoding(saved, monkeypatch, encoding, label):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), encoding))
    assert main(["interval", str(saved("time,event,arm\n1,1,éα\n2,1,éα\n")), "--group", "arm"]) == 0
    assert f"Group {label}: 2 subjects" in written.getvalue().decode(encoding)
