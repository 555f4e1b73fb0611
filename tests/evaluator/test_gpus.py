import tomllib
from pathlib import Path
from types import SimpleNamespace

import pynvml
import pytest
from packaging.requirements import Requirement

from nas_a3c.evaluator import gpus
from nas_a3c.evaluator.gpus import Gpu, visible

CARDS = Gpu("GPU-a", True, 5), Gpu("GPU-b", True, 7)


@pytest.mark.parametrize(
    ("names", "found"),
    [
        *[(none, []) for none in ("", "-1", "NoDevFiles", "2", "0,0", "GPU-", "MIG-y", "a")],
        (None, [("GPU-a", 5), ("GPU-b", 7)]),
        ("1", [("1", 7)]),
        ("1,5,0", [("1", 7)]),
        ("0,-1,1", [("0", 5)]),
        ("GPU-b, GPU-a", [("GPU-b", 7), ("GPU-a", 5)]),
        ("MIG-x", [("MIG-x", 1)]),
        ("MIG-GPU-a/1/0", [("MIG-GPU-a/1/0", None)]),
    ],
)
def test_a_job_uses_only_the_gpus_it_was_given(names, found):
    chosen = visible(CARDS, {"GPU-c": [Gpu("MIG-x", True, 1)]}, names)
    assert [(each.identifier, each.free_bytes) for each in chosen] == found


@pytest.fixture
def driver(monkeypatch):
    """An old card in exclusive mode that tells no memory, and a new one with two slices."""

    def told(answers):
        def ask(*question):
            if question not in answers:
                raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
            return answers[question]

        return ask

    free = SimpleNamespace
    functions = {
        "Init": {(): None},
        "Shutdown": {(): None},
        "DeviceGetCount": {(): 2},
        "DeviceGetHandleByIndex": {(0,): "old", (1,): "new"},
        "DeviceGetUUID": {("old",): "GPU-o", ("new",): "GPU-n", ("s",): "MIG-s", ("t",): "MIG-t"},
        "DeviceGetCudaComputeCapability": {("old",): (7, 5), ("new",): (9, 0)},
        "DeviceGetMemoryInfo": {
            ("new",): free(free=80),
            ("s",): free(free=10),
            ("t",): free(free=20),
        },
        "DeviceGetComputeMode": {("old",): pynvml.NVML_COMPUTEMODE_EXCLUSIVE_PROCESS},
        "DeviceGetMigMode": {("new",): [pynvml.NVML_DEVICE_MIG_ENABLE] * 2},
        "DeviceGetMaxMigDeviceCount": {("new",): 3},
        "DeviceGetMigDeviceHandleByIndex": {("new", 0): "s", ("new", 2): "t"},
    }
    for name, answers in functions.items():
        monkeypatch.setattr(pynvml, f"nvml{name}", told(answers))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return functions


def test_each_card_is_described_as_far_as_its_driver_answers(driver):
    driver["DeviceGetMigMode"].clear()
    assert gpus.find_gpus.__wrapped__() == (Gpu("GPU-o", False, None, True), Gpu("GPU-n", True, 80))


@pytest.mark.parametrize(
    ("names", "found"),
    [
        (None, [("GPU-o", None), ("MIG-s", 10), ("MIG-t", 20)]),
        ("MIG-t", [("MIG-t", 20)]),
        ("1", [("MIG-s", 10), ("MIG-t", 20)]),
        ("GPU-n", [("MIG-s", 10), ("MIG-t", 20)]),
    ],
)
def test_a_sliced_card_stands_for_its_slices(driver, monkeypatch, names, found):
    if names:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", names)
    assert [(each.identifier, each.free_bytes) for each in gpus.find_gpus.__wrapped__()] == found


def test_a_sliced_card_without_slices_is_left_out(driver):
    driver["DeviceGetMigDeviceHandleByIndex"].clear()
    assert [each.identifier for each in gpus.find_gpus.__wrapped__()] == ["GPU-o"]


@pytest.mark.parametrize(
    ("question", "card"),
    [
        ("DeviceGetHandleByIndex", 0),
        ("DeviceGetUUID", "old"),
        ("DeviceGetCudaComputeCapability", "old"),
    ],
)
def test_a_card_that_may_not_be_opened_hides_no_other(driver, question, card):
    driver["DeviceGetMigMode"].clear()
    del driver[question][card,]
    assert gpus.find_gpus.__wrapped__() == (Gpu("GPU-n", True, 80),)


def test_the_gpu_extra_leaves_out_the_tensorflow_that_cannot_load_cusolver():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    (tensorflow,) = map(Requirement, project["optional-dependencies"]["gpu"])
    assert list(tensorflow.specifier.filter(["2.20.0", "2.21.0", "2.22.1"])) == ["2.20.0", "2.22.1"]


@pytest.mark.parametrize("broken", ["Init", "DeviceGetCount", "DeviceGetUUID"])
def test_a_driver_that_fails_leaves_no_gpus(driver, broken):
    driver[broken].clear()
    assert gpus.find_gpus.__wrapped__() == ()
