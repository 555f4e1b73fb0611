"""Groups, splits and side files in folders of recordings and photos."""

import os
import re
import uuid

import pytest
import soundfile
from PIL import Image

from nas_a3c import InputError
from nas_a3c.datasets.find import find
from nas_a3c.datasets.find.layout import Options
from tests.datasets.field_files import (
    MOVES,
    splits_by,
    timed,
    write,
    write_logs,
    write_sounds,
)
from tests.datasets.samples import load, noise, rows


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
