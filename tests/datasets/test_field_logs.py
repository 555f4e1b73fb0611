"""Logs as loggers and apps write them."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nas_a3c import InputError, datasets
from nas_a3c.datasets import delimited
from nas_a3c.datasets.find import find
from nas_a3c.datasets.find.layout import Options
from nas_a3c.datasets.signals import cells, clocks, logs
from nas_a3c.datasets.signals.cells import Account
from nas_a3c.datasets.signals.finding import windows_in
from nas_a3c.datasets.summary import members
from nas_a3c.datasets.trees import DiskTree
from nas_a3c.inputs import InputSpec
from tests.datasets.field_files import MOVES, timed, values, write, write_logs
from tests.datasets.samples import load, rows

BODY = "\n".join(f"{n / 10},{n % 7}.5,{n % 3}.25" for n in range(30))
SAVED = {
    "settings with numbers": f"Mode:,A,,\nOffsets:,-1.5,0.02,-3\nRuns:,4,,\ntime,a,b\n{BODY}",
    "a long preamble": "".join(f"key {n},on,auto\n" for n in range(20)) + f"time,a,b\n{BODY}",
    "numbers among the units": f"time,a,b,Start\ns,Volt,Volt,-0.2\n{BODY}",
    "two rows of units": f"TOA5,site,CR1000\ntime,a,b\nTS,mV,degC\n,Avg,Avg\n{BODY}",
    "titles in a remark": f"# made today\n# time,a,b\n{BODY}",
    "a serial monitor": re.sub("(?m)^", "09:41:00.020 -> ", f"time,a,b\n{BODY}"),
    "a semicolon after each row": re.sub("(?m)$", ";", f"time,a,b\n{BODY}"),
    "a footer": f"time,a,b\n{BODY}\nMean,3.5,1.25\nEnd of log",
    "a row that is commented out": f"time,a,b\n{BODY}\n#3.0,9.5,9.25",
}


@pytest.mark.parametrize("form", SAVED)
def test_the_table_is_found_whatever_surrounds_it(form):
    found = cells.parse(SAVED[form])
    assert found.titles[:3] == ["time", "a", "b"]
    assert found.numbers("a").tolist() == [n % 7 + 0.5 for n in range(30)]


def test_a_table_reads_the_same_in_pieces(monkeypatch):
    whole = cells.parse(text := SAVED["a footer"].replace("2.5,4.5", "time,a,b\n2.5,4.5"))
    monkeypatch.setattr(cells, "_PIECE", 100)
    pieces = cells.parse(text)
    assert (len(whole.frame), pieces.other_lines) == (30, whole.other_lines)
    assert pieces.frame.equals(whole.frame)


@given(
    st.lists(st.sampled_from(["Logger 7", "# note", "Gain:,2", "", "Serial,A1"]), max_size=4),
    st.integers(0, 15),
    st.lists(st.tuples(st.integers(0, 59), st.sampled_from(["# note", "", "header"])), max_size=4),
    st.lists(st.sampled_from(["note", "flag", "subject", "empty"]), unique=True),
)
@settings(deadline=None, derandomize=True, database=None, max_examples=60)
def test_every_line_and_column_of_a_log_is_used_or_counted(above, gaps, between, others):
    cell = {"note": "ok", "flag": "1", "subject": "p1", "empty": ""}
    header = ",".join(["time", "x", "y", "z", *others])
    body = [
        ",".join(map(str, [n, *(own if n >= gaps else [""] * 3), *map(cell.get, others)]))
        for n, own in enumerate(values(60, 3))
    ]
    for place, line in between:
        body.insert(place, header if line == "header" else line)
    table, account = cells.parse("\n".join(lines := [*above, header, *body])), Account()
    roles = logs.roles_of([table], datasets.DataSettings())
    (recording,) = logs.recordings_in(table, roles, account)
    assert account.rows == recording.steps == (60 if gaps <= logs.LONGEST_GAP else 60 - gaps)
    assert account.rows + account.lines.total() == sum(map(bool, lines))
    assert (roles.channels, set(account.columns)) == (("x", "y", "z"), {"time", *others})


START = datetime(2024, 5, 31, 23, 59, 50)
CLOCKS = {
    "May, then June": ("time", lambda n: f"{START + timedelta(seconds=n):%d-%b-%Y %H:%M:%S}", 1),
    "a zone's name": ("time", lambda n: f"{START + timedelta(seconds=n):%F %T} CEST", 1),
    "Unix's date": ("time", lambda n: f"{START + timedelta(seconds=n):%a %b %d %T PDT %Y}", 1),
    "mm:ss.0 over the hour": (
        "time",
        lambda n: f"{(59 + n // 4) % 60:02}:{n % 4 * 15:02}.0",
        1 / 15,
    ),
    "milliseconds after a colon": ("time", lambda n: f"10:00:{n // 10:02}:{n % 10}00", 10),
    "hours or minutes": ("time", lambda n: f"10:{n:02}", None),
    "nanoseconds": ("timestamp", lambda n: 3 * 10**13 + n * 40_000_000, 25),
    "microseconds or not": ("timestamp", lambda n: n * 20_000, None),
    "minutes": ("Time (min)", lambda n: n / 2, 1 / 30),
    "a count that passes a spreadsheet's days": ("datetime", lambda n: n * 2000, None),
    "a count that passes the time since 1970": ("time", lambda n: n * 10**8, None),
}


@pytest.mark.parametrize("form", CLOCKS)
def test_a_clock_gives_its_true_rate_or_none(form):
    title, stamp, rate = CLOCKS[form]
    table = cells.parse("\n".join([f"{title},x", *(f"{stamp(n)},{n % 3}" for n in range(30))]))
    clock = clocks.clock_of(table, clocks.time_columns(table)[0])
    assert (clock.rate, clock.places.tolist()) == (
        rate and pytest.approx(rate, 1e-3),
        list(range(30)),
    )


@pytest.mark.parametrize("header", ["", "Zeit,x,y", ",0,1"])
def test_a_first_column_that_rises_evenly_is_no_sensor(header):
    table = cells.parse("\n".join([header, *(",".join(map(str, row)) for row in timed(0))]))
    assert logs.roles_of([table], datasets.DataSettings()).channels == tuple(table.titles[1:])


def test_an_untitled_column_that_may_number_the_subjects_is_asked_about():
    table = cells.parse(
        "\n".join(f"{n // 20} {n % 20} {x} {y}" for n, (x, y) in enumerate(values(80, 2)))
    )
    with pytest.raises(InputError, match="--group 1 or with --channels"):
        logs.roles_of([table], datasets.DataSettings())
    roles = logs.roles_of([table], datasets.DataSettings(group="1"))
    assert (roles.group, roles.time, roles.channels) == ("1", "2", ("3", "4"))


@pytest.mark.parametrize("step", [20, 0.00002])
def test_a_clock_in_another_unit_is_named(tmp_path, step):
    for seed, path in enumerate(write_logs(tmp_path)):
        write(path, "time (s),x,y", timed(seed, step if seed == 2 else 0.02))
    with pytest.raises(InputError, match=r"rest/2\.csv: its clock gives .* --time-column none"):
        load(tmp_path)
    assert load(tmp_path, time_column="none", rate=50).input_shape == (40, 2)


def test_a_comma_that_may_mark_thousands_is_refused():
    with pytest.raises(InputError, match="'x' holds '1,030'"):
        cells.parse('x,y\n992,1\n"1,030",2\n"1,000",3\n998,4').numbers("x")


def test_a_sensor_whose_gaps_would_lose_most_rows_is_named(tmp_path):
    for seed, path in enumerate(write_logs(tmp_path)):
        own = timed(seed, count=200)
        write(path, "time,x,y,gps", [[*e, "" if n % 50 else n + 0.5] for n, e in enumerate(own)])
    with pytest.raises(InputError, match=r"'gps' is empty .* --channels"):
        load(tmp_path)


def test_notes_beside_logs_are_counted_and_a_damaged_log_is_skipped(tmp_path):
    for path in write_logs(tmp_path, "{label}/take {n}/LOG.TXT", 12):
        write(path.with_name("device.txt"), "property,value", "brand,Acme")
        write(path.with_name("start.txt"), "event,time", "START,0.0", "PAUSE,12.8")
    write(tmp_path / "rest/take 0/LOG.TXT")
    dataset = load(tmp_path)
    assert (len(list(rows(dataset))), len(dataset.skipped), len(dataset.ignored())) == (23, 1, 48)


def test_a_file_for_each_sensor_is_not_taken_for_a_recording(tmp_path):
    for sensor in ("Accelerometer", "Gyroscope"):
        write_logs(tmp_path, f"{{label}}/{{n}}/{sensor}.csv")
    with pytest.raises(InputError, match="a file for each sensor"):
        load(tmp_path)
    assert len(list(rows(load(tmp_path, label_pattern="^([^/]+)/.*Acc")))) == 12


def test_an_empty_label_column_leaves_the_labels_to_the_folders(tmp_path):
    for seed, path in enumerate(write_logs(tmp_path)):
        write(path, "time,x,y,Label", [[*row, ""] for row in timed(seed)])
    assert load(tmp_path).classes == MOVES


def test_a_class_that_no_window_would_have_stops_the_reading(tmp_path):
    for seed in range(6):
        labels = ["rest"] * 300 + ["fall"] * 20 + ["walk"] * 300
        own = zip(timed(seed, count=620), labels, strict=True)
        write(tmp_path / f"{seed}.csv", "time,x,y,label", [[*row, label] for row, label in own])
    with pytest.raises(InputError, match=r"'fall', which is too brief\. Choose a --window"):
        load(tmp_path)
    assert "fall" in load(tmp_path, window=16).classes


def test_a_logs_rows_may_give_splits_and_several_labels(tmp_path):
    own = [
        [*row, n // 40 % 2, n // 80 % 2, "train" if n < 1600 else "test"]
        for n, row in enumerate(timed(0, count=2000))
    ]
    path = write(tmp_path / "log.csv", "time,x,y,hot,loud,split", own)
    dataset = load(path, label_column="hot,loud", window=20, stride=20)
    assert (dataset.task, dataset.classes, len(dataset.test)) == ("multilabel", ("hot", "loud"), 20)
    assert {name: label for name, label, _ in members(dataset)}["log.csv@2.4s"] == "hot;loud"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,x,x,label\n0,1,2,a\n1,2,3,b", "the column 'x' twice"),
        ("time,x,label\n" + "0,1,a\n" * 9000, "over 50 kB"),
        ("time," + "".join(f"{a}{b}," for a in "abcdefghijklmnopq" for b in "abcdefghijklmnopq")
         + "label\n" + "".join(f"{n}," + f"{n * n}.5," * 289 + "a\n" for n in range(9)), "to 256"),
    ],
    ids=range(3),
)  # fmt: skip
def test_a_log_is_refused_by_its_name_and_the_true_cause(tmp_path, monkeypatch, text, cause):
    monkeypatch.setattr(delimited, "MOST_BYTES", 50_000)
    with pytest.raises(InputError, match=rf"log\.csv.*{cause}"):
        load(write(tmp_path / "log.csv", text))


CELLS = [
    "1",
    "2.5",
    "-3",
    "",
    "x1",
    "x2",
    "label",
    "time",
    "#",
    '"',
    "10:00",
    "1/2/24",
    "nan",
    "1,5",
]


@given(
    st.lists(st.lists(st.sampled_from(CELLS), min_size=1, max_size=4), max_size=6),
    st.sampled_from(",; "),
    st.sampled_from([1, 9]),
)
@settings(deadline=None, derandomize=True, database=None, max_examples=100)
def test_any_table_is_read_or_refused_but_never_crashes(tmp_path_factory, lines, mark, repeats):
    path = tmp_path_factory.getbasetemp() / "any/table.csv"
    write(path, *map(mark.join, lines[:1] + lines[1:] * repeats))
    series = InputSpec((4, 1), "float32", "none", source="series")
    for inputs in (series, replace(series, source="log", channel_names=("x1",))):
        with suppress(InputError):
            assert all(
                e.shape == (4, 1, 1)
                for *_, e in windows_in(DiskTree(path.parent), path.name, inputs)
            )
    with suppress(InputError):
        assert find(path, Options(window="4")).names
