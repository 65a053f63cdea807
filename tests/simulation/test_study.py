import io
import os
import socket
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import likelihoods as lk
from likelihoods import replicates

KEY = jax.random.key(7)


def interval(key):
    return lk.wald_interval(lk.draw_censored(key, 6, jax.random.exponential, jax.random.exponential), lk.survival_at(1))


def test_results_depend_on_the_key_alone_and_failures_are_counted():
    study = lk.simulate(interval, KEY, 40)
    assert 0 < study.failures["UNIDENTIFIED"] == np.isnan(study.results.low).sum() < 40
    for other in lk.simulate(interval, 7, 40, chunk=7), lk.simulate(interval, KEY, 40, jit=False):
        np.testing.assert_allclose(other.results.low, study.results.low, atol=1e-14)
        assert other.status.tolist() == other.results.status.tolist() == study.status.tolist()
    number = np.argmin(study.status)
    assert study.results.high[number] == pytest.approx(interval(jax.random.fold_in(KEY, number)).high)


@pytest.mark.parametrize("impl", ["rbg", "unsafe_rbg"])
def test_no_kind_of_key_depends_on_the_chunk(impl):
    key = jax.random.key(7, impl=impl)
    expected = [jax.random.uniform(jax.random.fold_in(key, number)) for number in range(6)]
    np.testing.assert_array_equal(lk.simulate(jax.random.uniform, key, 6, chunk=4).results, expected)


@pytest.mark.parametrize("jit", [True, False])
def test_workers_have_the_callers_settings(jit):
    shifts = np.arange(3.0)

    def replicate(key):
        return jax.random.uniform(key, (3,)) + shifts

    with jax.enable_x64(False), jax.threefry_partitionable(False), jax.default_device(jax.devices()[0]):
        expected = np.array([replicate(jax.random.fold_in(KEY, number)) for number in range(4)])
        results = lk.simulate(replicate, KEY, 4, chunk=2, jit=jit).results
    np.testing.assert_allclose(results, expected, rtol=1e-6, strict=True)


def test_rates_keep_failures_in_the_denominator():
    pvalues = np.array([0.01, 0.2, np.nan, 0.05])
    ends = lk.Interval(pvalues, pvalues - 0.1, pvalues + 0.1, 0.95, np.array([0, 0, 2, 0]))
    rejected = lk.Simulation(pvalues, ends.status).rejection_rate()
    covered = lk.Simulation({"only": ends}, ends.status).coverage(0.25)["only"]
    assert (rejected.estimate, rejected.standard_error, rejected.upper_bound, rejected.failed) == (0.5, 0.25, 0.75, 1)
    assert (covered.estimate, covered.upper_bound, covered.replicates) == (0.25, 0.5, 4)
    with pytest.raises(ValueError, match="needs intervals"):
        lk.Simulation(pvalues, ends.status).coverage(0.25)
    with pytest.raises(ValueError, match="needs tests or p-values"):
        lk.Simulation(10 * pvalues, ends.status).rejection_rate()


def test_a_change_in_what_the_replicate_refers_to_is_seen():
    scales = {"number": 1.0, "array": np.ones(1)}

    def replicate(key):
        return jax.lax.fori_loop(
            0, 2, lambda _, x: x * scales["number"], jax.random.uniform(key, (1,)) * scales["array"]
        )

    first = lk.simulate(replicate, KEY, 4).results
    scales["array"] = np.full(1, 3.0)
    np.testing.assert_allclose(lk.simulate(replicate, KEY, 4).results, 3 * first)
    scales["number"] = 2.0
    np.testing.assert_allclose(lk.simulate(replicate, KEY, 4).results, 12 * first)


def test_a_replicate_may_factorise_matrices():
    def replicate(key):
        first, second = jax.random.normal(key, (2, 40, 40))
        return jnp.linalg.solve(first, first).trace() + jnp.linalg.solve(second, second).trace()

    np.testing.assert_allclose(lk.simulate(replicate, KEY, 500).results, 80)


