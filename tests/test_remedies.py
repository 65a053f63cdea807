import pickle

import pytest

import likelihoods as lk
from likelihoods.remedies import option, worded


def test_both_wordings_survive_nesting_and_pickling():
    error = ValueError(worded("line 2: ", worded("give ", option("date_order", "dmy"), " or ", option("sheet"))))
    error = pickle.loads(pickle.dumps(error))
    assert str(error) == 'line 2: give `date_order="dmy"` or `sheet=`'
    assert error.args[0].command_line == "line 2: give --date-order dmy or --sheet"


def test_a_users_text_is_never_reworded(tmp_path):
    (path := tmp_path / "data.csv").write_text("time,event\n1,`sheet=`\n")
    with pytest.raises(ValueError, match="`event_value=`") as caught:
        lk.read(path)
    assert "'`sheet=`' is not 0, 1" in caught.value.args[0].command_line
    assert caught.value.args[0].command_line.endswith("--event-value")
