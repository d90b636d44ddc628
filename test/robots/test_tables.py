import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from robot_kit import make_world, pendulum, run

from sensor_sim.base.errors import ConfigError
from sensor_sim.control.tables import read_table


@pytest.mark.parametrize(
    "text",
    [
        "time,a,b\n0,1.5,-2\n0.5,1e-3,4\n",
        "\ufeffTime (s), a, b\r\n0, 1.5, -2\r\n\r\n0.5, 1.00E-03, 4\r\n,,\r\n",
        "sep=;\nTime trial 3;;\n;;\ntime;a;b;\n0;1,5;−2;\n0,5;0,001;4;",
        "# time, in seconds, then joints\nTime (sec),a,b\n0,1.5,-2\n#0.2,0,0\n0.5,1e-3,4\n",
        "# time,a,b\n0,1.5,-2\n0.5,1e-3,4\n",
        ",time,a,b\n0,0,1.5,-2\n1,0.5,1e-3,4\n",
        "time [s],a [rad],Notes,b (m)\n0,1.5,start,-2\n0.5,1e-3,,4\n",
        "time (ms),a [mm],b (cm)\n0,1500,-200\n500,1,400\n",
        'time,a,b,notes\n0,1.5,-2,"first, wait\n2 seconds"\n0.5,1e-3,4,\n',
        'notes,time,a,b\n"two\nlines",0,1.5,-2\n,0.5,1e-3,4\n',
        'time,a,b\n0,1.5,-2\n# now,"slowly\n0.5,1e-3,4\n',
        '"a"\t"time"\t"b"\n"1.5"\t0\t-2\n# slowly now\n.001\t0.5\t+4\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text, caplog):
    (file := tmp_path / "a.csv").write_bytes(text.encode())
    names, times, values = read_table(file)
    assert (names, times.tolist(), values.tolist()) == (["a", "b"], [0, 0.5], [[1.5, -2], [0.001, 4]])
    assert not caplog.text


@pytest.mark.parametrize(
    "text",
    [
        'time,a,notes\n0,1,"start\n1,2,\n2,3,end\n',
        'time,a,notes\n0,1,"\n1,2,"\n2,3,\n',
        'notes,time,a\n"go,0,1\n,1,2\n"stop",2,3\n',
        'time,a\n0,"1\n1,2\n2,3\n',
    ],
)
def test_an_unclosed_quote_swallows_no_rows(tmp_path, text, caplog):
    (file := tmp_path / "a.csv").write_text(text)
    assert read_table(file).values.tolist() == [[1], [2], [3]]
    assert "line 2: a quote is never closed" in caplog.text


def test_a_comment_above_a_bare_list_is_no_header(tmp_path):
    (file := tmp_path / "a.tum").write_text("# time, position\n0 1 2\n3 4 5\n")
    assert read_table(file, ["x", "y"]).values.tolist() == [[1, 2], [4, 5]]


@pytest.mark.parametrize(
    "text", ["notes,time,a\ngo,0,0\n#2 lift,1,0.8\n", "time,a\n0,0\n###,1\n", "time;a\n0;0\n#¡REF!;1,5"]
)
def test_a_comment_that_may_be_a_row_is_warned_of(tmp_path, text, caplog):
    (file := tmp_path / "a.csv").write_text(text, encoding="utf-8")
    assert len(read_table(file).times) == 1 and "line 3: this row is left out" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,a\n0,1\n", "`time` column"),
        ('a,"time\nof day"\n0,1\n', "`time` column"),
        ("time,a\n", "no rows"),
        ("time,a,a\n0,1,2\n", "two columns are named 'a'"),
        ("time,a\n0,1\n\n0,2\n", "line 4: time is 0.0"),
        ("time,a\n0,1,5\n", "line 2: there are more values"),
        ("time,a,b\n0,1\n", "line 2: b is ''"),
        ('time,a\n0,"1,500"\n', "a is '1,500'"),
        ("time,a\n0,1\n#REF!,2\n", "line 3: time is '#REF!'"),
        ("time,a\n#N/A,1\n1,2\n", "line 2: time is '#N/A'"),
        ("time,a\n1403636579758555392,1\n", "line 2: .* must be in seconds"),
        ("time,a\n0,1e300\n", "a is 1e\\+300"),
        ("time,a\n0,nan\n", "a is 'nan'"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_cause(tmp_path, text, message):
    (file := tmp_path / "a.csv").write_text(text)
    with pytest.raises(ConfigError, match=message):
        read_table(file)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(["time", "a", ",", ";", "\n", "\n0,1", "\n2,3", '"', "#", " ", "-", "\0", "inf"])))
def test_any_text_gives_rising_finite_rows_or_a_clean_refusal(tmp_path_factory, words):
    (file := tmp_path_factory.getbasetemp() / "fuzzed.csv").write_text("time," + "".join(words))
    with contextlib.suppress(ConfigError):
        names, times, values = read_table(file, bare_names=["a"])
        assert values.shape == (len(times), len(names))
        assert np.isfinite(values).all()
        assert (np.diff(times) > 0).all()


def play(folder, text):
    (folder / "a.csv").write_text(text)
    return run(make_world({"script": folder / "a.csv"}, arm={"file": pendulum(folder)}), 1.2)[0][-1, 0]


def test_a_scripts_heading_may_be_capitalised_and_degrees_are_warned_of(tmp_path, caplog):
    assert play(tmp_path, "Time,Swing\n0,0.5\n") == pytest.approx(0.5, abs=0.01)
    assert not caplog.text
    assert play(tmp_path, "time,swing\n0,90\n") == pytest.approx(3, abs=0.01)
    assert "swing stops at its limits, -3 to 3 rad or m, short of 90" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "time,swing\n1700000000.25,0\n1700000000.75,0.5\n",
        "time [ns],swing (deg)\n1700000000250000000,0\n1700000000750000000,28.65\n",
    ],
)
def test_a_script_with_dates_starts_at_its_first_row(tmp_path, text, caplog):
    assert play(tmp_path, text) == pytest.approx(0.5, abs=0.01)
    assert not caplog.text


def test_a_script_that_starts_late_is_warned_of(tmp_path, caplog):
    assert play(tmp_path, "time,swing\n5000,0\n5001,0.5\n") == pytest.approx(0, abs=0.01)
    assert "nothing moves for the first 5000 s" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,swign\n0,1\n", "Did you mean 'swing'"),
        ("time,swing,Swing\n0,1,2\n", "one column"),
        ("time,\n0,", "one column"),
    ],
)
def test_a_script_must_name_each_joint_once(tmp_path, text, message):
    with pytest.raises(ConfigError, match=rf"a\.csv: .*{message}"):
        play(tmp_path, text)
