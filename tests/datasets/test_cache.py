import errno
import gc
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from nas_a3c import datasets
from nas_a3c.datasets import Dataset, DataSettings, build, cache, loading
from nas_a3c.errors import InputError, NasError
from tests.datasets.samples import assert_holds_arrays, class_files, load, noise, write_images

IMAGES, LABELS = noise(30, 8, 8), np.arange(30) % 2


def progress_of(source, **settings):
    calls = []
    datasets.load(
        source,
        DataSettings(**settings),
        default_side=lambda count: 64,
        progress=lambda *call: calls.append(call),
    )
    return calls


def entries():
    return set((cache.cache_folder() / "datasets").iterdir())


def test_images_are_decoded_again_only_when_something_changes(tmp_path):
    write_images(tmp_path, class_files())
    assert progress_of(tmp_path) == [(0, 10), (10, 10)]
    assert not progress_of(tmp_path)
    assert progress_of(tmp_path, split_seed=1)
    assert progress_of(tmp_path, image_size=12)
    write_images(tmp_path, ["cat/0.png"], shape=(9, 9))
    assert progress_of(tmp_path)


def test_a_copy_of_the_folder_opens_as_the_same_read_only_data(tmp_path):
    dataset = load((IMAGES, LABELS))
    copy = Dataset.open(shutil.copytree(dataset.folder, tmp_path / "copy"))
    assert_holds_arrays(copy, IMAGES, LABELS)
    assert copy.fingerprint == dataset.fingerprint
    assert isinstance(copy.train.images, np.memmap)
    assert not copy.train.images.flags.writeable


def test_the_fingerprint_follows_pixels_labels_and_classes():
    sources = [(IMAGES, LABELS), (IMAGES ^ 1, LABELS), (IMAGES, 1 - LABELS), (IMAGES, LABELS + 1)]
    assert len({load(source).fingerprint for source in sources}) == len(sources)


def test_a_damaged_entry_is_named_by_open_and_rebuilt_by_load():
    folder = load((IMAGES, LABELS)).folder
    os.truncate(folder / "train-images.npy", 200)
    with pytest.raises(NasError, match="damaged"):
        Dataset.open(folder)
    assert_holds_arrays(load((IMAGES, LABELS)), IMAGES, LABELS)


def test_searches_that_start_together_decode_once():
    with ThreadPoolExecutor(4) as pool:
        decoded = list(pool.map(progress_of, [(IMAGES, LABELS)] * 4))
    assert sum(map(bool, decoded)) == 1


def test_a_killed_build_leaves_nothing_in_the_way_and_no_heavy_library_was_imported():
    script = """
import os, sys, numpy
from nas_a3c.datasets import DataSettings, load
die = lambda done, total: done and os._exit(9 + len({"keras", "sklearn"} & set(sys.modules)))
load((numpy.zeros((4, 8, 8)), [0, 1, 0, 1]), DataSettings(), default_side=int, progress=die)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert len(entries()) == 1
    dataset = load((IMAGES, LABELS))
    assert entries() == {dataset.folder}


def test_the_longest_unused_entry_is_pruned_but_never_one_in_use(monkeypatch):
    in_use = load((IMAGES, LABELS))
    old, recent = (load((IMAGES, LABELS), split_seed=seed).folder for seed in (1, 2))
    for age, folder in enumerate((in_use.folder, old, recent)):
        os.utime(folder, (age, age))
    gc.collect()
    size = sum(path.stat().st_size for path in old.iterdir())
    monkeypatch.setenv("NAS_A3C_CACHE_GB", str(3.5 * size / 1e9))
    new = load((IMAGES, LABELS), split_seed=3)
    assert entries() == {in_use.folder, recent, new.folder}


def test_a_full_disk_is_named_and_leaves_no_half_entry(monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(build, "_grouping", full)
    with pytest.raises(NasError, match=r"No space left.*NAS_A3C_CACHE"):
        load((IMAGES, LABELS))
    assert not entries()


def test_too_little_room_is_named_before_anything_is_decoded(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=1000))
    monkeypatch.setattr(build, "_decode", None)
    with pytest.raises(NasError, match=r"needs up to 3.84 kB .* 1 kB free.*NAS_A3C_CACHE"):
        load((IMAGES, LABELS))


@pytest.mark.parametrize(("seconds", "expected"), [(5, [(32, 10.0)]), (20, [])])
def test_slow_decoding_is_foretold_once_and_early(tmp_path, monkeypatch, seconds, expected):
    write_images(tmp_path, class_files(each=50))
    decoded, warnings = [0], []
    monkeypatch.setattr(loading, "time", SimpleNamespace(monotonic=lambda: decoded[-1] / 10))
    for _ in range(2):  # The second time, it is cached.
        datasets.load(
            tmp_path,
            DataSettings(),
            default_side=lambda count: 8,
            progress=lambda done, total: decoded.append(done),
            seconds=seconds,
            warn=lambda needed: warnings.append((decoded[-1], round(needed, 6))),
        )
    assert warnings == expected


def test_an_unusable_cache_folder_is_named(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NAS_A3C_CACHE", str(tmp_path / "file"))
    with pytest.raises(InputError, match="NAS_A3C_CACHE"):
        load((IMAGES, LABELS))