def test_plain_calls_run_in_other_processes_and_keep_curves_of_any_length():
    def replicate(key):
        data = lk.draw_interval_censored(key, 20, jax.random.exponential, jax.random.uniform, 3)
        return lk.maximize(data), os.getpid()

    fits, processes = lk.simulate(replicate, KEY, 6, chunk=3, jit=False).results
    expected = replicate(jax.random.fold_in(KEY, 5))[0]
    np.testing.assert_allclose(fits.curve.mass[5], expected.curve.mass)
    assert os.getpid() not in processes or len(os.sched_getaffinity(0)) == 1


@pytest.mark.parametrize("jit", [True, False])
@pytest.mark.parametrize("size", [None, 3])
def test_random_numbers_that_do_not_come_from_the_key_are_refused(jit, size):
    own = np.random.default_rng(0)
    with pytest.raises(ValueError, match="different numbers for the same key"):
        lk.simulate(lambda key: jax.random.uniform(key) + own.random(size), KEY, 10, jit=jit)


def test_results_of_several_kinds_and_lengths_are_summarised():
    def replicate(key):
        data = lk.draw_censored(key, 9, jax.random.exponential, jax.random.exponential)
        survival = lk.survival_at(0.1)
        interval, test = lk.el_interval(data, survival), lk.el_test(data, survival.equals(0.9))
        return {"curve": lk.kaplan_meier(data), "interval": interval, "test": test}

    study = lk.simulate(replicate, KEY, 12, jit=False)
    covered, rejected = study.coverage({"interval": 0.9})["interval"], study.rejection_rate()
    assert covered.estimate == pytest.approx(1 - rejected["test"].estimate)
    assert (rejected["curve"], rejected["interval"], study.failures) == (None, None, {})
    with pytest.raises(ValueError, match="own times"):
        lk.simulate(lambda key: lk.el_pointwise(lk.parse("1, 2, 3")), KEY, 2, jit=False).coverage(0.5)


def test_a_mistake_in_every_replicate_is_raised():
    with pytest.raises(ValueError, match="tau must be a number"):
        lk.simulate(lambda key: lk.restricted_mean("two"), KEY, 3, jit=False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((interval, "7", 10), "must be a JAX key"),
        ((lambda key: interval(key).low < 0.3, KEY, 10), "would hide"),
        ((lambda key: lk.el_pointwise(lk.draw_censored(key, 9, jax.random.uniform)), KEY, 10), "jit=False"),
        ((interval, KEY, 0), "positive whole number"),
        ((interval, KEY, 10**9), "past the limit"),
        ((lambda key: jax.random.uniform(key, (10**6,)), KEY, 10**4), "results of all the replicates"),
    ],
)
def test_what_cannot_run_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        lk.simulate(*arguments)


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_on_a_terminal(terminal, monkeypatch):
    screen = type("Screen", (io.StringIO,), {"isatty": lambda self: terminal})()
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(replicates, "QUIET", 0)
    assert replicates.in_chunks(np.array, range(5), 2).tolist() == [0, 1, 2, 3, 4]
    assert ("0/5" in screen.getvalue()) == terminal


WORKER = """
import sys, jax, numpy as np
port, number, path = sys.argv[1:]
jax.config.update("jax_num_cpu_devices", 2)
jax.distributed.initialize(f"127.0.0.1:{port}", 2, int(number), coordinator_bind_address=f"127.0.0.1:{port}")
import likelihoods as lk
from tests.simulation.test_study import KEY, interval
assert (jax.process_count(), jax.device_count()) == (2, 4)
np.save(path, [lk.simulate(interval, KEY, 41, chunk=chunk, jit=chunk < 9).results.low for chunk in (5, 50)])
"""


def test_two_processes_with_two_devices_each_give_the_same_results(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    paths = [tmp_path / f"{number}.npy" for number in range(2)]
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    workers = [
        subprocess.Popen([sys.executable, "-c", WORKER, str(port), str(number), path], env=environment)
        for number, path in enumerate(paths)
    ]
    try:
        assert [worker.wait(120) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    alone = lk.simulate(interval, KEY, 41).results.low
    np.testing.assert_allclose([np.load(path) for path in paths], [[alone] * 2] * 2, atol=1e-14)
