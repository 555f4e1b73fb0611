"""Sounds, logs and tables of series, from files to inputs."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from nas_a3c import InputError, datasets
from nas_a3c.datasets.signals import cells, clocks, logs, recording
from nas_a3c.datasets.signals import series as tables
from nas_a3c.datasets.signals.finding import windows_in
from nas_a3c.datasets.summary import members
from nas_a3c.datasets.trees import DiskTree
from nas_a3c.inputs import InputSpec

NUMBERS = st.floats(-1e6, 1e6, width=32)


def load(path, **options):
    return datasets.load(path, datasets.DataSettings(**options), default_side=lambda _: 8)


def everything(dataset):
    splits = dataset.train, dataset.validation, dataset.test
    return {
        name: grid for each in splits for name, grid in zip(each.names, each.images, strict=True)
    }


def write_tone(path, pitch, rate=8000, seconds=0.5, channels=1, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    tone = 0.5 * np.sin(2 * np.pi * pitch * np.arange(round(seconds * rate)) / rate)
    soundfile.write(path, np.tile(tone[:, None], channels), rate, **options)


def write_tones(root, name="{label}/{n}.wav", count=8):
    for n in range(count):
        for label, pitch in (("low", 300), ("high", 900)):
            write_tone(root / name.format(label=label, n=n, who="abcd"[n % 4]), pitch + n)
    return root


def write_log(path, rows=100, seed=0, header="time_ms,x,y", row="{ms},{x},{y}"):
    path.parent.mkdir(parents=True, exist_ok=True)
    values = np.random.default_rng(seed).normal(size=(rows, 2)).round(3)
    lines = (
        row.format(ms=20 * n, x=x, y=y, half=int(2 * n >= rows), left=rows - n)
        for n, (x, y) in enumerate(values)
    )
    path.write_text("\n".join([header, *lines]))
    return values


def test_sounds_of_any_rate_depth_and_channels_become_alike_inputs(tmp_path):
    write_tones(tmp_path)
    write_tone(tmp_path / "low/a.flac", 440, rate=22_050, channels=2, subtype="PCM_24")
    write_tone(tmp_path / "low/b.ogg", 500, rate=16_000)
    write_tone(tmp_path / "low/c.wav", 600, subtype="PCM_U8")
    dataset = load(tmp_path)
    assert (dataset.input_shape, dataset.inputs.rate) == ((4000, 1), 8000)
    for name, pitch in (("a.flac", 440), ("b.ogg", 500), ("c.wav", 600)):
        samples = everything(dataset)[f"low/{name}"].ravel()
        assert 2 * np.abs(np.fft.rfft(samples)).argmax() == pitch
        assert samples.std() == pytest.approx(0.5 / np.sqrt(2), rel=0.1)


@pytest.mark.parametrize(
    ("name", "options"),
    [("training/{label}.{n}.wav", {}), ("{n}-{label}.wav", {"label_pattern": r"-(\w+)"})],
)
def test_labels_may_be_in_the_names(tmp_path, name, options):
    assert load(write_tones(tmp_path, name), **options).classes == ("high", "low")


def test_a_table_labels_sounds(tmp_path):
    write_tones(tmp_path, "audio/{n}{label}.wav")
    rows = [f"{n}{label}.wav,{label}" for n in range(8) for label in ("low", "high")]
    (tmp_path / "meta.csv").write_text("\n".join(["filename,category", *rows]))
    assert load(tmp_path).classes == load(tmp_path / "meta.csv").classes == ("high", "low")


def test_a_speaker_in_the_names_is_never_both_trained_on_and_tested(tmp_path):
    found = list(members(load(write_tones(tmp_path, "{label}/{who}_{n}.wav", count=24))))
    tested, others = (
        {name.split("/")[1][0] for name, _, split in found if (split == "test") == is_test}
        for is_test in (True, False)
    )
    assert tested and tested.isdisjoint(others)


def test_a_damaged_sound_is_skipped_by_name(tmp_path):
    (write_tones(tmp_path, count=12) / "low/bad.wav").write_text("RIFF")
    assert [each.name for each in load(tmp_path).skipped] == ["low/bad.wav"]


def test_a_long_clip_keeps_its_event_and_a_short_one_is_centred():
    clip = np.zeros((1000, 1))
    clip[800:850] = 1
    start, kept = recording.fitted(clip, 100, is_sound=True)
    assert (kept.sum(), abs(start - 775) < 3) == (50, True)
    assert recording.fitted(np.ones((2, 1)), 4, is_sound=True)[1].ravel().tolist() == [0, 1, 1, 0]


@given(st.integers(1, 60), st.integers(4, 12), st.integers(1, 20), st.integers(1, 9))
@settings(deadline=None, derandomize=True)
def test_windows_are_the_same_whatever_the_blocks(steps, window, stride, block):
    values = np.arange(float(steps))[:, None]
    blocks = [values[n : n + block] for n in range(0, steps, block)]
    inputs = InputSpec((window, 1), "float32", "none", source="log", stride=stride)
    found = list(recording.cut(recording.Recording(steps, 1, blocks.copy, is_whole=False), inputs))
    assert [grid.ravel().tolist() for _, grid in found] == [
        list(range(start, start + window)) for start in range(0, steps - window + 1, stride)
    ]


def test_a_long_sound_is_answered_window_by_window_to_its_end(tmp_path):
    inputs = load(write_tones(tmp_path / "set")).inputs
    write_tone(tmp_path / "long.wav", 300, rate=16_000, seconds=1.6)
    spans = [span for _, span, _ in windows_in(DiskTree(tmp_path), "long.wav", inputs)]
    assert spans == [(0, 0.5), (0.25, 0.75), (0.5, 1), (0.75, 1.25), (1, 1.5), (1.1, 1.6)]


def test_logs_give_their_sensors_by_name_and_nothing_that_tells_the_label(tmp_path):
    for n in range(12):
        label, path = "ab"[n % 2], tmp_path / f"{'ab'[n % 2]}/{n}.csv"
        order = ("y,x", "{y},{x}") if n > 8 else ("x,y", "{x},{y}")
        header, row = (
            f"time_ms,{order[0]},flag,note,batch",
            f"{{ms}},{order[1]},{{half}},{label},{n}",
        )
        values = write_log(path, seed=n, header=header, row=row)
    dataset = load(tmp_path)
    assert (dataset.inputs.channel_names, dataset.inputs.rate) == (("x", "y"), 50)
    np.testing.assert_allclose(everything(dataset)["b/11.csv"][:, 0], values, atol=1e-6)


def test_rows_that_are_labelled_give_windows_and_no_file_is_in_two_splits(tmp_path):
    for n in range(9):
        write_log(tmp_path / f"{n}.csv", 200, n, "time_ms,x,y,state", "{ms},{x},{y},{half}")
    dataset = load(tmp_path, label_column="state", window="400ms")
    found = list(members(dataset))
    assert (dataset.input_shape, len(found)) == ((20, 2), 9 * 19)
    assert len({(name.partition("@")[0], split) for name, _, split in found}) == 9
    labels = {name: label for name, label, _ in found}
    assert (labels["0.csv@1.6s"], labels["0.csv@2s"]) == ("0", "1")


def test_a_windows_amount_is_that_of_its_last_row(tmp_path):
    for n in range(9):
        write_log(tmp_path / f"{n}.csv", 100, n, "time_ms,x,y,left", "{ms},{x},{y},{left}")
    options = {"label_column": "left", "window": 20}
    with pytest.raises(InputError, match="--task"):
        load(tmp_path, **options)
    labels = {
        name: label for name, label, _ in members(load(tmp_path, task="regression", **options))
    }
    assert labels["0.csv@0s"] == "81"


def test_short_gaps_are_filled_and_no_window_spans_a_long_one(tmp_path):
    times = [*range(20), *range(22, 40), *range(100, 140)]
    lines = [f"{t},{'' if t == 5 else t}" for t in times]
    (tmp_path / "log.csv").write_text("\n".join(["seconds,x", *lines]))
    inputs = InputSpec((16, 1), "float32", "none", source="log", channel_names=("x",), stride=8)
    found = list(windows_in(DiskTree(tmp_path), "log.csv", replace(inputs, rate=1)))
    assert [span[0] for _, span, _ in found] == [0, 8, 16, 24, 100, 108, 116, 124]
    assert all(grid.ravel().tolist() == list(range(*map(int, span))) for _, span, grid in found)


@given(
    arrays(np.float32, st.tuples(st.integers(4, 9), st.integers(2, 4)), elements=NUMBERS),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), (" ", "."), ("|", ".")]),
    st.sampled_from(["", "Logger 7\n\n", "# made today\n"]),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
)
@settings(deadline=None, derandomize=True)
def test_a_table_reads_the_same_however_it_was_saved(values, marks, title, ending):
    titles = [f"c{n}" for n in range(values.shape[1])]
    rows = [titles, *([repr(float(e)).replace(".", marks[1]) for e in row] for row in values)]
    found = cells.parse(title * (marks[0] != " ") + ending.join(map(marks[0].join, rows)))
    assert found.titles == titles
    np.testing.assert_allclose(np.transpose(list(map(found.numbers, titles))), values, rtol=1e-9)


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%dT%H:%M:%SZ", "%d.%m.%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d/%m/%y;%H:%M:%S"],
)
def test_any_spelling_of_the_date_gives_the_same_clock_across_midnight(spelling):
    start = datetime(2024, 3, 4, 23, 59, 40)
    rows = [f"{start + timedelta(seconds=2 * n):{spelling}};{n}.5" for n in range(20)]
    found = cells.parse("\n".join(["date;" * (";" in spelling) + "when;x", *rows]))
    clock = clocks.clock_of(found, clocks.time_columns(found)[0])
    assert (clock.rate, clock.places.tolist()) == (0.5, list(range(20)))


def test_the_sensors_of_a_short_log_are_not_taken_to_give_its_label_away():
    rows = (f"{np.sin(n):.3f},{n // 10 + 2},{'ab'[n // 10]}" for n in range(20))
    layout = logs.roles_of(
        [cells.parse("\n".join(["x,code,label", *rows]))], datasets.DataSettings()
    )
    assert (layout.channels, layout.unused["code"]) == (("x",), "it gives the label away")


@pytest.mark.parametrize(("first", "sums"), [("partial", [1, 2]), ("total", [1, 2, 3])])
def test_a_last_row_is_a_total_unless_others_are_named_alike(first, sums):
    assert cells.parse(f"kind,x\n{first},1\nnone,2\nTotal,3").numbers("x").tolist() == sums


def test_a_gap_in_the_first_row_does_not_make_it_a_header():
    found = cells.parse("a,b,c\n1,,3\n4,5,6\n7,8,9\n1,2,3", known=[""])
    assert found.numbers("a").tolist() == [1, 4, 7, 1]


def test_a_spreadsheets_serial_dates_count_days():
    rows = (f"{45_000 + n / 43_200:.10f},{n % 3}" for n in range(20))
    assert clocks.clock_of(cells.parse("\n".join(["date,x", *rows])), "date").rate == 0.5


def test_a_number_that_could_be_misread_is_refused_by_its_column():
    with pytest.raises(InputError, match=r"'x' holds '1,234\.5'"):
        cells.parse("x;y\n1,234.5;1\n2.5;2\n3.5;3\n4.5;4").numbers("x")


@given(st.lists(arrays(np.float32, st.tuples(st.integers(1, 6), st.just(2)), elements=NUMBERS)))
@settings(deadline=None, derandomize=True)
def test_a_ts_file_reads_back(series):
    lines = [
        ":".join([*(",".join(map(repr, c.tolist())) for c in each.T), "a b"]) for each in series
    ]
    found = list(tables.series_in(["# note", "@classLabel true a", "@DATA", *lines], "file"))
    assert [(label, each.tolist()) for label, each in found] == [
        ("a b", e.tolist()) for e in series
    ]


def test_a_ts_file_may_have_times_and_gaps():
    lines = ["@timeStamps true", "@targetlabel true", "@data", "(2007-01-01 00:00:00,1),(x,?):0.5"]
    ((label, values),) = tables.series_in(lines, "file")
    np.testing.assert_equal((label, values), ("0.5", [[1], [np.nan]]))


@pytest.mark.parametrize("form", ["ucr", "spectra"])
def test_a_table_with_a_series_in_each_row(tmp_path, form):
    values = np.random.default_rng(0).normal(size=(40, 12)).round(2)
    rows = [[str(n % 2), *map(str, row)] for n, row in enumerate(values)]
    if form == "spectra":
        rows = [
            ["id", "label", *map(str, range(400, 412))],
            *([f"s{n}", *e] for n, e in enumerate(rows)),
        ]
    (file := tmp_path / "X_TRAIN.tsv").write_text("\n".join(map("\t".join, rows)))
    dataset = load(file)
    assert (dataset.classes, dataset.input_shape) == (("0", "1"), (12, 1))
    np.testing.assert_allclose(everything(dataset)["X_TRAIN.tsv[7]"].ravel(), values[7], atol=1e-6)


def test_a_window_past_the_limit_is_refused_before_any_sound_is_decoded(tmp_path):
    with pytest.raises(InputError, match="limit is 1,000,000"):
        load(write_tones(tmp_path), window="10m")
