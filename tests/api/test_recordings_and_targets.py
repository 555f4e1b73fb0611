"""Whole runs from files to a board, and for a number or several labels."""

import ctypes
import re
import shutil
import subprocess

import numpy as np
import pytest
import soundfile

import nas_a3c
from nas_a3c.export.card import read_card
from nas_a3c.export.header import content_of
from nas_a3c.export.predict import predict
from nas_a3c.report.page import write_report
from tests.running import query

QUICK = {"child_epochs": 1, "quiet": True}


def on_a_board(header, samples, tensor_type):
    """The header's own front end, compiled, and then its model in the micro interpreter."""
    runtime = pytest.importorskip("tflite_micro.python.tflite_micro.runtime")
    if not shutil.which("gcc"):
        pytest.skip("gcc is not on PATH")
    source, library = header.with_suffix(".c"), header.with_suffix(".so")
    source.write_text('#include "m.h"\nvoid prepare(m_sample *x, void *y) { m_prepare(x, y); }')
    options = "-std=c99", "-Wall", "-Werror", "-Wno-unused", "-shared", "-fPIC", "-O1"
    options += ("-Wstack-usage=256",)  # ESP-IDF's main task has 3.5 KB in all.
    subprocess.run(["gcc", *options, source, "-o", library, "-lm"], check=True)
    text = header.read_text()
    arena = int(re.search(r"ARENA_BYTES (\d+)", text)[1])
    interpreter, outputs = runtime.Interpreter.from_bytes(content_of(text), arena_size=arena), []
    for each in np.ascontiguousarray(samples):
        tensor = np.zeros(interpreter.get_input_details(0)["shape"], tensor_type)
        ctypes.CDLL(str(library)).prepare(
            *(e.ctypes.data_as(ctypes.c_void_p) for e in (each, tensor))
        )
        interpreter.set_input(tensor, 0)
        interpreter.invoke()
        outputs.append(interpreter.get_output(0)[0].copy())
    return np.array(outputs)


def visible_text(folder):
    page = write_report(folder).read_text()
    return re.sub(r"<(style|script).*?</\1>|<[^>]*>", " ", page, flags=re.DOTALL)


def test_sounds_go_from_files_to_a_board_within_the_limits(in_process, tmp_path):
    rng = np.random.default_rng(0)
    for n in range(120):
        (folder := tmp_path / "sounds" / "ab"[n % 2]).mkdir(parents=True, exist_ok=True)
        burst = np.sin(np.arange(1200) * (0.3 + 0.6 * (n % 2))) * (np.arange(1200) // 300 == 2)
        level = 10 ** rng.uniform(-2.5, -0.5)
        soundfile.write(folder / f"{n}.wav", level * (burst + rng.normal(0, 0.1, 1200)), 8000)
    limits = {"max_ram": "16KB", "max_size": "32KB", "augment": "none", "final_epochs": 30}
    run = nas_a3c.search(tmp_path / "sounds", out=tmp_path / "run", trials=1, **limits, **QUICK)
    small = run.summary()["best"]["int8"]
    assert small["test_figures"]["accuracy"] == small["test_score"] > 0.9
    assert 2 * 1200 < small["ram_bytes"] <= 16_000 and small["file_bytes"] <= 32_000

    files = sorted((tmp_path / "sounds").glob("*/1?.wav"))
    samples = [soundfile.read(each, dtype="int16")[0] for each in files]
    outputs = on_a_board(run.export(tmp_path / "m.h"), samples, np.int8)
    file = run.export(tmp_path / "m.tflite", quantize="int8")
    np.testing.assert_allclose(
        (outputs + 128.0) / 256, predict(file, files).probabilities, atol=0.05
    )
    assert file.stat().st_size <= small["file_bytes"]
    assert "M_RATE_HZ 8.0e+03f" in (tmp_path / "m.h").read_text()


def test_a_number_comes_in_the_users_units_with_a_range_in_every_form(in_process, tmp_path):
    rng = np.random.default_rng(0)
    amounts = rng.lognormal(size=150)
    signals = np.float32(
        np.sqrt(amounts)[:, None] * np.hanning(16) + rng.normal(0, 0.05, (150, 16))
    )
    data = signals, 100 * amounts
    run = nas_a3c.search(data, out=tmp_path / "run", trials=2, max_params="4k", quiet=True)
    best, said = run.summary()["best"], run.predict(signals[:5])
    assert best["test_mae"] < best["test_rmse"] < 0.3 * run.summary()["test"]["baseline_rmse"]
    assert query(run.folder, "SELECT test_accuracy, val_accuracy FROM leaderboard")[0] == (
        None,
        None,
    )
    np.testing.assert_allclose(said.values, data[1][:5], rtol=0.5)
    margin = read_card(run.folder / "best.keras").margin
    assert said.labelled[0].to_json()["range"] == [said.values[0] - margin, said.values[0] + margin]
    assert nas_a3c.evaluate(run, data)["rmse"] == pytest.approx(best["test_rmse"], rel=1e-3)
    assert "accuracy" not in visible_text(run.folder).lower()
    outputs = on_a_board(run.export(tmp_path / "m.h"), signals[:5], np.float32)
    np.testing.assert_allclose(outputs[:, 0], said.values, rtol=1e-3)


def test_int8_keeps_a_small_swing_about_a_large_number(in_process, tmp_path):
    rng = np.random.default_rng(0)
    levels = rng.normal(size=200)
    signals = np.float32(levels[:, None] + rng.normal(0, 0.1, (200, 16)))
    options = {"trials": 1, "episode": "edit", "max_params": "2k", "final_epochs": 40}
    run = nas_a3c.search(
        (signals, 1013 + levels), out=tmp_path / "run", augment="none", **options, **QUICK
    )
    outputs = on_a_board(run.export(tmp_path / "m.h"), signals[:20], np.int8)
    np.testing.assert_allclose(outputs[:, 0], run.predict(signals[:20]).values, atol=0.15)
    assert np.corrcoef(outputs[:, 0], levels[:20])[0, 1] > 0.9


def test_several_labels_each_have_a_threshold_and_a_score(in_process, tmp_path):
    rng = np.random.default_rng(0)
    flags = rng.random((200, 3)) < 0.4
    signals = np.float32(np.repeat(flags, 5, axis=1) + rng.normal(0, 0.3, (200, 15)))
    np.savez(data := tmp_path / "set.npz", x=signals, y=flags, classes=["a", "b", "c"])
    run = nas_a3c.search(data, out=tmp_path / "run", trials=1, max_params="4k", quiet=True)
    scores = nas_a3c.evaluate(run, data)
    assert run.summary()["best"]["test_mean_average_precision"] > 0.95
    assert scores["mean_average_precision"] > 0.95 > scores["baseline"]
    thresholds = read_card(run.folder / "best.keras").thresholds
    assert tuple(each["threshold"] for each in scores["labels"].values()) == thresholds
    pure = np.float32(np.repeat([[1, 0, 1], [0, 0, 0]], 5, axis=1))
    assert run.predict(pure + signals[:2] % 0.1).labels == [["a", "c"], []]
    assert "accuracy" not in visible_text(run.folder).lower()
