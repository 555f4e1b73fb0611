import os

import pytest

from nas_a3c.files import PARTIAL_PREFIX
from nas_a3c.store import WeightShelf

CAP = 3500
"""Room for three entries of `weights`."""


def weights(key):
    return key.encode() * 1000


def fill(shelf, keys):
    for key in keys:
        shelf.put(key, weights(key))


def kept(shelf, keys):
    return "".join(key for key in keys if shelf.get(key) == weights(key))


@pytest.fixture
def shelf(tmp_path):
    return WeightShelf(tmp_path, CAP)


def test_the_least_recently_used_entry_goes_first(shelf, tmp_path):
    fill(shelf, "abc")
    shelf.get("a")
    fill(shelf, "d")
    assert kept(shelf, "abcd") == "acd"
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) <= CAP


def test_pinned_entries_are_spared_until_the_pins_are_replaced(shelf):
    shelf.pin("abc")
    fill(shelf, "abcde")
    assert kept(shelf, "abcde") == "abce"
    shelf.pin("a")
    fill(shelf, "f")
    assert kept(shelf, "abcdef") == "aef"


def test_replacing_or_discarding_an_entry_frees_its_room(shelf):
    fill(shelf, "abccc")
    shelf.discard("b")
    shelf.discard("never stored")
    fill(shelf, "d")
    assert kept(shelf, "abcd") == "acd"


def test_the_cap_and_the_order_of_use_survive_a_resume(shelf, tmp_path):
    fill(shelf, "abc")
    for file in tmp_path.iterdir():
        os.utime(file, (0, 0))
    assert kept(shelf, "ac") == "ac"
    fill(resumed := WeightShelf(tmp_path, CAP), "d")
    assert kept(resumed, "abcd") == "acd"


@pytest.mark.parametrize("spoil", [lambda b: b"", lambda b: b[:-1], lambda b: b[:-1] + b"?"])
def test_a_damaged_entry_is_a_miss(shelf, tmp_path, spoil):
    fill(shelf, "a")
    (file,) = tmp_path.iterdir()
    file.write_bytes(spoil(file.read_bytes()))
    assert shelf.get("a") is None


def test_the_shelf_goes_on_after_its_folder_is_deleted(tmp_path):
    fill(shelf := WeightShelf(tmp_path / "weights", CAP), "a")
    (tmp_path / "weights").rename(tmp_path / "gone")
    fill(shelf, "b")
    assert kept(shelf, "ab") == "b"


def test_a_writer_clears_half_written_files_and_a_reader_does_not(tmp_path):
    partial = tmp_path / f"{PARTIAL_PREFIX}1234.weights"
    partial.touch()
    shelf = WeightShelf(tmp_path, CAP)
    assert shelf.get("a") is None
    assert partial.exists()
    fill(shelf, "a")
    assert not partial.exists()
