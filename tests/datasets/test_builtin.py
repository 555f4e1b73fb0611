"""The built-in sets, stood in for by a few images in each publisher's format."""

import gzip
import hashlib
import http.server
import io
import shutil
import struct
import threading
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from nas_a3c import datasets
from nas_a3c.datasets import builtin, cache
from nas_a3c.datasets.builtin.catalogue import CATALOGUE
from nas_a3c.errors import InputError
from tests.datasets.samples import assert_holds_arrays, load, noise

TRAIN, TOTAL = 200, 300
FIRST_LABELS = {"mnist": [5, 0, 4, 1, 9], "fashion-mnist": [9, 0, 0, 3, 0]}


@pytest.fixture(autouse=True)
def small_sets(monkeypatch):
    for name, published in CATALOGUE.items():
        monkeypatch.setitem(CATALOGUE, name, replace(published, counts=(TRAIN, TOTAL - TRAIN)))


def content(name):
    labels = (np.arange(TOTAL) % len(CATALOGUE[name].classes)).astype(np.uint8)
    labels[:5] = FIRST_LABELS.get(name, labels[:5])
    return noise(TOTAL, *CATALOGUE[name].image_shape), labels


def assert_is(dataset, name):
    images, labels = content(name)
    assert (dataset.classes, dataset.mirror) == (CATALOGUE[name].classes, name != "mnist")
    np.testing.assert_array_equal(dataset.test.images.squeeze(), images[TRAIN:])
    np.testing.assert_array_equal(dataset.test.labels, labels[TRAIN:])
    for split in (dataset.train, dataset.validation):
        order = [int(index) for index in split.names]
        np.testing.assert_array_equal(split.images.squeeze(), images[order])
        np.testing.assert_array_equal(split.labels, labels[order])


def mnist_npz():
    (x, y), buffer = content("mnist"), io.BytesIO()
    np.savez(buffer, x_train=x[:TRAIN], y_train=y[:TRAIN], x_test=x[TRAIN:], y_test=y[TRAIN:])
    return buffer.getvalue()


def write_idx(folder, name):
    folder.mkdir(parents=True, exist_ok=True)
    for kind, array in zip(("images-idx3", "labels-idx1"), content(name), strict=True):
        for prefix, part in (("train", array[:TRAIN]), ("t10k", array[TRAIN:])):
            header = struct.pack(f">{part.ndim + 1}I", 0x800 + part.ndim, *part.shape)
            packed = gzip.compress(header + part.tobytes())
            (folder / f"{prefix}-{kind}-ubyte.gz").write_bytes(packed)


