"""Logs, tables of series and sounds as loggers, apps and instruments write them."""

import os
import re
import uuid
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from nas_a3c import InputError, datasets
from nas_a3c.datasets import delimited
from nas_a3c.datasets.find import find
from nas_a3c.datasets.find.layout import Options
from nas_a3c.datasets.signals import cells, clocks, logs
from nas_a3c.datasets.signals.cells import Account
from nas_a3c.datasets.signals.finding import windows_in
from nas_a3c.datasets.summary import members
from nas_a3c.datasets.trees import DiskTree
from nas_a3c.inference.card import ModelCard
from nas_a3c.inputs import InputSpec
from tests.datasets.samples import load, noise, rows

MOVES = ("rest", "shake")


def values(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).round(3)


def write(path, *parts):
    """A part is a line, or a list of rows of cells."""
    lines = [[p] if isinstance(p, str) else [",".join(map(str, row)) for row in p] for p in parts]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for part in lines for line in part))
    return path


def timed(seed, step=0.02, count=40):
    return [[round(n * step, 6), *own] for n, own in enumerate(values(count, 2, seed=seed))]


def write_logs(root, name="{label}/{n}.csv", count=6):
    names = [name.format(label=label, n=n) for label in MOVES for n in range(count)]
    return [write(root / name, "time,x,y", timed(seed)) for seed, name in enumerate(names)]


