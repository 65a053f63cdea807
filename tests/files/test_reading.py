import zipfile
from datetime import date, datetime, timedelta

import numpy as np
import pytest
from openpyxl import Workbook

import likelihoods as lk
from likelihoods.files import table

ROWS = [["time", "event"], [1.5, 1], [2, 0]]


@pytest.fixture
def text(tmp_path):
    def save(content):
        (path := tmp_path / "data.csv").write_text(content)
        return path

    return save


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        book = Workbook(write_only=True)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(path := tmp_path / "data.xlsx")
        return path

    return save


def rows(data):
    return data.time.tolist(), data.event.tolist()


def test_groups_are_labelled_by_text_in_order_of_appearance(text):
    groups = lk.read(text("time,status,arm\n1,2,07\n2,1,1\n3,1,07\n"), event="status", event_value=2, group="arm")
    assert [(label, rows(data)) for label, data in groups.items()] == [("07", ([1, 3], [1, 0])), ("1", ([2], [0]))]


def test_zero_may_be_the_event_and_there_may_be_no_event_column(text):
    assert rows(lk.read(text("time,event\n1,0\n2,1\n"), event_value=0)) == ([1, 2], [1, 0])
    assert rows(lk.read(text("time\n1\n2\n"), event=None)) == ([1, 2], [1, 1])


def test_a_missing_end_is_open(text):
    data = lk.read(text("l;r\n;1,5\n2;NA\n3;inf\n"), left="l", right="r")
    assert (data.left.tolist(), data.right.tolist()) == ([-np.inf, 2, 3], [1.5, np.inf, np.inf])


@pytest.mark.parametrize(
    "sheet",
    [
        ROWS,
        [["A trial"], [], [None, " Time ", "EVENT"], [None, 1.5, True], [], [None, 2, False, "a note"]],
        [["time"], ["1,5"], ["2+"]],
    ],
)
def test_workbooks(workbook, sheet):
    assert rows(lk.read(workbook(notes=[["read me"]], trial=sheet))) == ([1.5, 2], [1, 0])


def test_a_sheet_is_never_guessed(workbook):
    path = workbook(old=ROWS[:2], new=ROWS)
    assert len(lk.read(path, sheet="New").time) == 2
    with pytest.raises(ValueError, match="'old', 'new' all have a column 'time': choose one with `sheet=`"):
        lk.read(path)
    with pytest.raises(ValueError, match="no sheet 'other', only 'old', 'new'"):
        lk.read(path, sheet="other")


def test_a_bad_cell_in_a_workbook_is_named_by_its_row(workbook):
    with pytest.raises(ValueError, match="row 5, column 'time': '2024-01-02 00:00:00' is not a number"):
        lk.read(workbook(trial=[*ROWS, [], [date(2024, 1, 2), 1]]))


def test_damaged_and_oversized_workbooks(workbook, monkeypatch):
    path = workbook(trial=ROWS)
    with monkeypatch.context() as patch:
        patch.setattr(table, "MAX_LINES", 2)
        with pytest.raises(ValueError, match="limit of 2 lines"):
            lk.read(path)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding", bytes(2 * 10**6))
    monkeypatch.setattr(table, "MAX_MEGABYTES", 1)
    with pytest.raises(ValueError, match="unpacked workbook is over the limit"):
        lk.read(path)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(ValueError, match="not a readable xlsx workbook"):
        lk.read(path)


@pytest.mark.parametrize(
    ("start", "end", "order", "days"),
    [
        ("2024-02-01", "2024-03-01", None, 29),
        ("2024/2/1", "2024-02-02T12:00", None, 1.5),
        ("2024-02-01T00:00+06:00", "2024-02-01T00:00Z", None, 0.25),
        ("01.02.2024", "13.02.2024", None, 12),
        ("01/02/2024", "01/13/2024 6:00 PM", None, 11.75),
        ("01/02/2024", "03/02/2024", "dmy", 2),
        ("01/02/2024", "03/02/2024", "mdy", 60),
        ("1 Feb 2024", '"March 1, 2024"', None, 29),
        ("01FEB2024", "03-Feb-2024", None, 2),
    ],
)
def test_dates(text, start, end, order, days):
    path = text(f"in,out,event\n{start},{end},1\n")
    assert lk.read(path, start="in", end="out", date_order=order).time.tolist() == [days]


def test_date_cells_and_a_date_of_entry(workbook):
    path = workbook(trial=[["born", "seen", "died"], [date(2024, 2, 1), "2024-02-11", datetime(2024, 3, 1, 12)]])
    data = lk.read(path, start="born", entry="seen", end="died", event=None)
    assert (data.entry.tolist(), data.time.tolist()) == ([10], [29.5])