def python_2_batch(rows, labels, key):
    """The opcodes of the publisher's pickles, around a call that would fail if they were run."""

    def string(text):
        return b"T" + struct.pack("<i", len(text)) + text + b"q\x01"

    def integers(values):
        return b"]q\x02(" + b"".join(b"K" + bytes([value]) for value in values) + b"e"

    array = b"cno_such_module\nndarray\n" + string(rows.tobytes()) + b"K\x01\x86R"
    items = {b"data": array, key: integers(labels), b"coarse_labels": integers(labels // 5)}
    return b"\x80\x02}(" + b"".join(string(name) + value for name, value in items.items()) + b"u."


def write_cifar(folder, name):
    folder.mkdir(parents=True)
    images, labels = content(name)
    rows = images.transpose(0, 3, 1, 2).reshape(TOTAL, -1)
    ten = name == "cifar10"
    stems = [*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"] if ten else ["train", "test"]
    parts = [*np.split(np.arange(TRAIN), len(stems) - 1), np.arange(TRAIN, TOTAL)]
    for stem, at in zip(stems, parts, strict=True):
        if "bin" in folder.name:
            coarse = [] if ten else [labels[at] // 5]
            np.column_stack([*coarse, labels[at], rows[at]]).tofile(folder / f"{stem}.bin")
        else:
            key = b"labels" if ten else b"fine_labels"
            (folder / stem).write_bytes(python_2_batch(rows[at], labels[at], key))


@pytest.fixture
def server(monkeypatch):
    """Serves MNIST from the loopback address, in whatever way a test sets."""
    state = SimpleNamespace(status=200, body=mnist_npz(), answer=threading.Event(), requests=0)
    length, checksum = len(state.body), hashlib.sha256(state.body).hexdigest()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests += 1
            if state.status is None:
                state.answer.wait(30)
                return
            self.send_response(state.status)
            self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(state.body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as host:
        monkeypatch.setattr(builtin, "MIRROR", f"http://127.0.0.1:{host.server_port}/")
        monkeypatch.setitem(CATALOGUE["mnist"].checksums, "mnist.npz", checksum)
        threading.Thread(target=host.serve_forever, args=(0.01,), daemon=True).start()
        yield state
        state.answer.set()
        host.shutdown()


def test_the_digits_are_embedded_and_use_the_whole_range():
    from sklearn.datasets import load_digits

    digits, dataset = load_digits(), load("digits", side=8)
    assert_holds_arrays(dataset, np.rint(digits.images * 255 / 16), digits.target)
    assert not dataset.mirror


@pytest.mark.parametrize(
    ("name", "folder"),
    [
        ("cifar10", "cifar-10-batches-bin"),
        ("cifar10", "cifar-10-batches-py"),
        ("cifar100", "cifar-100-binary"),
        ("cifar100", "cifar-100-python"),
    ],
)
def test_cifar_is_read_in_each_version_packed_or_not(tmp_path, name, folder):
    write_cifar(tmp_path / folder, name)
    assert_is(load(name, side=8, data_dir=tmp_path / folder), name)
    archive = folder.replace("batches-bin", "binary").replace("batches-py", "python")
    shutil.make_archive(tmp_path / "packed" / archive, "gztar", tmp_path, folder)
    assert_is(load(name, data_dir=tmp_path / "packed"), name)


def test_the_caches_of_keras_and_debian_are_used(bare_machine):
    target = "keras/datasets/cifar-10-batches-py-target/cifar-10-batches-py"
    write_cifar(bare_machine / target, "cifar10")
    write_idx(bare_machine / "system/fashion-mnist", "fashion-mnist")
    assert_is(load("CIFAR-10"), "cifar10")
    assert_is(load("fashion-mnist"), "fashion-mnist")


@pytest.mark.parametrize(
    ("name", "other"), [("mnist", "fashion-mnist"), ("fashion-mnist", "mnist")]
)
def test_sets_with_the_same_file_names_are_not_confused(tmp_path, monkeypatch, name, other):
    write_idx(tmp_path, name)
    monkeypatch.setenv("NAS_A3C_DATA", str(tmp_path))
    assert_is(load(name), name)
    with pytest.raises(InputError, match=f"{other} needs"):
        load(other)


def test_a_missing_set_says_which_file_where_and_how(tmp_path):
    with pytest.raises(InputError, match=r"cifar-10-python\.tar\.gz.*keras.*--data-dir") as error:
        load("cifar10", data_dir=tmp_path)
    assert str(tmp_path) in str(error.value)


def test_a_short_batch_is_refused(tmp_path):
    write_cifar(tmp_path / "cifar-10-batches-bin", "cifar10")
    (tmp_path / "cifar-10-batches-bin/data_batch_2.bin").write_bytes(bytes(3073))
    with pytest.raises(InputError, match="damaged or is not cifar10"):
        load("cifar10", data_dir=tmp_path)


def test_a_set_is_downloaded_once(server, capfd):
    shown, size = [], len(server.body)
    settings, progress = datasets.DataSettings(), lambda *counts: shown.append(counts)
    dataset = datasets.load("mnist", settings, default_side=int, progress=progress)
    assert (size, size) in shown
    assert "Downloading" not in capfd.readouterr().err
    assert_is(dataset, "mnist")
    assert dataset.download_seconds > 0
    assert (load("mnist").download_seconds, server.requests) == (0, 1)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda state: {"body": state.body[:1000]}, "1000 bytes read"),
        (lambda state: {"body": state.body[::-1]}, "does not match the known hash"),
        (lambda state: {"status": 404, "body": b""}, "404"),
        (lambda state: {"status": None}, "timed out"),
    ],
)
def test_a_failed_download_leaves_no_file(server, monkeypatch, fault, cause):
    vars(server).update(fault(server))
    if server.status is None:
        monkeypatch.setattr("pooch.downloaders.DEFAULT_TIMEOUT", 0.1)
    with pytest.raises(InputError, match=cause):
        load("mnist")
    assert not list(cache.cache_folder().glob("downloads/mnist/*"))


def test_the_digits_keep_the_split_that_stored_runs_were_made_with():
    assert load("digits").fingerprint == "d1d1fccbbea3b2c524da4b0c3f73c302"
