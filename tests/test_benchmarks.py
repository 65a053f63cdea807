"""The benchmark covers the library, and runs. Nothing here depends on a time."""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest

import likelihoods as lk
from benchmarks import device, jobs
from benchmarks.__main__ import main
from benchmarks.measurements import Measurement, Measurements
from benchmarks.report import MARK, write_page
from benchmarks.rows import Rows
from benchmarks.targets import targets


def test_every_public_function_is_in_a_job():
    used = re.findall(r"\blk\.(\w+)", inspect.getsource(jobs) + inspect.getsource(Rows))
    assert {name for name in lk.__all__ if not inspect.isclass(getattr(lk, name))} - set(used) == set()


def test_a_job_runs_from_the_command_to_the_page(tmp_path):
    file, page = tmp_path / "measurements.json", tmp_path / "speed.md"
    main(["nelson_aalen", "--sizes", "100", "--interfaces", "plain", "jit", "--file", str(file)])
    found = Measurements(file)
    assert [(each.tool, each.fault) for each in found] == [("plain", ""), ("jit", "")]
    assert found.disagreement(found.at("nelson_aalen", 100, "jit")) < 1e-12

    manual = Path(__file__).parents[1].joinpath("docs/speed.md").read_text()
    page.write_text(manual + "stale figures")
    write_page(found, page)
    method, generated = page.read_text().split(MARK)
    assert manual.startswith(method)
    assert "| `nelson_aalen` |" in generated
    assert "stale" not in generated


def test_a_batch_is_checked_on_the_device(capsys):
    assert device.main(["kaplan_meier", "--shape", "30", "4"])
    assert re.search(r"`kaplan_meier` \| 30 \| 4 \|.* yes", capsys.readouterr().out)


@pytest.mark.parametrize("wrong", [1.001, float("nan")])
def test_a_wrong_answer_on_the_device_is_noticed(monkeypatch, wrong):
    monkeypatch.setitem(device.BATCHES, "wrong", lambda *_: device.Batch(lambda: np.array([2, wrong]), lambda: [2, 1]))
    assert not device._cold("wrong", [(1, 2)])[0]["right"]


@pytest.mark.parametrize(("seconds", "verdict"), [(14, "yes"), (16, "**no**"), (float("nan"), "unmeasured")])
def test_growth_is_judged_by_its_worst_job(tmp_path, seconds, verdict):
    found = Measurements(tmp_path / "none.json")
    cases = (
        Measurement("cox", "plain", 100, False, seconds=1),
        Measurement("cox", "plain", 1000, False, seconds=seconds),
    )
    found.cases = {each.case: each for each in cases}
    growth, *others = targets(found)
    assert growth.verdict == verdict
    assert others[-1].verdict == "unmeasured"