DATED = {"start": "a", "end": "b", "event": None}


@pytest.mark.parametrize(
    ("content", "keywords", "message"),
    [
        ("01/01/2024,03/02/2024", DATED, "line 2, column 'b': '03/02/2024' is ambiguous"),
        ("13/01/2024,02/14/2024", DATED, "column 'b': '02/14/2024' is not a date, or has day and month in another"),
        ("13/01/24,14/01/24", DATED, "with the year in full"),
        ("2024-01-01,2024-02-30", DATED, "'2024-02-30' is not a date"),
        ("2024-01-02,2024-01-01", DATED, "is before the date in 'a'"),
        ("2024-01-02,", DATED, "column 'b': '' marks a missing value"),
        ("1,2", {"start": "a"}, "give both `start=` and `end=`"),
        ("1,2", DATED | {"time": "a"}, "give `start=` or `time=`, but not both"),
        ("1,2", {"time": "a", "decimal": ","}, "decimal must be 'point' or 'comma'"),
        ("3,2", {"left": "a", "right": "b"}, "line 2, column 'a': the value is 3"),
        ("NA,", {"left": "a", "right": "b"}, "give one end"),
        ("1,0.5", {"time": "a", "cause": "b"}, "line 2, column 'b': the value is 0.5"),
        ("1+,2", {"time": "a", "cause": "b"}, "contradicts the plus notation"),
    ],
)
def test_refusals(text, content, keywords, message):
    with pytest.raises(ValueError, match=message):
        lk.read(text(f"a,b\n{content}\n"), **keywords)


def test_the_table_has_the_samples_rows_and_a_type_for_each_column(text):
    path = text("A trial\nTime;dose;sex;smokes;n;\n2+;1,5;f;TRUE;1;\n;;;;;\n1;NA;;false;2;\n")
    frame = lk.read_table(path)
    assert lk.read(path).time.tolist() == [2, 1]
    assert frame.iloc[0].to_dict() == {"Time": "2+", "dose": 1.5, "sex": "f", "smokes": True, "n": 1}
    assert frame.columns[frame.iloc[1].isna()].tolist() == ["dose", "sex"]
    assert [frame[name].dtype.kind for name in ("dose", "smokes", "n")] == ["f", "b", "i"]


def test_a_wide_and_sparse_sheet_is_held_to_the_limit(workbook, monkeypatch):
    path = workbook(trial=[["time", *[None] * 10_000, "far"], *[[1]] * 101])
    assert len(lk.read(path, event=None).time) == 101
    monkeypatch.setattr(table, "MAX_MEGABYTES", 1)
    with pytest.raises(ValueError, match="as text, is over the limit"):
        lk.read_table(path)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("id,time\n1,6\n2,7+\n3,9\nTotal,22\n", {}, "line 5: 'Total' marks a summary"),
        ("id,time,event\n1,6,1\n2,7,1\nTotals:,13,2\n", {}, "line 4: 'Totals:' marks a summary"),
        ("id,time,why\n1,6,1\n2,7,2\nSUM,13,3\n", {"cause": "why"}, "line 4: 'SUM' marks a summary"),
        ("time,arm\n1+,1\n2,1.0\n", {"group": "arm"}, "line 3.*'1.0' is another spelling of '1'"),
        ("time,event\n1,2\n", {"event": None, "event_value": 2}, "needs an event column"),
        ("a,b,event\n1,2,1\n", {"start": "a", "end": "b"}, "`entry=` with `time=`"),
    ],
)
def test_what_would_be_misread_is_refused(text, content, options, message):
    with pytest.raises(ValueError, match=message):
        lk.read(text(content), **options)


@pytest.mark.parametrize(
    "content",
    [
        "surgery,time\ntotal,1\ntotal,2+\n",
        "note,time,Note\nx,1,y\nx,2+,y\n",
        "Trial of 6-MP, time, weeks\ntime,event\n1,1\n2,0\n",
        "Trial of 6-MP, time, weeks\ntime\n1\n2+\n",
        "note,time\ntime,1\ntime,2+\n",
    ],
)
def test_words_elsewhere_make_no_difference(text, content):
    assert rows(lk.read(text(content))) == ([1, 2], [1, 0])


def test_booleans_may_be_missing(text):
    found = lk.read_table(text("time,ill\n1,TRUE\n2,NA\n3,FALSE\n"))
    np.testing.assert_array_equal(found["ill"], [1, np.nan, 0])