def write_sounds(root, names, **options):
    for seed, name in enumerate(names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(root / name, values(2000, seed=seed) / 5, 8000, **options)


def write_series(path, titles, firsts, steps=12):
    own = values(len(firsts), steps)
    return write(path, [titles, *([*first, *row] for first, row in zip(firsts, own, strict=True))])


def splits_by(dataset, key):
    found = {}
    for name, _, split in members(dataset):
        found.setdefault(key(name), set()).add(split)
    return found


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


STEPS = [f"x{n}" for n in range(12)]
FIRSTS = [[MOVES[n % 2]] for n in range(30)]


@pytest.mark.parametrize(
    ("titles", "shape"),
    [
        (["label", *(f"{axis}_{n}" for axis in "xyz" for n in range(8))], (8, 3)),
        (["label", *(f"{n / 10 - 0.6:.1f}" for n in range(12))], (12, 1)),
        (["Variety", *range(1, 13)], (12, 1)),
        (list(range(13)), (12, 1)),
    ],
    ids=["three axes", "below zero", "numbers", "as pandas numbers them"],
)
def test_every_step_of_a_series_is_kept(tmp_path, titles, shape):
    dataset = load(write_series(tmp_path / "a.csv", titles, FIRSTS, len(titles) - 1))
    assert (dataset.classes, dataset.input_shape, len(list(rows(dataset)))) == (MOVES, shape, 30)
    (grid,) = (image for name, image, _ in rows(dataset) if name == "a.csv[0]")
    np.testing.assert_allclose(grid[:, 0].T.ravel(), values(30, len(titles) - 1)[0], atol=1e-6)


@pytest.mark.parametrize("form", ["ch{c}_t{t}", "t{t}_ch{c}", "Sensor {c} {t}", "acc{c}_step{t}"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_titles_may_number_channels_and_steps(tmp_path, form, order):
    grid = np.array([[form.format(c=c, t=t) for t in range(32)] for c in range(3)])
    dataset = load(write_series(tmp_path / "a.csv", ["label", *grid.ravel(order)], FIRSTS, 96))
    (learned,) = (image for name, image, _ in rows(dataset) if name == "a.csv[0]")
    predicted = next(windows_in(DiskTree(tmp_path), "a.csv", dataset.inputs))[2]
    for found in (learned, predicted):
        expected = values(30, 96)[0].reshape(3, 32, order=order).T
        np.testing.assert_allclose(found[:, 0], expected, atol=1e-6)


@pytest.mark.parametrize(
    "titles",
    [
        [f"202{n // 12}-{n % 12 + 1:02}" for n in range(24)],
        [f"day{n // 8}_t{n % 8}" for n in range(24)],
        [f"t{n}-{n + 1}" for n in range(24)],
    ],
    ids=["months", "days", "bins"],
)
def test_two_numbers_that_count_on_together_are_one_channel(tmp_path, titles):
    path = write_series(tmp_path / "a.csv", ["label", *titles], FIRSTS, 24)
    assert load(path).input_shape == (24, 1)


@pytest.mark.parametrize(("form", "count"), [("a{}_b{}", 24), ("ch{}_t{}", 22)])
def test_titles_that_may_number_channels_are_asked_about(tmp_path, form, count):
    titles = [form.format(*divmod(n, 8)) for n in range(count)]
    with pytest.raises(InputError, match="may be several channels"):
        load(write_series(tmp_path / "a.csv", ["label", *titles], FIRSTS, count))


def test_numbered_titles_are_told_from_curves_that_rise_too():
    curves = np.cumsum(np.abs(values(9, 12)) + 0.01, axis=1).round(3)
    table = cells.parse("\n".join(",".join(map(str, row)) for row in [range(1, 13), *curves]))
    assert (table.has_titles, len(table.frame)) == (True, 9)


def test_channels_of_unlike_length_are_refused(tmp_path):
    titles = ["label", *STEPS, *(f"y{n}" for n in range(10))]
    with pytest.raises(InputError, match="leaves out y0, y1"):
        load(write_series(tmp_path / "a.csv", titles, FIRSTS, 22))


def test_series_may_have_row_numbers_splits_and_classes_that_begin_with_a_hash(tmp_path):
    firsts = [[f"#{n % 2}", 97 * n % 40, "train" if n < 30 else "test"] for n in range(40)]
    dataset = load(write_series(tmp_path / "a.csv", ["kind", "index", "split", *STEPS], firsts))
    assert (dataset.classes, len(dataset.test)) == (("#0", "#1"), 10)
    assert "Rows: 40 read; other lines: 1 titles, units or settings" in dataset.notes


def test_a_series_may_have_several_labels(tmp_path):
    firsts = [[("a", "b", "a;b", "b;a")[n % 4]] for n in range(40)]
    dataset = load(write_series(tmp_path / "a.csv", ["label", *STEPS], firsts))
    assert (dataset.task, dataset.classes) == ("multilabel", ("a", "b"))


def test_a_target_that_marks_no_data_is_left_out(tmp_path):
    firsts = [[-9999 if n < 3 else n + 0.5] for n in range(40)]
    dataset = load(write_series(tmp_path / "a.csv", ["label", *STEPS], firsts))
    assert min(float(label) for _, label, _ in members(dataset)) == 3.5
    assert len(dataset.ignored()) == 3


@pytest.mark.parametrize("titles", [range(400, 424, 2), [400 + n * n for n in range(12)]])
def test_series_are_matched_to_a_model_by_their_titles(tmp_path, titles):
    titles, own = list(titles), values(30, 12)
    dataset = load(write_series(tmp_path / "a.csv", ["label", *titles], FIRSTS))
    card = ModelCard.of(dataset.classes, dataset.inputs, "")
    inputs = ModelCard.from_fields(card.to_fields()).inputs

    def read(columns):
        header = ["label", *(f"{titles[n]}.0" for n in columns)]
        body = ([*first, *row[columns]] for first, row in zip(FIRSTS, own, strict=True))
        path = write(tmp_path / "new.csv", [header, *body])
        listing = datasets.listing_of(path, datasets.DataSettings(), card.classes, inputs)
        evaluated = next(listing.pixels.blocks((12, 1), None)).images
        return evaluated, [grid for *_, grid in windows_in(DiskTree(tmp_path), "new.csv", inputs)]

    for grids in read(list(range(12))[::-1]):
        np.testing.assert_allclose(np.reshape(grids, own.shape), own, atol=1e-6)
    with pytest.raises(InputError, match="has 10 of the 12 steps"):
        read(list(range(10)))


def test_a_test_table_is_matched_to_the_training_table_by_its_titles(tmp_path):
    write_series(tmp_path / "train.csv", ["label", *STEPS], FIRSTS)
    own = values(4, 12, seed=1)
    write(tmp_path / "test.csv", [["label", *STEPS[::-1]], *(["rest", *row[::-1]] for row in own)])
    np.testing.assert_allclose(load(tmp_path).test.images.reshape(4, 12), own, atol=1e-6)


@pytest.mark.parametrize("name", ["{label}/subject_{n}.csv", "{label}/P{n}/walk.csv"])
def test_a_subject_in_the_names_of_logs_stays_in_one_split(tmp_path, name):
    write_logs(tmp_path, name, 12)
    splits = splits_by(load(tmp_path), lambda name: re.search(r"\d+", name)[0])
    assert list(map(len, splits.values())) == [1] * 12


def test_a_speaker_stays_in_one_split_beside_files_that_are_named_otherwise(tmp_path):
    names = [f"{label}/{who}_{n}.wav" for label in MOVES for who in "abcdefghij" for n in (0, 1)]
    write_sounds(tmp_path, [*names, *(f"noise/{name}.wav" for name in ("fan", "car", "hum"))])
    assert load(tmp_path).groups == 13


def test_clips_of_one_device_stay_in_one_split(tmp_path):
    phones = [uuid.UUID(bytes=bytes(noise(16, seed=n))) for n in range(12)]
    write_sounds(tmp_path, [f"{MOVES[n % 2]}/{phones[n % 12]}-{n}.wav" for n in range(30)])
    assert load(tmp_path).groups == 12


@pytest.mark.parametrize(
    ("title", "count", "groups"), [("src_file", 12, 12), ("fold", 5, 5), ("source", 3, None)]
)
def test_a_column_of_sources_or_folds_gives_groups(tmp_path, title, count, groups):
    write_sounds(tmp_path, [f"audio/{n}.wav" for n in range(36)])
    own = [[f"{n}.wav", MOVES[n % 2], n // 2 % count] for n in range(36)]
    assert load(write(tmp_path / "a.csv", f"file,label,{title}", own)).groups == groups


def test_lists_of_files_give_the_splits(tmp_path):
    write_sounds(tmp_path, names := [f"{label}/{n}.wav" for n in range(10) for label in MOVES])
    write(tmp_path / "testing_list.txt", *names[:8])
    write(tmp_path / "validation_list.txt", *names[8:12])
    dataset = load(tmp_path)
    assert (set(dataset.test.names), set(dataset.validation.names)) == (
        {*names[:8]},
        {*names[8:12]},
    )


@pytest.mark.parametrize("name", ["test.csv", "test_list.txt"])
def test_lists_give_the_splits_of_logs_whose_rows_are_labelled(tmp_path, name):
    for seed in range(9):
        own = [[*row, MOVES[n // 20]] for n, row in enumerate(timed(seed))]
        write(tmp_path / f"logs/{seed}.csv", "time,x,y,label", own)
    write(tmp_path / name, "file", *(listed := [f"logs/{n}.csv" for n in range(4)]))
    assert {each.partition("@")[0] for each in load(tmp_path, window=10).test.names} == {*listed}


def test_an_mp3_file_is_read_unless_it_has_a_converted_copy(tmp_path):
    names = [f"{label}/{n}.mp3" for label in MOVES for n in range(5)]
    write_sounds(tmp_path, [*names, "rest/0.wav"])
    assert {name for name, _, _ in rows(load(tmp_path))} == {"rest/0.wav", *names[1:]}


def test_sounds_that_are_cut_off_or_of_unknown_length_are_skipped(tmp_path):
    write_sounds(tmp_path, ["rest/a.flac", *(f"{e}/{n}.wav" for e in MOVES for n in range(20))])
    (cut := tmp_path / "rest/0.wav").write_bytes(cut.read_bytes()[:400])
    flac = bytearray((tmp_path / "rest/a.flac").read_bytes())
    flac[21:26] = [flac[21] & 0xF0, 0, 0, 0, 0]
    (tmp_path / "rest/a.flac").write_bytes(flac)
    assert {each.name for each in load(tmp_path).skipped} == {"rest/0.wav", "rest/a.flac"}


def test_sounds_on_disk_are_read_without_calls_into_python_and_leave_no_file_open(
    tmp_path, monkeypatch
):
    write_sounds(tmp_path, [f"{label}/{n}.wav" for label in MOVES for n in range(20)])
    write(tmp_path / "rest/0.wav", "RIFF")
    given, opened = [], soundfile.SoundFile
    monkeypatch.setattr(soundfile, "SoundFile", lambda file: given.append(file) or opened(file))
    next(find(tmp_path, Options()).pixels.blocks((2000, 1), None))
    assert set(map(type, given)) == {int}
    for descriptor in set(given):
        with pytest.raises(OSError):
            os.fstat(descriptor)


def test_a_mask_beside_a_photo_of_the_same_name_is_no_photo(tmp_path):
    for seed, label in enumerate(MOVES * 4):
        (tmp_path / label).mkdir(exist_ok=True)
        Image.fromarray(noise(16, 16, seed=seed)).save(tmp_path / f"{label}/{seed}.jpg")
        Image.fromarray(noise(16, 16, seed=seed) > 99).save(tmp_path / f"{label}/{seed}.png")
    with pytest.raises(InputError, match="has masks among its images"):
        load(tmp_path)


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
