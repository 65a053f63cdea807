import io
import subprocess
import sys

import jax
import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import likelihoods as lk

DATA = lk.parse("3+, 6, 2, 8+, 12, 15+")


def table_rows(ax):
    """The table's words, line by line, without its heading."""
    ax.figure.draw_without_rendering()
    texts = sorted(ax.artists[0].get_children(), key=lambda text: text.get_position()[0])
    heights = sorted({text.get_position()[1] for text in texts}, reverse=True)[1:]
    return [[text.get_text() for text in texts if text.get_position()[1] == height] for height in heights]


def shaded_at(ax, t):
    x, y = ax.collections[0].get_paths()[0].vertices.T
    return np.unique(y[:-1][(np.minimum(x[:-1], x[1:]) < t) & (t < np.maximum(x[:-1], x[1:]))])


def test_curve_and_marks_run_to_the_end_of_follow_up(ax):
    assert lk.plot_survival(DATA, ax=ax) is ax
    line, marks = ax.lines
    assert line.get_drawstyle() == "steps-post"
    assert_allclose(line.get_data(), [[0, 2, 6, 12, 15], [1, 5 / 6, 5 / 8, 5 / 16, 5 / 16]])
    assert_allclose(marks.get_data(), [[3, 8, 15], [5 / 6, 5 / 8, 5 / 16]])
    assert ax.get_xlim()[0] == 0


@pytest.mark.parametrize("t", [4, 14])
def test_limits_are_the_general_solvers(ax, t):
    interval = lk.el_interval(DATA, lk.survival_at(t), 0.9)
    assert_allclose(shaded_at(lk.plot_survival(DATA, ax=ax, level=0.9), t), [interval.low, interval.high], rtol=1e-6)


def test_a_key_gives_the_band(ax):
    band = lk.el_band(DATA, key=jax.random.key(0)).at(7)
    assert_allclose(shaded_at(lk.plot_survival(DATA, ax=ax, key=jax.random.key(0)), 7), [band.low, band.high])


def test_no_events(ax):
    lk.plot_survival(lk.parse("1+, 4+"), ax=ax, key=jax.random.key(0))
    assert_allclose(ax.lines[0].get_data(), [[0, 4], [1, 1]])


def test_table_follows_later_ticks_and_later_calls(ax):
    lk.plot_survival({"a": DATA}, ax=ax)
    lk.plot_survival({"b": lk.censored([4, 6, 9], [1, 0, 1], entry=[0, 0, 6], weights=[1, 0.5, 2])}, ax=ax)
    ax.set_xticks([0, 6, 7, 99])
    ax.set_xlim(0, 15)
    assert table_rows(ax) == [["a", "6", "4", "3"], ["b", "1.5", "0.5", "2"]]
    assert ax.lines[0].get_color() != ax.lines[2].get_color()
    places = [text.get_position()[0] for text in ax.artists[0].get_children()[-3:]]
    assert_allclose(places, ax.transData.transform([[0, 0], [6, 0], [7, 0]])[:, 0])


@pytest.mark.parametrize("layout", ["own", None, "constrained", "tight"])
@pytest.mark.parametrize("label", ["Twelve chars", "A label that is a good deal longer"])
def test_table_is_inside_the_figure(layout, label):
    ax = None if layout == "own" else Figure(layout=layout).subplots()
    ax = lk.plot_survival({label: DATA, "b": DATA, "c": DATA}, ax=ax, limits=False)
    ax.figure.draw_without_rendering()
    extent = ax.artists[0].get_window_extent()
    assert all(ax.figure.bbox.contains(*corner) for corner in extent.corners())
    assert extent.y1 < ax.xaxis.label.get_window_extent().y0


def test_labels_appear_as_typed_and_settings_are_kept():
    with mpl.rc_context({"svg.fonttype": "none"}):
        before, file = dict(mpl.rcParams), io.StringIO()
        ax = lk.plot_survival({"_a": DATA, r"$1 \x $2 5%": DATA}, xlabel="$ or $")
        ax.figure.savefig(file, format="svg")
        assert dict(mpl.rcParams) == before
    assert [file.getvalue().count(f">{words}<") for words in ("_a", r"$1 \x $2 5%", "$ or $")] == [2, 2, 1]


def test_boxes_where_mass_is_not_placed(ax):
    lk.plot_survival(lk.interval_censored([1, 5], [3, 5]), ax=ax)
    assert_allclose(shaded_at(ax, 2), [0.5, 1])
    assert_allclose(shaded_at(ax, 4), [0.5])


def test_incidences(ax):
    lk.plot_survival(lk.competing_risks([1, 2, 3, 4], [1, 0, 2, 1]), ax=ax, marks=False)
    assert_allclose(ax.lines[0].get_data(), [[0, 1, 4, 4], [0, 1 / 4, 5 / 8, 5 / 8]])
    assert_allclose(ax.lines[1].get_data(), [[0, 3, 4], [0, 3 / 8, 3 / 8]])
    assert ax.get_ylabel() == "Cumulative incidence"


def test_a_large_curve_is_thinned_without_moving(ax):
    time = np.sort(np.random.default_rng(0).exponential(size=100_000))
    x, y = lk.plot_survival(lk.kaplan_meier(lk.censored(time)), ax=ax).lines[0].get_data()
    assert len(x) < 4100
    assert_allclose(y[x.searchsorted(time, "right") - 1], 1 - np.arange(1, 100_001) / 100_000, atol=1e-3)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([1.0, 2.0], {}, "must be a sample"),
        ({}, {}, "empty"),
        (DATA, {"ax": 3}, "one matplotlib Axes"),
        (DATA, {"level": 95}, "between 0 and 1"),
        (DATA, {"cause": 1}, "only competing risks"),
        ([DATA, lk.competing_risks([1], [1])], {}, "mixes"),
        (lk.competing_risks([1], [1]), {"key": 0}, "band does not take"),
    ],
)
def test_refusals_leave_no_figure(data, options, message):
    with pytest.raises(ValueError, match=message):
        lk.plot_survival(data, **options)
    assert not mpl.pyplot.get_fignums()


def test_matplotlib_is_imported_on_first_use():
    code = "import sys, likelihoods; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("rows", ["2, 3+, 4+, 5+, 7+", "2+, 3+, 4+, 7+", "2, 3+, 4+, 5+, 7"])
def test_the_limits_hold_before_the_first_event_and_move_at_censorings(rows):
    data, times = lk.parse(rows), np.arange(0.5, 7)
    (outline,) = lk.plot_survival(data).collections[0].get_paths()
    limits = lk.el_pointwise(data, times=times)
    for edge, outwards in (limits.low, -1e-6), (limits.high, 1e-6):
        assert outline.contains_points(np.column_stack([times, edge - outwards])).all()
        assert not outline.contains_points(np.column_stack([times, edge + outwards])).any()