def test_a_workbook_with_a_lone_title_and_durations(workbook):
    path = workbook(data=[["Time"], ROWS[0], [timedelta(hours=36), 1], [timedelta(days=2), 0]])
    assert rows(lk.read(path)) == ([1.5, 2], [1, 0])
    assert lk.read_table(path).shape == (2, 2)


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (["=A2+1", "=B2"], "row 5.*formula with no saved value"),
        ([3, "=B2"], "row 5, column 'event'.*formula with no saved value"),
        ([1.75, "Mean"], "row 5: 'Mean' marks a summary"),
    ],
)
def test_a_last_row_that_is_not_data_is_refused(workbook, last, message):
    with pytest.raises(ValueError, match=message):
        lk.read(workbook(data=[*ROWS, [], last]))


def test_formulas_count_as_their_saved_values(workbook, tmp_path):
    with zipfile.ZipFile(workbook(data=[*ROWS, ["=1+2", 1], ["=T(1)"]])) as source:
        parts = {name: source.read(name).decode() for name in source.namelist()}
    with zipfile.ZipFile(path := tmp_path / "saved.xlsx", "w") as target:
        for name, part in parts.items():
            valued = part.replace("1+2</f>", "1+2</f><v>3</v>").replace('<c r="A5"', '<c r="A5" t="str"')
            target.writestr(name, valued)
    assert rows(lk.read(path)) == ([1.5, 2, 3], [1, 0, 1])


def test_underscores_and_long_identifiers_are_labels(text):
    path = text(f"time,site,id\n1,1_11,{2**60}\n2,11_1,{2**60 + 1}\n3,111,7\n")
    assert lk.read_table(path).nunique().tolist() == [3, 3, 3]
    assert list(lk.read(path, event=None, group="site")) == ["1_11", "11_1", "111"]
    for keyword in "time", "weights", "entry":
        with pytest.raises(ValueError, match="line 2, column 'site': '1_11' is not a number"):
            lk.read(path, event=None, **{keyword: "site"})
    with pytest.raises(ValueError, match="'0_1' is not 0, 1"):
        lk.read(text("time,event\n1,0_1\n"))


def test_a_stray_word_stops_only_a_regression_that_uses_its_column(text):
    path = text("time,age,dose\n1,61,1\n2,unknown,0\n3+,48,1\n4,55,0\n")
    assert lk.cox(lk.read(path), lk.read_table(path), formula="dose").names == ("dose",)
    with pytest.raises(ValueError, match="'age' is 'unknown', which is not a number"):
        lk.cox(lk.read(path), lk.read_table(path), formula="age")


@pytest.mark.parametrize(
    "error",
    ["#REF!", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#GETTING_DATA", "#BEZUG!", "#¡REF!",
     "#NOM ?", "#NV", "#N/D", "Err:502", "#####"],
)  # fmt: skip
def test_error_values_are_not_labels(text, workbook, error):
    cells = [["time", "event", "arm"], [1, 1, "#1"], [2, 0, error]]
    for path in text("\n".join(",".join(map(str, row)) for row in cells)), workbook(data=cells):
        assert rows(lk.read(path)) == ([1, 2], [1, 0])
        for reader in lk.read_table, lambda path: lk.read(path, group="arm"):
            with pytest.raises(ValueError, match=r"3, column 'arm': .* error value"):
                reader(path)


def test_a_failed_lookup_is_not_an_open_end(text):
    with pytest.raises(ValueError, match=r"line 3, column 'right': '#N/A' is a spreadsheet's error"):
        lk.read(text("left,right\n1,NA\n2,#N/A\n"), left="left", right="right")


@pytest.mark.parametrize(
    ("merged", "place"),
    [("B3:B5", "row 4, column 'right'"), ("A4:A5", "row 5, column 'left'"), ("A3:B3", "row 3, column 'right'"),
     ("A1:C1", None), ("C3:C5", None), ("B5:C6", None)],
)  # fmt: skip
def test_merged_cells_are_not_open_ends(tmp_path, merged, place):
    book, path = Workbook(), tmp_path / "data.xlsx"
    for row in ["Visits"], ["left", "right", "note"], [1, 6, "a"], [2, 6, "b"], [3, 7, "c"]:
        book.active.append(row)
    book.active.merge_cells(merged)
    book.save(path)
    if place is None:
        assert lk.read(path, left="left", right="right").right.tolist() == [6, 6, 7]
    else:
        with pytest.raises(ValueError, match=f"{place}: the cells {merged} are merged"):
            lk.read(path, left="left", right="right")
